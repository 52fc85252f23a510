"""Choosing rows: by where they are, or by a rule."""

from dataclasses import dataclass, replace

import numpy as np

from permgl.playback.cloud import Cloud
from permgl.playback.points import CHUNK
from permgl.playback.replay import Output, Variable
from permgl.playback.view import View


@dataclass(frozen=True)
class Selection:
    """A rectangle on the scatter's two columns, or a stretch of the rail's one."""

    columns: tuple[Variable, ...]
    area: View

    name = "In the selected rows"

    def rows(self, cloud: Cloud) -> np.ndarray:
        """Whether each shown row's original values lie inside."""
        placed = cloud.predicted if isinstance(self.columns[-1], Output) else cloud
        x, *y = (placed.places(column) for column in self.columns)
        inside = self.area.holds(x, y[0]) if y else (x >= self.area.left) & (x <= self.area.right)
        return np.pad(inside, (0, cloud.size - placed.size))

    def positions(self, cloud: Cloud) -> np.ndarray:
        """Of those rows, in the study's table."""
        return cloud.trace.rows.compress(self.rows(cloud))


@dataclass(frozen=True, eq=False)
class Subset:
    """The rows of a region or a segment."""

    name: str  # as the start of a heading: "Where term is 60 months"
    members: np.ndarray  # positions in the study's table

    def positions(self, cloud: Cloud) -> np.ndarray:
        """As `Selection.positions`."""
        return self.members

    def alone(self, cloud: Cloud) -> Cloud:
        """A cloud that shows only these rows."""
        trace, inside = cloud.trace, np.zeros(cloud.replay.problem.table.rows, bool)
        inside[self.members] = True
        some = np.flatnonzero(inside[trace.rows])
        return cloud.rescored(replace(cloud.replay, trace=trace.take(some))) if len(some) else cloud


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
