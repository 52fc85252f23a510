"""Shortening names so that they can still be told apart."""

import re
from functools import lru_cache
from itertools import groupby

from permgl.report.chart import svg

_WORD = re.compile(r"[A-Z]*[^\W\d_A-Z]+|[A-Z]+|\d+|.", re.DOTALL)
_LONGEST = 400  # characters of a name that is searched for its differences


@lru_cache(512)
def shortened(name: str, names: tuple[str, ...], room: float, size: float = 12) -> str:
    """`name` within `room`, keeping the words in which it differs from others of `names`."""
    short = svg.elide(name, room, size)
    if short == name or len(name) > _LONGEST:
        return short
    first, plus, _ = name.partition(" + ")
    if plus and not any(other.startswith(first + plus) for other in names if other != name):
        # A group must not pass for a single column.
        others = tuple(other.partition(" + ")[0] for other in names)
        return shortened(first, others, room - svg.text_width(" + …", size), size) + " + …"
    head, _, tail = short.rpartition("…")
    if not any(o.startswith(head) and o.endswith(tail) for o in names if o != name):
        return short
    forks = {_fork(name, other) for other in names if other != name}
    # Other words go whole, the furthest from a fork first. Only then do its own lose letters.
    pieces: list[tuple[bool, float, range]] = []
    for word in (range(*match.span()) for match in _WORD.finditer(name)):
        if forks.isdisjoint(word):
            pieces.append((True, _distance(word[0], forks), word))
        else:
            pieces += [(False, _distance(at, forks), range(at, at + 1)) for at in word]
    pieces.sort(key=lambda piece: piece[:2])
    while True:
        short = _only(name, {at for piece in pieces for at in piece[2]})
        if len(pieces) == 1 or svg.text_width(short, size) <= room:
            return short
        pieces.pop()


def _fork(name: str, other: str) -> int:
    """Where a name first differs from another."""
    return next((at for at, char in enumerate(name) if char != other[at : at + 1]), len(name) - 1)


def _distance(at: int, forks: set[int]) -> float:
    """What follows a fork tells more than what leads up to it."""
    return min(at - fork if at >= fork else 2.0 * (fork - at) for fork in forks)


def _only(name: str, kept: set[int]) -> str:
    """Each run of characters that is not kept becomes an ellipsis, with the marks next to it."""
    runs = groupby(range(len(name)), kept.__contains__)
    short = "".join("".join(name[at] for at in run) if stays else "…" for stays, run in runs)
    return re.sub(r"[_ …]*…[_ …]*", "…", short)
