"""Draws the table's rows before and after one shuffle, as a grid of discs coloured by the share of
rows that the model predicts wrongly.
"""

import numpy as np

from permgl.analysis.grid import Grid, Side
from permgl.report.chart import svg
from permgl.report.chart.draw import WIDTH
from permgl.report.chart.effect import ticks_along
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers

_MARGIN = 8
_GAP = 18  # between the two panels
_TOP = 28
_TALL = 236
_LEAST_SIDE_BY_SIDE = 560  # in a narrower drawing, one panel stands above the other
_TITLES = "As they are", "After the shuffle"
_SHARES = 0.0, 0.1, 0.2, 0.35, 0.5  # a step of colour starts at each of these shares of misses


def shuffle_svg(grid: Grid, scores: tuple[str, str], width: float = WIDTH) -> str:
    """Return an SVG picture of the table's rows, counted in the cells of `grid`, before and after
    one shuffle of a feature. It has a legend and two panels, headed by the two texts in `scores`,
    such as "accuracy 0.91".
    """
    up = _ticks(grid.up, _TALL)
    left = _MARGIN + 26 + max((svg.text_width(label, 10) for _, label in up), default=0)
    wide = width - _MARGIN - left
    side_by_side = width >= _LEAST_SIDE_BY_SIDE
    if side_by_side:
        wide = (wide - _GAP) / 2

    name = svg.text(0, 0, svg.elide(grid.up.name, _TALL, 11.5), 11.5, anchor="middle")
    axis = svg.moved(_MARGIN + 11, _TOP + _TALL / 2, name, -90)
    for share, label in up:
        axis += svg.text(left - 5, _TOP + _TALL * (1 - share) + 3.5, label, 10, theme.MUTED, "end")
    before, bottom = _panel(grid, 0, scores[0], wide)
    after, _ = _panel(grid, 1, scores[1], wide)
    parts = [axis, svg.moved(left, 0, before)]
    if side_by_side:
        parts.append(svg.moved(left + wide + _GAP, 0, after))
    else:
        parts.append(svg.moved(0, bottom, axis + svg.moved(left, 0, after)))
        bottom *= 2

    key, key_height = _key(width - 2 * _MARGIN)
    height = bottom + 12 + key_height
    ground = svg.rect(0, 0, width, height, theme.PANEL, rx=8)
    return svg.document(width, height, [ground, *parts, svg.moved(_MARGIN, bottom + 16, key)])


def _panel(grid: Grid, stage: int, score: str, wide: float) -> tuple[str, float]:
    """Plot the table's rows as discs on a grid `wide` pixels across, before (`stage` 0) or after
    (1) a shuffle, under the text `score`. Return the SVG and its height.
    """
    across = _ticks(grid.across, wide)
    longest = max((svg.text_width(label, 10) for _, label in across), default=0)
    slanted = bool(grid.across.levels) and longest > wide / grid.across.cells - 4
    floor = _TOP + _TALL
    parts = [
        svg.text(0, _TOP - 9, _TITLES[stage], 12, bold=True),
        svg.text(wide, _TOP - 9, svg.elide(score, wide - 116), 12, anchor="end"),
        svg.rect(0, _TOP, wide, _TALL, "none", stroke=theme.LINE),
        *_discs(grid, stage, wide),
    ]
    for share, label in across:
        x = share * wide
        parts.append(svg.line(x, floor, x, floor + 3, theme.FAINT))
        if slanted:
            words = svg.text(0, 0, label, 10, theme.MUTED, "end")
            parts.append(svg.moved(x + 3, floor + 14, words, -45))
        else:
            parts.append(svg.text(x, floor + 14, label, 10, theme.MUTED, "middle"))
    bottom = floor + (0.72 * longest + 16 if slanted else 18)
    name = svg.elide(grid.across.name, wide - 70, 11.5)
    if stage:
        name += ", shuffled"
    parts.append(svg.text(wide / 2, bottom + 12, name, 11.5, anchor="middle"))
    return "".join(parts), bottom + 19


def _discs(grid: Grid, stage: int, wide: float) -> list[str]:
    """Return SVG discs that plot the table's rows before (`stage` 0) or after (1) a shuffle, in a
    panel `wide` pixels across.

    Each cell of `grid` that holds rows gets a disc. Its area shows how many, and its colour the
    share of them that the model predicts wrongly.
    """
    width = wide / grid.across.cells
    height = _TALL / grid.up.cells
    largest = 0.52 * min(width, height, 60)
    full = np.quantile(grid.rows[grid.rows > 0], 0.9)  # a few crowded cells must not dwarf the rest
    discs = []
    for row, column in np.argwhere(grid.rows[stage]).tolist():
        rows = grid.rows[stage, row, column]
        missed = grid.missed[stage, row, column] / rows
        colour = theme.RAMP[int(np.searchsorted(_SHARES, missed, "right")) - 1]
        radius = max(1.8, largest * float(np.sqrt(min(1, rows / full))))
        x = (column + 0.5) * width
        y = _TOP + _TALL - (row + 0.5) * height
        discs.append(svg.circle(x, y, radius, colour))
    return discs


def _key(room: float) -> tuple[str, float]:
    """Return SVG for the legend of the discs' colours (share of rows predicted wrongly) and sizes
    (number of rows), wrapped to `room` pixels, and its height.
    """
    steps = ["under 10%", *(f"{share:.0%}" for share in _SHARES[1:-1]), "50% or more"]
    entries = [svg.keyed("", -5, "Rows missed:")]
    for colour, step in zip(theme.RAMP, steps, strict=True):
        entries.append(svg.keyed(svg.circle(5, 0, 5, colour), 10, step))
    entries.append(svg.keyed("", -5, "Larger discs hold more rows"))
    return svg.flow(entries, room, 16)


def _ticks(side: Side, length: float) -> list[tuple[float, str]]:
    """Return the ticks of the axis `side`, which is `length` pixels long, as pairs of a position
    from 0 to 1 and a label.
    """
    ticks = []
    if side.levels:
        levels = tuple(map(numbers.cell, side.levels))
        for place, level in enumerate(levels):
            ticks.append(((place + 0.5) / side.cells, shortened(level, levels, 90, 10)))
        return ticks
    for value, label in ticks_along(side.low, side.high, length, side.kind):
        ticks.append(((value - side.low) / (side.high - side.low), label))
    if len(ticks) > 2 and ticks[-1][0] >= 0.95:  # its label would run into the next panel
        ticks.pop()
    return ticks
