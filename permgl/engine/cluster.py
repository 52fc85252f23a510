"""Spreads calls of a model over threads, processes or a Dask cluster."""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from permgl.engine.workers import Outlay, native_pools, ordered_map, worker_count
from permgl.errors import PermglError, printable

PROCESSES = Outlay(seconds=1.0)
_LEAST_SECONDS = 0.02  # less work than this is not worth sharing out
_TASKS_AHEAD = 16  # per worker; joblib would otherwise keep every answer not yet read
_CONNECT_SECONDS = 10

_opened: dict[str, Callable[[Any], Any]] = {}  # in a worker: the latest run's job, unpacked


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Within this block, generic trials run on the Dask cluster whose scheduler is at `address`."""
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise PermglError("A scheduler needs Dask: pip install 'permgl[dask]'") from None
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


def spread(
    job: Callable[[Any], Any], tasks: Iterable[Any], count: int, workers: int, threadsafe: bool
) -> Iterator[Any]:
    """`map(job, tasks)`, by the quickest safe means. `count` is about how many tasks there are."""
    tasks = iter(tasks)
    if count > 1 and (backend := chosen_backend()) is not None:
        remote = hasattr(backend, "client")
        yield from _through_joblib(job, tasks, -1 if remote else workers, backend)
        return
    if workers == 1 or count == 1:
        yield from map(job, tasks)
        return
    first = list(islice(tasks, 1))
    with native_pools().limit(limits=1 if threadsafe else None):
        started, spent = time.perf_counter(), time.process_time()
        answers = list(map(job, first))
        seconds = time.perf_counter() - started
        # A model that keeps the cores busy by itself gains nothing from more workers.
        cores = (time.process_time() - spent) / seconds if seconds > _LEAST_SECONDS else 1
    yield from answers
    workers = max(1, round(workers / max(1.0, cores)))
    seconds *= count - 1
    if workers > 1 and seconds > _LEAST_SECONDS and threadsafe:
        yield from _on_threads(job, tasks, workers)
    elif (
        workers > 1 and seconds > 5 * _LEAST_SECONDS and PROCESSES.pays(seconds - seconds / workers)
    ):
        yield from _through_joblib(job, tasks, workers, None)
    else:
        yield from map(job, tasks)


def _on_threads(job: Callable[[Any], Any], tasks: Iterator[Any], workers: int) -> Iterator[Any]:
    from sklearn import config_context, get_config

    pools, config = native_pools(), get_config()

    def alone(task: Any) -> Any:
        # OpenMP's limit and scikit-learn's settings belong to a thread, BLAS's to the process.
        with pools.select(user_api="openmp").limit(limits=1), config_context(**config):
            return job(task)

    with pools.limit(limits=1, user_api="blas"):
        yield from ordered_map(alone, tasks, workers)


def _through_joblib(
    job: Callable[[Any], Any], tasks: Iterator[Any], n_jobs: int, backend: Any
) -> Iterator[Any]:
    import cloudpickle
    from joblib import effective_n_jobs
    from sklearn.utils.parallel import Parallel, delayed

    if getattr(backend, "supports_sharedmem", False):
        run = delayed(job)
        arguments: tuple[Any, ...] = ()
    else:
        try:
            # As an array, joblib shares it between local processes through one mapped file.
            parcel = np.frombuffer(cloudpickle.dumps(job), np.uint8)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            if backend is not None:
                raise PermglError(
                    f"The model cannot be sent to other processes ({printable(error)}). "
                    "Run without a scheduler or joblib backend."
                ) from error
            yield from map(job, tasks)
            return
        if hasattr(backend, "client"):
            # Unlike scattered data, a task's result is made again if its worker is lost.
            parcel = backend.client.submit(np.asarray, parcel, pure=False)
        run, arguments = delayed(_open_and_run), (uuid.uuid4().hex, parcel)
    wave = _TASKS_AHEAD * max(effective_n_jobs(n_jobs), worker_count(n_jobs))
    stream = "generator" if getattr(backend, "supports_return_generator", True) else "list"
    with Parallel(n_jobs, return_as=stream) as parallel:
        while some := list(islice(tasks, wave)):
            yield from parallel(run(*arguments, task) for task in some)


def _open_and_run(token: str, parcel: Any, task: Any) -> Any:
    # A job for each of a worker's threads, as the model may not be safe to share.
    key = f"{token} {threading.get_ident()}"
    if key not in _opened:
        for stale in [name for name in list(_opened) if not name.startswith(token)]:
            _opened.pop(stale, None)
        # joblib runs tasks here, not on the cluster, while that has only one thread.
        _opened[key] = pickle.loads((parcel.result() if hasattr(parcel, "result") else parcel).data)
    return _opened[key](task)
