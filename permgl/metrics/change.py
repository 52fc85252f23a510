"""The metric that needs no target: how far the model's own predictions move."""

import numpy as np

from permgl.metrics.base import RowMetric, Truth
from permgl.models.responses import PREDICT, PROBA, Responses

NAME = "prediction_change"


class PredictionChange(RowMetric):
    """The mean absolute change of an amount, the probability moved, or else the labels changed."""

    best, chance = 0.0, np.nan

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.method = PROBA if truth.classes is not None and PROBA in truth.methods else PREDICT
        self.bounded = truth.classes is not None
        what = "prediction" if truth.classes is None else "label"
        self.label = f"mean change in {'probability' if self.method == PROBA else what}"

    def anchor(self, baseline: Responses) -> None:
        self._before = self._read(baseline)

    def losses(self, responses: Responses) -> np.ndarray:
        after = self._read(responses)
        if after.dtype.kind != "f":
            change = after != self._before
            return change if change.ndim == 2 else change.mean(axis=2)
        change = np.abs(np.subtract(after, self._before, dtype=np.float64))
        if self.method == PROBA:
            return change.sum(axis=2) / 2  # what one class gains, the others lose
        return change if change.ndim == 2 else change.mean(axis=2)

    def _read(self, responses: Responses) -> np.ndarray:
        if self.method == PROBA:
            return responses[PROBA]
        if self.truth.classes is not None:
            return self.truth.predicted_codes(responses)
        predicted = self.truth.predicted(responses)
        return predicted.astype(np.float64) if predicted.dtype.kind in "iu" else predicted
