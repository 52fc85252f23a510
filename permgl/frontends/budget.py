"""How many rows a moving frame can afford on this machine."""

from collections import deque
from statistics import median

SECONDS = 0.021  # for drawing; putting the frame on screen takes time too
FEWEST = 50_000


class Budget:
    """Grows to every row on a real GPU, and settles on a sample without one."""

    def __init__(self) -> None:
        self.rows = FEWEST
        self._times: deque[float] = deque(maxlen=3)

    def spent(self, seconds: float, sampled: bool) -> None:
        """Learn from a moving frame. The median of a few ignores the odd slow one."""
        self._times.append(seconds)
        if len(self._times) < 3:
            return
        spare = SECONDS / median(self._times)
        if spare < 0.9 or (spare > 1.1 and sampled):
            self.rows = max(FEWEST, round(self.rows * min(4.0, max(0.6, spare))))
            self._times.clear()
