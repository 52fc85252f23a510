"""Loads a source as a `Problem`. Importing this is quick; the heavy imports wait for `load`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from permgl.sources import Demo, Files, Saved, Source
from permgl.support.errors import PermglError
from permgl.support.progress import Progress, silent

if TYPE_CHECKING:
    from permgl.data.problem import Problem


def load(source: Source, progress: Progress = silent) -> Problem:
    """Read or make the rows and the model, and check them against each other."""
    assert not isinstance(source, Saved), "a finished result has no model to load"
    if isinstance(source, Demo):
        from permgl.datasets.demo import demo_problem

        return demo_problem(source, progress)
    from permgl.data.folds import validated

    if source.refits and (not source.target if isinstance(source, Files) else source.y is None):
        raise PermglError("cv refits the model, which takes the true values. Give y or --target.")
    if isinstance(source, Files):
        from permgl.io.problems import file_problem

        problem = file_problem(source, progress)
        # The default model's problem has its units and folds already.
        return problem if source.model is None else validated(problem, source, progress)
    from permgl.data.align import align
    from permgl.data.problem import index_digest
    from permgl.models.refit import refit_schema

    schema = refit_schema(source.model, True) if source.refits else None
    problem = replace(align(source, schema), index_digest=index_digest(source.X))
    return validated(problem, source, progress)
