"""Which way a feature moves the prediction: its partial dependence, from the trials.

A trial gives a row a random donor's value, and so samples that row's own curve. The predictions are
fitted as a level for each row plus one curve for all rows. That curve is the partial dependence,
and what it leaves unexplained is the feature's interaction with the other columns.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.analysis.backfit import Backfit, Fitted
from permgl.analysis.binning import FEWEST_ROWS, Bins
from permgl.analysis.curves import FLAT, MISSING, OTHER, Effect, direction_of
from permgl.analysis.scale import on_scale, scale_methods, scale_name
from permgl.models.responses import PREDICT
from permgl.study.study import Study
from permgl.tables import Column, Table

_ALL_INTERACTION = 0.98  # what little is left of a curve then comes and goes with the sample
_BINS, _POINTS = 400, 25  # bins are fitted, and then averaged around fewer points
_DISAGREE = 3.3  # standard errors; fewer would often leave a noisy bin alone by chance
# That are fitted, of each output and of all together. More would hardly narrow the band.
_MOST_PREDICTIONS, _MOST_VALUES = 1 << 18, 1 << 23


def effect_of(study: Study, feature: int) -> Effect | None:
    """None for a group of columns that has no single value, or for labels of several outputs."""
    column = feature_column(study.rows.table, study.swaps.columns[feature])
    if column is None or (
        study.classes is None and study.predictions.baseline[PREDICT].dtype.kind not in "biuf"
    ):
        return None
    outputs = (
        study.predictions.baseline[PREDICT][0].size if study.classes is None else len(study.classes)
    )
    study = study.only(feature).thinned(min(_MOST_PREDICTIONS, _MOST_VALUES // outputs))
    trials = _Trials(study, column)
    curves = trials.fitted(slice(None), study.folds)
    points = curves.points(column, trials.bins, trials.draws, study.scored)
    if not points:
        return None
    values, windows, counts = zip(*points, strict=True)
    prediction, noise = np.moveaxis(np.array([curves.pooled(window) for window in windows]), 1, 0)
    interaction = trials.interaction(curves, prediction)
    direction = direction_of(column.kind, list(values), prediction, np.sqrt(noise))
    # Pooled bins agree only as far as their noise can tell, so they may hide a step of that size.
    hidden = noise * np.array([[2 * (len(window) > 1)] for window in windows])
    names = range(outputs) if study.classes is None else study.classes.tolist()
    return Effect(
        kind=column.kind,
        values=values,
        prediction=prediction,
        margin=1.96 * np.sqrt(noise + hidden + [fit.level for fit in curves.fits]),
        rows=np.rint(counts).astype(int),
        outputs=tuple(names) if len(curves.fits) > 1 else (),
        scale=scale_name(study),
        interaction=interaction,
        direction=FLAT if interaction > _ALL_INTERACTION else direction,
    )


class _Trials:
    """A study of one feature: the values that its rows were given, and the predictions for them."""

    def __init__(self, study: Study, column: Column) -> None:
        self._study, self.bins = study, Bins.of(column, _BINS)
        self._scaled = column.kind != "category"
        given = column.values[study.swaps.donors_of(0)].astype(np.float64, copy=False)  # (K, m)
        if given.size > len(column.values):
            self._codes = self.bins.codes(column.values)[study.swaps.donors_of(0)]
        else:
            self._codes = self.bins.codes(given)
        # An infinite value is in an outer bin, and counts as the finite one that is nearest to it.
        finite = given[np.isfinite(given)]
        ends = (finite.min(), finite.max()) if len(finite) else (0, 0)
        self._given = np.nan_to_num(given, copy=False, neginf=ends[0], posinf=ends[1])
        self.draws = np.bincount(self._codes.ravel(), minlength=self.bins.missing + 1)  # by bin
        methods = scale_methods(study)
        self._before = on_scale(study, study.before(methods))[:, 0]  # (outputs, m)
        self._after = on_scale(study, study.after(0, methods))  # (outputs, K, m)

    def fitted(self, some: slice, folds: Sequence[slice] = ()) -> "_Curves":
        """The curves of `some` rows, whose values moved only within their `folds`."""
        weight, units = (
            None if each is None else each[some]
            for each in (self._study.truth.unit_weight, self._study.design.recipient_units)
        )
        backfit = Backfit(
            self._codes[:, some], self._given[:, some], len(self.draws), weight, units, folds
        )
        if folds and self._scaled:
            backfit.join_folds(self.bins.rare)
        fits = map(backfit.fit, self._before[:, some], self._after[:, :, some])
        return _Curves(backfit, list(fits))

    def interaction(self, curves: "_Curves", prediction: np.ndarray) -> float:
        """The share of the predictions' variance within a row that the curves leave unexplained."""
        fits = curves.fits
        if folds := self._study.folds:  # that their models differ from each other is no interaction
            weight = self._study.truth.weight
            weight = np.ones(len(self._study.recipients)) if weight is None else weight
            fits = [fit for rows in folds if weight[rows].any() for fit in self.fitted(rows).fits]
        total, unexplained = np.sum([(fit.total, fit.unexplained) for fit in fits], axis=0)
        if total <= 1e-24 * np.square(prediction).max():
            return np.nan
        return float(min(1.0, unexplained / total))


class _Curves:
    """The fitted bins of all outputs, and the points at which they are reported."""

    def __init__(self, backfit: Backfit, fits: list[Fitted]) -> None:
        self.fits = fits
        self._weights, self._centres = backfit.weights, backfit.centres
        self._means = np.array([fit.means for fit in fits])
        self._noise = np.array([fit.noise for fit in fits])

    def pooled(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over some bins and its variance, each (outputs,)."""
        shares = self._weights[window] / self._weights[window].sum()
        return self._means[:, window] @ shares, self._noise[:, window] @ shares**2

    def points(
        self, column: Column, bins: Bins, draws: np.ndarray, scored: int
    ) -> list[tuple[Any, np.ndarray, float]]:
        """For each point its value, its bins, and the rows that are nearest to it.

        `draws` counts the donors in each bin, which stand for the `scored` rows.
        """
        rows = draws * (scored / draws.sum())
        enough = np.minimum(rows, draws) >= FEWEST_ROWS - 0.5
        shown = np.flatnonzero(enough & (self._weights > 0))
        along = shown[shown < bins.rare]
        windows = (
            list(along[:, None]) if bins.single or len(along) <= _POINTS else self._windows(along)
        )
        own = np.array([window[0] for window in windows], np.intp)
        decode = float if column.kind == "duration" else column.value
        values = map(decode, (bins.edges if bins.single else self._centres)[own])
        counts = np.bincount(
            np.searchsorted((own[1:] + own[:-1]) / 2, along), rows[along], len(own)
        )
        last = {bins.missing: MISSING} | ({bins.rare: OTHER} if column.kind == "category" else {})
        extra = [
            (last[code], np.array([code]), rows[code]) for code in shown.tolist() if code in last
        ]
        return [*zip(values, windows, counts, strict=False), *extra]

    def _windows(self, along: np.ndarray) -> list[np.ndarray]:
        """Each point's own bin, and then as many neighbours as agree with it (Lepski's method)."""
        ends = np.cumsum(self._weights[along])
        reach = len(along) // (2 * _POINTS)  # the most neighbours on each side
        # Pooling blurs a step, so each point moves a little, to where the curve is most level.
        steepness = self._steepness(along, reach)
        shift = max(0, reach - 1)
        windows: list[np.ndarray] = []
        for place in ends.searchsorted(np.linspace(0.02, 0.98, _POINTS) * ends[-1]).tolist():
            near = np.arange(max(0, place - shift), min(len(along), place + shift + 1))
            place = int(near[steepness[near].argmin()])
            window = along[[place]]
            for step in range(1, min(reach, place, len(along) - 1 - place) + 1):
                pair = along[[place - step, place + step]]
                (own, noise), (theirs, more) = self.pooled(window), self.pooled(pair)
                if (np.square(theirs - own) > _DISAGREE**2 * (noise + more)).any():
                    break
                window = np.append(window, pair)
            if not windows or window[0] > windows[-1][0]:
                windows.append(window)
        return windows

    def _steepness(self, along: np.ndarray, reach: int) -> np.ndarray:
        """For each bin, how far the `reach` bins on its two sides differ. Inf near the ends."""
        sums = np.cumsum(np.pad(self._means[:, along], ((0, 0), (1, 0))), axis=1)
        at = np.arange(reach, len(along) - reach)
        sides = (sums[:, at + reach + 1] - sums[:, at + 1]) - (sums[:, at] - sums[:, at - reach])
        return np.pad(np.abs(sides).sum(axis=0), reach, constant_values=np.inf)


def feature_column(table: Table, columns: tuple[int, ...]) -> Column | None:
    """A feature's values. Dummy columns count as the one category that they encode."""
    if len(columns) == 1:
        return Column.of(table.column(columns[0]))
    codes = np.full(table.rows, len(columns))
    for place, index in enumerate(columns):
        values = table.column(index)
        if (
            not isinstance(values, np.ndarray)
            or not ((values == 0) | (values == 1) & (codes == len(columns))).all()
        ):
            return None
        codes[values == 1] = place
    return Column(
        "category", codes.astype(float), (*(table.names[j] for j in columns), "none of them")
    )
