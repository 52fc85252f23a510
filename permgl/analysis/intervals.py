"""95% intervals for an importance on new data.

An importance is a mean of loss changes, each of which involves two rows: the recipient of a value
and its donor. A row's influence is the sum of its parts in both roles, and the variance comes from
the squares of those sums. Each change is then counted twice, so its square is taken off once.

Loss changes are often skewed, so the interval is too (Hall, 1992). A heavy tail has more to give
than the table shows, so the interval reaches further on its side. Where a few rows hold most of the
variance, nothing can be said of the rows that the table happens to lack. The constants for tails
were chosen by the simulations in scripts/interval_coverage.py.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.study.sampling import Design
from permgl.support.kernels.loops import add_changes, power_sums

_TALL = 1 << 21  # rows from which their sums are kept in single precision, to save memory
_MANY_ROWS = 100  # that share the variance; then no tail is heavy enough to matter
_LEAST_VARIANCE = 0.25  # of the doubly counted one; taking off the squares must not leave less


class Sums:
    """One feature's weighted loss changes, summed over the trials so far."""

    def __init__(
        self, design: Design, before: np.ndarray, weight: np.ndarray | None, repeats: int
    ) -> None:
        """`before` holds the recipients' baseline losses."""
        self.design, self._before, self.weight = design, before, weight
        dtype = np.dtype(float if design.size < _TALL else np.float32)
        if before.dtype == bool and weight is None:
            dtype = np.min_scalar_type(-1 - 2 * repeats)
        self.received = np.zeros(len(before), dtype)
        self.given = np.zeros(design.size if design.counts_donors else len(before), dtype)
        # How often each row was a donor, where that is not once in every trial.
        self.donations: np.ndarray | int = 0
        self.squares, self.trials = 0.0, 0

    def add(self, losses: np.ndarray, donors: np.ndarray) -> None:
        """Both are (trials, recipients)."""
        design = self.design
        if not design.counts_donors:
            donors = np.zeros(donors.shape, np.int32)
        elif design.rows is not None:
            self.donations += np.bincount(donors.ravel(), minlength=design.size)
        sums = self.received, self.given
        self.squares += add_changes(
            losses, self._before, self.weight, donors, *sums, design.compiled
        )
        self.trials += len(losses)

    def extend(self, later: "Sums") -> None:
        self.received += later.received
        self.given += later.given
        self.donations += later.donations
        self.squares += later.squares
        self.trials += later.trials

    @cached_property
    def mean(self) -> float:
        """To be read once all trials are added."""
        return float(self.received.sum(dtype=np.float64)) / (len(self.received) * self.trials)


class Spread(NamedTuple):
    """The sampling distribution of a mean loss change."""

    error: float  # the standard error
    skew: float
    effective: float  # about how many rows, or units, share the variance between them
    size: int  # the rows or units that there are
    tail: float = 0.0  # Hill's index of the largest influences; from 0.5 the variance is infinite
    upward: float = 0.5  # the share of those that are positive

    @property
    def rests_on_few(self) -> bool:
        """Whether so few rows decide the variance that it cannot be trusted.

        Among a hundred rows, a few always do. Among thousands, that is the sign of a heavy tail.
        """
        needed = min(0.5 * self.size**0.45, 7 if self.tail else 16)
        return self.size < 8 or self.effective < needed or self.tail > 1.1

    def reach(self) -> tuple[float, float]:
        """How far the 95% interval reaches below the estimate, and above it."""
        from scipy.special import stdtrit

        if not self.error > 0:
            return 0.0, 0.0
        excess = max(1 / self.effective - 1 / self.size, 1e-12)
        limit = float(stdtrit(max(1.0, min(self.size - 1, 2 / excess)), 0.975))
        skew = float(np.clip(self.skew, -0.3, 0.3))
        below, above = (
            3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1) if abs(skew) > 1e-6 else t
            for t in (limit, -limit)
        )
        more = 5 * max(0.0, self.tail - 0.5) * min(1.0, 20 / self.effective)
        down, up = (1 + more * min(1.0, 3 * share) for share in (1 - self.upward, self.upward))
        return self.error * below * down, -self.error * above * up


def spread_of(sums: Sums, bounded: bool, expected: np.ndarray | None = None) -> Spread:
    """A `bounded` loss has no tail to allow for.

    `expected`, (recipients,), is the change at which a row has no influence. By default that is the
    mean times its weight, and for a ratio such as R² the mean times its share of the denominator.
    """
    design, mean, trials, rows = sums.design, sums.mean, sums.trials, len(sums.received)
    if expected is None and sums.weight is not None:
        expected = mean * sums.weight
    own = mean if expected is None else expected
    twice = max(0.0, sums.squares - rows * trials * mean**2)
    if design.rows is None:
        influence = np.subtract(sums.received + sums.given, trials * (own + mean), dtype=np.float64)
    elif design.counts_donors:
        influence = sums.given - mean * np.asarray(sums.donations)
        influence[design.rows] += sums.received - trials * own
    else:
        influence, twice = np.subtract(sums.received, trials * own, dtype=np.float64), 0.0
    count, sizes = rows, np.ones(1, int)
    if (units := design.recipient_units) is not None and design.units is not None:
        influence = np.bincount(design.units if design.counts_donors else units, influence).astype(
            float
        )
        count = int(np.count_nonzero(np.bincount(units)))
        sizes = np.bincount(units, minlength=len(influence)).clip(1)
    # In this unit, no fourth power can overflow or vanish.
    unit = np.sqrt(sums.squares / rows) or 1.0
    second, third, fourth = power_sums(influence, 1 / unit, design.compiled)
    if not second > 0 or count < 2:
        return Spread(0.0, 0.0, 0.0, count)
    total, skew, fourth = second * unit**2, third / second**1.5, fourth / second**2
    variance = max(total - twice, _LEAST_VARIANCE * total) * count / (count - 1)
    # A large unit weighs more, which is no sign of a heavy tail.
    tail = () if bounded or 1 / fourth > _MANY_ROWS else _tail(influence / sizes)
    return Spread(float(np.sqrt(variance)) / (rows * trials), skew, 1 / fourth, count, *tail)


def _tail(influence: np.ndarray) -> tuple[float, ...]:
    """`Spread.tail` and `upward`, from the rows that lie farthest from the usual one."""
    away = influence - np.median(influence[:: 1 + len(influence) // 4096])
    away = away[away != 0]
    count = int(min(len(away) / 5, 2 * len(away) ** 0.5))
    if count < 10:
        return ()
    farthest = away[np.argpartition(np.abs(away), -count - 1)[-count - 1 :]]
    return float(np.log(np.abs(farthest[1:] / farthest[0])).mean()), float(np.mean(farthest > 0))


def holds_without_the_few(sums: Sums) -> bool:
    """Whether the mean stays clear of zero once the largest changes are cut down to the others."""
    changes, units = sums.received.astype(np.float64), sums.design.recipient_units
    if units is not None:
        changes = np.bincount(units, changes).astype(float)
    sizes = np.abs(changes[changes != 0])
    if not len(sizes):
        return False
    # One extreme value reaches another row in every trial.
    kept = max(len(sizes) // 2, len(sizes) - 16 - 2 * sums.trials)
    limit = np.partition(sizes, kept)[kept]
    changes = changes.clip(-limit, limit) / limit
    return bool(changes.sum() * np.sign(sums.mean) > 3 * np.sqrt(np.square(changes).sum()))


def chance_margin(drops: np.ndarray) -> float:
    """How far from their mean 95% of shuffles land, as the baseline would for a useless feature."""
    from scipy.special import stdtrit

    repeats = len(drops)
    if repeats < 2:
        return np.inf
    return float(stdtrit(repeats - 1, 0.975) * drops.std(ddof=1) * np.sqrt(1 + 1 / repeats))
