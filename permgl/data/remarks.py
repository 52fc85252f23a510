"""The notes (what was done to the input) and warnings (reasons to distrust a result) that are shown
to the user, and the option changes that a window offers as buttons beside them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# How much a warning matters. Any other concerns the input's details, and comes after these.
MISLEADS = 2  # the result may be wrong as a whole
HIDES = 1  # some importances are too small


class Cure(NamedTuple):
    """A remedy that the window offers as a button beside a warning: the button's `label`, and the
    `changes` of options that a click applies.
    """

    label: str
    changes: Mapping[str, Any]  # by the options' names, such as {"groups": "auto"}


class Remark(str):
    """A note or a warning for the user, as a string that also keeps its parts.

    The string is the `fact` followed by `how`, advice on what to type in Python or on the command
    line. The window shows only the fact, with a button for each of the `cures` (changes of
    options). Warnings with a greater `weight` are listed first.
    """

    fact: str
    cures: tuple[Cure, ...]
    weight: int

    def __new__(cls, fact: str, how: str = "", *cures: Cure, weight: int = 0) -> "Remark":
        remark = super().__new__(cls, f"{fact} {how}".rstrip())
        remark.fact = fact
        remark.cures = cures
        remark.weight = weight
        return remark


@dataclass(frozen=True, eq=False)
class Remarks:
    """The notes and warnings that are gathered while a `Problem` is being built."""

    notes: list[str] = field(default_factory=list)  # what was done to the input
    warnings: list[str] = field(default_factory=list)  # reasons to distrust the result


def in_plain_words(remark: str) -> str:
    """Return only the fact that a note or a warning states, without any advice on what to type in
    Python or on the command line. A plain string is returned unchanged.
    """
    return remark.fact if isinstance(remark, Remark) else remark


def most_serious_first(warnings: Iterable[str]) -> list[str]:
    """Return the warnings sorted by falling `Remark.weight`, so that those which question the whole
    result come first. Plain strings count as 0, and ties keep their order.
    """
    return sorted(warnings, key=lambda each: -each.weight if isinstance(each, Remark) else 0)
