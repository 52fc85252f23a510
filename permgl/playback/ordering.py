"""The order of a category's lanes: its own where it has one, and else by effect."""

import re
from collections.abc import Sequence

import numpy as np

from permgl.analysis.curves import OTHER, Effect
from permgl.playback.values import level_name

MOST_LEVELS = 2000  # more lanes than pixels have no order to be seen

_NUMBER = re.compile(r"((?:(?<![\w%])-)?\d+(?:,\d{3})*(?:\.\d+)?)")  # "18-24" holds no minus
_RANGE = re.compile(r"(?:under|over|below|above|up to|less than|more than|\W)*#.*")
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SCALES = (
    *(names.split() for names in (_MONTHS, _DAYS)),
    *([name[:3] for name in names.split()] for names in (_MONTHS, _DAYS)),
    ["none", "very low", "low", "medium", "high", "very high"],
    ["small", "medium", "large"],
    list("abcdefghijklmnopqrstuvwxyz"),
)


def own_order(levels: Sequence[str]) -> np.ndarray | None:
    """The order of months, weekdays, grades, numbers or ranges; None for mere names."""
    names = [level.strip().casefold() for level in levels]
    for scale in _SCALES:
        if set(names) <= set(scale):
            return np.argsort([scale.index(name) for name in names], kind="stable")
    patterns = {_NUMBER.sub("#", name) for name in names}
    if len(patterns) == 1 or all(map(_RANGE.fullmatch, patterns)):  # "term 36", or "18-24"
        keys: list = [(_numbers(name)[:1], not _below(name), _numbers(name)) for name in names]
    elif all(re.fullmatch(r"\w#", pattern) for pattern in patterns):  # "B4"
        keys = [(name[0], _numbers(name)) for name in names]
    else:
        return None
    return np.array(sorted(range(len(names)), key=keys.__getitem__))


def effect_order(levels: Sequence[str], effect: Effect) -> np.ndarray:
    """From the lowest prediction to the highest. Rare levels share one effect."""
    curve = effect.prediction[:, np.ptp(effect.prediction, axis=0).argmax()]
    known = dict(zip(map(level_name, effect.values), curve, strict=True))
    rare = known.get(OTHER, np.average(curve, weights=effect.rows))
    return np.argsort([known.get(level, rare) for level in levels], kind="stable")


def _numbers(name: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(name)]


def _below(name: str) -> bool:
    """Whether a range such as "<18" ends at its number, and so comes before "18-24"."""
    return name.startswith(("<", "≤", "under", "below", "up to", "less than"))
