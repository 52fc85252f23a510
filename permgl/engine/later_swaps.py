"""Predicts further shuffles with a finished run's model, by the same means as the run itself.

Interactions, two-feature prediction grids and the explanation of a row all come here. Each call
copies the rows that it needs into a small table, so its cost does not grow with the user's.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from permgl.analysis import scale
from permgl.data.problem import Fold, Problem
from permgl.data.training import offset_of
from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.engine.evaluators.checks import agrees
from permgl.engine.evaluators.choose import choose
from permgl.engine.evaluators.cross_validated import FoldsEvaluator
from permgl.engine.evaluators.whole_table import WholeTableEvaluator
from permgl.engine.passes import exactly
from permgl.metrics.base import Truth, encode
from permgl.models.ensemble import Ensemble
from permgl.models.predictor import Predictor
from permgl.models.responses import CLASS_INDEX, PREDICT, Responses
from permgl.study.live_model import no_swaps
from permgl.study.study import Study
from permgl.study.swaps import Predictions, Swaps
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.parallel.workers import Workers
from permgl.support.progress import Progress, silent
from permgl.tables import Borrowed, Table

_PROBED_ROWS = 128
_STAGE = "Asking the model"
_CHANGED = (
    "The model no longer gives the predictions that it gave in the run, so it cannot be asked "
    "again. If it was refitted, or it or X was changed, call explain again. A model that answers "
    "at random, or by the other rows in a batch, has no pairs or explanations."
)


@dataclass(frozen=True, eq=False)
class RunModel:
    """A finished run's model and data, kept to predict further shuffles. It also holds some of
    the run's predictions, to detect a model that has changed since.
    """

    rows: Problem
    predictor: Predictor  # with the offset of every row
    truth: Truth  # of the study, which numbers the labels
    n_jobs: int
    shortcuts: bool
    probed: np.ndarray  # the positions of a few rows
    expected: Responses  # what the model said of them in the run
    probed_methods: set[str]
    read_trees: dict[int, tuple[object, Ensemble]] | None = None  # as in `Job`

    @classmethod
    def of(
        cls,
        study: Study,
        problem: Problem,
        kept: np.ndarray,
        predictor: Predictor,
        n_jobs: int,
        shortcuts: bool,
    ) -> "RunModel":
        """Return a `RunModel` for the finished run `study`, with some of its unshuffled predictions
        to check the model against later.

        `kept` are the positions in `problem` of the rows whose predictions the study stores.
        `shortcuts` allows faster ways of predicting than calling the model, on `n_jobs` threads.
        """
        # Being only a part of the table, these rows also expose a model that looks at its batch.
        some = evenly(len(kept), max(1, min(_PROBED_ROWS, len(kept) // 2)))
        some = some[np.argsort(kept[some], kind="stable")]
        methods = scale.link_methods(study)
        expected = study.predictions.in_trial(None, some, methods)
        predictor = replace(predictor, offset=offset_of(problem))
        return cls(
            problem, predictor, study.truth, n_jobs, shortcuts, kept[some], expected, methods
        )

    def checked(self) -> "RunModel":
        """Raise `PermglError` unless the model still gives the predictions that it gave the run.

        Returns a copy that caches the model's trees between calls of `predict`. Use it for one
        analysis and then drop it, since it would not notice a later refit.
        """
        try:
            found = self.predict(no_swaps(self.probed), self.probed_methods, silent).before()
        except (PermglError, LookupError, ValueError) as error:
            raise PermglError(_CHANGED) from error
        for key, expected in self.expected.items():
            if not _are_equal(expected[0], found[key][0]):
                raise PermglError(_CHANGED)
        return replace(self, read_trees={})

    def predict(
        self,
        swaps: Swaps,
        methods: Collection[str],
        progress: Progress,
        borrowed: Sequence[Borrowed] = (),
    ) -> Predictions:
        """Return what the model's `methods`, such as `predict_proba`, give for the rows that the
        shuffle plan `swaps` names, unshuffled and after each of its shuffles.

        Before that, each row takes the values in `borrowed`, which names columns and the rows to
        copy them from.
        """
        progress(_STAGE, 0.0)
        table, donors = self._small_table(swaps, borrowed)
        lists = list(donors)  # evaluators save work where swaps share one array of donors
        own_swaps = []
        for index, columns in enumerate(swaps.columns):
            own_swaps.append(Swap(columns, lists[index if len(lists) > 1 else 0]))
        attempt = partial(self._attempt, table, swaps.recipients, own_swaps, methods, progress)
        baseline, *answers = exactly(attempt, self.shortcuts)
        trials = {}
        for key, values in baseline.items():
            trials[key] = np.array([answer[key] for answer in answers])
            baseline[key] = values[0]
        return Predictions(baseline, trials, self.truth.classes, logistic=False)

    def _small_table(self, swaps: Swaps, borrowed: Sequence[Borrowed]) -> tuple[Table, np.ndarray]:
        """Copy the rows that `swaps` shuffles, followed by the rows that supply their values, into
        a new table. Return it, and `swaps.donors` renumbered as positions in it.

        `borrowed` names columns in which the shuffled rows first take other rows' values.
        """
        whole = self.rows.table
        if not swaps.columns:
            givers = swaps.recipients[:0]
            donors = swaps.donors
        else:
            givers, places = np.unique(swaps.donors, return_inverse=True)
            donors = (len(swaps.recipients) + places).astype(np.int32).reshape(swaps.donors.shape)
        rows = np.concatenate([swaps.recipients, givers])
        if not borrowed:
            return whole.take(rows), donors
        padded = [Borrowed(each.columns, np.append(each.donors, givers)) for each in borrowed]
        return replace(whole, X=whole.mixed(rows, padded)), donors

    def _attempt(
        self,
        table: Table,
        recipients: np.ndarray,
        swaps: list[Swap],
        methods: Collection[str],
        progress: Progress,
        shortcuts: bool,
    ) -> list[Responses]:
        """Return a list of {model method: output} for the first rows of `table`: unshuffled, and
        then for each of `swaps`. `recipients` are those rows' positions in the user's table.

        With `shortcuts`, a faster way than calling the model may be used, and `Inexact` is raised
        if it disagrees with the model.
        """
        predictor = self.predictor
        if predictor.offset is not None:
            predictor = replace(predictor, offset=predictor.offset.take(recipients))
        calls = predictor.calls(methods)
        with Workers(self.n_jobs) as workers:
            answers: list[Responses] = []

            def pulse(done: float = 0.0) -> None:
                progress(_STAGE, len(answers) / (1 + len(swaps)))

            workers.pulse = pulse
            repeats = len(swaps[0].donors) if swaps else 1
            job = Job(calls, len(recipients), len(swaps), repeats, workers)
            # Without any swap, a shortcut has no work to save.
            evaluator = self._evaluator(table, recipients, job, shortcuts and bool(swaps))
            for responses in _respond(evaluator, swaps, calls):
                answers.append(self._compact(predictor.read(responses), methods))
                pulse()
            evaluator.check()
        return answers

    def _evaluator(
        self, table: Table, recipients: np.ndarray, job: Job, shortcuts: bool
    ) -> Evaluator:
        """Return the object that predicts shuffles of the first rows of `table`, by a fast way if
        `shortcuts` allows one. `recipients` are those rows' ascending positions in the user's
        table, which decide the cross-validation model for each.
        """
        problem = self.rows
        assert problem.model is not None
        make = choose if shortcuts else WholeTableEvaluator
        if shortcuts:
            job = replace(job, trees=problem.model.tree_count, read_trees=self.read_trees)
        evaluators = []
        spans = []
        for fold in problem.folds or [Fold(slice(0, problem.table.rows), problem.model, 0)]:
            assert fold.model is not None
            start, stop = recipients.searchsorted([fold.rows.start, fold.rows.stop]).tolist()
            if start < stop:
                spans.append(slice(start, stop))
                evaluators.append(make(fold.model, table, replace(job, fold=spans[-1])))
        if len(evaluators) == 1:
            return evaluators[0]
        return FoldsEvaluator(evaluators, spans, problem.model.classes)

    def _compact(self, responses: Responses, methods: Collection[str]) -> Responses:
        """Return only the outputs of `methods` from the predictions `responses`, with labels as
        positions among the classes. A model without classes keeps only `predict`.
        """
        if self.truth.classes is None:
            return {PREDICT: responses[PREDICT]}
        compact = {method: responses[method] for method in methods if method != PREDICT}
        if PREDICT in methods and CLASS_INDEX in responses:
            compact[CLASS_INDEX] = responses[CLASS_INDEX]
        elif PREDICT in methods:
            labels = responses[PREDICT]
            compact[CLASS_INDEX] = encode(labels.reshape(labels.shape[:2]), self.truth.labels)
        return compact


def _respond(
    evaluator: Evaluator, swaps: list[Swap], methods: Sequence[str]
) -> Iterator[Responses]:
    """Yield {model method: output} from `evaluator` for the unshuffled rows, and then for each
    feature's shuffles in `swaps`.
    """
    yield dict(evaluator.baseline)
    if swaps:
        yield from evaluator.respond(swaps, methods)


def _are_equal(expected: np.ndarray, found: np.ndarray) -> bool:
    """Return whether two arrays of predictions have the same shape and values, allowing floats the
    rounding error of single precision.
    """
    if expected.shape != found.shape or found.dtype.kind != "f":
        return np.array_equal(expected, found)
    rounding = 16 * np.finfo(np.float32).eps
    return agrees(expected, found) or np.allclose(expected, found, rounding, 0)
