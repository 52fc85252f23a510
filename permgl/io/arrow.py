"""Read Parquet, Feather and ORC files, and folders of Parquet files, with pyarrow."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from permgl.io.file_table import FileTable, find_targets
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_room_to_read, require_shape
from permgl.support.text.matching import match_names

_FORMATS = {".feather": "ipc", ".arrow": "ipc", ".ipc": "ipc", ".orc": "orc"}
_STREAM = b"\xff" * 4  # starts Arrow's streaming form, in which Hugging Face saves its tables


def column_names(source: Files) -> list[str]:
    """From the schema alone."""
    return _named(_dataset(source.table, ()).schema.names)


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """The table in its own types. Text that is in `text`, or all of it, may come as categories."""
    import pyarrow as pa

    dataset = _dataset(source.table, ())
    names, rows = _named(dataset.schema.names), dataset.count_rows()
    require_shape(rows, len(names))
    targets = find_targets(source, names)
    widths = (t.bit_width if pa.types.is_primitive(t) else 32 for t in dataset.schema.types)
    require_room_to_read(rows * sum(widths) // 8, printable(source.table.name))
    # Parquet stores repeated text as codes, and keeping them saves finding the levels again.
    wanted = (
        names if text is None else [names[j] for j in match_names(text, names) if j is not None]
    )
    frame = _in_plain_types(_dataset(source.table, wanted).to_table())
    if frame.index.name is None and frame.index.dtype.kind == "M":
        frame.index.name = "index"  # it may be all that shows the rows to form a series
    index = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(index) if index else frame).reset_index(drop=True)
    frame.columns = list(map(str, frame.columns))
    return FileTable(frame, targets, typed=True, index=tuple(map(str, index)))


def _in_plain_types(table: Any) -> Any:
    """An Arrow table as a frame of the types that pandas and scikit-learn know best."""
    import pyarrow as pa

    saved = table.schema.pandas_metadata
    for j, kind in enumerate(table.schema.types):
        if pa.types.is_decimal(kind):  # by way of its digits, which gives the nearest float
            table = table.set_column(j, table.field(j).name, table[j].cast("string").cast("double"))
    if saved:
        # pandas notes Arrow's own types too, but cannot restore all of them.
        for column in saved["columns"]:
            if str(column["numpy_type"]).endswith("[pyarrow]"):
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(saved)})
    return table.to_pandas(date_as_object=False)


def _named(names: Sequence[str]) -> list[str]:
    """Without the column in which pandas saves an index that has no name."""
    return [name for name in names if not name.startswith("__index_level_")]


def _dataset(path: Path, as_categories: Sequence[str]) -> Any:
    import pyarrow as pa
    from pyarrow import dataset

    # In nanoseconds, Spark's 9999-12-31 would wrap around to 1816.
    parquet = dataset.ParquetFileFormat(
        dictionary_columns=as_categories, coerce_int96_timestamp_unit="us"
    )
    if path.is_file() and _starts_with(path, _STREAM):
        return dataset.dataset(pa.ipc.open_stream(pa.memory_map(str(path))).read_all())
    if not path.is_dir():
        return dataset.dataset(path, format=_FORMATS.get(path.suffix.lower(), parquet))
    name = printable(path.name)
    if (path / "_delta_log").exists():
        raise PermglError(
            f"{name} is a Delta table, whose files also hold deleted and outdated rows. "
            "Export it as plain Parquet."
        )
    files = sorted(_parts(path), key=_in_natural_order)
    if not files:
        raise PermglError(f"The folder {name} holds no Parquet file. Give a table's file.")
    # A folder such as year=2024 gives its rows a column.
    options = {"format": parquet, "partitioning": "hive", "partition_base_dir": path.as_posix()}
    first = dataset.dataset(files, **options)
    # pyarrow would take the first file's columns and types for those of all.
    schemas = [first.schema, *(part.physical_schema for part in first.get_fragments())]
    return dataset.dataset(
        files, pa.unify_schemas(schemas, promote_options="permissive"), **options
    )


def _parts(folder: Path) -> Iterator[str]:
    """The files below a folder, less the likes of _SUCCESS and .part-0.crc."""
    for path in folder.iterdir():
        if path.name.startswith((".", "_")) and "=" not in path.name:
            continue
        if path.is_dir():
            yield from _parts(path)
        elif path.is_file() and _starts_with(path, b"PAR1"):
            yield path.as_posix()
        else:
            raise PermglError(
                f"The folder {printable(folder.name)} holds {printable(path.name)}, which is not "
                "Parquet. Give a table's file, or a folder of Parquet files."
            )


def _starts_with(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(signature)) == signature


def _in_natural_order(name: str) -> list[Any]:
    """part.2 comes before part.10, which matters where the rows form a series."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
