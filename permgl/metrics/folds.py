"""A metric under cross-validation: its score in each fold, of which the mean is reported."""

from collections.abc import Sequence

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import Responses, of_rows


class FoldMean(Metric):
    def __init__(self, truth: Truth, parts: Sequence[Metric], folds: Sequence[slice]) -> None:
        """`parts` holds the metric of each fold's rows."""
        self.truth, self.parts, self.folds = truth, parts, folds
        for trait in ("name", "label", "method", "best", "needs_contrast"):
            setattr(self, trait, getattr(parts[0], trait))
        # One constant for all folds scores below R²'s usual zero, as their means differ.
        self.chance = None if truth.classes is None else parts[0].chance

    def anchor(self, baseline: Responses) -> None:
        for part, rows in zip(self.parts, self.folds, strict=True):
            part.anchor(of_rows(baseline, rows))

    def scores(self, responses: Responses) -> np.ndarray:
        folds = zip(self.parts, self.folds, strict=True)
        return np.column_stack([part.scores(of_rows(responses, rows)) for part, rows in folds])


class RowFoldMean(FoldMean, RowMetric):
    """The same where each fold's rows have losses. Every fold gets the same total weight."""

    parts: Sequence[RowMetric]

    def __init__(self, truth: Truth, parts: Sequence[RowMetric], folds: Sequence[slice]) -> None:
        super().__init__(truth, parts, folds)
        self.own_losses, self.bounded = parts[0].own_losses, parts[0].bounded
        self.weight = np.empty(len(truth.y))
        for part, rows in zip(parts, folds, strict=True):
            self.weight[rows] = 1 if part.weight is None else part.weight
            self.weight[rows] *= len(truth.y) / len(folds) / (rows.stop - rows.start)
        scales = [part.scale_rows / part.scale for part in parts if part.scale_rows is not None]
        self.scale_rows = np.concatenate(scales) if scales else None

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        found = [
            p.evaluate(of_rows(responses, r)) for p, r in zip(self.parts, self.folds, strict=True)
        ]
        losses = [each[1] / part.scale for each, part in zip(found, self.parts, strict=True)]
        return np.column_stack([each[0] for each in found]), np.concatenate(losses, axis=1)
