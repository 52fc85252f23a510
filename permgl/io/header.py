"""Where the column names and the data are, among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from permgl.io.numbers import NO_NUMBER
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.text.dates import is_date
from permgl.support.text.matching import fold_name
from permgl.support.text.phrases import listing

HEAD_ROWS = 100  # in which the header is looked for

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?\s*")
_JUDGED_COLUMNS = 200  # enough to tell names from values

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class Header:
    """A table's column names, and the data that follows them."""

    names: list[str]
    cells: Sequence[str]  # the header row as it stands; empty if the file has none
    start: int  # the position of the first data row
    sample: Rows  # the first data rows
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Rows, target: str, absent: bool) -> "Header":
        """Find it in a file's first rows. If it is `absent`, the columns are numbered."""
        rows = rows or [[]]
        if absent:
            start = _first_data_row(rows)
            sample = [row for row in rows[start:] if _filled(row)]
            width = max(map(len, sample), default=0)
            return cls([f"column_{j + 1}" for j in range(width)], (), start, sample)
        at = header_row(rows, target)
        start = at + 1
        notes: tuple[str, ...] = ()
        if start < len(rows) and _holds_units(rows[start], rows[start + 1 :]):
            units = listing((cell for cell in rows[start] if cell.strip()), 4)
            notes, start = (f"Left out the row of units below the header: {units}.",), start + 1
        repeat = _bare(rows[at][:_JUDGED_COLUMNS])
        sample = [
            row for row in rows[start:] if _filled(row) and _bare(row[:_JUDGED_COLUMNS]) != repeat
        ]
        cells = list(rows[at])
        if cells[:1] == ["#"] and sample and all(len(row) < len(cells) for row in sample):
            del cells[0]  # numpy writes its header as a comment
        elif sample and len(sample[0]) > len(cells):
            if not any(_filled(row[len(cells) :]) for row in sample):
                cells += [""] * (len(sample[0]) - len(cells))
            elif all(len(row) == len(cells) + 1 for row in sample[:-1] or sample):
                cells.insert(0, "")  # R writes no name above its row names
        # An empty name gets the one that pandas would give it.
        names = [cell.strip() or f"Unnamed: {j}" for j, cell in enumerate(cells)]
        return cls(names, rows[at], start, sample, notes)

    def is_repeated_in(self, row: Sequence[str], source: Files) -> bool:
        """Whether a later row is the header again, as where files were joined end to end."""
        own, other = _bare(self.cells), _bare(row)
        if not own or sorted(own) != sorted(other):
            return False
        if own != other:
            raise PermglError(
                f"{printable(source.table.name)} repeats its header with the columns in another "
                f"order: {listing(other)}. Join the tables by their columns' names."
            )
        return True

    def require_names(self, source: Files) -> None:
        """Refuse a header that is really the first row of data."""
        if _is_data(self.cells, self.sample, source.target):
            raise PermglError(
                f"{printable(source.table.name)} seems to have no header: its first row, "
                f"{listing(self.cells, 5)}, looks like data. If so, say that it has none "
                f"(--no-header), and its columns are called column_1 to column_{len(self.names)}. "
                "If those are names, rename one in words."
            )


def header_row(rows: Rows, target: str) -> int:
    """The row of column names, which a title, comments or a row of group names may precede."""
    filled = [_filled(row) for row in rows]
    usual = Counter(count for count in filled if count).most_common(1)
    if not usual:
        return 0
    # A saved index has no name, so a header can be one cell short.
    enough = max(min(2, usual[0][0]), usual[0][0] - 1)
    full = next(
        (at for at, row in enumerate(rows) if filled[at] >= enough and not _is_remark(row, target)),
        0,
    )
    near = [at for at in range(full + 1) if filled[at] > 1]
    near += [
        at
        for at in range(full + 1, min(full + 6, len(rows)))
        if filled[at] >= enough and not any(map(_NUMBER.fullmatch, rows[at]))
    ]
    named = [at for at in near if holds(rows[at], target)]
    return full if full in named or not named else max(named, key=lambda at: filled[at])


def holds(row: Sequence[str], name: str) -> bool:
    """Whether a row has a cell with this name, in any case."""
    return bool(name) and (name in row or fold_name(name) in map(fold_name, row))


def is_unnamed(name: str) -> bool:
    """Whether a name stands for an empty cell of the header."""
    return bool(re.fullmatch(r"Unnamed: \d+(\.\d+)?", name))


def _first_data_row(rows: Rows) -> int:
    """Where there is no header: the first row that is as wide as most, and is no lone title."""
    usual = Counter(len(row) for row in rows if row).most_common(1)
    for at, row in enumerate(rows):
        valued = _filled(row) > 1 or any(map(_NUMBER.fullmatch, row))
        if valued and len(row) >= usual[0][0] and not _is_remark(row, ""):
            return at
    return 0


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _bare(row: Sequence[str]) -> list[str]:
    """A file's byte-order mark stays in front of its header when it is joined to another."""
    return [cell.strip('\ufeff \t"') for cell in row]


def _is_remark(row: Sequence[str], target: str) -> bool:
    return row[0].startswith("# ") and not holds(row, target)


def _columns(top: Sequence[str], rows: Rows) -> list[tuple[str, set[str], bool]]:
    """For each filled cell of `top`: it, the values below it, and whether those are numbers."""
    found = []
    for j, cell in enumerate(top[:_JUDGED_COLUMNS]):
        below = {row[j].strip() for row in rows if j < len(row)}
        values = [value for value in below if value.lower() not in NO_NUMBER]
        if values and cell.strip().lower() not in NO_NUMBER:
            found.append((cell.strip(), below, all(map(_NUMBER.fullmatch, values))))
    return found


def _holds_units(row: Sequence[str], below: Rows) -> bool:
    """Whether a row has words such as kg above several columns of numbers, and no value."""
    if any(map(_NUMBER.fullmatch, row)):
        return False
    columns = _columns(row, below)
    recurs = any(cell in values for cell, values, _ in columns)
    return not recurs and sum(numeric for *_, numeric in columns) > 1


def _is_data(top: Sequence[str], rows: Rows, target: str) -> bool:
    """Whether a row is like the rows below it, and unlike a list of names."""
    if target and holds(top, target) and not _NUMBER.fullmatch(target):
        at = [fold_name(cell) for cell in top].index(fold_name(target))
        if not any(row[at : at + 1] == top[at : at + 1] for row in rows):
            return False
    columns = _columns(top, rows)
    numbers = [cell for cell, _, numeric in columns if numeric]
    if not all(map(_NUMBER.fullmatch, numbers)):
        return False
    recurring = [
        cell in values or is_date(cell) for cell, values, numeric in columns if not numeric
    ]
    if not numbers:
        return len(recurring) > 1 and sum(recurring) > len(recurring) / 2
    return any(recurring) or not _are_labels(numbers, named_beside=bool(recurring))


def _are_labels(numbers: list[str], named_beside: bool) -> bool:
    """Whether numbers can be names, as are 0, 1, 2, years or a spectrum's wavelengths."""
    try:
        steps = np.diff([float(number.replace(",", ".")) for number in numbers])
    except ValueError:
        return False
    if not len(steps):
        return named_beside and bool(re.fullmatch(r"0|(19|20)\d\d", numbers[0]))
    ordered = (steps > 0).all() or (steps < 0).all()
    return bool((steps == 1).all() or (ordered and len(steps) > 7))
