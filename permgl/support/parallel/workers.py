"""The threads of one run: how many there are, how they report progress, and when they stop."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from functools import cache
from typing import Any, Self, TypeVar
from weakref import WeakSet

import numpy as np

from permgl.support.errors import PermglError
from permgl.support.parallel.threads import kept_warning_filters, ordered_map, spans

T = TypeVar("T")
U = TypeVar("U")

_FEWEST_ROWS = 256  # that are worth handing to a thread


class Workers:
    """Spreads a run's work over threads. As a context, it stops all of them when the run ends.

    A notebook keeps an exception's traceback, and with it every generator that was under way. Those
    that hold threads or processes are therefore closed here, and not left to the garbage collector.
    """

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.count = worker_count(n_jobs)
        # Called often during slow work, if possible with the share that is done of the shuffles
        # being answered. Whatever it raises ends that work.
        self.pulse: Callable[..., None] = _nothing
        self._open: WeakSet[Generator[Any, None, None]] = WeakSet()

    def __enter__(self) -> Self:
        kept_warning_filters.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            for generator in list(self._open):
                generator.close()
        finally:
            self.pulse = _nothing  # it refers to the run, whose arrays can now be freed at once
            kept_warning_filters.__exit__()

    def own(self, generator: Generator[T, None, None]) -> Generator[T, None, None]:
        """Register a generator to be closed when the run ends, and return it."""
        self._open.add(generator)
        return generator

    def map(
        self, work: Callable[[T], U], items: Iterable[T], most: int | None = None
    ) -> Iterator[U]:
        """Yield `work(item)` for each item, in order, as computed on at most `most` threads."""
        if most is None and isinstance(items, Sized):
            most = len(items)
        threads = min(self.count, most or self.count)
        for answer in self.own(ordered_map(work, items, threads)):
            self.pulse()
            yield answer

    def chunks(self, rows: int, most: int, each: int = 1) -> list[slice]:
        """Return slices that cut `range(rows)` into chunks of at most `most` rows, and if there are
        enough rows at least `each` chunks for every thread.

        Every thread gets equally many, so that all finish together.
        """
        for_each_thread = max(each, math.ceil(rows / (most * self.count)))
        size = math.ceil(rows / (for_each_thread * self.count))
        return spans(rows, min(most, max(_FEWEST_ROWS, size)))

    def over_rows(self, work: Callable[[slice], Any], rows: int, most: int) -> None:
        """Call `work(chunk)` on the threads for slices of at most `most` rows that together cover
        `range(rows)`, and wait for all to end.
        """
        for _ in self.map(work, self.chunks(rows, most)):
            pass


def worker_count(n_jobs: int | None) -> int:
    """Return the number of workers that `n_jobs` asks for, where -1 is every core.

    Unlike in joblib, None is every core too, unless `joblib.parallel_config` sets a number.
    """
    if n_jobs is None:
        from joblib.parallel import get_active_backend

        n_jobs = get_active_backend()[1] or -1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise PermglError(
            f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs!r}."
        )
    if n_jobs > 0:
        return int(n_jobs)
    return max(1, _cores() + 1 + int(n_jobs))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _nothing(done: float = 0.0) -> None:
    pass
