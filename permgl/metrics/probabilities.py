"""Metrics of predicted probabilities: log loss, the Brier score, and their D² forms."""

from functools import cached_property

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PROBA, Responses


class _ProbabilityLoss(RowMetric):
    """The base of metrics whose loss depends on the probability given to the true class."""

    method = PROBA
    best = 0.0

    def _of_true_class(self, probabilities: np.ndarray) -> np.ndarray:
        """Return a new array, (shuffles, rows), of the probability given to each row's true class
        in `probabilities`, (shuffles, rows, classes).
        """
        if probabilities.shape[-1] == 2:
            # scikit-learn reads the second column only, and takes the first to be the rest.
            own = probabilities[..., 1] - (self.truth.codes == 0)
            return np.abs(own, out=own)
        return np.ascontiguousarray(probabilities[:, self._rows, self.truth.codes])

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.truth.codes))

    def as_skill(self) -> "_ProbabilityLoss":
        """Turn this metric, in place, into its D² form, and return it. That is 1 minus its loss
        over the loss of always predicting the classes' shares.
        """
        support = self.truth.support
        guess = np.broadcast_to(support / support.sum(), (1, len(self.truth.y), len(support)))
        self.measure_from({PROBA: guess})
        return self


class LogLoss(_ProbabilityLoss):
    """The negative log loss, with probabilities clipped as scikit-learn clips them."""

    def losses(self, responses: Responses) -> np.ndarray:
        own = self._of_true_class(responses[PROBA])
        eps = np.finfo(own.dtype).eps
        np.clip(own, eps, 1 - eps, out=own)
        losses = own.astype(np.float64, copy=False)
        np.log(losses, out=losses)
        return np.negative(losses, out=losses)


class Brier(_ProbabilityLoss):
    """The negative Brier score, which is the squared error of the probabilities."""

    bounded = True

    def losses(self, responses: Responses) -> np.ndarray:
        probabilities = responses[PROBA].astype(np.float64, copy=False)
        own = self._of_true_class(probabilities)
        if probabilities.shape[-1] == 2:
            return np.square(1 - own)
        squares = np.einsum("tij,tij->ti", probabilities, probabilities)
        return squares - 2 * own + 1


def build(name: str, truth: Truth) -> Metric | None:
    """Return the vectorised metric of probabilities for a scikit-learn scorer's `name`, such as
    "neg_log_loss", or None if there is none or it does not suit the target `truth`.
    """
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
