"""Says what a result shows, in sentences that need no statistics."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from permgl.analysis.curves import FLAT, HIGHEST, MISSING, OTHER, PREDICTION, UNCLEAR, Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.explanations import Explanation
from permgl.analysis.importances import HARMS, HELPS, UNUSED, Columns
from permgl.analysis.pairs import Pairs
from permgl.report.text import (
    has_constant,
    largest_size,
    named_scale,
    names_of,
    output_name,
    target_of,
)
from permgl.study.study import Study
from permgl.support.errors import printable
from permgl.support.text.numbers import apart, cell, digits_apart, duration, short
from permgl.support.text.phrases import listed, name_and_sign

_CLOSE = 0.75  # of the leader's importance, from which the runner-up is close behind it
_NOTABLE_SHARE = 0.2  # of an effect, from which its interaction is worth a sentence
_NOTABLE_MOVE = 0.2  # of the largest move, from which an unclear feature's is worth a sentence
NO_EVIDENCE = "the model uses it, but these rows do not show whether that helps"


# The findings


def conclusion(result: Evaluation, name: Callable[[int], str] | None = None) -> str:
    """Return a result's headline, such as "The model relies most on age".

    `name` maps a feature's position to the text that stands for it, by default its own name.
    """
    name = name or (lambda feature: printable(result.features[feature]))
    first, *others = result.ranking.tolist()
    sizes = result.mean - result.null
    if not result.used:
        return "No shuffle moves this model"
    if not result.leading:
        if sizes[first] > 0 and result.withheld[first]:
            return f"{name(first)} comes first, but could not be tested"
        return "No feature is shown to help this model"
    if result.leading[0] != first:
        return f"Of the features shown to help, {name(result.leading[0])} matters most"

    rivals = [other for other in others if not result.doubts[other]]
    if rivals and not _is_clearly_ahead(result, first, rivals[0]):
        second = rivals[0]
        if np.isclose(sizes[second], sizes[first], rtol=1e-3, atol=0):
            return f"{name(first)} and {name(second)} matter equally"
        if sizes[second] >= _CLOSE * sizes[first]:
            return f"{name(first)} comes first, with {name(second)} close behind"
        return f"{name(first)} comes first, but not clearly ahead of {name(second)}"
    if result.conditional:
        return f"{name(first)} adds most to what the other columns tell"
    return f"The model relies most on {name(first)}"


def _is_clearly_ahead(result: Evaluation, first: int, second: int) -> bool:
    """Decide whether the importance of the feature at position `first` exceeds that of `second` by
    more than their two margins of error, added in quadrature.
    """
    mean = result.mean
    both = [first, second]
    margins = np.array(
        [mean[first] - result.interval[first, 0], result.interval[second, 1] - mean[second]]
    )
    # Without an interval, all that is known is how far the shuffles scatter.
    scatter = 2.5 * result.std[both] if result.repeats > 1 else mean[both] - result.null
    margins = np.where(np.isnan(margins), scatter, margins)
    return bool(mean[first] - mean[second] > np.hypot(*margins))


def task_in_words(result: Evaluation) -> str:
    """Return a sentence on what the model predicts."""
    if not result.labelled:
        return "No true values were given, so this shows what moves the model, not if it is right."
    target = target_of(result) or "the target"
    if result.positive is not None:
        return printable(f"The model predicts whether {target} = {cell(result.positive)}.")
    return printable(f"The model predicts {target}.")


def score_in_words(result: Evaluation, brief: bool = False) -> str:
    """Return a sentence on how well the model predicts, or "" if no true values were given.

    Unless `brief` is set, an R² is followed by the root mean squared error, if that can be
    computed.
    """
    if not result.labelled:
        return ""
    target = target_of(result) or "the target"
    score = result.baseline
    guess = result.constant if has_constant(result) else None
    errors = _typical_errors(result, score, result.constant)

    if result.metric == "r2":
        words = f"It accounts for {_percent(score)} of the variation in {target}"
        if score <= 0:
            words = f"It does no better than always guessing the average {target}"
        words += f" (R² {short(score)})."
        if errors and not brief:
            [error] = _rounded_off(errors[0])
            words += f" Its typical error is about {error} (root mean squared error)."
    elif errors:
        words = f"Its typical error is {short(errors[0])} (root mean squared error)"
        if guess is not None:
            words += f", where a constant guess gets {short(errors[1])}"
        words += "."
    elif result.metric == "roc_auc" and result.positive is not None:
        words = (
            f"Given one row where {target} = {cell(result.positive)} and one where it is not, it "
            f"rates the first higher {_percent(score)} of the time (ROC AUC {short(score)}; "
            "guessing gets 0.5)."
        )
    elif result.metric == "accuracy":
        words = f"It gets {_percent(score)} of the rows right (accuracy)"
        if guess is not None:
            words += f", where always giving the commonest answer gets {_percent(guess)}"
        words += "."
    else:
        label, sign = name_and_sign(result.metric_label)
        words = f"Its {label} is {short(sign * score)}"
        if guess is not None:
            words += f", where a constant guess gets {short(sign * guess)}"
        words += ". Lower is better." if sign < 0 else ". Higher is better."
    return printable(words)


def size_in_words(result: Evaluation, feature: int) -> str:
    """Return a sentence or two on how far shuffling the feature at position `feature` changes the
    model's score, with the 95% interval of that change.
    """
    mean = float(result.mean[feature])
    label, sign = name_and_sign(result.metric_label)
    digits = digits_apart(mean, result.null, mean)
    amount = short(mean, mean, digits)
    errors = None
    if result.ratio:
        change = f"multiplies the loss in {label} by {amount}"
    elif result.labelled:
        before, after = apart(sign * result.baseline, sign * (result.baseline - mean))
        change = (
            f"{'raises' if sign < 0 else 'lowers'} {label} from {before} to {after}, by {amount}"
        )
        errors = _typical_errors(result, result.baseline, result.baseline - mean)
    else:
        change = f"gives a {label} of {amount}"
    low, high = result.interval[feature]
    if np.isfinite(low + high):
        change += f" (95% interval: {short(low, mean, digits)} to {short(high, mean, digits)})"
    if errors:
        before, after = _rounded_off(*errors)
        change = f"raises the typical error from about {before} to {after}. That {change}"
    among = " among similar rows" if result.conditional else ""
    return printable(f"Shuffling {result.features[feature]}{among} {change}.")


def order_in_words(result: Evaluation) -> str:
    """Return a sentence on whether the top feature is clearly ahead of the others that help the
    model, naming any whose gap to it may be chance. Return "" if fewer than two help.
    """
    if len(result.leading) < 2:
        return ""
    first, *others = result.leading
    rivals = [other for other in others if not _is_clearly_ahead(result, first, other)]
    name = printable(result.features[first])
    if not rivals:
        return f"{name} is clearly ahead of every other feature that helps."
    return f"The lead of {name} over {names_of(result, rivals)} is small enough to be chance."


def verdicts_in_words(result: Evaluation) -> list[str]:
    """Return sentences that say which features help the model, harm it, are unclear or unused."""
    total = len(result.features)
    ranking = result.ranking

    def those(chosen: np.ndarray) -> list[int]:
        return ranking[chosen[ranking]].tolist()

    lines = []
    helping = result.leading
    if helping and total > 1:
        share = "All" if len(helping) == total else f"{len(helping):,} of the"
        verb = "clearly help" if result.labelled else "move"
        if len(helping) == 1:
            verb += "s"
        lines.append(f"{share} {total:,} features {verb} the model: {names_of(result, helping)}.")
    harmful = those(result.verdicts == HARMS)
    if harmful:
        lines.append(f"The model is harmed by {names_of(result, harmful)}: shuffles improve it.")
    for reason, features in unclear_by_reason(result, _notable(result)).items():
        lines.append(
            f"Whether the model is helped by {names_of(result, features)} is unclear: {reason}."
        )
    unclear = _other_unclear(result)
    if unclear:
        lines.append(_unclear_in_words(result, unclear))
    unused = those(result.verdicts == UNUSED)
    if unused:
        lines.append(f"Unused, as no shuffle changed a prediction: {names_of(result, unused)}.")
    return lines


def unclear_by_reason(result: Evaluation, features: Sequence[int]) -> dict[str, list[int]]:
    """Return {reason: positions} for those of the `features` (positions) whose verdict "unclear"
    needs explaining.

    A reason is a clause. It says that no test was possible, or that the 95% interval leaves out
    zero although the test finds that this could be luck.
    """
    tested = len(result.used)
    luck = f"with {tested:,} features tested, that could be luck"
    if tested == 1:
        luck = "only by what could be luck"
    is_unclear = result.indistinct & (result.verdicts != UNUSED)
    found: dict[str, list[int]] = {}
    for feature in features:
        low, high = result.interval[feature]
        if result.doubts[feature]:
            reason = f"no test is possible, as {result.doubts[feature]}"
        elif is_unclear[feature] and (low > result.null or high < result.null):
            reason = f"the 95% interval leaves out {result.null:g}, but {luck}"
        else:
            continue
        found.setdefault(reason, []).append(feature)
    return found


def reason_lines(result: Evaluation, features: Sequence[int]) -> list[str]:
    """Return footnotes for a table or chart of the `features` (positions), on why some that seem to
    matter have the verdict "unclear", and why some that help or harm have an interval that stops
    at zero.
    """
    reasons = unclear_by_reason(result, features).items()
    lines = [f"Unclear for {names_of(result, some)}: {reason}." for reason, some in reasons]
    stopped = [feature for feature in features if _stops_at_null(result, feature)]
    if stopped:
        lines.append(
            f"The interval stops at {result.null:g} for {names_of(result, stopped)}: a test shows "
            "the effect's direction, but its size is uncertain."
        )
    return lines


def _stops_at_null(result: Evaluation, feature: int) -> bool:
    """Return whether the feature at position `feature` clearly helps or harms although its 95%
    interval ends exactly at no effect (0, or 1 for a ratio), as when outliers leave its size open.
    """
    return result.verdicts[feature] in (HELPS, HARMS) and result.null in result.interval[feature]


def _notable(result: Evaluation) -> list[int]:
    """Return the positions of the features that deserve a sentence whatever their verdict: those
    whose shuffles move the predictions far, or whose importance is large but could not be tested.
    """
    moves = np.nan_to_num(result.sensitivity)
    is_notable = (moves > _NOTABLE_MOVE * moves.max()) | result.uncertain
    return [feature for feature in result.used if is_notable[feature]]


def _other_unclear(result: Evaluation) -> list[int]:
    """Return the positions of the features whose verdict is "unclear", except the prominent ones
    that get a sentence with a particular reason, such as that no test was possible. Those whose
    shuffles move the predictions most come first.
    """
    explained = set(chain.from_iterable(unclear_by_reason(result, _notable(result)).values()))
    is_unclear = result.indistinct
    features = [each for each in result.used if is_unclear[each] and each not in explained]
    moves = np.nan_to_num(result.sensitivity)
    return sorted(features, key=lambda feature: -moves[feature])


def _unclear_in_words(result: Evaluation, features: list[int]) -> str:
    """Say that the model uses the `features` (positions) to no clear benefit, and how far shuffling
    the first of them changes the predictions.
    """
    moves = np.nan_to_num(result.sensitivity)
    words = (
        f"The model uses {names_of(result, features)}, but these rows do not show whether that "
        "helps."
    )
    strongest = features[0]
    if moves[strongest] > _NOTABLE_MOVE * moves.max():
        words += (
            f" Shuffling {result.features[strongest]} moves the {moved_quantity(result)} by "
            f"{short(moves[strongest])} on average."
        )
    return printable(words)


def reason_for_verdict(result: Evaluation, feature: int) -> str:
    """Return a clause on why the feature at position `feature` has its verdict, such as "shuffling
    it clearly worsens the score" for "helps".
    """
    verdict = result.verdicts[feature]
    if verdict == UNUSED:
        return "no shuffle changed any prediction"
    if verdict == HELPS:
        return f"shuffling it clearly {'worsens the score' if result.labelled else 'moves rows'}"
    if verdict == HARMS:
        return "shuffling it clearly improves the score"
    return next(iter(unclear_by_reason(result, [feature])), NO_EVIDENCE)


def moved_quantity(result: Evaluation) -> str:
    """Return the name of the model's output that shuffles change, such as "prediction", to follow
    "the" in a sentence.
    """
    effect = result.effect_of(int(result.ranking[0]))
    if effect is not None and effect.scale == PREDICTION:
        return named_scale(effect.scale, target_of(result))
    if effect is not None and "probability" in effect.scale and not effect.outputs:
        return effect.scale
    if effect is not None and "probability" in effect.scale:
        return f"predicted probabilities of {target_of(result) or 'the classes'}"
    return "prediction"


def next_steps(result: Evaluation, uneven: Sequence[str] = ()) -> list[str]:
    """Return sentences of advice for the report's "What to do next", the most pressing first.

    `uneven` names the columns, such as sex, between whose groups of rows the model's performance
    differs.
    """
    steps = []
    if result.warnings:
        steps.append("Settle the warnings first, since they can change these findings.")
    if result.labelled and has_constant(result) and result.baseline <= result.constant:
        steps.append(
            "Find out why the model does not beat a constant guess. Until it does, what it relies "
            "on says little about the outcome."
        )
    if uneven:
        steps.append(
            f"Decide whether the gaps by {listed(uneven)} are acceptable for the model's use. This "
            "report measures them, and does not judge them."
        )
    if result.leading:
        steps.append(
            f"Check the data behind {names_of(result, result.leading[:3])}: the model needs it to "
            "be right, and to be known when the prediction is made."
        )
    harmful = [feature for feature in result.used if result.verdicts[feature] == HARMS]
    if harmful:
        steps.append(f"Fit the model again without {names_of(result, harmful[::-1])}, and compare.")
    notable = _notable(result)
    strong = [feature for feature in _other_unclear(result) if feature in notable]
    undecided = list(chain.from_iterable(unclear_by_reason(result, notable).values()))
    if (strong or undecided) and not result.leading:
        steps.append("Test on more rows, since these do not show that any feature helps.")
        return steps
    undecided = [feature for feature in undecided if not result.doubts[feature]]
    if undecided:
        steps.append(f"Test on more rows to reach a verdict on {names_of(result, undecided)}.")
    if strong:
        names = names_of(result, strong)
        steps.append(
            f"Decide whether the model should use {names}. The predictions depend on that, and "
            "these rows show no clear gain from it."
        )
    return steps


def _percent(share: float) -> str:
    """Write a share from 0 to 1 as a percentage, with one decimal only if it is under 10% or over
    90%: 0.5 gives "50%" and 0.987 gives "98.7%".
    """
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.0%}" if 0.1 <= share <= 0.9 or share == 1 else f"{share:.1%}"


def _rounded_off(*amounts: float) -> list[str]:
    """Write amounts rounded to three significant digits, so that 29,634 gives "29,600", or to more
    if different amounts would then look alike.
    """
    for digits in range(3, 13):
        rounded = [float(f"{amount:.{digits}g}") for amount in amounts]
        if len(set(rounded)) == len(set(amounts)):
            break
    return [short(amount, max(rounded), digits) for amount in rounded]


def _typical_errors(result: Evaluation, *scores: float) -> list[float] | None:
    """Convert R² or negated mean squared error `scores` to root mean squared errors. Return None
    for other metrics, or for R² unless a single, varying target is at hand.
    """
    if result.metric == "neg_mean_squared_error":
        return [math.sqrt(abs(score)) for score in scores]
    study = result.study
    if result.metric != "r2" or not isinstance(study, Study) or study.truth.y.ndim > 1:
        return None
    truth = study.truth
    mean = np.average(truth.y, weights=truth.weight)
    variance = float(np.average((truth.y - mean) ** 2, weights=truth.weight))
    if not variance > 0:
        return None
    return [math.sqrt(abs(1 - score) * variance) for score in scores]


# One feature, one pair and one row


def effect_in_words(name: str, effect: Effect, target: str = "", partner: str = "") -> str:
    """Return a caption for `effect`, the partial dependence curve of the feature `name`: which way
    the predicted `target` moves, and how much of that depends on other columns.

    `partner` is a clause such as "acts mostly together with age", or "" if none is known.
    """
    scale = named_scale(effect.scale, target)
    if effect.direction == FLAT:
        words = f"On average, {name} does not raise or lower the {scale}."
    elif effect.direction == UNCLEAR:
        words = f"{name} moves the {scale}, but in no clear direction."
    else:
        words = _Course(name, effect, scale).in_words()
    if effect.interaction > _NOTABLE_SHARE:
        words += f" About {effect.interaction:.0%} of this effect depends on other columns"
        words += f": {name} {partner}." if partner else "."
    return printable(words)


def partner_in_words(result: Evaluation, pairs: Pairs | None, feature: int) -> str:
    """Return a clause such as "acts mostly together with age", naming the feature that interacts
    most with the one at position `feature`, or "" if `pairs` names none.
    """
    partner = None if pairs is None else pairs.partner(feature)
    if pairs is None or partner is None:
        return ""
    name = printable(result.features[partner])
    if pairs.partner_share(feature) > 0.5:
        return f"acts mostly together with {name}"
    return f"acts together with several, above all with {name}"


def regions_in_words(name: str, regions: Columns) -> str:
    """Say in which rows a feature matters most and least, given a table of its importance in
    subsets of the rows, each defined by a rule.
    """
    rules = regions["rule"]
    relative = regions["relative"]
    if np.isnan(relative[0]):
        most = rules[np.argmax(regions["importance"])]
        least = rules[np.argmin(regions["importance"])]
        return printable(f"{name} matters most where {most}, and least where {least}.")
    return printable(
        f"{name} matters most where {rules[0]} ({relative[0]:z.1f} times as much as over all "
        f"rows), and least where {rules[-1]} ({relative[-1]:z.1f} times)."
    )


def explanation_in_words(explanation: Explanation, target: str = "") -> str:
    """Return sentences on one row's prediction of `target`: how it compares with a typical row's
    and with the true value, and which of the row's values contributes most.
    """
    start, end = apart(explanation.running[0], explanation.running[-1])
    scale = named_scale(explanation.running_scale, target)
    words = f"For row {explanation.row:,} the {scale} is {end}, against {start} for a typical row."
    if explanation.target is not None:
        words += f" The true value is {cell(explanation.target)}."
    largest = explanation.contributions[0]
    if largest:
        cause = explanation.features[0]
        if explanation.values[0]:
            cause += f" = {explanation.values[0]}"
        words += f" The largest part is {cause}, which {'raises' if largest > 0 else 'lowers'} it."
    return printable(words)


class _Course:
    """Writes a sentence on `effect`, the partial dependence curve of the feature `name`. It quotes
    two points: the curve's ends if it rises or falls, or else its high and its low. `scale` names
    what is predicted, such as "predicted price".
    """

    def __init__(self, name: str, effect: Effect, scale: str) -> None:
        self._name = name
        self._effect = effect
        self._scale = scale
        self._last = effect.ordered - 1
        self._output = int(np.ptp(effect.prediction, axis=0).argmax())
        self._curve = effect.prediction[:, self._output]
        if effect.scale != PREDICTION:  # the estimate of a share can stray past its bounds
            self._curve = self._curve.clip(0, 1)

        self._is_steady = effect.direction in ("rises", "falls")
        # The chart names the level that is most clearly high, which a rare one may pass by chance.
        named = [HIGHEST + cell(value) for value in effect.values]
        if self._is_steady:
            self._points = 0, self._last
        elif effect.direction in named:
            self._points = named.index(effect.direction), int(self._curve.argmin())
        else:
            self._points = int(self._curve.argmax()), int(self._curve.argmin())

    def in_words(self) -> str:
        """Return a sentence on a partial dependence curve, such as "The average prediction rises
        from 2.1 to 3.4 as age goes from 20 to 60."
        """
        name = self._name
        one, other = self._points
        if not self._is_steady:
            high = "highest" if self._curve[one] == self._curve.max() else "most clearly high"
            return (
                f"{self._subject()} is {high} ({self._amount(one)}) where {name} is "
                f"{self._value(one)}, and lowest ({self._amount(other)}) where it is "
                f"{self._value(other)}."
            )
        words = (
            f"{self._subject()} {self._effect.direction} from {self._amount(one)} to "
            f"{self._amount(other)} as {name} goes from {self._value(one)} to {self._value(other)}."
        )
        if self._effect.values[-1] == MISSING:
            words += f" Where {name} is missing, it is {self._amount(-1)}."
        return words

    def _subject(self) -> str:
        """Return the words that open the sentence on a partial dependence curve, such as "The
        average predicted price". Of several classes or outputs, they name the one that moves most.
        """
        effect = self._effect
        if not effect.outputs:
            return f"The average {self._scale}"
        scale = output_name(effect.scale, effect.outputs[self._output])
        return f"{self._name} moves the average {scale} most. That"

    def _amount(self, point: int) -> str:
        """Write the average prediction at index `point` of the partial dependence curve, with
        enough digits to tell apart the two predictions that the caption quotes.
        """
        like = largest_size(self._curve)
        one, other = self._curve[list(self._points)]
        return short(self._curve[point], like, digits_apart(one, other, like))

    def _value(self, point: int) -> str:
        """Write the feature's value (a number, date, duration or category) at index `point` of its
        partial dependence curve, for a caption.
        """
        values = self._effect.values
        value = values[point]
        kind = self._effect.kind if point <= self._last else "category"
        if kind == "date" and (values[self._last] - values[0]).days > 30:
            return str(value.date())
        if kind == "duration":
            return duration(value)
        if kind == "number":
            one, other = self._points if max(self._points) <= self._last else (0, self._last)
            return _rounded(value, digits_apart(values[one], values[other]))
        return {MISSING: "missing", OTHER: "a rare level"}.get(cell(value), cell(value))


def _rounded(value: Any, digits: int) -> str:
    """Write a feature's value for a caption: a float to about `digits` significant digits without
    trailing zeros, and anything else as a table cell would show it.
    """
    if not isinstance(value, float):
        return cell(value)
    words = short(value, None, digits)
    if abs(value) < 10_000:
        words = words.replace(",", "")  # it may be a year
    if "." in words and "e" not in words:
        words = words.rstrip("0").rstrip(".")
    return words
