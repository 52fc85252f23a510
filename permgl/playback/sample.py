"""The rows that the point shader is given: all of them, or a fair sample of those in view."""

from dataclasses import dataclass

import numpy as np

from permgl.playback.cloud import ALL, Cloud, Rows
from permgl.playback.study import Trial
from permgl.playback.view import EVERYWHERE, View

CHUNK = 1 << 18
PROBE = 1 << 16  # rows looked at to estimate how many are in view
MOST_SHAPED = 1 << 17  # with more rows in a batch, points are too small for shapes


@dataclass(frozen=True, eq=False)
class Points:
    """One float32 array for each attribute of the point shader."""

    from_x: np.ndarray
    from_y: np.ndarray
    to_x: np.ndarray
    to_y: np.ndarray
    state: np.ndarray  # the outcome plus four times the shape

    def __len__(self) -> int:
        return len(self.state)

    def take(self, rows: Rows) -> "Points":
        return Points(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Batch:
    """Points in random order, so that drawing only the first few is fair too."""

    points: Points
    rows: np.ndarray | None  # which shown rows they are; None where they are the first ones
    total: int  # how many rows are shown in all
    complete: bool  # whether no row of the region is left out

    def weight(self, count: int) -> float:
        """How many rows each point stands for when the first `count` are drawn."""
        count = min(count, len(self.points))
        if self.complete and count == len(self.points):
            return 1.0
        return self.total / (count if self.rows is None else int(self.rows[count - 1]) + 1)


def crowding(
    cloud: Cloud, columns: tuple[int, int], trial: Trial | None, view: View
) -> tuple[float, float]:
    """The rows in view once `trial` has landed, and how far their thickest part exceeds their mean.

    Both come from the first rows alone, so they are the same whatever is drawn.
    """
    x, y = (cloud.places(column, trial, slice(0, PROBE)) for column in columns)
    inside = np.flatnonzero(view.holds(x, y))
    some = inside[:8000]
    side = max(1, round((len(some) / 50) ** 0.5))
    across = ((x[some] - view.left) * (side / view.width)).astype(int)
    up = ((y[some] - view.bottom) * (side / view.height)).astype(int)
    thickest = np.bincount(across * (side + 1) + up, minlength=1).max() * side**2
    return len(inside) * cloud.size / len(x), float(thickest / max(1, len(some)))


def points(
    cloud: Cloud, columns: tuple[int, int | None], trial: Trial | None, rows: Rows
) -> Points:
    """The attributes of some rows. With no second column they are scattered across the rail."""
    x, y = columns
    if y is None:
        from_y = to_y = cloud.jitter(0, rows)
    else:
        from_y, to_y = cloud.places(y, None, rows), cloud.places(y, trial, rows)
    state = cloud.outcomes(trial, rows)
    if len(state) <= MOST_SHAPED:
        state = state + 4 * cloud.shapes(rows)
    from_x, to_x = cloud.places(x, None, rows), cloud.places(x, trial, rows)
    return Points(from_x, from_y, to_x, to_y, state.astype(np.float32))


def batch(
    cloud: Cloud,
    columns: tuple[int, int | None],
    trial: Trial | None,
    region: View,
    sliding: bool,
    limit: int,
) -> Batch:
    """The first `limit` rows that land in `region` or, if `sliding`, may pass through it."""
    if region == EVERYWHERE:
        first = ALL if limit >= cloud.size else slice(0, limit)
        return Batch(points(cloud, columns, trial, first), None, cloud.size, first is ALL)
    spans = zip(columns, (region[:2], region[2:]), strict=True)
    # Testing the axis that stands still first spares most of the costly look-ups of donors.
    tests = sorted(
        ((column, span) for column, span in spans if column is not None),
        key=lambda test: cloud.moves(test[0], trial),
    )
    found, count = [], 0
    for start in range(0, cloud.size, CHUNK):
        rows = np.flatnonzero(
            _passes(cloud, *tests[0], trial, sliding, slice(start, start + CHUNK))
        )
        rows += start
        for test in tests[1:]:
            rows = rows[_passes(cloud, *test, trial, sliding, rows)]
        found.append(rows)
        count += len(rows)
        if count > limit:
            break
    rows = np.concatenate(found)[:limit]
    return Batch(points(cloud, columns, trial, rows), rows, cloud.size, count <= limit)


def _passes(
    cloud: Cloud,
    column: int,
    span: tuple[float, ...],
    trial: Trial | None,
    sliding: bool,
    rows: Rows,
) -> np.ndarray:
    least = most = cloud.places(column, trial, rows)
    if sliding and cloud.moves(column, trial):
        home = cloud.places(column, None, rows)
        least, most = np.minimum(least, home), np.maximum(most, home)
    return (most >= span[0]) & (least <= span[1])
