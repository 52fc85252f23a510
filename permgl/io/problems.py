"""From the files that the user names to a `Problem`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.align import align
from permgl.data.columns import require_distinct
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.data.task import guess_task
from permgl.errors import PermglError
from permgl.io import cells
from permgl.io.columns import coded, default_columns, model_column, model_columns
from permgl.io.missing import fails, require_gaps_accepted, warn_of_infinity
from permgl.io.model_files import read_model
from permgl.io.rows import targets
from permgl.io.tables import Sheet, read_table
from permgl.limits import require_shape
from permgl.models import Adapter
from permgl.models.schema import Schema
from permgl.progress import Progress
from permgl.sources import Files, Given
from permgl.tables import Table
from permgl.text.phrases import listing


def file_problem(source: Files, progress: Progress) -> Problem:
    """Read the table, and either fit it to the saved model or fit the default model to it."""
    remarks, model, schema = Remarks(), None, Schema()
    if source.model is not None:
        progress("Reading the model", 0.0)
        model = read_model(Path(source.model), source.trust, remarks)
        schema = Adapter.of(model).schema()
    progress("Reading the table", 0.0)
    sheet, y = read_rows(source, schema, remarks)
    progress("Reading the table", 0.7)
    if source.model is None:
        problem = _with_default_model(source, sheet, y, remarks, progress)
    else:
        problem = _with_saved_model(source, sheet, y, model, schema, remarks)
    return replace(problem, title=f"{problem.title} on {Path(source.table).name}")


def read_rows(source: Files, schema: Schema, remarks: Remarks) -> tuple[Sheet, Any]:
    """The rows that have a target, and that target."""
    text = [schema.names[j] for j in coded(schema)] if schema.names else []
    if schema.classes is not None and schema.classes.dtype.kind in "OU":
        text.append(source.target)
    sheet = read_table(
        Path(source.table), source.target, text if source.model else None, source.decimal
    )
    require_shape(*sheet.frame.shape)
    require_distinct(list(sheet.frame.columns))
    y = targets(sheet, schema, source.task, remarks)
    if len(y) < len(sheet.frame):
        sheet = replace(sheet, frame=sheet.frame.take(y.index))
    labels.require_variety(np.asarray(y), sheet.target)
    return sheet, y


def _with_default_model(
    source: Files, sheet: Sheet, y: Any, remarks: Remarks, progress: Progress
) -> Problem:
    from permgl.models import default

    X, truth = default_columns(source, sheet, remarks), labels.plain(np.asarray(y))
    warn_of_infinity(X, remarks)
    task = source.task or guess_task(truth, None, sheet.target, remarks)
    if task == "regression":
        truth = labels.as_amounts(truth, sheet.target)
    elif truth.dtype.kind == "f":
        # scikit-learn takes no fractions for labels.
        truth = truth.astype(np.int64 if (truth == truth.round()).all() else str)
    fitted, judged = default.split(truth, task, sheet.target, source.seed)
    classes = labels.distinct(truth[fitted]) if task == "classification" else []
    positive = labels.positive_class(classes, source.positive)
    if classes and (lone := sorted(set(classes) - set(labels.distinct(truth[judged])))):
        fact = f"The label {listing(lone)} has a single row"
        if len(classes) - len(lone) < 2:
            raise PermglError(f"{fact}, so only one class is left to judge on. Give more rows.")
        remarks.warnings.append(f"{fact}, which was fitted but not judged. Check its spelling.")
    progress("Fitting the default model", 0.0)
    model = default.fit(X.take(fitted), truth[fitted], task, source.seed)
    remarks.notes.insert(
        0,
        f"No model was given, so a default one (histogram boosting) was fitted on {len(fitted):,} "
        f"rows and is judged on the other {len(judged):,}.",
    )
    return Problem(
        Adapter.of(model),
        Table.of(X.take(judged).reset_index(drop=True)),
        truth[judged],
        task,
        target=sheet.target,
        positive=positive,
        title="Default model",
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
        aside=_aside(sheet, X.columns, judged),
        row_ids=y.index.to_numpy()[judged],
    )


def _with_saved_model(
    source: Files, sheet: Sheet, y: Any, model: Any, schema: Schema, remarks: Remarks
) -> Problem:
    names = model_columns(source, sheet, schema, remarks)
    X, dated = sheet.frame[list(names.values())].copy(deep=False), {}
    for (j, name), dtype in zip(names.items(), X.dtypes, strict=True):
        if j in schema.texts:
            X[name] = X[name].astype(object).fillna("").astype(str)
        elif cells.is_text(dtype):
            X[name], other = model_column(X[name], j, schema, source, sheet, remarks)
            dated.update({} if other is None else {name: other})
    infinite = warn_of_infinity(X, remarks)

    def fitted(X: Any) -> Problem:
        rows = X.reset_index(drop=True), y.reset_index(drop=True)
        given = Given(model, *rows, task=source.task, positive=source.positive)
        return align(given, schema, False, Remarks(list(remarks.notes), list(remarks.warnings)))

    problem = fitted(X)
    # Nothing records whether custom code took dates as text or as times, so both are tried.
    if dated and fails(problem, [0]):
        problem = fitted(X.assign(**dated))
    require_gaps_accepted(problem, X, infinite)
    rows = y.index.to_numpy()
    return replace(
        problem,
        aside=_aside(sheet, X.columns, None),
        row_ids=None if rows[-1] == len(rows) - 1 else rows,
    )


def _aside(sheet: Sheet, taken: Any, rows: np.ndarray | None) -> dict[str, Any]:
    frame = sheet.frame.drop(columns=[sheet.target, *taken])
    table = Table.of(frame if rows is None else frame.take(rows))
    return {name: table.column(j) for j, name in enumerate(table.names)}
