"""Thread pools, ways to cut work into parts, and limits on the threads of BLAS and OpenMP."""

import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
U = TypeVar("U")

BLOCK = 1 << 16  # values in an array that is to stay in a core's own cache
GOLDEN_RATIO = 0.6180339887498949  # the fractions of its multiples spread evenly between 0 and 1


def thread_pool(workers: int, prepare: Callable[[], object] | None = None) -> ThreadPoolExecutor:
    """Return a thread pool whose threads inherit the caller's scikit-learn configuration.

    Each new thread first calls `prepare`.
    """
    steps = [prepare] if prepare else []
    if "sklearn" in sys.modules:  # it is slow to import, and has no settings before that
        from sklearn import get_config, set_config

        steps.append(partial(set_config, **get_config()))

    def start() -> None:
        for step in steps:
            step()

    return ThreadPoolExecutor(workers, "permgl", start)


def ordered_map(
    work: Callable[[T], U],
    items: Iterable[T],
    workers: int,
    prepare: Callable[[], object] | None = None,
) -> Generator[U, None, None]:
    """Yield `work(item)` for each item, in order, as computed on several threads.

    It reads few items ahead, so memory is bounded and stops are quick. Each new thread first calls
    `prepare`.
    """
    if workers == 1:
        yield from map(work, items)
        return
    pool = thread_pool(workers, prepare)
    pending: deque[Future[U]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(count: int, size: int = BLOCK) -> list[slice]:
    """Cut `range(count)` into the fewest slices of at most `size`, as even as they can be."""
    parts = -(-count // max(1, size))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def evenly(count: int, wanted: int) -> np.ndarray:
    """Return at most `wanted` ascending positions spread evenly over `range(count)`, by cutting it
    into equal parts and taking one from each. The offset within a part varies, so that a table
    which repeats every few rows, as hourly data do, is sampled fairly.
    """
    wanted = min(count, wanted)
    starts = np.arange(wanted + 1) * count // max(1, wanted)
    offsets = np.arange(wanted) * GOLDEN_RATIO % 1
    return starts[:-1] + (offsets * np.diff(starts)).astype(np.intp)


def native_pools() -> Any:
    """Return threadpoolctl's controller of the BLAS and OpenMP libraries that are loaded."""
    return _native_pools(len(sys.modules))


@lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> Any:
    """Return threadpoolctl's controller of the loaded BLAS and OpenMP libraries. Finding them is
    slow, so it is cached until `modules_loaded`, the number of imported modules, changes.
    """
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_openmp() -> Any:
    """Stop OpenMP from starting threads for the calling thread, until the returned context ends."""
    return native_pools().select(user_api="openmp").limit(limits=1)


class _SharedSetting:
    """A context that applies a process-wide setting for as long as any thread is inside it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting = setting
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()


@contextmanager
def _kept_warning_filters() -> Iterator[None]:
    """Return a context that restores the warning filters at its end, and hides one false warning.

    scikit-learn's ensembles empty and refill the process's filters for every tree. On several
    threads they can lose the filters, and then complain that there are none.
    """
    with warnings.catch_warnings():
        show = warnings.showwarning

        def unless_spurious(message: Warning | str, *place: Any, **more: Any) -> None:
            if not str(message).startswith("`sklearn.utils.parallel.delayed` should be used"):
                show(message, *place, **more)

        warnings.showwarning = unless_spurious
        yield


single_blas = _SharedSetting(lambda: native_pools().limit(limits=1, user_api="blas"))
kept_warning_filters = _SharedSetting(_kept_warning_filters)


def models_on_threads(
    work: Callable[[T], U], items: Iterable[T], workers: int
) -> Generator[U, None, None]:
    """Yield `work(item)` for each item, in order, as computed on `workers` threads with BLAS and
    OpenMP limited to one thread each, so that models called by `work` do not overload the cores.
    """

    def alone(item: T) -> U:
        with single_openmp():
            return work(item)

    # The caller's limit is not held between items: several of these may be under way, and end in
    # any order. It is only put back, for those OpenMP libraries that have one for all threads.
    with single_blas, native_pools().select(user_api="openmp").limit():
        yield from ordered_map(work if workers > 1 else alone, items, workers, single_openmp)
