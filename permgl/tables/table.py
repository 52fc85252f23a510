"""One view of arrays, pandas and polars frames, and sparse matrices."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from permgl.errors import PermglError

Kind = Literal["array", "pandas", "polars", "sparse"]


class Patch(NamedTuple):
    """Some rows of a new table: `rows` of the old one, with `columns` taken from `donors`."""

    columns: tuple[int, ...]
    rows: np.ndarray
    donors: np.ndarray


def _kind_of(X: Any) -> Kind:
    if hasattr(X, "iloc"):
        return "pandas"
    if hasattr(X, "tocsr"):
        return "sparse"
    polars = sys.modules.get("polars")
    return "polars" if polars and isinstance(X, polars.DataFrame) else "array"


@dataclass(frozen=True, eq=False)
class Table:
    """The feature columns, held in the very form that the model takes."""

    X: Any
    names: tuple[str, ...]

    @classmethod
    def of(cls, X: Any) -> "Table":
        """Wrap X without copying it. Columns without names are called x0, x1…"""
        kind = _kind_of(X)
        if kind == "array":
            X = np.asarray(X)
        if len(X.shape) != 2:
            raise PermglError(
                f"X must be a table of rows and columns, but its shape is {tuple(X.shape)}. "
                "For a single feature, pass a table with one column."
            )
        if kind in ("pandas", "polars"):
            return cls(X, tuple(str(name) for name in X.columns))
        return cls(X, tuple(f"x{index}" for index in range(X.shape[1])))

    @property
    def rows(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def kind(self) -> Kind:
        return _kind_of(self.X)

    def column(self, index: int) -> Any:
        """One column: a 1-D numpy array where it holds plain numbers, else a pandas Series."""
        if self.kind == "sparse":
            columns = self._by_column
            stored = slice(*columns.indptr[index : index + 2])
            dense = np.zeros(self.rows, columns.dtype)
            dense[columns.indices[stored]] = columns.data[stored]
            return dense
        if self.kind == "pandas":
            values = self.X.iloc[:, index]
        elif self.kind == "polars":
            values = self.X.to_series(index).to_numpy()
        else:
            values = self.X[:, index]
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return np.asarray(values)
        if self.kind == "pandas":
            return values.reset_index(drop=True)
        import pandas as pd

        # Left to infer a type, pandas would turn None into NaN, which encoders tell apart.
        dtype = object if values.dtype.kind in "OUST" else None
        return pd.Series(values, name=self.names[index], dtype=dtype)

    def take(self, rows: np.ndarray) -> "Table":
        """A copy of some rows. A pandas frame keeps their index labels."""
        if self.kind == "sparse":
            return Table(self._by_row[rows].asformat(self.X.format), self.names)
        return Table(self.X.take(rows) if self.kind == "pandas" else self.X[rows], self.names)

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        """Part of a numeric table as a float64 array, or as a CSR matrix. It may be a view."""
        if self.kind == "sparse":
            part = self._by_row if columns is None else self.stored(columns)
            return part[rows].astype(np.float64)
        X = self.X.iloc if self.kind == "pandas" else self.X
        part = X[rows] if columns is None else X[rows, list(columns)]
        return np.asarray(part, np.float64)

    def stored(self, columns: Sequence[int]) -> Any:
        """Some columns of a sparse table, as a CSR matrix."""
        return self._by_column[:, list(columns)].tocsr()

    def copy(self) -> Any:
        """X, as a copy that a model may alter or lock."""
        if self.kind == "polars":
            return self.X.clone()
        return self.X.copy(order="K") if self.kind == "array" else self.X.copy()

    def assemble(self, patches: Sequence[Patch]) -> Any:
        """A new X of the same type that stacks the patches. A pandas index counts from 0."""
        if self.kind == "sparse":
            return self._assemble_sparse(patches)
        rows = np.concatenate([patch.rows for patch in patches], dtype=np.intp)
        ends = np.cumsum([len(patch.rows) for patch in patches])
        places = [slice(end - len(p.rows), end) for p, end in zip(patches, ends, strict=True)]
        if self.kind == "array":
            # `take` is the quicker, but it would first copy all of an X that is not in C order.
            X = self.X.take(rows, axis=0) if self.X.flags.c_contiguous else self.X[rows]
            for patch, place in zip(patches, places, strict=True):
                for column in patch.columns:
                    X[place, column] = self.X[:, column][patch.donors]
            return X
        sources: dict[int, np.ndarray] = {}
        for patch, place in zip(patches, places, strict=True):
            for column in patch.columns:
                if column not in sources:
                    sources[column] = rows.copy()
                sources[column][place] = patch.donors
        X = self.X.take(rows).reset_index(drop=True) if self.kind == "pandas" else self.X[rows]
        for column, source in sources.items():
            X = self.overwrite(X, [column], source)
        return X

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Give a dense copy of some rows the donors' `columns`, in place where possible."""
        if self.kind == "polars":
            return X.with_columns(self.X.to_series(column).gather(donors) for column in columns)
        for column in columns:
            if self.kind == "array":
                values = self.X[:, column]
                # `take` first packs the whole column, after which its scattered reads are quick.
                X[:, column] = (
                    values.take(donors) if 4 * len(donors) > self.rows else values[donors]
                )
            else:
                series = self.X.iloc[:, column]
                values = series.array.take(donors)
                # Given its type, pandas does not infer another for objects.
                X.isetitem(column, type(series)(values, X.index, series.dtype, copy=False))
        return X

    def _assemble_sparse(self, patches: Sequence[Patch]) -> Any:
        # Entries are moved, never added up: some models tell a stored zero from an absent one.
        entries, start = [], 0
        for patch in patches:
            moved = np.zeros(self.X.shape[1], bool)
            moved[list(patch.columns)] = True
            for rows, wanted in ((patch.rows, ~moved), (patch.donors, moved)):
                part = self._by_row[rows].tocoo()
                kept = wanted[part.col]
                entries.append((part.data[kept], part.row[kept] + start, part.col[kept]))
            start += len(patch.rows)
        data, row, column = (np.concatenate(arrays) for arrays in zip(*entries, strict=True))
        stacked = type(self._by_row)((data, (row, column)), shape=(start, self.X.shape[1]))
        return stacked.asformat(self.X.format)

    @cached_property
    def _by_row(self) -> Any:
        return self.X.tocsr()

    @cached_property
    def _by_column(self) -> Any:
        columns = self.X.tocsc()
        if not columns.has_canonical_format:
            columns = columns.copy()
            columns.sum_duplicates()
        return columns
