"""The numba loops that predict shuffled rows for support vector machines with the RBF kernel.
Importing this loads numba.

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
    """Fill `out`, (rows, vectors), with minus the squared distance, over `columns` only, between
    each of `rows`, (rows, all columns), and each support vector in `vectors`, (all columns,
    vectors).

    Adding and subtracting the large number `rounder` rounds each term so that sums and differences
    are exact.
    """
    for i in range(len(rows)):
        sums = out[i]
        sums[:] = 0
        for column in columns:
            value = rows[i, column]
            others = vectors[column]
            for s in range(len(sums)):
                term = min((value - others[s]) ** 2, FARTHEST)
                sums[s] -= (term + rounder) - rounder


@entry
def split(whole: np.ndarray, own: np.ndarray, rest: np.ndarray) -> None:
    """Set `rest` to `whole - own`, and then raise both `rest` and `own` in place to at least
    `-FARTHEST`. These flat arrays hold exponents of the RBF kernel: `whole` over all columns, `own`
    over the shuffled ones, and `rest` over the others.
    """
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
    """Add some support vectors' weighted RBF kernel values to `scores`, (outputs, shuffles, rows):
    `scores[channels[c], k, i] += sum(weights[c] * rest[i] * own[donors[k, i]])`.

    `own`, (rows, vectors), is the kernel on the shuffled columns, and `rest` the kernel on the
    others.
    """
    for place in range(len(channels)):
        weight = weights[place]
        out = scores[channels[place]]
        for i in range(len(rest)):
            kept = rest[i]
            for trial in range(len(donors)):
                given = own[at(donors[trial, i])]
                total = 0.0
                for s in range(len(kept)):
                    total += kept[s] * weight[s] * given[s]
                out[trial, i] += total
