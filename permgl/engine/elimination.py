"""Searches for the fewest features whose cross-validated score is close to the best.

Each round refits on a set of features, ranks them by their permutation importance and drops the
weakest. Once the score has clearly fallen, the search goes back to the smallest set that was good
enough, and tries sizes between that and the next.

An importance is discounted by the share of the feature that a stronger one predicts. So the weaker
of two twins goes early, and the stronger one stays and takes over its importance.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from permgl.data.association import Associations
from permgl.engine.features import Feature
from permgl.tables import Table

_KEPT_SHARE = 0.6  # of the features, from one round to the next
_LEAST_KEPT_SHARE = 0.3  # where most features are of no use
_CLEAR_FALL = 4  # tolerances below the best score, from which no smaller set is tried
_MOST_REFINEMENTS = 3
_CLOSE_ENOUGH = 0.15  # the share of the features, within which sizes are not told apart
_LEAST_OWN_SHARE = 0.01  # of its importance, that even an exact twin keeps
_MOST_COMPARED = 1000  # leading columns, among which twins are looked for


class Round(NamedTuple):
    """A set of features, with the cross-validated score of the models that were fitted on it."""

    features: tuple[int, ...]  # ascending positions among all features
    fold_scores: np.ndarray  # (folds,)
    strength: np.ndarray  # of each of `features`: its discounted importance

    @property
    def score(self) -> float:
        """The mean score over the folds."""
        return float(self.fold_scores.mean())

    def strongest(self, count: int) -> tuple[int, ...]:
        """Return the positions of so many of the strongest features, in ascending order."""
        order = np.argsort(-self.strength, kind="stable")
        return tuple(sorted(self.features[place] for place in order[:count]))


def eliminate(first: Round, run: Callable[[tuple[int, ...]], Round], tolerance: float) -> Round:
    """Return the smallest round found whose score is within `tolerance` of the best round's.

    `first` has all the features, and `run` fits, scores and ranks any others.
    """
    rounds = [first]
    while len(rounds[-1].features) > 1 and not _has_fallen(rounds, tolerance):
        rounds.append(run(rounds[-1].strongest(_next_size(rounds[-1]))))
    for _ in range(_MOST_REFINEMENTS):
        enough = _smallest_enough(rounds, tolerance)
        size = len(enough.features)
        smaller = [len(each.features) for each in rounds if len(each.features) < size]
        too_few = max(smaller, default=0)
        if size - too_few <= max(1, _CLOSE_ENOUGH * size):
            break
        rounds.append(run(enough.strongest((size + too_few) // 2)))
    return _smallest_enough(rounds, tolerance)


def most_rounds(features: int) -> int:
    """Return about how many rounds the search can take from a set of so many features on."""
    return math.ceil(math.log(features, 1 / _KEPT_SHARE)) + 1


def _next_size(last: Round) -> int:
    """Return how many features the next round keeps, which is fewer if many are of no use."""
    size = len(last.features)
    useful = np.count_nonzero(last.strength > 0)
    wanted = np.clip(useful, _LEAST_KEPT_SHARE * size, _KEPT_SHARE * size)
    return max(1, min(size - 1, round(float(wanted))))


def _has_fallen(rounds: Sequence[Round], tolerance: float) -> bool:
    """Decide whether the last score is so far below the best that no smaller set will do."""
    best = max(each.score for each in rounds)
    return rounds[-1].score < best - _CLEAR_FALL * tolerance


def _smallest_enough(rounds: Sequence[Round], tolerance: float) -> Round:
    """Return the round with the fewest features among those within `tolerance` of the best.

    The folds that ranked the features flatter a small set. So the standard error of its shortfall
    counts against it, up to half of the tolerance.
    """
    best = max(rounds, key=lambda each: each.score)
    enough = []
    for each in rounds:
        shortfalls = best.fold_scores - each.fold_scores
        margin = tolerance / 2
        if len(shortfalls) > 1:
            margin = min(margin, shortfalls.std(ddof=1) / math.sqrt(len(shortfalls)))
        if shortfalls.mean() + margin <= tolerance:
            enough.append(each)
    return min(enough, key=lambda each: len(each.features))


def discounted(importance: np.ndarray, features: Sequence[Feature], table: Table) -> np.ndarray:
    """Return each importance times the share of its column that no stronger column predicts.

    A group of columns keeps its whole importance, and so does a column that is of no use.
    """
    order = np.argsort(-importance, kind="stable")
    singles = [j for j in order if importance[j] > 0 and len(features[j].columns) == 1]
    singles = singles[:_MOST_COMPARED]
    if len(singles) < 2:
        return importance
    associations = Associations.of(table.select([features[j].columns[0] for j in singles]))
    places = np.arange(len(associations.columns))
    if len(places) < 2:
        return importance
    shared = np.tril(associations.between(places, places), -1).max(axis=1)
    strength = importance.copy()
    strength[np.array(singles)[associations.columns]] *= np.maximum(1 - shared, _LEAST_OWN_SHARE)
    return strength
