"""From one metric's trials on some rows to each feature's importance and its uncertainty."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from permgl.analysis.intervals import Spread, Sums, holds_without_the_few, spread_of
from permgl.metrics.base import Metric, RowMetric
from permgl.models.responses import Responses
from permgl.study.sampling import Design
from permgl.support.errors import PermglError, printable

ROUNDING = 1e-12  # relative; a smaller loss or importance is the arithmetic's, not the model's


@dataclass(eq=False)
class Progression:
    """One feature's trials so far."""

    scores: list[np.ndarray] = field(default_factory=list)  # runs of (trials, folds)
    sums: Sums | None = None

    def extend(self, later: "Progression") -> None:
        self.scores += later.scores
        if self.sums and later.sums:
            self.sums.extend(later.sums)


class Estimate(NamedTuple):
    """One feature. Spreads are in the units of `drops`, and absent if rows have no losses."""

    drops: np.ndarray  # (trials, folds): baseline minus score, or the loss ratio
    size: Spread | None = None  # of the importance
    # The same were the importance zero. The variance of a ratio's denominator is then of no
    # account, so R² and squared error agree on it.
    zero: Spread | None = None
    robust: bool = False  # if that rests on few rows: whether the other rows show a change too


class Estimator:
    """Compares trials with the baseline. It is not changed by use, so threads may share it."""

    def __init__(
        self, metric: Metric, baseline: Responses, repeats: int = 0, design: Design | None = None
    ) -> None:
        """`baseline` is one trial. Without a `design`, only the scores are kept."""
        self.metric, self._repeats, self._design = metric, repeats, design
        metric.anchor(baseline)
        self._losses: np.ndarray | None = None
        if design and isinstance(metric, RowMetric):
            scores, (self._losses,) = metric.evaluate(baseline)
        else:
            scores = metric.scores(baseline)
        self.baseline_scores = scores.reshape(-1)  # (folds,)
        # A metric that compares classes rests on the rarer, however the variance is shared.
        truth, self._most = metric.truth, np.inf
        if design and metric.needs_contrast and truth.classes is not None:
            self._most = (len(truth.codes) - np.bincount(truth.codes).max()) / 2
        self.loss: float | None = None  # what ratios are relative to

    @property
    def baseline(self) -> float:
        return float(self._checked(self.baseline_scores).mean())

    def use_ratios(self, constant: float) -> bool:
        """Give ratios from now on, if the baseline has any loss to divide by."""
        best = self.metric.best
        if best is None:
            raise PermglError(
                f"A ratio compares losses, and the best possible {printable(self.metric.label)} is "
                "not known. Use the difference, or a named metric such as accuracy or neg_log_loss."
            )
        loss = best - self.baseline
        self.loss = loss if loss > ROUNDING * max(best, np.nan_to_num(best - constant)) else None
        return self.loss is not None

    def add(self, so_far: Progression, responses: Responses, donors: np.ndarray) -> None:
        """`donors`, (trials, recipients), are positions in the design's table."""
        metric = self.metric
        if self._design and self._losses is not None and isinstance(metric, RowMetric):
            scores, losses = metric.evaluate(responses)
            so_far.sums = so_far.sums or Sums(
                self._design, self._losses, metric.weight, self._repeats
            )
            so_far.sums.add(losses, donors)
        else:
            scores = metric.scores(responses)
        so_far.scores.append(scores.reshape(len(scores), -1))

    def finish(self, done: Progression) -> Estimate:
        drops = self.baseline_scores - self._checked(np.concatenate(done.scores))
        drops = drops if self.loss is None else 1 + drops / self.loss
        metric, sums = self.metric, done.sums
        if sums is None or self._losses is None or not isinstance(metric, RowMetric):
            return Estimate(drops)
        zero = size = spread_of(sums, metric.bounded)
        unit = metric.scale * (self.loss or 1)
        denominator = metric.scale_rows if self.loss is None else self._losses
        if denominator is not None:
            weighted = denominator if metric.weight is None else denominator * metric.weight
            size = spread_of(sums, metric.bounded, weighted * (sums.mean / unit))
        size, zero = (
            spread._replace(error=spread.error / unit, effective=min(spread.effective, self._most))
            for spread in (size, zero)
        )
        return Estimate(drops, size, zero, zero.rests_on_few and holds_without_the_few(sums))

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        single = len(self.baseline_scores) == max(1, len(self.metric.folds))
        if not single or scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
            raise PermglError(
                f"The metric {printable(self.metric.label)} did not give one finite number on "
                "these rows. Choose another metric, or rows that hold every class."
            )
        return scores.astype(np.float64, copy=False)
