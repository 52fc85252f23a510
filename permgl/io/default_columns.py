"""A file's columns in the form that the default model takes."""

from collections import defaultdict
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.columns import feature_names
from permgl.io.file_table import FileTable
from permgl.io.text_columns import TextColumn
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.phrases import listing


def default_columns(source: Files, file: FileTable, remarks: Remarks) -> Any:
    """The frame that the default model gets: numbers, categories and times in seconds."""
    X, unusable = (
        file.frame[feature_names(source, file, remarks)].copy(deep=False),
        defaultdict(list),
    )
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


def _default_column(column: Any, source: Files, file: FileTable, remarks: Remarks) -> Any:
    """A column that is not of plain numbers, as the default model takes it; None if it cannot."""
    if text_columns.is_text(column):
        text = TextColumn.of(column)
        numbered = column.dtype == "category" and not text_columns.is_text(column.cat.categories)
        amounts = not numbered and text.sample and text_columns.looks_numeric(text, units=True)
        if amounts and not text_columns.is_graded(text):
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
