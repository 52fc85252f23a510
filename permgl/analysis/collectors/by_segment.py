"""Computes importances within segments of the rows, such as each region's. The shuffled values
still come from the whole table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.collectors.scores import Scores
from permgl.analysis.estimator import Progression
from permgl.analysis.importances import Columns
from permgl.analysis.scoring import Scoring
from permgl.models.responses import Responses, of_rows
from permgl.study.sampling import Allowance


@dataclass(eq=False)
class _Part:
    """Running totals over some shuffles of one feature, with an entry for each segment of the rows:
    the scores, and the summed rise in the share of wrong predictions.
    """

    scores: list[Progression]
    more_misses: np.ndarray


class BySegment(Collector):
    """Computes each feature's importance within each segment of the rows, such as each region,
    under the run's first metric.

    Where that is undefined, as ROC AUC is within one class, a standard per-row loss serves.
    """

    bytes_per_row = 64

    def __init__(
        self,
        scoring: Scoring,
        segments: Sequence[np.ndarray],
        labels: np.ndarray,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        """Prepare to score `segments`, each the ascending positions of some of the rows of
        `scoring`, and named by its entry in `labels`.

        `sample_weight` undoes any oversampling of rare classes when wrong predictions are counted.
        """
        self._scoring = scoring
        self._segments = segments
        self._labels = labels
        self._sample_weight = sample_weight
        self.methods = scoring.segment_methods
        self._more_misses: list[np.ndarray] = []

    def start(self, baseline: Responses) -> None:
        scoring = self._scoring
        self._scores: list[Scores | None] = []  # None for a segment that has no weight
        for rows in self._segments:
            own_baseline = of_rows(baseline, rows)
            metric = scoring.within(rows, own_baseline)
            if metric is None:
                self._scores.append(None)
                continue
            scores = Scores(metric, scoring.repeats, scoring.design.within(rows))
            scores.start(own_baseline)
            self._scores.append(scores)
        self._misses = scoring.misses(baseline)
        self._missed = self._misses.of(baseline)[0]

    def new_part(self) -> _Part:
        return _Part([Progression() for _ in self._segments], np.zeros(len(self._segments)))

    def add(self, part: _Part, batch: Batch) -> None:
        missed = self._misses.of(batch.responses)
        changes = missed.sum(axis=0, dtype=np.int32) - np.int32(len(missed)) * self._missed
        for index, (rows, scores) in enumerate(zip(self._segments, self._scores, strict=True)):
            weights = None if self._sample_weight is None else self._sample_weight[rows]
            part.more_misses[index] += np.average(changes[rows], weights=weights)
            if scores is not None:
                responses = of_rows(batch.responses, rows)
                scores.estimator.add(part.scores[index], responses, batch.donors.take(rows, axis=1))

    def merge(self, part: _Part, later: _Part) -> None:
        for own, more in zip(part.scores, later.scores, strict=True):
            own.extend(more)
        part.more_misses += later.more_misses

    def finish(self, feature: int, part: _Part) -> None:
        self._more_misses.append(part.more_misses / self._scoring.repeats)
        for scores, own in zip(self._scores, part.scores, strict=True):
            if scores is not None:
                scores.finish(feature, own)

    def columns(self, features: Sequence[str], allowances: Sequence[Allowance]) -> Columns:
        """Return {column name: array} with a row for each segment and feature: the importance, its
        95% interval, the rise in the share of wrong predictions, and the unshuffled score.

        `features` are the names, and `allowances` widen each feature's intervals.
        """
        count = len(features)
        sizes = np.array([len(rows) for rows in self._segments])
        means = np.full((len(sizes), count), np.nan)
        intervals = np.full((len(sizes), count, 2), np.nan)
        unshuffled = np.full(len(sizes), np.nan)
        metrics = np.full(len(sizes), self._scoring.metrics[0].label, object)
        for index, scores in enumerate(self._scores):
            if scores is not None:
                found = scores.importances(allowances)
                means[index] = found.mean
                unshuffled[index] = found.baseline
                intervals[index] = found.interval
                metrics[index] = found.metric_label
        return {
            "level": self._labels.repeat(count),
            "rows": sizes.repeat(count),
            "feature": np.tile(np.array(features, object), len(sizes)),
            "metric": metrics.repeat(count),
            "importance": means.ravel(),
            "more_misses": np.array(self._more_misses).T.ravel(),
            "low": intervals[..., 0].ravel(),
            "high": intervals[..., 1].ravel(),
            "unshuffled_score": unshuffled.repeat(count),
        }
