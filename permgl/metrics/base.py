"""Defines the true target values that predictions are scored against, and the base classes of all
metrics.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models.responses import CLASS_INDEX, DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import spans

_FEW_LABELS = 8  # up to here, comparing with each label is quicker than a hash table


@dataclass(frozen=True, eq=False)
class Truth:
    """The true values and weights of the scored rows, with the model's classes if it has any."""

    y: np.ndarray
    weight: np.ndarray | None = None  # float64 (rows,)
    classes: np.ndarray | None = None  # the model's, in the order of its columns of scores
    positive: Any = None  # the positive class, if there are two
    methods: frozenset[str] = frozenset(METHODS)  # the model's methods that can be asked
    compiled: bool = False  # whether the job is large enough for the compiled loops

    def take(self, rows: np.ndarray | slice) -> "Truth":
        """Return a copy with the true values and weights of only the rows at positions `rows`."""
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, y=self.y[rows], weight=weight)

    @property
    def score_method(self) -> str | None:
        """The name of the classifier's method whose output ranks the rows, as for ROC AUC, or None
        if it has none.

        Like scikit-learn, it prefers `decision_function` to `predict_proba`.
        """
        for method in (DECISION, PROBA):
            if method in self.methods:
                return method
        return None

    @property
    def has_contrast(self) -> bool:
        """Whether the rows hold at least two classes with a weight above zero, as ROC AUC and F1
        need.
        """
        return bool(np.count_nonzero(self.support) >= 2)

    @cached_property
    def labels(self) -> np.ndarray:
        """The model's classes, followed by any labels that occur only in the target."""
        assert self.classes is not None
        unknown = self._class_codes == len(self.classes)
        if not unknown.any():
            return self.classes
        return np.concatenate([self.classes, np.unique(self.y[unknown])])

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's true label as an integer: its index in `labels`."""
        if self.labels is self.classes:
            return self._class_codes
        return encode(self.y, self.labels)

    @cached_property
    def support(self) -> np.ndarray:
        """The total weight of the rows of each class in `labels`, or their number without
        weights.
        """
        return np.bincount(self.codes, self.weight, len(self.labels)).astype(float)

    @cached_property
    def positive_code(self) -> int | None:
        """The index, 0 or 1, of the positive class in `labels`, or None unless there are two labels
        and one is the positive class.
        """
        if self.positive is None or len(self.labels) != 2:
            return None
        for code in (0, 1):
            if self.labels[code] == self.positive:
                return code
        return None

    @cached_property
    def unit_weight(self) -> np.ndarray | None:
        """The rows' weights scaled to a mean of 1, or None without weights."""
        return None if self.weight is None else self.weight / self.weight.mean()

    def predicted_codes(self, responses: Responses) -> np.ndarray:
        """Return each predicted label as its index in `labels`, (shuffles, rows), from `responses`,
        {model method: output}.

        A label that is not among them gets `len(labels)`. The result is cached in `responses`.
        """
        if CLASS_INDEX not in responses:
            responses[CLASS_INDEX] = encode(self.predicted(responses), self.labels)
        return responses[CLASS_INDEX]

    def predicted(self, responses: Responses) -> np.ndarray:
        """Return the output of `predict` in each shuffle, (shuffles, *y.shape), from `responses`,
        {model method: output}. Raise `PermglError` if its shape does not fit the target's.
        """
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
    def _class_codes(self) -> np.ndarray:
        """Each row's true label as its index in the model's `classes`, or `len(classes)` if it is
        not among them.
        """
        assert self.classes is not None
        return encode(self.y, self.classes)


def encode(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each value's position among the labels, or `len(labels)` if it is not among them."""
    dtype = np.min_scalar_type(len(labels))
    if len(labels) <= _FEW_LABELS:
        codes = np.full(values.shape, len(labels), dtype)
        for code in range(len(labels)):
            # Compared with a single enum member, numpy would turn that member into text.
            matches = values == labels[code : code + 1]
            codes -= matches.view(np.uint8) * dtype.type(len(labels) - code)
        return codes
    import pandas as pd

    found = pd.Index(labels).get_indexer(values.ravel()).reshape(values.shape)
    return np.where(found < 0, len(labels), found).astype(dtype)


class Metric:
    """A way to score a model's predictions for many shuffles at once. A larger score is better."""

    name: str  # the scorer's, such as "r2"
    label: str  # the same for people, such as "R²"
    method: str | None = PREDICT  # the model's method whose responses it reads
    best: float | None = 1.0  # a perfect score, from which losses are measured; None if unknown
    chance: float | None = None  # the score of a constant guess, if that is the same on any rows
    needs_contrast = False  # whether it is undefined on rows of a single class
    folds: Sequence[slice] = ()  # the runs of rows that it scores separately

    def __init__(self, truth: Truth) -> None:
        self.truth = truth

    def anchor(self, baseline: Responses) -> None:
        """Take note of `baseline`, the model's outputs for the unshuffled rows, before any shuffle
        is scored. Only a metric that measures changes from those needs to; the default does
        nothing.
        """

    def scores(self, responses: Responses) -> np.ndarray:
        """Return the score of each shuffle in `responses`, {model method: output of shape
        (shuffles, rows, ...)}. The result is (shuffles,), or (shuffles, folds) under
        cross-validation.
        """
        raise NotImplementedError


class RowMetric(Metric):
    """A metric that averages one loss for each row, which gives it a confidence interval.

    Its score is `best - weighted mean of the losses / scale`. Where a row has no loss of its own,
    as under F1 or ROC AUC, its pseudo-value serves: the whole loss plus the row's influence on it.
    Pseudo-values have the same mean, and the right variance.
    """

    own_losses = True  # whether each row's loss is its own, and not a pseudo-value
    bounded = False  # whether no single row's loss can be arbitrarily large
    scale = 1.0
    scale_rows: np.ndarray | None = None  # what `scale` is the weighted mean of, if it is estimated

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.weight = truth.unit_weight

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """Score `responses`, the model's outputs in some shuffles. Return each shuffle's score,
        (shuffles,), and each row's loss in it, (shuffles, rows) of bool or float64.
        """
        losses = self.losses(responses)
        return (self.best or 0) - self.mean_loss(losses) / self.scale, losses

    def losses(self, responses: Responses) -> np.ndarray:
        """Return each row's loss in each shuffle, (shuffles, rows), from `responses`, {model
        method: output}. For a metric that is a plain mean of such losses, this is the only method
        that a subclass must define.
        """
        raise NotImplementedError

    def scores(self, responses: Responses) -> np.ndarray:
        return self.evaluate(responses)[0]

    def measure_from(self, guess: Responses) -> None:
        """Turn this metric, in place, into a skill score such as D²: 1 - loss / (the loss of
        `guess`).

        `guess` is {model method: output of shape (1, rows, ...)} for a constant prediction.
        """
        self.scale_rows = self.losses(guess)[0]
        self.scale = float(self.mean_loss(self.scale_rows))
        self.best = 1.0
        self.chance = 0.0

    def mean_loss(self, losses: np.ndarray) -> np.ndarray:
        """Return the mean of `losses` along their last axis, which is of rows, using the rows'
        weights.
        """
        # No BLAS here: its rounding depends on a trial's place in the batch, and a trial that
        # changes nothing must score exactly the baseline.
        if self.weight is None:
            return losses.mean(axis=-1)
        rows = len(self.weight)
        sums = [(losses[..., span] * self.weight[span]).sum(axis=-1) for span in spans(rows)]
        return np.asarray(sum(sums)) / rows
