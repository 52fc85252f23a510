"""Turns the responses of some trials into scores, and into what each row contributed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Responses
from permgl.engine.misses import Misses
from permgl.kernels.loops import add_changes, gather
from permgl.metrics import Metric, RowMetric
from permgl.metrics.labels import Accuracy
from permgl.tables.table import Patch

_TALL = 1 << 21  # rows from which their sums are kept in single precision, to save memory


@dataclass(eq=False)
class Tally:
    """Consecutive trials of one feature. Keys are positions in the list of metrics."""

    scores: list[list[np.ndarray]]  # for each metric, runs of trials
    # Weighted loss changes summed over the trials: a row's own, and those of the rows it gave to.
    received: dict[int, np.ndarray] = field(default_factory=dict)
    given: dict[int, np.ndarray] = field(default_factory=dict)
    miss_bits: list[np.ndarray] = field(default_factory=list)  # per trial, of the rows shown
    outcomes: list[tuple[Any, ...]] = field(default_factory=list)  # per trial
    claims: list[tuple[Patch, Responses]] = field(default_factory=list)  # to check a shortcut by

    def extend(self, later: "Tally") -> None:
        for scores, more in zip(self.scores, later.scores, strict=True):
            scores += more
        for key in self.received:
            self.received[key] += later.received[key]
            self.given[key] += later.given[key]
        self.miss_bits += later.miss_bits
        self.outcomes += later.outcomes
        later.release()

    def release(self) -> None:
        """Free the sums, which are as long as the table, whoever still refers to this."""
        self.received.clear()
        self.given.clear()


class Judge:
    """Compares trials with the baseline. It is not changed by use, so threads may share it."""

    def __init__(
        self,
        metrics: Sequence[Metric],
        baseline: Responses,
        repeats: int | None = None,
        misses: Misses | None = None,
        shown: np.ndarray | None = None,
    ) -> None:
        """`baseline` is one trial.

        Given the number of `repeats`, each row's changes of loss are summed over them. With
        `misses`, outcomes are kept for the rows in `shown`.
        """
        self._count_type = np.min_scalar_type(-1 - (repeats or 0))
        self._sum_type = np.dtype(float if metrics[0].truth.y.size < _TALL else np.float32)
        self.metrics = metrics
        self.baseline_losses: dict[int, np.ndarray] = {}
        self.baseline_scores = []
        for key, metric in enumerate(metrics):
            if repeats and isinstance(metric, RowMetric):
                losses = metric.losses(baseline)
                self.baseline_losses[key] = losses[0]
                self.baseline_scores.append(metric.scores_from(losses)[0])
            else:
                self.baseline_scores.append(metric.scores(baseline)[0])
        self._misses, self._shown = misses, shown
        if misses is not None:
            self.baseline_miss = misses.of(baseline)[0]
            self._missed_before = np.count_nonzero(self.baseline_miss)

    @property
    def bytes_per_row(self) -> int:
        """Roughly what a thread holds while it scores a trial."""
        return 20 if all(type(metric) is Accuracy for metric in self.metrics) else 64

    def new_tally(self) -> Tally:
        return Tally([[] for _ in self.metrics])

    def add(self, tally: Tally, responses: Responses, donors: np.ndarray) -> None:
        for key, metric in enumerate(self.metrics):
            if key in self.baseline_losses:
                assert isinstance(metric, RowMetric)
                losses = metric.losses(responses)
                tally.scores[key].append(metric.scores_from(losses))
                self._add_changes(tally, key, losses, metric.weight, donors)
            else:
                tally.scores[key].append(metric.scores(responses))
        if self._misses is not None and self._shown is not None:
            for miss in self._misses.of(responses):
                tally.miss_bits.append(np.packbits(gather(miss, self._shown), bitorder="little"))
                still = np.count_nonzero(miss & self.baseline_miss)
                broken, fixed = np.count_nonzero(miss) - still, self._missed_before - still
                tally.outcomes.append((len(miss) - broken - fixed - still, broken, fixed, still))

    def _add_changes(
        self,
        tally: Tally,
        key: int,
        losses: np.ndarray,
        weight: np.ndarray | None,
        donors: np.ndarray,
    ) -> None:
        before = self.baseline_losses[key]
        if key not in tally.received:
            dtype = self._count_type if before.dtype == bool and weight is None else self._sum_type
            tally.received[key], tally.given[key] = np.zeros((2, len(before)), dtype)
        add_changes(losses, before, weight, donors, tally.received[key], tally.given[key])
