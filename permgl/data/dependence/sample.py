"""The part of a table that is searched for dependence, which keeps the search quick at any size."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from permgl.data.dependence.values import MISSING, as_numbers
from permgl.data.problem import Problem

FEWEST_SAMPLED = 2048  # rows
_MOST_COLUMNS = 48  # that are searched whatever their names
_TELLING = re.compile(r"id$|date|time|year|customer|patient|subject|user", re.IGNORECASE)


class Sample:
    """Some rows of some columns, as numbers. The model's own columns come first."""

    def __init__(self, problem: Problem, rows: np.ndarray, dates: str | None) -> None:
        self.problem, self.rows, self.dates = problem, rows, dates
        table = problem.table
        own = [] if table.is_sparse else _searched(table.names)
        others = list(problem.aside)
        others = [others[j] for j in _searched(others)]
        self.names, self.taken = [*(table.names[j] for j in own), *others], len(own)
        if table.is_frame and len(own) < len(table.names):
            table, own = table.select(own), list(range(len(own)))
        self.table = table = table.take(rows)
        self.values = np.empty((len(self.names), len(rows)))  # (columns, rows)
        self.kinds = ["number"] * len(self.names)
        columns = {at: problem.aside[name].take(rows) for at, name in enumerate(others, len(own))}
        if own and table.is_numeric:  # all at once, which is far quicker
            numbers = table.numbers(slice(None), None if len(own) == len(table.names) else own).T
            np.fmin(numbers, MISSING, out=self.values[: len(own)])
        else:
            columns |= {at: table.column(j) for at, j in enumerate(own)}
        for at, column in columns.items():
            self.values[at], self.kinds[at] = as_numbers(column, dates)
        self.sorted = np.sort(self.values, axis=1)
        self.levels = 1 + np.count_nonzero(self.sorted[:, 1:] != self.sorted[:, :-1], axis=1)

    @classmethod
    def random(cls, problem: Problem, dates: str | None) -> "Sample":
        """Rows in random order: so many that, if every row has one twin, 128 pairs are drawn."""
        rows = problem.table.rows
        size = min(rows, max(FEWEST_SAMPLED, int(16 * math.sqrt(rows))))
        return cls(problem, np.random.default_rng(0).choice(rows, size, replace=False), dates)

    @cached_property
    def run(self) -> "Sample":
        """Rows that follow each other in the table, which a random sample of many would part."""
        if len(self.rows) == self.problem.table.rows:
            return self
        return Sample(self.problem, middle_rows(self.problem.table.rows), self.dates)

    @cached_property
    def target(self) -> "Target":
        return Target(self.problem, self.rows)

    @cached_property
    def variety(self) -> np.ndarray:
        """(columns,): how often two rows of a random sample differ in each."""
        return (self.values[:, 1:] != self.values[:, :-1]).mean(axis=1)

    def is_measured(self, at: int) -> bool:
        """Whether a column holds fractions, which no key, label or count does."""
        some = self.values[at, :64]
        return self.kinds[at] == "number" and bool((some != some.round()).any())

    def whole(self, at: int) -> np.ndarray:
        """One of the columns for every row of the table."""
        return as_numbers(self.problem.column(self.names[at]), self.dates)[0]


class Target:
    """The target of some rows, as numbers: the ranks of amounts, or the codes of classes."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        y = problem.y[rows].reshape(len(rows), -1)[:, 0]
        self.labels = problem.task == "classification"
        if y.dtype.kind not in "biuf":
            seen: dict[object, int] = {}
            y = np.array([seen.setdefault(str(label), len(seen)) for label in y.tolist()])
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.values = (np.cumsum(counts) - counts / 2)[codes]
        chance = 1 - np.square(counts / len(y)).sum() if self.labels else 2 * self.values.var()
        self._chance = max(chance, 1e-12)

    def shared(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How far each pair of rows shares its target: 1 if equal, and 0 on average by chance.

        The mean over pairs is a rank correlation, or for classes Cohen's kappa.
        """
        gaps = self.values[one] - self.values[other]
        return 1 - (gaps != 0 if self.labels else gaps * gaps) / self._chance


def beyond_chance(shared: np.ndarray) -> float:
    """The mean of `Target.shared` over some pairs, or 0 if chance could well explain it."""
    if len(shared) < 16:
        return 0.0
    mean = float(shared.mean())
    # Pairs of a common class are all alike until the first rare one comes, hence the floor.
    return mean if mean > 3.5 * max(shared.std(), 0.7) / math.sqrt(len(shared)) else 0.0


def middle_rows(rows: int) -> np.ndarray:
    """A run of positions from the middle of a table, or all of a short one."""
    start = max(0, (rows - FEWEST_SAMPLED) // 2)
    return np.arange(start, min(rows, start + FEWEST_SAMPLED))


def _searched(names: Sequence[str]) -> list[int]:
    """The first and last columns, where keys and dates are kept, and some with telling names."""
    if len(names) <= _MOST_COLUMNS:
        return list(range(len(names)))
    ends = [*range(_MOST_COLUMNS - 8), *range(len(names) - 8, len(names))]
    telling = [j for j, name in enumerate(names) if _TELLING.search(name)]
    return sorted({*ends, *telling[:_MOST_COLUMNS]})
