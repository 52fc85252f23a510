"""Computes from a run's stored predictions how each row's loss changes when a feature is
shuffled.
"""

from typing import NamedTuple

import numpy as np

from permgl.analysis.intervals import Spread, Sums, spread_of
from permgl.metrics.base import RowMetric
from permgl.study.sampling import Design
from permgl.study.study import Study


class Changes(NamedTuple):
    """Each row's change in loss in each shuffle of one feature, weighted and scaled so that their
    overall mean is the feature's importance.
    """

    values: np.ndarray  # (K, m); their mean is the importance
    expected: np.ndarray  # (m,): the change at which a row has no influence on that mean

    def minus(self, other: "Changes") -> "Changes":
        """Return these loss changes minus `other`, row by row. Both must come from the same rows
        and the same shuffles, as when two models are compared.
        """
        return Changes(self.values - other.values, self.expected - other.expected)

    def spread(self, design: Design, donors: np.ndarray, bounded: bool = True) -> Spread:
        """Estimate the standard error and skew of a feature's importance, the mean of these changes
        in loss, for its confidence interval.

        `design` says which rows were scored and which depend on each other. `donors`, (shuffles,
        rows), are the rows that the shuffled values came from. Unless the loss is `bounded`, a
        heavy tail is allowed for.
        """
        sums = Sums(design, np.zeros(len(self.expected)), None, len(donors))
        sums.add(self.values, donors)
        return spread_of(sums, bounded, self.expected)


class RowChanges:
    """Computes how each row's loss changes in each shuffle of a feature, for one run and metric."""

    def __init__(self, study: Study, metric: RowMetric, ratio: bool = False) -> None:
        """Compute each row's unshuffled loss under `metric` from the run `study`. With `ratio`,
        later changes in loss are divided by the mean of these.
        """
        self._study = study
        self._metric = metric
        self._methods = {str(metric.method)}
        baseline = study.before(self._methods)
        metric.anchor(baseline)
        self._before = metric.evaluate(baseline)[1][0]
        self._weight = np.ones(len(self._before)) if metric.weight is None else metric.weight
        denominator = self._before if ratio else metric.scale_rows
        shares = self._weight if denominator is None else self._weight * denominator
        self._unit = float(shares.mean()) if ratio else metric.scale
        self._shares = shares / shares.mean()

    def of(self, feature: int) -> Changes:
        """Return each row's change in loss in each shuffle of the feature with index `feature`."""
        losses = self._metric.evaluate(self._study.after(feature, self._methods))[1]
        values = np.subtract(losses, self._before, dtype=np.float64)
        values *= self._weight / self._unit
        return Changes(values, values.mean() * self._shares)
