"""`Table`, one interface to read, subset and shuffle the columns of a numpy array, a pandas or
polars frame, or a sparse matrix.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from permgl.support.errors import PermglError
from permgl.tables.codes import combined, value_codes


class Patch(NamedTuple):
    """A recipe for a block of shuffled rows: take a table's `rows`, but give the i-th of them the
    values of `columns` from row `donors[i]`. All three hold positions.
    """

    columns: tuple[int, ...]
    rows: np.ndarray
    donors: np.ndarray


class Borrowed(NamedTuple):
    """A recipe for some `columns` of a shuffled table: its i-th row takes their values from row
    `donors[i]` of the original table.
    """

    columns: tuple[int, ...]
    donors: np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    """A read-only wrapper of the features X, an array, frame or sparse matrix in the very form that
    the model takes, with its column `names`. Each kind of X has a subclass.
    """

    X: Any
    names: tuple[str, ...]

    is_frame: ClassVar[bool] = False  # whether X has column labels, and a type for each column
    is_sparse: ClassVar[bool] = False
    has_categories: ClassVar[bool] = False  # whether a column can have pandas' category type

    @staticmethod
    def of(X: Any, names: Sequence[str] | None = None) -> "Table":
        """Wrap an array, a frame or a sparse matrix in the `Table` subclass for its kind, without a
        copy. Anything else is converted first. `names` defaults to a frame's labels, or else to x0,
        x1…
        """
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
        """Decide whether X is of the kind that this subclass wraps, such as a pandas frame. The
        test must not import that kind's library.
        """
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
        """Whether X is a frame with text as column labels, and not an array or a frame with
        numbered columns.
        """
        return self.is_frame and any(isinstance(label, str) for label in self.X.columns)

    def column(self, index: int) -> Any:
        """Return the column at position `index`: a 1-D numpy array if it holds plain numbers or
        booleans, and else a pandas Series.
        """
        raise NotImplementedError

    def categorical_columns(self) -> list[int]:
        """List the positions of the columns that have pandas' category type."""
        return []

    def fullest_columns(self, most: int) -> np.ndarray:
        """Return the ascending positions of a sparse table's `most` columns with the most stored
        entries. A dense table returns all its positions.
        """
        return np.arange(len(self.names))

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        """Return the slice `rows` of a numeric table's `columns` (positions; None for all) as a
        float64 array, or as a CSR matrix if it is sparse. It may be a view.
        """
        part = self.X[rows] if columns is None else self.X[rows, list(columns)]
        return np.asarray(part, np.float64)

    def value_codes(self, columns: Sequence[int]) -> np.ndarray | None:
        """Return an integer code for each row, such that rows with the same code are identical in
        the `columns` at these positions. Return None if hardly any rows are identical, or if the
        values cannot be compared.
        """
        return combined(map(self._column_codes, columns))

    def shufflable(self) -> "Table":
        """Return the table with any column whose type cannot be reordered cast to one that can."""
        return self

    def take(self, rows: np.ndarray) -> "Table":
        """Return a new table of the rows at the positions `rows`. A pandas frame keeps their index
        labels.
        """
        return replace(self, X=self.X[rows])

    def select(self, columns: Sequence[int]) -> "Table":
        """Return a table of the columns at the positions `columns`, in that order."""
        return type(self)(self.X[:, list(columns)], tuple(self.names[j] for j in columns))

    def renamed(self, names: Sequence[str]) -> "Table":
        """Return the table with the column `names`. A numpy array is converted to a pandas frame,
        so that the model sees the names too.
        """
        return replace(self, names=tuple(names))

    def replaced(self, columns: Mapping[int, Any]) -> "Table":
        """Return a table in which each column whose position is a key of `columns` holds that key's
        array or Series. A sparse table is returned unchanged.
        """
        return self

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        """Return a copy of X, which has only some of this table's columns, widened to all of them.

        The columns of X go to `positions`. The others are constants, taken from this table, which
        must have a single row. In a sparse X they are zeros.
        """
        raise NotImplementedError

    def as_array(self) -> "Table":
        """Convert a frame to a table that wraps a plain array. Other tables stay as they are."""
        return Table.of(self.X.to_numpy(), self.names) if self.is_frame else self

    def copy(self) -> Any:
        """Return a copy of X, which a model may alter or make read-only."""
        return self.X.copy()

    def equals(self, X: Any) -> bool:
        """Decide whether X, a copy of the table's data that a model has been given, still equals it
        and is still writable. False may also mean that this cannot be told.
        """
        raise NotImplementedError

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Shuffle the `columns` (positions) of X, which is a copy of the table's data: row i gets
        this table's values from row `donors[i]`. Return the changed X, which is the same object if
        possible.
        """
        raise NotImplementedError

    def assemble(self, patches: Sequence[Patch]) -> Any:
        """Return a new X of the table's own type that stacks one block of rows for each of the
        `patches`. A block is the table's `patch.rows`, with `patch.columns` taken from the rows
        `patch.donors`. A pandas index counts from 0.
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
        """Return the table's `rows` (positions) as a new X, in which each (columns, donors) pair of
        `borrowed` replaces those columns with their values in the rows `donors`. No column may be
        in two pairs.
        """
        X = self._stacked(rows)
        for columns, donors in borrowed:
            X = self.overwrite(X, columns, donors)
        return X

    def _stacked(self, rows: np.ndarray) -> Any:
        """Return the rows at the positions `rows` as a new X, whose columns the caller may
        overwrite. A pandas index counts from 0.
        """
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
    """Return the slice of rows that each block in `patches` occupies once they are stacked: blocks
    of 3 and 2 rows give `slice(0, 3)` and `slice(3, 5)`.
    """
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
