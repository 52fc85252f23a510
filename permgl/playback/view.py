"""The part of the plane that a panel shows."""

from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """A rectangle, in the places of two axes."""

    left: float
    right: float
    bottom: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= self.left) & (x <= self.right) & (y >= self.bottom) & (y <= self.top)


HOME = View(-0.03, 1.03, -0.04, 1.04)
