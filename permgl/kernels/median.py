"""The weighted median of many short lists at once. Importing this loads numba."""

import numpy as np

from permgl.kernels.compiling import entry

_TILE = 64  # lists that stay in the nearest cache


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the first axis: the least value that, with all below it, has half of the weight."""
    flat = np.ascontiguousarray(values).reshape(len(values), -1)
    medians = np.full(flat.shape[1], np.inf)
    _fill(flat, weights, weights.sum() / 2, np.empty(_TILE), medians)
    return medians.reshape(values.shape[1:])


@entry
def _fill(
    values: np.ndarray, weights: np.ndarray, half: float, below: np.ndarray, medians: np.ndarray
) -> None:
    # Comparing every pair needs no branch, and so is quicker than sorting such short lists.
    for start in range(0, len(medians), _TILE):
        tile = slice(start, start + _TILE)
        best = medians[tile]
        for candidate in range(len(values)):
            own = values[candidate, tile]
            below[:] = 0
            for other in range(len(values)):
                others, weight = values[other, tile], weights[other]
                for i in range(len(own)):
                    below[i] += weight if others[i] <= own[i] else 0.0
            for i in range(len(own)):
                best[i] = min(best[i], own[i] if below[i] >= half else np.inf)
