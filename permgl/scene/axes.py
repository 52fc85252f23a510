"""Chooses the plots' tick labels so that none touches another, and draws the axes as SVG."""

from itertools import pairwise
from typing import NamedTuple

from permgl.playback.axis import MOST_LANES, Axis
from permgl.playback.points import HOME
from permgl.report.chart import svg
from permgl.report.chart.names import shortened
from permgl.scene.layout import AXIS, TITLE
from permgl.support import theme

SIZE = 11  # of the lettering
LINE = 13  # the height of a line of labels
WIDEST_LABEL = 120
OVERHANG = 14  # how far a label may reach beyond the panel's right edge


class Label(NamedTuple):
    """A tick label: its distance `at` from the axis's low end, in layout units, and its text."""

    at: float
    words: str


def labels(
    axis: Axis, span: tuple[float, ...], length: float, upright: bool = False
) -> list[Label]:
    """Return tick labels that do not overlap for the visible coordinate range `span` of `axis`,
    which is drawn `length` layout units long, and is vertical if `upright`.
    """
    spacing = 95 if axis.kind == "date" else 80
    count = length / (48 if upright else spacing)
    for _ in range(8):
        ticks = axis.ticks(span[0], span[1], count)
        extras = sum(tick in axis.extras for tick in ticks)  # these come first, and always stay
        kept: list[Label] = []
        crowded = False
        for label in _placed(ticks, span, length):
            touched = [i for i, other in enumerate(kept) if _touch(label, other, upright)]
            if not touched:
                kept.append(label)
            elif max(touched) >= extras:
                crowded = True
        if not crowded:
            break
        count *= 0.7
    return kept


def labels_across(axis: Axis, span: tuple[float, ...], length: float, lines: int) -> list[Label]:
    """Return the tick labels for the visible coordinate range `span` of a horizontal axis that is
    `length` layout units long. Category names are shortened to fit when staggered over `lines` (1
    or 2) lines.
    """
    if not axis.levels:
        return labels(axis, span, length)
    # A few lanes all get a label, if a short one. Of many in order, some stand for the others.
    enough = 30 if len(axis.levels) <= MOST_LANES else 90
    least = min(_widest_level(axis) + 6, enough) / lines
    found, pitch = _lanes(axis, span, length, least)
    return _shortened(found, lines * pitch - 6)


def labels_upright(axis: Axis, span: tuple[float, ...], length: float, room: float) -> list[Label]:
    """Return the tick labels for the visible coordinate range `span` of a vertical axis that is
    `length` layout units long. Category names are shortened to the width `room`.
    """
    if not axis.levels:
        return labels(axis, span, length, upright=True)
    least = LINE - 2 if len(axis.levels) <= MOST_LANES else 2 * LINE
    return _shortened(_lanes(axis, span, length, least)[0], room)


def extra_depth(axis: Axis, length: float) -> int:
    """Return the height of a second line of tick labels if the category names of a horizontal
    `axis`, `length` layout units long, are too wide for one line. Otherwise return 0.
    """
    if not 0 < len(axis.levels) <= MOST_LANES:
        return 0
    _, pitch = _lanes(axis, HOME[:2], length, 1)
    if pitch >= min(_widest_level(axis), WIDEST_LABEL) + 6:
        return 0
    return LINE


def label_width(axis: Axis) -> float:
    """Return the width, in layout units, to reserve for a vertical axis's tick labels. A numeric
    axis gets some to spare, for the extra digits that zooming in brings.
    """
    if axis.levels:
        widest = _widest(_lanes(axis, HOME[2:], 400, 1)[0]) + 2
    else:
        widest = _widest(labels(axis, HOME[2:], 400, upright=True)) + 22
    return min(WIDEST_LABEL, widest) + 10


def title(name: str, note: str, lit: bool, room: float) -> str:
    """Return an axis title as SVG, centred on the origin: `name` in bold, then a faint `note` such
    as "log scale". The name is cut so that both fit the width `room`, and is highlighted if `lit`.
    """
    colour = theme.ACCENT if lit else theme.TEXT
    if not note:
        return svg.text(0, 0, svg.elide(name, room, 14), 13, colour, "middle", bold=True)
    note_width = svg.text_width(note, 11) + 8
    name = svg.elide(name, room - note_width, 14)
    end = (svg.text_width(name, 14) - note_width) / 2
    drawing = svg.text(end, 0, name, 13, colour, "end", bold=True)
    return drawing + svg.text(end + 8, 0, note, 11, theme.MUTED)


def across(found: list[Label], heading: str, width: float, inset: float, depth: float) -> str:
    """Return a horizontal axis as SVG: the tick labels `found`, and below them the title `heading`,
    which is SVG already.

    The axis is `width` layout units long, and starts `inset` from the drawing's left edge. Every
    second label is lowered by `depth`, so that long ones do not collide.
    """
    right = inset + width + OVERHANG
    parts = []
    for index, (at, words) in enumerate(sorted(found)):
        lowered = depth if index % 2 else 0
        half = svg.text_width(words, SIZE) / 2
        middle = min(max(inset + at, half), right - half)
        parts.append(svg.line(inset + at, 0, inset + at, 4 + lowered, theme.FAINT))
        parts.append(svg.text(middle, 16 + lowered, words, SIZE, theme.MUTED, "middle"))
    parts.append(svg.moved(inset + width / 2, 32 + depth, heading))
    return svg.document(right, AXIS + depth, parts)


def upright(found: list[Label], heading: str, width: float, height: float) -> str:
    """Return an SVG vertical axis of `width` by `height`, with the tick labels `found` and the
    rotated title `heading`.
    """
    parts = [svg.moved(TITLE - 4, height / 2, heading, turn=-90)]
    for at, words in found:
        y = height - at
        baseline = min(max(y + 0.36 * SIZE, 9), height - 2)
        parts.append(svg.line(width - 4, y, width, y, theme.FAINT))
        parts.append(svg.text(width - 7, baseline, words, SIZE, theme.MUTED, "end"))
    return svg.document(width, height, parts)


def _placed(ticks: list[tuple[float, str]], span: tuple[float, ...], length: float) -> list[Label]:
    low, high = span
    return [Label((place - low) / (high - low) * length, words) for place, words in ticks]


def _touch(one: Label, other: Label, upright: bool) -> bool:
    """Tell whether two tick labels would overlap or nearly so, on a vertical axis if `upright` and
    otherwise on a horizontal one.
    """
    if upright:
        return abs(one.at - other.at) < 14
    widths = svg.text_width(one.words, SIZE) + svg.text_width(other.words, SIZE)
    return abs(one.at - other.at) < widths / 2 + 6


def _lanes(
    axis: Axis, span: tuple[float, ...], length: float, least: float
) -> tuple[list[Label], float]:
    """Return (tick labels, smallest distance between two of them) for the visible coordinate range
    `span` of a categorical `axis`.

    The axis is drawn `length` layout units long, and labels are skipped so that the rest are about
    `least` units or more apart.
    """
    found = sorted(_placed(axis.ticks(span[0], span[1], length / least), span, length))
    gaps = [later.at - label.at for label, later in pairwise(found)]
    return found, min(gaps, default=length)


def _widest(found: list[Label]) -> float:
    return max((svg.text_width(label.words[:80], SIZE) for label in found), default=0)


def _widest_level(axis: Axis) -> float:
    return max(svg.text_width(level[:80], SIZE) for level in axis.levels[:200])


def _shortened(found: list[Label], room: float) -> list[Label]:
    """Return the tick labels `found`, each cut to the width `room` so that they still differ."""
    names = tuple(label.words for label in found)
    return [Label(at, shortened(words, names, room, SIZE)) for at, words in found]
