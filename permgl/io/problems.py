"""From the files that the user names to a `Problem`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.align import align
from permgl.data.columns import require_distinct
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.columns import aside_columns
from permgl.io.default_problem import default_problem
from permgl.io.file_table import FileTable
from permgl.io.missing import check_target, note_sentinels, without_named
from permgl.io.model_columns import model_column, model_columns, named_as_model, text_positions
from permgl.io.model_files import read_model
from permgl.io.nonfinite import fails, require_missing_accepted, warn_of_infinity
from permgl.io.rows import targets
from permgl.io.tables import read_table
from permgl.models import Adapter
from permgl.models.refit import refit_schema
from permgl.models.schema import Schema
from permgl.sources import Files, Given
from permgl.support.errors import ModelError, PermglError
from permgl.support.progress import Progress


def file_problem(source: Files, progress: Progress) -> Problem:
    """Read the table, and either fit it to the saved model or fit the default model to it."""
    remarks, model, schema = Remarks(), None, Schema()
    if source.model is not None:
        progress("Reading the model", 0.0)
        model = read_model(Path(source.model).expanduser(), source.trust, remarks)
        schema = refit_schema(model, False) if source.refits else Adapter.of(model).schema()
    progress("Reading the table", 0.0)
    file, y = read_rows(source, schema, remarks)
    progress("Reading the table", 0.7)
    if source.model is None:
        problem = default_problem(source, file, y, remarks, progress)
    else:
        problem = _with_saved_model(source, file, y, model, schema, remarks)
    return replace(problem, title=f"{problem.title} on {source.table.name}")


def read_rows(source: Files, schema: Schema, remarks: Remarks) -> tuple[FileTable, Any]:
    """The rows that have a target, and that target: a Series, a frame of several, or None."""
    text = [schema.names[j] for j in text_positions(schema)] if schema.names else []
    if schema.classes is not None and schema.classes.dtype.kind in "OU":
        text.append(source.target)
    file = read_table(source, text if source.model else None)
    remarks.notes.extend(file.notes)
    require_distinct(file.frame.columns.tolist())
    if source.missing:
        file = without_named(file, source, remarks)
    y = targets(file, schema, source.task, remarks)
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
    y = y if len(file.targets) > 1 else y[file.target]
    labels.require_variety(np.asarray(y), file.target)
    return file, y


def _with_saved_model(
    source: Files, file: FileTable, y: Any, model: Any, schema: Schema, remarks: Remarks
) -> Problem:
    if source.no_header and schema.names is not None:
        file = named_as_model(source, file, schema, remarks)
    names = model_columns(source, file, schema, remarks)
    X, dated = file.frame[list(names.values())].copy(deep=False), {}
    for (j, name), dtype in zip(names.items(), X.dtypes, strict=True):
        if j in schema.texts:
            X[name] = X[name].astype(object).fillna(schema.texts[j]).astype(str)
        elif text_columns.is_text(dtype):
            X[name], other = model_column(X[name], j, schema, source, file, remarks)
            dated.update({} if other is None else {name: other})
    infinite = warn_of_infinity(X, remarks)
    if not schema.forgot_missing:  # which gets a warning of its own
        note_sentinels(X, source, remarks)

    def fitted(X: Any) -> Problem:
        rows = X.reset_index(drop=True), None if y is None else y.reset_index(drop=True)
        given = Given(model, *rows, task=source.task, positive=source.positive)
        return align(given, schema, False, Remarks(list(remarks.notes), list(remarks.warnings)))

    # Nothing records whether custom code took dates as text or as times, so both are tried.
    problem = None
    if dated:
        with suppress(ModelError):  # with no target, aligning already calls the model
            problem = None if fails(first := fitted(X), [0]) else first
    problem = problem or fitted(X.assign(**dated))
    require_missing_accepted(problem, X, infinite)
    rows = X.index.to_numpy()
    return replace(
        problem,
        aside=aside_columns(file, X.columns),
        row_ids=None if rows[-1] == len(rows) - 1 else rows,
        input_rows=None,
    )
