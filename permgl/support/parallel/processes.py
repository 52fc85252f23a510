"""Running calls in other processes: joblib's local workers, or those of a Dask cluster."""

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

_opened = threading.local()  # in a worker: the latest run's function, unpickled


class _Unopened(NamedTuple):
    """What a worker returns in place of an answer if it cannot import the model's classes."""

    reason: str


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Return a context in which fits, and a model's own predictions on shuffled rows, run on the
    Dask cluster at `address`.
    """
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
    """Return the joblib backend that is in force, or None if joblib is left at its default."""
    from joblib.parallel import get_active_backend

    # joblib follows a preference only where no backend is in force.
    for_processes, _ = get_active_backend(prefer="processes")
    for_threads, _ = get_active_backend(prefer="threads")
    return for_processes if type(for_processes) is type(for_threads) else None


def in_joblib_worker(backend: Any) -> bool:
    """Tell whether `backend`, the joblib backend in force, is the nested threading one that joblib
    sets inside its own workers, rather than one that the user chose.
    """
    return _shares_memory(backend) and bool(backend.nesting_level)


def _shares_memory(backend: Any) -> bool:
    return bool(getattr(backend, "supports_sharedmem", False))


def through_joblib(
    call: Callable[[Any], Any], tasks: Iterator[Any], n_jobs: int, backend: Any
) -> Generator[Any, None, None]:
    """Yield `call(task)` for each task, in order, as computed by the workers of a joblib backend.

    With `backend=None` they are local processes, and a call that cannot be sent to them runs here.
    With a backend that the user chose, such a call is an error.
    """
    import cloudpickle
    from joblib import effective_n_jobs
    from sklearn.utils.parallel import Parallel, delayed

    if hasattr(backend, "client"):
        n_jobs = -1
    with ExitStack() as stack:
        if _shares_memory(backend):
            run = delayed(call)
        else:
            try:
                pickled = cloudpickle.dumps(call)
            except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
                if backend is None:
                    yield from map(call, tasks)
                    return
                raise PermglError(
                    f"The model cannot be sent to other processes ({printable(error)}). "
                    "Run without a scheduler or joblib backend."
                ) from error
            handle = _share(pickled, backend, stack)
            run = partial(delayed(_open_and_run), uuid.uuid4().hex, handle)
            del pickled
        form = "generator" if getattr(backend, "supports_return_generator", True) else "list"
        parallel = stack.enter_context(Parallel(n_jobs, return_as=form, batch_size=1))
        at_once = _TASKS_AHEAD * effective_n_jobs(n_jobs)
        while some := list(islice(tasks, at_once)):
            for task, answer in zip(some, parallel(map(run, some)), strict=True):
                if not isinstance(answer, _Unopened):
                    yield answer
                elif backend is None:
                    yield call(task)
                else:
                    raise PermglError(
                        f"A worker could not open the model ({printable(answer.reason)}). Install "
                        "its libraries there, or run without a scheduler or joblib backend."
                    )


def _share(pickled: bytes, backend: Any, stack: ExitStack) -> Any:
    """Put the bytes `pickled` where the workers of the joblib `backend` can each fetch them once,
    and return what to send with every task: a Dask future, the path of a temporary file that lasts
    as long as `stack`, or else the bytes themselves.
    """
    if hasattr(backend, "client"):
        # Unlike scattered data, a task's result is made again if its worker is lost.
        return backend.client.submit(bytes, pickled, pure=False)
    if backend is not None and not type(backend).__module__.startswith("joblib."):
        return pickled  # its workers may not see this machine's files
    folder = stack.enter_context(TemporaryDirectory(prefix="permgl-"))
    path = Path(folder, "job")
    path.write_bytes(pickled)
    return path


def _open_and_run(token: str, handle: Any, task: Any) -> Any:
    """Return a pickled function's answer to `task` in a worker, or `_Unopened` if it cannot be
    imported. `handle` is the pickle's path, bytes or future, and is loaded only when `token`
    differs from this thread's last.
    """
    # Each of a worker's threads gets its own copy, as the model may not be safe to share.
    if getattr(_opened, "token", None) != token:
        if isinstance(handle, Path):
            pickled = handle.read_bytes()
        elif isinstance(handle, bytes):
            pickled = handle
        else:
            pickled = handle.result()  # joblib runs tasks here while a cluster has only one thread
        try:
            _opened.call = pickle.loads(pickled)
        except (ImportError, AttributeError) as error:
            return _Unopened(str(error))
        _opened.token = token
    return _opened.call(task)
