"""The `Table` that wraps a SciPy sparse matrix or array."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.tables.codes import combined, numbered
from permgl.tables.table import Borrowed, Patch, Table


class SparseTable(Table):
    """A table held as a sparse matrix in any format. CSR and CSC copies are made on first use."""

    is_sparse = True

    @staticmethod
    def supports(X: Any) -> bool:
        return type(X).__module__.startswith("scipy.sparse")

    @property
    def row_cells(self) -> int:
        return int(self.X.nnz // self.rows + 1)

    def column(self, index: int) -> Any:
        columns = self._by_column
        stored = slice(*columns.indptr[index : index + 2])
        dense = np.zeros(self.rows, columns.dtype)
        dense[columns.indices[stored]] = columns.data[stored]
        return dense

    def fullest_columns(self, most: int) -> np.ndarray:
        filled = np.diff(self._by_column.indptr)
        return np.sort(np.argsort(-filled, kind="stable")[:most])

    def numbers(self, rows: slice, columns: Sequence[int] | None = None) -> Any:
        matrix = self._by_row if columns is None else self._stored(columns)
        return matrix[rows].astype(np.float64)

    def value_codes(self, columns: Sequence[int]) -> np.ndarray | None:
        """Return an integer code for each row, such that rows with the same code are identical in
        the `columns` at these positions. A row with several stored entries in those columns is not
        compared, and always gets a unique code.
        """
        stored = self._stored(columns)
        counts = np.diff(stored.indptr).astype(np.intp)
        codes = np.where(counts > 1, np.arange(len(counts)), 0)
        first = stored.indptr[:-1][counts == 1]
        values = numbered(stored.data[first].astype(np.float64).view(np.uint64))
        codes[counts == 1] = values * stored.shape[1] + stored.indices[first]
        return combined([counts, numbered(codes)])

    def take(self, rows: np.ndarray) -> Table:
        return replace(self, X=self._by_row[rows].asformat(self.X.format))

    def select(self, columns: Sequence[int]) -> Table:
        return Table.of(self._stored(columns), [self.names[j] for j in columns])

    def repeated_around(self, X: Any, positions: Sequence[int]) -> Any:
        stored = X.tocoo()
        columns = np.array(positions, np.int32)[stored.col]
        return self._from_entries([(stored.data, stored.row, columns)], X.shape[0])

    def equals(self, X: Any) -> bool:
        ours = self.X.tocoo(copy=False)
        theirs = X.tocoo(copy=False)
        if X.shape != ours.shape or X.dtype != ours.dtype:
            return False
        return all(
            np.array_equal(getattr(ours, part), getattr(theirs, part), equal_nan=True)
            for part in ("row", "col", "data")
        )

    def overwrite(self, X: Any, columns: Sequence[int], donors: np.ndarray) -> Any:
        return self.assemble([Patch(tuple(columns), np.arange(self.rows), donors)])

    def assemble(self, patches: Sequence[Patch]) -> Any:
        # Entries are moved, never added up: some models tell a stored zero from an absent one.
        entries = []
        start = 0
        for patch in patches:
            moved = np.zeros(self.X.shape[1], bool)
            moved[list(patch.columns)] = True
            for rows, wanted in ((patch.rows, ~moved), (patch.donors, moved)):
                part = self._by_row[rows].tocoo()
                kept = wanted[part.col]
                entries.append((part.data[kept], part.row[kept] + start, part.col[kept]))
            start += len(patch.rows)
        return self._from_entries(entries, start)

    def mixed(self, rows: np.ndarray, borrowed: Sequence[Borrowed]) -> Any:
        is_own = np.ones(self.X.shape[1], bool)
        for each in borrowed:
            is_own[list(each.columns)] = False
        own = Borrowed(tuple(np.flatnonzero(is_own)), rows)
        entries = []
        for columns, donors in (own, *borrowed):
            part = self._stored(columns)[donors].tocoo()
            entries.append((part.data, part.row, np.array(columns, np.int32)[part.col]))
        return self._from_entries(entries, len(rows))

    def _from_entries(self, entries: Sequence[tuple[np.ndarray, ...]], rows: int) -> Any:
        """Return a sparse matrix with `rows` rows and this table's width and format, filled from
        `entries`, each of which is a triple of arrays: values, row numbers and column numbers.
        """
        data, row, column = (np.concatenate(arrays) for arrays in zip(*entries, strict=True))
        matrix = type(self._by_row)((data, (row, column)), shape=(rows, self.X.shape[1]))
        return matrix.asformat(self.X.format)

    def _stored(self, columns: Sequence[int]) -> Any:
        """Return the table's columns at the positions `columns` as a CSR matrix."""
        return self._by_column[:, list(columns)].tocsr()

    @cached_property
    def _by_row(self) -> Any:
        return self.X.tocsr()

    @cached_property
    def _by_column(self) -> Any:
        columns = self.X.tocsc()
        if not columns.has_canonical_format:
            columns = columns.copy()
            columns.sum_duplicates()
        return columns
