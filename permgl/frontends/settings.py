"""Lists the values that the windows' sliders and keys step through, for the number of repeats, the
demo's rows and noise, and the playback speed.
"""

from collections.abc import Sequence
from typing import TypeVar

from permgl.options import Options, limits_of
from permgl.sources import Demo

T = TypeVar("T", int, float)


def _round_numbers(low: int, high: int) -> tuple[int, ...]:
    """Return `low`, then each number between `low` and `high` that is 1, 2, 3, 5 or 7 times a power
    of ten, then `high`.
    """
    numbers = [low]
    for power in range(len(str(high))):
        for digit in (1, 2, 3, 5, 7):
            if low < digit * 10**power < high:
                numbers.append(digit * 10**power)
    return (*numbers, high)


REPEATS = tuple(sorted({*range(1, 21), *_round_numbers(*limits_of(Options, "repeats"))}))
ROWS = _round_numbers(*limits_of(Demo, "rows"))
NOISE = tuple(percent / 100 for percent in range(round(100 * limits_of(Demo, "noise")[1]) + 1))
SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)

# A key press should make a visible difference, so keys take longer strides than sliders.
REPEAT_STRIDES = tuple(k for k in REPEATS if k == 3 or str(k).rstrip("0") in ("1", "2", "5"))
ROW_STRIDES = tuple(rows for rows in ROWS if str(rows)[0] in "125")
NOISE_STRIDES = NOISE[::5]


def beside(values: Sequence[T], now: T, up: bool) -> T:
    """Return the nearest of `values` above `now` if `up`, or else below it. Return `now` if there
    is none.
    """
    if up:
        return min((value for value in values if value > now), default=now)
    return max((value for value in values if value < now), default=now)
