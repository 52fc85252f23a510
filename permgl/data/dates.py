"""Dates as people write them."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ t]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d\d?)(?:[-/]|\.(?=\d\d?\.\d{{4}}))(\d\d?)[-/.](?:\d\d){{1,2}}{_TIME}")
_DAY_FIRST = re.compile(r"^(?:1[3-9]|[23]\d)[-/.]\d\d?[-/.].*", re.MULTILINE)
_MONTH_FIRST = re.compile(r"^\d\d?[-/.](?:1[3-9]|[23]\d)[-/.].*", re.MULTILINE)
_SHORT_ENDS = re.compile(r"^(\d\d)[-/.]\d\d[-/.](\d\d)\b", re.MULTILINE)
_SHORT_YEAR = re.compile(r"^(\d\d?[-/.]\w+[-/.])(?=\d\d\b)")
_NANOSECONDS = re.compile(r"(?<=\.\d{6})\d+")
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


def read_dates(name: str, texts: Iterable[str], order: str | None) -> Any:
    """The times that texts spell, as a pandas index in the first one's offset, with NaT for others.

    `order` is "dmy" or "mdy", and settles dates that would fit both.
    """
    cells = [text.strip().removesuffix(" UTC") for text in texts]
    first = next(filter(is_date, cells))
    dayfirst = bool(_YEAR_LAST.fullmatch(first)) and _day_comes_first(name, cells, first, order)
    with warnings.catch_warnings(action="ignore"):
        form = _form_of(first, dayfirst)
        times = pd.to_datetime(cells, "coerce", dayfirst, utc=True, format=form, cache=False)
        if others := [at for at in np.flatnonzero(times.isna()).tolist() if is_date(cells[at])]:
            times = _with_other_forms(times, {at: cells[at] for at in others}, dayfirst)
        zone = pd.to_datetime(first, "coerce", format=form).tzinfo if ":" in first else None
    return times.tz_convert(zone)


def same_dates(values: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Where each value is among the `known` ones if both are read as dates, or -1."""
    sides = [list(map(str, side)) for side in (values, known)]
    if not all(is_date(side[0]) for side in sides):
        return np.full(len(values), -1)
    times, known_times = (read_dates("of dates", side, None) for side in sides)
    positions = {time: at for at, time in enumerate(known_times) if time is not pd.NaT}
    return np.array([positions.get(time, -1) for time in times])


def _form_of(text: str, dayfirst: bool) -> str:
    """The `format` for pandas. With "mixed", it reads some twenty times more slowly."""
    if is_iso(text) and not text.lower().endswith("m"):
        return "ISO8601"
    # pandas makes no guess at a year of two digits, which is how Excel writes one.
    in_full = _SHORT_YEAR.sub(r"\g<1>20", text)
    form = guess_datetime_format(in_full, dayfirst) or "mixed"
    return form if in_full == text else form.replace("%Y", "%y")


def _with_other_forms(times: Any, texts: dict[int, str], dayfirst: bool) -> Any:
    """The times, with those at some positions read from texts that each have their own form."""
    # Unlike nanoseconds, microseconds reach the year 9999.
    mended = times.as_unit("us").array.copy()
    for year_first in (True, False):  # apart, since "day first" must not reach a year-first date
        places = [at for at, text in texts.items() if is_iso(text) == year_first]
        cells = [_NANOSECONDS.sub("", texts[at]) for at in places]
        own = pd.to_datetime(cells, "coerce", dayfirst and not year_first, utc=True, format="mixed")
        mended[places] = own.as_unit("us")
    return pd.Index(mended)


def _day_comes_first(name: str, texts: list[str], first: str, order: str | None) -> bool:
    if order is not None:
        return order == "dmy"
    lines = "\n".join(texts)
    day, month = _DAY_FIRST.search(lines), _MONTH_FIRST.search(lines)
    if not month and _SHORT_ENDS.match(first) and _ends_like_days(lines):
        raise PermglError(
            f"Column {quoted(name)} holds dates such as {quoted(first)}, where the year may come "
            "first. If so, write them as 2024-01-31. If not, choose their order (--dates dmy or "
            "--dates mdy)."
        )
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


def _ends_like_days(lines: str) -> bool:
    """Whether dates such as 24-01-31 vary more at their end than at their start, and up to 31."""
    starts, ends = map(set, zip(*_SHORT_ENDS.findall(lines), strict=True))
    return len(ends) > max(12, len(starts)) and min(ends) >= "01" and "28" <= max(ends) <= "31"
