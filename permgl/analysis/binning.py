"""Cuts a column's values into bins, so that rows can be counted or averaged within them."""

from dataclasses import dataclass

import numpy as np

from permgl.support.parallel.threads import evenly
from permgl.tables import Column

FEWEST_ROWS = 5  # of a level or a bin, so that none of them gives a single row's value away
MOST_LEVELS = 60

_SAMPLED_ROWS = 50_000


def sorted_sample(column: Column) -> np.ndarray:
    """Return the finite values among up to 50,000 rows of a column, ascending, as float64."""
    values = column.values
    if len(values) > _SAMPLED_ROWS:
        values = values[evenly(len(values), _SAMPLED_ROWS)]
    return np.sort(values[np.isfinite(values)]).astype(np.float64, copy=False)


def common_levels(codes: np.ndarray, most: int) -> np.ndarray:
    """Return, ascending, the `most` commonest of a column's category `codes`, leaving out any that
    occurs in fewer than 5 rows.
    """
    distinct, counts = np.unique(codes, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:most]
    return distinct[np.sort(common[counts[common] >= FEWEST_ROWS])]


@dataclass(frozen=True, eq=False)
class Bins:
    """Ordered bins for a column's values, numbered from 0. Two extra bins follow the ordinary ones:
    one for rare categories, and one for missing values.
    """

    edges: np.ndarray  # the greatest value of each bin, ascending
    single: bool  # whether each holds just that one value

    @classmethod
    def of(cls, column: Column, most: int) -> "Bins":
        """Make about `most` equally full bins for a column of numbers, or one for each value if it
        has few. A categorical column gets one for each common category, whatever `most` is.
        """
        values = sorted_sample(column)
        if column.kind == "category":
            return cls(common_levels(values, MOST_LEVELS), single=True)
        distinct, counts = np.unique(values, return_counts=True)
        count = max(1, len(values) // FEWEST_ROWS)
        if len(distinct) > MOST_LEVELS:
            count = min(count, most)
        elif counts[counts < FEWEST_ROWS].sum() < FEWEST_ROWS:  # too few to fill a bin together
            return cls(distinct, single=True)
        ends = np.unique(values[np.arange(1, count + 1) * len(values) // count - 1])
        # A common value, such as zero, gets a bin of its own.
        before_common = distinct[:-1][counts[1:] >= 2 * len(values) / count]
        return cls(np.union1d(ends, before_common), single=False)

    @property
    def rare(self) -> int:
        """The number of the extra bin that is shared by values too rare for a bin of their own."""
        return len(self.edges)

    @property
    def missing(self) -> int:
        """The number of the extra bin for missing values, which is the last bin."""
        return len(self.edges) + 1

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Return the number of the bin that each of `values` falls in, in an array of their
        shape.
        """
        codes = np.minimum(self.edges.searchsorted(values), max(0, len(self.edges) - 1))
        if self.single:
            codes[np.append(self.edges, np.nan)[codes] != values] = self.rare
        codes[np.isnan(values)] = self.missing
        return codes
