"""Every way in which a number is written."""

import math
from typing import Any

import numpy as np

_BLUR = 0.25  # of the gap between two numbers, by which rounding may change it


def number(value: float, like: float | None = None, digits: int = 4) -> str:
    """A statistic with the decimals that suit `like`, so that a column of them lines up."""
    if not math.isfinite(value):
        return "n/a"
    size = abs(value if like is None else like) or 1.0
    if not 1e-4 <= size < 1e9:
        return f"{value:.{digits - 1}e}" if value else "0"
    decimals = max(0, digits - math.ceil(math.log10(size)))
    return f"{value:z,.{min(decimals, digits) if size >= 0.01 else decimals}f}"


def short(value: float, like: float | None = None, digits: int = 3) -> str:
    """`number` for a picture: a digit shorter, and with a real minus sign."""
    return _minus(number(value, like, digits))


def digits_apart(one: float, other: float, like: float | None = None) -> int:
    """The fewest digits, from three, at which rounding keeps the gap between two numbers."""
    for digits in range(3, 13) if np.isfinite(one - other) else ():
        ends = [float(number(end, like, digits).replace(",", "")) for end in (one, other)]
        if abs(ends[0] - ends[1] - (one - other)) <= _BLUR * abs(one - other):
            return digits
    return 3


def apart(one: float, other: float) -> tuple[str, str]:
    """Two numbers for one sentence, with digits enough to tell them apart."""
    like = max(abs(one), abs(other))
    digits = digits_apart(one, other, like)
    return short(one, like, digits), short(other, like, digits)


def cell(value: Any, digits: int = 6) -> str:
    """One of a table's own values, of any type."""
    import pandas as pd

    if np.ndim(value):
        return ", ".join(map(cell, value))
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        whole = 10 ** (digits - 1) <= abs(float(value)) < 1e15
        return f"{value:.0f}" if whole else f"{value:.{digits}g}"
    return str(value).removesuffix(" 00:00:00")


def ticks(low: float, high: float, count: float, step: float = 0) -> list[tuple[float, str]]:
    """At most about `count` round values from `low` to `high`, at least `step` apart."""
    if not high > low:
        return []
    rough = max((high - low) / max(count, 1), step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough * 0.999)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    largest = max(abs(low), abs(high))
    digits = max(1, math.floor(math.log10(largest)) - math.floor(math.log10(step) + 1e-9) + 1)
    extreme = decimals > 5 + digits or step >= 1e6
    pattern = f".{digits}g" if extreme and digits < 7 else f",.{decimals}f"
    steps = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(i * step, _minus(format(i * step, pattern)) if i else "0") for i in steps]


def _minus(number: str) -> str:
    return number.replace("-", "−")
