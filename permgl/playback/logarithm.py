"""Log axes: which columns need one, and its ticks."""

import math
from typing import Any

import numpy as np

from permgl.support.text import numbers

SKEWED = 0.27  # a median within this share of the way along a linear axis calls for a log one
_MULTIPLES = ((1, 2, 5), (1, 3), (1,))  # of each power of ten, from most ticks to fewest


def of(values: Any, shift: float | None) -> Any:
    """log(values + shift), or the values themselves with no shift. What has none gets −inf."""
    if shift is None:
        return values
    with np.errstate(divide="ignore"):
        return np.log10(np.maximum(np.add(values, shift, dtype=float), 0))


def undo(logarithm: float, shift: float) -> float:
    """The value whose logarithm this is."""
    return 10.0 ** min(max(logarithm, -300), 300) - shift


def shift_for(sample: np.ndarray, low: float, high: float) -> float | None:
    """The shift of a sorted sample's log axis, or None if `low` to `high` suits it better.

    A column with many zeros is shifted by a power of ten near its small values, to keep them.
    """
    bottom, top = sample[len(sample) // 100], sample[-1 - len(sample) // 100]
    positive = sample[sample > 0]
    if bottom < 0 or len(positive) < 30:
        return None
    median = positive[len(positive) // 2]
    shift = 0.0 if bottom else 10.0 ** math.floor(math.log10(positive[len(positive) // 10]))
    if median - low > SKEWED * (high - low) or top < 8 * (bottom + shift):
        return None
    return shift


def ticks(low: float, high: float, count: float, shift: float) -> list[tuple[float, str]]:
    """At most about `count` round values from `low` to `high`, evenly spread on a log axis."""
    least = max(low, shift, 1e-300)
    if high < 5 * least:  # so short a stretch is nearly linear
        return numbers.ticks(max(low, 0), high, count)
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(high)) + 1)
    for multiples in _MULTIPLES:
        values = [float(f"{times}e{power}") for power in powers for times in multiples]
        values = [value for value in values if least <= value <= high]
        if len(values) <= 1.2 * count:
            break
    values = values[:: math.ceil(len(values) / max(1.2 * count, 1)) or 1]
    return [(value, numbers.compact(value)) for value in [0] * bool(low <= 0) + values]
