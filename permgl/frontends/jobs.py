"""Long work off the GUI thread. Only the newest request matters."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any

from permgl.errors import PermglError
from permgl.progress import Cancelled, Progress


class Jobs:
    """Runs one job at a time. A new one cancels the last and starts as soon as that has stopped."""

    def __init__(self) -> None:
        self.stage, self.done = "", 0.0
        self._wanted: Future | None = None
        self._turn = Lock()

    @property
    def busy(self) -> bool:
        """True until the answer has been taken."""
        return self._wanted is not None

    def submit(self, work: Callable[[Progress], Any]) -> None:
        future: Future = Future()
        self._wanted = future
        self.stage, self.done = "Starting", 0.0
        # A daemon, so that a model stuck in one long prediction cannot keep the program open.
        Thread(target=self._run, args=(work, future), name="permgl-job", daemon=True).start()

    def cancel(self) -> None:
        self._wanted = None

    def wait(self, seconds: float) -> None:
        """Give a cancelled job time to clean up."""
        if self._turn.acquire(timeout=seconds):
            self._turn.release()

    def take(self) -> Any:
        """The newest job's answer, once; None while it runs. A failure is a PermglError."""
        if self._wanted is None or not self._wanted.done():
            return None
        future, self._wanted = self._wanted, None
        return future.result()

    def _run(self, work: Callable[[Progress], Any], future: Future) -> None:
        def progress(stage: str, done: float) -> None:
            if self._wanted is not future:
                raise Cancelled
            self.stage, self.done = stage, done

        with self._turn:
            try:
                progress("Starting", 0.0)
                future.set_result(work(progress))
            except Cancelled:
                pass
            except PermglError as error:
                future.set_exception(error)
            except Exception as error:  # whatever goes wrong, the window must outlive it
                logging.getLogger("permgl").exception("A background job failed")
                future.set_exception(PermglError(f"{type(error).__name__}: {error}"))
