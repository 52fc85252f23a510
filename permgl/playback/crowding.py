"""Quick estimates of how crowded a view is, from the first rows alone."""

import numpy as np

from permgl.playback import binning
from permgl.playback.points import Snapshot

PROBE = 1 << 17  # rows
ROWS_PER_PATCH = 400  # enough for the fullest patch to owe little to luck


def in_view(snapshot: Snapshot) -> float:
    """About how many rows are in view."""
    return _patches(snapshot, 1).item()


def thickest(snapshot: Snapshot) -> float:
    """About how many rows would be in view if all of it were like its most crowded patch."""
    probed = in_view(snapshot) * min(1.0, PROBE / snapshot.rows)
    side = max(1, round(np.sqrt(probed / ROWS_PER_PATCH)))
    return _patches(snapshot, side).max() * side**2


def _patches(snapshot: Snapshot, side: int) -> np.ndarray:
    probe = snapshot._replace(rows=min(snapshot.rows, PROBE))
    return binning.count(probe, (side, side)).sum(axis=(0, 3)) * (snapshot.rows / probe.rows)
