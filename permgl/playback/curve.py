"""A feature's effect, in the places of the prediction view's two axes."""

from dataclasses import dataclass

import numpy as np

from permgl.analysis.curves import MISSING, OTHER, Effect
from permgl.playback.axis import FILLED, Axis, level_name
from permgl.tables import Column


@dataclass(frozen=True, eq=False)
class Curve:
    """One line through the values that lie along a scale, and a level bar across other lanes."""

    pieces: list[np.ndarray]  # each (4, points): across, the curve, the band's low and high edges

    @classmethod
    def of(cls, effect: Effect, output: int, across: Axis, up: Axis) -> "Curve | None":
        """None if no value of the effect has a place on the axis."""
        middle, margin = effect.prediction[:, output], np.nan_to_num(effect.margin[:, output])
        heights = [up.locate(each) for each in (middle, middle - margin, middle + margin)]
        places, along = _places(effect, across)
        points = np.array([places, *heights])
        pieces = []
        if np.count_nonzero(along) > 1:
            pieces.append(points[:, along])
        else:
            along[:] = False
        for index in np.flatnonzero(~along & ~np.isnan(places)):
            lane = FILLED * across.missing if effect.values[index] == MISSING else across.spread
            bar = points[:, [index, index]]
            bar[0] += np.array([-0.5, 0.5]) * (lane or 0.02)
            pieces.append(bar)
        return cls(pieces) if pieces else None


def _places(effect: Effect, axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place, or NaN, and whether it lies along the axis's scale."""
    import pandas as pd

    names = list(map(level_name, effect.values))
    along = np.zeros(len(names), bool)
    if axis.levels:
        codes = {level: code for code, level in enumerate(axis.levels)}
        numbers = np.array([codes.get(name, np.nan) for name in names], float)
    else:
        along = ~np.isin(names, (MISSING, OTHER))
        numbers = np.full(len(names), np.nan)
        own = [value for value, kept in zip(effect.values, along, strict=True) if kept]
        numbers[along] = Column.of(pd.Series(own)).values
    places = axis.locate(numbers).astype(float)
    places[np.isnan(numbers) & (np.array(names) != MISSING)] = np.nan
    return places, along
