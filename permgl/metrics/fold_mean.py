"""Metrics under cross-validation, which give a score for each fold. Their mean is reported."""

from collections.abc import Sequence

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import Responses, of_rows


class FoldMean(Metric):
    """A metric under cross-validation, which gives a score for each fold. `folds` holds each fold's
    slice of the rows, and `parts` the metric built on those rows.
    """

    def __init__(self, truth: Truth, parts: Sequence[Metric], folds: Sequence[slice]) -> None:
        self.truth = truth
        self.parts = parts
        self.folds = folds
        _copy_traits(parts[0], self)

    def anchor(self, baseline: Responses) -> None:
        for part, rows in zip(self.parts, self.folds, strict=True):
            part.anchor(of_rows(baseline, rows))

    def scores(self, responses: Responses) -> np.ndarray:
        scores = []
        for part, rows in zip(self.parts, self.folds, strict=True):
            scores.append(part.scores(of_rows(responses, rows)))
        return np.column_stack(scores)


class RowFoldMean(FoldMean, RowMetric):
    """A metric under cross-validation that gives a score for each fold and also a loss for each
    row, from which confidence intervals follow. Every fold weighs the same.
    """

    parts: Sequence[RowMetric]

    def __init__(self, truth: Truth, parts: Sequence[RowMetric], folds: Sequence[slice]) -> None:
        super().__init__(truth, parts, folds)
        self.own_losses = parts[0].own_losses
        self.bounded = parts[0].bounded
        self.weight = _equal_folds([part.weight for part in parts], folds)

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        scores = []
        losses = []
        for part, rows in zip(self.parts, self.folds, strict=True):
            own_scores, own_losses = part.evaluate(of_rows(responses, rows))
            scores.append(own_scores)
            losses.append(own_losses / part.scale)
        return np.column_stack(scores), np.concatenate(losses, axis=1)

    def losses(self, responses: Responses) -> np.ndarray:
        losses = []
        for part, rows in zip(self.parts, self.folds, strict=True):
            losses.append(part.losses(of_rows(responses, rows)))
        return np.concatenate(losses, axis=1)


class SkillFoldMean(RowMetric):
    """A skill score such as R² under cross-validation, in which each fold's loss is divided by a
    constant guess's loss on all rows, and not on that fold alone.

    A fold's own variance would be a poor unit: a stretch of a series may hardly vary at all.
    """

    weight: np.ndarray

    def __init__(self, whole: RowMetric, folds: Sequence[slice]) -> None:
        """Split `whole`, the skill score of all folds' rows together, by `folds`, which are slices
        of those rows.
        """
        assert whole.scale_rows is not None
        self.truth = whole.truth
        self.folds = folds
        self._whole = whole
        _copy_traits(whole, self)
        self.bounded = whole.bounded
        self.weight = _equal_folds([self.truth.take(rows).unit_weight for rows in folds], folds)
        self.scale = whole.scale
        self.scale_rows = whole.scale_rows * (self.scale / self.mean_loss(whole.scale_rows))

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        losses = self._whole.losses(responses)
        sums = [(losses[:, rows] * self.weight[rows]).sum(axis=1) for rows in self.folds]
        means = np.column_stack(sums) * (len(self.folds) / len(self.weight))
        return 1 - means / self.scale, losses


def _copy_traits(source: Metric, target: Metric) -> None:
    """Copy a metric's name, label, best score and similar attributes from `source` to `target`."""
    target.name = source.name
    target.label = source.label
    target.method = source.method
    target.best = source.best
    target.needs_contrast = source.needs_contrast
    # A constant amount scores differently in each fold, so its score has to be computed.
    target.chance = None if source.truth.classes is None else source.chance


def _equal_folds(weights: Sequence[np.ndarray | None], folds: Sequence[slice]) -> np.ndarray:
    """Return a weight for every row such that each of the row slices `folds` has the same total.
    `weights` holds the weights within each fold, with a mean of 1, or None for equal ones.
    """
    joined = np.empty(folds[-1].stop)
    for weight, rows in zip(weights, folds, strict=True):
        joined[rows] = 1 if weight is None else weight
        joined[rows] *= len(joined) / len(folds) / (rows.stop - rows.start)
    return joined
