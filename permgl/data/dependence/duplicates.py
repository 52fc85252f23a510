"""Rows that are copies of each other, and not just equal by chance."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import Sample, Target
from permgl.data.dependence.values import as_numbers, count_repeats, row_hashes
from permgl.tables import Table

_FEWEST_COPIES = 20
_LEAST_SHARE = 0.05  # of the rows; fewer copies change no conclusion
_MOST_BY_CHANCE = 0.1  # of the copies


def duplicates(sample: Sample) -> Dependence | None:
    """Rows that are equal in the target and in the model's columns, a row number aside."""
    problem, size = sample.problem, len(sample.rows)
    table, rows = problem.table, problem.table.rows
    # A row's twin is in the sample only as often as any other row is.
    wanted = _LEAST_SHARE * size * size / rows / 2
    unique = np.flatnonzero(sample.levels[: sample.taken] > size - wanted).tolist()
    if any(sample.is_measured(at) or sample.kinds[at] == "date" for at in unique):
        return None
    compared = [at for at in range(sample.taken) if at not in unique]
    if not (compared or table.is_sparse):
        return None
    columns = _sums(sample.table) if table.is_sparse else sample.values[compared]
    if _copies(columns, len(columns), sample.target.values, wanted) is None:
        return None

    ignored = {sample.names[at] for at in unique}
    own = [j for j, name in enumerate(table.names) if name not in ignored]
    whole = _sums(table) if table.is_sparse else (as_numbers(table.column(j))[0] for j in own)
    count, y = 2 if table.is_sparse else len(own), Target(problem, np.arange(rows)).values
    hashes = _copies(whole, count, y, max(_FEWEST_COPIES, _LEAST_SHARE * rows))
    if hashes is None:
        return None
    groups = np.unique(hashes, return_inverse=True)[1]
    found = f"{rows - groups.max() - 1:,} of the {rows:,} rows are copies of others"
    return Dependence(groups, found=found, held_out="whole sets of equal rows")


def _copies(columns: Iterable[np.ndarray], count: int, y: np.ndarray, wanted: float) -> Any:
    """The hashes of rows with `count` columns, if `wanted` of them are copies beyond chance.

    Chance is how many rows are still equal once their left halves are dealt out at random.
    """
    columns = iter(columns)
    left = row_hashes(next(columns) for _ in range((count + 1) // 2))
    right = row_hashes([y, row_hashes(columns).view(np.float64)] if count > 1 else [y]) << 1
    copies = count_repeats(left + right)
    if copies < wanted:
        return None
    by_chance = count_repeats(np.random.default_rng(0).permutation(left) + right)
    return left + right if by_chance <= _MOST_BY_CHANCE * copies else None


def _sums(table: Table) -> np.ndarray:
    """(2, rows): randomly weighted sums that stand for the two halves of a sparse table's rows."""
    width = len(table.names)
    weights = np.random.default_rng(0).normal(size=(width, 2))
    weights[: width // 2, 0] = weights[width // 2 :, 1] = 0
    return np.ascontiguousarray((table.X @ weights).T)
