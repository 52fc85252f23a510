"""Fit a table and its target to a model. Files and Python calls both pass through here."""

from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data import target as targets
from permgl.data import task as tasks
from permgl.data.columns import align_columns, require_distinct
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.errors import PermglError
from permgl.limits import require_shape
from permgl.models import Adapter
from permgl.models.responses import PREDICT
from permgl.models.schema import Schema, Task
from permgl.sources import Given
from permgl.tables import Table
from permgl.text.phrases import counted, quoted


def align(
    given: Given, schema: Schema | None = None, typed: bool = True, remarks: Remarks | None = None
) -> Problem:
    """Check X and y against the model, and mend what is unambiguous. X is copied only to mend it.

    `typed` is false where X was read from a file that does not keep types.
    """
    model, remarks = Adapter.of(given.model), remarks or Remarks()
    schema = schema or model.schema()
    table = Table.of(given.X)
    require_shape(table.rows, len(table.names))
    require_distinct(table.names)
    task = _stated_task(given.task, schema)
    weight = _weight(given, table.rows)
    name = getattr(given.y, "name", None)
    target, kept = name if isinstance(name, str) and name else "y", None
    if given.y is not None:
        y = targets.as_target(given.y, table.rows)
        targets.require_same_order(given.X, given.y, "y")
        if (kept := targets.present(y)) is not None:
            remarks.notes.append(no_target(table.rows - len(kept), target))
            table, y, weight = table.take(kept), y[kept], None if weight is None else weight[kept]
        y = targets.plain(y)
        targets.require_variety(y, target)
    table, aside = align_columns(table, schema, typed, remarks)
    problem = Problem(model, table, np.empty(0), "regression", target, weight=weight)
    if given.y is None:
        problem = _without_target(problem, model, schema, remarks)
    else:
        problem = _with_target(replace(problem, y=y), model, schema, task, given.positive, remarks)
    notes, warnings = tuple(remarks.notes), tuple(remarks.warnings)
    return replace(
        problem, title=model.name, notes=notes, warnings=warnings, aside=aside, row_ids=kept
    )


def no_target(rows: int, target: str) -> str:
    """The note on rows that were left out."""
    return f"Left out {counted(rows, 'row')} with no value for {quoted(target)}."


def _with_target(
    problem: Problem,
    model: Adapter,
    schema: Schema,
    task: Task | None,
    positive: Any,
    remarks: Remarks,
) -> Problem:
    """Settle the task, and spell the target as the model does."""
    y, target = problem.y, problem.target
    unknown = schema.task is None and task != "regression"
    answers = tasks.answers_of(model, problem.table) if unknown else None
    task = task or tasks.guess_task(y, answers, target, remarks)
    if task == "regression" or y.ndim > 1:
        y = targets.as_amounts(y, target) if task == "regression" else y
        return replace(problem, y=y, task=task, positive=targets.positive_class((), positive))
    classes = tasks.classes_of(y, answers) if schema.classes is None else schema.classes
    labels, positive = targets.as_classes(y, classes, positive, target, remarks)
    if answers is not None and tasks.are_scores(y, answers):
        tasks.note_scored_classes(answers, classes.tolist(), positive, remarks)
    return replace(problem, y=labels, task=task, positive=positive)


def _without_target(problem: Problem, model: Adapter, schema: Schema, remarks: Remarks) -> Problem:
    """The model's own answers stand for the target, so that a shuffle can only move them away."""
    if problem.table.rows < 2:
        raise PermglError("The table has under two rows, so there is nothing to shuffle.")
    y = model.call(PREDICT, problem.table.copy())
    y = y[:, 0] if y.shape[1:] == (1,) else y
    labels = y.dtype.kind not in "iuf" or (schema.task == "classification" and not model.is_bare)
    remarks.notes.append(
        "No target was given, so an importance is how far the model's own predictions move, "
        "rightly or wrongly."
    )
    task: Task = "classification" if labels else "regression"
    return replace(problem, y=y, task=task, target="prediction", labelled=False)


def _weight(given: Given, rows: int) -> np.ndarray | None:
    targets.require_same_order(given.X, given.sample_weight, "sample_weight")
    weight = targets.checked_weight(given.sample_weight, rows)
    if weight is not None and weight.min() < 0:
        raise PermglError("sample_weight must not be negative, or no interval would hold.")
    return weight


def _stated_task(task: Task | None, schema: Schema) -> Task | None:
    if task and schema.task and task != schema.task:
        raise PermglError(
            f"The task was set to {task}, but this is a {schema.task} model. Leave the task out."
        )
    return task or schema.task
