"""Holds the features' importances under one metric, with their intervals and verdicts, as plain
arrays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.metrics import change

# The four verdicts on a feature.
HELPS = "helps"
HARMS = "harms"
UNCLEAR = "unclear"
UNUSED = "unused"
VERDICTS = HELPS, HARMS, UNCLEAR, UNUSED

# Reports describe so many of the leading features.
MOST_EFFECTS = 100
MOST_REGIONS = 5

# A small table as plain columns, so that holding one does not load pandas.
Columns = Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importances:
    """The permutation importances of F features over K shuffles under one metric, with their
    confidence intervals, p-values and verdicts. Features are in the order of the model's columns.
    """

    metric: str  # the scorer's name, such as "r2"
    metric_label: str  # the same for people, such as "R²"
    rows: int  # how many rows the numbers come from
    baseline: float
    constant: float  # the score of a constant guess; NaN if the metric cannot score one
    best: float | None  # the metric's perfect score, if it is known
    ratio: bool
    drops: np.ndarray  # (F, K): baseline minus score, or with `ratio` loss over baseline loss
    folds: np.ndarray | None  # (F, folds): the importance in each, under cross-validation
    interval: np.ndarray  # (F, 2): 95%, for new data; NaN where withheld
    # (F, 2): how far another sample's importance may lie below and above, for comparisons. Unlike
    # `interval` it always allows for R²'s divisor, and is not made to agree with the verdict.
    reach: np.ndarray
    withheld: tuple[str, ...]  # (F,): why a feature has no interval, or empty
    verdicts: np.ndarray  # str (F,): each one of `VERDICTS`
    p_values: np.ndarray  # (F,): adjusted for the number of features; NaN in an old file
    sensitivity: np.ndarray  # (F,): the mean absolute change of the prediction; NaN if unknown
    doubts: tuple[str, ...]  # (F,): why a large importance could not be tested, or empty
    metric_notes: tuple[str, ...] = ()  # why this metric was chosen, or how it was computed

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def repeats(self) -> int:
        """The number of shuffles of each feature."""
        return int(self.drops.shape[1])

    @property
    def null(self) -> float:
        """The importance of a feature that the model ignores: 1 for loss ratios, else 0."""
        return float(self.ratio)

    @property
    def mean(self) -> np.ndarray:
        """Each feature's importance, which is the mean over its shuffles, (features,)."""
        return self.drops.mean(axis=1)

    @property
    def std(self) -> np.ndarray:
        """The standard deviation of each feature's importance over its shuffles, (features,), with
        scikit-learn's ddof of 0.
        """
        return self.drops.std(axis=1)

    @property
    def sem(self) -> np.ndarray:
        """The standard error of each feature's importance from the randomness of the shuffles
        alone, (features,). It is NaN with one shuffle.
        """
        return self.std / np.sqrt(self.repeats - 1 or np.nan)

    @property
    def matters(self) -> np.ndarray:
        """Whether shuffling each feature worsens the score significantly, bool (features,)."""
        return self.verdicts == HELPS

    @property
    def uncertain(self) -> np.ndarray:
        """Whether each feature's importance is large but could not be tested for significance, bool
        (features,). `doubts` gives the reasons.
        """
        return np.array(self.doubts) != ""

    @property
    def indistinct(self) -> np.ndarray:
        """A mask of the features with no evidence that they matter: unused, or not distinguishable
        from no effect. Those that are large but could not be tested are not among them.
        """
        return np.isin(self.verdicts, (UNCLEAR, UNUSED)) & ~self.uncertain

    @property
    def ranking(self) -> np.ndarray:
        """The features' indices, most important first. Ties keep their order."""
        return np.argsort(-self.mean, kind="stable")

    @property
    def leading(self) -> list[int]:
        """The indices of the features whose shuffling worsens the score significantly, most
        important first.
        """
        ranking = self.ranking
        return ranking[self.matters[ranking]].tolist()

    @property
    def used(self) -> list[int]:
        """The indices of the features whose shuffling changed any prediction, most important
        first.
        """
        ranking = self.ranking
        return ranking[self.verdicts[ranking] != UNUSED].tolist()

    @property
    def trial_scores(self) -> np.ndarray:
        """The model's score after each shuffle of each feature, (features, shuffles)."""
        if not self.ratio:
            return self.baseline - self.drops
        best = np.nan if self.best is None else self.best
        return best - (best - self.baseline) * self.drops

    @property
    def labelled(self) -> bool:
        """Whether the run had a target. Without one, an importance is how far predictions move."""
        return self.metric != change.NAME

    @property
    def measure(self) -> str:
        """Words for what these importances measure, such as "drop in R²" or "loss ratio (R²)"."""
        if self.ratio:
            return f"loss ratio ({self.metric_label})"
        if self.labelled:
            return f"drop in {self.metric_label}"
        return self.metric_label


def with_distinct_names(per_metric: Sequence[Importances]) -> list[Importances]:
    """Return the importances under several metrics, with a number added to any metric's name or
    label that repeats an earlier one: two called "score" become "score" and "score 2".
    """
    distinct: list[Importances] = []
    for number, each in enumerate(per_metric, 1):
        if any(each.metric == earlier.metric for earlier in distinct):
            each = replace(each, metric=f"{each.metric} {number}")
        if any(each.metric_label == earlier.metric_label for earlier in distinct):
            each = replace(each, metric_label=f"{each.metric_label} {number}")
        distinct.append(each)
    return distinct
