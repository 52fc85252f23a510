"""Rows on their way between two places: what every panel draws, counts and searches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permgl.playback.view import View

Rows = slice | np.ndarray  # some rows, by position
CHUNK = 1 << 18  # rows whose arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Points:
    """Arrays of shape (rows,), in random order, so that any prefix is a fair sample.

    Either axis may move, or both. One that stands still has the same array at both ends.
    """

    from_x: np.ndarray  # float32, like the next three
    from_y: np.ndarray
    to_x: np.ndarray
    to_y: np.ndarray
    state: np.ndarray  # uint8: the outcome, from 0 to 3, plus four times the class
    classes: int = 1
    signed: bool = False  # a state is then a step of `Outputs.steps`, counted as two classes' are

    def __len__(self) -> int:
        return len(self.state)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The five arrays, in the order in which the kernel and the shaders take them."""
        return self.from_x, self.from_y, self.to_x, self.to_y, self.state

    @property
    def moves(self) -> bool:
        """Whether either axis has two different ends."""
        return self.from_x is not self.to_x or self.from_y is not self.to_y

    def take(self, rows: Rows) -> "Points":
        """Some of the rows."""
        from_x, from_y, to_x, to_y, state = (values[rows] for values in self.arrays)
        return Points(from_x, from_y, to_x, to_y, state, self.classes, self.signed)

    def only(self, rows: np.ndarray) -> "Points":
        """As `take`, for distinct rows. All of them give these very points, to spare an upload."""
        return self if len(rows) == len(self) else self.take(rows)

    def places(self, blend: float, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The float32 x and y of some rows, a share `blend` of the way along."""
        x, y, share = self.from_x[rows], self.from_y[rows], np.float32(blend)
        return x + (self.to_x[rows] - x) * share, y + (self.to_y[rows] - y) * share


class Snapshot(NamedTuple):
    """The first `rows` of some points, a share `blend` of the way along, seen through a view."""

    points: Points
    blend: float
    view: View
    rows: int

    @classmethod
    def of(cls, points: Points, blend: float, view: View) -> "Snapshot":
        """Of every row. Points that stand still give equal snapshots, so one count serves all."""
        return cls(points, blend if points.moves else 0.0, view, len(points))

    def grid(self, shape: tuple[int, int]) -> np.ndarray:
        """Float32: the view's left and bottom, and the cells to a unit across and up."""
        view, (height, width) = self.view, shape
        return np.array([view.left, view.bottom, width / view.width, height / view.height], "f4")
