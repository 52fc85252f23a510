"""How many rows a moving frame can afford on this machine."""

from collections import deque
from statistics import median

SECONDS = 0.04  # for drawing: 25 frames a second
FEWEST = 10_000_000  # counting these is a small part of a frame, so fewer would gain little


class Budget:
    """Allows every row, until frames prove too slow for that."""

    def __init__(self) -> None:
        self.rows: int | None = None
        self._times: deque[float] = deque(maxlen=5)

    def spent(self, seconds: float, size: int) -> None:
        """Learn from a moving frame of `size` rows. The median of a few ignores a slow one."""
        self._times.append(seconds)
        if len(self._times) < 5:
            return
        spare = SECONDS / median(self._times)
        rows = min(size, self.rows or size)
        if spare < 0.85 or (spare > 1.15 and rows < size):
            self.rows = max(FEWEST, round(rows * spare))
            self._times.clear()
