"""A window's request for a run, and the answer that it gets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from permgl.analysis.evaluation import Evaluation, evaluate
from permgl.data.problem import Problem
from permgl.engine.run import Finished, run
from permgl.loading import load
from permgl.metrics.offers import on_offer
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.replay import Replay
from permgl.report import charting
from permgl.scene.supply import warm_up
from permgl.sources import Saved, Source
from permgl.study.query import Query
from permgl.support.errors import PermglError
from permgl.support.progress import Progress

RESCORING = frozenset({"metric", "ratio"})  # the options that need no call to the model


@dataclass(frozen=True, eq=False)
class Run:
    """What a window shows, and what it keeps in order to answer the next request sooner."""

    source: Source
    options: Options
    problem: Problem | None  # so that other options need no second load; None for a saved result
    cloud: Cloud
    scored: Evaluation  # as it came from the model, whatever metric is on show
    metrics: Mapping[str, Any]  # scorers or their names to choose from, by label
    seconds: float  # how long it took to load and to score


def compute(
    source: Source,
    options: Options,
    last: Run | None,
    progress: Progress,
    finished: Finished | None = None,
) -> Run:
    """Score, and make what the first frames would wait for. The `last` run's work is reused."""
    if last is not None and last.source is not source:
        last = None
    if last is not None and (result := _rescored(last, options, progress)):
        charting.effects(result)
        return replace(last, options=options, cloud=last.cloud.rescored(Replay.of_result(result)))
    started = monotonic()
    if isinstance(source, Saved):
        problem = None
        result = source.result
    else:
        problem = last.problem if last and last.problem else load(source, progress)
        result = run(problem, options, progress, playback=True, finished=finished)
    seconds = monotonic() - started
    progress("Finding the effects", 0.0)
    charting.effects(result)
    cloud = Cloud(Replay.of_result(result))
    warm_up(cloud, progress)
    metrics = last.metrics if last else _metrics(result)
    return Run(source, options, problem, cloud, result, metrics, seconds)


def changed(one: Options, other: Options) -> set[str]:
    """The names of the options that differ."""
    return {name for name, value in vars(one).items() if value != vars(other)[name]}


def _metrics(result: Evaluation) -> dict[str, Any]:
    """The result's own, and the usual ones that its predictions can serve."""
    study = result.study.with_rows("Another metric")
    labels = (each.metric_label for each in (result, *result.others))
    usual = on_offer(study.truth, study.rows.task == "classification") if result.labelled else {}
    return dict(zip(labels, result.query.metric, strict=True)) | usual


def _rescored(last: Run, options: Options, progress: Progress) -> Evaluation | None:
    """The result, if only the metric or the ratio has changed and the stored predictions serve."""
    if changed(options, last.options) - RESCORING:
        return None
    progress("Scoring the same trials again", 0.0)
    query = Query(options.metric or last.scored.query.metric, options.ratio)
    try:
        return evaluate(last.scored.study, query)
    except PermglError:
        if last.problem is None:
            raise
        return None
