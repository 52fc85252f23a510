"""Defines `Schema`, which holds what a fitted model reveals of its training table, such as column
names and category levels.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from permgl.support.text.matching import is_missing, match_names

Task = Literal["classification", "regression"]
# What a model is for, where that is neither to predict the target's labels nor its amounts.
Purpose = Literal["ranker", "survival model", "clustering model", "outlier detector"]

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
    partial: bool = False  # training had other values too, which the model did not list

    @classmethod
    def of(cls, values: Sequence[Any], imputed: bool) -> "Levels":
        """Return the `Levels` of a categorical column, given the categories `values` that a fitted
        encoder lists for it. A missing value among them is no level, but shows that training had
        gaps.

        `imputed` says that an earlier step may have filled in such gaps, so that the list cannot
        rule them out.
        """
        blanks = [value for value in values if is_missing(value)]
        return cls(
            tuple(value for value in values if not is_missing(value)),
            blank=None if blanks and all(blank is None for blank in blanks) else np.nan,
            complete=not blanks and not imputed,
        )


@dataclass(eq=False)
class Schema:
    """A description of the table that a model expects, as far as the model reveals it.

    Columns are identified by their position among the model's.
    """

    names: tuple[str, ...] | None = None
    count: int | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    numbers: set[int] = field(default_factory=set)
    texts: dict[int, str] = field(default_factory=dict)  # free text, and what fills a gap
    # Categories that the model takes as text, and whose levels it does not reveal.
    unlisted: set[int] = field(default_factory=set)
    by_type: set[int] = field(default_factory=set)  # that a fit picks out by their category type
    unused: set[int] = field(default_factory=set)  # may be absent from the table
    # LightGBM's lists of levels, in column order, where it does not say which columns they are of.
    unplaced: list[Levels] = field(default_factory=list)
    # The columns that those may belong to, in that order, with their least and greatest codes.
    spans: dict[int, tuple[int, int]] = field(default_factory=dict)
    underscored: bool = False  # the model wrote the spaces in its names as underscores
    names_guessed: bool = False  # they come from an attribute that may list something else
    classes: np.ndarray | None = None
    task: Task | None = None
    notes: list[str] = field(default_factory=list)  # on how the model is called
    forgot_missing: bool = False  # it may have had a number for missing values, which is lost

    def for_columns(self, names: Sequence[str]) -> "Schema":
        """Return the schema to use with a table whose columns are `names`. That is `self`, unless
        the model's column names were only a guess and the table lacks some: then it is a copy
        without the names and their count.
        """
        if self.names_guessed and self.names and None in match_names(self.names, names):
            return replace(self, names=None, count=None)
        return self

    def note(self, origins: Iterable[int | None], levels: dict[int, Levels]) -> None:
        """Record which columns of the user's table a pipeline step or model takes as categories,
        and that it takes its other inputs as numbers.

        `levels` is {position among the step's inputs: training levels} for the categorical ones.
        `origins[i]` is the position in the user's table of the i-th input, or None if an earlier
        step computed it, in which case it is skipped.
        """
        for place, origin in enumerate(origins):
            if origin is not None and place in levels:
                self.levels.setdefault(origin, levels[place])
            elif origin is not None:
                self.numbers.add(origin)
