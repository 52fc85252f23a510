"""What the chart shows."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

# The symbols that a chart's key can explain.
Symbol = Literal[
    "trial",
    "sigma",
    "error",
    "interval",
    "fold",
    "chance",
    "uncertain",
    "mark",
    "trend",
    "highest",
    "none",
]

INTERVAL, UNCERTAIN = "95% on new data", "too uncertain to size"


class Trend(NamedTuple):
    """Which way a feature moves the prediction."""

    words: str  # such as "rises"
    curve: tuple[float, ...] = ()  # from 0 to 1, at the feature's values from low to high
    of: str = ""  # the class that the curve is for, where there are more than two
    highest: str = ""  # the category with the highest prediction


@dataclass(frozen=True)
class Bar:
    """One feature. It is compared and hashed by value, so an unchanged chart is not redrawn."""

    name: str
    drops: tuple[float, ...]  # every trial's, landed or not, so that the axis holds still
    landed: float  # how many trials are on show; a fraction grows the bar between two
    interval: tuple[float, float] | None = None
    indistinct: bool = False
    uncertain: bool = False  # too uncertain to size
    withheld: str = ""  # why there is no interval
    folds: tuple[float, ...] = ()  # the importance in each, under cross-validation
    trend: Trend | None = None
    members: tuple[str, ...] = ()  # the columns that it shuffles
    mark: float | None = None  # another result to compare with
    note: str = ""  # a few words after the value
    # Where a bar does not belong on this axis: words in its place, and more for its details.
    instead: tuple[str, ...] = ()
    active: bool = False

    @property
    def shown(self) -> tuple[float, ...]:
        """The trials that have landed."""
        return self.drops[: math.ceil(self.landed)]

    @property
    def finished(self) -> bool:
        return self.landed >= len(self.drops)

    @property
    def mean(self) -> float:
        """Of the trials that have landed."""
        return sum(self.shown) / len(self.shown) if self.shown else math.nan


@dataclass(frozen=True)
class Chart:
    """A list of bars, or a stretch of it, and its words."""

    title: str
    facts: str
    bars: tuple[Bar, ...]
    span: tuple[float, float] = (0, 0)  # the least and the greatest value that any bar needs
    null: float = 0.0  # where a feature that does not matter lies
    largest: float | None = None  # the size that values are rounded for; by default the span's
    names: tuple[str, ...] = ()  # of the whole list, if `bars` is only a part
    unlisted: tuple[str, ...] = ()  # names that a filter hides; shortened ones differ from them too
    first: int = 0  # how many of the list come before these bars
    key: tuple[tuple[Symbol, str], ...] = ()
    footer: str = ""
    warnings: tuple[str, ...] = ()
    trials: bool = False  # whether each trial, ±σ and the standard error are drawn
    selection: bool = False  # whether the bars are those of selected rows
    stacked: bool = False  # whether the names are so long that they stand above their bars

    @property
    def all_names(self) -> tuple[str, ...]:
        return self.names or tuple(bar.name for bar in self.bars)
