"""Spreads calls of a model over threads, processes or a Dask cluster."""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from multiprocessing import active_children
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from permgl.engine.calls import has_own_workers
from permgl.engine.evaluators.base import Responses
from permgl.errors import PermglError, printable
from permgl.parallel.threads import Outlay, native_pools, ordered_map, single_blas

Job = Callable[[Any], Responses]

PROCESSES = Outlay(seconds=1.5)
_LEAST_SECONDS = 0.02  # less work than this is not worth sharing out
_TASK_SECONDS = 0.002  # for sending a task to a process and its answer back
_BYTE_SECONDS = 4e-9  # for each byte of that answer
_SPIN_SECONDS = 0.1  # for which BLAS's threads stay busy after their last work
_TASKS_AHEAD = 64  # per worker; joblib would otherwise keep every answer not yet read
_LIGHT_CELLS = 1 << 23  # a larger table is not copied to processes if threads can share it
_CONNECT_SECONDS = 10

_opened = threading.local()  # in a worker: the latest run's job, unpacked


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Within this block, generic trials run on the Dask cluster whose scheduler is at `address`."""
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise PermglError('A scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise PermglError(
            f"No Dask scheduler answers at '{printable(address)}' ({printable(error)}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise PermglError(
                f"The Dask cluster has no workers. Start one: dask worker {printable(address)}"
            ) from None
        with parallel_config(backend="dask"):
            yield


def chosen_backend() -> Any:
    """The joblib backend that the caller picked, or None."""
    from joblib.parallel import get_active_backend

    # A preference is followed only where nothing was picked.
    backend, other = (get_active_backend(prefer=kind)[0] for kind in ("processes", "threads"))
    return backend if type(backend) is type(other) else None


class Crew:
    """Runs the calls of one model by the quickest safe means, judged by how long one call takes."""

    def __init__(self, model: Any, cells: int, workers: int, stock: bool) -> None:
        """`stock` says that no code of the user's runs, so that threads may share the model."""
        self._stock, self._light = stock, cells < _LIGHT_CELLS
        self._workers = 1 if stock and has_own_workers(model) else workers
        self.seconds = self._spent = 0.0
        self._answer_bytes = 0

    def _timed(self, job: Job, tasks: Iterator[Any]) -> list[Any]:
        """Run the next task here, and note how long it took and the CPU time that it spent."""
        started, spent = time.perf_counter(), time.process_time()
        answers = list(map(job, islice(tasks, 1)))
        self.seconds = time.perf_counter() - started
        self._spent = time.process_time() - spent
        self._answer_bytes = sum(part.nbytes for answer in answers for part in answer.values())
        return answers

    def map(self, job: Job, tasks: Iterable[Any], count: int) -> Iterator[Any]:
        """`count` is about how many tasks there are."""
        tasks = iter(tasks)
        if count > 1 and (backend := chosen_backend()) is not None:
            n_jobs = -1 if hasattr(backend, "client") else self._workers
            yield from _through_joblib(job, tasks, n_jobs, backend)
            return
        if not self.seconds:
            yield from self._timed(job, tasks)
            count -= 1
        if self._workers == 1 or count < 2 or self.seconds * count < _LEAST_SECONDS:
            yield from map(job, tasks)
        elif self._stock:
            yield from self._on_threads_if_they_help(job, tasks, count)
        else:
            yield from self._on_processes(job, tasks, count)

    def _on_threads_if_they_help(self, job: Job, tasks: Iterator[Any], count: int) -> Iterator[Any]:
        workers, tried = self._workers, 4 * self._workers
        if count > 3 * tried and self._light:
            some = list(islice(tasks, tried))
            started, spent = time.perf_counter(), time.process_time()
            answers = list(_on_threads(job, iter(some), workers))
            here, cpu = (
                (time.perf_counter() - started) / tried,
                (time.process_time() - spent) / tried,
            )
            yield from answers
            # Threads that wait for the GIL leave cores idle.
            if cpu < 0.75 * workers * here and self._processes_pay(
                here, min(cpu, here), workers, count - tried
            ):
                yield from _through_joblib(job, tasks, workers, None)
        yield from _on_threads(job, tasks, workers)

    def _on_processes(self, job: Job, tasks: Iterator[Any], count: int) -> Iterator[Any]:
        yield from self._timed(job, tasks)
        here, workers = self.seconds, self._workers
        if self._spent > 1.2 * here:
            # A worker has no BLAS threads. If the model still keeps cores busy, it needs fewer.
            with _single_openmp(), single_blas():
                answers = self._timed(job, tasks)
            yield from answers
            cores = (self._spent - _SPIN_SECONDS * (workers - 1)) / self.seconds
            workers = max(1, round(workers / max(1.0, cores)))
        if self._processes_pay(here, self.seconds, workers, count):
            yield from _through_joblib(job, tasks, workers, None)
        else:
            yield from map(job, tasks)

    def _processes_pay(self, here: float, there: float, workers: int, count: int) -> bool:
        """From the seconds that a task takes in this process and in a worker."""
        there += _TASK_SECONDS + _BYTE_SECONDS * self._answer_bytes
        saved = count * (here - there / workers) - 2 * _LEAST_SECONDS
        running = any(child.name.startswith("Loky") for child in active_children())
        if workers == 1 or saved <= 0 or not (running or PROCESSES.pays(saved)):
            return False
        PROCESSES.renew()  # joblib stops its workers when they have been idle for a while
        return True


def _single_openmp() -> Any:
    return native_pools().select(user_api="openmp").limit(limits=1)


def _on_threads(job: Job, tasks: Iterator[Any], workers: int) -> Iterator[Any]:
    from sklearn import config_context, get_config

    config = get_config()

    def alone(task: Any) -> Any:
        # OpenMP's limit and scikit-learn's settings belong to a thread, BLAS's to the process.
        with _single_openmp(), config_context(**config):
            return job(task)

    with single_blas():
        yield from ordered_map(alone, tasks, workers)


def _through_joblib(job: Job, tasks: Iterator[Any], n_jobs: int, backend: Any) -> Iterator[Any]:
    """`backend` is None for joblib's default, which is local processes."""
    import cloudpickle
    from joblib import effective_n_jobs
    from sklearn.utils.parallel import Parallel, delayed

    with ExitStack() as stack:
        if not getattr(backend, "supports_sharedmem", False):
            try:
                pickled = cloudpickle.dumps(job)
            except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
                if backend is None:
                    yield from map(job, tasks)
                    return
                raise PermglError(
                    f"The model cannot be sent to other processes ({printable(error)}). "
                    "Run without a scheduler or joblib backend."
                ) from error
            run = partial(
                delayed(_open_and_run), uuid.uuid4().hex, _parcel(pickled, backend, stack)
            )
            del pickled
        else:
            run = delayed(job)
        form = "generator" if getattr(backend, "supports_return_generator", True) else "list"
        parallel = stack.enter_context(Parallel(n_jobs, return_as=form, batch_size=1))
        wave = _TASKS_AHEAD * effective_n_jobs(n_jobs)
        while some := list(islice(tasks, wave)):
            yield from parallel(map(run, some))


def _parcel(pickled: bytes, backend: Any, stack: ExitStack) -> Any:
    """A small stand-in for the model and the table, which each worker then fetches only once."""
    if hasattr(backend, "client"):
        # Unlike scattered data, a task's result is made again if its worker is lost.
        return backend.client.submit(bytes, pickled, pure=False)
    if backend is not None and not type(backend).__module__.startswith("joblib."):
        return pickled  # its workers may not see this machine's files
    path = Path(stack.enter_context(TemporaryDirectory(prefix="permgl-")), "job")
    path.write_bytes(pickled)
    return path


def _open_and_run(token: str, parcel: Any, task: Any) -> Any:
    # A job for each of a worker's threads, as the model may not be safe to share.
    if getattr(_opened, "token", None) != token:
        if isinstance(parcel, Path):
            parcel = parcel.read_bytes()
        elif not isinstance(parcel, bytes):
            parcel = parcel.result()  # joblib runs tasks here while a cluster has only one thread
        _opened.job, _opened.token = pickle.loads(parcel), token
    return _opened.job(task)
