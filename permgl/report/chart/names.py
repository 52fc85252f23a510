"""Shortening names so that they can still be told apart."""

from functools import lru_cache
from itertools import groupby

from permgl.report.chart import svg

_LONGEST = 400  # characters that are searched for a difference


@lru_cache(512)
def shortened(name: str, names: tuple[str, ...], room: float, size: float = 12) -> str:
    """`name` within `room`, keeping the places where it differs from others of `names`."""
    short = svg.elide(name, room, size)
    if short == name:
        return name
    head, _, tail = short.rpartition("…")
    rivals = (other for other in names if other.startswith(head) and other.endswith(tail))
    forks = {_fork(name, other) for other in rivals if other != name}
    if not forks or len(name) > _LONGEST:
        return short

    def remoteness(at: int) -> float:
        # What follows a fork tells more than what leads up to it, and the start more than the end.
        near = min(0.6 * (at - fork) if at >= fork else 1.5 * (fork - at) for fork in forks)
        return min(near, 0.8 * at + 1, 2.0 * (len(name) - at))

    kept = sorted(range(len(name)), key=remoteness)
    while len(kept) > 1 and svg.text_width(short := _only(name, set(kept)), size) > room:
        kept.pop()
    return short


def _fork(name: str, other: str) -> int:
    """Where a name first differs from another."""
    return next((at for at, char in enumerate(name) if char != other[at : at + 1]), len(name) - 1)


def _only(name: str, kept: set[int]) -> str:
    """Each run of characters that is not kept becomes an ellipsis."""
    runs = groupby(range(len(name)), kept.__contains__)
    return "".join("".join(name[at] for at in run) if stays else "…" for stays, run in runs)
