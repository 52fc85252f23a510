"""The reader of CSV files. It uses pandas, but no text loses its spelling and no number a digit.

The first lines give the separator, the header and the decimal mark. pandas then reads plain
numbers as numbers and all else as text. Faults that pandas would hide, such as a truncated last
line or a stray quotation mark, are refused.
"""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.io.compression import is_compressed, line_too_long, open_bytes
from permgl.io.file_table import FileTable, find_targets
from permgl.io.header import HEAD_ROWS, REPEATED_HEADER_NOTE, Header, Rows, header_row, holds
from permgl.io.text_columns import PANDAS_BLANKS, proven_mark
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_LINE_BYTES, MAX_ROWS, require_room_to_read, require_shape
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import quoted
from permgl.tables.column import INEXACT

_SEPARATORS = ",;\t|"
_NO_MARK = "\x01"  # as pandas' decimal mark, it lets only whole numbers be read as numbers
_FEWEST_LINES = 8  # are read to find the header, however long they are
_ENOUGH_CHARACTERS = 100_000
_BLOCK_BYTES = 1 << 18
_SAMPLED_CELLS = 2000
_WIDE = 200  # columns, from which pandas' work for each one outweighs its work for each cell
_WORD = re.compile(r"(?i)(?![-+]?(?:inf|nan)|true|false).*(?:[^-+.,\de\s]|\d-\d)")
# Before 3.1, pandas' quick parser gets the last digits of many floats wrong.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


@dataclass(frozen=True, eq=False)
class _Dialect:
    """How a text file divides into cells, and where its header is."""

    separator: str
    padded: bool  # spaces after a separator belong to no cell
    header: Header


def column_names(source: Files) -> list[str]:
    """Return the column names of the CSV file `source.table`, reading only its first lines."""
    return _find_dialect(source).header.names


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read the CSV file `source.table`. Columns of plain numbers become numbers, and all others
    stay text as spelled, such as 001 or 1,200. So do the columns named in `text`.
    """
    dialect = _find_dialect(source)
    header = dialect.header
    width = len(header.names)
    targets = find_targets(source, header.names)
    if not is_compressed(source.table):
        _check_size_and_end(source, dialect)

    rows = header.sample[: max(3, _SAMPLED_CELLS // width)]
    decimal = source.decimal or proven_mark(cell for row in rows for cell in row[:_WIDE])
    if decimal is None and dialect.separator == ",":
        decimal = "."
    # With no mark in evidence, 1.234 may as well be a thousand, so it is kept as text for now.
    mark = decimal or _NO_MARK
    words, codes = _find_text_columns(rows, width, decimal)
    codes |= {j for j in match_names(text or (), header.names) if j is not None} - words

    def parse(dialect: _Dialect, skipped: int | list[int]) -> Any:
        read_csv = partial(_read_csv, source, dialect, skiprows=skipped, decimal=mark)
        frame = _read_keeping_text(read_csv, width, words, codes)
        return _with_exact_integers(frame, read_csv)

    frame = parse(dialect, header.start)
    if dialect.separator == " " and frame[width - 1].hasnans and _has_empty_cells(source, header):
        dialect = replace(dialect, padded=False)
        frame = parse(dialect, header.start)
    notes = header.notes
    repeats = _find_repeated_headers(source, dialect, frame)
    if repeats:
        frame = parse(dialect, [*range(header.start), *repeats])
        notes += (REPEATED_HEADER_NOTE,)
    frame.columns = header.names
    _require_quotes_closed(source, dialect, frame)
    return FileTable(frame, targets, decimal, notes=notes)


# The top of the file


def _find_dialect(source: Files) -> _Dialect:
    """Return the separator, padding and header of the CSV file `source.table`, judged from its
    first lines. Raise if it is empty or binary, or if its header looks like data.
    """
    lines = _first_lines(source)
    separator, rows = _best_split(lines, source.target)
    header = Header.of(rows, source.target, source.no_header)
    if not header.names or any("\0" in cell for cell in header.cells or header.sample[0]):
        raise PermglError(
            f"{printable(source.table.name)} is empty or binary: it starts with no text. Save "
            "it as CSV in UTF-8, or name its encoding (--encoding), such as utf-16."
        )
    header.require_names(source)
    gaps = len(header.names) - 1
    padded = separator == " " or any(
        f'{separator} "' in line or line.count(f"{separator} ") >= gaps for line in lines
    )
    return _Dialect(separator, padded, header)


@contextmanager
def _open_text(source: Files) -> Iterator[io.TextIOWrapper]:
    """Open the file `source.table` as text, unpacked and decoded, with its line ends as they
    are.
    """
    with open_bytes(source.table) as stream:
        yield io.TextIOWrapper(stream, source.encoding, newline="")


def _split(lines: Iterable[str], separator: str, padded: bool = True) -> Iterator[list[str]]:
    """Split lines into rows of cells, skipping extra spaces before a cell if `padded`. A blank line
    is a row, as it is to pandas' `skiprows`.
    """
    if separator == " " and padded:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded)


def _first_lines(source: Files) -> list[str]:
    """Return the first lines of the text file `source.table`, up to 100, in which to look for the
    header. Raise if one has too many characters or columns.
    """
    lines: list[str] = []
    with _open_text(source) as file:
        while len(lines) < HEAD_ROWS and (line := file.readline(MAX_LINE_BYTES)):
            if len(line) == MAX_LINE_BYTES:
                raise line_too_long(source.table)
            require_shape(0, max(map(line.count, _SEPARATORS)) + 1)
            if not lines:
                line = line.removeprefix("\ufeff")
            lines.append(line)
            if len(lines) >= _FEWEST_LINES and sum(map(len, lines)) > _ENOUGH_CHARACTERS:
                break
    return lines


def _best_split(lines: Sequence[str], target: str) -> tuple[str, Rows]:
    """Return the separator that suits a file's first `lines` best, and those lines split into cells
    by it.

    The best one shows the target column's name, `target`, as a cell of the header. Failing that, it
    gives the most rows of equal width.
    """
    best_separator = ""
    best_rows: Rows = []
    best_merit = (False, -1, 0)
    for separator in (*_SEPARATORS, " "):
        found_target, evenness, _ = best_merit
        if separator == " " and found_target:
            break
        if separator != "," and not any(separator in line for line in lines):
            continue
        rows: list[list[str]] = []
        with suppress(csv.Error):  # a cell too long for the csv module ends the sample
            rows.extend(_split(lines, separator))
        header = rows[header_row(rows, target)] if rows else []
        # Spaces are common within cells, so they separate only where nothing else does.
        if separator == " " and evenness > 0 and any(best_separator in cell for cell in header):
            break
        merit = (len(header) > 1 and holds(header, target), _count_even_rows(rows), len(header))
        if merit > best_merit:
            best_separator = separator
            best_rows = rows
            best_merit = merit
    return best_separator, best_rows


def _count_even_rows(rows: Rows) -> int:
    """Score how well a separator has split a file's lines into `rows`: return the size of the
    largest set of rows with the same number of cells, two or more. Return 0 if even more rows have
    a single cell.
    """
    widths = Counter(len(row) for row in rows if row)
    even = max((count for width, count in widths.items() if width > 1), default=0)
    return even if even >= widths[1] else 0


def _find_text_columns(rows: Rows, width: int, decimal: str | None) -> tuple[set[int], set[int]]:
    """Return two sets of positions among a CSV file's `width` columns, judged by some `rows` of
    cells: the columns of words, and those that look like numbers but are not plain, such as 001 or
    1,200.

    `decimal` is the decimal mark, or None if unknown. pandas reads words as text by itself, but
    must be told to keep the others as text.
    """
    fraction = rf"(?:[{decimal}]\d*)?" if decimal else ""
    plain = re.compile(rf"[-+]?(?:0|[1-9]\d*){fraction}(?:[eE][-+]?\d+)?|(?i:true|false)")
    words = set()
    codes = set()
    for j in range(width):
        cells = {row[j].strip() for row in rows if j < len(row)}.difference(PANDAS_BLANKS)
        if all(map(plain.fullmatch, cells)):
            continue
        if any(map(_WORD.match, cells)):
            words.add(j)
        else:
            codes.add(j)
    return words, codes


# The rows


def _read_csv(source: Files, dialect: _Dialect, **options: Any) -> Any:
    """Return the file `source.table` as `pandas.read_csv` reads it with the separator of `dialect`
    and the further `options`. The columns are numbered from 0, and no row is taken for a header.
    """
    width = len(dialect.header.names)
    separator = dialect.separator
    if separator == " " and dialect.padded:
        separator = r"\s+"
    # Given a path, pandas can read several parts of a file at once.
    opened: Any = nullcontext(source.table)
    if is_compressed(source.table):
        opened = open_bytes(source.table, partial(_require_room, source, width))
    with opened as file, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            return pd.read_csv(
                file,
                sep=separator,
                names=range(width),
                index_col=False,
                skipinitialspace=dialect.padded,
                encoding=source.encoding,
                **_EXACT,
                **options,
            )
        except pd.errors.ParserWarning:
            raise PermglError(
                f"{printable(source.table.name)} has more cells in its first data row than the "
                f"{width:,} in its header. If a number or a text contains the separator, export "
                "the table with such values in quotes."
            ) from None


def _read_keeping_text(
    read_csv: Callable[..., Any], width: int, words: set[int], codes: set[int]
) -> Any:
    """Return the frame of `width` columns that `read_csv` reads, rereading as text any column whose
    spelling pandas lost. `words` and `codes` are the positions of the columns known to hold words,
    and codes such as 001.
    """
    # Naming a type slows pandas down, and as a category "001" would become 1.
    types = dict.fromkeys(codes, str) or None
    texts = words | codes
    if width < _WIDE:
        blanks = {j: [""] if j in texts else PANDAS_BLANKS for j in range(width)}
        frame = read_csv(dtype=types, keep_default_na=False, na_values=blanks)
        lost = set()
    else:
        frame = read_csv(dtype=types).copy()  # the copy joins the columns into a few blocks
        lost = {j for j in texts if frame[j].hasnans}
    # pandas settles types chunk by chunk, so a column that changes midway is part numbers.
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind != "O":
            continue
        if j not in texts or infer_dtype(frame[j]) not in ("string", "empty"):
            lost.add(j)
    if lost:
        again = read_csv(usecols=sorted(lost), dtype=str, keep_default_na=False, na_values=[""])
        for j, column in again.items():
            frame[j] = column
    return frame


def _with_exact_integers(frame: Any, read_csv: Callable[..., Any]) -> Any:
    """Return `frame` with its columns of very long whole numbers, such as IDs, read again by
    `read_csv` as nullable integers. An empty cell makes pandas round them to floats.
    """
    floats = frame.select_dtypes(float)
    rounded = floats.columns[(floats.max() >= INEXACT) | (floats.min() <= -INEXACT)]
    if rounded.empty:
        return frame
    for j, column in read_csv(usecols=list(rounded), dtype_backend="numpy_nullable").items():
        if column.dtype.kind in "iu":
            frame[j] = column
    return frame


def _find_repeated_headers(source: Files, dialect: _Dialect, frame: Any) -> list[int]:
    """Return the positions, among all rows of the CSV file, of later rows that repeat its header,
    as where files were joined end to end.

    `frame` is the file as pandas read it. The file is scanned again only if a header's cell is
    found there.
    """
    header = dialect.header
    names = {cell.strip() for cell in header.cells}
    named = [j for j, name in enumerate(header.names) if name in names]
    if not named:
        return []
    # Such a row turns the last column into text, whatever else it holds.
    last = frame[named[-1]]
    if last.dtype.kind != "O" or not last.isin({*names, *header.cells}).any():
        return []
    repeats = []
    with _open_text(source) as file:
        rows = _split(file, dialect.separator, dialect.padded or dialect.separator != " ")
        for position, row in enumerate(rows):
            if position >= header.start and header.is_repeated_in(row, source):
                repeats.append(position)
    return repeats


def _has_empty_cells(source: Files, header: Header) -> bool:
    """Decide whether, in a space-separated file, two spaces in a row enclose an empty cell.

    Return False if every row is as wide as the `header` when a run of spaces counts as one
    separator. Otherwise return True if that is so when each space counts, and else raise.
    """
    uneven = _first_uneven_row(source, header, padded=True)
    if uneven is None:
        return False
    if _first_uneven_row(source, header, padded=False) is None:
        return True
    position, cells = uneven
    raise PermglError(
        f"{printable(source.table.name)} has spaces between its cells, and line {position + 1:,} "
        f"has {cells:,} cells where the header has {len(header.names):,}. Names and values with "
        "spaces, and empty cells, cannot be told apart. Save it with commas or tabs."
    )


def _first_uneven_row(source: Files, header: Header, padded: bool) -> tuple[int, int] | None:
    """Return (position, number of cells) for the first data row of a space-separated file with more
    or fewer cells than the header, or None. With `padded`, a run of spaces counts as one.
    """
    with _open_text(source) as file:
        for position, row in enumerate(_split(file, " ", padded)):
            if position >= header.start and any(row) and len(row) != len(header.names):
                return position, len(row)
    return None


# Faults that pandas would hide


def _require_quotes_closed(source: Files, dialect: _Dialect, frame: Any) -> None:
    """Raise if a cell of `frame`, as read from the CSV file, has swallowed whole rows. That is what
    a stray quotation mark does, up to the next one.
    """
    gaps = frame.shape[1] - 1
    texts = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if not texts or gaps < 2 or dialect.separator == " ":
        return
    # Counting a plain file's lines is far quicker than looking into its cells.
    rows = dialect.header.start + len(frame)
    if not is_compressed(source.table) and _count_lines(source.table) == rows:
        return
    for j in texts:
        column = frame.iloc[:, j]
        cells = column[column.str.contains("\n", regex=False, na=False)]
        if len(cells) and all(_holds_rows(cell, j, gaps, dialect.separator) for cell in cells):
            raise PermglError(
                f"{printable(source.table.name)} has a stray quotation mark in data row "
                f"{cells.index[0] + 1:,} of column {quoted(column.name)}, which joins the next "
                "rows into one cell. Remove it, or export the table with its text in quotes."
            )


def _holds_rows(cell: str, column: int, gaps: int, separator: str) -> bool:
    """Decide whether the text of one CSV `cell` is really the end of one row, any whole rows, and
    the start of another, going by the separators on each of its lines.

    `column` is the cell's position in its row, and a whole row has `gaps` separators.
    """
    first, *whole, last = (line.count(separator) for line in cell.split("\n"))
    return first == gaps - column and last == column and all(count == gaps for count in whole)


def _count_lines(path: Path) -> int:
    """Count a file's lines. The last one counts whether or not it has a line end."""
    lines = 0
    last = b""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            last = block
    if not last.endswith(b"\n"):
        lines += 1
    return lines


def _require_room(source: Files, width: int, size: int, lines: int) -> None:
    """Raise if the CSV file `source.table`, of about `lines` lines, `width` columns and `size`
    bytes, has over twice `MAX_ROWS` rows or would not fit in the free memory.
    """
    name = printable(source.table.name)
    if lines > 2 * MAX_ROWS:  # a file near the limit is counted exactly once it is read
        raise PermglError(
            f"{name} has about {lines:,} rows and the limit is {MAX_ROWS:,}. Give fewer rows."
        )
    require_room_to_read(max(size, 8 * width * lines), name)


def _check_size_and_end(source: Files, dialect: _Dialect) -> None:
    """Raise if the uncompressed CSV file `source.table` has far too many rows to load, or if its
    last line breaks off with fewer cells than the header.
    """
    size = source.table.stat().st_size
    width = len(dialect.header.names)
    with source.table.open("rb") as file:
        file.seek(max(0, size - _BLOCK_BYTES))
        lines = file.read().splitlines(keepends=True)
    filled_lines = sum(len(line) > 2 for line in lines)
    _require_room(source, width, size, size * filled_lines // _BLOCK_BYTES)
    # In UTF-16, a zero byte goes with each plain character.
    last = lines[-1].replace(b"\0", b"")
    if len(lines) == 1 or not last.strip() or last.endswith((b"\n", b"\r")) or b'"' in last:
        return
    cells = last.count(dialect.separator.encode()) + 1
    if cells < width:
        raise PermglError(
            f"{printable(source.table.name)} looks truncated: its last line stops after "
            f"{cells:,} of {width:,} cells. Export it again, or remove that line."
        )
