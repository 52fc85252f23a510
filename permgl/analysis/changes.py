"""A feature's loss changes row by row, from a study, for questions that combine two sets."""

from typing import NamedTuple

import numpy as np

from permgl.analysis.intervals import Spread, Sums, spread_of
from permgl.metrics.base import RowMetric
from permgl.study.sampling import Design
from permgl.study.study import Study


class Changes(NamedTuple):
    """In the units of the importance, which is the mean of `values`."""

    values: np.ndarray  # (K, m)
    expected: np.ndarray  # (m,): as in `spread_of`

    def minus(self, other: "Changes") -> "Changes":
        return Changes(self.values - other.values, self.expected - other.expected)

    def spread(self, design: Design, donors: np.ndarray, bounded: bool = True) -> Spread:
        sums = Sums(design, np.zeros(len(self.expected)), None, len(donors))
        sums.add(self.values, donors)
        return spread_of(sums, bounded, self.expected)


class RowChanges:
    """One metric on one study."""

    def __init__(self, study: Study, metric: RowMetric, ratio: bool = False) -> None:
        self._study, self._metric, self._methods = study, metric, {str(metric.method)}
        baseline = study.before(self._methods)
        metric.anchor(baseline)
        self._before = metric.evaluate(baseline)[1][0]
        self._weight = np.ones(len(self._before)) if metric.weight is None else metric.weight
        denominator = self._before if ratio else metric.scale_rows
        shares = self._weight if denominator is None else self._weight * denominator
        self._unit = float(shares.mean()) if ratio else metric.scale
        self._shares = shares / shares.mean()

    def of(self, feature: int) -> Changes:
        losses = self._metric.evaluate(self._study.after(feature, self._methods))[1]
        values = np.subtract(losses, self._before, dtype=np.float64)
        values *= self._weight / self._unit
        return Changes(values, values.mean() * self._shares)
