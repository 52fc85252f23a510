"""Finds the columns whose broken data, such as a changed unit or a wrong join, would explain why a
model scores worse in a later run than in a first one.

Everything is measured in squared error, of amounts or of class probabilities, because that splits
into parts. The trials tell a feature's worth: how much the error would rise if the model did
without it. A broken column loses its worth, or does harm, and may also move the mean prediction
away from the mean outcome. The two together are its damage.

A harmless shift changes a column's worth too, and may bring rows that were always harder. So the
first study's rows are reweighted to the column's later distribution, and only what that does not
foresee counts. The constants were chosen with scripts/bench_suspects.py.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from permgl.analysis import scale
from permgl.analysis.binning import Bins
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.performance import Mean, mean_of
from permgl.analysis.shifts import Shift, on_one_scale
from permgl.data.problem import take_values
from permgl.study.study import Study
from permgl.support.parallel.threads import evenly
from permgl.tables import Column

_MOST_CANDIDATES = 20  # of the changed features, and as many again of the unchanged ones
_MOST_TRIAL_ROWS = 1 << 19  # rows times repeats, that are read of each feature
_BINS = 20
_CLEAR = 2.0  # standard errors
_VERY_CLEAR = 2.5  # standard errors, that overrule a doubt whether the error rose at all
_SURE = 3.0  # standard errors, where nothing else speaks against a column
_CLEAR_CORRELATION = 4.0  # standard errors; it is the largest change among many
_LEAST_SHARE = 0.25  # of the rise in error that a suspect must explain
_LEAST_DAMAGE = 0.01  # of the first study's error
_SERIOUS_DAMAGE = 0.25  # of the same, from which a second abnormal column is named too
_ENOUGH = 0.5  # of the rise; once it is explained, only abnormal columns are added
_USUAL_VALUE = 0.6  # the share of the first study's rows that a column's usual value has
_MANY_UNSEEN = 0.12  # the share of unseen values that no other mix of rows is likely to bring
_LEAST_BIASING_SHIFT = 0.1  # a smaller one moves the mean prediction by little more than chance
_LEAST_OVERLAP = 0.2  # of the first study's rows, that must be like the later ones to foresee them
_NARROWER = 0.8  # of its old variance, below which the outcome varies less
_HARM = 0.3  # of its old worth; a feature whose worth is that far below zero does harm
_FLAT = 0.1  # of its old variance, below which a feature's contribution is all but constant


class Suspect(NamedTuple):
    """A feature whose broken data, such as a changed unit, would explain why the score fell between
    two runs.
    """

    feature: str
    share: float  # of the rise in squared error that it explains, from 0 to 1
    unlinked: bool  # whether it no longer goes with the other columns as it did


class Diagnosis(NamedTuple):
    """The likely reasons why a model's score fell between two runs: broken features, a shift
    towards rows that are harder to predict, or a target that varies less.
    """

    suspects: tuple[Suspect, ...] = ()
    mix: str = ""  # a feature whose shift towards harder rows explains the errors, if one does
    errors: tuple[float, float] = (np.nan, np.nan)  # root mean squared, first and later
    errors_grew: bool = True  # False if they are no larger beyond chance
    varies_less: bool = False  # whether the outcome has a lower variance


def can_diagnose(first: Study, later: Study) -> bool:
    """Decide whether two runs hold the rows and predictions needed to explain a fall in score, and
    have the same kind of predictions.
    """
    for study in (first, later):
        if study.conditional or not study.rows.labelled or not scale.has_scale(study):
            return False
        if study.classes is None and study.rows.y.dtype.kind not in "biuf":
            return False
    if scale.scale_methods(first) != scale.scale_methods(later):  # probabilities against labels
        return False
    return scale.outputs_of(first) == scale.outputs_of(later)


def diagnose(
    first: Evaluation, later: Evaluation, shifts: Sequence[Shift], same_rows: bool
) -> Diagnosis:
    """Look for the reasons why the score of the result `later` is below that of `first`.

    `shifts` says how each of the later result's features changed in distribution, and `same_rows`
    whether both scored the same rows.
    """
    before = _Errors(first.study.with_rows("A diagnosis"))
    after = _Errors(later.study.with_rows("A diagnosis"))
    candidates = [_Candidate(before, after, *each) for each in _chosen(first, later, shifts)]
    _mark_unlinked(candidates, before, after)
    _share_out_unforeseen_move(candidates, before, after)
    for candidate in candidates:
        candidate.assess(same_rows)

    plain_rise = _minus(after.loss(), before.loss())
    rise, mix = _rise_beyond_the_mix(candidates, before, after)
    at_fault = _at_fault(candidates, rise, before.loss().value, same_rows)
    suspects = _best_first(at_fault, rise.value)
    if not suspects and before.study.classes is not None:
        suspects = _by_own_metric(first, later, candidates)
    return Diagnosis(
        suspects=suspects,
        mix="" if suspects else mix,
        errors=(before.loss().value ** 0.5, after.loss().value ** 0.5),
        errors_grew=_is_clear(plain_rise) or (same_rows and rise.value > 0),
        varies_less=after.outcome_variance < _NARROWER * before.outcome_variance,
    )


class _Errors:
    """One run's prediction errors on a sample of its rows, as amounts or probabilities, with
    methods for its squared error, its bias, and how much each feature lowers that error.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self._methods = scale.scale_methods(study)
        self._some = evenly(len(study.recipients), _MOST_TRIAL_ROWS // study.swaps.repeats)
        self.rows = study.recipients[self._some]
        truth = study.truth.take(self._some)
        self.weight = np.ones(len(self.rows)) if truth.weight is None else truth.weight
        self.units = take_values(study.rows.units, self.rows)
        baseline = study.predictions.in_trial(None, self._some, self._methods)
        self.predicted = scale.on_scale(study, baseline)[:, 0]  # (outputs, rows)
        if study.classes is None:
            actual = truth.y.reshape(len(self.rows), -1).T
        else:
            actual = truth.codes == scale.curve_classes(study.classes, truth.positive)[:, None]
        self.errors = self.predicted - actual
        deviations = actual - self.mean(actual)[:, None]
        self.outcome_variance = float(self.mean(np.square(deviations)).sum())
        self._places = {name: place for place, name in enumerate(study.rows.table.names)}

    def column(self, name: str) -> Column:
        """Return the values of the model's column `name`, for all rows of the run's table."""
        return Column.of(self.study.rows.table.column(self._places[name]))

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Average `values`, (outputs, sampled rows), over the rows, using their weights. These are
        multiplied by `weights`, if given, which has an entry for every row of the table.
        """
        return np.asarray(np.average(values, axis=1, weights=self._weight(weights)))

    def loss(self, weights: np.ndarray | None = None) -> Mean:
        """Return the unshuffled predictions' mean squared error, with its standard error.
        `weights`, if given, reweights the rows, and has an entry for every row of the table.
        """
        return mean_of(np.square(self.errors).sum(axis=0), self._weight(weights), self.units)

    def bias(self, output: int, weights: np.ndarray | None = None) -> Mean:
        """Return the mean of prediction minus target in the output with index `output`, with its
        standard error. `weights`, if given, reweights the rows, and has an entry for every row of
        the table.
        """
        return mean_of(self.errors[output], self._weight(weights), self.units)

    def moves(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how much each shuffle of the feature with index `feature` changes each prediction,
        (outputs, shuffles, rows), and the positions of the rows that the shuffled values came from,
        (shuffles, rows).
        """
        study = self.study.only(feature).take(self._some)
        after = scale.on_scale(study, study.after(0, self._methods))
        return after - self.predicted[:, None], study.swaps.donors_of(0)

    def worth(self, feature: int, weights: np.ndarray | None = None) -> tuple[Mean, float]:
        """Return two things about the feature with index `feature`: how much it lowers the model's
        mean squared error (an estimate with its standard error), and the variance of its
        contribution to the predictions.

        The first is the rise in error, bias aside, if that contribution were replaced by its mean.
        `weights`, if given, reweights the rows, and has an entry for every row of the table.
        """
        moves, donors = self.moves(feature)
        centred = self.errors - self.mean(self.errors, weights)[:, None]
        variances = np.square(moves).sum(axis=0) / 2
        gains = variances + 2 * np.einsum("oki,oi->ki", moves, centred)
        weight = self._weight(weights)
        if weights is not None:
            donor_weights = weights[donors] / (weights[donors].mean() or 1)
            variances *= donor_weights
            gains *= donor_weights
        variance = float(np.average(variances.mean(axis=0), weights=weight))
        return mean_of(gains.mean(axis=0), weight, self.units), variance

    def _weight(self, weights: np.ndarray | None) -> np.ndarray:
        """Return the stored rows' weights, multiplied by their entries in `weights`, if given,
        which has one for every row of the table.
        """
        return self.weight if weights is None else self.weight * weights[self.rows]


class _Candidate:
    """Measurements of one feature in two runs, for judging whether it caused a fall in score."""

    def __init__(
        self, before: _Errors, after: _Errors, place: int, index: int, shift: Shift
    ) -> None:
        """Measure one feature in the first run, `before`, where its index is `place`, and in the
        later run, `after`, where it is `index`. `shift` says how its distribution changed.
        """
        self.name = after.study.features[index]
        self.shift = shift
        self._before = before
        self._after = after
        self.place = place
        self.index = index
        self.first = before.column(shift.column)
        self.later = on_one_scale(self.first, after.column(shift.column))
        self.worth_before, self.variance_before = before.worth(place)
        self.worth_after, self.variance_after = after.worth(index)
        self.unlinked = False  # whether its correlations with other columns have clearly weakened
        self.had_links = False  # whether a wrong join would show in its correlations
        self.is_abnormal = False  # whether no mix of the first study's rows could give its values
        self.may_be_a_mix = False  # whether it shifted in a way that such a mix could give
        self.is_contradicted = False  # whether the outcomes clearly disagree with its values
        self.damage = Mean()

        # These three are measured only if its distribution changed.
        self.weights: np.ndarray | None = None  # make the first table's values like the later's
        self.overlap = 1.0  # the effective share of the first run's rows that those weights leave
        self.move = np.zeros(len(before.predicted))  # how they change the mean prediction
        if shift.is_notable:
            self._reweight()

    def _reweight(self) -> None:
        """Reweight the first run's rows so that this feature is distributed as in the later run,
        and store three attributes: the rows' `weights`, the effective sample size as a share of the
        rows (`overlap`), and the change in mean prediction that the feature's new distribution
        should cause (`move`).
        """
        before = self._before
        self.weights = self._later_over_first()
        own = self.weights[before.rows]
        self.overlap = float(own.mean() ** 2 / np.square(own).mean())
        moves, donors = before.moves(self.place)
        surplus = self.weights[donors] / (self.weights[donors].mean() or 1) - 1
        self.move = before.mean((moves * surplus).mean(axis=1))

    def assess(self, same_rows: bool) -> None:
        """Judge whether this feature made the later of two runs worse, and store the findings as
        attributes. `same_rows` says whether both runs scored the same rows.

        `damage` is the rise in squared error ascribed to it. `is_abnormal` says that its values are
        stuck or often new, `may_be_a_mix` that its shift could be a harmless change of population,
        and `is_contradicted` that the model's errors speak against a harmless change.
        """
        shift = self.shift
        # Rows that all have the usual value may just be a selection of the usual rows.
        is_stuck = shift.stuck > 0 and self.overlap < _USUAL_VALUE
        self.is_abnormal = is_stuck or _unseen_share(shift) >= _MANY_UNSEEN
        self.may_be_a_mix = shift.is_notable and not (self.is_abnormal or same_rows)

        expected = self.worth_before
        if self.may_be_a_mix:
            expected, _ = self._before.worth(self.place, self.weights)
        lost = _minus(expected, self.worth_after)
        if not (self.is_abnormal or same_rows) and lost.value < expected.value / 2:
            # It mostly works as before. The errors of a related column explain so small a loss.
            lost = Mean(0.0, 0.0)
        does_harm = self.worth_after.value < -_HARM * max(0.0, self.worth_before.value)
        self.is_contradicted = does_harm and lost.value > _VERY_CLEAR * lost.error

        from_bias = 0.0
        if self.may_be_a_mix and self._outcome_stayed_behind():
            self.is_contradicted = True
            from_bias = self._error_from_move()
        elif shift.is_notable and not self.may_be_a_mix:
            from_bias = self._error_from_move()
        self.damage = lost._replace(value=lost.value + from_bias)

        if self.may_be_a_mix and self.variance_after < _FLAT * self.variance_before:
            # It hardly varies any more. Rows that truly have such values had no such errors.
            excess = _minus(self._after.loss(), self._before.loss(self.weights))
            if _is_clear(excess):
                self.is_contradicted = True
                whole = min(excess.value, self.worth_before.value + self._error_from_move())
                self.damage = Mean(max(whole, self.damage.value), self.worth_before.error)

    def _error_from_move(self) -> float:
        """Return how much lower the later run's mean squared error would be without the change in
        mean prediction that this feature's new values caused, or 0 if it would not be.
        """
        bias = self._after.mean(self._after.errors)
        return max(0.0, float(np.square(bias).sum() - np.square(bias - self.move).sum()))

    def _outcome_stayed_behind(self) -> bool:
        """Decide whether this feature's shift between two runs moved the mean prediction while the
        mean target did not follow, which suggests broken data. A real change of population would
        move both.
        """
        if self.shift.size < _LEAST_BIASING_SHIFT:
            return False
        output = int(np.abs(self.move).argmax())
        bias = self._after.bias(output)
        for weights in (None, self.weights):
            new_bias = _minus(bias, self._before.bias(output, weights))
            share = new_bias.value / (self.move[output] or np.nan)
            if not (0.6 < share < 3 and abs(new_bias.value) > _SURE * new_bias.error):
                return False
        return True

    def _later_over_first(self) -> np.ndarray:
        """Return a weight for each row of the first run's table, such that this feature's weighted
        distribution matches its distribution in the later run.
        """
        if not self.shift.kind:
            return np.ones(len(self.first.values))
        bins = Bins.of(self.first, _BINS)
        codes = bins.codes(self.first.floats())
        later_codes = bins.codes(self.later.floats()[self._after.rows])
        first = np.bincount(codes[self._before.rows], self._before.weight, bins.missing + 1)
        later = np.bincount(later_codes, self._after.weight, bins.missing + 1)
        ratios = np.divide(later, first, out=np.zeros(len(first)), where=first > 0)
        if not ratios.any():
            return np.ones(len(codes))
        return ratios[codes]

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the feature's values in the first run and in the later one as numbers to correlate
        with other features, with NaN where unknown.

        A number gives its rank, and a category the first run's mean prediction for it.
        """
        from scipy.stats import rankdata

        first = self.first.floats()[self._before.rows]
        later = self.later.floats()[self._after.rows]
        if self.first.kind != "category":
            return rankdata(first, nan_policy="omit"), rankdata(later, nan_policy="omit")
        bins = Bins.of(self.first, _BINS)
        codes = bins.codes(first)
        sums = np.bincount(codes, self._before.predicted[0], bins.missing + 1)
        with np.errstate(invalid="ignore"):
            means = sums / np.bincount(codes, minlength=len(sums))
        return means[codes], means[bins.codes(later)]


def _chosen(
    first: Evaluation, later: Evaluation, shifts: Sequence[Shift]
) -> list[tuple[int, int, Shift]]:
    """Pick the features to examine as causes of a fall in score from the result `first` to `later`.
    Return each as (index in `first`, index in `later`, its entry of `shifts`), where `shifts`
    describes the change in distribution of every feature of `later`.

    Up to 20 features that shifted and 20 that did not are picked, by how much they affect the
    predictions.
    """
    places = {name: place for place, name in enumerate(first.features)}
    shared = [index for index, name in enumerate(later.features) if name in places]
    shared = [index for index in shared if not np.isnan(shifts[index].size)]
    own_places = [places[later.features[index]] for index in shared]
    reliance = np.fmax(first.sensitivity[own_places], later.sensitivity[shared])
    changed: list[tuple[int, int, Shift]] = []
    others: list[tuple[int, int, Shift]] = []
    for position in np.argsort(-reliance, kind="stable").tolist():
        shift = shifts[shared[position]]
        group = changed if shift.is_notable else others
        if len(group) < _MOST_CANDIDATES:
            group.append((own_places[position], shared[position], shift))
    return changed + others


def _mark_unlinked(candidates: Sequence[_Candidate], before: _Errors, after: _Errors) -> None:
    """Flag the features among `candidates` whose values may have been joined to the wrong rows.
    Each gets `unlinked`, for whether its correlations with the others clearly weakened from the run
    `before` to the run `after`, and `had_links`, for whether it had any clear correlation to lose.
    """
    if len(candidates) < 2:
        return
    first, later = map(_correlations, zip(*(each.scores() for each in candidates), strict=True))
    counts = np.array([before.loss().size, after.loss().size])
    limit = _CLEAR_CORRELATION * np.sqrt(np.sum(1 / np.maximum(counts - 3, 1)))
    weakened = np.abs(first) - np.sign(first) * later
    for candidate, old, lost in zip(candidates, np.abs(first), weakened, strict=True):
        candidate.had_links = bool(old.max() > 1.5 * limit)
        # A column that is merely related to a broken one keeps its other correlations.
        clearly_lost = lost.max() > limit
        candidate.unlinked = bool(clearly_lost and lost @ old > 0.2 * (old @ old))


def _correlations(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return the square matrix of correlations between `columns`, as Fisher's z, with 0 on the
    diagonal and where undefined. A NaN counts as its column's mean.
    """
    values = np.ma.masked_invalid(np.array(columns))
    centred = (values - values.mean(axis=1, keepdims=True)).filled(0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.where(lengths > 0, lengths, 1)
    correlations = centred @ centred.T
    np.fill_diagonal(correlations, 0)
    return np.asarray(np.arctanh(correlations.clip(-0.99, 0.99)))


def _share_out_unforeseen_move(
    candidates: Sequence[_Candidate], before: _Errors, after: _Errors
) -> None:
    """Blame the unexplained part of the change in mean prediction, from the run `before` to the run
    `after`, on the features in `candidates` that now have values never seen before.

    Each candidate's `move`, the change in mean prediction ascribed to it, is increased in place.
    Its portion grows with its share of such values, and with its effect on the predictions.
    """
    unforeseen = after.mean(after.predicted) - before.mean(before.predicted)
    claims = []
    for candidate in candidates:
        unforeseen = unforeseen - candidate.move
        unseen = _unseen_share(candidate.shift)
        claims.append(unseen * max(candidate.variance_before, candidate.variance_after) ** 0.5)
    for candidate, claim in zip(candidates, claims, strict=True):
        if claim > 0:
            candidate.move = candidate.move + unforeseen * claim / sum(claims)


def _unseen_share(shift: Shift) -> float:
    """Return the share of the later run's rows whose value in one column is newly missing, a new
    category or outside the first run's range, as far as `shift` found those significant.
    """
    unseen = 0.0
    if shift.left_range:
        unseen += shift.outside
    if shift.went_missing:
        unseen += shift.missing[1] - shift.missing[0]
    return unseen


def _rise_beyond_the_mix(
    candidates: Sequence[_Candidate], before: _Errors, after: _Errors
) -> tuple[Mean, str]:
    """Return (rise, name). `rise` is the increase in mean squared error from the run `before` to
    the run `after` that a harmless change of population does not explain.

    To find it, the earlier rows are reweighted to match the later distribution of one feature: of
    the `candidates` whose shift looks harmless, the one that shifted most. `name` is that feature's
    name if this explains the increase away, and otherwise "".
    """
    plain_rise = _minus(after.loss(), before.loss())
    mixes = [each for each in candidates if each.may_be_a_mix and not each.is_contradicted]
    if not mixes:
        return plain_rise, ""
    # The column that shifted most is the likeliest to have driven the others' shifts.
    driver = min(mixes, key=lambda each: each.overlap)
    rise = _minus(after.loss(), before.loss(driver.weights))
    is_foreseen = rise.value < plain_rise.value / 2 and not _is_clear(rise)
    if _is_clear(plain_rise) and is_foreseen and driver.overlap >= _LEAST_OVERLAP:
        return rise, driver.name
    return rise, ""


def _at_fault(
    candidates: Sequence[_Candidate], rise: Mean, first_error: float, same_rows: bool
) -> list[_Candidate]:
    """Return those of the features `candidates` that look broken in the later of two runs, and did
    enough harm to be named. `rise` is the increase in mean squared error between the runs, and
    `first_error` the first run's mean squared error.

    Enough is about a quarter of `rise`, and at least 1% of `first_error`. If both runs scored the
    same rows (`same_rows`), any feature whose values changed counts as broken.
    """
    if same_rows:
        least_rise = rise.value
        found = [each for each in candidates if each.shift.rewritten > 0]
    else:
        least_rise = rise.value - _CLEAR * rise.error
        found = [each for each in candidates if _shows_a_fault(each, candidates, rise)]
    least = max(_LEAST_DAMAGE * first_error, _LEAST_SHARE * least_rise)
    large = [each for each in found if each.damage.value >= least]
    if not large:
        return []
    # Beside a vast fault, a second one may be serious and yet a small share of the rise.
    serious = _SERIOUS_DAMAGE * first_error
    abnormal = [each for each in found if each.is_abnormal]
    return large + [each for each in abnormal if serious <= each.damage.value < least]


def _shows_a_fault(candidate: _Candidate, candidates: Sequence[_Candidate], rise: Mean) -> bool:
    """Decide whether the feature `candidate` looks broken in the later of two runs on different
    rows, and so may have caused `rise`, the increase in mean squared error. `candidates` holds all
    the features being examined, to compare it with.

    The stranger its values are, the less certain the error ascribed to it needs to be.
    """
    damage = candidate.damage
    if candidate.shift.rewritten == 0:
        return False
    if candidate.is_abnormal:
        return damage.value > damage.error
    if not _is_clear(damage) or not (_is_clear(rise) or candidate.is_contradicted):
        return False
    if candidate.shift.is_notable or candidate.unlinked:
        return True
    return _alone_lost_its_worth(candidate, candidates)


def _alone_lost_its_worth(candidate: _Candidate, candidates: Sequence[_Candidate]) -> bool:
    """Decide whether the feature `candidate`, whose distribution looks unchanged, has stopped
    lowering the error in the later run while the other `candidates` still do, as after a join to
    the wrong rows.

    The model must respond to it as much as before. A noisier target would weaken all features, and
    a wrong join of a correlated column would show in its correlations.
    """
    if candidate.had_links or not candidate.worth_after.value <= 0 < candidate.worth_before.value:
        return False
    if candidate.damage.value < _SURE * candidate.damage.error:
        return False
    if not 0.25 < candidate.variance_after / (candidate.variance_before or np.nan) < 4:
        return False
    others = [each for each in candidates if each is not candidate]
    others_before = sum(each.worth_before.value for each in others)
    others_after = sum(each.worth_after.value for each in others)
    if candidate.is_contradicted and others_before > 0:
        # Under a classifier's link, a column that does much harm drags the others down a little.
        own_ratio = candidate.worth_after.value / candidate.worth_before.value
        if others_after / others_before > min(0.0, own_ratio + 1):
            return True
    if not any(_is_clear(each.worth_after) for each in others):
        return False
    steady = [each for each in others if not each.shift.is_notable]
    kept = sum(each.worth_after.value for each in steady)
    return kept >= 0.5 * sum(each.worth_before.value for each in steady)


def _best_first(found: list[_Candidate], rise: float) -> tuple[Suspect, ...]:
    """Rank the features `found` to look broken, likeliest cause first, each with the share of the
    `rise` in squared error that it explains. Those that add nothing to the explanation are left
    out.
    """

    def evidence(candidate: _Candidate) -> float:
        # A broken column also upsets the worth of those that interact with it.
        if candidate.is_abnormal:
            return 4 * candidate.damage.value
        if candidate.is_contradicted:
            return candidate.damage.value
        return candidate.damage.value / 2

    suspects: list[Suspect] = []
    explained = 0.0
    for candidate in sorted(found, key=evidence, reverse=True):
        share = candidate.damage.value / max(rise, candidate.damage.value)
        is_needed = explained < _ENOUGH and candidate.is_contradicted
        if not suspects or is_needed or candidate.is_abnormal:
            suspects.append(Suspect(candidate.name, share, candidate.unlinked))
            explained += share
    return tuple(suspects)


def _by_own_metric(
    first: Evaluation, later: Evaluation, candidates: Sequence[_Candidate]
) -> tuple[Suspect, ...]:
    """Look for the cause of a fall in score from the result `first` to `later` under the user's
    metric, as squared error can miss what ROC AUC shows. Return a tuple of one suspect, or ().

    The suspect is the feature among `candidates` that has stuck or unseen values and lost the most
    importance, if that loss is at least a quarter of the fall.
    """
    drops_before = first.baseline - first.trial_scores.mean(axis=1)
    drops_after = later.baseline - later.trial_scores.mean(axis=1)
    suspects = []
    for candidate in candidates:
        lost = drops_before[candidate.place] - drops_after[candidate.index]
        share = float(lost / (first.baseline - later.baseline))
        if candidate.is_abnormal and share >= _LEAST_SHARE:
            suspects.append(Suspect(candidate.name, min(share, 1.0), candidate.unlinked))
    return tuple(sorted(suspects, key=lambda each: -each.share)[:1])


def _minus(one: Mean, other: Mean) -> Mean:
    """Return the mean `one` minus the mean `other`, with the standard error for independent
    samples.
    """
    error = float(np.hypot(one.error, other.error))
    return Mean(one.value - other.value, error, min(one.size, other.size))


def _is_clear(mean: Mean) -> bool:
    """Decide whether an estimated mean is more than two standard errors above zero."""
    return mean.value > _CLEAR * mean.error
