"""Numbers as people write them: 1,234.5 or 1.234,5, with a unit or a currency."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from permgl.support.errors import PermglError
from permgl.support.text.matching import MISSING_WORDS
from permgl.support.text.phrases import quoted

NO_NUMBER = MISSING_WORDS | {"?", "-", "–", "—", "."}
# What pandas reads as missing, in these very spellings: "none" and "Na" are words to it.
PANDAS_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]

_PATTERNS = {
    mark: rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[+-]?\d+)?"
    for mark, group in ((".", ","), (",", "."))
}
_WORDS = {"true": "1", "false": "0", "inf": "inf", "+inf": "inf", "-inf": "-inf"}
_WORDS |= {"infinity": "inf", "-infinity": "-inf"}
_CURRENCIES = "$€£¥₹"
_UNIT = re.compile(rf"[-+]?([{_CURRENCIES}] ?)?[-\d.,' ]*\d( ?[%{_CURRENCIES}]| [^\d\s]{{1,8}})?")


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells prove, as 12,5 does and 1,234 does not."""
    point, comma = (re.compile(_PATTERNS[mark]).fullmatch for mark in ".,")
    texts = (" ".join(cell.lower().split()) for cell in cells)
    lead = sum(bool(point(text)) - bool(comma(text)) for text in texts)
    return None if lead == 0 else "." if lead > 0 else ","


def read_numbers(
    name: str, texts: Any, decimal: str | None, units: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that a pandas Series of texts spells, and which texts are no number or blank.

    `decimal` settles a column that would fit either mark. With `units`, a unit that the
    numbers share is dropped.
    """
    texts = texts.str.normalize("NFKC").str.strip().str.lower()
    blank = texts.isin(NO_NUMBER).to_numpy()
    texts = texts.str.replace("−", "-").str.replace("’", "'")
    if texts.str.endswith((")", "-")).any():  # how accountants write negative numbers
        texts = texts.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
        texts = texts.str.replace(r"^(.+)-$", r"-\1", regex=True)
    if units and (unit := _UNIT.fullmatch(next(iter(texts[~blank]), ""))):
        for part in filter(None, unit.groups()):
            bare = texts.str.replace(part, "", n=1)
            # Beside 1.2 million or 5%, a plain number is on another scale.
            alike = (bare != texts) | (bare == "0") | (part.strip() in _CURRENCIES)
            texts = bare.where(alike, "")
    fits = {mark: texts.str.fullmatch(_PATTERNS[mark]).to_numpy(bool) for mark in ".,"}
    lead = int(fits["."].sum() - fits[","].sum())
    mark = decimal if lead == 0 else "." if lead > 0 else ","
    if mark is None:
        unclear = texts[fits["."] & texts.str.contains("[.,]").to_numpy(bool)]
        if len(unclear):
            raise PermglError(
                f"Column {quoted(name)} holds {quoted(unclear.iloc[0])}, where the mark could be "
                "a decimal or a thousands mark. Choose the decimal mark "
                "(--decimal . or --decimal ,)."
            )
        mark = "."
    digits = texts[fits[mark]].str.replace(f"[{',' if mark == '.' else '.'} ']", "", regex=True)
    numbers = np.full(len(texts), np.nan)
    numbers[fits[mark]] = digits.str.replace(",", ".").astype(np.float64)
    words = texts.isin(_WORDS).to_numpy()
    numbers[words] = texts[words].map(_WORDS).astype(np.float64)
    return numbers, ~(blank | words | fits[mark])
