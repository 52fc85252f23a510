"""The reader of JSON and JSON lines. Python's own parser keeps every digit, and guesses no type."""

import io
import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from permgl.io.compression import open_bytes
from permgl.io.file_table import FileTable, find_targets
from permgl.io.header import grid_header, grid_table
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_room_to_read

_BYTES_PER_BYTE = 10  # of memory, while the values are Python objects


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read the JSON file `source.table`, in any layout that pandas' `to_json` writes or with a
    record on each line. `text` is not used, since JSON tells text from numbers itself.
    """
    data = _parse(source)
    if isinstance(data, dict):
        records = [value for value in data.values() if _is_list_of(value, dict)]
        if len(records) == 1:  # such as {"count": 2, "items": [...]}
            data = records[0]
    if _is_list_of(data, list) and len(set(map(len, data))) == 1:
        grid = []
        for row in data:
            grid.append(["" if cell is None else cell for cell in row])
        return grid_table(grid, grid_header(grid, source), source)
    frame = _to_frame(data)
    if frame is None:
        raise PermglError(
            f"{printable(source.table.name)} holds no table. Give a list of records, such as "
            '[{"a": 1, "y": 0}, …], or one record on each line.'
        )
    frame = frame.reset_index(drop=True).rename(columns=str)
    return FileTable(frame, find_targets(source, list(frame)), source.decimal or ".")


def _parse(source: Files) -> Any:
    """Return the JSON file `source.table` as Python objects. A file with a value on each line gives
    a list of those values.
    """

    def require_room(size: int, lines: int = 0) -> None:
        require_room_to_read(_BYTES_PER_BYTE * size, printable(source.table.name))

    require_room(source.table.stat().st_size)
    with open_bytes(source.table, require_room, short_lines=False) as stream:
        content = io.TextIOWrapper(stream, source.encoding).read().removeprefix("\ufeff")
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    # Blank lines stay in, so that a mistake is reported at its own line.
    lines = (f"{line}," if line.strip() else line for line in content.rstrip().split("\n"))
    return json.loads("[" + "\n".join(lines).removesuffix(",") + "]")


def _to_frame(data: Any) -> Any:
    """Convert parsed JSON to a pandas frame: a list of records, a dict of columns or of rows, or a
    dict of "columns" and "data". Return None if it has none of those shapes.
    """
    if _is_list_of(data, dict):
        frame = pd.DataFrame(data)
        nested = any(dict in map(type, frame[name]) for name in frame if frame[name].dtype == "O")
        return pd.json_normalize(data) if nested else frame
    if not (isinstance(data, dict) and data):
        return None
    if _is_list_of(data.get("data"), list) and "columns" in data:
        return pd.DataFrame(data["data"], columns=data["columns"])
    parts = list(data.values())
    if _is_list_of(parts, list):
        return pd.DataFrame(data)
    if not _is_list_of(parts, dict):
        return None
    # In a dict of dicts, the keys of either level may be the rows.
    if _likeness_to_rows(data) > _likeness_to_rows(parts[0]):
        return _to_frame(parts)
    return pd.DataFrame(data)


def _likeness_to_rows(mapping: dict[str, Any]) -> tuple[bool, int]:
    """Return (whether all of a dict's keys are digits, their number), a sort key that is greater
    the more the keys look like row labels rather than column names.
    """
    return all(map(str.isdigit, mapping)), len(mapping)


def _is_list_of(data: Any, kind: type) -> bool:
    return isinstance(data, list) and set(map(type, data)) == {kind}
