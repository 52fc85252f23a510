"""The result of any source: from a new run, or from a saved study with no model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from permgl.engine import questions, study_file
from permgl.engine.result import Result
from permgl.loading import load as load_problem
from permgl.options import FROM_A_STUDY, Options
from permgl.sources import Saved, Source
from permgl.support.errors import PermglError
from permgl.support.progress import Progress


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that `Result.save` or `Result.to_json` wrote. No code is run from the file.

    A .permgl file answers every question that the result did. JSON holds no rows, so it gives
    only the numbers, segments, effects and regions that are written in it.
    """
    return study_file.read(path, Result)


def result_of(source: Source, options: Options, progress: Progress, trace: bool = False) -> Result:
    """With `trace` it plays every row, if it can be played. A saved result is given as it is."""
    if isinstance(source, Saved):
        return source.result
    from permgl.engine.run import run

    problem = load_problem(source, progress)
    return run(problem, options, progress, trace=trace and problem.structured is None)


def answering(result: Result, asked: Mapping[str, Any]) -> Result:
    """A finished result as if it had been run with some other options."""
    if refused := [name for name in asked if name not in FROM_A_STUDY]:
        raise PermglError(
            f"A finished result holds no model, so it cannot take {', '.join(refused)}. "
            "Run again on the model and its table."
        )
    options = Options(**asked)
    by, worst_rows = options.by, options.worst_rows
    metric, ratio = options.metric or result.metrics, asked.get("ratio", result.ratio)
    if len(metric) == 1 and metric[0] in result.metrics and metric != result.metrics:
        result = result[metric[0]]
    if metric != result.metrics or ratio != result.ratio:
        result = result.rescore(None if metric == result.metrics else metric, ratio=ratio)
    if by:
        result = replace(result, levels={**result.levels, **{n: result.segments(n) for n in by}})
    if worst_rows:
        worst = questions.worst_rows(result, result.stored("The worst rows"), worst_rows)
        result = replace(result, worst=worst)
    return result


def options_of(result: Result) -> Options:
    """The options that a window's controls show for a finished result."""
    grouped = {f: own for f, own in zip(result.features, result.members, strict=True) if own[1:]}
    return Options(
        repeats=result.repeats,
        seed=result.seed,
        groups=grouped or None,
        conditional=result.conditional,
        ratio=result.ratio,
    )
