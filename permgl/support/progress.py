"""Defines the callback through which long work reports its progress, and estimates the time
left.
"""

import math
from collections.abc import Callable
from time import monotonic

# Called with a stage's name and the share of that stage done, from 0 to 1. Whatever it raises
# ends the work, so it doubles as the way to cancel.
Progress = Callable[[str, float], None]

_SETTLING = 1.0  # seconds of progress, from which its pace is trusted


class Cancelled(Exception):
    """The exception that a `Progress` callback raises to stop work that is no longer wanted."""


def silent(stage: str, done: float) -> None:
    """Ignore a report of progress. This is the default `Progress` callback."""


class Stopwatch:
    """Estimates how long the current stage of some work will take, from the times at which its
    progress is reported.
    """

    def __init__(self, stage: str = "Starting") -> None:
        self.stage = stage
        self.done = 0.0
        self._first: tuple[float, float] | None = None  # when the stage first got on, and how far
        self._last = 0.0  # when it last did

    def update(self, stage: str, done: float) -> None:
        """Record that the fraction `done` of the stage named `stage` is complete. A new stage
        restarts the estimate.
        """
        if stage != self.stage or done < self.done:
            self._first = None
        if done and self._first is None:
            self._last = monotonic()
            self._first = (self._last, done)
        elif done > self.done:
            self._last = monotonic()
        self.stage = stage
        self.done = done

    @property
    def seconds_in_all(self) -> float | None:
        """The duration of the whole stage at its pace so far, or None until that is known."""
        first = self._first
        done = self.done
        if first is None:
            return None
        seconds = self._last - first[0]
        if seconds < _SETTLING or done <= first[1]:
            return None
        return seconds / (done - first[1])

    @property
    def seconds_left(self) -> float | None:
        """The time until the stage ends, or None until its pace is known."""
        whole = self.seconds_in_all
        if whole is None:
            return None
        return max(0.0, (1 - self.done) * whole - (monotonic() - self._last))

    def __str__(self) -> str:
        """Return a line such as "Scoring shuffles… 40%, about 20 s left"."""
        line = f"{self.stage}…"
        if self.done:
            line += f" {self.done:.0%}"
        left = self.seconds_left
        if left:
            line += f", about {rough_duration(left)} left"
        return line


def rough_duration(seconds: float) -> str:
    """Write a duration coarsely, such as "45 s" or "3 min", so that a countdown holds still long
    enough to be read.
    """
    if seconds < 10:
        return f"{math.ceil(seconds)} s"
    if seconds < 90:
        return f"{5 * round(seconds / 5)} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
