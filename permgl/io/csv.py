"""Read a CSV file with pandas, so that no text loses its spelling."""

import csv
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from permgl.errors import PermglError, printable
from permgl.io.header import HEAD_ROWS, Layout, csv_layout
from permgl.io.numbers import proven_mark
from permgl.limits import MAX_ROWS
from permgl.text.matching import match_names

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")

_HEAD_CHARACTERS = 100_000
_TAIL_BYTES = 1 << 18
_SAMPLED_CELLS = 2000
_WIDE = 200  # columns, from which pandas' work for each one outweighs its work for each cell
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "#N/A"]


def read_layout(path: Path, target: str | None) -> Layout:
    """The layout of the file's first lines."""
    import pandas as pd

    # Read as one column, the lines come decompressed and decoded just as the table will.
    lines = pd.read_csv(
        path,
        sep="\x1f",
        names=["line"],
        usecols=[0],
        nrows=HEAD_ROWS,
        dtype=object,
        na_filter=False,
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
    )["line"].tolist()
    enough = max(8, int(np.searchsorted(np.cumsum(list(map(len, lines))), _HEAD_CHARACTERS)))
    layout = csv_layout([f"{line}\n" for line in lines[:enough]], target)
    if not layout.names or any("\0" in name for name in layout.names):
        raise PermglError(
            f"{printable(path.name)} is empty or binary: it has no header of text. "
            "Save it as CSV in UTF-8."
        )
    return layout


def read_csv(
    path: Path, layout: Layout, text: Sequence[str], decimal: str | None
) -> tuple[Any, str | None]:
    """The table, with all but plain numbers as text, and its decimal mark if that is known."""
    import pandas as pd

    if path.suffix.lower() not in COMPRESSED:
        _check_the_end(path, layout)
    width = len(layout.names)
    rows = layout.sample[: max(3, _SAMPLED_CELLS // width)]
    decimal = decimal or proven_mark(cell for row in rows for cell in row[:_WIDE])
    decimal = decimal or ("." if layout.separator == "," else None)
    # Between semicolons, 1.234 is as likely to be a thousand as to be one.
    words, codes = _text_columns(rows, width, decimal or ("" if layout.separator == ";" else "."))
    codes |= {j for j in match_names(text, layout.names) if j is not None} - words
    texts = words | codes

    def read(**options: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                path,
                sep=layout.separator,
                skiprows=layout.skipped,
                names=range(width),
                index_col=False,
                decimal=decimal or ".",
                skipinitialspace=layout.padded,
                **options,
            )

    # Naming a type slows pandas down, and as a category "001" would become 1.
    types = dict.fromkeys(codes, str) or None
    if width < _WIDE:
        blanks = {j: [""] if j in texts else _BLANKS for j in range(width)}
        frame, lost = read(dtype=types, keep_default_na=False, na_values=blanks), set()
    else:
        frame = read(dtype=types).copy()  # the copy joins the columns into a few blocks
        lost = {j for j in texts if frame[j].hasnans}
    # pandas settles types chunk by chunk, so a column that changes midway is part numbers.
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and (j not in texts or _is_mixed(frame[j])):
            lost.add(j)
    if lost:
        again = read(usecols=sorted(lost), dtype=str, keep_default_na=False, na_values=[""])
        for j, column in again.items():
            frame[j] = column
    frame.columns = layout.names
    return frame, decimal


def _is_mixed(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    return bool(infer_dtype(column) not in ("string", "empty"))


def _text_columns(
    rows: Sequence[Sequence[str]], width: int, mark: str
) -> tuple[set[int], set[int]]:
    """The columns that pandas will see to be text, and those that it might misread as numbers."""
    fraction = rf"(?:[{mark}]\d*)?" if mark else ""
    is_plain = re.compile(
        rf"[-+]?(?:0|[1-9]\d*){fraction}(?:[eE][-+]?\d+)?|(?i:true|false)"
    ).fullmatch
    is_word = re.compile(r"(?i)(?![-+]?(?:inf|nan)|true|false).*(?:[^-+.,\de\s]|\d-\d)").match
    words: set[int] = set()
    codes: set[int] = set()
    for j in range(width):
        cells = {row[j].strip() for row in rows if j < len(row)}.difference(_BLANKS)
        if not all(map(is_plain, cells)):
            (words if any(map(is_word, cells)) else codes).add(j)
    return words, codes


def _check_the_end(path: Path, layout: Layout) -> None:
    """Refuse a file that has far too many lines or that breaks off, which pandas would hide."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        lines = file.read().splitlines(keepends=True)
    if (estimate := size * sum(len(line) > 2 for line in lines) // _TAIL_BYTES) > 2 * MAX_ROWS:
        raise PermglError(
            f"{printable(path.name)} has about {estimate:,} rows and the limit is {MAX_ROWS:,}. "
            "Give fewer rows."
        )
    last = lines[-1]
    broken = len(lines) > 1 and last.strip() and not last.endswith((b"\n", b"\r"))
    cells = last.count(layout.separator.encode()) + 1
    if broken and b'"' not in last and cells < len(layout.names):
        raise PermglError(
            f"{printable(path.name)} looks truncated: its last line stops after {cells:,} of "
            f"{len(layout.names):,} cells. Export it again, or remove that line."
        )
