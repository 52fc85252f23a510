"""The options of a recorded video or picture: its length, frame rate, size and plot."""

import re
from dataclasses import dataclass
from numbers import Integral, Real

from permgl.options import option, require_choices
from permgl.support.errors import PermglError

SMALLEST = (320, 240)
LARGEST_SIDE = 8192
SECONDS = (1, 3600)
MOST_FPS = 120


def _size(text: str) -> tuple[int, int]:
    """Parse the value of --size into a width and a height."""
    match = re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text)
    if match is None:
        raise PermglError(f"expected a size such as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class ClipOptions:
    """The length, frame rate and size in pixels of a recorded animation, and which plot it
    shows.
    """

    seconds: float | None = option(
        None,
        "The clip's length. By default it depends on the number of shuffles.",
        type=float,
        metavar="S",
    )
    fps: int = option(30, "Frames a second.", type=int, metavar="N")
    size: tuple[int, int] = option(
        (1280, 720), "The width and the height in pixels.", type=_size, metavar="WxH"
    )
    plot: str = option(
        "columns",
        "What is plotted. columns shows two features; prediction shows each feature against the "
        "prediction; change colours that plot by how far the prediction moves.",
        choices=("columns", "prediction", "change"),
    )

    def __post_init__(self) -> None:
        require_choices(self)
        seconds = SECONDS[0] if self.seconds is None else self.seconds
        if not (isinstance(seconds, Real) and SECONDS[0] <= float(seconds) <= SECONDS[1]):
            raise PermglError(
                f"A clip lasts {SECONDS[0]} to {SECONDS[1]:,} seconds, not {seconds!r}."
            )
        if not (isinstance(self.fps, Integral) and 1 <= self.fps <= MOST_FPS):
            raise PermglError(f"fps must be a whole number from 1 to {MOST_FPS}, not {self.fps!r}.")
        sides = self.size if isinstance(self.size, tuple | list) else ()
        if len(sides) != 2 or not all(
            isinstance(side, Integral) and least <= side <= LARGEST_SIDE
            for side, least in zip(sides, SMALLEST, strict=True)
        ):
            raise PermglError(
                f"The size must be a width and a height from {SMALLEST[0]}x{SMALLEST[1]} to "
                f"{LARGEST_SIDE}x{LARGEST_SIDE}, not {self.size!r}."
            )
