"""How leaves are summed so that rounding breaks no tie, on any number of threads.

Leaves that hold one number are summed in 64-bit fixed point. The order of the terms then cannot
matter, so a trial need only add what its leaves differ by from the row's own.

A forest's leaves of class shares are often fractions such as ⅓, and which of their equal sums tie
depends on the order of adding. So wider leaves are added in floating point, to every trial and in
the model's own order, which gives the model's very bits.
"""

from typing import Any

import numpy as np

from permgl.models.ensemble import Ensemble, Unsupported

FEWEST_BITS = 24  # that most of a forest's leaves must keep in fixed point


def leaf_fields(ensemble: Ensemble, values: np.ndarray, first_leaves: np.ndarray) -> dict[str, Any]:
    """The fields of `Forest` from `unit` on. `values` is (leaves, width)."""
    width = values.shape[1]
    if not np.isfinite(values).all():
        raise Unsupported("leaves that are not finite")
    if width == 1:
        return _fixed_point(ensemble, values[:, 0], first_leaves)
    leaf, channel = np.divmod(np.flatnonzero(values != 0), width)
    return {
        "unit": np.full(width, float(ensemble.divisor)),
        "first_entry": np.searchsorted(leaf, np.arange(len(values) + 1)),
        "entry_channel": channel,
        "entry_value": values[leaf, channel],
    }


def _fixed_point(
    ensemble: Ensemble, values: np.ndarray, first_leaves: np.ndarray
) -> dict[str, Any]:
    largest = np.abs(ensemble.intercept).astype(np.float64)
    np.add.at(largest, ensemble.channel, np.maximum.reduceat(np.abs(values), first_leaves))
    cut = (ensemble.cut or 0) * ensemble.divisor
    if ensemble.cut is not None:
        largest[:] = max(largest.max(), cut)  # classes are compared, so they share a scale
    scale = np.ldexp(1.0, np.minimum(61 - np.frexp(largest)[1], 900))
    per_tree = np.diff(first_leaves, append=len(values))
    amounts = np.rint(values * np.repeat(scale[ensemble.channel], per_tree))
    # A mean of leaves keeps its relative precision in the model, however small they are.
    if ensemble.averages and np.mean((values != 0) & (np.abs(amounts) < 2**FEWEST_BITS)) > 0.1:
        raise Unsupported("leaves too far apart in size")

    # Each of the model's additions is off by at most half an epsilon of the largest possible sum.
    additions = np.bincount(ensemble.channel).max() + 4
    doubt = ensemble.epsilon * (additions * largest[0] + 8 * ensemble.slack * ensemble.divisor)
    return {
        "unit": scale * ensemble.divisor,
        "amounts": amounts.astype(np.int64),
        "intercept": np.rint(ensemble.intercept * scale).astype(np.int64),
        "cut": int(cut * scale[0]),
        "doubt": -1 if ensemble.averages else int(min(doubt * scale[0], 2.0**62)),
    }
