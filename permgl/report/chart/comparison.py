"""Draws the chart that compares results: for each feature, a bar with an interval for each
result.
"""

import math

from permgl.analysis.comparison import SideBySide
from permgl.analysis.evaluation import Evaluation
from permgl.report import text
from permgl.report.chart import draw, marks, svg
from permgl.report.chart.bars import INTERVAL, UNCERTAIN, Bar, Chart, Symbol
from permgl.report.chart.draw import AXIS, MARGIN, WIDTH
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import numbers
from permgl.support.text.phrases import name_and_sign

LANE = 14  # the height of one result's bar
GAP = 9  # between features
COLOURS = theme.GREY, theme.ACCENT, theme.HIGHLIGHT, theme.TEAL, theme.VIOLET, theme.RED

_MOST_STRETCH = 4  # times the first result's span, that a later result may widen the axis


def features_within(comparison: SideBySide, height: float) -> int:
    """Return how many features the chart of a comparison can show in `height` pixels, and at least
    three.
    """
    return max(3, int(height // (LANE * len(comparison.results) + GAP)))


def comparison_svg(comparison: SideBySide, most: int = 20, width: float = WIDTH) -> str:
    """Return an SVG bar chart of the top `most` features' importances in each compared result. A
    difference from the first result is written at the right if it is beyond chance.
    """
    features = tuple(comparison.features[:most])
    lanes = []  # for each result, its bars by their features' names
    for result, places in zip(comparison.results, comparison.places, strict=True):
        lanes.append({name: _bar(result, places[name]) for name in features if name in places})
    chart = _chart(comparison, lanes, len(comparison.features) - len(features))
    heading, legend_top = draw.heading(chart, width)
    foot, foot_height = draw.foot(chart, width)
    legend, legend_height = svg.flow(_legend(comparison), width - 100, 16)

    row_height = LANE * len(lanes) + GAP
    top = legend_top + legend_height + 4
    bottom = top + row_height * len(features)
    height = bottom + AXIS + foot_height
    name_width = draw.name_room(features, width)
    rows = _Rows(comparison, chart, lanes, MARGIN + name_width + 6, width - MARGIN)
    parts = [
        svg.rect(0, 0, width, height, theme.PANEL, rx=8),
        heading,
        svg.moved(MARGIN, legend_top + 8, legend),
        rows.x.grid(top, bottom),
        svg.text(width - MARGIN, top - 8, "difference", 10.5, theme.MUTED, "end"),
    ]
    for rank, feature in enumerate(features):
        middle = top + (rank + 0.5) * row_height
        name = shortened(feature, features, name_width)
        parts.append(svg.text(MARGIN + name_width, middle + 4, name, anchor="end"))
        for position in range(len(lanes)):
            y = middle + (position - (len(lanes) - 1) / 2) * LANE
            parts.append(svg.moved(0, y, rows.lane(feature, position)))
    parts.append(svg.moved(MARGIN, bottom + AXIS, foot))
    return svg.document(width, height, parts)


class _Rows:
    """Draws the bars and numbers of a comparison's chart between x = `left` and `right`. `lanes`
    holds each result's bars by feature name.
    """

    def __init__(
        self,
        comparison: SideBySide,
        chart: Chart,
        lanes: list[dict[str, Bar]],
        left: float,
        right: float,
    ) -> None:
        self._comparison = comparison
        self._chart = chart
        self._lanes = lanes
        self._right = right
        self._like = max(map(abs, chart.span))
        largest = max(abs(bar.mean) for lane in lanes for bar in lane.values())
        self._column = max(48, svg.text_width(self._written(-largest)) + 14)
        self.x = draw.Scale(chart.span, chart.null, left, right - 2 * self._column)

    def lane(self, feature: str, position: int) -> str:
        """Return SVG at y = 0 for the importance of `feature` in the result at `position`: its bar,
        its value (or "absent"), and any clear difference from the first result.
        """
        bar = self._lanes[position].get(feature)
        value = "absent" if bar is None else self._written(bar.mean)
        parts = [svg.text(self._right - self._column, 4, value, 11, theme.MUTED, "end")]
        if bar is None:
            return parts[0]
        shape = marks.outline if bar.uncertain else marks.block
        end = self._place(bar.mean)
        parts.append(shape(self.x(self._chart.null), end, LANE - 3, _colour(position)))
        if not self._chart.span[0] <= bar.mean <= self._chart.span[1]:
            inward = -1 if bar.mean > self._chart.null else 1
            parts.append(svg.line(end + 8 * inward, -7, end + 12 * inward, 7, theme.PANEL, 3))
        elif bar.interval:
            low, high = bar.interval
            parts.append(marks.whisker(self._place(low), self._place(high)))
        difference = self._difference(feature, position)
        if difference:
            parts.append(svg.text(self._right, 4, difference, 11.5, anchor="end", bold=True))
        return "".join(parts)

    def _place(self, value: float) -> float:
        """Return the x of the importance `value`, or of the axis's end if it lies beyond that."""
        low, high = self._chart.span
        return self.x(min(max(value, low), high))

    def _written(self, value: float) -> str:
        """Write the importance `value` with the decimals that suit the chart's axis, or with fewer
        if it lies far beyond the axis.
        """
        return numbers.short(value, max(self._like, abs(value)))

    def _difference(self, feature: str, position: int) -> str:
        """Write, with its sign, the importance of `feature` in the result at `position` minus that
        in the first result. Return "" for the first itself, or if it may be chance.
        """
        if position == 0:
            return ""
        found = self._comparison.differences[position - 1]
        index = self._comparison.places[position][feature]
        if not found.real[index]:
            return ""
        difference = float(found.mean[index])
        written = self._written(difference)
        if not written.strip("0."):  # it must not be rounded to zero
            written = numbers.short(difference)
        return f"+{written}" if difference > 0 else written


def _chart(comparison: SideBySide, lanes: list[dict[str, Bar]], left_out: int) -> Chart:
    """Return a `Chart` without bars that holds a comparison's title, axis range and key. `lanes`
    has each result's bars by feature name, and the footer counts `left_out` more features.
    """
    first = comparison.results[0]
    bars = [bar for lane in lanes for bar in lane.values()]
    low, high = _span(bars, first.null)
    # A broken column's importance can be so vast that no other bar would show beside it.
    usual_low, usual_high = _span(list(lanes[0].values()), first.null)
    room = _MOST_STRETCH * (usual_high - usual_low)
    beyond = {bar.name for bar in bars if abs(bar.mean - first.null) > room}
    key: list[tuple[Symbol, str]] = []
    if any(bar.interval for bar in bars):
        key.append(("interval", INTERVAL))
    if any(bar.uncertain for bar in bars):
        key.append(("uncertain", UNCERTAIN))
    if beyond and beyond <= {name for each in comparison.contrasts for name in each.suspects}:
        low = max(low, first.null - room / 2)
        high = min(high, first.null + room / 2)
        key.append(("words", "a broken bar runs past the axis"))
    return Chart(
        title=f"{text.kind_of(first)}: {text.measure(first)}",
        facts="A difference from the first result is given where it is beyond chance.",
        bars=(),
        span=(low, high),
        null=first.null,
        key=tuple(key),
        footer=f"and {left_out:,} more" if left_out else "",
    )


def _span(bars: list[Bar], null: float) -> tuple[float, float]:
    """Return the least and the greatest of the bars' means, their intervals' ends, and `null`, the
    importance of a feature that has no effect.
    """
    values = [null]
    for bar in bars:
        values += [bar.mean, *(bar.interval or ())]
    return min(values), max(values)


def _bar(result: Evaluation, feature: int) -> Bar:
    """Return the data for drawing the importance and 95% interval of the feature at position
    `feature` in `result`.
    """
    low, high = result.interval[feature].tolist()
    interval = None if math.isnan(low) else (low, high)
    mean = float(result.drops[feature].mean())
    uncertain = bool(result.doubts[feature])
    return Bar(result.features[feature], (mean,), 1, interval, uncertain=uncertain)


def _colour(position: int) -> str:
    """Return the colour of the bars of the result at `position` in a comparison."""
    return COLOURS[position % len(COLOURS)]


def _legend(comparison: SideBySide) -> list[tuple[str, float]]:
    """Return the legend of a comparison's chart as (SVG, width) for each result: its colour, its
    name and its score.
    """
    entries = []
    for position, result in enumerate(comparison.results):
        words = svg.elide(comparison.names[position], 140, 11)
        if result.labelled:
            _, sign = name_and_sign(result.metric_label)
            words += f" (baseline {numbers.short(sign * result.baseline)})"
        entries.append(svg.keyed(marks.block(0, 12, 9, _colour(position)), 12, words))
    return entries
