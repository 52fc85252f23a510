"""Draws the average prediction over two features as a grid of coloured cells."""

import math

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.curves import MISSING
from permgl.analysis.surfaces import GridSide, Surface
from permgl.report.chart import svg
from permgl.report.chart.effect import MARGIN, WIDTH
from permgl.report.chart.names import shortened
from permgl.report.text import output_name
from permgl.support import theme
from permgl.support.text import numbers

_TEXT = 11
_TOP = 20
_LOWEST_CELL = 13  # of a level, whose label must fit beside it
_STEPS = 9  # of the key
_MOST_EXACT = 8  # numbers along a side; of more, only some inner ones are labelled


def surface_svg(surface: Surface, names: tuple[str, str], width: float = WIDTH) -> str:
    """Return an SVG heat map of the prediction over the values of two named features.

    Of many classes or outputs, it shows the one that moves most. A value that too few rows have is
    left out, and a cell with too few is drawn small.
    """
    if _label_load(surface.sides[0]) > _label_load(surface.sides[1]):  # levels read best upright
        surface = surface.transposed()
        names = names[1], names[0]
    columns = _shown_points(surface.rows.sum(axis=1))
    rows = _shown_points(surface.rows.sum(axis=0))
    output = int(np.ptp(surface.prediction, axis=(0, 1)).argmax())
    prediction = surface.prediction[np.ix_(columns, rows)][..., output]
    counts = surface.rows[np.ix_(columns, rows)]
    low = float(prediction.min())
    high = float(prediction.max())

    across, up = surface.sides
    tall = max(_LOWEST_CELL if up.kind == "category" else 0, min(40, 170 / len(rows)))
    up_labels = _labels(up, rows, 0.38 * width, math.ceil(_LOWEST_CELL / tall))
    left = MARGIN + max((svg.text_width(label, _TEXT) for label in up_labels), default=0) + 5
    wide = (width - MARGIN - left) / len(columns)
    bottom = _TOP + tall * len(rows)
    room = width - 2 * MARGIN

    parts = [svg.text(MARGIN, 13, svg.elide(names[1], room, _TEXT), _TEXT)]
    for (column, row), value in np.ndenumerate(prediction):
        size = 1.0 if counts[column, row] >= FEWEST_ROWS else 0.45
        x = left + (column + (1 - size) / 2) * wide
        y = bottom - (row + (1 + size) / 2) * tall
        parts.append(_cell(x, y, size * wide, size * tall, (value - low) / (high - low or 1)))
    for row, label in enumerate(up_labels):
        if label:
            y = bottom - (row + 0.5) * tall + 4
            parts.append(svg.text(left - 5, y, label, _TEXT, theme.MUTED, "end"))

    below = bottom + 14
    longest = max(svg.text_width(label, _TEXT) for label in _labels(across, columns, 90, 1))
    slanted = across.kind == "category" and longest > wide - 4
    every = 1 if across.kind == "category" else math.ceil((longest + 8) / wide)
    for column, label in enumerate(_labels(across, columns, 90, every)):
        if label:
            words = svg.text(0, 0, label, _TEXT, theme.MUTED, "end" if slanted else "middle")
            parts.append(
                svg.moved(left + (column + 0.5) * wide, below, words, -60 if slanted else 0)
            )
    if slanted:
        below += 0.87 * longest - 8
    name = svg.elide(names[0], width - MARGIN - left, _TEXT)
    parts.append(svg.text((left + width) / 2, below + 16, name, _TEXT, anchor="middle"))

    scale = surface.scale
    if surface.outputs:
        scale = output_name(scale, surface.outputs[output])
    scale = svg.elide(f"Colour: average {scale}", room, _TEXT)
    parts.append(svg.text(MARGIN, below + 36, scale, _TEXT, theme.MUTED))
    parts.append(svg.moved(MARGIN, below + 50, _key(low, high)))
    ground = svg.rect(0, 0, width, below + 60, theme.PANEL, rx=8)
    return svg.document(width, below + 60, [ground, *parts])


def _label_load(side: GridSide) -> int:
    """Return the number of characters in all category labels of `side`, one axis of a heat map, or
    0 if its values are not categories.
    """
    if side.kind != "category":
        return 0
    return sum(len(numbers.cell(level)) for level in side.values)


def _shown_points(rows: np.ndarray) -> np.ndarray:
    """Given the number of rows at each value of a heat map's axis, return the positions of those
    with at least `FEWEST_ROWS`, or all positions if none has as many.
    """
    enough = np.flatnonzero(rows >= FEWEST_ROWS)
    return enough if len(enough) else np.arange(len(rows))


def _labels(side: GridSide, points: np.ndarray, room: float, every: int) -> list[str]:
    """Return a label for each of the values at the positions `points` along `side`, one axis of a
    heat map.

    Every category gets one, shortened to `room` pixels. Of numbers or dates, only one in `every`
    does, and the others get "".
    """
    values = [side.values[point] for point in points]
    if side.kind == "category":
        levels = tuple(map(numbers.cell, values))
        return [shortened(level, levels, room, _TEXT) for level in levels]
    labels = [""] * len(values)
    has_missing = isinstance(values[-1], str)
    end = len(values) - every if has_missing else len(values)
    # The outer points of a long side may be single rows' extreme values.
    inset = 1 if len(values) > _MOST_EXACT else 0
    for index in range(inset, end - inset, every):
        labels[index] = _written(side.kind, values[index])
    if has_missing:
        labels[-1] = MISSING.strip("()")
    return labels


def _written(kind: str, value: object) -> str:
    """Write `value` as a label on a heat map's axis. `kind` is "number", "date" or "duration" (in
    seconds).
    """
    if kind == "date":
        return numbers.cell(value)[:10]
    assert isinstance(value, int | float | np.number | np.bool_)
    if kind == "duration":
        return numbers.duration(float(value))
    return numbers.cell(value, digits=4)


def _cell(x: float, y: float, width: float, height: float, share: float) -> str:
    """Return SVG for one cell of a heat map, coloured from blue at `share` 0 (the lowest
    prediction) to orange at 1 (the highest).
    """
    colour = theme.HIGHLIGHT if share > 0.5 else theme.ACCENT
    return svg.rect(x, y, width, height, colour, fill_opacity=0.08 + 1.84 * abs(share - 0.5))


def _key(low: float, high: float) -> str:
    """Return SVG, centred on y = 0, for a heat map's colour bar, labelled with the lowest
    prediction `low` and the highest `high`.
    """
    least, greatest = numbers.apart(low, high)
    left = svg.text_width(least, _TEXT) + 5
    parts = [svg.text(0, 4, least, _TEXT, theme.MUTED)]
    for step in range(_STEPS):
        parts.append(_cell(left + 12 * step, -5, 12, 10, step / (_STEPS - 1)))
    parts.append(svg.text(left + 12 * _STEPS + 5, 4, greatest, _TEXT, theme.MUTED))
    return "".join(parts)
