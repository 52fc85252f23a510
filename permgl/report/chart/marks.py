"""Draws the bars, error bars and small symbols of a chart, each around y = 0."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from permgl.report.chart import svg
from permgl.report.chart.bars import Bar, Chart, Trend
from permgl.support import theme

MOST_DOTS = 100
SPARKLINE = 30  # its width
_SPARKLINE_HEIGHT = 14
_MOST_KEY_LINES = 4  # of one entry

Place = Callable[[float], float]  # from a value to x


def of_bar(bar: Bar, chart: Chart, x: Place, row: float) -> str:
    """Return SVG for a feature's bar with its error bars and other marks, in a row `row` pixels
    high. The function `x` maps an importance to its horizontal position.
    """
    thick = min(row * 0.58, 20)
    if chart.trials or chart.sigma:
        thick = min(row * 0.38, 14 + row * 0.2)
    parts = []
    if bar.shown:
        parts.append(_blocks(bar, chart, x, thick))
    if bar.finished:
        parts += [_fold(x(value), thick / 2) for value in bar.folds]

    if chart.trials:
        parts.append(_trials(bar, x, thick))
    elif chart.sigma and len(bar.shown) > 1:
        spread = float(np.std(bar.shown))
        parts.append(_sigma(x(bar.mean - spread), x(bar.mean + spread), thick + 6))
    if bar.finished and bar.interval and (chart.trials or not chart.sigma):
        low, high = bar.interval
        parts.append(_interval(x(low), x(high), thick / 2 + 10, chart.trials))

    if bar.mark is not None:
        # Where both results are next to nothing, a mark would only hide the bar.
        longest = max(abs(x(value) - x(chart.null)) for value in (bar.mark, bar.mean))
        if longest > 3:
            parts.append(_mark(x(bar.mark), thick + 4))
    middle = -5 if chart.trials else 0  # the error bars of trials have lanes underneath
    return svg.moved(0, middle, "".join(parts))


def key(chart: Chart, room: float) -> tuple[str, float]:
    """Return SVG for a chart's legend, wrapped to a width of `room` pixels, and its height."""
    sigma = whisker(0, 14, 0, theme.MUTED, 1) if chart.trials else _sigma(0, 14, 10)
    symbols = {
        "trial": (_dot(2, 0), 4),
        "sigma": (sigma, 14),
        "error": (_error(0, 10, 0), 10),
        "interval": (_interval(0, 14, 0, chart.trials), 14),
        "fold": ("".join(_fold(x, -2) for x in (1, 4, 10)), 11),
        "chance": (block(0, 10, 8, theme.FAINT), 10),
        "uncertain": (outline(0, 12, 8, _colour(chart)), 12),
        "mark": (_mark(2, 10), 4),
        "trend": (_sparkline((0, 0.1, 0.6, 0.9, 1), 14, 8), 14),
        "highest": (_highest(), 7),
        "moves": ("", -5),
        "words": ("", -5),
    }
    entries = []
    for name, words in chart.key:
        symbol, width = symbols[name]
        for line in svg.wrap(words, (room - 20) / svg.WIDER_FONT, 11, _MOST_KEY_LINES):
            entries.append(svg.keyed(symbol, width, line))
            symbol = ""
    return svg.flow(entries, room, 15)


def trend(found: Trend, room: float) -> str:
    """Return SVG that shows `found`, the way in which a feature moves the prediction: any sparkline
    or symbol, and words such as "rises" if they fit. It starts at x = 0 and has `room` pixels.
    """
    if found.of:
        return _sparkline(found.curve, 14, _SPARKLINE_HEIGHT) + _quiet(18, found.of, room)
    if found.curve:
        line = _sparkline(found.curve, SPARKLINE, _SPARKLINE_HEIGHT)
        if SPARKLINE + 6 + svg.text_width(found.words, 10.5) > room:
            return line
        return line + _quiet(SPARKLINE + 6, found.words, room)
    if found.highest and svg.text_width(found.words, 10.5) + 11 <= room:
        return _highest() + _quiet(11, found.words, room)
    if found.highest:
        return _highest() + _quiet(11, found.highest, room)
    return _quiet(0, found.words, room)


def block(start: float, end: float, thick: float, colour: str, opacity: float = 0.9) -> str:
    """Return SVG for a solid bar from x = `start` to `end`, `thick` pixels high, centred on y =
    0.
    """
    left, right = sorted((start, end))
    return svg.rect(left, -thick / 2, right - left, thick, colour, rx=1.5, fill_opacity=opacity)


def outline(start: float, end: float, thick: float, colour: str) -> str:
    """Return SVG for a bar with a dashed outline from x = `start` to `end`, `thick` pixels high. It
    marks an importance that could not be tested for significance.
    """
    left, right = sorted((start, end))
    box = (left, 0.5 - thick / 2, right - left, thick - 1)
    return svg.rect(*box, colour, fill_opacity=0.15, stroke=colour, stroke_dasharray="3,2")


def whisker(
    left: float,
    right: float,
    y: float = 0,
    colour: str = theme.TEXT,
    width: float = 1.2,
    cap: float = 5,
) -> str:
    """Return SVG for an error bar: a line at height `y` from x = `left` to `right`, with a cap
    `cap` pixels tall at each end.
    """
    caps = [svg.line(x, y - cap / 2, x, y + cap / 2, colour, width) for x in (left, right)]
    return svg.line(left, y, right, y, colour, width) + "".join(caps)


def _quiet(x: float, words: str, right: float) -> str:
    """Return SVG for small grey `words` that start at `x`, shortened to end by x = `right`."""
    return svg.text(x, 4, svg.elide(words, right - x, 10.5), 10.5, theme.MUTED)


def _colour(chart: Chart) -> str:
    return theme.HIGHLIGHT if chart.selection else theme.ACCENT


def _highest() -> str:
    return svg.polygon([(0, 3), (3.5, -3.5), (7, 3)], theme.TEAL)


def _blocks(bar: Bar, chart: Chart, x: Place, thick: float) -> str:
    """Return SVG for the rectangle that shows a feature's importance, `thick` pixels high. The
    function `x` maps an importance to its horizontal position.

    While the shuffles are animated, a solid rectangle grows inside a pale one that ends at their
    mean so far.
    """
    start = x(chart.null)
    end = x(bar.mean)
    colour = _colour(chart)
    if not bar.finished:
        weights = np.clip(bar.landed - np.arange(len(bar.shown)), 0, 1)
        grown = chart.null + (np.array(bar.shown) - chart.null) @ weights / len(bar.drops)
        return block(start, end, thick, colour, 0.2) + block(start, x(grown), thick, colour)
    if bar.uncertain:
        return outline(start, end, thick, colour)
    if bar.indistinct:
        colour = theme.FAINT
    opacity = 0.65 if chart.selection else 0.9  # yellow would drown the whisker
    return block(start, end, thick, colour, opacity)


def _trials(bar: Bar, x: Place, thick: float) -> str:
    """Return SVG for a dot at each shuffle's drop in score, on a bar `thick` pixels high, and below
    it marks for their mean ± σ and ± the standard error.

    Only the shuffles that the animation has reached count. The function `x` maps a drop to its
    horizontal position.
    """
    if len(bar.drops) < 2:
        return ""
    shown = np.array(bar.shown)
    parts = []
    for index, drop in enumerate(shown[:MOST_DOTS]):
        height = (0.5 + index * 0.618) % 1  # the golden ratio spreads them evenly
        parts.append(_dot(x(drop), (height - 0.5) * (thick - 4)))
    if shown.size > 1:
        mean = shown.mean()
        spread = shown.std()
        error = shown.std(ddof=1) / math.sqrt(shown.size)
        lane = thick / 2 + 4.5
        parts.append(whisker(x(mean - spread), x(mean + spread), lane, theme.MUTED, 1))
        parts.append(_error(x(mean - error), x(mean + error), lane))
    return "".join(parts)


def _sigma(left: float, right: float, height: float) -> str:
    """Return SVG for an error bar of ± one standard deviation, from x = `left` to `right`, with
    caps `height` tall that stand out above and below the feature's bar.
    """
    return whisker(left, right, 0, theme.TEXT, 1.5, height)


def _interval(left: float, right: float, lane: float, trials: bool) -> str:
    """Return SVG for a confidence interval from x = `left` to `right`. It is an error bar at y = 0,
    unless `trials` says that dots for the single shuffles lie there; then it is a plain line at y =
    `lane`.
    """
    if trials:
        return svg.line(left - 0.3, lane, right + 0.3, lane, theme.VIOLET, 2)
    return whisker(left, right)


def _sparkline(curve: Sequence[float], width: float, height: float) -> str:
    xs = np.linspace(0, width, len(curve))
    ys = (0.5 - np.array(curve)) * height
    return svg.polyline(zip(xs, ys, strict=True), theme.TEAL, 1.4)


def _dot(x: float, y: float) -> str:
    return svg.circle(x, y, 1.7, theme.TEXT, fill_opacity=0.75)


def _fold(x: float, top: float) -> str:
    return svg.line(x, top, x, top + 3.5, theme.MUTED, 1.2)


def _error(left: float, right: float, y: float) -> str:
    return svg.line(left - 0.3, y, right + 0.3, y, theme.TEXT, 3.5)


def _mark(x: float, height: float) -> str:
    box = (x - 1.5, -height / 2, 3, height)
    return svg.rect(*box, "none", stroke=theme.MUTED, stroke_opacity=0.8, rx=1.5)
