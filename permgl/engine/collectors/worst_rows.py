"""The rows that each feature's shuffles hurt most."""

from collections.abc import Sequence

import numpy as np

from permgl.analysis.importances import Columns
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.scoring import Scoring
from permgl.models.responses import Responses


class WorstRows(Collector):
    """For each feature, the `count` rows whose own loss grows most, on average over the trials."""

    bytes_per_row = 40

    def __init__(self, scoring: Scoring, count: int, rows: np.ndarray | None = None) -> None:
        """`rows` are the scored rows' positions in the problem's table, unless they are all."""
        self._scoring, self._count, self._rows = scoring, count, rows
        self._metric = scoring.row_metric()
        self.methods = scoring.segment_methods
        self._found: list[tuple[np.ndarray, ...]] = []

    def start(self, baseline: Responses) -> None:
        self._metric.anchor(baseline)
        self._misses = self._scoring.misses(baseline)
        self._before = self._metric.losses(baseline)[0], self._misses.of(baseline)[0]
        self._copies = self._judged_again()

    def new_part(self) -> np.ndarray:
        """(2, rows): the sums of each row's changes of loss, and of being missed."""
        return np.zeros((2, len(self._before[0])))

    def add(self, part: np.ndarray, batch: Batch) -> None:
        found = self._metric.losses(batch.responses), self._misses.of(batch.responses)
        for sums, trials, before in zip(part, found, self._before, strict=True):
            for trial in trials:
                sums += np.subtract(trial, before, dtype=np.float64)

    def merge(self, part: np.ndarray, later: np.ndarray) -> None:
        part += later

    def finish(self, feature: int, part: np.ndarray) -> None:
        metric, (losses, misses) = self._metric, part / self._scoring.repeats
        losses *= (1 if metric.weight is None else metric.weight) / metric.scale
        if self._copies is None:
            rows = chosen = _largest(losses, self._count)
        else:
            firsts, codes, counts = self._copies
            losses, misses = (np.bincount(codes, each) / counts for each in (losses, misses))
            chosen = _largest(losses, self._count)
            rows = firsts[chosen]
        self._found.append((rows, losses[chosen], misses[chosen]))

    def columns(self, features: Sequence[str]) -> Columns:
        """`Result.worst_rows`' table."""
        rows, losses, misses = map(np.concatenate, zip(*self._found, strict=True))
        y = self._scoring.truth.y[rows]
        y = y if y.ndim == 1 else np.fromiter(map(tuple, y.tolist()), object)
        outcome = {"target": y}
        if not self._scoring.problem.labelled:  # the model's own answers stand for the target
            outcome = {"target": np.full(len(rows), np.nan), "prediction": y}
        return {
            "feature": np.array(features, object).repeat([len(each[0]) for each in self._found]),
            "row": self._ids(rows),
            **outcome,
            "metric": np.full(len(rows), self._metric.label, object),
            "importance": losses,
            "more_misses": misses,
        }

    def _ids(self, rows: np.ndarray) -> np.ndarray:
        return self._scoring.problem.ids(rows if self._rows is None else self._rows[rows])

    def _judged_again(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """If test folds overlap: each distinct row's first place, each place's row, the counts."""
        problem = self._scoring.problem
        if not problem.folds or problem.units is None:  # a row's repeats always form a unit
            return None
        ids = self._ids(np.arange(len(self._scoring.truth.y)))
        _, firsts, codes, counts = np.unique_all(ids)
        return (firsts, codes, counts) if counts.max() > 1 else None


def _largest(effects: np.ndarray, count: int) -> np.ndarray:
    """The rows with the largest effects above zero. Among equals the earlier row comes first."""
    hurt = np.flatnonzero(effects > 0)
    if len(hurt) > count:
        hurt = hurt[effects[hurt] >= np.partition(effects[hurt], -count)[-count]]
    return hurt[np.argsort(-effects[hurt], kind="stable")[:count]]
