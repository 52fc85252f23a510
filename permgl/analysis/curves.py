"""Holds a feature's partial dependence curve as plain values, and describes its direction in words.

Pickled results refer to `Effect` by this module's name, so it must stay here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.support.text.numbers import cell

MISSING = "(missing)"
OTHER = "(other)"  # the levels that are too rare for a point of their own
PREDICTION = "prediction"  # the scale of a regression's curves
FLAT = "no net effect"
UNCLEAR = "no clear direction"  # it moves predictions, but the band supports no direction
HIGHEST = "highest at "
CLEAR = 2.5  # standard errors by which two estimates must differ to count as different

_TURN = 0.25  # of a curve's range; a smaller move against its direction is not worth a word


@dataclass(frozen=True, eq=False)
class Effect:
    """A feature's partial dependence curve: the mean prediction, with a 95% band, at P of its
    values, for each of O outputs or classes.
    """

    kind: str  # "number", "date", "duration" (its values are seconds) or "category"
    values: tuple[Any, ...]  # (P,): in order; `OTHER` and `MISSING` come last
    prediction: np.ndarray  # (P, O)
    margin: np.ndarray  # (P, O): half the width of the 95% band
    rows: np.ndarray  # (P,): how many rows have about that value
    outputs: tuple[Any, ...]  # (O,): the classes or the outputs' positions; empty if there is one
    scale: str  # what the predictions are, in words that follow "the"
    interaction: float  # the share of the effect, on the link scale, that depends on other columns
    direction: str  # in a word or two, such as "rises"

    @property
    def ordered(self) -> int:
        """The number of the curve's points that lie on a numeric or time axis: all but a last one
        for missing values, or 0 for a categorical feature.
        """
        if self.kind == "category":
            return 0
        return _count_along_scale(self.values)

    def columns(self) -> dict[str, Any]:
        """Return the curve as {column name: array}, with `value`, `prediction`, `low`, `high` and
        `rows`. Several outputs or classes follow one another, and a further column names them.
        """
        values = value_array(self.kind, self.values)
        curves = max(1, len(self.outputs))
        columns = {
            "value": np.tile(values, curves),
            "prediction": self.prediction.T.ravel(),
            "low": (self.prediction - self.margin).T.ravel(),
            "high": (self.prediction + self.margin).T.ravel(),
            "rows": np.tile(self.rows, curves),
        }
        if self.outputs:
            columns[outputs_heading(self.scale)] = np.repeat(self.outputs, len(values))
        return columns


def value_array(kind: str, values: Sequence[Any]) -> np.ndarray:
    """Return the feature values at a curve's points as an array. If the feature's `kind` is
    "number" or "duration" it is numeric, with NaN for the missing-value point, and else of objects.
    """
    if kind in ("number", "duration"):
        return np.array([np.nan if value == MISSING else value for value in values])
    return np.fromiter(values, object)


def outputs_heading(scale: str) -> str:
    """Return "output" for a regressor or "class" for a classifier: the heading of the table column
    that says which curve a row belongs to. `scale`, the phrase for what the curves show, such as
    "prediction", tells the two apart.
    """
    return "output" if scale == PREDICTION else "class"


def direction_of(kind: str, values: list[Any], prediction: np.ndarray, errors: np.ndarray) -> str:
    """Describe a partial dependence curve in a word or two, such as "rises", "peaks" or "highest at
    Paris", naming only moves that are beyond its standard `errors`.

    `values` are the feature's values at the points, and `kind` its type, such as "category".
    `prediction` and `errors` have the shape (points, outputs).
    """
    lows = prediction - CLEAR * errors
    highs = prediction + CLEAR * errors
    if (lows.max(axis=0) <= highs.min(axis=0)).all():
        return UNCLEAR
    if prediction.shape[1] > 1:
        return "varies"
    if kind == "category":
        return HIGHEST + cell(values[int(lows.argmax())])

    curve = prediction[:, 0]
    count = _count_along_scale(values)
    low = lows[:count, 0]
    high = highs[:count, 0]
    rise = np.max(low - np.minimum.accumulate(high), initial=0)
    fall = np.max(np.maximum.accumulate(low) - high, initial=0)
    if count < len(curve) and max(rise, fall) < _TURN * np.ptp(curve):
        return "higher if missing" if curve[-1] > curve.mean() else "lower if missing"
    least = _TURN * max(rise, fall)
    if min(rise, fall) <= least:
        return "rises" if rise > fall else "falls"
    peaks = low.max() - max(high[0], high[-1]) > least
    dips = min(low[0], low[-1]) - high.min() > least
    if peaks == dips:
        return "varies"
    return "peaks" if peaks else "dips"


def _count_along_scale(values: Sequence[Any]) -> int:
    """Count the numbers or dates among a curve's `values`, leaving out the label "(missing)"."""
    return sum(not isinstance(value, str) for value in values)
