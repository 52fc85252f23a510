"""What a result shows, in sentences that are true of it."""

from collections.abc import Callable

import numpy as np

from permgl.analysis.importances import Importances
from permgl.errors import printable

_CLOSE = 0.75  # of the leader's importance, from which the runner-up is close behind it


def conclusion(result: Importances, name: Callable[[int], str] | None = None) -> str:
    """One line on the leading feature. `name` spells a feature, given its position."""
    name = name or (lambda feature: printable(result.features[feature]))
    (top, *others), sizes = result.ranking.tolist(), result.mean - result.null
    if sizes[top] <= 0:
        return "No shuffle hurts this model" if result.labelled else "No shuffle moves this model"
    if result.uncertain[top]:
        return f"{name(top)} comes first, but is too uncertain to size"
    if result.indistinct[top]:
        return f"{name(top)} comes first, but that could be chance"
    if others and not _leads(result, top, others[0]):
        second = name(others[0])
        if np.isclose(sizes[others[0]], sizes[top], rtol=1e-3, atol=0):
            return f"{name(top)} and {second} are level"
        if sizes[others[0]] >= _CLOSE * sizes[top]:
            return f"{name(top)} comes first, with {second} close behind"
        return f"{name(top)} comes first, but its lead over {second} could be chance"
    if result.conditional:
        return f"{name(top)} adds most to what the other columns tell"
    return f"The model relies most on {name(top)}"


def _leads(result: Importances, top: int, second: int) -> bool:
    """Whether the gap between two features passes what their uncertainties allow together."""
    mean, (low, high) = result.mean, result.interval.T
    reaches = np.array([mean[top] - low[top], high[second] - mean[second]])
    # Without an interval, all that is known is how far the shuffles scatter.
    scatter = (
        2.5 * result.std[[top, second]] if result.repeats > 1 else mean[[top, second]] - result.null
    )
    return bool(mean[top] - mean[second] > np.hypot(*np.where(np.isnan(reaches), scatter, reaches)))
