"""Defines the data of the bar chart of importances, apart from its layout and its drawing."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

# The symbols that a chart's key can explain. "moves" and "words" are entries without a symbol.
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
    "moves",
    "words",
]

INTERVAL = "95% interval"
UNCERTAIN = "large, but could not be tested"


class Trend(NamedTuple):
    """Which way a feature moves the prediction, as words and perhaps a sparkline."""

    words: str  # such as "rises"
    curve: tuple[float, ...] = ()  # heights from 0 to 1, at the feature's values from low to high
    of: str = ""  # the class that the curve is for, where there are more than two
    highest: str = ""  # the category with the highest prediction


@dataclass(frozen=True)
class Bar:
    """The data of one row of the bar chart of importances, usually one feature's.

    It is compared and hashed by value, so that an unchanged chart is not drawn again.
    """

    name: str
    drops: tuple[float, ...]  # every trial's, landed or not, so that the axis holds still
    landed: float  # how many trials are on show; a fraction grows the bar between two
    interval: tuple[float, float] | None = None
    indistinct: bool = False  # whether it may be zero, which makes the bar grey
    uncertain: bool = False  # whether it is large but could not be tested, which makes it dashed
    withheld: str = ""  # why there is no interval
    folds: tuple[float, ...] = ()  # the importance in each, under cross-validation
    trend: Trend | None = None
    members: tuple[str, ...] = ()  # the columns that it shuffles
    mark: float | None = None  # another result to compare with
    note: str = ""  # a few words after the value
    # Where a bar does not belong on this axis: words in its place, and more for its details.
    instead: tuple[str, ...] = ()
    active: bool = False
    verdict: str = ""  # "helps", "harms", "unclear" or "unused"
    reason: str = ""  # what the verdict means for this feature, as a clause
    move: str = ""  # how far a shuffle moves the prediction on average, already written

    @property
    def shown(self) -> tuple[float, ...]:
        """Return the drop in score of each shuffle that the animation has reached."""
        return self.drops[: math.ceil(self.landed)]

    @property
    def finished(self) -> bool:
        """Return whether the animation has played all of this feature's shuffles."""
        return self.landed >= len(self.drops)

    @property
    def mean(self) -> float:
        """Return the mean drop in score of the shuffles played so far, or NaN before the first."""
        if not self.shown:
            return math.nan
        return sum(self.shown) / len(self.shown)


@dataclass(frozen=True)
class Chart:
    """The data of a bar chart of importances: its bars, or those scrolled into view, with its
    title, axis range, legend and display options.
    """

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
    stacked: bool = False  # whether the names stand above their bars, where they can be long
    sigma: bool = False  # whether ±σ is drawn and written, in place of the interval
    largest_sigma: float = 0.0  # the size that each σ is rounded for
    verdicts: bool = False  # whether the bars' verdicts have a column
    widest_move: str = ""  # the longest of the bars' moves; empty if they have no column

    @property
    def all_names(self) -> tuple[str, ...]:
        """Return the names of all the chart's bars, including those that are scrolled out of
        view.
        """
        return self.names or tuple(bar.name for bar in self.bars)
