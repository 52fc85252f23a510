"""The one drawing of the chart, for the dock, the overlay, files and notebooks."""

import math
from dataclasses import dataclass

import numpy as np

from permgl import theme
from permgl.report.chart import svg
from permgl.report.chart.bars import Bar, Chart
from permgl.text import numbers

MARGIN = 12
ROW, TALLEST_ROW = 30, 150
AXIS = 22
MOST_DOTS = 100


@dataclass(frozen=True)
class Geometry:
    """Where a chart's rows lie."""

    top: float
    row: float
    room: int  # how many of the bars fit


def geometry(chart: Chart, width: float, height: float) -> Geometry:
    top = _heading(chart, width)[1]
    free = height - top - AXIS - _foot(chart, width)[1]
    room = max(1, min(len(chart.bars), int(free / ROW)))
    return Geometry(top, min(TALLEST_ROW, max(ROW, free / room)), room)


def bar_at(chart: Chart, width: float, height: float, y: float) -> int | None:
    """The index of the bar whose row holds `y`."""
    where = geometry(chart, width, height)
    index = math.floor((y - where.top) / where.row)
    return index if 0 <= index < min(where.room, len(chart.bars)) else None


def natural_height(chart: Chart, width: float) -> int:
    """A height at which every bar has comfortable room."""
    rows = len(chart.bars) * (ROW + 6 if len(chart.bars) > 6 else 48)
    return math.ceil(_heading(chart, width)[1] + rows + AXIS + _foot(chart, width)[1])


def render(chart: Chart, width: float, height: float) -> str:
    """The chart as SVG text. Bars that do not fit are left out; `geometry` says how many do."""
    where = geometry(chart, width, height)
    bars = chart.bars[: where.room]
    names = min(0.36 * width, max(svg.text_width(bar.name, 12.5) for bar in bars) + 4)
    scale = _Scale(chart, MARGIN + names + 10, width - MARGIN - 56)
    bottom = where.top + len(bars) * where.row
    parts = [svg.rect(0, 0, width, height, theme.PANEL, rx=8), _heading(chart, width)[0]]
    for index, bar in enumerate(bars):
        if bar.active:
            top = where.top + index * where.row
            parts.append(svg.rect(5, top, width - 10, where.row, theme.RAISED, rx=5))
    for value, label in numbers.ticks(scale.low, scale.high, (scale.right - scale.left) / 44):
        parts.append(svg.line(scale(value), where.top, scale(value), bottom + 3, theme.LINE))
        parts.append(svg.text(scale(value), bottom + 15, label, 10.5, theme.MUTED, "middle"))
    parts.append(svg.line(scale(chart.null), where.top, scale(chart.null), bottom + 3, theme.FAINT))
    for index, bar in enumerate(bars):
        row = _marks(bar, chart.null, scale, where.row) + _labels(bar, chart, names, width)
        parts.append(svg.moved(0, where.top + (index + 0.5) * where.row, row))
    parts.append(svg.moved(MARGIN, bottom + AXIS, _foot(chart, width)[0]))
    return svg.document(width, height, parts)


class _Scale:
    """From a value to x. There is always room left of the null line, for negative bars."""

    def __init__(self, chart: Chart, left: float, right: float) -> None:
        low, high = min(chart.span[0], chart.null), max(chart.span[1], chart.null)
        reach = high - low or 0.1
        self.low = min(low - 0.03 * reach, chart.null - 0.08 * reach)
        self.high = low + 1.03 * reach
        self.left, self.right = left, right

    def __call__(self, value: float) -> float:
        return self.left + (value - self.low) / (self.high - self.low) * (self.right - self.left)


def _marks(bar: Bar, null: float, scale: _Scale, row: float) -> str:
    """A row's bar, dots and error bars, around y = 0."""
    thick = min(row * 0.38, 14 + row * 0.2)
    top = -thick / 2 - 5

    def block(value: float, y: float, height: float, colour: str, opacity: float = 1) -> str:
        left, right = sorted((scale(null), scale(value)))
        return svg.rect(left, y, right - left, height, colour, rx=1.5, fill_opacity=opacity)

    parts = []
    shown = np.array([drop for drop in bar.shown if math.isfinite(drop)])
    if shown.size:
        mean, spread = shown.mean(), shown.std()
        weights = np.clip(bar.landed - np.arange(shown.size), 0, 1)
        grown = null + (shown - null) @ weights / len(bar.drops)
        colour = theme.FAINT if bar.finished and bar.indistinct else theme.ACCENT
        height = thick if bar.selection is None else thick / 2
        parts += [block(mean, top, height, colour, 0.2), block(grown, top, height, colour, 0.85)]
        if bar.selection is not None:
            parts.append(block(bar.selection, top + height + 0.5, height, theme.HIGHLIGHT))
        for index, drop in enumerate(shown[: MOST_DOTS if len(bar.drops) > 1 else 0]):
            parts.append(_dot(scale(drop), top + 2 + (0.5 + index * 0.618) % 1 * (height - 4)))
        lane = top + thick + 4.5
        if shown.size > 1:
            error = shown.std(ddof=1) / math.sqrt(shown.size)
            parts.append(_sigma(scale(mean - spread), scale(mean + spread), lane))
            parts.append(_error(scale(mean - error), scale(mean + error), lane))
        if bar.finished and bar.interval:
            parts.append(_interval(scale(bar.interval[0]), scale(bar.interval[1]), lane + 5.5))
    if bar.previous is not None:
        parts.append(_previous(scale(bar.previous), top - 2, thick + 4))
    return "".join(parts)


def _labels(bar: Bar, chart: Chart, names: float, width: float) -> str:
    largest = max(map(abs, chart.span))
    name = svg.text(MARGIN + names, 0, svg.elide(bar.name, names, 12.5), 12.5, anchor="end")
    if not bar.shown:
        return name
    right = width - MARGIN
    value = numbers.short(sum(bar.shown) / len(bar.shown), largest)
    if bar.selection is not None:
        remark, colour = numbers.short(bar.selection, largest), theme.HIGHLIGHT
    elif not bar.finished:
        remark, colour = f"{len(bar.shown)} of {len(bar.drops)}", theme.FAINT
    else:
        remark, colour = f"≈ {chart.null:g}" if bar.indistinct else "", theme.MUTED
    return (
        name
        + svg.text(right, 0, value, 12, theme.TEXT if bar.finished else theme.MUTED, "end", True)
        + svg.text(right, 12, remark, 10.5, colour, "end")
    )


def _dot(x: float, y: float) -> str:
    return svg.circle(x, y, 1.7, theme.TEXT, fill_opacity=0.75)


def _sigma(left: float, right: float, y: float) -> str:
    caps = (svg.line(x, y - 3, x, y + 3, theme.MUTED) for x in (left, right))
    return svg.line(left, y, right, y, theme.MUTED) + "".join(caps)


def _error(left: float, right: float, y: float) -> str:
    return svg.line(left - 0.3, y, right + 0.3, y, theme.TEXT, 3.5)


def _interval(left: float, right: float, y: float) -> str:
    return svg.line(left - 0.3, y, right + 0.3, y, theme.VIOLET, 2)


def _previous(x: float, top: float, height: float) -> str:
    return svg.rect(x - 1.5, top, 3, height, "none", stroke=theme.MUTED, stroke_opacity=0.8, rx=1.5)


def _lines(words: str, width: float, top: float, colour: str, most: int) -> tuple[str, float]:
    lines = [line.strip(" ·") for line in svg.wrap(words, width - 2 * MARGIN, 11, most)]
    parts = (svg.text(0, top + 15 * i + 11, line, 11, colour) for i, line in enumerate(lines))
    return "".join(parts), top + 15 * len(lines)


def _heading(chart: Chart, width: float) -> tuple[str, float]:
    title = svg.text(0, 23, svg.elide(chart.title, width - 2 * MARGIN, 14), 13, bold=True)
    facts, bottom = _lines(chart.facts, width, 29, theme.MUTED, 3)
    return svg.moved(MARGIN, 0, title + facts), bottom + 6


def _foot(chart: Chart, width: float) -> tuple[str, float]:
    """The key, the footer and the warnings, and their height."""
    bars, entries = chart.bars, []
    if len(bars[0].drops) > 1:
        entries.append(svg.keyed(_dot(2, 0), 4, "trial"))
        entries.append(svg.keyed(_sigma(0, 14, 0), 14, "±σ"))
        entries.append(svg.keyed(_error(0, 10, 0), 10, "± standard error"))
    if any(bar.interval for bar in bars):
        entries.append(svg.keyed(_interval(0, 12, 0), 12, "95% on new data"))
    if any(bar.indistinct for bar in bars):
        words = f"≈ {chart.null:g}: could be chance"
        entries.append(svg.keyed(svg.rect(0, -4, 10, 8, theme.FAINT, rx=1.5), 10, words))
    if any(bar.previous is not None for bar in bars):
        entries.append(svg.keyed(_previous(2, -5, 10), 4, "previous result"))
    if chart.selection:
        entries.append(svg.keyed(svg.rect(0, -4, 10, 8, theme.HIGHLIGHT), 10, chart.selection))
    key, bottom = svg.flow(entries, width - 2 * MARGIN, 16)
    footer, bottom = _lines(chart.footer, width, bottom + 6 * bool(chart.footer), theme.MUTED, 8)
    parts = [svg.moved(0, 8, key), footer]
    for warning in chart.warnings[:3]:
        lines, bottom = _lines(f"Warning: {warning}", width, bottom + 5, theme.HIGHLIGHT, 4)
        parts.append(lines)
    return "".join(parts), bottom + 8
