"""Estimates a feature's partial dependence curve from the predictions that were already made when
it was shuffled.

A shuffle gives each row another row's value, and so samples that row's own curve. The predictions
are fitted as a constant for each row plus one curve for all rows, which is the partial dependence.
What the same fit leaves unexplained on the model's additive scale, such as log odds, is the
interaction with the other columns.
"""

from typing import Any, NamedTuple

import numpy as np

from permgl.analysis import scale
from permgl.analysis.backfit import Backfit
from permgl.analysis.binning import FEWEST_ROWS, Bins
from permgl.analysis.curves import FLAT, MISSING, OTHER, Effect, direction_of
from permgl.study.study import Study
from permgl.tables import Column, Table

_BINS = 400  # that are fitted
# Where the reported points lie among the bins. The tails get points of their own.
_PLACES = np.array([0, 0.008, *np.linspace(0.03, 0.97, 21), 0.992, 1])
_DISAGREE = 3.3  # standard errors; fewer would often leave a noisy bin alone by chance
_ALL_INTERACTION = 0.98  # what little is left of a curve then comes and goes with the sample
_ROUNDING = 1e-12  # relative; predictions that differ by less are equal
# That are fitted, of each output and of all together. More would hardly narrow the band.
_MOST_PREDICTIONS = 1 << 18
_MOST_VALUES = 1 << 23


class _Point(NamedTuple):
    """One point of a partial dependence curve: the feature's value, the numbers of the bins whose
    mean predictions are averaged for it, and how many rows lie nearest to it.
    """

    value: Any
    bins: np.ndarray
    rows: float  # how many rows are nearest to it


def effect_of(study: Study, feature: int) -> Effect | None:
    """Return the partial dependence curve of the feature with index `feature`, estimated from the
    run's stored predictions, or None if it can have none.

    A group of columns has no single value, free text has no value that several rows share, and
    several text labels for each row have no mean.
    """
    column = feature_column(study.rows.table, study.swaps.columns[feature])
    if column is None or not scale.has_scale(study):
        return None
    outputs = scale.outputs_of(study)
    most = min(_MOST_PREDICTIONS, _MOST_VALUES // max(1, len(outputs)))
    study = study.only(feature).thinned(most)
    trials = _Trials(study, column)
    curves = _Curves(study, trials)
    points = curves.points(column, study.scored)
    if all(point.value is OTHER for point in points):
        return None

    values = [point.value for point in points]
    pooled = np.array([curves.pooled(point.bins) for point in points])
    prediction = pooled[:, 0]
    noise = pooled[:, 1]
    # Pooled bins agree only as far as their noise can tell, so they may hide a step of that size.
    is_pooled = np.array([[len(point.bins) > 1] for point in points])
    variance = np.where(is_pooled, 3 * noise, noise) + curves.height_variance

    interaction = np.nan
    direction = FLAT
    if curves.is_unmoved:
        prediction[:] = prediction[0]
    else:
        interaction = _interaction(study, trials, curves)
        if not (interaction > _ALL_INTERACTION and curves.unexplained_share > _ALL_INTERACTION):
            direction = direction_of(column.kind, values, prediction, np.sqrt(noise))
    return Effect(
        kind=column.kind,
        values=tuple(values),
        prediction=prediction,
        margin=1.96 * np.sqrt(variance),
        rows=np.rint([point.rows for point in points]).astype(int),
        outputs=outputs,
        scale=scale.scale_name(study),
        interaction=interaction,
        direction=direction,
    )


def feature_column(table: Table, columns: tuple[int, ...]) -> Column | None:
    """Return the values of the feature made of the table's columns at the indices `columns`, as one
    column.

    One-hot columns are joined into a category. Any other group of columns gives None.
    """
    if len(columns) == 1:
        return Column.of(table.column(columns[0]))
    none_of_them = len(columns)
    codes = np.full(table.rows, none_of_them)
    for place, index in enumerate(columns):
        values = table.column(index)
        if not isinstance(values, np.ndarray):
            return None
        is_only_one = (values == 1) & (codes == none_of_them)
        if not ((values == 0) | is_only_one).all():
            return None
        codes[is_only_one] = place
    names = [table.names[index] for index in columns]
    return Column("category", codes.astype(float), (*names, "none of them"))


class _Trials:
    """Holds the value of one feature that each of m rows got in each of K shuffles (`given`), and
    the number of that value's bin (`codes`). Both are (K, m).
    """

    def __init__(self, study: Study, column: Column) -> None:
        self._study = study
        self.bins = Bins.of(column, _BINS)
        self.is_category = column.kind == "category"
        donors = study.swaps.donors_of(0)
        given = column.values[donors].astype(np.float64, copy=False)
        if given.size > len(column.values):
            self.codes = self.bins.codes(column.values)[donors]
        else:
            self.codes = self.bins.codes(given)
        # An infinite value is in an outer bin, and counts as the finite one that is nearest to it.
        finite = given[np.isfinite(given)]
        if not len(finite):
            finite = np.zeros(1)
        self.given = np.nan_to_num(given, copy=False, neginf=finite.min(), posinf=finite.max())

    def backfit(self, rows: np.ndarray | slice, codes: np.ndarray) -> Backfit:
        """Return a `Backfit`, which fits a partial dependence curve to shuffled predictions, set up
        with the shuffled values and weights of only the rows at positions `rows`.

        `codes`, (shuffles, all rows), is the bin number of the value that each row got in each
        shuffle.
        """
        weight = self._study.truth.unit_weight
        units = self._study.design.recipient_units
        return Backfit(
            codes[:, rows],
            self.given[:, rows],
            max(self.bins.missing, codes.max()) + 1,
            None if weight is None else weight[rows],
            None if units is None else units[rows],
        )

    def has_rare_levels(self) -> bool:
        """Decide whether the feature is categorical, and some of its shuffled values are categories
        too rare for a bin of their own.
        """
        return self.is_category and bool((self.codes == self.bins.rare).any())

    def codes_by_level(self) -> np.ndarray:
        """Return the bin of the value that each row got in each shuffle, (shuffles, rows), giving
        each rare category a bin of its own instead of the shared one.
        """
        if not self.has_rare_levels():
            return self.codes
        own_bins = self.bins.missing + 1 + self.given.astype(np.intp)
        return np.where(self.codes == self.bins.rare, own_bins, self.codes)


class _Curves:
    """One feature's fitted mean prediction in each bin of its values, for every output, from which
    the points of its partial dependence curve are chosen.
    """

    def __init__(self, study: Study, trials: _Trials) -> None:
        methods = scale.scale_methods(study)
        before = scale.on_scale(study, study.before(methods))[:, 0]
        after = scale.on_scale(study, study.after(0, methods))
        backfit = trials.backfit(slice(None), trials.codes)
        fits = list(map(backfit.fit, before, after))

        self._bins = trials.bins
        self._is_whole = np.array_equal(trials.given, np.rint(trials.given))
        self._draws = np.bincount(trials.codes.ravel(), minlength=len(backfit.weights))
        self._weights = backfit.weights
        self._centres = backfit.centres
        self._means = np.array([fit.means for fit in fits])  # (outputs, bins)
        self._noise = np.array([fit.noise for fit in fits])
        self.height_variance = np.array([fit.height_variance for fit in fits])
        self.unexplained_share = _share([(fit.total, fit.unexplained) for fit in fits])
        largest_move = np.abs(after - before[:, None]).max()
        self.is_unmoved = bool(largest_move <= _ROUNDING * np.abs(before).max())

    def pooled(self, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean prediction over the feature's values in the bins numbered `bins`, and the
        sampling variance of that mean, each (outputs,).
        """
        shares = self._weights[bins] / self._weights[bins].sum()
        return self._means[:, bins] @ shares, self._noise[:, bins] @ shares**2

    def points(self, column: Column, scored: int) -> list[_Point]:
        """Return the points of a feature's partial dependence curve, each with its feature value,
        the bins to average for it, and a count of rows. Bins with too few rows are left out.

        `column` holds the feature's values. `scored` is the number of rows in the whole run, to
        which the counts from a sample are scaled up.
        """
        bins = self._bins
        rows = self._draws * (scored / self._draws.sum())
        has_enough = np.minimum(rows, self._draws) >= FEWEST_ROWS - 0.5
        is_shown = has_enough & (self._weights > 0)
        along = np.flatnonzero(is_shown[: bins.rare])
        if bins.single or len(along) <= len(_PLACES):
            windows = list(along[:, None])
        else:
            windows = self._windows(along)

        middles = np.array([window[0] for window in windows], np.intp)
        nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, along)
        counts = np.bincount(nearest, rows[along], len(middles))
        points = []
        for window, count in zip(windows, counts, strict=True):
            number = self._number_of(window[0])
            value = float(number) if column.kind == "duration" else column.value(number)
            points.append(_Point(value, window, count))
        if column.kind == "category" and is_shown[bins.rare]:
            points.append(_Point(OTHER, np.array([bins.rare]), rows[bins.rare]))
        if is_shown[bins.missing]:
            points.append(_Point(MISSING, np.array([bins.missing]), rows[bins.missing]))
        return points

    def _number_of(self, code: int) -> float:
        """Return the mean of the feature's values in the bin numbered `code`. It is exact if the
        bin holds only one value, and is rounded if the feature has only whole numbers.
        """
        edge = self._bins.edges[code]
        centre = self._centres[code]
        if self._bins.single or np.isclose(centre, edge, rtol=_ROUNDING, atol=0):
            return float(edge)
        if self._is_whole:
            return float(np.rint(centre))
        return float(centre)

    def _windows(self, along: np.ndarray) -> list[np.ndarray]:
        """Choose about 25 of the bins numbered `along`, which are in the order of the feature's
        value, as the points of a partial dependence curve.

        Returns for each point an array of the bins to average: the chosen one, and then its
        neighbours with a similar mean prediction.
        """
        last = len(along) - 1
        reach = len(along) // (2 * len(_PLACES))  # the most neighbours on each side
        steepness = self._steepness(along, reach)
        shift = max(0, reach - 1)
        windows: list[np.ndarray] = []
        for place in np.rint(_PLACES * last).astype(int).tolist():
            if reach <= place <= last - reach:
                # Pooling blurs a step, so a point moves a little, to where the curve is most level.
                near = np.arange(place - shift, place + shift + 1)
                place = int(near[steepness[near].argmin()])
            if not windows or along[place] > windows[-1][0]:
                windows.append(self._window(along, place, min(reach, place, last - place)))
        return windows

    def _window(self, along: np.ndarray, place: int, reach: int) -> np.ndarray:
        """Return the numbers of the bins to average for one point of a partial dependence curve.
        `along` lists the bins in the order of the feature's value, and the point is at
        `along[place]`.

        That bin comes first. Neighbours follow in pairs, up to `reach` on each side, for as long as
        their mean prediction agrees with it within noise (Lepski's method).
        """
        steps = np.arange(reach + 1)
        rings = along[np.array([place - steps, place + steps])]  # (2, reach + 1), by distance
        weights = self._weights[rings]
        weights[1, 0] = 0  # the middle bin counts once
        totals = weights.sum(axis=0)
        sums = (self._means[:, rings] * weights).sum(axis=1)
        noises = (self._noise[:, rings] * weights**2).sum(axis=1)
        # Each pair of neighbours is compared with all the bins that are nearer to the middle.
        inner = totals.cumsum()[:-1]
        gaps = sums[:, 1:] / totals[1:] - sums.cumsum(axis=1)[:, :-1] / inner
        noise = noises[:, 1:] / totals[1:] ** 2 + noises.cumsum(axis=1)[:, :-1] / inner**2
        disagrees = (np.square(gaps) > _DISAGREE**2 * noise).any(axis=0)
        pairs = disagrees.argmax() if disagrees.any() else reach
        return rings[:, : pairs + 1].T.ravel()[1:]

    def _steepness(self, along: np.ndarray, reach: int) -> np.ndarray:
        """Return how steep the partial dependence curve is at each of the bins numbered `along`,
        which are in ascending order of the feature's value.

        That is the absolute difference between the summed mean predictions of the next `reach` bins
        and of the previous `reach`. It is inf where either side has too few bins.
        """
        sums = np.cumsum(np.pad(self._means[:, along], ((0, 0), (1, 0))), axis=1)
        inner = np.arange(reach, len(along) - reach)
        above = sums[:, inner + reach + 1] - sums[:, inner + 1]
        below = sums[:, inner] - sums[:, inner - reach]
        return np.pad(np.abs(above - below).sum(axis=0), reach, constant_values=np.inf)


def _interaction(study: Study, trials: _Trials, curves: _Curves) -> float:
    """Return the share, from 0 to 1, of a feature's effect on the predictions that depends on other
    columns, or NaN if it has no effect. That is the variance across shuffles which its partial
    dependence curve leaves unexplained, on an additive scale such as log odds.

    `study` is the run cut down to that feature, `trials` holds its shuffled values, and `curves`
    its fitted curve. Cross-validation folds are fitted apart, as their models differ.
    """
    if study.predictions.link == "identity" and not study.folds and not trials.has_rare_levels():
        return curves.unexplained_share
    methods = scale.link_methods(study)
    before = scale.on_link(study, study.before(methods))[:, 0]
    after = scale.on_link(study, study.after(0, methods))
    is_usable = np.asarray(~scale.is_saturated(study, after).any(axis=(0, 1)))
    if study.truth.weight is not None:
        is_usable &= study.truth.weight > 0
    codes = trials.codes_by_level()
    variances: list[tuple[float, float]] = []
    for fold in study.folds or [slice(0, len(is_usable))]:
        rows = fold.start + np.flatnonzero(is_usable[fold])
        if len(rows):
            backfit = trials.backfit(rows, codes)
            variances += map(backfit.variances, before[:, rows], after.take(rows, axis=2))
    return _share(variances)


def _share(variances: list[tuple[float, float]]) -> float:
    """Return the summed unexplained variance over the summed total variance of some pairs (total,
    unexplained), capped at 1, or NaN if the total is 0.
    """
    total = sum(total for total, _ in variances)
    unexplained = sum(unexplained for _, unexplained in variances)
    return min(1.0, unexplained / total) if total > 0 else np.nan
