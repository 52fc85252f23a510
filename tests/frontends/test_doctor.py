import re
import sys
from importlib import metadata

import numpy as np
import pytest

from permgl.frontends import frame_times
from permgl.frontends.platform import doctor, libraries, system
from permgl.support.errors import PermglError


@pytest.fixture
def healthy(monkeypatch):
    monkeypatch.setattr(system, "require", lambda mode: "")


def test_this_machine_is_well_and_its_frame_times_and_versions_are_shown():
    text, well = doctor.report()
    assert well, text
    drawn = re.findall(r"ok, OpenGL .*\n.*1,000,000 in [\d.]+ ms\n.*counts large tables with", text)
    assert len(drawn) == (3 if system.has_display() else 1)
    assert f"vispy {metadata.version('vispy')}" in text


def test_a_mode_that_starts_but_cannot_draw_is_a_fault(monkeypatch):
    monkeypatch.setattr(system, "require", lambda mode: "OpenGL 4.6")
    monkeypatch.setattr(doctor, "MODES", {"record": "Recording"})
    monkeypatch.setenv("PERMGL_COUNTING", "gpu")
    text, well = doctor.report()
    assert not well and "Set PERMGL_COUNTING to 'shader' or 'kernel'" in text


def test_a_blank_frame_is_refused():
    with pytest.raises(RuntimeError, match="blank"):
        frame_times.require_lit(np.zeros((720, 1280, 4), np.uint8))


def test_the_qt_canvas_asks_for_desktop_gl(qapp):
    from vispy import app

    from permgl.scene.canvas import Scene

    scene = Scene(False, app=app.Application("pyqt6"))
    surface = scene.native.format()
    scene.close()
    assert surface.renderableType() == surface.RenderableType.OpenGL


def test_a_cure_shared_by_several_modes_is_given_once(monkeypatch):
    def require(mode):
        if mode != "svg":
            raise PermglError("Install a driver.")
        return ""

    monkeypatch.setattr(system, "has_display", lambda: True)
    monkeypatch.setattr(system, "require", require)
    text, well = doctor.report()
    assert not well
    assert text.endswith("\n\nQt window, glfw window, Recording:\n  Install a driver.")
    assert text.count("Install a driver.") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_no_display_is_no_fault_but_the_window_s_missing_libraries_are(healthy, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    text, well = doctor.report()
    assert well
    assert "ssh -X" in text

    monkeypatch.setitem(libraries.QT_ON_X11, "libxcb-absent.so.0", "libxcb-absent0")
    text, well = doctor.report()
    assert not well
    assert text.endswith("apt-get install libxcb-absent0")


def test_a_missing_optional_package_is_advice_and_no_fault(healthy, monkeypatch):
    monkeypatch.setitem(doctor.OPTIONAL, "absent-reader", ("Odd tables", "absent-reader"))
    text, well = doctor.report()
    assert well
    assert "optional: pip install absent-reader" in text
