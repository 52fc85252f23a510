"""Read a CSV file with pandas, so that no text loses its spelling and no number a digit."""

import re
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.io.compression import is_compressed, open_bytes
from permgl.io.csv_head import CsvHead, open_text, split
from permgl.io.file_table import FileTable, find_targets
from permgl.io.header import Rows
from permgl.io.numbers import PANDAS_BLANKS, proven_mark
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_ROWS, require_room_to_read
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import quoted

_BLOCK_BYTES = 1 << 18
_SAMPLED_CELLS = 2000
_WIDE = 200  # columns, from which pandas' work for each one outweighs its work for each cell
# Before 3.1, pandas' quick parser gets the last digits of many floats wrong.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


def column_names(source: Files) -> list[str]:
    """From the top of the file alone."""
    header = CsvHead.of(source).header
    header.require_names(source)
    return header.names


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """The table, with all but plain numbers as text. The columns in `text` are never numbers."""
    head = CsvHead.of(source)
    head.header.require_names(source)
    names = head.header.names
    targets = find_targets(source, names)
    if not is_compressed(source.table):
        _check_the_end(source, head)
    rows = head.header.sample[: max(3, _SAMPLED_CELLS // len(names))]
    decimal = source.decimal or proven_mark(cell for row in rows for cell in row[:_WIDE])
    decimal = decimal or ("." if head.separator == "," else None)
    # With no mark in evidence, 1.234 may as well be a thousand, so it is kept as text for now.
    words, codes = _text_columns(rows, len(names), decimal or "")
    codes |= {j for j in match_names(text or (), names) if j is not None} - words

    def parsed(head: CsvHead, skipped: int | list[int]) -> Any:
        read = partial(_read_csv, source, head, skiprows=skipped, decimal=decimal or ".")
        return _keeping_text(read, len(names), words, codes)

    frame, notes = parsed(head, head.header.start), head.header.notes
    if head.separator == " " and frame[len(names) - 1].hasnans and _has_empty_cells(source, head):
        head = replace(head, padded=False)
        frame = parsed(head, head.header.start)
    if repeats := _repeated_headers(source, head, frame):
        frame = parsed(head, [*range(head.header.start), *repeats])
        notes += ("Left out the rows that repeat the header.",)
    frame.columns = names
    _require_quotes_closed(source, head, frame)
    return FileTable(frame, targets, decimal, notes=notes)


def _read_csv(source: Files, head: CsvHead, **options: Any) -> Any:
    """pandas' read, with the columns numbered from 0."""
    path, width = source.table, len(head.header.names)
    # Given a path, pandas can read several parts of a file at once.
    room = partial(_require_room, source, width)
    opened = open_bytes(path, room) if is_compressed(path) else nullcontext(path)
    with opened as file, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            file,
            sep=r"\s+" if head.separator == " " and head.padded else head.separator,
            names=range(width),
            index_col=False,
            skipinitialspace=head.padded,
            encoding=source.encoding,
            **_EXACT,
            **options,
        )


def _keeping_text(read: Any, width: int, words: set[int], codes: set[int]) -> Any:
    """What `read` gives, with every column of text spelled as in the file."""
    # Naming a type slows pandas down, and as a category "001" would become 1.
    types, texts = dict.fromkeys(codes, str) or None, words | codes
    if width < _WIDE:
        blanks = {j: [""] if j in texts else PANDAS_BLANKS for j in range(width)}
        frame, lost = read(dtype=types, keep_default_na=False, na_values=blanks), set()
    else:
        frame = read(dtype=types).copy()  # the copy joins the columns into a few blocks
        lost = {j for j in texts if frame[j].hasnans}
    # pandas settles types chunk by chunk, so a column that changes midway is part numbers.
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and (
            j not in texts or infer_dtype(frame[j]) not in ("string", "empty")
        ):
            lost.add(j)
    if lost:
        again = read(usecols=sorted(lost), dtype=str, keep_default_na=False, na_values=[""])
        for j, column in again.items():
            frame[j] = column
    return frame


def _text_columns(rows: Rows, width: int, mark: str) -> tuple[set[int], set[int]]:
    """The columns that pandas will see to be text, and those that it might misread as numbers."""
    fraction = rf"(?:[{mark}]\d*)?" if mark else ""
    is_plain = re.compile(
        rf"[-+]?(?:0|[1-9]\d*){fraction}(?:[eE][-+]?\d+)?|(?i:true|false)"
    ).fullmatch
    is_word = re.compile(r"(?i)(?![-+]?(?:inf|nan)|true|false).*(?:[^-+.,\de\s]|\d-\d)").match
    words: set[int] = set()
    codes: set[int] = set()
    for j in range(width):
        cells = {row[j].strip() for row in rows if j < len(row)}.difference(PANDAS_BLANKS)
        if not all(map(is_plain, cells)):
            (words if any(map(is_word, cells)) else codes).add(j)
    return words, codes


def _repeated_headers(source: Files, head: CsvHead, frame: Any) -> list[int]:
    """The rows of the file that hold the header again."""
    header, names = head.header, {cell.strip() for cell in head.header.cells}
    # Such a row turns the last column into text, whatever else it holds.
    last = max((j for j, name in enumerate(header.names) if name in names), default=None)
    if (
        last is None
        or frame[last].dtype.kind != "O"
        or not frame[last].isin({*names, *header.cells}).any()
    ):
        return []
    with open_text(source) as file:
        rows = enumerate(split(file, head.separator, head.padded or head.separator != " "))
        return [at for at, row in rows if at >= header.start and header.is_repeated_in(row, source)]


def _require_quotes_closed(source: Files, head: CsvHead, frame: Any) -> None:
    """Refuse a stray quote, which draws every row up to the next quote into one cell."""
    gaps, separator = frame.shape[1] - 1, head.separator
    texts = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if not texts or gaps < 2 or separator == " ":
        return
    # Counting a plain file's lines is far quicker than looking into its cells.
    rows = head.header.start + len(frame)
    if not is_compressed(source.table) and _count_lines(source.table) == rows:
        return
    for j in texts:
        column = frame.iloc[:, j]
        cells = column[column.str.contains("\n", regex=False, na=False)]
        # Such a cell holds the end of one row, any whole rows, and the start of another.
        counts = ([line.count(separator) for line in cell.split("\n")] for cell in cells)
        if len(cells) and all(own == [gaps - j, *[gaps] * (len(own) - 2), j] for own in counts):
            raise PermglError(
                f"{printable(source.table.name)} has a stray quotation mark in data row "
                f"{cells.index[0] + 1:,} of column {quoted(column.name)}, which joins the next "
                "rows into one cell. Remove it, or export the table with its text in quotes."
            )


def _count_lines(path: Path) -> int:
    """The last line counts once, with or without a line end."""
    ends, last = 0, b""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            last = block
    return ends + (not last.endswith(b"\n"))


def _has_empty_cells(source: Files, head: CsvHead) -> bool:
    """Whether two spaces in a row hold an empty cell. Otherwise they only align the columns."""
    width, uneven = len(head.header.names), []
    for padded in (True, False):
        with open_text(source) as file:
            rows = enumerate(split(file, " ", padded))
            data = ((at, len(row)) for at, row in rows if at >= head.header.start and any(row))
            uneven.append(next((each for each in data if each[1] != width), None))
        if uneven[-1] is None:
            return not padded
    at, cells = uneven[0] or (0, 0)
    raise PermglError(
        f"{printable(source.table.name)} has spaces between its cells, and line {at + 1:,} has "
        f"{cells:,} cells where the header has {width:,}. Names and values with spaces, and empty "
        "cells, cannot be told apart. Save it with commas or tabs."
    )


def _require_room(source: Files, width: int, size: int, lines: int) -> None:
    """Refuse a file by its estimated size. One near the limit of rows is counted once read."""
    name = printable(source.table.name)
    if lines > 2 * MAX_ROWS:
        raise PermglError(
            f"{name} has about {lines:,} rows and the limit is {MAX_ROWS:,}. Give fewer rows."
        )
    require_room_to_read(max(size, 8 * width * lines), name)


def _check_the_end(source: Files, head: CsvHead) -> None:
    """Refuse a plain file that is far too long, or that breaks off, which pandas would hide."""
    size, width = source.table.stat().st_size, len(head.header.names)
    with source.table.open("rb") as file:
        file.seek(max(0, size - _BLOCK_BYTES))
        lines = file.read().splitlines(keepends=True)
    _require_room(source, width, size, size * sum(len(line) > 2 for line in lines) // _BLOCK_BYTES)
    # In UTF-16, a zero byte goes with each plain character.
    last = lines[-1].replace(b"\0", b"")
    broken = len(lines) > 1 and last.strip() and not last.endswith((b"\n", b"\r"))
    cells = last.count(head.separator.encode()) + 1
    if broken and b'"' not in last and cells < width:
        raise PermglError(
            f"{printable(source.table.name)} looks truncated: its last line stops after "
            f"{cells:,} of {width:,} cells. Export it again, or remove that line."
        )
