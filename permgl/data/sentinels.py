"""Finding sentinels: numbers such as -999 that stand for a missing value."""

import re

import numpy as np

_NINES = re.compile(r"-(?:9{2,}|8{3,}|7{3,})(?:\.9+)?|9{2,}(?:\.9+)?|-999\.25|-32768")
_ROUND = re.compile(r"-[1-9]0{2,5}")
_MANY_VALUES = 10


def find_sentinels(values: np.ndarray) -> dict[int, float]:
    """Return {column position: number} for the columns of `values`, (rows, columns), that seem to
    use a number as a code for "missing".

    Such a number is the column's least or greatest value, is written like -999, 9999 or -200, and
    lies far from all the other values.
    """
    if not values.size:
        return {}
    found = {}
    for ends in (np.fmax.reduce(values, axis=0), np.fmin.reduce(values, axis=0)):
        for j in np.flatnonzero(np.abs(ends, dtype=np.float64) >= 99).tolist():
            if _is_sentinel(values[:, j], ends[j]):
                found[j] = float(ends[j])
    return found


def spelled(sentinel: float) -> str:
    """Return a number as a user would type it: "-999" for -999.0, and "-999.25" for -999.25."""
    return f"{sentinel:.7g}" if sentinel % 1 else f"{sentinel:.0f}"


def _is_sentinel(column: np.ndarray, end: np.number) -> bool:
    """Decide whether `end`, a column's least or greatest value, stands for a missing one."""
    text = spelled(float(end))
    if not (_NINES.fullmatch(text) or _ROUND.fullmatch(text)):
        return False
    marked = column == end
    others = column[~marked & ~np.isnan(column)] / float(end)
    # Prices such as 499 and 999 are common, so a positive one must lie further off.
    nearest_allowed = 0.5 if end < 0 else 0.25
    if not len(others) or others.max() > nearest_allowed:
        return False
    if _ROUND.fullmatch(text):  # these are also plain amounts, so they must recur among many
        return bool(marked.sum() > 2 and len(np.unique(others[:10_000])) > _MANY_VALUES)
    # Beside a single other value it is one of two levels, and a lone 99 is only an outlier.
    return bool(others.min() < others.max() and (end < 0 or end > 9000 or marked.sum() > 1))
