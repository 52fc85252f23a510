"""The rows that each feature's shuffles hurt most."""

from collections.abc import Sequence

import numpy as np

from permgl.analysis.importances import Columns
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.scoring import Scoring
from permgl.models.responses import Responses


class WorstRows(Collector):
    bytes_per_row = 40

    def __init__(self, scoring: Scoring, count: int) -> None:
        self._scoring, self._count = scoring, count
        self._metric = scoring.row_metric()
        self.methods = scoring.segment_methods
        self._found: list[tuple[np.ndarray, ...]] = []

    def start(self, baseline: Responses) -> None:
        self._metric.anchor(baseline)
        self._misses = self._scoring.misses(baseline)
        self._before = self._metric.losses(baseline)[0], self._misses.of(baseline)[0]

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
        rows = _largest(losses, self._count)
        self._found.append((rows, losses[rows], misses[rows]))

    def columns(self, features: Sequence[str], row_ids: np.ndarray | None) -> Columns:
        """`Result.worst_rows`' table. `row_ids` numbers the scored rows as the user does."""
        rows, losses, misses = map(np.concatenate, zip(*self._found, strict=True))
        y = self._scoring.truth.y[rows]
        return {
            "feature": np.array(features, object).repeat([len(each[0]) for each in self._found]),
            "row": rows if row_ids is None else row_ids[rows],
            "target": y if y.ndim == 1 else np.fromiter(map(tuple, y.tolist()), object),
            "metric": np.full(len(rows), self._metric.label, object),
            "importance": losses,
            "more_misses": misses,
        }


def _largest(effects: np.ndarray, count: int) -> np.ndarray:
    """The rows with the largest effects above zero. Among equals the earlier row comes first."""
    hurt = np.flatnonzero(effects > 0)
    if len(hurt) > count:
        hurt = hurt[effects[hurt] >= np.partition(effects[hurt], -count)[-count]]
    return hurt[np.argsort(-effects[hurt], kind="stable")[:count]]
