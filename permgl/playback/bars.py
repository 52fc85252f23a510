"""Counts in fine cells gathered into bars, so that a lane is one bar and its jitter no shape."""

from typing import NamedTuple

import numpy as np

from permgl.playback.axis import FILLED, Axis


class Bars(NamedTuple):
    """B bars over the C equal cells of a stretch of an axis."""

    starts: np.ndarray  # (B,): the first cell that each one counts, ascending from 0
    widths: np.ndarray  # (B,): the cells, and parts of cells, over which its rows lie at rest
    middles: np.ndarray  # (B,): in cells
    is_lane: np.ndarray  # bool (B,)
    covering: np.ndarray  # (C,): the bar that is drawn over each cell, or −1 between lanes

    @classmethod
    def of(cls, axis: Axis, span: tuple[float, ...], cells: int, usual: int) -> "Bars":
        """A bar for each lane, and elsewhere bars of `usual` cells.

        A lane also counts the gaps beside it, through which rows slide.
        """
        lanes = (axis.lanes - span[0]) * cells / (span[1] - span[0])
        sizes = lanes[:, 1] - lanes[:, 0]
        seen = (lanes[:, 1] > 0) & (lanes[:, 0] < cells) & (sizes >= 2)
        lanes, sizes, centres = lanes[seen], sizes[seen], np.arange(cells) + 0.5
        owner, drawn = np.arange(cells) // usual, np.ones(cells, bool)
        if len(lanes):
            middles = lanes.mean(axis=1)
            reach = sizes / FILLED / 2 + 1e-3
            nearest = ((middles + reach)[:-1]).searchsorted(centres)
            away = abs(centres - middles[nearest])
            within = away <= reach[nearest] + 0.5
            owner = np.where(within, -1 - nearest, owner)
            drawn = ~within | (away <= sizes[nearest] / 2)
        first = np.append(True, owner[1:] != owner[:-1])
        starts = np.flatnonzero(first)
        is_lane, ends = owner[starts] < 0, np.c_[starts, np.append(starts[1:], cells)].astype(float)
        ends[is_lane] = lanes[-1 - owner[starts[is_lane]]].clip(0, cells)
        covering = np.where(drawn, first.cumsum() - 1, -1)
        return cls(starts, np.diff(ends)[:, 0].clip(1), ends.mean(axis=1), is_lane, covering)

    def sums(self, counts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Counts by cell along an `axis` become counts by bar."""
        return np.add.reduceat(counts, self.starts, axis)
