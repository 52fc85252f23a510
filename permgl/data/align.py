"""Matches a table's columns and its target's labels to what a model was fitted on, and returns them
together as a `Problem`. Tables from files and from Python take this same path.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data import structured
from permgl.data import target as targets
from permgl.data import task as tasks
from permgl.data.columns import align_columns, require_distinct, unlisted_columns
from permgl.data.levels import spell_unlisted
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.models import Adapter
from permgl.models.schema import Schema, Task
from permgl.sources import Given
from permgl.support.errors import PermglError
from permgl.support.limits import require_shape
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import counted, find_column, quoted
from permgl.tables import Table


def align(
    given: Given, schema: Schema | None = None, typed: bool = True, remarks: Remarks | None = None
) -> Problem:
    """Return the model, X and y of `given` as a `Problem`, with the columns in the model's order
    and the labels and categories in its spelling. Raise where the match is ambiguous.

    `schema` describes what the model takes, and is read from it by default. `typed` is false where
    X comes from a file that stores no types, such as CSV. The result carries the notes and warnings
    in `remarks`, and any new ones. X is copied only if it has to change.
    """
    model = Adapter.of(given.model)
    remarks = remarks or Remarks()
    schema = schema or model.schema()
    X = model.as_data(given.X)
    truth = model.as_data(given.y)
    if model.takes_texts:
        X = _texts_as_table(X)
    table = Table.of(X).shufflable()
    require_shape(table.rows, len(table.names))
    require_distinct(table.names)
    task = _stated_task(given.task, schema)
    problem = Problem(
        model=model,
        table=table,
        y=np.empty(0),
        task="regression",
        target=_name_of(truth),
        input_rows=table.rows,
    )
    weights = model.as_data(given.sample_weight)
    problem = with_weight_and_offset(problem, weights, model.as_data(given.offset), remarks)
    problem = _without_columns(problem, (weights, given.offset), schema)
    if truth is not None:
        problem = _rows_with_target(problem, truth, remarks)
    table, aside = align_columns(problem.table, schema, typed, remarks)
    table = spell_unlisted(model, table, unlisted_columns(table, schema), remarks)
    problem = replace(problem, table=table, aside={**aside, **problem.aside}, title=model.name)
    remarks.notes.extend(schema.notes)
    if truth is None:
        problem = _without_target(problem, model, task, given.positive, remarks)
    else:
        problem = _with_outputs(problem, model, schema, truth, task, remarks)
    if problem.labelled and problem.structured is None:
        problem = _with_target(problem, model, schema, task, given.positive, remarks)
    return replace(problem, notes=tuple(remarks.notes), warnings=tuple(remarks.warnings))


def with_weight_and_offset(problem: Problem, weight: Any, offset: Any, remarks: Remarks) -> Problem:
    """Return `problem` with its rows' sample weights and offsets (terms added to the model's raw
    score) set, after checking that they are finite and that no weight is negative.

    `weight` and `offset` are each None, one number for each row, or a column's name.
    """
    rows = problem.table.rows
    if weight is not None:
        name, values = _named_values(problem, weight, "sample_weight")
        checked = targets.checked_weight(values, rows, name)
        if checked is not None and checked.min() < 0:
            raise PermglError(
                f"{name} must not be negative, since no confidence interval would then be valid."
            )
        remarks.notes.append(f"Rows are weighted by {name}.")
        problem = replace(problem, weight=checked)
    if offset is not None:
        name, values = _named_values(problem, offset, "offset")
        problem = replace(problem, offset=targets.checked_numbers(values, rows, name))
    return problem


def _named_values(problem: Problem, given: Any, option: str) -> tuple[str, Any]:
    """Return (label for messages, per-row values) for the option named `option`, such as
    "sample_weight". `given` is either those values or the name of the column that holds them.
    """
    if not isinstance(given, str):
        targets.require_same_order(problem.table.X, given, option)
        return option, given
    names = [*problem.table.names, *problem.aside]
    name = names[find_column(given, names, f"to use as the {option.removeprefix('sample_')}")]
    return f"column {quoted(name)}", problem.column(name)


def _without_columns(problem: Problem, options: Iterable[Any], schema: Schema) -> Problem:
    """Return `problem` with its weight and offset columns moved from the features to the
    non-feature columns, `aside`.

    `options` holds the user's `sample_weight` and `offset`; those that are strings name such a
    column. Nothing moves if `schema` shows that the model picks its columns by name.
    """
    table = problem.table
    names = [option for option in options if isinstance(option, str)]
    if not names or schema.for_columns(table.names).names is not None:
        return problem
    taken = set(match_names(names, table.names))
    aside = {name: table.column(j) for j, name in enumerate(table.names) if j in taken}
    table = table.select([j for j in range(len(table.names)) if j not in taken])
    require_distinct(table.names)
    return replace(problem, table=table, aside=aside)


def no_target(rows: int, target: str) -> str:
    """Return the sentence that tells the user that `rows` rows were left out for having no value in
    the target column, whose name is `target`.
    """
    return f"Left out {counted(rows, 'row')} with no value for {quoted(target)}."


def _texts_as_table(X: Any) -> Any:
    """Return a list, array or Series of texts as a frame of one column, and a table as it is."""
    import pandas as pd

    if not isinstance(X, list | tuple) and len(getattr(X, "shape", ())) != 1:
        return X
    texts = X if hasattr(X, "iloc") else pd.Series(list(X), dtype=object)
    return texts.to_frame(getattr(X, "name", None) or "text")


def _name_of(y: Any) -> str:
    """Return the name of a Series or the names of a frame's columns, or else "y"."""
    names: list[Any] = list(getattr(y, "columns", ()))
    if len(names) < 2:
        names = [getattr(y, "name", None)]
    return ", ".join(names) if all(isinstance(name, str) and name for name in names) else "y"


def _rows_with_target(problem: Problem, truth: Any, remarks: Remarks) -> Problem:
    """Return `problem` with the user's true values, `truth`, as its y, and without the rows where
    those are missing, which is noted in `remarks`.

    A target of nested records keeps all its rows.
    """
    records = structured.nested(truth)
    y = targets.as_target(truth if records is None else records, problem.table.rows)
    targets.require_same_order(problem.table.X, truth, "y")
    problem = replace(problem, y=y)
    if records is not None:
        return problem
    kept = targets.present(y)
    if kept is not None:
        remarks.notes.append(no_target(len(y) - len(kept), problem.target))
        problem = problem.take(kept)
    problem = replace(problem, y=targets.plain(problem.y))
    targets.require_variety(problem.y, problem.target)
    return problem


def _with_outputs(
    problem: Problem,
    model: Adapter,
    schema: Schema,
    truth: Any,
    task: Task | None,
    remarks: Remarks,
) -> Problem:
    """Return `problem` with its y in a shape that can be compared with the model's predictions.

    One-hot columns become one column of labels, unless `task` is regression. If no ordinary metric
    can compare y with the predictions, as with survival records, y is also stored in
    `problem.structured` for a scorer function. `truth` is y as the user gave it, with any column
    names.
    """
    y = problem.y
    fits = model.purpose in (None, "outlier detector") and structured.nested(y) is None
    if fits and y.ndim == 2:
        answers = tasks.answers_of(model, problem.table)  # none, if cv has yet to fit it
        if task != "regression" and (answers is not None or model.takes_one_label):
            names = getattr(truth, "columns", ())
            labels = targets.one_hot_labels(y, names, answers, schema.classes, remarks)
            if labels is not None:
                return replace(problem, y=labels, target="class")
        fits = answers is None or answers.shape[1:] == y.shape[1:]
    if fits:
        return problem
    if y.ndim == 2 and hasattr(truth, "iloc"):
        y = truth if problem.row_ids is None else truth.take(problem.row_ids)
    return replace(problem, structured=y)


def _with_target(
    problem: Problem,
    model: Adapter,
    schema: Schema,
    task: Task | None,
    positive: Any,
    remarks: Remarks,
) -> Problem:
    """Return `problem` with its task and positive class set, and its y converted to the model's
    class labels or to numbers on the model's scale. The task is `task` if given, else the model's,
    else a guess.
    """
    y = problem.y
    target = problem.target
    unknown = model.classes is None and task != "regression"
    answers = tasks.answers_of(model, problem.table) if unknown else None
    task = task or model.task or tasks.guess_task(y, answers, target, remarks)
    if task == "regression":
        if answers is not None and answers.dtype.kind not in "biuf":
            raise PermglError(
                f"{quoted(target)} holds numbers, but the model predicts "
                f"{quoted(answers.flat[0])}. Give a model that returns real numbers, or a target "
                "of its labels."
            )
        y = model.on_own_scale(targets.as_amounts(y, target), problem.table, remarks.notes)
    elif y.ndim > 1 and answers is not None:
        y = tasks.labels_of_outputs(y, answers, target, remarks)
    if task == "regression" or y.ndim > 1:
        return replace(problem, y=y, task=task, positive=targets.positive_class((), positive))
    if model.purpose == "outlier detector":
        y, positive = targets.as_outliers(y, positive, model.name, target)
    classes = tasks.classes_of(y, answers) if schema.classes is None else schema.classes
    labels, positive = targets.as_classes(y, classes, positive, target, remarks)
    if answers is not None and tasks.are_scores(y, answers):
        tasks.note_scored_classes(answers, classes.tolist(), positive, remarks)
    return replace(problem, y=labels, task=task, positive=positive)


def _without_target(
    problem: Problem, model: Adapter, task: Task | None, positive: Any, remarks: Remarks
) -> Problem:
    """Return `problem` with the model's predictions for the unshuffled rows as its y, for when the
    user gave no true values. Add a note on what an importance then means to `remarks`.
    """
    if problem.table.rows < 2:
        raise PermglError("The table has fewer than two rows, so there is nothing to shuffle.")
    y, task = tasks.own_target(model, problem.table, task)
    classes = model.classes if task == "classification" else None
    remarks.notes.append(
        "No target was given, so an importance is how far the model's own predictions move, and "
        "not how much worse they get."
    )
    positive = targets.positive_class(() if classes is None else classes.tolist(), positive)
    return replace(problem, y=y, task=task, positive=positive, target="prediction", labelled=False)


def _stated_task(task: Task | None, schema: Schema) -> Task | None:
    """Return the user's `task` (classification or regression), else the model's in `schema`, else
    None. Raise if both are given and differ.
    """
    if task and schema.task and task != schema.task:
        raise PermglError(
            f"The task was set to {task}, but this is a {schema.task} model. Leave the task out."
        )
    return task or schema.task
