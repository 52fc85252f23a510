"""Values that stand for missing ones in a file: those that the user names, and likely others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from permgl.data.remarks import MISLEADS, Cure, Remark, Remarks
from permgl.data.sentinels import find_sentinels, spelled
from permgl.io.file_table import FileTable
from permgl.io.numbers import read_numbers
from permgl.io.text_columns import is_nested, is_text
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.dates import is_iso
from permgl.support.text.matching import as_number, fold
from permgl.support.text.phrases import counted, find_column, listing, quoted

_NO_SENTINELS = "none"  # as a value of --missing


def without_named(table: FileTable, source: Files, remarks: Remarks) -> FileTable:
    """The table with the values of --missing emptied. Each is VALUE or COLUMN=VALUE."""
    frame = table.frame.copy(deep=False)
    names = frame.columns.tolist()
    for entry in source.missing:
        if entry == _NO_SENTINELS:
            continue
        column, _, value = entry.rpartition("=")
        chosen = [names[find_column(column, names, "with missing values")]] if column else names
        counts = {}
        for name in chosen:
            if (found := _holds(frame[name], value, table.decimal)).any():
                frame[name], counts[name] = frame[name].mask(found), int(found.sum())
        if counts:
            cells = counted(sum(counts.values()), "cell")
            remarks.notes.append(f"Read {quoted(value)} as missing in {cells}: {listing(counts)}.")
        else:
            remarks.warnings.append(f"{quoted(entry)} was to be missing, but no cell holds it.")
    return replace(table, frame=frame)


def without_sentinels(X: Any, source: Files, remarks: Remarks) -> Any:
    """The default model's columns with likely sentinels emptied.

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
                _is_missing(source, names, sentinel),
                Cure("It is real", {"missing": (*source.missing, _NO_SENTINELS)}),
            )
        )
    return X


def note_sentinels(X: Any, source: Files, remarks: Remarks) -> None:
    """Name the likely sentinels that a saved model gets, as it may have been fitted on them."""
    for sentinel, names in _sentinels(X, source).items():
        remarks.notes.append(
            Remark(
                f"The model was given the {spelled(sentinel)} in {listing(names)} as a number.",
                f"If it was fitted with those cells empty, give --missing {spelled(sentinel)}.",
            )
        )


def check_target(y: Any, source: Files, remarks: Remarks) -> None:
    """A sentinel in a frame of targets would dominate the fit and the score, so none is guessed at.

    It is refused for the default model, and gets a warning with a saved one.
    """
    for sentinel, names in _sentinels(y, source).items():
        text, rows = spelled(sentinel), int((y[names[0]] == sentinel).sum())
        fact = (
            f"The target {quoted(names[0])} is {text} in {counted(rows, 'row')}, far from its "
            "other values."
        )
        if source.model is None:
            raise PermglError(
                f"{fact} If that stands for a missing value, give {text} as missing "
                f"(--missing {text}). If it is real, give {_NO_SENTINELS} "
                f"(--missing {_NO_SENTINELS})."
            )
        remarks.warnings.append(
            Remark(
                f"{fact} If that stands for a missing value, it distorts every score.",
                f"--missing {quoted(f'{names[0]}={text}')} leaves those rows out.",
                _is_missing(source, names, sentinel),
                weight=MISLEADS,
            )
        )


def _is_missing(source: Files, names: Sequence[str], sentinel: float) -> Cure:
    entries = (f"{name}={spelled(sentinel)}" for name in names)
    return Cure("It is missing", {"missing": (*source.missing, *entries)})


def _sentinels(frame: Any, source: Files) -> dict[float, list[str]]:
    """Each likely sentinel, and the columns that hold it."""
    found = defaultdict(list)
    if _NO_SENTINELS not in source.missing:
        for names, values in _blocks(frame):
            for j, sentinel in find_sentinels(values).items():
                found[sentinel].append(names[j])
    return found


def _blocks(frame: Any) -> list[tuple[Sequence[str], np.ndarray]]:
    """The columns of numbers as arrays (rows, columns), which are views if the frame is long."""
    numeric = [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes]
    names = frame.columns[numeric].tolist()
    if len(frame) < 10_000:  # asking pandas for each column would take longer than one copy
        return [(names, frame.loc[:, numeric].to_numpy(np.float64))]
    return [([name], frame[name].to_numpy()[:, None]) for name in names]


def _holds(column: Any, value: str, decimal: str | None) -> np.ndarray:
    """(rows,): whether each cell is the value, as a number, a time or text."""
    number = as_number(value.replace("−", "-").replace(",", "." if decimal == "," else ","))
    if column.dtype.kind in "iuf":
        found = column == (np.nan if number is None else float(number))
    elif column.dtype.kind == "M" and (when := _as_time(value)) is not None:
        # In the value's own unit, so that a day takes in all its hours.
        return np.equal(column.dt.tz_localize(None).to_numpy().astype(when.dtype), when)
    elif not is_text(column) or is_nested(column):
        found = pd.Series(False, column.index)
    else:
        codes, values = pd.factorize(column)
        texts = pd.Series(values).astype(str)
        same = np.array([fold(text) == fold(value) for text in texts], bool)
        if number is not None:
            same |= read_numbers(column.name, texts, decimal or ".", False)[0] == float(number)
        return np.append(same, False)[codes]
    return found.to_numpy(bool, na_value=False)


def _as_time(value: str) -> np.datetime64 | None:
    try:
        return np.datetime64(value) if is_iso(value) else None
    except ValueError:
        return None
