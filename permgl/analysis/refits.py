"""How much refitting the model adds to the variance of a cross-validated importance.

The folds' models share most of their rows, so they differ far less than models of new samples
would, and their spread alone says too little. But noise in the target moves an importance twice
under cross-validation: once in the rows that are judged, and as much again in the models that learn
it. That part of the rows' variance therefore counts four times. It is measured by giving each row
the target of a row with almost the same prediction.

Whatever the folds differ by beyond what their rows explain comes from the fitting itself, and is
added with the correction of Nadeau and Bengio (2003).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.estimator import Estimate
from permgl.metrics import registry
from permgl.metrics.base import RowMetric
from permgl.models.responses import CLASS_INDEX
from permgl.study.study import Study

_MOST_PREDICTIONS = 1 << 20  # that the share of noise is measured on


def refit_variance(study: Study, estimates: Sequence[Estimate]) -> list[float]:
    """For each feature, the factor on the variance that the sampling of rows alone gives."""
    folds = study.rows.folds
    overlap = np.mean([(fold.rows.stop - fold.rows.start) / fold.fitted for fold in folds])
    factors = []
    for estimate, noise in zip(estimates, _noise_shares(study), strict=True):
        beyond, by_fold = 0.0, estimate.drops.mean(axis=0)
        if estimate.size and estimate.size.error and len(by_fold) > 1:
            beyond = max(0.0, by_fold.var(ddof=1) / estimate.size.error**2 - 2 * len(by_fold))
        factors.append(float(1 + 3 * noise + beyond * (1 / len(folds) + overlap)))
    return factors


def _noise_shares(study: Study) -> list[float]:
    """For each feature, the share of its variance that comes from the target's noise."""
    study = study.thinned(_MOST_PREDICTIONS)
    truths = study.truth, replace(study.truth, y=study.truth.y[_neighbours(study)])
    own, swapped = (registry.build(study.metrics[0], truth) for truth in truths)
    if not (isinstance(own, RowMetric) and isinstance(swapped, RowMetric)):
        return [0.0] * len(study.features)
    shares, real, twin = [], RowChanges(study, own), RowChanges(study, swapped)
    for feature in range(len(study.features)):
        donors = study.swaps.donors_of(feature)
        changes = real.of(feature)
        whole, noise = (
            each.spread(study.design, donors).error
            for each in (changes, changes.minus(twin.of(feature)))
        )
        shares.append(min(1.0, noise**2 / 2 / whole**2) if whole else 0.0)
    return shares


def _neighbours(study: Study) -> np.ndarray:
    """(m,): for each row, the one beside it in the order of the unshuffled predictions."""
    known = {
        key: values.reshape(len(values), -1) for key, values in study.predictions.baseline.items()
    }
    labels = [known.pop(CLASS_INDEX)[:, 0]] if CLASS_INDEX in known else []
    scores = [values.max(axis=1) for values in known.values()][:1]
    order = np.lexsort([*scores, *labels])
    neighbours = np.empty_like(order)
    neighbours[order] = order[np.minimum(np.arange(len(order)) ^ 1, len(order) - 1)]
    return neighbours
