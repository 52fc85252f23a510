"""Where a result came from."""

import datetime
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from permgl.data.problem import Problem
from permgl.metrics.saved import scorer_name
from permgl.models.adapter import library_of
from permgl.options import Options


@dataclass(frozen=True)
class Origin:
    """The facts of a run that a reviewer asks for, and that its numbers do not tell."""

    model: str  # its kind, such as "LGBMClassifier"
    table: str  # the file's name; empty for a table in memory
    shape: tuple[int, int]  # the rows to be judged, before any sampling, and the model's columns
    target: str
    aside: tuple[str, ...]  # the names of the columns that the model does not take
    options: Mapping[str, Any]  # by their names in Python, with a scorer as its name
    versions: Mapping[str, str]  # of Python, permgl and the libraries that did the work
    date: str  # ISO 8601, in UTC


def origin_of(problem: Problem, options: Options) -> Origin:
    """The origin of a run that is made now."""
    assert problem.model is not None
    library = library_of((problem.model.steps or [problem.model])[-1].model)
    modules = {name: sys.modules.get(name) for name in ("permgl", library, "sklearn", "numpy")}
    versions = {name: getattr(module, "__version__", None) for name, module in modules.items()}
    metric = [each if isinstance(each, str) else scorer_name(each) for each in options.metric]
    return Origin(
        problem.model.name,
        problem.title.partition(" on ")[2],
        (problem.table.rows, len(problem.table.names)),
        problem.target if problem.labelled else "",
        tuple(problem.aside),
        {**vars(options), "metric": tuple(metric)},
        {"Python": platform.python_version()} | {k: str(v) for k, v in versions.items() if v},
        datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )
