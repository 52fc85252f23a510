"""A feature's effect as plain values. Pickled results name `Effect`, so it stays in this file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.support.text.numbers import cell

MISSING, OTHER = "(missing)", "(other)"
PREDICTION = "prediction"  # the scale of a regression's curves
FLAT, HIGHEST = "no net effect", "highest at "
CLEAR = 2.5  # standard errors by which two estimates must differ to count as different

_TURN = 0.25  # of a curve's range; a smaller move against its direction is not worth a word


@dataclass(frozen=True, eq=False)
class Effect:
    """A feature's partial dependence at P points, for O outputs or classes."""

    kind: str  # "number", "date", "duration" (its values are seconds) or "category"
    values: tuple[Any, ...]  # (P,): in order; `OTHER` and `MISSING` come last
    prediction: np.ndarray  # (P, O)
    margin: np.ndarray  # (P, O): half the width of the 95% band
    rows: np.ndarray  # (P,): how many rows have about that value
    outputs: tuple[Any, ...]  # (O,): the classes or the outputs' positions; empty if there is one
    scale: str  # what the predictions are, such as "probability of 'bad'"
    interaction: float  # the share of the effect that depends on other columns
    direction: str  # in a word or two, such as "rises"

    @property
    def ordered(self) -> int:
        """How many of the first points lie along a scale."""
        count = sum(not isinstance(value, str) for value in self.values)
        return 0 if self.kind == "category" else count

    def columns(self) -> dict[str, Any]:
        """`Result.effect`'s table."""
        each = max(1, len(self.outputs))
        plain = self.ordered == len(self.values)
        values = np.array(self.values) if plain else np.fromiter(self.values, object)
        if self.kind in ("number", "duration") and not plain:
            values = np.array([np.nan if value == MISSING else value for value in self.values])
        columns = {
            "value": np.tile(values, each),
            "prediction": self.prediction.T.ravel(),
            "low": (self.prediction - self.margin).T.ravel(),
            "high": (self.prediction + self.margin).T.ravel(),
            "rows": np.tile(self.rows, each),
        }
        name = "output" if self.scale == PREDICTION else "class"
        return {**columns, name: np.repeat(self.outputs, len(values))} if self.outputs else columns


def direction_of(kind: str, values: list[Any], prediction: np.ndarray, errors: np.ndarray) -> str:
    """A word or two on a curve, whose points have the standard `errors`, (P, O)."""
    if prediction.shape[1] > 1:
        return "varies"
    curve, slack = prediction[:, 0], CLEAR * errors[:, 0]
    if (curve - slack).max() <= (curve + slack).min():
        return FLAT
    if kind == "category":
        return HIGHEST + cell(values[int((curve - slack).argmax())])
    count = sum(not isinstance(value, str) for value in values)
    least = _TURN * np.ptp(curve)
    # The least that the curve can be at each point, and the most.
    low, high = (curve - slack)[:count], (curve + slack)[:count]
    rise = np.max(low - np.minimum.accumulate(high), initial=0)
    fall = np.max(np.maximum.accumulate(low) - high, initial=0)
    if count < len(curve) and max(rise, fall) < least:
        return f"{'higher' if curve[-1] > curve.mean() else 'lower'} if missing"
    least = _TURN * max(rise, fall)
    if min(rise, fall) <= least:
        return "rises" if rise > fall else "falls"
    peaks = low.max() - max(high[0], high[-1]) > least
    dips = min(low[0], low[-1]) - high.min() > least
    return "varies" if peaks == dips else "peaks" if peaks else "dips"
