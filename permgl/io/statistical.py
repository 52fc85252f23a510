"""Read the files of Stata and SAS, with pandas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from permgl.io.file_table import FileTable, find_targets
from permgl.sources import Files
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import listing

_XPORT_ZERO = 2.0**-260  # what pandas makes of a zero in a SAS transport file


def read_stata(source: Files, text: Sequence[str] | None) -> FileTable:
    """The table, with value labels in place of a column's codes if every code has one."""
    with pd.read_stata(source.table, iterator=True, convert_categoricals=False) as reader:
        frame, labels = reader.read(), reader.value_labels().values()
    # pandas refuses a label that two codes share. The codes then stand for themselves.
    if not labels or any(len(set(each.values())) < len(each) for each in labels):
        return _table(source, frame)
    known_as_text = match_names(text or (), list(frame))
    partly = []
    for name, column in pd.read_stata(source.table).select_dtypes("category").items():
        # An amount may have labels for a few values, as an age does for "90 or more".
        if infer_dtype(column.cat.categories) == "string" or (
            frame.columns.get_loc(name) in known_as_text
        ):
            frame[name] = column
        else:
            partly.append(name)
    note = f"Read as numbers, since only some of their values have labels: {listing(partly)}."
    return replace(_table(source, frame), notes=(note,) if partly else ())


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
