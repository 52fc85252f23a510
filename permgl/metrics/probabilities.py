"""Metrics of predicted probabilities."""

from functools import cached_property

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PROBA, Responses


class _ProbabilityLoss(RowMetric):
    method = PROBA
    best = 0.0

    def _of_true_class(self, probabilities: np.ndarray) -> np.ndarray:
        if probabilities.shape[-1] == 2:
            # scikit-learn reads the second column only, and takes the first to be the rest.
            own = probabilities[..., 1] - (self.truth.codes == 0)
            return np.abs(own, out=own)
        return np.ascontiguousarray(probabilities[:, self._rows, self.truth.codes])

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.truth.codes))

    def as_skill(self) -> "_ProbabilityLoss":
        """Turn the loss into D²: the share that it saves of always guessing the class shares."""
        support = self.truth.support
        guess = np.broadcast_to(support / support.sum(), (1, len(self.truth.y), len(support)))
        self.measure_from({PROBA: guess})
        return self


class LogLoss(_ProbabilityLoss):
    def losses(self, responses: Responses) -> np.ndarray:
        own = self._of_true_class(responses[PROBA])
        eps = np.finfo(own.dtype).eps
        own = np.clip(own, eps, 1 - eps, out=own).astype(np.float64, copy=False)
        return np.negative(np.log(own, out=own), out=own)


class Brier(_ProbabilityLoss):
    bounded = True

    def losses(self, responses: Responses) -> np.ndarray:
        probabilities = responses[PROBA].astype(np.float64, copy=False)
        own = self._of_true_class(probabilities)
        if probabilities.shape[-1] == 2:
            return np.square(1 - own)
        return np.einsum("tij,tij->ti", probabilities, probabilities) - 2 * own + 1


def build(name: str, truth: Truth) -> Metric | None:
    """The metric of that name, or None if it is not here or is not defined on these rows."""
    if truth.labels is not truth.classes:
        return None
    if name == "neg_log_loss":
        return LogLoss(truth)
    if name == "neg_brier_score":
        return Brier(truth)
    if not truth.has_contrast:
        return None
    if name == "d2_log_loss_score":
        return LogLoss(truth).as_skill()
    if name == "d2_brier_score":
        return Brier(truth).as_skill()
    return None
