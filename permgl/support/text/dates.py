"""Functions that recognise and parse dates in the forms in which people write them."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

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
    """Decide whether a text looks like a day, month and year, with or without a time."""
    return any(form.fullmatch(text.strip()) for form in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))


def is_iso(text: str) -> bool:
    """Decide whether a text is a date that starts with the year, and so is unambiguous."""
    return bool(_YEAR_FIRST.fullmatch(text.strip()))


def read_dates(name: str, texts: Iterable[str], order: str | None) -> Any:
    """Parse texts into a pandas DatetimeIndex, with NaT for those that are not dates.

    At least one text must pass `is_date`, and all times get the UTC offset of the first that
    does. `order` is "dmy" or "mdy". Without it, dates that fit both orders raise an error that
    names the column `name`.
    """
    import pandas as pd

    cells = [text.strip().removesuffix(" UTC") for text in texts]
    first = next(filter(is_date, cells))
    dayfirst = bool(_YEAR_LAST.fullmatch(first)) and _day_comes_first(name, cells, first, order)
    zone = None
    with warnings.catch_warnings(action="ignore"):
        form = _guess_format(first, dayfirst)
        times = pd.to_datetime(cells, "coerce", dayfirst, utc=True, format=form, cache=False)
        unread = np.flatnonzero(times.isna()).tolist()
        others = {position: cells[position] for position in unread if is_date(cells[position])}
        if others:
            times = _with_other_formats(times, others, dayfirst)
        if ":" in first:
            zone = pd.to_datetime(first, "coerce", format=form).tzinfo
    return times.tz_convert(zone)


def same_dates(values: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """For each of `values`, return the position in `known` of the same date, however each is
    written, or -1 if there is none.
    """
    import pandas as pd

    if not (is_date(str(values[0])) and is_date(str(known[0]))):
        return np.full(len(values), -1)
    times = read_dates("of dates", map(str, values), None)
    known_times = read_dates("of dates", map(str, known), None)
    positions = {time: position for position, time in enumerate(known_times) if time is not pd.NaT}
    return np.array([positions.get(time, -1) for time in times])


def _guess_format(text: str, dayfirst: bool) -> str:
    """Return the `format` with which pandas parses dates like this one.

    The last resort, "mixed", is about twenty times slower than a fixed format.
    """
    from pandas.tseries.api import guess_datetime_format

    if is_iso(text) and not text.lower().endswith("m"):
        return "ISO8601"
    # pandas makes no guess at a year of two digits, which is how Excel writes one.
    in_full = _SHORT_YEAR.sub(r"\g<1>20", text)
    form = guess_datetime_format(in_full, dayfirst) or "mixed"
    return form if in_full == text else form.replace("%Y", "%y")


def _with_other_formats(times: Any, texts: dict[int, str], dayfirst: bool) -> Any:
    """Return a copy of the DatetimeIndex `times`, with each position in `texts` set to that text
    parsed in its own format, or NaT. `dayfirst` applies unless the year comes first.
    """
    import pandas as pd

    # Unlike nanoseconds, microseconds reach the year 9999.
    mended = times.as_unit("us").array.copy()
    for year_first in (True, False):  # apart, since "day first" must not reach a year-first date
        positions = [position for position, text in texts.items() if is_iso(text) == year_first]
        cells = [_NANOSECONDS.sub("", texts[position]) for position in positions]
        own = pd.to_datetime(cells, "coerce", dayfirst and not year_first, utc=True, format="mixed")
        mended[positions] = own.as_unit("us")
    return pd.Index(mended)


def _day_comes_first(name: str, texts: list[str], first: str, order: str | None) -> bool:
    """Return whether the dates in `texts`, such as 03/04/2024, start with the day and not the
    month. An `order` of "dmy" or "mdy" settles that; with None, the dates themselves must.

    If they are ambiguous or conflict, raise `PermglError`, which names their column `name` and may
    quote the date `first` as an example.
    """
    if order is not None:
        return order == "dmy"
    lines = "\n".join(texts)
    day_first = _DAY_FIRST.search(lines)
    month_first = _MONTH_FIRST.search(lines)
    if not month_first and _SHORT_ENDS.match(first) and _ends_like_days(lines):
        raise PermglError(
            f"Column {quoted(name)} holds dates such as {quoted(first)}, where the year may come "
            "first. If so, write them as 2024-01-31. If not, choose their order (--dates dmy or "
            "--dates mdy)."
        )
    if day_first and month_first:
        raise PermglError(
            f"Column {quoted(name)} holds both {quoted(day_first[0])} and "
            f"{quoted(month_first[0])}, so its dates have no one order. Write them as 2024-01-31."
        )
    if day_first or month_first:
        return bool(day_first)
    if "." in first[:3]:  # nobody puts the month first between dots
        return True
    raise PermglError(
        f"Column {quoted(name)} holds dates such as {quoted(first)}, where either the day or the "
        "month could come first. Choose their order (--dates dmy or --dates mdy), or write them "
        "as 2024-01-31."
    )


def _ends_like_days(lines: str) -> bool:
    """Return whether dates such as 24-01-31, one on each of `lines`, seem to end with the day and
    not with a two-digit year.

    They do if the last numbers could be days, reach at least 28, and take more than 12 distinct
    values and more than the first numbers do.
    """
    pairs = _SHORT_ENDS.findall(lines)
    starts = {start for start, _ in pairs}
    ends = {end for _, end in pairs}
    return len(ends) > max(12, len(starts)) and min(ends) >= "01" and "28" <= max(ends) <= "31"
