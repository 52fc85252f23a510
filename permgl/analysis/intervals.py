"""Computes the 95% confidence interval and the p-value of an importance, as a mean change in loss.

Each change involves two rows: the one that receives a shuffled value (the recipient), and the one
that it came from (the donor). A row's influence is the sum of its parts in both roles, and the
variance comes from the squares of those sums. Each change is then counted twice, so its square is
subtracted once.

Loss changes are often skewed, so the interval is too (Hall, 1992). A sample of a heavy tail usually
lacks its largest values, so the interval reaches further on the side of such a tail. The constants
for tails were chosen by the simulations in scripts/interval_coverage.py.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.study.sampling import Design
from permgl.support.kernels.loops import add_changes, power_sums
from permgl.support.parallel.threads import evenly

_TALL = 1 << 21  # rows from which their sums are kept in single precision, to save memory
_MANY_ROWS = 100  # that share the variance; then no tail is heavy enough to matter
_LEAST_VARIANCE = 0.25  # of the doubly counted one; subtracting the squares must not leave less
_MOST_SKEW = 0.3  # beyond which Hall's correction overshoots
_FEWEST_TAIL_ROWS = 10
_MEDIAN_ROWS = 4096  # that place the median, from which a tail is measured
_TAIL_REACH = 2  # how fast an interval lengthens as the tail index rises above 0.5
_MOST_KURTOSIS = 5  # of a target without outliers; the normal distribution has 3
_CLIPPED_SHARE = 0.1  # of the changes, which the robust test cuts down to the size of the next


class Sums:
    """Running totals of the weighted loss changes in one feature's shuffles, from which its
    standard error follows: by the row that got each shuffled value (`received`) and by the row that
    it came from (`given`).
    """

    def __init__(
        self, design: Design, before: np.ndarray, weight: np.ndarray | None, repeats: int
    ) -> None:
        """Start each row's total change in loss at zero, for a feature that will be shuffled
        `repeats` times. `before` holds the rows' unshuffled losses, and `weight` their weights or
        None. `design` says which of the table's rows are scored, and which depend on each other.
        """
        self.design = design
        self.weight = weight
        self._before = before
        dtype = np.dtype(float if design.size < _TALL else np.float32)
        if before.dtype == bool and weight is None:
            dtype = np.min_scalar_type(-1 - 2 * repeats)
        donors = design.size if design.counts_donors else len(before)
        # malloc returns one large array to the system, where it would hold on to two halves.
        both = np.zeros(len(before) + donors, dtype)
        self.received = both[: len(before)]
        self.given = both[len(before) :]
        # How often each row was a donor. It is counted only if some rows are no recipients.
        self.donations: np.ndarray | int = 0
        self.squares = 0.0
        self.trials = 0

    def add(self, losses: np.ndarray, donors: np.ndarray) -> None:
        """Add the changes in the rows' losses in some more shuffles to the totals. `losses` are
        those after shuffling and `donors` the rows that the values came from, both (shuffles,
        rows).
        """
        design = self.design
        if not design.counts_donors:
            donors = np.zeros(donors.shape, np.int32)
        elif design.rows is not None:
            self.donations += np.bincount(donors.ravel(), minlength=design.size)
        self.squares += add_changes(
            losses, self._before, self.weight, donors, self.received, self.given, design.compiled
        )
        self.trials += len(losses)

    def extend(self, later: "Sums") -> None:
        """Add `later`, the totals of loss changes from further shuffles of the same feature, in
        place.
        """
        self.received += later.received
        self.given += later.given
        self.donations += later.donations
        self.squares += later.squares
        self.trials += later.trials

    @cached_property
    def mean(self) -> float:
        """The mean change in loss over all rows and shuffles. It is cached, so read it only after
        the last shuffle is added.
        """
        return float(self.received.sum(dtype=np.float64)) / (len(self.received) * self.trials)


class Spread(NamedTuple):
    """The sampling distribution of an estimated mean, such as an importance: its standard error,
    skew and tail weight. It gives the 95% interval and the p-value.
    """

    error: float  # the standard error
    skew: float
    effective: float  # about how many rows, or units, share the variance between them
    size: int  # how many rows or units there are
    tail: float = 0.0  # Hill's index of the largest influences; from 0.5 the variance is infinite
    upward: float = 0.5  # the share of those influences that are positive

    @property
    def has_outliers(self) -> bool:
        """Whether a few rows account for so much of the estimate's variance that they may hide a
        real effect from an ordinary test.
        """
        return self.effective < min(_MANY_ROWS / 2, self.size / 4)

    def widened(self, variance: float) -> "Spread":
        """Return this sampling distribution with its variance multiplied by the factor
        `variance`.
        """
        return self._replace(error=self.error * variance**0.5)

    def reach(self) -> tuple[float, float]:
        """Return the distances from the estimate to the lower and to the upper end of its 95%
        confidence interval.
        """
        from scipy.special import stdtrit

        if not self.error > 0:
            return 0.0, 0.0
        limit = float(stdtrit(self._degrees_of_freedom(), 0.975))
        below = self._skewed(limit) * self._tail_factor(1 - self.upward)
        above = -self._skewed(-limit) * self._tail_factor(self.upward)
        return self.error * below, self.error * above

    def p_value(self, mean: float) -> float:
        """Return the two-sided p-value of the estimate `mean`, which has this sampling
        distribution, against a true value of zero.

        Skew may raise it but never lowers it, since a sample's own skew is too noisy for the far
        tails that matter among many features.
        """
        from scipy.special import stdtr

        if not self.error > 0:
            return 1.0
        tail_towards_zero = 1 - self.upward if mean > 0 else self.upward
        plain = abs(mean) / (self.error * self._tail_factor(tail_towards_zero))
        skew = self._limited_skew() * np.sign(mean)
        corrected = plain + skew * plain**2 / 3 + skew**2 * plain**3 / 27 + skew / 6
        statistic = max(0.0, min(plain, corrected))
        return float(2 * stdtr(self._degrees_of_freedom(), -statistic))

    def _degrees_of_freedom(self) -> float:
        """Return the degrees of freedom for Student's t: at most the sample size less 1, and fewer
        if a few rows account for most of the variance.
        """
        excess = max(1 / self.effective - 1 / self.size, 1e-12)
        return max(1.0, min(self.size - 1, 2 / excess))

    def _limited_skew(self) -> float:
        """Return the estimate's skewness, clipped to the range in which Hall's correction of the t
        statistic holds.
        """
        return min(max(self.skew, -_MOST_SKEW), _MOST_SKEW)

    def _skewed(self, quantile: float) -> float:
        """Convert a quantile of Student's t to that of the skewed statistic, by Hall's formula."""
        skew = self._limited_skew()
        if abs(skew) < 1e-6:
            return quantile
        return float(3 / skew * (np.cbrt(1 + skew * (quantile - skew / 6)) - 1))

    def _tail_factor(self, share: float) -> float:
        """Return the factor, at least 1, by which a heavy tail lengthens one side of the interval,
        given the `share` of the most extreme rows that lie on that side.
        """
        heaviness = _TAIL_REACH * max(0.0, self.tail - 0.5) * min(1.0, 20 / self.effective)
        return 1 + heaviness * min(1.0, 3 * share)


def spread_of(sums: Sums, bounded: bool, expected: np.ndarray | None = None) -> Spread:
    """Estimate the sampling distribution (standard error, skew and tail weight) of a feature's mean
    change in loss, from `sums`, each row's total change over the shuffles. A `bounded` loss has no
    heavy tail.

    `expected`, (rows,), is each row's expected change in one shuffle, around which the variance is
    measured. By default it is the mean change times the row's weight. For a ratio such as R²,
    callers give the mean change times the row's share of the denominator.
    """
    design = sums.design
    rows = len(sums.received)
    influence = _influences(sums, expected)
    count = rows
    sizes = np.ones(1, int)
    units = design.recipient_units
    if units is not None and design.units is not None:
        owners = design.units if design.counts_donors else units
        # A sample lacks some units, and their unused codes must not count as units of no influence.
        is_present = np.bincount(owners) > 0
        influence = np.bincount(owners, influence).astype(float)[is_present]
        sizes = np.bincount(units, minlength=len(is_present))[is_present]
        count = int(np.count_nonzero(sizes))

    # In this unit, no fourth power can overflow or vanish.
    unit = np.sqrt(sums.squares / rows) or 1.0
    second, third, fourth = power_sums(influence, 1 / unit, design.compiled)
    if not second > 0 or count < 2:
        return Spread(0.0, 0.0, 0.0, count)
    variance = second * unit**2
    if design.counts_donors:
        counted_twice = max(0.0, sums.squares - rows * sums.trials * sums.mean**2)
        variance = max(variance - counted_twice, _LEAST_VARIANCE * variance)
    error = float(np.sqrt(variance * count / (count - 1))) / (rows * sums.trials)
    spread = Spread(error, third / second**1.5, second**2 / fourth, count)
    if bounded or spread.effective > _MANY_ROWS:
        return spread
    # A large unit weighs more, which is no sign of a heavy tail.
    return _with_tail(spread, influence / sizes.clip(1))


def spread_of_mean(influence: np.ndarray, units: np.ndarray | None, bounded: bool) -> Spread:
    """Estimate the sampling distribution (standard error, skew and tail weight) of a plain mean
    over rows, such as a model's score.

    `influence` is each row's weighted deviation from that mean. Rows that share a number in `units`
    are dependent. `bounded` values have no heavy tail.
    """
    rows = len(influence)
    sizes = np.ones(1, int)
    if units is not None:
        sizes = np.bincount(units)
        influence = np.bincount(units, influence)[sizes > 0]
        sizes = sizes[sizes > 0]
    count = len(influence)
    unit = float(max(influence.max(), -influence.min()))
    if not unit > 0 or count < 2:
        return Spread(0.0, 0.0, 0.0, count)
    second, third, fourth = power_sums(influence, 1 / unit, False)
    error = float(unit * np.sqrt(second * count / (count - 1))) / rows
    spread = Spread(error, third / second**1.5, second**2 / fourth, count)
    if bounded or spread.effective > _MANY_ROWS:
        return spread
    return _with_tail(spread, influence / sizes)


def _influences(sums: Sums, expected: np.ndarray | None) -> np.ndarray:
    """Return each row's influence on a feature's importance, from which the standard error follows.
    A row counts twice: when it receives a shuffled value, and when it gives its value to another
    row. `sums` holds the total change in loss in both roles, and the influence is their sum minus
    its expectation.

    `expected`, (rows,), is each row's expected change in one shuffle. By default it is the mean
    change times the row's weight.
    """
    design = sums.design
    mean = sums.mean
    if expected is None and sums.weight is not None:
        expected = mean * sums.weight
    received = sums.trials * (mean if expected is None else expected)
    if design.rows is None:
        influence = np.add(sums.received, sums.given, dtype=np.float64)
        influence -= received + (sums.trials * mean) * design.donations
        return influence
    as_recipient = np.subtract(sums.received, received, dtype=np.float64)
    if not design.counts_donors:
        return as_recipient
    influence = sums.given - mean * np.asarray(sums.donations)
    influence[design.rows] += as_recipient
    return influence


def _with_tail(spread: Spread, influence: np.ndarray) -> Spread:
    """Return the sampling distribution `spread` with two estimates added from the most extreme of
    the rows' `influence` values: how heavy the tail is (Hill's estimator), and the share of them on
    the upper side.
    """
    some = influence[evenly(len(influence), _MEDIAN_ROWS)]
    middle = len(some) // 2
    away = influence - np.partition(some, middle)[middle]
    away = away[away != 0]
    count = int(min(len(away) / 5, 2 * len(away) ** 0.5))
    if count < _FEWEST_TAIL_ROWS:
        return spread
    farthest = away[np.argpartition(np.abs(away), -count - 1)[-count - 1 :]]
    tail = np.log(np.abs(farthest[1:] / farthest[0])).sum() / count
    upward = np.count_nonzero(farthest > 0) / len(farthest)
    return spread._replace(tail=float(tail), upward=upward)


def is_heavy_tailed(squares: np.ndarray) -> bool:
    """Decide whether some values have outliers (a kurtosis above 5), given `squares`, their squared
    deviations from their mean.
    """
    return bool(np.square(squares / squares.mean()).mean() > _MOST_KURTOSIS)


class Clipped(NamedTuple):
    """The winsorised mean of the rows' loss changes in one shuffle, and its sampling distribution,
    for a test that outliers cannot swamp.
    """

    mean: float
    spread: Spread


def clipped_mean(changes: np.ndarray, units: np.ndarray | None) -> Clipped | None:
    """Return the mean of the rows' loss `changes` in one shuffle, with the largest tenth clipped
    and relative to that limit, or None if all are zero. Rows that share a number in `units` are
    dependent.

    For a column that says nothing about the target, a row's own value and its donor's are
    exchangeable. Each change is then symmetric about zero, and stays so when it is clipped. So this
    mean gives a valid test where outliers swamp the plain one. Counting rows only as recipients
    errs on the safe side there, since a value's two roles cancel.
    """
    sizes = np.abs(changes[changes != 0])
    if not len(sizes):
        return None
    place = int((1 - _CLIPPED_SHARE) * (len(sizes) - 1))
    limit = np.partition(sizes, place)[place]
    clipped = changes.clip(-limit, limit) / limit
    if units is not None:
        clipped = np.bincount(np.unique(units, return_inverse=True)[1], clipped)
    count = len(clipped)
    error = float(np.sqrt(np.square(clipped).sum())) / count
    return Clipped(float(clipped.mean()), Spread(error, 0.0, count, count))


def shuffle_p_value(drops: np.ndarray) -> float:
    """Return the two-sided p-value for a feature having no importance, from `drops` alone: the fall
    in score in each of at least two shuffles.

    For a useless feature the unshuffled table is just one more shuffle, so a t test of its score
    among theirs needs no loss for each row.
    """
    from scipy.special import stdtr

    repeats = len(drops)
    deviation = drops.std(ddof=1) * np.sqrt(1 + 1 / repeats)
    if not deviation > 0:
        return float(drops[0] == 0)
    return float(2 * stdtr(repeats - 1, -abs(drops.mean()) / deviation))


def adjusted_p_values(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number by the method of Benjamini and Hochberg (1995).

    Among those that are then at most 0.05, about 5% at most are false discoveries. A NaN stands for
    a test that was not made, and is neither counted nor changed.
    """
    adjusted = np.full(p_values.shape, np.nan)
    tested = np.flatnonzero(~np.isnan(p_values))
    largest_first = tested[np.argsort(-p_values[tested])]
    ranks = np.arange(len(tested), 0, -1)
    adjusted[largest_first] = np.minimum.accumulate(p_values[largest_first] * len(tested) / ranks)
    return adjusted
