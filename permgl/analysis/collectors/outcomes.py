"""Records which rows are predicted wrongly in each shuffle, for the animation's colours."""

from typing import NamedTuple

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.scoring import Scoring
from permgl.models.responses import Responses

# A row's outcome in a trial is 2 * (missed at baseline) + (missed in the trial).
RIGHT, BROKEN, FIXED, STILL_WRONG = range(4)


class Outcomes(NamedTuple):
    """Whether each of m rows is predicted wrongly, unshuffled and in K shuffles of F features."""

    baseline: np.ndarray  # bool (m,)
    trials: np.ndarray  # uint8 (F, K, ceil(m / 8)), packed with bitorder="little"
    counts: np.ndarray  # int64 (F, K, 4): how many of all scored rows have each outcome
    rule: str  # what counts as a miss; empty for a wrong label
    margin: float  # the decision value that the rule cuts at; 0 is the model's own


class MissedRows(Collector):
    """Stores one bit for each row and shuffle: whether the model's prediction was wrong."""

    bytes_per_row = 4

    def __init__(self, scoring: Scoring, features: int, rows: np.ndarray | None = None) -> None:
        """Allocate a bit for each shuffle of each of `features` features and each of the scored
        rows at positions `rows`, or all of them. `scoring` decides what counts as wrong.
        """
        self._scoring = scoring
        self._rows = slice(None) if rows is None else rows
        count = len(scoring.truth.y) if rows is None else len(rows)
        self._trials = np.empty((features, scoring.repeats, -(-count // 8)), np.uint8)
        self._counts = np.empty((features, scoring.repeats, 4), np.int64)
        self.methods = scoring.miss_methods

    def start(self, baseline: Responses) -> None:
        self._misses = self._scoring.misses(baseline)
        self._missed = self._misses.of(baseline)[0]
        self._missed_count = np.count_nonzero(self._missed)

    def add(self, part: None, batch: Batch) -> None:
        for repeat, missed in enumerate(self._misses.of(batch.responses), batch.trials.start):
            self._trials[batch.feature, repeat] = np.packbits(missed[self._rows], bitorder="little")
            still_wrong = np.count_nonzero(missed & self._missed)
            broken = np.count_nonzero(missed) - still_wrong
            fixed = self._missed_count - still_wrong
            right = len(missed) - broken - fixed - still_wrong
            self._counts[batch.feature, repeat] = right, broken, fixed, still_wrong

    def outcomes(self) -> Outcomes:
        """Return which rows were predicted wrongly before shuffling and in each shuffle, and how
        many each shuffle broke and fixed.
        """
        rule = self._misses
        baseline = self._missed[self._rows]
        return Outcomes(baseline, self._trials, self._counts, rule.rule, rule.margin)
