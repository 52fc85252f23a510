"""A column of any type as small whole numbers, for counting within its values."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

FEWEST_ROWS = 5  # of a level or a bin, so that none of them gives a single row's value away
MOST_LEVELS = 60

_SAMPLED_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Column:
    """A column as floats: its numbers, its times in seconds, or the positions of its levels."""

    kind: Literal["number", "date", "category"]
    values: np.ndarray  # float64 (rows,); NaN where missing
    levels: tuple[Any, ...] = ()  # in their own order if they have one, else sorted

    @classmethod
    def of(cls, column: Any) -> "Column":
        """From a `Table.column`."""
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            return cls("number", column.astype(np.float64, copy=False))
        import pandas as pd

        series = pd.Series(column).infer_objects()
        if series.dtype.kind in "iuf":
            return cls("number", series.to_numpy(np.float64, na_value=np.nan))
        if series.dtype.kind == "m":
            return cls("number", series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
        if series.dtype.kind == "M":
            times = (series.dt.tz_localize(None) if series.dt.tz else series).to_numpy("M8[us]")
            return cls("date", np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6))
        try:
            codes, levels = pd.factorize(series, sort=True)
        except (TypeError, NotImplementedError):  # values that cannot be ordered or compared
            codes, levels = pd.factorize(series.map(str, na_action="ignore"), sort=True)
        return cls("category", np.where(codes < 0, np.nan, codes), tuple(levels.tolist()))

    def value(self, number: float) -> Any:
        """One of `values` as the user knows it."""
        if self.kind == "category":
            return self.levels[int(number)]
        return np.datetime64(round(number), "s").item() if self.kind == "date" else float(number)


@dataclass(frozen=True, eq=False)
class Bins:
    """A column's values in ordered bins. Two more come last: rare levels, and missing values."""

    edges: np.ndarray  # the greatest value of each bin, ascending
    single: bool  # whether each holds just that one value

    @classmethod
    def of(cls, column: Column, most: int) -> "Bins":
        """At most `most` bins of about equal size, or one for each value if there are few."""
        values = column.values[:: 1 + len(column.values) // _SAMPLED_ROWS]
        values = np.sort(values[np.isfinite(values)])
        distinct, counts = np.unique(values, return_counts=True)
        if column.kind == "category":
            common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            return cls(distinct[np.sort(common[counts[common] >= FEWEST_ROWS])], True)
        if len(distinct) <= MOST_LEVELS and counts[counts < FEWEST_ROWS].sum() <= len(values) / 20:
            return cls(distinct, True)
        count = int(np.clip(len(values) // FEWEST_ROWS, 1, most))
        ends = np.unique(values[np.arange(1, count + 1) * len(values) // count - 1])
        # A common value, such as zero, gets a bin of its own.
        before = distinct[:-1][counts[1:] >= 2 * len(values) / count]
        return cls(np.union1d(ends, before), False)

    @property
    def rare(self) -> int:
        return len(self.edges)

    @property
    def missing(self) -> int:
        return len(self.edges) + 1

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Each value's bin."""
        codes = np.minimum(self.edges.searchsorted(values), max(0, len(self.edges) - 1))
        if self.single:
            codes[np.append(self.edges, np.nan)[codes] != values] = self.rare
        codes[np.isnan(values)] = self.missing
        return codes
