"""Long work off the GUI thread. Only the newest request matters."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread
from time import monotonic
from typing import Any

from permgl.support.errors import PermglError
from permgl.support.progress import Cancelled, Progress

_SETTLING = 1.0  # seconds of progress, from which its pace is trusted


class Jobs:
    """Runs one job at a time. A new one cancels the last and starts as soon as that has stopped."""

    def __init__(self) -> None:
        self.stage, self.done = "", 0.0
        self._wanted: Future | None = None
        self._turn = Lock()
        self._first: tuple[float, float] | None = None  # when the stage first got on, and how far
        self._last = 0.0  # when it last did

    @property
    def busy(self) -> bool:
        """True until the answer has been taken."""
        return self._wanted is not None

    @property
    def seconds_left(self) -> float | None:
        """Of the present stage, once that has run long enough to tell."""
        first, done = self._first, self.done
        if not self.busy or first is None or self._last - first[0] < _SETTLING or done <= first[1]:
            return None
        whole = (1 - done) * (self._last - first[0]) / (done - first[1])
        return max(0.0, whole - (monotonic() - self._last))

    @property
    def status(self) -> str:
        """Such as "Scoring shuffles… 40%, about 20 s left"."""
        share, left = f" {self.done:.0%}" if self.done else "", self.seconds_left
        return f"{self.stage}…{share}{f', about {_duration(left)} left' if left else ''}"

    def submit(self, work: Callable[[Progress], Any]) -> None:
        future: Future = Future()
        self._wanted = future
        self.stage, self.done, self._first = "Starting", 0.0, None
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
            if stage != self.stage or done < self.done:
                self._first = None
            if done and (done > self.done or self._first is None):
                self._last = monotonic()
                self._first = self._first or (self._last, done)
            self.stage, self.done = stage, done

        with self._turn:
            try:
                progress("Starting", 0.0)
                future.set_result(work(progress))
            except Cancelled:
                pass
            except PermglError as error:
                future.set_exception(error)
            except BaseException as error:  # the window must outlive even a model's sys.exit
                if self._wanted is future:  # else it may only have met the program's end
                    logging.getLogger("permgl").exception("A background job failed")
                future.set_exception(PermglError(f"{type(error).__name__}: {error}"))


def _duration(seconds: float) -> str:
    """Rounded, so that it holds still long enough to be read."""
    if seconds < 90:
        return f"{math.ceil(seconds) if seconds < 10 else 5 * round(seconds / 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
