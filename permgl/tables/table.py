"""What every kind of table offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from permgl.support.errors import PermglError
from permgl.tables.codes import combined, value_codes


class Patch(NamedTuple):
    """Some rows of a new table: `rows` of the old one, with `columns` taken from `donors`."""

    columns: tuple[int, ...]
    rows: np.ndarray
    donors: np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    """The feature columns, held in the very form that the model takes. It is never changed."""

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
        """Whether X is of this kind. It imports no library to find out."""
        raise NotImplementedError

    @property
    def rows(self) -> int:
        """How many rows there are."""
        return int(self.X.shape[0])

    @property
    def row_cells(self) -> int:
        """How many values a row stores."""
        return len(self.names)

    @property
    def dtype(self) -> np.dtype | None:
        """The type of all cells, where the table is one dense array."""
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
        """One column: a 1-D numpy array where it holds plain numbers, else a pandas Series."""
        raise NotImplementedError

    def categorical_columns(self) -> list[int]:
        """The columns that have pandas' category type."""
        return []

    def fullest_columns(self, most: int) -> np.ndarray:
        """Every column, or of a sparse table the `most` that store the most values."""
        return np.arange(len(self.names))

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        """Part of a numeric table as a float64 array, or as a CSR matrix. It may be a view."""
        part = self.X[rows] if columns is None else self.X[rows, list(columns)]
        return np.asarray(part, np.float64)

    def value_codes(self, columns: Sequence[int]) -> np.ndarray | None:
        """(rows,): equal codes for rows that are identical in `columns`; None if hardly any are."""
        return combined(map(self._column_codes, columns))

    def shufflable(self) -> "Table":
        """The table with each column in a type whose rows can be moved."""
        return self

    def take(self, rows: np.ndarray) -> "Table":
        """A copy of some rows. A pandas frame keeps their index labels."""
        return replace(self, X=self.X[rows])

    def select(self, columns: Sequence[int]) -> "Table":
        """Some columns, in that order."""
        return type(self)(self.X[:, list(columns)], tuple(self.names[j] for j in columns))

    def renamed(self, names: Sequence[str]) -> "Table":
        """The table with these names, in a form that shows them to a model if it has one."""
        return replace(self, names=tuple(names))

    def replaced(self, columns: Mapping[int, Any]) -> "Table":
        """The table with other values, as arrays or pandas Series, in some columns."""
        return self

    def as_array(self) -> "Table":
        """A frame as a plain array."""
        return Table.of(self.X.to_numpy(), self.names) if self.is_frame else self

    def copy(self) -> Any:
        """X, as a copy that a model may alter or lock."""
        return self.X.copy()

    def equals(self, X: Any) -> bool:
        """Whether an X of this kind is known to equal the table, and can be overwritten."""
        raise NotImplementedError

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        """Give a copy of X the donors' `columns`, in place where possible."""
        raise NotImplementedError

    def assemble(self, patches: Sequence[Patch]) -> Any:
        """A new X of the same type that stacks the patches. A pandas index counts from 0."""
        rows = np.concatenate([patch.rows for patch in patches], dtype=np.intp)
        sources: dict[int, np.ndarray] = {}
        for patch, place in zip(patches, places(patches), strict=True):
            for column in patch.columns:
                if column not in sources:
                    sources[column] = rows.copy()
                sources[column][place] = patch.donors
        X = self._stacked(rows)
        for column, source in sources.items():
            X = self.overwrite(X, [column], source)
        return X

    def _stacked(self, rows: np.ndarray) -> Any:
        return self.take(rows).X

    def _column_codes(self, index: int) -> np.ndarray | None:
        return value_codes(self.column(index))

    def _as_column(self, values: np.ndarray, index: int) -> Any:
        if values.dtype.kind in "biuf":
            # Neither pandas nor numba computes with float16, and float32 holds it exactly.
            return values.astype(np.float32) if values.dtype == np.float16 else values
        import pandas as pd

        # Left to infer a type, pandas would turn None into NaN, which encoders tell apart.
        dtype = object if values.dtype.kind in "OUST" else None
        return pd.Series(values, name=self.names[index], dtype=dtype)


def places(patches: Sequence[Patch]) -> list[slice]:
    """Where each patch lies once they are stacked."""
    ends = np.cumsum([len(patch.rows) for patch in patches]).tolist()
    return [slice(end - len(patch.rows), end) for patch, end in zip(patches, ends, strict=True)]


def _converted(X: Any) -> Any:
    """An Arrow table as a pandas frame, and anything else as an array."""
    if type(X).__module__.startswith("pyarrow"):
        return X.to_pandas()
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise PermglError(f"X is no table ({error}). Give rows of equal length.") from None
    if not array.ndim:
        raise PermglError(
            f"X is a {type(X).__name__}, not a table. Load its rows into an array, a pandas or "
            "polars DataFrame, or a sparse matrix."
        )
    return array


def _cure_for_shape(X: Any) -> str:
    if len(X.shape) > 2:
        return (
            f"For such a {len(X.shape)}-D array, pass X.reshape(len(X), -1), and as the model a "
            f"function that predicts from its input's reshape{(-1, *X.shape[1:])}."
        )
    return (
        "For a table of one column, pass pandas.DataFrame(X). If the model takes a plain list, "
        "such as of texts, give it as lambda X: model.predict(X.iloc[:, 0])."
    )
