"""`FileTable`, the frame that every reader of table files returns, and functions that sort its
columns into targets, features and the rest.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from permgl.data.remarks import Remarks
from permgl.options import name_list
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_shape
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import find_column, listing, quoted, suggestion
from permgl.tables import Table

_INDEX_NAMES = ("index", "level_0", "__index_level_0__")
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")  # how pandas names an empty cell of the header


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's table as a pandas frame, with the names of its target columns, its decimal mark and
    the reader's notes for the user.

    Text is still text here. `text_columns` turns it into numbers, dates or levels.
    """

    frame: Any  # its index counts the data rows from 0
    targets: tuple[str, ...]  # as the file spells them; there may be none
    decimal: str | None = "."  # the mark of numbers that would fit either; None if unknown
    typed: bool = False  # the file stores each column's type
    index: tuple[str, ...] = ()  # columns that were saved as an index
    notes: tuple[str, ...] = ()  # on what was read or skipped

    @property
    def target(self) -> str:
        """The target's name, or the names of several targets joined by commas."""
        return ", ".join(self.targets)


def find_targets(source: Files, names: Sequence[str]) -> tuple[str, ...]:
    """Return the target columns that `source.target` asks for, spelled as in the file's column
    `names`. Raise if one is absent.

    Readers call this before they read the rows, so that a mistyped name costs no wait.
    """
    require_shape(0, len(names))
    found = []
    for name, position in match_targets(names, source.target).items():
        if position is None:
            hint = suggestion(name, names) if names else "It is empty."
            raise PermglError(
                f"{printable(source.table.name)} has no column {quoted(name)}. {hint}"
            )
        found.append(names[position])
    return tuple(found)


def match_targets(names: Sequence[str], target: str) -> dict[str, int | None]:
    """Return {name: its position among the column `names`, or None if absent} for each name in
    `target`, the text of the --target option.

    Commas separate several targets, unless one column's name is the whole text.
    """
    if not target:
        return {}
    wanted: Sequence[str] = [target]
    if "," in target and match_names([target], names) == [None]:
        wanted = name_list(target)
    return dict(zip(wanted, match_names(wanted, names), strict=True))


def feature_names(source: Files, file: FileTable, remarks: Remarks) -> list[str]:
    """Return the names of the file's columns that can be features: all but the targets, those in
    `source.ignore`, empty ones without a name, and a saved row index, which gets a note in
    `remarks`.
    """
    frame = file.frame
    names = frame.columns.tolist()
    left_out = {*file.targets, *ignored_names(source, file)}
    index = [name for name in file.index if name not in file.targets]
    for position, name in enumerate(names):
        if _UNNAMED.fullmatch(name) and frame[name].isna().all():
            left_out.add(name)
        elif name not in file.targets and _is_saved_index(frame, name, position):
            index.append(name)
    if index:
        remarks.notes.append(f"Set aside, as a saved index: {listing(index)}.")
    left_out.update(index)
    return [name for name in names if name not in left_out]


def _is_saved_index(frame: Any, name: str, position: int) -> bool:
    """Decide whether the column `name`, at `position` in a file's frame, is the row index that
    pandas or R wrote out with the table.
    """
    if _UNNAMED.fullmatch(name):
        return position == 0 or name.startswith("Unnamed: 0")
    return name in _INDEX_NAMES and frame[name].dtype.kind == "i" and frame[name].is_unique


def ignored_names(source: Files, file: FileTable) -> list[str]:
    """Return the columns that the user's `source.ignore` names, spelled as in the file. Raise if
    one is absent or is the target.
    """
    names = file.frame.columns.tolist()
    ignored = []
    for name in source.ignore:
        found = names[find_column(name, names, "to ignore")]
        if found in file.targets:
            raise PermglError(f"{quoted(name)} is the target, so it cannot be ignored.")
        ignored.append(found)
    return ignored


def aside_columns(file: FileTable, taken: Iterable[str]) -> dict[str, Any]:
    """Return {name: values} for the file's columns that are neither a target nor among the model's
    features, whose names are `taken`.
    """
    table = Table.of(file.frame.drop(columns=[*file.targets, *taken]))
    return {name: table.column(j) for j, name in enumerate(table.names)}
