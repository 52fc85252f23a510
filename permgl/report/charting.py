"""From a result to the chart's bars and words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from permgl.analysis.curves import FLAT, HIGHEST, PREDICTION, UNCLEAR, Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import MOST_EFFECTS, Early
from permgl.data.remarks import in_plain_words, most_serious_first
from permgl.report.chart import draw
from permgl.report.chart.bars import INTERVAL, UNCERTAIN, Bar, Chart, Symbol, Trend
from permgl.report.chart.draw import WIDTH
from permgl.report.text import has_constant, kind_of
from permgl.support.text import numbers
from permgl.support.text.phrases import counted


def bar(result: Evaluation, feature: int, effect: Effect | None = None) -> Bar:
    """A feature with all its trials landed."""
    low, high = result.interval[feature].tolist()
    return Bar(
        result.features[feature],
        tuple(result.drops[feature].tolist()),
        result.repeats,
        (low, high) if np.isfinite(low + high) else None,
        bool(result.indistinct[feature]),
        bool(result.uncertain[feature]),
        result.withheld[feature] if result.withheld else "",
        () if result.folds is None else tuple(result.folds[feature].tolist()),
        _trend(effect) if effect else None,
        result.members[feature],
    )


def effects(result: Evaluation) -> dict[int, Effect]:
    """Those of the features that matter, by position."""
    found = {feature: result.effect_of(feature) for feature in result.leading[:MOST_EFFECTS]}
    return {feature: effect for feature, effect in found.items() if effect}


def span(*arrays: ArrayLike) -> tuple[float, float]:
    """The least and the greatest finite value."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def largest(means: ArrayLike) -> float:
    """The greatest finite size."""
    return max(map(abs, span(means)))


def fact_line(facts: Iterable[str]) -> str:
    """No-break spaces keep each fact on one line."""
    return " · ".join(fact.replace(" ", "\N{NO-BREAK SPACE}") for fact in facts if fact)


def chart(
    result: Evaluation,
    trials: bool = False,
    shown: Iterable[Effect] = (),
    rows: str = "",
    before: float | None = None,
    features: list[int] | slice = slice(None),
) -> Chart:
    """A result's chart with no bars yet. `shown` are the effects that its bars will have.

    `rows` says which rows were scored, and `before` is an earlier result's baseline. The axis
    is for the `features` at some positions.
    """
    facts = []
    if result.labelled:
        now, was = numbers.short(result.baseline), before is not None and numbers.short(before)
        facts.append(f"baseline {now}" + (f" (was {was})" if was and was != now else ""))
    if has_constant(result):
        like = max(abs(result.baseline), abs(result.constant))
        facts.append(f"constant guess {numbers.short(result.constant, like)}")
    if result.positive is not None:
        facts.append(f"positive class {result.positive}")
    facts += [rows or f"{result.rows:,} rows", f"K = {result.repeats}", f"seed {result.seed}"]
    needed = [result.mean, result.interval, *([] if result.folds is None else [result.folds])]
    if trials:
        needed += [result.drops, result.mean - result.std, result.mean + result.std]
    return Chart(
        f"{kind_of(result)}: {result.measure}",
        fact_line(facts),
        (),
        span(*(values[features] for values in needed)),
        result.null,
        largest(result.mean[features]),
        key=_key(result, trials, list(shown)),
        warnings=tuple(map(in_plain_words, most_serious_first(result.warnings))),
        trials=trials,
    )


def so_far(features: Sequence[Early], status: str) -> Chart:
    """The features that a run has finished, the largest first. Their intervals come at its end."""
    bars = [Bar(each.name, tuple(each.drops.tolist()), len(each.drops)) for each in features]
    bars.sort(key=lambda bar: -bar.mean)
    _, _, metric, ratio = features[0]
    heading = f"{'Loss ratio' if ratio else 'Importance'} so far, by {metric}"
    facts = fact_line([f"{counted(len(bars), 'feature')} done", status])
    return Chart(heading, facts, tuple(bars), null=float(ratio))


def stretch(whole: Chart, active: int | None, first: int, count: int) -> Chart:
    """Some of a chart's bars, on an axis that fits them and those before.

    The wild values of a list's smallest segments then squash no bar until they come into view.
    """
    seen = whole.bars[: first + count]
    means = [bar.mean for bar in seen]
    return replace(
        whole,
        bars=tuple(replace(bar, active=at == active) for at, bar in enumerate(seen[first:], first)),
        span=span(means, [end for bar in seen for end in bar.interval or ()]),
        largest=largest(means),
        names=whole.all_names,
        first=first,
    )


def result_svg(result: Evaluation, most: int = 20, trials: bool = False) -> str:
    """The finished chart of the `most` most important features.

    `trials` adds a dot for each trial, ±σ and the standard error.
    """
    features, rest = result.ranking[:most].tolist(), len(result.features) - most
    matters = result.matters
    found = {j: result.effect_of(j) for j in features[:MOST_EFFECTS] if matters[j]}
    finished = replace(
        chart(result, trials, filter(None, found.values())),
        bars=tuple(bar(result, feature, found.get(feature)) for feature in features),
        footer=f"and {rest:,} more, none of them larger" if rest > 0 else "",
    )
    return draw.render(finished, WIDTH, draw.natural_height(finished, WIDTH), tips=True)


def _key(result: Evaluation, trials: bool, shown: list[Effect]) -> tuple[tuple[Symbol, str], ...]:
    spread, bounded = trials and result.repeats > 1, np.isfinite(result.interval).all(axis=1)
    folds = 0 if result.folds is None else result.folds.shape[1]
    entries: list[tuple[Symbol, str, object]] = [
        ("trial", "trial", spread),
        ("sigma", "±σ", spread),
        ("error", "± standard error", spread),
        ("interval", INTERVAL, bounded.any()),
        ("none", "* no interval", (~bounded & ~result.indistinct & ~result.uncertain).any()),
        ("fold", f"{folds} folds", folds),
        ("chance", "could be chance", result.indistinct.any()),
        ("uncertain", UNCERTAIN, result.uncertain.any()),
        ("trend", f"effect on the {shown[0].scale}" if shown else "", shown),
        ("highest", "highest category", any(each.direction.startswith(HIGHEST) for each in shown)),
    ]
    return tuple((symbol, words) for symbol, words, needed in entries if needed)


def _trend(effect: Effect) -> Trend:
    words, curve = effect.direction, effect.prediction[: effect.ordered]
    if words.startswith(HIGHEST):
        return Trend(words, highest=words.removeprefix(HIGHEST))
    # A sparkline fills its height, so it would make a shape out of a flat curve's noise.
    if words in (FLAT, UNCLEAR) or words.endswith("missing") or len(curve) < 2:
        return Trend(words)
    if not effect.outputs:
        return Trend(words, _to_unit(curve[:, 0]))
    gains = curve[-1] - curve[0]
    if effect.scale == PREDICTION or gains.max() < 0.5 * np.ptp(curve, axis=0).max():
        return Trend(words)
    gainer = str(effect.outputs[gains.argmax()])
    return Trend(f"rises most for {gainer}", _to_unit(curve[:, gains.argmax()]), gainer)


def _to_unit(curve: np.ndarray) -> tuple[float, ...]:
    return tuple(((curve - curve.min()) / (np.ptp(curve) or 1)).tolist())
