"""The compiled step from cells to keys. Importing this loads numba."""

import numpy as np

from permgl.engine.evaluators.trees.compiling import at, entry, inline
from permgl.engine.evaluators.trees.layout import (
    CATEGORIES,
    FIRST_LEVEL,
    MISSING_LEFT,
    MISSING_LEVEL,
    OTHER_LEVEL,
    Slots,
)

LOWEST_KEY, HIGHEST_KEY = -(2**31), 2**31 - 1
TILE = 256  # rows that stay in the cache while every slot reads them


@entry
def encode(
    slots: Slots, chosen: np.ndarray, source: np.ndarray, cells: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` (rows, chosen slots) from `cells`, where slot `chosen[i]` reads `source[i]`."""
    for start in range(0, len(keys), TILE):
        for place in range(len(chosen)):
            slot = chosen[place]
            kind, first = slots.kind[slot], slots.first_edge[slot]
            count = slots.first_edge[slot + 1] - first
            for row in range(start, min(start + TILE, len(keys))):
                cell = cells[at(row), at(source[place])]
                if slots.single:
                    cell = np.float64(np.float32(cell))
                missing = (cell != cell) | (slots.missing_low <= cell <= slots.missing_high)
                if kind == CATEGORIES:
                    key = MISSING_LEVEL if missing else OTHER_LEVEL
                    if not missing and cell >= slots.lowest_category:
                        rank = _edges_below(slots.edges, first, count, np.trunc(cell))
                        if rank < count and slots.edges[first + rank] == np.trunc(cell):
                            key = FIRST_LEVEL + rank
                elif missing:
                    key = LOWEST_KEY if kind == MISSING_LEFT else HIGHEST_KEY
                elif slots.single:
                    bits = int(np.float32(cell).view(np.int32))
                    key = ((bits & HIGHEST_KEY) ^ (bits >> 31)) - (bits >> 31)
                else:
                    key = _edges_below(slots.edges, first, count, cell)
                keys[at(row), at(place)] = key


@inline
def _edges_below(edges: np.ndarray, first: int, count: int, value: float) -> int:
    low = first
    while count > 1:
        half = count >> 1
        low += half * (edges[at(low + half - 1)] < value)
        count -= half
    return low - first + (count > 0 and edges[at(low)] < value)
