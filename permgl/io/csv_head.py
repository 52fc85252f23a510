"""The first lines of a CSV file: what separates its cells, and where its header is."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from permgl.io.compression import line_too_long, open_bytes
from permgl.io.header import HEAD_ROWS, Header, Rows, header_row, holds
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_LINE_BYTES, require_shape

_SEPARATORS = ",;\t|"
_ENOUGH_CHARACTERS, _FEWEST_LINES = 100_000, 8


@dataclass(frozen=True, eq=False)
class CsvHead:
    """How a text file divides into cells."""

    separator: str
    padded: bool  # spaces after a separator belong to no cell
    header: Header

    @classmethod
    def of(cls, source: Files) -> "CsvHead":
        """Read it from the top of the file."""
        lines = _first_lines(source)
        separator, rows = _best_split(lines, source.target)
        header = Header.of(rows, source.target, source.no_header)
        if not header.names or any("\0" in cell for cell in header.cells or header.sample[0]):
            raise PermglError(
                f"{printable(source.table.name)} is empty or binary: it starts with no text. Save "
                "it as CSV in UTF-8, or name its encoding (--encoding), such as utf-16."
            )
        gaps = len(header.names) - 1
        padded = separator == " " or any(
            f'{separator} "' in line or line.count(f"{separator} ") >= gaps for line in lines
        )
        return cls(separator, padded, header)


@contextmanager
def open_text(source: Files) -> Iterator[io.TextIOWrapper]:
    """The file, unpacked and decoded, with its line ends as they are."""
    with open_bytes(source.table) as stream:
        yield io.TextIOWrapper(stream, source.encoding, newline="")


def split(lines: Iterable[str], separator: str, padded: bool = True) -> Iterator[list[str]]:
    """Each row's cells. Rows are counted as by pandas' `skiprows`, so a blank line is one."""
    if separator == " " and padded:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded)


def _first_lines(source: Files) -> list[str]:
    lines: list[str] = []
    with open_text(source) as file:
        while len(lines) < HEAD_ROWS and (line := file.readline(MAX_LINE_BYTES)):
            if len(line) == MAX_LINE_BYTES:
                raise line_too_long(source.table)
            require_shape(0, max(map(line.count, _SEPARATORS)) + 1)
            lines.append(line if lines else line.removeprefix("\ufeff"))
            if len(lines) >= _FEWEST_LINES and sum(map(len, lines)) > _ENOUGH_CHARACTERS:
                break
    return lines


def _best_split(lines: Sequence[str], target: str) -> tuple[str, Rows]:
    """The separator that shows the target, or else the one that gives the most even rows."""
    best: tuple[tuple[bool, int, int], str, Rows] = ((False, -1, 0), "", [])
    for separator in (*_SEPARATORS, " "):
        if separator == " " and best[0][0]:
            break
        if separator != _SEPARATORS[0] and not any(separator in line for line in lines):
            continue
        rows: list[list[str]] = []
        with suppress(csv.Error):  # a cell too long for the csv module ends the sample
            rows.extend(split(lines, separator))
        header = rows[header_row(rows, target)] if rows else []
        merit = len(header) > 1 and holds(header, target), _evenness(rows), len(header)
        # Spaces are common within cells, so they separate only where nothing else does.
        rival = separator == " " and best[0][1] > 0 and any(best[1] in cell for cell in header)
        if merit > best[0] and not rival:
            best = merit, separator, rows
    return best[1:]


def _evenness(rows: Rows) -> int:
    """How many rows have the commonest width above one, if most do."""
    widths = Counter(len(row) for row in rows if row)
    even = max((count for width, count in widths.items() if width > 1), default=0)
    return even if even >= widths[1] else 0
