"""The chart of a comparison: for each feature, every result's importance and its interval."""

import numpy as np

from permgl import theme
from permgl.analysis.comparison import SideBySide
from permgl.report.chart import svg
from permgl.text import numbers

WIDTH, MARGIN, LANE = 680, 12, 9
COLOURS = theme.MUTED, theme.ACCENT, theme.HIGHLIGHT, theme.TEAL, theme.VIOLET, theme.RED


def comparison_svg(comparison: SideBySide, most: int = 20) -> str:
    """The `most` leading features. A difference beyond chance is written at the right."""
    features, results, first = comparison.features[:most], comparison.results, comparison.results[0]
    colours = [COLOURS[index % len(COLOURS)] for index in range(len(results))]
    entries = [
        svg.keyed(svg.circle(4, 0, 3.5, c), 8, svg.elide(n, 200, 11))
        for n, c in zip(comparison.names, colours, strict=True)
    ]
    entries.append(svg.keyed(svg.line(0, 0, 12, 0, theme.MUTED, 1.5), 12, "95% on new data"))
    key, top = svg.flow(entries, WIDTH - 2 * MARGIN, 16)
    top, row = top + 40, LANE * len(results) + 12
    bottom = top + row * len(features)

    places = [[r.features.index(f) if f in r.features else None for f in features] for r in results]
    values = np.concatenate(
        [
            np.r_[r.mean[j], r.interval[j]]
            for r, own in zip(results, places, strict=True)
            for j in own
            if j is not None
        ]
    )
    low, high = min(np.nanmin(values), first.null), max(np.nanmax(values), first.null)
    names = min(0.33 * WIDTH, max(svg.text_width(feature, 12.5) for feature in features) + 4)
    left, right = MARGIN + names + 16, WIDTH - MARGIN - 76

    def x(value: float) -> float:
        return left + (value - low) / (high - low or 1) * (right - left)

    parts = [svg.rect(0, 0, WIDTH, bottom + 26, theme.PANEL, rx=8), svg.moved(MARGIN, 42, key)]
    parts.append(
        svg.text(MARGIN, 23, svg.elide(f"Importance: {first.measure}", 520, 14), 13, bold=True)
    )
    parts.append(svg.text(WIDTH - MARGIN, top - 4, "differs by", 10.5, theme.MUTED, "end"))
    for value, label in numbers.ticks(low, high, (right - left) / 70):
        parts.append(
            svg.line(
                x(value),
                top,
                x(value),
                bottom + 3,
                theme.FAINT if value == first.null else theme.LINE,
            )
        )
        parts.append(svg.text(x(value), bottom + 16, label, 10.5, theme.MUTED, "middle"))
    for rank, feature in enumerate(features):
        middle = top + (rank + 0.5) * row
        parts.append(
            svg.text(
                MARGIN + names, middle + 4, svg.elide(feature, names, 12.5), 12.5, anchor="end"
            )
        )
        for index, (result, found) in enumerate(
            zip(results, (None, *comparison.differences), strict=True)
        ):
            if (j := places[index][rank]) is None:
                continue
            y, (start, end) = middle + (index - (len(results) - 1) / 2) * LANE, result.interval[j]
            if not np.isnan(start):
                parts.append(svg.line(x(start), y, x(end), y, colours[index], 1.5))
            parts.append(svg.circle(x(result.mean[j]), y, 3.2, colours[index]))
            if found and found.real[j]:
                gap = f"{'+' * bool(found.mean[j] > 0)}{numbers.short(found.mean[j], high - low)}"
                line = middle + 4 + (index - len(results) / 2) * (LANE + 2)
                parts.append(svg.text(WIDTH - MARGIN, line, gap, 11, colours[index], "end", True))
    return svg.document(WIDTH, bottom + 26, parts)
