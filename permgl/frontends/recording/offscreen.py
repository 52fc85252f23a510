"""Draws the plot into an off-screen buffer: through EGL on Linux, and elsewhere in a hidden glfw
window.
"""

from collections.abc import Sequence

import numpy as np
from vispy import app, gloo

from permgl.frontends.platform.probe import egl_application
from permgl.frontends.platform.system import has_native_desktop
from permgl.playback.picture import Picture
from permgl.playback.points import HOME, View
from permgl.scene.canvas import Scene
from permgl.scene.raster import prepare_fonts


class Offscreen:
    """A canvas (`scene`) with no visible window, which draws into a framebuffer from which frames
    are read back. With `standalone`, it draws the bar chart beside the scatter plot.
    """

    def __init__(self, standalone: bool = True) -> None:
        backend = app.Application("glfw") if has_native_desktop() else egl_application()
        self.scene = Scene(standalone, app=backend, size=(64, 64), show=False)
        # A hidden window may be smaller than asked for, so the picture has a buffer of its own.
        self.buffer = gloo.FrameBuffer(gloo.RenderBuffer((1, 1)))
        prepare_fonts()

    def draw(
        self, picture: Picture, size: tuple[int, int], views: Sequence[View] = (HOME, HOME)
    ) -> np.ndarray:
        """Draw `picture` at `size` (width, height), and return it as uint8 (height, width, RGBA)
        with the top row first. `views` are the visible ranges of the scatter plot and of the
        histogram below it.
        """
        self.scene.present(picture)
        for panel, view in zip(self.scene.panels, views, strict=True):
            panel.view = view
        with self.target(size) as buffer:
            self.scene.paint()
            return buffer.read()

    def target(self, size: tuple[int, int]) -> gloo.FrameBuffer:
        """Make the GL context current, and return the framebuffer resized to `size` (width,
        height), to be bound in a `with` block.
        """
        self.scene.set_current()
        self.scene.context.flush_commands()
        if self.scene.fixed_size != size:
            self.scene.fixed_size = size
            self.buffer.resize(size[::-1])
        return self.buffer
