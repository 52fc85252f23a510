"""A categorical column, spelled as the model knew it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.remarks import Remark, Remarks
from permgl.models.schema import Levels
from permgl.support.errors import PermglError
from permgl.support.text.matching import MISSING_WORDS, fold, match_values
from permgl.support.text.phrases import counted, listing, quoted


def fit_levels(name: str, column: Any, levels: Levels, typed: bool, remarks: Remarks) -> Any:
    """The column in the model's own values, or None if it is in them already.

    `typed` is false for a file, where words such as NA that are no level mean a missing value.
    """
    known = levels.values
    if known is None:
        return _require_codes(name, column, typed)
    plain = isinstance(column, np.ndarray) and not levels.categorical
    if plain and _are_numbers(known) and (np.isin(column, known) | np.isnan(column)).all():
        return None

    import pandas as pd

    if not (plain or levels.categorical or column.hasnans) and column.isin(known).all():
        return None
    codes, distinct = pd.factorize(column)
    values = distinct.tolist()
    found = match_levels(values, known)
    blank = np.zeros(len(values), bool) if typed else _blanks(values, known, found)
    found[blank] = -1
    unseen = (found < 0) & ~blank
    if not levels.certain and (unseen.sum() > len(values) / 2 or not values):
        return None
    if known and (found < 0).all():
        raise PermglError(
            f"Column {quoted(name)} has no level that the model knows: it holds "
            f"{listing(values, 5) or 'no values'}, and the model knows {listing(known, 5)}. "
            "Check that it is the same column, in the same coding."
        )
    if unseen.any() and levels.certain and not levels.partial:
        remarks.warnings.append(
            f"Column {quoted(name)} has levels that the model never saw, in "
            f"{counted(int(np.append(unseen, False)[codes].sum()), 'row')}: "
            f"{listing((values[i] for i in np.flatnonzero(unseen)), 5)}."
        )
    changed = [(v, known[at]) for v, at in zip(values, found, strict=True) if at >= 0]
    changed = [(old, new) for old, new in changed if old != new]
    if any(str(old) != str(new) or typed for old, new in changed):
        old, new = changed[0]
        remarks.notes.append(
            f"Column {quoted(name)} was read as the model spells it: {quoted(old)} as {quoted(new)}"
            f"{' and so on' if len(changed) > 1 else ''}."
        )
    # Code -1, a missing value, picks the last entry.
    empty = _level_of_empty(name, levels, found, typed, remarks) if (codes < 0).any() else -1
    found = np.append(found, empty)
    if levels.categorical:
        return pd.Categorical.from_codes(found[codes], pd.Index(known))
    respelled_blanks = blank.any() or (not typed and levels.blank is None)
    if not (changed or respelled_blanks or empty >= 0):
        return None
    spelled = np.full(len(found), levels.blank, object)
    spelled[found >= 0] = np.array(known, object)[found[found >= 0]]
    strangers = pd.Series(values, dtype=object)[unseen]
    numbers = _are_numbers(known)
    spelled[:-1][unseen] = pd.to_numeric(strangers, "coerce") if numbers else strangers.map(str)
    if any(isinstance(level, str) for level in known):
        return pd.Series(spelled[codes], dtype=object)
    return pd.Series(spelled[codes]).infer_objects()


def as_plain_numbers(column: Any) -> np.ndarray | None:
    """A column of category type as numbers, if its levels are numbers."""
    return np.asarray(column) if column.cat.categories.dtype.kind in "iuf" else None


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float | np.number | np.bool_) for value in values)


def _require_codes(name: str, column: Any, typed: bool) -> None:
    if not (isinstance(column, np.ndarray) or (typed and column.dtype == "category")):
        raise PermglError(
            f"The model takes {quoted(name)} as a category, but its levels cannot be read from "
            "the model. Give the column as the codes 0, 1, 2… that the levels had in training, "
            "or in Python with the category type that it had then."
        )


def match_levels(values: list[Any], known: Sequence[Any]) -> np.ndarray:
    """(values,): where each is among the known levels, or -1. Dates match in any spelling."""
    found = match_values(values, known)
    if values and known and (found < 0).all():
        from permgl.data.dates import same_dates

        return same_dates(values, known)
    return found


def _blanks(values: list[Any], known: Sequence[Any], found: np.ndarray) -> np.ndarray:
    """Which values are words for a missing one. Beside the level "Na", "NA" is such a word."""
    exact = {at for value, at in zip(values, found, strict=True) if at >= 0 and known[at] == value}
    return np.array(
        [
            (at < 0 or (at in exact and str(known[at]).strip() != str(value).strip()))
            and fold(value) in MISSING_WORDS
            for value, at in zip(values, found, strict=True)
        ],
        bool,
    )


def _level_of_empty(
    name: str, levels: Levels, found: np.ndarray, typed: bool, remarks: Remarks
) -> int:
    """The level that a reader has turned into missing values, such as "NA" or "", or else -1."""
    known, seen = levels.values or (), set(found.tolist())
    lost = [
        at
        for at, level in enumerate(known)
        if at not in seen and isinstance(level, str) and fold(level) in MISSING_WORDS
    ]
    if len(lost) == 1 and (levels.complete or not (typed or known[lost[0]].strip())):
        remarks.notes.append(
            f"Missing values of {quoted(name)} were read as the model's level "
            f"{quoted(known[lost[0]])}."
        )
        return lost[0]
    if lost:
        remarks.warnings.append(
            Remark(
                f"Column {quoted(name)} has missing values and never the level "
                f"{listing(known[at] for at in lost)}, which may have been read as missing.",
                "If pandas did that, read the original file with keep_default_na=False.",
            )
        )
    return -1
