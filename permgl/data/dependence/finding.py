"""What is known of how a table's rows depend on each other."""

from dataclasses import dataclass

import numpy as np

_FEWEST_BLOCKS, _MOST_BLOCKS, _ROWS_PER_BLOCK = 10, 30, 100


@dataclass(frozen=True, eq=False)
class Dependence:
    """By default, rows are independent."""

    # (rows,): codes from 0 up, equal for rows that must stay on one side of any split.
    groups: np.ndarray | None = None
    in_time: bool = False  # whether the codes follow time, so that close ones depend on each other
    found: str = ""  # as the start of a sentence: "Rows repeat by 'customer' (300 units)"
    held_out: str = "whole units"  # what a split keeps together
    key: str | None = None  # a column that does nothing but name the units
    doubt: str = ""  # a warning, where the table cannot settle it

    def units(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """For some rows, the codes of the units or blocks that count as independent."""
        if self.groups is None:
            return None
        groups = self.groups[rows]
        if not self.in_time:
            return groups
        # Long blocks hold a slow drift, and many give a steady variance. Fives nest in five folds.
        blocks = np.clip(len(groups) // _ROWS_PER_BLOCK // 5 * 5, _FEWEST_BLOCKS, _MOST_BLOCKS)
        return stretches(groups, int(blocks))

    def notes(self, split: bool) -> tuple[str, ...]:
        """The sentence on what was found and done. `split` says that permgl split the rows."""
        if self.groups is None:
            return ()
        units = "blocks of time" if self.in_time else "them" if split else self.held_out
        held = f"{self.held_out} are held out and " if split else ""
        return (f"{self.found}, so {held}intervals are built from {units}.",)


def stretches(times: np.ndarray, count: int) -> np.ndarray:
    """Codes that cut time into `count` runs of about as many rows, or one for each time if fewer.

    `times` holds whole numbers from 0 up. Rows of one time stay together.
    """
    sizes = np.bincount(times)
    present = np.flatnonzero(sizes)
    middles = (np.cumsum(sizes) - sizes / 2)[present] / len(times)
    runs = np.unique((middles * count).astype(np.intp), return_inverse=True)[1]
    if runs[-1] + 1 < count:  # a few times hold most of the rows
        runs = np.arange(len(present)) * min(count, len(present)) // len(present)
    sizes[present] = runs
    return sizes[times]
