"""Dividing time at the calendar's own boundaries, for an axis's ticks and for periods of rows.

Times are counts of seconds since 1970.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from permgl.support.text import numbers
from permgl.support.text.numbers import Tick

_DAY = 86_400
_FARTHEST = 1e13  # seconds; numpy's calendar would overflow far beyond
_FIRST_MONDAY = 4  # days after the start of 1970
# Each numpy unit, its length in seconds, and the multiples of it that make good steps for ticks.
_STEPS = (
    ("s", 1, (1, 5, 15, 30)),
    ("m", 60, (1, 5, 15, 30)),
    ("h", 3600, (1, 3, 6, 12)),
    ("D", _DAY, (1, 2, 7, 14)),
    ("M", 30.44 * _DAY, (1, 3, 6)),
)


def day(seconds: float) -> str:
    """Write the date of a time given in seconds since 1970, such as "2024-01-31"."""
    return str(_counts(np.array(seconds), "D").astype("M8[D]"))


def ticks(low: float, high: float, count: float) -> list[Tick]:
    """Return (time, label) ticks at round dates or times for an axis from `low` to `high`, in
    seconds since 1970. There are at most about `count`, but at least two.
    """
    rough = (high - low) / max(count, 1)
    choices = []  # from the finest to the first that is coarse enough
    for unit, length, multiples in _STEPS:
        for multiple in multiples:
            choices.append(partial(_ticks_every, low, high, unit, multiple))
            if multiple * length >= rough:
                return numbers.at_least_two((choice() for choice in reversed(choices)), count)
    choices.append(partial(_year_ticks, low, high, count))
    return numbers.at_least_two((choice() for choice in reversed(choices)), count)


def _ticks_every(low: float, high: float, unit: str, multiple: int) -> list[Tick]:
    """Return (time, label) ticks at every `multiple` of the numpy time `unit`, such as every 3 "M"
    (months), from `low` to `high` seconds since 1970.
    """
    first, last = _counts(np.array([low, high]), unit)
    return _labelled(np.arange(first - first % multiple, last + 1, multiple), unit, low, high)


def _year_ticks(low: float, high: float, count: float) -> list[Tick]:
    """Return (time, label) ticks at the starts of about `count` round years, such as 1990 and 2000,
    for an axis from `low` to `high` seconds since 1970.
    """
    first, last = _counts(np.array([low, high]), "Y") + 1970
    for more in (1, 2, 4):  # the first and the last of these years may lie outside
        years = numbers.ticks(first, last + 1, more * max(count, 1), step=1)
        found = _labelled(np.array([round(year) - 1970 for year, _ in years], int), "Y", low, high)
        if len(found) >= 2:
            return found if more == 1 else [found[0], found[-1]]
    return found


def _labelled(counts: np.ndarray, unit: str, low: float, high: float) -> list[Tick]:
    """Convert `counts` of the numpy time `unit` since 1970, such as days for "D", to (seconds,
    label) ticks, keeping those from `low` to `high` seconds.
    """
    times = _as_seconds(counts, unit).tolist()
    pairs = zip(times, counts.tolist(), strict=True)
    return [(time, _plain_name(unit, count)) for time, count in pairs if low <= time <= high]


def _counts(seconds: np.ndarray, unit: str) -> np.ndarray:
    """Convert `seconds` since 1970 to whole numbers of the numpy time `unit`, such as days for "D"
    or months for "M".
    """
    whole = np.floor(np.clip(seconds, -_FARTHEST, _FARTHEST)).astype(np.int64)
    return whole.astype("M8[s]").astype(f"M8[{unit}]").astype(np.int64)


def _as_seconds(counts: np.ndarray, unit: str) -> np.ndarray:
    """Convert `counts` of the numpy time `unit` since 1970, such as months for "M", to seconds
    since 1970.
    """
    return counts.astype(f"M8[{unit}]").astype("M8[s]").astype(float)


def _plain_name(unit: str, count: int) -> str:
    """Write the time that is `count` of the numpy time `unit` after the start of 1970, to that
    unit's precision: "M" and 13 give "1971-02".
    """
    moment = np.array(count).astype(f"M8[{unit}]")
    return str(moment.astype("M8[m]") if unit == "h" else moment).replace("T", " ")


class _Period(NamedTuple):
    """A kind of calendar period, such as a quarter or a week. Each lasts `length` of the numpy time
    `unit` (3 of "M" for a quarter), and one starts `origin` such units after 1970.
    """

    unit: str
    length: int
    origin: int
    name: Callable[[int], str]  # takes the count of units at which a period starts


def _years(length: int) -> _Period:
    """Return the kind of calendar period that is `length` years long and starts in a multiple of
    `length`, as a decade does.
    """

    def name(start: int) -> str:
        return f"{1970 + start} to {1970 + start + length - 1}"

    return _Period("Y", length, -1970, name)


def _quarter_name(month: int) -> str:
    return f"{1970 + month // 12} Q{month % 12 // 3 + 1}"


def _week_name(monday: int) -> str:
    return f"week of {_plain_name('D', monday)}"


def _single(unit: str) -> _Period:
    return _Period(unit, 1, 0, partial(_plain_name, unit))


_PERIODS = (
    *map(_years, (1000, 100, 50, 10, 5)),
    _single("Y"),
    _Period("M", 3, 0, _quarter_name),
    _single("M"),
    _Period("D", 7, _FIRST_MONDAY, _week_name),
    *map(_single, "Dhms"),
)


def periods(seconds: np.ndarray, most: int) -> tuple[np.ndarray, list[str]]:
    """Group times (`seconds` since 1970) into calendar periods. Return the index of each time's
    period, and the periods' names.

    The periods are years, quarters, months, weeks, days or the like: the longest of those that
    give the most groups, up to `most`. Empty periods are left out. No time may be missing.

    >>> positions, names = periods(np.array([0, 40, 100, 200]) * 86_400.0, most=3)
    >>> positions.tolist(), names
    ([0, 0, 1, 2], ['1970 Q1', '1970 Q2', '1970 Q3'])
    """
    times = np.sort(seconds)
    chosen = _PERIODS[0]
    chosen_starts = _period_starts(times, chosen, len(times))
    for period in _PERIODS[1:]:
        starts = _period_starts(times, period, most + 1)
        if len(starts) > most:
            break
        # A single group would be named too vaguely by the longest period.
        if len(starts) > len(chosen_starts) or len(starts) == 1:
            chosen = period
            chosen_starts = starts
    edges = _as_seconds(np.array(chosen_starts[1:], np.int64), chosen.unit)
    return edges.searchsorted(seconds, "right"), list(map(chosen.name, chosen_starts))


def _period_starts(times: np.ndarray, period: _Period, limit: int) -> list[int]:
    """Return the starts of the first `limit` calendar periods of the kind `period` that hold any of
    `times` (sorted seconds since 1970). They are counts of the period's numpy unit since 1970.
    """
    starts: list[int] = []
    position = 0
    while position < len(times) and len(starts) < limit:
        count = int(_counts(times[position], period.unit))
        starts.append(count - (count - period.origin) % period.length)
        end = _as_seconds(np.array(starts[-1] + period.length), period.unit)
        if end > _FARTHEST:
            break
        position = int(times.searchsorted(end))
    return starts
