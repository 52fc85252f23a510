"""Decides which predictions count as wrong ("missed"), for classifiers and regressors alike. The
window colours rows by this, and tables count the extra misses that a shuffle causes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from permgl.data.problem import Rows
from permgl.metrics.base import Metric, Truth
from permgl.metrics.ranking import second_class_scores
from permgl.metrics.regression import errors
from permgl.models.responses import PREDICT, PROBA, Responses
from permgl.support.parallel.threads import evenly
from permgl.support.text.numbers import short
from permgl.support.text.phrases import quoted

_SAMPLED_ROWS = 1 << 18  # enough to place a threshold
_USUAL_ERRORS = 0.9  # the share of baseline errors that the regression threshold lets pass
_MOST_BANDS = 20  # of the target, each with a threshold of its own
_FEWEST_BAND_ROWS = 50
_NOTICEABLE = 0.25  # of the predictions' standard deviation, where there is no target


@dataclass(frozen=True, eq=False)
class Misses:
    """A rule for which predictions count as wrong. `of(model outputs)` returns a mask of them,
    (shuffles, rows), and `rule` says it in words.
    """

    rule: str  # what counts as a miss; empty for a wrong label
    of: Callable[[Responses], np.ndarray]  # bool (trials, rows)
    margin: float = 0.0  # the log odds, or decision value, that it cuts at; 0 is the model's own


def miss_methods(metric: Metric) -> set[str]:
    """Return the names of the model methods needed to mark predictions as wrong: `predict`, and the
    one that `metric` scores.
    """
    return {PREDICT, metric.method or PREDICT}


def miss_rule(
    metric: Metric,
    truth: Truth,
    baseline: Responses,
    rows: Rows,
    fixed_cut: bool = False,
    representative: np.ndarray | None = None,
) -> Misses:
    """Return the rule for which predictions count as wrong: a wrong label, an unusually large error
    or, if the input `rows` have no target, a change from the unshuffled outputs `baseline`.

    If a classifier hardly ever predicts some class, and `metric` reads its scores, then a threshold
    on those scores replaces its labels. `fixed_cut` keeps that threshold the same in every shuffle,
    so that it can be drawn. `representative` picks the rows on which to set it, where rare classes
    were oversampled.
    """
    labelled = rows.labelled
    fair = slice(None) if representative is None else representative
    if rows.task != "classification":
        return _large_errors(truth, baseline) if labelled else _large_moves(truth)
    if truth.classes is None:
        return Misses("any label wrong", lambda r: _any_output(truth.predicted(r) != truth.y))
    reads_scores = labelled and metric.method != PREDICT and metric.method in baseline
    if reads_scores and _ignores_a_class(truth, baseline):
        if len(truth.classes) == 2:
            fixed_on = baseline if fixed_cut else None
            return _wrong_side(truth, str(metric.method), fixed_on, fair)
        if metric.method == PROBA:
            usual = np.maximum(baseline[PROBA][0, fair].mean(axis=0), np.finfo(float).tiny)
            rule = "another class's probability is further above its usual level"
            return Misses(rule, lambda r: (r[PROBA] / usual).argmax(axis=-1) != truth.codes)
    rule = "" if labelled else "the label changes"
    return Misses(rule, lambda r: truth.predicted_codes(r) != truth.codes)


def _ignores_a_class(truth: Truth, baseline: Responses) -> bool:
    """Decide whether the model predicts some class less than half as often as it truly occurs, as
    is common with a rare class. `baseline` holds the model's outputs for the unshuffled rows, and
    `truth` the true labels.
    """
    count = len(truth.labels) + 1
    said = np.bincount(_thinned(truth.predicted_codes(baseline)[0]), minlength=count)
    occurring = np.bincount(_thinned(truth.codes), minlength=count)
    return bool((said < occurring / 2).any())


def _wrong_side(
    truth: Truth, method: str, baseline: Responses | None, fair: np.ndarray | slice
) -> Misses:
    """Return a rule for which of a binary classifier's predictions count as wrong: those whose
    score, from the model's `method`, is on the wrong side of a threshold. The threshold flags as
    many rows as truly are of the second class, among the rows at positions `fair`.

    Given the unshuffled outputs `baseline`, the threshold is set once from them, so that it can be
    drawn. With None it is set anew in each shuffle, since a shuffle that only narrows the scores
    would otherwise seem to correct rows.
    """
    from scipy.special import logit

    second = truth.codes == 1
    share = second[fair].mean()
    drawn = None
    if baseline is not None:
        drawn = _cut(second_class_scores(baseline, method)[0, fair], share)

    def missed(responses: Responses) -> np.ndarray:
        scores = second_class_scores(responses, method)
        cuts = [_cut(each[fair], share) for each in scores] if drawn is None else [drawn]
        return np.asarray((scores > np.array(cuts)[:, None]) != second)

    rare = quoted(truth.labels.tolist()[1 if share < 0.5 else 0])
    percent = 100 * min(share, 1 - share)
    rule = f"a missed {rare} or a false alarm, with the {percent:.2g}% likeliest rows flagged"
    if drawn is None:
        return Misses(rule, missed)
    return Misses(rule, missed, float(logit(drawn)) if method == PROBA else drawn)


def _cut(scores: np.ndarray, share: float) -> float:
    """Return a threshold that about the fraction `share` of the `scores` exceed. It lies midway
    between two scores, so that rounding moves none across it.
    """
    ordered = np.sort(_thinned(scores))
    usual = ordered[int((1 - share) * (len(ordered) - 1))]
    above = ordered.searchsorted(usual, "right")
    if above == len(ordered):  # the highest scores tie, and must be flagged all together
        above = max(1, ordered.searchsorted(usual))
    return float(ordered[above - 1 : above + 1].mean(dtype=float))


def _large_errors(truth: Truth, baseline: Responses) -> Misses:
    """Return a regression rule that marks a prediction as wrong if its absolute error exceeds that
    of 90% of the unshuffled predictions `baseline` for rows with a similar target.

    Errors often grow with the target, so each band of it has a threshold of its own.
    """
    y = truth.y.reshape(len(truth.y), -1)
    sizes = np.abs(_thinned(errors(truth, baseline)[0])).reshape(-1, y.shape[1])
    limits = np.empty(y.shape, np.float64)
    for output, (values, own) in enumerate(zip(_thinned(y).T, sizes.T, strict=True)):
        bands = int(np.clip(len(values) // _FEWEST_BAND_ROWS, 1, _MOST_BANDS))
        edges = np.unique(np.quantile(values, np.arange(1, bands) / bands, method="lower"))
        edges = edges[edges < values.max()]
        band = edges.searchsorted(values)
        usual = [np.quantile(own[band == each], _USUAL_ERRORS) for each in range(len(edges) + 1)]
        # A perfect model's errors are mere rounding, which must not decide the colours.
        least = 1e-3 * values.std(dtype=float) or 1e-9
        limits[:, output] = np.maximum(usual, least)[edges.searchsorted(y[:, output])]
    rule = f"error above that of {_USUAL_ERRORS:.0%} of unshuffled rows with a similar target"
    return Misses(rule, _beyond(truth, limits.reshape(truth.y.shape)))


def _large_moves(truth: Truth) -> Misses:
    """Return the rule for which of a regressor's predictions count as wrong when there is no
    target: those that a shuffle moves by over a quarter of the predictions' standard deviation.
    `truth.y` holds the unshuffled predictions.
    """
    limits = _NOTICEABLE * _thinned(truth.y).std(axis=0, dtype=float)
    amount = short(float(limits)) if truth.y.ndim == 1 else "a quarter of a standard deviation"
    return Misses(f"prediction moves by over {amount}", _beyond(truth, limits))


def _beyond(truth: Truth, limits: np.ndarray) -> Callable[[Responses], np.ndarray]:
    """Return a function from the model's outputs to a mask, (shuffles, rows), of the rows whose
    absolute error against `truth` exceeds their entry in `limits` in any output.
    """
    return lambda responses: _any_output(np.abs(errors(truth, responses)) > limits)


def _thinned(values: np.ndarray) -> np.ndarray:
    """Return at most about 260,000 evenly spaced rows of an array, which is enough to estimate a
    quantile.
    """
    if len(values) <= _SAMPLED_ROWS:
        return values
    return values[evenly(len(values), _SAMPLED_ROWS)]


def _any_output(wrong: np.ndarray) -> np.ndarray:
    """Reduce the mask `wrong`, (shuffles, rows, outputs), to (shuffles, rows): True where any
    output is wrong. A mask with no axis of outputs is returned as it is.
    """
    return wrong if wrong.ndim == 2 else np.asarray(wrong.any(axis=2))
