"""Measures how each feature's distribution differs between the rows of two runs (data drift).

The size of a shift is the Kolmogorov-Smirnov distance for numbers and dates, and the total
variation distance for levels. Both run from 0 to 1, and count missing as one more value.
"""

from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS, Bins
from permgl.analysis.intervals import adjusted_p_values
from permgl.analysis.verdicts import FALSE_DISCOVERY_RATE
from permgl.data.problem import take_values
from permgl.study.study import Study
from permgl.support.parallel.threads import evenly
from permgl.tables import Column

_MOST_ROWS = 50_000  # that are read of each study; they place a shift to within 0.01
_LEAST_SHIFT = 0.05  # a smaller one is not worth naming, however many rows show it
_LEAST_SHARE = 0.02  # of the rows, by which missing or unseen values must have grown
_CLEAR = 4  # standard errors by which a share must have grown, as there may be many columns
_CONSTANT = 0.999  # the share of one value in a column that counts as constant
_SINGLE_ROUNDING = 2e-7  # relative; a value that was stored in single precision is still the same
_SPIKE = 0.2  # the growth in the share of one value that marks a stuck measurement
_MANY_VALUES = 20  # distinct ones, from which a column of numbers is a measurement


class Shift(NamedTuple):
    """How the distribution of one feature's values differs between a first run and a later one. For
    a group of columns it describes the one that changed most.
    """

    column: str = ""
    kind: str = ""  # of the column, or empty if the two studies disagree on it
    size: float = np.nan  # from 0 to 1; NaN if the values cannot be compared
    outside: float = np.nan  # the share of later rows beyond the first's range, or with a new level
    p_value: float = np.nan
    moved: bool = False  # whether the shift is beyond chance, and large enough to name
    left_range: bool = False  # whether `outside` is more than chance gives
    went_missing: bool = False
    missing: tuple[float, float] = (0.0, 0.0)  # the shares of missing values, first and later
    stuck: float = 0.0  # the share of later rows that suddenly have one value, or 0
    medians: tuple[Any, Any] | None = None
    new_levels: tuple[Any, ...] = ()  # those that several rows have, commonest first
    commoner: tuple[Any, float, float] | None = None  # the level that gained most, and its shares
    variance_ratio: float = np.nan  # later over first; for levels, of Gini's impurity
    rewritten: float = np.nan  # if both have as many rows: the share that differ, row by row

    @property
    def is_abnormal(self) -> bool:
        """Whether the column's later values look like a data fault: they left the old range, went
        missing, or stuck at one value.
        """
        return self.left_range or self.went_missing or self.stuck > 0

    @property
    def is_notable(self) -> bool:
        """Whether the column's change is worth reporting: its distribution moved significantly and
        by enough, or its values look like a data fault.
        """
        return self.moved or self.is_abnormal


def shifts_of(first: Study, later: Study) -> tuple[Shift, ...]:
    """Return for each feature of the run `later` how its distribution differs from that in the run
    `first`. A feature that `first` lacks gets an entry of NaNs.
    """
    samples = _Sample(first), _Sample(later)
    shifts = []
    for members in later.members:
        shared = [name for name in members if all(name in each.places for each in samples)]
        own = [_shift(name, *samples) for name in shared]
        shift = max(own, key=_severity, default=Shift())
        p_value = float(np.minimum(shift.p_value * len(own), 1))  # by Bonferroni's rule
        shifts.append(shift._replace(p_value=p_value))
    p_values = adjusted_p_values(np.array([shift.p_value for shift in shifts]))
    judged = []
    for shift, p_value in zip(shifts, p_values.tolist(), strict=True):
        moved = p_value <= FALSE_DISCOVERY_RATE and shift.size >= _LEAST_SHIFT
        judged.append(shift._replace(p_value=p_value, moved=moved))
    return tuple(judged)


def on_one_scale(first: Column, later: Column) -> Column:
    """Return the categorical column `later` recoded so that each category has the same integer code
    as in `first`, with new categories after those. Other kinds of column are returned as they are.
    """
    if later.kind != "category" or first.kind != "category":
        return later
    codes = {level: code for code, level in enumerate(first.levels)}
    recoded = [codes.setdefault(level, len(codes)) for level in later.levels]
    own = np.nan_to_num(later.floats(), nan=len(recoded)).astype(np.intp)
    return Column("category", np.array([*recoded, np.nan])[own], tuple(codes))


class _Sample:
    """Up to 50,000 representative rows of a run, on which to compare a column's distribution with
    another run's. `count` is how many of them are independent.
    """

    def __init__(self, study: Study) -> None:
        rows = study.recipients
        if study.representative is not None:
            rows = rows[study.representative]
        self._rows = rows[evenly(len(rows), _MOST_ROWS)]
        self._table = study.rows.table
        self.places = {name: place for place, name in enumerate(self._table.names)}
        units = study.rows.units
        # Rows that depend on each other count once, since they may all share a value.
        self.count = len(self._rows) if units is None else len(np.unique(units[self._rows]))

    def column(self, name: str) -> Column:
        """Return the sampled rows' values of the model's column `name`."""
        values = self._table.column(self.places[name])
        if len(self._rows) < len(values):
            values = take_values(values, self._rows)
        return Column.of(values)


def _severity(shift: Shift) -> tuple[bool, float]:
    """Return a sort key for a change in a column's distribution: whether it looks like a data
    fault, then its size, with NaN as 0.
    """
    return shift.is_abnormal, float(np.nan_to_num(shift.size))


def _shift(name: str, one: _Sample, other: _Sample) -> Shift:
    """Return how the distribution of the column `name` differs between the first run's rows, `one`,
    and the later run's, `other`. The p-value is not yet adjusted for the number of columns.
    """
    first = one.column(name)
    later = on_one_scale(first, other.column(name))
    if first.is_free_text:
        return Shift(name, first.kind)
    before = first.floats()
    after = later.floats()
    known_before = np.sort(before[~np.isnan(before)])
    known_after = np.sort(after[~np.isnan(after)])
    missing = 1 - len(known_before) / len(before), 1 - len(known_after) / len(after)
    counts = one.count, other.count
    shift = Shift(name, first.kind, missing=missing, went_missing=_has_grown(*missing, counts))
    if not len(known_before) or not len(known_after):
        size = abs(missing[1] - missing[0])
        return shift._replace(size=size, outside=0.0, p_value=_distance_p_value(size, counts))
    if first.kind != later.kind:
        return shift._replace(kind="", size=1.0, outside=1.0, p_value=0.0, left_range=True)

    if len(before) == len(after):
        same = np.isclose(before, after, rtol=_SINGLE_ROUNDING, atol=0, equal_nan=True)
        shift = shift._replace(rewritten=1 - np.count_nonzero(same) / len(same))
    if first.kind == "category":
        shift = _of_levels(shift, first, later, counts)
    else:
        shift = _of_numbers(shift, later, known_before, known_after, counts)
    return shift._replace(stuck=_stuck_share(first.kind, known_before, known_after, counts))


def _of_numbers(
    shift: Shift, column: Column, before: np.ndarray, after: np.ndarray, counts: tuple[int, int]
) -> Shift:
    """Return `shift` with the measures of how a numeric or time column changed filled in: the
    Kolmogorov-Smirnov distance and p-value, share outside the old range, medians and variance
    ratio.

    `before` and `after` are two samples' sorted non-missing values, and `counts` their sizes for
    the tests.
    """
    both = np.concatenate([before, after])
    share_before = (1 - shift.missing[0]) / len(before)  # of the rows, for each known value
    share_after = (1 - shift.missing[1]) / len(after)
    distances = before.searchsorted(both, "right") * share_before
    distances -= after.searchsorted(both, "right") * share_after
    size = float(np.abs(distances).max())
    inside = after.searchsorted(before[-1], "right") - after.searchsorted(before[0])
    outside = float((len(after) - inside) * share_after)

    middles = before[len(before) // 2], after[len(after) // 2]
    medians = None
    if min(len(before), len(after)) >= FEWEST_ROWS and np.isfinite(middles).all():
        medians = column.value(middles[0]), column.value(middles[1])
    with np.errstate(all="ignore"):  # a column may be constant, or hold infinities
        variance_ratio = float(after.var() / before.var())
    return shift._replace(
        size=size,
        outside=outside,
        p_value=_distance_p_value(size, counts),
        left_range=_has_grown(2 / (counts[0] + 1), outside, counts),
        medians=medians,
        variance_ratio=variance_ratio,
    )


def _of_levels(shift: Shift, first: Column, later: Column, counts: tuple[int, int]) -> Shift:
    """Return `shift` with the measures of how a categorical column changed from `first` to `later`
    filled in, such as the distance, chi-squared p-value and new categories.

    `counts` are the two samples' sizes for the tests. Rare categories count together, as one.
    """
    from scipy.special import chdtrc, rel_entr

    # Both samples choose the common categories. Those that are commonest in just one of them are
    # partly so by luck, and would seem to have become rarer in the other.
    both = np.concatenate([first.floats(), later.floats()])
    bins = Bins.of(Column("category", both, later.levels), 0)
    shares = []
    rows = []
    for column in (first, later):
        values = column.floats()
        shares.append(np.bincount(bins.codes(values), minlength=bins.missing + 1) / len(values))
        rows.append(np.bincount(values[~np.isnan(values)].astype(np.intp), None, len(later.levels)))
    pooled = np.average(shares, axis=0, weights=counts)
    gaps = (shares[1] - shares[0])[pooled > 0]
    # Pearson's statistic is too large where a small sample has a row or two of a rare category, and
    # the likelihood ratio where the cells hold only a few rows each. The smaller one is safe.
    pearson = np.sum(gaps**2 / pooled[pooled > 0]) / (1 / counts[0] + 1 / counts[1])
    likelihood_ratio = 2 * np.dot(counts, rel_entr(shares, pooled).sum(axis=1))
    statistic = np.clip(likelihood_ratio, 0, pearson)

    new_rows = np.where(rows[0] == 0, rows[1], 0)
    outside = float(new_rows.sum() / len(later.values))
    by_chance = np.count_nonzero(rows[0] == 1) / len(first.values)  # Good and Turing's estimate
    if counts[0] < len(first.values):  # a level may belong to a single unit
        by_chance = max(by_chance, np.count_nonzero(rows[0]) / counts[0] / 2)
    commonest = np.argsort(-new_rows, kind="stable")[: np.count_nonzero(new_rows >= FEWEST_ROWS)]
    gains = rows[1] / len(later.values) - rows[0] / len(first.values)
    top = int(gains.argmax())
    commoner = None
    if rows[1][top] >= FEWEST_ROWS:
        share = float(rows[1][top] / len(later.values))
        commoner = later.levels[top], share - float(gains[top]), share
    impurities = [1 - np.square(each).sum() for each in shares]
    return shift._replace(
        size=max(float(np.abs(gaps).sum() / 2), outside - by_chance),
        outside=outside,
        p_value=float(chdtrc(max(1, len(gaps) - 1), statistic)),
        left_range=_has_grown(by_chance, outside, counts),
        new_levels=tuple(later.levels[code] for code in commonest),
        commoner=commoner,
        variance_ratio=float(impurities[1] / impurities[0]) if impurities[0] > 0 else np.nan,
    )


def _stuck_share(
    kind: str, before: np.ndarray, after: np.ndarray, counts: tuple[int, int]
) -> float:
    """Return the share of a column's later values that equal their commonest value, if the column
    looks newly stuck at it, and otherwise 0. It looks stuck if that share grew significantly, and
    the column is now all but constant or was a continuous measurement.

    `before` and `after` are the sorted non-missing values of the two samples, `counts` their
    numbers of independent rows, and `kind` the column's type, such as "category".
    """
    starts = np.flatnonzero(after[1:] != after[:-1]) + 1
    ends = np.concatenate([[0], starts, [len(after)]])
    lengths = ends[1:] - ends[:-1]
    share = float(lengths.max() / len(after))
    if share < _SPIKE:
        return 0.0
    earlier = np.count_nonzero(before == after[ends[lengths.argmax()]]) / len(before)
    if not _has_grown(earlier, share, counts):
        return 0.0
    if share >= _CONSTANT:
        return share
    is_measured = kind != "category" and len(np.unique(before)) >= _MANY_VALUES
    return share if is_measured and share >= _SPIKE + 3 * earlier else 0.0


def _has_grown(before: float, after: float, counts: tuple[int, int]) -> bool:
    """Decide whether the proportion `after` exceeds the proportion `before` by more than 0.02 and
    by more than four standard errors. `counts` holds the two samples' sizes.
    """
    pooled = min(1.0, (before * counts[0] + after * counts[1]) / sum(counts))
    error = (pooled * (1 - pooled) * (1 / counts[0] + 1 / counts[1])) ** 0.5
    return bool(after - before > max(_LEAST_SHARE, _CLEAR * error))


def _distance_p_value(size: float, counts: tuple[int, int]) -> float:
    """Return the asymptotic p-value of the Kolmogorov-Smirnov distance `size` between two samples
    whose sizes are `counts`.
    """
    from scipy.special import kolmogorov

    return float(kolmogorov(size / (1 / counts[0] + 1 / counts[1]) ** 0.5))
