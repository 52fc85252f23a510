"""Metrics of the order in which a classifier's scores put the rows: ROC AUC, average precision."""

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PROBA, Responses
from permgl.support.kernels.loops import misplaced, pseudo_values, tied_runs


def second_class_scores(responses: Responses, method: str) -> np.ndarray:
    """Return a binary classifier's scores for its second class, (shuffles, rows), from the output
    of `method` (`predict_proba` or `decision_function`) in `responses`.
    """
    scores = responses[method]
    return scores[..., -1] if scores.ndim == 3 else scores


class _Ranking(RowMetric):
    """The base of metrics that depend only on how the output of the model's `method`,
    `predict_proba` or `decision_function`, orders the rows.
    """

    bounded = True
    needs_contrast = True
    own_losses = False
    method: str

    def __init__(self, truth: Truth, method: str) -> None:
        super().__init__(truth)
        self.method = method


class RocAuc(_Ranking):
    """The area under the ROC curve. With over two classes, the mean of each against the rest.

    A row's influence is the share of its own pairs that are misplaced, less that of all pairs,
    divided by the share of the rows that are on its side (DeLong et al., 1988).
    """

    chance = 0.5

    def __init__(self, truth: Truth, method: str, weighted: bool = False) -> None:
        """Prepare to score the output of the model's `method` against `truth`. With `weighted`,
        each of several classes counts in the mean by its share of the rows.
        """
        super().__init__(truth, method)
        shares = truth.support / truth.support.sum()
        several = len(shares) > 2
        self._codes = np.flatnonzero(shares) if several else np.array([1])
        self._shares = shares[self._codes]
        self._members = [truth.codes == code for code in self._codes]
        self._class_weights = np.full(len(self._codes), 1 / len(self._codes))
        if weighted and several:
            self._class_weights = self._shares

    def scores(self, responses: Responses) -> np.ndarray:
        return np.array([1 - self._loss(trial, None) for trial in self._by_class(responses)])

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        trials = self._by_class(responses)
        losses = np.empty(trials.shape[:2])
        means = [self._loss(trial, out) for trial, out in zip(trials, losses, strict=True)]
        return 1 - np.array(means), losses

    def _by_class(self, responses: Responses) -> np.ndarray:
        """Return the classifier's scores from its outputs `responses` as (shuffles, rows, columns).
        There is a column for each class, or just one for a binary `decision_function`.
        """
        scores = responses[self.method]
        return scores if scores.ndim == 3 else scores[..., None]

    def _loss(self, scores: np.ndarray, out: np.ndarray | None) -> float:
        """Return 1 − AUC for one shuffle's `scores`, (rows, columns). Unless it is None, fill
        `out`, (rows,), with that loss plus each row's influence on it, for confidence intervals.
        """
        truth = self.truth
        total = 0.0
        for index, code in enumerate(self._codes):
            column = scores[:, min(code, scores.shape[1] - 1)]
            is_member = self._members[index]
            weight = self._class_weights[index]
            # The first class writes straight into `out`, and the others are added to it.
            own = out if out is None or index == 0 else np.empty(len(scores))
            loss = misplaced(column, is_member, truth.weight, truth.compiled, own)
            total += weight * loss
            if own is not None and out is not None:
                pseudo_values(own, is_member, loss, self._shares[index], weight, truth.compiled)
                if own is not out:
                    out += own
        return total


class AveragePrecision(_Ranking):
    """The mean, over the positive rows, of the precision among all rows that rank as high."""

    def scores(self, responses: Responses) -> np.ndarray:
        if self.truth.weight is not None:
            return super().scores(responses)
        is_positive = self.truth.codes == self.truth.positive_code
        scores = []
        for trial in self._best_first(responses):
            positives = np.sort(trial.compress(is_positive))
            negatives = np.sort(trial.compress(~is_positive))
            hits = positives.searchsorted(positives, "right")
            false_alarms = negatives.searchsorted(positives, "right")
            scores.append(np.mean(hits / (hits + false_alarms)))
        return np.array(scores)

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        trials = self._best_first(responses)
        losses = np.empty(trials.shape)
        scores = [self._score(trial, out) for trial, out in zip(trials, losses, strict=True)]
        return np.array(scores), losses

    def _best_first(self, responses: Responses) -> np.ndarray:
        """Return sort keys, (shuffles, rows), from the classifier's outputs `responses`: the row
        likeliest to be positive has the lowest.
        """
        if self.truth.positive_code == 1:
            return -second_class_scores(responses, self.method)
        if self.method == PROBA:
            return -responses[PROBA][..., 0]
        return second_class_scores(responses, self.method)

    def _score(self, best_first: np.ndarray, out: np.ndarray) -> float:
        """Return one shuffle's average precision, given sort keys `best_first`, (rows,), that are
        lowest for the likeliest positives. Fill `out` with 1 − that score plus each row's influence
        on this loss, for confidence intervals.

        A row sways the precision at its own rank and at all later ranks.
        """
        order, starts = tied_runs(best_first)
        is_positive = self.truth.codes[order] == self.truth.positive_code
        weight = np.ones(len(order)) if self.weight is None else self.weight[order]

        # These have one value for each run of tied rows.
        found = np.add.reduceat(weight * is_positive, starts)
        flagged = np.cumsum(np.add.reduceat(weight, starts))
        flagged = np.maximum(flagged, np.finfo(float).tiny)
        precision = np.cumsum(found) / flagged
        lowered_by_any_row = _sums_from_here_on(found * precision / flagged)
        raised_by_a_hit = _sums_from_here_on(found / flagged)

        total = found.sum()
        score = float((found * precision).sum() / total)
        run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        influence = is_positive * (precision - score + raised_by_a_hit)[run]
        influence -= lowered_by_any_row[run]
        out[order] = 1 - score - influence * (len(order) / total)
        return score


def _sums_from_here_on(values: np.ndarray) -> np.ndarray:
    """Return the reverse cumulative sum: [1, 2, 3] gives [6, 5, 3]."""
    return np.cumsum(values[::-1])[::-1]


def build(name: str, truth: Truth) -> Metric | None:
    """Return vectorised ROC AUC or average precision for a scikit-learn scorer's `name`, or None if
    it is neither or does not suit the target `truth`.
    """
    method = truth.score_method
    if not method or truth.labels is not truth.classes or not truth.has_contrast:
        return None
    if name == "roc_auc" and len(truth.labels) == 2:
        return RocAuc(truth, method)
    if name == "roc_auc_ovr":
        return RocAuc(truth, PROBA)
    if name == "roc_auc_ovr_weighted":
        return RocAuc(truth, PROBA, weighted=True)
    if name == "average_precision" and truth.positive_code is not None:
        return AveragePrecision(truth, method)
    return None
