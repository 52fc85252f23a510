"""Reading a table file of any format, or saying in one message why that cannot be done."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from permgl.io import arrow_files, csv_files, json_files, statistical_files, workbooks
from permgl.io.compression import COMPRESSED, inner_name, is_compressed, open_bytes
from permgl.io.file_table import FileTable
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_room_to_read, require_shape


@dataclass(frozen=True)
class FileFormat:
    """A format of table files: its suffixes, its reader and the options that apply to it."""

    name: str
    suffixes: tuple[str, ...]
    # Also takes the columns that a model knows as text, or None if there is no model.
    read: Callable[[Files, Sequence[str] | None], FileTable]
    column_names: Callable[[Files], list[str]] | None = None  # if quicker than reading it all
    options: tuple[str, ...] = ()  # those of FORMAT_OPTIONS that apply
    package: str | None = None  # which permgl does not install by itself


def _arrow_format(name: str, *suffixes: str) -> FileFormat:
    return FileFormat(name, suffixes, arrow_files.read, arrow_files.column_names, package="pyarrow")


FORMAT_OPTIONS = ("encoding", "sheet", "no_header")

CSV = FileFormat(
    "CSV",
    (".csv", ".tsv", ".txt", ".data"),
    csv_files.read,
    csv_files.column_names,
    options=("encoding", "no_header"),
)
JSON = FileFormat(
    "JSON", (".json", ".jsonl", ".ndjson"), json_files.read, options=("encoding", "no_header")
)
PARQUET = _arrow_format("Parquet", ".parquet", ".pq")
WORKBOOK = FileFormat(
    "a workbook",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    workbooks.read,
    options=("sheet", "no_header"),
    package="python-calamine",
)
FORMATS = (
    CSV,
    JSON,
    PARQUET,
    WORKBOOK,
    _arrow_format("Feather", ".feather", ".arrow", ".ipc"),
    _arrow_format("ORC", ".orc"),
    FileFormat("Stata", (".dta",), statistical_files.read_stata),
    FileFormat("SAS", (".sas7bdat", ".xpt"), statistical_files.read_sas, options=("encoding",)),
)
TABLE_SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *COMPRESSED)

# Formats that would be nonsense if read as CSV: name, suffixes, first bytes.
_UNREAD: tuple[tuple[str, str, tuple[bytes, ...]], ...] = (
    ("an ARFF file", ".arff", (b"@relation", b"@RELATION")),
    ("an Avro file", ".avro", (b"Obj\x01",)),
    ("a database", ".db .sqlite .sqlite3 .duckdb .mdb .accdb .dbf .sql", (b"SQLite format",)),
    ("a document", ".pdf .doc .docx .rtf .md .tex .numbers .ipynb", (b"%PDF",)),
    ("an HDF5 or NetCDF file", ".h5 .hdf .hdf5 .nc", (b"\x89HDF",)),
    ("HTML or XML", ".html .htm .xml", (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html", b"<table")),
    ("a LIBSVM file", ".libsvm .svm .svmlight", ()),
    ("a MATLAB file", ".mat", (b"MATLAB 5", b"MATLAB 7")),
    ("a NumPy file", ".npy .npz", (b"\x93NUMPY",)),
    ("a pickle", ".pkl .pickle .joblib", (b"\x80\x04\x95", b"\x80\x05\x95")),
    ("an R file", ".rds .rda .rdata .fst", ()),
    ("an SPSS file", ".sav .zsav .por", (b"$FL2", b"$FL3")),
    ("YAML or TOML", ".yaml .yml .toml", ()),
    ("a 7z or RAR archive", ".7z .rar", (b"7z\xbc\xaf", b"Rar!")),
    ("a Git LFS pointer in place of the data", "", (b"version https://git-lfs",)),
)
# How files start that are read under another suffix.
_MISNAMED = {
    b"PAR1": ".parquet",
    b"ARROW1": ".feather",
    b"\x1f\x8b": ".gz",
    b"PK\x03\x04": ".xlsx or .zip",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"<stata_dta>": ".dta",
}


class Preview(NamedTuple):
    """A table file's column names and sheets, or the reason why it cannot be read, for a dialog to
    show before the whole file is loaded.
    """

    names: list[str]  # of the columns; none if there is a refusal
    sheets: list[str]  # of a workbook
    sheet: str | None  # the one that has these columns
    options: tuple[str, ...]  # those of FORMAT_OPTIONS that apply
    refusal: str = ""


def read_table(source: Files, text: Sequence[str] | None = None) -> FileTable:
    """Read the table file `source.table` in the format that its suffix shows, or raise a
    `PermglError` that says why it cannot be read. `text` names the columns that a saved model takes
    as text, or is None if there is no model.
    """
    with _reading(source) as form:
        for name in FORMAT_OPTIONS:
            if name not in form.options and getattr(source, name) != getattr(Files, name):
                raise PermglError(
                    f"--{name.replace('_', '-')} does not apply to {form.name}. Leave it out."
                )
        require_room_to_read(source.table.stat().st_size, printable(source.table.name))
        table = form.read(source, text)
    require_shape(*table.frame.shape)
    return table


def preview(source: Files) -> Preview:
    """Return the column names and sheets of the file `source.table` for a dialog, reading only its
    top where the format allows. If it cannot be read, the reason is in the result's `refusal`.
    """
    sheets: list[str] = []
    sheet = None
    options: tuple[str, ...] = ()
    try:
        with _reading(source) as form:
            options = form.options
            if form is WORKBOOK:
                sheets = workbooks.sheet_names(source.table)
                sheet, header = workbooks.read_header(source)
                header.require_names(source)
                names = header.names
            elif form.column_names:
                names = form.column_names(source)
            else:
                names = list(form.read(source, None).frame)
    except PermglError as error:
        return Preview([], sheets, sheet, options, refusal=str(error))
    return Preview(names, sheets, sheet, options)


def format_of(path: Path) -> FileFormat:
    """Return a file's format by its suffix, or by its first bytes if the suffix is unknown."""
    if path.is_dir():
        return PARQUET
    name = printable(path.name)
    inner = Path(inner_name(path))
    suffix = inner.suffix.lower()
    found = next((each for each in FORMATS if suffix in each.suffixes), CSV)
    if found not in (CSV, JSON) and is_compressed(path):
        raise PermglError(f"{name} holds {printable(inner.name)}. Unpack it, and give that file.")
    if found is not CSV:
        return found
    with open_bytes(path) as file:
        start = file.read(64).removeprefix(b"\xef\xbb\xbf")
    for kind, suffixes, signatures in _UNREAD:
        if suffix in suffixes.split() or start.lstrip().startswith(signatures):
            raise PermglError(
                f"{name} is {kind}, which permgl does not read as a table. Save the table as CSV "
                "or Parquet, or load it in Python and call permgl.explain."
            )
    if start.startswith(b"PAR1") and not is_compressed(path):  # such as t.parquet.gzip
        return PARQUET
    for signature, proper in _MISNAMED.items():
        if start.startswith(signature):
            raise PermglError(f"{name} is not CSV. Give it the suffix of its format: {proper}")
    if b"".join(start.split()).startswith((b'{"', b'[{"')):
        return JSON
    return CSV


def require_file(path: Path) -> None:
    """Refuse a path that is not a file, or is an empty one."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise PermglError(f"{printable(path)} {state}. Give the path of a saved file.")
    if path.stat().st_size == 0:
        raise PermglError(f"{printable(path)} is empty. Save or export it again.")


@contextmanager
def _reading(source: Files) -> Iterator[FileFormat]:
    """A context manager that gives the format of the file `source.table`, and turns any error
    raised while reading it into a `PermglError` that names the file and the likely cause.
    """
    name = printable(source.table.name)
    form = None
    try:
        if not source.table.is_dir():
            require_file(source.table)
        form = format_of(source.table)
        yield form
    except (PermglError, MemoryError):
        raise
    except ImportError as error:
        package = printable(form.package if form and form.package else error.name)
        raise PermglError(f"Reading {name} needs another package: pip install {package}") from None
    except UnicodeError:
        raise PermglError(
            f"{name} is binary, or text that is not {printable(source.encoding.upper())}. Name its "
            "encoding (--encoding), such as cp1252 for Western Windows, utf-16 or shift-jis."
        ) from None
    except PermissionError:
        raise PermglError(f"There is no permission to read {name}.") from None
    except NotImplementedError as error:
        reason = printable(str(error).rpartition(": ")[2][:200]).rstrip(".")
        raise PermglError(
            f"{name} holds something that its reader cannot take ({reason}). Save it again with "
            "plain types, such as numbers of 64 bits and text."
        ) from error
    except Exception as error:
        reason = str(error).removeprefix("Error tokenizing data. C error: ").strip().rstrip(".")
        raise PermglError(
            f"{name} is damaged, truncated or not in the format of its suffix: "
            f"{printable(reason[:300])}. Fix it or export it again."
        ) from error
