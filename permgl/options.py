"""How a permutation test is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from permgl.errors import PermglError, printable
from permgl.limits import MAX_REPEATS, MAX_ROWS


@dataclass(frozen=True, eq=False)
class Options:
    """The choices of `permgl.explain` that do not concern reading the input."""

    metrics: tuple[Any, ...] = ()  # scorer names or callables; empty picks the default
    repeats: int = 10
    seed: int = 0
    groups: Mapping[str, Sequence[str]] | Literal["auto"] | None = None
    conditional: bool = False
    ratio: bool = False
    by: tuple[str, ...] = ()  # columns, or the target, whose levels get their own importances
    worst_rows: int = 0  # how many of the rows that each feature breaks most are kept
    sample_weight: Any = None
    max_rows: int | None = None
    n_jobs: int = -1

    def __post_init__(self) -> None:
        require_whole("repeats", self.repeats, 1, MAX_REPEATS)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        require_whole("worst_rows", self.worst_rows, 0, MAX_ROWS)
        if self.max_rows is not None:
            require_whole("max_rows", self.max_rows, 2, MAX_ROWS)
        if not _is_whole(self.n_jobs) or self.n_jobs == 0:
            raise _bad("n_jobs", "a number of workers, or -1 for every core", self.n_jobs)
        for name in ("conditional", "ratio"):
            if getattr(self, name) not in (True, False):
                raise _bad(name, "True or False", getattr(self, name))
        for metric in self.metrics:
            if not (isinstance(metric, str) or callable(metric)):
                raise _bad("metric", "a scorer's name or a callable(model, X, y)", metric)
        for name in self.by:
            if not isinstance(name, str):
                raise PermglError(
                    f"by takes a column's name or a list of names as str, not {type(name).__name__}"
                    ". To split by other values, add them to X as a column."
                )
        if not (self.groups is None or isinstance(self.groups, Mapping) or self.groups == "auto"):
            raise _bad("groups", '"auto" or a dict such as {"size": ["x", "y"]}', self.groups)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require_whole(name: str, value: Any, low: int, high: int) -> None:
    if not (_is_whole(value) and low <= value <= high):
        raise _bad(name, f"a whole number from {low:,} to {high:,}", value)


def _bad(name: str, wanted: str, value: Any) -> PermglError:
    return PermglError(f"{name} must be {wanted}, not {printable(repr(value))}.")
