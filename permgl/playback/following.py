"""Choosing the few rows that a slow shuffle follows with trails."""

import math

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN, RIGHT
from permgl.playback.points import Points

CANDIDATES = 4096  # the first rows, among which to choose
PER_OUTCOME = 40  # of those; the longest path among many more would lie far out in the tails
SHORTEST = 0.02  # a path, in places, that can be seen


def choose(points: Points, most: int, gap: float) -> np.ndarray:
    """Up to `most` rows with long paths that lie at least `gap` apart, side by side.

    Broken rows get their share of them, rounded up, and the others stay right. So a shuffle that
    breaks little does not look as if it broke much.
    """
    across, up = abs(points.to_x - points.from_x), abs(points.to_y - points.from_y)
    length, outcomes = np.hypot(across, up), points.state & 3
    lane = points.from_y if across.sum() >= up.sum() else points.from_x
    chosen: list[int] = []
    share = np.count_nonzero(outcomes == BROKEN) / max(1, len(points))
    for outcome, quota in ((BROKEN, math.ceil(most * share)), (RIGHT, most)):
        rows = np.flatnonzero((outcomes == outcome) & (length > SHORTEST))[:PER_OUTCOME]
        for row in rows[np.argsort(-length[rows], kind="stable")]:
            if len(chosen) < quota and np.all(abs(lane[chosen] - lane[row]) >= gap):
                chosen.append(row)
    return np.array(chosen, int)
