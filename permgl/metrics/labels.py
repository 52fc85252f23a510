"""Metrics of predicted labels: accuracy, and those that are computed from a confusion matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import Responses

_STEP = 1e-7  # of the total weight, by which a count is moved to find a formula's slope

# Takes three arrays of shape (trials, labels) and returns the trials' scores. For each label they
# hold the weight of its correct predictions (hits), of all its predictions, and of its true rows.
Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Accuracy(RowMetric):
    """The weighted share of rows whose label is predicted correctly."""

    bounded = True

    def losses(self, responses: Responses) -> np.ndarray:
        return self.truth.predicted_codes(responses) != self.truth.codes

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        if self.weight is not None:
            return super().evaluate(responses)
        losses = self.losses(responses)
        rows = losses.shape[1]
        right = [rows - np.count_nonzero(trial) for trial in losses]
        return np.array(right) / rows, losses


class AllRight(Accuracy):
    """Accuracy for several outputs, where a row counts as correct only if all its labels are."""

    def losses(self, responses: Responses) -> np.ndarray:
        wrong = self.truth.predicted(responses) != self.truth.y
        return np.asarray(wrong.any(axis=2))


class Confusion(RowMetric):
    """A metric that is a formula of the confusion matrix's diagonal and margins, such as F1."""

    own_losses = False
    bounded = True
    needs_contrast = True

    def __init__(self, truth: Truth, formula: Formula, best: float | None = 1.0) -> None:
        super().__init__(truth)
        self._formula = formula
        self.best = best

    def scores(self, responses: Responses) -> np.ndarray:
        return self._formula(*self._counts(responses))

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """Return each shuffle's score, and each row's pseudo-value: the overall loss plus the
        row's influence on it, from which confidence intervals are computed.

        A row adds to the true rows of its class, to the predictions of its predicted label and, if
        those agree, to the hits. Its influence is the sum of the formula's slopes in those counts.
        """
        truth = self.truth
        counts = self._counts(responses)
        scores = self._formula(*counts)
        slopes = self._slopes(counts, scores)
        predicted = truth.predicted_codes(responses)
        losses = np.empty(predicted.shape)
        wrong_cells = 2 * truth.codes.astype(np.intp)
        for trial, said in enumerate(predicted):
            of_hit, of_said, of_class = slopes[..., trial]
            loss = (self.best or 0) - scores[trial]
            # Each class has two cells: one for its wrong rows, and one for its correct rows.
            by_cell = loss - np.column_stack([of_class, of_class + of_hit]).ravel()
            cells = wrong_cells + (said == truth.codes)
            np.subtract(by_cell[cells], of_said[said], out=losses[trial])
        return scores, losses

    def _slopes(self, counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the metric's derivative with respect to each label's share of correct predictions,
        of predictions and of true rows, by finite differences, as (3, labels, shuffles).

        `counts` holds those three totals, (3, shuffles, labels), and `scores` the metric's value at
        them.
        """
        labels = counts.shape[-1]
        step = _STEP * self.truth.support.sum()
        steps = step * np.eye(3 * labels).reshape(-1, 3, 1, labels).swapaxes(0, 1)
        moved_counts = (counts[:, None] + steps).reshape(3, -1, labels)
        moved_scores = self._formula(*moved_counts).reshape(3, labels, -1)
        return (moved_scores - scores) / _STEP

    def _counts(self, responses: Responses) -> np.ndarray:
        """Return each label's total weight of correct predictions, of predictions and of true rows
        in each shuffle of the model's outputs `responses`, as (3, shuffles, labels + 1).

        The extra label is for predictions of an unknown one.
        """
        truth = self.truth
        count = len(truth.labels) + 1
        predicted = truth.predicted_codes(responses).astype(np.min_scalar_type(2 * count))
        cells = 2 * predicted + (predicted == truth.codes)
        sums = np.array([np.bincount(trial, truth.weight, 2 * count) for trial in cells], float)
        misses = sums[:, ::2]
        hits = sums[:, 1::2]
        support = np.broadcast_to(np.append(truth.support, 0), hits.shape)
        return np.stack([hits, hits + misses, support])


def _share(part: np.ndarray, whole: np.ndarray, undefined: float = 0.0) -> np.ndarray:
    """Return `part / whole`, with the value `undefined` where `whole` is zero."""
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole != 0)


# Unlike other formulas, these give a rate for each label.
RATES: dict[str, Formula] = {
    "precision": lambda hits, predicted, support: _share(hits, predicted),
    "recall": lambda hits, predicted, support: _share(hits, support),
    "f1": lambda hits, predicted, support: _share(2 * hits, predicted + support),
    "jaccard": lambda hits, predicted, support: _share(hits, predicted + support - hits),
}


def _averaged(
    rate: Formula, average: str | int, hits: np.ndarray, predicted: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """Return `rate(hits, predicted, support)`, such as precision, for each shuffle: its "micro",
    "macro" or "weighted" `average` over the labels, or for an integer its value for that label.

    The arrays, (shuffles, labels), count each label's correct predictions, predictions and true
    rows.
    """
    if average == "micro":
        return rate(hits.sum(axis=1), predicted.sum(axis=1), support.sum(axis=1))
    rates = rate(hits, predicted, support)
    if isinstance(average, int):
        return rates[:, average]
    occurs = predicted + support > 0
    weights = support if average == "weighted" else occurs
    return (rates * weights).sum(axis=1) / weights.sum(axis=1)


def _balanced_accuracy(hits: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Return the mean recall over the classes that occur, for each shuffle. The arrays, (shuffles,
    labels), count each label's correct predictions, predictions and true rows.
    """
    return _share(hits, support).sum(axis=1) / np.count_nonzero(support, axis=1)


def _matthews(hits: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Return the Matthews correlation coefficient for each shuffle. The arrays, (shuffles, labels),
    count each label's correct predictions, predictions and true rows.
    """

    def variance(counts: np.ndarray) -> np.ndarray:
        others = counts.sum(axis=1)[:, None] - counts
        return (counts * others).sum(axis=1)

    covariance = hits.sum(axis=1) * support.sum(axis=1) - (predicted * support).sum(axis=1)
    return _share(covariance, np.sqrt(variance(predicted) * variance(support)))


def _likelihood_ratio(
    positive: int, said: int, hits: np.ndarray, predicted: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """Return a binary classifier's likelihood ratio in each shuffle: LR+ if `said` equals
    `positive`, and otherwise minus LR−, so that larger is better. `positive` is the index, 0 or 1,
    of the positive class, and `said` that of the predicted label in question.

    The arrays, (shuffles, labels), count each label's correct predictions, predictions and true
    rows.
    """
    rightly = hits[:, said] * support[:, 1 - said]
    wrongly = (predicted - hits)[:, said] * support[:, said]
    if said == positive:
        return _share(rightly, wrongly, 1.0)
    return -_share(wrongly, rightly, 1.0)


def build(name: str, truth: Truth) -> Metric | None:
    """Return the vectorised metric of predicted labels for a scikit-learn scorer's `name`, such as
    "f1_macro", or None if there is none or it does not suit the target `truth`.
    """
    if name == "accuracy":
        return Accuracy(truth)
    if name == "balanced_accuracy":
        return Confusion(truth, _balanced_accuracy)
    if name == "matthews_corrcoef":
        return Confusion(truth, _matthews)
    rate, _, average = name.partition("_")
    if average == "macro" and truth.weight is not None and not truth.weight.all():
        return None  # scikit-learn averages over classes that have rows but no weight
    if rate in RATES and average in ("macro", "micro", "weighted"):
        return Confusion(truth, partial(_averaged, RATES[rate], average))
    positive = truth.positive_code
    if positive is None:
        return None
    if name in RATES:
        return Confusion(truth, partial(_averaged, RATES[name], positive))
    if name == "positive_likelihood_ratio":
        return Confusion(truth, partial(_likelihood_ratio, positive, positive), best=None)
    if name == "neg_negative_likelihood_ratio":
        return Confusion(truth, partial(_likelihood_ratio, positive, 1 - positive), best=0.0)
    return None
