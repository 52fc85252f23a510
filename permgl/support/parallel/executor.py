"""Spreads calls of a model over threads, processes or a Dask cluster.

The choice rests on how long a call takes. It changes where the same calls run, and never a result.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from itertools import islice
from multiprocessing import active_children
from typing import Any

from permgl.support.parallel.processes import chosen_backend, through_joblib
from permgl.support.parallel.threads import models_on_threads, single_blas, single_openmp
from permgl.support.parallel.workers import Workers

Call = Callable[[Any], Mapping[str, Any]]  # from a task to some named arrays

_START_SECONDS = 1.5  # for starting worker processes
_LEAST_SECONDS = 0.02  # less work than this is not worth sharing out
_TASK_SECONDS = 0.002  # for sending a task to a process and its answer back
_BYTE_SECONDS = 4e-9  # for each byte of that answer
_SPIN_SECONDS = 0.1  # for which BLAS's threads stay busy after their last work
_LIGHT_CELLS = 1 << 23  # a larger table is not copied to processes if threads can share it


class Executor:
    """Runs the calls of one model by the quickest safe means."""

    _forgone = 0.0  # seconds that worker processes would have saved earlier runs

    def __init__(self, workers: Workers, cells: int, thread_safe: bool, parallel: bool) -> None:
        """`cells` is the table's size. `parallel` says that one call already uses every core."""
        self._workers, self._count = workers, 1 if thread_safe and parallel else workers.count
        self._thread_safe, self._light = thread_safe, cells < _LIGHT_CELLS
        self._seconds = self._spent = 0.0
        self._answer_bytes = 0

    def map(self, call: Call, tasks: Iterable[Any], count: int) -> Iterator[Any]:
        """The answers in order. `count` is about how many tasks there are."""
        for answer in self._workers.own(self._map(call, iter(tasks), count)):
            self._workers.pulse()
            yield answer

    def _map(self, call: Call, tasks: Iterator[Any], count: int) -> Generator[Any, None, None]:
        if count > 1 and (backend := chosen_backend()) is not None:
            yield from through_joblib(call, tasks, self._count, backend)
            return
        yield from self._timed(call, tasks)
        if self._count == 1 or count < 3 or self._seconds * count < _LEAST_SECONDS:
            yield from map(call, tasks)
        elif self._thread_safe:
            yield from self._on_threads_if_they_help(call, tasks, count - 1)
        else:
            yield from self._on_processes(call, tasks, count - 1)

    def _timed(self, call: Call, tasks: Iterator[Any]) -> list[Any]:
        """Run the next task here, and note how long it took and the CPU time that it spent."""
        some = list(islice(tasks, 1))
        started, spent = time.perf_counter(), time.process_time()
        answers = list(map(call, some))
        self._seconds = time.perf_counter() - started
        self._spent = time.process_time() - spent
        self._answer_bytes = sum(part.nbytes for answer in answers for part in answer.values())
        return answers

    def _on_threads_if_they_help(
        self, call: Call, tasks: Iterator[Any], count: int
    ) -> Iterator[Any]:
        workers, tried = self._count, 4 * self._count
        if count > 3 * tried and self._light:
            some = list(islice(tasks, tried))
            started, spent = time.perf_counter(), time.process_time()
            answers = list(models_on_threads(call, some, workers))
            here = (time.perf_counter() - started) / tried
            cpu = (time.process_time() - spent) / tried
            yield from answers
            # Threads that wait for the GIL leave cores idle.
            idle = cpu < 0.75 * workers * here
            if idle and self._processes_pay(here, min(cpu, here), workers, count - tried):
                yield from through_joblib(call, tasks, workers, None)
        yield from models_on_threads(call, tasks, workers)

    def _on_processes(self, call: Call, tasks: Iterator[Any], count: int) -> Iterator[Any]:
        here, workers = self._seconds, self._count
        if self._spent > 1.2 * here:
            # A worker has no BLAS threads. If the model still keeps cores busy, it needs fewer.
            with single_openmp(), single_blas:
                answers = self._timed(call, tasks)
            yield from answers
            here = min(here, self._seconds)  # other threads may have held the first call up
            cores = (self._spent - _SPIN_SECONDS * (workers - 1)) / self._seconds
            workers = max(1, round(workers / max(1.0, cores)))
        if self._processes_pay(here, self._seconds, workers, count):
            yield from through_joblib(call, tasks, workers, None)
        else:
            yield from map(call, tasks)

    def _processes_pay(self, here: float, there: float, workers: int, count: int) -> bool:
        """From the seconds that a task takes in this process and in a worker."""
        there += _TASK_SECONDS + _BYTE_SECONDS * self._answer_bytes
        running = any(child.name.startswith("Loky") for child in active_children())
        saved = count * (here - there / workers)
        if workers == 1 or saved <= 2 * _LEAST_SECONDS:
            return False
        # They stay for later runs, so several short runs repay starting them as one long run does.
        pays = running or Executor._forgone + saved > _START_SECONDS
        Executor._forgone = 0.0 if pays else Executor._forgone + saved
        return pays
