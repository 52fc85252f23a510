"""The workers of one run."""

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
    """How many there are, how they report, and a context at whose end all of them have stopped.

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
        """See that a generator is closed by the end of the run."""
        self._open.add(generator)
        return generator

    def map(
        self, work: Callable[[T], U], items: Iterable[T], most: int | None = None
    ) -> Iterator[U]:
        """`map`, in order, on at most `most` threads."""
        most = most or (len(items) if isinstance(items, Sized) else None) or self.count
        for answer in self.own(ordered_map(work, items, min(self.count, most))):
            self.pulse()
            yield answer

    def chunks(self, rows: int, most: int, each: int = 1) -> list[slice]:
        """Slices of at most `most` rows, as many for every thread, and if possible `each`."""
        count = self.count * max(each, -(-rows // (most * self.count)))  # so that all end together
        return spans(rows, min(most, max(_FEWEST_ROWS, -(-rows // count))))

    def over_rows(self, work: Callable[[slice], Any], rows: int, most: int) -> None:
        """Do some work on every chunk of rows."""
        for _ in self.map(work, self.chunks(rows, most)):
            pass


def worker_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does, but None is every core unless `parallel_config` says."""
    if n_jobs is None:
        from joblib.parallel import get_active_backend

        n_jobs = get_active_backend()[1] or -1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise PermglError(
            f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs!r}."
        )
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _nothing(done: float = 0.0) -> None:
    pass
