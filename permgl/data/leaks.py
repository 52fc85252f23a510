"""Finding a few columns from which a numeric target seems to have been computed.

A total, a difference or a ratio is a linear function of its parts, or of their logarithms. The
test is therefore a least-squares fit, and does not depend on how well the model learnt the formula.
"""

from collections.abc import Sequence

import numpy as np

from permgl.support.parallel.threads import evenly
from permgl.tables import Column, Table

MOST_COLUMNS = 5  # in a formula

_SAMPLED_ROWS = 2000
_FEWEST_ROWS = 30
# Nine in ten errors must be below this share of the target's range from its 10th to its 90th
# percentile. For normal errors that is an R² of 0.9998, but a few huge rows cannot fake it.
_TOLERANCE = 0.01


def formula_columns(table: Table, y: np.ndarray, candidates: Sequence[int]) -> list[int]:
    """Return the columns that give `y` almost exactly as a weighted sum or a product, if any do.

    `candidates` are positions in the table, the most important first. Only the first few are
    tried, and the result holds none that the formula can do without.
    """
    rows = evenly(table.rows, _SAMPLED_ROWS)
    sampled = table.select(candidates[:MOST_COLUMNS]).take(rows)
    numbers = {}
    for j, position in enumerate(candidates[:MOST_COLUMNS]):
        column = Column.of(sampled.column(j))
        if column.kind != "category" or column.is_boolean:
            numbers[position] = column.floats()
    target = y[rows].astype(np.float64)
    if not _has_formula(list(numbers.values()), target):
        return []
    for position in reversed(list(numbers)):
        others = [values for other, values in numbers.items() if other != position]
        if _has_formula(others, target):
            del numbers[position]
    return list(numbers)


def _has_formula(columns: list[np.ndarray], target: np.ndarray) -> bool:
    """Decide whether the target is almost linear in the columns, as they are or as logarithms."""
    if not columns:
        return False
    values = np.column_stack([*columns, target])
    if _last_is_linear(values):
        return True
    # A column with zeros or negative values is no factor, and must not cost the others their rows.
    factors = (values <= 0).mean(axis=0) < 0.1
    if not factors[-1] or factors.sum() < 2:
        return False
    with np.errstate(divide="ignore", invalid="ignore"):
        return _last_is_linear(np.log(values[:, factors]))


def _last_is_linear(values: np.ndarray) -> bool:
    """Decide whether the last column of `values`, (rows, columns), is almost exactly a linear
    function of the others, by least squares. It takes 30 rows without a missing value.
    """
    values = values[(np.abs(values) < 1e100).all(axis=1)]  # which leaves out missing values too
    if len(values) < _FEWEST_ROWS:
        return False
    values = values - values.mean(axis=0)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)
    X = values[:, :-1]
    target = values[:, -1]
    errors = np.abs(target - X @ np.linalg.lstsq(X, target)[0])
    low, high = np.quantile(target, [0.1, 0.9])
    return bool(np.quantile(errors, 0.9) < _TOLERANCE * (high - low))
