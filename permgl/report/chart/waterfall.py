"""Draws a waterfall chart of how each feature takes a typical row's prediction to one row's own."""

from typing import NamedTuple

from permgl.analysis.explanations import Explanation
from permgl.report.chart import marks, svg
from permgl.report.chart.draw import AXIS, MARGIN, WIDTH
from permgl.report.chart.effect import linear, tick_label, ticks_along
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers

MOST_STEPS = 10

_ROW = 22
_TOP = 6


class Step(NamedTuple):
    """One bar of a waterfall chart: a feature, its value in the explained row, and the running
    prediction before and after its contribution is added.
    """

    name: str
    value: str
    before: float
    after: float


def steps_of(explanation: Explanation, most: int = MOST_STEPS) -> list[Step]:
    """Return the bars of a waterfall chart of one row's prediction: each a feature with the running
    prediction before and after its contribution. If there are more than `most`, the last bar stands
    for "all other features".
    """
    running = explanation.running.tolist()
    columns = explanation.features, explanation.values, running[:-1], running[1:]
    steps = list(map(Step, *columns))
    if len(steps) > most:
        steps[most - 1 :] = [Step("all other features", "", running[most - 1], running[-1])]
    return steps


def signed(change: float, like: float) -> str:
    """Write `change` with its sign, as in "+1.25", and with the decimals that give the number
    `like` three significant digits.
    """
    words = numbers.short(change, like)
    if change > 0 and words.strip("0."):
        return f"+{words}"
    return words


def waterfall_svg(explanation: Explanation, width: float = WIDTH, most: int = MOST_STEPS) -> str:
    """Return an SVG waterfall chart of the features' contributions to one row's prediction, with at
    most `most` bars, each labelled with the row's value.
    """
    steps = steps_of(explanation, most)
    totals = [steps[0].before, *(step.after for step in steps)]
    start, end = numbers.apart(totals[0], totals[-1])
    largest = max(abs(step.after - step.before) for step in steps)
    amounts = [start, *(signed(step.after - step.before, largest) for step in steps), end]
    labels = ["typical row", *_labels(steps, 0.48 * width), "this row"]

    names_edge = MARGIN + max(map(svg.text_width, labels))
    left = names_edge + 12
    right = width - MARGIN - max(map(svg.text_width, amounts)) - 12
    room = 0.03 * (max(totals) - min(totals)) or 0.5
    span = min(totals) - room, max(totals) + room
    x = linear(*span, left, right)
    bottom = _TOP + _ROW * len(labels)
    height = bottom + AXIS + 20

    parts = [svg.rect(0, 0, width, height, theme.PANEL, rx=8)]
    for value, label in ticks_along(*span, right - left, "number"):
        parts.append(svg.line(x(value), _TOP, x(value), bottom + 3, theme.LINE))
        parts.append(tick_label(x(value), bottom + 15, label, width))
    scale = svg.elide(explanation.running_scale, width - 2 * MARGIN, 11)
    parts.append(tick_label((left + right) / 2, bottom + 32, scale, width))
    for index, total in enumerate(totals):
        top = _TOP + (index + 0.5) * _ROW
        parts.append(svg.line(x(total), top, x(total), top + _ROW, theme.FAINT))

    shapes = [svg.circle(x(totals[0]), 0, 4, theme.MUTED)]
    for step in steps:
        colour = theme.HIGHLIGHT if step.after > step.before else theme.ACCENT
        shapes.append(marks.block(x(step.before), x(step.after), 13, colour, 1))
    shapes.append(svg.circle(x(totals[-1]), 0, 4, theme.TEXT))
    for index, (label, shape, amount) in enumerate(zip(labels, shapes, amounts, strict=True)):
        is_total = index in (0, len(labels) - 1)
        row = svg.text(names_edge, 4, label, anchor="end", bold=is_total) + shape
        row += svg.text(width - MARGIN, 4, amount, 11.5, anchor="end", bold=is_total)
        parts.append(svg.moved(0, _TOP + (index + 0.5) * _ROW, row))
    return svg.document(width, height, parts)


def _labels(steps: list[Step], room: float) -> list[str]:
    """Return the label "feature = value" for each bar of a waterfall chart, shortened to fit `room`
    pixels.
    """
    names = tuple(step.name for step in steps)
    labels = []
    for step in steps:
        value = ""
        if step.value:
            value_room = max(0.4 * room, room - svg.text_width(f"{step.name} = "))
            value = f" = {svg.elide(step.value, value_room)}"
        labels.append(shortened(step.name, names, room - svg.text_width(value)) + value)
    return labels
