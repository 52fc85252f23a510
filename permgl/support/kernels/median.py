"""The weighted median of many short lists at once. Importing this loads numba."""

from functools import partial

import numpy as np

from permgl.support.kernels.compiling import at, entry


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the first axis: the least value that, with all below it, has half of the weight.

    `values` is (members, trials, rows). A row's median seldom moves, so each search starts at the
    member that had it in the trial before.
    """
    flat = np.ascontiguousarray(values).reshape(len(values), -1)
    medians = np.empty(flat.shape[1])
    guesses = np.zeros(values.shape[-1], np.intp)
    _fill(flat, weights, weights.sum() / 2, np.empty(len(values)), guesses, medians)
    return medians.reshape(values.shape[1:])


@partial(entry, fastmath={"reassoc"})
def _fill(
    values: np.ndarray,
    weights: np.ndarray,
    half: float,
    own: np.ndarray,
    guesses: np.ndarray,
    medians: np.ndarray,
) -> None:
    """Narrows a range around each median by weighing pivots, which needs no sort."""
    for i in range(len(medians)):
        for j in range(len(own)):
            own[at(j)] = values[at(j), at(i)]
        row = i % len(guesses)
        low, high, j = -np.inf, np.inf, guesses[at(row)]
        while True:
            pivot, below, equal = own[at(j)], 0.0, 0.0
            for k in range(len(own)):
                below += weights[at(k)] * (own[at(k)] < pivot)
                equal += weights[at(k)] * (own[at(k)] == pivot)
            if below < half <= below + equal:
                break
            low, high = (low, pivot) if below >= half else (pivot, high)
            following = -1
            for k in range(len(own)):
                following = max(following, k if (low < own[at(k)]) & (own[at(k)] < high) else -1)
            if following < 0:  # rounding has put the half between two values
                pivot = high
                break
            j = following
        medians[at(i)], guesses[at(row)] = pivot, j
