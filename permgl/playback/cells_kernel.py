"""Counts plotted points per grid cell, and finds the visible ones, with numba. It gives the same
answers as `shaders/count.comp` and `find.comp`. Importing this loads numba.

Rows are taken a block at a time. One loop, which becomes vector code, works out each row's cell;
a second adds to the counts. Threads count into grids of their own, which are summed at the end.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from permgl.playback.points import CHUNK, Moment
from permgl.support.kernels.compiling import entry, prefetch, step

T = TypeVar("T")

BLOCK = 1024  # rows whose cells are worked out before any of them is counted
LINE = 16  # floats in a line of the processor's cache
MOST_THREADS = 8  # memory is the limit by then
ROWS_PER_THREAD = 1 << 20  # fewer would not pay for clearing and adding up another grid


def count(moment: Moment, shape: tuple[int, int]) -> np.ndarray:
    """Count with numba the points of the animation snapshot `moment` in each cell of a grid of
    `shape` (height, width) over the visible area.

    Returns uint32 (classes, height, width, 4 outcomes: right, broken, fixed, still wrong).
    """
    sides = (moment.points.classes, *shape, 4)

    def work(chunks: Iterator[tuple]) -> np.ndarray:
        counts = np.zeros(BLOCK + np.prod(sides), np.uint32)
        block = np.empty(BLOCK, np.uint32)
        for chunk in chunks:
            _count(*chunk, block, counts)
        return counts

    total, *others = _on_threads(work, moment, shape)
    for counts in others:
        total += counts
    return total[BLOCK:].reshape(sides)


def find(moment: Moment) -> np.ndarray:
    """Return the ascending indices of the points that are visible in the animation snapshot
    `moment`.
    """

    def work(chunks: Iterator[tuple]) -> np.ndarray:
        block = np.empty(BLOCK, np.uint32)
        found = np.empty(CHUNK, np.int32)
        parts = [found[:0]]
        for chunk in chunks:
            length = _find(*chunk, block, found)
            parts.append(found[:length].copy())
        return np.concatenate(parts)

    return np.sort(np.concatenate(_on_threads(work, moment, (1, 1))))


def _on_threads(
    work: Callable[[Iterator[tuple]], T], moment: Moment, shape: tuple[int, int]
) -> list[T]:
    """Share the points of the animation snapshot `moment` among one or more threads, each of which
    calls `work(chunks)` once. Return the list of those calls' results.

    `chunks` is one iterator that all threads draw from. It yields (arrays, blend, grid, shape,
    start, stop), the arguments with which a numba kernel handles one range of points on a grid of
    `shape` (height, width).
    """
    common = (moment.points.arrays, np.float32(moment.blend), moment.grid(shape), shape)
    starts = range(0, moment.rows, CHUNK)
    chunks = iter([(*common, start, min(start + CHUNK, moment.rows)) for start in starts])
    threads = min(MOST_THREADS, os.cpu_count() or 1, moment.rows // ROWS_PER_THREAD)
    with ThreadPoolExecutor(MOST_THREADS, "permgl-count") as pool:
        others = [pool.submit(work, chunks) for _ in range(1, threads)]
        return [work(chunks), *(other.result() for other in others)]


@step
def _locate(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: np.ndarray
) -> None:
    """Write into `block`, for each point from `start` to `stop`, the index of the counter that it
    adds to in the flat array of counts by class, grid cell and outcome.

    `arrays` holds x and y before and after a shuffle, and the colour codes. Points lie a share
    `blend` of the way between. `grid` is (left, bottom, cells per x, cells per y), and `shape` is
    (height, width).

    The first BLOCK counters are dummies for points out of view, so that counting needs no branch.
    Each such point gets its own, since adding to one counter again and again is slow.
    """
    from_x = arrays[0][start:stop]
    from_y = arrays[1][start:stop]
    to_x = arrays[2][start:stop]
    to_y = arrays[3][start:stop]
    state = arrays[4][start:stop]
    left, bottom, x_scale, y_scale = grid
    height = np.int32(shape[0])
    width = np.int32(shape[1])
    zero = np.float32(0)
    top = np.float32(height)
    right = np.float32(width)
    for i in range(stop - start):
        across = (from_x[i] + (to_x[i] - from_x[i]) * blend - left) * x_scale
        up = (from_y[i] + (to_y[i] - from_y[i]) * blend - bottom) * y_scale
        inside = (across >= zero) & (across < right) & (up >= zero) & (up < top)
        line = np.uint32((state[i] >> 2) * height + np.int32(up))
        cell = np.uint32(line * width + np.int32(across))
        # Were `state` read inside the conditional, the loop would not become vector code on some
        # processors. Its branches would then make a zoomed view many times slower.
        index = np.uint32(BLOCK + 4 * cell + (state[i] & 3))
        block[i] = index if inside else np.uint32(i)


@entry
def _count(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: Any, counts: Any
) -> None:
    """Add 1 to the flat `counts` for each point from `start` to `stop`, at the index of its class,
    grid cell and outcome, while prefetching the next block of points.

    `arrays` holds x and y before and after a shuffle, and the colour codes. Points lie a share
    `blend` of the way between. `grid` is (left, bottom, cells per x, cells per y), `shape` is
    (height, width), and `block` is scratch space.
    """
    from_x, from_y, to_x, to_y, state = arrays
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        _locate(arrays, blend, grid, shape, first, last, block)
        block[last - first :] = 0  # a spare entry
        for line in range(0, BLOCK, LINE):
            prefetch(from_x, last + line)
            prefetch(from_y, last + line)
            prefetch(to_x, last + line)
            prefetch(to_y, last + line)
            prefetch(state, last + line)
            for i in range(LINE):
                counts[block[np.uint64(line + i)]] += 1


@entry
def _find(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: Any, found: Any
) -> int:
    """Write into `found` the indices of the points from `start` to `stop` that lie within the grid,
    and return how many there are.

    `arrays` holds x and y before and after a shuffle, and the colour codes. Points lie a share
    `blend` of the way between. `grid` is (left, bottom, cells per x, cells per y), `shape` is
    (height, width), and `block` is scratch space.
    """
    total = 0
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        _locate(arrays, blend, grid, shape, first, last, block)
        for i in range(last - first):
            if block[i] >= BLOCK:
                found[total] = first + i
                total += 1
    return total
