"""Runs long work off the GUI thread, where only the newest request matters."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock, Thread, get_ident
from typing import Any

from permgl.support.errors import PermglError
from permgl.support.progress import Cancelled, Progress, Stopwatch

Work = Callable[[Progress], Any]
Steps = Callable[[Progress], Iterable[Any]]  # work that yields better and better results


class _Job:
    """The state that a background thread shares with the GUI thread: its progress, the results not
    yet taken, any error, and whether it has ended.
    """

    def __init__(self) -> None:
        self.stopwatch = Stopwatch()
        self.results: deque[Any] = deque()
        self.failure: PermglError | None = None
        self.ended = False


class Jobs:
    """Runs functions on a background thread, one at a time, for a window that polls for their
    results. A new one cancels the last, and starts as soon as that has stopped.
    """

    def __init__(self) -> None:
        self._wanted: _Job | None = None
        self._running = Lock()

    @property
    def busy(self) -> bool:
        """Whether the work submitted last still runs, or has a result or an error that `take` has
        not yet handed over.
        """
        return self._wanted is not None

    @property
    def progress(self) -> Stopwatch:
        """The progress of the work submitted last: its stage, the fraction that is done, and the
        time left.
        """
        return Stopwatch() if self._wanted is None else self._wanted.stopwatch

    @property
    def status(self) -> str:
        """A line of text on the work submitted last, such as "Scoring shuffles… 40%, about 20 s
        left".
        """
        return str(self.progress)

    def submit(self, work: Work) -> None:
        """Cancel any earlier work, and call `work(progress)` on a background thread. `take` hands
        over what it returns.
        """
        self.submit_steps(lambda progress: [work(progress)])

    def submit_steps(self, steps: Steps) -> None:
        """Cancel any earlier work, and iterate over `steps(progress)` on a background thread.
        `take` hands over each result that it yields, such as a rough one and then an exact one.
        """
        self._wanted = _Job()
        # A daemon, so that a model stuck in one long prediction cannot keep the program open.
        Thread(target=self._run, args=(steps, self._wanted), name="permgl-job", daemon=True).start()

    def cancel(self) -> None:
        """Cancel the background work and drop its results. Its thread stops when it next reports
        progress.
        """
        self._wanted = None

    def wait(self, seconds: float) -> None:
        """Block until the background thread has finished, but for at most `seconds`. It lets
        cancelled work clean up.
        """
        if self._running.acquire(timeout=seconds):
            self._running.release()

    def take(self) -> Any:
        """Remove and return the next result of the work submitted last, or None if there is none
        yet.

        If the work has failed, this raises a `PermglError` once its earlier results are taken.
        """
        job = self._wanted
        if job is None:
            return None
        ended = job.ended  # read first, as the job may add its last result at any moment
        if job.results:
            result = job.results.popleft()
            if ended and not job.results and job.failure is None:
                self._wanted = None
            return result
        if ended:
            self._wanted = None
            if job.failure is not None:
                raise job.failure
        return None

    def _run(self, steps: Steps, job: _Job) -> None:
        def progress(stage: str, done: float) -> None:
            if self._wanted is not job:
                raise Cancelled
            job.stopwatch.update(stage, done)

        with self._running:
            try:
                progress("Starting", 0.0)
                for result in steps(progress):
                    job.results.append(result)
                    if self._wanted is not job:
                        break
            except Cancelled:
                pass
            except PermglError as error:
                job.failure = error
            except BaseException as error:  # the window must outlive even a model's sys.exit
                if self._wanted is job:  # otherwise it may only have met the program's end
                    logging.getLogger("permgl").exception("A background job failed")
                job.failure = PermglError(f"{type(error).__name__}: {error}")
            job.ended = True


class ModelLock:
    """Keeps two background threads from calling a model at once, since a user's model may not be
    thread-safe.

    The holder lets any waiting thread go first whenever it reports progress, so a short task need
    not wait for the end of a long run.
    """

    def __init__(self) -> None:
        self._calling = Lock()
        self._next = Lock()  # held by a job while it waits, which makes the jobs take turns

    @contextmanager
    def held(self, progress: Progress) -> Iterator[Progress]:
        """Hold the lock for a `with` block, and yield a wrapper of the `progress` callback. Each
        call of that lets any waiting thread use the model first.
        """
        holder = get_ident()

        def taking_turns(stage: str, done: float) -> None:
            progress(stage, done)
            if get_ident() == holder:
                self._calling.release()
                self._acquire()

        self._acquire()
        try:
            yield taking_turns
        finally:
            self._calling.release()

    def _acquire(self) -> None:
        with self._next:
            self._calling.acquire()
