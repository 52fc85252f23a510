"""A sample of a table's rows encoded as numbers, and helpers that compare its rows, for the search
for repeated entities, time series and duplicates.

Searching only a sample keeps the search quick at any size of table.
"""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from permgl.data.problem import Problem
from permgl.tables import Column
from permgl.tables.column import INEXACT

Role = Literal["amount", "label", "time"]

MISSING = np.inf  # unlike NaN it equals itself, and it sorts last

_FEWEST_SAMPLED = 2048  # rows
_MOST_COLUMNS = 48  # that are searched whatever their names
_LAST_COLUMNS = 8  # of those, how many are taken from the end of the table
_TELLING = re.compile(r"id$|date|time|year|customer|patient|subject|user", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_ODD = np.uint64(0x9E3779B97F4A7C15)


class SearchSample:
    """Some rows of a table, with the columns that may hold an ID or a time encoded as floats.
    Repeated entities, time series and duplicates are looked for in it. The model's features come
    first, and then the non-feature columns.

    Attributes
    ----------
    values : array of shape (columns, rows)
        Missing values are `MISSING`. `sorted` holds the same with each column in ascending order.
    levels : array of shape (columns,)
        How many distinct values each column has in the sample.
    features : int
        How many of the columns the model takes.
    """

    def __init__(self, problem: Problem, rows: np.ndarray, dates: str | None) -> None:
        self.problem = problem
        self.rows = rows
        self.dates = dates
        table = problem.table
        own = [] if table.is_sparse else _searched(table.names)
        aside = list(problem.aside)
        aside = [aside[j] for j in _searched(aside)]
        self.names = [table.names[j] for j in own] + aside
        self.features = len(own)
        if table.is_frame and len(own) < len(table.names):
            table = table.select(own)
            own = list(range(len(own)))
        self.table = table.take(rows)
        self.values = np.empty((len(self.names), len(rows)))
        self.roles: list[Role] = ["amount"] * len(self.names)
        if own and table.is_numeric:  # all at once, which is far quicker
            chosen = None if len(own) == len(table.names) else own
            np.fmin(self.table.numbers(slice(None), chosen).T, MISSING, out=self.values[: len(own)])
        else:
            for at, j in enumerate(own):
                self._read(at, self.table.column(j))
        for at, name in enumerate(aside, len(own)):
            self._read(at, problem.aside[name].take(rows))
        self._rank_long_integers()
        self.sorted = np.sort(self.values, axis=1)
        self.levels = 1 + np.count_nonzero(self.sorted[:, 1:] != self.sorted[:, :-1], axis=1)

    @classmethod
    def random(cls, problem: Problem, dates: str | None) -> "SearchSample":
        """Return a random sample of the problem's rows, in random order. It has at least 16√rows
        rows, or all of them: enough to catch about 128 pairs if each row of the table has one
        duplicate.

        `dates` says how to read dates in text: "dmy", "mdy" or None to infer it.
        """
        rows = problem.table.rows
        size = min(rows, max(_FEWEST_SAMPLED, int(16 * math.sqrt(rows))))
        return cls(problem, np.random.default_rng(0).choice(rows, size, replace=False), dates)

    @cached_property
    def consecutive(self) -> "SearchSample":
        """A sample of 2,048 consecutive rows from the middle of the table, or this sample itself if
        it already holds every row.
        """
        rows = self.problem.table.rows
        if len(self.rows) == rows:
            return self
        start = (rows - _FEWEST_SAMPLED) // 2
        return SearchSample(self.problem, np.arange(start, start + _FEWEST_SAMPLED), self.dates)

    @cached_property
    def target(self) -> "RankedTarget":
        return RankedTarget(self.problem, self.rows)

    @cached_property
    def variety(self) -> np.ndarray:
        """The share of pairs of random rows that differ in each column, (columns,): 0 for a
        constant column, and 1 if no value repeats.
        """
        return (self.values[:, 1:] != self.values[:, :-1]).mean(axis=1)

    def agreement(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return for each column how often the sampled rows `one[i]` and `other[i]` are equal in
        it, scaled so that 1 is always and 0 is as often as by chance.

        Columns that hardly vary get 0.
        """
        differ = (self.values[:, one] != self.values[:, other]).mean(axis=1)
        return np.where(self.variety > 0.1, 1 - differ / np.maximum(self.variety, 0.1), 0)

    def is_measured(self, at: int) -> bool:
        """Decide whether the sample's column at position `at` holds numbers that are not whole, and
        so is a measurement and not an ID, a label or a count.
        """
        some = self.values[at, :64]
        return self.roles[at] == "amount" and bool((some != some.round()).any())

    def whole(self, at: int) -> np.ndarray:
        """Return the sample's column at position `at` for every row of the table, and not only the
        sampled ones, as float64 with infinity where missing.
        """
        return comparable(Column.of(self.problem.column(self.names[at]), self.dates))

    def _read(self, at: int, data: Any) -> None:
        column = Column.of(data, self.dates)
        self.values[at] = comparable(column)
        if column.is_time:
            self.roles[at] = "time"
        elif column.kind == "category":
            self.roles[at] = "label"

    def _rank_long_integers(self) -> None:
        """Put ranks in place of the values of each integer column that is too long for floats, so
        that neighbouring IDs of 18 digits do not become equal.
        """
        is_known = self.values != MISSING
        is_long = is_known & (np.abs(self.values) >= INEXACT)
        for at in np.flatnonzero(is_long.any(axis=1)):
            column = self.problem.column(self.names[at])
            exact = np.asarray(column.take(self.rows[is_known[at]]))
            if exact.dtype.kind in "iu":
                self.values[at, is_known[at]] = np.unique(exact, return_inverse=True)[1]


class RankedTarget:
    """The true values of some rows as ranks, with which to measure how similar the targets of two
    rows are, for classes and amounts alike.
    """

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        y = problem.y[rows].reshape(len(rows), -1)[:, 0]
        if y.dtype.kind not in "biuf":
            seen: dict[object, int] = {}
            y = np.array([seen.setdefault(str(label), len(seen)) for label in y.tolist()])
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.values = (np.cumsum(counts) - counts / 2)[codes]
        self._has_classes = problem.task == "classification"
        if self._has_classes:
            by_chance = 1 - np.square(counts / len(y)).sum()
        else:
            by_chance = 2 * self.values.var()
        self._distance_by_chance = max(by_chance, 1e-12)

    def shared(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return how similar the targets of the rows `one[i]` and `other[i]` are, for each i: 1 if
        equal, and 0 on average for random pairs.

        The mean over pairs is a rank correlation, or for classes Cohen's kappa.
        """
        gaps = self.values[one] - self.values[other]
        distances = gaps != 0 if self._has_classes else gaps * gaps
        return 1 - distances / self._distance_by_chance


def beyond_chance(shared: np.ndarray) -> float:
    """Return the mean of `shared` if it is significantly above 0, and otherwise 0. `shared` holds,
    for some pairs of rows, how similar their targets are; chance gives 0 on average.

    Significance takes at least 16 pairs, and a mean of over 3.5 standard errors.
    """
    if len(shared) < 16:
        return 0.0
    mean = float(shared.mean())
    # Pairs of a common class are all alike until the first rare one comes, hence the floor.
    error = max(shared.std(), 0.7) / math.sqrt(len(shared))
    return mean if mean > 3.5 * error else 0.0


def comparable(column: Column) -> np.ndarray:
    """Return a column's values as a new float64 array with infinity in place of NaN, so that
    missing values equal each other and sort last.
    """
    return np.fmin(column.floats(), MISSING)


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, such as "customer" and "id" for "customerID"."""
    return [word.lower() for word in _WORD.findall(name)]


def unit_codes(column: Any) -> np.ndarray:
    """Return an integer from 0 up for each row of an array or Series, the same for equal values.
    Each missing value gets a code of its own, so that those rows form no group.
    """
    if isinstance(column, np.ndarray):
        return np.unique(column, return_inverse=True, equal_nan=False)[1]
    codes, distinct = column.factorize()
    missing = codes < 0
    codes[missing] = len(distinct) + np.arange(np.count_nonzero(missing))
    return codes


def row_hashes(columns: Iterable[np.ndarray]) -> Any:
    """Return a uint64 hash for each row, equal for rows that are equal in all the `columns`, each
    of which is a float64 array (rows,).
    """
    hashes: Any = np.uint64(0)
    for column in columns:
        bits = column.view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * _ODD
        hashes ^= hashes >> np.uint64(29)
    return hashes


def count_repeats(hashes: np.ndarray) -> int:
    """Count the values that equal an earlier one."""
    hashes = np.sort(hashes)
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def _searched(names: Sequence[str]) -> list[int]:
    """Return the positions of the columns to examine for IDs and times: all of them or, in a wide
    table, those near either end and those named like a key or a date.
    """
    if len(names) <= _MOST_COLUMNS:
        return list(range(len(names)))
    first = range(_MOST_COLUMNS - _LAST_COLUMNS)
    last = range(len(names) - _LAST_COLUMNS, len(names))
    telling = [j for j, name in enumerate(names) if _TELLING.search(name)]
    return sorted({*first, *last, *telling[:_MOST_COLUMNS]})
