"""The rule for where the calls of a model run: here, on threads, in processes or on a cluster.

1. A joblib backend that the caller has chosen, such as Dask, gets all calls.
2. Code that is known to be thread-safe runs on threads.
3. Other code runs on the calling thread, one call after another. The remaining calls move to worker
   processes only if they would take over a second, and if a call leaves the code's state unchanged.
   Such code answers the same wherever it runs, so the clock never changes a number.
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from permgl.support.parallel.processes import chosen_backend, in_joblib_worker, through_joblib
from permgl.support.parallel.threads import models_on_threads
from permgl.support.parallel.workers import Workers
from permgl.support.snapshot import StateSnapshot

Call = Callable[[Any], Any]  # from a task to its answer

_LEAST_SECONDS = 1.0  # of work that is worth starting worker processes for
_FEWEST_TASKS = 3  # that are worth sharing out
_TASK_SECONDS = 0.004  # a quicker call is not worth sending to another process
_BYTE_SECONDS = 8e-9  # the same for each byte of its answer


class Executor:
    """Runs a model's calls in the calling thread, on several threads or in other processes,
    according to what is safe for the model and worth the cost.
    """

    def __init__(
        self, workers: Workers, thread_safe: bool, parallel: bool, own_code: Sequence[Any] = ()
    ) -> None:
        """Prepare to run a model's calls on as many threads or processes as `workers` allows.

        `thread_safe` says that several calls may run at once in one process, and `parallel` that
        one call already uses every core. `own_code` holds the user's functions and objects that a
        call runs; if a call changes their state, the calls stay in this process.
        """
        self._workers = workers
        self._count = 1 if thread_safe and parallel else workers.count
        self._thread_safe = thread_safe
        self._own_code = own_code

    def map(self, call: Call, tasks: Iterable[Any], count: int) -> Iterator[Any]:
        """Yield `call(task)` for each of `tasks`, in order. `count` is about how many tasks there
        are, which decides whether sharing them out pays.
        """
        for answer in self._workers.own(self._map(call, iter(tasks), count)):
            self._workers.pulse()
            yield answer

    def _map(self, call: Call, tasks: Iterator[Any], count: int) -> Generator[Any, None, None]:
        backend = chosen_backend() if count > 1 else None
        if in_joblib_worker(backend) and not self._thread_safe:
            # Nobody chose this backend. It would share the model between threads.
            yield from map(call, tasks)
        elif backend is not None:
            yield from through_joblib(call, tasks, self._count, backend)
        elif self._count == 1 or count < _FEWEST_TASKS:
            yield from map(call, tasks)
        elif self._thread_safe:
            yield from models_on_threads(call, tasks, self._count)
        else:
            yield from self._here_or_in_processes(call, tasks, count)

    def _here_or_in_processes(self, call: Call, tasks: Iterator[Any], count: int) -> Iterator[Any]:
        """Yield `call(task)` for each of about `count` tasks, in order. They start on this thread,
        and the rest move to worker processes if they prove slow and a call leaves the state of the
        user's code unchanged.
        """
        is_slow = yield from _until_slow(call, tasks, count)
        if not is_slow:
            return
        if self._own_code:
            watched = list(islice(tasks, 1))
            before = [StateSnapshot(code) for code in self._own_code]
            answers = [call(task) for task in watched]
            keeps_state = not all(snapshot.is_current() for snapshot in before)
            yield from answers
            if keeps_state:
                yield from map(call, tasks)
                return
        yield from through_joblib(call, tasks, self._count, None)


def _until_slow(call: Call, tasks: Iterator[Any], count: int) -> Generator[Any, None, bool]:
    """Yield `call(task)` for each of about `count` tasks. Stop and return True once the pace shows
    that the rest are worth sending to other processes; return False if the tasks run out.
    """
    spent = 0.0
    for done, task in enumerate(tasks, 1):
        started = time.perf_counter()
        answer = call(task)
        spent += time.perf_counter() - started
        sending = _TASK_SECONDS + _BYTE_SECONDS * _array_bytes(answer)
        yield answer
        each = spent / done
        if each > sending and each * (count - done) > _LEAST_SECONDS:
            return True
    return False


def _array_bytes(answer: Any) -> int:
    """Return the total bytes of the numpy arrays among the values of `answer`, a task's result, or
    0 if that is not a dict.
    """
    if not isinstance(answer, dict):
        return 0
    return sum(part.nbytes for part in answer.values() if isinstance(part, np.ndarray))
