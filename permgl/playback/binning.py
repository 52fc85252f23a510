"""Counting every row's outcome in a grid. Only large tables load this module, and so numba."""

import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from permgl.playback.view import View

WORKERS = min(4, os.cpu_count() or 1)  # more gain nothing: each fills a grid of its own


def count(
    x: np.ndarray, y: np.ndarray, outcomes: np.ndarray, view: View, shape: tuple[int, int]
) -> np.ndarray:
    """Float32 (rows, columns, 4 outcomes), with the view's bottom in row 0."""
    grids = np.zeros((WORKERS, *shape, 4), np.uint32)
    parts = (np.array_split(values, WORKERS) for values in (x, y, outcomes))
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(_add, *parts, [np.array(view, float)] * WORKERS, grids))
    return grids.sum(axis=0, dtype=np.uint32).astype(np.float32)


@numba.njit(nogil=True, cache=True)
def _add(
    x: np.ndarray, y: np.ndarray, outcomes: np.ndarray, view: np.ndarray, grid: np.ndarray
) -> None:
    height, width = grid.shape[:2]
    left, bottom = view[0], view[2]
    across, up = width / (view[1] - left), height / (view[3] - bottom)
    cells = grid.reshape(-1)
    block = np.empty(1024, np.int32)
    for start in range(0, len(x), len(block)):
        xs, ys = x[start : start + len(block)], y[start : start + len(block)]
        fates = outcomes[start : start + len(block)]
        # Free of branches, this loop becomes vector code. Rows out of view get the cell −1.
        for i in range(len(xs)):
            column, row = (xs[i] - left) * across, (ys[i] - bottom) * up
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            cell = (np.int32(row) * width + np.int32(column)) * 4 + fates[i]
            block[i] = cell if inside else -1
        for i in range(len(xs)):
            if block[i] >= 0:
                cells[np.uint32(block[i])] += 1


def warm_up() -> None:
    """Compile or load the kernel now, rather than when a picture is waiting for it."""
    places = np.zeros(WORKERS, np.float32)
    count(places, places, places.astype(np.uint8), View(0, 1, 0, 1), (1, 1))
