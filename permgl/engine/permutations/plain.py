"""The very rows and permutations that scikit-learn draws for a given `random_state`."""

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
    """scikit-learn draws one integer, and restarts from it for every column."""
    from sklearn.utils import check_random_state

    return np.random.RandomState(check_random_state(random_state).randint(2**31, dtype=np.int64))


def draw_rows(rng: np.random.RandomState, rows: int, wanted: int) -> np.ndarray:
    from sklearn.utils.random import sample_without_replacement

    return sample_without_replacement(rows, wanted, random_state=rng)


class Permutations:
    """The donors, int32 (repeats, rows). Drawing them uses up `rng`.

    A short job is drawn at once on another thread, so that its first trials need not wait for the
    last. A long one is drawn when first needed, by the caller, who can then be told and can stop.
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
        self._progress, self._done = progress, 0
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
        """The donors, of which the first `repeats`, or all, are now drawn."""
        while self._done < (repeats or len(self.donors)):
            self._done = next(self._steps)
            if self.donors.size > _SHORT:
                self._progress("Shuffling", self._done / len(self.donors))
        return self.donors


def _draw_plain(rng: np.random.RandomState, donors: np.ndarray) -> Iterator[int]:
    """Yields how many are done.

    scikit-learn never resets its index vector, and applies it to the column as last shuffled.
    """
    shuffle = _modern(rng).shuffle if donors.size > BLOCK and _modern_agrees() else rng.shuffle
    order = np.arange(donors.shape[1])
    latest = order.astype(np.int32)
    for repeat, row in enumerate(donors):
        shuffle(order)
        latest = latest.take(order, out=row, mode="clip")
        yield repeat + 1


def _modern(rng: np.random.RandomState) -> np.random.Generator:
    """The same stream behind numpy's newer interface, whose shuffle releases the GIL."""
    return np.random.Generator(rng._bit_generator)


@cache
def _modern_agrees() -> bool:
    """It does today, but numpy promises never to change only the older one."""
    one, other = np.random.RandomState(0), np.random.RandomState(0)
    return np.array_equal(_modern(one).permutation(1000), other.permutation(1000))


def _draw_compiled(
    kernels: Any, rng: np.random.RandomState, donors: np.ndarray, workers: int
) -> Iterator[int]:
    """Each row of `donors` holds in turn the partners, the index vector and the donors."""
    state: Any = rng.get_state(legacy=False)["state"]
    twister, used = np.tile(state["key"], 2), state["pos"]
    words = np.zeros(len(state["key"]), np.uint32)
    words[used:] = rng.randint(2**32, size=len(words) - used, dtype=np.uint32)
    order = np.arange(donors.shape[1], dtype=np.int32)
    # The swaps run on a second thread, between the picks before them and the gather after them.
    ahead, swaps = (2 if workers > 1 else 0), deque[Future[None]]()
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
