"""Maps every value of a column to a plot coordinate (a *place*) from 0 to 1, whatever its type.

Most of an axis is its *scale*, which is linear or logarithmic. Categories, and numbers with few
steps, get a *lane* for each value, across which their rows are scattered. Missing values have a
lane at the low end. Far outliers are squeezed into a *gutter* beyond either end of the scale.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.analysis.curves import MISSING, Effect
from permgl.support.text import calendar, numbers
from permgl.tables import Column

Tick = tuple[float, str]  # a place and its label

MISSING_LANE = 0.1  # the least width of the lane for missing values
GUTTER = 0.07  # the least width of a gutter
FILLED = 0.7  # the share of a lane's width over which its rows are scattered
FEW_STEPS = 100  # numbers that come in no more steps than this get lanes
MOST_LANES = 12  # of a category whose levels have no order; its smaller levels share the last
SAMPLE = 50_000  # values from which the scale is chosen
HUGE = 1e305  # numbers beyond it go to a gutter, or their differences would overflow
YEARS = (1500, 2200)  # whole numbers that mostly lie here are written with no comma
SKEWED = 0.27  # a median within this share of the way along a linear scale calls for a log one
_LOG_MULTIPLES = ((1, 2, 5), (1, 3), (1,))  # of each power of ten, from most ticks to fewest


@dataclass(frozen=True, eq=False)
class Axis:
    """A plot axis for one column, which gives each value a coordinate (a "place") from 0 to 1.

    The regular scale maps the values `low` to `high` onto the coordinates `start` to `end`. Far
    outliers are squeezed into a narrow margin (a "gutter") beyond either end of it. Each discrete
    value gets a band (a "lane") over which its rows are jittered, and so do the missing values.
    """

    places: np.ndarray  # float32 (rows,), in the table's order
    low: float  # on a log scale, this and `high` are logarithms
    high: float
    start: float = 0.0
    end: float = 1.0
    kind: str = "number"  # as `Column.kind`; dates and durations are in seconds
    spread: float = 0.0  # how widely rows with one value are scattered; 0 with no lanes
    step: float = 0.0  # the distance between lanes, in the column's units
    levels: Sequence[str] = ()  # the labels of a category's lanes
    gathers: bool = False  # whether the last of those lanes holds all the smaller levels
    years: bool = False
    shift: float | None = None  # a log scale shows log(value + shift)
    missing: float = 0.0  # the width of the lane for missing values
    gutter: float = GUTTER  # its width; where the axis has lanes, a gutter is one more
    reach: tuple[float, float] = (0.0, 0.0)  # how far, in places, each side's outliers would go
    extras: tuple[Tick, ...] = ()  # ticks of the gutters and the missing lane
    note: str = ""  # what a reader could not guess, such as "log scale"

    def locate(self, values: Any) -> np.ndarray:
        """Return the float32 coordinates, from 0 to 1, of some numbers on this axis.

        NaN goes to the middle of the band for missing values.
        """
        exact = self._on_scale(values)
        room = self.gutter
        if self.spread:
            room = max(0, FILLED * self.gutter - self.spread)
        for edge, sign, reach in ((self.start, -1, self.reach[0]), (self.end, 1, self.reach[1])):
            if reach:
                rows = np.flatnonzero(exact > edge if sign > 0 else exact < edge)
                excess = np.minimum(abs(exact[rows] - edge), reach)
                share = np.log1p(10 * excess) / np.log1p(10 * reach) - 0.5
                exact[rows] = edge + sign * (self.gutter / 2 + share * room)
        exact = np.nan_to_num(exact, copy=False, nan=self.missing / 2, posinf=1, neginf=0)
        return exact.astype(np.float32)

    def locate_labels(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the axis coordinates of the x `values` of a mean-prediction curve, and a mask of
        those that are numbers or dates rather than categories.

        The values are as the table has them, or are the labels `MISSING` or `OTHER`. One that this
        axis cannot show gets NaN.
        """
        import pandas as pd

        names = list(map(level_name, values))
        codes = np.full(len(names), np.nan)
        along = np.zeros(len(names), bool)
        if self.levels:
            lanes = {level: code for code, level in enumerate(self.levels)}
            rest = len(self.levels) - 1 if self.gathers else np.nan
            codes[:] = [lanes.get(name, rest) for name in names]
        elif not all(isinstance(value, str) for value in values):
            along[:] = [not isinstance(value, str) for value in values]
            own = [value for value in values if not isinstance(value, str)]
            codes[along] = Column.of(pd.Series(own)).values
        places = np.where(np.isnan(codes), np.nan, self.locate(codes))
        places[np.array(names) == MISSING] = self.missing / 2 if self.missing else np.nan
        return places, along

    def value(self, place: float) -> float:
        """Return the data value at the coordinate `place`, undoing any log scale. The squeezing of
        outliers is not undone.
        """
        along = self.low + (place - self.start) / (self.end - self.start) * (self.high - self.low)
        if self.shift is None:
            return along
        return 10.0 ** min(max(along, -300), 300) - self.shift

    def span_like(self, other: "Axis", span: tuple[float, ...]) -> tuple[float, float] | None:
        """Convert the coordinate range `span` on an `other` axis to the range of the same data
        values on this one.

        Both axes are of one column, but perhaps of different rows. Returns None if there is no such
        range, as when their categories differ.
        """
        if self.levels != other.levels or self.kind != other.kind:
            return None
        low, high = self._on_scale([other.value(place) for place in span]).tolist()
        return (low, high) if -math.inf < low < high < math.inf else None

    @property
    def breaks(self) -> list[float]:
        """The coordinates at which the regular scale gives way to outliers or missing values."""
        found = []
        if self.reach[0] or self.missing:
            found.append(self.start)
        if self.reach[1]:
            found.append(self.end)
        return found

    @property
    def lanes(self) -> np.ndarray:
        """The low and high coordinates of each band that holds the rows of one discrete value, of
        missing values or of outliers, as an ascending array of (bands, 2).
        """
        count = 0
        if self.spread and self.step:
            count = round((self.high - self.low) / self.step)
        middles = (self.start + (np.arange(count) + 0.5) * self.spread / FILLED).tolist()
        lanes = [(middle, self.spread) for middle in middles]
        if self.missing:
            lanes.append((self.missing / 2, FILLED * self.missing))
        if count and self.reach[0]:
            lanes.append((self.start - self.gutter / 2, FILLED * self.gutter))
        if count and self.reach[1]:
            lanes.append((self.end + self.gutter / 2, FILLED * self.gutter))
        edges = [(middle - width / 2, middle + width / 2) for middle, width in sorted(lanes)]
        return np.reshape(edges, (-1, 2))

    def ticks(self, left: float, right: float, count: float) -> list[Tick]:
        """Return about `count` (coordinate, label) ticks from `left` to `right`.

        Those for outliers and missing values come first.
        """
        first = left
        last = right
        if self.levels or self.start in self.breaks:
            first = max(left, self.start)
        if self.levels or self.end in self.breaks:
            last = min(right, self.end)
        count *= (last - first) / (right - left)
        found = self._round_values(self.value(first), self.value(last), count)
        places = self._on_scale([value for value, _ in found]).tolist()
        extras = [tick for tick in self.extras if left <= tick[0] <= right]
        return extras + list(zip(places, [label for _, label in found], strict=True))

    def _round_values(self, low: float, high: float, count: float) -> list[tuple[float, str]]:
        """Return about `count` (value, label) ticks from `low` to `high`: category levels, or round
        dates, durations or numbers, according to the axis.
        """
        if self.levels:
            stride = max(1, math.ceil((high - low) / max(count, 1e-9)))
            codes = range(math.ceil(low / stride) * stride, math.floor(high) + 1, stride)
            return [(code, self.levels[code]) for code in codes]
        if self.kind == "date":
            return calendar.ticks(low, high, count)
        if self.kind == "duration":
            return numbers.duration_ticks(low, high, count)
        if self.shift is not None:
            return _log_ticks(low, high, count, self.shift)
        if self.years:
            found = numbers.ticks(low, high, count, max(self.step, 1))
            return [(value, label.replace(",", "")) for value, label in found]
        return numbers.ticks(low, high, count, self.step)

    def _on_scale(self, values: Any) -> np.ndarray:
        """Return the float64 coordinates of numbers on the axis's linear or log scale. Outliers are
        not squeezed into the margins, so they may fall below 0 or above 1.
        """
        # Centring in float64 first keeps values with a huge offset, such as timestamps, apart.
        exact = np.subtract(_logarithm(values, self.shift), self.low, dtype=float)
        with np.errstate(over="ignore"):
            exact *= (self.end - self.start) / (self.high - self.low)
        exact += self.start
        return exact


def level_name(level: Any) -> str:
    """Return a category's value as text: a string unchanged, and anything else formatted."""
    return level if isinstance(level, str) else numbers.cell(level)


def project(column: Column, linear: bool = False) -> Axis:
    """Return a plot axis for `column`, with each row's coordinate from 0 to 1. Skewed numbers get a
    log scale unless `linear` is set.
    """
    if column.kind == "category":
        return _lanes_axis(column.values, tuple(map(level_name, column.levels)))
    finite = column.values
    if finite.dtype.kind == "f":
        finite = finite[np.isfinite(finite)]
    if not finite.size:
        return _lanes_axis(column.values, ())

    stride = math.ceil(finite.size / SAMPLE)
    sample = np.sort(finite[::stride]).astype(float).clip(-HUGE, HUGE)
    extremes = np.array([finite.min(), finite.max()], float).clip(-HUGE, HUGE)
    low, high = _without_outliers(sample, extremes)
    distinct = np.unique(np.append(sample, extremes))
    step = _lane_step(distinct, sample.size, low, high)
    shift = None
    if step:  # each lane is whole, and a few more need no gutter
        if np.ptp(extremes) > FEW_STEPS / 4 * step:
            distinct = distinct[(distinct >= low) & (distinct <= high)]
        low, high = distinct[[0, -1]].tolist()
        step = _common_step(distinct, step)
    elif column.kind == "number" and not linear:
        shift = _log_shift(sample, low, high)
    if shift is not None:
        low, high = _without_outliers(_logarithm(sample, shift), _logarithm(extremes, shift))

    margin = step / 2 or 0.01 * (high - low)
    usual = sample[len(sample) // 10 : len(sample) - len(sample) // 10]
    among_years = YEARS[0] <= usual[0] and usual[-1] <= YEARS[1]
    draft = Axis(
        column.values,
        low - margin,
        high + margin,
        kind=column.kind,
        step=step,
        years=column.kind == "number" and bool(among_years) and not np.any(usual % 1),
        shift=shift,
        note="" if shift is None else "log scale",
    )
    return _fitted(draft)


def project_names(column: Column, effect: Effect | None) -> Axis:
    """Return the plot axis for an unordered categorical column, with a band for each level.

    Of many levels, the most frequent get a band each and the rest share one. Given the column's
    mean-prediction curve `effect`, the bands run from the lowest prediction to the highest.
    """
    count = len(column.levels)
    codes = np.nan_to_num(column.values, nan=count).astype(np.int32)
    kept = np.arange(count)
    if count > MOST_LANES:
        sizes = np.bincount(codes, minlength=count)[:count]
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_LANES - 1])
    if effect is not None:
        heights = _mean_predictions([level_name(column.levels[code]) for code in kept], effect)
        kept = kept[np.argsort(heights, kind="stable")]

    labels = [level_name(column.levels[code]) for code in kept]
    gathers = len(kept) < count
    if gathers:
        labels.append(f"{count - len(kept):,} others")
    lane_of = np.full(count + 1, len(kept), np.float32)
    lane_of[kept] = np.arange(len(kept))
    lane_of[count] = np.nan
    note = "" if effect is None else "ordered by effect"
    return replace(_lanes_axis(lane_of[codes], tuple(labels)), gathers=gathers, note=note)


def _mean_predictions(levels: list[str], effect: Effect) -> list[float]:
    """Return the mean prediction at each of some category levels, read from an effect curve.

    The model output that varies most is used. A level that the curve lacks gets the average.
    """
    curve = effect.prediction[:, np.ptp(effect.prediction, axis=0).argmax()]
    known = dict(zip(map(level_name, effect.values), curve, strict=True))
    average = np.average(curve, weights=effect.rows)
    return [known.get(level, average) for level in levels]


def _lanes_axis(codes: np.ndarray, labels: tuple[str, ...]) -> Axis:
    """Return an axis with one band for each label, given each row's index into `labels`."""
    labels = labels or ("",)
    return _fitted(Axis(codes, -0.5, len(labels) - 0.5, kind="category", step=1, levels=labels))


def _lane_step(distinct: np.ndarray, sampled: int, low: float, high: float) -> float:
    """Return the smallest gap between a numeric column's values if they should be plotted as
    discrete bands, and 0 if the column is continuous.

    `distinct` holds the sorted distinct values in a sample of `sampled` rows, and `low` to `high`
    is the range of the axis. The column is discrete if about half of the rows or more are repeats,
    and that range spans at most `FEW_STEPS` gaps. A constant column gets a gap of at least 1.
    """
    if distinct.size == 1:
        return max(1.0, abs(low) * 1e-9)
    step = float(np.diff(distinct).min())
    repeated = distinct.size <= 1 + sampled / 2
    if repeated and high - low <= FEW_STEPS * step:
        return step
    return 0.0


def _common_step(distinct: np.ndarray, gap: float) -> float:
    """Return the spacing of an even grid that passes through each of a discrete column's sorted
    `distinct` values, or nearly so: 5 for the values 0, 10 and 25.

    `gap`, the least distance between the values, is tried first, and is also returned if no spacing
    fits.
    """
    offsets = distinct - distinct[0]
    span = float(offsets[-1])
    fewest = max(1, math.ceil(0.8 * span / gap))  # months are a little longer than February
    spacings = [span / count for count in range(fewest, FEW_STEPS + 1)]
    for step in (gap, *spacings):
        bands = offsets / step
        if abs(bands - bands.round()).max() < 0.1:
            return step
    return gap


def _without_outliers(sample: np.ndarray, extremes: np.ndarray) -> tuple[float, float]:
    """Return `extremes`, a column's minimum and maximum, with either pulled in if it lies far
    beyond the middle 98% of the sorted `sample`.

    One far outlier would squash all other rows into a line.
    """
    low, high = extremes.tolist()
    trimmed = max(1, sample.size // 100) if sample.size >= 10 else 0
    usual = _without_stand_in(sample[trimmed : sample.size - trimmed])
    bottom = usual[0]
    top = usual[-1]
    reach = top - bottom
    if reach and low < bottom - 0.9 * reach:
        low = bottom - 0.1 * reach
    if reach and high > top + 0.9 * reach:
        high = top + 0.1 * reach
    return low, high


def _without_stand_in(values: np.ndarray) -> np.ndarray:
    """Return the sorted `values` without their lowest or highest distinct value, if dropping it
    shrinks their range over twentyfold, as with a placeholder such as 9999-12-31. Fewer than 50
    values are left alone.
    """
    whole_range = values[-1] - values[0]
    if values.size < 50 or not whole_range:
        return values
    cut = int(np.diff(values).argmax()) + 1  # at the widest gap
    if values[cut] == values[-1]:
        rest = values[:cut]
    elif values[cut - 1] == values[0]:
        rest = values[cut:]
    else:
        return values
    if 0 < 20 * (rest[-1] - rest[0]) < whole_range:
        return rest
    return values


def _fitted(draft: Axis) -> Axis:
    """Return a finished axis from a `draft` whose `places` field still holds the column's raw
    values.

    Room is made for outliers and missing values, and each row's value becomes a coordinate.
    """
    values = draft.places
    missing = np.flatnonzero(np.isnan(values))
    least = float(np.fmin.reduce(values))
    most = float(np.fmax.reduce(values))
    first, last = draft._on_scale([least, most])
    below = first < 0
    above = last > 1

    # A gutter and the missing lane are at least as wide as the other lanes.
    span = draft.high - draft.low
    extra_lanes = np.count_nonzero([missing.size, below, above])
    pitch = draft.step / (span + draft.step * extra_lanes)
    lane = max(MISSING_LANE, pitch) if missing.size else 0.0
    gutter = max(GUTTER, pitch)
    start = lane + gutter if below else lane
    end = 1 - gutter if above else 1.0
    spread = FILLED * draft.step * (end - start) / span
    axis = replace(draft, start=start, end=end, missing=lane, gutter=gutter, spread=spread)

    extras = []
    if below and draft.step:
        extras.append((start - gutter / 2, f"from {_label(axis, least)}"))
    elif below:
        extras.append((start - gutter, _label(axis, least)))
    if above and draft.step:
        extras.append((end + gutter / 2, f"to {_label(axis, most)}"))
    elif above:
        extras.append((end + gutter, _label(axis, most)))
    if missing.size:
        extras.append((lane / 2, "missing"))
    first, last = axis._on_scale([least, most])
    reach = np.nan_to_num([start - first, last - end]).clip(0, 1e30)
    axis = replace(axis, reach=(reach[0], reach[1]), extras=tuple(extras))

    places = axis.locate(values)
    scattered = np.random.default_rng(0).random(missing.size) - 0.5
    places[missing] += scattered * max(0.0, FILLED * lane - spread)
    return replace(axis, places=places)


def _label(axis: Axis, value: float) -> str:
    """Format `value` as a tick label: a day, a duration or a rounded number, as suits `axis`."""
    if axis.kind == "date":
        return calendar.day(value)
    if axis.kind == "duration":
        return numbers.duration(value)
    if 1e10 <= abs(value) < 1e18:
        return numbers.compact(float(f"{value:.3g}"))
    text = f"{abs(value):.3g}"
    if 1e3 <= abs(value) < 1e10:
        text = f"{abs(value):.0f}" if axis.years else f"{abs(value):,.0f}"
    return f"−{text}" if value < 0 else text


def _logarithm(values: Any, shift: float | None) -> Any:
    """Return log10(values + shift), with −inf where the sum is not positive. If `shift` is None,
    return `values` unchanged.
    """
    if shift is None:
        return values
    with np.errstate(divide="ignore"):
        return np.log10(np.maximum(np.add(values, shift, dtype=float), 0))


def _log_shift(sample: np.ndarray, low: float, high: float) -> float | None:
    """Decide whether a column is skewed enough for a log axis. Return None if it is not, and
    otherwise the constant c with which to plot log(value + c).

    `sample` holds sorted values of the column, and `low` to `high` is the range that a linear axis
    would have. c is 0 unless there are many zeros; it is then a power of ten near the small values.
    """
    bottom = sample[len(sample) // 100]
    top = sample[-1 - len(sample) // 100]
    positive = sample[sample > 0]
    if bottom < 0 or len(positive) < 30:
        return None
    shift = 0.0
    if bottom == 0:
        shift = 10.0 ** math.floor(math.log10(positive[len(positive) // 10]))
    median = positive[len(positive) // 2]
    if median - low > SKEWED * (high - low) or top < 8 * (bottom + shift):
        return None
    return shift


def _log_ticks(low: float, high: float, count: float, shift: float) -> list[tuple[float, str]]:
    """Return up to about `count` (value, label) ticks from `low` to `high`, roughly evenly spaced
    on an axis that plots log10(value + `shift`).
    """
    least = max(low, shift, 1e-300)
    if high < 5 * least:  # so short a stretch is nearly linear
        return numbers.ticks(max(low, 0), high, count)
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(high)) + 1)
    for multiples in _LOG_MULTIPLES:
        values = [float(f"{times}e{power}") for power in powers for times in multiples]
        values = [value for value in values if least <= value <= high]
        if len(values) <= 1.2 * count:
            break
    stride = max(1, math.ceil(len(values) / max(1.2 * count, 1)))
    values = values[::stride]
    if low <= 0:
        values.insert(0, 0)
    return [(value, numbers.compact(value)) for value in values]
