"""What a file's text columns hold: numbers, dates or levels. Each distinct text is read once."""

import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.data.remarks import Remarks
from permgl.io.numbers import NO_NUMBER, PANDAS_BLANKS, read_numbers
from permgl.support.errors import PermglError
from permgl.support.text.dates import is_date, read_dates
from permgl.support.text.matching import fold
from permgl.support.text.phrases import counted, quoted

MOSTLY = 0.9  # of the filled cells; a column with this many numbers is one of numbers

_SAMPLED_CELLS = 300
_FEW_VALUES = 20  # in a column; more distinct numbers than this are amounts
_ENOUGH_TO_REPEAT = 16  # rows
_NUMERIC = re.compile(r"\d|true|false", re.IGNORECASE)
_CODE = re.compile(r"0\d+")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column as its distinct texts and, for each row, which one it holds (-1 for none)."""

    name: str
    index: Any  # each row's position in the file
    codes: np.ndarray  # (rows,)
    texts: Any  # a pandas Series (distinct,)
    stored: np.ndarray  # (distinct,): the number that a sheet holds among the text, else NaN

    @classmethod
    def of(cls, column: Any) -> "TextColumn":
        """From a pandas Series whose cells can be compared."""
        top = column[:_SAMPLED_CELLS]
        stamps = len(top) == _SAMPLED_CELLS and is_date(str(top.iloc[0])) and top.is_unique
        if stamps and all(is_date(str(text)) for text in top) and not column.hasnans:
            # Timestamps hardly repeat, and looking for those that do costs as much as parsing.
            codes, values = np.arange(len(column)), column.array
        else:
            codes, values = pd.factorize(column)
        stored = np.full(len(values), np.nan)
        if values.dtype == object:
            stored[:] = [value if isinstance(value, Real) else np.nan for value in values]
        return cls(column.name, column.index, codes, pd.Series(values).astype(str), stored)

    @cached_property
    def sample(self) -> list[str]:
        """The texts of some filled rows, from all over the column."""
        codes = self.codes[:: max(1, len(self.codes) // _SAMPLED_CELLS)]
        texts = self.texts.take(codes[codes >= 0])
        if len(texts := _filled(texts)) < len(codes) / 10:  # mostly blank, so look at every text
            texts = _filled(self.texts)[:_SAMPLED_CELLS]
        return list(texts.tolist())

    def spread(self, values: Any) -> Any:
        """A Series with each row's entry of `values`, which has one for each distinct text."""
        rows = pd.Series(values).array.take(self.codes, allow_fill=True)
        return pd.Series(rows, self.index, name=self.name)

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each row holds one of the chosen texts."""
        return np.append(chosen, False)[self.codes]

    def first(self, chosen: np.ndarray) -> str:
        """Such as "Column 'age' holds 'old' in data row 7 and 2 other rows"."""
        rows = np.flatnonzero(self.rows_of(chosen))
        others = f" and the like in {counted(len(rows) - 1, 'other row')}" if len(rows) > 1 else ""
        return (
            f"Column {quoted(self.name)} holds {quoted(self.texts[self.codes[rows[0]]])} "
            f"in data row {self.index[rows[0]] + 1:,}{others}"
        )


def _filled(texts: Any) -> Any:
    return texts[~texts.str.strip().str.lower().isin(NO_NUMBER)]


def is_text(column: Any) -> bool:
    """Whether a column or its type is not one of numbers, truth values or times."""
    return bool(getattr(column, "dtype", column).kind == "O")


def is_nested(column: Any) -> bool:
    """Whether a column holds lists, records or bytes, as one from Parquet or JSON can."""
    values = column.cat.categories if column.dtype == "category" else column
    if values.dtype != object or infer_dtype(values) == "string":
        return False
    return not set(map(type, values)).isdisjoint((np.ndarray, list, dict, bytes))


def looks_numeric(column: TextColumn, units: bool) -> bool:
    """Whether a column is of numbers. With leading zeros they are codes."""
    sample = column.sample
    if sample and not any(map(_NUMERIC.search, sample)):
        return False
    if any(_CODE.fullmatch(text.strip()) for text in sample):
        return False
    texts = pd.Series(sample, dtype=str)
    _, bad = read_numbers(column.name, texts, ".", units)
    # Many numbers beside a word or two, such as "unknown", are still amounts.
    amounts = texts[bad].nunique() <= 2 and texts[~bad].nunique() > _FEW_VALUES
    return bool(amounts or bad.sum() <= (1 - MOSTLY) * len(sample))


def is_graded(column: TextColumn) -> bool:
    """Whether a column has a few values that are not all numbers, such as 0, 1, 2 and 3+."""
    few = len(column.texts) <= _FEW_VALUES
    return few and bool(read_numbers(column.name, column.texts, ".", True)[1].any())


def is_free_text(column: TextColumn) -> bool:
    """Whether nearly every row has a text of its own, as with names, IDs and remarks."""
    filled = np.count_nonzero(column.codes >= 0)
    return bool(filled >= _ENOUGH_TO_REPEAT and len(column.texts) > MOSTLY * filled)


def looks_dated(column: TextColumn) -> bool:
    """Whether a column is of dates."""
    sample = column.sample
    return any(map(is_date, sample[:20])) and sum(map(is_date, sample)) >= MOSTLY * len(sample)


def as_numbers(
    column: TextColumn, decimal: str | None, units: bool, remarks: Remarks | None
) -> Any:
    """The column's numbers. Other text is refused, or with `remarks` is reported and missing."""
    written = np.isnan(column.stored)
    numbers, bad = read_numbers(column.name, column.texts.where(written, ""), decimal, units)
    numbers = np.where(written, numbers, column.stored)
    if bad.any():
        if remarks is None:
            raise PermglError(
                f"{column.first(bad)}, where a plain number is needed. Mend or empty such cells."
            )
        remarks.warnings.append(f"{column.first(bad)}. That is no number, and was read as missing.")
    values = column.spread(numbers)
    whole = (values == values.round()).all() and values.abs().max() < 2**53
    return values.astype(np.int64) if whole else values


def as_model_numbers(column: TextColumn, decimal: str | None) -> Any:
    """The numbers that a saved model needs. It may have known 12% as 12 or as 0.12."""
    return as_numbers(column, decimal, not any("%" in text for text in column.sample), None)


def as_dates(column: TextColumn, order: str | None, remarks: Remarks) -> Any:
    """The column's times. Other text is reported and missing."""
    times = read_dates(column.name, column.texts.tolist(), order)
    bad = times.isna().copy()
    bad[bad] = [fold(text) not in NO_NUMBER for text in column.texts[bad]]
    if bad.any():
        remarks.warnings.append(f"{column.first(bad)}. That is no date, and was read as missing.")
    return column.spread(times)


def as_text(column: TextColumn) -> Any:
    """The column as `pandas.read_csv` gives it, which is how a model is likeliest to know it."""
    texts = column.texts.str.strip()
    return column.spread(texts.mask(texts.isin(PANDAS_BLANKS))).astype(object)


def as_levels(column: TextColumn, remarks: Remarks) -> Any:
    """A category column in which each level has one spelling, its commonest."""
    texts = column.texts.str.normalize("NFC").str.strip().tolist()
    keys = list(map(fold, texts))
    if len(set(keys)) < len(keys):
        _merge(column, texts, keys, remarks)
    return column.spread(pd.Categorical([text or None for text in texts]))


def _merge(column: TextColumn, texts: list[str], keys: list[str], remarks: Remarks) -> None:
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(texts))
    # Short codes such as the genotypes AA, Aa and aa differ only in case, and on purpose.
    short = max(map(len, keys), default=0) <= 2
    leaders: dict[str, int] = {}
    merged = []
    for i in np.argsort(-counts, kind="stable"):
        leader = leaders.setdefault(keys[i], i)
        if texts[i] != texts[leader] and not (short and counts[i] > counts[leader] / 10):
            merged.append(f"{quoted(texts[i])} as {quoted(texts[leader])}")
            texts[i] = texts[leader]
    if merged:
        more = " and so on" if len(merged) > 1 else ""
        remarks.notes.append(f"In column {quoted(column.name)}, read {merged[0]}{more}.")
