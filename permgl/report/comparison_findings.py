"""Writes the sentences that say how a later result differs from the first in a comparison, and why.

The score comes first, then a new bias, the columns that shifted and the suspects among them. What
the model relies on differently comes last, since any of the others can cause that.
"""

from typing import Any

import numpy as np

from permgl.analysis.comparison import SideBySide
from permgl.analysis.score_change import overall_of
from permgl.analysis.shifts import Shift
from permgl.analysis.suspects import Suspect
from permgl.report.performance import prediction_name
from permgl.support.errors import printable
from permgl.support.text.numbers import apart, cell, short
from permgl.support.text.phrases import listed, listing, name_and_sign

_MOST_SHIFTS = 4  # that get a sentence of their own
_MOST_CHANGES = 3
_NARROWER = 0.8  # of its old variance, below which a column varies less


def findings_by_result(comparison: SideBySide) -> dict[str, list[str]]:
    """Map the name of each result after the first to sentences on how it differs from the first."""
    found = {}
    for position, name in enumerate(comparison.names[1:], 1):
        found[name] = list(map(printable, _Findings(comparison, position).sentences()))
    return found


class _Findings:
    """Writes the sentences on how the result at `position` in a comparison differs from the
    first.
    """

    def __init__(self, comparison: SideBySide, position: int) -> None:
        self._old = comparison.names[0]
        self._new = comparison.names[position]
        self._first = comparison.results[0]
        self._later = comparison.results[position]
        self._differences = comparison.differences[position - 1]
        self._contrast = comparison.contrasts[position - 1]
        self._shifts: dict[str, Shift] = {}
        if self._contrast.shifts is not None:
            self._shifts = dict(zip(self._later.features, self._contrast.shifts, strict=True))

    def sentences(self) -> list[str]:
        """Return all sentences on how the later result differs from the first: in score, in bias,
        in its columns' values, in the likely causes of a worse score, and in importances.
        """
        return [
            *self._contrast.mismatches,
            *self._score(),
            *self._bias(),
            *self._columns(),
            *self._causes(),
            *self._reliance(),
            *self._own_features(),
        ]

    def _score(self) -> list[str]:
        """Return a list with a sentence on how the score changed between the two results, and
        whether that is beyond chance. It is empty if there were no true values.
        """
        if not self._first.labelled:
            return []
        change = self._contrast.score
        label, sign = name_and_sign(self._first.metric_label)
        label = label[0].upper() + label[1:]
        before, after = apart(sign * self._first.baseline, sign * self._later.baseline)
        if change.difference == 0:
            return [f"{label} is {before} in both {self._old} and {self._new}."]
        both = f"{label} is {before} in {self._old} and {after} in {self._new}"
        if np.isnan(change.low):
            return [f"{both}. That difference has no confidence interval, so it was not tested."]

        difference = sign * change.difference
        low, high = sorted((sign * change.low, sign * change.high))
        like = max(abs(low), abs(high))
        size = f"{short(difference, like)} (95% interval {short(low, like)} to {short(high, like)}"
        size += ", paired row by row)" if change.paired else ")"
        if not (change.fell or change.rose):
            return [f"{both}. The difference of {size} may be chance."]
        verb = "rose" if difference > 0 else "fell"
        sentence = (
            f"{label} {verb} from {before} in {self._old} to {after} in {self._new}. The "
            f"difference of {size} is beyond chance"
        )
        if self._first.folds is None and self._later.folds is None:
            return [f"{sentence}."]
        return [
            f"{sentence} for the models fitted in these folds. The interval leaves out the "
            "variation from refitting, so models fitted on other rows may not differ."
        ]

    def _bias(self) -> list[str]:
        """Return a list with one text on how far the model over- or under-predicts on average in
        the later result, and how much of the change in score that explains. Return [] unless there
        is such a bias and it is new.
        """
        change = self._contrast.score
        if not change.new_bias:
            return []
        before = overall_of(self._first)
        after = overall_of(self._later)
        predicted, actual = apart(after.mean_prediction, after.mean_target)
        like = max(abs(before.mean_prediction), abs(before.mean_target), abs(after.bias))
        old_predicted = short(before.mean_prediction, like)
        old_actual = short(before.mean_target, like)
        is_rate = self._later.positive is not None
        sentence = (
            f"In {self._new} the model {'over' if after.bias > 0 else 'under'}-predicts by "
            f"{short(abs(after.bias))}: the mean {prediction_name(self._later)} is {predicted}, "
            f"and the actual {'rate' if is_rate else 'mean'} is {actual}. In {self._old} they were "
            f"{old_predicted} and {old_actual}."
        )
        if change.from_bias >= 0.95:
            sentence += " This new bias explains about all of the change in score."
        elif change.from_bias >= 0.05:
            sentence += f" This new bias explains {change.from_bias:.0%} of the change in score."
        elif not np.isnan(change.from_bias):
            sentence += " This new bias explains little or none of the change in score."
        return [sentence]

    def _columns(self) -> list[str]:
        """Return sentences on the columns whose values differ between the two results' tables:
        those that shifted, left their old range, or gained missing values or categories.
        """
        contrast = self._contrast
        if contrast.shifts is None:
            return [
                "Shifts and suspects were not looked for, as JSON, pickles and selections hold no "
                "rows. A .permgl file does."
            ]
        notable = [name for name, shift in self._shifts.items() if shift.is_notable]
        suspects = contrast.suspects

        def severity(name: str) -> tuple[bool, bool, float]:
            return name in suspects, self._shifts[name].is_abnormal, self._shifts[name].size

        notable.sort(key=severity, reverse=True)
        sentences = [_shift_in_words(name, self._shifts[name]) for name in notable[:_MOST_SHIFTS]]
        if len(notable) > _MOST_SHIFTS:
            sentences.append(f"Also shifted: {listed(notable[_MOST_SHIFTS:])}.")
        if self._has_same_values():
            sentences.append("The columns that both share hold the same values, row by row.")
        elif not notable:
            sentences.append("No column's distribution has clearly shifted.")
        if contrast.sampled:
            sentences.append("The columns were compared on random samples of the rows.")
        return sentences

    def _has_same_values(self) -> bool:
        """Return whether the two results' tables hold the same values, row by row, in every column
        that could be compared.
        """
        compared = [shift for shift in self._shifts.values() if not np.isnan(shift.size)]
        return bool(compared) and all(shift.rewritten == 0 for shift in compared)

    def _causes(self) -> list[str]:
        """Return sentences that name the columns which may have made the later result's score
        worse, or say that none explains it. Return [] if no cause was looked for.
        """
        contrast = self._contrast
        diagnosis = contrast.diagnosis
        if diagnosis is None:
            if contrast.score.fell and contrast.shifts is not None and self._first.conditional:
                return ["Suspects are not looked for under conditional shuffles."]
            return []
        if diagnosis.suspects:
            sentences = []
            for rank, suspect in enumerate(diagnosis.suspects[:_MOST_SHIFTS]):
                sentences.append(self._suspect(suspect, is_first=rank == 0))
            return sentences

        sentence = "No fault in a column explains the worse score."
        before, after = apart(*diagnosis.errors)
        is_regression = self._first.metric_label == "R²"
        if self._has_same_values() and contrast.score.paired:
            sentence += " The rows are the same, so the difference lies in the model."
        elif diagnosis.mix:
            sentence += (
                f" The shift in {diagnosis.mix} does: it brought more rows of a kind that the "
                f"model already predicted less well in {self._old}."
            )
        elif is_regression and not diagnosis.errors_grew and diagnosis.varies_less:
            sentence += (
                f" The typical error (root mean square) is {after}, against {before} in "
                f"{self._old}. R² is lower because the outcome varies less."
            )
        else:
            sentence += (
                " The outcome may depend on the columns differently now, or be noisier, or these "
                "rows may be harder to predict."
            )
        return [sentence]

    def _suspect(self, suspect: Suspect, is_first: bool) -> str:
        """Return a sentence that names the feature of `suspect` as a likely cause of the later
        result's worse score, and says why. `is_first` marks the likeliest of such features.
        """
        shift = self._shifts[suspect.feature]
        if shift.is_notable:
            sign = "its values have changed"
        elif self._contrast.score.paired and shift.rewritten > 0:
            sign = f"its value has changed in {shift.rewritten:.0%} of the same rows"
        elif suspect.unlinked:
            sign = (
                "its values look normal but no longer go with the other columns, as after a wrong "
                "join"
            )
        else:
            sign = (
                "its values look normal but no longer tell the outcome, as after a wrong join, "
                "a flipped sign, or a real change in how the outcome depends on it"
            )
        amount = "most" if is_first and suspect.share >= 0.6 else "part"
        subject = "The first suspect" if is_first else "Another suspect"
        return (
            f"{subject} is {suspect.feature}: the model relies on it, and {sign}. A fault in it "
            f"would explain {amount} of the worse score."
        )

    def _reliance(self) -> list[str]:
        """Return sentences on which features' importances differ beyond chance between the two
        results, and which differences could not be tested.
        """
        found = self._differences
        features = self._later.features
        largest_first = np.argsort(-np.abs(found.mean), kind="stable")
        shared = ~np.isnan(found.mean)
        untested = shared & np.isnan(found.interval).any(axis=1)
        if untested[shared].all():
            return ["No difference in importance has a confidence interval, so none was tested."]

        real = largest_first[found.real[largest_first]].tolist()
        sentences = [self._change_in_words(index) for index in real[:_MOST_CHANGES]]
        if len(real) > _MOST_CHANGES:
            names = listed([features[index] for index in real[_MOST_CHANGES:]])
            sentences.append(f"The importance also differs for {names}.")
        if not real:
            sentences.append(f"No importance clearly differs between {self._old} and {self._new}.")
        if untested.any():
            names = listed([features[index] for index in largest_first[untested[largest_first]]])
            sentences.append(f"Not tested, as they have no confidence interval: {names}.")
        return sentences

    def _change_in_words(self, index: int) -> str:
        """Return a sentence saying that the later result's feature at position `index` matters
        more, or less, than in the first result, with both importances.
        """
        name = self._later.features[index]
        now = float(self._later.mean[index])
        difference = float(self._differences.mean[index])
        after, before = apart(now, now - difference)
        figures = f"in {self._new}: {after}, against {before} in {self._old}"
        if difference > 0:
            return f"{name} matters more {figures}."
        shift = self._shifts.get(name, Shift())
        was = now - difference - self._later.null
        fall = -difference / was if was > 0 else np.inf
        is_narrower = shift.moved and shift.variance_ratio < min(_NARROWER, 1 - min(fall, 1) / 2)
        if not is_narrower or name in self._contrast.suspects:
            return f"{name} matters less {figures}."
        sentence = f"{name} has a lower importance {figures}. That goes with its varying less there"
        if shift.kind != "category":
            sentence += f" ({shift.variance_ratio**0.5:.0%} of its old standard deviation)"
        return f"{sentence}, so a shuffle changes it less."

    def _own_features(self) -> list[str]:
        """Return a sentence for each of the two compared results that has features which the other
        lacks, naming them.
        """
        sentences = []
        sides = [(self._new, self._later), (self._old, self._first)]
        for (name, result), (other_name, other) in (sides, sides[::-1]):
            theirs = set(other.features)
            ranked = [result.features[index] for index in result.ranking]
            alone = [feature for feature in ranked if feature not in theirs]
            if alone:
                sentences.append(f"{name} has {listed(alone)}, which {other_name} lacks.")
        return sentences


def _digits(before: Any, after: Any) -> int:
    """Return the significant digits with which to write two values of a column: 6 if they are
    floats within 1% of each other, as two years are, and otherwise 4.
    """
    if isinstance(before, float) and abs(after - before) < 0.01 * abs(before):
        return 6
    return 4


def _shift_in_words(feature: str, shift: Shift) -> str:
    """Return a sentence on how the distribution of `feature` changed between two tables, from the
    measurements in `shift`. It quotes no single row's value.
    """
    name = feature if feature == shift.column else f"{shift.column} (in {feature})"
    if not shift.kind:
        return f"{name} holds another kind of values than it did, such as text in place of numbers."
    facts = []
    if shift.stuck > 0.995:
        facts.append("it now has one value throughout")
    elif shift.stuck:
        facts.append(f"{shift.stuck:.0%} of its values are now one and the same")
    if shift.went_missing:
        before, after = shift.missing
        facts.append(f"it is missing in {after:.0%} of the rows, against {before:.0%} before")
    if shift.left_range and shift.kind == "category":
        levels = f" ({listing(shift.new_levels, 3)})" if shift.new_levels else ""
        facts.append(f"{shift.outside:.0%} of the rows have a new level{levels}")
    elif shift.left_range:
        facts.append(f"{shift.outside:.0%} of the rows are outside its old range")
    if shift.medians is not None and not (shift.stuck or shift.went_missing):
        digits = _digits(*shift.medians)
        before_text, after_text = (cell(median, digits) for median in shift.medians)
        if before_text != after_text:
            facts.append(f"its median went from {before_text} to {after_text}")
    if not facts and shift.commoner is not None:
        level, before, after = shift.commoner
        facts.append(f"{cell(level)} went from {before:.0%} to {after:.0%} of the rows")
    sentence = f"{name} shifted by {shift.size:.2f} on a scale from 0 to 1"
    return f"{sentence}: {', and '.join(facts)}." if facts else f"{sentence}."
