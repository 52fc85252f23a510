"""Fits several models at once, in a way that can be cancelled."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from permgl.support.parallel.executor import Executor
from permgl.support.parallel.processes import chosen_backend
from permgl.support.parallel.threads import single_blas, single_openmp, thread_pool
from permgl.support.parallel.workers import Workers

_PULSE_SECONDS = 0.1


def fit_each(
    fit: Callable[[Any], Any],
    tasks: Sequence[Any],
    n_jobs: int,
    progress: Callable[[float], None],
    thread_safe: bool,
    parallel: bool,
) -> list[Any]:
    """The model that `fit` makes for each task. `parallel` says that one fit uses every core."""
    progress(0.0)
    with Workers(1 if parallel else n_jobs) as workers:
        if thread_safe and (len(tasks) == 1 or chosen_backend() is None):
            count = min(workers.count, len(tasks))
            return _on_threads(fit, tasks, count, count > 1 or n_jobs == 1, progress)
        models, executor = [], Executor(workers, 0, False, parallel)
        for answer in executor.map(partial(_answer, fit), tasks, len(tasks)):
            models.append(answer["fitted"].model)
            progress(len(models) / len(tasks))
        return models


class _Fitted(NamedTuple):
    """A model as the answer to an `Executor`'s call, which wants to know its size."""

    model: Any
    nbytes: int = 0


def _answer(fit: Callable[[Any], Any], task: Any) -> dict[str, _Fitted]:
    return {"fitted": _Fitted(fit(task))}


def _on_threads(
    fit: Callable[[Any], Any],
    tasks: Sequence[Any],
    count: int,
    single: bool,
    progress: Callable[[float], None],
) -> list[Any]:
    """This thread only reports progress. If that raises, the fits are interrupted as by Ctrl-C.

    With `single`, a fit starts no threads of its own.
    """
    lock, stopped = threading.Lock(), threading.Event()
    fitting: set[int] = set()

    def work(task: Any) -> Any:
        try:
            with lock:
                if stopped.is_set():
                    return None
                fitting.add(threading.get_ident())
            with single_openmp() if single else nullcontext():
                return fit(task)
        finally:
            with lock:
                fitting.discard(threading.get_ident())

    with single_blas if single else nullcontext(), thread_pool(count) as pool:
        try:
            futures = [pool.submit(work, task) for task in tasks]
            while True:
                done, pending = wait(futures, _PULSE_SECONDS, FIRST_EXCEPTION)
                models = [future.result() for future in futures if future in done]
                if not pending:
                    return models
                progress(len(done) / len(tasks))
        finally:
            with lock:
                stopped.set()
                for thread in fitting:
                    _interrupt(thread)


def _interrupt(thread: int) -> None:
    """Raise KeyboardInterrupt in a thread when it next runs Python. A fit has no other way out."""
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    raise_in(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
