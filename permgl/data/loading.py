"""From the files that the user names to a `Problem`."""

import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from permgl.data import cells, labels
from permgl.data.cells import Cells
from permgl.data.dates import is_iso
from permgl.data.expected import Expected, expected_by
from permgl.data.files import Sheet, read_table
from permgl.data.fitting import find_columns, fit_to_model, model_name, require_distinct
from permgl.data.layout import is_unnamed
from permgl.data.models import read_model
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.data.rows import targets
from permgl.data.sources import Files
from permgl.data.spelling import listing, match_names, quoted, suggestion
from permgl.data.table import Table
from permgl.errors import PermglError
from permgl.limits import require_shape
from permgl.progress import Progress

_INDEX_NAMES = ("index", "level_0", "__index_level_0__")


def load_files(source: Files, progress: Progress) -> Problem:
    """Read the table, and either fit it to the saved model or fit the default model to it."""
    remarks, model, expected = Remarks(), None, Expected()
    if source.model is not None:
        progress("Reading the model", 0.0)
        model = read_model(Path(source.model), source.trust, remarks)
        expected = expected_by(model)
    progress("Reading the table", 0.0)
    sheet, y = read_rows(source, expected, remarks)
    progress("Reading the table", 0.7)
    if source.model is None:
        problem = _with_default_model(source, sheet, y, remarks, progress)
    else:
        problem = _with_saved_model(source, sheet, y, model, expected, remarks)
    return replace(problem, title=f"{problem.title} on {Path(source.table).name}")


def read_rows(source: Files, expected: Expected, remarks: Remarks) -> tuple[Sheet, Any]:
    """The rows that have a target, and that target."""
    text = [expected.names[j] for j in _coded(expected)] if expected.names else []
    if expected.classes is not None and expected.classes.dtype.kind in "OU":
        text.append(source.target)
    sheet = read_table(Path(source.table), source.target, text, source.decimal)
    require_shape(*sheet.frame.shape)
    require_distinct(list(sheet.frame.columns))
    y = targets(sheet, expected, source.task, remarks)
    if len(y) < len(sheet.frame):
        sheet = replace(sheet, frame=sheet.frame.take(y.index))
    labels.require_variety(np.asarray(y), sheet.target)
    return sheet, y


def default_columns(source: Files, sheet: Sheet, remarks: Remarks) -> Any:
    """The frame that the default model gets: numbers, categories and times in seconds."""
    from permgl.data.default import why_unusable

    X, reasons = sheet.frame[_features(source, sheet, remarks)].copy(deep=False), defaultdict(list)
    for name, dtype in X.dtypes.items():
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            X[name] = _default_column(X[name], source, sheet, remarks)
            reasons[why_unusable(X[name])].append(name)
        elif np.isnan(X[name].iloc[0]):
            reasons[why_unusable(X[name])].append(name)
    for reason, names in reasons.items():
        if reason is not None:
            remarks.notes.append(f"Set aside, as {reason}: {listing(names)}.")
            X = X.drop(columns=names)
    require_distinct(list(X.columns))
    return X


def _coded(expected: Expected) -> list[int]:
    """The model's columns that hold text, however much it may look like numbers."""
    spelled = [
        j
        for j, levels in expected.levels.items()
        if levels.certain and any(isinstance(level, str) for level in levels.values or ())
    ]
    return [*spelled, *expected.texts]


def _features(source: Files, sheet: Sheet, remarks: Remarks) -> list[str]:
    """The columns other than the target, the ignored ones, padding and a saved index."""
    frame = sheet.frame
    names = [name for name in frame.columns if name != sheet.target]
    left_out = set(_ignored(source, sheet))
    index = [name for name in sheet.index if name != sheet.target]
    for at, name in enumerate(frame.columns):
        if is_unnamed(name) and frame[name].isna().all():
            left_out.add(name)
        elif name != sheet.target and _is_index(frame[name], at):
            index.append(name)
    if index:
        remarks.notes.append(f"Set aside, as a saved index: {listing(index)}.")
    left_out.update(index)
    return [name for name in names if name not in left_out]


def _is_index(column: Any, position: int) -> bool:
    if is_unnamed(column.name):
        return position == 0 or column.name.startswith("Unnamed: 0")
    return column.name in _INDEX_NAMES and column.dtype.kind == "i" and column.is_unique


def _ignored(source: Files, sheet: Sheet) -> list[str]:
    names, ignored = list(sheet.frame.columns), []
    for name in source.ignore:
        [at] = match_names([name], names)
        if at is None:
            raise PermglError(
                f"There is no column {quoted(name)} to ignore. {suggestion(name, names)}"
            )
        if names[at] == sheet.target:
            raise PermglError(f"{quoted(name)} is the target, so it cannot be ignored.")
        ignored.append(names[at])
    return ignored


def _default_column(column: Any, source: Files, sheet: Sheet, remarks: Remarks) -> Any:
    if cells.is_text(column):
        text = Cells.of(column)
        coded = sheet.typed and column.dtype == "category"
        if not coded and cells.looks_numeric(text, units=True):
            return cells.as_numbers(text, sheet.decimal, True, remarks)
        if not cells.looks_dated(text):
            return cells.as_levels(text, remarks)
        column = cells.as_dates(text, source.dates, remarks)
    if column.dtype.kind == "M":
        return (column.dt.tz_convert(None) if column.dt.tz else column).astype("datetime64[s]")
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    return column.astype(np.float64)


def _with_default_model(
    source: Files, sheet: Sheet, y: Any, remarks: Remarks, progress: Progress
) -> Problem:
    from permgl.data import default

    X, truth = default_columns(source, sheet, remarks), labels.plain(np.asarray(y))
    _warn_of_infinity(X, remarks)
    task = source.task or labels.guess_task(truth, sheet.target, remarks)
    if task == "regression":
        truth = labels.as_amounts(truth, sheet.target)
    elif truth.dtype.kind == "f":
        # scikit-learn takes no fractions for labels.
        truth = truth.astype(np.int64 if (truth == truth.round()).all() else str)
    fitted, judged = default.split(truth, task, sheet.target, source.seed)
    labels.require_variety(truth[judged], sheet.target)
    positive = (
        labels.positive_class(labels.distinct(truth), source.positive)
        if (task == "classification")
        else labels.positive_class((), source.positive)
    )
    progress("Fitting the default model", 0.0)
    model = default.fit(X.take(fitted), truth[fitted], task, source.seed)
    remarks.notes.insert(
        0,
        f"No model was given, so a default one (histogram boosting) was fitted on {len(fitted):,} "
        f"rows and is judged on the other {len(judged):,}.",
    )
    return Problem(
        model,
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
    source: Files, sheet: Sheet, y: Any, model: Any, expected: Expected, remarks: Remarks
) -> Problem:
    names = _model_columns(source, sheet, expected, remarks)
    X, dated = sheet.frame[list(names.values())].copy(deep=False), {}
    types = X.dtypes
    for j, name in names.items():
        if j in expected.texts:
            X[name] = X[name].astype(object).fillna("").astype(str)
        elif cells.is_text(types[name]):
            X[name], other = _model_column(X[name], j, expected, source, sheet, remarks)
            dated.update({} if other is None else {name: other})
    infinite = _warn_of_infinity(X, remarks)

    def fitted(X: Any) -> Problem:
        return fit_to_model(
            model,
            X.reset_index(drop=True),
            y.reset_index(drop=True),
            task=source.task,
            positive=source.positive,
            expected=expected,
            typed=False,
            remarks=Remarks(list(remarks.notes), list(remarks.warnings)),
        )

    problem = fitted(X)
    # Nothing records whether custom code took dates as text or as times, so both are tried.
    if dated and _fails(problem, [0]):
        problem = fitted(X.assign(**dated))
    _require_gaps_accepted(problem, X, infinite)
    rows = y.index.to_numpy()
    return replace(
        problem,
        title=model_name(model),
        aside=_aside(sheet, X.columns, None),
        row_ids=None if rows[-1] == len(rows) - 1 else rows,
    )


def _model_columns(
    source: Files, sheet: Sheet, expected: Expected, remarks: Remarks
) -> dict[int, str]:
    """The file's name for each of the model's columns, in the file's order."""
    if expected.names is None:
        names = _features(source, sheet, remarks)
        return {j: names[at] for j, at in find_columns(names, expected).items()}
    names = list(sheet.frame.columns)
    found = sorted(find_columns(names, expected).items(), key=lambda pair: pair[1])
    barred = {sheet.target: "be the target"} | dict.fromkeys(_ignored(source, sheet), "be ignored")
    for j, at in found:
        if names[at] in barred and j not in expected.unused:
            raise PermglError(
                f"The model takes {quoted(names[at])} as an input, so it cannot "
                f"{barred[names[at]]}. Choose another column, or fit a model without it."
            )
    chosen = {j: names[at] for j, at in found if names[at] not in barred}
    taken = {sheet.target, *chosen.values()}
    if spare := [name for name in names if name not in taken]:
        remarks.notes.append(f"Set aside, as the model does not take them: {listing(spare)}.")
    return chosen


def _model_column(
    column: Any, j: int, expected: Expected, source: Files, sheet: Sheet, remarks: Remarks
) -> tuple[Any, Any]:
    """A text column as the model probably takes it and, for dates, the other likely form."""
    levels = expected.levels.get(j)
    if levels is not None and j in _coded(expected):
        return column, None
    text = Cells.of(column)
    if j in expected.numbers:
        return cells.as_numbers(text, sheet.decimal, False, None), None
    if sheet.typed:
        return column, None
    if levels is not None and set(levels.values or ()) & set(text.texts):
        return column.astype(object), None
    if cells.looks_numeric(text, units=False):
        return cells.as_numbers(text, sheet.decimal, False, None), None
    if levels is not None or expected.unplaced:
        return column.astype(object), None
    if not cells.looks_dated(text):
        return cells.as_text(text), None
    # Code that parses text itself can only be trusted with dates that start with the year.
    forms = cells.as_text(text), cells.as_dates(text, source.dates, remarks)
    return forms if is_iso(text.sample()[0]) else (forms[1], forms[0])


def _aside(sheet: Sheet, taken: Any, rows: np.ndarray | None) -> dict[str, Any]:
    frame = sheet.frame.drop(columns=[sheet.target, *taken])
    table = Table.of(frame if rows is None else frame.take(rows))
    return {name: table.column(j) for j, name in enumerate(table.names)}


def _warn_of_infinity(X: Any, remarks: Remarks) -> list[str]:
    floats = [name for name, dtype in X.dtypes.items() if dtype == np.float64]
    names = [name for name in floats if np.isinf(X[name].to_numpy()).any()]
    if names:
        row = X.index[np.isinf(X[names[0]].to_numpy()).argmax()] + 1
        remarks.warnings.append(
            f"There is infinity in {listing(names)}, first in data row {row:,}. "
            "If it stands for a missing value, empty those cells."
        )
    return names


def _fails(problem: Problem, rows: Any) -> bool:
    model = problem.model
    try:
        with warnings.catch_warnings(action="ignore"):
            getattr(model, "predict", model)(problem.table.take(np.asarray(rows)).X)
    except Exception:
        return True
    return False


def _require_gaps_accepted(problem: Problem, X: Any, infinite: list[str]) -> None:
    """Name the column whose missing or infinite values the model refuses, as it does not."""
    gaps = X.isna()
    gaps[infinite] = gaps[infinite] | np.isinf(X[infinite])
    holed, whole = gaps.any(), np.flatnonzero(~gaps.any(axis=1).to_numpy())[:1]
    firsts = {name: int(gaps[name].to_numpy().argmax()) for name in holed.index[holed]}
    if not firsts or not _fails(problem, list(firsts.values())):
        return
    if len(whole) and not _fails(problem, whole):
        names = [name for name, row in firsts.items() if _fails(problem, [row])] or list(firsts)
        what = "infinite" if set(names) <= set(infinite) else "missing or infinite"
        raise PermglError(
            f"The model cannot take the {what} values in {listing(names)}, first in data row "
            f"{X.index[firsts[names[0]]] + 1:,}. Fill them in or leave those rows out."
        )
