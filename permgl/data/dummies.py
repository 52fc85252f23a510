"""Columns of 0 and 1 that together spell one category, as `pandas.get_dummies` makes them."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from permgl.data.association import sample
from permgl.tables import Table

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1 << 21, 160, 5000  # that are looked at
_GLANCE = 8  # rows, which mostly show that a table has no such columns
_FALSE_ALARM = 0.001  # the chance that unrelated flags are taken for dummies


def dummy_sets(table: Table) -> list[tuple[int, ...]]:
    """Disjoint sets of columns of which no row has more than one set, and not by chance."""
    if len(_flags(table, _GLANCE)[0]) < 2:
        return []
    columns, flags = _flags(
        table, int(np.clip(_CELLS // len(table.names), _FEWEST_ROWS, _MOST_ROWS))
    )
    families = defaultdict(list)
    for column, flag in zip(columns.tolist(), flags, strict=True):
        stem = re.match(r".*?[_=\[.]", table.names[column])  # "city_" of "city_Paris"
        families[stem[0] if stem else ""].append((column, flag))
    least = np.log(max(1, len(columns)) / _FALSE_ALARM)
    return sorted(
        run
        for stem, family in families.items()
        for run, shares in _exclusive_runs(family, bool(stem))
        if len(run) > 1 and _surprise(shares) * flags.shape[1] > least
    )


def _flags(table: Table, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns that hold only 0 and 1 in a sample of rows, and those values: (columns, rows)."""
    some = np.random.default_rng(0).choice(table.rows, min(rows, table.rows), replace=False)
    columns, values, categorical = sample(table, np.sort(some))
    binary = ((values == 0) | (values == 1)).all(axis=1) & ~categorical
    return columns[binary], values[binary] == 1


def _exclusive_runs(
    family: list[tuple[int, np.ndarray]], named: bool
) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Cut a family of columns wherever a row would have two set. Each run comes with its shares.

    A column that is never set may be a rare level. Unless the names say so, it cannot end a run.
    """
    run: dict[int, float] = {}
    taken = np.zeros_like(family[0][1])
    for column, flag in (*family, (-1, ~taken)):
        if (flag & taken).any():
            while not (named or run[next(reversed(run))]):
                run.popitem()
            yield tuple(run), np.array(list(run.values()))
            run, taken = {}, np.zeros_like(taken)
        if named or run or flag.any():
            run[column], taken = float(flag.mean()), taken | flag


def _surprise(shares: np.ndarray) -> float:
    """Minus the log of the chance that independent flags set at most one in a row, or just one."""
    if shares.max() == 1:
        return 0.0
    may_be_none = not np.isclose(shares.sum(), 1)
    return float(-np.log1p(-shares).sum() - np.log(may_be_none + (shares / (1 - shares)).sum()))
