"""Reads the table file and any model file that the user names, and joins them into a `Problem`: the
rows, their target and the model.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.columns import require_distinct
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.default_problem import unfitted_problem
from permgl.io.file_table import FileTable
from permgl.io.missing import check_target, without_named
from permgl.io.model_files import read_model
from permgl.io.saved_problem import saved_problem, text_positions
from permgl.io.table_files import read_table
from permgl.io.target_rows import read_targets
from permgl.models import Adapter
from permgl.models.refit import refit_schema
from permgl.models.schema import Schema
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.progress import Progress
from permgl.support.text.phrases import find_column, quoted


def file_problem(source: Files, progress: Progress) -> Problem:
    """Read the table and any saved model that `source` names, and return all the rows that have a
    target, unsplit, in the form that the model takes. Without a saved model, the result's `model`
    is None.
    """
    remarks = Remarks()
    model = None
    schema = Schema()
    if source.model is not None:
        progress("Reading the model", 0.0)
        model = read_model(Path(source.model).expanduser(), source.trust, remarks)
        schema = refit_schema(model, False) if source.refits else Adapter.of(model).schema()
    progress("Reading the table", 0.0)
    file, y = read_rows(source, schema, remarks)
    progress("Reading the table", 0.7)
    schema = schema.for_columns(file.frame.columns.tolist())
    special = _weight_and_offset_columns(source, file)
    file = _with_numbers(file, special)
    if schema.names is None:  # a model with names picks its own columns
        source = replace(source, ignore=(*special, *source.ignore))
    if source.model is None:
        problem = unfitted_problem(source, file, y, remarks)
    else:
        problem = saved_problem(source, file, y, model, schema, remarks)
        problem = replace(problem, model_file=Path(source.model).name)
    return replace(problem, title=f"{problem.title} on {source.table.name}")


def _weight_and_offset_columns(source: Files, file: FileTable) -> list[str]:
    """Return the columns that --weight and --offset name, as the file spells them."""
    if source.offset is not None and source.model is None:
        raise PermglError(
            "The default model takes no offset (--offset). Give a saved model that was fitted with "
            "one (--model)."
        )
    names = file.frame.columns.tolist()
    found = []
    for role, name in (("weight", source.weight), ("offset", source.offset)):
        if name is None:
            continue
        found.append(names[find_column(name, names, f"to use as the {role} (--{role})")])
        if found[-1] in file.targets:
            raise PermglError(f"{quoted(name)} is the target, so it cannot be the {role}.")
    return found


def _with_numbers(file: FileTable, names: list[str]) -> FileTable:
    """Return the file's table with the columns `names` converted to numbers, where they hold text
    such as "1,200".
    """
    converted = {}
    for name in names:
        column = file.frame[name]
        if text_columns.is_text(column.dtype):
            text = text_columns.TextColumn.of(column)
            converted[name] = text_columns.as_model_numbers(text, file.decimal)
    return replace(file, frame=file.frame.assign(**converted)) if converted else file


def read_rows(source: Files, schema: Schema, remarks: Remarks) -> tuple[FileTable, Any]:
    """Read the table file, and return (table, y) for the rows that have a target value.

    y is a Series, a frame if there are several targets, or None if none was named. `schema`
    describes the saved model's columns and classes, and is empty without one. What was left out is
    noted in `remarks`.
    """
    text = []
    if schema.names:
        text = [schema.names[j] for j in text_positions(schema)]
    if schema.classes is not None and schema.classes.dtype.kind in "OU":
        text.append(source.target)
    file = read_table(source, text if source.model else None)
    remarks.notes.extend(file.notes)
    require_distinct(file.frame.columns.tolist())
    if source.missing:
        file = without_named(file, source, remarks)
    y = read_targets(file, schema, source.task, remarks)
    if schema.classes is None:
        check_target(y, source, remarks)
    if len(y) < len(file.frame):
        file = replace(file, frame=file.frame.take(y.index))
    if len(file.targets) != 1 and source.model is None:
        raise PermglError(
            "The default model is fitted to exactly one target. Choose one column (--target), or "
            "give a saved model (--model)."
        )
    if not file.targets:
        return file, None
    if len(file.targets) == 1:
        y = y[file.target]
    labels.require_variety(np.asarray(y), file.target)
    return file, y
