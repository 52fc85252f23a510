"""A column of any type as numbers that can be laid along an axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.text.numbers import cell

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True, eq=False)
class Values:
    """Amounts, seconds, or positions among `levels`."""

    numbers: np.ndarray  # (rows,); NaN where missing
    levels: tuple[str, ...] = ()  # of a category
    ordered: bool = False  # whether the column itself puts its levels in order
    dates: bool = False  # the numbers are then seconds since 1970, on the column's own clock

    @classmethod
    def of(cls, column: Any) -> "Values":
        """From a numpy array of numbers, or a pandas Series of anything."""
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            return cls(column.astype(np.float32) if column.dtype == np.float16 else column)
        import pandas as pd

        series = pd.Series(column)
        if isinstance(series.dtype, pd.ArrowDtype):
            series = series.array.__arrow_array__().to_pandas(date_as_object=False)
        kind = pd.api.types.infer_dtype(series, skipna=True)
        if kind in ("datetime64", "datetime", "date"):
            return cls(_seconds(series), dates=True)
        if series.dtype.kind == "m":
            return cls(series.to_numpy() / np.timedelta64(1, "s"))
        if kind in _NUMBERS:
            return cls(series.to_numpy(float, na_value=np.nan))
        try:
            codes, levels = pd.factorize(series, sort=True)
        except TypeError:  # lists and records, or values that cannot be compared
            codes, levels = pd.factorize(series.map(str, na_action="ignore"), sort=True)
        sortable = pd.Series(levels.tolist()).dtype.kind in "biufmM"
        ordered = sortable or bool(getattr(series.dtype, "ordered", False))
        names = tuple(map(level_name, levels.tolist())) or ("",)
        return cls(np.where(codes < 0, np.nan, codes), names, ordered)

    def in_order(self, order: np.ndarray) -> "Values":
        """The same category, with its levels in another order."""
        ranks = np.append(np.argsort(order), np.nan)
        codes = np.nan_to_num(self.numbers, nan=len(order)).astype(np.int32)
        return Values(ranks[codes], tuple(self.levels[index] for index in order), self.ordered)


def level_name(level: Any) -> str:
    """A category's level as its lane is labelled."""
    return level if isinstance(level, str) else cell(level)


def _seconds(series: Any) -> np.ndarray:
    """numpy reaches dates such as 9999-12-31, which pandas' nanoseconds do not."""
    if series.dtype == object:
        series = series.map(_on_its_clock, na_action="ignore")
    if series.dtype == object:
        moments = series.where(series.notna(), None).to_numpy().astype("M8[us]")
    else:
        moments = series.dt.tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _on_its_clock(moment: Any) -> Any:
    return moment.replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment
