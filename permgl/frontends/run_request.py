"""A window's request for a run, and the answer that it gets."""

from dataclasses import dataclass, replace

from permgl.data.problem import Problem
from permgl.engine.result import Result
from permgl.errors import PermglError
from permgl.loading import load
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.study import Study
from permgl.progress import Progress
from permgl.scene.supply import warm_up
from permgl.sources import Source


@dataclass(frozen=True, eq=False)
class Run:
    source: Source
    options: Options
    problem: Problem  # with its model, so that other options need no second load
    cloud: Cloud


def compute(source: Source, options: Options, last: Run | None, progress: Progress) -> Run:
    """Score, and make what the first frames would wait for. The `last` run's work is reused."""
    if last is not None and last.source is not source:
        last = None
    if last is not None and (result := _from_the_study(last, options)):
        return replace(last, options=options, cloud=last.cloud.rescored(Study.of_result(result)))
    problem = last.problem if last else load(source, progress)
    cloud = Cloud(Study.of(problem, options, progress))
    warm_up(cloud, progress)
    return Run(source, options, problem, cloud)


def _from_the_study(last: Run, options: Options) -> Result | None:
    """The result, if only the metric or the ratio has changed and the stored predictions serve."""
    changed = {name for name, value in vars(options).items() if value != vars(last.options)[name]}
    if not changed or changed - {"metric", "ratio"}:
        return None
    try:
        metric = options.metric if "metric" in changed else None
        return last.cloud.study.result.rescore(metric, ratio=options.ratio)
    except PermglError:
        return None
