"""The labels that trials are scored against, and what every metric provides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models.responses import CLASS_INDEX, DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import spans


@dataclass(frozen=True, eq=False)
class Truth:
    """The target of the rows that are scored."""

    y: np.ndarray
    weight: np.ndarray | None = None  # float64 (rows,)
    classes: np.ndarray | None = None  # the model's, in the order of its columns of scores
    positive: Any = None
    methods: frozenset[str] = frozenset(METHODS)  # those whose responses can be had
    compiled: bool = False  # whether the job is large enough for the compiled loops

    def take(self, rows: np.ndarray | slice) -> "Truth":
        """The target of some of the rows."""
        return replace(
            self, y=self.y[rows], weight=None if self.weight is None else self.weight[rows]
        )

    @property
    def score_method(self) -> str | None:
        """The method that ranks a classifier's rows, in scikit-learn's order of preference."""
        return next((method for method in (DECISION, PROBA) if method in self.methods), None)

    @property
    def has_contrast(self) -> bool:
        """Whether the rows hold at least two classes."""
        return bool(np.count_nonzero(self.support) >= 2)

    @cached_property
    def labels(self) -> np.ndarray:
        """The model's classes, then those that only the target has."""
        assert self.classes is not None
        unknown = self._known_codes == len(self.classes)
        if not unknown.any():
            return self.classes
        return np.concatenate([self.classes, np.unique(self.y[unknown])])

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's position in `labels`."""
        return self._known_codes if self.labels is self.classes else encode(self.y, self.labels)

    @cached_property
    def support(self) -> np.ndarray:
        """The weight of each label's rows."""
        if self.weight is None and len(self.labels) == 2:
            second = np.count_nonzero(self.codes)
            return np.array([len(self.codes) - second, second], float)
        return np.bincount(self.codes, self.weight, len(self.labels)).astype(float)

    @cached_property
    def positive_code(self) -> int | None:
        if self.positive is None or len(self.labels) != 2:
            return None
        return next((code for code in (0, 1) if self.labels[code] == self.positive), None)

    @cached_property
    def unit_weight(self) -> np.ndarray | None:
        """The weights, scaled to average 1."""
        return None if self.weight is None else self.weight / self.weight.mean()

    def predicted_codes(self, responses: Responses) -> np.ndarray:
        """(trials, rows) positions in `labels`; one past the end for any other label."""
        if CLASS_INDEX not in responses:
            responses[CLASS_INDEX] = encode(self.predicted(responses), self.labels)
        return responses[CLASS_INDEX]

    def predicted(self, responses: Responses) -> np.ndarray:
        """What `predict` returned in each trial. A single output has no axis of its own."""
        if PREDICT not in responses:
            return self.labels[responses[CLASS_INDEX]]
        predicted = responses[PREDICT]
        if predicted[0].size != self.y.size:
            raise PermglError(
                f"The shape of the model's predictions, {predicted.shape[1:]}, does not match the "
                f"target's, {self.y.shape}. Give one target column for each output."
            )
        return predicted.reshape(-1, *self.y.shape)

    @cached_property
    def _known_codes(self) -> np.ndarray:
        assert self.classes is not None
        return encode(self.y, self.classes)


def encode(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each value's position among the labels, or one past the end."""
    dtype = np.min_scalar_type(len(labels))
    if len(labels) <= 8:
        codes = np.full(values.shape, len(labels), dtype)
        for code, label in enumerate(labels):
            codes -= (values == label).view(np.uint8) * dtype.type(len(labels) - code)
        return codes
    import pandas as pd

    found = pd.Index(labels).get_indexer(values.ravel()).reshape(values.shape)
    return np.where(found < 0, len(labels), found).astype(dtype)


class Metric:
    """Scores many trials at once. Larger is better."""

    name: str  # the scorer's, such as "r2"
    label: str  # the same for people, such as "R²"
    method: str | None = PREDICT  # the model's method whose responses it reads
    best: float | None = 1.0  # a perfect score, from which losses are measured; None if unknown
    chance: float | None = None  # the score of a constant guess, where no rows can change that
    needs_contrast = False  # whether it means nothing on rows of a single class
    folds: Sequence[slice] = ()  # the runs of rows that it scores apart

    def __init__(self, truth: Truth) -> None:
        self.truth = truth

    def anchor(self, baseline: Responses) -> None:
        """Is shown the unshuffled responses before any trial."""

    def scores(self, responses: Responses) -> np.ndarray:
        """(trials,), or under cross-validation (trials, folds)."""
        raise NotImplementedError


class RowMetric(Metric):
    """A metric that is `best - weighted mean of one loss per row / scale`, and so has an interval.

    Where a row has no loss of its own, as under F1 or ROC AUC, its pseudo-value serves: the whole
    loss plus the row's influence on it. Those have the same mean, and the right variance.
    """

    own_losses = True  # whether each row's loss is its own, and not a pseudo-value
    bounded = False  # whether no single row's loss can be arbitrarily large
    scale = 1.0
    scale_rows: np.ndarray | None = None  # what `scale` is the weighted mean of, if it is estimated

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.weight = truth.unit_weight  # averages 1

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """The scores, (trials,), and the losses, (trials, rows) of bool or float64."""
        losses = self.losses(responses)
        return (self.best or 0) - self.mean_loss(losses) / self.scale, losses

    def losses(self, responses: Responses) -> np.ndarray:
        """All that a metric with `own_losses` has to define."""
        raise NotImplementedError

    def scores(self, responses: Responses) -> np.ndarray:
        return self.evaluate(responses)[0]

    def measure_from(self, guess: Responses) -> None:
        """Score the share that is saved of the loss of one trial's `guess`."""
        self.scale_rows = self.losses(guess)[0]
        self.scale, self.best, self.chance = float(self.mean_loss(self.scale_rows)), 1.0, 0.0

    def mean_loss(self, losses: np.ndarray) -> np.ndarray:
        # No BLAS here: its rounding depends on a trial's place in the batch, and a trial that
        # changes nothing must score exactly the baseline.
        if self.weight is None:
            return losses.mean(axis=-1)
        rows = len(self.weight)
        sums = [(losses[..., span] * self.weight[span]).sum(axis=-1) for span in spans(rows)]
        return np.asarray(sum(sums)) / rows
