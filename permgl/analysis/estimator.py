"""Scores the shuffled predictions under one metric, and so estimates each feature's importance and
its sampling uncertainty.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from permgl.analysis.intervals import (
    Clipped,
    Spread,
    Sums,
    clipped_mean,
    is_heavy_tailed,
    spread_of,
)
from permgl.metrics.base import Metric, RowMetric
from permgl.models.responses import PREDICT, Responses
from permgl.study.sampling import Design
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import evenly

ROUNDING = 1e-12  # relative; a smaller loss or importance is a rounding error
_MOST_CLIPPED_ROWS = 1 << 13  # that the robust test reads


@dataclass(eq=False)
class Progression:
    """A running record of one feature's shuffles: the score of each so far, and each row's summed
    change in loss.
    """

    scores: list[np.ndarray] = field(default_factory=list)  # runs of (trials, folds)
    sums: Sums | None = None
    first_losses: np.ndarray | None = None  # of some rows in the first trial, for the robust test

    def extend(self, later: "Progression") -> None:
        """Add `later`, the scores and loss changes of further shuffles of the same feature, in
        place.
        """
        self.scores += later.scores
        if self.sums and later.sums:
            self.sums.extend(later.sums)


class Estimate(NamedTuple):
    """One feature's drop in score in each shuffle, and the sampling distributions of its importance
    if the metric gives each row a loss.
    """

    drops: np.ndarray  # (trials, folds): baseline minus score, or the loss ratio
    # Of the importance, in the units of `drops`. If the metric divides by something that is
    # estimated from the rows, as R² and ratios do, `size` includes that divisor's variance, and
    # `zero` takes the divisor as fixed. Otherwise they are equal.
    size: Spread | None = None
    zero: Spread | None = None
    clipped: Clipped | None = None  # only where outliers may hide an effect


class Estimator:
    """Scores shuffled predictions against the unshuffled ones to estimate importances. It is not
    changed by use, so threads may share it.
    """

    def __init__(
        self, metric: Metric, baseline: Responses, repeats: int = 0, design: Design | None = None
    ) -> None:
        """Prepare to estimate importances under `metric` from `repeats` shuffles of each feature,
        and score `baseline`, the model's outputs for the unshuffled rows.

        `design` says which rows are scored and which depend on each other. Without it, there will
        be no confidence intervals.
        """
        self.metric = metric
        self.loss: float | None = None  # what ratios are relative to
        self._repeats = repeats
        self._design = design
        self._losses: np.ndarray | None = None
        self._first_losses: np.ndarray | None = None
        truth = metric.truth
        metric.anchor(baseline)
        if design and isinstance(metric, RowMetric):
            scores, losses = metric.evaluate(baseline)
            self._losses = losses[0]
            self._clipped_rows = evenly(len(truth.y), _MOST_CLIPPED_ROWS)
            self._first_losses = self._losses_to_clip(metric, baseline, losses)
        else:
            scores = metric.scores(baseline)
        self.baseline_scores = scores.reshape(-1)  # (folds,)
        # A metric that compares classes rests on the rarer, however the variance is shared.
        self._most_effective = np.inf
        if design and metric.needs_contrast and truth.classes is not None:
            self._most_effective = max(1, (len(truth.codes) - np.bincount(truth.codes).max()) / 2)

    @property
    def baseline(self) -> float:
        """The score of the unshuffled rows, as a mean over the cross-validation folds if there are
        any.
        """
        return float(self._checked(self.baseline_scores).mean())

    def keeps_own_unit(self) -> bool:
        """Decide whether confidence intervals should treat the importances' denominator as a fixed
        number and not as an estimate. The denominator is the target's variance for R², or the
        unshuffled loss for loss ratios.

        True only for a regression in which outliers dominate that denominator. Most samples lack
        the largest outliers, so no interval could cover its true value.
        """
        divisor = self._divisor()
        if divisor is None or self.metric.truth.classes is not None:
            return False
        return is_heavy_tailed(divisor)

    def least_reach(self) -> float:
        """Return the least half-width of an importance's confidence interval: about how much one
        changed label moves the importance. It is 0 unless the metric scores predicted labels.

        A sample may hold none of the few rows whose label a feature can change, and its interval
        must still allow for one.
        """
        metric = self.metric
        if self._losses is None or not isinstance(metric, RowMetric):
            return 0.0
        if not metric.bounded or metric.method != PREDICT:
            return 0.0
        step = max(1.0, float(self._losses.max()) - float(self._losses.min()))
        return step / len(self._losses) / (metric.scale * (self.loss or 1))

    def use_ratios(self, constant: float) -> bool:
        """Switch from score differences to loss ratios (shuffled over unshuffled loss), and return
        True. If the unshuffled loss is practically zero, keep differences and return False.

        `constant`, the score of a constant guess, sets what counts as zero. Raises `PermglError` if
        the metric has no known best score.
        """
        best = self.metric.best
        if best is None:
            raise PermglError(
                f"A ratio compares losses, and the best possible {printable(self.metric.label)} is "
                "not known. Use the difference, or a named metric such as accuracy or neg_log_loss."
            )
        loss = best - self.baseline
        rounding = ROUNDING * max(best, np.nan_to_num(best - constant))
        self.loss = loss if loss > rounding else None
        return self.loss is not None

    def add(self, so_far: Progression, responses: Responses, donors: np.ndarray) -> None:
        """Score `responses`, the model's outputs in more shuffles of a feature, and add the scores
        and loss changes to the running record `so_far`.

        `donors`, (shuffles, rows), are the positions of the rows that the shuffled values came
        from.
        """
        metric = self.metric
        if self._design and self._losses is not None and isinstance(metric, RowMetric):
            scores, losses = metric.evaluate(responses)
            if so_far.sums is None:
                so_far.sums = Sums(self._design, self._losses, metric.weight, self._repeats)
                so_far.first_losses = self._losses_to_clip(metric, responses, losses)
            so_far.sums.add(losses, donors)
        else:
            scores = metric.scores(responses)
        so_far.scores.append(scores.reshape(len(scores), -1))

    def finish(self, done: Progression) -> Estimate:
        """Return a feature's drop in score in each shuffle, and the uncertainty of their mean, from
        `done`, the record of all its shuffles' scores and loss changes.
        """
        drops = self.baseline_scores - self._checked(np.concatenate(done.scores))
        if self.loss is not None:
            drops = 1 + drops / self.loss
        metric = self.metric
        sums = done.sums
        if sums is None or not isinstance(metric, RowMetric):
            return Estimate(drops)

        unit = metric.scale * (self.loss or 1)
        zero = self._in_unit(spread_of(sums, metric.bounded), unit)
        size = zero
        divisor = self._divisor()
        if divisor is not None:
            if metric.weight is not None:
                divisor = divisor * metric.weight
            size = spread_of(sums, metric.bounded, divisor * (sums.mean / unit))
            size = self._in_unit(size, unit)
        clipped = self._clipped(done, sums) if zero.has_outliers else None
        return Estimate(drops, size, zero, clipped)

    def _divisor(self) -> np.ndarray | None:
        """Return the array, (rows,), whose mean is the importances' denominator, or None if they
        have none. For loss ratios it holds each row's unshuffled loss, and for a score such as R²
        each row's loss under a constant guess, up to a common factor.
        """
        if not isinstance(self.metric, RowMetric):
            return None
        return self.metric.scale_rows if self.loss is None else self._losses

    def _in_unit(self, spread: Spread, unit: float) -> Spread:
        """Convert `spread`, the sampling distribution of a mean change in loss, to that of the
        importance, which is that change divided by `unit`.

        For a metric that compares classes, such as ROC AUC, the effective sample size is also
        capped at half the number of rows outside the commonest class.
        """
        effective = min(spread.effective, self._most_effective)
        return spread._replace(error=spread.error / unit, effective=effective)

    def _losses_to_clip(
        self, metric: RowMetric, responses: Responses, losses: np.ndarray
    ) -> np.ndarray | None:
        """Return the losses of an even sample of rows in the first shuffle of a batch, for an
        outlier-resistant test, or None if the metric has no loss for a single row, like ROC AUC.

        `responses` are the batch's model outputs, and `losses`, (shuffles, rows), what
        `metric.evaluate` gave for them.
        """
        if not metric.own_losses and metric.bounded:
            return None
        if not metric.own_losses:  # a root mean square, whose rows have squared errors
            losses = metric.losses({key: each[:1] for key, each in responses.items()})
        return losses[0, self._clipped_rows].astype(np.float64)

    def _clipped(self, done: Progression, sums: Sums) -> Clipped | None:
        """Return the winsorised mean of the rows' changes in loss in a feature's first shuffle,
        with its sampling distribution, for a test that outliers cannot swamp. Return None if no
        losses were recorded, or none changed.

        `done` is the record of the feature's shuffles, with those losses. `sums` supplies the rows'
        weights, and which rows depend on each other.
        """
        if done.first_losses is None or self._first_losses is None:
            return None
        changes = done.first_losses - self._first_losses
        changes[np.abs(changes) <= ROUNDING * np.abs(self._first_losses)] = 0
        if sums.weight is not None:
            changes *= sums.weight[self._clipped_rows]
        units = sums.design.recipient_units
        return clipped_mean(changes, None if units is None else units[self._clipped_rows])

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        """Return `scores` as float64. Raise `PermglError` unless the metric gave one finite number
        for each shuffle and fold.
        """
        single = len(self.baseline_scores) == max(1, len(self.metric.folds))
        if not single or scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
            raise PermglError(
                f"The metric {printable(self.metric.label)} did not give one finite number on "
                "these rows. Choose another metric, or rows that hold every class."
            )
        return scores.astype(np.float64, copy=False)
