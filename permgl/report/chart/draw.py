"""Lays out the bar chart of importances as SVG, for windows, files, notebooks and reports alike."""

import math
from dataclasses import dataclass, replace

import numpy as np

from permgl.report.chart import marks, svg
from permgl.report.chart.bars import INTERVAL, Bar, Chart
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers
from permgl.support.text.phrases import listing

WIDTH = 680  # of a chart in a file or a page
NARROW = 350  # of a chart on a phone
MARGIN = 12
AXIS = 20  # the height of the ticks' labels
ROW = 19  # the lowest that any row can be

_MEASURED_NAMES = 200
_MOST_WARNINGS = 3
_LINE = 14  # the height of a line of a stacked name
_MOST_NAME_LINES = 3
_VERDICT = 44  # the width of that column
_LEAST_FOR_EFFECTS = 340  # in a narrower chart, moves and directions leave the bars no room
_GAP = 9  # between columns


@dataclass(frozen=True)
class Geometry:
    """The vertical layout of a bar chart's rows, in pixels: the y of the first (`top`), the height
    of each (`row`), and how many fit (`room`).
    """

    top: float
    row: float
    room: int


class Scale:
    """A bar chart's horizontal axis, which shows the importances in `span` from x = `left` to
    `right`. Calling it with an importance gives its x in pixels.

    There is always some room to the left of `null`, the importance of a feature that has no effect.
    """

    def __init__(self, span: tuple[float, float], null: float, left: float, right: float) -> None:
        low = min(span[0], null)
        high = max(span[1], null)
        reach = high - low or 0.1
        self.low = min(low - 0.03 * reach, null - 0.05 * reach)
        self.high = low + 1.03 * reach
        self.null = null
        self.left = left
        self.right = max(right, left + 1)

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return self.left + min(1.0, max(0.0, share)) * (self.right - self.left)

    def grid(self, top: float, bottom: float, lines: bool = True) -> str:
        """Return SVG for the axis's tick labels below y = `bottom`. With `lines`, a grid line runs
        from each up to y = `top`.
        """
        length = self.right - self.left
        widest = 0.0
        for _ in range(2):  # the labels' width is known only once there are some
            ticks = numbers.ticks(self.low, self.high, length / max(44, widest + 10))
            widest = max((svg.text_width(label, 10.5) for _, label in ticks), default=0)
        if not lines:
            top = bottom
        parts = []
        for value, label in ticks:
            parts.append(svg.line(self(value), top, self(value), bottom + 3, theme.LINE))
            parts.append(svg.text(self(value), bottom + 14, label, 10.5, theme.MUTED, "middle"))
        null = self(self.null)
        parts.append(svg.line(null, top, null, bottom + 3, theme.FAINT))
        return "".join(parts)


def geometry(chart: Chart, width: float, height: float) -> Geometry:
    """Return the vertical layout of a bar chart that is `width` by `height` pixels: the y of its
    first row, the height of each row, and how many rows fit.
    """
    chart = _fitted(chart, width)
    top = _top(chart, width)
    free = height - top - AXIS - foot(chart, width)[1]
    lowest, tallest = _row_heights(chart, width)
    room = max(1, min(len(chart.all_names), int(free / lowest)))
    return Geometry(top, min(tallest, max(lowest, free / room)), room)


def bar_at(chart: Chart, width: float, height: float, y: float) -> int | None:
    """Return the index of the bar at the vertical position `y` in a chart of `width` by `height`
    pixels, or None if there is none.
    """
    where = geometry(chart, width, height)
    index = math.floor((y - where.top) / where.row)
    if 0 <= index < min(where.room, len(chart.bars)):
        return index
    return None


def natural_height(chart: Chart, width: float) -> int:
    """Return a height at which every bar of a chart has comfortable room."""
    chart = _fitted(chart, width)
    count = len(chart.all_names)
    lowest, tallest = _row_heights(chart, width)
    row = min(tallest, lowest * (1.1 if count > 6 else 1.5))
    return math.ceil(_top(chart, width) + count * row + AXIS + foot(chart, width)[1])


def render(chart: Chart, width: float, height: float, tips: bool = False) -> str:
    """Return a chart as SVG text. Bars that do not fit are left out; `geometry` says how many do.

    With `tips`, a browser shows a bar's `details` when the mouse rests on it.
    """
    chart = _fitted(chart, width)
    where = geometry(chart, width, height)
    columns = _Columns(chart, width)
    bars = chart.bars[: where.room]
    bottom = where.top + len(bars) * where.row
    parts = [svg.rect(0, 0, width, height, theme.PANEL, rx=8), heading(chart, width)[0]]
    for index, bar in enumerate(bars):
        if bar.active:
            top = where.top + index * where.row
            parts.append(svg.rect(5, top, width - 10, where.row, theme.RAISED, rx=4))
    if bars:
        parts.append(columns.scale.grid(where.top, bottom, lines=not chart.stacked))
        parts.append(svg.moved(0, where.top - 4, columns.titles()))
    for index, bar in enumerate(bars):
        row = columns.row(bar, where.row)
        if tips:
            row += svg.tip(0, -where.row / 2, width, where.row, details(bar, chart))
        parts.append(svg.moved(0, where.top + (index + 0.5) * where.row, row))
    parts.append(svg.moved(MARGIN, bottom + AXIS, foot(chart, width)[0]))
    return svg.document(width, height, parts)


def details(bar: Bar, chart: Chart) -> list[str]:
    """Return the lines of a bar's tooltip: the feature's name, importance, interval and verdict,
    and whatever else is known of it.
    """
    lines = [f"{bar.name} ({bar.note})" if bar.note else bar.name]
    if bar.instead or not bar.finished:
        return [*lines, *bar.instead]
    like = max(map(abs, (bar.mean, *bar.drops, *(bar.interval or ()))))

    def between(low: float, high: float) -> str:
        return f"{numbers.short(low, like)} to {numbers.short(high, like)}"

    lines.append(numbers.short(bar.mean, like))
    if bar.interval:
        lines[-1] += f", {INTERVAL} {between(*bar.interval)}"
    if bar.verdict:
        lines += svg.wrap(f"{bar.verdict.capitalize()}: {bar.reason}", 360)
    elif bar.indistinct:
        lines.append(f"Not clearly different from {chart.null:g}")
    if bar.withheld:
        lines.append(f"No interval, as {bar.withheld}")
    if bar.move:
        lines.append(f"A shuffle moves the prediction by {bar.move} on average")
    if bar.trend:
        lines.append(f"Direction: {bar.trend.words}")
    count = len(bar.drops)
    if count > 1:
        spread = float(np.std(bar.drops))
        error = numbers.short(spread / math.sqrt(count - 1), spread)
        lines.append(f"{count:,} shuffles: σ {numbers.short(spread)}, standard error {error}")
    if bar.folds:
        lines.append(f"{len(bar.folds)} folds: {between(min(bar.folds), max(bar.folds))}")
    if len(bar.members) > 1 and bar.name != " + ".join(bar.members):
        lines += svg.wrap(f"Shuffles {listing(bar.members, 20)}", 360, lines=8)
    if bar.mark is not None:
        lines.append(f"{dict(chart.key)['mark'].capitalize()}: {numbers.short(bar.mark, like)}")
    return lines


def heading(chart: Chart, width: float) -> tuple[str, float]:
    """Return SVG for a chart's title and subtitle, wrapped to `width`, and their height in
    pixels.
    """
    lines = svg.wrap(chart.title, width - 2 * MARGIN, 14, 2)
    parts = [svg.text(0, 21 + 17 * index, line, 13, bold=True) for index, line in enumerate(lines)]
    top = 8 + 17 * len(lines) if lines else 0
    facts, bottom = _paragraph(chart.facts, width, top, theme.MUTED, 3)
    return svg.moved(MARGIN, 0, "".join(parts) + facts), bottom + 5


def foot(chart: Chart, width: float) -> tuple[str, float]:
    """Return SVG for what stands under a chart's axis (legend, footer and first warnings), wrapped
    to `width`, and its height in pixels.
    """
    key, bottom = marks.key(chart, width - 2 * MARGIN)
    parts = [svg.moved(0, 8, key)]
    if chart.footer:
        footer, bottom = _paragraph(chart.footer, width, bottom + 6, theme.MUTED, 8)
        parts.append(footer)
    for warning in chart.warnings[:_MOST_WARNINGS]:
        lines, bottom = _paragraph(f"Warning: {warning}", width, bottom + 5, theme.HIGHLIGHT, 4)
        parts.append(lines)
    if bottom:
        bottom += 6
    return "".join(parts), bottom


def name_room(names: tuple[str, ...], width: float, most: float | None = None) -> float:
    """Return the pixels that a chart `width` wide gives to its column of `names`: what the longest
    needs, up to `most`, which by default is about a third of `width`.
    """
    widest = max(map(svg.text_width, names[:_MEASURED_NAMES]), default=0)
    return min(0.32 * width if most is None else most, widest + 2)


class _Columns:
    """Places and draws the parts of each row of a bar chart: the feature's name, its bar, its
    importance, its verdict such as "helps", and how far and which way it moves the prediction.

    If `chart.stacked` is set, the name and the direction, or a note in its place, stand on a line
    above the rest.
    """

    def __init__(self, chart: Chart, width: float) -> None:
        self._chart = chart
        self._width = width
        self._right = width - MARGIN
        self._largest = chart.largest or max(map(abs, chart.span))
        self._rivals = chart.all_names + chart.unlisted
        self._side = _side_width(chart, width)

        # The columns at the right take what they need. Each of these is a column's right edge.
        edge = self._right
        if self._side and not chart.stacked:
            edge -= self._side + _GAP
        self._moves = edge
        if chart.widest_move:
            edge -= max(svg.text_width(chart.widest_move, 11), 34) + _GAP
        self._verdicts = edge
        if chart.verdicts:
            edge -= _VERDICT + _GAP
        self._values = edge
        value = svg.text_width(numbers.short(-self._largest), 12)
        self._sigma_width = 0.0
        if chart.sigma and chart.largest_sigma:
            self._sigma_width = svg.text_width(f"± {self._sigma_text(chart.largest_sigma)}", 12) + 5
        edge -= value + self._sigma_width + 6

        # The names get what they need of the rest, as long as the bars stay readable.
        free = edge - MARGIN
        self._names = 0.0
        left: float = MARGIN
        if not chart.stacked:
            most = max(0.45 * free, free - max(120, 0.28 * width))
            self._names = name_room(chart.all_names, width, most)
            left += self._names + 6
        self.scale = Scale(chart.span, chart.null, left, edge)

    def titles(self) -> str:
        """Return SVG at y = 0 for the column titles "verdict", "moves" and "direction", or "" if
        the chart does not show how far shuffles move the predictions.
        """
        chart = self._chart
        if not chart.widest_move:
            return ""
        parts = [svg.text(self._moves, 0, "moves", 10.5, theme.MUTED, "end")]
        if chart.verdicts:
            parts.append(svg.text(self._verdicts - _VERDICT, 0, "verdict", 10.5, theme.MUTED))
        if self._side and not chart.stacked:
            parts.append(svg.text(self._right - self._side, 0, "direction", 10.5, theme.MUTED))
        return "".join(parts)

    def row(self, bar: Bar, height: float) -> str:
        """Return SVG for one feature's row of the chart (name, bar and figures), `height` pixels
        high and centred on y = 0.
        """
        chart = self._chart
        colour = theme.MUTED if bar.finished and bar.indistinct else theme.TEXT
        if not chart.stacked:
            name = shortened(bar.name, self._rivals, self._names)
            label = svg.text(MARGIN + self._names, 4, name, 12, colour, "end")
            return label + self._body(bar, height) + self._aside(bar)

        room = _stacked_room(chart, self._width)
        lines = svg.wrap(bar.name, room, 12, _MOST_NAME_LINES + 1) or [""]
        if len(lines) > _MOST_NAME_LINES:
            lines = [shortened(bar.name, self._rivals, room)]
        parts = []
        for index, line in enumerate(lines):
            parts.append(svg.text(MARGIN, 4 + _LINE * index, line, 12, colour))
        top = -_LINE * len(lines) / 2
        body = svg.moved(0, 1 - top, self._body(bar, 19))
        return svg.moved(0, top, "".join(parts) + self._aside(bar)) + body

    def _body(self, bar: Bar, height: float) -> str:
        """Return SVG for the middle of a feature's row, centred on y = 0: its bar, its importance,
        its verdict such as "helps", and how far shuffles move the predictions.
        """
        chart = self._chart
        if bar.instead:
            left = self.scale(chart.null) + 4
            words = svg.elide(bar.instead[0], self._values - left, 10.5)
            return svg.text(left, 4, words, 10.5, theme.MUTED)
        parts = [marks.of_bar(bar, chart, self.scale, height), self._value(bar)]
        if bar.finished and chart.verdicts:
            colour = {"helps": theme.TEXT, "harms": theme.RED}.get(bar.verdict, theme.MUTED)
            parts.append(svg.text(self._verdicts - _VERDICT, 4, bar.verdict, 11, colour))
        if bar.finished and bar.move and chart.widest_move:
            parts.append(svg.text(self._moves, 4, bar.move, 11, theme.MUTED, "end"))
        return "".join(parts)

    def _aside(self, bar: Bar) -> str:
        """Return SVG for the right end of a feature's row: which way the feature moves the
        prediction, or else the text `bar.note`, or "" if there is neither.
        """
        if bar.trend and bar.finished and self._side:
            return svg.moved(self._right - self._side, 0, marks.trend(bar.trend, self._side + 8))
        if bar.note:
            note = svg.elide(bar.note, self._side, 10.5)
            return svg.text(self._right, 4, note, 10.5, theme.MUTED, "end")
        return ""

    def _value(self, bar: Bar) -> str:
        """Return SVG text for the importance that is written beside a bar. Depending on the chart's
        options, it adds ± the standard deviation, and a count of the shuffles animated so far, such
        as "3 of 10".
        """
        if not bar.shown:
            return ""
        chart = self._chart
        words = numbers.short(bar.mean, self._largest)
        sure = bar.finished and not bar.indistinct
        if sure and bar.mean and not words.strip("0."):  # rounding must not make it look like zero
            sign = "<" if bar.mean > 0 else ">−"
            words = f"{sign}{words[:-1]}1"
        colour = theme.TEXT if sure else theme.MUTED
        right = self._values - self._sigma_width
        parts = [svg.text(right, 4, words, 11.5, colour, "end", sure and not bar.uncertain)]
        if chart.sigma and len(bar.shown) > 1:
            sigma = self._sigma_text(float(np.std(bar.shown)))
            parts.append(svg.text(right + 4, 4, f"± {sigma}", 11.5, colour))
        if not bar.finished and (chart.trials or chart.sigma):
            count = f"{len(bar.shown)} of {len(bar.drops)}"
            parts.append(svg.text(right, 16, count, 10, theme.MUTED, "end"))
        return "".join(parts)

    def _sigma_text(self, sigma: float) -> str:
        """Write the standard deviation `sigma` with as many decimals as give the chart's largest
        one two significant digits.
        """
        like = self._chart.largest_sigma
        digits = 3 if 0.01 <= like < 0.1 else 2  # there, `short` counts the leading zero too
        return numbers.short(sigma, like, digits)


def _fitted(chart: Chart, width: float) -> Chart:
    """Return `chart` as it can be drawn `width` pixels wide. If that is too narrow, the copy omits
    how far and which way each feature moves the prediction, and the legend's entries for those.
    """
    if chart.stacked or width >= _LEAST_FOR_EFFECTS:
        return chart
    key = tuple(entry for entry in chart.key if entry[0] not in ("moves", "trend", "highest"))
    bars = tuple(replace(bar, trend=None) for bar in chart.bars)
    return replace(chart, key=key, bars=bars, widest_move="")


def _side_width(chart: Chart, width: float) -> float:
    """Return the width of a chart's last column, which shows which way each feature moves the
    prediction or else the bars' notes, or 0 if there is neither.
    """
    if "trend" in dict(chart.key):
        return 96 if chart.stacked else min(150, max(56, 0.3 * width - 86))
    widest = max((svg.text_width(bar.note, 10.5) for bar in chart.bars), default=0)
    return min(widest, (0.45 if chart.stacked else 0.3) * width)


def _stacked_room(chart: Chart, width: float) -> float:
    """Return the width left for a feature's name when it is set above its bar: the chart's `width`
    less the margins and the last column.
    """
    return width - 2 * MARGIN - _side_width(chart, width) - _GAP


def _top(chart: Chart, width: float) -> float:
    """Return the y at which the first row starts, below the heading and the columns' titles."""
    top = heading(chart, width)[1]
    return top + 14 if chart.widest_move else top


def _row_heights(chart: Chart, width: float) -> tuple[float, float]:
    """Return the least and the greatest height, in pixels, that a row may have in a bar chart
    `width` pixels wide.
    """
    if chart.stacked:
        room = _stacked_room(chart, width)
        names = chart.all_names[:_MEASURED_NAMES]
        lines = max((len(svg.wrap(name, room, 12, _MOST_NAME_LINES)) for name in names), default=1)
        lowest = 19 + _LINE * max(1, lines)
        return lowest, lowest + 4
    if chart.trials or chart.sigma:
        return 30, 150
    return ROW, 36


def _paragraph(words: str, width: float, top: float, colour: str, most: int) -> tuple[str, float]:
    """Wrap `words` in small type to `width`, on at most `most` lines from y = `top` down. Return
    the SVG and the y of its bottom.
    """
    lines = svg.wrap(words, (width - 2 * MARGIN) / svg.WIDER_FONT, 11, most)
    parts = []
    for index, line in enumerate(lines):
        parts.append(svg.text(0, top + 15 * index + 11, line.strip(" ·"), 11, colour))
    return "".join(parts), top + 15 * len(lines)
