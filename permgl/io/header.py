"""Where the table is in a file: its separator, its header row and its column names."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from permgl.text.matching import fold_name

HEAD_ROWS = 100  # in which the header is looked for

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False)
class Layout:
    """How the first lines of a CSV file divide into a header and data."""

    separator: str
    padded: bool  # a space follows each separator
    skipped: int  # the rows before the data, the header among them
    names: list[str]
    sample: Rows  # the first data rows


def csv_layout(lines: Sequence[str], target: str | None) -> Layout:
    """Choose the separator that shows the target, or else the one that gives the most even rows."""
    splits = {separator: _split(lines, separator) for separator in _SEPARATORS}
    if not any(_evenness(rows) for rows in splits.values()):
        splits[" "] = _split(lines, " ")

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = splits[separator]
        header = rows[header_row(rows, target)] if rows else ()
        return len(header) > 1 and _holds(header, target), _evenness(rows), len(header)

    separator = max(splits, key=merit)
    rows = splits[separator] or [[]]
    at = header_row(rows, target)
    header, sample = list(rows[at]), [row for row in rows[at + 1 :] if _filled(row)]
    if sample and len(sample[0]) > len(header):
        if not any(_filled(row[len(header) :]) for row in sample):
            header += [""] * (len(sample[0]) - len(header))
        elif all(len(row) == len(header) + 1 for row in sample[:-1] or sample):
            header.insert(0, "")  # R writes no name above its row names
    padded = any(
        f'{separator} "' in line or line.count(f"{separator} ") >= len(header) - 1 for line in lines
    )
    return Layout(separator, padded, at + 1, column_labels(header), sample)


def header_row(rows: Rows, target: str | None) -> int:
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
    named = [at for at in near if _holds(rows[at], target)]
    return full if full in named or not named else max(named, key=lambda at: filled[at])


def column_labels(header: Sequence[str]) -> list[str]:
    """Names without stray spaces. An empty one gets the name that pandas would give it."""
    return [name.strip() or f"Unnamed: {at}" for at, name in enumerate(header)]


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"Unnamed: \d+(\.\d+)?", name))


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # a cell too long for the csv module ends the sample
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    return rows


def _evenness(rows: Rows) -> int:
    """How many rows have the commonest width above one, if most do."""
    widths = Counter(len(row) for row in rows if row)
    even = max((count for width, count in widths.items() if width > 1), default=0)
    return even if even >= widths[1] else 0


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _holds(row: Sequence[str], target: str | None) -> bool:
    return target is not None and (target in row or fold_name(target) in map(fold_name, row))


def _is_remark(row: Sequence[str], target: str | None) -> bool:
    return row[0].startswith("# ") and not _holds(row, target)
