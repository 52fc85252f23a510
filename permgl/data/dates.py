"""Dates as people write them."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from permgl.errors import PermglError
from permgl.text.phrases import quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ t]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d\d?)(?:[-/]|\.(?=\d\d?\.\d{{4}}))(\d\d?)[-/.](?:\d\d){{1,2}}{_TIME}")
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_MONTH_NAMED = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?[-. ]+{_MONTH}|{_MONTH} \d\d?)[-, ]+(?:\d\d){{1,2}}{_TIME}",
    re.IGNORECASE,
)


def is_date(text: str) -> bool:
    """Whether text has the look of a day, month and year."""
    return any(form.fullmatch(text.strip()) for form in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))


def is_iso(text: str) -> bool:
    """Whether text starts with the year, so that no reader can mistake it."""
    return bool(_YEAR_FIRST.fullmatch(text.strip()))


def read_dates(name: str, texts: Any, order: str | None) -> Any:
    """The times that a pandas Series of texts spells, NaT for the rest, in the first's offset.

    `order` is "dmy" or "mdy", and settles dates that would fit both.
    """
    texts = texts.str.strip()
    first = next(filter(is_date, texts))
    dayfirst = bool(_YEAR_LAST.fullmatch(first)) and _day_comes_first(name, texts, first, order)
    with warnings.catch_warnings(action="ignore"):
        form = "ISO8601" if is_iso(first) else guess_datetime_format(first, dayfirst) or "mixed"
        times = pd.to_datetime(texts, "coerce", dayfirst, utc=True, format=form)
        others = [at for at, text in texts[times.isna()].items() if is_date(text)]
        for at in others:  # one at a time, since "day first" must not reach a year-first date
            times[at] = pd.to_datetime(
                texts[at], "coerce", dayfirst and not is_iso(texts[at]), utc=True
            )
        zone = pd.to_datetime(first, "coerce").tzinfo
    return times.dt.tz_convert(zone)


def same_dates(values: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Where each value is among the `known` ones if both are read as dates, or -1."""
    sides = [pd.Series(list(map(str, side)), dtype=str) for side in (values, known)]
    if not all(is_date(side[0]) for side in sides):
        return np.full(len(values), -1)
    times, known_times = (read_dates("of dates", side, None) for side in sides)
    positions = {time: at for at, time in known_times.dropna().items()}
    return np.array([positions.get(time, -1) for time in times])


def _day_comes_first(name: str, texts: Any, first: str, order: str | None) -> bool:
    if order is not None:
        return order == "dmy"
    starts = texts.str[:10].drop_duplicates().str.extract(_DAY_AND_MONTH).astype(float)
    day, month = (texts[starts.index[starts[part] > 12]].tolist()[:1] for part in starts)
    if day and month:
        raise PermglError(
            f"Column {quoted(name)} holds both {quoted(day[0])} and {quoted(month[0])}, so its "
            "dates have no one order. Write them as 2024-01-31."
        )
    if day or month:
        return bool(day)
    if "." in first[:3]:  # nobody puts the month first between dots
        return True
    raise PermglError(
        f"Column {quoted(name)} holds dates such as {quoted(first)}, where either the day or the "
        "month could come first. Choose their order (--dates dmy or --dates mdy), or write them "
        "as 2024-01-31."
    )
