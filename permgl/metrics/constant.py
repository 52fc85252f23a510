"""Computes the score that a model would get by ignoring the features and always predicting the
same.
"""

from itertools import cycle
from statistics import mode
from typing import Any

import numpy as np

from permgl.metrics.base import Metric
from permgl.metrics.labels import AllRight
from permgl.metrics.regression import Pinball
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, Responses
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly

_SAMPLED_ROWS = 10_000  # enough to find the commonest row of labels


def constant_score(metric: Metric) -> float:
    """Return the metric's score for the best constant guess, or NaN if it cannot score one."""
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
    """Return the candidates for the best constant prediction under `metric`, such as the mean, the
    median or the commonest class, each as {output name: array (1, rows, ...)}.
    """
    truth = metric.truth
    rows = len(truth.y)

    def always(key: str, value: Any) -> Responses:
        return {key: np.broadcast_to(value, (1, rows, *np.shape(value)))}

    if truth.classes is None:
        if isinstance(metric, AllRight) or truth.y.dtype.kind not in "biuf":
            sample = truth.y[evenly(rows, _SAMPLED_ROWS)]
            texts = [str(row) for row in sample.tolist()]
            commonest = sample[texts.index(mode(texts))]
            return [always(PREDICT, commonest)]
        y = truth.y.astype(np.float64, copy=False)
        if isinstance(metric, Pinball):
            outputs = y.reshape(rows, -1).T
            best = [
                np.quantile(output, quantile, weights=truth.weight, method="inverted_cdf")
                for output, quantile in zip(outputs, cycle(metric.quantiles))
            ]
            return [always(PREDICT, np.reshape(best, y.shape[1:]))]
        mean = np.average(y, axis=0, weights=truth.weight)
        median = np.quantile(y, 0.5, axis=0, weights=truth.weight, method="inverted_cdf")
        return [always(PREDICT, mean), always(PREDICT, median)]
    if metric.method == PREDICT:
        codes = {int(truth.support.argmax()), truth.positive_code} - {None}
        return [always(CLASS_INDEX, truth.codes.dtype.type(code)) for code in codes]
    shares = truth.support[: len(truth.classes)] / truth.support.sum()
    if metric.method == DECISION and len(shares) == 2:
        return [always(DECISION, 0.0)]
    return [always(str(metric.method), shares)]
