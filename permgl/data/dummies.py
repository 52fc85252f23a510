"""Finding columns of 0 and 1 that together encode one category, as from `pandas.get_dummies`."""

import re
from collections import defaultdict

import numpy as np

from permgl.data.association import sample
from permgl.tables import Table

_SAMPLED_CELLS = 1 << 21
_FEWEST_ROWS = 160
_MOST_ROWS = 5000
_GLANCE = 8  # rows, which mostly show that a table has no such columns
_FALSE_ALARM = 0.001  # the chance that unrelated flags are taken for dummies


def dummy_sets(table: Table) -> list[tuple[int, ...]]:
    """Return a tuple of column positions for each set of 0/1 columns that looks like one one-hot
    encoded category: in a sample of rows, no two of them are ever 1 together, and chance would not
    explain that.
    """
    columns, flags = _sample_flags(table, _GLANCE)
    if len(columns) < 2:
        return []
    rows = int(np.clip(_SAMPLED_CELLS // len(table.names), _FEWEST_ROWS, _MOST_ROWS))
    columns, flags = _sample_flags(table, rows)
    families: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for column, flag in zip(columns.tolist(), flags, strict=True):
        prefix = re.match(r".*?[_=\[.]", table.names[column])  # "city_" of "city_Paris"
        families[prefix[0] if prefix else ""][column] = flag
    needed = np.log(max(1, len(columns)) / _FALSE_ALARM)
    found = []
    for stem, family in families.items():
        for run in _exclusive_runs(family, named=bool(stem)):
            shares = np.array([family[column].mean() for column in run])
            if len(run) > 1 and _surprise(shares) * flags.shape[1] > needed:
                found.append(tuple(run))
    return sorted(found)


def _sample_flags(table: Table, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the non-categorical columns that hold only 0 and 1 in up to `rows`
    random rows, and their values there as booleans, (columns, rows).
    """
    some = np.random.default_rng(0).choice(table.rows, min(rows, table.rows), replace=False)
    columns, values, categorical = sample(table, np.sort(some))
    binary = ((values == 0) | (values == 1)).all(axis=1) & ~categorical
    return columns[binary], values[binary] == 1


def _exclusive_runs(family: dict[int, np.ndarray], named: bool) -> list[list[int]]:
    """Split `family`, {column position: its 0/1 values}, into lists of successive columns in which
    no row has more than one 1, as in a one-hot encoding.

    A column that is all 0 may be a rare level. It is dropped from the ends of a list, unless the
    columns are `named` with a common prefix.
    """
    runs: list[list[int]] = [[]]
    taken = np.zeros_like(next(iter(family.values())))
    for column, flag in family.items():
        if (flag & taken).any():
            runs.append([])
            taken = np.zeros_like(taken)
        if named or runs[-1] or flag.any():
            runs[-1].append(column)
            taken |= flag
    if not named:
        for run in runs:
            while run and not family[run[-1]].any():
                run.pop()
    return runs


def _surprise(shares: np.ndarray) -> float:
    """Return minus the log of the chance that, in one row, independent 0/1 columns look like a
    one-hot encoding. Larger values are stronger evidence that the columns are one.

    `shares` are the columns' means. If they sum to 1 a row must have exactly one 1, and otherwise
    at most one.
    """
    if shares.max() == 1:
        return 0.0
    log_chance_of_none = np.log1p(-shares).sum()
    odds = (shares / (1 - shares)).sum()  # of exactly one, against none
    if not np.isclose(shares.sum(), 1):
        odds += 1
    return float(-log_chance_of_none - np.log(odds))
