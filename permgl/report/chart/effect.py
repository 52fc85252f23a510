"""A feature's effect: a curve along a number or a date, or a dot for each level of a category."""

from collections.abc import Callable, Sequence

import numpy as np

from permgl.analysis.curves import HIGHEST, Effect
from permgl.report.chart import svg
from permgl.support import theme
from permgl.support.text import calendar, numbers

WIDTH, HEIGHT, MARGIN = 330, 176, 6
MOST_CURVES, MOST_LEVELS = 4, 10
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

Scale = Callable[[float], float]


def drawn_outputs(effect: Effect) -> dict[int, str]:
    """The classes or outputs that the feature moves most, and their colours.

    Each has the same colour in every drawing, unless there are too few colours to go round.
    """
    drawn: dict[int, str] = {}
    for output in sorted(np.argsort(-np.ptp(effect.prediction, axis=0))[:MOST_CURVES].tolist()):
        start = output % len(COLOURS)
        turned = COLOURS[start:] + COLOURS[:start]
        drawn[output] = next(colour for colour in turned if colour not in drawn.values())
    return drawn


def shared_span(effects: Sequence[Effect]) -> tuple[float, float]:
    """The predictions that one axis must cover, so that the effects can be compared by eye."""
    ends = np.concatenate(
        [
            (each.prediction + sign * np.nan_to_num(each.margin))[
                :, list(drawn_outputs(each))
            ].ravel()
            for each in effects
            for sign in (-1, 1)
        ]
    )
    low, high = float(ends.min()), float(ends.max())
    room = 0.04 * (high - low) or 0.5
    return low - room, high + room


def effect_svg(effect: Effect, span: tuple[float, float] | None = None) -> str:
    """The drawing, with its predictions on an axis that covers `span`."""
    span, outputs = span or shared_span([effect]), drawn_outputs(effect)
    body, height = (_curves if effect.ordered > 1 else _levels)(effect, outputs, span)
    entries = [
        svg.keyed(svg.circle(4, 0, 3.5, outputs[at]), 8, svg.elide(numbers.cell(name), 110, 10), 10)
        for at, name in enumerate(effect.outputs)
        if at in outputs
    ]
    if (more := len(effect.outputs) - len(outputs)) > 0:
        entries.append(svg.keyed("", -5, f"and {more:,} that move less", 10))
    key, key_height = svg.flow(entries, WIDTH - 2 * MARGIN, 14)
    ground = svg.rect(0, 0, WIDTH, height + key_height, theme.PANEL, rx=8)
    return svg.document(
        WIDTH, height + key_height, [ground, *body, svg.moved(MARGIN, height + 6, key)]
    )


def _linear(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (value - low) / (high - low or 1) * (end - start)


def _curves(
    effect: Effect, outputs: dict[int, str], span: tuple[float, float]
) -> tuple[list[str], float]:
    """Predictions go up. Missing values have a lane of their own at the right."""
    count, dated = effect.ordered, effect.kind == "date"
    ticks = numbers.ticks(*span, 5)
    left = MARGIN + max((svg.text_width(label, 10) for _, label in ticks), default=0) + 6
    right, bottom = WIDTH - MARGIN - 10 - 48 * (len(effect.values) > count), HEIGHT - 22
    values = np.array(effect.values[:count], "M8[s]" if dated else float).astype(float)
    x, y = _linear(values[0], values[-1], left + 6, right), _linear(*span, bottom, MARGIN)
    parts = []
    for value, label in ticks:
        parts.append(svg.line(left, y(value), WIDTH - MARGIN, y(value), theme.LINE))
        parts.append(svg.text(left - 5, y(value) + 3.5, label, 10, theme.MUTED, "end"))
    parts.append(svg.line(left, bottom, WIDTH - MARGIN, bottom, theme.FAINT))
    for value, label in ticks_along(values[0], values[-1], right - left, effect.kind, values):
        parts.append(svg.line(x(value), bottom, x(value), bottom + 4, theme.FAINT))
        parts.append(_centred(x(value), bottom + 15, label))
    across, lane = list(map(x, values)), WIDTH - MARGIN - 20
    if len(effect.values) > count:
        parts.append(svg.text(lane, bottom + 15, "missing", 10, theme.MUTED, "middle"))
    for output, colour in outputs.items():
        middle, margin = effect.prediction[:, output], np.nan_to_num(effect.margin[:, output])
        low, curve, high = (list(map(y, middle + sign * margin)) for sign in (-1, 0, 1))
        edges = [list(zip(across, each, strict=False)) for each in (low, curve, high)]
        parts.append(svg.polygon([*edges[0], *edges[2][::-1]], colour, fill_opacity=0.18))
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in edges[1])
        parts.append(
            svg.element("polyline", points=points, fill="none", stroke=colour, stroke_width=1.8)
        )
        parts += [svg.circle(a, b, 1.9, colour) for a, b in edges[1]]
        if len(effect.values) > count:
            parts.append(svg.line(lane, low[-1], lane, high[-1], colour, 1.5))
            parts.append(svg.circle(lane, curve[-1], 3, colour))
    return parts, HEIGHT


def ticks_along(
    low: float, high: float, length: float, kind: str, values: np.ndarray | None = None
) -> list[tuple[float, str]]:
    """Ticks for a horizontal axis `length` long. Whole `values` get whole ticks."""
    if kind == "duration":
        return numbers.duration_ticks(low, high, length / 56)
    if kind == "date":
        return calendar.ticks(low, high, length / (70 if high - low > 30 * 86_400 else 100))
    whole = values is not None and bool((values == values.round()).all())
    widest = max((svg.text_width(t, 10) for _, t in numbers.ticks(low, high, 6)), default=0)
    found = numbers.ticks(low, high, length / max(36, widest + 10), float(whole))
    years = low > 1000 and high < 2200
    return [(value, label.replace(",", "") if years else label) for value, label in found]


def _centred(x: float, y: float, label: str) -> str:
    """A tick's label, moved in if it would run over an edge."""
    half = svg.text_width(label, 10) / 2
    return svg.text(min(max(x, half), WIDTH - half), y, label, 10, theme.MUTED, "middle")


def _levels(
    effect: Effect, outputs: dict[int, str], span: tuple[float, float]
) -> tuple[list[str], float]:
    """Predictions go across. Of many levels, the commonest and the two extremes are drawn."""
    priority = effect.rows.astype(float)
    moved = effect.prediction[:, np.ptp(effect.prediction, axis=0).argmax()]  # as in the caption
    priority[[moved.argmin(), moved.argmax()]] = np.inf
    priority[[HIGHEST + numbers.cell(own) == effect.direction for own in effect.values]] = np.inf
    shown = np.sort(np.argsort(-priority, kind="stable")[:MOST_LEVELS]).tolist()
    names = [svg.elide(numbers.cell(effect.values[point]), 112, 10.5) for point in shown]
    more = len(effect.values) - len(shown)
    left = MARGIN + max(svg.text_width(name, 10.5) for name in names) + 8
    row = min(30, (HEIGHT - 22 - MARGIN) / len(shown))
    x, bottom = _linear(*span, left, WIDTH - MARGIN), MARGIN + row * len(shown)
    parts = []
    for value, label in ticks_along(*span, WIDTH - MARGIN - left, "number"):
        parts.append(svg.line(x(value), MARGIN, x(value), bottom + 4, theme.LINE))
        parts.append(_centred(x(value), bottom + 15, label))
    parts.append(svg.line(left, bottom, WIDTH - MARGIN, bottom, theme.FAINT))
    for place, (point, name) in enumerate(zip(shown, names, strict=True)):
        y = MARGIN + (place + 0.5) * row
        parts.append(svg.text(left - 8, y + 3.5, name, 10.5, anchor="end"))
        for output, colour in outputs.items():
            value, margin = effect.prediction[point, output], effect.margin[point, output]
            if np.isfinite(margin):
                parts.append(svg.line(x(value - margin), y, x(value + margin), y, colour, 1.5))
            parts.append(svg.circle(x(value), y, 3.2, colour))
    if more:
        words = f"{len(shown)} of {len(effect.values)} levels"
        parts.append(svg.text(WIDTH - MARGIN, bottom + 29, words, 10, theme.MUTED, "end"))
    return parts, bottom + 22 + 12 * bool(more)
