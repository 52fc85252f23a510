"""The compiled step from cells to keys. Importing this loads numba."""

import numpy as np

from permgl.engine.evaluators.trees.forest import (
    CATEGORIES,
    FIRST_LEVEL,
    MISSING_LEVEL,
    OTHER_LEVEL,
    Slots,
)
from permgl.support.kernels.compiling import at, entry, step

LOWEST_KEY, HIGHEST_KEY = -(2**31), 2**31 - 1
MISSING_KEYS = LOWEST_KEY, HIGHEST_KEY, MISSING_LEVEL  # by the kind of slot
TILE = 256  # rows that stay in the cache while every slot reads them


@entry
def encode(
    slots: Slots, chosen: np.ndarray, source: np.ndarray, cells: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` (rows, chosen slots) from `cells`, where slot `chosen[i]` reads `source[i]`."""
    for start in range(0, len(keys), TILE):
        for place in range(len(chosen)):
            slot, tile = chosen[place], slice(start, start + TILE)
            edges = slots.edges[slots.first_edge[slot] : slots.first_edge[slot + 1]]
            _encode(slots, slots.kind[slot], edges, cells[tile, source[place]], keys[tile, place])


@step
def _encode(
    slots: Slots, kind: int, edges: np.ndarray, cells: np.ndarray, keys: np.ndarray
) -> None:
    # All rows halve their range in step, as one row's search alone would wait on every load.
    keys[:] = 0
    count = len(edges) + 1
    while count > 1:
        half = count >> 1
        for row in range(len(keys)):
            cell = np.trunc(cells[at(row)]) if kind == CATEGORIES else cells[at(row)]
            keys[at(row)] += half * (edges[at(keys[at(row)] + half - 1)] < cell)
        count -= half

    for row in range(len(keys)):
        cell, rank = cells[at(row)], keys[at(row)]
        if (cell != cell) | (slots.missing_low <= cell <= slots.missing_high):
            keys[at(row)] = MISSING_KEYS[kind]
        elif kind == CATEGORIES:
            known = cell >= slots.lowest_category and rank < len(edges)
            known = known and edges[at(rank)] == np.trunc(cell)
            keys[at(row)] = FIRST_LEVEL + rank if known else OTHER_LEVEL
        elif not len(edges):
            bits = int(np.float32(cell).view(np.int32))
            keys[at(row)] = ((bits & HIGHEST_KEY) ^ (bits >> 31)) - (bits >> 31)
