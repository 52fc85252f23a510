"""The scene with no window: through EGL, or where there is none, a hidden glfw window."""

import os
from collections.abc import Sequence

import numpy as np
from vispy import app, gloo

from permgl.frontends.platform.system import has_native_desktop
from permgl.playback.view import HOME, View
from permgl.scene.canvas import Scene
from permgl.scene.picture import Picture
from permgl.scene.raster import prepare_fonts


class Offscreen:
    def __init__(self, standalone: bool = True) -> None:
        if not has_native_desktop():
            os.environ.setdefault("EGL_PLATFORM", "surfaceless")  # read as VisPy loads EGL
        backend = app.Application("glfw" if has_native_desktop() else "egl")
        self.scene = Scene(standalone, app=backend, size=(64, 64), show=False)
        # A hidden window may be smaller than asked for, so the picture has a buffer of its own.
        self.buffer = gloo.FrameBuffer(gloo.RenderBuffer((1, 1)))
        prepare_fonts()

    def draw(
        self, picture: Picture, size: tuple[int, int], views: Sequence[View] = (HOME, HOME)
    ) -> np.ndarray:
        """Uint8 (height, width, RGBA), top row first."""
        self.paint(picture, size, views)
        with self.buffer:
            return self.buffer.read()

    def paint(self, picture: Picture, size: tuple[int, int], views: Sequence[View]) -> None:
        """Draw into the buffer without reading it back."""
        scene = self.scene
        scene.present(picture)
        for panel, view in zip(scene.panels, views, strict=True):
            panel.view = view
        with self.target(size):
            scene.paint()

    def target(self, size: tuple[int, int]) -> gloo.FrameBuffer:
        """The buffer at a size, to be entered for drawing."""
        self.scene.set_current()
        self.scene.context.flush_commands()
        if self.scene.fixed_size != size:
            self.scene.fixed_size = size
            self.buffer.resize(size[::-1])
        return self.buffer
