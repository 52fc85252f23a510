"""Which intervals are shown, and which features cannot be told from zero."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from permgl.analysis.estimator import ROUNDING, Estimate, Estimator
from permgl.analysis.intervals import chance_margin
from permgl.study.sampling import Allowance

UNCHANGED = "no row's loss changed"
FEW_ROWS = "a few rows decide the result"
FEW_UNITS = "a few units decide the result"
NO_ROW_LOSS = "the metric has no loss for each row"
UNLIKE_ROWS = "too few rows are alike in the other columns"

# An importance changes no conclusion if it is under either of these shares.
_OF_LARGEST, _OF_LOSS = 0.1, 0.01
_MOST_BIAS = 0.5


class Verdicts(NamedTuple):
    """Arrays over the features."""

    interval: np.ndarray  # (F, 2); NaN where withheld
    withheld: tuple[str, ...]  # why, or empty
    indistinct: np.ndarray  # bool: cannot be told from zero
    uncertain: np.ndarray  # bool: neither told from zero nor known to be near it
    error: np.ndarray  # the standard error on new data; NaN where the interval is withheld


def verdicts(
    estimator: Estimator,
    estimates: Sequence[Estimate],
    allowances: Sequence[Allowance] | None = None,
    units: bool = False,
) -> Verdicts:
    """`units` says that the spreads are those of units of rows."""
    null = float(estimator.loss is not None)
    means = np.array([estimate.drops.mean() for estimate in estimates]) - null
    largest = np.abs(means).max()
    rounding = ROUNDING * max(null, abs(estimator.baseline), largest)
    best = estimator.metric.best
    loss = 0.0 if best is None else (best - estimator.baseline) / (estimator.loss or 1)
    slight = max(_OF_LARGEST * largest, _OF_LOSS * loss)
    rows = []
    for index, (estimate, mean) in enumerate(zip(estimates, means, strict=True)):
        allowance = allowances[index] if allowances else Allowance()
        low, high, why, distinct = _judged(estimate, mean, null, allowance)
        distinct = False if abs(mean) <= rounding else distinct
        doubt = distinct is None and abs(mean) > slight
        why = FEW_UNITS if units and why == FEW_ROWS else why
        error = (
            np.nan if why or not estimate.size else estimate.size.error * allowance.variance**0.5
        )
        rows.append(((low + null, high + null), why, not distinct and not doubt, doubt, error))
    interval, withheld, indistinct, uncertain, errors = zip(*rows, strict=True)
    return Verdicts(
        np.array(interval), withheld, np.array(indistinct), np.array(uncertain), np.array(errors)
    )


def _judged(
    estimate: Estimate, mean: float, null: float, allowance: Allowance
) -> tuple[float, float, str, bool | None]:
    """The interval, why there is none, and whether the mean differs from zero, if that is known."""
    size, zero = estimate.size, estimate.zero
    if size is None or zero is None:
        margin = chance_margin(estimate.drops.mean(axis=1))
        return np.nan, np.nan, NO_ROW_LOSS, None if np.isinf(margin) else abs(mean) > margin
    if not zero.error and zero.size > 1:
        return np.nan, np.nan, FEW_ROWS if mean else UNCHANGED, None if mean else False
    if allowance.bias > _MOST_BIAS:
        return np.nan, np.nan, UNLIKE_ROWS, None
    if zero.rests_on_few:
        return np.nan, np.nan, FEW_ROWS, estimate.robust or None
    # A refit follows the noise that made a useless feature look useful, but at most doubles it.
    below, above = np.multiply(zero.reach(), min(allowance.variance, 2) ** 0.5)
    distinct = not mean - below <= 0 <= mean + above
    if size.rests_on_few:
        return np.nan, np.nan, FEW_ROWS, distinct
    below, above = np.multiply(size.reach(), allowance.variance**0.5)
    low, high = mean - below, mean + above
    low = min(low, low / (1 + allowance.bias))
    # The test of zero is the more exact there, so the interval is made to agree with it.
    if not distinct:
        return min(low, 0), max(high, 0), "", False
    return (max(low, 0), high, "", True) if mean > 0 else (low, min(high, 0), "", True)
