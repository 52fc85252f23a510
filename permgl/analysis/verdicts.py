"""Gives each feature its confidence interval, its p-value and one of four verdicts.

A feature *helps* if shuffling it worsens the score beyond chance, and *harms* if that improves the
score. It is *unused* if no prediction changed in any trial, and otherwise *unclear*. The p-values
are adjusted for the number of features, so that the false discovery rate is 5%.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from permgl.analysis.estimator import ROUNDING, Estimate, Estimator
from permgl.analysis.importances import HARMS, HELPS, UNCLEAR, UNUSED
from permgl.analysis.intervals import Spread, adjusted_p_values, shuffle_p_value
from permgl.study.sampling import Allowance

FALSE_DISCOVERY_RATE = 0.05

# Why a feature has no interval.
NO_ROW_LOSS = "the metric has no loss for each row"
SINGLE = "there is only one row or unit"

# Why a feature could not be tested.
SLOW = "it changes so slowly that too few stretches of time can judge it"
UNLIKE_ROWS = "too few rows are alike in the other columns"
ONE_REPEAT = "the metric has no loss for each row, and there is only one repeat"

# An importance changes no conclusion if it is under either of these shares.
_OF_LARGEST = 0.1
_OF_LOSS = 0.01
_MOST_BIAS = 0.5
_CLIPPED_TEST_SHARE = 0.25  # of the significance level


class Verdicts(NamedTuple):
    """Each feature's confidence interval, adjusted p-value and verdict, such as "helps", with the
    reasons where it has no interval or test. They become the fields of the same names in
    `Importances`.
    """

    interval: np.ndarray
    reach: np.ndarray
    withheld: tuple[str, ...]
    verdicts: np.ndarray
    p_values: np.ndarray
    doubts: tuple[str, ...]


def judge(
    estimator: Estimator,
    estimates: Sequence[Estimate],
    allowances: Sequence[Allowance],
    used: np.ndarray,
) -> Verdicts:
    """Test whether each feature's importance differs from zero, and give its 95% interval and its
    verdict: "helps", "harms", "unclear" or "unused".

    `estimates` are the features' score drops and standard errors from `estimator`, and `allowances`
    widen their intervals. `used`, bool (features,), is False where shuffling changed no prediction.
    """
    null = float(estimator.loss is not None)
    means = np.array([estimate.drops.mean() for estimate in estimates]) - null
    rounding = ROUNDING * max(null, abs(estimator.baseline), np.abs(means).max())
    is_zero = np.abs(means) <= rounding
    if estimates[0].zero is None:  # a scorer may read more of the model than its predictions
        used = used | ~is_zero
    negligible = _negligible(estimator, means)
    least_reach = estimator.least_reach()
    own_unit = estimator.keeps_own_unit()

    count = len(estimates)
    p_values = np.full(count, np.nan)
    interval = np.full((count, 2), np.nan)
    reach = np.full((count, 2), np.nan)
    withheld = [_why_no_interval(estimate) for estimate in estimates]
    doubts = [""] * count
    for index, (estimate, allowance) in enumerate(zip(estimates, allowances, strict=True)):
        mean = means[index]
        doubt = _why_untested(estimate, allowance)
        if used[index] and (doubt or is_zero[index]):
            p_values[index] = 1.0
        elif used[index]:
            p_values[index] = _p_value(estimate, mean, null, allowance)
        if used[index] and abs(mean) > negligible:
            doubts[index] = doubt
        if withheld[index] or estimate.size is None or estimate.zero is None:
            continue
        reach[index] = _reach(estimate.size, allowance)
        if used[index]:
            reach[index] = np.hypot(reach[index], least_reach)
        below, above = _reach(estimate.zero, allowance) if own_unit else reach[index]
        interval[index] = mean - below, mean + above
        if doubt or is_zero[index] or not used[index]:
            interval[index] = min(mean - below, 0), max(mean + above, 0)

    p_values = np.nan_to_num(adjusted_p_values(p_values), nan=1.0)
    helps = (p_values <= FALSE_DISCOVERY_RATE) & (means > 0)
    harms = (p_values <= FALSE_DISCOVERY_RATE) & (means < 0)
    # The robust test may show the sign of an importance whose size outliers leave wide open.
    interval[helps] = np.maximum(interval[helps], 0)
    interval[harms] = np.minimum(interval[harms], 0)
    verdicts = np.select([helps, harms, used], [HELPS, HARMS, UNCLEAR], UNUSED)
    return Verdicts(interval + null, reach, tuple(withheld), verdicts, p_values, tuple(doubts))


def _negligible(estimator: Estimator, means: np.ndarray) -> float:
    """Return the size below which an importance that cannot be tested is too small to warn about.
    It is 10% of the largest absolute importance in `means`, or 1% of the unshuffled loss that
    `estimator` measured, whichever is larger.
    """
    negligible = _OF_LARGEST * float(np.abs(means).max())
    best = estimator.metric.best
    if best is None:
        return negligible
    loss = (best - estimator.baseline) / (estimator.loss or 1)
    return max(negligible, _OF_LOSS * loss)


def _why_no_interval(estimate: Estimate) -> str:
    """Return the reason, as a phrase for the user, why a feature's importance can have no
    confidence interval, or "" if it can.
    """
    if estimate.zero is None:
        return NO_ROW_LOSS
    if estimate.zero.size < 2:
        return SINGLE
    return ""


def _why_untested(estimate: Estimate, allowance: Allowance) -> str:
    """Return the reason, as a phrase for the user, why no significance test of a feature's
    importance could be trusted, such as slow drift over time, or "" if one can.
    """
    if allowance.slow:
        return SLOW
    if allowance.bias > _MOST_BIAS:
        return UNLIKE_ROWS
    if estimate.zero is None and len(estimate.drops) < 2:
        return ONE_REPEAT
    if estimate.zero is not None and estimate.zero.size < 2:
        return SINGLE
    return ""


def _p_value(estimate: Estimate, mean: float, null: float, allowance: Allowance) -> float:
    """Return the p-value for one feature having no importance, before adjusting for multiple tests.

    `estimate` holds the feature's score drops and their sampling distribution. `null` is a useless
    feature's importance (0, or 1 for loss ratios), and `mean` is this feature's importance minus
    `null`. `allowance` gives a variance multiplier and a possible bias to allow for.
    """
    if estimate.zero is None:
        return shuffle_p_value(estimate.drops.mean(axis=1) - null)
    p_value = _allowed_p_value(mean, estimate.zero, allowance)
    clipped = estimate.clipped
    if clipped is None:
        return p_value
    # Two tests are two chances of a false discovery, so they share the level (Bonferroni).
    p_value /= 1 - _CLIPPED_TEST_SHARE
    if clipped.mean * mean > 0:
        robust = _allowed_p_value(clipped.mean, clipped.spread, allowance)
        p_value = min(p_value, robust / _CLIPPED_TEST_SHARE)
    return min(p_value, 1.0)


def _allowed_p_value(mean: float, spread: Spread, allowance: Allowance) -> float:
    """Return the two-sided p-value of the importance `mean` against zero, given its sampling
    distribution `spread`. Two corrections from `allowance` come first: the variance is multiplied,
    for refitting and drift, and a positive `mean` is reduced by the possible bias of conditional
    shuffles.
    """
    if mean > 0:
        mean = max(0.0, mean - _bias(spread, allowance))
    return spread.widened(allowance.variance).p_value(mean)


def _reach(spread: Spread, allowance: Allowance) -> tuple[float, float]:
    """Return (below, above), the distances from an importance to the two ends of its 95% interval,
    given its sampling distribution `spread`. `allowance` supplies a variance multiplier, and a
    possible upward bias that is added to `below`.
    """
    below, above = spread.widened(allowance.variance).reach()
    return below + _bias(spread, allowance), above


def _bias(spread: Spread, allowance: Allowance) -> float:
    """Return the importance that a useless column might get under conditional shuffles, which swap
    values among rows that are only roughly alike. It is `allowance.bias` times the standard
    deviation over rows, which follows from the standard error in `spread`.

    Unlike a standard error, it does not shrink with more rows.
    """
    return allowance.bias * spread.error * spread.size**0.5
