"""Functions that write numbers as text: statistics, a table's own values, and an axis's ticks."""

import datetime
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

Tick = tuple[float, str]  # a value, and its label

_BLUR = 0.25  # of the gap between two numbers, by which rounding may change it
_SMALLEST_PLAIN = 1e-4  # smaller numbers are written with an exponent
_LARGEST_NAMED = 1e21  # and so are larger ones
_LARGE_WORDS = {1e18: "quintillion", 1e15: "quadrillion", 1e12: "trillion", 1e9: "billion"}
_LARGE_LETTERS = {1e12: "T", 1e9: "B", 1e6: "M"}
# Each unit's length in seconds, its name, its name on an axis, and its good steps for ticks.
_TIME_UNITS = (
    (86_400, "day", "d", ()),
    (3600, "hour", "h", (48, 24, 12, 6, 3, 2, 1)),
    (60, "minute", "min", (120, 60, 30, 15, 10, 5, 2, 1)),
    (1, "second", "s", ()),
)


def number(value: float, like: float | None = None, digits: int = 4) -> str:
    """Write a statistic with about `digits` significant digits.

    With `like`, it gets the decimals that suit that number, so that a column of them lines up.

    >>> number(0.28814), number(4_992_000_000.0), number(0.5, like=100)
    ('0.2881', '4.992 billion', '0.50')
    """
    if not math.isfinite(value):
        return "n/a"
    written, word = _digits_and_word(value, like, digits)
    return f"{written} {word}".rstrip()


def _digits_and_word(value: float, like: float | None, digits: int) -> tuple[str, str]:
    """Write `value` as (digits, word), such as ("1.25", "billion"), where the word is "" if none is
    needed.

    The word and the decimals are those that give the number `like` about `digits` significant
    digits. If `like` is None, `value` itself is used.
    """
    size = abs(value if like is None else like) or 1.0
    if value == 0 and not _SMALLEST_PLAIN <= size < min(_LARGE_WORDS):
        return "0", ""
    if not _SMALLEST_PLAIN <= size < _LARGEST_NAMED:
        return f"{value:.{digits - 1}e}", ""
    scale = max((scale for scale in _LARGE_WORDS if scale <= size), default=1.0)
    decimals = max(0, digits - math.ceil(math.log10(size / scale)))
    if size >= 0.01:
        decimals = min(decimals, digits)
    return f"{value / scale:z,.{decimals}f}", _LARGE_WORDS.get(scale, "")


def short(value: float, like: float | None = None, digits: int = 3) -> str:
    """Write `value` for a chart or a sentence, with about `digits` significant digits and a
    typographic minus sign (−). With `like`, it gets the decimals that this other number would.
    """
    return _with_minus_sign(number(value, like, digits))


def digits_apart(one: float, other: float, like: float | None = None) -> int:
    """Return how many significant digits, at least 3, are needed to write `one` and `other` so that
    rounding does not hide or distort their difference.

    With `like`, both are taken to be written with the decimals that give that number so many
    digits.
    """
    gap = one - other
    if math.isfinite(gap):
        for digits in range(3, 13):
            shown = _as_written(one, like, digits) - _as_written(other, like, digits)
            if abs(shown - gap) <= _BLUR * abs(gap):
                return digits
    return 3


def _as_written(value: float, like: float | None, digits: int) -> float:
    """Return the float that a reader sees once `value` is rounded for display, to about `digits`
    significant digits of `like`, or of itself if that is None.
    """
    written, word = _digits_and_word(value, like, digits)
    scale = next((scale for scale, name in _LARGE_WORDS.items() if name == word), 1.0)
    return float(written.replace(",", "")) * scale


def apart(one: float, other: float) -> tuple[str, str]:
    """Write two numbers for one sentence, with enough digits to tell them apart."""
    like = max(abs(one), abs(other))
    digits = digits_apart(one, other, like)
    return short(one, like, digits), short(other, like, digits)


def cell(value: Any, digits: int = 6) -> str:
    """Write a value from the user's table, of any type, as text: a float to `digits` significant
    digits, a duration in words, and a missing value as "missing".
    """
    import pandas as pd

    if np.ndim(value):
        return ", ".join(map(cell, value))
    if pd.isna(value):
        return "missing"
    if isinstance(value, np.timedelta64):
        return duration(value / np.timedelta64(1, "s"))
    if isinstance(value, datetime.timedelta):
        return duration(value.total_seconds())
    if not isinstance(value, float | np.floating):
        return str(value).removesuffix(" 00:00:00")
    size = abs(float(value))
    if 1e15 <= size < _LARGEST_NAMED:
        return number(float(value), digits=digits)
    if 10 ** (digits - 1) <= size < 1e15:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def duration(seconds: float) -> str:
    """Write a length of time in the largest unit that it fills.

    >>> duration(5400), duration(86_400), duration(0.25)
    ('1.5 hours', '1 day', '0.25 seconds')
    """
    length, name, _, _ = _time_unit(abs(seconds))
    amount = cell(float(seconds / length), digits=4)
    return f"{amount} {name}" if amount == "1" else f"{amount} {name}s"


def _time_unit(seconds: float) -> tuple[int, str, str, tuple[int, ...]]:
    """Return the largest of day, hour, minute and second that fits in `seconds`, as (length in
    seconds, name, symbol, good steps between ticks).
    """
    return next((unit for unit in _TIME_UNITS if unit[0] <= seconds), _TIME_UNITS[-1])


def ticks(low: float, high: float, count: float, step: float = 0) -> list[Tick]:
    """Return round values from `low` to `high` with their labels, at least `step` apart.

    There are at most about `count` of them, but at least two unless `step` leaves no room.

    >>> ticks(0, 4.5e6, 3)
    [(0.0, '0'), (2000000.0, '2M'), (4000000.0, '4M')]
    """
    if not high > low:
        return []
    rough = max((high - low) / max(count, 1), step)
    largest = max(abs(low), abs(high))

    def ticks_every(size: float) -> list[Tick]:
        return [(value, _tick_label(value, size, largest)) for value in _multiples(low, high, size)]

    sizes = (size for size in _round_steps(rough) if size >= step * 0.999)
    return at_least_two(map(ticks_every, sizes), count)


def duration_ticks(low: float, high: float, count: float) -> list[Tick]:
    """Return about `count` (seconds, label) ticks for an axis of durations from `low` to `high`
    seconds, labelled in days, hours, minutes or seconds.
    """
    if not high > low:
        return []
    rough = (high - low) / max(count, 1)
    length, _, symbol, sizes = _time_unit(min(rough * 2, (high - low) / 2))

    def ticks_every(size: int) -> list[Tick]:
        values = _multiples(low / length, high / length, size)
        return [(value, _with_minus_sign(f"{value:,.0f}")) for value in values]

    if sizes:
        first = min((size for size in sizes if size * length >= rough), default=sizes[0])
        found = at_least_two(map(ticks_every, sizes[sizes.index(first) :]), count)
    else:
        found = ticks(low / length, high / length, count)
    return [(value * length, f"{label} {symbol}") for value, label in found]


def at_least_two(choices: Iterable[list[Tick]], count: float) -> list[Tick]:
    """Return the first of `choices`, ever finer lists of an axis's ticks, that has at least two
    ticks, or else the last.

    If a finer list has more than `count` ticks, only its ends are kept, as the rest would overlap.
    """
    found: list[Tick] = []
    for finer, found in enumerate(choices):
        if len(found) >= 2:
            return [found[0], found[-1]] if finer and len(found) > count else found
    return found


def _round_steps(rough: float) -> Iterator[float]:
    """Yield round distances between ticks (1, 2 or 5 times a power of ten): first the least that
    reaches `rough`, then ever smaller ones.
    """
    power = 10.0 ** math.floor(math.log10(rough))
    steps = [power * times for times in (10, 5, 2, 1, 0.5, 0.2, 0.1)]
    first = min(step for step in steps if step >= rough * 0.999)
    yield from steps[steps.index(first) :]


def _multiples(low: float, high: float, step: float) -> list[float]:
    """List the multiples of `step` from `low` to `high`."""
    first = math.ceil(low / step - 1e-9)
    last = math.floor(high / step + 1e-9)
    return [times * step for times in range(first, last + 1)]


def _tick_label(value: float, step: float, largest: float) -> str:
    """Write the label of the tick at `value`, with just enough digits for ticks that are `step`
    apart on an axis whose greatest absolute value is `largest`.
    """
    if value == 0:
        return "0"
    step_power = math.floor(math.log10(step) + 1e-9)
    digits = max(1, math.floor(math.log10(largest)) - step_power + 1)
    if digits < 7 and step >= 1e6:
        return compact(value)
    if digits < 7 and -step_power > 5 + digits:
        return _with_minus_sign(f"{value:.{digits}g}")
    return _with_minus_sign(f"{value:,.{max(0, -step_power)}f}")


def compact(value: float) -> str:
    """Write a round number for an axis, with M, B or T for millions, billions or trillions."""
    size = abs(value)
    scale = max((scale for scale in _LARGE_LETTERS if scale <= size < 1e18), default=1.0)
    return _with_minus_sign(f"{value / scale:,.7g}{_LARGE_LETTERS.get(scale, '')}")


def _with_minus_sign(text: str) -> str:
    return text.replace("-", "−")
