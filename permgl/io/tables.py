"""Read a CSV, Parquet or spreadsheet file. Text stays text; `cells` says what it means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from permgl.errors import PermglError, printable
from permgl.io.csv import COMPRESSED, read_csv, read_layout
from permgl.io.header import HEAD_ROWS, column_labels, header_row
from permgl.io.numbers import proven_mark
from permgl.limits import require_memory, require_shape
from permgl.options import name_list
from permgl.text.matching import match_names
from permgl.text.phrases import quoted, suggestion

_PARQUET = (".parquet", ".pq")
_SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *COMPRESSED, *_PARQUET, *_SHEETS)
_READERS = {
    ".zst": "zstandard",
    **dict.fromkeys(_PARQUET, "pyarrow"),
    **dict.fromkeys(_SHEETS, "python-calamine"),
}


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's table as a pandas frame."""

    frame: Any
    targets: tuple[str, ...]  # as the file spells them; there may be none
    decimal: str | None = "."  # the mark of numbers that would fit either; None if unknown
    typed: bool = False  # the file keeps each column's type
    index: tuple[str, ...] = ()  # columns that were saved as an index

    @property
    def target(self) -> str:
        """The target's name; with several, all of them."""
        return ", ".join(self.targets)


def read_table(path: Path, target: str, text: Sequence[str] | None, decimal: str | None) -> Sheet:
    """Read a table that has the `target` column, or the columns that it lists between commas.

    `text` names the columns that a model takes as levels or text, and is None with no model.
    """
    with _reading(path):
        require_memory(path.stat().st_size, f"Reading {printable(path.name)}")
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(path, target, text)
        if path.suffix.lower() in _SHEETS:
            return _read_sheet(path, target, decimal)
        layout = read_layout(path, target or None)
        targets = _find_targets(path, layout.names, target)
        frame, decimal = read_csv(path, layout, text or (), decimal)
        return Sheet(frame, targets, decimal)


def column_names(path: Path) -> list[str]:
    """The names of a table's columns, read from the top of the file."""
    path = Path(path)
    with _reading(path):
        if path.suffix.lower() in _PARQUET:
            return _parquet_shape(path)[1]
        if path.suffix.lower() in _SHEETS:
            return max((names for _, _, names in _sheets(path, None, HEAD_ROWS)), key=len)
        return read_layout(path, None).names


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
    except ImportError as error:
        reader = _READERS.get(path.suffix.lower())
        cure = f"pip install {reader}" if reader else printable(error)
        raise PermglError(f"Reading {name} needs another package: {cure}") from None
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


def _find_targets(path: Path, names: Sequence[str], target: str) -> tuple[str, ...]:
    require_shape(0, len(names))
    found = _match_targets(names, target)
    for name, at in found.items():
        if at is None:
            raise _no_column(path, names, name)
    return tuple(names[at] for at in found.values() if at is not None)


def _match_targets(names: Sequence[str], target: str) -> dict[str, int | None]:
    """Where each target is. A comma parts names, unless a column has it in its own."""
    several = "," in target and match_names([target], names) == [None]
    wanted = name_list(target) if several else [target] if target else []
    return dict(zip(wanted, match_names(wanted, names), strict=True))


def _no_column(path: Path, names: Sequence[str], target: str) -> PermglError:
    hint = suggestion(target, names) if names else "It is empty."
    return PermglError(f"{printable(path.name)} has no column {quoted(target)}. {hint}")


def _parquet_shape(path: Path) -> tuple[int, list[str]]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
        return file.metadata.num_rows, names


def _read_parquet(path: Path, target: str, text: Sequence[str] | None) -> Sheet:
    import pandas as pd

    rows, names = _parquet_shape(path)
    require_shape(rows, len(names))
    targets = _find_targets(path, names, target)
    # Parquet stores repeated text as codes, and keeping them saves finding the levels again.
    packed = (
        names if text is None else [names[j] for j in match_names(text, names) if j is not None]
    )
    frame = pd.read_parquet(path, read_dictionary=packed)
    index = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(index) if index else frame).reset_index(drop=True)
    frame.columns = list(map(str, frame.columns))
    return Sheet(frame, targets, typed=True, index=tuple(map(str, index)))


def _sheets(
    path: Path, target: str | None, rows: int | None
) -> Iterator[tuple[Any, int, list[str]]]:
    """Each sheet's cells, the row of its header, and its column names."""
    import pandas as pd

    with pd.ExcelFile(path, engine="calamine") as book:
        for sheet in book.sheet_names:
            cells = pd.read_excel(
                book, sheet, header=None, dtype=object, na_filter=False, nrows=rows
            )
            head = [list(map(str, row)) for row in cells[:HEAD_ROWS].fillna("").to_numpy()] or [[]]
            at = header_row(head, target)
            yield cells, at, column_labels(head[at])


def _read_sheet(path: Path, target: str, decimal: str | None) -> Sheet:
    widest: list[str] = []
    for cells, at, names in _sheets(path, target or None, None):
        if names and None not in _match_targets(names, target).values():
            body = cells[at + 1 :].reset_index(drop=True)
            frame = body.mask(body == "").infer_objects().set_axis(names, axis=1)
            head = body[:HEAD_ROWS].to_numpy().ravel()
            decimal = decimal or proven_mark(cell for cell in head if isinstance(cell, str))
            return Sheet(frame, _find_targets(path, names, target), decimal)
        widest = max(widest, names, key=len)
    raise _no_column(path, widest, target)
