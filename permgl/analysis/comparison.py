"""Compares permutation importance results with a first one, such as an older model's or last
month's: their scores, the distributions of their columns, and their importances.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permgl.analysis.evaluation import Evaluation
from permgl.analysis.intervals import adjusted_p_values
from permgl.analysis.pairing import PairedStudies
from permgl.analysis.score_change import ScoreChange, score_change_of
from permgl.analysis.shifts import Shift, shifts_of
from permgl.analysis.suspects import Diagnosis, can_diagnose, diagnose
from permgl.analysis.verdicts import FALSE_DISCOVERY_RATE
from permgl.study.study import Study
from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted

_ROUNDING = 1e-9  # of the largest importance; a smaller difference is the arithmetic's


class Differences(NamedTuple):
    """For each of F features, its importance in a later result minus that in the first result of a
    comparison, with a 95% interval and a p-value.
    """

    mean: np.ndarray  # NaN where the first has no such feature
    interval: np.ndarray  # (F, 2); NaN where it cannot be given
    paired: np.ndarray  # bool: whether it was found row by row
    p_values: np.ndarray  # adjusted for the number of differences; NaN where there is no interval

    @property
    def real(self) -> np.ndarray:
        """Whether each feature's difference in importance between the two results is statistically
        significant, at a false discovery rate of 5%, as a bool array.
        """
        return self.p_values <= FALSE_DISCOVERY_RATE


class Contrast(NamedTuple):
    """How a later result differs from the first one of a comparison in score, in the distributions
    of its features and in its setup, with the likely cause if the score fell.
    """

    score: ScoreChange
    shifts: tuple[Shift, ...] | None  # of each of its features; None unless both hold their rows
    diagnosis: Diagnosis | None  # None unless the score clearly fell, and the rows can tell why
    mismatches: tuple[str, ...]  # sentences on ways in which the two do not measure the same thing
    sampled: bool  # whether the shifts and the diagnosis come from a sample of the rows

    @property
    def suspects(self) -> list[str]:
        """The names of the features whose broken data would best explain the fall in score,
        likeliest first. It is empty if the score did not fall, or no cause was found.
        """
        if self.diagnosis is None:
            return []
        return [suspect.feature for suspect in self.diagnosis.suspects]


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """A finished comparison of two or more named importance results under one metric. It holds
    them, and how each differs from the first.
    """

    names: tuple[str, ...]
    results: tuple[Evaluation, ...]
    differences: tuple[Differences, ...]  # one fewer
    contrasts: tuple[Contrast, ...]  # one fewer

    @cached_property
    def features(self) -> list[str]:
        """The names of all features in any of the results, in the order for a report: suspected
        causes of a fall in score, then those whose importance changed significantly, then by
        importance.
        """
        gaps: dict[str, float] = {}
        sizes: dict[str, float] = {}
        for result in self.results:
            for name, size in zip(result.features, result.mean.tolist(), strict=True):
                sizes[name] = max(size, sizes.get(name, -np.inf))
        for result, found in zip(self.results[1:], self.differences, strict=True):
            for index in np.flatnonzero(found.real).tolist():
                name = result.features[index]
                gaps[name] = max(abs(found.mean[index]), gaps.get(name, 0.0))
        ranked = sorted(sizes, key=lambda name: (gaps.get(name, 0.0), sizes[name]), reverse=True)
        suspects = [name for contrast in self.contrasts for name in contrast.suspects]
        return list(dict.fromkeys([*suspects, *ranked]))

    def only(self, position: int) -> "SideBySide":
        """Return the comparison cut down to two results: the first, and the one at index
        `position`, which is 1 or more.
        """
        return SideBySide(
            (self.names[0], self.names[position]),
            (self.results[0], self.results[position]),
            (self.differences[position - 1],),
            (self.contrasts[position - 1],),
        )

    @cached_property
    def places(self) -> list[dict[str, int]]:
        """A dict for each of the compared results, from a feature's name to its index in that
        result.
        """
        return [_places(result) for result in self.results]


def side_by_side(results: Mapping[str, Evaluation]) -> SideBySide:
    """Compare each result in {name: result} with the first, in score, importances and column
    distributions, under a metric that all have. Raise `PermglError` if they cannot be compared.
    """
    names = tuple(results)
    chosen = _under_one_metric(list(results.values()))
    first = chosen[0]
    for name, result in zip(names[1:], chosen[1:], strict=True):
        _require_alike((names[0], name), first, result)
    differences = []
    contrasts = []
    for name, result in zip(names[1:], chosen[1:], strict=True):
        pair = PairedStudies.of(first, result)
        differences.append(_differences(first, result, pair))
        contrasts.append(_contrast((names[0], name), first, result, pair))
    return SideBySide(names, tuple(chosen), _adjusted_together(differences), tuple(contrasts))


def _places(result: Evaluation) -> dict[str, int]:
    """Return {feature name: its index} for one result."""
    return {name: place for place, name in enumerate(result.features)}


def _require_alike(names: Sequence[str], first: Evaluation, later: Evaluation) -> None:
    """Raise `PermglError` if two results' importances measure different things, as under different
    metrics, or if they share no feature. `names` label the two in the message.
    """
    if _kind(later) != _kind(first):
        raise PermglError(
            f"{quoted(names[0])} gives the {_kind(first)} and {quoted(names[1])} the "
            f"{_kind(later)}, which cannot be compared. Give both the same options, or use "
            "Result.rescore."
        )
    if set(later.features).isdisjoint(first.features):
        raise PermglError(f"{quoted(names[1])} and {quoted(names[0])} have no feature in common.")


def _contrast(
    names: Sequence[str], first: Evaluation, later: Evaluation, pair: PairedStudies | None
) -> Contrast:
    """Return how the result `later` differs from `first`: in score, in setup, in its columns'
    distributions if both hold rows and, if the score clearly fell, the likely cause.

    `names` label the two in messages. `pair` matches their rows, or is None if those differ.
    """
    score = score_change_of(first, later, pair)
    mismatches = _mismatches(names, first, later, pair)
    one = first.study
    other = later.study
    if not (isinstance(one, Study) and isinstance(other, Study)):
        return Contrast(score, None, None, mismatches, False)
    shifts = shifts_of(one, other) if pair is None else shifts_of(*pair.studies)
    diagnosis = None
    if score.fell and first.positive == later.positive and can_diagnose(one, other):
        diagnosis = diagnose(first, later, shifts, same_rows=pair is not None)
    return Contrast(score, shifts, diagnosis, mismatches, one.sampled or other.sampled)


def _mismatches(
    names: Sequence[str], first: Evaluation, later: Evaluation, pair: PairedStudies | None
) -> tuple[str, ...]:
    """Return a warning sentence for each way in which two results' setups differ: the target's
    name, the positive class, or the rows' weights.

    `names` label the two results. `pair` matches their rows, or is None if those differ.
    """
    sentences = []
    targets = _target(first), _target(later)
    if all(targets) and targets[0] != targets[1]:
        sentences.append(
            f"The targets differ: {quoted(targets[0])} in {names[0]} and "
            f"{quoted(targets[1])} in {names[1]}. Unless that is only another name, the "
            "two cannot be compared."
        )
    if first.positive != later.positive:
        sentences.append(
            f"The positive classes differ: {quoted(first.positive)} in {names[0]} and "
            f"{quoted(later.positive)} in {names[1]}. Their mean predictions cannot be compared."
        )
    if not (isinstance(first.study, Study) and isinstance(later.study, Study)):
        return tuple(sentences)
    weighted = [study.rows.weight is not None for study in (first.study, later.study)]
    if weighted[0] != weighted[1]:
        sentences.append(
            f"The rows have weights in {names[weighted.index(True)]} but not in "
            f"{names[weighted.index(False)]}. That may itself change the score and importances."
        )
    elif weighted[0] and pair is not None:
        ours, theirs = (np.asarray(study.truth.unit_weight) for study in pair.studies)
        if not np.allclose(ours, theirs):
            sentences.append(
                f"The same rows have other weights in {names[1]} than in {names[0]}, which may "
                "itself change the score and the importances."
            )
    return tuple(sentences)


def _target(result: Evaluation) -> str:
    """Return the name of the target column that a result was scored against, or "" if it is not
    known or was a nameless array.
    """
    name = result.study.target if result.origin is None else result.origin.target
    return "" if name == "y" else name


def _adjusted_together(found: list[Differences]) -> tuple[Differences, ...]:
    """Return the differences in importance, `found`, with their p-values adjusted
    (Benjamini-Hochberg) as one family: over all features of all the results compared with the
    first.
    """
    adjusted = adjusted_p_values(np.concatenate([each.p_values for each in found]))
    ends = np.cumsum([len(each.p_values) for each in found])
    parts = np.split(adjusted, ends[:-1])
    return tuple(each._replace(p_values=part) for each, part in zip(found, parts, strict=True))


def _under_one_metric(results: list[Evaluation]) -> list[Evaluation]:
    """Return each result recomputed under the first metric that all of them were run with, or the
    results unchanged if they share none.
    """
    by_label = []
    for result in results:
        by_label.append({each.metric_label: each.scorer for each in (result, *result.others)})
    for label in by_label[0]:
        if all(label in scorers for scorers in by_label):
            chosen = []
            for result, scorers in zip(results, by_label, strict=True):
                chosen.append(result.ask(metric=(scorers[label],), by=(), worst_rows=0))
            return chosen
    return results


def _kind(result: Evaluation) -> str:
    """Return words for what a result's importances measure, such as "conditional drop in R²". Two
    results can be compared only if these are equal.
    """
    words = result.measure
    if result.conditional:
        words = f"conditional {words}"
    if result.metric_label in ("F1", "precision", "recall", "Jaccard", "average precision"):
        words += f" for the class {quoted(result.positive)}"
    return words


def _differences(first: Evaluation, later: Evaluation, pair: PairedStudies | None) -> Differences:
    """Return each feature's importance in the result `later` minus that in `first`, with its 95%
    interval and an unadjusted p-value.

    `pair` matches the two results' rows, or is None if those differ. A difference is paired row by
    row where the shuffles match too, and otherwise treats the two as independent samples.
    """
    count = len(later.features)
    means = np.full(count, np.nan)
    intervals = np.full((count, 2), np.nan)
    paired = np.zeros(count, bool)
    p_values = np.full(count, np.nan)
    places = _places(first)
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
    """Return the two-sided p-value for a true difference of zero, given the estimate `mean` and a
    95% interval from `mean - below` to `mean + above`. It is NaN without an interval.

    The estimate is taken as normal, with the standard error that the interval's longer side
    implies.
    """
    from scipy.special import ndtr, ndtri

    error = np.maximum(below, above) / ndtri(0.975)
    if error == 0:
        return 1.0
    return float(2 * ndtr(-abs(mean) / error))
