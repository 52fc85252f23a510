"""The bars, error bars and small symbols of a chart. Each is drawn around y = 0."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from permgl.report.chart import svg
from permgl.report.chart.bars import Bar, Chart, Trend
from permgl.support import theme

MOST_DOTS = 100
SPARKLINE = 34  # wide
Place = Callable[[float], float]  # from a value to x


def of_bar(bar: Bar, chart: Chart, x: Place, row: float) -> str:
    """A bar with all that lies on it, for a row of that height."""
    thick = min(row * 0.38, 14 + row * 0.2) if chart.trials else min(row * 0.58, 20)
    middle = -5 if chart.trials else 0  # the error bars of trials have lanes underneath
    parts = []
    if bar.shown:
        parts.append(_blocks(bar, chart, x, thick))
    if bar.finished:
        parts += [_fold(x(value), thick / 2) for value in bar.folds]
    if chart.trials:
        parts.append(_trials(bar, x, thick))
    if bar.finished and bar.interval:
        low, high = bar.interval
        parts.append(_interval(x(low), x(high), thick / 2 + 10, chart.trials))
    # Where both results are next to nothing, a mark would only hide the bar.
    if bar.mark is not None and max(abs(x(v) - x(chart.null)) for v in (bar.mark, bar.mean)) > 3:
        parts.append(_mark(x(bar.mark), thick + 4))
    return svg.moved(0, middle, "".join(parts))


def key(chart: Chart, room: float) -> tuple[str, float]:
    """The symbols with their meanings, and the height that they take."""
    symbols = {
        "trial": (_dot(2, 0), 4),
        "sigma": (whisker(0, 14, 0, theme.MUTED, 1), 14),
        "error": (_error(0, 10, 0), 10),
        "interval": (_interval(0, 14, 0, chart.trials), 14),
        "fold": ("".join(_fold(x, -2) for x in (1, 4, 10)), 11),
        "chance": (block(0, 10, 8, theme.FAINT), 10),
        "uncertain": (outline(0, 12, 8, _colour(chart)), 12),
        "mark": (_mark(2, 10), 4),
        "trend": (_sparkline((0, 0.1, 0.6, 0.9, 1), 14, 8), 14),
        "highest": (_highest(), 7),
        "none": ("", -5),
    }
    keyed = (
        svg.keyed(*symbols[name], svg.elide(words, room - 20, 11)) for name, words in chart.key
    )
    return svg.flow(keyed, room, 15)


def trend(found: Trend, room: float) -> str:
    """From x = 0: a sparkline, and words as far as there is room for them."""
    if found.of:
        name = svg.text(18, 4, svg.elide(found.of, room - 18, 10.5), 10.5, theme.MUTED)
        return _sparkline(found.curve, 14, 11) + name
    if found.curve:
        fits = room > 2.5 * SPARKLINE
        words = svg.text(SPARKLINE + 8, 4, found.words, 11, theme.MUTED) if fits else ""
        return _sparkline(found.curve, SPARKLINE, 11) + words
    if found.highest:
        level = svg.elide(found.highest, room - 11, 10.5)
        return _highest() + svg.text(11, 4, level, 10.5, theme.MUTED)
    return svg.text(0, 4, svg.elide(found.words, room, 10.5), 10.5, theme.MUTED)


def block(start: float, end: float, thick: float, colour: str, opacity: float = 0.9) -> str:
    """A bar between two places."""
    left, right = sorted((start, end))
    return svg.rect(left, -thick / 2, right - left, thick, colour, rx=1.5, fill_opacity=opacity)


def whisker(
    left: float, right: float, y: float = 0, colour: str = theme.TEXT, width: float = 1.2
) -> str:
    """A line with a cap at each end."""
    caps = (svg.line(x, y - 2.5, x, y + 2.5, colour, width) for x in (left, right))
    return svg.line(left, y, right, y, colour, width) + "".join(caps)


def _colour(chart: Chart) -> str:
    return theme.HIGHLIGHT if chart.selection else theme.ACCENT


def _highest() -> str:
    return svg.polygon([(0, 3), (3.5, -3.5), (7, 3)], theme.TEAL)


def _blocks(bar: Bar, chart: Chart, x: Place, thick: float) -> str:
    """The solid bar grows as trials land, towards a pale one at their mean so far."""
    null, colour = chart.null, _colour(chart)
    if bar.finished and bar.uncertain:
        return outline(x(null), x(bar.mean), thick, colour)
    if bar.finished:
        opacity = 0.65 if chart.selection else 0.9  # yellow would drown the whisker
        return block(
            x(null), x(bar.mean), thick, theme.FAINT if bar.indistinct else colour, opacity
        )
    weights = np.clip(bar.landed - np.arange(len(bar.shown)), 0, 1)
    grown = null + (np.array(bar.shown) - null) @ weights / len(bar.drops)
    return block(x(null), x(bar.mean), thick, colour, 0.2) + block(x(null), x(grown), thick, colour)


def _trials(bar: Bar, x: Place, thick: float) -> str:
    shown = np.array(bar.shown)
    parts = [
        _dot(x(drop), ((0.5 + index * 0.618) % 1 - 0.5) * (thick - 4))
        for index, drop in enumerate(shown[: MOST_DOTS if len(bar.drops) > 1 else 0])
    ]
    if shown.size > 1:
        mean, spread, lane = shown.mean(), shown.std(), thick / 2 + 4.5
        error = shown.std(ddof=1) / math.sqrt(shown.size)
        parts.append(whisker(x(mean - spread), x(mean + spread), lane, theme.MUTED, 1))
        parts.append(_error(x(mean - error), x(mean + error), lane))
    return "".join(parts)


def _interval(left: float, right: float, lane: float, trials: bool) -> str:
    """It lies on the bar, unless the trials do."""
    if trials:
        return svg.line(left - 0.3, lane, right + 0.3, lane, theme.VIOLET, 2)
    return whisker(left, right)


def outline(start: float, end: float, thick: float, colour: str) -> str:
    """The dashed bar of a feature that is too uncertain to size."""
    left, right = sorted((start, end))
    box = (left, 0.5 - thick / 2, right - left, thick - 1)
    return svg.rect(*box, colour, fill_opacity=0.15, stroke=colour, stroke_dasharray="3,2")


def _sparkline(curve: Sequence[float], width: float, height: float) -> str:
    xs = np.linspace(0, width, len(curve))
    return svg.polyline(zip(xs, (0.5 - np.array(curve)) * height, strict=True), theme.TEAL, 1.4)


def _dot(x: float, y: float) -> str:
    return svg.circle(x, y, 1.7, theme.TEXT, fill_opacity=0.75)


def _fold(x: float, top: float) -> str:
    return svg.line(x, top, x, top + 3.5, theme.MUTED, 1.2)


def _error(left: float, right: float, y: float) -> str:
    return svg.line(left - 0.3, y, right + 0.3, y, theme.TEXT, 3.5)


def _mark(x: float, height: float) -> str:
    box = (x - 1.5, -height / 2, 3, height)
    return svg.rect(*box, "none", stroke=theme.MUTED, stroke_opacity=0.8, rx=1.5)
