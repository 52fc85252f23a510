"""Draws the sample of rows whose predictions a run stores, and describes the sampling, weights and
dependence of rows that confidence intervals must allow for.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

_SMALL_SHARE = 1 / 32  # of a table; the donors of a smaller segment hardly ever repeat
_SMALL_TABLE = 4096
_RARE_CLASS_ROWS = 1000  # a class with fewer rows is kept whole, if the sample has room


@dataclass(frozen=True, eq=False)
class Design:
    """What confidence intervals need to know about a table's rows: which of them are shuffled and
    scored, which depend on each other, and their weights.
    """

    size: int  # the rows of the table, any of which may be a donor
    rows: np.ndarray | None = None  # the recipients' positions; None is all rows, in order
    units: np.ndarray | None = None  # (size,): codes from 0 up, equal for dependent rows
    compiled: bool = False
    weight: np.ndarray | None = None  # (size,): rows donate in proportion to it; None is equally

    def within(self, some: np.ndarray) -> "Design":
        """Return a copy for a subset of the scored rows. `some` are positions among the rows scored
        so far, and any row of the table may still supply shuffled values.
        """
        rows = some if self.rows is None else self.rows[some]
        return replace(self, rows=rows)

    @property
    def recipient_units(self) -> np.ndarray | None:
        """Return for each scored row the integer code of its group of dependent rows, such as one
        customer's, or None if the rows are independent.
        """
        if self.units is None or self.rows is None:
            return self.units
        return self.units[self.rows]

    @cached_property
    def donations(self) -> np.ndarray | float:
        """Return how many rows are expected to take their value from each row in one shuffle of the
        whole table: its weight over the mean weight, or the number 1 without weights.
        """
        return 1.0 if self.weight is None else self.weight / self.weight.mean()

    @property
    def counts_donors(self) -> bool:
        """Return whether confidence intervals must allow for one row supplying shuffled values to
        several scored rows. They need not if under 1/32 of a large table is scored.
        """
        if self.rows is None or self.size <= _SMALL_TABLE:
            return True
        return len(self.rows) >= _SMALL_SHARE * self.size


class Allowance(NamedTuple):
    """Corrections that widen one feature's confidence interval beyond the sampling of rows: for
    refitting, drift over time and the bias of conditional shuffles.
    """

    variance: float = 1.0  # the factor by which refits and drift add to the variance
    bias: float = 0.0  # the share by which conditional shuffles may overstate the importance
    slow: bool = False  # whether it changes so slowly that too few stretches of time can judge it
    # The part of `variance` that comes from drift. The rest, from refits, is that of the run's
    # first metric. It is NaN in a file of format 1, which did not tell the two apart.
    drift: float = 1.0


class Sample(NamedTuple):
    """A random sample of a table's rows: their ascending positions, and weights that undo any
    oversampling of rare classes.
    """

    rows: np.ndarray  # ascending positions
    # Below 1 for the rows of a class that got more than its share; None if no class did.
    weight: np.ndarray | None


def draw_sample(rows: int, wanted: int, seed: int, codes: np.ndarray | None = None) -> Sample:
    """Return a random sample of about `wanted` out of `rows` rows, with enough rows of every class.

    `codes` is each row's class, from 0 up. A class that would get few rows gets more, or all of its
    own, and their weights restore its share. For one seed, a smaller sample lies within a larger
    one, which lets two results on the same table be compared row by row.
    """
    priority = np.random.default_rng([seed, 2]).random(rows, np.float32)
    rate = wanted / rows
    chosen = priority < rate
    if codes is None:
        return Sample(np.flatnonzero(chosen), None)

    sizes = np.bincount(codes)
    least = int(np.clip(wanted // (2 * np.count_nonzero(sizes)), 1, _RARE_CLASS_ROWS))
    rare = np.flatnonzero((sizes > 0) & (rate * sizes < least))
    if not len(rare):
        return Sample(np.flatnonzero(chosen), None)

    members = np.flatnonzero(np.isin(codes, rare))
    members = members[np.lexsort((priority[members], codes[members]))]
    rank_in_class = np.arange(len(members)) - codes[members].searchsorted(codes[members])
    chosen[members] = rank_in_class < least
    class_weight = np.ones(len(sizes))
    class_weight[rare] = rate * sizes[rare] / np.minimum(sizes[rare], least)
    kept = np.flatnonzero(chosen)
    return Sample(kept, class_weight[codes[kept]])
