"""Collects how far each feature's shuffles move the predictions, whatever that does to a score."""

from typing import NamedTuple

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector, feed
from permgl.metrics.base import Truth
from permgl.models import links
from permgl.models.responses import DECISION, PREDICT, PROBA, Responses, of_rows
from permgl.study.study import Study
from permgl.support.parallel.threads import evenly

_MEASURED_PREDICTIONS = 1 << 19  # up to here, every change in every trial is measured
_MEASURED_SHARE = 1 / 32  # of the rows of a larger run, at least
_FEWEST_MEASURED_ROWS = 1000
_FEWEST_MOVED_ROWS = 100  # of those measured in one trial; with fewer, all rows are looked at
_ROUNDING = 1e-12  # relative, in double precision
_ROUNDING_STEPS = 4  # of the last digit, in lower precision


class Movement(NamedTuple):
    """For each of F features, how far shuffling it moves the predictions on average, and whether it
    moves any.
    """

    sensitivity: np.ndarray  # (F,): their mean absolute change; NaN if it is not known
    used: np.ndarray  # bool (F,): False only if no prediction changed in any trial

    @classmethod
    def unknown(cls, features: int) -> "Movement":
        """Return a placeholder for `features` features whose effect on the predictions was not
        measured: each has a NaN mean change, and counts as used.
        """
        return cls(np.full(features, np.nan), np.ones(features, bool))


class MovedPredictions(Collector):
    """Measures the mean absolute change of the predictions when each feature is shuffled, and finds
    the features that change none.

    For a classifier that is the probability that moves between classes, or without probabilities
    the share of labels that change. A large run measures an even sample of its rows in each
    feature's first trial. Where hardly any of those move it reads all rows in all trials, so that
    no feature is wrongly called unused.
    """

    def __init__(
        self, truth: Truth, shape: tuple[int, int], methods: frozenset[str], logistic: bool = False
    ) -> None:
        """Prepare to measure the rows of `truth` in a run whose `shape` is (features, shuffles of
        each). `methods` names the model's methods that can be called.

        `logistic` says that the probabilities can be computed from `decision_function`.
        """
        self._truth = truth
        self._logistic = logistic
        # The finest response shows whether anything changed.
        self._finest = PREDICT
        if truth.classes is not None and PROBA in methods and not logistic:
            self._finest = PROBA
        elif truth.classes is not None and DECISION in methods:
            self._finest = DECISION
        self._by_labels = truth.classes is not None and self._finest != PROBA and not logistic
        self.methods = frozenset({self._finest})
        if self._by_labels:
            self.methods |= {PREDICT}
        self._changes = np.zeros(shape)
        self._moved = np.zeros(shape, bool)

        rows = len(truth.y)
        self._is_large = rows * self._changes.size > _MEASURED_PREDICTIONS
        # Whether many rows moved in a feature's first trial, and whether none did.
        self._many_moved = np.zeros(shape[0], bool)
        self._none_moved = np.zeros(shape[0], bool)
        wanted = max(_MEASURED_PREDICTIONS // shape[0], int(_MEASURED_SHARE * rows))
        wanted = max(wanted, _FEWEST_MEASURED_ROWS)
        self._sample = None
        weight = np.ones(min(rows, wanted)) if truth.weight is None else truth.weight
        if wanted < rows:
            self._sample = evenly(rows, wanted)
        if wanted < len(weight):
            weight = weight[self._sample]
        self._shares = weight / (weight.sum() or 1)  # of the measured rows

    def start(self, baseline: Responses) -> None:
        self._before = self._read(baseline)
        self._sample_before = of_rows(self._before, self._sample)
        self._sample_predictions = self._predictions(self._sample_before)
        self._tolerance = 0.0
        self._rounding = 0.0  # no rounding error of a measured row is larger
        finest = self._sample_before[self._finest]
        if finest.dtype.kind == "f":
            self._tolerance = max(_ROUNDING, _ROUNDING_STEPS * float(np.finfo(finest.dtype).eps))
            self._typical = float(np.abs(finest).mean())
            self._rounding = self._tolerance * (self._typical + float(np.abs(finest).max()))

    def add(self, part: None, batch: Batch) -> None:
        feature = batch.feature
        if self._is_large and self._many_moved[feature]:
            return
        responses = self._read(batch.responses)
        remaining = batch.trials
        if self._is_large and remaining.start == 0:
            first = {key: values[:1] for key, values in responses.items()}
            self._many_moved[feature] = self._measure(feature, slice(0, 1), first)
            self._none_moved[feature] = not self._moved[feature, 0]
            if self._many_moved[feature] or remaining.stop == 1:
                return
            remaining = slice(1, remaining.stop)
            responses = {key: values[1:] for key, values in responses.items()}
        if self._none_moved[feature]:
            place = feature, remaining
            self._changes[place], self._moved[place] = self._on_all_rows(responses)
        else:
            self._measure(feature, remaining, responses)

    def movement(self) -> Movement:
        """Return each feature's mean absolute change in prediction, and whether any prediction
        changed, once all shuffles have been added.
        """
        # Later trials that a thread measured early are ignored, so that timing changes nothing.
        sensitivity = np.where(self._many_moved, self._changes[:, 0], self._changes.mean(axis=1))
        return Movement(sensitivity, np.asarray(self._moved.any(axis=1)))

    def _measure(self, feature: int, trials: slice, responses: Responses) -> bool:
        """Record the mean change in prediction for a feature's shuffles in the slice `trials`,
        given the model's outputs `responses`, and return whether a sample of rows sufficed for all.

        A shuffle that changes too few of the sampled rows is measured again on all rows.
        """
        sample = of_rows(responses, self._sample)
        distances = self._distances(self._predictions(sample), self._sample_predictions)
        changes = self._changes[feature, trials]
        moved = self._moved[feature, trials]
        changes[:] = np.einsum("ij,j->i", distances, self._shares)
        moved_rows = np.count_nonzero(distances > self._rounding, axis=1)
        moved[:] = (moved_rows >= _FEWEST_MOVED_ROWS) & (changes > 0)
        if moved.all():
            return True
        doubtful = ~moved
        if moved.any():
            responses = {key: values[doubtful] for key, values in responses.items()}
        changes[doubtful], moved[doubtful] = self._on_all_rows(responses)
        return False

    def _on_all_rows(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """Return two arrays with an entry for each shuffle in the model's outputs `responses`: the
        mean change in prediction over all rows, and whether any changed beyond rounding.
        """
        after = responses[self._finest]
        before = self._before[self._finest]
        count, size = after.shape[:2]
        differs = after != before
        if differs.ndim > 2:
            differs = differs.reshape(count, size, -1).any(axis=2)
        trials, rows = np.divmod(np.flatnonzero(differs), size)
        if self._tolerance and len(rows):
            least = self._tolerance * self._typical
            close = np.isclose(after[trials, rows], before[0, rows], self._tolerance, least)
            real = ~close.reshape(len(rows), -1).all(axis=1)
            trials = trials[real]
            rows = rows[real]
        if not len(rows):
            return np.zeros(count), np.zeros(count, bool)
        changed = {key: values[trials, rows][None] for key, values in responses.items()}
        unchanged = of_rows(self._before, rows)
        distances = self._distances(self._predictions(changed), self._predictions(unchanged))[0]
        if self._truth.unit_weight is not None:
            distances = distances * self._truth.unit_weight[rows]
        return np.bincount(trials, distances, count) / size, np.bincount(trials, None, count) > 0

    def _read(self, responses: Responses) -> Responses:
        """Cut `responses`, {model method: output}, down to the outputs whose changes are measured,
        with predicted labels as class indices.
        """
        read = {key: responses[key] for key in self.methods - {PREDICT}}
        if self._by_labels:
            read[PREDICT] = self._truth.predicted_codes(responses)
        elif PREDICT in self.methods:
            read[PREDICT] = responses[PREDICT]
        return read

    def _predictions(self, responses: Responses) -> np.ndarray:
        """Return the array to compare from {model method: output}: that of `predict` if present, or
        else class probabilities, of two classes only the second's.
        """
        if PREDICT in responses:
            return responses[PREDICT]
        values = links.logistic(responses[DECISION]) if self._logistic else responses[PROBA]
        # Of two classes, one gains what the other loses.
        return values[..., 1] if values.shape[2] == 2 else values

    def _distances(self, after: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Return how far each row's prediction in `after` is from that in `before`, (shuffles,
        rows): the absolute difference, the probability that moved between classes, or whether the
        label changed.
        """
        if self._by_labels or after.dtype.kind not in "iuf":
            distances = after != before
        else:
            distances = np.subtract(after, before, dtype=np.float64)
            np.abs(distances, out=distances)
        if distances.ndim == 2:
            return distances
        if self._truth.classes is not None:
            return distances.sum(axis=2) / 2
        return distances.reshape(*distances.shape[:2], -1).mean(axis=2)


def movement_of(study: Study) -> Movement:
    """Return how far shuffling each feature changes a run's stored predictions on average, and
    whether it changes any.
    """
    shape = len(study.features), study.swaps.repeats
    predictions = study.predictions
    collector = MovedPredictions(study.truth, shape, predictions.methods, predictions.logistic)
    feed(study, [collector])
    return collector.movement()
