"""The differences between two results' importances, and their intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.importances import Importances
from permgl.analysis.study import Study
from permgl.analysis.verdicts import UNCHANGED
from permgl.metrics import registry
from permgl.metrics.base import RowMetric


class Differences(NamedTuple):
    """Arrays over a later result's features, against those of the same names in the first."""

    mean: np.ndarray  # NaN where the first has no such feature
    interval: np.ndarray  # (F, 2); NaN where it cannot be given
    paired: np.ndarray  # bool: whether it was found row by row

    @property
    def real(self) -> np.ndarray:
        """bool: whether the interval leaves out zero."""
        return (self.interval[:, 0] > 0) | (self.interval[:, 1] < 0)


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Some results under one metric, and how the later ones differ from the first."""

    names: tuple[str, ...]
    results: tuple[Importances, ...]
    differences: tuple[Differences, ...]  # one fewer

    @cached_property
    def features(self) -> list[str]:
        """Those of any result: first the ones that really differ, and then the more important."""
        keys: dict[str, tuple[float, float]] = {}
        for result, found in zip(self.results, (None, *self.differences), strict=True):
            gaps = np.where(found.real, np.abs(found.mean), 0) if found else 0 * result.mean
            for name, gap, size in zip(result.features, gaps, result.mean, strict=True):
                known = keys.get(name, (0.0, -np.inf))
                keys[name] = max(known[0], gap), max(known[1], size)
        return sorted(keys, key=keys.__getitem__, reverse=True)


def differences(
    first: Importances, later: Importances, studies: tuple[Study | None, Study | None]
) -> Differences:
    """Paired where both studies have the same rows and shuffles, and otherwise independent."""
    count, places = len(later.features), {name: j for j, name in enumerate(first.features)}
    found = Differences(np.full(count, np.nan), np.full((count, 2), np.nan), np.zeros(count, bool))
    pair = _Pair.of(studies[0], studies[1], first.ratio)
    for index, name in enumerate(later.features):
        if (place := places.get(name)) is None:
            continue
        found.mean[index] = later.mean[index] - first.mean[place]
        reach = pair.reach(place, index) if pair else None
        found.paired[index] = reach is not None
        if reach is None:
            # Each end takes the reach of one result, and the opposite reach of the other.
            reach = np.hypot(_reach(later, index), _reach(first, place)[::-1])
        found.interval[index] = found.mean[index] + np.multiply(reach, (-1, 1))
    return found


def _reach(result: Importances, feature: int) -> np.ndarray:
    """How far a feature's interval reaches below its importance, and above it."""
    if result.withheld[feature : feature + 1] == (UNCHANGED,):
        return np.zeros(2)
    return np.abs(result.interval[feature] - result.mean[feature])


class _Pair:
    """Two studies, cut down to the rows whose predictions both have kept."""

    def __init__(self, studies: list[Study], metrics: list[RowMetric], ratio: bool) -> None:
        self._studies, self._bounded = studies, metrics[0].bounded
        self._changes = [RowChanges(s, m, ratio) for s, m in zip(studies, metrics, strict=True)]

    @classmethod
    def of(cls, one: Study | None, other: Study | None, ratio: bool) -> "_Pair | None":
        if not (one and other) or (one.scored, one.repeats) != (other.scored, other.repeats):
            return None
        _, *places = np.intersect1d(
            _ids(one, one.rows), _ids(other, other.rows), return_indices=True
        )
        if np.array_equal(_ids(one, one.rows), _ids(other, other.rows)):
            places = [np.arange(len(one.rows))] * 2
        if len(places[0]) < min(len(one.rows), len(other.rows)):
            return None
        studies = [one.take(np.sort(places[0])), other.take(np.sort(places[1]))]
        if one.problem.labelled and not np.array_equal(studies[0].truth.y, studies[1].truth.y):
            return None
        metrics = [
            (registry.over_folds(s.metric[0], s.truth, s.folds) if s.folds else None)
            or registry.build(s.metric[0], s.truth)
            for s in studies
        ]
        rows = [metric for metric in metrics if isinstance(metric, RowMetric)]
        return cls(studies, rows, ratio) if len(rows) == 2 else None

    def reach(self, place: int, index: int) -> tuple[float, float] | None:
        """For a feature's positions in the two studies; None if its shuffles differ."""
        first, later = self._studies
        if not np.array_equal(_ids(first, first.donors[place]), _ids(later, later.donors[index])):
            return None
        changes = self._changes[1].of(index).minus(self._changes[0].of(place))
        spread = changes.spread(later.design, later.donors[index], self._bounded)
        if spread.error and spread.rests_on_few:
            return np.nan, np.nan
        variance = max(first.allowances[place].variance, later.allowances[index].variance)
        below, above = np.multiply(
            spread.reach(), np.sqrt(variance * len(later.rows) / later.scored)
        )
        return below, above


def _ids(study: Study, rows: np.ndarray) -> np.ndarray:
    """Positions in a study's table as those in the user's."""
    return rows if study.problem.row_ids is None else study.problem.row_ids[rows]
