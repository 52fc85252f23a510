"""How strongly columns of any type are related, judged on a sample of rows.

Each column becomes a few orthonormal directions: one for a number's ranks, and one fewer than its
levels for a category. Their squared products are then Spearman's ρ² for two numbers, the
correlation ratio η² for a number and a category, and Cramér's V² for two categories.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.tables import Table
from permgl.tables.pandas import inferred

MIN_ROWS, MAX_ROWS = 160, 1000
PAIR_BUDGET = 8e9  # rows × columns², which bounds the time on wide tables
MAX_DIRECTIONS = 8192  # past this, the columns that vary least are left out
MAX_LEVELS = 64
MIN_LEVEL_ROWS = 4  # rarer levels are pooled, so that an ID relates to nothing


@dataclass(frozen=True, eq=False)
class Associations:
    """The columns of a table that vary, in a form that makes comparing them one product."""

    columns: np.ndarray  # (p,): positions in the table
    directions: np.ndarray  # float32 (sum of sizes, sampled rows)
    sizes: np.ndarray  # (p,): how many directions each column has
    information: np.ndarray  # (p,): nats in which sampled rows hold the commonest value

    @classmethod
    def of(cls, table: Table) -> "Associations":
        """From a sample of rows that is the same on every call."""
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
        """Squared strengths from 0 to 1, for two lists of positions in `columns`."""
        squares = self._directions_of(left) @ self._directions_of(right).T
        squares *= squares
        if squares.shape == (len(left), len(right)):
            return squares
        for axis, sizes in enumerate((self.sizes[left], self.sizes[right])):
            squares = np.add.reduceat(squares, np.cumsum(sizes) - sizes, axis=axis)
        return squares / np.minimum.outer(self.sizes[left], self.sizes[right])

    def _directions_of(self, positions: np.ndarray) -> np.ndarray:
        sizes = self.sizes[positions]
        shift = np.cumsum(self.sizes)[positions] - np.cumsum(sizes)
        return self.directions[np.repeat(shift, sizes) + np.arange(sizes.sum())]


def as_numbers(column: Any) -> tuple[np.ndarray, bool]:
    """A column as floats, and whether they are the codes of categories.

    A missing or infinite number is NaN. Codes count from the commonest level, and a missing
    category is a level like any other.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return _finite(column), False

    import pandas as pd

    series = inferred(column)
    if series.dtype.kind in "mM":
        ticks = np.where(series.isna(), np.nan, series.array.asi8)
        return ticks - np.fmin.reduce(ticks), False
    if series.dtype.kind in "biuf":
        return _finite(series.to_numpy(np.float64, na_value=np.nan)), False
    try:
        codes, _ = pd.factorize(series, use_na_sentinel=False)
    except TypeError:  # cells such as lists have no levels to compare
        return np.full(len(series), np.nan), False
    by_frequency = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(by_frequency).astype(np.float64)[codes], True


def _finite(values: Any) -> np.ndarray:
    numbers = np.array(values, np.float64, order="C")
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def sample(table: Table, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns read, their values (columns, rows), and which of them are categories."""
    sampled = table.take(rows)
    columns = sampled.fullest_columns(MAX_DIRECTIONS)
    if sampled.is_numeric:
        block = sampled.numbers(slice(None), columns.tolist() if sampled.is_sparse else None)
        block = block.toarray() if sampled.is_sparse else block
        return columns, _finite(block.T), np.zeros(len(columns), bool)
    values, categorical = zip(
        *(as_numbers(sampled.column(j)) for j in columns.tolist()), strict=True
    )
    return columns, np.array(values), np.array(categorical)


def _rank_directions(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centred unit ranks, and each column's share of known rows outside its commonest value."""
    count = values.shape[1]
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    missing = np.isnan(ordered)
    opens = np.ones(values.shape, bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens)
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
    """Orthonormal contrasts of the levels, and the share of rows outside the commonest one."""
    levels = min(int(np.sum(np.bincount(codes) >= MIN_LEVEL_ROWS)), MAX_LEVELS)
    pooled = np.minimum(codes, levels)
    counts = np.bincount(pooled)
    contrasts = np.linalg.qr(np.sqrt(counts)[:, None], mode="complete").Q[:, 1:]
    return (contrasts.T / np.sqrt(counts))[:, pooled], 1 - counts.max() / len(codes)
