"""Handles the values in a file that may stand for "missing": those that the user names, likely
codes such as -999, and infinity.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from permgl.data.remarks import MISLEADS, Cure, Remark, Remarks
from permgl.data.sentinels import find_sentinels, spelled
from permgl.io.file_table import FileTable
from permgl.io.text_columns import PANDAS_BLANKS, is_nested, is_text, read_numbers
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.dates import is_iso
from permgl.support.text.matching import as_number, fold
from permgl.support.text.phrases import counted, find_column, listing, quoted

_NO_SENTINELS = "none"  # as a value of --missing


def without_named(table: FileTable, source: Files, remarks: Remarks) -> FileTable:
    """Return the file's table with NaN in the cells that hold a value of `source.missing`, each of
    which is VALUE or COLUMN=VALUE. Add a note to `remarks` for each, or a warning if no cell holds
    it.
    """
    frame = table.frame.copy(deep=False)
    names = frame.columns.tolist()
    for entry in source.missing:
        if entry == _NO_SENTINELS:
            continue
        column, _, value = entry.rpartition("=")
        chosen = names
        if column:
            chosen = [names[find_column(column, names, "with missing values")]]
        counts = {}
        for name in chosen:
            found = _cells_equal_to(frame[name], value, table.decimal)
            if found.any():
                frame[name] = frame[name].mask(found)
                counts[name] = int(found.sum())
        if counts:
            cells = counted(sum(counts.values()), "cell")
            remarks.notes.append(f"Read {quoted(value)} as missing in {cells}: {listing(counts)}.")
        elif value not in PANDAS_BLANKS:  # among numbers, those are missing already
            remarks.warnings.append(f"{quoted(entry)} was given as missing, but no cell holds it.")
    return replace(table, frame=frame)


def without_sentinels(X: Any, source: Files, remarks: Remarks) -> Any:
    """Return the frame of features X with likely codes for "missing", such as -999, as NaN, and add
    a warning to `remarks` for each. This is for the default model only.

    Trees give an extreme value a branch of its own, as they do a missing one, so a mistake here
    does little harm. Left in, a sentinel would stretch every axis and pass for an outlier.
    """
    for sentinel, names in _sentinels(X, source).items():
        X = X.assign(**{name: X[name].mask(X[name] == sentinel) for name in names})
        remarks.warnings.append(
            Remark(
                f"There is {spelled(sentinel)} in {listing(names)}, far from the other values, and "
                "it was read as missing.",
                f"--missing {spelled(sentinel)} confirms that; --missing {_NO_SENTINELS} keeps it.",
                _mark_missing_cure(source, names, sentinel),
                Cure("It is real", {"missing": (*source.missing, _NO_SENTINELS)}),
            )
        )
    return X


def note_sentinels(X: Any, source: Files, remarks: Remarks) -> None:
    """Add a note to `remarks` for each number in the frame X, such as -999, that likely means
    "missing". X is not changed, as a saved model may have been fitted on those numbers.
    """
    for sentinel, names in _sentinels(X, source).items():
        remarks.notes.append(
            Remark(
                f"The model was given the {spelled(sentinel)} in {listing(names)} as a number.",
                f"If it was fitted with those cells empty, give --missing {spelled(sentinel)}.",
            )
        )


def check_target(y: Any, source: Files, remarks: Remarks) -> None:
    """Raise if `y`, a frame of target columns, holds a likely code for "missing", such as -999.
    With a saved model, only add a warning to `remarks`.

    It would dominate the fit and the score, so permgl does not guess whether it is real.
    """
    for sentinel, names in _sentinels(y, source).items():
        text = spelled(sentinel)
        rows = int((y[names[0]] == sentinel).sum())
        fact = (
            f"The target {quoted(names[0])} is {text} in {counted(rows, 'row')}, far from its "
            "other values."
        )
        if source.model is None:
            raise PermglError(
                f"{fact} If that stands for a missing value, say so (--missing {text}). If it is "
                f"real, say that no number means missing (--missing {_NO_SENTINELS})."
            )
        remarks.warnings.append(
            Remark(
                f"{fact} If that stands for a missing value, it distorts every score.",
                f"--missing {quoted(f'{names[0]}={text}')} leaves those rows out.",
                _mark_missing_cure(source, names, sentinel),
                weight=MISLEADS,
            )
        )


def warn_of_infinity(X: Any, remarks: Remarks) -> list[str]:
    """Return the names of the frame's columns that hold infinity, and add a warning to `remarks` if
    there are any.
    """
    infinite = np.isinf(X.select_dtypes("floating")).any()
    names: list[str] = infinite.index[infinite.to_numpy(bool)].tolist()
    if names:
        row = X.index[np.isinf(X[names[0]]).argmax()] + 1
        remarks.warnings.append(
            f"There is infinity in {listing(names)}, first in data row {row:,}. "
            "If it stands for a missing value, empty those cells."
        )
    return names


def _mark_missing_cure(source: Files, names: Sequence[str], sentinel: float) -> Cure:
    """Return the remedy that a warning offers as the button "It is missing". It adds to the
    `missing` option of `source`, so that the number `sentinel`, such as -999, is read as missing in
    the columns `names`.
    """
    entries = (f"{name}={spelled(sentinel)}" for name in names)
    return Cure("It is missing", {"missing": (*source.missing, *entries)})


def _sentinels(frame: Any, source: Files) -> dict[float, list[str]]:
    """Return {number: names of the frame's columns that hold it} for the numbers, such as -999,
    that likely mean "missing". It is empty if the user gave --missing none.
    """
    found = defaultdict(list)
    if _NO_SENTINELS not in source.missing:
        for names, values in _numeric_blocks(frame):
            for j, sentinel in find_sentinels(values).items():
                found[sentinel].append(names[j])
    return found


def _numeric_blocks(frame: Any) -> list[tuple[Sequence[str], np.ndarray]]:
    """Return a frame's numeric columns as pairs of names and an array (rows, columns)."""
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    names = frame.columns[numeric].tolist()
    if len(frame) < 10_000:  # asking pandas for each column would take longer than one copy
        return [(names, frame.loc[:, numeric].to_numpy(np.float64, na_value=np.nan))]
    return [([name], np.asarray(frame[name])[:, None]) for name in names]


def _cells_equal_to(column: Any, value: str, decimal: str | None) -> np.ndarray:
    """Return a mask of the cells of a Series that equal the user's text `value`, read as a number,
    a date or text to suit the column. `decimal` is the file's decimal mark, or None.
    """
    digits = value.replace("−", "-")
    if decimal == ",":
        digits = digits.replace(",", ".")
    number = as_number(digits)
    if column.dtype.kind in "iuf" and number is not None:
        return (column == float(number)).to_numpy(bool, na_value=False)
    time = _as_time(value)
    if column.dtype.kind == "M" and time is not None:
        # In the value's own unit, so that a day takes in all its hours.
        return np.equal(column.dt.tz_localize(None).to_numpy().astype(time.dtype), time)
    if not is_text(column) or is_nested(column):
        return np.zeros(len(column), bool)
    codes, values = pd.factorize(column)
    texts = pd.Series(values).astype(str)
    same = np.array([fold(text) == fold(value) for text in texts], bool)
    if number is not None:
        numbers, _ = read_numbers(column.name, texts, decimal or ".", units=False)
        same |= numbers == float(number)
    return np.append(same, False)[codes]


def _as_time(value: str) -> np.datetime64 | None:
    """Parse a date that starts with the year. Return None for any other text."""
    if not is_iso(value):
        return None
    try:
        return np.datetime64(value)
    except ValueError:
        return None
