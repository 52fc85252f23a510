"""The panels' tick labels and titles, as SVG."""

from permgl import theme
from permgl.playback.axis import Axis
from permgl.playback.view import HOME
from permgl.report.chart import svg
from permgl.scene.layout import AXIS, TITLE

SIZE = 11
WIDEST_LABEL = 120
Label = tuple[float, str]  # units from the axis's low end, and the words


def labels(
    axis: Axis, span: tuple[float, ...], length: float, upright: bool = False
) -> list[Label]:
    """The ticks, thinned until no label touches another."""
    low, high = span
    longest = 130 if axis.dates else 80
    count = length / (48 if upright else longest)
    for _ in range(8):
        ticks = axis.ticks(low, high, count)
        room = (
            WIDEST_LABEL if upright or not axis.levels else max(40, length / max(1, len(ticks)) - 8)
        )
        kept: list[tuple[float, float, str]] = []
        crowded, extras = False, sum(tick in axis.extras for tick in ticks)
        for place, label in ticks:
            at, words = (place - low) / (high - low) * length, svg.elide(label, room, SIZE)
            half = 7 if upright else svg.text_width(words, SIZE) / 2 + 3
            touched = [i for i, other in enumerate(kept) if abs(at - other[0]) < half + other[1]]
            if not touched:
                kept.append((at, half, words))
            crowded |= any(index >= extras for index in touched)
        if not crowded:
            break
        count *= 0.7
    return [(at, words) for at, _, words in kept]


def label_width(axis: Axis) -> float:
    """The room for an upright axis's labels, with some to spare for the digits of a zoom."""
    words = (words for _, words in labels(axis, HOME[2:], 400, upright=True))
    widest = max((svg.text_width(label, SIZE) for label in words), default=0)
    return min(WIDEST_LABEL, widest + (0 if axis.levels else 34)) + 10


def across(ticks: list[Label], title: str, lit: bool, width: float, inset: float) -> str:
    """A strip under a panel that starts `inset` units to its left and ends 14 to its right."""
    parts = []
    for at, words in ticks:
        half = svg.text_width(words, SIZE) / 2
        middle = min(max(inset + at, half), inset + width + 14 - half)
        parts.append(svg.line(inset + at, 0, inset + at, 4, theme.FAINT))
        parts.append(svg.text(middle, 16, words, SIZE, theme.MUTED, "middle"))
    parts.append(svg.moved(inset + width / 2, 32, _title(title, lit, width)))
    return svg.document(inset + width + 14, AXIS, parts)


def upright(ticks: list[Label], title: str, lit: bool, width: float, height: float) -> str:
    """A strip left of the scatter."""
    parts = [svg.moved(TITLE - 4, height / 2, _title(title, lit, height), turn=-90)]
    for at, words in ticks:
        y = height - at
        baseline = min(max(y + 4, 9), height - 2)
        parts.append(svg.line(width - 4, y, width, y, theme.FAINT))
        parts.append(svg.text(width - 7, baseline, words, SIZE, theme.MUTED, "end"))
    return svg.document(width, height, parts)


def _title(words: str, lit: bool, room: float) -> str:
    colour = theme.HIGHLIGHT if lit else theme.TEXT
    return svg.text(0, 0, svg.elide(words, room, 14), 13, colour, "middle", bold=True)
