"""`Dependence`, which records which rows belong to one entity (such as a customer) or time, so that
splits keep them together and confidence intervals allow for them.
"""

from dataclasses import dataclass

import numpy as np

from permgl.data.remarks import Remark
from permgl.support.text.phrases import listing

_FEWEST_BLOCKS = 10
_MOST_BLOCKS = 30
_ROWS_PER_BLOCK = 100


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which rows of a table are correlated, because they belong to one entity (such as a customer),
    are duplicates, or are close in time. The defaults describe independent rows.
    """

    # (rows,): codes from 0 up, equal for rows that must stay on one side of any split.
    groups: np.ndarray | None = None
    in_time: bool = False  # whether the codes follow time, so that close ones depend on each other
    found: str = ""  # as the start of a sentence: "Rows repeat by 'customer' (300 units)"
    held_out: str = "whole units"  # what a split keeps together
    key: str | None = None  # a column that does nothing but name the units
    doubt: str = ""  # a warning, where the evidence is too weak to act on
    searched: bool = False  # whether this is the outcome of a search, and not the user's choice
    # In a panel, whose units are followed over time: each row's time as a code from 0 up, and the
    # features that have one value for all units at a time.
    panel_times: np.ndarray | None = None
    shared_columns: tuple[str, ...] = ()

    @property
    def is_guess(self) -> bool:
        """Whether rows are grouped by an entity (such as a customer) or a time that was detected
        rather than named by the user.
        """
        return self.searched and self.groups is not None

    @property
    def held_out_times(self) -> np.ndarray | None:
        """Each row's time as a code from 0 up, if a train/test split must hold out whole periods,
        and otherwise None. That is so for a time series, and for panel data in which a feature
        reveals the time.
        """
        if self.in_time:
            return self.groups
        if self.shared_columns:
            return self.panel_times
        return None

    def units(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """Return the cluster of each of the table's `rows`, for confidence intervals: the code of
        its entity or, in a time series, of its block of time. Return None if rows are independent.
        """
        if self.groups is None:
            return None
        if self.in_time:
            return self.time_blocks(rows)
        return self.groups[rows]

    def time_blocks(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """Return the block of time of each of the table's `rows`, numbered in order from 0, when
        those rows are cut into 10 to 30 consecutive blocks. Return None if the rows have no time.
        """
        times = self.groups if self.in_time else self.panel_times
        if times is None:
            return None
        times = times[rows]
        # Long blocks hold a slow drift, and many give a steady variance. Fives nest in five folds.
        count = len(times) // _ROWS_PER_BLOCK // 5 * 5
        return stretches(times, int(np.clip(count, _FEWEST_BLOCKS, _MOST_BLOCKS)))

    def notes(self, split: bool) -> tuple[str, ...]:
        """Return the sentences that tell the user how rows are grouped and what follows for the
        intervals, or none if rows are independent. With `split`, they also say what permgl's
        train/test split holds out.
        """
        if self.groups is None:
            return ()
        if self.in_time:
            units = "blocks of time"
        elif split:
            units = "them"
        else:
            units = self.held_out
        held = f"{self.held_out} are held out and " if split else ""
        notes = [f"{self.found}, so {held}intervals are built from {units}."]
        if split and self.shared_columns:
            fact = (
                f"All units have the same {listing(self.shared_columns)} at any one time, so "
                "stretches of time are held out too."
            )
            notes.append(Remark(fact, "To hold out units alone, give --time none or time=None."))
        return tuple(notes)


def stretches(times: np.ndarray, count: int) -> np.ndarray:
    """Cut the rows into `count` consecutive periods of about equal size, and return each row's
    period, numbered from 0.

    `times` holds each row's time as a whole number from 0 up. Rows of one time stay together, so
    there are no more periods than times.
    """
    sizes = np.bincount(times)
    present = np.flatnonzero(sizes)
    middles = (np.cumsum(sizes) - sizes / 2)[present] / len(times)
    runs = np.unique((middles * count).astype(np.intp), return_inverse=True)[1]
    if runs[-1] + 1 < count:  # a few times hold most of the rows
        runs = np.arange(len(present)) * min(count, len(present)) // len(present)
    stretch_of_time = np.zeros(len(sizes), np.intp)
    stretch_of_time[present] = runs
    return stretch_of_time[times]
