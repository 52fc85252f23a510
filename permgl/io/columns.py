"""Which of a file's columns a model gets, and in what form."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data.columns import find_columns
from permgl.data.dates import is_iso
from permgl.data.remarks import Remarks
from permgl.errors import PermglError
from permgl.io import text_columns
from permgl.io.file_table import FileTable
from permgl.io.header import is_unnamed
from permgl.io.text_columns import TextColumn
from permgl.models.schema import Schema
from permgl.sources import Files
from permgl.tables import Table
from permgl.text.phrases import find_column, listing, quoted

_INDEX_NAMES = ("index", "level_0", "__index_level_0__")


def default_columns(source: Files, file: FileTable, remarks: Remarks) -> Any:
    """The frame that the default model gets: numbers, categories and times in seconds."""
    X, unusable = file.frame[_features(source, file, remarks)].copy(deep=False), defaultdict(list)
    for (name, dtype), starts_empty in zip(X.dtypes.items(), X[:1].isna().any(), strict=True):
        if starts_empty and X[name].isna().all():
            unusable["they are empty"].append(name)
        elif text_columns.is_text(dtype) and text_columns.is_nested(X[name]):
            unusable["they hold lists or bytes"].append(name)
        elif not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            column = _default_column(X[name], source, file, remarks)
            if column is None:
                unusable["nearly every row has its own text"].append(name)
            else:
                X[name] = column
    for reason, names in unusable.items():
        remarks.notes.append(f"Set aside, as {reason}: {listing(names)}.")
        X = X.drop(columns=names)
    if X.columns.empty:
        raise PermglError(
            " ".join(["The table has no feature columns to learn from.", *remarks.notes])
        )
    return X


def model_columns(
    source: Files, file: FileTable, schema: Schema, remarks: Remarks
) -> dict[int, str]:
    """The file's name for each of the model's columns, in the file's order."""
    if schema.names is None:
        names = _features(source, file, remarks)
        return {j: names[at] for j, at in find_columns(names, schema).items()}
    names = file.frame.columns.tolist()
    found = sorted(find_columns(names, schema).items(), key=lambda pair: pair[1])
    barred = dict.fromkeys(file.targets, "be the target") | dict.fromkeys(
        _ignored(source, file), "be ignored"
    )
    for j, at in found:
        if names[at] in barred and j not in schema.unused:
            raise PermglError(
                f"The model takes {quoted(names[at])} as an input, so it cannot "
                f"{barred[names[at]]}. Choose another column, or fit a model without it."
            )
    chosen = {j: names[at] for j, at in found if names[at] not in barred}
    taken = {*file.targets, *chosen.values()}
    if spare := [name for name in names if name not in taken]:
        remarks.notes.append(f"Set aside, as the model does not take them: {listing(spare)}.")
    return chosen


def named_as_model(source: Files, file: FileTable, schema: Schema, remarks: Remarks) -> FileTable:
    """A table without a header, with the model's names given to its features in order."""
    assert schema.names is not None
    names = _features(source, file, Remarks())
    found = find_columns(names, replace(schema, names=None, count=len(schema.names)))
    remarks.notes.append("The table has no header, so the model's order of columns was assumed.")
    renamed = {names[at]: schema.names[j] for j, at in found.items()}
    return replace(file, frame=file.frame.rename(columns=renamed))


def model_column(
    column: Any, j: int, schema: Schema, source: Files, file: FileTable, remarks: Remarks
) -> tuple[Any, Any]:
    """A text column as the model probably takes it and, for dates, the other likely form."""
    levels = schema.levels.get(j)
    if j in schema.unlisted or (levels is not None and j in coded(schema)):
        return column, None
    if file.typed and (j not in schema.numbers or text_columns.is_nested(column)):
        return column, None
    text = TextColumn.of(column)
    if j in schema.numbers:
        return text_columns.as_model_numbers(text, file.decimal), None
    lists = [levels] if levels else schema.unplaced if j in schema.spans else []
    if any(set(each.values or ()) & set(text.texts) for each in lists):
        return column.astype(object), None
    if text_columns.looks_numeric(text, units=False):
        return text_columns.as_numbers(text, file.decimal, False, None), None
    if lists:
        return column.astype(object), None
    if not text_columns.looks_dated(text):
        return text_columns.as_text(text), None
    # Code that parses text itself can only be trusted with dates that start with the year.
    times = text_columns.as_dates(text, source.dates, remarks)
    if is_iso(text.sample[0]):
        return text_columns.as_text(text), times
    return times, times.astype(str).where(times.notna()).astype(object)


def coded(schema: Schema) -> list[int]:
    """The model's columns that hold text, however much it may look like numbers."""
    spelled = [
        j
        for j, levels in schema.levels.items()
        if levels.certain and any(isinstance(level, str) for level in levels.values or ())
    ]
    return [*spelled, *schema.texts, *schema.unlisted]


def aside_columns(file: FileTable, taken: Any) -> dict[str, Any]:
    """The columns that are neither the target nor `taken`."""
    table = Table.of(file.frame.drop(columns=[*file.targets, *taken]))
    return {name: table.column(j) for j, name in enumerate(table.names)}


def _features(source: Files, file: FileTable, remarks: Remarks) -> list[str]:
    """The columns other than the target, the ignored ones, padding and a saved index."""
    frame = file.frame
    names = [name for name in frame.columns.tolist() if name not in file.targets]
    left_out = set(_ignored(source, file))
    index = [name for name in file.index if name not in file.targets]
    for at, name in enumerate(frame.columns.tolist()):
        if is_unnamed(name) and frame[name].isna().all():
            left_out.add(name)
        elif name not in file.targets and _is_index(frame, name, at):
            index.append(name)
    if index:
        remarks.notes.append(f"Set aside, as a saved index: {listing(index)}.")
    left_out.update(index)
    return [name for name in names if name not in left_out]


def _is_index(frame: Any, name: str, position: int) -> bool:
    if is_unnamed(name):
        return position == 0 or name.startswith("Unnamed: 0")
    return name in _INDEX_NAMES and frame[name].dtype.kind == "i" and frame[name].is_unique


def _ignored(source: Files, file: FileTable) -> list[str]:
    names, ignored = file.frame.columns.tolist(), []
    for name in source.ignore:
        at = find_column(name, names, "to ignore")
        if names[at] in file.targets:
            raise PermglError(f"{quoted(name)} is the target, so it cannot be ignored.")
        ignored.append(names[at])
    return ignored


def _default_column(column: Any, source: Files, file: FileTable, remarks: Remarks) -> Any:
    """A column that is not of plain numbers, as the default model takes it; None if it cannot."""
    if text_columns.is_text(column):
        text = TextColumn.of(column)
        numbered = column.dtype == "category" and not text_columns.is_text(column.cat.categories)
        if not numbered and text_columns.looks_numeric(text, units=True):
            return text_columns.as_numbers(text, file.decimal, True, remarks)
        if not text_columns.looks_dated(text):
            return (
                None if text_columns.is_free_text(text) else text_columns.as_levels(text, remarks)
            )
        column = text_columns.as_dates(text, source.dates, remarks)
    if column.dtype.kind == "M":
        return (column.dt.tz_convert(None) if column.dt.tz else column).astype("datetime64[s]")
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    return column.astype(np.float64)
