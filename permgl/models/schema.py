"""What a fitted model remembers of its training table: names, levels, and what were numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Task = Literal["classification", "regression"]

# For each column that a step sees, the model's input column that it holds, or None if derived.
Origins = list[int | None]


@dataclass(frozen=True, eq=False)
class Levels:
    """The values that one categorical column had in training."""

    values: tuple[Any, ...] | None  # None where the model did not keep them
    categorical: bool = False  # the model needs pandas' category type
    blank: Any = np.nan  # how the model spells a missing value
    complete: bool = False  # no value was missing in training
    certain: bool = True  # false behind a custom step, which may have changed the values


@dataclass(eq=False)
class Schema:
    """The table that a model expects. Columns are given by position; any may be unknown."""

    names: tuple[str, ...] | None = None
    count: int | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    numbers: set[int] = field(default_factory=set)
    texts: set[int] = field(default_factory=set)  # free text
    unused: set[int] = field(default_factory=set)  # may be absent from the table
    unplaced: list[Levels] = field(default_factory=list)  # in column order, of unknown columns
    underscored: bool = False  # the model wrote the spaces in its names as underscores
    classes: np.ndarray | None = None
    task: Task | None = None

    def note(self, origins: Iterable[int | None], levels: dict[int, Levels]) -> None:
        """Record that a step takes its columns as `levels`, by position, or else as numbers."""
        for place, origin in enumerate(origins):
            if origin is not None and place in levels:
                self.levels.setdefault(origin, levels[place])
            elif origin is not None:
                self.numbers.add(origin)
