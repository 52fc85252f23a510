"""The callback through which long work reports its progress and can be cancelled."""

from collections.abc import Callable

# Called with a stage's name and the share of that stage done, from 0 to 1. Whatever it raises
# ends the work, so it doubles as the way to cancel.
Progress = Callable[[str, float], None]


class Cancelled(Exception):
    """The exception that a `Progress` callback raises to stop work that is no longer wanted."""


def silent(stage: str, done: float) -> None:
    """Ignore a report of progress. This is the default `Progress` callback."""
