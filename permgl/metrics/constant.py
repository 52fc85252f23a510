"""The score of the best guess that ignores the features."""

from statistics import mode
from typing import Any

import numpy as np

from permgl.metrics.base import Metric
from permgl.metrics.labels import AllRight
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly

_SAMPLED_ROWS = 10_000  # enough to find the commonest row of labels


def constant_score(metric: Metric) -> float:
    """NaN where the metric cannot score a constant guess."""
    if metric.chance is not None:
        return metric.chance
    scores = []
    for guess in _guesses(metric):
        try:
            scores.append(float(metric.scores(guess).mean()))
        except PermglError:  # such as a median that is no label, or zero under a deviance
            continue
    return max(scores, default=np.nan)


def _guesses(metric: Metric) -> list[Responses]:
    truth, rows = metric.truth, len(metric.truth.y)

    def always(key: str, value: Any) -> Responses:
        return {key: np.broadcast_to(value, (1, rows, *np.shape(value)))}

    if truth.classes is None:
        if isinstance(metric, AllRight) or truth.y.dtype.kind not in "biuf":
            some = truth.y[evenly(rows, _SAMPLED_ROWS)]
            keys = list(map(str, some.tolist()))
            return [always(PREDICT, some[keys.index(mode(keys))])]
        y = truth.y.astype(np.float64, copy=False)
        mean = np.average(y, axis=0, weights=truth.weight)
        median = np.quantile(y, 0.5, axis=0, weights=truth.weight, method="inverted_cdf")
        return [always(PREDICT, mean), always(PREDICT, median)]
    if metric.method == PREDICT:
        codes = {int(truth.support.argmax()), truth.positive_code} - {None}
        return [always(CLASS_INDEX, truth.codes.dtype.type(code)) for code in codes]
    shares = truth.support[: len(truth.classes)] / truth.support.sum()
    single = metric.method == DECISION and len(shares) == 2
    return [always(str(metric.method), 0.0 if single else shares)]
