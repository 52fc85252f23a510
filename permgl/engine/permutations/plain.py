"""Draws the same rows and permutations as scikit-learn does for a given `random_state`."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from permgl.support.kernels.loops import gather, twins
from permgl.support.parallel.threads import BLOCK
from permgl.support.progress import Progress, silent

_SHORT = 1 << 24  # donors, which take under a fifth of a second to draw


def stream(random_state: Any) -> np.random.RandomState:
    """Return the generator that scikit-learn's `permutation_importance` uses for each column.

    It draws one integer from `random_state`, and restarts from that seed for every column.
    """
    from sklearn.utils import check_random_state

    return np.random.RandomState(check_random_state(random_state).randint(2**31, dtype=np.int64))


def draw_rows(rng: np.random.RandomState, rows: int, wanted: int) -> np.ndarray:
    """Return the positions of `wanted` out of `rows` rows, drawn from `rng` without replacement as
    scikit-learn draws them for `max_samples`.
    """
    from sklearn.utils.random import sample_without_replacement

    return sample_without_replacement(rows, wanted, random_state=rng)


class Permutations:
    """Draws scikit-learn's permutation of the rows for each repeat into `donors`, int32 (repeats,
    rows). This uses up `rng`.

    A small array is drawn at once on another thread, so that scoring can begin before it is full. A
    large one is drawn by `wait`, which reports progress and so can be cancelled.
    """

    def __init__(
        self,
        rng: np.random.RandomState,
        rows: int,
        repeats: int,
        workers: int = 1,
        progress: Progress = silent,
        compiled: bool = False,
    ) -> None:
        self.donors = np.empty((repeats, rows), np.int32)
        self._progress = progress
        self._done = 0
        if rows >= BLOCK // 8 and compiled:
            self._steps = _draw_compiled(twins(), rng, self.donors, workers)
        else:
            self._steps = _draw_plain(rng, self.donors)
        if workers > 1 and BLOCK < self.donors.size <= _SHORT:
            pool = ThreadPoolExecutor(1, thread_name_prefix="permgl")
            ahead = [pool.submit(next, self._steps) for _ in range(repeats)]
            pool.shutdown(wait=False)
            self._steps = (step.result() for step in ahead)

    def wait(self, repeats: int | None = None) -> np.ndarray:
        """Wait until the first `repeats` permutations, or all, are drawn, and return the int32
        array (repeats, rows) that holds them.
        """
        while self._done < (repeats or len(self.donors)):
            self._done = next(self._steps)
            if self.donors.size > _SHORT:
                self._progress("Shuffling", self._done / len(self.donors))
        if self._done == len(self.donors):
            self._steps = iter(())  # which frees the index vector
        return self.donors


def _draw_plain(rng: np.random.RandomState, donors: np.ndarray) -> Iterator[int]:
    """Fill each row of `donors`, (repeats, rows), with a permutation drawn from `rng` by numpy, and
    after each yield how many are done.

    As in scikit-learn, the shuffles accumulate: each repeat shuffles the last one's indices again,
    and applies them to the last one's result.
    """
    shuffle: Any = rng.shuffle
    if donors.size > BLOCK and _modern_agrees():
        shuffle = _modern(rng).shuffle
    order = np.arange(donors.shape[1])
    latest = order.astype(np.int32)
    for repeat, row in enumerate(donors):
        shuffle(order)
        latest = latest.take(order, out=row, mode="clip")
        yield repeat + 1


def _modern(rng: np.random.RandomState) -> np.random.Generator:
    """Return a `Generator` that draws from the same random stream as `rng`. Its shuffle releases
    the GIL.
    """
    return np.random.Generator(rng._bit_generator)


@cache
def _modern_agrees() -> bool:
    """Return whether numpy's `Generator` shuffles exactly as `RandomState` does from the same
    stream, which numpy does not promise.
    """
    newer = _modern(np.random.RandomState(0))
    older = np.random.RandomState(0)
    return np.array_equal(newer.permutation(1000), older.permutation(1000))


def _draw_compiled(
    kernels: Any, rng: np.random.RandomState, donors: np.ndarray, workers: int
) -> Iterator[int]:
    """Fill each row of `donors`, (repeats, rows), with the permutation that scikit-learn would draw
    from `rng`, and after each yield how many are done. It uses the numba functions in the module
    `kernels`, on two threads if `workers` exceeds 1. Rows that are not done yet serve as working
    space.
    """
    state: Any = rng.get_state(legacy=False)["state"]
    twister = np.tile(state["key"], 2)
    used = state["pos"]
    words = np.zeros(len(state["key"]), np.uint32)
    words[used:] = rng.randint(2**32, size=len(words) - used, dtype=np.uint32)
    order = np.arange(donors.shape[1], dtype=np.int32)
    # The swaps run on a second thread, between the picks before them and the gather after them.
    ahead = 2 if workers > 1 else 0
    swaps: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, thread_name_prefix="permgl") as swapper:
        for repeat in range(-ahead, len(donors)):
            if repeat + ahead < len(donors):
                row = donors[repeat + ahead]
                used = kernels.pick_partners(twister, words, used, row)
                swaps.append(swapper.submit(kernels.swap_with_partners, order, row))
            if repeat >= 0:
                swaps.popleft().result()
                if repeat:
                    gather(donors[repeat - 1], donors[repeat], donors[repeat], compiled=True)
                yield repeat + 1
