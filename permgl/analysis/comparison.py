"""The differences between two results' importances, and their intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.analysis.binning import Column
from permgl.analysis.changes import RowChanges
from permgl.analysis.importances import Importances
from permgl.analysis.study import Study
from permgl.analysis.verdicts import UNCHANGED
from permgl.metrics import registry
from permgl.metrics.base import Metric, RowMetric

_ROUNDING = 1e-9  # of the largest importance; a smaller difference is the arithmetic's
_MOST_SORTED_STEPS = 32  # changes of the target from row to row, in a table sorted by class
_MOST_COLUMNS = 50  # that are read to tell whether two tables hold the same rows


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
    count = len(later.features)
    found = Differences(np.full(count, np.nan), np.full((count, 2), np.nan), np.zeros(count, bool))
    places = {name: place for place, name in enumerate(first.features)}
    pair = _Pair.of(*studies, first.ratio, later.rows) if first.rows == later.rows else None
    before, after = first.mean, later.mean
    rounding = _ROUNDING * max(np.abs(before).max(), np.abs(after).max())
    for index, name in enumerate(later.features):
        if (place := places.get(name)) is None:
            continue
        found.mean[index] = after[index] - before[place]
        reach = pair.reach(place, index) if pair else None
        found.paired[index] = reach is not None
        if reach is None:
            # Each end takes the reach of one result, and the opposite reach of the other.
            reach = np.hypot(_reach(later, index), _reach(first, place)[::-1])
        if abs(found.mean[index]) <= rounding:
            found.mean[index] = 0
        found.interval[index] = found.mean[index] + np.multiply(reach, (-1, 1))
    return found


def _reach(result: Importances, feature: int) -> np.ndarray:
    """How far a feature's interval reaches below its importance, and above it."""
    if result.withheld[feature : feature + 1] == (UNCHANGED,):
        return np.zeros(2)
    return np.abs(result.interval[feature] - result.mean[feature])


class _Pair:
    """Two studies, cut down to the rows whose predictions both have kept."""

    def __init__(
        self, studies: list[Study], metrics: list[RowMetric], ratio: bool, rows: int
    ) -> None:
        self._studies, self._rows = studies, rows
        self._bounded = metrics[0].bounded
        self._changes = [RowChanges(s, m, ratio) for s, m in zip(studies, metrics, strict=True)]

    @classmethod
    def of(cls, one: Study | None, other: Study | None, ratio: bool, rows: int) -> "_Pair | None":
        """None unless the studies are of the same rows. Each result is from so many `rows`."""
        if not (one and other) or (one.scored, one.repeats) != (other.scored, other.repeats):
            return None
        ours, theirs = (study.problem.ids(study.rows) for study in (one, other))
        if np.array_equal(ours, theirs):
            studies = [one, other]
        else:  # the smaller sample lies within the larger one
            studies = [one.take(np.flatnonzero(np.isin(ours, theirs)))]
            studies.append(other.take(np.flatnonzero(np.isin(theirs, ours))))
        kept = {len(study.rows) for study in studies}
        if kept != {min(len(ours), len(theirs))} or not _same_rows(*studies):
            return None
        metrics = [metric for metric in map(_metric, studies) if isinstance(metric, RowMetric)]
        return cls(studies, metrics, ratio, rows) if len(metrics) == 2 else None

    def reach(self, place: int, index: int) -> tuple[float, float] | None:
        """For a feature's positions in the two studies; None if its shuffles differ."""
        first, later = self._studies
        donors = first.donors[place], later.donors[index]
        if not np.array_equal(first.problem.ids(donors[0]), later.problem.ids(donors[1])):
            return None
        changes = self._changes[1].of(index).minus(self._changes[0].of(place))
        # Rows that depend on each other do so for both results, even if only one run knew of it.
        side = int(later.problem.units is not None or first.problem.units is None)
        spread = changes.spread(self._studies[side].design, donors[side], self._bounded)
        if spread.error and spread.rests_on_few:
            return np.nan, np.nan
        variance = max(first.allowances[place].variance, later.allowances[index].variance)
        below, above = np.multiply(spread.reach(), np.sqrt(variance * len(later.rows) / self._rows))
        return below, above


def _metric(study: Study) -> Metric:
    wanted, truth = study.metric[0], study.truth
    by_fold = registry.over_folds(wanted, truth, study.folds) if study.folds else None
    return by_fold or registry.build(wanted, truth)


def _same_rows(one: Study, other: Study) -> bool:
    """Whether two studies of as many rows hold the same ones, maybe under other columns.

    Their targets tell, unless there are none or the rows are sorted by them. A column must then.
    """
    if one.problem.labelled:
        y = one.truth.y
        if not np.array_equal(y, other.truth.y):
            return False
        steps = np.count_nonzero((y[1:] != y[:-1]).reshape(len(y) - 1, -1).any(axis=1))
        if steps > min(_MOST_SORTED_STEPS, len(y) // 4):
            return True
    shared = set(other.problem.table.names)
    names = [name for name in one.problem.table.names if name in shared]
    for name in names[:_MOST_COLUMNS]:
        values, theirs = (Column.of(study.column(name)).values for study in (one, other))
        if np.array_equal(values, theirs, equal_nan=True) and len(np.unique(values)) > 1:
            return True
    return False
