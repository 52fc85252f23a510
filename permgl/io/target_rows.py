"""Converts a file's target column to numbers or class labels, and leaves out rows without a target,
footers and totals.
"""

from typing import Any

import numpy as np

from permgl.data.align import no_target
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.file_table import FileTable
from permgl.io.text_columns import NO_NUMBER, PANDAS_BLANKS, TextColumn
from permgl.models.schema import Schema, Task
from permgl.support.errors import PermglError
from permgl.support.text.matching import fold, match_values
from permgl.support.text.phrases import counted, listing, quoted

_MOST_FOOTER_LINES = 10
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "average", "mean"})


def read_targets(file: FileTable, schema: Schema, task: Task | None, remarks: Remarks) -> Any:
    """Return a frame of the file's target columns as numbers or class labels, indexed by each row's
    position in the file. The model's `schema` and the user's `task` say which of the two is wanted.

    Rows without a target, a footer and rows of totals are left out, each with a note.
    """
    frame = file.frame
    footer = _count_footer_lines(frame)
    if footer:
        remarks.notes.append(f"Left out {counted(footer, 'line')} of text below the table.")
        frame = frame[:-footer]
    y = frame[list(file.targets)].copy()
    for name in file.targets:
        if y[name].dtype.kind in "mM" or text_columns.is_nested(y[name]):
            raise PermglError(
                f"The target {quoted(name)} holds neither numbers nor class labels. "
                "Choose another column."
            )
        if text_columns.is_text(y[name]):
            y[name] = _read_text_target(y[name], file, schema, task, remarks)

    if file.targets:
        absent = y.isna().any(axis=1).to_numpy()
    else:
        absent = frame.isna().all(axis=1).to_numpy()
    if absent.any():
        # Wholly empty rows get no note, as they are how spreadsheets pad a table.
        lacking = int(frame[absent].notna().any(axis=1).sum())
        if lacking:
            remarks.notes.append(no_target(lacking, file.target))
        y = y[~absent]

    rows = len(y)
    while len(y) > 3 and _ends_with_totals(frame.iloc[:, 0], y):
        y = y.iloc[:-1]
    if len(y) < rows:
        remarks.notes.append(f"Left out {counted(rows - len(y), 'row')} of totals below the table.")
    return y


def _count_footer_lines(frame: Any) -> int:
    """Count the last rows of a file's frame that are a footer and not data: each holds only a text
    of its own in the first column, such as "Source: census".
    """
    if frame.shape[1] < 3:
        return 0
    first = frame.iloc[:, 0]
    if not text_columns.is_text(first) or text_columns.is_nested(first):
        return 0
    count = 0
    while count < min(_MOST_FOOTER_LINES, len(frame) - 1):
        has_remark, *has_others = frame.iloc[-1 - count].notna()
        if not has_remark or any(has_others) or (first == first.iloc[-1 - count]).sum() > 1:
            break
        count += 1
    return count


def _read_text_target(
    y: Any, file: FileTable, schema: Schema, task: Task | None, remarks: Remarks
) -> Any:
    """Convert the target `y`, a file's Series of text, to numbers or to class labels, with NaN
    where missing. The model's classes and task in `schema`, or else the user's `task` or the text
    itself, decide which.
    """
    column = TextColumn.of(y)
    words = column.texts.tolist()
    if schema.classes is not None:
        blank = np.array([fold(word) in NO_NUMBER for word in words], bool)
        blank &= match_values(words, schema.classes.tolist()) < 0
        if schema.classes.dtype.kind in "OU" or not text_columns.looks_numeric(column, units=False):
            return column.spread(column.texts.mask(blank))
    if schema.task == "regression":
        return text_columns.as_model_numbers(column, file.decimal)
    units = schema.task is None
    if task == "regression":
        return text_columns.as_numbers(column, file.decimal, units, remarks=None)
    if text_columns.looks_numeric(column, units):
        if not text_columns.is_graded(column):
            return text_columns.as_numbers(column, file.decimal, units, remarks=None)
        if task is None and schema.task is None:
            raise PermglError(
                f"The target {quoted(column.name)} mixes numbers and text: {listing(words, 12)}. "
                "If those are all classes, say so (--task classification). If not, correct the "
                "text, or name it as missing (--missing)."
            )
    unlabelled = _find_missing_labels(column, file, remarks)
    return text_columns.as_levels(TextColumn.of(y.mask(unlabelled)), remarks)


def _find_missing_labels(column: TextColumn, file: FileTable, remarks: Remarks) -> np.ndarray:
    """Return a mask of the rows in which the target `column` holds text that stands for a missing
    class label. Empty cells are missing already, and are not in the mask.

    Text of only spaces always counts. NA, "?" and the like, but not None, count too, with a warning
    in `remarks`, though only in a file that stores no types and has no empty cell in this column.
    """
    # "None" is a common class. "NA" is one too where the file marks missing labels otherwise.
    missing = {""}
    if (column.codes >= 0).all() and not file.typed:
        missing = {"?", *PANDAS_BLANKS} - {"None"}
    blank = np.array([word.strip() in missing for word in column.texts], bool)
    rows = column.rows_of(blank)
    spelled = [word for word in column.texts[blank] if word.strip()]
    if spelled:
        remarks.warnings.append(
            f"In {counted(int(rows.sum()), 'row')}, {quoted(column.name)} is "
            f"{listing(spelled)}, which was read as missing. If that is a class, rename it."
        )
    return rows


def _ends_with_totals(first_column: Any, y: Any) -> bool:
    """Decide whether the last row of the target frame `y` is a row of totals: it has a word such as
    "Total" in the file's `first_column`, or its target is the sum of all the others.
    """
    label = first_column[y.index[-1]]
    if fold(label) in _TOTALS and (first_column == label).sum() == 1:
        return True
    if y.empty or y.dtypes.iloc[0].kind not in "iuf" or len(y) < 10:
        return False
    rest = y.iloc[:-1, 0]
    total = y.iloc[-1, 0]
    return bool(np.isclose(rest.sum(), total, rtol=1e-6) and abs(total) > 3 * rest.abs().max())
