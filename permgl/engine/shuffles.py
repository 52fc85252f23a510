"""The very rows and permutations that scikit-learn draws for a given `random_state`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from permgl.engine.workers import Outlay, gather
from permgl.progress import Progress, silent

NUMBA = Outlay(seconds=0.4)
_SECONDS_SAVED_PER_ROW = 1e-8
_LONGEST_PLAIN_SHUFFLE = 1 << 21  # numpy's holds the GIL throughout, which would stall a window


def stream(random_state: Any) -> np.random.RandomState:
    """scikit-learn draws one integer, and restarts from it for every column."""
    from sklearn.utils import check_random_state

    return np.random.RandomState(check_random_state(random_state).randint(2**31, dtype=np.int64))


def draw_rows(rng: np.random.RandomState, rows: int, wanted: int) -> np.ndarray:
    from sklearn.utils.random import sample_without_replacement

    return sample_without_replacement(rows, wanted, random_state=rng)


def draw_shuffles(
    rng: np.random.RandomState,
    rows: int,
    repeats: int,
    workers: int = 1,
    progress: Progress = silent,
) -> np.ndarray:
    """Donors, int32 (repeats, rows). This uses up `rng`.

    scikit-learn never resets its index vector, and applies it to the column as last shuffled.
    """
    donors = np.empty((repeats, rows), np.int32)
    compiled = rows > _LONGEST_PLAIN_SHUFFLE or NUMBA.pays(rows * repeats * _SECONDS_SAVED_PER_ROW)
    if compiled:
        orders = _compiled_orders(rng, rows, repeats, workers)
    else:
        orders = _plain_orders(rng, rows, repeats)
    for repeat, order in enumerate(orders):
        donors[repeat] = gather(donors[repeat - 1], order) if repeat else order
        progress("Shuffling", (repeat + 1) / repeats)
    return donors


def _plain_orders(rng: np.random.RandomState, rows: int, repeats: int) -> Iterator[np.ndarray]:
    order = np.arange(rows)
    for _ in range(repeats):
        rng.shuffle(order)
        yield order


def _compiled_orders(
    rng: np.random.RandomState, rows: int, repeats: int, workers: int
) -> Iterator[np.ndarray]:
    from permgl.engine import kernels

    order = np.arange(rows, dtype=np.int32)
    words = rng.randint(2**32, size=0, dtype=np.uint32)
    for _ in range(repeats):
        partners, top = np.empty(rows, np.int32), rows - 1
        while top > 0:
            if not len(words):
                words = rng.randint(2**32, size=1 << 16, dtype=np.uint32)
            top, used = kernels.pick_partners(words, partners, top)
            words = words[used:]
        kernels.swap_with_partners(order, partners)
        yield order
