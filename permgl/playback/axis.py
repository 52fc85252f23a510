"""A place from 0 to 1 for every value of a column, whatever its type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.playback import logarithm
from permgl.support.text import calendar, numbers
from permgl.tables import Column

Tick = tuple[float, str]

MISSING_LANE = 0.1  # the least width kept, at the low end, for missing values
GUTTER = 0.07  # the least width into which the outliers of one side are squeezed
FEW_STEPS = 100  # numbers that come in no more steps than this are scattered like categories
FILLED = 0.7  # the share of a lane's width over which its rows are scattered
SAMPLE = 50_000
HUGE = 1e305  # numbers beyond it go to a gutter, or their differences would overflow
YEARS = (1500, 2200)  # whole numbers that mostly lie here are written with no comma


@dataclass(frozen=True, eq=False)
class Axis:
    """`low` lies at `start` and `high` at `end`; outliers and missing values lie outside."""

    places: np.ndarray  # float32 (rows,), in the table's order
    low: float  # on a log axis, this and `high` are logarithms
    high: float
    start: float = 0.0
    end: float = 1.0
    spread: float = 0.0  # how widely rows with one value are scattered
    step: float = 0.0  # the least distance between ticks, in the column's units
    levels: Sequence[str] = ()
    kind: str = "number"  # as in `Column`; dates and durations are in seconds
    years: bool = False
    shift: float | None = None  # a log axis shows log(value + shift)
    missing: float = 0.0  # the width of the lane for missing values
    gutter: float = GUTTER  # its width; where the axis has lanes, a gutter is one more
    reach: tuple[float, float] = (0.0, 0.0)  # how far, in places, the outliers of each side go
    extras: tuple[Tick, ...] = ()  # ticks of the gutters and the missing lane
    note: str = ""  # what a reader could not guess, such as "log scale"

    def locate(self, values: Any) -> np.ndarray:
        """The float32 places of any numbers. A missing one lies in the middle of its lane."""
        exact = self._unsqueezed(values)
        for edge, sign, reach in ((self.start, -1, self.reach[0]), (self.end, 1, self.reach[1])):
            if reach:
                rows = np.flatnonzero(exact > edge if sign > 0 else exact < edge)
                excess = np.minimum(abs(exact[rows] - edge), reach)
                share = np.log1p(10 * excess) / np.log1p(10 * reach) - 0.5
                room = max(0, FILLED * self.gutter - self.spread) if self.spread else self.gutter
                exact[rows] = edge + sign * (self.gutter / 2 + share * room)
        return np.nan_to_num(exact, False, self.missing / 2, 1, 0).astype(np.float32)

    def value(self, place: float) -> float:
        """The number at a place between the gutters."""
        along = self.low + (place - self.start) / (self.end - self.start) * (self.high - self.low)
        return along if self.shift is None else logarithm.undo(along, self.shift)

    @property
    def breaks(self) -> list[float]:
        """The places beyond which the axis leaves its scale."""
        below = [self.start] if self.reach[0] or self.missing else []
        return below + ([self.end] if self.reach[1] else [])

    @property
    def lanes(self) -> np.ndarray:
        """(lanes, 2), ascending: the stretches across which rows of one value are scattered."""
        count = round((self.high - self.low) / self.step) if self.spread and self.step else 0
        middles = self.start + (np.arange(count) + 0.5) * self.spread / FILLED
        lanes = middles[:, None] + (-self.spread / 2, self.spread / 2)
        others = (
            (self.missing / 2, self.missing),
            (self.start - self.gutter / 2, self.gutter * bool(count and self.reach[0])),
            (self.end + self.gutter / 2, self.gutter * bool(count and self.reach[1])),
        )
        more = [
            middle + FILLED * width * np.array([-0.5, 0.5]) for middle, width in others if width
        ]
        return np.sort(np.vstack([lanes, *more]), axis=0)

    def ticks(self, left: float, right: float, count: float) -> list[Tick]:
        """About `count` labelled places between `left` and `right`; the extras come first."""
        first = max(left, self.start) if self.start in self.breaks or self.levels else left
        last = min(right, self.end) if self.end in self.breaks or self.levels else right
        low, high = self.value(first), self.value(last)
        count *= (last - first) / (right - left)
        if self.levels:
            codes = numbers.ticks(low, high, count, 1)
            found = [(code, self.levels[round(code)]) for code, _ in codes]
        elif self.kind == "duration":
            found = numbers.duration_ticks(low, high, count)
        elif self.kind == "date":
            found = calendar.ticks(low, high, count)
        elif self.shift is not None:
            found = logarithm.ticks(low, high, count, self.shift)
        else:
            found = numbers.ticks(low, high, count, max(self.step, self.years))
        places = self._unsqueezed([value for value, _ in found]).tolist()
        labels = [label.replace(",", "") if self.years else label for _, label in found]
        extras = [tick for tick in self.extras if left <= tick[0] <= right]
        return extras + list(zip(places, labels, strict=True))

    def _unsqueezed(self, values: Any) -> np.ndarray:
        # Centring in float64 first keeps values with a huge offset, such as timestamps, apart.
        exact = np.subtract(logarithm.of(values, self.shift), self.low, dtype=float)
        with np.errstate(over="ignore"):
            exact *= (self.end - self.start) / (self.high - self.low)
        exact += self.start
        return exact


def project(column: Column, linear: bool = False) -> Axis:
    """The axis of a column. Unless it is to be `linear`, a skewed one gets a log scale."""
    if column.kind == "category":
        names = tuple(map(level_name, column.levels)) or ("",)
        return _fitted(Axis(column.values, -0.5, len(names) - 0.5, step=1, levels=names))
    finite = column.values
    finite = finite[np.isfinite(finite)] if finite.dtype.kind == "f" else finite
    if not finite.size:
        return project(Column("category", column.values))
    sample = np.sort(finite[:: -(-finite.size // SAMPLE)]).astype(float).clip(-HUGE, HUGE)
    extremes = np.array([finite.min(), finite.max()], float).clip(-HUGE, HUGE)
    low, high = _without_outliers(sample, extremes)
    distinct = np.unique(np.append(sample, extremes))
    gap = np.diff(distinct).min() if distinct.size > 1 else max(1.0, abs(low) * 1e-9)
    repeated = distinct.size <= 1 + sample.size / 2
    gap = gap if repeated and high - low <= FEW_STEPS * gap else 0
    is_time = column.kind != "number"
    shift = None if gap or linear or is_time else logarithm.shift_for(sample, low, high)
    if shift is not None:
        low, high = _without_outliers(*(logarithm.of(each, shift) for each in (sample, extremes)))
    if gap:  # each lane is whole, and a few more need no gutter
        inside = distinct[(distinct >= low) & (distinct <= high)]
        low, high = extremes if np.ptp(extremes) <= FEW_STEPS / 4 * gap else inside[[0, -1]]
    margin = gap / 2 or 0.01 * (high - low)
    usual = sample[len(sample) // 10 : len(sample) - len(sample) // 10]
    years = YEARS[0] <= usual[0] <= usual[-1] <= YEARS[1] and not np.any(usual % 1)
    style: dict[str, Any] = {"kind": column.kind, "years": years and not is_time, "shift": shift}
    note = "" if shift is None else "log scale"
    return _fitted(Axis(column.values, low - margin, high + margin, step=gap, note=note, **style))


def level_name(level: Any) -> str:
    """Write a category's level as its lane is labelled."""
    return level if isinstance(level, str) else numbers.cell(level)


def _without_outliers(sample: np.ndarray, extremes: np.ndarray) -> tuple[float, float]:
    """The range to show. A far outlier would squash all other rows into a line."""
    low, high = extremes.tolist()
    trimmed = max(1, sample.size // 100) if sample.size >= 10 else 0
    bottom, top = sample[trimmed], sample[-1 - trimmed]
    # So would a common stand-in, such as 9999-12-31, that lies far from all the real values.
    inner = sample[trimmed : sample.size - trimmed]
    if inner.size >= 50 and top > bottom:
        cut = int(np.diff(inner).argmax()) + 1
        below, above = inner[:cut], inner[cut:]  # on either side of the widest gap
        rest = below if above[0] == top else above
        if (above[0] == top or below[-1] == bottom) and 0 < 20 * (
            rest[-1] - rest[0]
        ) < top - bottom:
            bottom, top = rest[0], rest[-1]
    if reach := top - bottom:
        low = bottom - 0.1 * reach if low < bottom - 0.9 * reach else low
        high = top + 0.1 * reach if high > top + 0.9 * reach else high
    return low, high


def _fitted(draft: Axis) -> Axis:
    """Make room for the gutters and the lane that a draft's values need, and place them."""
    values, gap, span = draft.places, draft.step, draft.high - draft.low
    missing = np.flatnonzero(np.isnan(values))
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], float)
    below, above = draft._unsqueezed(ends) * (-1, 1) > (0, 1)
    pitch = gap / (span + gap * sum(map(bool, (missing.size, below, above))))
    lane, gutter = max(MISSING_LANE, pitch) if missing.size else 0.0, max(GUTTER, pitch)
    start, end = lane + gutter * below, 1 - gutter * above
    spread = FILLED * gap * (end - start) / span
    axis = replace(draft, start=start, end=end, missing=lane, gutter=gutter, spread=spread)
    reach = np.nan_to_num((axis._unsqueezed(ends) - (start, end)) * (-1, 1)).clip(0, 1e30)
    out, words = (gutter / 2, ("from ", "to ")) if gap else (gutter, ("", ""))
    gutters = zip((start - out, end + out), words, ends.tolist(), (below, above), strict=True)
    extras = [(place, word + _label(axis, value)) for place, word, value, used in gutters if used]
    extras += [(lane / 2, "missing")] * bool(missing.size)
    axis = replace(axis, reach=(reach[0], reach[1]), extras=tuple(extras))
    places = axis.locate(values)
    scattered = np.random.default_rng(0).random(missing.size) - 0.5
    places[missing] += scattered * max(0.0, FILLED * lane - spread)
    return replace(axis, places=places)


def _label(axis: Axis, value: float) -> str:
    """Write the farthest value in a gutter."""
    if axis.kind == "date":
        return calendar.day(value)
    if axis.kind == "duration":
        return numbers.duration(value)
    if 1e10 <= abs(value) < 1e18:
        return numbers.compact(float(f"{value:.3g}"))
    number = (
        f"{value:{'' if axis.years else ','}.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.3g}"
    )
    return number.replace("-", "−", value < 0)
