"""Read a CSV, Parquet or spreadsheet file. Text stays text; `cells` says what it means."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from permgl.data.layout import Layout, column_labels, csv_layout, header_row
from permgl.data.numbers import proven_mark
from permgl.data.spelling import match_names, quoted, suggestion
from permgl.errors import PermglError, printable
from permgl.limits import MAX_ROWS, require_memory, require_shape

_PARQUET = (".parquet", ".pq")
_SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_COMPRESSED, *_PARQUET, *_SHEETS)

_HEAD_ROWS = 100
_SAMPLED_CELLS = 5000
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "#N/A", "?"]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's table as a pandas frame."""

    frame: Any
    target: str  # as the file spells it
    decimal: str | None = "."  # the mark of numbers that would fit either; None if unknown
    typed: bool = False  # the file keeps each column's type
    index: tuple[str, ...] = ()  # columns that were saved as an index


def read_table(
    path: Path, target: str, text: Sequence[str] = (), decimal: str | None = None
) -> Sheet:
    """Read a table that has a `target` column. Columns named in `text` are never made numbers."""
    with _reading(path):
        require_memory(path.stat().st_size, f"Reading {printable(path.name)}")
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(path, target)
        if path.suffix.lower() in _SHEETS:
            return _read_sheet(path, target, decimal)
        return _read_csv(path, target, text, decimal)


def column_names(path: Path) -> list[str]:
    """The names of a table's columns, read from the top of the file."""
    path = Path(path)
    with _reading(path):
        if path.suffix.lower() in _PARQUET:
            return _parquet_shape(path)[1]
        if path.suffix.lower() in _SHEETS:
            return max((names for _, _, names in _sheets(path, None, _HEAD_ROWS)), key=len)
        return _layout(path, None).names


def require_file(path: Path) -> None:
    """Refuse a path that is no file, or an empty one."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise PermglError(f"{printable(path)} {state}. Give the path of a saved file.")
    if path.stat().st_size == 0:
        raise PermglError(f"{printable(path)} is empty. Save or export it again.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever the readers raise into one message."""
    name = printable(path.name)
    try:
        require_file(path)
        yield
    except (PermglError, MemoryError):
        raise
    except ImportError:
        extra = "zstandard" if path.suffix.lower() == ".zst" else "'permgl[files]'"
        raise PermglError(f"Reading {name} needs another package: pip install {extra}") from None
    except UnicodeDecodeError:
        raise PermglError(
            f"{name} is binary, or text that is not UTF-8. Save it as CSV in UTF-8, or give it "
            "the suffix of its format, such as .parquet, .xlsx or .csv.gz."
        ) from None
    except PermissionError:
        raise PermglError(f"There is no permission to read {name}.") from None
    except Exception as error:
        reason = str(error).removeprefix("Error tokenizing data. C error: ").strip().rstrip(".")
        raise PermglError(
            f"{name} is damaged, truncated or not in the format of its suffix: "
            f"{printable(reason[:300])}. Mend it or export it again."
        ) from error


def _find_target(path: Path, names: Sequence[str], target: str) -> str:
    require_shape(0, len(names))
    [at] = match_names([target], names)
    if at is None:
        raise _no_column(path, names, target)
    return names[at]


def _no_column(path: Path, names: Sequence[str], target: str) -> PermglError:
    hint = suggestion(target, names) if names else "It is empty."
    return PermglError(f"{printable(path.name)} has no column {quoted(target)}. {hint}")


def _layout(path: Path, target: str | None) -> Layout:
    import pandas as pd

    # Read as one column, the lines come decompressed and decoded just as the table will.
    lines = pd.read_csv(
        path,
        sep="\x1f",
        names=["line"],
        usecols=[0],
        nrows=_HEAD_ROWS,
        dtype=object,
        na_filter=False,
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
    )["line"]
    layout = csv_layout([f"{line}\n" for line in lines], target)
    if not layout.names:
        raise PermglError(f"{printable(path.name)} is empty or binary: it has no line of text.")
    return layout


def _read_csv(path: Path, target: str, text: Sequence[str], decimal: str | None) -> Sheet:
    import pandas as pd

    layout = _layout(path, target)
    names, width = layout.names, len(layout.names)
    target = _find_target(path, names, target)
    _require_whole_last_line(path, layout)
    rows = layout.sample[: max(3, _SAMPLED_CELLS // width)]
    samples = [[row[j].strip() for row in rows if j < len(row)] for j in range(width)]
    decimal = decimal or proven_mark(cell for row in rows for cell in row[:_SAMPLED_CELLS])
    if decimal is None and layout.separator == ",":
        decimal = "."
    # Between semicolons, 1.234 is as likely to be a thousand as to be one.
    doubtful = decimal is None and layout.separator == ";"
    is_plain = _plain_numbers("" if doubtful else decimal or ".")
    texts = {j for j, cells in enumerate(samples) if not is_plain(cells)}
    texts.update(j for j in match_names(text, names) if j is not None)

    def read(text_columns: set[int], only: bool) -> Any:
        # Categories are the quickest form for text that repeats, and the slowest for the rest.
        unique = {j for j in text_columns if len(set(samples[j])) > 0.9 * len(samples[j])}
        blanks = {j: [""] if j in text_columns else _BLANKS for j in range(width)}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                path,
                sep=layout.separator,
                skiprows=layout.skipped,
                names=range(width),
                usecols=sorted(text_columns) if only else None,
                index_col=False,
                nrows=MAX_ROWS + 1,
                dtype={j: object if j in unique else "category" for j in text_columns},
                keep_default_na=False,
                na_values=blanks if text_columns else _BLANKS,
                decimal=decimal or ".",
                skipinitialspace=True,
            )

    frame = read(texts, only=False)
    # Columns that began as numbers and went on otherwise have lost their spelling.
    if late := {j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"} - texts:
        for j, column in read(late, only=True).items():
            frame[j] = column
    frame.columns = names
    return Sheet(frame, target, decimal)


def _plain_numbers(mark: str) -> Any:
    """A test of whether pandas reads all of some cells rightly as numbers."""
    fraction = rf"(?:[{mark}]\d*)?" if mark else ""
    number = rf"[-+]?(?:0|[1-9]\d*){fraction}(?:[eE][-+]?\d+)?"
    cell = re.compile(rf"{number}|(?i:true|false)|{'|'.join(map(re.escape, _BLANKS))}").fullmatch
    # Words for a blank, with no number beside them, may be levels.
    return lambda cells: all(map(cell, cells)) and set(cells) - {""} - set(_BLANKS) != set()


def _require_whole_last_line(path: Path, layout: Layout) -> None:
    """pandas fills up a short line, which would hide a download that broke off."""
    if path.suffix.lower() in _COMPRESSED:
        return
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 65536))
        _, newline, last = file.read().replace(b"\r", b"\n").rpartition(b"\n")
    cells = last.count(layout.separator.encode()) + 1
    if newline and last.strip() and b'"' not in last and cells < len(layout.names):
        raise PermglError(
            f"{printable(path.name)} looks truncated: its last line stops after {cells:,} of "
            f"{len(layout.names):,} cells. Export it again, or remove that line."
        )


def _parquet_shape(path: Path) -> tuple[int, list[str]]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
        return file.metadata.num_rows, names


def _read_parquet(path: Path, target: str) -> Sheet:
    import pandas as pd

    rows, names = _parquet_shape(path)
    require_shape(rows, len(names))
    target = _find_target(path, names, target)
    frame = pd.read_parquet(path)
    index = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(index) if index else frame).reset_index(drop=True)
    frame.columns = list(map(str, frame.columns))
    return Sheet(frame, target, typed=True, index=tuple(map(str, index)))


def _sheets(
    path: Path, target: str | None, rows: int | None
) -> Iterator[tuple[Any, int, list[str]]]:
    """Each sheet's cells, the row of its header, and its column names."""
    import pandas as pd

    with pd.ExcelFile(path, engine="calamine") as book:
        for sheet in book.sheet_names:
            cells = book.parse(sheet, header=None, dtype=object, na_filter=False, nrows=rows)
            head = [list(map(str, row)) for row in cells[:_HEAD_ROWS].fillna("").to_numpy()] or [[]]
            at = header_row(head, target)
            yield cells, at, column_labels(head[at])


def _read_sheet(path: Path, target: str, decimal: str | None) -> Sheet:
    widest: list[str] = []
    for cells, at, names in _sheets(path, target, None):
        if match_names([target], names) != [None]:
            body = cells[at + 1 :].reset_index(drop=True)
            frame = body.mask(body == "").infer_objects().set_axis(names, axis=1)
            return Sheet(frame, _find_target(path, names, target), decimal or ".")
        widest = max(widest, names, key=len)
    raise _no_column(path, widest, target)
