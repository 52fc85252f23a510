"""The one layout of the chart, for the dock, the overlay, files, notebooks and reports."""

import math
from dataclasses import dataclass

import numpy as np

from permgl.report.chart import marks, svg
from permgl.report.chart.bars import Bar, Chart
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers
from permgl.support.text.phrases import listing

WIDTH = 680  # of a chart in a file or a page
MARGIN, AXIS = 12, 20
ROW = 19  # the lowest that any row can be
_MEASURED_NAMES = 200


@dataclass(frozen=True)
class Geometry:
    """Where a chart's rows lie."""

    top: float
    row: float
    room: int  # how many bars fit


class Scale:
    """From a value to x. There is always room left of the null line, for negative bars."""

    def __init__(self, span: tuple[float, float], null: float, left: float, right: float) -> None:
        low, high = min(span[0], null), max(span[1], null)
        reach = high - low or 0.1
        self.low = min(low - 0.03 * reach, null - 0.05 * reach)
        self.high = low + 1.03 * reach
        self.null, self.left, self.right = null, left, max(right, left + 1)

    def __call__(self, value: float) -> float:
        share = min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))
        return self.left + share * (self.right - self.left)

    def grid(self, top: float, bottom: float, lines: bool = True) -> str:
        """The ticks' labels under `bottom`, and their lines up to `top`."""
        parts, length = [], self.right - self.left
        widest = 0.0
        for _ in range(2):  # the labels' width is known only once there are some
            ticks = numbers.ticks(self.low, self.high, length / max(44, widest + 10))
            widest = max((svg.text_width(label, 10.5) for _, label in ticks), default=0)
        top = top if lines else bottom
        for value, label in ticks:
            parts.append(svg.line(self(value), top, self(value), bottom + 3, theme.LINE))
            parts.append(svg.text(self(value), bottom + 14, label, 10.5, theme.MUTED, "middle"))
        null = self(self.null)
        return "".join(parts) + svg.line(null, top, null, bottom + 3, theme.FAINT)


def geometry(chart: Chart, width: float, height: float) -> Geometry:
    """Rows are as low as they can be, and grow only where all of them fit."""
    top = heading(chart, width)[1]
    free = height - top - AXIS - foot(chart, width)[1]
    lowest, tallest = _row_heights(chart)
    room = max(1, min(len(chart.all_names), int(free / lowest)))
    return Geometry(top, min(tallest, max(lowest, free / room)), room)


def bar_at(chart: Chart, width: float, height: float, y: float) -> int | None:
    """The index of the bar whose row holds `y`."""
    where = geometry(chart, width, height)
    index = math.floor((y - where.top) / where.row)
    return index if 0 <= index < min(where.room, len(chart.bars)) else None


def natural_height(chart: Chart, width: float) -> int:
    """A height at which every bar has comfortable room."""
    count = len(chart.all_names)
    rows = count * _row_heights(chart)[0] * (1.1 if count > 6 else 1.5)
    return math.ceil(heading(chart, width)[1] + rows + AXIS + foot(chart, width)[1])


def render(chart: Chart, width: float, height: float, tips: bool = False) -> str:
    """The chart as SVG text. Bars that do not fit are left out; `geometry` says how many do.

    With `tips`, a browser shows a bar's `details` when the mouse rests on it.
    """
    where, columns = geometry(chart, width, height), _Columns(chart, width)
    bars = chart.bars[: where.room]
    bottom = where.top + len(bars) * where.row
    parts = [svg.rect(0, 0, width, height, theme.PANEL, rx=8), heading(chart, width)[0]]
    for index, bar in enumerate(bars):
        if bar.active:
            top = where.top + index * where.row
            parts.append(svg.rect(5, top, width - 10, where.row, theme.RAISED, rx=4))
    if bars:
        parts.append(columns.scale.grid(where.top, bottom, lines=not chart.stacked))
    for index, bar in enumerate(bars):
        row = columns.row(bar, where.row)
        if tips:
            row += svg.tip(0, -where.row / 2, width, where.row, details(bar, chart))
        parts.append(svg.moved(0, where.top + (index + 0.5) * where.row, row))
    parts.append(svg.moved(MARGIN, bottom + AXIS, foot(chart, width)[0]))
    return svg.document(width, height, parts)


def details(bar: Bar, chart: Chart) -> list[str]:
    """All that is known of a bar, as lines of text."""
    lines = [f"{bar.name} ({bar.note})" if bar.note else bar.name]
    if bar.instead or not bar.finished:
        return [*lines, *bar.instead]
    like = max(map(abs, (bar.mean, *bar.drops, *(bar.interval or ()))))

    def short(value: float) -> str:
        return numbers.short(value, like)

    lines.append(short(bar.mean))
    if bar.interval:
        lines[-1] += f", 95% on new data: {short(bar.interval[0])} to {short(bar.interval[1])}"
    if bar.uncertain:
        lines.append("Too uncertain to size: it may be large, or may be chance")
    elif bar.indistinct:
        lines.append(f"Cannot be told from {chart.null:g}")
    if bar.withheld:
        lines.append(f"No interval, as {bar.withheld}")
    if (count := len(bar.drops)) > 1:
        spread = float(np.std(bar.drops))
        sigma, error = (
            numbers.short(value, spread) for value in (spread, spread / (count - 1) ** 0.5)
        )
        lines.append(f"{count:,} trials: σ {sigma}, standard error {error}")
    if bar.folds:
        lines.append(f"{len(bar.folds)} folds: {short(min(bar.folds))} to {short(max(bar.folds))}")
    if len(bar.members) > 1 and bar.name != " + ".join(bar.members):
        lines += svg.wrap(f"Shuffles {listing(bar.members, 20)}", 360, lines=8)
    if bar.trend:
        lines.append(f"Effect: {bar.trend.words}")
    if bar.mark is not None:
        lines.append(f"{dict(chart.key)['mark'].capitalize()}: {short(bar.mark)}")
    return lines


def heading(chart: Chart, width: float) -> tuple[str, float]:
    """The title and the facts, and their height."""
    lines = svg.wrap(chart.title, width - 2 * MARGIN, 14, 2)
    title = "".join(svg.text(0, 21 + 17 * i, line, 13, bold=True) for i, line in enumerate(lines))
    facts, bottom = _lines(chart.facts, width, 8 + 17 * len(lines) if lines else 0, theme.MUTED, 3)
    return svg.moved(MARGIN, 0, title + facts), bottom + 5


def foot(chart: Chart, width: float) -> tuple[str, float]:
    """The key, the footer and the warnings, and their height."""
    key, bottom = marks.key(chart, width - 2 * MARGIN)
    footer, bottom = _lines(chart.footer, width, bottom + 6 * bool(chart.footer), theme.MUTED, 8)
    parts = [svg.moved(0, 8, key), footer]
    for warning in chart.warnings[:3]:
        lines, bottom = _lines(f"Warning: {warning}", width, bottom + 5, theme.HIGHLIGHT, 4)
        parts.append(lines)
    return "".join(parts), bottom + 6 * bool(bottom)


def name_room(names: tuple[str, ...], width: float) -> float:
    """The width of the column of names."""
    widest = max(map(svg.text_width, names[:_MEASURED_NAMES]), default=0)
    return min(0.32 * width, widest + 2)


class _Columns:
    """A row from left to right: the name, the bar, the value, and the trend or a note."""

    def __init__(self, chart: Chart, width: float) -> None:
        self._chart, self._right = chart, width - MARGIN
        self._names = 0 if chart.stacked else name_room(chart.all_names, width)
        self._largest = chart.largest or max(map(abs, chart.span))
        self._rivals, self._side = chart.all_names + chart.unlisted, 0.0
        if "trend" in dict(chart.key):
            self._side = max(66, 0.3 * width - 66)
        elif not chart.stacked and any(bar.note for bar in chart.bars):
            widest = max(svg.text_width(bar.note, 10.5) for bar in chart.bars)
            self._side = max(66, min(widest, 0.3 * width))
        self._values = self._right - (self._side + 12 if self._side else 5)
        value = svg.text_width(numbers.short(-self._largest), 12)
        left = MARGIN + self._names + 6 * bool(self._names)
        self.scale = Scale(chart.span, chart.null, left, self._values - value - 6)

    def row(self, bar: Bar, height: float) -> str:
        """Around y = 0."""
        chart, scale = self._chart, self.scale
        quiet = bar.finished and bar.indistinct
        colour = theme.MUTED if quiet else theme.TEXT
        if bar.instead:
            left = scale(chart.null) + 4
            words = svg.elide(bar.instead[0], self._values - left, 10.5)
            body = svg.text(left, 4, words, 10.5, theme.MUTED)
        else:
            body = marks.of_bar(bar, chart, scale, height - 14 * chart.stacked) + self._value(bar)
        if bar.trend and bar.finished:
            body += svg.moved(self._right - self._side, 0, marks.trend(bar.trend, self._side + 6))
        note = svg.elide(bar.note, self._side, 10.5) if self._side else bar.note
        note = note and svg.text(self._right, 4, note, 10.5, theme.MUTED, "end")
        if chart.stacked:
            room = self._right - MARGIN - svg.text_width(bar.note, 10.5) - 8
            name = svg.text(MARGIN, 4, shortened(bar.name, self._rivals, room), 12, colour)
            return svg.moved(0, -7, name + note) + svg.moved(0, 8, body)
        words = shortened(bar.name, self._rivals, self._names)
        return svg.text(MARGIN + self._names, 4, words, 12, colour, "end") + body + note

    def _value(self, bar: Bar) -> str:
        if not bar.shown:
            return ""
        words, sign = numbers.short(bar.mean, self._largest), ""
        sure = bar.finished and not bar.indistinct
        if sure and not words.strip("0.") and bar.mean:  # rounding must not make it look like zero
            words = f"{'<' if bar.mean > 0 else '>−'}{words[:-1]}1"
        if sure:
            sign = "?" if bar.uncertain else "*" * bool(bar.withheld)
        colour = theme.TEXT if sure else theme.MUTED
        value = svg.text(self._values, 4, words, 11.5, colour, "end", sure and not bar.uncertain)
        if not bar.finished and self._chart.trials:
            count = f"{len(bar.shown)} of {len(bar.drops)}"
            return value + svg.text(self._values, 15, count, 10, theme.FAINT, "end")
        return value + (svg.text(self._values + 1, 4, sign, 11, theme.MUTED) if sign else "")


def _row_heights(chart: Chart) -> tuple[float, float]:
    """The lowest and the tallest."""
    if chart.stacked:
        return 32, 36
    return (30, 150) if chart.trials else (ROW, 36)


def _lines(words: str, width: float, top: float, colour: str, most: int) -> tuple[str, float]:
    lines = [line.strip(" ·") for line in svg.wrap(words, width - 2 * MARGIN, 11, most)]
    parts = (svg.text(0, top + 15 * i + 11, line, 11, colour) for i, line in enumerate(lines))
    return "".join(parts), top + 15 * len(lines)
