"""Which of a file's columns are features, and which are set aside."""

from typing import Any

from permgl.data.remarks import Remarks
from permgl.io.file_table import FileTable
from permgl.io.header import is_unnamed
from permgl.sources import Files
from permgl.support.errors import PermglError
from permgl.support.text.phrases import find_column, listing, quoted
from permgl.tables import Table

_INDEX_NAMES = ("index", "level_0", "__index_level_0__")


def aside_columns(file: FileTable, taken: Any) -> dict[str, Any]:
    """The columns that are neither the target nor `taken`."""
    table = Table.of(file.frame.drop(columns=[*file.targets, *taken]))
    return {name: table.column(j) for j, name in enumerate(table.names)}


def feature_names(source: Files, file: FileTable, remarks: Remarks) -> list[str]:
    """The columns other than the target, the ignored ones, padding and a saved index."""
    frame = file.frame
    names = [name for name in frame.columns.tolist() if name not in file.targets]
    left_out = set(ignored_names(source, file))
    index = [name for name in file.index if name not in file.targets]
    for at, name in enumerate(frame.columns.tolist()):
        if is_unnamed(name) and frame[name].isna().all():
            left_out.add(name)
        elif name not in file.targets and _is_index(frame, name, at):
            index.append(name)
    if index:
        remarks.notes.append(f"Set aside, as a saved index: {listing(index)}.")
    left_out.update(index)
    return [name for name in names if name not in left_out]


def _is_index(frame: Any, name: str, position: int) -> bool:
    if is_unnamed(name):
        return position == 0 or name.startswith("Unnamed: 0")
    return name in _INDEX_NAMES and frame[name].dtype.kind == "i" and frame[name].is_unique


def ignored_names(source: Files, file: FileTable) -> list[str]:
    """The columns of --ignore, as the file spells them."""
    names, ignored = file.frame.columns.tolist(), []
    for name in source.ignore:
        at = find_column(name, names, "to ignore")
        if names[at] in file.targets:
            raise PermglError(f"{quoted(name)} is the target, so it cannot be ignored.")
        ignored.append(names[at])
    return ignored
