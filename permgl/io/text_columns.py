"""Turning a file's text columns into numbers, dates or levels.

Numbers are read as people write them: 1,234.5 or 1.234,5, with a unit or a currency. Each distinct
text is parsed once, and the results are then spread over the rows.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.data.remarks import Remarks
from permgl.support.errors import PermglError
from permgl.support.text.dates import is_date, read_dates
from permgl.support.text.matching import MISSING_WORDS, fold
from permgl.support.text.phrases import counted, quoted
from permgl.tables.column import INEXACT, makes_free_text

NO_NUMBER = MISSING_WORDS | {"?", "-", "–", "—", "."}
# What pandas reads as missing, in these very spellings: "none" and "Na" are words to it.
PANDAS_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]

_MOSTLY = 0.9  # of the filled cells; a column with this many numbers is one of numbers
_SLIPS = 0.05  # as a share of numbers such as 1,234, the most that may show another mark by mistake
_SAMPLED_CELLS = 300
_FEW_VALUES = 20  # in a column; more distinct numbers than this are amounts
_NUMERIC = re.compile(r"\d|true|false", re.IGNORECASE)
_CODE = re.compile(r"0\d+")
_GRADE = r"1?\d[+-]?"
_THOUSANDS_MARK = {".": ",", ",": "."}  # for each decimal mark
_NUMBER_PATTERNS = {
    mark: rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[+-]?\d+)?"
    for mark, group in _THOUSANDS_MARK.items()
}
_NUMBER_WORDS = {
    "true": "1",
    "false": "0",
    "inf": "inf",
    "+inf": "inf",
    "-inf": "-inf",
    "infinity": "inf",
    "-infinity": "-inf",
}
_CURRENCIES = "$€£¥₹"
_UNIT = re.compile(
    rf"[-+]?([{_CURRENCIES}] ?)?[-\d.,' ]*\d( ?[%{_CURRENCIES}]| [^\d\s]{{1,8}}[23]?)?"
)


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A file's column of text, stored as its distinct texts and each row's position among them (-1
    if missing), so that each text is parsed only once.
    """

    name: str
    index: Any  # each row's position in the file
    codes: np.ndarray  # (rows,)
    texts: Any  # a pandas Series (distinct,)
    stored: np.ndarray  # (distinct,): the number that a sheet holds among the text, else NaN

    @classmethod
    def of(cls, column: Any) -> "TextColumn":
        """Return a pandas Series of text as its distinct texts and each row's position among them.
        Its cells must be hashable.
        """
        if _holds_timestamps(column):
            # Timestamps hardly repeat, and looking for those that do costs as much as parsing.
            codes = np.arange(len(column))
            values = column.array
        else:
            codes, values = pd.factorize(column)
        stored = np.full(len(values), np.nan)
        if values.dtype == object:
            stored[:] = [value if isinstance(value, Real) else np.nan for value in values]
        return cls(column.name, column.index, codes, pd.Series(values).astype(str), stored)

    @cached_property
    def sample(self) -> list[str]:
        """The texts of about 300 evenly spaced rows, without blanks and words such as NA, by which
        to judge what the column holds.
        """
        codes = self.codes[:: max(1, len(self.codes) // _SAMPLED_CELLS)]
        texts = _without_blanks(self.texts.take(codes[codes >= 0]))
        if len(texts) < len(codes) / 10:  # mostly blank, so look at every text
            texts = _without_blanks(self.texts)[:_SAMPLED_CELLS]
        return list(texts.tolist())

    def spread(self, values: Any) -> Any:
        """Return a Series with a value for each row, given `values` with one for each distinct
        text. Empty rows get a missing value.
        """
        rows = pd.Series(values).array.take(self.codes, allow_fill=True)
        return pd.Series(rows, self.index, name=self.name)

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        """Turn a boolean mask of the distinct texts into a mask of the rows that hold them."""
        return np.append(chosen, False)[self.codes]

    def describe_first(self, chosen: np.ndarray) -> str:
        """Return the start of a message on where the distinct texts in the mask `chosen` first
        occur, such as "Column 'age' holds 'old' in data row 7".
        """
        rows = np.flatnonzero(self.rows_of(chosen))
        text = self.texts[self.codes[rows[0]]]
        row = self.index[rows[0]] + 1
        words = f"Column {quoted(self.name)} holds {quoted(text)} in data row {row:,}"
        if len(rows) > 1:
            words += f" and similar text in {counted(len(rows) - 1, 'other row')}"
        return words


def _holds_timestamps(column: Any) -> bool:
    """Decide whether a Series of text looks like timestamps that hardly repeat: its first 300 cells
    are all different dates, and no cell is missing. A shorter Series gives False.
    """
    top = column[:_SAMPLED_CELLS]
    if len(top) < _SAMPLED_CELLS or not all(is_date(str(text)) for text in top):
        return False
    return top.is_unique and not column.hasnans


def _without_blanks(texts: Any) -> Any:
    return texts[~texts.str.strip().str.lower().isin(NO_NUMBER)]


# What a column's text looks like


def is_text(column: Any) -> bool:
    """Decide whether a Series or a dtype holds something other than numbers, booleans or times."""
    return bool(getattr(column, "dtype", column).kind == "O")


def is_nested(column: Any) -> bool:
    """Decide whether a Series holds lists, records or bytes, as one from Parquet or JSON can."""
    values = column.cat.categories if column.dtype == "category" else column
    if values.dtype != object or infer_dtype(values) == "string":
        return False
    return not set(map(type, values)).isdisjoint((np.ndarray, list, dict, bytes))


def looks_numeric(column: TextColumn, units: bool) -> bool:
    """Decide whether a column of text holds numbers, in at least nine of ten sampled cells or apart
    from a word or two. With `units`, the likes of $12 and 12 mm count too. Codes such as 001 never
    do.
    """
    sample = column.sample
    if sample and not any(map(_NUMERIC.search, sample)):
        return False
    if any(_CODE.fullmatch(text.strip()) for text in sample):
        return False
    texts = pd.Series(sample, dtype=str)
    _, unread = read_numbers(column.name, texts, ".", units)
    # Many numbers beside a word or two, such as "unknown", are still amounts.
    amounts = texts[unread].nunique() <= 2 and texts[~unread].nunique() > _FEW_VALUES
    return bool(amounts or unread.sum() <= (1 - _MOSTLY) * len(sample))


def is_graded(column: TextColumn) -> bool:
    """Decide whether a column has a few values that are not all numbers, such as 0, 1, 2 and 3+."""
    if len(column.texts) > _FEW_VALUES:
        return False
    _, unread = read_numbers(column.name, column.texts, ".", units=True)
    return bool(unread.any())


def is_free_text(column: TextColumn) -> bool:
    """Decide whether nearly every row has a text of its own, as with names, IDs and remarks."""
    filled = int(np.count_nonzero(column.codes >= 0))
    return makes_free_text(len(column.texts), filled)


def looks_dated(column: TextColumn) -> bool:
    """Decide whether most of a column's texts are dates."""
    sample = column.sample
    return any(map(is_date, sample[:20])) and sum(map(is_date, sample)) >= _MOSTLY * len(sample)


# Conversions


def as_numbers(
    column: TextColumn, decimal: str | None, units: bool, remarks: Remarks | None
) -> Any:
    """Convert a column of text to a Series of numbers. `decimal` is the decimal mark for texts that
    fit both, such as 1.234. With `units`, a shared unit such as $ or mm is dropped.

    Text that is no number raises if `remarks` is None. Otherwise it becomes missing, with a warning
    there.
    """
    written = np.isnan(column.stored)
    numbers, unread = read_numbers(column.name, column.texts.where(written, ""), decimal, units)
    numbers = np.where(written, numbers, column.stored)
    if unread.any():
        where = column.describe_first(unread)
        if remarks is None:
            raise PermglError(f"{where}, where a plain number is needed. Fix or empty such cells.")
        remarks.warnings.append(f"{where}. That is not a number, and was read as missing.")
    values = column.spread(numbers)
    whole = (values == values.round()).all() and values.abs().max() < INEXACT
    return values.astype(np.int64) if whole else values


def as_model_numbers(column: TextColumn, decimal: str | None) -> Any:
    """Convert a column of text to a Series of numbers for a saved model, dropping a shared unit,
    and raise if any text is no number. `decimal` is the mark for texts that fit both, such as
    1.234.

    Percentages are refused, since the model may know 12% as 12 or as 0.12.
    """
    has_percentages = any("%" in text for text in column.sample)
    return as_numbers(column, decimal, units=not has_percentages, remarks=None)


def as_dates(column: TextColumn, order: str | None, remarks: Remarks) -> Any:
    """Convert a column of text to a Series of times. `order` is "dmy", "mdy" or None to infer it.
    Text that is no date becomes missing, with a warning in `remarks`.
    """
    times = read_dates(column.name, column.texts.tolist(), order)
    unread = times.isna().copy()
    unread[unread] = [fold(text) not in NO_NUMBER for text in column.texts[unread]]
    if unread.any():
        where = column.describe_first(unread)
        remarks.warnings.append(f"{where}. That is not a date, and was read as missing.")
    return column.spread(times)


def as_text(column: TextColumn) -> Any:
    """Return a column as a Series of stripped strings, with NaN for the words that
    `pandas.read_csv` reads as missing, which is how a model most likely saw it in training.
    """
    texts = column.texts.str.strip()
    return column.spread(texts.mask(texts.isin(PANDAS_BLANKS))).astype(object)


def as_levels(column: TextColumn, remarks: Remarks) -> Any:
    """Convert a column of text to a categorical Series. Texts that differ only in case or spaces
    become their commonest spelling, with a note in `remarks`.
    """
    texts = column.texts.str.normalize("NFC").str.strip().tolist()
    keys = list(map(fold, texts))
    if len(set(keys)) < len(keys):
        texts = _merge_spellings(column, texts, keys, remarks)
    return column.spread(pd.Categorical([text or None for text in texts]))


def _merge_spellings(
    column: TextColumn, texts: list[str], keys: list[str], remarks: Remarks
) -> list[str]:
    """Return `texts`, the distinct texts of `column`, with variant spellings such as "yes" and
    "Yes" replaced by the commonest one, and note any change in `remarks`. Texts are variants if
    they have the same entry in `keys`.

    In a column of codes of at most two letters, such as the genotypes AA and Aa, only rare variants
    are replaced.
    """
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(texts))
    # Short codes such as the genotypes AA, Aa and aa differ only in case, and on purpose.
    short = max(map(len, keys), default=0) <= 2
    merged = list(texts)
    commonest: dict[str, int] = {}
    changes = []
    for i in np.argsort(-counts, kind="stable"):
        leader = commonest.setdefault(keys[i], i)
        on_purpose = short and counts[i] > counts[leader] / 10
        if texts[i] != texts[leader] and not on_purpose:
            changes.append(f"{quoted(texts[i])} as {quoted(texts[leader])}")
            merged[i] = texts[leader]
    if changes:
        more = " and so on" if len(changes) > 1 else ""
        remarks.notes.append(f"In column {quoted(column.name)}, read {changes[0]}{more}.")
    return merged


# Parsing numbers


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark, "." or ",", that a file's text `cells` show, or None if they leave
    it open. The cell 12,5 counts for the comma, while 1,234 fits both.
    """
    texts = pd.Series([" ".join(cell.lower().split()) for cell in cells], dtype=str)
    return _leading_mark(texts, _numbers_by_mark(texts))


def _numbers_by_mark(texts: Any) -> dict[str, np.ndarray]:
    """Return {decimal mark: mask of the `texts` that are numbers with it}, for "." and ","."""
    return {
        mark: texts.str.fullmatch(pattern).to_numpy(bool)
        for mark, pattern in _NUMBER_PATTERNS.items()
    }


def _leading_mark(texts: Any, fits: dict[str, np.ndarray]) -> str | None:
    """Return the decimal mark, "." or ",", under which more of the `texts` parse as numbers, or
    None if they do not settle it. `fits` maps each mark to a mask of the texts that parse.

    A few likely typos, such as 1,23 among many texts like 1,234, do not settle it, since a wrong
    choice would make all the rest a thousand times smaller. One such as 0,123 does, as it has three
    decimals like the rest.
    """
    lead = int(fits["."].sum()) - int(fits[","].sum())
    ends_in_three = texts.str.contains(r"[.,]\d{3}$").to_numpy(bool)
    telling = ends_in_three & (fits["."] != fits[","])
    ambiguous = ends_in_three & fits["."] & fits[","]
    slips = 0 if telling.any() else _SLIPS * ambiguous.sum()
    if abs(lead) <= slips:
        return None
    return "." if lead > 0 else ","


def read_numbers(
    name: str, texts: Any, decimal: str | None, units: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Parse a Series of `texts` as people write numbers, such as 1,234.5 or (12). Return a float
    array, and a mask of the texts that are no number.

    A blank or NA gives NaN and is not in the mask. `decimal` is the mark for texts that fit both;
    if it is None they raise an error that names column `name`. With `units`, a unit that the
    numbers share is dropped.
    """
    texts = texts.str.replace("([⁰¹²³⁴-⁹])", r"^\1", regex=True)  # or 10² would become 102
    texts = texts.str.normalize("NFKC").str.strip().str.lower()
    blank = texts.isin(NO_NUMBER).to_numpy()
    texts = texts.str.replace("−", "-").str.replace("’", "'")
    # Accountants write negative numbers as (12) or 12-, but among grades 1- is not -1.
    if texts.str.endswith((")", "-")).any() and not _are_grades(texts):
        texts = texts.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        texts = texts.str.replace(r"^(.+)-$", r"-\1", regex=True)
    if units:
        texts = _without_unit(texts, first=next(iter(texts[~blank]), ""))

    fits = _numbers_by_mark(texts)
    chosen = _leading_mark(texts, fits) or decimal
    if chosen is None:
        unclear = texts[fits["."] & fits[","] & texts.str.contains("[.,]").to_numpy(bool)]
        if len(unclear):
            raise PermglError(
                f"Column {quoted(name)} holds {quoted(unclear.iloc[0])}, where the mark could be "
                "a decimal or a thousands mark. Choose the decimal mark "
                "(--decimal . or --decimal ,)."
            )
        chosen = "."

    numbers = np.full(len(texts), np.nan)
    digits = texts[fits[chosen]].str.replace(f"[{_THOUSANDS_MARK[chosen]} ']", "", regex=True)
    numbers[fits[chosen]] = digits.str.replace(",", ".").astype(np.float64)
    words = texts.isin(_NUMBER_WORDS).to_numpy()
    numbers[words] = texts[words].map(_NUMBER_WORDS).astype(np.float64)
    return numbers, ~(blank | words | fits[chosen])


def _are_grades(texts: Any) -> bool:
    """Decide whether every one of the `texts` that has a digit is a grade such as 2, 1- or 3+: a
    whole number under 20, perhaps followed by a sign.
    """
    return bool(texts[texts.str.contains(r"\d")].str.fullmatch(_GRADE).all())


def _without_unit(texts: Any, first: str) -> Any:
    """Return the Series `texts` without the currency sign and the unit, such as $ or mm, that the
    example text `first` has. A text that lacks the unit may be on another scale, and becomes ""
    unless it is 0 or the unit is a currency.
    """
    match = _UNIT.fullmatch(first)
    if match is None:
        return texts
    currency, unit = match.groups()
    if currency:
        texts = texts.str.replace(currency, "", n=1)
    if not unit:
        return texts
    bare = texts.str.removesuffix(unit)
    # Beside 1.2 million or 5%, a plain number is on another scale, so it is not read.
    same_scale = (bare != texts) | (bare == "0") | (unit.strip() in _CURRENCIES)
    return bare.where(same_scale, "")
