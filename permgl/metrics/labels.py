"""Metrics of predicted labels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import Responses

_STEP = 1e-7  # of the total weight, by which a count is moved to find a formula's slope


class Accuracy(RowMetric):
    bounded = True

    def losses(self, responses: Responses) -> np.ndarray:
        return self.truth.predicted_codes(responses) != self.truth.codes

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        if self.weight is not None:
            return super().evaluate(responses)
        losses = self.losses(responses)
        rows = losses.shape[1]
        return np.array([rows - np.count_nonzero(trial) for trial in losses]) / rows, losses


class AllRight(Accuracy):
    """With several outputs, a row is right only if all its labels are."""

    def losses(self, responses: Responses) -> np.ndarray:
        return np.asarray((self.truth.predicted(responses) != self.truth.y).any(axis=2))


# From (..., labels) weights of hits, of predictions and of true rows, to the (...) scores.
Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Confusion(RowMetric):
    """Any metric of the confusion matrix's diagonal and margins."""

    own_losses = False
    bounded = needs_contrast = True

    def __init__(self, truth: Truth, formula: Formula, best: float | None = 1.0) -> None:
        super().__init__(truth)
        self._formula, self.best = formula, best

    def scores(self, responses: Responses) -> np.ndarray:
        return self._formula(*self._counts(responses))

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """A row adds to its class's support, to its label's predictions and, if right, to hits."""
        counts, truth = self._counts(responses), self.truth
        scores, predicted = self._formula(*counts), truth.predicted_codes(responses)
        labels, step = counts.shape[-1], _STEP * truth.support.sum()
        steps = step * np.eye(3 * labels).reshape(-1, 3, 1, labels).swapaxes(0, 1)
        moved = self._formula(*(counts[:, None] + steps).reshape(3, -1, labels))
        slopes = (moved.reshape(3, labels, -1) - scores) / _STEP
        losses = np.empty(predicted.shape)
        for trial, (out, said) in enumerate(zip(losses, predicted, strict=True)):
            of_hit, of_said, of_class = slopes[..., trial]
            loss = (self.best or 0) - scores[trial]
            by_class = loss - np.column_stack([of_class, of_class + of_hit]).ravel()
            cells = 2 * truth.codes.astype(np.intp) + (said == truth.codes)
            np.subtract(by_class[cells], of_said[said], out=out)
        return scores, losses

    def _counts(self, responses: Responses) -> np.ndarray:
        """(3, trials, labels + 1): the weights of hits, of predictions and of true rows."""
        truth = self.truth
        count = len(truth.labels) + 1
        predicted = truth.predicted_codes(responses).astype(np.min_scalar_type(2 * count))
        cells = 2 * predicted + (predicted == truth.codes)
        sums = np.array([np.bincount(trial, truth.weight, 2 * count) for trial in cells], float)
        hits = sums[:, 1::2]
        support = np.broadcast_to(np.append(truth.support, 0), hits.shape)
        return np.stack([hits, hits + sums[:, ::2], support])


def _share(part: np.ndarray, whole: np.ndarray, undefined: float = 0.0) -> np.ndarray:
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole != 0)


RATES: dict[str, Formula] = {
    "precision": lambda hits, predicted, support: _share(hits, predicted),
    "recall": lambda hits, predicted, support: _share(hits, support),
    "f1": lambda hits, predicted, support: _share(2 * hits, predicted + support),
    "jaccard": lambda hits, predicted, support: _share(hits, predicted + support - hits),
}


def _averaged(rate: Formula, average: str | int, *counts: np.ndarray) -> np.ndarray:
    if average == "micro":
        return rate(*(count.sum(axis=1) for count in counts))
    rates = rate(*counts)
    if isinstance(average, int):
        return rates[:, average]
    _, predicted, support = counts
    weights = support if average == "weighted" else predicted + support > 0
    return (rates * weights).sum(axis=1) / weights.sum(axis=1)


def _balanced_accuracy(hits: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> np.ndarray:
    return _share(hits, support).sum(axis=1) / np.count_nonzero(support, axis=1)


def _matthews(hits: np.ndarray, predicted: np.ndarray, support: np.ndarray) -> np.ndarray:
    total = support.sum(axis=1)
    covariance = hits.sum(axis=1) * total - (predicted * support).sum(axis=1)
    spread = [
        (side * (side.sum(axis=1)[:, None] - side)).sum(axis=1) for side in (predicted, support)
    ]
    return _share(covariance, np.sqrt(spread[0] * spread[1]))


def _likelihood_ratio(
    positive: int, said: int, hits: np.ndarray, predicted: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """How much likelier the model is to say `said` of a positive row than of a negative one."""
    rightly = hits[:, said] * support[:, 1 - said]
    wrongly = (predicted - hits)[:, said] * support[:, said]
    return _share(rightly, wrongly, 1.0) if said == positive else -_share(wrongly, rightly, 1.0)


def build(name: str, truth: Truth) -> Metric | None:
    """The metric of that name, or None if it is not here or is not defined on these rows."""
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
    if (positive := truth.positive_code) is None:
        return None
    if name in RATES:
        return Confusion(truth, partial(_averaged, RATES[name], positive))
    if name == "positive_likelihood_ratio":
        return Confusion(truth, partial(_likelihood_ratio, positive, positive), best=None)
    if name == "neg_negative_likelihood_ratio":
        return Confusion(truth, partial(_likelihood_ratio, positive, 1 - positive), best=0.0)
    return None
