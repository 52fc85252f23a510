"""The values that the windows' sliders and keys step through."""

from collections.abc import Sequence
from typing import TypeVar

from permgl.presets import MAX_DEMO_ROWS, MAX_NOISE

T = TypeVar("T", int, float)

REPEATS = tuple(range(1, 101))
ROWS = (*(digit * 10**power for power in range(2, 8) for digit in (1, 2, 3, 5, 7)), MAX_DEMO_ROWS)
NOISE = tuple(percent / 100 for percent in range(round(100 * MAX_NOISE) + 1))
SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)

# A key press should make a visible difference, so keys take longer strides than sliders.
REPEAT_STRIDES = (1, 2, 3, 5, 10, 20, 50, 100)
ROW_STRIDES = tuple(rows for rows in ROWS if str(rows)[0] in "125")
NOISE_STRIDES = NOISE[::5]


def beside(values: Sequence[T], now: T, up: bool) -> T:
    """The next value above or below `now`, or `now` where there is none."""
    if up:
        return min((value for value in values if value > now), default=now)
    return max((value for value in values if value < now), default=now)
