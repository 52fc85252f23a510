"""Finds, for each feature, the rows whose loss rises most when it is shuffled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.importances import Columns
from permgl.analysis.scoring import Scoring
from permgl.models.responses import Responses


class _Copies(NamedTuple):
    """Which scored rows are the same row of the user's table, where test folds overlap."""

    firsts: np.ndarray  # for each distinct row, its first position among the scored ones
    codes: np.ndarray  # for each scored row, which distinct row it is
    counts: np.ndarray  # for each distinct row, how often it was scored


class WorstRows(Collector):
    """Finds, for each feature, the rows whose loss rises most on average when it is shuffled."""

    bytes_per_row = 40

    def __init__(
        self, scoring: Scoring, count: int, sample_weight: np.ndarray | None = None
    ) -> None:
        """Prepare to list `count` of the rows of `scoring` for each feature. `sample_weight` is the
        part of the rows' weights that only undoes oversampling, and is left out of their losses.
        """
        self._scoring = scoring
        self._count = count
        self._metric = scoring.row_metric()
        self._weight: np.ndarray | float = 1.0
        if self._metric.weight is not None:
            self._weight = self._metric.weight
        if sample_weight is not None:  # it corrects means, but a row's loss stays its own
            self._weight = self._weight * sample_weight.mean() / sample_weight
        self.methods = scoring.segment_methods
        self._found: list[tuple[np.ndarray, ...]] = []

    def start(self, baseline: Responses) -> None:
        self._metric.anchor(baseline)
        self._misses = self._scoring.misses(baseline)
        self._before = self._metric.losses(baseline)[0], self._misses.of(baseline)[0]
        self._copies = self._find_copies()

    def new_part(self) -> np.ndarray:
        """Return zeros, (2, rows), in which to sum each row's change in loss and in being wrong."""
        return np.zeros((2, len(self._before[0])))

    def add(self, part: np.ndarray, batch: Batch) -> None:
        after = self._metric.losses(batch.responses), self._misses.of(batch.responses)
        for sums, trials, before in zip(part, after, self._before, strict=True):
            for trial in trials:
                sums += np.subtract(trial, before, dtype=np.float64)

    def merge(self, part: np.ndarray, later: np.ndarray) -> None:
        part += later

    def finish(self, feature: int, part: np.ndarray) -> None:
        losses, misses = part / self._scoring.repeats
        losses *= self._weight / self._metric.scale
        copies = self._copies
        if copies is not None:
            losses = np.bincount(copies.codes, losses) / copies.counts
            misses = np.bincount(copies.codes, misses) / copies.counts
        chosen = _largest(losses, self._count)
        rows = chosen if copies is None else copies.firsts[chosen]
        self._found.append((rows, losses[chosen], misses[chosen]))

    def columns(self, features: Sequence[str]) -> Columns:
        """Return {column name: array} that lists, for each of the names in `features`, the rows
        whose loss its shuffles raise most, with their targets and that rise.
        """
        rows, losses, misses = map(np.concatenate, zip(*self._found, strict=True))
        y = self._scoring.truth.y[rows]
        if y.ndim > 1:
            y = np.fromiter(map(tuple, y.tolist()), object)
        outcome = {"target": y}
        if not self._scoring.rows.labelled:  # the model's own answers stand for the target
            outcome = {"target": np.full(len(rows), np.nan), "prediction": y}
        counts = [len(found[0]) for found in self._found]
        return {
            "feature": np.array(features, object).repeat(counts),
            "row": self._ids(rows),
            **outcome,
            "metric": np.full(len(rows), self._metric.label, object),
            "importance": losses,
            "more_misses": misses,
        }

    def _ids(self, rows: np.ndarray) -> np.ndarray:
        """Convert positions among the scored rows to positions in the user's table."""
        recipients = self._scoring.design.rows
        return self._scoring.rows.ids(rows if recipients is None else recipients[rows])

    def _find_copies(self) -> _Copies | None:
        """Return which scored rows are the same row of the user's table, where cross-validation's
        test folds overlap, or None if no row was scored twice.
        """
        rows = self._scoring.rows
        if not rows.folds or rows.units is None:  # a row's copies always form a unit
            return None
        ids = self._ids(np.arange(len(self._scoring.truth.y)))
        _, firsts, codes, counts = np.unique_all(ids)
        return _Copies(firsts, codes, counts) if counts.max() > 1 else None


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of up to `count` of the largest `values` above zero, largest first.
    Among equals the earlier is first.
    """
    positive = np.flatnonzero(values > 0)
    if len(positive) > count:
        least = np.partition(values[positive], -count)[-count]
        positive = positive[values[positive] >= least]
    return positive[np.argsort(-values[positive], kind="stable")[:count]]
