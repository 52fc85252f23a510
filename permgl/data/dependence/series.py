"""A time order, in which neighbouring rows share their target."""

import numpy as np

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import Sample, beyond_chance, middle_rows
from permgl.data.dependence.values import MISSING, words_of
from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.support.text.phrases import quoted

_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_WORDS = {*_DATE_WORDS, *words_of("t ts dt ds time day days week month quarter year yr")}
_TIME_WORDS |= {"period", "wave", "step"}
_CLOCK_WORDS = set(words_of("hour minute second dayofyear doy yday mday"))
_FILLERS = {*_CLOCK_WORDS, *words_of("id idx index key no nr num number stamp")}
_BIRTH_WORDS = set(words_of("birth birthday birthdate born dob"))
_PLACE_WORDS = set(words_of("lat latitude lon long lng longitude"))

FEWEST_TIMES = 20
_LEAST_SHARED = 0.1  # of the target, between neighbours in time
_CLEARLY_SHARED = 0.3
_SORTED = 0.9  # of a column's steps, if they go one way


def time_columns(sample: Sample) -> list[int]:
    """The columns that hold dates, or are named as times, and are nearly full."""
    return [
        at
        for at, (name, kind) in enumerate(zip(sample.names, sample.kinds, strict=True))
        if (kind == "date" or (kind == "number" and _names_time(name)))
        and sample.sorted[at, len(sample.rows) * 9 // 10] != MISSING
        and _BIRTH_WORDS.isdisjoint(words_of(name))
    ]


def concerns_time(sample: Sample, at: int) -> bool:
    """Whether a column is a time or a part of one, such as the day of the month."""
    words = words_of(sample.names[at])
    return sample.kinds[at] == "date" or not {*_TIME_WORDS, *_CLOCK_WORDS}.isdisjoint(words)


def series(sample: Sample, times: list[int], within: int | None = None) -> Dependence | None:
    """The first of the `times` columns along which the target drifts, or else a doubt.

    `within` is a column that tells apart a few series which share their times.
    """
    doubt = None
    for at in sorted(times, key=lambda at: -sample.levels[at]):
        if sample.levels[at] < FEWEST_TIMES:
            continue
        name, in_order = sample.names[at], _is_in_order(sample.run, at)
        shared = _drift(sample, at, within)
        if in_order and shared < _LEAST_SHARED:
            shared = _drift(sample.run, at, within)
        if shared < _LEAST_SHARED:
            continue
        if within is not None or _is_a_clock(sample, at, in_order):
            return in_time(sample.whole(at), quoted(name))
        if sample.kinds[at] == "date" and shared > _CLEARLY_SHARED and not doubt:
            doubt = Dependence(
                doubt=Remark(
                    f"Rows that are close in {quoted(name)} have much the same target. If that is "
                    "when they were observed, the result is too sure.",
                    "Then name it with --time or time=. If not, give --time none or time=None.",
                    Cure("It is the time", {"time": name}),
                    Cure("It is not", {"time": "none"}),
                    weight=MISLEADS,
                )
            )
    return doubt


def in_time(times: np.ndarray, what: str) -> Dependence:
    """The dependence of rows that were observed at these times."""
    order = np.unique(times, return_inverse=True)[1]
    return Dependence(order, True, f"Rows form a series in {what}", "long stretches of time")


def undated_series(sample: Sample) -> Dependence | None:
    """A doubt, where the target follows the order of the rows and some feature wanders along it."""
    rows, y = middle_rows(sample.problem.table.rows), sample.problem.y
    # Most tables stop here, before any more rows are read.
    y = y[rows].reshape(len(rows), -1)[:, 0]
    if y.dtype.kind == "f" and _variogram(y, 1) > 1.5 * y.var():
        return None
    run = sample.run
    order = np.argsort(run.rows)
    shared = run.target.shared(order[1:], order[:-1])
    # In a table that is sorted by class, the target changes only a few times.
    if beyond_chance(shared) < 0.5 or np.count_nonzero(shared < 1) < FEWEST_TIMES:
        return None
    amounts = [
        run.values[at, order]
        for at, kind in enumerate(run.kinds)
        if kind == "number" and run.levels[at] > len(rows) / 4 and run.sorted[at, -1] != MISSING
        if _PLACE_WORDS.isdisjoint(words_of(run.names[at]))
    ]
    if not any(map(_wanders, amounts)):
        return None
    return Dependence(
        doubt=Remark(
            "Neighbouring rows have much the same target and features, as in a time series. If it "
            "is one, the result is too sure.",
            "Then name a column that orders the rows with --time, or give time=range(len(X)). If "
            "not, give --time none or time=None.",
            Cure("It is no series", {"time": "none"}),
            weight=MISLEADS,
        )
    )


def _names_time(name: str) -> bool:
    words = set(words_of(name)) - _FILLERS
    return bool(words) and words <= _TIME_WORDS


def _is_in_order(sample: Sample, at: int) -> bool:
    times = sample.values[at, np.argsort(sample.rows)]
    return _is_sorted(times[times != MISSING])


def _is_a_clock(sample: Sample, at: int, in_order: bool) -> bool:
    """Whether a column tells when rows were observed, unlike a duration or the year of a car."""
    name = sample.names[at]
    dated = sample.kinds[at] == "date" or not _DATE_WORDS.isdisjoint(words_of(name))
    if dated and (in_order or _names_time(name)):
        return True
    if sample.levels[at] < 0.9 * len(sample.rows) and not in_order:
        return False
    times = sample.sorted[at] if not in_order else sample.run.sorted[at]
    steps = np.diff(np.unique(times[times != MISSING]))
    return bool(len(steps) and np.mean(np.abs(steps / np.median(steps) - 1) < 0.15) > 0.8)


def _drift(sample: Sample, at: int, within: int | None) -> float:
    """How far rows share their target with the next one in time."""
    apart = np.zeros(len(sample.rows)) if within is None else sample.values[within]
    luck = np.random.default_rng(0).random(len(apart))
    order, at_random = np.lexsort((luck, sample.values[at], apart)), np.lexsort((luck, apart))
    base = 0.0 if within is None else sample.target.shared(at_random[1:], at_random[:-1]).mean()
    return beyond_chance((sample.target.shared(order[1:], order[:-1]) - base) / max(1 - base, 0.01))


def _is_sorted(values: np.ndarray) -> bool:
    """Whether values rise, or fall, nearly all the time. They may start over now and then."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rises, falls) >= _SORTED * (rises + falls))


def _wanders(values: np.ndarray) -> bool:
    """Whether values move in small steps, and further with time.

    Those of a sorted table go one way, or scatter as widely from one row to the next as over eight.
    """
    near = _variogram(values, 1)
    if not (near < 2 * (1 - 0.8) * values.var() and _variogram(values, 8) > 3 * near):
        return False
    return bool(np.count_nonzero(np.diff(values)) > len(values) / 2) and not _is_sorted(values)


def _variogram(values: np.ndarray, lag: int) -> float:
    """The mean square of the difference between values that are `lag` rows apart."""
    return float(np.square(values[lag:] - values[:-lag]).mean())
