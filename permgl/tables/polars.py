"""The `Table` that wraps a polars frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.tables.codes import numbered
from permgl.tables.table import Table


class PolarsTable(Table):
    """A table held as a polars frame. Those are immutable, so `overwrite` returns a new one."""

    is_frame = True

    @staticmethod
    def supports(X: Any) -> bool:
        return type(X).__module__.startswith("polars.") and hasattr(X, "to_series")

    @property
    def is_numeric(self) -> bool:
        return all(dtype.is_float() or dtype.is_integer() for dtype in self.X.dtypes)

    def column(self, index: int) -> Any:
        series = self.X.to_series(index)
        if series.dtype.is_nested():  # `to_numpy` would give some of these a second axis
            return self._as_column(np.fromiter(series.to_list(), object), index)
        if str(series.dtype).endswith("Int128"):  # which numpy lacks
            return self._as_column(np.array(series.to_list(), object), index)
        return self._as_column(series.to_numpy(), index)

    def renamed(self, names: Sequence[str]) -> Table:
        return Table.of(self.X.rename(dict(zip(self.X.columns, names, strict=True))))

    def replaced(self, columns: Mapping[int, Any]) -> Table:
        series_class = type(self.X.to_series(0))
        new_columns = []
        for index, values in columns.items():
            cells = values.astype(object).where(values.notna(), None).tolist()
            new_columns.append(series_class(self.names[index], cells))
        return replace(self, X=self.X.with_columns(new_columns))

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        return self.X[np.zeros(len(X), np.intp)].with_columns(X)

    def copy(self) -> Any:
        return self.X.clone()

    def equals(self, X: Any) -> bool:
        return bool(X.schema == self.X.schema and X.equals(self.X))

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        return X.with_columns(self.X.to_series(column).gather(donors) for column in columns)

    def _column_codes(self, index: int) -> np.ndarray | None:
        series = self.X.to_series(index)
        if not series.null_count():
            return super()._column_codes(index)
        # Its nulls read as NaN and its integers then as floats, so polars does the comparing.
        if series.dtype.is_nested() or series.dtype.is_object():
            return None
        return numbered(series.rank("dense").fill_null(0).to_numpy())
