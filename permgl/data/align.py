"""Fit a table and its target to a model. Files and Python calls both pass through here."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from permgl.data import probing
from permgl.data import target as labels
from permgl.data.categories import fit_levels, place
from permgl.data.expected import Expected
from permgl.data.inspection import expected_by
from permgl.data.problem import Problem, Task
from permgl.data.remarks import Remarks
from permgl.errors import PermglError
from permgl.limits import require_shape
from permgl.tables.table import Table
from permgl.text.matching import counted, listing, match_names, quoted, suggestion


def fit_to_model(
    model: Any,
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    positive: Any = None,
    expected: Expected | None = None,
    typed: bool = True,
    remarks: Remarks | None = None,
) -> Problem:
    """Check X and y against the model, and mend what is unambiguous. X is copied only to mend it.

    `typed` is false where X was read from a file that does not keep types.
    """
    expected, remarks = expected or expected_by(model), remarks or Remarks()
    table = Table.of(X.to_pandas() if hasattr(X, "column_names") else X)  # Arrow has names too
    require_shape(table.rows, len(table.names))
    require_distinct(table.names)
    target = y.name if isinstance(getattr(y, "name", None), str) and y.name else "y"
    truth = labels.as_target(y, table.rows)
    labels.require_same_order(X, y, "y")
    if (kept := labels.present(truth)) is not None:
        remarks.notes.append(no_target(table.rows - len(kept), target))
        table, truth = table.take(kept), truth[kept]
    truth = labels.plain(truth)
    labels.require_variety(truth, target)

    table, aside = _fit_columns(table, expected, typed, remarks)
    task = _settle_task(task, expected)
    answers = (
        probing.answers_of(model, table) if expected.task is None and task != "regression" else None
    )
    task = task or probing.task_of(truth, answers, target, remarks)
    if task == "regression" or truth.ndim > 1:
        positive = labels.positive_class((), positive)
        truth = labels.as_amounts(truth, target) if task == "regression" else truth
    else:
        classes = expected.classes
        classes = probing.classes_of(truth, answers, remarks) if classes is None else classes
        truth, positive = labels.as_classes(truth, classes, positive, target, remarks)
    return Problem(
        model,
        table,
        truth,
        task,
        target=target,
        positive=positive,
        title=model_name(model),
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
        aside=aside,
        row_ids=kept,
    )


def model_name(model: Any) -> str:
    """The name of a function, of a model's class, or of a pipeline's last step."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    name = getattr(last, "__name__", type(last).__name__)
    return "Function" if name == "<lambda>" else name


def no_target(rows: int, target: str) -> str:
    """The note on rows that were left out."""
    return f"Left out {counted(rows, 'row')} with no value for {quoted(target)}."


def require_distinct(names: Sequence[str]) -> None:
    """Refuse a table without columns, or with two of one name."""
    if not names:
        raise PermglError("The table has no feature columns. Give at least one beside the target.")
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise PermglError(
            f"The table has duplicate column names: {listing(twice)}. Give each its own name."
        )


def find_columns(names: Sequence[str], expected: Expected) -> dict[int, int]:
    """From each of the model's columns to its position among `names`, in the model's order."""
    if expected.names is None:
        return _in_order(names, expected.count)
    found = match_names(expected.names, names)
    absent = [
        name
        for j, (name, at) in enumerate(zip(expected.names, found, strict=True))
        if at is None and j not in expected.unused
    ]
    if absent:
        taken = set(found)
        spare = [name for at, name in enumerate(names) if at not in taken]
        hint = suggestion(absent[0], spare) if spare else ""
        raise PermglError(
            f"The table lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listing(absent, 20)}. {hint if hint.endswith('?') else 'Add or rename them.'}"
        )
    return {j: at for j, at in enumerate(found) if at is not None}


def _in_order(names: Sequence[str], count: int | None) -> dict[int, int]:
    if count is not None and count != len(names):
        raise PermglError(
            f"The model takes {counted(count, 'column')} and the table has {len(names):,}: "
            f"{listing(names)}. They cannot be matched by name, so give exactly the model's "
            "columns, in its order (--ignore leaves a file's columns out)."
        )
    return {j: j for j in range(len(names))}


def _fit_columns(
    table: Table, expected: Expected, typed: bool, remarks: Remarks
) -> tuple[Table, dict[str, Any]]:
    """The table in the model's order, spelling and levels, and the columns that are left over."""
    named = table.kind in ("pandas", "polars") and (
        any(isinstance(name, str) for name in table.X.columns)
        or set(table.names) == set(expected.names or ())
    )
    aside = {}
    if named and expected.names is not None:
        found = find_columns(table.names, expected)
        taken = set(found.values())
        aside = {n: table.column(at) for at, n in enumerate(table.names) if at not in taken}
        table = _arrange(table, found, expected, remarks)
        if aside:
            remarks.notes.append(f"Set aside, as the model does not take them: {listing(aside)}.")
    else:
        found = _in_order(table.names, expected.count)
        if expected.names is not None:
            remarks.notes.append("X has no column names, so the model's order was assumed.")
            table = _with_names(table, expected.names)
        elif named and (expected.count is not None or not typed):
            remarks.notes.append("The model knows no column names, so their order was assumed.")

    levels = {at: expected.levels[j] for at, j in enumerate(found) if j in expected.levels}
    levels.update(place(table, expected.unplaced) if expected.unplaced and named else ())
    mended = {
        at: fit_levels(table.names[at], table.column(at), levels[at], typed, remarks)
        for at in sorted(levels)
        if table.kind == "pandas" or not levels[at].categorical
    }
    table = _replace(table, {at: new for at, new in mended.items() if new is not None})
    # A model that was fitted on an array warns about a frame at every call, or refuses it.
    understood = len(expected.numbers) + len(expected.levels) == expected.count
    categories = any(column.categorical for column in levels.values())
    if named and expected.names is None and understood and not categories:
        table = Table(table.X.to_numpy(), table.names)
    return table, aside


def _arrange(table: Table, found: dict[int, int], expected: Expected, remarks: Remarks) -> Table:
    wanted, order = expected.names or (), list(found.values())
    X, own = table.X, [table.names[at] for at in order]
    if order != sorted(order):
        remarks.notes.append("The columns were put in the model's order.")
    if order != list(range(len(table.names))):
        X = X.iloc[:, order] if table.kind == "pandas" else X.select(own)
    names = [
        name if expected.underscored and name.replace(" ", "_") == wanted[j] else wanted[j]
        for j, name in zip(found, own, strict=True)
    ]
    renamed = {old: new for old, new in zip(own, names, strict=True) if old != new}
    if renamed:
        remarks.notes.append(
            f"Matched {listing(renamed, 3)} to the model's {listing(renamed.values(), 3)}."
        )
        X = X.set_axis(names, axis=1) if table.kind == "pandas" else X.rename(renamed)
    return Table(X, tuple(names))


def _with_names(table: Table, names: tuple[str, ...]) -> Table:
    """Put the model's names on an array, as the model may pick its columns by them."""
    if table.kind == "sparse":
        return Table(table.X, names)
    import pandas as pd

    X = table.X if table.kind == "pandas" else pd.DataFrame(table.X, copy=False)
    return Table(X.set_axis(names, axis=1), names)


def _replace(table: Table, columns: dict[int, Any]) -> Table:
    """A table with some columns replaced. The caller's own stays as it is."""
    if not columns or table.kind == "sparse":
        return table
    if table.kind == "pandas":
        X = table.X.copy(deep=False)
        for at, column in columns.items():
            X.isetitem(at, column.set_axis(X.index) if hasattr(column, "iloc") else column)
    elif table.kind == "polars":
        series = type(table.X.to_series(0))
        X = table.X.with_columns(
            series(table.names[at], column.astype(object).where(column.notna(), None).tolist())
            for at, column in columns.items()
        )
    else:
        X = table.X.astype(object)
        for at, column in columns.items():
            X[:, at] = column
    return Table(X, table.names)


def _settle_task(task: Task | None, expected: Expected) -> Task | None:
    if task not in (None, "classification", "regression"):
        raise PermglError(f"task must be 'classification' or 'regression', not {quoted(task)}.")
    if task and expected.task and task != expected.task:
        raise PermglError(
            f"The task was set to {task}, but this is a {expected.task} model. Leave the task out."
        )
    return task or expected.task
