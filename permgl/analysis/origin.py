"""Records a run's provenance: its model, table, options, library versions and date. Pickles from
release 0.1.0 look for `Origin` in this module.
"""

import datetime
import platform
import sys

from permgl.data.problem import Problem
from permgl.metrics.identity import scorer_name
from permgl.models.adapter import library_of
from permgl.options import Options
from permgl.study.study import Origin

__all__ = ["Origin", "origin_of"]


def origin_of(problem: Problem, options: Options) -> Origin:
    """Return the provenance of a run that starts now on the model and rows in `problem`: the
    model's and the table's names, the options, library versions and the date.
    """
    assert problem.model is not None
    last_step = (problem.model.steps or [problem.model])[-1]
    versions = {"Python": platform.python_version()}
    for name in ("permgl", library_of(last_step.model), "sklearn", "numpy"):
        version = getattr(sys.modules.get(name), "__version__", None)
        if version:
            versions[name] = str(version)
    metric = [each if isinstance(each, str) else scorer_name(each) for each in options.metric]
    return Origin(
        model=problem.model.name,
        model_file=problem.model_file,
        table=problem.title.partition(" on ")[2],
        shape=(problem.table.rows, len(problem.table.names)),
        target=problem.target if problem.labelled else "",
        aside=tuple(problem.aside),
        options={**vars(options), "metric": tuple(metric)},
        versions=versions,
        date=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )
