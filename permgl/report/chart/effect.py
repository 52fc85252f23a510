"""Draws a feature's partial dependence as SVG: a curve along numbers or dates, or a dot for each
category.
"""

from collections.abc import Callable, Sequence

import numpy as np

from permgl.analysis.curves import HIGHEST, Effect
from permgl.report.chart import svg
from permgl.report.chart.names import shortened
from permgl.support import theme
from permgl.support.text import calendar, numbers

WIDTH = 330
HEIGHT = 200
MARGIN = 6
MOST_CURVES = 4
MOST_LEVELS = 12  # so that a year's months fit
COLOURS = (
    theme.ACCENT,
    theme.HIGHLIGHT,
    theme.TEAL,
    theme.VIOLET,
    theme.RED,
    theme.TEXT,
    theme.FAINT,
    theme.RAMP[1],
)

_TEXT = 11  # the size of every label
_TITLE = 18  # the height of an axis's title
_TICKS = 20  # the height of a horizontal axis's labels
_MISSING_LANE = 48

Place = Callable[[float], float]  # from a value to x or y


def effect_svg(
    effect: Effect,
    span: tuple[float, float] | None = None,
    width: float = WIDTH,
    height: float = HEIGHT,
    name: str = "",
) -> str:
    """Return an SVG plot of the average prediction against the values of the feature `name`.

    `span` gives the two ends of the prediction's axis, so that plots can share it. A plot of few
    categories is less than `height` tall, and a legend of classes adds to the height.
    """
    span = span or shared_span([effect])
    outputs = drawn_outputs(effect)
    prediction = f"average {effect.scale}"
    if effect.ordered > 1:
        body, bottom = _curves(effect, outputs, span, width, height - _TITLE)
        above = prediction
        below = name
    else:
        body, bottom = _levels(effect, outputs, span, width, height - _TITLE)
        above = name
        if len(effect.values) > MOST_LEVELS:
            above += f" ({MOST_LEVELS} of {len(effect.values)} levels)"
        below = prediction
    room = width - 2 * MARGIN
    body.append(svg.text(MARGIN, 13, svg.elide(above.strip(), room, _TEXT), _TEXT))
    body.append(
        svg.text(width / 2, bottom + 11, svg.elide(below, room, _TEXT), _TEXT, anchor="middle")
    )
    bottom += _TITLE

    key, key_height = svg.flow(_key_entries(effect, outputs), room, 15)
    ground = svg.rect(0, 0, width, bottom + key_height, theme.PANEL, rx=8)
    parts = [ground, *body, svg.moved(MARGIN, bottom + 6, key)]
    return svg.document(width, bottom + key_height, parts)


def drawn_outputs(effect: Effect) -> dict[int, str]:
    """Choose which of a model's classes or outputs to plot for a feature: the few whose predictions
    it moves most. Return {position: colour}.

    Each has the same colour in every drawing, unless there are too few colours to go round.
    """
    moved_most = np.argsort(-np.ptp(effect.prediction, axis=0))[:MOST_CURVES]
    drawn: dict[int, str] = {}
    for output in sorted(moved_most.tolist()):
        start = output % len(COLOURS)
        turned = COLOURS[start:] + COLOURS[:start]
        drawn[output] = next(colour for colour in turned if colour not in drawn.values())
    return drawn


def shared_span(effects: Sequence[Effect]) -> tuple[float, float]:
    """Return the two ends of a prediction axis that holds the partial dependence curves `effects`
    and their confidence bands.
    """
    low = np.inf
    high = -np.inf
    for effect in effects:
        outputs = list(drawn_outputs(effect))
        margin = np.nan_to_num(effect.margin[:, outputs])
        low = min(low, float((effect.prediction[:, outputs] - margin).min()))
        high = max(high, float((effect.prediction[:, outputs] + margin).max()))
    room = 0.04 * (high - low) or 0.5
    return low - room, high + room


def ticks_along(
    low: float, high: float, length: float, kind: str, values: np.ndarray | None = None
) -> list[tuple[float, str]]:
    """Return (value, label) ticks from `low` to `high` that fit an axis `length` pixels long.
    `kind` is "date", "duration", or anything else for numbers. If the plotted `values` are all
    whole numbers, so are the ticks.
    """
    if kind == "duration":
        return numbers.duration_ticks(low, high, length / 56)
    if kind == "date":
        label_width = 70 if high - low > 30 * 86_400 else 100
        return calendar.ticks(low, high, length / label_width)
    whole = values is not None and bool((values == values.round()).all())
    widths = [svg.text_width(label, _TEXT) for _, label in numbers.ticks(low, high, 6)]
    found = numbers.ticks(low, high, length / max(36, max(widths, default=0) + 10), float(whole))
    if low > 1000 and high < 2200:  # years
        return [(value, label.replace(",", "")) for value, label in found]
    return found


def linear(low: float, high: float, start: float, end: float) -> Place:
    """Return a function that maps data values from `low` to `high` linearly onto pixel positions
    from `start` to `end`.
    """
    return lambda value: start + (value - low) / (high - low or 1) * (end - start)


def tick_label(x: float, y: float, label: str, width: float) -> str:
    """Return SVG for an axis tick's `label` at height `y`. It is centred on `x`, unless it must
    shift to stay inside a drawing `width` pixels wide.
    """
    half = svg.text_width(label, _TEXT) / 2
    return svg.text(min(max(x, half), width - half), y, label, _TEXT, theme.MUTED, "middle")


def _key_entries(effect: Effect, outputs: dict[int, str]) -> list[tuple[str, float]]:
    """Return a legend entry, as (SVG, width), for each class or output in `outputs`, which maps
    positions to colours. Return [] for a model with one output.
    """
    if not effect.outputs:
        return []
    entries = []
    for output, colour in outputs.items():
        name = svg.elide(numbers.cell(effect.outputs[output]), 110, _TEXT)
        entries.append(svg.keyed(svg.circle(4, 0, 3.5, colour), 8, name))
    more = len(effect.outputs) - len(outputs)
    if more:
        entries.append(svg.keyed("", -5, f"and {more:,} that move less"))
    return entries


def _curves(
    effect: Effect, outputs: dict[int, str], span: tuple[float, float], width: float, height: float
) -> tuple[list[str], float]:
    """Plot the average prediction, on a y axis that covers `span`, against a feature's values.
    `outputs` maps each class or output to draw to its colour. Return SVG parts and the height.

    Missing values have a lane of their own at the right.
    """
    count = effect.ordered
    has_missing = len(effect.values) > count
    ticks = numbers.ticks(*span, height / 36)
    edge = width - MARGIN
    left = MARGIN + max((svg.text_width(label, _TEXT) for _, label in ticks), default=0) + 6
    right = edge - 10 - (_MISSING_LANE if has_missing else 0)
    bottom = height - _TICKS
    dtype = "M8[s]" if effect.kind == "date" else float
    values = np.array(effect.values[:count], dtype).astype(float)
    x = linear(values[0], values[-1], left + 6, right)
    y = linear(*span, bottom, _TITLE + MARGIN)

    parts = []
    for value, label in ticks:
        parts.append(svg.line(left, y(value), edge, y(value), theme.LINE))
        parts.append(svg.text(left - 5, y(value) + 4, label, _TEXT, theme.MUTED, "end"))
    parts.append(svg.line(left, bottom, edge, bottom, theme.FAINT))
    for value, label in ticks_along(values[0], values[-1], right - left, effect.kind, values):
        parts.append(svg.line(x(value), bottom, x(value), bottom + 4, theme.FAINT))
        parts.append(tick_label(x(value), bottom + 15, label, width))
    lane = edge - 18
    if has_missing:
        parts.append(tick_label(lane, bottom + 15, "missing", width))

    across = list(map(x, values))
    for output, colour in outputs.items():
        middle = effect.prediction[:, output]
        margin = np.nan_to_num(effect.margin[:, output])
        low = list(map(y, middle - margin))
        high = list(map(y, middle + margin))
        points = list(zip(across, map(y, middle[:count]), strict=True))
        lower_edge = list(zip(across, low[:count], strict=True))
        upper_edge = list(zip(across, high[:count], strict=True))
        parts.append(svg.polygon(lower_edge + upper_edge[::-1], colour, fill_opacity=0.18))
        parts.append(svg.polyline(points, colour, 1.8))
        parts += [svg.circle(*point, 1.9, colour) for point in points]
        if has_missing:
            parts.append(svg.line(lane, low[-1], lane, high[-1], colour, 1.5))
            parts.append(svg.circle(lane, y(middle[-1]), 3, colour))
    return parts, height


def _levels(
    effect: Effect, outputs: dict[int, str], span: tuple[float, float], width: float, height: float
) -> tuple[list[str], float]:
    """Plot a row for each shown category of a feature, with a dot at its average prediction on an x
    axis that covers `span`. `outputs` maps each class or output to draw to its colour. Return SVG
    parts and the height.
    """
    shown = _shown_levels(effect)
    whole = tuple(numbers.cell(effect.values[point]) for point in shown)
    names = [shortened(name, whole, 0.45 * width, _TEXT) for name in whole]
    left = MARGIN + max(svg.text_width(name, _TEXT) for name in names) + 8
    edge = width - MARGIN
    row = max(13, min(30, (height - _TICKS - _TITLE) / len(shown)))
    bottom = _TITLE + row * len(shown)
    x = linear(*span, left, edge)

    parts = []
    for value, label in ticks_along(*span, edge - left, "number"):
        parts.append(svg.line(x(value), _TITLE, x(value), bottom + 4, theme.LINE))
        parts.append(tick_label(x(value), bottom + 15, label, width))
    parts.append(svg.line(left, bottom, edge, bottom, theme.FAINT))
    for place, (point, name) in enumerate(zip(shown, names, strict=True)):
        y = _TITLE + (place + 0.5) * row
        parts.append(svg.text(left - 8, y + 4, name, _TEXT, theme.MUTED, "end"))
        for output, colour in outputs.items():
            value = effect.prediction[point, output]
            margin = effect.margin[point, output]
            if np.isfinite(margin):
                parts.append(svg.line(x(value - margin), y, x(value + margin), y, colour, 1.5))
            parts.append(svg.circle(x(value), y, 3.2, colour))
    return parts, bottom + _TICKS


def _shown_levels(effect: Effect) -> list[int]:
    """Return the sorted positions of at most `MOST_LEVELS` of a feature's categories to draw: those
    with the highest and the lowest prediction, and then those with the most rows.
    """
    priority = effect.rows.astype(float)
    moved_most = effect.prediction[:, np.ptp(effect.prediction, axis=0).argmax()]
    priority[[moved_most.argmin(), moved_most.argmax()]] = np.inf
    for point, level in enumerate(effect.values):
        if HIGHEST + numbers.cell(level) == effect.direction:
            priority[point] = np.inf
    return sorted(np.argsort(-priority, kind="stable")[:MOST_LEVELS].tolist())
