"""Library-neutral descriptions of fitted models, such as a linear model's weights. From these, the
engine computes predictions for shuffled rows faster than the model itself would.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# From raw scores, (channels, trials, rows), to what one of the model's methods returns. A channel
# is one raw score of a row: there is one for each output or class, but only one for two classes.
Link = Callable[[np.ndarray], np.ndarray]

FIRST_WINS = -1.0  # a head's `doubt` where the model takes the largest of these very scores


class Unsupported(Exception):
    """Raised when a model cannot be evaluated exactly by a method faster than calling it.

    The message completes the sentence "It took no shortcut, as …".
    """


class Structure:
    """The base class of the library-neutral descriptions of a fitted model, such as its weights or
    trees, from which the engine computes predictions without calling it.
    """


@dataclass(frozen=True, eq=False)
class Head:
    """The functions and class threshold that turn a model's raw scores into the output of
    `predict`, `predict_proba` or `decision_function`.
    """

    links: Mapping[str, Link] = field(default_factory=dict)
    # A classifier with no link for "predict" picks its largest channel or, with only one, the
    # second class above this score.
    cut: float | None = None
    # A class that leads by no more than this may not be the model's choice, so the model is asked.
    # Below zero, a tie is known to go to the first class.
    doubt: float = 0.0


@dataclass(frozen=True, eq=False)
class Linear(Structure):
    """A linear model: a row's score for each output or class is intercept + weights · row."""

    weights: np.ndarray  # float64 (channels, columns)
    intercept: np.ndarray  # float64 (channels,)
    head: Head
    epsilon: float = float(np.finfo(float).eps)  # the relative rounding of the model's own sums


@dataclass(frozen=True, eq=False)
class RbfMachine(Structure):
    """A kernel machine with the RBF kernel.

    A row's raw score for each output is intercept + Σ weight · exp(−gamma ‖row − vector‖²).
    """

    vectors: np.ndarray  # float64 (vectors, columns)
    weights: np.ndarray  # float64 (channels, vectors)
    intercept: np.ndarray  # float64 (channels,)
    gamma: float
    head: Head


@dataclass(frozen=True, eq=False)
class Lookup:
    """A numeric feature that CatBoost derives from a combination of columns, such as a target
    statistic for a pair of categories, stored as a table from integer keys to values.

    A row's key is a sum with one term for each part of the combination. A part is the row's level
    in a categorical column, or else whether its number in a column exceeds a threshold.
    """

    columns: tuple[int, ...]  # of each part
    thresholds: tuple[float | None, ...]  # None for a categorical column
    terms: tuple[np.ndarray, ...]  # uint64: what each value of a part adds to the key, modulo 2**64
    keys: np.ndarray  # uint64 (entries,): distinct
    values: np.ndarray  # float32 (entries + 1,): the last is for any other key


@dataclass(frozen=True, eq=False)
class SymmetricTrees(Structure):
    """An ensemble of trees that each use one split for a whole level, as CatBoost's do.

    A tree's n-th split sets bit n of the number of the row's leaf, if the row's value as a float32
    is greater than the threshold. Each raw score of a row is scale · (its leaves' sum) + bias.
    """

    depths: np.ndarray  # (trees,)
    column: np.ndarray  # (splits,): the trees' splits, end to end
    threshold: np.ndarray  # (splits,)
    missing_right: np.ndarray  # bool (columns,): whether a missing value counts as greater
    leaves: np.ndarray  # float64 (channels, leaves)
    scale: float
    bias: np.ndarray  # (channels,)
    head: Head
    # For each categorical column, the level of each of the table's rows, counted from 0.
    codes: Mapping[int, np.ndarray] = field(default_factory=dict)
    lookups: Sequence[Lookup] = ()  # splits name these as the columns after the table's last


@dataclass(frozen=True, eq=False)
class Chain(Structure):
    """A pipeline split in two: `first` is the adapter of its first step, and `rest` that of all
    later steps as one model.
    """

    first: Any
    rest: Any


@dataclass(frozen=True, eq=False)
class Wrapper(Structure):
    """A model that passes its input table unchanged to some fitted member models and combines their
    predictions, such as a voting, stacking or calibrated one.
    """

    kind: str  # in a word, such as "voting"
    members: Sequence[Any]  # adapters
    # The adapter of a copy of the model in which these objects stand in for the members.
    with_members: Callable[[Sequence[Any]], Any]
    reads_table: bool = False  # whether it also looks at the table's values itself
