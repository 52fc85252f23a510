"""What every reader returns, and how it finds the target among a file's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from permgl.options import name_list
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_shape
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import quoted, suggestion


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's table as a pandas frame. Text is still text; `text_columns` says what it means."""

    frame: Any  # its index counts the data rows from 0
    targets: tuple[str, ...]  # as the file spells them; there may be none
    decimal: str | None = "."  # the mark of numbers that would fit either; None if unknown
    typed: bool = False  # the file keeps each column's type
    index: tuple[str, ...] = ()  # columns that were saved as an index
    notes: tuple[str, ...] = ()  # on what was read or skipped

    @property
    def target(self) -> str:
        """The target's name; with several, all of them."""
        return ", ".join(self.targets)


def find_targets(source: Files, names: Sequence[str]) -> tuple[str, ...]:
    """The targets as `names` spells them. Readers ask early, so that a mistake costs no wait."""
    require_shape(0, len(names))
    found = match_targets(names, source.target)
    for name, at in found.items():
        if at is None:
            hint = suggestion(name, names) if names else "It is empty."
            raise PermglError(
                f"{printable(source.table.name)} has no column {quoted(name)}. {hint}"
            )
    return tuple(names[at] for at in found.values() if at is not None)


def match_targets(names: Sequence[str], target: str) -> dict[str, int | None]:
    """Where each target is. A comma parts names, unless a column has it in its own."""
    several = "," in target and match_names([target], names) == [None]
    wanted = name_list(target) if several else [target] if target else []
    return dict(zip(wanted, match_names(wanted, names), strict=True))
