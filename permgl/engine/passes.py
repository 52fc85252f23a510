"""A pass of all the shuffles over a problem's model, or over its folds' models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from permgl.data.problem import Problem
from permgl.engine.collectors.base import Collector, methods_of
from permgl.engine.collectors.scores import Scores
from permgl.engine.evaluators.base import Evaluator, Inexact, Job
from permgl.engine.evaluators.choose import choose
from permgl.engine.evaluators.folds import FoldsEvaluator
from permgl.engine.evaluators.whole_table import WholeTableEvaluator
from permgl.engine.trials import Trials
from permgl.metrics.scorers import Opaque, Scorer
from permgl.models import Adapter
from permgl.models.predictor import Predictor
from permgl.progress import Progress
from permgl.tables import Table

T = TypeVar("T")


def exactly(attempt: Callable[[bool], T], shortcuts: bool = True) -> T:
    """Run `attempt(shortcuts)`, and again without shortcuts if the model disowns one."""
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
    """The trial loops that serve some collectors, each with its own, which have seen the baseline.

    Scorers that need the model itself get a pass of their own, so that all else keeps its shortcut.
    """
    opaque = {
        c: c.metric for c in collectors if isinstance(c, Scores) and isinstance(c.metric, Opaque)
    }
    others = [collector for collector in collectors if collector not in opaque]
    passes: list[tuple[Trials, list[Collector]]] = []
    if opaque:
        evaluator = _scorer_evaluator(problem, job, list(opaque.values()))
        passes.append((Trials(evaluator, Predictor(frozenset()), job, progress), list(opaque)))
    if others:
        job = replace(job, methods=predictor.calls(methods_of(others)))
        make = choose if shortcuts else WholeTableEvaluator
        evaluator = _per_fold(problem, job, lambda model, table, job, _: make(model, table, job))
        passes.append((Trials(evaluator, predictor, job, progress), others))
    for trials, own in passes:
        trials.start(own)
    return passes


def _scorer_evaluator(problem: Problem, job: Job, metrics: Sequence[Opaque]) -> Evaluator:
    """The evaluator whose responses are the scores of scorers that need the model itself."""

    def make(model: Adapter, table: Table, job: Job, rows: slice | None) -> Evaluator:
        calls = {
            each.key: partial(_score, _of_rows(each.scorer, rows), model.model) for each in metrics
        }
        return WholeTableEvaluator(model, table, job, calls)

    return _per_fold(problem, job, make)


def _per_fold(
    problem: Problem, job: Job, make: Callable[[Adapter, Table, Job, slice | None], Evaluator]
) -> Evaluator:
    assert problem.model is not None
    if not problem.folds:
        return make(problem.model, problem.table, job, None)
    evaluators = []
    for rows, model, _ in problem.folds:
        assert model is not None
        table = problem.table.take(np.arange(rows.start, rows.stop))
        evaluators.append(make(model, table, job, rows))
    return FoldsEvaluator(evaluators, [fold.rows for fold in problem.folds], problem.model.classes)


def _of_rows(scorer: Scorer, rows: slice | None) -> Scorer:
    if rows is None:
        return scorer
    return replace(
        scorer, y=scorer.y[rows], weight=None if scorer.weight is None else scorer.weight[rows]
    )


def _score(scorer: Scorer, model: Any, X: Any) -> list[Any]:
    return [scorer(model, X)]
