"""The dependence that the user names, or else the one that the table shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data.dependence import series, units
from permgl.data.dependence.duplicates import duplicates
from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import Sample
from permgl.data.dependence.values import MISSING, as_codes, as_numbers
from permgl.data.problem import Problem
from permgl.data.target import require_same_order
from permgl.sources import Given, Own
from permgl.support.errors import PermglError
from permgl.support.text.phrases import find_column, quoted
from permgl.tables import Table

_FEWEST_ROWS = 30  # in which anything is looked for


def dependence_of(problem: Problem, source: Own) -> Dependence:
    """How the problem's rows depend on each other. Nothing is looked for beside what is named."""
    unit, time = (None if _is(each, "none") else each for each in (source.unit, source.time))
    if unit is None and time is None:
        return Dependence()
    problem = _with_index(problem, source)
    if all(each is None or _is(each, "auto") for each in (unit, time)):
        if problem.table.rows < _FEWEST_ROWS:
            return Dependence()
        sample = Sample.random(problem, getattr(source, "dates", None))
        with np.errstate(all="ignore"):  # huge or infinite values just fail every test
            return _search(sample, unit is not None, time is not None)
    by_unit = None if unit is None or _is(unit, "auto") else _named_unit(problem, source)
    in_time = None if time is None or _is(time, "auto") else _named_time(problem, source)
    if by_unit and in_time:
        return _both(by_unit, in_time)
    return by_unit or in_time or Dependence()


def _search(sample: Sample, unit: bool, time: bool) -> Dependence:
    """The first finding, from the surest kind to the least sure, or else the first doubt."""
    times = series.time_columns(sample)
    repeated = units.candidates(sample, times)

    def stacked() -> Dependence | None:
        few = (each for each in repeated if each.count < units.FEWEST_UNITS or not unit)
        pairs = ((each, at) for each in few for at in times if each.is_once_at_each(at))
        return next((series.series(sample, [at], each.columns[0]) for each, at in pairs), None)

    searches = (
        (unit, lambda: units.named_unit(repeated, times)),
        (time and times, stacked),
        (time, lambda: series.series(sample, times)),
        (unit, lambda: _wider(duplicates(sample), units.unnamed_unit(repeated))),
        (time, lambda: series.undated_series(sample)),
    )
    doubt = None
    for found in (search() for wanted, search in searches if wanted):
        if found and found.groups is not None:
            return found
        doubt = doubt or found
    return doubt or Dependence()


def _wider(copies: Dependence | None, unit: Dependence | None) -> Dependence | None:
    """Copies of a row look like a unit too. A unit is more than that only if it joins more rows."""
    if copies is None or copies.groups is None or unit is None or unit.groups is None:
        return copies or unit
    return unit if unit.groups.max() < 0.9 * copies.groups.max() else copies


def _named_unit(problem: Problem, source: Own) -> Dependence:
    name, column = _column(problem, source, "unit")
    what = "the given unit" if name is None else quoted(name)
    try:
        groups = as_codes(column)
    except TypeError:
        raise PermglError(f"Rows cannot be grouped by {what}. Give numbers or text.") from None
    if not groups.any():
        raise PermglError(f"All rows are one unit by {what}. Choose a column with several values.")
    return units.by_unit(groups, what, name)


def _named_time(problem: Problem, source: Own) -> Dependence:
    name, column = _column(problem, source, "time")
    what = "the given time" if name is None else quoted(name)
    times, kind = as_numbers(column, getattr(source, "dates", None))
    if kind == "label" and getattr(column.dtype, "ordered", False):
        times = np.where(column.isna(), MISSING, column.cat.codes)
    elif kind == "label":
        raise PermglError(
            f"Rows cannot be put in order by {what}. Give numbers, or dates such as 2024-01-31 "
            "(--dates settles whether the day or the month comes first)."
        )
    if (times == times[0]).all():
        raise PermglError(f"All rows have one time by {what}. Choose a column with several values.")
    return series.in_time(times, what)


def _both(by_unit: Dependence, in_time: Dependence) -> Dependence:
    """Whole units, in the order of their mean times."""
    groups: Any = by_unit.groups
    means = np.bincount(groups, in_time.groups) / np.bincount(groups)
    return replace(
        by_unit,
        groups=np.argsort(np.argsort(means, kind="stable"))[groups],
        in_time=True,
        found=f"{by_unit.found} and {in_time.found.removeprefix('Rows ')}",
        held_out="long stretches of whole units",
    )


def _column(problem: Problem, source: Own, option: str) -> tuple[str | None, Any]:
    """The name, if any, and the values that an option gives for the problem's rows."""
    given = getattr(source, option)
    if isinstance(given, str):
        names = problem.column_names
        name = names[find_column(given, names, f"to take as the {option}")]
        return name, problem.column(name)
    X: Any = getattr(source, "X", None)  # only Python gives arrays
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if np.shape(given) != (rows,):
        raise PermglError(
            f'{option} must be a column\'s name, "auto", None, or one value for each of the '
            f"{rows:,} rows of X, but has shape {np.shape(given)}."
        )
    require_same_order(X, given, option)
    return None, _of_rows(given, problem)


def _with_index(problem: Problem, source: Own) -> Problem:
    """A pandas index may hold the unit or the time, so its levels count as columns."""
    if not (isinstance(source, Given) and hasattr(source.X, "iloc")):
        return problem
    index, levels = source.X.index, {}
    for at, name in enumerate(index.names):
        level = index.get_level_values(at)
        if name is not None or hasattr(level.array, "asi8"):
            levels["index" if name is None else str(name)] = level
    taken = problem.column_names if levels else []
    columns = {
        name: _of_rows(level, problem) for name, level in levels.items() if name not in taken
    }
    return replace(problem, aside={**problem.aside, **columns}) if columns else problem


def _of_rows(values: Any, problem: Problem) -> Any:
    """One value for each of the user's rows, as `Table.column` has them for the problem's."""
    table = Table.of(
        values.to_frame() if hasattr(values, "to_frame") else np.asarray(values)[:, None]
    )
    return (table if problem.row_ids is None else table.take(problem.row_ids)).column(0)


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word
