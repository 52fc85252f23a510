"""Defines the options for computing a result from a run, and the keys of stored answers."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from permgl.options import Options


@dataclass(frozen=True, eq=False)
class Query:
    """The options, such as metric and rows, for computing a result from a run's stored predictions.
    Only `pairs` and `why` need the model.
    """

    metric: tuple[Any, ...] = ()  # scorers or their names; by default, those of the run
    ratio: bool = False
    by: tuple[str, ...] = ()  # the columns whose segments get importances of their own
    worst_rows: int = 0
    rows: np.ndarray | None = None  # only these positions in the study's table; None is all
    most: int | None = None  # use only about so many predictions, for a rough answer at once
    pairs: bool = False  # whether the pairs that interact are part of the result
    why: tuple[int, ...] = ()  # the rows to explain, as positions in the user's table

    @classmethod
    def of(cls, options: Options) -> "Query":
        """Return a `Query` with the matching fields copied from the user's options."""
        return cls(
            metric=options.metric,
            ratio=options.ratio,
            by=options.by,
            worst_rows=options.worst_rows,
            pairs=options.pairs,
            why=options.why,
        )


class Topic(Enum):
    """The kinds of result that a finished run can store, such as importances, effect curves and
    interacting pairs.
    """

    IMPORTANCES = "importances"  # the subject is whether ratios were asked for
    SEGMENTS = "segments"  # the subject is a column's name
    PERFORMANCE = "performance"  # the subject is a column's name, or None for all rows
    WORST_ROWS = "worst rows"  # the subject is how many rows each feature has listed
    OUTCOMES = "outcomes"  # which of the played rows are missed in each trial; it has no subject
    REGIONS = "regions"  # the subject is a feature's position
    EFFECT = "effect"  # the subject is a feature's position; it has no metric
    # These need the model, and have no metric.
    PAIRS = "pairs"  # it has no subject
    SURFACE = "surface"  # the subject is two features' positions, ascending
    EXPLANATION = "explanation"  # the subject is a row's position in the user's table


class Question(NamedTuple):
    """The key under which a finished run stores one result: its kind, its metric, and what it is
    about, such as a feature or a column.
    """

    topic: Topic
    metric: int | None  # a position among the study's metrics
    subject: Any = None
