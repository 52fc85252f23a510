"""The reader of Parquet, Feather and ORC files, and of folders of Parquet files. It uses pyarrow.

The files in a folder need not agree on their columns or types. Each run of files that agree is
read as one dataset, and the datasets are then cast to common types and joined.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from permgl.io.file_table import FileTable, find_targets
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_room_to_read, require_shape
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import quoted

_FORMATS = {".feather": "ipc", ".arrow": "ipc", ".ipc": "ipc", ".orc": "orc"}
_STREAM = b"\xff" * 4  # starts Arrow's streaming form, in which Hugging Face saves its tables
_WHOLE_OR_NULL = re.compile(r"-?\d{1,18}|__HIVE_DEFAULT_PARTITION__")
_TEXT_BITS = 32  # a guess at the size of a cell whose type has no fixed width


def column_names(source: Files) -> list[str]:
    """Return the column names of the Parquet, Feather or ORC table `source.table`, reading only its
    schema.
    """
    return list(_column_types(_open(source.table, ())))


def read(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read the Parquet, Feather or ORC table `source.table` in its stored types. A named pandas
    index becomes a column.

    `text` names the columns that a saved model takes as text, or is None if there is no model.
    Parquet's text columns are read as pandas categories if they are named there, or if it is None.
    """
    import pyarrow as pa

    datasets = _open(source.table, ())
    types = _column_types(datasets)
    names = list(types)
    rows = sum(dataset.count_rows() for dataset in datasets)
    require_shape(rows, len(names))
    targets = find_targets(source, names)
    row_bits = 0
    for first, *_ in types.values():
        row_bits += first.bit_width if pa.types.is_primitive(first) else _TEXT_BITS
    require_room_to_read(rows * row_bits // 8, printable(source.table.name))

    # Parquet stores repeated text as codes, and keeping them saves finding the levels again.
    as_categories = names
    if text is not None:
        as_categories = [names[j] for j in match_names(text, names) if j is not None]
    frame = _to_frame(_read_joined(source.table, _open(source.table, as_categories)))
    pa.default_memory_pool().release_unused()  # or it would keep the Arrow table's memory

    if frame.index.name is None and frame.index.dtype.kind == "M":
        frame.index.name = "index"  # it may be all that shows the rows to form a series
    index = [name for name in frame.index.names if name is not None and name not in frame]
    if index:
        frame = frame.reset_index(index)
    frame = frame.reset_index(drop=True)
    frame.columns = list(map(str, frame.columns))
    return FileTable(frame, targets, typed=True, index=tuple(map(str, index)))


def _column_types(datasets: list[Any]) -> dict[str, list[Any]]:
    """Return {column name: the distinct Arrow types that it has in the pyarrow `datasets`}.

    The column in which pandas saves an unnamed index is left out.
    """
    types: dict[str, list[Any]] = defaultdict(list)
    for dataset in datasets:
        for field in dataset.schema:
            if not field.name.startswith("__index_level_") and field.type not in types[field.name]:
                types[field.name].append(field.type)
    return types


def _read_joined(path: Path, datasets: list[Any]) -> Any:
    """Return the rows of all the pyarrow `datasets` as one Arrow table, casting each column to a
    type that holds its values in all of them. `path` is for the error if there is none.
    """
    import pyarrow as pa

    if len(datasets) == 1:
        return datasets[0].to_table()
    common = {}
    for name, types in _column_types(datasets).items():
        if len(types) > 1:
            common[name] = _common_type(path, name, types)
    tables = []
    for dataset in datasets:
        table = dataset.to_table()
        for j, name in enumerate(table.column_names):
            if name in common:
                # A whole number past 2**53 may round when it joins floats, as it does in pandas.
                may_round = pa.types.is_floating(common[name])
                table = table.set_column(j, name, table[j].cast(common[name], safe=not may_round))
        tables.append(table)
    joined = pa.concat_tables(tables, promote_options="permissive")
    return _without_saved_types(joined, list(common))


def _common_type(path: Path, name: str, types: list[Any]) -> Any:
    """Return the Arrow type that holds all of `types`, which column `name` has in the files of the
    folder `path`. Raise if none does.
    """
    import pyarrow as pa

    schemas = []
    for kind in types:
        if pa.types.is_dictionary(kind):
            kind = kind.value_type
        elif pa.types.is_boolean(kind) and any(map(pa.types.is_integer, types)):
            kind = pa.int8()
        schemas.append(pa.schema({name: kind}))
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        found = " and ".join(dict.fromkeys(str(schema.types[0]) for schema in schemas))
        raise PermglError(
            f"The files in {printable(path.name)} store the column {quoted(name)} in types that "
            f"cannot be joined: {printable(found)}. Save them all with the same type."
        ) from None


def _without_saved_types(table: Any, names: Sequence[str]) -> Any:
    """Return an Arrow table without pandas' metadata on which dtypes the columns `names` had when
    they were saved, so that `to_pandas` goes by their Arrow types.
    """
    saved = table.schema.pandas_metadata
    if not saved:
        return table
    for column in saved["columns"]:
        if column.get("field_name") in names:
            column["numpy_type"] = "object"
    return table.replace_schema_metadata({"pandas": json.dumps(saved)})


def _to_frame(table: Any) -> Any:
    """Convert an Arrow table to a pandas frame with ordinary types, not Arrow-backed ones. Decimals
    become floats, and dates become datetime64.
    """
    import pyarrow as pa

    # pandas records Arrow's own types too, but cannot restore all of them.
    saved = table.schema.pandas_metadata or {"columns": []}
    arrow_backed = [
        column["field_name"]
        for column in saved["columns"]
        if str(column["numpy_type"]).endswith("[pyarrow]")
    ]
    table = _without_saved_types(table, arrow_backed)
    for j, kind in enumerate(table.schema.types):
        if pa.types.is_decimal(kind):  # by way of its digits, which gives the nearest float
            table = table.set_column(j, table.field(j).name, table[j].cast("string").cast("double"))
    return table.to_pandas(date_as_object=False)


def _open(path: Path, as_categories: Sequence[str]) -> list[Any]:
    """Open a file or a folder as a list of pyarrow datasets, in the order of their rows. Parquet's
    text columns that are named in `as_categories` will be read as categories.
    """
    import pyarrow as pa
    from pyarrow import dataset

    # In nanoseconds, Spark's 9999-12-31 would wrap around to 1816.
    parquet = dataset.ParquetFileFormat(
        dictionary_columns=as_categories, coerce_int96_timestamp_unit="us"
    )
    if path.is_dir():
        return _open_folder(path, parquet)
    if _starts_with(path, _STREAM):
        return [dataset.dataset(pa.ipc.open_stream(pa.memory_map(str(path))).read_all())]
    return [dataset.dataset(path, format=_FORMATS.get(path.suffix.lower(), parquet))]


def _open_folder(folder: Path, parquet: Any) -> list[Any]:
    """Return a pyarrow dataset for each run of consecutive Parquet files below `folder` that share
    a schema, with the columns that folder names such as year=2024 give. `parquet` is pyarrow's
    format object, with the options for reading.
    """
    import pyarrow as pa
    from pyarrow import dataset

    name = printable(folder.name)
    if (folder / "_delta_log").exists():
        raise PermglError(
            f"{name} is a Delta table, whose files also hold deleted and outdated rows. "
            "Export it as plain Parquet."
        )
    files = sorted(_parquet_files(folder), key=_natural_key)
    if not files:
        raise PermglError(f"The folder {name} holds no Parquet file. Give a table's file.")
    partitions = _partition_fields(folder, files)
    fragments = dataset.dataset(files, format=parquet).get_fragments()
    datasets = []
    for schema, run in groupby(fragments, key=lambda fragment: fragment.physical_schema):
        # polars also stores the partition's column in each file, where it has its true type.
        from_path = [field for field in partitions if field.name not in schema.names]
        datasets.append(
            dataset.dataset(
                [fragment.path for fragment in run],
                pa.schema([*schema, *from_path], schema.metadata),
                format=parquet,
                partitioning=dataset.partitioning(pa.schema(from_path), flavor="hive"),
                partition_base_dir=folder.as_posix(),
            )
        )
    return datasets


def _partition_fields(folder: Path, files: list[str]) -> list[Any]:
    """Return an Arrow field for each column that is given by folder names such as year=2024 in the
    paths `files` below `folder`. Its type is int64 if all its values are whole numbers, and else
    text.
    """
    import pyarrow as pa

    values = defaultdict(set)
    for file in files:
        for part in Path(file).relative_to(folder).parent.parts:
            key, equals, value = part.partition("=")
            if equals:
                values[unquote(key)].add(value)
    fields = []
    for key, found in values.items():
        whole = all(map(_WHOLE_OR_NULL.fullmatch, found))
        fields.append(pa.field(key, pa.int64() if whole else pa.string()))
    return fields


def _parquet_files(folder: Path) -> Iterator[str]:
    """Yield the paths of the Parquet files at any depth below a folder, skipping the likes of
    _SUCCESS and .part-0.crc. Raise at any other kind of file.
    """
    for path in folder.iterdir():
        if path.name.startswith((".", "_")) and "=" not in path.name:
            continue
        if path.is_dir():
            yield from _parquet_files(path)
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


def _natural_key(name: str) -> list[Any]:
    """Return a sort key that puts part.2 before part.10, as rows that form a series need."""
    parts: list[Any] = re.split(r"(\d+)", name)
    parts[1::2] = map(int, parts[1::2])
    return parts
