"""Metrics of numeric predictions. Several outputs are averaged, as scikit-learn does."""

import re
from collections.abc import Callable

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PREDICT, Responses
from permgl.support.errors import PermglError


def errors(truth: Truth, responses: Responses) -> np.ndarray:
    """Return prediction minus target as a new float64 array, (shuffles, rows, ...), from the
    model's outputs `responses`.
    """
    return np.subtract(truth.predicted(responses), truth.y, dtype=np.float64)


class MeanError(RowMetric):
    """A regression metric in which each row's loss is `size(prediction - target) / unit`. `size` is
    a ufunc such as `np.square` or `np.abs`.

    The optional divisor `unit` may differ between rows, as for the percentage error, or between
    outputs, as for R².
    """

    best = 0.0

    def __init__(self, truth: Truth, size: np.ufunc, unit: np.ndarray | None = None) -> None:
        super().__init__(truth)
        self._size = size
        self._unit = unit

    def losses(self, responses: Responses) -> np.ndarray:
        losses = errors(self.truth, responses)
        self._size(losses, out=losses)
        if self._unit is not None:
            losses /= self._unit
        return losses if losses.ndim == 2 else losses.mean(axis=2)


class RootMeanSquaredError(MeanError):
    """The negative root mean squared error. For confidence intervals, each row gets a linearised
    loss (by the delta method) whose mean is that error.
    """

    own_losses = False

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        losses = self.losses(responses)
        mean = self.mean_loss(losses)[:, None]
        losses += mean
        losses /= 2 * np.sqrt(np.maximum(mean, np.finfo(float).tiny))
        return -np.sqrt(mean[:, 0]), losses


class Pinball(RowMetric):
    """The negative pinball loss of a quantile model, averaged over its quantiles if it has several.

    An error costs `quantile` times its size if the prediction is too low, and else 1 − `quantile`.
    """

    best = 0.0

    def __init__(self, truth: Truth, quantiles: list[float]) -> None:
        super().__init__(truth)
        self.quantiles = np.array(quantiles)
        self.label = f"negative pinball loss at {', '.join(f'{each:g}' for each in quantiles)}"

    def losses(self, responses: Responses) -> np.ndarray:
        excess = errors(self.truth, responses)
        losses = excess * ((excess > 0) - self.quantiles)
        return losses if losses.ndim == 2 else losses.mean(axis=2)


def _pinball(name: str, truth: Truth) -> Pinball:
    """Return the metric for a name such as "neg_pinball_loss_0.1_0.9", which lists quantiles."""
    quantiles = [float(text) for text in name.split("_")[3:]]
    outputs = truth.y[0].size
    if len(quantiles) not in (1, outputs):
        raise PermglError(f"{name} has {len(quantiles)} quantiles. Give one for each output.")
    return Pinball(truth, quantiles)


class Deviance(RowMetric):
    """The Poisson (power 1), gamma (2) or Tweedie (between) deviance of positive predictions."""

    best = 0.0

    def __init__(self, truth: Truth, power: float) -> None:
        super().__init__(truth)
        self._power = power
        self._y = truth.y.astype(np.float64, copy=False)
        # A perfect prediction has the least loss. For a target of zero, that tends to zero.
        is_positive = self._y > 0
        perfect = self._varying(np.where(is_positive, self._y, 1))
        self._least = np.where(is_positive, perfect, 0.0)

    def losses(self, responses: Responses) -> np.ndarray:
        predicted = self.truth.predicted(responses).astype(np.float64, copy=False)
        if predicted.min() <= 0:
            raise PermglError("A deviance needs predictions above zero. Choose another metric.")
        return 2 * (self._varying(predicted) - self._least)

    def _varying(self, predicted: np.ndarray) -> np.ndarray:
        """Return half of each row's Tweedie deviance for the predictions `predicted`, in their
        shape, leaving out the terms that depend on the target alone.
        """
        y = self._y
        power = self._power
        if power == 1:
            return predicted - y * np.log(predicted)
        if power == 2:
            return y / predicted + np.log(predicted)
        return predicted ** (1 - power) * (predicted / (2 - power) - y / (1 - power))


def deviance(truth: Truth, power: float, as_skill: bool = False) -> Metric | None:
    """Return the Tweedie deviance of `power` (1 is Poisson, 2 is gamma) as a metric, or None if the
    power is outside 1 to 2 or the target `truth` does not allow it.

    With `as_skill` the metric is D², which compares the deviance with that of guessing the mean.
    """
    y = truth.y
    if y.ndim > 1 or not 1 <= power <= 2 or y.min() < 0 or (power == 2 and y.min() == 0):
        return None
    metric = Deviance(truth, power)
    if as_skill:
        if y.min() == y.max():
            return None
        mean = np.average(y.astype(np.float64), weights=truth.weight)
        metric.measure_from({PREDICT: np.full((1, len(y)), mean)})
    return metric


class OfErrors(Metric):
    """A metric that summarises the errors by something other than a mean, such as their median, and
    so has no confidence interval.

    `summary` takes the errors, (shuffles, rows), and returns each shuffle's score.
    """

    def __init__(self, truth: Truth, summary: Callable[..., np.ndarray], best: float = 0.0) -> None:
        super().__init__(truth)
        self._summary = summary
        self.best = best

    def scores(self, responses: Responses) -> np.ndarray:
        return self._summary(errors(self.truth, responses))


def _r2(truth: Truth) -> Metric | None:
    """Return R² as a metric, or None if some output of the target is constant."""
    y = truth.y.astype(np.float64, copy=False)
    squares = np.square(y - np.average(y, axis=0, weights=truth.weight))
    variance = np.average(squares, axis=0, weights=truth.weight)
    if len(y) < 2 or not np.all(variance > 0):
        return None  # scikit-learn has its own conventions where R² is undefined
    if y.ndim == 1:
        metric = MeanError(truth, np.square)
        metric.scale = float(variance)
        metric.scale_rows = squares
    else:
        metric = MeanError(truth, np.square, variance)
        metric.scale_rows = (squares / variance).mean(axis=1)
    metric.best = 1.0
    metric.chance = 0.0
    return metric


def build(name: str, truth: Truth) -> Metric | None:
    """Return the vectorised regression metric for a scikit-learn scorer's `name`, such as "r2", or
    None if there is none or it does not suit the target `truth`.
    """
    if name == "r2":
        return _r2(truth)
    if name == "neg_mean_squared_error":
        return MeanError(truth, np.square)
    if name == "neg_mean_absolute_error":
        return MeanError(truth, np.abs)
    if name == "neg_mean_absolute_percentage_error":
        return MeanError(truth, np.abs, np.maximum(np.abs(truth.y), np.finfo(np.float64).eps))
    if re.fullmatch(r"neg_pinball_loss(_0\.\d+|_\d(\.\d+)?e-\d+)+", name):
        return _pinball(name, truth)
    if name == "neg_mean_poisson_deviance":
        return deviance(truth, 1)
    if name == "neg_mean_gamma_deviance":
        return deviance(truth, 2)
    if truth.y.ndim > 1:
        return None
    if name == "neg_root_mean_squared_error":
        return RootMeanSquaredError(truth, np.square)
    if truth.weight is not None:
        return None
    if name == "neg_median_absolute_error":
        return OfErrors(truth, lambda errors: -np.median(np.abs(errors), axis=1))
    if name == "neg_max_error":
        return OfErrors(truth, lambda errors: -np.abs(errors).max(axis=1))
    if name == "explained_variance":
        variance = truth.y.var(dtype=np.float64)
        if variance > 0:
            return OfErrors(truth, lambda errors: 1 - errors.var(axis=1) / variance, best=1.0)
    return None
