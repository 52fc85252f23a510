"""Finding the column names and the data among the first rows of a text file or a sheet.

People put titles and comments above the header, and units below it. The header is the first row
that is about as full as most rows, or a row near that one that holds the target's name.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.io.file_table import FileTable, find_targets
from permgl.io.text_columns import NO_NUMBER, proven_mark
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.text.dates import is_date
from permgl.support.text.matching import fold_name
from permgl.support.text.phrases import listing
from permgl.tables.column import INEXACT

HEAD_ROWS = 100  # in which the header is looked for
REPEATED_HEADER_NOTE = "Left out the rows that repeat the header."

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?\s*")
_JUDGED_COLUMNS = 200  # enough to tell names from values
_MOST_HEADER_ROWS = 6

Rows = Sequence[Sequence[str]]
Grid = Sequence[Sequence[Any]]  # rows of Python values, all of one length; an empty cell is ""


@dataclass(frozen=True, eq=False)
class Header:
    """A table's column names, and where its data starts."""

    names: list[str]
    cells: Sequence[str]  # the header row as it stands; empty if the file has none
    start: int  # the position of the first data row
    sample: Rows  # the first data rows
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Rows, target: str, absent: bool) -> "Header":
        """Find the column names and the first data row in a file's first `rows` of text cells. The
        target column's name, `target`, helps to tell the header. If `absent`, the file has none,
        and the columns are called column_1, column_2…
        """
        rows = rows or [[]]
        if absent:
            start = _first_data_row(rows)
            sample = [row for row in rows[start:] if _count_filled(row)]
            width = max(map(len, sample), default=0)
            return cls([f"column_{j + 1}" for j in range(width)], (), start, sample)
        position = header_row(rows, target)
        cells = rows[position]
        start = position + 1
        notes: tuple[str, ...] = ()
        if start < len(rows) and _holds_units(rows[start], rows[start + 1 :]):
            units = listing((cell for cell in rows[start] if cell.strip()), 4)
            notes = (f"Left out the row of units below the header: {units}.",)
            start += 1
        repeat = _stripped(cells[:_JUDGED_COLUMNS])
        filled = filter(_count_filled, rows[start:])
        sample = [row for row in filled if _stripped(row[:_JUDGED_COLUMNS]) != repeat]
        return cls(_column_names(cells, sample), cells, start, sample, notes)

    def is_repeated_in(self, row: Sequence[str], source: Files) -> bool:
        """Decide whether a later `row` of cells is the header again, as where files were joined end
        to end. Raise if it has the same names in another order.
        """
        own = _stripped(self.cells)
        other = _stripped(row)
        if not own or sorted(own) != sorted(other):
            return False
        if own != other:
            raise PermglError(
                f"{printable(source.table.name)} repeats its header with the columns in another "
                f"order: {listing(other)}. Join the tables by their columns' names."
            )
        return True

    def require_names(self, source: Files) -> None:
        """Raise if the row that was taken for the header looks like a row of data, and tell the
        user of --no-header.
        """
        if _is_data(self.cells, self.sample, source.target):
            raise PermglError(
                f"{printable(source.table.name)} seems to have no header: its first row, "
                f"{listing(self.cells, 5)}, looks like data. If so, say that it has none "
                f"(--no-header), and its columns are called column_1 to column_{len(self.names)}. "
                "If those are names, rename one in words."
            )


def header_row(rows: Rows, target: str) -> int:
    """Return the position among a file's first `rows` of the one with the column names, below any
    title or comments: the first full row, or a nearby one that holds the target column's name,
    `target`.
    """
    filled = list(map(_count_filled, rows))
    counts = Counter(count for count in filled if count)
    if not counts:
        return 0
    usual = counts.most_common(1)[0][0]
    # A saved index has no name, so a header can be one cell short.
    enough = max(min(2, usual), usual - 1)
    first_full = 0
    for position, row in enumerate(rows):
        if filled[position] >= enough and not _is_comment(row, target):
            first_full = position
            break
    near = [position for position in range(first_full + 1) if filled[position] > 1]
    for position in range(first_full + 1, min(first_full + _MOST_HEADER_ROWS, len(rows))):
        if filled[position] >= enough and not _has_number(rows[position]):
            near.append(position)
    with_target = [position for position in near if holds(rows[position], target)]
    if first_full in with_target or not with_target:
        return first_full
    return max(with_target, key=filled.__getitem__)


def holds(row: Sequence[str], name: str) -> bool:
    """Decide whether a row of text cells has one that equals the column `name`, ignoring case and
    the difference between spaces, dots and underscores. An empty name is never found.
    """
    return bool(name) and (name in row or fold_name(name) in map(fold_name, row))


def grid_header(grid: Grid, source: Files) -> Header:
    """Return the column names and first data row of `grid`, the rows of Python values in a
    spreadsheet or a JSON array of arrays.
    """
    rows = []
    for row in grid[:HEAD_ROWS]:
        rows.append([str(_plain_value(cell)) for cell in row])
    return Header.of(rows, source.target, source.no_header)


def grid_table(grid: Grid, header: Header, source: Files) -> FileTable:
    """Return the table in `grid`, the rows of Python values in a spreadsheet or a JSON array of
    arrays, from below its `header`. Repeated headers are left out, and a column whose cells share a
    type gets that type.
    """
    header.require_names(source)
    targets = find_targets(source, header.names)
    names = set(header.cells) - {""}
    body = grid[header.start :]
    rows = []
    for row in body:
        if names.isdisjoint(row[:2]) or not header.is_repeated_in(list(map(str, row)), source):
            rows.append(row)
    notes = header.notes
    if len(rows) < len(body):
        notes += (REPEATED_HEADER_NOTE,)
    cells = np.array(rows, object).reshape(len(rows), len(header.names))
    texts = (cell for cell in cells[:HEAD_ROWS].flat if isinstance(cell, str))
    decimal = source.decimal or proven_mark(texts)
    cells[cells == ""] = np.nan
    frame = pd.DataFrame({j: _typed_column(column) for j, column in enumerate(cells.T)})
    return FileTable(frame.set_axis(header.names, axis=1), targets, decimal, notes=notes)


def _typed_column(cells: np.ndarray) -> Any:
    """Convert a column of Python values to the most specific type that holds them all."""
    if infer_dtype(cells) in ("floating", "empty"):
        numbers = cells.astype(np.float64)
        whole = (numbers == numbers.round()).all() and (abs(numbers) < INEXACT).all()
        return numbers.astype(np.int64) if whole else numbers
    return pd.Series(list(map(_plain_value, cells)), dtype=object).infer_objects()


def _plain_value(cell: Any) -> Any:
    """Return a spreadsheet's cell with a whole float as an integer and a date as a pandas
    Timestamp. Other values stay as they are.
    """
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if type(cell) is date:
        return pd.Timestamp(cell)
    return cell


def _column_names(header: Sequence[str], sample: Rows) -> list[str]:
    """Return column names from the `header` cells, fitted to the data rows in `sample`: numpy's
    leading "#" is dropped, and blank or absent names become "Unnamed: j".
    """
    cells = list(header)
    if cells[:1] == ["#"] and sample and all(len(row) < len(cells) for row in sample):
        del cells[0]  # numpy writes its header as a comment
    elif sample and len(sample[0]) > len(cells):
        if not any(_count_filled(row[len(cells) :]) for row in sample):
            cells += [""] * (len(sample[0]) - len(cells))
        elif _has_row_names(sample[:-1] or sample, len(cells)):
            cells.insert(0, "")  # R writes no name above its row names
    # An empty name gets the one that pandas would give it.
    return [cell.strip() or f"Unnamed: {j}" for j, cell in enumerate(cells)]


def _has_row_names(rows: Rows, width: int) -> bool:
    """Decide whether a file's data `rows` start with row names that have no cell in the header, as
    R writes them: each row has `width` + 1 cells, and no two have the same first cell.
    """
    if any(len(row) != width + 1 for row in rows):
        return False
    return len({row[0] for row in rows}) == len(rows)


def _first_data_row(rows: Rows) -> int:
    """Return the position of the first row of data among the first `rows` of a file without a
    header, skipping any title and comments.
    """
    widths = Counter(len(row) for row in rows if row).most_common(1)
    for position, row in enumerate(rows):
        has_values = _count_filled(row) > 1 or _has_number(row)
        if has_values and len(row) >= widths[0][0] and not _is_comment(row, ""):
            return position
    return 0


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _has_number(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _stripped(row: Sequence[str]) -> list[str]:
    """Return a row's cells without surrounding spaces, quotes, or the byte-order mark that is left
    where files were joined.
    """
    return [cell.strip('\ufeff \t"') for cell in row]


def _is_comment(row: Sequence[str], target: str) -> bool:
    return row[0].startswith("# ") and not holds(row, target)


class _TopCell(NamedTuple):
    """A filled cell of a row that may be a header: its text, whether that text recurs further down
    its column, and whether the rest of that column holds numbers.
    """

    text: str
    recurs: bool  # the same text appears below
    above_numbers: bool  # all the values below are numbers


def _top_cells(top: Sequence[str], rows: Rows) -> list[_TopCell]:
    """Return, for each filled cell of the possible header row `top`, its text, whether that recurs
    in its column of the `rows` below, and whether that column holds only numbers. Empty columns are
    skipped.
    """
    found = []
    for j, cell in enumerate(top[:_JUDGED_COLUMNS]):
        text = cell.strip()
        below = {row[j].strip() for row in rows if j < len(row)}
        values = [value for value in below if value.lower() not in NO_NUMBER]
        if values and text.lower() not in NO_NUMBER:
            found.append(_TopCell(text, text in below, all(map(_NUMBER.fullmatch, values))))
    return found


def _holds_units(row: Sequence[str], below: Rows) -> bool:
    """Decide whether `row`, the one after the header, holds units of measurement such as kg: it has
    only words, none recurs in the rows `below`, and several stand above columns of numbers.
    """
    if _has_number(row):
        return False
    cells = _top_cells(row, below)
    if any(cell.recurs for cell in cells):
        return False
    return sum(cell.above_numbers for cell in cells) > 1


def _is_data(top: Sequence[str], rows: Rows, target: str) -> bool:
    """Decide whether `top`, the row that was taken for a file's header, is really data like the
    `rows` below it.

    A row that holds the target column's name, `target`, is a true header, unless that name is a
    number or also occurs further down its column.
    """
    if holds(top, target) and not _NUMBER.fullmatch(target):
        j = list(map(fold_name, top)).index(fold_name(target))
        if not any(row[j : j + 1] == top[j : j + 1] for row in rows):
            return False
    cells = _top_cells(top, rows)
    numbers = [cell.text for cell in cells if cell.above_numbers]
    if not all(map(_NUMBER.fullmatch, numbers)):
        return False
    like_values = [cell.recurs or is_date(cell.text) for cell in cells if not cell.above_numbers]
    if not numbers:
        return len(like_values) > 1 and sum(like_values) > len(like_values) / 2
    return any(like_values) or not _can_be_names(numbers, beside_words=bool(like_values))


def _can_be_names(numbers: list[str], beside_words: bool) -> bool:
    """Decide whether `numbers`, the numeric cells of a possible header row, could be column names.

    They could if they count up by 1, or if there are over eight and they only rise or only fall, as
    wavelengths do. A single number must be 0 or a year, and the row must also have other text,
    which `beside_words` says.
    """
    try:
        steps = np.diff([float(number.replace(",", ".")) for number in numbers])
    except ValueError:
        return False
    if not len(steps):
        return beside_words and bool(re.fullmatch(r"0|(19|20)\d\d", numbers[0]))
    ordered = (steps > 0).all() or (steps < 0).all()
    return bool((steps == 1).all() or (ordered and len(steps) > 7))
