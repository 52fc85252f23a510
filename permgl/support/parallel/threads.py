"""Threads for numpy work, and the process-wide settings that they need."""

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


def thread_pool(workers: int, prepare: Callable[[], object] | None = None) -> ThreadPoolExecutor:
    """Threads with the caller's settings of scikit-learn, which keeps those for each thread."""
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
    """`map` on threads. It reads few items ahead, so memory is bounded and stops are quick.

    Each new thread first calls `prepare`.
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


def in_background(work: Callable[[], U]) -> Future[U]:
    """Start some brief work on a thread of its own, which ends with it."""
    pool = thread_pool(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


def spans(count: int, size: int = BLOCK) -> list[slice]:
    """Cut `range(count)` into the fewest slices of at most `size`, as even as they can be."""
    parts = -(-count // max(1, size))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def evenly(count: int, wanted: int) -> np.ndarray:
    """At most `wanted` distinct positions, spread over `range(count)`."""
    wanted = min(count, wanted)
    return np.arange(wanted) * count // wanted


def native_pools() -> Any:
    """The thread pools of the BLAS and OpenMP libraries that are loaded."""
    return _native_pools(len(sys.modules))


@lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> Any:
    """Finding them is slow, so it is redone only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_openmp() -> Any:
    """A context in which OpenMP starts no threads. The limit belongs to the calling thread."""
    return native_pools().select(user_api="openmp").limit(limits=1)


class _SharedSetting:
    """A setting of the whole process. The first run in makes it, and the last one out undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._stack = setting, ExitStack()
        self._lock, self._users = threading.Lock(), 0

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
    """scikit-learn's ensembles empty and refill the process's warning filters for every tree.

    On several threads they can lose the filters, and then complain that there are none.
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
    """`ordered_map` for work that calls models, which then start no threads themselves."""

    def alone(item: T) -> U:
        with single_openmp():
            return work(item)

    # The caller's limit is not held between items: several of these may be under way, and end in
    # any order. It is only put back, for those OpenMP libraries that have one for all threads.
    with single_blas, native_pools().select(user_api="openmp").limit():
        yield from ordered_map(work if workers > 1 else alone, items, workers, single_openmp)
