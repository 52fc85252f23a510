"""Reading a table's cells as the numbers that a tree model sees, a few rows at a time."""

from typing import Any

import numpy as np

from permgl.models.ensemble import Reading
from permgl.models.structures import Unsupported
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_LARGEST = np.finfo(np.float32).max


class Numbers:
    """Reads blocks of a table as the floats that a tree model sees, without converting all of it at
    once. `has_gaps` tells for each column whether a value may be missing.
    """

    def __init__(self, table: Table, reading: Reading) -> None:
        self._absent = reading.absent
        self._dtype = np.float32 if reading.single else np.float64
        # The cells are in just one of these three.
        self._sparse = None
        self._array = None
        self._columns: list[np.ndarray] = []
        if table.is_sparse:
            self._sparse = _without_duplicates(table.X)
        elif table.dtype is not None and table.is_numeric and not reading.coded:
            self._array = table.X
        else:
            for j in range(len(table.names)):
                is_coded = j in reading.coded
                self._columns.append(reading.coded[j] if is_coded else _plain(table.column(j)))
        # For each column, whether a cell may be missing.
        self.has_gaps = np.zeros(len(table.names), bool)
        # A row with a NaN and one with a huge number, if any: some models refuse these.
        self.odd_rows: dict[str, int] = {}
        self._survey()
        numbers_may_be_missing = not np.isnan(reading.missing[0])
        absent_is_missing = table.is_sparse and np.isnan(reading.absent)
        if numbers_may_be_missing or absent_is_missing:
            self.has_gaps[:] = True

    @np.errstate(over="ignore")
    def block(self, rows: slice, columns: np.ndarray) -> np.ndarray:
        """Return the table's cells in `rows` and `columns` as a new float64 array, (rows, columns),
        first rounded to float32 if the model does so.
        """
        block = np.empty((rows.stop - rows.start, len(columns)), self._dtype)
        if self._sparse is not None:
            stored = self._sparse[rows][:, columns].tocoo()
            block[:] = self._absent
            block[stored.row, stored.col] = stored.data
        elif self._array is not None:
            part = self._array[rows]
            block[:] = part if len(columns) == part.shape[1] else part[:, columns]
        else:
            for place, column in enumerate(columns.tolist()):
                block[:, place] = self._columns[column][rows]
        return block.astype(np.float64, copy=False)

    def _survey(self) -> None:
        """Look through all the table's cells for NaN and for numbers too large for float32. Flag
        the columns with NaN in `has_gaps`, and store an example row of each kind in `odd_rows`.
        """
        if self._sparse is not None:
            stored = self._sparse.tocoo(copy=False)
            odd = np.flatnonzero(_is_odd(stored.data))
            self._note(stored.data[odd], stored.row[odd], stored.col[odd])
        elif self._array is not None:
            for rows in spans(len(self._array), max(1, 2**18 // self._array.shape[1])):
                part = self._array[rows]
                is_odd = _is_odd(part)
                if is_odd.any():
                    row, column = np.nonzero(is_odd)
                    self._note(part[row, column], row + rows.start, column)
        for index, values in enumerate(self._columns):
            odd = np.flatnonzero(_is_odd(values))
            self._note(values[odd], odd, np.full(len(odd), index))

    def _note(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """Record `values`, missing or huge cells found at `rows` and `columns`: flag the columns
        with NaN in `has_gaps`, and store one example row of each kind in `odd_rows`.
        """
        missing = np.isnan(values)
        self.has_gaps[columns[missing]] = True
        for kind, found in (("missing", missing), ("huge", ~missing)):
            if found.any():
                self.odd_rows[kind] = int(rows[found.argmax()])


def _is_odd(values: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the `values` that are NaN or too large for float32. For an array
    that is not of floats, which has none, the mask has length 0.
    """
    if values.dtype.kind != "f":
        return np.zeros(0, bool)
    return ~(np.abs(values) <= _LARGEST)


def _plain(column: Any) -> np.ndarray:
    """Return a column of numbers as a numpy array, with NaN for missing values."""
    if isinstance(column, np.ndarray):
        return column
    import pandas as pd

    if column.dtype.name == "category":
        column = column.astype(object)
    kinds = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
    if pd.api.types.infer_dtype(column) not in kinds:
        raise Unsupported("a column does not hold numbers")
    return column.to_numpy(np.float64, na_value=np.nan)


def _without_duplicates(X: Any) -> Any:
    """Return a sparse matrix in CSR form, or raise `Unsupported` if it stores a cell twice."""
    rows = X.tocsr()
    if not rows.has_canonical_format:
        summed = rows.copy()
        summed.sum_duplicates()
        if summed.nnz != rows.nnz:
            raise Unsupported("a sparse cell is stored twice")
    return rows
