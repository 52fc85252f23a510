"""Sets up the passes of all shuffles over a problem's model, or over its folds' models."""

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
    """One model, the rows that it answers for, and the scorers of those rows."""

    model: Adapter
    fold: slice | None  # None without cross-validation
    scorers: Scorers


def exactly(attempt: Callable[[bool], T], shortcuts: bool = True) -> T:
    """Return `attempt(shortcuts)`. If a fast evaluator turns out to disagree with the model,
    return `attempt(False)`, which calls only the model itself.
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
    """Return the loops that will predict every shuffle, each paired with the collectors that
    summarise its predictions. These have already been given the unshuffled predictions.

    Scorers that need the model itself get a pass of their own, so that all else keeps its shortcut.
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
    """Return each fold's model with its rows and scorers, or without folds the one model."""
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
    """Join the evaluators of the folds into one, or without folds return the only one."""
    assert problem.model is not None
    if not problem.folds:
        return evaluators[0]
    return FoldsEvaluator(evaluators, [fold.rows for fold in problem.folds], problem.model.classes)


def _calling(problem: Problem, job: Job, part: _FoldModel) -> Evaluator:
    """Return an evaluator that calls the scorers with the model on each shuffled table, and
    gives their scores in place of predictions.
    """
    model = part.model.model
    offset = offset_of(problem)
    if offset is not None:
        model = WithOffset(model, offset.take(part.fold or slice(None)))
    own_job = replace(job, fold=part.fold)
    return WholeTableEvaluator(part.model, problem.table, own_job, part.scorers, scored=model)


def _of_rows(scorer: Scorer, rows: slice) -> Scorer:
    """Return a scorer with the target and the weights of some rows only."""
    return replace(
        scorer, y=scorer.y[rows], weight=None if scorer.weight is None else scorer.weight[rows]
    )
