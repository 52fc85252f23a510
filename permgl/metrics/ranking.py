"""Metrics of how scores order the rows."""

import numpy as np

from permgl.engine.evaluators.base import Responses
from permgl.kernels.loops import misplaced, tied_runs
from permgl.metrics.base import Metric, RowMetric, Truth, balanced_weight


def second_class_scores(responses: Responses, method: str) -> np.ndarray:
    """(trials, rows): a binary classifier's score, which is larger for its second class."""
    scores = responses[method]
    return scores[..., -1] if scores.ndim == 3 else scores


class RocAuc(RowMetric):
    """A row's loss is one minus its placement value (DeLong et al., 1988)."""

    ranks = True
    order = 2
    method: str

    def __init__(self, truth: Truth, method: str) -> None:
        super().__init__(truth)
        self.method = method
        self.weight = balanced_weight(truth)
        self.strata = truth.codes
        self._second = truth.codes == 1

    def losses(self, responses: Responses) -> np.ndarray:
        trials = second_class_scores(responses, self.method)
        losses = np.empty(trials.shape)
        for trial, out in zip(trials, losses, strict=True):
            misplaced(trial, self._second, self.truth.weight, out)
        return losses

    def scores(self, responses: Responses) -> np.ndarray:
        trials = second_class_scores(responses, self.method)
        return 1 - np.array([misplaced(trial, self._second, self.truth.weight) for trial in trials])


class OneVersusRestAuc(Metric):
    ranks = True
    method = "predict_proba"

    def __init__(self, truth: Truth, weighted: bool) -> None:
        super().__init__(truth)
        self._present = np.flatnonzero(truth.support)
        self._shares = truth.support[self._present] if weighted else None

    def scores(self, responses: Responses) -> np.ndarray:
        codes, weight = self.truth.codes, self.truth.weight
        areas = [
            [1 - misplaced(trial[:, code], codes == code, weight) for code in self._present]
            for trial in responses["predict_proba"]
        ]
        return np.average(areas, axis=1, weights=self._shares)


class AveragePrecision(Metric):
    ranks = True
    method: str

    def __init__(self, truth: Truth, method: str) -> None:
        super().__init__(truth)
        self.method = method

    def scores(self, responses: Responses) -> np.ndarray:
        trials = second_class_scores(responses, self.method)
        if self.truth.positive_code == 1:
            trials = -trials
        elif self.method == "predict_proba":
            trials = -responses[self.method][..., 0]
        return np.array([self._score(trial) for trial in trials])

    def _score(self, best_first: np.ndarray) -> float:
        positive, weight = self.truth.codes == self.truth.positive_code, self.truth.weight
        if weight is None:
            found, rest = (
                np.sort(best_first.compress(positive)),
                np.sort(best_first.compress(~positive)),
            )
            hits = found.searchsorted(found, "right")
            return float(np.mean(hits / (hits + rest.searchsorted(found, "right"))))
        order, starts = tied_runs(best_first)
        found = np.add.reduceat((weight * positive)[order], starts)
        flagged, counted = np.cumsum(np.add.reduceat(weight[order], starts)), found > 0
        return float(((found * np.cumsum(found))[counted] / flagged[counted]).sum() / found.sum())


def build(name: str, truth: Truth, method: str | None) -> Metric | None:
    """`method` is the one that gives the model's scores: scikit-learn prefers decision values."""
    if not method or truth.labels is not truth.classes or np.count_nonzero(truth.support) < 2:
        return None
    binary = len(truth.labels) == 2
    if name == "roc_auc" and binary:
        return RocAuc(truth, method)
    if name in ("roc_auc_ovr", "roc_auc_ovr_weighted"):
        weighted = name.endswith("weighted")
        return RocAuc(truth, "predict_proba") if binary else OneVersusRestAuc(truth, weighted)
    if name == "average_precision" and truth.positive_code is not None:
        return AveragePrecision(truth, method)
    return None
