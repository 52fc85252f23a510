"""Fits several models at once, in a way that Ctrl-C or a progress callback can stop.

Python handles Ctrl-C only in the main thread, and only between its own instructions. A library's
fit may stay in compiled code for minutes, so it runs on a background thread while the calling
thread waits. A fit that never returns to Python until it ends is best run in a worker process,
which can be killed.
"""

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from permgl.support.parallel.executor import Executor
from permgl.support.parallel.processes import chosen_backend, through_joblib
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
    *,
    library_code: bool = False,
    isolate: bool = False,
) -> list[Any]:
    """Return `fit(task)` for each task, in order, from threads, processes or a Dask cluster.

    `thread_safe` says that several fits may run in one process at once, and `parallel` that one fit
    already uses every core. `library_code` says that a fit may at least run outside the calling
    thread, and `isolate` asks for worker processes. Whatever `progress` raises stops the fits.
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
                _end_if_stopped()

    # Workers are sent only the tasks' numbers. Dask would store a large argument on a single
    # worker, and lose it with that worker.
    call = partial(_fit_nth, fit, tasks)

    def fit_in_processes() -> None:
        # With one worker joblib would stay in this process, so it gets two, and one fit at a time.
        waves = [list(waiting)] if count > 1 else [[index] for index in waiting]
        for wave in waves:
            answers = through_joblib(call, iter(wave), max(2, count), None)
            for index, model in zip(wave, answers, strict=True):
                models[index] = model

    def fit_through_executor(after_each: Callable[[], None]) -> None:
        with Workers(count) as workers:
            executor = Executor(workers, thread_safe=False, parallel=parallel)
            for index, model in enumerate(executor.map(call, range(len(tasks)), len(tasks))):
                models[index] = model
                after_each()

    local = len(tasks) == 1 or chosen_backend() is None
    if local and isolate:
        _run_interruptibly(fit_in_processes, 1, report)
    elif local and thread_safe:
        with Workers(count), single_blas if one_core_each else nullcontext():
            _run_interruptibly(fit_waiting, count, report)
    elif local and library_code:
        _run_interruptibly(partial(fit_through_executor, _end_if_stopped), 1, report)
    else:
        fit_through_executor(report)
    return [models[index] for index in range(len(tasks))]


def _fit_nth(fit: Callable[[Any], Any], tasks: Sequence[Any], index: int) -> Any:
    return fit(tasks[index])


def _next_of(waiting: deque[int]) -> int | None:
    """Remove and return the first item of a queue that threads share, or None if it is empty."""
    try:
        return waiting.popleft()
    except IndexError:
        return None


class _FitThread(threading.Thread):
    """A thread that fits models in the background, and that another thread can interrupt.

    It is no daemon, because a program that ends while a fit is in compiled code may crash.
    """

    def __init__(
        self, work: Callable[[], None], ended: "SimpleQueue[BaseException | None]"
    ) -> None:
        """Prepare a thread that will call `work`, and then put the exception that it raised, or
        None, in the queue `ended`.
        """
        from sklearn import get_config

        super().__init__(name="permgl-fit")
        self.stopping = threading.Event()
        self.stops_itself = False  # whether the current fit watches `stopping`
        self._work = work
        self._ended = ended
        self._settings = get_config()  # scikit-learn keeps these for each thread
        self._lock = threading.Lock()
        self._working = False

    def run(self) -> None:
        from sklearn import set_config

        with suppress(KeyboardInterrupt):  # which may arrive just after the work has ended
            try:
                with self._lock:
                    self._working = True
                set_config(**self._settings)
                _end_if_stopped()
                self._work()
                self._ended.put(None)
            except BaseException as error:
                self._ended.put(error)
            finally:
                with self._lock:
                    self._working = False

    def stop(self) -> None:
        """Stop the work on this thread: set the event `stopping` and, unless the fit watches that
        itself, raise KeyboardInterrupt in the thread when it next runs Python code.
        """
        with self._lock:
            self.stopping.set()
            if self._working and not self.stops_itself:
                raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                raise_in(ctypes.c_ulong(self.ident or 0), ctypes.py_object(KeyboardInterrupt))


def stop_signal() -> threading.Event | None:
    """Return the event that tells the current fit to stop, or None outside a background fit.

    The caller promises to watch it, so the fit is not interrupted by an exception. This serves
    libraries that swallow exceptions in their callbacks.
    """
    thread = threading.current_thread()
    if not isinstance(thread, _FitThread):
        return None
    thread.stops_itself = True
    return thread.stopping


def _end_if_stopped() -> None:
    """Raise KeyboardInterrupt if the current background thread has been asked to stop."""
    thread = threading.current_thread()
    if isinstance(thread, _FitThread) and thread.stopping.is_set():
        raise KeyboardInterrupt


def _run_interruptibly(work: Callable[[], None], count: int, report: Callable[[], None]) -> None:
    """Run `work` on `count` threads, and call `report` regularly until all of them have ended.

    If this thread or one of them raises, the others are stopped.
    """
    ended: SimpleQueue[BaseException | None] = SimpleQueue()
    threads = [_FitThread(work, ended) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        running = count
        while running:
            try:
                error = ended.get(timeout=_PULSE_SECONDS)
            except Empty:
                report()
                continue
            if error is not None:
                raise error
            running -= 1
    finally:
        for thread in threads:
            thread.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in filter(_FitThread.is_alive, threads):
            thread.join(max(0.0, deadline - time.monotonic()))
