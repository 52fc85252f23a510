"""Counting and finding moving rows on the processor: few with numpy, many with a numba kernel.

`scene.compute` does the same on a graphics card. All three round alike, so they agree in every
cell.
"""

import numpy as np

from permgl.playback.points import Points, Snapshot
from permgl.playback.view import HOME

FEW = 1 << 16  # numpy is quick enough for these, so a small table never loads numba


def count(snapshot: Snapshot, shape: tuple[int, int]) -> np.ndarray:
    """Uint32 (classes, height, width, 4 outcomes), with the view's bottom in row 0."""
    points = snapshot.points
    if snapshot.rows > FEW:
        from permgl.playback import binning_kernel

        return binning_kernel.count(snapshot, shape)
    rows, row, column = _cells(snapshot, shape)
    state, sides = points.state[rows], (points.classes, *shape, 4)
    index = np.ravel_multi_index((state >> 2, row, column, state & 3), sides)
    return np.bincount(index, minlength=np.prod(sides)).astype(np.uint32).reshape(sides)


def find(snapshot: Snapshot) -> np.ndarray:
    """The rows in view, in rising order."""
    if snapshot.rows > FEW:
        from permgl.playback import binning_kernel

        return binning_kernel.find(snapshot)
    return _cells(snapshot, (1, 1))[0]


def warm_up(rows: int) -> None:
    """Compile or load the kernels that `rows` need now, rather than while a frame waits."""
    places = np.zeros(min(rows, FEW + 1), np.float32)
    snapshot = Snapshot.of(Points(places, places, places, places, places.astype(np.uint8)), 0, HOME)
    count(snapshot, (1, 1))
    find(snapshot)


def _cells(snapshot: Snapshot, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """The rows in view, and how many cells up and across each one lies."""
    x, y = snapshot.points.places(snapshot.blend, slice(snapshot.rows))
    left, bottom, across, up = snapshot.grid(shape)
    column, row = (x - left) * across, (y - bottom) * up
    rows = np.flatnonzero((column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0]))
    return rows, row[rows].astype(int), column[rows].astype(int)
