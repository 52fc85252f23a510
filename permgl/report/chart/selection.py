"""Draws the chart of a feature selection: the held-out score against the number of columns."""

import math
from collections.abc import Callable, Sequence

from permgl.analysis.selected import ScoredSet, Selected
from permgl.report.chart import svg
from permgl.report.chart.draw import WIDTH
from permgl.support import theme
from permgl.support.text import numbers
from permgl.support.text.phrases import counted

_MARGIN = 12
_TOP = 40
_PLOT_HEIGHT = 220
_SIZE = 11  # of the labels

Place = Callable[[float], float]  # from a value to its position in the picture


def selection_svg(selected: Selected, width: float = WIDTH) -> str:
    """Return an SVG chart of the held-out score of each set of columns that a feature selection
    tried, against its number of columns on a logarithmic axis.
    """
    steps = selected.path[::-1]
    full = selected.full.score
    low, high = _span(selected)
    ticks = numbers.ticks(low, high, 5)
    left = _MARGIN + max(svg.text_width(label, _SIZE) for _, label in ticks) + 8
    right = width - _MARGIN
    bottom = _TOP + _PLOT_HEIGHT
    fewest = math.log(steps[0].columns)
    spread = math.log(steps[-1].columns) - fewest

    def x(columns: float) -> float:
        share = (math.log(columns) - fewest) / spread if spread else 0.5
        return left + 24 + share * (right - left - 48)

    def y(score: float) -> float:
        return bottom - (min(max(score, low), high) - low) / (high - low) * _PLOT_HEIGHT

    title = f"Held-out {selected.metric_label}, by number of columns"
    parts = [svg.text(_MARGIN, 24, svg.elide(title, width - 2 * _MARGIN, 14), 14, bold=True)]
    allowed = y(full - selected.tolerance) - y(full)
    parts.append(svg.rect(left, y(full), right - left, allowed, theme.TEAL, fill_opacity=0.2))
    for value, label in ticks:
        parts.append(svg.line(left, y(value), right, y(value), theme.LINE))
        parts.append(svg.text(left - 6, y(value) + 4, label, _SIZE, theme.MUTED, "end"))
    parts.append(svg.line(left, y(full), right, y(full), theme.TEAL))
    parts.append(svg.polyline([(x(s.columns), y(s.score)) for s in steps], theme.ACCENT, 2))
    for step in steps:
        parts += _point(step, selected, x, y)
    parts += _column_labels(steps, selected.chosen, x, bottom + 16)
    parts.append(svg.text((left + right) / 2, bottom + 32, "columns", _SIZE, theme.MUTED, "middle"))

    key, key_height = svg.flow(_key(selected), width - 2 * _MARGIN, 17)
    parts.append(svg.moved(_MARGIN, bottom + 52, key))
    height = bottom + 50 + key_height
    return svg.document(width, height, [svg.rect(0, 0, width, height, theme.PANEL, rx=8), *parts])


def _span(selected: Selected) -> tuple[float, float]:
    """Return the padded ends of the score axis in a feature selection chart. They enclose each
    tried set's score and interval, and the score with all columns minus the tolerated loss.
    """
    full = selected.full.score
    values = [full - selected.tolerance]
    for step in selected.path:
        values.append(step.score)
        values += [full + end for end in step.difference_interval if math.isfinite(end)]
    margin = 0.06 * (max(values) - min(values)) or 0.01 * (abs(full) or 1)
    return min(values) - margin, max(values) + margin


def _point(step: ScoredSet, selected: Selected, x: Place, y: Place) -> list[str]:
    """Return SVG parts for one point of a feature selection chart: the score of `step`, a set of
    columns that was tried, with a tooltip and an error bar for its difference from using all
    columns.

    The functions `x` and `y` map a number of columns and a score to pixels.
    """
    is_chosen = step is selected.chosen
    colour = theme.HIGHLIGHT if is_chosen else theme.ACCENT
    across = x(step.columns)
    low, high = (selected.full.score + end for end in step.difference_interval)
    parts = []
    if high > low:
        parts.append(svg.line(across, y(low), across, y(high), colour))
    parts.append(svg.circle(across, y(step.score), 5.5 if is_chosen else 3.5, colour))
    words = f"{counted(step.columns, 'column')}: {numbers.number(step.score)}"
    parts.append(svg.tip(across - 6, _TOP, 12, _PLOT_HEIGHT, [words]))
    return parts


def _column_labels(
    steps: Sequence[ScoredSet], chosen: ScoredSet, x: Place, height: float
) -> list[str]:
    """Return SVG labels at y = `height` with the number of columns in each tried set (`steps`):
    always for `chosen`, and for others that do not overlap. `x` maps that number to a position.
    """
    room = svg.text_width(f"{steps[-1].columns:,}", _SIZE) + 6
    taken: list[float] = []
    labels = []
    for step in (chosen, *steps[::-1]):
        across = x(step.columns)
        if all(abs(across - other) >= room for other in taken):
            taken.append(across)
            colour = theme.HIGHLIGHT if step is chosen else theme.MUTED
            words = f"{step.columns:,}"
            labels.append(svg.text(across, height, words, _SIZE, colour, "middle", step is chosen))
    return labels


def _key(selected: Selected) -> list[tuple[str, float]]:
    """Return the legend of the feature selection chart, as (SVG, width) for each entry."""
    band = svg.rect(0, -4, 14, 8, theme.TEAL, fill_opacity=0.2) + svg.line(
        0, -4, 14, -4, theme.TEAL
    )
    entries = [
        svg.keyed(svg.circle(5, 0, 5, theme.HIGHLIGHT), 10, "kept"),
        svg.keyed(band, 14, "all columns, less the tolerance"),
    ]
    if math.isfinite(selected.chosen.difference_interval[0]):
        whisker = svg.line(2, -6, 2, 6, theme.ACCENT)
        entries.append(svg.keyed(whisker, 4, "95% interval of the difference from all columns"))
    return entries
