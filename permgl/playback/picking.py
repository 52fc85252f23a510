"""Finding rows by where they are."""

from dataclasses import dataclass

import numpy as np

from permgl.playback.cloud import Cloud
from permgl.playback.points import CHUNK
from permgl.playback.study import Column, Output
from permgl.playback.view import View


@dataclass(frozen=True)
class Selection:
    """A rectangle on the scatter's two columns, or a stretch of the rail's one."""

    columns: tuple[Column, ...]
    area: View

    @property
    def by_prediction(self) -> bool:
        """Whether it was drawn in the prediction view."""
        return isinstance(self.columns[-1], Output)

    def rows(self, cloud: Cloud) -> np.ndarray:
        """Whether each shown row's original values lie inside."""
        placed = cloud.predicted if self.by_prediction else cloud
        x, *y = (placed.places(column) for column in self.columns)
        inside = self.area.holds(x, y[0]) if y else (x >= self.area.left) & (x <= self.area.right)
        return np.pad(inside, (0, cloud.size - placed.size))


def nearest(x: np.ndarray, y: np.ndarray, reach: View) -> int | None:
    """The point closest to the middle of `reach`, if any lies within it."""
    middle_x, middle_y = (reach.left + reach.right) / 2, (reach.bottom + reach.top) / 2
    best, least = None, np.inf
    for start in range(0, len(x), CHUNK):  # in pieces that stay in the processor's cache
        chunk = slice(start, start + CHUNK)
        rows = start + np.flatnonzero(reach.holds(x[chunk], y[chunk]))
        distance = np.hypot((x[rows] - middle_x) / reach.width, (y[rows] - middle_y) / reach.height)
        if rows.size and distance.min() < least:
            best, least = int(rows[distance.argmin()]), distance.min()
    return best
