"""Searches for the fewest features whose cross-validated score is close to that of any more.

Each round refits on a set of features, ranks them by their permutation importance and drops the
weakest. Once the score has clearly fallen, the search goes back to the smallest set that was good
enough, and tries to drop a few more features of little importance.

A set is good enough if its shortfall from each larger set, plus one standard error over the folds,
is within half the tolerance. The other half is a reserve: the same folds chose the set's features
and score it, so on new rows it loses more than it seems to here.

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
_SPENT_SHARE = 0.5  # of the tolerance, that a set may lose on the folds that chose it
_CLEAR_FALL = 3  # tolerances below the best score, from which no smaller set is tried
_MOST_REFINEMENTS = 3
_LEAST_GAIN = 0.1  # the share of the features that a refinement must drop to be worth its fits
_LEAST_OWN_SHARE = 0.01  # of its importance, that even an exact twin keeps
_TWIN_SHARE = 0.05  # a column is a twin if a stronger one predicts all but this share of it
_MOST_COMPARED = 1000  # leading columns, among which twins are looked for


class Round(NamedTuple):
    """One set of features that a selection tried, with the cross-validated scores of the models
    that were fitted on it, and each feature's importance to those models.
    """

    features: tuple[int, ...]  # ascending positions among all features
    scores: np.ndarray  # (folds,)
    importance: np.ndarray  # (features,), under the metric of those scores
    strength: np.ndarray  # (features,): the discounted importance that ranks them
    own_share: np.ndarray  # (features,): as `own_shares` gives it

    @property
    def score(self) -> float:
        """The mean score over the cross-validation folds."""
        return float(self.scores.mean())


Run = Callable[[tuple[int, ...]], Round]  # fits, scores and ranks a set of features


def eliminate(first: Round, run: Run, tolerance: float) -> Round:
    """Drop the least important features round by round, and return the smallest set found whose
    cross-validated score is within half of `tolerance` of every larger set's. Near copies of other
    features are then dropped too, unless that costs more than `tolerance`.

    `first` is the outcome with all the features. `run` refits on the features at the given
    positions, and returns their scores and importances.
    """
    rounds = [first]
    while len(rounds[-1].features) > 1 and not _has_fallen(rounds, tolerance):
        rounds.append(run(_strongest(rounds[-1], _next_size(rounds[-1]))))
    enough = _smallest_enough(rounds, tolerance)
    for _ in range(_MOST_REFINEMENTS):
        size = _refined_size(enough, rounds, tolerance)
        if size > (1 - _LEAST_GAIN) * len(enough.features):
            break
        rounds.append(run(_strongest(enough, size)))
        enough = _smallest_enough(rounds, tolerance)
    lone = _without_twins(enough, run)
    if lone.score >= max(first.score, enough.score) - tolerance:
        return lone
    return enough


def most_rounds(features: int) -> int:
    """Return about how many rounds of refitting a selection can take, if it starts with this many
    `features`.
    """
    return math.ceil(math.log(features, 1 / _KEPT_SHARE)) + 1


def _strongest(last: Round, size: int) -> tuple[int, ...]:
    """Return the `size` features of the tried set `last` that rank highest, as ascending positions
    among all the features. They rank by importance, discounted for what a stronger feature also
    predicts.
    """
    order = _strongest_first(last.strength)
    return tuple(sorted(last.features[place] for place in order[:size]))


def _strongest_first(strength: np.ndarray) -> np.ndarray:
    return np.argsort(-strength, kind="stable")


def _next_size(last: Round) -> int:
    """Return how many of the features in `last` to keep for the next refit: 60% of them, or as few
    as 30% if many have no positive importance.
    """
    size = len(last.features)
    useful = np.count_nonzero(last.strength > 0)
    wanted = np.clip(useful, _LEAST_KEPT_SHARE * size, _KEPT_SHARE * size)
    return max(1, min(size - 1, round(float(wanted))))


def _refined_size(enough: Round, rounds: Sequence[Round], tolerance: float) -> int:
    """Return how many features to keep in the next refit of a feature selection. `enough` is the
    smallest set so far that scored well enough, and `rounds` holds every set tried.

    The answer is halfway between the size of `enough` and that of the next smaller set. It is
    larger if the features to be dropped would have a total importance above `tolerance`.
    """
    size = len(enough.features)
    smaller = [len(each.features) for each in rounds if len(each.features) < size]
    too_few = max(smaller, default=0)
    halfway = max((size + too_few) // 2, too_few + 1)
    weakest_first = _strongest_first(enough.strength)[::-1]
    at_stake = np.maximum(enough.importance * enough.own_share, 0)[weakest_first]
    negligible = np.count_nonzero(np.cumsum(at_stake) <= tolerance)
    return max(halfway, size - int(negligible))


def _without_twins(last: Round, run: Run) -> Round:
    """Drop from the feature set `last` each near copy of a more important feature, refit on the
    rest by calling `run`, and return the new scores and importances. Without any near copy, return
    `last`.
    """
    features = tuple(np.array(last.features)[last.own_share > _TWIN_SHARE].tolist())
    if features == last.features:
        return last
    return run(features)


def _has_fallen(rounds: Sequence[Round], tolerance: float) -> bool:
    """Decide whether to stop dropping features, because the last of the tried sets in `rounds`
    scored more than three times `tolerance` below the best of them.
    """
    best = max(each.score for each in rounds)
    return rounds[-1].score < best - _CLEAR_FALL * tolerance


def _smallest_enough(rounds: Sequence[Round], tolerance: float) -> Round:
    """Return the smallest set of features in `rounds` whose cross-validated score is within half
    of `tolerance` of every larger set's, even if each gap is taken to be one standard error larger
    than measured. The largest set always qualifies.
    """
    enough = []
    for candidate in rounds:
        larger = [each for each in rounds if len(each.features) > len(candidate.features)]
        gaps = [_upper_estimate(each.scores - candidate.scores) for each in larger]
        if max(gaps, default=0) <= _SPENT_SHARE * tolerance:
            enough.append(candidate)
    return min(enough, key=lambda each: len(each.features))


def _upper_estimate(gaps: np.ndarray) -> float:
    """Return the mean of `gaps`, which has one value for each fold, plus its standard error."""
    if len(gaps) < 2:
        return float(gaps.mean())
    error = gaps.std(ddof=1) / math.sqrt(len(gaps))
    return float(gaps.mean() + error)


def own_shares(importance: np.ndarray, features: Sequence[Feature], table: Table) -> np.ndarray:
    """Return for each feature the share of its column's variation, from 0.01 to 1, that no single
    column of greater `importance` predicts. A near copy of a more important column gets about 0.01.

    A group of columns gets 1, and so does a column whose importance is not positive.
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
