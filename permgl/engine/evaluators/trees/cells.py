"""A table's cells as the numbers that a model sees, a few rows at a time."""

from typing import Any

import numpy as np

from permgl.models.ensemble import Reading
from permgl.models.structures import Unsupported
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_LARGEST = np.finfo(np.float32).max


class Numbers:
    """Reads blocks without converting the whole table."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self._absent, self._dtype = reading.absent, np.float32 if reading.single else np.float64
        self._sparse = self._array = None
        self._columns: list[np.ndarray] = []
        if table.is_sparse:
            self._sparse = _without_duplicates(table.X)
        elif table.dtype is not None and table.is_numeric and not reading.coded:
            self._array = table.X
        else:
            self._columns = [
                reading.coded[j] if j in reading.coded else _plain(table.column(j))
                for j in range(len(table.names))
            ]
        # For each column, whether a cell may be missing.
        self.has_gaps = np.zeros(len(table.names), bool)
        # A row with a NaN and one with a huge number, if any: some models refuse these.
        self.odd_rows: dict[str, int] = {}
        self._survey()
        if not np.isnan(reading.missing[0]) or (
            self._sparse is not None and np.isnan(reading.absent)
        ):
            self.has_gaps[:] = True

    @np.errstate(over="ignore")
    def block(self, rows: slice, columns: np.ndarray) -> np.ndarray:
        """A new float64 array (rows, columns), rounded as the model rounds it."""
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
        if self._sparse is not None:
            stored = self._sparse.tocoo(copy=False)
            odd = np.flatnonzero(_is_odd(stored.data))
            self._note(stored.data[odd], stored.row[odd], stored.col[odd])
        elif self._array is not None:
            for rows in spans(len(self._array), max(1, 2**18 // self._array.shape[1])):
                part = self._array[rows]
                if (is_odd := _is_odd(part)).any():
                    row, column = np.nonzero(is_odd)
                    self._note(part[row, column], row + rows.start, column)
        for index, values in enumerate(self._columns):
            odd = np.flatnonzero(_is_odd(values))
            self._note(values[odd], odd, np.full(len(odd), index))

    def _note(self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        missing = np.isnan(values)
        self.has_gaps[columns[missing]] = True
        for kind, found in (("missing", missing), ("huge", ~missing)):
            if found.any():
                self.odd_rows[kind] = int(rows[found.argmax()])


def _is_odd(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values) <= _LARGEST) if values.dtype.kind == "f" else np.zeros(0, bool)


def _plain(column: Any) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column
    import pandas as pd

    if column.dtype.name == "category":
        column = column.astype(object)
    kinds = "floating", "integer", "mixed-integer-float", "boolean", "empty"
    if pd.api.types.infer_dtype(column) not in kinds:
        raise Unsupported("a column does not hold numbers")
    return column.to_numpy(np.float64, na_value=np.nan)


def _without_duplicates(X: Any) -> Any:
    rows = X.tocsr()
    if not rows.has_canonical_format:
        summed = rows.copy()
        summed.sum_duplicates()
        if summed.nnz != rows.nnz:
            raise Unsupported("a sparse cell is stored twice")
    return rows
