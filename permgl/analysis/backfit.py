"""Fits a feature's trials as a level for each row plus one curve of the value that it was given."""

from typing import NamedTuple

import numpy as np

_ROUNDS = 3


class Fitted(NamedTuple):
    """One output's curve."""

    means: np.ndarray  # (bins,): the mean prediction in each bin
    noise: np.ndarray  # (bins,): its variance from the choice of donors
    level: float  # the variance of the whole curve's height, from the sampling of rows
    total: float  # the variance of the predictions within a row; 0 with a single trial
    unexplained: float  # the part of that which the curve does not explain


class Backfit:
    """The curve is a straight line within each bin, so that a bin's width leaves no residual."""

    def __init__(
        self,
        codes: np.ndarray,
        given: np.ndarray,
        bins: int,
        weight: np.ndarray | None,
        units: np.ndarray | None,
    ) -> None:
        """`codes` and `given`, (K, m), are the donors' bins and values. The rest are the rows'."""
        self._codes, self._bins, self._weight, self._units = codes, bins, weight, units
        self.weights = self._sums(np.ones(codes.shape))
        self._inverse = 1 / np.where(self.weights > 0, self.weights, np.inf)
        self.centres = self._sums(given) * self._inverse
        self._offsets = given - self.centres[codes]
        spread = self._sums(self._offsets**2)
        varies = spread > 1e-20 * self.weights * self.centres**2
        self._slope_unit = 1 / np.where(varies, spread, np.inf)

    def fit(self, before: np.ndarray, after: np.ndarray) -> Fitted:
        """From one output's unshuffled predictions, (m,), and those in the trials, (K, m)."""
        codes, offsets, (trials, rows) = self._codes, self._offsets, after.shape
        several = trials > 1  # else a row's level is its unshuffled prediction
        level = after.mean(axis=0) if several else before
        total = self._power(after - level) * trials / (trials - 1) if several else 0.0
        for _ in range(_ROUNDS if several else 1):
            rest = after - level
            means = self._sums(rest) * self._inverse
            slopes = self._sums(rest * offsets) * self._slope_unit
            rest = after - (means[codes] + slopes[codes] * offsets)
            level = rest.mean(axis=0) if several else level
        residuals = rest - level
        # Residuals are smaller than the errors by the share of the data that the fit has used up.
        used = np.count_nonzero(self.weights) + np.count_nonzero(self._slope_unit) + rows * several
        stretch = after.size / max(1, after.size - used)
        unexplained, weight = (
            self._power(residuals) * stretch,
            1 if self._weight is None else self._weight,
        )
        if trials > 2:
            means, residuals = self._sharpened(means, after - rest, residuals, level)
        noise = self._sums(residuals**2 * weight) * self._inverse**2 * stretch * (1 + 1 / trials)
        height = np.average(level, weights=self._weight)
        influence = (level - height) * weight
        influence = influence if self._units is None else np.bincount(self._units, influence)
        return Fitted(
            height + means, noise, float(np.square(influence).sum()) / rows**2, total, unexplained
        )

    def _sharpened(
        self, means: np.ndarray, curve: np.ndarray, residuals: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and residuals, allowing for which rows each bin happened to get.

        Some rows follow the curve far more steeply than others. A row's level and its steepness,
        both judged without the trial itself, serve as control variates within each bin.
        """
        trials = len(curve)
        own = curve - curve.mean(axis=0)
        spread, lift = np.einsum("ki,ki->i", own, own), trials / (trials - 1)
        if not spread.any():
            return means, residuals
        errors = lift * residuals  # against the level of the row's other trials
        steepness = np.einsum("ki,ki->i", own, residuals) - own * errors
        steepness /= spread - lift * own**2 + spread.mean() / 4
        usual = np.average(level, weights=self._weight)
        corrections = np.zeros(self._bins)
        for control in (steepness, level - usual - residuals / (trials - 1)):
            control = control - np.average(control.mean(axis=0), weights=self._weight)
            centres = self._sums(control) * self._inverse
            control -= centres[self._codes]
            squares = self._sums(control**2)
            # The added term keeps a small bin from fitting its own noise.
            slopes = self._sums(control * errors) / (squares * (1 + 20 * self._inverse) + 1e-300)
            errors = errors - slopes[self._codes] * control
            corrections += slopes * centres
        return means - corrections, errors / lift

    def _sums(self, values: np.ndarray) -> np.ndarray:
        weighted = values if self._weight is None else values * self._weight
        return np.bincount(self._codes.ravel(), weighted.ravel(), self._bins)

    def _power(self, values: np.ndarray) -> float:
        return float(np.average(np.einsum("ki,ki->i", values, values), weights=self._weight)) / len(
            values
        )
