"""The differences between two results' importances, and their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.intervals import Spread, adjusted_p_values
from permgl.analysis.verdicts import FALSE_DISCOVERY_RATE
from permgl.metrics import registry
from permgl.metrics.base import Metric, RowMetric
from permgl.study.study import Study
from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted
from permgl.tables import Column

_ROUNDING = 1e-9  # of the largest importance; a smaller difference is the arithmetic's
_MOST_SORTED_STEPS = 32  # changes of the target from row to row, in a table sorted by class
_MOST_COLUMNS = 50  # that are read to tell whether two tables hold the same rows


class Differences(NamedTuple):
    """Arrays over a later result's features, against those of the same names in the first."""

    mean: np.ndarray  # NaN where the first has no such feature
    interval: np.ndarray  # (F, 2); NaN where it cannot be given
    paired: np.ndarray  # bool: whether it was found row by row
    p_values: np.ndarray  # adjusted for the number of differences; NaN where there is no interval

    @property
    def real(self) -> np.ndarray:
        """Return whether each difference is beyond chance, at a false discovery rate of 5%."""
        return self.p_values <= FALSE_DISCOVERY_RATE


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Some results under one metric, and how the later ones differ from the first."""

    names: tuple[str, ...]
    results: tuple[Evaluation, ...]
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


def side_by_side(results: Mapping[str, Evaluation]) -> SideBySide:
    """Compare each of some named results with the first, under a metric that all of them have."""
    names = tuple(results)
    chosen = _under_one_metric(list(results.values()))
    first, *later = chosen
    for name, result in zip(names[1:], later, strict=True):
        if _kind(result) != _kind(first):
            raise PermglError(
                f"{quoted(names[0])} gives the {_kind(first)} and {quoted(name)} the "
                f"{_kind(result)}, which cannot be compared. Give both the same options, or use "
                "Result.rescore."
            )
        if set(result.features).isdisjoint(first.features):
            raise PermglError(f"{quoted(name)} and {quoted(names[0])} have no feature in common.")
    found = [_differences(first, result) for result in later]
    return SideBySide(names, tuple(chosen), _adjusted_together(found))


def _adjusted_together(found: list[Differences]) -> tuple[Differences, ...]:
    """Adjust the p-values of all later results for their total number."""
    adjusted = adjusted_p_values(np.concatenate([each.p_values for each in found]))
    ends = np.cumsum([len(each.p_values) for each in found])
    parts = np.split(adjusted, ends[:-1])
    return tuple(each._replace(p_values=part) for each, part in zip(found, parts, strict=True))


def _under_one_metric(results: list[Evaluation]) -> list[Evaluation]:
    """Return each result under the first metric that all have, or unchanged if there is none."""
    by_label = []
    for result in results:
        by_label.append({each.metric_label: each.scorer for each in (result, *result.others)})
    for label in by_label[0]:
        if all(label in scorers for scorers in by_label):
            pairs = zip(results, by_label, strict=True)
            return [r.ask(metric=(scorers[label],), by=(), worst_rows=0) for r, scorers in pairs]
    return results


def _kind(result: Evaluation) -> str:
    """Return words for all that must agree between results for their importances to be alike."""
    words = result.measure
    if result.conditional:
        words = f"conditional {words}"
    if result.metric_label in ("F1", "precision", "recall", "Jaccard", "average precision"):
        words += f" for the class {quoted(result.positive)}"
    return words


def _differences(first: Evaluation, later: Evaluation) -> Differences:
    """Return how each importance of a later result differs from the first's.

    It is paired where both studies have the same rows and shuffles, and otherwise independent. The
    p-values are not yet adjusted.
    """
    count = len(later.features)
    means = np.full(count, np.nan)
    intervals = np.full((count, 2), np.nan)
    paired = np.zeros(count, bool)
    p_values = np.full(count, np.nan)
    places = {name: place for place, name in enumerate(first.features)}
    pair = _Pair.of(first, later)
    before = first.mean
    after = later.mean
    rounding = _ROUNDING * max(np.abs(before).max(), np.abs(after).max())
    for index, name in enumerate(later.features):
        place = places.get(name)
        if place is None:
            continue
        mean = after[index] - before[place]
        if abs(mean) <= rounding:
            mean = 0.0
        spread = pair.spread(place, index) if pair else None
        if spread is not None:
            below, above = spread.reach()
            p_values[index] = spread.p_value(mean)
        else:
            # Each end takes the reach of one result, and the opposite reach of the other.
            below, above = np.hypot(later.reach[index], first.reach[place, ::-1])
            p_values[index] = _independent_p_value(mean, below, above)
        means[index] = mean
        intervals[index] = mean - below, mean + above
        paired[index] = spread is not None
    return Differences(means, intervals, paired, p_values)


def _independent_p_value(mean: float, below: float, above: float) -> float:
    """Return the p-value of a difference from how far its 95% interval reaches, or NaN.

    The longer side counts, since a sample's own skew is too noisy to make a test stricter or laxer.
    """
    from scipy.special import ndtr, ndtri

    error = np.maximum(below, above) / ndtri(0.975)
    if error == 0:
        return 1.0
    return float(2 * ndtr(-abs(mean) / error))


class _Pair:
    """Two studies, cut down to the rows whose predictions both have kept."""

    def __init__(
        self, studies: list[Study], metrics: list[RowMetric], ratio: bool, rows: int
    ) -> None:
        self._studies, self._rows = studies, rows
        self._bounded = metrics[0].bounded
        self._changes = [RowChanges(s, m, ratio) for s, m in zip(studies, metrics, strict=True)]

    @classmethod
    def of(cls, first: Evaluation, later: Evaluation) -> "_Pair | None":
        """Pair the studies of two results, or return None unless they are of the same rows."""
        one = first.study
        other = later.study
        if not (isinstance(one, Study) and isinstance(other, Study)):
            return None
        if (first.rows, one.scored, first.repeats) != (later.rows, other.scored, later.repeats):
            return None
        ours = one.rows.ids(one.recipients)
        theirs = other.rows.ids(other.recipients)
        studies = [one, other]
        if not np.array_equal(ours, theirs):  # the smaller sample lies within the larger one
            weight = min(studies, key=lambda study: len(study.recipients)).sample_weight
            one = one.take(np.flatnonzero(np.isin(ours, theirs)))
            other = other.take(np.flatnonzero(np.isin(theirs, ours)))
            if {len(one.recipients), len(other.recipients)} != {min(len(ours), len(theirs))}:
                return None
            studies = [replace(study, sample_weight=weight) for study in (one, other)]
        if not _same_rows(*studies):
            return None
        metrics = [_metric(studies[0], first.scorer), _metric(studies[1], later.scorer)]
        paired = [metric for metric in metrics if isinstance(metric, RowMetric)]
        return cls(studies, paired, first.ratio, later.rows) if len(paired) == 2 else None

    def spread(self, place: int, index: int) -> Spread | None:
        """Return the distribution of a feature's difference, or None if its shuffles differ.

        `place` and `index` are its positions in the first study and in the later one.
        """
        first, later = self._studies
        donors = first.swaps.donors_of(place), later.swaps.donors_of(index)
        if not np.array_equal(first.rows.ids(donors[0]), later.rows.ids(donors[1])):
            return None
        changes = self._changes[1].of(index).minus(self._changes[0].of(place))
        # Rows that depend on each other do so for both results, even if only one run knew of it.
        side = int(later.rows.units is not None or first.rows.units is None)
        spread = changes.spread(self._studies[side].design, donors[side], self._bounded)
        variance = max(first.allowances[place].variance, later.allowances[index].variance)
        return spread.widened(variance * len(later.recipients) / self._rows)


def _metric(study: Study, wanted: Any) -> Metric:
    """Return the metric of a scorer on a study's kept rows, as a mean over its folds if any."""
    truth = study.truth
    by_fold = registry.over_folds(wanted, truth, study.folds) if study.folds else None
    return by_fold or registry.build(wanted, truth)


def _same_rows(one: Study, other: Study) -> bool:
    """Whether two studies of as many rows hold the same ones, maybe under other columns.

    Their targets tell, unless there are none or the rows are sorted by them. A column must then.
    """
    if one.rows.labelled:
        y = one.truth.y
        if not np.array_equal(y, other.truth.y):
            return False
        steps = np.count_nonzero((y[1:] != y[:-1]).reshape(len(y) - 1, -1).any(axis=1))
        if steps > min(_MOST_SORTED_STEPS, len(y) // 4):
            return True
    shared = set(other.rows.table.names)
    names = [name for name in one.rows.table.names if name in shared]
    for name in names[:_MOST_COLUMNS]:
        values, theirs = (Column.of(study.column(name)).values for study in (one, other))
        if np.array_equal(values, theirs, equal_nan=True) and len(np.unique(values)) > 1:
            return True
    return False
