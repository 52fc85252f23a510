"""The formats of table files, and which one a file is in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from permgl.io import arrow, csv, json, statistical, workbooks
from permgl.io.compression import COMPRESSED, inner_name, is_compressed, open_bytes
from permgl.io.file_table import FileTable
from permgl.sources import Files
from permgl.support.errors import PermglError, printable


@dataclass(frozen=True)
class Format:
    """How one kind of file is read."""

    name: str
    suffixes: tuple[str, ...]
    # Also takes the columns that a model knows as text, or None if there is no model.
    read: Callable[[Files, Sequence[str] | None], FileTable]
    column_names: Callable[[Files], list[str]] | None = None  # if quicker than reading it all
    options: tuple[str, ...] = ()  # those of FORMAT_OPTIONS that apply
    package: str | None = None  # which permgl does not install by itself


FORMAT_OPTIONS = ("encoding", "sheet", "no_header")

CSV = Format(
    "CSV", (".csv", ".tsv", ".txt", ".data"), csv.read, csv.column_names, ("encoding", "no_header")
)
JSON = Format("JSON", (".json", ".jsonl", ".ndjson"), json.read, None, ("encoding", "no_header"))
PARQUET = Format("Parquet", (".parquet", ".pq"), arrow.read, arrow.column_names, (), "pyarrow")
WORKBOOK = Format(
    "a workbook",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    workbooks.read,
    None,
    ("sheet", "no_header"),
    "python-calamine",
)
FORMATS = (
    CSV,
    JSON,
    PARQUET,
    WORKBOOK,
    Format(
        "Feather", (".feather", ".arrow", ".ipc"), arrow.read, arrow.column_names, (), "pyarrow"
    ),
    Format("ORC", (".orc",), arrow.read, arrow.column_names, (), "pyarrow"),
    Format("Stata", (".dta",), statistical.read_stata),
    Format("SAS", (".sas7bdat", ".xpt"), statistical.read_sas, None, ("encoding",)),
)
TABLE_SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *COMPRESSED)

# What would make nonsense as CSV: its name, its suffixes, and how such a file starts.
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


def format_of(path: Path) -> Format:
    """By the suffix. Any unknown one is CSV, unless the file starts as something else does."""
    if path.is_dir():
        return PARQUET
    name, inner = printable(path.name), Path(inner_name(path))
    found = next((each for each in FORMATS if inner.suffix.lower() in each.suffixes), CSV)
    if found not in (CSV, JSON) and is_compressed(path):
        raise PermglError(f"{name} holds {printable(inner.name)}. Unpack it, and give that file.")
    if found is not CSV:
        return found
    with open_bytes(path) as file:
        start = file.read(64).removeprefix(b"\xef\xbb\xbf")
    for kind, suffixes, starts in _UNREAD:
        if inner.suffix.lower() in suffixes.split() or start.lstrip().startswith(starts):
            raise PermglError(
                f"{name} is {kind}, which permgl does not read as a table. Save the table as CSV "
                "or Parquet, or load it in Python and call permgl.explain."
            )
    if start.startswith(b"PAR1") and not is_compressed(path):  # such as t.parquet.gzip
        return PARQUET
    for signature, suffix in _MISNAMED.items():
        if start.startswith(signature):
            raise PermglError(f"{name} is not CSV. Give it the suffix of its format: {suffix}")
    return JSON if b"".join(start.split()).startswith((b'{"', b'[{"')) else CSV
