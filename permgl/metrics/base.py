"""The labels that trials are scored against, and what every metric provides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import CLASS_INDEX, Responses
from permgl.errors import PermglError
from permgl.parallel.threads import spans


@dataclass(frozen=True, eq=False)
class Truth:
    """The target of the rows that are scored."""

    y: np.ndarray
    weight: np.ndarray | None = None  # float64 (rows,)
    classes: np.ndarray | None = None  # the model's, in the order of its columns of scores
    positive: Any = None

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
        return self._known_codes if self.labels is self.classes else _encode(self.y, self.labels)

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
            responses[CLASS_INDEX] = _encode(self.predicted(responses), self.labels)
        return responses[CLASS_INDEX]

    def predicted(self, responses: Responses) -> np.ndarray:
        """What `predict` returned in each trial. A single output has no axis of its own."""
        if "predict" not in responses:
            return self.labels[responses[CLASS_INDEX]]
        predicted = responses["predict"]
        if predicted[0].size != self.y.size:
            raise PermglError(
                f"The shape of the model's predictions, {predicted.shape[1:]}, does not match the "
                f"target's, {self.y.shape}. Give one target column for each output."
            )
        return predicted.reshape(-1, *self.y.shape)

    @cached_property
    def _known_codes(self) -> np.ndarray:
        assert self.classes is not None
        return _encode(self.y, self.classes)


def _encode(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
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

    name: str
    label: str
    method: str | None = "predict"  # the model's method whose responses it reads
    best: float | None = 1.0  # a perfect score, from which losses are measured; None if unknown
    ranks = False  # whether it looks at the order of the scores, not at any one cut

    def __init__(self, truth: Truth) -> None:
        self.truth = truth

    def scores(self, responses: Responses) -> np.ndarray:
        raise NotImplementedError


class RowMetric(Metric):
    """A metric that falls with the weighted mean of one loss per row.

    That gives it an interval, and an importance within any set of rows.
    """

    # The score is `best - mean loss / scale`. A metric that is not says so in `linear`.
    linear = True
    scale = 1.0
    scale_rows: np.ndarray | None = None  # what `scale` is the weighted mean of, if it is estimated
    strata: np.ndarray | None = None  # codes of groups of rows whose total weight is fixed
    order = 1  # how many rows meet in one term of the loss

    def __init__(self, truth: Truth) -> None:
        super().__init__(truth)
        self.weight = truth.unit_weight  # averages 1

    def losses(self, responses: Responses) -> np.ndarray:
        """(trials, rows): bool or float64."""
        raise NotImplementedError

    def scores(self, responses: Responses) -> np.ndarray:
        return self.scores_from(self.losses(responses))

    def scores_from(self, losses: np.ndarray) -> np.ndarray:
        assert self.best is not None
        return self.best - self.mean_loss(losses) / self.scale

    def measure_from(self, guess: Responses) -> None:
        """Score the share that is saved of the loss of one trial's `guess`."""
        self.scale_rows = self.losses(guess)[0]
        self.scale, self.best = float(self.mean_loss(self.scale_rows)), 1.0

    def mean_loss(self, losses: np.ndarray) -> np.ndarray:
        # No BLAS here: its rounding depends on a trial's place in the batch, and a trial that
        # changes nothing must score exactly the baseline.
        if self.weight is None:
            return losses.mean(axis=-1)
        rows = len(self.weight)
        sums = [(losses[..., span] * self.weight[span]).sum(axis=-1) for span in spans(rows)]
        return np.asarray(sum(sums)) / rows


def balanced_weight(truth: Truth) -> np.ndarray:
    """Row weights that average 1 and give every class that is present the same total."""
    support = truth.support
    share = len(truth.codes) / np.count_nonzero(support) / np.where(support > 0, support, np.inf)
    return share[truth.codes] if truth.weight is None else share[truth.codes] * truth.weight
