"""The weighted median by which AdaBoost combines regressors. Importing this loads numba."""

from functools import partial

import numpy as np

from permgl.support.kernels.compiling import at, entry


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted median along the first axis of `values`, (members, shuffles, rows), which
    are an ensemble's members' predictions. `weights` is (members,), and the result (shuffles,
    rows).

    It is the least value that, with all below it, has half of the weight. A row's median seldom
    moves, so each search starts at the member that had it in the shuffle before.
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
    """Fill `medians` with the weighted median of each column of `values`, (members, columns),
    without sorting. `weights` is (members,), `half` is half their total, and `own` is working space
    for one column.

    The search in column i starts at member `guesses[i % len(guesses)]`, and stores there the member
    at which it ends.
    """
    for i in range(len(medians)):
        for k in range(len(own)):
            own[at(k)] = values[at(k), at(i)]
        row = i % len(guesses)
        member = guesses[at(row)]
        low = -np.inf
        high = np.inf
        while True:
            pivot = own[at(member)]
            below = 0.0
            equal = 0.0
            for k in range(len(own)):
                below += weights[at(k)] * (own[at(k)] < pivot)
                equal += weights[at(k)] * (own[at(k)] == pivot)
            if below < half <= below + equal:
                break
            if below >= half:
                high = pivot
            else:
                low = pivot
            following = -1
            for k in range(len(own)):
                in_range = (low < own[at(k)]) & (own[at(k)] < high)
                following = max(following, k if in_range else -1)
            if following < 0:  # rounding has put the half between two values
                pivot = high
                break
            member = following
        medians[at(i)] = pivot
        guesses[at(row)] = member
