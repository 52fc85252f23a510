"""Building a `Problem` from a file's table and a saved model.

A file loses the types that the table had when the model was fitted. The model's columns are
therefore found by name, and each text column is converted to the form that the model knew.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data.align import align, with_weight_and_offset
from permgl.data.columns import find_columns
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.file_table import FileTable, aside_columns, feature_names, ignored_names
from permgl.io.missing import note_sentinels, warn_of_infinity
from permgl.io.text_columns import TextColumn
from permgl.models.responses import PREDICT
from permgl.models.schema import Schema
from permgl.sources import Files, Given
from permgl.support.errors import ModelError, PermglError
from permgl.support.text.dates import is_iso
from permgl.support.text.phrases import listing, quoted


def saved_problem(
    source: Files, file: FileTable, y: Any, model: Any, schema: Schema, remarks: Remarks
) -> Problem:
    """Return a `Problem` of the saved `model`, the true values `y` and the file's features, which
    are put in the order and types that the model was fitted on, as `schema` describes them.
    """
    if source.no_header and schema.names is not None:
        file = _with_model_names(source, file, schema, remarks)
    names = _find_model_columns(source, file, schema, remarks)
    X = file.frame[list(names.values())].copy(deep=False)
    other_forms = {}
    for (j, name), dtype in zip(names.items(), X.dtypes, strict=True):
        if j in schema.texts:
            X[name] = X[name].astype(object).fillna(schema.texts[j]).astype(str)
        elif text_columns.is_text(dtype):
            X[name], other = _convert_text(X[name], j, schema, source, file, remarks)
            if other is not None:
                other_forms[name] = other
        elif dtype == "Int64" and not file.typed:
            X[name] = X[name].astype(float)  # as `pandas.read_csv` gave it to the model in training
    infinite = warn_of_infinity(X, remarks)
    if not schema.forgot_missing:  # which gets a warning of its own
        note_sentinels(X, source, remarks)
    if y is not None:
        y = y.reset_index(drop=True)

    def aligned(X: Any) -> Problem:
        rows = X.reset_index(drop=True)
        given = Given(model, rows, y, task=source.task, positive=source.positive)
        return align(given, schema, False, Remarks(list(remarks.notes), list(remarks.warnings)))

    # Nothing records whether custom code took dates as text or as times, so both are tried.
    problem = None
    if other_forms:
        with suppress(ModelError):  # with no target, aligning already calls the model
            problem = aligned(X)
    if problem is None or _model_fails(problem, [0]):
        problem = aligned(X.assign(**other_forms))
    _require_missing_accepted(problem, X, infinite)
    positions = X.index.to_numpy()
    has_every_row = positions[-1] == len(positions) - 1
    problem = replace(
        problem,
        aside=aside_columns(file, X.columns),
        row_ids=None if has_every_row else positions,
        input_rows=None,
    )
    remarks = Remarks(list(problem.notes))
    problem = with_weight_and_offset(problem, source.weight, source.offset, remarks)
    return replace(problem, notes=tuple(remarks.notes))


def text_positions(schema: Schema) -> list[int]:
    """Return the positions of the model's input columns that it was fitted on as text, so that a
    file's "001" must stay text in them.
    """
    positions = [*schema.texts, *schema.unlisted]
    for j, levels in schema.levels.items():
        if levels.certain and any(isinstance(level, str) for level in levels.values or ()):
            positions.append(j)
    return positions


def _find_model_columns(
    source: Files, file: FileTable, schema: Schema, remarks: Remarks
) -> dict[int, str]:
    """Return {position among the model's inputs: name of that column in the file}, in the file's
    order. Raise if the model needs a column that is absent, is the target or is ignored. Unused
    columns are noted in `remarks`.
    """
    if schema.names is None:
        names = feature_names(_ignoring_spare_columns(source, file, schema), file, remarks)
        return {j: names[position] for j, position in find_columns(names, schema).items()}
    names = file.frame.columns.tolist()
    found = find_columns(names, schema)
    barred = dict.fromkeys(file.targets, "be the target")
    if not source.refits:
        barred |= dict.fromkeys(ignored_names(source, file), "be ignored unless --cv refits it")
    chosen = {}
    for j in sorted(found, key=found.__getitem__):
        name = names[found[j]]
        if name not in barred:
            chosen[j] = name
        elif j not in schema.unused:
            raise PermglError(
                f"The model takes {quoted(name)} as an input, so it cannot {barred[name]}. "
                "Choose another column, or fit a model without it."
            )
    taken = {*file.targets, *chosen.values()}
    spare = [name for name in names if name not in taken]
    if spare:
        remarks.notes.append(f"Set aside, as the model does not take them: {listing(spare)}.")
    return chosen


def _ignoring_spare_columns(source: Files, file: FileTable, schema: Schema) -> Files:
    """Return `source` with its `ignore` list cut down to the file's columns that the saved model
    was never fitted on.

    Under cross-validation, `ignore` may also name features to refit the model without. A model
    without column names cannot tell the two kinds apart, so if the file has n columns more than it
    takes, the first n names are kept. Without cross-validation, `source` is returned unchanged.
    """
    if not source.refits or schema.count is None:
        return source
    for count in range(len(source.ignore)):
        fewer = replace(source, ignore=source.ignore[:count])
        if len(feature_names(fewer, file, Remarks())) == schema.count:
            return fewer
    return source


def _with_model_names(
    source: Files, file: FileTable, schema: Schema, remarks: Remarks
) -> FileTable:
    """Return the table of a file without a header, with its features renamed in order to the
    model's column names in `schema`. Add a note on that assumption to `remarks`.
    """
    assert schema.names is not None
    names = feature_names(source, file, Remarks())
    found = find_columns(names, replace(schema, names=None, count=len(schema.names)))
    remarks.notes.append("The table has no header, so the model's order of columns was assumed.")
    renamed = {names[position]: schema.names[j] for j, position in found.items()}
    return replace(file, frame=file.frame.rename(columns=renamed))


def _convert_text(
    column: Any, j: int, schema: Schema, source: Files, file: FileTable, remarks: Remarks
) -> tuple[Any, Any]:
    """Convert a file's Series of text to the type (text, numbers or times) that the model's input
    column `j` most likely had in training.

    Return that Series, and a second one to try if the model refuses the first. The second is None
    except for dates, which the model may take as text or as times.
    """
    levels = schema.levels.get(j)
    if j in schema.unlisted or (levels is not None and j in text_positions(schema)):
        return column, None
    if file.typed and (j not in schema.numbers or text_columns.is_nested(column)):
        return column, None
    text = TextColumn.of(column)
    if j in schema.numbers:
        return text_columns.as_model_numbers(text, file.decimal), None

    candidates = []  # the lists of levels that may be this column's
    if levels:
        candidates = [levels]
    elif j in schema.spans:
        candidates = list(schema.unplaced)
    if any(set(each.values or ()) & set(text.texts) for each in candidates):
        return column.astype(object), None
    if text_columns.looks_numeric(text, units=False):
        return text_columns.as_numbers(text, file.decimal, units=False, remarks=None), None
    if candidates:
        return column.astype(object), None
    if not text_columns.looks_dated(text):
        return text_columns.as_text(text), None

    # Code that parses text itself can only be trusted with dates that start with the year.
    times = text_columns.as_dates(text, source.dates, remarks)
    if is_iso(text.sample[0]):
        return text_columns.as_text(text), times
    return times, times.astype(str).where(times.notna()).astype(object)


def _require_missing_accepted(problem: Problem, X: Any, infinite: list[str]) -> None:
    """Raise an error that names the columns and the first row, if the model fails on the missing or
    infinite values in the frame of features X.

    The model's own error would not say where they are. `infinite` names the columns with infinity.
    """
    absent = X.isna()
    for name in infinite:
        absent[name] |= np.isinf(X[name])
    incomplete = absent.any()
    first_rows = {}
    for name in incomplete.index[incomplete]:
        first_rows[name] = int(absent[name].to_numpy().argmax())
    if not first_rows or not _model_fails(problem, list(first_rows.values())):
        return
    complete_row = np.flatnonzero(~absent.any(axis=1).to_numpy())[:1]
    if not len(complete_row) or _model_fails(problem, complete_row):
        return  # the model may fail for another reason
    names = [name for name, row in first_rows.items() if _model_fails(problem, [row])]
    names = names or list(first_rows)
    what = "infinite" if set(names) <= set(infinite) else "missing or infinite"
    raise PermglError(
        f"The model cannot take the {what} values in {listing(names)}, first in data row "
        f"{X.index[first_rows[names[0]]] + 1:,}. Fill them in or leave those rows out."
    )


def _model_fails(problem: Problem, rows: Any) -> bool:
    """Decide whether the problem's model raises an error when it predicts the rows at the positions
    `rows`.
    """
    assert problem.model is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            X = problem.table.take(np.asarray(rows)).X
            problem.model.respond(PREDICT, problem.model.prepared(X))
    except Exception:
        return True
    return False
