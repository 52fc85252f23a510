"""A window's request for a run, and the answer that it gets."""

from copy import copy
from dataclasses import dataclass, replace

from permgl.data.problem import Problem
from permgl.engine.result import Result
from permgl.errors import PermglError
from permgl.loading import load
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.study import Study
from permgl.progress import Progress
from permgl.scene.picture import default_axes
from permgl.scene.scatter import MOST_SINGLE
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
        cloud = copy(last.cloud)  # it keeps the points' places
        cloud.study = Study.of_result(result)
        cloud.trace = cloud.study.trace
        return replace(last, options=options, cloud=cloud)
    problem = last.problem if last else load(source, progress)
    cloud = Cloud(Study.of(problem, options, progress))
    for step, column in enumerate(default_axes(cloud)):
        progress("Placing the points", step / 3)
        cloud.places(column)
    cloud.shapes(slice(0, 1))
    if cloud.size > MOST_SINGLE:
        from permgl.playback import binning

        binning.warm_up()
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
