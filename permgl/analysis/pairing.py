"""Matches up two runs on the same rows, such as two models on one test set, so that differences
between them can be tested row by row, as in a paired t test.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.intervals import Spread
from permgl.metrics import registry
from permgl.metrics.base import RowMetric
from permgl.study.study import Study
from permgl.tables import Column

_MOST_SORTED_STEPS = 32  # changes of the target from row to row, in a table sorted by class
_MOST_COLUMNS = 50  # that are read to tell whether two tables hold the same rows


class PairedStudies:
    """Two runs on the same rows, for paired tests of their differences. `studies` holds both, cut
    down to the rows for which both stored predictions.

    `metrics` holds each one's metric, or is None unless both give every row a loss.
    """

    def __init__(self, studies: list[Study], first: Evaluation, later: Evaluation) -> None:
        self.studies = studies
        self.kept_share = len(studies[1].recipients) / later.rows
        self._ratio = first.ratio
        # Rows that depend on each other do so for both results, even if only one run knew of it.
        self._side = int(studies[1].rows.units is not None or studies[0].rows.units is None)
        self.design = studies[self._side].design
        one = _row_metric(studies[0], first)
        other = _row_metric(studies[1], later)
        self.metrics = None if one is None or other is None else (one, other)
        self._same_donors: dict[tuple[int, int], bool] = {}

    @classmethod
    def of(cls, first: Evaluation, later: Evaluation) -> "PairedStudies | None":
        """Match the rows of the runs behind two results, or return None if they scored different
        rows or no longer hold them.
        """
        one = first.study
        other = later.study
        if not (isinstance(one, Study) and isinstance(other, Study)):
            return None
        if (first.rows, one.scored) != (later.rows, other.scored):
            return None
        ours = one.rows.ids(one.recipients)
        theirs = other.rows.ids(other.recipients)
        studies = [one, other]
        if not np.array_equal(ours, theirs):  # the smaller sample lies within the larger one
            weight = min(studies, key=lambda study: len(study.recipients)).sample_weight
            one = one.take(np.flatnonzero(np.isin(ours, theirs)))
            other = other.take(np.flatnonzero(np.isin(theirs, ours)))
            shared = one.rows.ids(one.recipients)
            if len(shared) != min(len(ours), len(theirs)):
                return None
            if not np.array_equal(shared, other.rows.ids(other.recipients)):  # as in other folds
                return None
            studies = [replace(study, sample_weight=weight) for study in (one, other)]
        return cls(studies, first, later) if _same_rows(*studies) else None

    def spread(self, place: int, index: int) -> Spread | None:
        """Return the sampling distribution of the difference in a feature's importance between the
        two runs, or None if they shuffled it differently or the metric gives the rows no losses.

        `place` is the feature's index in the first run, and `index` that in the later one.
        """
        if self.metrics is None or not self._have_same_donors(place, index):
            return None
        first, later = self.studies
        donors = first.swaps.donors_of(place), later.swaps.donors_of(index)
        changes = self._changes[1].of(index).minus(self._changes[0].of(place))
        spread = changes.spread(self.design, donors[self._side], self.metrics[0].bounded)
        variance = max(first.allowances[place].variance, later.allowances[index].variance)
        return spread.widened(variance * self.kept_share)

    @cached_property
    def _changes(self) -> list[RowChanges]:
        """For each of the two runs, the object that computes each row's change in loss when a
        feature is shuffled.
        """
        assert self.metrics is not None
        sides = zip(self.studies, self.metrics, strict=True)
        return [RowChanges(study, metric, self._ratio) for study, metric in sides]

    def _have_same_donors(self, place: int, index: int) -> bool:
        """Decide whether the feature at position `place` in the first run, and `index` in the
        later, took its shuffled values from the same rows in both.
        """
        first, later = self.studies
        # Plain shuffles share one set of donors, which is compared only once.
        key = min(place, len(first.swaps.donors) - 1), min(index, len(later.swaps.donors) - 1)
        if key not in self._same_donors:
            ours = first.rows.ids(first.swaps.donors_of(place))
            theirs = later.rows.ids(later.swaps.donors_of(index))
            self._same_donors[key] = np.array_equal(ours, theirs)
        return self._same_donors[key]


def _row_metric(study: Study, result: Evaluation) -> RowMetric | None:
    """Build the metric of `result` for the rows that have predictions in `study`, or return None if
    it is not a mean of per-row values, as the median error is not.
    """
    metric = None
    if study.folds:
        metric = registry.over_folds(result.scorer, study.truth, study.folds)
    if metric is None:
        metric = registry.build(result.scorer, study.truth)
    return metric if isinstance(metric, RowMetric) else None


def _same_rows(one: Study, other: Study) -> bool:
    """Decide whether two runs with equally many rows scored the same rows in the same order, even
    if their columns differ.

    Equal targets prove it, unless there are none or the rows are sorted by them. Some column that
    varies must then be equal too.
    """
    if one.rows.labelled:
        y = one.truth.y
        if not np.array_equal(y, other.truth.y):
            return False
        steps = np.count_nonzero((y[1:] != y[:-1]).reshape(len(y) - 1, -1).any(axis=1))
        if steps > min(_MOST_SORTED_STEPS, len(y) // 4):
            return True
    shared = set(other.rows.table.names)
    names = [name for name in one.rows.table.names if name in shared]
    for name in names[:_MOST_COLUMNS]:
        ours = Column.of(one.column(name)).values
        theirs = Column.of(other.column(name)).values
        if np.array_equal(ours, theirs, equal_nan=True) and len(np.unique(ours)) > 1:
            return True
    return False
