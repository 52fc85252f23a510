"""Read the files of Stata and SAS, with pandas."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from permgl.io.file_table import FileTable, find_targets
from permgl.sources import Files

_XPORT_ZERO = 2.0**-260  # what pandas makes of a zero in a SAS transport file


def read_stata(source: Files, text: Sequence[str] | None) -> FileTable:
    """The table, with a column's value labels in place of its codes."""
    with pd.read_stata(source.table, iterator=True) as reader:
        labels = [list(each.values()) for each in reader.value_labels().values()]
    # pandas refuses a label that two codes share. The codes then stand for themselves.
    distinct = all(len(set(each)) == len(each) for each in labels)
    return _table(source, pd.read_stata(source.table, convert_categoricals=distinct))


def read_sas(source: Files, text: Sequence[str] | None) -> FileTable:
    """A data set (.sas7bdat), which states its own encoding, or a transport file (.xpt)."""
    if source.table.suffix.lower() == ".xpt":
        frame = pd.read_sas(source.table, format="xport", encoding=source.encoding)
        return _table(source, frame.replace(_XPORT_ZERO, 0.0))
    encoding = "infer" if source.encoding == Files.encoding else source.encoding
    return _table(source, pd.read_sas(source.table, format="sas7bdat", encoding=encoding))


def _table(source: Files, frame: Any) -> FileTable:
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        frame[name] = frame[name].mask(frame[name] == "")  # these programs' missing text
    return FileTable(frame, find_targets(source, list(frame)), typed=True)
