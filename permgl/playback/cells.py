"""Counts the scatter's points per grid cell on the CPU, and merges cells into a histogram's bins.

A few rows are counted with numpy and many with a numba kernel; `scene.counting` does the same on
a graphics card. All three round alike, so they agree in every cell.
"""

from typing import NamedTuple

import numpy as np

from permgl.playback.axis import FILLED, Axis
from permgl.playback.points import HOME, Moment, Points

FEW = 1 << 16  # numpy is quick enough for these, so a small table never loads numba
PROBE = 1 << 17  # the first rows, from which crowding is estimated
ROWS_PER_PATCH = 400  # enough for the fullest patch to owe little to luck


def count(moment: Moment, shape: tuple[int, int]) -> np.ndarray:
    """Count the points of the animation snapshot `moment` in each cell of a grid of `shape`
    (height, width) laid over the visible area, with row 0 at the bottom.

    Returns uint32 (classes, height, width, 4 outcomes: right, broken, fixed, still wrong).
    """
    if moment.rows > FEW:
        from permgl.playback import cells_kernel

        return cells_kernel.count(moment, shape)
    rows, up, across = _locate(moment, shape)
    state = moment.points.state[rows]
    sides = (moment.points.classes, *shape, 4)
    index = np.ravel_multi_index((state >> 2, up, across, state & 3), sides)
    return np.bincount(index, minlength=np.prod(sides)).astype(np.uint32).reshape(sides)


def find(moment: Moment) -> np.ndarray:
    """Return the ascending indices of the points that are visible in the animation snapshot
    `moment`.
    """
    if moment.rows > FEW:
        from permgl.playback import cells_kernel

        return cells_kernel.find(moment)
    return _locate(moment, (1, 1))[0]


def warm_up(rows: int) -> None:
    """Compile or load the numba kernels that count plotted points, if a table of `rows` rows is
    large enough to use them, so that no frame waits for that later.
    """
    zeros = np.zeros(min(rows, FEW + 1), np.float32)
    moment = Moment.of(Points(zeros, zeros, zeros, zeros, zeros.astype(np.uint8)), 0, HOME)
    count(moment, (1, 1))
    find(moment)


def estimate_in_view(moment: Moment, probe: int = PROBE) -> float:
    """Estimate how many points are visible in the animation snapshot `moment`, from the first
    `probe` of them, which are a random sample.
    """
    first = moment._replace(rows=min(moment.rows, probe))
    if first.rows <= FEW:
        return len(find(first)) * moment.rows / max(1, first.rows)
    return float(count(first, (1, 1)).sum()) * moment.rows / first.rows


def thickest(moment: Moment) -> float:
    """Estimate how many of `moment`'s points the visible area would hold if all of it were as
    crowded as its fullest patch. The density image's brightness is scaled by this.
    """
    first = moment._replace(rows=min(moment.rows, PROBE))
    side = max(1, round(np.sqrt(estimate_in_view(first) / ROWS_PER_PATCH)))
    fullest = float(count(first, (side, side)).sum(axis=(0, 3)).max())
    return fullest * side**2 * moment.rows / first.rows


def _locate(moment: Moment, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay a grid of `shape` (height, width) over `moment`'s visible rectangle. Return the indices
    of the points inside it, and the grid row and grid column of each.
    """
    x, y = moment.points.places(moment.blend, slice(moment.rows))
    left, bottom, x_scale, y_scale = moment.grid(shape)
    across = (x - left) * x_scale
    up = (y - bottom) * y_scale
    rows = np.flatnonzero((across >= 0) & (across < shape[1]) & (up >= 0) & (up < shape[0]))
    return rows, up[rows].astype(int), across[rows].astype(int)


class CellBins(NamedTuple):
    """The bins of a histogram whose axis is cut into C equal grid cells. Each of the B bins joins
    some consecutive cells.

    The band (lane) over which one discrete value's rows are jittered is a single bin, so that the
    jitter does not look like a distribution.
    """

    starts: np.ndarray  # (B,): the first cell that each one counts, ascending from 0
    widths: np.ndarray  # (B,): the cells, and parts of cells, over which its rows lie at rest
    middles: np.ndarray  # (B,): in cells
    is_lane: np.ndarray  # bool (B,)
    covering: np.ndarray  # (C,): the bin that is drawn over each cell, or −1 between lanes

    @classmethod
    def of(cls, axis: Axis, span: tuple[float, ...], cells: int, usual: int) -> "CellBins":
        """Return histogram bins for the coordinate range `span` of `axis`, which is cut into
        `cells` equal grid cells.

        Each discrete value's band gets one bin, which also counts the gaps beside it, since moving
        points pass through them. Other bins are `usual` cells wide.
        """
        lanes = (axis.lanes - span[0]) * cells / (span[1] - span[0])
        lanes = lanes[(lanes[:, 1] > 0) & (lanes[:, 0] < cells) & (lanes[:, 1] - lanes[:, 0] >= 2)]
        # Each cell's owner is an ordinary bin's number, or −1 − a lane's number.
        owner = np.arange(cells) // usual
        drawn = np.ones(cells, bool)
        if len(lanes):
            centres = np.arange(cells) + 0.5
            middles = lanes.mean(axis=1)
            sizes = lanes[:, 1] - lanes[:, 0]
            reach = sizes / FILLED / 2 + 1e-3
            nearest = (middles + reach)[:-1].searchsorted(centres)
            away = abs(centres - middles[nearest])
            within = away <= reach[nearest] + 0.5
            owner = np.where(within, -1 - nearest, owner)
            drawn = ~within | (away <= sizes[nearest] / 2)

        is_first = np.append(True, owner[1:] != owner[:-1])
        starts = np.flatnonzero(is_first)
        is_lane = owner[starts] < 0
        ends = np.column_stack([starts, np.append(starts[1:], cells)]).astype(float)
        ends[is_lane] = lanes[-1 - owner[starts[is_lane]]].clip(0, cells)
        widths = (ends[:, 1] - ends[:, 0]).clip(1)
        covering = np.where(drawn, is_first.cumsum() - 1, -1)
        return cls(starts, widths, ends.mean(axis=1), is_lane, covering)

    def sums(self, counts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Sum `counts`, which has an entry per grid cell along `axis`, into an entry per bin."""
        return np.add.reduceat(counts, self.starts, axis)
