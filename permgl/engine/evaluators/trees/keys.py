"""A table's keys, and the threads that work through its rows."""

from collections.abc import Callable

import numpy as np

from permgl.engine.evaluators.trees.cells import Numbers
from permgl.engine.evaluators.trees.encoding import encode
from permgl.engine.evaluators.trees.layout import Layout
from permgl.parallel.threads import ordered_map, spans

KEPT_BYTES = 1 << 28  # more keys than this are not kept, but made again in each pass
CHUNK_ROWS, CHUNK_CELLS = 1 << 13, 1 << 20  # the most that a thread takes at a time
FEWEST_ROWS = 256  # that are worth handing to a thread


class Keys:
    def __init__(
        self, numbers: Numbers, layout: Layout, rows: int, workers: int, pulse: Callable[[], None]
    ) -> None:
        self._numbers, self._layout, self._rows = numbers, layout, rows
        self._workers, self._pulse = workers, pulse
        self._slots = np.arange(len(layout.slots.source))
        self._kept: np.ndarray | None = None
        if 4 * rows * len(self._slots) <= KEPT_BYTES:
            self._kept = self.of_slots(self._slots)

    def of_rows(self, chunk: slice) -> np.ndarray:
        """int32 (chunk's rows, every slot)."""
        return self._encode(self._slots, chunk) if self._kept is None else self._kept[chunk]

    def of_slots(self, slots: np.ndarray) -> np.ndarray:
        """int32 (every row, slots), for sorted slots."""
        if self._kept is not None:
            return self._kept if len(slots) == len(self._slots) else self._kept.take(slots, axis=1)
        keys = np.empty((self._rows, len(slots)), np.int32)

        def work(chunk: slice) -> None:
            keys[chunk] = self._encode(slots, chunk)

        if len(slots):
            self.over_rows(work)
        return keys

    def over_rows(self, work: Callable[[slice], None], pieces: int = 1) -> None:
        """Give each thread at least `pieces` chunks; with more, they finish closer together."""
        size = max(FEWEST_ROWS, -(-self._rows // (pieces * self._workers)))
        size = min(size, CHUNK_ROWS, CHUNK_CELLS // max(1, len(self._slots)))
        chunks = spans(self._rows, size)
        for _ in ordered_map(work, chunks, min(self._workers, len(chunks))):
            self._pulse()

    def _encode(self, slots: np.ndarray, chunk: slice) -> np.ndarray:
        used, source = np.unique(self._layout.slots.source[slots], return_inverse=True)
        cells = self._numbers.block(chunk, self._layout.columns[used])
        keys = np.empty((len(cells), len(slots)), np.int32)
        encode(self._layout.slots, slots, source, cells, keys)
        return keys
