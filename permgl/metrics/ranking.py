"""Metrics of how scores order the rows."""

import numpy as np

from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.models.responses import PROBA, Responses
from permgl.support.kernels.loops import misplaced, tied_runs


def second_class_scores(responses: Responses, method: str) -> np.ndarray:
    """(trials, rows): a binary classifier's score, which is larger for its second class."""
    scores = responses[method]
    return scores[..., -1] if scores.ndim == 3 else scores


class _Ranking(RowMetric):
    bounded = needs_contrast = True
    own_losses = False
    method: str

    def __init__(self, truth: Truth, method: str) -> None:
        super().__init__(truth)
        self.method = method


class RocAuc(_Ranking):
    """The mean AUC of some classes, each against the rest.

    A row's influence is the share of its own pairs that are misplaced, relative to that of all
    pairs, over its side's share of the rows (DeLong et al., 1988).
    """

    chance = 0.5

    def __init__(self, truth: Truth, method: str, weighted: bool = False) -> None:
        super().__init__(truth, method)
        shares = truth.support / truth.support.sum()
        self._codes = np.flatnonzero(shares) if len(shares) > 2 else np.array([1])
        self._shares = shares[self._codes]
        self._parts = self._shares if weighted and len(shares) > 2 else None
        self._sides = [truth.codes == code for code in self._codes]

    def scores(self, responses: Responses) -> np.ndarray:
        return np.array([1 - self._loss(trial, None) for trial in self._columns(responses)])

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        trials = self._columns(responses)
        losses = np.empty(trials.shape[:2])
        return 1 - np.array(list(map(self._loss, trials, losses))), losses

    def _columns(self, responses: Responses) -> np.ndarray:
        scores = responses[self.method]
        return scores if scores.ndim == 3 else scores[..., None]

    def _loss(self, scores: np.ndarray, out: np.ndarray | None) -> float:
        """1 − AUC for one trial's (rows, classes) scores. `out` receives the pseudo-values."""
        truth, total = self.truth, 0.0
        for index, (code, high) in enumerate(zip(self._codes, self._sides, strict=True)):
            own = np.empty(len(scores)) if index and out is not None else out
            column = scores[:, min(code, scores.shape[1] - 1)]
            loss = misplaced(column, high, truth.weight, truth.compiled, own)
            part = 1 / len(self._codes) if self._parts is None else self._parts[index]
            total += part * loss
            if own is not None and out is not None:
                share = self._shares[index]
                own -= loss
                own *= np.array([part / (1 - share), part / share]).take(high.view(np.uint8))
                out += own + part * loss if index else part * loss
        return total


class AveragePrecision(_Ranking):
    def scores(self, responses: Responses) -> np.ndarray:
        if self.truth.weight is not None:
            return super().scores(responses)
        positive, scores = self.truth.codes == self.truth.positive_code, []
        for trial in self._best_first(responses):
            found, rest = np.sort(trial.compress(positive)), np.sort(trial.compress(~positive))
            hits = found.searchsorted(found, "right")
            scores.append(np.mean(hits / (hits + rest.searchsorted(found, "right"))))
        return np.array(scores)

    def evaluate(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        trials = self._best_first(responses)
        losses = np.empty(trials.shape)
        return np.array(list(map(self._score, trials, losses))), losses

    def _best_first(self, responses: Responses) -> np.ndarray:
        """(trials, rows): scores that are lowest for the likeliest positive."""
        trials = second_class_scores(responses, self.method)
        if self.truth.positive_code == 1:
            return -trials
        return -responses[PROBA][..., 0] if self.method == PROBA else trials

    def _score(self, best_first: np.ndarray, out: np.ndarray) -> float:
        """One trial's score. A row sways the precision at its own rank and at all those after."""
        order, starts = tied_runs(best_first)
        positive = self.truth.codes[order] == self.truth.positive_code
        weight = np.ones(len(order)) if self.weight is None else self.weight[order]
        found = np.add.reduceat(weight * positive, starts)
        flagged = np.maximum(np.cumsum(np.add.reduceat(weight, starts)), np.finfo(float).tiny)
        precision, total = np.cumsum(found) / flagged, found.sum()
        score = float((found * precision).sum() / total)
        any_row, hit = (np.cumsum((found * p / flagged)[::-1])[::-1] for p in (precision, 1))
        run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        influence = positive * (precision - score + hit)[run] - any_row[run]
        out[order] = 1 - score - influence * (len(order) / total)
        return score


def build(name: str, truth: Truth) -> Metric | None:
    """The metric of that name, or None if it is not here or is not defined on these rows."""
    method = truth.score_method
    if not method or truth.labels is not truth.classes or not truth.has_contrast:
        return None
    if name == "roc_auc" and len(truth.labels) == 2:
        return RocAuc(truth, method)
    if name in ("roc_auc_ovr", "roc_auc_ovr_weighted"):
        return RocAuc(truth, PROBA, weighted=name == "roc_auc_ovr_weighted")
    if name == "average_precision" and truth.positive_code is not None:
        return AveragePrecision(truth, method)
    return None
