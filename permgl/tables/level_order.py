"""The natural order of a category's levels: months, weekdays, grades, numbers and ranges."""

import re
from collections.abc import Sequence

import numpy as np

_NUMBER = re.compile(r"((?:(?<![\w%])-)?\d+(?:,\d{3})*(?:\.\d+)?)")  # "18-24" holds no minus
_RANGE = re.compile(r"(?:under|over|below|above|up to|less than|more than|\W)*#.*")
_BELOW = ("<", "≤", "under", "below", "up to", "less than")
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"


def _ranks(names: Sequence[str], shortest: int | None = None) -> dict[str, int]:
    """Return {name: its position in `names`}. With `shortest`, each abbreviation of at least that
    many letters is a key too, such as "jan" for "january".
    """
    ranks = {}
    for rank, name in enumerate(names):
        for length in range(shortest or len(name), len(name) + 1):
            ranks[name[:length]] = rank
    return ranks


_SCALES = (
    _ranks(_MONTHS.split(), shortest=3),
    _ranks(_DAYS.split(), shortest=3),
    _ranks(["none", "very low", "low", "medium", "high", "very high"]),
    _ranks(["small", "medium", "large"]),
    _ranks("abcdefghijklmnopqrstuvwxyz"),
)


def natural_order(levels: Sequence[str]) -> np.ndarray | None:
    """Return the positions that put levels in their natural order, or None if they have none.

    >>> natural_order(["Fri", "Mon", "Thur"]).tolist()
    [1, 2, 0]
    """
    names = [level.strip().casefold().removesuffix(".") for level in levels]
    for scale in _SCALES:
        if all(name in scale for name in names):
            return np.argsort([scale[name] for name in names], kind="stable")
    patterns = {_NUMBER.sub("#", name) for name in names}
    keys: list[tuple]
    if all(map(_RANGE.fullmatch, patterns)) or len(patterns) == 1:  # "18-24", or "term 36"
        keys = [_range_key(name) for name in names]
    elif all(re.fullmatch(r"\w#", pattern) for pattern in patterns):  # "B4"
        keys = [(name[0], _numbers_in(name)) for name in names]
    else:
        return None
    return np.array(sorted(range(len(names)), key=keys.__getitem__))


def _range_key(name: str) -> tuple:
    """Return a sort key for a range, by which "<18" comes before "18-24"."""
    numbers = _numbers_in(name)
    return numbers[:1], not name.startswith(_BELOW), numbers


def _numbers_in(name: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(name)]
