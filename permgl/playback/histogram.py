"""The rail's stacked histogram."""

import numpy as np

from permgl.playback.cloud import ALL, Cloud
from permgl.playback.sample import CHUNK
from permgl.playback.study import Trial


def histogram(
    cloud: Cloud,
    column: int,
    trial: Trial | None,
    span: tuple[float, float],
    bins: int,
    limit: int | None = None,
) -> np.ndarray:
    """Float32 (bins, 4 outcomes) of all rows, or estimated from the first `limit`."""
    rows = ALL if limit is None else slice(0, limit)
    places, outcomes = cloud.places(column, trial, rows), cloud.outcomes(trial, rows)
    counts = np.zeros((bins + 2) * 4)  # the two end bins gather what is out of view
    for start in range(0, len(places), CHUNK):
        chunk = slice(start, start + CHUNK)
        cell = (places[chunk] - span[0]) * (bins / (span[1] - span[0])) + 1
        index = np.clip(cell, 0, bins + 1).astype(np.int32) * 4 + outcomes[chunk]
        counts += np.bincount(index, minlength=len(counts))
    return (counts.reshape(-1, 4)[1:-1] * (cloud.size / len(places))).astype(np.float32)
