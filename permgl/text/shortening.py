"""Long names cut short in such a way that they can still be told apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

LONGEST = 200  # characters; no label has room for more
_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[^\W_]")

Fits = Callable[[str], bool]


def shortened(names: Sequence[str], fits: Fits) -> list[str]:
    """Each name cut until it `fits`. Names that differ still do.

    A name loses its middle. Those that would then read alike lose the words that they share
    instead, as in "paid…late…3…" and "paid…early…6…". Failing that, they are numbered.
    """
    short = {name: _cut(name, fits) for name in sorted(set(names))}
    for group in _alike(short):
        shared = set.intersection(*(set(_WORD.findall(name)) for name in group))
        for name in group:
            first, *rest = _WORD.findall(name) or [name]
            own = "".join(f"{word}…" for word in rest if word not in shared)
            short[name] = name if fits(name) else _cut(f"{first}…{own}", fits)
    for number, name in enumerate((name for group in _alike(short) for name in group), 1):
        short[name] = _cut(short[name], fits, f" #{number}")
    return [short[name] for name in names]


def _alike(short: dict[str, str]) -> list[list[str]]:
    """The groups of names that read the same."""
    groups = defaultdict(list)
    for name, words in short.items():
        groups[words].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _cut(name: str, fits: Fits, ending: str = "") -> str:
    if len(name) <= LONGEST and fits(name + ending):
        return name + ending
    for keep in range(min(len(name) - 1, LONGEST), 1, -1):
        head, tail = name[: keep - keep // 3], name[len(name) - keep // 3 :]
        if fits(cut := f"{head.rstrip('…')}…{tail.lstrip('…')}{ending}"):
            return cut
    return f"{name[:1]}…{ending}"
