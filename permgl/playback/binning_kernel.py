"""The numba twin of `shaders/count.comp` and `find.comp`. Importing this loads numba."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import iadd
from typing import Any, TypeVar

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from permgl.playback.points import CHUNK, Snapshot
from permgl.support.kernels.compiling import entry, step

T = TypeVar("T")
_intrinsic: Any = numba.extending.intrinsic  # its annotation lacks the hidden first argument

BLOCK = 1024  # rows whose cells are worked out before any of them is counted
LINE = 16  # floats in a line of the processor's cache
MOST_THREADS = 8  # memory is the limit by then
ROWS_PER_THREAD = 1 << 20  # fewer would not pay for clearing and adding up another grid


def count(snapshot: Snapshot, shape: tuple[int, int]) -> np.ndarray:
    """As `binning.count`."""
    sides = (snapshot.points.classes, *shape, 4)

    def work(chunks: Iterator[tuple]) -> np.ndarray:
        counts = np.zeros(BLOCK + np.prod(sides), np.uint32)
        block = np.empty(BLOCK, np.uint32)
        for chunk in chunks:
            _count(*chunk, block, counts)
        return counts

    return reduce(iadd, _shared_out(work, snapshot, shape))[BLOCK:].reshape(sides)


def find(snapshot: Snapshot) -> np.ndarray:
    """As `binning.find`."""

    def work(chunks: Iterator[tuple]) -> list[np.ndarray]:
        block, found = np.empty(BLOCK, np.uint32), np.empty(CHUNK, np.int32)
        return [found[: _find(*chunk, block, found)].copy() for chunk in chunks]

    parts = _shared_out(work, snapshot, (1, 1))
    return np.sort(np.concatenate([rows for part in parts for rows in part]))


def _shared_out(
    work: Callable[[Iterator[tuple]], T], snapshot: Snapshot, shape: tuple[int, int]
) -> list[T]:
    """Run `work` on several threads. They draw on one queue, so a busy core holds nobody up."""
    common = (snapshot.points.arrays, np.float32(snapshot.blend), snapshot.grid(shape), shape)
    starts = range(0, snapshot.rows, CHUNK)
    chunks = iter([(*common, start, min(start + CHUNK, snapshot.rows)) for start in starts])
    threads = min(MOST_THREADS, os.cpu_count() or 1, snapshot.rows // ROWS_PER_THREAD)
    with ThreadPoolExecutor(MOST_THREADS, "permgl-count") as pool:
        others = [pool.submit(work, chunks) for _ in range(1, threads)]
        return [work(chunks), *(other.result() for other in others)]


@_intrinsic
def _prefetch(typing: Any, arrays: Any, row: Any) -> Any:
    """Have a row of each array fetched from memory meanwhile. One past their end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for array, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            data = context.make_array(array)(context, builder, value).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
            builder.call(prefetch, [address, int32(0), int32(3), int32(1)])  # to read, keep, data
        return context.get_dummy_value()

    return numba.void(arrays, numba.int64), generate


@step
def _locate(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: np.ndarray
) -> None:
    """Write each row's place in the flattened counts, which begin with BLOCK spare places.

    A row out of view gets a spare place, so that counting needs no branch. Each gets its own,
    since adding to one place again and again is slow. This loop becomes vector code.
    """
    from_x, from_y = arrays[0][start:stop], arrays[1][start:stop]
    to_x, to_y, state = arrays[2][start:stop], arrays[3][start:stop], arrays[4][start:stop]
    left, bottom, across, up = grid[0], grid[1], grid[2], grid[3]
    height, width = np.int32(shape[0]), np.int32(shape[1])
    zero, top, right = np.float32(0), np.float32(height), np.float32(width)
    for i in range(stop - start):
        column = (from_x[i] + (to_x[i] - from_x[i]) * blend - left) * across
        row = (from_y[i] + (to_y[i] - from_y[i]) * blend - bottom) * up
        inside = (column >= zero) & (column < right) & (row >= zero) & (row < top)
        line = np.uint32((state[i] >> 2) * height + np.int32(row))
        cell = np.uint32(line * width + np.int32(column))
        block[i] = np.uint32(BLOCK + 4 * cell + (state[i] & 3)) if inside else np.uint32(i)


@entry
def _count(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: Any, counts: Any
) -> None:
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        _locate(arrays, blend, grid, shape, first, last, block)
        block[last - first :] = 0  # a spare place
        for line in range(0, BLOCK, LINE):
            _prefetch(arrays, last + line)
            for i in range(LINE):
                counts[block[np.uint64(line + i)]] += 1


@entry
def _find(
    arrays: Any, blend: Any, grid: Any, shape: Any, start: int, stop: int, block: Any, found: Any
) -> int:
    total = 0
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        _locate(arrays, blend, grid, shape, first, last, block)
        for i in range(last - first):
            if block[i] >= BLOCK:
                found[total] = first + i
                total += 1
    return total
