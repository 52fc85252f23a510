"""Picks rows of the scatter: in a dragged rectangle, by a rule, under the cursor, or as the
examples whose movement a shuffle highlights.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN, RIGHT
from permgl.playback.cloud import Cloud
from permgl.playback.points import CHUNK, Points, View
from permgl.playback.replay import Output, Variable

CANDIDATES = 4096  # the first rows, among which those to follow are chosen
PER_OUTCOME = 40  # of those; the longest path among many more would lie far out in the tails
SHORTEST = 0.02  # the shortest path, in places, that can be seen


@dataclass(frozen=True)
class Rectangle:
    """A mouse selection: a rectangle on the scatter, or a range on the one-column histogram."""

    columns: tuple[Variable, ...]
    area: View

    name = "In the selected rows"

    def rows(self, cloud: Cloud) -> np.ndarray:
        """Return a mask over the rows drawn in `cloud`, true for those whose unshuffled point lies
        inside the selection.
        """
        placed = cloud.predicted if isinstance(self.columns[-1], Output) else cloud
        x = placed.places(self.columns[0])
        if len(self.columns) == 1:
            inside = (x >= self.area.left) & (x <= self.area.right)
        else:
            inside = self.area.holds(x, placed.places(self.columns[1]))
        return np.pad(inside, (0, cloud.size - placed.size))

    def positions(self, cloud: Cloud) -> np.ndarray:
        """Return the table positions of the rows of the scatter `cloud` that lie inside the
        selection.
        """
        return cloud.trace.rows.compress(self.rows(cloud))


@dataclass(frozen=True, eq=False)
class Subset:
    """A selection of rows by a rule, such as a range of values or one level of a column."""

    name: str  # as the start of a heading: "Where term is 60 months"
    members: np.ndarray  # positions in the study's table

    def positions(self, cloud: Cloud) -> np.ndarray:
        """Return the selected rows' positions in the table. `cloud` is unused, and is taken only
        because a rectangular selection needs it.
        """
        return self.members

    def alone(self, cloud: Cloud) -> Cloud:
        """Return a copy of the scatter data `cloud` that draws only the selected rows, or `cloud`
        itself if it draws none of them.
        """
        is_member = np.zeros(cloud.replay.problem.table.rows, bool)
        is_member[self.members] = True
        shown = np.flatnonzero(is_member[cloud.trace.rows])
        if not len(shown):
            return cloud
        return cloud.rescored(replace(cloud.replay, trace=cloud.trace.take(shown)))


def nearest(x: np.ndarray, y: np.ndarray, reach: View) -> int | None:
    """Return the index of the point (`x`, `y`) closest to the middle of the rectangle `reach`, or
    None if no point is inside it.
    """
    middle_x = (reach.left + reach.right) / 2
    middle_y = (reach.bottom + reach.top) / 2
    best = None
    least = np.inf
    for start in range(0, len(x), CHUNK):
        chunk = slice(start, start + CHUNK)
        rows = start + np.flatnonzero(reach.holds(x[chunk], y[chunk]))
        distance = np.hypot((x[rows] - middle_x) / reach.width, (y[rows] - middle_y) / reach.height)
        if rows.size and distance.min() < least:
            best = int(rows[distance.argmin()])
            least = distance.min()
    return best


def rows_to_follow(points: Points, most: int, gap: float) -> np.ndarray:
    """Return the indices of up to `most` of `points` to highlight as examples: ones that the
    shuffle moves far, on paths at least `gap` apart in plot coordinates.

    Rows that the shuffle made wrong get their share of the examples, rounded up, and the rest are
    rows that stay right. So a shuffle that breaks little does not look as if it broke much.
    """
    across = abs(points.to_x - points.from_x)
    up = abs(points.to_y - points.from_y)
    length = np.hypot(across, up)
    sideways = points.from_y if across.sum() >= up.sum() else points.from_x
    outcomes = points.state & 3
    share = np.count_nonzero(outcomes == BROKEN) / max(1, len(points))
    chosen: list[int] = []
    for outcome, quota in ((BROKEN, math.ceil(most * share)), (RIGHT, most)):
        rows = np.flatnonzero((outcomes == outcome) & (length > SHORTEST))[:PER_OUTCOME]
        for row in rows[np.argsort(-length[rows], kind="stable")]:
            if len(chosen) < quota and np.all(abs(sideways[chosen] - sideways[row]) >= gap):
                chosen.append(row)
    return np.array(chosen, int)
