"""A file's columns in the form that a saved model knew."""

from dataclasses import replace
from typing import Any

from permgl.data.columns import find_columns
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.columns import feature_names, ignored_names
from permgl.io.file_table import FileTable
from permgl.io.text_columns import TextColumn
from permgl.models.schema import Schema
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.dates import is_iso
from permgl.support.text.phrases import listing, quoted


def model_columns(
    source: Files, file: FileTable, schema: Schema, remarks: Remarks
) -> dict[int, str]:
    """The file's name for each of the model's columns, in the file's order."""
    if schema.names is None:
        names = feature_names(source, file, remarks)
        return {j: names[at] for j, at in find_columns(names, schema).items()}
    names = file.frame.columns.tolist()
    found = sorted(find_columns(names, schema).items(), key=lambda pair: pair[1])
    barred = dict.fromkeys(file.targets, "be the target") | dict.fromkeys(
        ignored_names(source, file), "be ignored"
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
    names = feature_names(source, file, Remarks())
    found = find_columns(names, replace(schema, names=None, count=len(schema.names)))
    remarks.notes.append("The table has no header, so the model's order of columns was assumed.")
    renamed = {names[at]: schema.names[j] for j, at in found.items()}
    return replace(file, frame=file.frame.rename(columns=renamed))


def model_column(
    column: Any, j: int, schema: Schema, source: Files, file: FileTable, remarks: Remarks
) -> tuple[Any, Any]:
    """A text column as the model probably takes it and, for dates, the other likely form."""
    levels = schema.levels.get(j)
    if j in schema.unlisted or (levels is not None and j in text_positions(schema)):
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


def text_positions(schema: Schema) -> list[int]:
    """The model's columns that hold text, however much it may look like numbers."""
    spelled = [
        j
        for j, levels in schema.levels.items()
        if levels.certain and any(isinstance(level, str) for level in levels.values or ())
    ]
    return [*spelled, *schema.texts, *schema.unlisted]
