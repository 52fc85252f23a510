"""Which rows count as missed in a trial: what the colours show."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from permgl.engine.evaluators.base import Responses
from permgl.metrics import Metric, RowMetric, Truth
from permgl.metrics.ranking import second_class_scores
from permgl.metrics.regression import MeanError, errors

_SAMPLED_ROWS = 1 << 20  # enough to place a threshold that is then rounded
_USUAL_ERRORS = 0.9  # the share of baseline errors that the regression threshold lets pass


@dataclass(frozen=True, eq=False)
class Misses:
    rule: str  # empty for a wrong label
    of: Callable[[Responses], np.ndarray]  # bool (trials, rows)
    margin: float = 0.0  # the log odds, or decision value, from which a row counts as flagged


class Missed(RowMetric):
    """The share of rows that are not missed."""

    def __init__(self, truth: Truth, misses: Misses) -> None:
        super().__init__(truth)
        self.name = self.label = "share not missed" if misses.rule else "accuracy"
        self._misses = misses

    def losses(self, responses: Responses) -> np.ndarray:
        return self._misses.of(responses)


def splitting_metric(metric: Metric, misses: Misses, classify: bool) -> RowMetric:
    """The metric itself if its drop is a mean over rows, else a stand-in whose drop is."""
    # AUC's terms compare a row with all others, so their mean over some rows is not their AUC.
    if isinstance(metric, RowMetric) and metric.linear and not metric.ranks:
        return metric
    if classify:
        return Missed(metric.truth, misses)
    squared = MeanError(metric.truth, np.square)
    squared.name, squared.label = "neg_mean_squared_error", "negative mean squared error"
    return squared


def method_for_misses(metric: Metric) -> str:
    """Misses are read from the first metric's responses, which costs no further predictions."""
    return metric.method or "predict"


def fix_misses(metric: Metric, baseline: Responses, classify: bool) -> Misses:
    """Settle the rule from the unshuffled responses, so that it is the same in every trial."""
    truth, method = metric.truth, method_for_misses(metric)
    if not classify:
        return _large_errors(truth, baseline)
    if truth.classes is None:
        return Misses("any label wrong", lambda r: _any_output(truth.predicted(r) != truth.y))
    if method == "predict":
        return Misses("", lambda r: truth.predicted_codes(r) != truth.codes)
    if len(truth.classes) == 2:
        return _wrong_side(truth, baseline, method, metric.ranks)
    if metric.ranks and method == "predict_proba":
        usual = np.maximum(baseline[method][0].mean(axis=0), np.finfo(float).tiny)
        rule = "another class's probability is further above its usual level"
        return Misses(rule, lambda r: (r[method] / usual).argmax(axis=-1) != truth.codes)
    return Misses("", lambda r: r[method].argmax(axis=-1) != truth.codes)


def _wrong_side(truth: Truth, baseline: Responses, method: str, ranks: bool) -> Misses:
    from scipy.special import logit

    second = truth.codes == 1
    rule, cut = "", 0.5 if method == "predict_proba" else 0.0
    if ranks:
        # With a rare class the model's own cut may flag no row at all, whatever is shuffled.
        scores = _thinned(second_class_scores(baseline, method)[0])
        usual = np.quantile(scores, 1 - second.mean(), method="lower")
        levels = np.unique(scores)
        # Halfway between two scores, so that rounding puts no row on the other side.
        below = max(0, min(int(levels.searchsorted(usual)), len(levels) - 2))
        cut = float(levels[below : below + 2].mean())
        rule = f"score on the wrong side of {cut:.3g}".replace(" -", " −")
    margin = float(logit(cut)) if method == "predict_proba" else cut
    return Misses(rule, lambda r: (second_class_scores(r, method) > cut) != second, margin)


def _large_errors(truth: Truth, baseline: Responses) -> Misses:
    """Each output has a threshold of its own, as their units may differ."""
    usual = np.quantile(_thinned(np.abs(errors(truth, baseline)[0])), _USUAL_ERRORS, axis=0)
    # A perfect model's errors are mere rounding, which must not decide the colours.
    least = 1e-3 * _thinned(truth.y).std(axis=0, dtype=float)
    limits = [float(f"{limit or 1e-9:.3g}") for limit in np.ravel(np.maximum(usual, least))]
    shown = [f"{limit:,.0f}" if 1e3 <= limit < 1e12 else f"{limit:g}" for limit in limits]
    rule = f"error above {shown[0] if len(shown) == 1 else 'the usual for any output'}"
    return Misses(rule, lambda r: _any_output(abs(errors(truth, r)) > limits))


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // _SAMPLED_ROWS]


def _any_output(wrong: np.ndarray) -> np.ndarray:
    return wrong if wrong.ndim == 2 else np.asarray(wrong.any(axis=2))
