"""Fits shuffled predictions as a constant for each row plus one curve of the shuffled value.

The two parts are fitted in turn, each to what the other leaves, which is known as backfitting. The
curve is a straight line within each bin of values, so that a bin's width leaves no residual.
"""

from typing import NamedTuple

import numpy as np

# Each round leaves about 1/K of the curve still to find, so few trials need more rounds.
_ROUNDS_BY_TRIALS = {1: 1, 2: 12, 3: 5, 4: 4}
_USUAL_ROUNDS = 3
# With so few values that each bin holds only a handful, the two parts are slower to separate.
# Further rounds then make the residuals right, but the curve itself noisier.
_FEW_VALUES = 2000
_ROUNDS_FOR_FEW_VALUES = 25
_LEAST_FREEDOM = 0.1  # the share of the values that a fit must leave over to judge its residuals
_PRIOR_DRAWS = 20  # shrinks a bin's correction, so that a small bin does not fit its own noise


class Fitted(NamedTuple):
    """A partial dependence curve fitted to one model output: the mean prediction in each bin of a
    feature's values, its uncertainty, and the variance that the curve leaves unexplained.
    """

    means: np.ndarray  # (bins,): the mean prediction in each bin
    noise: np.ndarray  # (bins,): its variance from the choice of donors
    height_variance: float  # of the whole curve's height, from the sampling of rows
    total: float  # the variance of the predictions within a row; 0 with a single trial
    unexplained: float  # the part of that which the curve does not explain


class Backfit:
    """Fits the predictions of m rows in K shuffles of a feature as a constant for each row plus one
    curve of the feature's value, which estimates the partial dependence.

    The feature's values are binned. `weights` holds the total weight of the shuffled values in each
    bin, and `centres` their mean.
    """

    def __init__(
        self,
        codes: np.ndarray,
        given: np.ndarray,
        bins: int,
        weight: np.ndarray | None,
        units: np.ndarray | None,
    ) -> None:
        """Prepare to fit a curve over `bins` bins of a feature's values. `given` is the value that
        each of m rows got in each of K shuffles, and `codes` that value's bin, both (K, m).

        `weight` holds the rows' weights and `units` the numbers of their groups of dependent rows,
        such as customers. Each is (m,) or None.
        """
        self._codes = codes
        self._bins = bins
        self._weight = weight
        self._units = units
        self.weights = self._sums(np.ones(codes.shape))
        self._inverse_weights = 1 / np.where(self.weights > 0, self.weights, np.inf)
        self.centres = self._means(given)
        self._offsets = given - self.centres[codes]
        spread = self._sums(self._offsets**2)
        varies = spread > 1e-20 * self.weights * self.centres**2
        self._inverse_spread = 1 / np.where(varies, spread, np.inf)

    def fit(self, before: np.ndarray, after: np.ndarray) -> Fitted:
        """Fit the partial dependence curve of one model output to `after`, its predictions for m
        rows in K shuffles of the feature, (K, m). `before`, (m,), holds the unshuffled predictions.
        """
        trials, rows = after.shape
        means, curve, level = self._alternate(before, after)
        residuals = after - curve - level
        inflation = self._inflation(after)
        unexplained = self._mean_square(residuals) * inflation
        if trials > 2:
            means, residuals = self._corrected(means, curve, residuals, level)

        weight = 1 if self._weight is None else self._weight
        noise = self._sums(residuals**2 * weight) * self._inverse_weights**2
        noise *= inflation * (1 + 1 / trials)
        height = np.average(level, weights=self._weight)
        influence = (level - height) * weight
        if self._units is not None:
            influence = np.bincount(self._units, influence)
        height_variance = float(np.square(influence).sum()) / rows**2
        return Fitted(height + means, noise, height_variance, self._total(after), unexplained)

    def variances(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """Return the variance of a row's predictions across shuffles, averaged over rows, and the
        part of it that the feature's partial dependence curve does not explain.

        `before` holds the unshuffled predictions, (rows,), and `after` the shuffled ones,
        (shuffles, rows). Both results are 0 if these are so few that the fit could follow almost
        anything.
        """
        inflation = self._inflation(after)
        if inflation > 1 / _LEAST_FREEDOM:
            return 0.0, 0.0
        rounds = None
        if 1 < len(after) <= max(_ROUNDS_BY_TRIALS) and after.size < _FEW_VALUES:
            rounds = _ROUNDS_FOR_FEW_VALUES
        _, curve, level = self._alternate(before, after, rounds)
        return self._total(after), self._mean_square(after - curve - level) * inflation

    def _alternate(
        self, before: np.ndarray, after: np.ndarray, rounds: int | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the shuffled predictions `after`, (shuffles, rows), as a curve of the feature's value
        plus a constant for each row. The two are updated in turn, `rounds` times or by default a
        number that suits the count of shuffles.

        Returns the curve's mean in each bin, (bins,), its value at each prediction, (shuffles,
        rows), and the rows' constants, (rows,). One shuffle cannot give constants, so the
        unshuffled predictions `before` then serve.
        """
        trials = len(after)
        level = after.mean(axis=0) if trials > 1 else before
        for _ in range(rounds or _ROUNDS_BY_TRIALS.get(trials, _USUAL_ROUNDS)):
            rest = after - level
            means = self._means(rest)
            slopes = self._sums(rest * self._offsets) * self._inverse_spread
            curve = means[self._codes] + slopes[self._codes] * self._offsets
            if trials > 1:
                level = (after - curve).mean(axis=0)
        return means, curve, level

    def _total(self, after: np.ndarray) -> float:
        """Return the variance of each row's predictions across the shuffles in `after`, (shuffles,
        rows), averaged over the rows, or 0 for a single shuffle.
        """
        trials = len(after)
        if trials == 1:
            return 0.0
        return self._mean_square(after - after.mean(axis=0)) * trials / (trials - 1)

    def _inflation(self, after: np.ndarray) -> float:
        """Return n / (n - fitted parameters), where n counts the shuffled predictions `after`: the
        factor that corrects squared residuals for the fit's degrees of freedom.
        """
        trials, rows = after.shape
        fitted = np.count_nonzero(self.weights) + np.count_nonzero(self._inverse_spread)
        if trials > 1:
            fitted += rows
        return after.size / max(1, after.size - int(fitted))

    def _corrected(
        self, means: np.ndarray, curve: np.ndarray, residuals: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reduce the noise in a fitted partial dependence curve by control variates, and return its
        adjusted bin `means`, (bins,), and `residuals`, (shuffles, rows).

        `curve` is the fitted curve's value at each shuffled prediction, (shuffles, rows), and
        `level` each row's fitted constant, (rows,). By chance, a bin may get rows with high
        constants, or rows that respond steeply to the feature. Those two imbalances are regressed
        out.
        """
        trials = len(curve)
        centred = curve - curve.mean(axis=0)
        spread = np.einsum("ki,ki->i", centred, centred)
        if not spread.any():
            return means, residuals
        leave_one_out = trials / (trials - 1)
        errors = leave_one_out * residuals  # against the level of the row's other trials
        steepness = np.einsum("ki,ki->i", centred, residuals) - centred * errors
        steepness /= spread - leave_one_out * centred**2 + spread.mean() / 4
        other_level = level - residuals / (trials - 1)

        corrections = np.zeros(self._bins)
        for control in (steepness, other_level):
            control -= np.average(control.mean(axis=0), weights=self._weight)
            imbalance = self._means(control)
            control -= imbalance[self._codes]
            squares = self._sums(control**2) * (1 + _PRIOR_DRAWS * self._inverse_weights)
            slopes = self._sums(control * errors) / (squares + 1e-300)
            errors = errors - slopes[self._codes] * control
            corrections += slopes * imbalance
        return means - corrections, errors / leave_one_out

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Sum `values`, (shuffles, rows), times the rows' weights, by the bin of the feature value
        that each row got in each shuffle. The result is (bins,).
        """
        if self._weight is not None:
            values = values * self._weight
        return np.bincount(self._codes.ravel(), values.ravel(), self._bins)

    def _means(self, values: np.ndarray) -> np.ndarray:
        """Average `values`, (shuffles, rows), with the rows' weights, by the bin of the feature
        value that each row got in each shuffle. The result is (bins,), with 0 for an empty bin.
        """
        return self._sums(values) * self._inverse_weights

    def _mean_square(self, values: np.ndarray) -> float:
        """Return the mean square of all `values`, (shuffles, rows), using the rows' weights."""
        squares = np.einsum("ki,ki->i", values, values)
        return float(np.average(squares, weights=self._weight)) / len(values)
