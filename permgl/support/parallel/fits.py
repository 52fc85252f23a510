"""Fits several models at once, in a way that Ctrl-C or a progress callback can stop.

Python handles Ctrl-C only in the main thread, and only between its own instructions. A library's
fit may stay in compiled code for minutes, so it runs on a background thread while the calling
thread waits.
"""

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from permgl.support.parallel.executor import Executor
from permgl.support.parallel.processes import chosen_backend
from permgl.support.parallel.threads import single_blas, single_openmp
from permgl.support.parallel.workers import Workers, worker_count

_PULSE_SECONDS = 0.1  # between reports of progress
_STOP_SECONDS = 1.0  # that an interrupted fit gets to end in, before it is left to run out alone


def fit_each(
    fit: Callable[[Any], Any],
    tasks: Sequence[Any],
    n_jobs: int,
    progress: Callable[[float], None],
    thread_safe: bool,
    parallel: bool,
    library_code: bool = False,
) -> list[Any]:
    """Return `fit(task)` for each task, in order, from threads, processes or a Dask cluster.

    `thread_safe` says that several fits may run in one process at once, and `parallel` that one fit
    already uses every core. `library_code` says that a fit may at least run outside the calling
    thread. Whatever `progress` raises stops the fits.
    """
    progress(0.0)
    count = 1 if parallel else min(worker_count(n_jobs), len(tasks))
    models: dict[int, Any] = {}
    waiting = deque(range(len(tasks)))
    one_core_each = count > 1 or n_jobs == 1

    def report() -> None:
        progress(len(models) / len(tasks))

    def fit_waiting() -> None:
        with single_openmp() if one_core_each else nullcontext():
            while (index := _next_of(waiting)) is not None:
                models[index] = fit(tasks[index])

    def fit_through_executor(after_each: Callable[[], None]) -> None:
        # Workers are sent only the tasks' numbers. Dask would store a large argument on a single
        # worker, and lose it with that worker.
        call = partial(_fit_nth, fit, tasks)
        with Workers(count) as workers:
            executor = Executor(workers, 0, False, parallel)
            for index, answer in enumerate(executor.map(call, range(len(tasks)), len(tasks))):
                models[index] = answer["fitted"].model
                after_each()

    local = len(tasks) == 1 or chosen_backend() is None
    if local and thread_safe:
        with Workers(count), single_blas if one_core_each else nullcontext():
            try:
                _run_interruptibly(fit_waiting, count, report)
            finally:
                waiting.clear()
    elif local and library_code:
        _run_interruptibly(partial(fit_through_executor, lambda: None), 1, report)
    else:
        fit_through_executor(report)
    return [models[index] for index in range(len(tasks))]


class _Fitted(NamedTuple):
    """A model as the answer to an `Executor`'s call, which wants to know its size."""

    model: Any
    nbytes: int = 0


def _fit_nth(fit: Callable[[Any], Any], tasks: Sequence[Any], index: int) -> dict[str, _Fitted]:
    return {"fitted": _Fitted(fit(tasks[index]))}


def _next_of(waiting: deque[int]) -> int | None:
    """Remove and return the first item of a queue that threads share, or None if it is empty."""
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _run_interruptibly(work: Callable[[], None], count: int, report: Callable[[], None]) -> None:
    """Run `work` on `count` threads, and call `report` regularly until all of them have ended.

    If this thread or one of them raises, the others are interrupted. They are daemon threads, so a
    fit that never returns to Python holds up neither the caller nor the end of the program.
    """
    from sklearn import get_config, set_config

    settings = get_config()  # scikit-learn keeps these for each thread
    errors: list[BaseException] = []
    working: set[int] = set()
    lock = threading.Lock()
    ended = threading.Semaphore(0)

    def run() -> None:
        with suppress(KeyboardInterrupt):  # which may arrive just after the work has ended
            try:
                with lock:
                    working.add(threading.get_ident())
                set_config(**settings)
                work()
            except BaseException as error:
                errors.append(error)
            finally:
                with lock:
                    working.discard(threading.get_ident())
                ended.release()

    threads = [threading.Thread(target=run, name="permgl-fit", daemon=True) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            while not ended.acquire(timeout=_PULSE_SECONDS):
                report()
            if errors:
                raise errors[0]
    finally:
        with lock:
            for identifier in working:
                _interrupt(identifier)
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0.0, deadline - time.monotonic()))


def _interrupt(thread: int) -> None:
    """Raise KeyboardInterrupt in another thread, as soon as it next runs Python code."""
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    raise_in(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
