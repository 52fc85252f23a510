"""Which way a feature moves the prediction: its partial dependence, from the trials.

A trial gives a row a random donor's value, and so samples that row's own curve. The predictions are
fitted as a level for each row plus one curve for all rows. That curve is the partial dependence,
and what it leaves unexplained is the feature's interaction with the other columns.
"""

from typing import Any

import numpy as np

from permgl.analysis.backfit import Backfit, Fitted
from permgl.analysis.binning import FEWEST_ROWS, Bins, Column
from permgl.analysis.curves import FLAT, MISSING, OTHER, Effect, direction_of
from permgl.analysis.scale import on_scale, scale_methods, scale_name
from permgl.analysis.study import Study
from permgl.models.responses import PREDICT
from permgl.tables import Table

_ALL_INTERACTION = 0.98  # what little is left of a curve then comes and goes with the sample
_BINS, _POINTS = 400, 25  # bins are fitted, and then averaged around fewer points
_DISAGREE = 3.3  # standard errors; fewer would often leave a noisy bin alone by chance


def effect_of(study: Study, feature: int) -> Effect | None:
    """None for a group of columns that has no single value, or for labels of several outputs."""
    column, donors = (
        feature_column(study.problem.table, study.columns[feature]),
        study.donors[feature],
    )
    if column is None or (
        study.classes is None and study.baseline[PREDICT].dtype.kind not in "biuf"
    ):
        return None
    bins, given = Bins.of(column, _BINS), column.values[donors]
    codes = (
        bins.codes(column.values)[donors] if given.size > len(column.values) else bins.codes(given)
    )
    given = np.nan_to_num(given, copy=False, posinf=0, neginf=0)
    methods = scale_methods(study)
    before, after = (
        on_scale(study, each) for each in (study.before(methods), study.after(feature, methods))
    )

    def fitted(some: slice) -> _Curves:
        weight, units = (
            None if each is None else each[some]
            for each in (study.truth.unit_weight, study.design.recipient_units)
        )
        backfit = Backfit(codes[:, some], given[:, some], bins.missing + 1, weight, units)
        return _Curves(backfit, list(map(backfit.fit, before[:, 0, some], after[:, :, some])))

    curves = fitted(slice(None))
    rows = np.bincount(codes.ravel(), minlength=bins.missing + 1) * (study.scored / codes.size)
    points = curves.points(column, bins, rows)
    if not points:
        return None
    values, windows, counts = zip(*points, strict=True)
    prediction, noise = np.moveaxis(np.array([curves.pooled(window) for window in windows]), 1, 0)
    fits = curves.fits
    if study.folds:  # that their models differ from each other is no interaction
        fits = [fit for fold in study.folds for fit in fitted(fold).fits]
    total, unexplained = np.sum([(fit.total, fit.unexplained) for fit in fits], axis=0)
    share = min(1.0, unexplained / total) if total > 1e-24 * np.square(prediction).max() else np.nan
    classes = range(len(before)) if study.classes is None else study.classes.tolist()
    # Pooled bins agree only as far as their noise can tell, so they may hide a step of that size.
    hidden = noise * np.array([[2 * (len(window) > 1)] for window in windows])
    return Effect(
        column.kind,
        values,
        prediction,
        1.96 * np.sqrt(noise + hidden + [fit.level for fit in curves.fits]),
        np.rint(counts).astype(int),
        tuple(classes) if len(before) > 1 else (),
        scale_name(study),
        share,
        FLAT
        if share > _ALL_INTERACTION
        else direction_of(column.kind, list(values), prediction, np.sqrt(noise)),
    )


class _Curves:
    """The fitted bins of all outputs, and the points at which they are reported."""

    def __init__(self, backfit: Backfit, fits: list[Fitted]) -> None:
        self._weights, self._centres, self.fits = backfit.weights, backfit.centres, fits
        self._means, self._noise = (
            np.array([f.means for f in fits]),
            np.array([f.noise for f in fits]),
        )

    def pooled(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over some bins and its variance, each (outputs,)."""
        shares = self._weights[window] / self._weights[window].sum()
        return self._means[:, window] @ shares, self._noise[:, window] @ shares**2

    def points(
        self, column: Column, bins: Bins, rows: np.ndarray
    ) -> list[tuple[Any, np.ndarray, float]]:
        """For each point its value, its bins, and the rows that are nearest to it."""
        shown = np.flatnonzero((rows >= FEWEST_ROWS - 0.5) & (self._weights > 0))
        along = shown[shown < bins.rare]
        windows = (
            list(along[:, None]) if bins.single or len(along) <= _POINTS else self._windows(along)
        )
        own = np.array([window[0] for window in windows], np.intp)
        values = map(column.value, (bins.edges if bins.single else self._centres)[own])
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
        ends, reach = np.cumsum(self._weights[along]), len(along) // (2 * _POINTS)
        # Pooling blurs a step, so each point moves a little, to where the curve is most level.
        steepness, shift = self._steepness(along, reach), max(0, reach - 1)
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
