"""A column of any type as small whole numbers, for counting within its values."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from permgl.tables.pandas import inferred

FEWEST_ROWS = 5  # of a level or a bin, so that none of them gives a single row's value away
MOST_LEVELS = 60

_SAMPLED_ROWS = 50_000


def as_numbers(column: Any) -> tuple[np.ndarray, bool] | None:
    """A `Table.column` as numbers with NaN where missing, and whether they are dates.

    Durations become seconds, and dates seconds since 1970 on their own clock. None for a category.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return column, False
    import pandas as pd

    series = pd.Series(column)
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind in "mM":
        series = series.array.__arrow_array__().to_pandas(date_as_object=False)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        with suppress(OverflowError):  # integers past any float count as levels
            return series.to_numpy(np.float64, na_value=np.nan), False
    if series.dtype.kind == "m":
        return series.to_numpy() / np.timedelta64(1, "s"), False
    if kind not in ("datetime64", "datetime", "date"):
        return None
    # numpy reaches dates such as 9999-12-31, which pandas' nanoseconds do not.
    if series.dtype == object:
        moments = np.array(list(map(_on_its_clock, series.where(series.notna(), None))), "M8[us]")
    else:
        moments = series.dt.tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"), True


def _on_its_clock(moment: Any) -> Any:
    return moment.replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


@dataclass(frozen=True, eq=False)
class Column:
    """A column as floats: its numbers, its times in seconds, or the positions of its levels."""

    kind: Literal["number", "date", "category"]
    values: np.ndarray  # float64 (rows,); NaN where missing
    levels: tuple[Any, ...] = ()  # in their own order if they have one, else sorted

    @classmethod
    def of(cls, column: Any) -> "Column":
        """From a `Table.column`."""
        if found := as_numbers(column):
            return cls("date" if found[1] else "number", found[0].astype(np.float64, copy=False))
        import pandas as pd

        series = inferred(column)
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
