"""The `Table` that wraps a pandas frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.tables.table import Borrowed, Table

_WITHOUT_VIEWS = {"string_view": "large_string", "binary_view": "large_binary"}
_FIRST_DAY = np.datetime64("0001-01-01")
_LAST_DAY = np.datetime64("9999-12-31")


class PandasTable(Table):
    """A table held as a pandas frame. Columns keep their types, and rows their index labels."""

    is_frame = True
    has_categories = True

    @staticmethod
    def supports(X: Any) -> bool:
        return hasattr(X, "iloc")

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_plain, set(self.X.dtypes)))

    def column(self, index: int) -> Any:
        values = self._series[index]
        if _is_awkward_arrow(values.dtype):
            values = values.array.__arrow_array__().to_pandas(date_as_object=False)
        if _is_plain(values.dtype):
            return self._as_column(np.asarray(values), index)
        if getattr(values.dtype, "tz", None) is not None and _is_at_calendar_end(values):
            values = values.dt.tz_convert("UTC")
        return values.reset_index(drop=True)

    def categorical_columns(self) -> list[int]:
        return [j for j, dtype in enumerate(self.X.dtypes) if dtype.name == "category"]

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        part = self.X.iloc[rows] if columns is None else self.X.iloc[rows, list(columns)]
        return np.asarray(part, np.float64)

    def shufflable(self) -> Table:
        # Arrow cannot take rows from its views of text and bytes.
        cast = {}
        for index, dtype in enumerate(self.X.dtypes):
            plain = _WITHOUT_VIEWS.get(str(getattr(dtype, "pyarrow_dtype", "")))
            if plain:
                values = self._series[index].array
                cast[index] = type(values)(values.__arrow_array__().cast(plain))
        return self.replaced(cast) if cast else self

    def take(self, rows: np.ndarray) -> Table:
        return replace(self, X=self.X.take(rows))

    def select(self, columns: Sequence[int]) -> Table:
        return Table.of(self.X.iloc[:, list(columns)], [self.names[j] for j in columns])

    def renamed(self, names: Sequence[str]) -> Table:
        return Table.of(self.X.set_axis(list(names), axis=1))

    def replaced(self, columns: Mapping[int, Any]) -> Table:
        X = self.X.copy(deep=False)
        for index, values in columns.items():
            if hasattr(values, "iloc"):
                values = values.set_axis(X.index)
            X.isetitem(index, values)
        return replace(self, X=X)

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        wide = self.X.take(np.zeros(len(X), np.intp)).set_axis(X.index)
        for position, (_, values) in zip(positions, X.items(), strict=True):
            wide.isetitem(position, values)
        return wide.copy()  # which joins the single columns into blocks again

    def equals(self, X: Any) -> bool:
        return bool(X.equals(self.X))

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        for column in columns:
            X.isetitem(column, self._values_at(column, donors, X.index))
        return X

    def mixed(self, rows: np.ndarray, borrowed: Sequence[Borrowed]) -> Any:
        import pandas as pd

        sources = {column: each.donors for each in borrowed for column in each.columns}
        # Overwriting a column takes time in proportion to the frame's width, so for many columns
        # it is quicker to build the frame anew.
        if 2 * len(sources) <= len(self.names):
            return super().mixed(rows, borrowed)
        index = pd.RangeIndex(len(rows))
        columns = {}
        for column in range(len(self.names)):
            columns[column] = self._values_at(column, sources.get(column, rows), index)
        X = type(self.X)(columns)
        X.columns = self.X.columns
        return X

    def _values_at(self, column: int, rows: np.ndarray, index: Any) -> Any:
        """Return a Series, labelled by `index`, of the values in the `column` at the `rows`, which
        are positions. It has the column's own type.
        """
        series = self._series[column]
        values = series.array.take(rows)
        # Given its type, pandas does not infer another for objects.
        return type(series)(values, index, series.dtype, copy=False)

    @cached_property
    def _series(self) -> list[Any]:
        """The frame's columns as a list of Series. They are cached, since making one takes as long
        as shuffling a short one.
        """
        return [series for _, series in self.X.items()]

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached Series out of a pickle, which would store them as copies."""
        return {"X": self.X, "names": self.names}

    def _stacked(self, rows: np.ndarray) -> Any:
        return self.X.take(rows).reset_index(drop=True)


def _is_at_calendar_end(times: Any) -> bool:
    """Decide whether a Series of times with a time zone reaches 0001-01-01 or 9999-12-31, where the
    zone's shift could leave the years that Python can hold.
    """
    days = times.array.tz_convert(None).to_numpy().astype("M8[D]")
    return bool(((days <= _FIRST_DAY) | (days >= _LAST_DAY)).any())


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_awkward_arrow(dtype: Any) -> bool:
    """Decide whether a pandas dtype is one of the Arrow-backed types that pandas supports poorly:
    nested types, times, half floats and extension types.
    """
    kind = getattr(dtype, "pyarrow_dtype", None)
    if kind is None:
        return False
    if kind.num_fields or dtype.kind in "mM":
        return True
    return str(kind).startswith(("halffloat", "extension"))
