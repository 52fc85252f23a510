"""Fits a feature's trials as a level for each row plus one curve of the value that it was given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ROUNDS = {1: 1, 2: 12, 3: 5, 4: 4}  # by K, and else 3; each leaves 1/K or more still to find
_KNOTS = 24  # of the broken line that joins the folds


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
        folds: Sequence[slice] = (),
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
        self._folds = folds or [slice(0, codes.shape[1])]
        self._joins: np.ndarray | None = None  # (folds, bins), once the folds are joined

    def join_folds(self, ordered: int) -> None:
        """Allow for values that moved only within folds. The first `ordered` bins lie on a scale.

        A row's mean prediction holds the mean of the curve over its own fold's values. Where folds
        have different values, as in a series, backfitting would take that for the row's level, and
        give a saw in place of the curve. So a broken line is first fitted within the folds, by
        least squares, and each fold's mean of that line is taken off its rows' levels.
        """
        filled = np.flatnonzero(self.weights[:ordered])
        if len(filled) < 2:
            return
        ones = np.ones(self._codes.shape)
        weights = np.array([self._sums(ones, rows) for rows in self._folds])  # (folds, bins)
        self._shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)

        along = self.centres[filled]
        along = (along - along[0]) / (np.ptp(along) or 1)
        knots = along[np.arange(_KNOTS) * len(along) // _KNOTS]
        basis = np.zeros((self._bins, _KNOTS + 1))
        basis[filled, :-1] = np.maximum(along[:, None] - knots, 0)
        basis[ordered:, -1] = 1  # missing values lie off the line
        gram = basis.T @ (np.diag(self.weights) - weights.T @ self._shares) @ basis
        # Where the folds cannot tell, the line runs straight on.
        bends = np.arange(1, _KNOTS)
        gram[bends, bends] *= 1.001
        line = basis @ np.linalg.pinv(gram, hermitian=True) @ basis.T
        self._joins = (self._shares - self.weights / self.weights.sum()) @ line

    def fit(self, before: np.ndarray, after: np.ndarray) -> Fitted:
        """From one output's unshuffled predictions, (m,), and those in the trials, (K, m)."""
        codes, offsets = self._codes, self._offsets
        trials, rows = after.shape
        several = trials > 1  # else a row's level is its unshuffled prediction
        level = after.mean(axis=0) if several else before
        lift = trials / (trials - 1) if several else 1  # a row's mean takes up some of each change
        total = self._power(after - level) * lift if several else 0.0
        if self._joins is not None:
            level = level - self._fold_offsets(self._joins, after - level) * lift
        for _ in range(_ROUNDS.get(trials, 3)):
            rest = after - level
            means = self._sums(rest) * self._inverse
            slopes = self._sums(rest * offsets) * self._slope_unit
            rest = after - (means[codes] + slopes[codes] * offsets)
            level = rest.mean(axis=0) if several else level
        residuals = rest - level
        # Residuals are smaller than the errors by the share of the data that the fit has used up.
        used = np.count_nonzero(self.weights) + np.count_nonzero(self._slope_unit) + rows * several
        stretch = after.size / max(1, after.size - used)
        unexplained = self._power(residuals) * stretch
        weight = 1 if self._weight is None else self._weight
        if trials > 2:
            means, residuals = self._sharpened(means, after - rest, residuals, level)
        noise = self._sums(residuals**2 * weight) * self._inverse**2 * stretch * (1 + 1 / trials)
        height = np.average(level, weights=self._weight)
        influence = (level - height) * weight
        influence = influence if self._units is None else np.bincount(self._units, influence)
        return Fitted(
            height + means, noise, float(np.square(influence).sum()) / rows**2, total, unexplained
        )

    def _fold_offsets(self, joins: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """(m,): how far the curve's mean over each row's fold lies above that over all folds."""
        sums = np.array([self._sums(changes, rows) for rows in self._folds])
        within = sums.sum(axis=0) - sums.sum(axis=1) @ self._shares
        return (joins @ within).repeat([rows.stop - rows.start for rows in self._folds])

    def _sharpened(
        self, means: np.ndarray, curve: np.ndarray, residuals: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and residuals, allowing for which rows each bin happened to get.

        Some rows follow the curve far more steeply than others. A row's level and its steepness,
        both judged without the trial itself, serve as control variates within each bin.
        """
        trials = len(curve)
        own = curve - curve.mean(axis=0)
        spread = np.einsum("ki,ki->i", own, own)
        lift = trials / (trials - 1)
        if not spread.any():
            return means, residuals
        errors = lift * residuals  # against the level of the row's other trials
        steepness = np.einsum("ki,ki->i", own, residuals) - own * errors
        steepness /= spread - lift * own**2 + spread.mean() / 4
        weight = np.ones(len(level)) if self._weight is None else self._weight
        corrections = np.zeros(self._bins)
        for control in (steepness, level - residuals / (trials - 1)):
            for rows in self._folds:  # which fold a bin's rows are from is not left to chance
                total = weight[rows].sum() or 1
                control[:, rows] -= control[:, rows].mean(axis=0) @ weight[rows] / total
            centres = self._sums(control) * self._inverse
            control -= centres[self._codes]
            squares = self._sums(control**2)
            # The added term keeps a small bin from fitting its own noise.
            slopes = self._sums(control * errors) / (squares * (1 + 20 * self._inverse) + 1e-300)
            errors = errors - slopes[self._codes] * control
            corrections += slopes * centres
        return means - corrections, errors / lift

    def _sums(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """(bins,): the weighted sums of (K, m) values, over all rows or some."""
        weighted = values[:, rows] if self._weight is None else values[:, rows] * self._weight[rows]
        return np.bincount(self._codes[:, rows].ravel(), weighted.ravel(), self._bins)

    def _power(self, values: np.ndarray) -> float:
        """The weighted mean square of (K, m) values."""
        squares = np.einsum("ki,ki->i", values, values)
        return float(np.average(squares, weights=self._weight)) / len(values)
