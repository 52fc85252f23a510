"""Stores a run's shuffles and the model's predictions for them, within a memory budget, so that
other results can be computed and animated later without the model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.collectors.movement import MovedPredictions
from permgl.analysis.collectors.outcomes import MissedRows
from permgl.analysis.scale import link_of
from permgl.analysis.scoring import Scoring
from permgl.data.problem import Problem
from permgl.models.links import logistic
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses, of_rows
from permgl.study.sampling import Sample, draw_sample
from permgl.study.study import Shown
from permgl.study.swaps import Predictions, Swaps
from permgl.support.limits import free_memory, total_memory
from permgl.support.parallel.threads import evenly

# The same on every machine, so that a later question gets the same answer on each.
BUDGET_BYTES = 1 << 26
MOST_CLASSES = 32  # of more, only the labels and what the metrics read are kept
MEMORY_SHARE = 0.25  # of the machine's, for what a window plays

_FEWEST_ROWS = 50
_PROBED_ROWS = 512
_WINDOW_BYTES_PER_ROW = 100  # that a window takes apart from the predictions
_RUN_BYTES_PER_ROW = 64  # that the run takes while it scores
_MOST_PLOTTED_BYTES = 3 << 29


class Keeper(Collector):
    """Stores the predictions before and after every shuffle, for all rows if they fit in the memory
    budget and otherwise for a random sample.

    It also measures how far the predictions move, since it reads all of them. With `playback`, a
    sample is supplemented by what the window needs to animate many more rows.
    """

    def __init__(
        self,
        scoring: Scoring,
        columns: Sequence[tuple[int, ...]],
        own_donors: bool,
        seed: int,
        playback: bool,
    ) -> None:
        """Prepare to store the shuffles of each feature, whose column positions are in `columns`.

        `own_donors` means that features differ in which rows supply their shuffled values. `seed`
        draws the sample of rows, and `playback` also stores what the window's animation needs.
        """
        self._scoring = scoring
        self._truth = truth = scoring.truth
        self._columns = tuple(columns)
        self._shape = len(columns), scoring.repeats
        self._own_donors = own_donors
        self._seed = seed
        self._playback = playback
        self._asked = {metric.method for metric in scoring.metrics}
        self.methods = truth.methods
        if truth.classes is None or len(truth.classes) > MOST_CLASSES:
            self.methods &= {PREDICT, *self._asked}
        self.sample = Sample(np.arange(0), None)
        self.missed: MissedRows | None = None  # of the shown rows, if there are any
        self._logistic = False  # whether probabilities are left out, as the margins give them
        self._has_log_odds = False  # whether the margins, kept or not, are known to be log odds
        self._stores: list[_Store] = []

    def start(self, baseline: Responses) -> None:
        if {DECISION, PROBA} <= self.methods:
            self._drop_a_score(baseline)
        self.moved = MovedPredictions(self._truth, self._shape, self.methods, self._logistic)
        self.moved.start(baseline)
        compact = self._compact(baseline)
        types = {key: self._stored_type(key, values) for key, values in compact.items()}
        row_bytes = self._bytes_per_row(compact, types)
        if self._own_donors:
            row_bytes += 4 * self._shape[0] * self._shape[1]
        fitting = max(_FEWEST_ROWS, BUDGET_BYTES // row_bytes)
        codes = None if self._truth.classes is None else self._truth.codes
        self.sample = self._draw(fitting, codes)
        self._kept = self._new_store(self.sample.rows, compact, types, self._own_donors)
        if self._playback and len(self.sample.rows) < len(self._truth.y):
            self._start_playback(baseline, compact)

    def add(self, part: None, batch: Batch) -> None:
        compact = self._compact(batch.responses)
        for store in self._stores:
            store.add(batch, compact)
        self.moved.add(part, batch)
        if self.missed is not None:
            self.missed.add(part, batch)

    def swaps(self, shared_donors: np.ndarray) -> Swaps:
        """Return a `Swaps` that tells, for each row whose predictions are stored, which row
        supplied its value in each shuffle. `shared_donors`, (repeats, all rows), gives those source
        rows unless each feature has its own.
        """
        return self._kept.swaps(self._columns, shared_donors)

    def predictions(self) -> Predictions:
        """Return the stored rows' predictions before and after each shuffle, labelled with the
        model's link function, such as "logit".
        """
        predictions = self._kept.predictions(self._truth.classes, self._logistic)
        problem = self._scoring.rows
        assert isinstance(problem, Problem) and problem.model is not None
        if self._has_log_odds:
            return replace(predictions, link="logit")
        return replace(predictions, link=link_of(problem.model, predictions))

    def shown(self, shared_donors: np.ndarray) -> Shown | None:
        """Return the shuffles of the rows that the window animates and the predictions that it
        plots, or None if no extra rows were stored for it.

        `shared_donors`, (repeats, rows), gives the rows that supply shuffled values, unless each
        feature has its own.
        """
        if self.missed is None:
            return None
        swaps = self._played.swaps(self._columns, shared_donors)
        predicted = swaps.recipients.searchsorted(self._plotted.rows).astype(np.int32)
        predictions = self._plotted.predictions(self._truth.classes, self._logistic)
        return Shown(swaps, predicted, predictions)

    def _start_playback(self, baseline: Responses, compact: Responses) -> None:
        """Choose and allocate storage for the rows that the window animates, and for the subset
        whose predictions it plots. `baseline` holds the unshuffled predictions, and `compact` the
        same in stored form.
        """
        rows = len(self._truth.y)
        wanted = rows_played(rows, *self._shape, self._own_donors)
        played = self._draw(wanted).rows
        self._played = self._new_store(played, compact, {}, self._own_donors)
        self.missed = MissedRows(self._scoring, self._shape[0], self._played.selection)
        self.missed.start(baseline)
        self.methods |= self.missed.methods

        types = self._plotted_types(compact)
        budget = _plotted_bytes(len(played), *self._shape, self._own_donors)
        fitting = max(_FEWEST_ROWS, int(budget / self._bytes_per_row(compact, types)))
        # A smaller sample lies within a larger one, as all are drawn with one seed.
        if fitting >= wanted:
            self._plotted = self._new_store(played, compact, types, False)
        elif self.sample.weight is None and fitting <= len(self.sample.rows) < len(played):
            self._plotted = self._kept
        else:
            self._plotted = self._new_store(self._draw(fitting).rows, compact, types, False)

    def _draw(self, wanted: int, codes: np.ndarray | None = None) -> Sample:
        """Return all scored rows if there are at most `wanted`, and otherwise a random sample of
        about that many. Given each row's class in `codes`, the sample has extra rows of rare
        classes.
        """
        rows = len(self._truth.y)
        if wanted >= rows:
            return Sample(np.arange(rows, dtype=np.int32), None)
        return draw_sample(rows, wanted, self._seed, codes)

    def _new_store(
        self, rows: np.ndarray, compact: Responses, types: dict[str, np.dtype], own_donors: bool
    ) -> "_Store":
        """Return a new `_Store` for the predictions of the row positions `rows`, and register it so
        that every later shuffle is copied into it.

        `compact` is {output name: unshuffled predictions}, and `types` the dtype of each output to
        keep. With `own_donors` it also records which rows supplied the shuffled values.
        """
        store = _Store(rows, self._shape, compact, types, own_donors)
        self._stores.append(store)
        return store

    def _bytes_per_row(self, compact: Responses, types: dict[str, np.dtype]) -> int:
        """Return the bytes needed to store one row's predictions for all features and repeats.
        `types` is {output name: dtype} of those to store, and the arrays in `compact` give their
        shapes.
        """
        per_trial = sum(compact[key][0, :1].size * dtype.itemsize for key, dtype in types.items())
        return max(1, per_trial) * self._shape[0] * self._shape[1]

    def _drop_a_score(self, baseline: Responses) -> None:
        """Stop asking for either `predict_proba` or `decision_function` where no metric needs it
        and it follows from the other, which saves a call.

        That is so where the unshuffled probabilities in `baseline` are the logistic function or
        softmax of the decision values.
        """
        some = of_rows(baseline, evenly(len(self._truth.y), _PROBED_ROWS))
        derived = logistic(some[DECISION])
        own = some[PROBA]
        rounding = 8 * np.finfo(own.dtype).eps
        if derived.shape != own.shape or not np.allclose(derived, own, rtol=0, atol=rounding):
            return
        self._has_log_odds = True
        if PROBA not in self._asked:
            self._logistic = True
            self.methods -= {PROBA}
        elif DECISION not in self._asked and baseline[PROBA].min() > 100 * rounding:
            # Short of rounding to 0 or 1, probabilities hold all that the margins do.
            self.methods -= {DECISION}

    def _compact(self, responses: Responses) -> Responses:
        """Return the model outputs `responses`, {method: array}, in the form for storage: a
        classifier's labels become positions among its classes, and of two probabilities only the
        second is kept. For a model without classes, only `predict` is kept.
        """
        truth = self._truth
        if truth.classes is None:
            return {PREDICT: responses[PREDICT]}
        compact = {key: responses[key] for key in sorted(self.methods & {DECISION, PROBA})}
        if PROBA in compact and compact[PROBA].shape[2:] == (2,):
            compact[PROBA] = compact[PROBA][..., 1]
        compact[CLASS_INDEX] = truth.predicted_codes(responses)
        return compact

    def _stored_type(self, key: str, baseline: np.ndarray) -> np.dtype:
        """Return the dtype in which to store the model output named `key`. It is that of the
        unshuffled values, `baseline`, widened where a shuffle may give longer text or fractions, or
        for class positions the smallest integer that fits.
        """
        if key == CLASS_INDEX:
            return np.min_scalar_type(len(self._truth.labels))
        if baseline.dtype.kind in "SU":  # a trial's label may be longer
            return np.dtype(object)
        if baseline.dtype.kind in "biu" and self._scoring.rows.task == "regression":
            return np.dtype(np.float64)
        return baseline.dtype

    def _plotted_types(self, compact: Responses) -> dict[str, np.dtype]:
        """Return {output name: dtype} for those predictions in `compact` that the window plots:
        float32 for amounts and scores, and a small integer for class positions.
        """
        single = np.dtype(np.float32)
        classes = self._truth.classes
        if classes is None:
            return {PREDICT: single} if compact[PREDICT].dtype.kind in "biuf" else {}
        types = {}
        score = DECISION if self._logistic else PROBA
        if score in compact:
            types[score] = single
        if len(classes) > 2 or not types:
            types[CLASS_INDEX] = self._stored_type(CLASS_INDEX, compact[CLASS_INDEX])
        return types


class _Store:
    """Holds the predictions of chosen `rows` before and after each shuffle and, with `own_donors`,
    which rows supplied their shuffled values.
    """

    def __init__(
        self,
        rows: np.ndarray,
        shape: tuple[int, int],
        baseline: Responses,
        types: dict[str, np.dtype],
        own_donors: bool,
    ) -> None:
        self.rows = rows
        scored = next(iter(baseline.values())).shape[1]
        self.selection = None if len(rows) == scored else rows
        self._baseline = {}
        self._trials = {}
        for key, dtype in types.items():
            row_shape = baseline[key].shape[2:]
            self._baseline[key] = np.empty((len(rows), *row_shape), dtype)
            self._trials[key] = np.empty((*shape, len(rows), *row_shape), dtype)
            self._copy(baseline[key], self._baseline[key][None])
        self._donors = np.empty((*shape, len(rows)), np.int32) if own_donors else None

    def add(self, batch: Batch, compact: Responses) -> None:
        """Copy the stored rows' predictions for the shuffles in `batch` out of `compact`, {output
        name: (shuffles, all rows, ...)}. If each feature has its own permutations, copy those too.
        """
        for key, trials in self._trials.items():
            self._copy(compact[key], trials[batch.feature, batch.trials])
        if self._donors is not None:
            self._copy(batch.donors, self._donors[batch.feature, batch.trials])

    def swaps(self, columns: tuple[tuple[int, ...], ...], shared_donors: np.ndarray) -> Swaps:
        """Return a `Swaps` that tells which row supplied each stored row's value in each shuffle.
        `columns` holds each feature's column positions.

        The source rows are those recorded for each feature, or else are taken from `shared_donors`,
        (repeats, all rows), which is not copied if all rows are stored.
        """
        if self._donors is not None:
            return Swaps(columns, self.rows, self._donors)
        if self.selection is not None:
            shared_donors = shared_donors.take(self.selection, axis=1)
        return Swaps(columns, self.rows, shared_donors[None])

    def predictions(self, classes: np.ndarray | None, is_logistic: bool) -> Predictions:
        """Return the stored predictions before and after each shuffle as a `Predictions`.
        `is_logistic` says that probabilities are to be derived from the decision values.
        """
        return Predictions(self._baseline, self._trials, classes, is_logistic)

    def _copy(self, trials: np.ndarray, out: np.ndarray) -> None:
        """Copy the rows that this object stores from `trials`, an array (shuffles, all rows, ...),
        into `out`, (shuffles, stored rows, ...).
        """
        with np.errstate(over="ignore"):  # what is only plotted may not fit single precision
            if self.selection is None:
                out[:] = trials
                return
            for trial, place in zip(trials, out, strict=True):
                if trial.flags.c_contiguous and trial.dtype == place.dtype:
                    trial.take(self.selection, axis=0, out=place, mode="clip")
                else:  # `take` is quicker, but would first copy all of an array that has gaps
                    place[:] = trial[self.selection]


def played_bytes(rows: int, features: int, repeats: int, own_donors: bool) -> float:
    """Return about how many bytes the window needs to animate the shuffles of `rows` rows, apart
    from their predictions. With `own_donors`, each feature has its own row permutations.
    """
    donors = 4 * repeats * (features if own_donors else 1)
    outcomes = features * repeats / 8
    return rows * (9 + donors + outcomes)


def rows_played(rows: int, features: int, repeats: int, own_donors: bool) -> int:
    """Return how many of a table's `rows` the window can animate within this machine's memory. With
    `own_donors`, each feature has its own row permutations, which takes more.
    """
    fitting = MEMORY_SHARE * total_memory() / played_bytes(1, features, repeats, own_donors)
    return min(rows, max(_FEWEST_ROWS, int(fitting)))


def _plotted_bytes(rows: int, features: int, repeats: int, own_donors: bool) -> float:
    """Return how many bytes may be spent on storing the predictions that the window plots, when it
    animates `rows` rows. With `own_donors`, each feature has its own row permutations.

    The budget is 1 GiB less what the run and the window need, with a floor that grows with the
    rows. It is then limited by the machine's spare memory, and clipped to a fixed range.
    """
    window = _WINDOW_BYTES_PER_ROW * rows
    played = played_bytes(rows, features, repeats, own_donors)
    wanted = max(2**30 - window - played - _RUN_BYTES_PER_ROW * rows, window / 20)
    spare = MEMORY_SHARE * total_memory() - played
    budget = min(wanted, spare, MEMORY_SHARE * free_memory())
    return float(np.clip(budget, BUDGET_BYTES // 4, _MOST_PLOTTED_BYTES))
