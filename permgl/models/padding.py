"""A pipeline step that puts constants in the place of columns that were left out.

A model whose settings name or count its columns fails on a narrower table, or silently reads the
wrong ones. A column that is constant during the fit and afterwards tells it nothing, so this
removes a column from any estimator.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from permgl.models.adapter import Adapter
from permgl.support.parallel.threads import evenly
from permgl.tables import Column, Table
from permgl.tables.table import Borrowed

_SAMPLED_ROWS = 1000  # among which a column's typical value is found


class Padding(BaseEstimator):
    """A pipeline step that widens a table of selected columns to the full width that a model takes,
    by filling each of the other columns with a constant.

    `constants` is one row of the wide table, and `positions` are the narrow one's columns in it.
    """

    def __init__(self, constants: Table, positions: Sequence[int]) -> None:
        self.constants = constants
        self.positions = positions

    def fit(self, X: Any, y: Any = None) -> "Padding":
        """Return the step itself, which has nothing to learn."""
        return self

    def transform(self, X: Any) -> Any:
        """Return the full-width table for the rows of X: its columns at `positions`, and a constant
        in each of the others.
        """
        return self.constants.repeated_around(X, self.positions)

    def __sklearn_is_fitted__(self) -> bool:
        return True


class PaddingAdapter(Adapter):
    """Tells the engine that the `Padding` step only moves columns and adds constants, so the model
    after it can still be evaluated quickly.
    """

    is_library_code = True
    is_trusted = True

    @classmethod
    def supports(cls, model: Any) -> bool:
        return type(model) is Padding

    def lineage(self, table: Table) -> np.ndarray:
        sources = np.full(len(self.model.constants.names), -1)  # a constant follows no input
        sources[list(self.model.positions)] = np.arange(len(self.model.positions))
        return sources


def typical_row(table: Table) -> Table:
    """Return a table of one row that holds, for each column, about the median of its values in
    `table`. For a sparse table it is the first row.

    Such a value has the column's type, and is safe wherever the model divides or takes logarithms.
    """
    if table.is_sparse:  # whose constants are zeros
        return table.take(np.zeros(1, np.intp))
    sample = table.take(evenly(table.rows, _SAMPLED_ROWS))
    cells = []
    for position in range(len(table.names)):
        values = Column.of(sample.column(position)).values
        middle = np.count_nonzero(~np.isnan(values)) // 2  # missing values are sorted last
        cells.append(Borrowed((position,), np.argsort(values)[middle : middle + 1]))
    return Table.of(sample.mixed(np.zeros(1, np.intp), cells), table.names)
