"""Spells the levels of categorical columns as a model knew them in training.

Models reveal their levels in three ways, and this file has a section for each. Most list the levels
of each column. LightGBM lists levels, but not the columns that they belong to. CatBoost and ONNX
models list none, so their answers have to show which spellings they know.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from permgl.data.remarks import Remark, Remarks
from permgl.models import Adapter
from permgl.models.responses import PREDICT, PROBA
from permgl.models.schema import Levels
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.text.matching import MISSING_WORDS, as_number, fold, match_values
from permgl.support.text.phrases import counted, listing, quoted
from permgl.tables import Table

_SAMPLED_ROWS = 10_000
_PROBED_ROWS = 256
_MADE_UP = "no such level"
_FILLERS = ("", "nan", "None", "NA", "<NA>", "missing", "Missing")  # for a missing value

Form = Callable[[int], str]
# How a whole number may have been written before a file or pandas read it: 1, 1.0, True, 01, 001…
_FORMS: list[Form] = [
    str,
    "{}.0".format,
    lambda number: {0: "False", 1: "True"}.get(number, str(number)),
    *(f"{{:0{width}}}".format for width in range(2, 11)),
]

# Given some rows and a text for each, counts the rows whose text the model recognises.
CountKnown = Callable[[np.ndarray, np.ndarray], int]


# Levels that the model lists for each column


def fit_levels(name: str, column: Any, levels: Levels, typed: bool, remarks: Remarks) -> Any:
    """Return the categorical `column` respelled and typed as the model saw it in training, or None
    if it can go to the model as it is.

    `levels` holds the training values, and `name` is for messages. Unseen values get a warning in
    `remarks`, and a column with no known value is refused. `typed` is false for a file that stores
    no types, where a word such as NA is missing unless it is a training value.
    """
    known = levels.values
    if known is None:
        _require_codes(name, column, typed)
        return None
    if _needs_no_change(column, known, levels.categorical):
        return None

    import pandas as pd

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
        rows = int(np.append(unseen, False)[codes].sum())
        remarks.warnings.append(
            f"Column {quoted(name)} has levels that the model never saw, in "
            f"{counted(rows, 'row')}: {listing((values[i] for i in np.flatnonzero(unseen)), 5)}."
        )
    matched = [(value, known[at]) for value, at in zip(values, found, strict=True) if at >= 0]
    changed = [(old, new) for old, new in matched if old != new]
    if any(typed or str(old) != str(new) for old, new in changed):
        remarks.notes.append(_respelling_note(name, changed))
    empty = -1
    if (codes < 0).any():
        empty = _level_of_empty(name, levels, found, typed, remarks)
    found = np.append(found, empty)  # a missing value has the code -1, which picks this last entry
    if levels.categorical:
        return pd.Categorical.from_codes(found[codes], pd.Index(known))
    respelled_blanks = blank.any() or (not typed and levels.blank is None)
    if not (changed or respelled_blanks or empty >= 0):
        return None
    spelled = np.full(len(found), levels.blank, object)
    spelled[found >= 0] = np.array(known, object)[found[found >= 0]]
    strangers = pd.Series(values, dtype=object)[unseen]
    if _are_numbers(known):
        spelled[:-1][unseen] = pd.to_numeric(strangers, "coerce")
    else:
        spelled[:-1][unseen] = strangers.map(str)
    if any(isinstance(level, str) for level in known):
        return pd.Series(spelled[codes], dtype=object)
    return pd.Series(spelled[codes]).infer_objects()


def match_levels(values: list[Any], known: Sequence[Any]) -> np.ndarray:
    """Return the position of each of `values` among the training categories `known`, or -1 if it is
    not there. Differences of case, spaces and type do not count, nor how a date is written.
    """
    found = match_values(values, known)
    if values and known and (found < 0).all():
        from permgl.support.text.dates import same_dates

        return same_dates(values, known)
    return found


def _needs_no_change(column: Any, known: Sequence[Any], categorical: bool) -> bool:
    """Tell whether a categorical column can go to the model unconverted, because every value is one
    of the training categories `known`. NaN is allowed too in a numpy array of numbers.

    The answer is always False if `categorical`, which says that the model needs pandas' category
    type.
    """
    if categorical:
        return False
    if isinstance(column, np.ndarray):
        return _are_numbers(known) and bool((np.isin(column, known) | np.isnan(column)).all())
    return not column.hasnans and bool(column.isin(known).all())


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float | np.number | np.bool_) for value in values)


def _require_codes(name: str, column: Any, typed: bool) -> None:
    """Check the `column` called `name`, which the model takes as a category without revealing its
    levels. Raise unless it holds plain numbers (taken as the level codes) or has a category type
    that the user gave it.

    `typed` is false for a file that stores no types, where a category type was only inferred.
    """
    if not (isinstance(column, np.ndarray) or (typed and column.dtype == "category")):
        raise PermglError(
            f"The model takes {quoted(name)} as a category, but its levels cannot be read from "
            "the model. Give the column as the codes 0, 1, 2… that the levels had in training, "
            "or in Python with the category type that it had then."
        )


def _respelling_note(name: str, changed: Sequence[tuple[Any, Any]]) -> str:
    """Return the sentence that tells the user that values of column `name` were read in the model's
    spelling. `changed` lists the (old, new) pairs, of which the first is shown.
    """
    old, new = changed[0]
    more = " and so on" if len(changed) > 1 else ""
    return (
        f"Column {quoted(name)} was read as the model spells it: {quoted(old)} as "
        f"{quoted(new)}{more}."
    )


def _blanks(values: list[Any], known: Sequence[Any], found: np.ndarray) -> np.ndarray:
    """Return a mask of those of a column's distinct `values` that should be read as missing: words
    such as NA that match none of the training categories `known`.

    `found` is each value's position in `known`, ignoring case, or -1. So "NA" matches a category
    "Na", unless the column also holds the exact spelling "Na", in which case "NA" is missing.
    """
    exact = {at for value, at in zip(values, found, strict=True) if at >= 0 and known[at] == value}
    blank = np.zeros(len(values), bool)
    for index, (value, at) in enumerate(zip(values, found, strict=True)):
        outmatched = at in exact and str(known[at]).strip() != str(value).strip()
        blank[index] = (at < 0 or outmatched) and fold(value) in MISSING_WORDS
    return blank


def _level_of_empty(
    name: str, levels: Levels, found: np.ndarray, typed: bool, remarks: Remarks
) -> int:
    """Decide whether the missing values of column `name` really are a training category, such as
    "NA", that was read as missing. Return that category's position in `levels.values`, or -1.

    Only a category that the column never holds qualifies; `found` has the positions of those that
    it does hold. `typed` is false for a file that stores no types, whose empty cells may stand for
    a blank category. A match adds a note to `remarks`, and a doubtful one a warning.
    """
    known = levels.values or ()
    seen = set(found.tolist())
    lost = [
        at
        for at, level in enumerate(known)
        if at not in seen and isinstance(level, str) and fold(level) in MISSING_WORDS
    ]
    if len(lost) == 1:
        level = known[lost[0]]
        empty_cell_of_a_file = not typed and not level.strip()
        if levels.complete or empty_cell_of_a_file:
            remarks.notes.append(
                f"Missing values of {quoted(name)} were read as the model's level {quoted(level)}."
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


# Lists of levels that the model keeps without their columns


def place_levels(
    table: Table, lists: Sequence[Levels], spans: Mapping[int, tuple[int, int]]
) -> dict[int, Levels]:
    """Work out which column each of a model's `lists` of training categories belongs to, since
    LightGBM does not store that. Return {column position: its categories}, or raise if two columns
    fit one list equally well.

    The lists are in the order of their columns. `spans` has a key for each candidate column's
    position, with the least and greatest value that the model saw there in training.
    """
    columns = list(spans)
    categorical = set(table.categorical_columns())
    typed = [j for j in columns if j in categorical]
    if len(typed) == len(lists):
        return dict(zip(typed, lists, strict=True))
    sample = table.take(evenly(table.rows, _SAMPLED_ROWS))
    merits = np.array([_merits(sample.column(j), spans[j], lists) for j in columns])
    earliest = _best_in_order(merits)
    latest = len(columns) - 1 - _best_in_order(merits[::-1, ::-1])[::-1]
    for levels, first, last in zip(lists, earliest, latest, strict=True):
        values = levels.values or ()
        # Levels that equal their codes mean the same in whichever column they are.
        codes = range(len(values))
        if first != last and (match_values(values, codes) != codes).any():
            rivals = table.names[columns[first]], table.names[columns[last]]
            raise PermglError(
                f"The model does not say which column had the levels {listing(values)}, and both "
                f"{listing(rivals)} fit. In Python, give each column the category type that it had "
                "in training, and no other."
            )
    return {columns[at]: levels for at, levels in zip(earliest, lists, strict=True)}


def _merits(column: Any, span: tuple[int, int], lists: Sequence[Levels]) -> list[float]:
    """Score how well `column` fits each of a model's `lists` of training categories; higher is
    better. `span` is the least and greatest value that the model saw in this column.

    A score is the share of rows that hold one of the list's categories, minus a score for the rival
    reading that the column is plain numbers within `span`. It is minus infinity if the list has too
    few categories for the greatest value to be one of their codes.
    """
    import pandas as pd

    counts = pd.Series(column).value_counts(normalize=True).fillna(0)
    values = counts.index.tolist()
    shares = counts.to_numpy()
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").astype(float)
    as_numbers = shares @ np.where(numbers.isna(), -1, numbers.between(*span))
    merits = []
    for levels in lists:
        known = levels.values or ()
        if span[1] >= len(known):
            merits.append(-np.inf)
            continue
        codes = match_levels(values, known)
        # A known level counts in full if training saw its code in this column, and else by half.
        seen = (span[0] <= codes) & (codes <= span[1])
        as_levels = shares @ ((codes >= 0) / 2 + seen / 2)
        merits.append(round(as_levels - as_numbers, 9))
    return merits


def _best_in_order(merits: np.ndarray) -> np.ndarray:
    """Match each list of training categories to a different column, and return the index of the
    column chosen for each list. `merits[column, list]` says how well they fit.

    The match has the greatest total merit among those in which later lists get later columns. Ties
    go to the earlier column.
    """
    totals = np.empty(merits.shape)
    best_before = np.zeros(len(merits))
    for index, of_list in enumerate(merits.T):
        totals[:, index] = (best_before + of_list).round(6)
        best_before = np.append(-np.inf, np.maximum.accumulate(totals[:-1, index]))
    chosen = []
    end = len(merits)
    for of_list in totals.T[::-1]:
        end = int(of_list[:end].argmax())
        chosen.append(end)
    return np.array(chosen[::-1])


# Levels that the model does not list


def spell_unlisted(model: Adapter, table: Table, columns: Sequence[int], remarks: Remarks) -> Table:
    """Return the table with the categorical `columns` (positions) respelled as the model recognises
    them, such as 1 as "001", for a model that does not list its training categories.

    A model treats all the categories that it never saw alike. So it knows one if it predicts
    otherwise for it than for a made-up one. Changes and doubts go to `remarks`.
    """
    if not columns or table.is_sparse:
        return table
    import pandas as pd

    coded = {j: pd.factorize(pd.Series(table.column(j)), use_na_sentinel=False) for j in columns}
    as_given = {}
    for j, (_, values) in coded.items():
        as_given[j] = np.array(["" if pd.isna(value) else str(value) for value in values], object)

    def column(j: int, texts: np.ndarray) -> Any:
        return pd.Series(texts[coded[j][0]], dtype=object)

    as_text = table.replaced({j: column(j, as_given[j]) for j in columns})
    mended = {}
    for j, (codes, values) in coded.items():
        count_known = partial(_count_known, model, as_text, j)
        texts = _best_spellings(table.names[j], codes, as_given[j], count_known, remarks)
        accepted = values.inferred_type in ("string", "integer", "categorical")
        if not accepted or values.hasnans or (texts != as_given[j]).any():
            mended[j] = column(j, texts)
    return table.replaced(mended) if mended else table


def _best_spellings(
    name: str, codes: np.ndarray, given: np.ndarray, count_known: CountKnown, remarks: Remarks
) -> np.ndarray:
    """Return `given`, the distinct texts of column `name`, in the spelling that the model
    recognises best, such as "001" for "1". Changes and doubts are added to `remarks`.

    Several formats of whole numbers and words for "missing" are tried, and a tie keeps the given
    spelling. `codes` is each row's position in `given`. `count_known(rows, texts)` puts `texts` in
    those rows of the column, and counts how many the model knows from training.
    """
    blank = np.array([fold(text) in MISSING_WORDS for text in given])
    rows = _some(np.flatnonzero(~blank[codes]))
    probed, which = np.unique(given[codes[rows]], return_inverse=True)
    counts: dict[Form | None, int] = {}
    tried = set()
    for form in (None, *_FORMS):
        written = tuple(_written(probed, form))
        if written not in tried:
            tried.add(written)
            counts[form] = count_known(rows, np.array(written, object)[which])
    best = max(counts, key=counts.__getitem__)
    texts = np.array(_written(given, best), object)
    if len(rows) and not counts[best]:
        remarks.warnings.append(
            f"The model predicts the same for every level of {quoted(name)} and for a made-up one. "
            "Either it ignores that column, or it was fitted on other levels than "
            f"{listing(given[~blank], 3)}."
        )
    for level in np.flatnonzero(blank):
        lacking = np.flatnonzero(codes == level)
        filler = _known_filler(_some(lacking), given[level], count_known)
        if filler is not None:
            texts[level] = filler
        elif counts[best]:
            remarks.warnings.append(
                f"Column {quoted(name)} is missing in {counted(len(lacking), 'row')}, which the "
                "model takes for a level that it never saw. Fill them in as in training."
            )
    changed = [(old, new) for old, new in zip(given, texts, strict=True) if old != new]
    if changed:
        remarks.notes.append(_respelling_note(name, changed))
    return texts


def _known_filler(rows: np.ndarray, given: str, count_known: CountKnown) -> str | None:
    """Return the word, such as "NA", by which the model knew a column's missing values in training,
    or None if it knows none of the usual ones. The table's own word, `given`, is tried first.

    `rows` are positions of rows in which the column is missing. `count_known(rows, texts)` puts
    `texts` in those rows, and counts how many the model knows.
    """
    for filler in (given, *_FILLERS):
        if count_known(rows, np.full(len(rows), filler, object)):
            return filler
    return None


def _written(texts: np.ndarray, form: Form | None) -> list[str]:
    """Return the texts as a list, with each one that spells a whole number n replaced by `form(n)`.
    If `form` is None, nothing is replaced.
    """
    if form is None:
        return list(texts)
    written = []
    for text in texts:
        number = as_number(text)
        if number is not None and abs(number) < 1e18 and number % 1 == 0:
            written.append(form(int(number)))
        else:
            written.append(text)
    return written


def _some(rows: np.ndarray) -> np.ndarray:
    """Return at most `_PROBED_ROWS` entries of `rows`, taken at even intervals."""
    return rows[evenly(len(rows), _PROBED_ROWS)] if len(rows) else rows


def _count_known(model: Adapter, table: Table, j: int, rows: np.ndarray, texts: np.ndarray) -> int:
    """Put `texts` in column `j` of the table's `rows`, and count those that the model recognises as
    a category: their prediction differs from that for a made-up category. It is 0 if the model
    raises.
    """
    import pandas as pd

    def answers(values: Any) -> np.ndarray | None:
        X = table.take(rows).replaced({j: pd.Series(values, dtype=object)}).X
        try:
            return model.call(PROBA if model.has(PROBA) else PREDICT, X).reshape(len(rows), -1)
        except PermglError:  # some models refuse an unknown level
            return None

    found = answers(texts) if len(rows) else None
    if found is None:
        return 0
    unknown = answers([_MADE_UP] * len(rows))
    if unknown is None:
        return len(rows)
    return int((found != unknown).any(axis=1).sum())
