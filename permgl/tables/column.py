"""Defines `Column`, which decides whether values are numbers, dates, durations or categories. Any
other text counts as categories.

The decision goes by the values and not by how they are stored. Decimals are numbers, and a date
is a date whether it is a numpy time, a Python object or text such as "2024-01-31". Every kind is
encoded as one array of numbers, so that code which bins, sorts or draws needs no other cases.
"""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from permgl.support.errors import PermglError, printable
from permgl.support.text.dates import is_date, read_dates
from permgl.tables.level_order import natural_order

Kind = Literal["number", "date", "duration", "category"]

INEXACT = 2**53  # from here up, a float no longer tells neighbouring whole numbers apart

_MOST_SORTED_LEVELS = 10_000  # more are never listed, and sorting them would take long
_TEXT_SHARE = 0.9  # of the filled rows; with more levels than this, a category is free text
_ENOUGH_TO_REPEAT = 16  # filled rows, below which even a plain category may repeat no level
_DATE_SHARE = 0.9  # of distinct texts; if this many are dates, the rest count as missing
_YEAR_AND_PERIOD = re.compile(r"[12]\d{3}[-/ .:]?[QMW]?\d\d?")  # such as 2024-01 or 2024Q1
_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's kind, and its values encoded as numbers.

    Attributes
    ----------
    kind : {"number", "date", "duration", "category"}
    values : array of shape (rows,)
        The numbers themselves, seconds since 1970 on the column's own clock, seconds, or
        positions in `levels`. Missing values are NaN. A plain numeric column is not copied, so
        this may have any integer or float type and must not be changed.
    levels : tuple
        A category's distinct values: in their own order if they have one, and otherwise sorted.
    ordered : bool
        Whether the order of the levels means something, as for weekdays or grades.
    """

    kind: Kind
    values: np.ndarray
    levels: tuple[Any, ...] = ()
    ordered: bool = False

    @classmethod
    def of(cls, data: Any, dates: str | None = None) -> "Column":
        """Decide the kind of a 1-D array or a pandas Series, and encode its values.

        `dates` is "dmy" or "mdy". Without it, texts that fit both orders stay levels.

        >>> Column.of(np.array(["Tue", "Mon", "Tue"])).levels
        ('Mon', 'Tue')
        """
        if isinstance(data, np.ndarray) and data.dtype.kind in "biuf":
            return _from_numbers(data)
        import pandas as pd

        series = as_series(data)
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind in "mM":
            return _from_times(series)
        if series.dtype.kind in "iuf" and series.hasnans:
            return cls("number", series.to_numpy(np.float64, na_value=np.nan))
        if series.dtype.kind in "iuf":
            return _from_numbers(series.to_numpy(getattr(series.dtype, "numpy_dtype", None)))
        return _from_objects(series, dates)

    @property
    def is_boolean(self) -> bool:
        """Whether the column holds only False and True, which `values` encodes as 0 and 1."""
        return bool(self.levels) and self.levels[0] is False and self.levels[-1] is True

    @property
    def is_free_text(self) -> bool:
        """Whether the column is text in which nearly every filled row differs, as with IDs and
        comments, so that it is no usable category.
        """
        filled = int(np.count_nonzero(~np.isnan(self.values)))
        return makes_free_text(len(self.levels), filled)

    @property
    def is_time(self) -> bool:
        """Whether the column holds points in time, so that greater `values` are later: dates, or
        ordered labels such as "2024Q1".
        """
        if self.kind != "category":
            return self.kind == "date"
        if not self.ordered:
            return False
        names = list(map(str, self.levels))
        return len(set(map(len, names))) == 1 and all(map(_YEAR_AND_PERIOD.fullmatch, names))

    def floats(self) -> np.ndarray:
        """Return the column's encoded values (numbers, seconds or level codes) as float64, with NaN
        where missing. The array may be the table's own, so do not change it.
        """
        return self.values.astype(np.float64, copy=False)

    def value(self, number: float) -> Any:
        """Convert `number`, one of the column's encoded `values`, back to what it stands for: a
        float, a datetime, a timedelta or a category's label.
        """
        if self.kind == "category":
            return self.levels[int(number)]
        if self.kind == "date":
            return np.datetime64(round(number), "s").item()
        if self.kind == "duration":
            return datetime.timedelta(seconds=float(number))
        return float(number)

    def reordered(self, order: Sequence[int] | np.ndarray) -> "Column":
        """Return a categorical column with the same row values but its levels in a new order: the
        new i-th level is the old `levels[order[i]]`.
        """
        ranks = np.append(np.argsort(order), np.nan)
        codes = np.nan_to_num(self.values, nan=len(order)).astype(np.int32)
        levels = tuple(self.levels[position] for position in order)
        return Column("category", ranks[codes], levels, self.ordered)


def makes_free_text(distinct: int, filled: int) -> bool:
    """Decide whether a column with `distinct` different texts in `filled` non-empty rows is free
    text, such as names or comments, and not a category.
    """
    return filled >= _ENOUGH_TO_REPEAT and distinct > _TEXT_SHARE * filled


def as_series(data: Any) -> Any:
    """Return a column as a pandas Series, in a more specific type than object if one fits."""
    import pandas as pd

    series = pd.Series(data)
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind in "mM":
        return series.array.__arrow_array__().to_pandas(date_as_object=False)
    if series.dtype != object:
        return series
    try:
        return series.infer_objects()
    except UnicodeEncodeError:  # pandas' type for text holds no lone surrogates
        return series.map(printable, na_action="ignore")
    except OverflowError:  # pandas 2 tries even the largest integers as floats
        return series


def _from_numbers(values: np.ndarray) -> Column:
    """Return a numpy array of numbers or booleans as a `Column`, without a copy for the usual
    types. Booleans become a category with the levels False and True.
    """
    if values.dtype == bool:
        return Column("category", values.view(np.uint8), (False, True), ordered=True)
    # Neither pandas nor numba computes with the shortest and the longest floats.
    if values.dtype == np.float16:
        return Column("number", values.astype(np.float32))
    if values.itemsize > 8:
        return Column("number", values.astype(np.float64))
    return Column("number", values)


def _from_times(series: Any) -> Column:
    """Return a pandas Series of dates as a `Column` of seconds since 1970 in local time, or one of
    durations as a `Column` of seconds.
    """
    if series.dtype.kind == "m":
        return Column("duration", series.to_numpy() / _SECOND)
    return Column("date", _seconds(series.dt.tz_localize(None).to_numpy()))


def _seconds(moments: np.ndarray) -> np.ndarray:
    """Convert numpy times to seconds since 1970, with NaN for NaT."""
    return (moments - np.datetime64(0, "s")) / _SECOND


def _from_objects(series: Any, dates: str | None) -> Column:
    """Return a Series of text, categories or other objects as a `Column` of numbers, dates,
    durations or categories, judged by its distinct values. `dates` is "dmy", "mdy" or None to infer
    the order.
    """
    import pandas as pd

    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):  # values such as lists cannot be compared
        codes, distinct = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    levels = distinct.tolist()
    column: Column | None
    if _all_are(levels, bool):
        column = Column("category", np.array(levels, float), (False, True), ordered=True)
    else:
        column = _as_quantities(levels, dates)
        declared = isinstance(series.dtype, pd.CategoricalDtype)
        # Numbers that the user has declared to be categories are codes, not amounts.
        if column is None or (declared and column.kind == "number"):
            column = _as_levels(distinct, levels)
    # The code of a missing value is -1, which picks the NaN at the end.
    return replace(column, values=np.append(column.values, np.nan)[codes])


def _all_are(values: list[Any], kind: Any) -> bool:
    """Decide whether a list is not empty and holds only instances of `kind`."""
    return bool(values) and all(isinstance(value, kind) for value in values)


def _as_quantities(values: list[Any], dates: str | None) -> Column | None:
    """Return a `Column` of the Python objects `values` if they are numbers, dates (also as text) or
    durations, and otherwise None. `dates` says how to read dates in text: "dmy", "mdy" or None to
    infer it.
    """
    if _all_are(values, Real | Decimal):
        try:
            return Column("number", np.array(values, np.float64))
        except OverflowError:  # integers past any float count as levels
            return None
    if _all_are(values, datetime.timedelta):
        return Column("duration", np.array([value.total_seconds() for value in values]))
    if _all_are(values, datetime.date):
        # numpy's microseconds reach dates such as 9999-12-31, which nanoseconds do not.
        return Column("date", _seconds(np.array(list(map(_without_zone, values)), "M8[us]")))
    if any(isinstance(value, str) and is_date(value) for value in values[:3]):
        return _parse_dates(values, dates)
    return None


def _without_zone(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None):
        return moment.replace(tzinfo=None)
    return moment


def _parse_dates(texts: list[Any], order: str | None) -> Column | None:
    """Return a `Column` of texts as seconds since 1970, read in `order` ("dmy", "mdy" or None to
    infer it). Return None if they are ambiguous, or many are not dates.
    """
    try:
        times = read_dates("", map(str, texts), order)
    except PermglError:
        return None
    if times.notna().mean() < _DATE_SHARE:
        return None
    return Column("date", _seconds(times.tz_localize(None).to_numpy()))


def _as_levels(distinct: Any, levels: list[Any]) -> Column:
    """Return a categorical `Column` with one row for each of a column's distinct values. `distinct`
    holds those values as a pandas index, and `levels` holds the same as a list.

    Unless there are very many, the categories are sorted, in their natural order if they have one,
    as months do.
    """
    column = Column("category", np.arange(len(levels)), tuple(levels))
    if not 0 < len(levels) <= _MOST_SORTED_LEVELS:
        return column
    try:
        order = distinct.argsort()
    except (TypeError, NotImplementedError):  # values of several types cannot be ordered
        order = np.argsort(list(map(str, levels)), kind="stable")
    ordered = getattr(distinct, "ordered", False) or _all_are(levels, Real | Decimal)
    if not ordered:
        natural = natural_order([str(levels[position]) for position in order])
        if natural is not None:
            order = order[natural]
            ordered = True
    return replace(column.reordered(order), ordered=ordered)
