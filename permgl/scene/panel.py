"""A rectangle of the canvas with a camera of its own."""

from typing import Any

from vispy import gloo, scene
from vispy.geometry import Rect

from permgl.playback.view import HOME, View
from permgl.scene.layout import Box
from permgl.support import theme

NARROWEST, WIDEST = 1e-4, 20.0  # any closer, and float32 places would show their steps


class Camera(scene.PanZoomCamera):
    """Drag pans and the wheel zooms at the cursor, within limits. A `flat` one has no y."""

    def __init__(self, flat: bool) -> None:
        self._flat = flat
        super().__init__()

    def zoom(self, factor: Any, center: Any = None) -> None:
        factors = (factor, factor) if isinstance(factor, float | int) else factor
        across, up = (
            min(max(wanted, NARROWEST / side), WIDEST / side)
            for wanted, side in zip(factors, self.rect.size, strict=True)
        )
        super().zoom((across, 1 if self._flat else up), center)

    def pan(self, *pan: Any) -> None:
        across, up = (pan[0] if len(pan) == 1 else pan)[:2]
        super().pan(across, 0 if self._flat else up)


class Panel:
    def __init__(self, parent: scene.Node, flat: bool) -> None:
        self.box = Box(0, 0, 1, 1)
        self.camera = Camera(flat)
        self.viewbox = scene.ViewBox(camera=self.camera, parent=parent)
        self.view = HOME

    @property
    def view(self) -> View:
        rect = self.camera.rect
        return View(*map(float, (rect.left, rect.right, rect.bottom, rect.top)))

    @view.setter
    def view(self, view: View) -> None:
        self.camera.rect = Rect(view.left, view.bottom, view.width, view.height)

    def move(self, box: Box, pixel_scale: float) -> None:
        self.box = box
        x, y, width, height = (side / pixel_scale for side in box)
        self.viewbox.pos, self.viewbox.size = (x, y), (width, height)

    def place_at(self, x: float, y: float, view: View | None = None) -> tuple[float, float]:
        """The place under a pixel of the canvas, in the camera's view unless given another."""
        view, box = view or self.view, self.box
        across, down = (x - box.x) / box.width, (y - box.y) / box.height
        return view.left + across * view.width, view.top - down * view.height

    def pixel_at(self, x: float, y: float, view: View | None = None) -> tuple[float, float]:
        """A place's pixel, counted from the panel's bottom left."""
        view, box = view or self.view, self.box
        return (x - view.left) / view.width * box.width, (
            y - view.bottom
        ) / view.height * box.height


def enter(box: Box, whole: Box, clear: bool = False) -> None:
    """Confine drawing to a box."""
    rectangle = (box.x, whole.height - box.y - box.height, box.width, box.height)
    gloo.set_viewport(*rectangle)
    gloo.set_state(scissor_test=True, scissor=rectangle)
    if clear:
        gloo.clear(color=theme.PANEL, depth=False, stencil=False)
