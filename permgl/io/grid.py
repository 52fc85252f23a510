"""From rows of Python values, as a sheet or a JSON array holds them, to a table."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from permgl.io.file_table import FileTable, find_targets
from permgl.io.header import HEAD_ROWS, Header
from permgl.io.numbers import proven_mark
from permgl.sources import Files

Grid = Sequence[Sequence[Any]]  # rows of one length; an empty cell is ""


def grid_header(grid: Grid, source: Files) -> Header:
    """The header among the first rows."""
    rows = [[str(_plain(cell)) for cell in row] for row in grid[:HEAD_ROWS]]
    return Header.of(rows, source.target, source.no_header)


def grid_table(grid: Grid, header: Header, source: Files) -> FileTable:
    """The rows below the header, with a type for each column whose cells agree on one."""
    header.require_names(source)
    targets, notes = find_targets(source, header.names), header.notes
    body, names = grid[header.start :], set(header.cells) - {""}
    rows = [
        row
        for row in body
        if names.isdisjoint(row[:2]) or not header.is_repeated_in(list(map(str, row)), source)
    ]
    if len(rows) < len(body):
        notes += ("Left out the rows that repeat the header.",)
    cells = np.array(rows, object).reshape(len(rows), len(header.names))
    texts = (cell for cell in cells[:HEAD_ROWS].flat if isinstance(cell, str))
    decimal = source.decimal or proven_mark(texts)
    cells[cells == ""] = np.nan
    frame = pd.DataFrame({j: _typed(column) for j, column in enumerate(cells.T)})
    return FileTable(frame.set_axis(header.names, axis=1), targets, decimal, notes=notes)


def _typed(cells: np.ndarray) -> Any:
    if infer_dtype(cells) in ("floating", "empty"):
        numbers = cells.astype(np.float64)
        whole = (numbers == numbers.round()).all() and (abs(numbers) < 2**53).all()
        return numbers.astype(np.int64) if whole else numbers
    return pd.Series(list(map(_plain, cells)), dtype=object).infer_objects()


def _plain(cell: Any) -> Any:
    """A sheet holds every number as a float, and a time at midnight as a date."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return pd.Timestamp(cell) if type(cell) is date else cell
