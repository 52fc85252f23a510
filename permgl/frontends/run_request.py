"""A window's request for a run, and the answer that it gets."""

from dataclasses import dataclass

from permgl.data.problem import Problem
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


def compute(source: Source, options: Options, problem: Problem | None, progress: Progress) -> Run:
    """Load unless `problem` is given, score, and make what the first frames would wait for."""
    problem = problem or source.load(progress)
    cloud = Cloud(Study.of(problem, options, progress))
    for step, column in enumerate(default_axes(cloud)):
        progress("Placing the points", step / 3)
        cloud.places(column)
    cloud.shapes(slice(0, 1))
    if cloud.size > MOST_SINGLE:
        from permgl.playback import binning

        binning.warm_up()
    return Run(source, options, problem, cloud)
