"""Ticks that fall on whole years, months, days and times of day."""

import numpy as np

from permgl.support.text import numbers

_DAY = 86_400
# Each numpy unit, its length in seconds, and the multiples of it that make good steps.
_STEPS = (
    ("s", 1, (1, 5, 15, 30)),
    ("m", 60, (1, 5, 15, 30)),
    ("h", 3600, (1, 3, 6, 12)),
    ("D", _DAY, (1, 2, 7, 14)),
    ("M", 30.44 * _DAY, (1, 3, 6)),
)
_FARTHEST = 1e13  # seconds; numpy's calendar would overflow far beyond


def day(seconds: float) -> str:
    return str(np.datetime64(int(np.clip(seconds, -_FARTHEST, _FARTHEST)), "s").astype("M8[D]"))


def ticks(low: float, high: float, count: float) -> list[tuple[float, str]]:
    """At most about `count` moments between two counts of seconds since 1970."""
    rough = (high - low) / max(count, 1)
    steps = (
        (unit, n) for unit, length, multiples in _STEPS for n in multiples if n * length >= rough
    )
    unit, every = next(steps, ("Y", 0))
    first, last = np.array([low, high]).astype("M8[s]").astype(f"M8[{unit}]").astype(int)
    if every:
        counts = np.arange(first - first % every, last + 1, every)
    else:
        years = numbers.ticks(first + 1970, last + 1971, count, 1)
        counts = np.array([round(year) - 1970 for year, _ in years], int)
    moments = counts.astype(f"M8[{unit}]")
    labels = np.datetime_as_string(moments, unit="m" if unit == "h" else None)
    pairs = zip(moments.astype("M8[s]").astype(float).tolist(), labels.tolist(), strict=True)
    return [(second, label.replace("T", " ")) for second, label in pairs if low <= second <= high]
