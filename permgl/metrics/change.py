"""The metric for rows without a target, which measures how far the model's predictions move."""

import numpy as np

from permgl.metrics.base import RowMetric, Truth
from permgl.models.responses import PREDICT, PROBA, Responses

NAME = "prediction_change"


class PredictionChange(RowMetric):
    """A metric whose loss is the distance of each prediction from the unshuffled one.

    For amounts that is the absolute change, and for probabilities the total that moves between
    classes. For a classifier without probabilities it is 1 where the label changes.
    """

    best = 0.0
    chance = np.nan

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.bounded = truth.classes is not None
        if truth.classes is None:
            self.label = "mean change in prediction"
        elif PROBA in truth.methods:
            self.method = PROBA
            self.label = "mean change in probability"
        else:
            self.label = "mean change in label"

    def anchor(self, baseline: Responses) -> None:
        self._before = self._predictions(baseline)

    def losses(self, responses: Responses) -> np.ndarray:
        after = self._predictions(responses)
        if after.dtype.kind == "f":
            change = np.abs(np.subtract(after, self._before, dtype=np.float64))
        else:
            change = after != self._before
        if self.method == PROBA:
            return change.sum(axis=2) / 2  # what one class gains, the others lose
        return change if change.ndim == 2 else change.mean(axis=2)

    def _predictions(self, responses: Responses) -> np.ndarray:
        """Pick the array whose changes are measured from `responses`, {model method: output}: class
        probabilities, amounts as floats, or else labels.
        """
        if self.method != PREDICT:
            return responses[PROBA]
        if self.truth.classes is not None:
            return self.truth.predicted_codes(responses)
        predicted = self.truth.predicted(responses)
        if predicted.dtype.kind in "iu":
            return predicted.astype(np.float64)
        return predicted
