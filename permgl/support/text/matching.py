"""Functions that decide when two spellings mean the same name or value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

# How programs write a missing value, as `fold` spells it. Each can also be a real level.
MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})


def fold(value: object) -> str:
    """Normalise text for comparison, ignoring case, spacing, Unicode form and a final full stop."""
    text = unicodedata.normalize("NFKC", str(value)).replace("\0", "").casefold()
    return " ".join(text.split()).removesuffix(".")


def fold_name(name: object) -> str:
    """Normalise a column's name for comparison, ignoring case and Unicode form and treating spaces,
    dots and underscores alike: "Sepal.Length" gives "sepal_length".

    R turns spaces into dots, LightGBM turns them into underscores, and numpy adds a leading "# ".
    """
    return re.sub(r"[ _.]+", "_", fold(name).removeprefix("# "))


def is_missing(value: object) -> bool:
    """Return whether `value` is missing: None, NaN, NaT or `pandas.NA`."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return the position in `names` of each of the `wanted` column names, or None where it is
    absent or ambiguous. Without an exact match, "Sepal.Length" matches "sepal length".
    """
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        taken = set(found)
        free = _unique_keys((fold_name(name), j) for j, name in enumerate(names) if j not in taken)
        absent = _unique_keys(
            (fold_name(name), i) for i, name in enumerate(wanted) if found[i] is None
        )
        for key, i in absent.items():
            found[i] = free.get(key)
    return found


def match_values(values: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Return the position in `known` of each of the distinct `values`, or -1 where there is no
    match or more than one.

    Equal values match. Failing that, so do those that differ only in case or spacing ("Yes" and
    "yes"), and then those that spell the same number ("1.0" and 1).
    """
    exact = {value: position for position, value in enumerate(known)}
    found = np.array([exact.get(value, -1) for value in values], np.intp)
    # Beside the code "001", "01" is another code. With no "001" in sight, it has lost a zero.
    codes = {j for j in found.tolist() if j >= 0 and isinstance(known[j], str)}
    for key in (fold, as_number):
        unmatched = np.flatnonzero(found < 0).tolist()
        if not unmatched:
            break
        index = _unique_keys((key(value), position) for position, value in enumerate(known))
        for i in unmatched:
            position = index.get(key(values[i]), -1)
            if key is fold or position not in codes:
                found[i] = position
    return found


def as_number(value: object) -> Decimal | None:
    """Convert `value`, which may be text such as "1.50", to a Decimal, with "true" as 1 and "false"
    as 0. Return None if it is not a finite number.
    """
    text = fold(value)
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _unique_keys(pairs: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    """Given pairs of a key and a position, map each key that occurs only once to its position."""
    positions = defaultdict(list)
    for key, position in pairs:
        positions[key].append(position)
    positions.pop(None, None)
    return {key: found[0] for key, found in positions.items() if len(found) == 1}
