"""Work in other processes: joblib's own, or those of a Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from permgl.support.errors import PermglError, printable

_TASKS_AHEAD = 64  # per worker; joblib would otherwise keep every answer not yet read
_CONNECT_SECONDS = 10

_opened = threading.local()  # in a worker: the latest run's job, unpacked


class _Unopened(NamedTuple):
    """A worker's answer when it cannot import the model's classes."""

    reason: str


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Within this block, generic trials and fits run on the Dask cluster at `address`."""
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


def through_joblib(
    job: Callable[[Any], Any], tasks: Iterator[Any], n_jobs: int, backend: Any
) -> Generator[Any, None, None]:
    """`backend` is None for joblib's default, which is local processes."""
    import cloudpickle
    from joblib import effective_n_jobs
    from sklearn.utils.parallel import Parallel, delayed

    n_jobs = -1 if hasattr(backend, "client") else n_jobs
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
            for task, answer in zip(some, parallel(map(run, some)), strict=True):
                if isinstance(answer, _Unopened) and backend is not None:
                    raise PermglError(
                        f"A worker could not open the model ({printable(answer.reason)}). Install "
                        "its libraries there, or run without a scheduler or joblib backend."
                    )
                yield job(task) if isinstance(answer, _Unopened) else answer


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
        try:
            _opened.job, _opened.token = pickle.loads(parcel), token
        except (ImportError, AttributeError) as error:
            return _Unopened(str(error))
    return _opened.job(task)
