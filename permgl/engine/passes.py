"""Chooses how a run's shuffles are predicted, for one model or for each cross-validation fold's,
and sets up the loops over them. A scorer that must call the model itself gets a loop of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from permgl.analysis.collectors.base import Collector, methods_of
from permgl.analysis.collectors.scores import Scores
from permgl.data.problem import Problem
from permgl.data.training import offset_of
from permgl.engine.evaluators.base import Evaluator, Inexact, Job
from permgl.engine.evaluators.choose import choose
from permgl.engine.evaluators.cross_validated import FoldsEvaluator
from permgl.engine.evaluators.scorer import ScorerEvaluator, asked_of
from permgl.engine.evaluators.whole_table import Recipients, Scorers, WholeTableEvaluator
from permgl.engine.trials import Trials
from permgl.metrics.scorers import Opaque, Scorer
from permgl.models import Adapter
from permgl.models.offsets import WithOffset
from permgl.models.predictor import Predictor
from permgl.support.progress import Progress
from permgl.support.snapshot import StateSnapshot

T = TypeVar("T")


class _FoldModel(NamedTuple):
    """A fitted model with the slice of rows that it predicts (None is all) and the user's scorers,
    bound to those rows' targets.
    """

    model: Adapter
    fold: slice | None  # None without cross-validation
    scorers: Scorers


def exactly(attempt: Callable[[bool], T], shortcuts: bool = True) -> T:
    """Return `attempt(shortcuts)`, whose argument allows faster ways of predicting than calling the
    model. If one of those turns out to disagree with the model (`Inexact`), return
    `attempt(False)`.
    """
    try:
        return attempt(shortcuts)
    except Inexact:
        pass
    return attempt(False)


def start_passes(
    problem: Problem,
    predictor: Predictor,
    job: Job,
    collectors: Sequence[Collector],
    shortcuts: bool,
    progress: Progress,
) -> list[tuple[Trials, list[Collector]]]:
    """Return a list of (loop that will predict every shuffle, those of `collectors` that score or
    store its predictions). The collectors have already been given the unshuffled predictions.

    `shortcuts` allows faster ways of predicting than calling the model. There is one loop, or two
    if a scorer needs the model itself while other collectors can use a faster way.
    """
    assert problem.model is not None
    predictor = replace(predictor, offset=offset_of(problem))
    opaque: dict[Collector, Opaque] = {}
    others = []
    for collector in collectors:
        if isinstance(collector, Scores) and isinstance(collector.metric, Opaque):
            opaque[collector] = collector.metric
        else:
            others.append(collector)
    parts = _parts(problem, list(opaque.values()))

    passes: list[tuple[Trials, list[Collector]]] = []
    types = None  # of the responses that the scorers ask for, if they ask for nothing else
    if opaque:
        # Alone, and with a model that may have no shortcut, a scorer gains nothing from a proxy.
        gains = bool(others) or problem.model.is_trusted
        is_plain = not predictor.gives and predictor.offset is None
        try_proxy = shortcuts and gains and is_plain
        before = []
        if try_proxy:
            before = [StateSnapshot(metric.scorer.function) for metric in opaque.values()]
        first = parts[0]
        calling = _calling(problem, job, first)
        if try_proxy:
            rows = Recipients(problem.table, replace(job, fold=first.fold)).own
            types = asked_of(first.model, rows, first.scorers, calling.baseline, before)
        if not types:
            if shortcuts:
                job.declined.append("The scorer took no shortcut, as it may need the model itself.")
            evaluators = [calling, *(_calling(problem, job, part) for part in parts[1:])]
            trials = Trials(_over_folds(problem, evaluators), Predictor(frozenset()), job, progress)
            passes.append((trials, list(opaque)))

    if others or types:
        job = replace(job, methods=predictor.calls(methods_of(others).union(types or ())))
        evaluators = []
        make = choose if shortcuts else WholeTableEvaluator
        for model, fold, scorers in parts:
            own_job = replace(job, fold=fold)
            own = make(model, problem.table, own_job)
            if types:
                own = ScorerEvaluator(own, model, problem.table, own_job, scorers, types)
            evaluators.append(own)
        trials = Trials(_over_folds(problem, evaluators), predictor, job, progress)
        passes.append((trials, list(collectors) if types else others))
    for trials, served in passes:
        trials.start(served)
    return passes


def _parts(problem: Problem, metrics: Sequence[Opaque]) -> list[_FoldModel]:
    """Return for each cross-validation fold its model, its rows, and the scorers behind `metrics`
    bound to those rows. Without folds, the list has one entry for all rows.
    """
    assert problem.model is not None
    if not problem.folds:
        return [_FoldModel(problem.model, None, {each.key: each.scorer for each in metrics})]
    parts = []
    for rows, model, _ in problem.folds:
        assert model is not None
        scorers = {each.key: _of_rows(each.scorer, rows) for each in metrics}
        parts.append(_FoldModel(model, rows, scorers))
    return parts


def _over_folds(problem: Problem, evaluators: Sequence[Evaluator]) -> Evaluator:
    """Return one evaluator (the object that predicts shuffled rows) for the whole table, given one
    for each cross-validation fold. Without folds, return the only one.
    """
    assert problem.model is not None
    if not problem.folds:
        return evaluators[0]
    return FoldsEvaluator(evaluators, [fold.rows for fold in problem.folds], problem.model.classes)


def _calling(problem: Problem, job: Job, part: _FoldModel) -> Evaluator:
    """Return an evaluator that builds each shuffled table for the rows of one fold (`part`), calls
    the user's scorers on it with that fold's model, and gives their scores in place of predictions.
    """
    model = part.model.model
    offset = offset_of(problem)
    if offset is not None:
        model = WithOffset(model, offset.take(part.fold or slice(None)))
    own_job = replace(job, fold=part.fold)
    return WholeTableEvaluator(part.model, problem.table, own_job, part.scorers, scored=model)


def _of_rows(scorer: Scorer, rows: slice) -> Scorer:
    """Return a copy of `scorer` whose target and sample weights are cut down to the slice
    `rows`.
    """
    return replace(
        scorer, y=scorer.y[rows], weight=None if scorer.weight is None else scorer.weight[rows]
    )
