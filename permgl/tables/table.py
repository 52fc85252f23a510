"""`Table`, the interface that every kind of table implements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from permgl.support.errors import PermglError
from permgl.tables.codes import combined, value_codes


class Patch(NamedTuple):
    """A block of a new table: the old one's `rows`, with `columns` taken from the rows `donors`."""

    columns: tuple[int, ...]
    rows: np.ndarray
    donors: np.ndarray


class Borrowed(NamedTuple):
    """Some columns of a new table, and for each of its rows the old row that gives their values."""

    columns: tuple[int, ...]
    donors: np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    """A read-only wrapper of the feature columns, X, in the very form that the model takes."""

    X: Any
    names: tuple[str, ...]

    is_frame: ClassVar[bool] = False  # whether X has column labels, and a type for each column
    is_sparse: ClassVar[bool] = False
    has_categories: ClassVar[bool] = False  # whether a column can have pandas' category type

    @staticmethod
    def of(X: Any, names: Sequence[str] | None = None) -> "Table":
        """Wrap X without copying it. Columns without names are called x0, x1…"""
        for kind in Table.__subclasses__():
            if kind.supports(X):
                break
        else:
            return Table.of(_converted(X), names)
        if len(X.shape) != 2:
            raise PermglError(
                f"X must be a table of rows and columns, but its shape is {tuple(X.shape)}. "
                + _cure_for_shape(X)
            )
        if names is None:
            names = X.columns if kind.is_frame else [f"x{j}" for j in range(X.shape[1])]
        return kind(X, tuple(map(str, names)))

    @staticmethod
    def supports(X: Any) -> bool:
        """Decide whether this class can wrap X, without importing any library."""
        raise NotImplementedError

    @property
    def rows(self) -> int:
        """The number of rows."""
        return int(self.X.shape[0])

    @property
    def row_cells(self) -> int:
        """The number of values that a row stores, on average if the table is sparse."""
        return len(self.names)

    @property
    def dtype(self) -> np.dtype | None:
        """The type of all cells if the table is one dense array, and otherwise None."""
        return None

    @property
    def is_numeric(self) -> bool:
        """Whether every column has one of numpy's types for numbers."""
        return bool(self.X.dtype.kind in "biuf")

    @property
    def is_named(self) -> bool:
        """Whether the columns have names of their own, and not just positions."""
        return self.is_frame and any(isinstance(label, str) for label in self.X.columns)

    def column(self, index: int) -> Any:
        """Return one column: a 1-D numpy array if it holds plain numbers, else a pandas Series."""
        raise NotImplementedError

    def categorical_columns(self) -> list[int]:
        """List the positions of the columns that have pandas' category type."""
        return []

    def fullest_columns(self, most: int) -> np.ndarray:
        """Return all columns' positions, or for a sparse table those of the `most` fullest."""
        return np.arange(len(self.names))

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        """Return part of a numeric table as a float64 array or CSR matrix. It may be a view."""
        part = self.X[rows] if columns is None else self.X[rows, list(columns)]
        return np.asarray(part, np.float64)

    def value_codes(self, columns: Sequence[int]) -> np.ndarray | None:
        """Give rows that are identical in `columns` the same code. Return None if few rows are."""
        return combined(map(self._column_codes, columns))

    def shufflable(self) -> "Table":
        """Return the table with any column whose type cannot be reordered cast to one that can."""
        return self

    def take(self, rows: np.ndarray) -> "Table":
        """Return a copy of some rows. A pandas frame keeps their index labels."""
        return replace(self, X=self.X[rows])

    def select(self, columns: Sequence[int]) -> "Table":
        """Return a table of some columns, in the order given."""
        return type(self)(self.X[:, list(columns)], tuple(self.names[j] for j in columns))

    def renamed(self, names: Sequence[str]) -> "Table":
        """Return the table with new column names. An array becomes a frame, which holds them."""
        return replace(self, names=tuple(names))

    def replaced(self, columns: Mapping[int, Any]) -> "Table":
        """Return the table with new values, given as arrays or Series, in some columns."""
        return self

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        """Return a wider X, with its own columns at `positions` and this table's one row elsewhere.

        A sparse X gets zeros there.
        """
        raise NotImplementedError

    def as_array(self) -> "Table":
        """Convert a frame to a table that wraps a plain array. Other tables stay as they are."""
        return Table.of(self.X.to_numpy(), self.names) if self.is_frame else self

    def copy(self) -> Any:
        """Return a copy of X, which a model may alter or make read-only."""
        return self.X.copy()

    def equals(self, X: Any) -> bool:
        """Decide whether a copy of X is certainly unchanged, and can still be overwritten."""
        raise NotImplementedError

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Set row i of `columns`, in a copy of X, to this table's values in row `donors[i]`. Return
        the changed X, which is the same object if possible.
        """
        raise NotImplementedError

    def assemble(self, patches: Sequence[Patch]) -> Any:
        """Return a new X of the same type that stacks blocks of rows, each with some columns taken
        from other rows. A pandas index counts from 0.
        """
        rows = np.concatenate([patch.rows for patch in patches], dtype=np.intp)
        sources: dict[int, np.ndarray] = {}
        for patch, place in zip(patches, places(patches), strict=True):
            for column in patch.columns:
                if column not in sources:
                    sources[column] = rows.copy()
                sources[column][place] = patch.donors
        return self.mixed(rows, [Borrowed((column,), each) for column, each in sources.items()])

    def mixed(self, rows: np.ndarray, borrowed: Sequence[Borrowed]) -> Any:
        """Return some rows as a new X, in which disjoint sets of columns come from other rows."""
        X = self._stacked(rows)
        for columns, donors in borrowed:
            X = self.overwrite(X, columns, donors)
        return X

    def _stacked(self, rows: np.ndarray) -> Any:
        """Return a copy of some rows as a new X, whose columns the caller may overwrite."""
        return self.take(rows).X

    def _column_codes(self, index: int) -> np.ndarray | None:
        return value_codes(self.column(index))

    def _as_column(self, values: np.ndarray, index: int) -> Any:
        """Return `values` as a numpy array if they are numbers or booleans, with float16 widened,
        and otherwise as a pandas Series named after the column at `index`.
        """
        if values.dtype.kind in "biuf":
            # Neither pandas nor numba computes with float16, and float32 holds it exactly.
            return values.astype(np.float32) if values.dtype == np.float16 else values
        import pandas as pd

        # Left to infer a type, pandas would turn None into NaN, which encoders tell apart.
        dtype = object if values.dtype.kind in "OUST" else None
        return pd.Series(values, name=self.names[index], dtype=dtype)


def places(patches: Sequence[Patch]) -> list[slice]:
    """Return the slice of rows that each block of rows (`Patch`) occupies once they are stacked."""
    ends = np.cumsum([len(patch.rows) for patch in patches]).tolist()
    return [slice(end - len(patch.rows), end) for patch, end in zip(patches, ends, strict=True)]


def _converted(X: Any) -> Any:
    """Convert an Arrow table to a pandas frame, and anything else to an array."""
    if type(X).__module__.startswith("pyarrow"):
        return X.to_pandas()
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise PermglError(f"X is not a table ({error}). Give rows of equal length.") from None
    if not array.ndim:
        raise PermglError(
            f"X is a {type(X).__name__}, not a table. Load its rows into an array, a pandas or "
            "polars DataFrame, or a sparse matrix."
        )
    return array


def _cure_for_shape(X: Any) -> str:
    """Return advice on how to pass an X that does not have two dimensions."""
    if len(X.shape) > 2:
        return (
            f"For such a {len(X.shape)}-D array, pass X.reshape(len(X), -1), and as the model a "
            f"function that predicts from its input's reshape{(-1, *X.shape[1:])}."
        )
    return (
        "For a table of one column, pass pandas.DataFrame(X). If the model takes a plain list, "
        "such as of texts, give it as lambda X: model.predict(X.iloc[:, 0])."
    )
