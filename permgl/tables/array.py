"""The `Table` that wraps a numpy array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.tables.table import Patch, Table, places


class ArrayTable(Table):
    """A table held as a 2-D numpy array, in which all cells have one type."""

    @staticmethod
    def supports(X: Any) -> bool:
        return type(X) is np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.X.dtype

    def column(self, index: int) -> Any:
        return self._as_column(self.X[:, index], index)

    def take(self, rows: np.ndarray) -> Table:
        # `take` is the quicker, but it would first copy all of an X that is not in C order.
        if self.X.flags.c_contiguous:
            return replace(self, X=self.X.take(rows, axis=0))
        return replace(self, X=self.X[rows])

    def renamed(self, names: Sequence[str]) -> Table:
        import pandas as pd

        return Table.of(pd.DataFrame(self.X, columns=list(names), copy=False))

    def replaced(self, columns: Mapping[int, Any]) -> Table:
        X = self.X.astype(object)
        for index, values in columns.items():
            X[:, index] = values
        return replace(self, X=X)

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        wide = self.X.repeat(len(X), axis=0)
        wide[:, list(positions)] = X
        return wide

    def copy(self) -> Any:
        return self.X.copy(order="K")

    def equals(self, X: Any) -> bool:
        if not X.flags.writeable or X.dtype.kind == "O" or X.dtype != self.X.dtype:
            return False
        if np.array_equal(X, self.X):  # much quicker than allowing for NaN
            return True
        return X.dtype.kind == "f" and np.array_equal(X, self.X, equal_nan=True)

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        for column in columns:
            X[:, column] = self._gather(column, donors)
        return X

    def assemble(self, patches: Sequence[Patch]) -> Any:
        X = self.take(np.concatenate([patch.rows for patch in patches], dtype=np.intp)).X
        for patch, place in zip(patches, places(patches), strict=True):
            self.overwrite(X[place], patch.columns, patch.donors)
        return X

    def _gather(self, column: int, donors: np.ndarray) -> np.ndarray:
        """Return one column's values at the rows `donors`."""
        # `take` first packs the whole column, after which its scattered reads are quick.
        values = self.X[:, column]
        return values.take(donors) if 4 * len(donors) > self.rows else values[donors]
