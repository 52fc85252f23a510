"""How long work reports on itself, and how it is stopped."""

from collections.abc import Callable

# Called with a stage's name and the share of that stage done, from 0 to 1. Whatever it raises
# ends the work, so it doubles as the way to cancel.
Progress = Callable[[str, float], None]


class Cancelled(Exception):
    """Raised by a `Progress` callback whose caller no longer wants the answer."""


def silent(stage: str, done: float) -> None:
    """Ignore progress."""
