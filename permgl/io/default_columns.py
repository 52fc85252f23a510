"""Converts a file's columns to the numbers, categories and times that the default model takes. That
is the boosted trees which permgl fits when the user gives no model.
"""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.file_table import FileTable, feature_names
from permgl.io.text_columns import TextColumn
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.phrases import listing
from permgl.tables.column import INEXACT

_LONG_ID = re.compile(r"\d{17,}")  # more digits than a float holds


def default_columns(source: Files, file: FileTable, remarks: Remarks) -> Any:
    """Return a file's features as a pandas frame of numbers, categories and times, for the model
    that permgl fits when the user gives none.

    Empty columns, lists and free text are left out, with a note in `remarks`.
    """
    X = file.frame[feature_names(source, file, remarks)].copy(deep=False)
    unusable = defaultdict(list)
    for (name, dtype), starts_empty in zip(X.dtypes.items(), X[:1].isna().any(), strict=True):
        if starts_empty and X[name].isna().all():
            unusable["they are empty"].append(name)
        elif text_columns.is_text(dtype) and text_columns.is_nested(X[name]):
            unusable["they hold lists or bytes"].append(name)
        elif not (isinstance(dtype, np.dtype) and dtype.kind in "iuf"):
            column = _convert_column(X[name], source, file, remarks)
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


def _convert_column(column: Any, source: Files, file: FileTable, remarks: Remarks) -> Any:
    """Return a file's `column`, a Series of text or another type than plain numbers, as the
    numbers, category or times that the default model takes. Return None if it is free text.
    Unreadable cells become missing, with a warning in `remarks`.
    """
    if text_columns.is_text(column):
        text = TextColumn.of(column)
        if _holds_amounts(column, text):
            return text_columns.as_numbers(text, file.decimal, units=True, remarks=remarks)
        if text_columns.looks_dated(text):
            column = text_columns.as_dates(text, source.dates, remarks)
        elif text_columns.is_free_text(text):
            return None
        else:
            return text_columns.as_levels(text, remarks)
    # The model reads times as counts of their unit, which must therefore be seconds.
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).astype("datetime64[s]")
    if column.dtype.kind == "m":
        return column.astype("timedelta64[us]")
    if column.dtype.kind in "iu" and (column.abs() >= INEXACT).any():
        return column  # as floats, neighbouring IDs would merge
    return column.astype(np.float64)


def _holds_amounts(column: Any, text: TextColumn) -> bool:
    """Decide whether a Series of text, `column`, holds quantities such as 1,200 or 12 mm, and not
    words, codes such as 001, very long IDs or grades such as 3+. `text` holds its distinct texts.
    """
    if column.dtype == "category" and not text_columns.is_text(column.cat.categories):
        return False
    if not text.sample or not text_columns.looks_numeric(text, units=True):
        return False
    if all(map(_LONG_ID.fullmatch, text.sample)):
        return False
    return not text_columns.is_graded(text)
