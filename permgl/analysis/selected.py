"""Holds the outcome of a feature selection as plain values, and computes confidence intervals for
the scores of its models on held-out rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.analysis.intervals import spread_of_mean
from permgl.metrics.base import Metric, RowMetric
from permgl.models.responses import PREDICT

Interval = tuple[float, float]

NO_INTERVAL = (np.nan, np.nan)

_FEWEST_ROWS = 5  # independent ones, below which no interval is given


class ScoredSet(NamedTuple):
    """One set of columns that a feature selection tried: its size, and the held-out score of the
    model that was fitted on it, with 95% intervals.
    """

    columns: int  # how many
    score: float
    interval: Interval  # 95%, of the score
    difference_interval: Interval  # 95% and paired, of the score less that with all columns


class Loss(NamedTuple):
    """How much of the held-out score is lost by refitting without one of the kept features."""

    value: float
    interval: Interval  # 95% and paired


@dataclass(frozen=True, eq=False, kw_only=True)
class Selected:
    """The outcome of a feature selection, as plain values: the kept and dropped columns, their
    importances, and the held-out scores. It holds no model and none of the table's rows.
    """

    title: str
    features: tuple[str, ...]  # single columns, and groups that stay or go as one
    members: tuple[tuple[str, ...], ...]  # the columns of each feature
    importance: tuple[float, ...]  # of each feature, to the model with all columns
    is_kept: tuple[bool, ...]  # of each feature
    kept: tuple[str, ...]  # the columns, in the table's order
    dropped: tuple[str, ...]
    path: tuple[ScoredSet, ...]  # from all columns down
    metric: str
    metric_label: str
    constant: float  # the held-out score of a constant guess
    tolerance: float
    choosing_rows: int
    held_out_rows: int
    seed: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    losses: dict[str, Loss] | None = None  # by kept feature, once they have been worked out

    @property
    def full(self) -> ScoredSet:
        """The held-out score and its interval for the model that was fitted on all columns."""
        return self.path[0]

    @property
    def chosen(self) -> ScoredSet:
        """The held-out score and intervals of the model that was fitted on the kept columns."""
        return next(step for step in self.path if step.columns == len(self.kept))


@dataclass(frozen=True, eq=False)
class HeldOutScore:
    """One fitted model's score on held-out rows. It also has each row's loss, from which confidence
    intervals follow, if the metric is a mean over rows.
    """

    metric: Metric
    score: float
    row_losses: np.ndarray | None  # (rows,)
    units: np.ndarray | None  # (rows,)

    @cached_property
    def has_too_few_rows(self) -> bool:
        """Whether the score rests on fewer than five independent rows, too few for an interval.

        Dependent rows, such as one customer's, count as one. A metric that compares classes, such
        as ROC AUC, rests on the rows outside the commonest class.
        """
        truth = self.metric.truth
        units = np.arange(len(truth.y)) if self.units is None else self.units
        if self.metric.needs_contrast and truth.classes is not None:
            units = units[truth.codes != np.bincount(truth.codes).argmax()]
        return len(np.unique(units)) < _FEWEST_ROWS

    def interval(self) -> Interval:
        """Return the 95% confidence interval of the score, or two NaNs if there are no losses per
        row or too few rows.
        """
        if self.row_losses is None or self.has_too_few_rows:
            return NO_INTERVAL
        low, high = self._around(self.score, self.row_losses)
        best = self.metric.best
        return low, high if best is None else min(high, best)

    def interval_against(self, other: "HeldOutScore") -> Interval:
        """Return the paired 95% confidence interval of this score minus that of `other`, another
        model on the same rows. It is two NaNs if there are no losses per row or too few rows.
        """
        if self.row_losses is None or other.row_losses is None:
            return NO_INTERVAL
        if other is self:
            return 0.0, 0.0
        if self.has_too_few_rows:
            return NO_INTERVAL
        return self._around(self.score - other.score, self.row_losses - other.row_losses)

    def _around(self, estimate: float, losses: np.ndarray) -> Interval:
        """Return the 95% confidence interval of `estimate`, a score or a difference of two scores,
        from the variation of `losses`: each row's loss, or difference in loss.
        """
        metric = self.metric
        assert isinstance(metric, RowMetric)
        weight = np.ones(len(losses)) if metric.weight is None else metric.weight
        weighted = losses * weight / metric.scale
        # Under a skill score such as R², each row also has a share in the divisor.
        shares = weight if metric.scale_rows is None else weight * metric.scale_rows
        influence = weighted - weighted.mean() * shares / shares.mean()
        spread = spread_of_mean(influence, self.units, metric.bounded)
        above, below = spread.reach()
        # A sample may hold none of the few rows on which two models give different labels.
        least = 3 / len(losses) if metric.bounded and metric.method == PREDICT else 0.0
        return estimate - max(below, least), estimate + max(above, least)
