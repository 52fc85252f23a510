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
    """A change of options that answers a warning, and the label of the button that makes it."""

    label: str
    changes: Mapping[str, Any]  # by the options' names, such as {"groups": "auto"}


class Remark(str):
    """A note or a warning whose advice can be shown as text or as buttons.

    As a string it is the `fact`, and then `how` to act on it in Python or with the command. A
    window gives the fact, and a button for each of the `cures`.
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
    """Return a note or a warning without its advice in Python or command syntax."""
    return remark.fact if isinstance(remark, Remark) else remark


def most_serious_first(warnings: Iterable[str]) -> list[str]:
    """Return the warnings sorted by falling `Remark.weight`, so that those which question the whole
    result come first. Plain strings count as 0, and ties keep their order.
    """
    return sorted(warnings, key=lambda each: -each.weight if isinstance(each, Remark) else 0)
