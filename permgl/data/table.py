"""One view of arrays, pandas and polars frames, and sparse matrices."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Table:
    """The feature columns, held in the very form that the model takes."""

    X: Any
    names: tuple[str, ...]

    @property
    def rows(self) -> int:
        return int(self.X.shape[0])

    def column(self, index: int) -> Any:
        """One column: a 1-D numpy array where it holds plain numbers, else a pandas Series."""
        raise NotImplementedError
