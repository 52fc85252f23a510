"""Metrics of numeric predictions. Several outputs are averaged, as scikit-learn does."""

from collections.abc import Callable

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PREDICT, Responses
from permgl.support.errors import PermglError


def errors(truth: Truth, responses: Responses) -> np.ndarray:
    """A fresh float64 array of prediction minus target."""
    return np.subtract(truth.predicted(responses), truth.y, dtype=np.float64)


class MeanError(RowMetric):
    """The mean of a function of each error, each optionally in its own unit."""

    best = 0.0

    def __init__(self, truth: Truth, size: np.ufunc, unit: np.ndarray | None = None) -> None:
        super().__init__(truth)
        self._size, self._unit = size, unit

    def losses(self, responses: Responses) -> np.ndarray:
        losses = errors(self.truth, responses)
        self._size(losses, out=losses)
        if self._unit is not None:
            losses /= self._unit
        return losses if losses.ndim == 2 else losses.mean(axis=2)


class RootMeanSquaredError(MeanError):
    own_losses = False

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        losses = self.losses(responses)
        mean = self.mean_loss(losses)[:, None]
        losses += mean
        losses /= 2 * np.sqrt(np.maximum(mean, np.finfo(float).tiny))
        return -np.sqrt(mean[:, 0]), losses


class Deviance(RowMetric):
    """The Poisson (power 1), gamma (2) or Tweedie (between) deviance of positive predictions."""

    best = 0.0

    def __init__(self, truth: Truth, power: float) -> None:
        super().__init__(truth)
        self._power, self._y = power, truth.y.astype(np.float64, copy=False)
        self._least = self._varying(np.where(self._y > 0, self._y, 1)) * (self._y > 0)

    def losses(self, responses: Responses) -> np.ndarray:
        predicted = self.truth.predicted(responses).astype(np.float64, copy=False)
        if predicted.min() <= 0:
            raise PermglError("A deviance needs predictions above zero. Choose another metric.")
        return 2 * (self._varying(predicted) - self._least)

    def _varying(self, predicted: np.ndarray) -> np.ndarray:
        """The terms of half the deviance that depend on the prediction."""
        y, power = self._y, self._power
        if power == 1:
            return predicted - y * np.log(predicted)
        if power == 2:
            return y / predicted + np.log(predicted)
        return predicted ** (1 - power) * (predicted / (2 - power) - y / (1 - power))


def deviance(truth: Truth, power: float, as_skill: bool = False) -> Metric | None:
    """With `as_skill`, D²: the share that is saved of always guessing the mean."""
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
    """Any other function from (trials, rows) errors to scores."""

    def __init__(self, truth: Truth, summary: Callable[..., np.ndarray], best: float = 0.0) -> None:
        super().__init__(truth)
        self._summary, self.best = summary, best

    def scores(self, responses: Responses) -> np.ndarray:
        return self._summary(errors(self.truth, responses))


def _r2(truth: Truth) -> Metric | None:
    y = truth.y.astype(np.float64, copy=False)
    squares = np.square(y - np.average(y, axis=0, weights=truth.weight))
    variance = np.average(squares, axis=0, weights=truth.weight)
    if len(y) < 2 or not np.all(variance > 0):
        return None  # scikit-learn has its own conventions where R² is undefined
    if y.ndim == 1:
        metric = MeanError(truth, np.square)
        metric.scale, metric.scale_rows = float(variance), squares
    else:
        metric = MeanError(truth, np.square, variance)
        metric.scale_rows = (squares / variance).mean(axis=1)
    metric.best, metric.chance = 1.0, 0.0
    return metric


def build(name: str, truth: Truth) -> Metric | None:
    """The metric of that name, or None if it is not here or is not defined on these rows."""
    if name == "r2":
        return _r2(truth)
    if name == "neg_mean_squared_error":
        return MeanError(truth, np.square)
    if name == "neg_mean_absolute_error":
        return MeanError(truth, np.abs)
    if name == "neg_mean_absolute_percentage_error":
        return MeanError(truth, np.abs, np.maximum(np.abs(truth.y), np.finfo(np.float64).eps))
    if name in ("neg_mean_poisson_deviance", "neg_mean_gamma_deviance"):
        return deviance(truth, 1 if "poisson" in name else 2)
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
    if name == "explained_variance" and (variance := truth.y.var(dtype=np.float64)) > 0:
        return OfErrors(truth, lambda errors: 1 - errors.var(axis=1) / variance, best=1.0)
    return None
