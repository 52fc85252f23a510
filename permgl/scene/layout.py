"""Decides where the canvas's parts lie, and gives a camera to the scatter and to the histogram
below it, which the code calls the *rail*.

Three kinds of coordinates are used. *Pixels* are the canvas's physical ones. *Units* are pixels
divided by the layout's scale; all sizes of text and margins are given in them. *Places* run from
0 to 1 along a column's axis.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from vispy import gloo, scene
from vispy.geometry import Rect

from permgl.playback.points import HOME, View

MARGIN = 16
HEADER = 92
AXIS = 38
FOOTER = 32
TITLE = 26  # room for the scatter's upright title
SMALLEST = (560, 420)  # a canvas with fewer units than this gets smaller text
MOST_CELLS = 1_000_000  # of a density, were it to fill the canvas; this bounds a frame's work

# The least and the most that a camera shows, in places. Closer in, float32 would show its steps.
NARROWEST = 1e-4
WIDEST = 20.0


class Box(NamedTuple):
    """A rectangle of pixels, counted from the canvas's top left."""

    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        """The rectangle's width and height, in pixels."""
        return self.width, self.height

    def holds(self, x: float, y: float) -> bool:
        """Tell whether the canvas pixel (`x`, `y`) lies inside the rectangle."""
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


@dataclass(frozen=True)
class Layout:
    """The pixel rectangles of the header, plots, footer and bar chart, for one size of the
    canvas.
    """

    scale: float  # pixels to a unit
    cell: int  # the side of a density's cell, in pixels
    whole: Box
    header: Box
    scatter: Box
    rail: Box
    footer: Box
    chart: Box | None
    depths: tuple[int, int]  # the units that the scatter's and the rail's labels have beyond AXIS

    def units(self, box: Box) -> tuple[float, float]:
        """Return a box's width and height in layout units, which are pixels divided by `scale`."""
        return box.width / self.scale, box.height / self.scale

    def enter(self, box: Box) -> None:
        """Set OpenGL's viewport and scissor rectangle to `box`, so that drawing stays inside it."""
        confine(box.x, self.whole.height - box.y - box.height, box.width, box.height)


def confine(left: int, bottom: int, width: int, height: int) -> None:
    """Set OpenGL's viewport and scissor to a rectangle of pixels, counted from the bottom left."""
    gloo.set_viewport(left, bottom, width, height)
    gloo.set_scissor(left, bottom, width, height)


def arrange(
    size: tuple[int, int],
    scale: float,
    labels: float,
    with_chart: bool,
    depths: tuple[int, int] = (0, 0),
) -> Layout:
    """Return the boxes of the header, scatter, histogram, footer and, if `with_chart`, bar chart on
    a canvas of `size` pixels, at up to `scale` pixels per layout unit.

    `labels` is the width of the y axis's tick labels. `depths` are the extra heights for a second
    line of labels under the scatter and the histogram, each taken from its own panel.
    """
    scale = max(0.05, min(scale, size[0] / SMALLEST[0], size[1] / SMALLEST[1]))
    width = size[0] / scale
    height = size[1] / scale
    # A cell is small, but large enough for a lone row to be seen.
    cell = max(1, round(1.5 * scale + 0.01), math.ceil(math.sqrt(size[0] * size[1] / MOST_CELLS)))

    def box(x: float, y: float, across: float, down: float, step: int = 1) -> Box:
        sides = (max(1, round(side * scale) // step) * step for side in (across, down))
        return Box(round(x * scale), round(y * scale), *sides)

    chart = None
    if with_chart and height > width:
        chart_height = 0.36 * height
        height -= chart_height + MARGIN
        chart = box(MARGIN, height, width - 2 * MARGIN, chart_height)
    elif with_chart:
        chart_width = min(460, 0.36 * width)
        width -= chart_width + MARGIN
        chart = box(width, MARGIN, chart_width, height - 2 * MARGIN)
    left = TITLE + labels
    panel_width = width - left - MARGIN
    rail_height = min(120, max(72, 0.125 * height))
    rail_top = height - FOOTER - AXIS - rail_height
    scatter_height = rail_top - AXIS - 4 - HEADER - depths[0]
    return Layout(
        scale=scale,
        cell=cell,
        whole=Box(0, 0, *size),
        header=box(MARGIN, 0, width - 2 * MARGIN, HEADER),
        scatter=box(left, HEADER, panel_width, scatter_height, cell),
        rail=box(left, rail_top, panel_width, rail_height - depths[1], cell),
        footer=box(MARGIN, height - FOOTER, width - 2 * MARGIN, FOOTER),
        chart=chart,
        depths=depths,
    )


class Camera(scene.PanZoomCamera):
    """A camera that a drag pans and the wheel zooms, within limits. A `flat` one ignores y."""

    def __init__(self, flat: bool) -> None:
        self._flat = flat
        super().__init__()

    def zoom(self, factor: Any, center: Any = None) -> None:
        """Scale the visible rectangle about `center` by `factor`, a number or an (x, y) pair,
        keeping its sides between `NARROWEST` and `WIDEST`.
        """
        across, up = (factor, factor) if isinstance(factor, float | int) else factor
        width, height = self.rect.size
        across = min(max(across, NARROWEST / width), WIDEST / width)
        up = min(max(up, NARROWEST / height), WIDEST / height)
        super().zoom((across, 1 if self._flat else up), center)

    def pan(self, *pan: Any) -> None:
        """Move the view by a distance across and up, given as two numbers or one sequence."""
        distances = pan[0] if len(pan) == 1 else pan
        super().pan(distances[0], 0 if self._flat else distances[1])


class Panel:
    """A plot area with its own camera: the scatter, or the one-column histogram below it."""

    def __init__(self, parent: scene.Node, flat: bool) -> None:
        self.box = Box(0, 0, 1, 1)
        self.camera = Camera(flat)
        self.viewbox = scene.ViewBox(camera=self.camera, parent=parent)
        self.view = HOME

    @property
    def view(self) -> View:
        """The rectangle of plot coordinates that the camera shows."""
        rect = self.camera.rect
        edges = (rect.left, rect.right, rect.bottom, rect.top)
        # The camera holds a corner and a size. Rounding gives back the very view that was set.
        return View(*(round(float(edge), 12) for edge in edges))

    @view.setter
    def view(self, view: View) -> None:
        self.camera.rect = Rect(view.left, view.bottom, view.width, view.height)

    def move(self, box: Box, pixel_scale: float) -> None:
        """Put the plot area in the rectangle `box` of physical pixels. `pixel_scale` is their
        number per logical pixel, which VisPy's mouse events use.
        """
        self.box = box
        self.viewbox.pos = (box.x / pixel_scale, box.y / pixel_scale)
        self.viewbox.size = (box.width / pixel_scale, box.height / pixel_scale)

    def place_at(self, x: float, y: float, view: View | None = None) -> tuple[float, float]:
        """Convert the canvas pixel (`x`, `y`), counted from the top left, to plot coordinates.
        `view` is the rectangle that the panel shows, by default its camera's.
        """
        view = view or self.view
        across = (x - self.box.x) / self.box.width
        down = (y - self.box.y) / self.box.height
        return view.left + across * view.width, view.top - down * view.height

    def pixel_at(self, x: Any, y: Any, view: View | None = None) -> tuple[Any, Any]:
        """Convert the plot coordinates `x` and `y`, numbers or arrays, to pixels from the panel's
        bottom left. `view` is the rectangle that the panel shows, by default its camera's.
        """
        view = view or self.view
        across = (x - view.left) / view.width
        up = (y - view.bottom) / view.height
        return across * self.box.width, up * self.box.height
