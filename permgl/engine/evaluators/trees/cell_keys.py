"""Encodes a table's cells as integers (keys) that compare with a tree's thresholds as the cells
would. Importing this loads numba.
"""

import numpy as np

from permgl.engine.evaluators.trees.cell_numbers import Numbers
from permgl.engine.evaluators.trees.forest import (
    CATEGORIES,
    FIRST_LEVEL,
    MISSING_LEVEL,
    OTHER_LEVEL,
    Slots,
)
from permgl.support.kernels.compiling import at, entry, step
from permgl.support.parallel.workers import Workers

KEPT_BYTES = 1 << 28  # more keys than this are not kept, but made again in each pass
CHUNK_ROWS = 1 << 13  # the most that a thread takes at a time
CHUNK_CELLS = 1 << 20
TILE = 256  # rows that stay in the cache while every slot reads them
LOWEST_KEY = -(2**31)
HIGHEST_KEY = 2**31 - 1
MISSING_KEYS = (LOWEST_KEY, HIGHEST_KEY, MISSING_LEVEL)  # by the kind of slot


class Keys:
    """Converts a table's cells to the integers (keys) that the compiled tree code compares with
    thresholds, and caches them all if they are few enough. A slot is one column so encoded.
    """

    def __init__(
        self,
        numbers: Numbers,
        slots: Slots,
        rows: int,
        workers: Workers,
        highest: np.ndarray | None = None,
    ) -> None:
        """Prepare to encode the table of `rows` rows that `numbers` reads, by the rules in `slots`,
        as int32s that compare with tree thresholds as the cells would. If they are few enough,
        encode them all now.

        Given each encoded column's `highest` value, they are clipped to the range from 0 to that,
        and take the smallest unsigned type that holds them.
        """
        self._numbers = numbers
        self._slots = slots
        self._rows = rows
        self._workers = workers
        self._highest = highest
        self._dtype = np.dtype(np.int32) if highest is None else np.min_scalar_type(highest.max())
        self._all = np.arange(len(slots.column))
        self.chunk_rows = min(CHUNK_ROWS, CHUNK_CELLS // max(1, len(self._all)))
        self._kept: np.ndarray | None = None
        if self._dtype.itemsize * rows * len(self._all) <= KEPT_BYTES:
            self._kept = self.of_slots(self._all)

    def of_rows(self, chunk: slice) -> np.ndarray:
        """Return the table's rows `chunk`, encoded as integers that compare with the trees'
        thresholds as the cells would, (rows, encoded columns).
        """
        if self._kept is None:
            return self._encode(self._all, chunk)
        return self._kept[chunk]

    def of_slots(self, slots: np.ndarray) -> np.ndarray:
        """Return all rows' cells, encoded as integers for comparing with the trees' thresholds, in
        the encoded columns at the sorted positions `slots`, as (rows, len(slots)).
        """
        if self._kept is not None:
            return self._kept if len(slots) == len(self._all) else self._kept.take(slots, axis=1)
        keys = np.empty((self._rows, len(slots)), self._dtype)

        def fill(chunk: slice) -> None:
            keys[chunk] = self._encode(slots, chunk)

        if len(slots):
            self._workers.over_rows(fill, self._rows, self.chunk_rows)
        return keys

    def _encode(self, slots: np.ndarray, chunk: slice) -> np.ndarray:
        columns, source = np.unique(self._slots.column[slots], return_inverse=True)
        cells = self._numbers.block(chunk, columns)
        keys = np.empty((len(cells), len(slots)), np.int32)
        encode(self._slots, slots, source, cells, keys)
        if self._highest is None:
            return keys
        return keys.clip(0, self._highest[slots]).astype(self._dtype)


@entry
def encode(
    slots: Slots, chosen: np.ndarray, source: np.ndarray, cells: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys`, (rows, len(chosen)), with the integers that tree splits compare. Its column i
    is column `source[i]` of `cells`, encoded by the rule `chosen[i]` of `slots`.
    """
    for start in range(0, len(keys), TILE):
        tile = slice(start, start + TILE)
        for place in range(len(chosen)):
            slot = chosen[place]
            edges = slots.edges[slots.first_edge[slot] : slots.first_edge[slot + 1]]
            own_cells = cells[tile, source[place]]
            _encode_slot(slots, slots.kind[slot], edges, own_cells, keys[tile, place])


@step
def _encode_slot(
    slots: Slots, kind: int, edges: np.ndarray, cells: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` with one column's `cells`, encoded as the integers that tree splits compare.

    `edges` holds the column's sorted thresholds, or its categories if `kind` says so, and a cell
    becomes its rank among them. Without edges, it becomes an int32 that sorts as its float32 does.
    Missing values, as `slots` defines them, and unknown categories get reserved integers.
    """
    # A binary search. All rows halve their range in step, as one alone would wait on every load.
    keys[:] = 0
    count = len(edges) + 1
    while count > 1:
        half = count >> 1
        for row in range(len(keys)):
            cell = np.trunc(cells[at(row)]) if kind == CATEGORIES else cells[at(row)]
            keys[at(row)] += half * (edges[at(keys[at(row)] + half - 1)] < cell)
        count -= half

    for row in range(len(keys)):
        cell = cells[at(row)]
        rank = keys[at(row)]
        if (cell != cell) | (slots.missing_low <= cell <= slots.missing_high):
            keys[at(row)] = MISSING_KEYS[kind]
        elif kind == CATEGORIES:
            in_range = cell >= slots.lowest_category and rank < len(edges)
            if in_range and edges[at(rank)] == np.trunc(cell):
                keys[at(row)] = FIRST_LEVEL + rank
            else:
                keys[at(row)] = OTHER_LEVEL
        elif not len(edges):
            bits = int(np.float32(cell).view(np.int32))
            sign = bits >> 31  # -1 or 0
            keys[at(row)] = ((bits & HIGHEST_KEY) ^ sign) - sign
