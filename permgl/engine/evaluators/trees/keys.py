"""A table's keys: its cells as the int32 numbers that the kernel compares."""

import numpy as np

from permgl.engine.evaluators.trees.cells import Numbers
from permgl.engine.evaluators.trees.encoding import encode
from permgl.engine.evaluators.trees.forest import Slots
from permgl.support.parallel.workers import Workers

KEPT_BYTES = 1 << 28  # more keys than this are not kept, but made again in each pass
CHUNK_ROWS, CHUNK_CELLS = 1 << 13, 1 << 20  # the most that a thread takes at a time


class Keys:
    def __init__(self, numbers: Numbers, slots: Slots, rows: int, workers: Workers) -> None:
        self._numbers, self._slots, self._rows, self._workers = numbers, slots, rows, workers
        self._all = np.arange(len(slots.column))
        self.chunk_rows = min(CHUNK_ROWS, CHUNK_CELLS // max(1, len(self._all)))
        self._kept: np.ndarray | None = None
        if 4 * rows * len(self._all) <= KEPT_BYTES:
            self._kept = self.of_slots(self._all)

    def of_rows(self, chunk: slice) -> np.ndarray:
        """int32 (chunk's rows, every slot)."""
        return self._encode(self._all, chunk) if self._kept is None else self._kept[chunk]

    def of_slots(self, slots: np.ndarray) -> np.ndarray:
        """int32 (every row, slots), for sorted slots."""
        if self._kept is not None:
            return self._kept if len(slots) == len(self._all) else self._kept.take(slots, axis=1)
        keys = np.empty((self._rows, len(slots)), np.int32)

        def work(chunk: slice) -> None:
            keys[chunk] = self._encode(slots, chunk)

        if len(slots):
            self._workers.over_rows(work, self._rows, self.chunk_rows)
        return keys

    def _encode(self, slots: np.ndarray, chunk: slice) -> np.ndarray:
        columns, source = np.unique(self._slots.column[slots], return_inverse=True)
        cells = self._numbers.block(chunk, columns)
        keys = np.empty((len(cells), len(slots)), np.int32)
        encode(self._slots, slots, source, cells, keys)
        return keys
