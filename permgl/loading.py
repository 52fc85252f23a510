"""Turns a description of the input (the demo, files, or objects in memory) into checked rows and a
model. Importing this is quick; the heavy imports wait for the first call.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from permgl.sources import Demo, Files, Given, Saved, Source
from permgl.support.errors import PermglError
from permgl.support.progress import Progress, silent

if TYPE_CHECKING:
    from permgl.data.fitting import Refittable
    from permgl.data.problem import Problem


def load(source: Source, progress: Progress = silent) -> Problem:
    """Return the rows and fitted model that `source` describes, checked against each other and
    ready to be scored. This reads any files, and fits the demo's model, the default model or each
    fold's copy.
    """
    assert not isinstance(source, Saved), "a finished result has no model to load"
    if isinstance(source, Demo):
        from permgl.datasets.demo import demo_problem

        return demo_problem(source, progress)
    from permgl.data.folds import validated

    problem = _all_rows(source, progress)
    if isinstance(source, Files) and source.model is None:
        from permgl.io.default_problem import default_problem

        return default_problem(problem, source, progress)
    return validated(problem, source, progress)


def load_refittable(source: Files | Given, progress: Progress = silent) -> Refittable:
    """Return all the rows of `source`, unsplit, with what it takes to fit copies of its model (or
    the default model) on any of them. Nothing is fitted yet.
    """
    from permgl.data.folds import refittable

    problem = _all_rows(source, progress)
    if isinstance(source, Files) and source.model is None:
        from permgl.io.default_problem import default_refittable

        return default_refittable(problem, source)
    return refittable(problem, source)


def _all_rows(source: Files | Given, progress: Progress) -> Problem:
    """Load all of a source's rows, unsplit, with their target and any model that the user gave."""
    has_target = bool(source.target) if isinstance(source, Files) else source.y is not None
    if source.refits and not has_target:
        raise PermglError("cv refits the model, which needs the true values. Give y or --target.")
    if isinstance(source, Files):
        from permgl.io.problems import file_problem

        return file_problem(source, progress)
    from permgl.data.align import align
    from permgl.data.problem import index_digest
    from permgl.models.refit import refit_schema

    schema = refit_schema(source.model, True) if source.refits else None
    return replace(align(source, schema), index_digest=index_digest(source.X))
