"""Shuffles that swap values only among rows that look alike in the other columns.

Rows are alike when the other columns predict about the same for the shuffled ones. They are sorted
into small cells by that prediction, and each takes its value from another row of its cell.

A prediction that had seen a row's own value would put it beside equal values, and so shrink every
importance; one that had seen nothing like it would inflate them. The regression's residuals are
therefore scaled to the variance of the true ones, and its correction by a tree is cross-fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from permgl.data.association import Associations, as_numbers
from permgl.support.parallel.threads import spans
from permgl.tables import Table

MAX_FIT_ROWS = 20_000
MIN_ROWS = 20
MAX_PREDICTORS = 20  # of more, those most related to the shuffled columns are taken
MAX_LEVELS = 24  # of a category, that get an indicator each
MAX_TARGETS = 8  # more are projected onto this many random directions
CHUNK = 1 << 15  # rows encoded at a time
NEEDED_Z = 3.0  # how clearly a prediction must beat none for the columns to count as predictable
_MIN_CELL = 3


class Matcher:
    """Finds similar rows in one table. Threads may share it."""

    def __init__(self, table: Table, repeats: int, seed: int, folds: Sequence[slice] = ()) -> None:
        """With `folds`, a row's donors are in its own fold."""
        self._table, self._repeats, self._seed = table, repeats, seed
        self._folds = folds or [slice(0, table.rows)]
        count = min(table.rows, MAX_FIT_ROWS)
        self._fitted = np.random.default_rng(seed).choice(table.rows, count, replace=False)
        self._column = lru_cache(2 * MAX_PREDICTORS)(
            partial(_Column.of, table, fitted=self._fitted)
        )

    def donors(self, columns: Sequence[int]) -> tuple[np.ndarray, float] | None:
        """Permutations, int32 (K, rows), and the share by which they may overstate an importance.

        None where the other columns say nothing about `columns`.
        """
        others = self._predictors(columns)
        if not others or self._table.rows < MIN_ROWS:
            return None
        rng, fitted = np.random.default_rng(self._seed), self._fitted
        y = _encode([self._column(j) for j in columns], fitted).astype(np.float64)
        if y.shape[1] > MAX_TARGETS:
            y = y @ rng.standard_normal((y.shape[1], MAX_TARGETS))
        predictors = [self._column(j) for j in others]
        fit = _Regression(_encode(predictors, fitted), y - y.mean(axis=0))
        if not fit.is_useful:
            return None
        guesses = np.empty((self._table.rows, y.shape[1]), np.float32)
        for chunk in spans(len(guesses), CHUNK) if len(fitted) < len(guesses) else ():
            guesses[chunk] = fit.predict(_encode(predictors, chunk))
        guesses[fitted] = fit.guesses
        donors = np.empty((self._repeats, len(guesses)), np.int32)
        for rows in self._folds:
            _fill_within(_cells(guesses[rows], rng), rows.start, rng, donors[:, rows])
        apart = np.square(guesses[donors[0, fitted]] - guesses[fitted]).sum(axis=1).mean() / 2
        return donors, float((apart + fit.doubt) / max(fit.noise, 1e-30))

    def _predictors(self, columns: Sequence[int]) -> list[int]:
        count = len(self._table.names)
        if count - len(columns) <= MAX_PREDICTORS:
            return [j for j in range(count) if j not in columns]
        associations = self._associations
        own = np.isin(associations.columns, columns)
        if own.all() or not own.any():
            return []
        rest = np.flatnonzero(~own)
        strengths = associations.between(np.flatnonzero(own), rest).max(axis=0)
        closest = rest[np.argsort(-strengths, kind="stable")[:MAX_PREDICTORS]]
        return associations.columns[closest].tolist()

    @cached_property
    def _associations(self) -> Associations:
        return Associations.of(self._table)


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

    def spell(self, rows: np.ndarray | slice) -> list[np.ndarray]:
        values = self.values[rows]
        if self.levels:
            return [values / self.levels, *(values == c for c in range(self.levels)[:MAX_LEVELS])]
        missing = np.isnan(values)
        values = np.where(missing, 0, values)
        return [values, missing] if self.gaps else [values]


def _encode(columns: list[_Column], rows: np.ndarray | slice) -> np.ndarray:
    return np.array([part for column in columns for part in column.spell(rows)], np.float32).T


class _Regression:
    """A ridge regression of centred y on X, and trees of its residuals where those help."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        rows, self._centre = len(X), X.mean(axis=0, dtype=np.float64)
        centred = X - self._centre
        inverse = np.linalg.inv(centred.T @ centred + 0.1 * np.eye(X.shape[1]))
        self._weights = inverse @ (centred.T @ y)
        leverage = np.minimum(np.einsum("ij,ij->i", centred @ inverse, centred) + 1 / rows, 0.99)
        linear = centred @ self._weights
        residuals = (y - linear) / np.sqrt(1 - leverage)[:, None]
        wide = np.hstack([X, linear], dtype=np.float32)

        halves = slice(0, rows // 2), slice(rows // 2, rows)
        leaf = max(5, round((rows / 2) ** 0.5 / 3))
        trees = [_tree(wide[half], residuals[half], leaf) for half in halves]
        both = np.array([tree.predict(wide).reshape(y.shape) for tree in trees])
        unseen = np.concatenate([both[1, halves[0]], both[0, halves[1]]])
        helps = _power(residuals - unseen) < 0.97 * _power(residuals)
        self._trees = trees if helps else []
        residuals = residuals - unseen if helps else residuals

        self.guesses = y - residuals  # for the fitted rows
        # The variance that the trees' own errors add, and what is left without it.
        self.doubt = _power(both[0] - both[1]) / 2 if helps else 0.0
        self.noise = max(_power(residuals) - self.doubt, 0.0)
        chance = NEEDED_Z * np.sqrt(2 * leverage.sum()) / rows + 2 / rows
        self.is_useful = _power(residuals) < (1 - chance) * _power(y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        linear = (X - self._centre.astype(np.float32)) @ self._weights.astype(np.float32)
        if not self._trees:
            return linear
        return linear + self._trees[0].predict(np.hstack([X, linear])).reshape(linear.shape)


def _power(values: np.ndarray) -> float:
    return float(np.square(values).sum() / len(values))


def _tree(X: np.ndarray, y: np.ndarray, leaf: int) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    return DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0).fit(X, y)


def _cells(guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint16 (rows,): leaves of a tree of the guesses on themselves, which cuts at their gaps."""
    some = guesses[rng.choice(len(guesses), min(len(guesses), MAX_FIT_ROWS // 4), replace=False)]
    leaf = max(_MIN_CELL, round(len(some) ** (1 / 3) / 2))
    return _tree(some, some, leaf).apply(guesses).astype(np.uint16)  # for numpy's radix sort


def _fill_within(cells: np.ndarray, first: int, rng: np.random.Generator, out: np.ndarray) -> None:
    """Put each cell's rows on a ring in random order, and in each trial turn it by some steps.

    A free shuffle would leave one row of every cell in place, which in small cells is a bias.
    """
    order = rng.permutation(len(cells)).astype(np.int32)
    order = order[np.argsort(cells[order], kind="stable")]
    sizes = np.bincount(cells)
    starts = (np.cumsum(sizes) - sizes).astype(np.int32)
    # Each ring is laid out twice over, so that a turn is a plain step forward.
    places = np.arange(len(cells), dtype=np.int32) + starts.repeat(sizes)
    rings, home = np.empty(2 * len(cells), np.int32), np.empty_like(places)
    rings[places] = rings[places + sizes.repeat(sizes)] = order + first
    home[order] = places
    for trial in out:
        steps = rng.integers(1, np.maximum(sizes, 2)).astype(np.int32)
        trial[:] = rings.take(home + steps.take(cells), mode="clip")
