"""From a source to a `Problem`. Importing this is quick; the heavy imports wait for `load`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from permgl.progress import Progress, silent
from permgl.sources import Demo, Files, Source

if TYPE_CHECKING:
    from permgl.data.problem import Problem


def load(source: Source, progress: Progress = silent) -> Problem:
    """Read or make the rows and the model, and check them against each other."""
    if isinstance(source, Demo):
        from permgl.datasets.demo import demo_problem

        return demo_problem(source, progress)
    if isinstance(source, Files):
        from permgl.io.problems import file_problem

        return file_problem(source, progress)
    from permgl.data.align import align

    return align(source)
