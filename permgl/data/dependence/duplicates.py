"""Finds rows that are copies of each other, and not just equal by chance."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import (
    RankedTarget,
    SearchSample,
    comparable,
    count_repeats,
    row_hashes,
)
from permgl.data.problem import Problem
from permgl.tables import Column, Table

_FEWEST_COPIES = 20
_LEAST_SHARE = 0.05  # of the rows; fewer copies change no conclusion
_MOST_BY_CHANCE = 0.1  # of the copies


def find_duplicates(sample: SearchSample) -> Dependence | None:
    """Return a grouping of the table's rows that are equal in the target and in every feature but
    an ID, or None if such copies are few or due to chance.

    The whole table is read only if the sample holds enough copies.
    """
    size = len(sample.rows)
    # A row's twin is in the sample only as often as any other row is.
    wanted = _LEAST_SHARE * size * size / sample.problem.table.rows / 2
    unique = np.flatnonzero(sample.levels[: sample.features] > size - wanted).tolist()
    if any(sample.is_measured(at) or sample.roles[at] == "time" for at in unique):
        return None
    if sample.table.is_sparse:
        columns = _half_sums(sample.table)
    else:
        columns = np.delete(sample.values[: sample.features], unique, axis=0)
    if not len(columns):
        return None
    if _hashes_if_copied(columns, len(columns), sample.target.values, wanted) is None:
        return None
    return _in_whole_table(sample.problem, [sample.names[at] for at in unique])


def _in_whole_table(problem: Problem, ignored: Sequence[str]) -> Dependence | None:
    """Return a grouping of the rows that are equal in the target and all features but `ignored`, or
    None if few rows are copies. A sparse table is compared on all its features.
    """
    table = problem.table
    columns: Iterable[np.ndarray]
    if table.is_sparse:
        columns = _half_sums(table)
        count = 2
    else:
        compared = [j for j, name in enumerate(table.names) if name not in ignored]
        columns = (comparable(Column.of(table.column(j))) for j in compared)
        count = len(compared)
    y = RankedTarget(problem, np.arange(table.rows)).values
    hashes = _hashes_if_copied(columns, count, y, max(_FEWEST_COPIES, _LEAST_SHARE * table.rows))
    if hashes is None:
        return None
    distinct, groups = np.unique(hashes, return_inverse=True)
    found = f"{table.rows - len(distinct):,} of the {table.rows:,} rows are copies of others"
    return Dependence(groups, found=found, held_out="whole sets of equal rows")


def _hashes_if_copied(
    columns: Iterable[np.ndarray], count: int, y: np.ndarray, wanted: float
) -> np.ndarray | None:
    """Return a hash of each row's features and target `y` if at least `wanted` rows are duplicates
    of an earlier one, and otherwise None. `columns` yields the features, as `count` arrays.

    None is also returned if chance could explain the duplicates. That is judged by shuffling the
    first half of the columns against the rest, and counting the duplicates again.
    """
    columns = iter(columns)
    left = row_hashes(islice(columns, (count + 1) // 2))
    rest = [y]
    if count > 1:
        rest.append(row_hashes(columns).view(np.float64))
    right = row_hashes(rest) << 1
    copies = count_repeats(left + right)
    if copies < wanted:
        return None
    by_chance = count_repeats(np.random.default_rng(0).permutation(left) + right)
    if by_chance > _MOST_BY_CHANCE * copies:
        return None
    return left + right


def _half_sums(table: Table) -> np.ndarray:
    """Reduce each row of a sparse table to two numbers, by which duplicate rows can be found.
    Return an array (2, rows) of randomly weighted sums over the right half of the columns and over
    the left half.
    """
    width = len(table.names)
    weights = np.random.default_rng(0).normal(size=(width, 2))
    weights[: width // 2, 0] = 0
    weights[width // 2 :, 1] = 0
    return np.ascontiguousarray((table.X @ weights).T)
