"""95% intervals for an importance on new data.

Each row acts twice, as the recipient of a value and as a donor, so its influence on the importance
is the sum of both. An interval from the recipients alone covers about 75% on an accurate model.
"""

import numpy as np

from permgl.metrics import RowMetric
from permgl.parallel.threads import spans

FEWEST_CHANGED_ROWS = 20  # with fewer, the normal approximation covers far less than it claims


def half_width(
    metric: RowMetric,
    received: np.ndarray,
    given: np.ndarray,
    repeats: int,
    baseline_losses: np.ndarray,
    ratio: bool,
) -> tuple[float, int]:
    """From loss changes summed over the repeats. Also returns how many changed rows it rests on."""
    changed, rows = int(np.count_nonzero(received != 0)), len(received)
    if metric.order == 2 and metric.strata is not None:
        # One row that moves changes the pairs of all the other class, so the rarer side counts.
        second = int(np.count_nonzero((received != 0) & (metric.strata == 1)))
        changed = min(second, changed - second)
    if changed < 2:
        return np.inf, changed
    change = received.sum(dtype=np.float64) / (rows * repeats)
    slope, companion, companion_slope = _slopes(metric, change, baseline_losses, ratio)
    weight, strata = metric.weight, metric.strata

    def own(span: slice) -> np.ndarray:
        influence = received[span] * (slope / repeats)
        if companion is not None:
            weighted = companion[span] if weight is None else companion[span] * weight[span]
            influence += weighted * companion_slope
        return influence

    centres = np.zeros(1)
    if weight is not None:
        strata = np.zeros(rows, np.uint8) if strata is None else strata
        totals = np.bincount(strata, weight)
        centres = np.bincount(strata, own(slice(None))) / np.where(totals > 0, totals, 1)
    total = squares = 0.0
    for span in spans(rows):
        influence = own(span)
        influence += given[span] * (slope / repeats)
        if weight is not None and strata is not None:
            influence -= centres[strata[span]] * weight[span]
        total += influence.sum()
        squares += np.square(influence, out=influence).sum()
    variance = max(0.0, squares - total**2 / rows) / (rows - 1)
    return float(_student(changed) * metric.order * np.sqrt(variance / rows)), changed


def chance_margin(drops: np.ndarray) -> float:
    """How far from their mean 95% of shuffles land, as the baseline would for a useless feature."""
    repeats = len(drops)
    if repeats < 2:
        return np.inf
    return float(_student(repeats) * drops.std(ddof=1) * np.sqrt(1 + 1 / repeats))


def _student(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))


def _slopes(
    metric: RowMetric, change: float, baseline_losses: np.ndarray, ratio: bool
) -> tuple[float, np.ndarray | None, float]:
    """The delta method's terms, for an importance made of the mean loss change and one other mean.

    Returns its slope in the first, the rows that the second is the mean of, and its slope in that.
    """
    if metric.linear and not ratio:
        return 1 / metric.scale, metric.scale_rows, -change / metric.scale**2
    before = float(metric.mean_loss(baseline_losses))
    if metric.linear:
        return 1 / before, baseline_losses, -change / before**2
    # The score is minus the root of the mean loss.
    slope = 0.5 / np.sqrt(before + change)
    if ratio:
        slope /= np.sqrt(before)
        return slope, baseline_losses, -slope * change / before
    return slope, baseline_losses, (slope - 0.5 / np.sqrt(before) if before else 0.0)
