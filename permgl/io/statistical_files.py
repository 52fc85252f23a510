"""The readers of Stata and SAS files. They use pandas."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from permgl.io.file_table import FileTable, find_targets
from permgl.sources import Files
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import listing

_XPORT_ZERO = 2.0**-260  # what pandas makes of a zero in a SAS transport file


def read_stata(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read the Stata file `source.table`. A column's value labels replace its codes if each code
    has a label of its own.

    A column that is only partly labelled gets its labels too if it is named in `text`, the columns
    that a saved model takes as text.
    """
    # Left to apply the labels itself, pandas refuses the file if any two codes share one.
    with pd.read_stata(source.table, iterator=True, convert_categoricals=False) as reader:
        frame = reader.read()
        label_sets = reader.value_labels()
        set_names = reader._lbllist  # each column's set of labels, which has no public accessor
    known_as_text = match_names(text or (), list(frame))
    partly_labelled = []
    ambiguous = []
    for j, (name, set_name) in enumerate(zip(frame.columns, set_names, strict=True)):
        if set_name not in label_sets:
            continue
        labels = label_sets[set_name]
        codes = sorted(frame[name].dropna().unique().tolist())
        levels = [labels.get(code, code) for code in codes]
        # An amount may have labels for a few values, as an age does for "90 or more".
        if not set(codes) <= labels.keys() and j not in known_as_text:
            partly_labelled.append(name)
        elif len(set(levels)) < len(levels):
            ambiguous.append(name)
        else:
            frame[name] = pd.Categorical(frame[name], codes, ordered=True).rename_categories(levels)
    notes = []
    if partly_labelled:
        notes.append(
            "Read as numbers, since only some of their values have labels: "
            f"{listing(partly_labelled)}."
        )
    if ambiguous:
        notes.append(f"Read as numbers, since some values share a label: {listing(ambiguous)}.")
    return _file_table(source, frame, notes)


def read_sas(source: Files, text: Sequence[str] | None) -> FileTable:
    """Read `source.table`, a SAS data set (.sas7bdat) or transport file (.xpt). `text` is not used,
    since the file stores each column's type.
    """
    if source.table.suffix.lower() == ".xpt":
        frame = pd.read_sas(source.table, format="xport", encoding=source.encoding)
        return _file_table(source, frame.replace(_XPORT_ZERO, 0.0))
    encoding = "infer" if source.encoding == Files.encoding else source.encoding
    return _file_table(source, pd.read_sas(source.table, format="sas7bdat", encoding=encoding))


def _file_table(source: Files, frame: Any, notes: Sequence[str] = ()) -> FileTable:
    """Return a frame from Stata or SAS as a `FileTable` with these `notes`. Empty text becomes
    missing, which is what it means in those programs.
    """
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O":
            frame[name] = frame[name].mask(frame[name] == "")
    return FileTable(frame, find_targets(source, list(frame)), typed=True, notes=tuple(notes))
