"""What a result shows, in sentences that are true of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permgl.analysis.curves import FLAT, HIGHEST, MISSING, OTHER, PREDICTION, UNCLEAR, Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import Columns
from permgl.report.text import has_constant
from permgl.support.errors import printable
from permgl.support.text.numbers import apart, cell, digits_apart, duration, short
from permgl.support.text.phrases import listed

_CLOSE = 0.75  # of the leader's importance, from which the runner-up is close behind it
_NOTABLE_SHARE = 0.2  # of an effect, from which its interaction is worth a sentence


def conclusion(result: Evaluation, name: Callable[[int], str] | None = None) -> str:
    """One line on the leading feature. `name` spells a feature, given its position."""
    name = name or (lambda feature: printable(result.features[feature]))
    (top, *others), sizes = result.ranking.tolist(), result.mean - result.null
    if sizes[top] <= 0:
        return "No shuffle hurts this model" if result.labelled else "No shuffle moves this model"
    if result.uncertain[top]:
        return f"{name(top)} comes first, but is too uncertain to size"
    if result.indistinct[top]:
        return f"{name(top)} comes first, but that could be chance"
    if others and not _leads(result, top, others[0]):
        second = name(others[0])
        if np.isclose(sizes[others[0]], sizes[top], rtol=1e-3, atol=0):
            return f"{name(top)} and {second} are level"
        if sizes[others[0]] >= _CLOSE * sizes[top]:
            return f"{name(top)} comes first, with {second} close behind"
        return f"{name(top)} comes first, but not clearly ahead of {second}"
    if result.conditional:
        return f"{name(top)} adds most to what the other columns tell"
    return f"The model relies most on {name(top)}"


def _leads(result: Evaluation, top: int, second: int) -> bool:
    """Whether the gap between two features passes what their uncertainties allow together."""
    mean, (low, high) = result.mean, result.interval.T
    reaches = np.array([mean[top] - low[top], high[second] - mean[second]])
    # Without an interval, all that is known is how far the shuffles scatter.
    scatter = (
        2.5 * result.std[[top, second]] if result.repeats > 1 else mean[[top, second]] - result.null
    )
    return bool(mean[top] - mean[second] > np.hypot(*np.where(np.isnan(reaches), scatter, reaches)))


def findings(result: Evaluation) -> list[str]:
    """The sentences that follow the `conclusion`: its size, what else matters, and the score."""
    return [*_size(result), *_census(result), *_score(result)]


def _size(result: Evaluation) -> list[str]:
    top, label = int(result.ranking[0]), result.metric_label
    mean, (low, high) = result.mean[top], result.interval[top]
    if not mean > result.null:
        return []
    among = " among similar rows" * result.conditional
    digits = digits_apart(mean, result.null, mean)
    if result.ratio:
        change = f"multiplies the loss in {label} by {short(mean, mean, digits)}"
    elif result.labelled:
        before, after = apart(result.baseline, result.baseline - mean)
        change = f"lowers {label} by {short(mean)}, from {before} to {after}"
    else:
        change = f"gives a {label} of {short(mean)}"
    sentence = f"Shuffling {result.features[top]}{among} {change}."
    if np.isfinite(low + high):
        what = "factor" if result.ratio else "drop" if result.labelled else "change"
        ends = f"{short(low, mean, digits)} to {short(high, mean, digits)}"
        sentence += f" On new rows like these, expect a {what} of {ends} (95% interval)."
    return [printable(sentence)]


def _census(result: Evaluation) -> list[str]:
    """Every feature is counted once."""
    total, better = len(result.features), ~(result.matters | result.indistinct | result.uncertain)
    if total == 1:
        return []

    def names(chosen: np.ndarray) -> str:
        return listed([result.features[j] for j in result.ranking if chosen[j]])

    count, one = int(result.matters.sum()), result.matters.sum() == 1
    share = "All" if count == total else f"{count:,} of the"
    lines = [
        f"{share} {total:,} features {'matters' if one else 'matter'} beyond chance: "
        f"{names(result.matters)}."
        if count
        else f"None of the {total:,} features is shown to matter beyond chance."
    ]
    if count and result.indistinct.any():
        lines.append(f"The importance of {names(result.indistinct)} could be chance.")
    if result.uncertain.any():
        lines.append(
            f"These rows cannot tell how much the model relies on {names(result.uncertain)}."
        )
    if better.any():
        which = "any of " * bool(better.sum() > 1) + names(better)
        lines.append(f"The model does better on these rows when {which} is shuffled.")
    return lines


def _score(result: Evaluation) -> list[str]:
    if not result.labelled:
        return ["No true values were given, so this says what moves the model, not if it is right."]
    score = f"The model's {result.metric_label} on these rows is {short(result.baseline)}"
    guess = f", where a constant guess gets {short(result.constant, result.baseline)}"
    return [printable(f"{score}{guess * has_constant(result)}.")]


def effect_in_words(name: str, effect: Effect) -> str:
    """Which way a feature moves the prediction, and how much of that depends on other columns."""
    if effect.direction in (FLAT, UNCLEAR):
        course = f"On average, {name} has no clear effect on the {effect.scale}."
        more = " It moves some rows up and others down."
    else:
        course = _course(name, effect)
        more = f" About {effect.interaction:.0%} of its effect depends on other columns."
    return printable(course + more if effect.interaction > _NOTABLE_SHARE else course)


def _course(name: str, effect: Effect) -> str:
    output = int(np.ptp(effect.prediction, axis=0).argmax())
    curve, last = effect.prediction[:, output], effect.ordered - 1
    subject, reach = f"The average {effect.scale}", float(np.abs(curve).max())
    if effect.scale != PREDICTION:  # the estimate of a share can stray past its bounds
        curve = curve.clip(0, 1)
    if effect.outputs:
        own = cell(effect.outputs[output])
        scale = effect.scale.replace("each class", own)
        scale = f"prediction of output {own}" if effect.scale == PREDICTION else scale
        subject = f"{name} moves the average {scale} most. That"

    steady = effect.direction in ("rises", "falls")
    high, low = int(curve.argmax()), int(curve.argmin())
    # The chart names the category that is most clearly high, which a rare one may pass by chance.
    named = [HIGHEST + cell(own) for own in effect.values]
    high = named.index(effect.direction) if effect.direction in named else high
    one, other = (0, last) if steady else (high, low)

    def amount(point: int) -> str:
        return short(curve[point], reach, digits_apart(curve[one], curve[other], reach))

    def value(point: int) -> str:
        own, values = effect.values[point], effect.values
        if effect.kind == "date" and point <= last and (values[last] - values[0]).days > 30:
            return str(own.date())
        if effect.kind == "duration" and point <= last:
            return duration(own)
        if effect.kind == "number" and point <= last:
            both = max(one, other) <= last
            ends = (values[one], values[other]) if both else (values[0], values[last])
            return _rough(own, digits_apart(*ends))
        return {MISSING: "missing", OTHER: "a rare level"}.get(cell(own), cell(own))

    if steady:
        gap = f" Where {name} is missing, it is {amount(-1)}." * (effect.values[-1] == MISSING)
        return (
            f"{subject} {effect.direction} from {amount(0)} to {amount(last)} as {name} goes from "
            f"{value(0)} to {value(last)}.{gap}"
        )
    return (
        f"{subject} is highest ({amount(high)}) where {name} is {value(high)}, and lowest "
        f"({amount(low)}) where it is {value(low)}."
    )


def _rough(value: Any, digits: int) -> str:
    """A point of a curve, which stands for the values around it."""
    if not isinstance(value, float):
        return cell(value)
    words = short(value, None, digits)
    words = words if abs(value) >= 10_000 else words.replace(",", "")  # years
    return words.rstrip("0").rstrip(".") if "." in words and "e" not in words else words


def regions_in_words(name: str, regions: Columns) -> str:
    """Where a feature matters most and least. `regions` is a table of `Result.regions`."""
    rules, relative = regions["rule"], regions["relative"]
    if np.isnan(relative[0]):
        return printable(f"{name} matters most where {rules[0]}, and least where {rules[-1]}.")
    return printable(
        f"{name} matters most where {rules[0]} ({relative[0]:z.1f} times as much as over all "
        f"rows), and least where {rules[-1]} ({relative[-1]:z.1f} times)."
    )
