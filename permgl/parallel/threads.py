"""Threads for numpy work, and when a costly helper is worth starting."""

import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

from permgl.errors import PermglError

T = TypeVar("T")
U = TypeVar("U")

BLOCK = 1 << 16  # values in an array that is to stay in a core's own cache

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


def worker_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does, but None is every core unless `parallel_config` says."""
    from joblib.parallel import get_active_backend

    if n_jobs is None:
        n_jobs = get_active_backend()[1] or -1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise PermglError(
            f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs!r}."
        )
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def native_pools() -> Any:
    """The thread pools of the BLAS and OpenMP libraries that are loaded."""
    return _native_pools(len(sys.modules))


@lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> Any:
    """Finding them is slow, so it is redone only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS to one thread. That is the process's setting, so the last run out restores it."""
    with _blas_lock:
        _blas_limits.append(native_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


@contextmanager
def kept_warning_filters() -> Iterator[None]:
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


def ordered_map(work: Callable[[T], U], items: Iterable[T], workers: int) -> Iterator[U]:
    """`map` on threads. It reads few items ahead, so memory is bounded and stops are quick."""
    if workers == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers, thread_name_prefix="permgl")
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
    """At most `wanted` distinct positions, spread over `range(count)`."""
    wanted = min(count, wanted)
    return np.arange(wanted) * count // wanted


class Outlay:
    """A cost paid once per process, such as loading a compiler or starting worker processes.

    It is put off until the time it would have saved covers it, so a small job never pays it and a
    long session never loses more than the cost itself.
    """

    def __init__(self, seconds: float) -> None:
        self._cost = self._uncovered = seconds

    def renew(self) -> None:
        self._uncovered = self._cost

    def pays(self, seconds_saved: float) -> bool:
        self._uncovered -= seconds_saved
        return self._uncovered <= 0


NUMBA = Outlay(seconds=0.5)  # importing it, and loading kernels from its cache
