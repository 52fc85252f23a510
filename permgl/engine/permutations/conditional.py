"""Shuffles that swap values only among rows that look alike in the other columns.

Rows are alike when they share a leaf of a tree that predicts the shuffled columns from the others.
Each half of the rows is sorted by a tree fitted to the other half: a tree that had seen a row's
own value would put it beside equal values, and so shrink every importance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from permgl.data.association import Associations, as_numbers
from permgl.tables.table import Table

MAX_FIT_ROWS = 10_000  # for each of the two trees
MAX_PREDICTORS = 20  # of more, those most related to the shuffled columns are taken
MAX_LEVELS = 24  # of a category, that get an indicator each
MAX_TARGETS = 8  # more are projected onto this many random directions
MIN_LEAF = 5
CHUNK = 1 << 15  # rows encoded at a time
NEEDED_Z = 3.0  # how clearly rows in a leaf must agree for the columns to count as predictable

_ASSOCIATIONS: WeakKeyDictionary[Table, Associations] = WeakKeyDictionary()


def conditional_donors(
    table: Table, columns: Sequence[int], shuffles: np.ndarray, seed: int
) -> np.ndarray:
    """Turn plain `shuffles`, int32 (K, rows), into permutations that stay within leaves.

    Returns `shuffles` itself where the other columns say nothing about `columns`.
    """
    others = _predictors(table, columns)
    if not others or table.rows < 4 * MIN_LEAF:
        return shuffles
    rng = np.random.default_rng(seed)
    fitted = rng.choice(table.rows, min(table.rows, 2 * MAX_FIT_ROWS), replace=False)
    halves = np.array_split(fitted, 2)

    targets = [_encode([_Column.of(table, j, fitted)], fitted) for j in columns]
    y = np.hstack(targets)
    if y.shape[1] > MAX_TARGETS:
        y = y @ rng.standard_normal((y.shape[1], MAX_TARGETS), np.float32)
    predictors = [_Column.of(table, j, fitted) for j in others]
    X = _encode(predictors, fitted)

    (X0, X1), (y0, y1) = np.array_split(X, 2), np.array_split(y, 2)
    sorters = _Sorter.fit(X1, y1), _Sorter.fit(X0, y0)
    if not _alike(np.concatenate([2 * sorters[0].leaves(X0), 2 * sorters[1].leaves(X1) + 1]), y):
        return shuffles

    side = rng.integers(2, size=table.rows)
    side[halves[0]], side[halves[1]] = 0, 1
    cells = np.empty(table.rows, np.uint16)  # 16 bits get numpy's radix sort
    for half, sorter in enumerate(sorters):
        rows = np.flatnonzero(side == half)
        for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
            cells[chunk] = 2 * sorter.leaves(_encode(predictors, chunk)) + half
    return _within(cells, shuffles)


def _predictors(table: Table, columns: Sequence[int]) -> list[int]:
    if len(table.names) - len(columns) <= MAX_PREDICTORS:
        return [j for j in range(len(table.names)) if j not in columns]
    if table not in _ASSOCIATIONS:
        _ASSOCIATIONS[table] = Associations.of(table)
    associations = _ASSOCIATIONS[table]
    own = np.isin(associations.columns, columns)
    if own.all() or not own.any():
        return []
    rest = np.flatnonzero(~own)
    strengths = associations.between(np.flatnonzero(own), rest).max(axis=0)
    closest = rest[np.argsort(-strengths, kind="stable")[:MAX_PREDICTORS]]
    return associations.columns[closest].tolist()


@dataclass(frozen=True, eq=False)
class _Column:
    """A column, and how to spell any of its rows as a few standardised numbers."""

    values: np.ndarray  # float32 (rows,): standardised numbers, or the codes of categories
    levels: int  # 0 for a number
    gaps: bool

    @classmethod
    def of(cls, table: Table, index: int, fitted: np.ndarray) -> "_Column":
        values, categorical = as_numbers(table.column(index))
        if categorical:
            return cls(values.astype(np.float32), int(values.max()) + 1, False)
        seen = values[fitted]
        seen = np.sort(seen[~np.isnan(seen)]) if not np.isnan(seen).all() else np.zeros(1)
        # A few wild values would otherwise be all that a tree or a regression attends to.
        tail = len(seen) // 100
        low, high = seen[tail], seen[-1 - tail]
        low, high = (2 * low - high, 2 * high - low) if high > low else (seen[0], seen[-1])
        seen = seen.clip(low, high)
        values = (values.clip(low, high) - seen.mean()) / (seen.std() or 1)
        return cls(values.astype(np.float32), 0, bool(np.isnan(values[fitted]).any()))

    def spell(self, rows: np.ndarray) -> list[np.ndarray]:
        values = self.values[rows]
        if self.levels:
            return [values / self.levels, *(values == c for c in range(self.levels)[:MAX_LEVELS])]
        missing = np.isnan(values)
        values[missing] = 0
        return [values, missing] if self.gaps else [values]


def _encode(columns: list[_Column], rows: np.ndarray) -> np.ndarray:
    return np.array([part for column in columns for part in column.spell(rows)], np.float32).T


@dataclass(frozen=True, eq=False)
class _Sorter:
    """A tree that also sees a ridge regression's guess, so its leaves can follow a slope."""

    weights: np.ndarray
    tree: Any

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray) -> "_Sorter":
        from sklearn.tree import DecisionTreeRegressor

        centred = X - X.mean(axis=0, dtype=np.float64)
        weights = np.linalg.solve(centred.T @ centred + np.eye(X.shape[1]), centred.T @ y)
        leaf = max(MIN_LEAF, round(len(X) ** 0.5 / 3))
        tree = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0)
        sorter = cls(weights.astype(np.float32), tree)
        tree.fit(sorter._widen(X), y)
        return sorter

    def leaves(self, X: np.ndarray) -> np.ndarray:
        return self.tree.apply(self._widen(X))

    def _widen(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, X @ self.weights])


def _alike(cells: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows that share a cell agree in `y` by more than chance (Moran's test)."""
    centred = y - y.mean(axis=0, dtype=np.float64)
    counts = np.bincount(cells)
    shared = counts > 1
    agreement = sum(
        (np.bincount(cells, part) ** 2 - np.bincount(cells, part**2))[shared] / counts[shared]
        for part in centred.T
    )
    covariance = centred.T @ centred / len(y)
    variance = 2 * np.sum(covariance**2) * np.sum(1 - 1 / counts[shared])
    return bool(np.sum(agreement) > NEEDED_Z * np.sqrt(variance))


def _within(cells: np.ndarray, shuffles: np.ndarray) -> np.ndarray:
    """Each row takes from the next row of its cell, in the order that each shuffle lists them.

    A free shuffle would leave one row of every cell in place, which in small cells is a bias.
    """
    counts = np.bincount(cells)
    counts = counts[counts > 0]
    following = np.arange(1, len(cells) + 1)
    following[np.cumsum(counts) - 1] -= counts
    donors = np.empty(shuffles.shape, np.int32)
    for trial, shuffle in zip(donors, shuffles, strict=True):
        ring = shuffle[np.argsort(cells[shuffle], kind="stable")]
        trial[ring] = ring[following]
    return donors
