"""Holds the scatter's points before and after a shuffle, and the visible rectangle of a plot.

A *place* is a coordinate along a column's axis: all of the column's values lie from 0 to 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Selector = slice | np.ndarray  # picks some rows by position
ALL = slice(None)
CHUNK = 1 << 18  # rows whose arrays stay in the processor's cache


class View(NamedTuple):
    """The visible rectangle of a plot, in coordinates where each axis's data run from 0 to 1."""

    left: float
    right: float
    bottom: float
    top: float

    @property
    def width(self) -> float:
        """The rectangle's width, in plot coordinates."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """The rectangle's height, in plot coordinates."""
        return self.top - self.bottom

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Tell for each point whether it lies inside the rectangle or on its edge."""
        return (x >= self.left) & (x <= self.right) & (y >= self.bottom) & (y <= self.top)


HOME = View(-0.03, 1.03, -0.04, 1.04)  # shows every row


@dataclass(frozen=True, eq=False)
class Points:
    """Each row's x and y before and after a shuffle, and the `state` code that picks its colour.

    The rows are in random order, so any first rows are a fair sample. Either axis may move, or
    both. One that stands still has the same array at both ends.
    """

    from_x: np.ndarray  # float32 (rows,), like the next three
    from_y: np.ndarray
    to_x: np.ndarray
    to_y: np.ndarray
    state: np.ndarray  # uint8 (rows,): the outcome, from 0 to 3, plus four times the class
    classes: int = 1
    signed: bool = False  # the state is then one of seven steps of change, and `classes` is 2

    def __len__(self) -> int:
        return len(self.state)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The x and y before the shuffle, the x and y after it, and the colour codes, in that
        order.
        """
        return self.from_x, self.from_y, self.to_x, self.to_y, self.state

    @property
    def moves(self) -> bool:
        """Whether the shuffle moves the points along either axis."""
        return self.from_x is not self.to_x or self.from_y is not self.to_y

    def take(self, rows: Selector) -> "Points":
        """Return the points that `rows`, a slice or an index array, selects."""
        from_x, from_y, to_x, to_y, state = (values[rows] for values in self.arrays)
        return Points(from_x, from_y, to_x, to_y, state, self.classes, self.signed)

    def only(self, rows: np.ndarray) -> "Points":
        """Return the points at the distinct indices `rows`, or this very object if those are all of
        them.

        A visual that is given the same object again skips uploading it to the GPU.
        """
        if len(rows) == len(self):
            return self
        return self.take(rows)

    def places(self, blend: float, rows: Selector = ALL) -> tuple[np.ndarray, np.ndarray]:
        """Return the float32 x and y of `rows` when they have moved a fraction `blend` of the way
        from their original positions to their shuffled ones.
        """
        x = self.from_x[rows]
        y = self.from_y[rows]
        share = np.float32(blend)
        return x + (self.to_x[rows] - x) * share, y + (self.to_y[rows] - y) * share


class Moment(NamedTuple):
    """A snapshot of the animation: the first `rows` points, a share `blend` of the way to their
    shuffled positions, and the visible rectangle.
    """

    points: Points
    blend: float
    view: View
    rows: int

    @classmethod
    def of(cls, points: Points, blend: float, view: View) -> "Moment":
        """Return a snapshot of all `points`, a fraction `blend` of the way to their shuffled
        positions, seen in the rectangle `view`. If they do not move, `blend` is set to 0, so that
        such snapshots compare equal.
        """
        return cls(points, blend if points.moves else 0.0, view, len(points))

    def grid(self, shape: tuple[int, int]) -> np.ndarray:
        """Return float32 [left, bottom, cells per unit of x, cells per unit of y] for a grid of
        `shape` (height, width) laid over the visible rectangle.
        """
        height, width = shape
        view = self.view
        return np.array([view.left, view.bottom, width / view.width, height / view.height], "f4")
