"""Which rows of a file are data with a target, and what that target is."""

from typing import Any

import numpy as np

from permgl.data.align import no_target
from permgl.data.remarks import Remarks
from permgl.io import text_columns
from permgl.io.file_table import FileTable
from permgl.io.numbers import NO_NUMBER, PANDAS_BLANKS
from permgl.io.text_columns import TextColumn
from permgl.models.schema import Schema, Task
from permgl.support.errors import PermglError
from permgl.support.text.matching import fold, match_values
from permgl.support.text.phrases import counted, listing, quoted

_MOST_FOOTER_LINES = 10
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "average", "mean"})


def targets(file: FileTable, schema: Schema, task: Task | None, remarks: Remarks) -> Any:
    """A frame of the targets of the rows that have them, indexed by their positions in the file."""
    frame = file.frame
    if footer := _footer(frame):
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
            y[name] = _read_text(y[name], file, schema, task, remarks)
    absent = (y.isna().any(axis=1) if file.targets else frame.isna().all(axis=1)).to_numpy()
    if absent.any():
        # Rows of bare separators are how spreadsheets pad a table.
        if lacking := int(frame[absent].notna().any(axis=1).sum()):
            remarks.notes.append(no_target(lacking, file.target))
        y = y[~absent]
    rows = len(y)
    while len(y) > 3 and _ends_with_totals(frame.iloc[:, 0], y):
        y = y.iloc[:-1]
    if len(y) < rows:
        remarks.notes.append(f"Left out {counted(rows - len(y), 'row')} of totals below the table.")
    return y


def _footer(frame: Any) -> int:
    """How many of the last rows hold one remark, in the first column, such as a source."""
    if (
        frame.shape[1] < 3
        or not text_columns.is_text(first := frame.iloc[:, 0])
        or text_columns.is_nested(first)
    ):
        return 0
    count = 0
    while count < min(_MOST_FOOTER_LINES, len(frame) - 1):
        remark, *rest = frame.iloc[-1 - count].notna()
        if not remark or any(rest) or (first == first.iloc[-1 - count]).sum() > 1:
            break
        count += 1
    return count


def _read_text(y: Any, file: FileTable, schema: Schema, task: Task | None, remarks: Remarks) -> Any:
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
    if task == "regression" or text_columns.looks_numeric(column, units):
        if task == "regression" or not text_columns.is_graded(column):
            return text_columns.as_numbers(column, file.decimal, units, None)
        if task is None and schema.task is None:
            raise PermglError(
                f"The target {quoted(column.name)} mixes numbers and text: {listing(words, 12)}. "
                "If those are all classes, say so (--task classification). If not, mend the "
                "text, or name it as missing (--missing)."
            )
    # "None" is a common class. "NA" is one too where the file marks missing labels otherwise.
    missing = {*PANDAS_BLANKS} - {"None"} if (column.codes >= 0).all() and not file.typed else {""}
    blank = np.array([word.strip() in missing for word in words], bool)
    if spelled := [word for word in column.texts[blank] if word.strip()]:
        remarks.warnings.append(
            f"In {counted(int(column.rows_of(blank).sum()), 'row')}, {quoted(column.name)} is "
            f"{listing(spelled)}, which was read as missing. If that is a class, rename it."
        )
    return text_columns.as_levels(TextColumn.of(y.mask(column.rows_of(blank))), remarks)


def _ends_with_totals(first_column: Any, y: Any) -> bool:
    last = first_column[y.index[-1]]
    if fold(last) in _TOTALS and (first_column == last).sum() == 1:
        return True
    if y.empty or y.dtypes.iloc[0].kind not in "iuf" or len(y) < 10:
        return False
    rest, total = y.iloc[:-1, 0], y.iloc[-1, 0]
    return bool(np.isclose(rest.sum(), total, rtol=1e-6) and abs(total) > 3 * rest.abs().max())
