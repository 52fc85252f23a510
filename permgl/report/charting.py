"""Builds the contents of the bar chart of importances from a result: bars, heading and legend."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from permgl.analysis.curves import HIGHEST, Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import MOST_EFFECTS, UNUSED
from permgl.report import captions, caveats, text
from permgl.report.chart import draw
from permgl.report.chart.bars import INTERVAL, UNCERTAIN, Bar, Chart, Symbol, Trend
from permgl.support.text import numbers
from permgl.support.text.phrases import counted, name_and_sign

_LEAST_BESIDE = 440  # in a narrower chart, the names stand above their bars


def result_svg(
    result: Evaluation, most: int = text.GLANCE, sigma: bool = False, width: float = draw.WIDTH
) -> str:
    """Return a result's bar chart of importances, for at most `most` features, as SVG text.

    With `sigma`, the error bars are ± one standard deviation of the shuffles, and not 95%
    intervals.
    """
    features = text.shortlist(result, most, whole=True)
    found = effects(result, features.shown)
    tallest = tallest_of(found.values())
    finished = replace(
        chart(result, shown=found.values(), features=features.shown, sigma=sigma),
        bars=tuple(bar(result, each, found.get(each), tallest) for each in features.shown),
        footer=" ".join(text.left_out(result, features)),
        stacked=width < _LEAST_BESIDE,
    )
    return draw.render(finished, width, draw.natural_height(finished, width), tips=True)


def chart(
    result: Evaluation,
    trials: bool = False,
    shown: Iterable[Effect] = (),
    rows: str = "",
    before: float | None = None,
    features: list[int] | slice = slice(None),
    sigma: bool = False,
) -> Chart:
    """Return a `Chart` with a result's title, legend and an axis that fits the features at the
    positions `features`, but with no bars yet.

    `trials` adds a dot for each shuffle, and `sigma` draws standard deviations as error bars.
    `shown` are the partial dependence curves that will stand beside the bars. In the subtitle,
    `rows` replaces the words on which rows were scored, and `before` is an earlier score to compare
    with.
    """
    on_axis = [result.mean]
    if trials or not sigma:
        on_axis.append(result.interval)
    if result.folds is not None:
        on_axis.append(result.folds)
    if trials or sigma:
        on_axis += [result.drops, result.mean - result.std, result.mean + result.std]
    widest_move = ""
    if not sigma and np.isfinite(result.sensitivity).all():
        widest_move = numbers.short(text.largest_size(result.sensitivity))
    key = _key(result, trials, sigma, list(shown))
    if widest_move:
        key.append(("moves", "moves: the prediction's average change in a shuffle"))
    if not sigma:
        drawn = result.ranking[np.isin(result.ranking, np.arange(len(result.features))[features])]
        key += [("words", line) for line in captions.reason_lines(result, drawn.tolist())]
    return Chart(
        f"{text.kind_of(result)}: {text.measure(result)}",
        fact_line(_facts(result, rows, before)),
        (),
        span(*(values[features] for values in on_axis)),
        result.null,
        text.largest_size(result.mean[features]),
        key=tuple(key),
        warnings=tuple(caveats.for_sharing(result, result.warnings)),
        trials=trials,
        sigma=sigma,
        largest_sigma=text.largest_size(result.std),
        verdicts=not sigma,
        widest_move=widest_move,
    )


def bar(result: Evaluation, feature: int, effect: Effect | None = None, tallest: float = 0) -> Bar:
    """Return the chart's bar for the feature at position `feature`, with the results of all its
    shuffles.

    `effect` is its partial dependence curve, drawn as a sparkline whose full height stands for a
    range of predictions of `tallest`.
    """
    low, high = result.interval[feature].tolist()
    verdict = str(result.verdicts[feature])
    move = ""
    if verdict != UNUSED and np.isfinite(result.sensitivity[feature]):
        move = numbers.short(result.sensitivity[feature], text.largest_size(result.sensitivity))
    return Bar(
        name=result.features[feature],
        drops=tuple(result.drops[feature].tolist()),
        landed=result.repeats,
        interval=(low, high) if np.isfinite(low + high) and verdict != UNUSED else None,
        indistinct=bool(result.indistinct[feature]),
        uncertain=bool(result.doubts[feature]),
        withheld=result.withheld[feature],
        folds=() if result.folds is None else tuple(result.folds[feature].tolist()),
        trend=None if effect is None else _trend(effect, tallest),
        members=result.members[feature],
        verdict=verdict,
        reason=captions.reason_for_verdict(result, feature),
        move=move,
    )


def effects(result: Evaluation, features: Sequence[int] | None = None) -> dict[int, Effect]:
    """Return {feature's position: partial dependence curve} for the `features` (positions), by
    default the most important ones. Those that the model does not use, or that have no curve, are
    left out.
    """
    if features is None:
        features = result.used[:MOST_EFFECTS]
    found = {}
    for feature in features:
        effect = None if result.verdicts[feature] == UNUSED else result.effect_of(feature)
        if effect is not None:
            found[feature] = effect
    return found


def tallest_of(shown: Iterable[Effect]) -> float:
    """Return the greatest range of predictions among some features' curves, which sets the scale
    that all their sparklines share.
    """
    ranges = [0.0]
    for effect in shown:
        if effect.ordered > 1:
            ranges.append(float(np.ptp(effect.prediction[: effect.ordered], axis=0).max()))
    return max(ranges)


def span(*arrays: ArrayLike) -> tuple[float, float]:
    """Return the least and the greatest finite value in some arrays, or zeros if there is none."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 0.0
    return float(values.min()), float(values.max())


def fact_line(facts: Iterable[str]) -> str:
    """Join phrases into a chart's subtitle, such as "500 rows · seed 0", skipping empty ones.
    No-break spaces keep each phrase on one line.
    """
    return " · ".join(fact.replace(" ", "\N{NO-BREAK SPACE}") for fact in facts if fact)


def _facts(result: Evaluation, rows: str, before: float | None) -> list[str]:
    """Return the phrases under a chart's title, such as the score, rows, shuffles and seed. `rows`,
    unless empty, replaces the phrase on rows; `before` is an earlier score, added if it differs.
    """
    facts = []
    _, sign = name_and_sign(result.metric_label)
    if result.labelled:
        now = numbers.short(sign * result.baseline)
        facts.append(f"baseline {now}")
        if before is not None and numbers.short(sign * before) != now:
            facts[-1] += f" (was {numbers.short(sign * before)})"
    if text.has_constant(result):
        like = max(abs(result.baseline), abs(result.constant))
        facts.append(f"constant guess {numbers.short(sign * result.constant, like)}")
    if result.positive is not None:
        facts.append(f"positive class {result.positive}")
    facts.append(rows or text.rows_in_words(result.rows, text.rows_asked(result)))
    return [*facts, counted(result.repeats, "shuffle"), f"seed {result.seed}"]


def _key(
    result: Evaluation, trials: bool, sigma: bool, shown: list[Effect]
) -> list[tuple[Symbol, str]]:
    """Return a chart's legend as (symbol, meaning) pairs. `trials` says that it has a dot per
    shuffle, `sigma` that its error bars are standard deviations, and `shown` lists the prediction
    curves beside its bars.
    """
    key: list[tuple[Symbol, str]] = []
    if trials and result.repeats > 1:
        key += [("trial", "one shuffle"), ("sigma", "±σ"), ("error", "± standard error")]
    elif sigma and result.repeats > 1:
        key.append(("sigma", "±σ, the spread of the shuffles"))
    if np.isfinite(result.interval).any() and (trials or not sigma):
        key.append(("interval", INTERVAL))
    if result.folds is not None:
        key.append(("fold", f"{result.folds.shape[1]} folds"))
    if result.uncertain.any():
        key.append(("uncertain", UNCERTAIN))
    if sigma or not shown:
        return key
    scale = text.named_scale(shown[0].scale, text.target_of(result))
    key.append(("trend", f"{scale}, from low values to high"))
    if any(effect.direction.startswith(HIGHEST) for effect in shown):
        key.append(("highest", "level with the highest prediction"))
    return key


def _trend(effect: Effect, tallest: float) -> Trend:
    """Return words, and where possible a sparkline, on how the prediction changes with a feature. A
    range of predictions of `tallest` fills the sparkline's height.
    """
    words = text.direction_of(effect)
    curves = effect.prediction[: effect.ordered]
    if words.startswith(HIGHEST):
        return Trend(words, highest=words.removeprefix(HIGHEST))
    rising = text.rising_class(effect)
    if rising is not None:
        heights = _heights(curves[:, rising], tallest)
        return Trend(words, heights, numbers.cell(effect.outputs[rising]))
    if effect.outputs or words.endswith("missing") or len(curves) < 2:
        return Trend(words)
    return Trend(words, _heights(curves[:, 0], tallest))


def _heights(curve: np.ndarray, tallest: float) -> tuple[float, ...]:
    """Convert predictions to a sparkline's heights from 0 to 1, centred on 0.5 and scaled so that a
    range of `tallest` fills the whole height.
    """
    middle = (curve.min() + curve.max()) / 2
    scale = max(tallest, float(np.ptp(curve))) or 1
    return tuple((0.5 + (curve - middle) / scale).tolist())
