"""Measuring how strongly columns of any type are related, on a sample of rows.

Each column becomes a few orthonormal directions: one for a number's ranks, and one fewer than its
levels for a category. Their squared products are then Spearman's ρ² for two numbers, the
correlation ratio η² for a number and a category, and Cramér's V² for two categories.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.tables import Column, Table
from permgl.tables.codes import numbered

MIN_ROWS = 160
MAX_ROWS = 1000
PAIR_BUDGET = 8e9  # rows × columns², which bounds the time on wide tables
MAX_DIRECTIONS = 8192  # past this, the columns that vary least are left out
MAX_LEVELS = 64
MIN_LEVEL_ROWS = 4  # rarer levels are pooled, so that an ID relates to nothing


@dataclass(frozen=True, eq=False)
class Associations:
    """A table's columns as standardised ranks or category encodings, stored so that one matrix
    product measures the association of every pair.
    """

    columns: np.ndarray  # (p,): positions in the table
    directions: np.ndarray  # float32 (sum of sizes, sampled rows)
    sizes: np.ndarray  # (p,): how many directions each column has
    information: np.ndarray  # (p,): the entropy of "has the commonest value", summed over rows

    @classmethod
    def of(cls, table: Table) -> "Associations":
        """Encode a table's columns so that their associations can be measured, from a sample of at
        most 1,000 rows that is the same on every call. Constant columns are left out.
        """
        count = int(np.clip(PAIR_BUDGET / len(table.names) ** 2, MIN_ROWS, MAX_ROWS))
        rows = np.random.default_rng(0).choice(table.rows, min(count, table.rows), replace=False)
        columns, values, categorical = sample(table, np.sort(rows))

        ranks, spread = _rank_directions(values)
        blocks = list(ranks[:, None])
        for j in np.flatnonzero(categorical):
            blocks[j], spread[j] = _level_directions(values[j].astype(np.intp))
        sizes = np.array([len(block) for block in blocks])

        by_spread = np.argsort(-spread, kind="stable")
        fits = np.cumsum(sizes[by_spread]) <= MAX_DIRECTIONS
        kept = np.sort(by_spread[fits & (spread[by_spread] > 0)])
        share = np.minimum(spread[kept], 0.5)
        entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
        directions = np.concatenate([ranks[:0], *(blocks[j] for j in kept)], dtype=np.float32)
        return cls(columns[kept], directions, sizes[kept], len(rows) * entropy)

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return an array (len(left), len(right)) of squared associations from 0 to 1, such as
        Spearman's ρ² or Cramér's V². `left` and `right` choose columns by their indices in
        `self.columns`.
        """
        squares = self._directions_of(left) @ self._directions_of(right).T
        squares *= squares
        if squares.shape == (len(left), len(right)):
            return squares
        for axis, sizes in enumerate((self.sizes[left], self.sizes[right])):
            squares = np.add.reduceat(squares, np.cumsum(sizes) - sizes, axis=axis)
        return squares / np.minimum.outer(self.sizes[left], self.sizes[right])

    def _directions_of(self, positions: np.ndarray) -> np.ndarray:
        """Return the unit vectors that encode the columns at `positions` in `self.columns`, stacked
        as (vectors, sampled rows). A number has one vector, and a category one fewer than its
        levels.
        """
        sizes = self.sizes[positions]
        shift = np.cumsum(self.sizes)[positions] - np.cumsum(sizes)
        return self.directions[np.repeat(shift, sizes) + np.arange(sizes.sum())]


def as_numbers(data: Any) -> tuple[np.ndarray, bool]:
    """Return (values, is_category) for a 1-D array or Series: the column as float64 for a
    regression, and whether those floats are level codes and not amounts.

    A missing or infinite number is NaN, and booleans count as numbers. Codes count from the
    commonest level, and a category's missing values are a level like any other.
    """
    column = Column.of(data)
    if column.kind == "date":
        return column.values - np.fmin.reduce(column.values), False
    if column.kind != "category" or column.is_boolean:
        return _finite(column.values), False
    codes = numbered(np.nan_to_num(column.values, nan=-1))
    by_frequency = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(by_frequency).astype(np.float64)[codes], True


def _finite(values: Any) -> np.ndarray:
    """Copy an array as float64, with NaN in place of infinity."""
    numbers = np.array(values, np.float64, order="C")
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def sample(table: Table, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read the table's rows at the positions `rows` as floats: numbers as they are, dates as
    seconds and categories as level codes.

    Return the positions of the columns read, their values (columns, rows), and a mask of those that
    are categories. Of a very wide sparse table, only the columns with most entries are read.
    """
    sampled = table.take(rows)
    columns = sampled.fullest_columns(MAX_DIRECTIONS)
    if sampled.is_numeric:
        if sampled.is_sparse:
            block = sampled.numbers(slice(None), columns.tolist()).toarray()
        else:
            block = sampled.numbers(slice(None))
        return columns, _finite(block.T), np.zeros(len(columns), bool)
    encoded = [as_numbers(sampled.column(j)) for j in columns.tolist()]
    values, categorical = zip(*encoded, strict=True)
    return columns, np.array(values), np.array(categorical)


def _rank_directions(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (ranks, shares) for `values`, an array (columns, rows) with NaN where missing.

    `ranks` has the same shape: each column's ranks, centred and scaled to length 1, with 0 where
    missing. `shares`, (columns,), is the fraction of rows that are neither missing nor the column's
    commonest value.
    """
    count = values.shape[1]
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    missing = np.isnan(ordered)
    # Equal values form a run, and all get the rank of its middle.
    starts_run = np.ones(values.shape, bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=values.size)
    middles = np.repeat((starts % count + (lengths - 1) / 2).astype(np.float32), lengths)

    known = count - missing.sum(axis=1)
    centred = middles.reshape(values.shape) - (known[:, None] - 1).astype(np.float32) / 2
    centred[missing] = 0
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
    ranks = np.empty_like(centred)
    np.put_along_axis(ranks, order, centred, axis=1)
    commonest = np.maximum.reduceat(lengths, np.flatnonzero(starts % count == 0))
    return ranks, (known - commonest) / count


def _level_directions(codes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a category's `codes` (0 for the commonest level) as centred, orthonormal contrasts,
    (levels - 1, rows), and the share of rows outside the commonest level. Rare levels are pooled.
    """
    levels = min(int(np.sum(np.bincount(codes) >= MIN_LEVEL_ROWS)), MAX_LEVELS)
    pooled = np.minimum(codes, levels)
    counts = np.bincount(pooled)
    contrasts = np.linalg.qr(np.sqrt(counts)[:, None], mode="complete").Q[:, 1:]
    return (contrasts.T / np.sqrt(counts))[:, pooled], 1 - counts.max() / len(codes)
