"""Works out which rows belong to one entity (such as a customer) and whether they form a time
series, from the user's `unit` and `time` options or else by searching the table.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data.dependence import series, units
from permgl.data.dependence.duplicates import find_duplicates
from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import SearchSample, comparable, unit_codes
from permgl.data.problem import Problem
from permgl.data.target import require_same_order
from permgl.sources import Given, Own
from permgl.support.errors import PermglError
from permgl.support.text.phrases import find_column, quoted
from permgl.tables import Column, Table

ROW_ORDER = "rows"  # as the time, it says that the rows are already in order

_FEWEST_ROWS = 30  # in which anything is looked for


def dependence_of(problem: Problem, source: Own) -> Dependence:
    """Return how the rows are grouped by entity (such as a customer) or time, from the user's
    `unit` and `time` options, or else by searching the data.
    """
    if _is_off(source.unit) and _is_off(source.time):
        return Dependence()
    problem = _with_index(problem, source)
    dates = getattr(source, "dates", None)
    if _is_named(source.unit) and _is_named(source.time):
        by_unit = _named_unit(problem, source)
        by_time = _named_time(problem, source, dates)
        return _combine(by_unit, by_time, SearchSample.random(problem, dates))
    if _is_named(source.unit):
        by_unit = _named_unit(problem, source)
        if _is_off(source.time) or problem.table.rows < _FEWEST_ROWS:
            return by_unit
        return _with_found_time(by_unit, SearchSample.random(problem, dates))
    if _is_named(source.time):
        return _named_time(problem, source, dates)
    if problem.table.rows < _FEWEST_ROWS:
        return Dependence()
    sample = SearchSample.random(problem, dates)
    return _search(sample, not _is_off(source.unit), not _is_off(source.time))


@np.errstate(all="ignore")  # huge or infinite values just fail every test
def _search(sample: SearchSample, for_units: bool, for_time: bool) -> Dependence:
    """Search the sample for rows that are not independent, and return the most reliable finding: a
    grouping by entity, time or duplication. If there is none, the result has no groups, and holds a
    warning if there was weak evidence.

    `for_units` turns on the search for repeated entities and duplicates, and `for_time` the search
    for a time order.
    """
    times = series.time_columns(sample)
    doubt = None
    for found in _findings(sample, times, for_units, for_time):
        if found is None:
            continue
        if found.groups is None:
            doubt = doubt or found
            continue
        if for_time and times and not found.in_time:
            found = _as_panel(found, sample, times[0])
        return replace(found, searched=True)
    return doubt or Dependence(searched=for_units and for_time)


def _as_panel(by_unit: Dependence, sample: SearchSample, time: int) -> Dependence:
    """Return the grouping of rows by entity, `by_unit`, as panel data whose times are in the
    sample's column at position `time`. It is returned unchanged unless the entities are observed
    over a long span.
    """
    codes = np.unique(sample.whole(time), return_inverse=True)[1]
    return units.as_panel(by_unit, codes, sample) or by_unit


@np.errstate(all="ignore")
def _with_found_time(by_unit: Dependence, sample: SearchSample) -> Dependence:
    """Add a time column, if one is detected in `sample`, to the user's grouping of rows by entity,
    `by_unit`, and return the result as panel data.

    The time matters only if some feature reveals it, by being the same for all entities at each
    time. Otherwise `by_unit` is returned unchanged.
    """
    times = series.time_columns(sample)
    if not times:
        return by_unit
    panel = _as_panel(by_unit, sample, times[0])
    if not panel.shared_columns:
        return by_unit
    return replace(panel, searched=True)


def _findings(
    sample: SearchSample, times: list[int], for_units: bool, for_time: bool
) -> Iterator[Dependence | None]:
    """Yield the result, or None, of each search for dependent rows, most reliable first: ID
    columns, time series, duplicates or unnamed entities, and row order.

    `times` are the time columns' positions. `for_units` turns on the searches for entities and
    duplicates, and `for_time` those for time order.
    """
    candidates = units.find_candidates(sample, times)
    if for_units:
        yield units.find_keyed_unit(candidates, times)
    if for_time:
        if for_units:
            stacked = [each for each in candidates if each.count < units.FEWEST_UNITS]
        else:
            stacked = candidates
        yield _find_stacked_series(sample, stacked, times)
        yield series.find_series(sample, times)
    if for_units:
        yield _wider(find_duplicates(sample), units.find_unnamed_unit(candidates))
    if for_time:
        yield series.find_undated_series(sample)


def _find_stacked_series(
    sample: SearchSample, candidates: list[units.Candidate], times: list[int]
) -> Dependence | None:
    """Return a grouping by time if the table stacks a few series that share their times, such as
    the weather of three cities, or else None.

    `candidates` are groupings of the rows that may tell the series apart, and `times` the positions
    of the time columns.
    """
    for each in candidates:
        for at in times:
            if each.is_once_at_each(at):
                return series.find_series(sample, [at], within=each.columns[0])
    return None


def _wider(copies: Dependence | None, unit: Dependence | None) -> Dependence | None:
    """Return the better of two groupings of the rows: `copies`, of exact duplicates, and `unit`, by
    a detected entity. Duplicates can pass for entities, so `unit` wins only if it has over 10%
    fewer groups.

    If either is None or holds only a warning, return `copies`, or `unit` if `copies` is None.
    """
    if copies is None or copies.groups is None or unit is None or unit.groups is None:
        return copies or unit
    if unit.groups.max() < 0.9 * copies.groups.max():
        return unit
    return copies


def _named_unit(problem: Problem, source: Own) -> Dependence:
    """Return the grouping of rows by the column or array that the user gave as `source.unit`, such
    as a customer ID. Raise if its values cannot be compared or are all equal.
    """
    name, column = _option_values(problem, source, "unit")
    what = "the given unit" if name is None else quoted(name)
    try:
        groups = unit_codes(column)
    except TypeError:
        raise PermglError(f"Rows cannot be grouped by {what}. Give numbers or text.") from None
    if not groups.any():
        raise PermglError(f"All rows are one unit by {what}. Choose a column with several values.")
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        name = None  # a measurement such as a height may tell the units apart, but is no key
    return units.by_unit(groups, what, name)


def _named_time(problem: Problem, source: Own, dates: str | None) -> Dependence:
    """Return the rows' order in time by the user's `source.time`: a column's name, an array, or
    "rows" for the table's order. `dates` is "dmy", "mdy" or None. Raise if it gives no order.
    """
    if _equals(source.time, ROW_ORDER) and ROW_ORDER not in problem.column_names:
        return series.by_time(np.arange(problem.table.rows), "the table's order")
    name, data = _option_values(problem, source, "time")
    what = "the given time" if name is None else quoted(name)
    column = Column.of(data, dates)
    if column.kind == "category" and not column.ordered:
        raise PermglError(
            f"Rows cannot be put in order by {what}. Give numbers, or dates such as 2024-01-31 "
            "(--dates settles whether the day or the month comes first)."
        )
    times = comparable(column)
    if (times == times[0]).all():
        raise PermglError(f"All rows have one time by {what}. Choose a column with several values.")
    return series.by_time(times, what)


def _combine(by_unit: Dependence, by_time: Dependence, sample: SearchSample) -> Dependence:
    """Return one `Dependence` for rows that have both an entity (`by_unit`) and a time (`by_time`).

    If the entities are observed over a long span, it describes panel data. Otherwise it treats
    whole entities as the steps of a time series, in the order of their mean times.
    """
    assert by_unit.groups is not None and by_time.groups is not None
    both = replace(by_unit, found=f"{by_unit.found} and {by_time.found.removeprefix('Rows ')}")
    panel = units.as_panel(both, by_time.groups, sample)
    if panel is not None:
        return panel
    mean_times = np.bincount(by_unit.groups, by_time.groups) / np.bincount(by_unit.groups)
    ranks = np.argsort(np.argsort(mean_times, kind="stable"))
    return replace(
        both, groups=ranks[by_unit.groups], in_time=True, held_out="long stretches of whole units"
    )


def _option_values(problem: Problem, source: Own, option: str) -> tuple[str | None, Any]:
    """Return (column name or None, per-row values) for the user's setting `source.unit` (each row's
    entity) or `source.time`, as `option` says. The setting is a column's name or an array.
    """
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
    return None, _for_kept_rows(given, problem)


def _with_index(problem: Problem, source: Own) -> Problem:
    """Return the problem with the named or time-typed levels of `source.X`'s pandas index added as
    non-feature columns (`aside`), since one may hold each row's entity or time.
    """
    if not (isinstance(source, Given) and hasattr(source.X, "iloc")):
        return problem
    index = source.X.index
    columns = {}
    for at, label in enumerate(index.names):
        level = index.get_level_values(at)
        holds_times = hasattr(level.array, "asi8")
        if label is None and not holds_times:
            continue
        name = "index" if label is None else str(label)
        if name not in problem.column_names:
            columns[name] = _for_kept_rows(level, problem)
    if not columns:
        return problem
    return replace(problem, aside={**problem.aside, **columns})


def _for_kept_rows(values: Any, problem: Problem) -> Any:
    """Return `values`, one for each row of the user's original table, as a column without the rows
    that the problem has dropped.
    """
    if hasattr(values, "to_frame"):
        table = Table.of(values.to_frame())
    else:
        table = Table.of(np.asarray(values)[:, None])
    if problem.row_ids is not None:
        table = table.take(problem.row_ids)
    return table.column(0)


def _is_off(option: Any) -> bool:
    return option is None or _equals(option, "none")


def _is_named(option: Any) -> bool:
    return not (_is_off(option) or _equals(option, "auto"))


def _equals(option: Any, word: str) -> bool:
    """Tell whether `option` is the string `word`. It may be an array, so `==` would not do."""
    return isinstance(option, str) and option == word
