"""Where the scene's parts lie. Sizes here are units; a `Box` is physical pixels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

MARGIN = 16
HEADER = 92
AXIS = 38
FOOTER = 30
TITLE = 26  # room for the scatter's upright title
SMALLEST = (560, 420)
MOST_CELLS = 1_000_000  # of a density, were it to fill the canvas; this bounds a frame's work


class Box(NamedTuple):
    """From the canvas's top left."""

    x: int
    y: int
    width: int
    height: int

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


@dataclass(frozen=True)
class Layout:
    scale: float  # pixels to a unit
    cell: int  # the side of a density cell, in pixels
    whole: Box
    header: Box
    scatter: Box
    rail: Box
    footer: Box
    chart: Box | None
    depths: tuple[int, int]  # what the scatter's and the rail's axes have beyond AXIS, in units

    def units(self, box: Box) -> tuple[float, float]:
        return box.width / self.scale, box.height / self.scale


def arrange(
    size: tuple[int, int],
    scale: float,
    labels: float,
    with_chart: bool,
    depths: tuple[int, int] = (0, 0),
) -> Layout:
    """`labels` is the width that the scatter's vertical tick labels need.

    Slanted labels take their `depths` from their own panel, so the other one stays as it is.
    """
    scale = max(0.05, min(scale, size[0] / SMALLEST[0], size[1] / SMALLEST[1]))
    width, height = size[0] / scale, size[1] / scale
    # Small, but a lone row is still seen.
    cell = max(1, round(1.5 * scale + 0.01), math.ceil(math.sqrt(size[0] * size[1] / MOST_CELLS)))

    def box(x: float, y: float, w: float, h: float, step: int = 1) -> Box:
        sides = (max(1, round(side * scale) // step) * step for side in (w, h))
        return Box(round(x * scale), round(y * scale), *sides)

    chart = None
    if with_chart and height > width:
        tall = 0.36 * height
        height -= tall + MARGIN
        chart = box(MARGIN, height, width - 2 * MARGIN, tall)
    elif with_chart:
        side = min(420, 0.33 * width)
        width -= side + MARGIN
        chart = box(width, MARGIN, side, height - 2 * MARGIN)
    left = TITLE + labels
    across = width - left - MARGIN
    rail = min(120, max(72, 0.125 * height))
    rail_top = height - FOOTER - AXIS - rail
    return Layout(
        scale,
        cell,
        Box(0, 0, *size),
        box(MARGIN, 0, width - 2 * MARGIN, HEADER),
        box(left, HEADER, across, rail_top - AXIS - 4 - HEADER - depths[0], cell),
        box(left, rail_top, across, rail - depths[1], cell),
        box(MARGIN, height - FOOTER, width - 2 * MARGIN, FOOTER),
        chart,
        depths,
    )
