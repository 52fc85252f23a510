"""The chart of a comparison: for each feature, every result's importance and its interval."""

import math

from permgl.analysis.comparison import SideBySide
from permgl.analysis.evaluation import Evaluation
from permgl.report.chart import draw, marks, svg
from permgl.report.chart.bars import INTERVAL, UNCERTAIN, Bar, Chart, Symbol
from permgl.report.chart.draw import AXIS, MARGIN, WIDTH
from permgl.report.chart.names import shortened
from permgl.report.text import kind_of
from permgl.support import theme
from permgl.support.text import numbers

LANE, GAP = 14, 9
COLOURS = theme.GREY, theme.ACCENT, theme.HIGHLIGHT, theme.TEAL, theme.VIOLET, theme.RED


def comparison_svg(comparison: SideBySide, most: int = 20) -> str:
    """The `most` leading features. A difference beyond chance is written at the right."""
    features, results = tuple(comparison.features[:most]), comparison.results
    places = [{name: j for j, name in enumerate(result.features)} for result in results]
    lanes = [
        {name: _bar(result, own[name]) for name in features if name in own}
        for result, own in zip(results, places, strict=True)
    ]
    bars = [bar for lane in lanes for bar in lane.values()]
    values = [value for bar in bars for value in (bar.mean, *(bar.interval or ()))]
    span = min(values), max(values)
    facts = "A difference from the first is given where its 95% interval leaves out zero."
    key: list[tuple[Symbol, str]] = []
    key += [("interval", INTERVAL)] * any(bar.interval for bar in bars)
    key += [("uncertain", UNCERTAIN)] * any(bar.uncertain for bar in bars)
    chart = Chart(
        f"{kind_of(results[0])}: {results[0].measure}",
        facts,
        (),
        span,
        results[0].null,
        key=tuple(key),
        footer=f"and {rest:,} more" if (rest := len(comparison.features) - most) > 0 else "",
    )
    colours = [COLOURS[index % len(COLOURS)] for index in range(len(results))]
    (heading, top), (foot, foot_height) = draw.heading(chart, WIDTH), draw.foot(chart, WIDTH)
    legend, legend_height = svg.flow(
        map(_entry, comparison.names, results, colours), WIDTH - 100, 16
    )
    row, first = LANE * len(results) + GAP, top + legend_height + 4
    bottom, height = first + row * len(features), first + row * len(features) + AXIS + foot_height

    largest, names = max(map(abs, span)), draw.name_room(features, WIDTH)
    column = max(64, svg.text_width(numbers.short(-largest)) + 14)
    right = WIDTH - MARGIN
    x = draw.Scale(span, chart.null, MARGIN + names + 6, right - 2 * column)
    parts = [svg.rect(0, 0, WIDTH, height, theme.PANEL, rx=8), heading]
    parts += [svg.moved(MARGIN, top + 8, legend), x.grid(first, bottom)]
    parts.append(svg.text(right, first - 8, "difference", 10.5, theme.MUTED, "end"))
    for rank, feature in enumerate(features):
        middle = first + (rank + 0.5) * row
        parts.append(
            svg.text(MARGIN + names, middle + 4, shortened(feature, features, names), anchor="end")
        )
        for index, found in enumerate((None, *comparison.differences)):
            bar, lane = lanes[index].get(feature), []
            if bar:
                shape = marks.outline if bar.uncertain else marks.block
                lane.append(shape(x(chart.null), x(bar.mean), LANE - 3, colours[index]))
            if bar and bar.interval:
                lane.append(marks.whisker(x(bar.interval[0]), x(bar.interval[1])))
            value = numbers.short(bar.mean, largest) if bar else "absent"
            lane.append(svg.text(right - column, 4, value, 11, theme.MUTED, "end"))
            if bar and found and found.real[j := places[index][feature]]:
                gap = numbers.short(found.mean[j], largest)
                gap = gap if gap.strip("0.") else numbers.short(found.mean[j])  # not as zero
                gap = "+" * bool(found.mean[j] > 0) + gap
                lane.append(svg.text(right, 4, gap, 11.5, anchor="end", bold=True))
            y = middle + (index - (len(results) - 1) / 2) * LANE
            parts.append(svg.moved(0, y, "".join(lane)))
    return svg.document(WIDTH, height, [*parts, svg.moved(MARGIN, bottom + AXIS, foot)])


def _bar(result: Evaluation, feature: int) -> Bar:
    low, high = result.interval[feature].tolist()
    interval = None if math.isnan(low) else (low, high)
    uncertain = bool(result.uncertain[feature])
    return Bar("", (float(result.mean[feature]),), 1, interval, uncertain=uncertain)


def _entry(name: str, result: Evaluation, colour: str) -> tuple[str, float]:
    score = f" (baseline {numbers.short(result.baseline)})" * result.labelled
    return svg.keyed(marks.block(0, 12, 9, colour), 12, svg.elide(name, 200, 11) + score)
