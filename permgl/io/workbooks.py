"""The reader of Excel and OpenDocument workbooks. It uses calamine."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from permgl.data.remarks import Remark
from permgl.io.file_table import FileTable, match_targets
from permgl.io.header import HEAD_ROWS, Grid, Header, grid_header, grid_table
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_EMPTY_CELLS, require_room_to_read
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import listing, quoted

_BYTES_PER_XML_BYTE = 3  # of memory, while a sheet's cells are Python objects
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]+)(\d+)"[^>/]*>\s*<[^/]')

Cell = tuple[int, int]  # its row and column, from 0


def sheet_names(path: Path) -> list[str]:
    """List the workbook's visible sheets."""
    with closing(_open(path)) as book:
        return _visible(book)


def read_header(source: Files) -> tuple[str, Header]:
    """Return (sheet name, header) for the sheet of the workbook `source.table` that would be
    loaded, reading only the first rows.
    """
    name, _, header = _choose_sheet(source, HEAD_ROWS)
    return name, header


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read the workbook `source.table`: the sheet `source.sheet`, or else the first visible one
    that has the target column. `text` is not used, since cells store their types.
    """
    name, grid, header = _choose_sheet(source, None)
    table = grid_table(grid, header, source)
    others = []
    if not source.sheet:
        others = [each for each in sheet_names(source.table) if each != name]
    note = f"Read the sheet {quoted(name)}."
    if others:
        note = Remark(f"{note} The workbook also has {listing(others)}.", "--sheet chooses.")
    return replace(table, notes=(note, *table.notes))


def _choose_sheet(source: Files, rows: int | None) -> tuple[str, Grid, Header]:
    """Return (name, rows of cells, header) of the workbook's sheet to load, preferring one that has
    the target column and numbers. Only the first `rows` rows are read, or all if it is None.
    """
    best: tuple[str, Grid, Header] = ("", [], grid_header([], source))
    best_merit = (False, False, -1)
    with closing(_open(source.table)) as book:
        for name in _candidates(book, source):
            grid = _read_grid(book, name, source.table, rows)
            header = grid_header(grid, source)
            found = None not in match_targets(header.names, source.target).values()
            # A sheet of notes may name the target too, but it holds no numbers.
            numbers = any(isinstance(cell, float) for row in grid[:HEAD_ROWS] for cell in row)
            merit = (found, numbers, len(header.names))
            if merit > best_merit:
                best = (name, grid, header)
                best_merit = merit
            if found and numbers and len(header.names) > 1:
                break
    return best


def _open(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_path(path)


def _visible(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _candidates(book: Any, source: Files) -> list[str]:
    """List the sheets to choose from: the one that --sheet names, or else all visible ones."""
    if source.sheet is None:
        return _visible(book)
    [position] = match_names([source.sheet], book.sheet_names)
    if position is None:
        raise PermglError(
            f"{printable(source.table.name)} has no sheet {quoted(source.sheet)}. Choose one "
            f"(--sheet) of {listing(book.sheet_names, 20)}."
        )
    return [book.sheet_names[position]]


def _read_grid(book: Any, name: str, path: Path, rows: int | None) -> Grid:
    """Return the non-empty rows of the sheet `name` as lists of Python values, with merged cells
    filled down. Only the first `rows` rows are read, or all if it is None. `book` is the workbook
    opened from `path`.
    """
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _require_compact(path, name)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        sheet = book.get_sheet_by_name(name)
    grid = sheet.to_python(nrows=rows)
    filled = [row for row in grid if row.count("") < len(row)]
    if filled and path.suffix.lower() != ".ods":  # whose merged cells calamine does not list
        _fill_down(grid, sheet.start, sheet.merged_cell_ranges or ())
    return filled


def _fill_down(grid: list[list[Any]], start: Cell, merged: Iterable[tuple[Cell, Cell]]) -> None:
    """Copy, in `grid`, the top left value of each `merged` range of a sheet down that range's first
    column. `start` is the sheet's (row, column) of `grid[0][0]`.
    """
    for (top, left), (bottom, _) in merged:
        first = top - start[0]
        last = bottom - start[0]
        j = left - start[1]
        if 0 <= first < len(grid) and 0 <= j < len(grid[first]):
            for row in grid[first + 1 : last + 1]:
                row[j] = grid[first][j]


def _require_compact(path: Path, sheet: str) -> None:
    """Raise if a sheet of the .xlsx file `path` would not fit in memory, or has a stray value far
    from the rest, since the reader stores every empty cell in between.
    """
    with zipfile.ZipFile(path) as archive:
        member = _member(archive, sheet)
        size = archive.getinfo(member).file_size
        require_room_to_read(_BYTES_PER_XML_BYTE * size, printable(path.name))
        with archive.open(member) as file:
            stated = _DIMENSION.search(file.read(4096))
        # A filled cell takes over 20 bytes. The stated size also counts cells that have only a
        # format, so a large one calls for a look at the cells themselves.
        if stated and _column_number(stated[1]) * int(stated[2]) <= MAX_EMPTY_CELLS + size // 20:
            return
        count = 0
        rows = 0
        columns = {b"A"}
        for cells in _filled_cells(archive, member):
            count += len(cells)
            rows = max(rows, int(cells[-1][1]))
            columns.update(letters for letters, _ in cells)
    last = max(columns, key=_column_number)
    if rows * _column_number(last) - count > MAX_EMPTY_CELLS:
        raise PermglError(
            f"The sheet {quoted(sheet)} of {printable(path.name)} has only {count:,} values, but "
            f"they reach to row {rows:,} and to column {last.decode()}. Delete any stray "
            "cell outside the table (Ctrl+End goes there), or save the table as CSV."
        )


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    """Return the name of the XML file that holds a sheet, within the workbook's zip archive."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _filled_cells(archive: zipfile.ZipFile, member: str) -> Iterator[list[tuple[bytes, bytes]]]:
    """Yield lists of (column letters, row number), both as bytes, for the cells that hold a value
    in the sheet whose XML file is `member` of the workbook's zip `archive`.
    """
    with archive.open(member) as file:
        rest = b""
        while block := file.read(1 << 20):
            whole, _, rest = (rest[-(1 << 20) :] + block).rpartition(b"row>")
            cells = _FILLED_CELL.findall(whole)
            if cells:
                yield cells


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number: 1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
