"""Importance within sets of rows. Donors still come from the whole table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.analysis.estimator import Progression
from permgl.analysis.importances import Columns
from permgl.analysis.verdicts import Allowance, verdicts
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.collectors.scores import Scores
from permgl.engine.scoring import Scoring
from permgl.models.responses import Responses, of_rows


class Segments(Collector):
    """The first metric, computed within each segment.

    Where it means nothing there, such as ROC AUC within one class, a loss of each row serves.
    """

    bytes_per_row = 64

    def __init__(
        self, scoring: Scoring, segments: Sequence[np.ndarray], labels: np.ndarray
    ) -> None:
        self._scoring, self._segments, self._labels = scoring, segments, labels
        self.methods = scoring.segment_methods
        self._more_misses: list[np.ndarray] = []

    def start(self, baseline: Responses) -> None:
        self._scores: list[Scores | None] = []
        for rows in self._segments:
            own, scoring = of_rows(baseline, rows), self._scoring
            metric = scoring.within(rows, own)
            scores = (
                None
                if metric is None
                else Scores(metric, scoring.repeats, scoring.design.within(rows))
            )
            if scores:
                scores.start(own)
            self._scores.append(scores)
        self._misses = self._scoring.misses(baseline)
        self._missed = self._misses.of(baseline)[0]

    def new_part(self) -> tuple[list[Progression], np.ndarray]:
        return [Progression() for _ in self._segments], np.zeros(len(self._segments))

    def add(self, part: Any, batch: Batch) -> None:
        missed = self._misses.of(batch.responses)
        changes = missed.sum(axis=0, dtype=np.int32) - np.int32(len(missed)) * self._missed
        for index, (rows, scores) in enumerate(zip(self._segments, self._scores, strict=True)):
            part[1][index] += changes[rows].sum()
            if scores:
                own = of_rows(batch.responses, rows)
                scores.estimator.add(part[0][index], own, batch.donors.take(rows, axis=1))

    def merge(self, part: Any, later: Any) -> None:
        for own, more in zip(part[0], later[0], strict=True):
            own.extend(more)
        part[1][:] += later[1]

    def finish(self, feature: int, part: Any) -> None:
        self._more_misses.append(part[1] / self._scoring.repeats)
        for scores, own in zip(self._scores, part[0], strict=True):
            if scores:
                scores.finish(feature, own)

    def columns(self, features: Sequence[str], allowances: Sequence[Allowance]) -> Columns:
        """`Result.by`'s table: the levels in order, and within each the features in theirs."""
        count, sizes = len(features), np.array([len(rows) for rows in self._segments])
        values = np.full((len(sizes), count, 3), np.nan)  # a segment without weight has none
        for found, scores in zip(values, self._scores, strict=True):
            if scores:
                found[:, 0] = [estimate.drops.mean() for estimate in scores.estimates]
                found[:, 1:] = verdicts(scores.estimator, scores.estimates, allowances).interval
        first = self._scoring.metrics[0]
        metrics = np.array(
            [(each.metric if each else first).label for each in self._scores], object
        )
        importance, low, high = values.reshape(-1, 3).T
        return {
            "level": self._labels.repeat(count),
            "rows": sizes.repeat(count),
            "feature": np.tile(np.array(features, object), len(sizes)),
            "metric": metrics.repeat(count),
            "importance": importance,
            "more_misses": (np.array(self._more_misses) / sizes).T.ravel(),
            "low": low,
            "high": high,
        }
