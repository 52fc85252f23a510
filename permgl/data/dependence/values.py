"""Columns of any type as numbers, and what their names suggest."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any, Literal

import numpy as np

from permgl.support.errors import PermglError

Kind = Literal["number", "label", "date"]

MISSING = np.inf  # unlike NaN it equals itself, and it sorts last

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_YEAR_AND_PERIOD = re.compile(r"[12]\d{3}[-/ .:]?[QMW]?\d\d?")  # such as 2024-01 or 2024Q1
_ODD = np.uint64(0x9E3779B97F4A7C15)


def words_of(name: str) -> list[str]:
    """Such as "customer" and "id" for "customerID" or "CUSTOMER_ID"."""
    return [word.lower() for word in _WORD.findall(name)]


def as_numbers(column: Any, dates: str | None = None) -> tuple[np.ndarray, Kind]:
    """A column in the form of `Table.column` as float64. Labels are numbered as they first appear.

    `dates` is "dmy" or "mdy". Dates that fit both orders are otherwise taken for labels.
    """
    kind: Kind = "number"
    if isinstance(column, np.ndarray):
        values = column.astype(np.float64)
    elif column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, copy=True, na_value=np.nan)
    elif hasattr(column.array, "asi8"):  # times, durations and periods
        values = np.where(column.array.isna(), np.nan, column.array.asi8)
        kind = "number" if column.dtype.kind == "m" else "date"
    else:
        try:
            codes, distinct = column.array.factorize()
        except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
            return np.full(len(column), MISSING), "label"
        known, kind = _read(distinct, dates)
        values = np.append(known, np.nan)[codes]
    values[np.isnan(values)] = MISSING
    return values, kind


def as_codes(column: Any) -> np.ndarray:
    """Codes from 0 up for a column's exact values. Each missing value gets one of its own."""
    if isinstance(column, np.ndarray):
        return np.unique(column, return_inverse=True, equal_nan=False)[1]
    codes, distinct = column.factorize()
    codes[codes < 0] = len(distinct) + np.arange(np.count_nonzero(codes < 0))
    return codes


def row_hashes(columns: Iterable[np.ndarray]) -> Any:
    """uint64 (rows,): equal for rows that are equal in some float64 columns."""
    hashes: Any = np.uint64(0)
    for column in columns:
        bits = column.view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * _ODD
        hashes ^= hashes >> np.uint64(29)
    return hashes


def count_repeats(hashes: np.ndarray) -> int:
    """How many values equal an earlier one."""
    hashes = np.sort(hashes)
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def _read(distinct: Any, dates: str | None) -> tuple[np.ndarray, Kind]:
    """The number that stands for each of some distinct objects."""
    import pandas as pd

    from permgl.data.dates import is_date, read_dates

    first = distinct[0] if len(distinct) else ""
    if isinstance(first, float | int):
        with suppress(OverflowError):  # integers past any float count as labels
            numbers = pd.to_numeric(np.asarray(distinct), "coerce").astype(np.float64)
            if not np.isnan(numbers).any():
                return numbers, "number"
    elif isinstance(first, date | str) and is_date(str(first)):
        try:
            times = read_dates("", map(str, distinct.tolist()), dates)
            return np.where(times.isna(), MISSING, times.asi8), "date"
        except PermglError:
            pass
    elif _YEAR_AND_PERIOD.fullmatch(str(first)):
        texts = list(map(str, distinct.tolist()))
        if all(len(text) == len(texts[0]) and _YEAR_AND_PERIOD.fullmatch(text) for text in texts):
            return np.argsort(np.argsort(texts)).astype(np.float64), "date"
    return np.arange(len(distinct), dtype=np.float64), "label"
