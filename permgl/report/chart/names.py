"""Shortens long names for a chart's labels, so that similar ones can still be told apart."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from permgl.report.chart import svg

_WORD = re.compile(r"[A-Z]*[^\W\d_A-Z]+|[A-Z]+|\d+|.", re.DOTALL)
_LONGEST = 400  # characters of a name that is searched for its differences
_JOIN = " + "  # between the columns in a group's name


class _Piece(NamedTuple):
    """A word or a letter, `name[start:stop]`, that is kept or dropped whole when a name is
    shortened. Pieces that sort last are dropped first.
    """

    is_shared: bool  # whether it is a whole word in which no other name first differs
    distance: float  # from the nearest place where another name first differs
    start: int
    stop: int


@lru_cache(512)
def shortened(name: str, names: tuple[str, ...], room: float, size: float = 12) -> str:
    """Shorten `name` with ellipses to fit `room` pixels at font size `size`, keeping the words in
    which it differs from the other `names`.
    """
    short = svg.elide(name, room, size)
    if short == name or len(name) > _LONGEST:
        return short
    others = [other for other in names if other != name]

    first, join, _ = name.partition(_JOIN)
    if join and not any(other.startswith(first + _JOIN) for other in others):
        # A group must not pass for a single column.
        firsts = tuple(other.partition(_JOIN)[0] for other in names)
        ending = f"{_JOIN}…"
        return shortened(first, firsts, room - svg.text_width(ending, size), size) + ending

    head, _, tail = short.rpartition("…")
    if not any(other.startswith(head) and other.endswith(tail) for other in others):
        return short
    pieces = sorted(_pieces(name, {_first_difference(name, other) for other in others}))
    while True:
        short = _with_only(name, pieces)
        if len(pieces) == 1 or svg.text_width(short, size) <= room:
            return short
        pieces.pop()


def _first_difference(name: str, other: str) -> int:
    """Return the index of the first character of `name` that differs from `other`, or its last
    index if `other` starts with all of `name`.
    """
    for position, character in enumerate(name):
        if character != other[position : position + 1]:
            return position
    return len(name) - 1


def _pieces(name: str, differences: set[int]) -> list[_Piece]:
    """Cut `name` into the pieces that may be dropped to shorten it. Each word is one piece, but a
    word is cut into letters if it holds any of `differences`, the positions at which other names
    first differ from `name`.
    """
    pieces = []
    for match in _WORD.finditer(name):
        word = range(*match.span())
        if differences.isdisjoint(word):
            pieces.append(_Piece(True, _distance(word.start, differences), word.start, word.stop))
        else:
            pieces += [_Piece(False, _distance(at, differences), at, at + 1) for at in word]
    return pieces


def _distance(position: int, differences: set[int]) -> float:
    """Return how far the character at `position` in a name is from the nearest of `differences`,
    the positions at which other names first differ from it. When the name is shortened, far
    characters are dropped first.

    A character before a difference counts as twice as far, since those after it tell more.
    """
    return min(max(position - other, 2.0 * (other - position)) for other in differences)


def _with_only(name: str, pieces: list[_Piece]) -> str:
    """Return `name` with only the character ranges in `pieces` kept, and an ellipsis for each
    gap.
    """
    kept: set[int] = set()
    for piece in pieces:
        kept.update(range(piece.start, piece.stop))
    short = ""
    for stays, run in groupby(range(len(name)), kept.__contains__):
        short += "".join(name[position] for position in run) if stays else "…"
    return re.sub(r"[_ …]*…[_ …]*", "…", short)
