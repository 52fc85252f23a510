"""The panels' tick labels and titles, as SVG."""

import math
from itertools import pairwise
from typing import NamedTuple

from permgl.playback.axis import Axis
from permgl.playback.view import HOME
from permgl.report.chart import svg
from permgl.report.chart.names import shortened
from permgl.scene.layout import AXIS, TITLE
from permgl.support import theme

SIZE, SMALLEST = 11, 8.5  # of the lettering
WIDEST_LABEL = 120
DEEPEST = 34  # what slanted labels may add to the height of an axis
MANY_LANES = 30  # from which an upright axis has room for two columns of labels
Label = tuple[float, str]  # units from the axis's low end, and the words


class Lettering(NamedTuple):
    """An axis's labels, and how they are set so that none touches another."""

    ticks: list[Label]
    size: float = SIZE
    slant: float = 0.0  # degrees
    stagger: float = 0.0  # how far every other label is moved aside


def labels(
    axis: Axis, span: tuple[float, ...], length: float, upright: bool = False
) -> list[Label]:
    """The ticks, thinned until no level label touches another."""
    low, high = span
    longest = 95 if axis.kind == "date" else 80
    count = length / (48 if upright else longest)
    for _ in range(8):
        ticks = axis.ticks(low, high, count)
        kept: list[tuple[float, float, str]] = []
        crowded, extras = False, sum(tick in axis.extras for tick in ticks)
        for place, words in ticks:
            at = (place - low) / (high - low) * length
            half = 7 if upright else svg.text_width(words, SIZE) / 2 + 3
            touched = [i for i, other in enumerate(kept) if abs(at - other[0]) < half + other[1]]
            if not touched:
                kept.append((at, half, words))
            crowded |= any(index >= extras for index in touched)
        if not crowded:
            break
        count *= 0.7
    return [(at, words) for at, _, words in kept]


def lettering_across(axis: Axis, span: tuple[float, ...], length: float, depth: float) -> Lettering:
    """Lanes' labels that do not fit side by side are slanted, into the extra `depth`."""
    if not axis.levels:
        return Lettering(labels(axis, span, length))
    ticks, pitch = _lanes(axis, span, length, SMALLEST)
    if size := _level_size(ticks, pitch):
        return Lettering(_within(ticks, pitch - 4, size), size)
    if not depth:  # the camera has zoomed out
        ticks, pitch = _lanes(axis, span, length, 30)
        return Lettering(_within(ticks, pitch - 4, SIZE))
    size = min(10, pitch)
    sine = _sine(pitch)
    room = (depth + 10) / sine + 2
    return Lettering(_within(ticks, room, size), size, math.degrees(math.asin(sine)))


def lettering_upright(axis: Axis, span: tuple[float, ...], length: float, room: float) -> Lettering:
    """Lanes' labels that do not fit above each other are set in two columns."""
    if not axis.levels:
        return Lettering(labels(axis, span, length, upright=True))
    columns = 1 + (len(axis.levels) >= MANY_LANES)
    ticks, pitch = _lanes(axis, span, length, SMALLEST / columns)
    if pitch >= SMALLEST + 0.5 * (columns - 1):
        return Lettering(_within(ticks, room, min(SIZE, pitch)), min(SIZE, pitch))
    size = min(10, columns * pitch)
    return Lettering(_within(ticks, room / 2 - 2, size), size, stagger=room / 2 + 2)


def extra_depth(axis: Axis, length: float) -> int:
    """The height that an axis needs beyond the usual, for slanted labels."""
    if not axis.levels:
        return 0
    ticks, pitch = _lanes(axis, HOME[:2], length, SMALLEST)
    if _level_size(ticks, pitch):
        return 0
    return max(1, min(DEEPEST, round(_widest(ticks) * _sine(pitch)) - 8))


def label_width(axis: Axis) -> float:
    """The room for an upright axis's labels, with some to spare for the digits of a zoom."""
    if not axis.levels:
        return min(WIDEST_LABEL, _widest(labels(axis, HOME[2:], 400, upright=True)) + 34) + 10
    columns = 1 + (len(axis.levels) >= MANY_LANES)
    return min(WIDEST_LABEL, columns * (_widest(_lanes(axis, HOME[2:], 400, 1)[0]) + 2)) + 10


def title(name: str, note: str, lit: bool, room: float) -> str:
    """An axis's name and its note, centred on the origin."""
    noted = svg.text_width(note, 11) + 8 if note else 0
    name = svg.elide(name, room - noted, 14)
    colour, end = theme.HIGHLIGHT if lit else theme.TEXT, (svg.text_width(name, 14) - noted) / 2
    if not note:
        return svg.text(0, 0, name, 13, colour, "middle", bold=True)
    remark = svg.text(end + 8, 0, note, 11, theme.MUTED)
    return svg.text(end, 0, name, 13, colour, "end", bold=True) + remark


def across(lettering: Lettering, heading: str, width: float, inset: float, depth: float) -> str:
    """A strip under a panel that starts `inset` units to its left and ends 14 to its right."""
    parts, size = [], lettering.size
    for at, words in lettering.ticks:
        parts.append(svg.line(inset + at, 0, inset + at, 4, theme.FAINT))
        if lettering.slant:
            label = svg.text(0, 0.36 * size, words, size, theme.MUTED, "end")
            parts.append(svg.moved(inset + at, 8, label, -lettering.slant))
        else:
            half = svg.text_width(words, size) / 2
            middle = min(max(inset + at, half), inset + width + 14 - half)
            parts.append(svg.text(middle, 16, words, size, theme.MUTED, "middle"))
    parts.append(svg.moved(inset + width / 2, 32 + depth, heading))
    return svg.document(inset + width + 14, AXIS + depth, parts)


def upright(lettering: Lettering, heading: str, width: float, height: float) -> str:
    """A strip left of the scatter."""
    parts, size = [svg.moved(TITLE - 4, height / 2, heading, turn=-90)], lettering.size
    for index, (at, words) in enumerate(lettering.ticks):
        y, aside = height - at, lettering.stagger * (index % 2)
        baseline = min(max(y + 0.36 * size, 9), height - 2)
        parts.append(svg.line(width - 4, y, width, y, theme.FAINT))
        parts.append(svg.text(width - 7 - aside, baseline, words, size, theme.MUTED, "end"))
    return svg.document(width, height, parts)


def _lanes(
    axis: Axis, span: tuple[float, ...], length: float, least: float
) -> tuple[list[Label], float]:
    """A label for every lane, unless they lie under `least` units apart, and their distance."""
    low, high = span
    ticks = [
        ((at - low) / (high - low) * length, words)
        for at, words in axis.ticks(low, high, length / least)
    ]
    gaps = (abs(one[0] - other[0]) for one, other in pairwise(ticks))
    return ticks, min(gaps, default=length)


def _level_size(ticks: list[Label], pitch: float) -> float:
    """The size at which labels fit side by side; 0 if they would be too small or too short."""
    size = min(SIZE, SIZE * (pitch - 4.1) / max(1, _widest(ticks)))
    return size if size >= 9.5 else 10 * (pitch >= WIDEST_LABEL)


def _sine(pitch: float) -> float:
    """Of the least slant at which labels so far apart clear each other."""
    return min(1.0, max(0.5, 11 / pitch))


def _widest(ticks: list[Label]) -> float:
    return max((svg.text_width(words[:80], SIZE) for _, words in ticks), default=0)


def _within(ticks: list[Label], room: float, size: float) -> list[Label]:
    names = tuple(words for _, words in ticks)
    return [(at, shortened(words, names, room, size)) for at, words in ticks]
