import logging
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from permgl.loading import load
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.sources import Demo


@pytest.fixture(scope="session")
def demo_study():
    @cache
    def make(rows=2000, repeats=3, **demo):
        return Replay.of(load(Demo(rows=rows, **demo)), Options(repeats=repeats))

    return make


@pytest.fixture(autouse=True)
def no_earlier_runs(monkeypatch):
    """Earlier tests do not count towards starting worker processes."""
    monkeypatch.setattr("permgl.parallel.executor.Executor._forgone", 0.0)


@pytest.fixture
def any_size(monkeypatch):
    """Shortcuts are taken however small the job."""
    monkeypatch.setattr("permgl.engine.evaluators.base.Job.repays", lambda job, trees: trees > 0)
    monkeypatch.setattr("permgl.engine.evaluators.choose.FEWEST_KERNEL_TERMS", 0)


@pytest.fixture(scope="session")
def picture_of():
    from permgl.playback.cloud import Cloud
    from permgl.playback.growth import GrowingChart
    from permgl.scene.picture import Picture, default_axes

    def make(study, **changes):
        cloud = Cloud(study)
        return replace(Picture(cloud, GrowingChart(study), default_axes(cloud)), **changes)

    return make


@pytest.fixture(scope="session")
def near():
    """Which pixels are about a theme colour."""
    from permgl.theme import rgb

    def mask(pixels, colour, within=40):
        return np.abs(pixels[..., :3] - 255 * np.array(rgb(colour))).max(axis=-1) <= within

    return mask


@pytest.fixture(scope="session")
def qapp():
    """One application serves every test; with no display it can only draw SVG."""
    from permgl.frontends.platform import system
    from permgl.frontends.qt import application
    from permgl.scene.raster import prepare_fonts

    return application.prepare() if system.has_display() else prepare_fonts()


@pytest.fixture
def strict_gl():
    """VisPy logs what goes wrong in a drawing and carries on. Here that fails the test."""
    records = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = records.append
    logging.getLogger("vispy").addHandler(handler)
    yield
    logging.getLogger("vispy").removeHandler(handler)
    assert [record.getMessage() for record in records] == []


@pytest.fixture
def screen(qapp, strict_gl):
    """The standalone scene, off screen."""
    from PyQt6.QtGui import QOpenGLContext

    from permgl.frontends.recording.offscreen import Offscreen

    # A thread cannot hold a GLX context and an EGL one at once.
    if context := QOpenGLContext.currentContext():
        context.doneCurrent()
    offscreen = Offscreen()
    yield offscreen
    offscreen.scene.close()
    if offscreen.scene.app.backend_name == "egl":
        egl = offscreen.scene.app.native
        egl.eglMakeCurrent(egl.eglGetDisplay(), None, None, None)
