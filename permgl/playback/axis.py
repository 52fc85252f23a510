"""A place from 0 to 1 for every value of a column, whatever its type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.text import calendar, numbers

Tick = tuple[float, str]

MISSING_LANE = 0.1  # the least width kept, at the low end, for missing values
GUTTER = 0.07  # the width into which the outliers of one side are squeezed
FEW_STEPS = 100  # numbers that come in no more steps than this are scattered like categories
FILLED = 0.7  # the share of a lane's width over which its rows are scattered
SAMPLE = 50_000


@dataclass(frozen=True, eq=False)
class Axis:
    """`low` lies at `start` and `high` at `end`; outliers and missing values lie outside."""

    places: np.ndarray  # float32 (rows,), in the table's order
    low: float
    high: float
    start: float
    end: float
    spread: float = 0.0  # how widely rows with one value are scattered
    step: float = 0.0  # the least distance between ticks, in the column's units
    levels: Sequence[Any] = ()
    dates: bool = False  # values are then seconds since 1970
    extras: tuple[Tick, ...] = ()  # ticks of the gutters and the missing lane

    def place(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def value(self, place: float) -> float:
        return self.low + (place - self.start) / (self.end - self.start) * (self.high - self.low)

    @property
    def breaks(self) -> list[float]:
        """The places beyond which the axis is no longer linear."""
        below = [self.start] if any(place < self.start for place, _ in self.extras) else []
        return below + ([self.end] if any(place > self.end for place, _ in self.extras) else [])

    def ticks(self, left: float, right: float, count: float) -> list[Tick]:
        """About `count` labelled places between `left` and `right`; the extras come first."""
        first = max(left, self.start) if self.start in self.breaks or self.levels else left
        last = min(right, self.end) if self.end in self.breaks or self.levels else right
        low, high = self.value(first), self.value(last)
        count *= (last - first) / (right - left)
        if self.levels:
            codes = numbers.ticks(low, high, 2.5 * count, 1)
            found = [(code, str(self.levels[round(code)])) for code, _ in codes]
        elif self.dates:
            found = calendar.ticks(low, high, count)
        else:
            found = numbers.ticks(low, high, count, self.step)
        extras = [tick for tick in self.extras if left <= tick[0] <= right]
        return extras + [(self.place(value), label) for value, label in found]


def project(column: Any) -> Axis:
    """The axis of a numpy array of numbers, or of a pandas Series of anything."""
    if isinstance(column, np.ndarray) and column.dtype.kind != "b":
        return _continuous(column)
    import pandas as pd

    series = pd.Series(column)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("datetime64", "datetime", "date"):
        aware = isinstance(series.dtype, pd.DatetimeTZDtype)
        local = series.dt.tz_localize(None) if aware else series
        series = pd.to_datetime(local, utc=True) - pd.Timestamp(0, tz="UTC")
    if series.dtype.kind == "m":
        seconds = series.dt.total_seconds().to_numpy(float, na_value=np.nan)
        return _continuous(seconds, dates=not kind.startswith("timedelta"))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return _continuous(series.to_numpy(float, na_value=np.nan))
    if not isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype("string")
    codes, levels = pd.factorize(series, sort=True)
    values = np.where(codes < 0, np.nan, codes)
    return _fitted(values, -0.5, max(1, len(levels)) - 0.5, 1, levels=levels.tolist() or [""])


def _continuous(values: np.ndarray, dates: bool = False) -> Axis:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    if not finite.size:
        return _fitted(values, -0.5, 0.5, 1, levels=[""])
    low, high = float(finite.min()), float(finite.max())
    sample = np.sort(finite[:: -(-finite.size // SAMPLE)]).astype(float)
    distinct = np.unique(np.append(sample, (low, high)))
    gap = np.diff(distinct).min() if distinct.size > 1 else max(1.0, abs(low) * 1e-9)
    # A far outlier would squash all other rows into a line, so it goes to a gutter.
    trimmed = max(1, sample.size // 100) if sample.size >= 10 else 0
    bottom, top = sample[trimmed], sample[-1 - trimmed]
    if reach := top - bottom:
        low = bottom - 0.1 * reach if low < bottom - 0.9 * reach else low
        high = top + 0.1 * reach if high > top + 0.9 * reach else high
    repeated = distinct.size <= 1 + sample.size / 2
    gap = gap if repeated and high - low <= FEW_STEPS * gap else 0
    margin = gap / 2 or 0.01 * (high - low)
    return _fitted(values, low - margin, high + margin, gap, dates=dates)


def _fitted(values: np.ndarray, low: float, high: float, gap: float, **kind: Any) -> Axis:
    """Lay `low` to `high` between the gutters and the lane that `values` need."""
    missing = np.flatnonzero(np.isnan(values))
    below = np.flatnonzero(values < np.float64(low))
    above = np.flatnonzero(values > np.float64(high))
    lane = max(MISSING_LANE, gap / (high - low + gap)) if missing.size else 0.0
    start, end = lane + GUTTER * bool(below.size), 1 - GUTTER * bool(above.size)
    stretch = (end - start) / (high - low)
    # Centring in float64 first keeps values with a huge offset, such as timestamps, apart.
    exact = np.subtract(values, low, dtype=float)
    exact *= stretch
    exact += start
    extras = []
    for rows, edge, sign in ((below, start, -1), (above, end, 1)):
        if rows.size:
            excess = np.log1p(np.minimum(np.abs(exact[rows] - edge), 1e30) * 10) + 1e-12
            exact[rows] = edge + sign * GUTTER * excess / excess.max()
            farthest = float(values[rows[excess.argmax()]])
            number = f"{farthest:,.0f}" if 1e3 <= abs(farthest) < 1e10 else f"{farthest:.3g}"
            label = calendar.day(farthest) if kind.get("dates") else number
            extras.append((edge + sign * GUTTER, label.replace("-", "−", farthest < 0)))
    spread = FILLED * gap * stretch
    if missing.size:
        scattered = np.random.default_rng(0).random(missing.size) - 0.5
        exact[missing] = lane / 2 + scattered * max(0.0, FILLED * lane - spread)
        extras.append((lane / 2, "missing"))
    places = exact.astype(np.float32)
    return Axis(places, low, high, start, end, spread, gap, extras=tuple(extras), **kind)
