"""Searches for the fewest features whose cross-validated score is close to the best.

Each round refits on a set of features, ranks them by their permutation importance and drops the
weakest. Once the score has clearly fallen, the search goes back to the smallest set that was good
enough, and tries sizes between that and the next.

An importance is discounted by the share of the feature that a stronger one predicts. So the weaker
of two twins goes early, and the stronger one stays and takes over its importance.

The folds that rank the features also score the next set, and so flatter it: they drop whatever
happened to do badly on their own rows. To measure that, each fold compares what was dropped with
what the other folds alone would have dropped. The gap adds up over the rounds, and is taken off.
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
_TWIN_SHARE = 0.05  # of a column, up to which what a stronger one leaves unexplained makes a twin
_LOST_SHARE = 0.5  # of an independent feature's importance, that a refit without it loses
_MOST_COMPARED = 1000  # leading columns, among which twins are looked for


class Round(NamedTuple):
    """A set of features, with the cross-validated score of the models that were fitted on it."""

    features: tuple[int, ...]  # ascending positions among all features
    measured: float  # the mean score over the folds
    importance: np.ndarray  # (features, folds), under the metric of that score
    strength: np.ndarray  # (features, folds): the discounted importance that ranks them
    own_share: np.ndarray  # (features,): as `own_shares` gives it
    flattery: float = 0.0  # by how much `measured` is too high, as these folds chose the features

    @property
    def score(self) -> float:
        """The score that is to be expected on new rows."""
        return self.measured - self.flattery


Run = Callable[[tuple[int, ...]], Round]  # fits, scores and ranks a set of features


def eliminate(first: Round, run: Run, tolerance: float) -> Round:
    """Return the smallest round found whose score is within `tolerance` of the best round's.

    `first` is the round with all the features.
    """
    rounds = [first]
    while len(rounds[-1].features) > 1 and not _has_fallen(rounds, tolerance):
        rounds.append(_narrowed(rounds[-1], _next_size(rounds[-1]), run))
    for _ in range(_MOST_REFINEMENTS):
        enough = _smallest_enough(rounds, tolerance)
        size = len(enough.features)
        smaller = [len(each.features) for each in rounds if len(each.features) < size]
        too_few = max(smaller, default=0)
        if size - too_few <= max(1, _CLOSE_ENOUGH * size):
            break
        rounds.append(_narrowed(enough, (size + too_few) // 2, run))
    enough = _smallest_enough(rounds, tolerance)
    lone = _without_twins(enough, run)
    if lone.score >= max(first.score, enough.score) - tolerance:
        return lone
    return enough


def most_rounds(features: int) -> int:
    """Return about how many rounds of refitting the search can take, starting from so many
    features.
    """
    return math.ceil(math.log(features, 1 / _KEPT_SHARE)) + 1


def _narrowed(last: Round, size: int, run: Run) -> Round:
    """Refit on the `size` most important features of the `last` round, and return the new round."""
    order = _strongest_first(last.strength.sum(axis=1))
    features = tuple(sorted(last.features[place] for place in order[:size]))
    return run(features)._replace(flattery=last.flattery + _flattery(last, size))


def _without_twins(last: Round, run: Run) -> Round:
    """Refit without each feature that more important ones predict almost fully, and return the
    new round. If there is no such feature, return `last`.
    """
    features = tuple(np.array(last.features)[last.own_share > _TWIN_SHARE].tolist())
    if features == last.features:
        return last
    return run(features)._replace(flattery=last.flattery)


def _flattery(last: Round, size: int) -> float:
    """Estimate how much the cross-validated score of the best `size` features of `last` is too
    high, because the same folds were used to choose them.
    """
    folds = last.strength.shape[1]
    if folds < 2 or last.importance.shape[1] != folds:
        return 0.0
    total = last.strength.sum(axis=1)
    # A refit replaces a twin, and so loses none of its importance.
    at_stake = np.where(last.own_share[:, None] > _TWIN_SHARE, last.importance, 0)
    gaps = []
    for importance, strength in zip(at_stake.T, last.strength.T, strict=True):
        dropped_by_all = _strongest_first(total)[size:]
        dropped_by_others = _strongest_first(total - strength)[size:]
        gaps.append(importance[dropped_by_others].sum() - importance[dropped_by_all].sum())
    return max(0.0, _LOST_SHARE * float(np.mean(gaps)))


def _strongest_first(strength: np.ndarray) -> np.ndarray:
    return np.argsort(-strength, kind="stable")


def _next_size(last: Round) -> int:
    """Return how many features the next round keeps, which is fewer if many are of no use."""
    size = len(last.features)
    useful = np.count_nonzero(last.strength.sum(axis=1) > 0)
    wanted = np.clip(useful, _LEAST_KEPT_SHARE * size, _KEPT_SHARE * size)
    return max(1, min(size - 1, round(float(wanted))))


def _has_fallen(rounds: Sequence[Round], tolerance: float) -> bool:
    """Decide whether the last score is so far below the best that no smaller set will do."""
    best = max(each.score for each in rounds)
    return rounds[-1].score < best - _CLEAR_FALL * tolerance


def _smallest_enough(rounds: Sequence[Round], tolerance: float) -> Round:
    """Return the round with the fewest features among those within `tolerance` of the best."""
    best = max(each.score for each in rounds)
    enough = [each for each in rounds if each.score >= best - tolerance]
    return min(enough, key=lambda each: len(each.features))


def own_shares(importance: np.ndarray, features: Sequence[Feature], table: Table) -> np.ndarray:
    """Return for each feature the share of its column that no more important column predicts.

    That is 1 for a group of columns, and for a column that is of no use.
    """
    shares = np.ones(len(features))
    order = _strongest_first(importance)
    singles = [j for j in order if importance[j] > 0 and len(features[j].columns) == 1]
    singles = singles[:_MOST_COMPARED]
    if len(singles) < 2:
        return shares
    associations = Associations.of(table.select([features[j].columns[0] for j in singles]))
    places = np.arange(len(associations.columns))
    if len(places) < 2:
        return shares
    shared = np.tril(associations.between(places, places), -1).max(axis=1)
    shares[np.array(singles)[associations.columns]] = np.maximum(1 - shared, _LEAST_OWN_SHARE)
    return shares
