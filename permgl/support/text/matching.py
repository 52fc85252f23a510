"""When two spellings mean the same name or value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

# How programs write a missing value, as `fold` spells it. Each can also be a real level.
MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})


def fold(value: object) -> str:
    """Text without the differences of case, spacing, Unicode form or a closing full stop."""
    text = unicodedata.normalize("NFKC", str(value)).replace("\0", "").casefold()
    return " ".join(text.split()).removesuffix(".")


def fold_name(name: object) -> str:
    """As `fold`. R turns spaces into dots, LightGBM into underscores, and numpy adds a "# "."""
    return re.sub(r"[ _.]+", "_", fold(name).removeprefix("# "))


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN or one of pandas' markers."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is among `names`, or None if it is absent or ambiguous."""
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        taken = set(found)
        free = _index((fold_name(n), j) for j, n in enumerate(names) if j not in taken)
        absent = _index((fold_name(n), i) for i, n in enumerate(wanted) if found[i] is None)
        for key, i in absent.items():
            found[i] = free.get(key)
    return found


def match_values(values: Sequence[Any], known: Sequence[Any]) -> np.ndarray:
    """Where each distinct value is among the `known` ones, or -1 if it is absent or ambiguous."""
    exact = {value: position for position, value in enumerate(known)}
    found = np.array([exact.get(value, -1) for value in values], np.intp)
    # Beside the code "001", "01" is another code. With no "001" in sight, it has lost a zero.
    codes = {position for position in found.tolist() if position >= 0}
    codes = {position for position in codes if isinstance(known[position], str)}
    steps: tuple[tuple[Callable[[Any], Hashable], set[int]], ...] = (
        (fold, set()),
        (as_number, codes),
    )
    for key, taken in steps:
        if (found < 0).any():
            index = _index((key(value), position) for position, value in enumerate(known))
            for i in np.flatnonzero(found < 0).tolist():
                position = index.get(key(values[i]), -1)
                found[i] = -1 if position in taken else position
    return found


def as_number(value: object) -> Decimal | None:
    """The finite number that a value spells, with true as 1 and false as 0."""
    text = fold(value)
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _index(pairs: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    """From each key that occurs once to its position."""
    positions = defaultdict(list)
    for key, position in pairs:
        positions[key].append(position)
    return {key: at[0] for key, at in positions.items() if key is not None and len(at) == 1}
