"""The loops of the RBF shortcut. Importing this loads numba.

`rows` is (rows, columns) and `vectors` is (columns, vectors), both scaled so that the kernel is
exp(−distance²). Exponents and factors are (rows, vectors).
"""

from functools import partial

import numpy as np

from permgl.support.kernels.compiling import at, entry

FARTHEST = 300.0  # a larger squared distance adds nothing, and would bring slow subnormal numbers


@entry
def exponents(
    rows: np.ndarray, vectors: np.ndarray, columns: np.ndarray, rounder: float, out: np.ndarray
) -> None:
    """Minus the squared distances within some columns.

    Adding and subtracting `rounder` puts each term on a grid where sums and differences are exact.
    """
    for i in range(len(rows)):
        sums = out[i]
        sums[:] = 0
        for column in columns:
            value, others = rows[i, column], vectors[column]
            for s in range(len(sums)):
                sums[s] -= (min((value - others[s]) ** 2, FARTHEST) + rounder) - rounder


@entry
def split(whole: np.ndarray, own: np.ndarray, rest: np.ndarray) -> None:
    """Fill `rest` with what the exponents `whole` hold besides `own`. All three are flat."""
    for i in range(len(whole)):
        rest[i] = max(whole[i] - own[i], -FARTHEST)
        own[i] = max(own[i], -FARTHEST)


@partial(entry, fastmath={"reassoc", "contract"})
def add_products(
    rest: np.ndarray,
    own: np.ndarray,
    weights: np.ndarray,
    channels: np.ndarray,
    donors: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add these vectors' terms to `scores`, (channels, trials, rows)."""
    for place in range(len(channels)):
        weight, out = weights[place], scores[channels[place]]
        for i in range(len(rest)):
            kept = rest[i]
            for trial in range(len(donors)):
                given, total = own[at(donors[trial, i])], 0.0
                for s in range(len(kept)):
                    total += kept[s] * weight[s] * given[s]
                out[trial, i] += total
