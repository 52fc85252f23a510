"""Looks up a run's stored shuffles and predictions for the animation, with the rows in the random
order in which they are drawn.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.analysis.collectors.outcomes import Outcomes
from permgl.analysis.evaluation import outcomes_of
from permgl.engine.permutations.plain import Permutations
from permgl.study.study import Study
from permgl.study.swaps import Predictions, Swaps

_COMPILED_ROWS = 1 << 21  # from which shuffling the rows is worth loading numba


@dataclass(frozen=True, eq=False)
class Trace:
    """Looks up, for each drawn row and shuffle, where its value came from and whether it was
    predicted wrongly. The rows are in random order, so any prefix is a fair sample.

    The methods take `shown`: a slice of that order, or positions in it.
    """

    swaps: Swaps
    predictions: Predictions  # of the first shown rows, or all
    outcomes: Outcomes
    order: np.ndarray  # each shown row's position among the swaps' recipients
    rows: np.ndarray  # each shown row's position in the table
    predicted_at: np.ndarray  # the position among the predictions of each row that has any

    @classmethod
    def of(cls, study: Study, scorer: Any) -> "Trace":
        """Return the lookup for the shuffles stored in the finished run `study`. The metric
        `scorer` decides which rows count as predicted wrongly.
        """
        swaps, predictions, *order = study.cached("playing order", lambda: _in_random_order(study))
        return cls(swaps, predictions, outcomes_of(study, scorer), *order)

    @property
    def columns(self) -> tuple[tuple[int, ...], ...]:
        """Return for each feature the positions of the table's columns that it shuffles."""
        return self.swaps.columns

    def sources(self, trial: tuple[int, int] | None, shown: Any) -> np.ndarray:
        """Return the table row from which each of some rows takes its value in the shuffle `trial`,
        (feature, repeat). With None, that is the row itself. `shown` picks the rows by their place
        in the drawing order.
        """
        if trial is None:
            return self.rows[shown]
        feature, repeat = trial
        return self.swaps.donors_of(feature)[repeat].take(self.order[shown])

    def missed(self, trial: tuple[int, int] | None, shown: Any) -> np.ndarray:
        """Return uint8 1 for each of some rows that is predicted wrongly in the shuffle `trial`,
        (feature, repeat), and 0 for the others. None is no shuffle. `shown` picks the rows by their
        place in the drawing order.
        """
        positions = self.order[shown]
        if trial is None:
            return self.outcomes.baseline.take(positions).view(np.uint8)
        packed = self.outcomes.trials[trial].take(positions >> 3)
        return (packed >> (positions.astype(np.uint8) & 7)) & 1

    def take(self, some: np.ndarray) -> "Trace":
        """Return the same lookup for fewer rows. `some` are ascending places in the drawing
        order.
        """
        predicted_at = self.predicted_at[some[some < len(self.predicted_at)]]
        return replace(
            self, order=self.order[some], rows=self.rows[some], predicted_at=predicted_at
        )


def _in_random_order(study: Study) -> tuple[Swaps, Predictions, np.ndarray, np.ndarray, np.ndarray]:
    """Choose a seeded random order in which to draw the rows that the run `study` animates. Rows
    with stored predictions come first.

    Returns (swaps, predictions, order, rows, predicted_at). The first two are the run's stored
    shuffles and predictions. The i-th row to draw is entry `order[i]` of `swaps.recipients`, row
    `rows[i]` of the table and, if it has predictions, row `predicted_at[i]` of those.
    """
    if study.shown is None:
        study = study.unweighted()
        swaps = study.swaps
        predictions = study.predictions
        predicted = None
    else:
        swaps, predicted, predictions = study.shown

    count = len(swaps.recipients)
    # A stream of its own, so that a row's place in the order says nothing about its donors.
    rng = np.random.RandomState([study.seed, 1])
    order = Permutations(rng, count, 1, compiled=count > _COMPILED_ROWS).wait()[0]
    predicted_at = order
    if predicted is not None and len(predicted) < count:
        # They are a random sample themselves, so the order stays random.
        position = np.full(count, -1, np.int32)
        position[predicted] = np.arange(len(predicted), dtype=np.int32)
        position = position[order]
        is_predicted = position >= 0
        predicted_at = position[is_predicted]
        order = np.concatenate([order[is_predicted], order[~is_predicted]])
    rows = order if count == study.rows.table.rows else swaps.recipients[order]
    return swaps, predictions, order, rows, predicted_at
