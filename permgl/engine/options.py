"""How a permutation test is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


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
