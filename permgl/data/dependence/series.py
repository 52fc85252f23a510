"""Detects a time series: a column of times, or the order of the rows, along which neighbouring rows
have similar targets.
"""

import numpy as np

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import MISSING, SearchSample, beyond_chance, words_of
from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.support.text.phrases import counted, quoted

_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_WORDS = _DATE_WORDS.union(
    words_of("t ts dt ds time day days week month quarter year yr period wave step")
)
_CLOCK_WORDS = set(words_of("hour minute second dayofyear doy yday mday"))
_FILLERS = _CLOCK_WORDS.union(words_of("id idx index key no nr num number stamp"))
_BIRTH_WORDS = set(words_of("birth birthday birthdate born dob"))
_PLACE_WORDS = set(words_of("lat latitude lon long lng longitude"))

FEWEST_TIMES = 20
_LEAST_SHARED = 0.1  # of the target, between neighbours in time
_CLEARLY_SHARED = 0.3
_GLANCED_ROWS = 2048
_MOSTLY_SORTED = 0.9  # of a column's steps, if they go one way


def time_columns(sample: SearchSample) -> list[int]:
    """Return the positions of the sample's columns that hold dates or are named as times, those
    with most distinct values first. Birth dates and columns that are over a tenth empty do not
    count.
    """
    found = []
    for at, name in enumerate(sample.names):
        role = sample.roles[at]
        is_time = role == "time" or (role == "amount" and _names_time(name))
        is_full = sample.sorted[at, len(sample.rows) * 9 // 10] != MISSING
        if is_time and is_full and _BIRTH_WORDS.isdisjoint(words_of(name)):
            found.append(at)
    return sorted(found, key=lambda at: -sample.levels[at])


def concerns_time(sample: SearchSample, at: int) -> bool:
    """Decide, by its type or name, whether the sample's column at position `at` is a time or a part
    of one, such as the day of the month.
    """
    words = set(words_of(sample.names[at]))
    return sample.roles[at] == "time" or bool(words & (_TIME_WORDS | _CLOCK_WORDS))


def find_series(
    sample: SearchSample, times: list[int], within: int | None = None
) -> Dependence | None:
    """Return the rows' order in time by the first of the columns `times` (positions in `sample`)
    along which neighbouring rows have similar targets, or None if there is none.

    If that column may not be the time of observation, the result holds only a warning. `within` is
    the position of a column that tells apart a few series which share their times.
    """
    doubt = None
    for at in times:
        if sample.levels[at] < FEWEST_TIMES:
            continue
        shared = _shared_with_next(sample, at, within)
        in_order = _share_in_order(sample.consecutive, at) >= _MOSTLY_SORTED
        if in_order and shared < _LEAST_SHARED:  # a random sample parts close neighbours
            shared = _shared_with_next(sample.consecutive, at, within)
        if shared < _LEAST_SHARED:
            continue
        if within is not None or _is_time_of_observation(sample, at, in_order):
            return by_time(sample.whole(at), quoted(sample.names[at]))
        if doubt is None and sample.roles[at] == "time" and shared > _CLEARLY_SHARED:
            doubt = Dependence(doubt=_may_be_the_time(sample.names[at]))
    return doubt


def by_time(times: np.ndarray, what: str) -> Dependence:
    """Return a `Dependence` for a time series, in which `times` holds each row's time. `what` names
    those times in the note to the user, such as "'date'".
    """
    found = f"Rows form a series in {what}"
    undated = int(np.count_nonzero(times == MISSING))
    if undated:
        found += f" (with {counted(undated, 'row')} of unknown time put last)"
    codes = np.unique(times, return_inverse=True)[1]
    return Dependence(codes, in_time=True, found=found, held_out="long stretches of time")


def find_undated_series(sample: SearchSample) -> Dependence | None:
    """Return a `Dependence` that holds only a warning if the rows look like a time series without a
    time column: neighbours have similar targets, and a feature drifts like a random walk. Otherwise
    return None.

    A model that is fitted on a random part of such rows fills in the gaps between them, so its
    errors do not show the dependence.
    """
    y = sample.problem.y[:_GLANCED_ROWS]
    y = y.reshape(len(y), -1)[:, 0]
    if y.dtype.kind == "f" and _mean_square_step(y, 1) > 1.5 * y.var():
        return None  # most tables stop here, before any more rows are read
    run = sample.consecutive
    order = np.argsort(run.rows)
    shared = run.target.shared(order[1:], order[:-1])
    # In a table that is sorted by class, the target changes only a few times.
    if beyond_chance(shared) < 0.5 or np.count_nonzero(shared < 1) < FEWEST_TIMES:
        return None
    for at, role in enumerate(run.roles):
        is_fine = run.levels[at] > len(order) / 4 and run.sorted[at, -1] != MISSING
        is_place = not _PLACE_WORDS.isdisjoint(words_of(run.names[at]))
        if role == "amount" and is_fine and not is_place and _wanders(run, at, order):
            return Dependence(doubt=_may_be_a_series())
    return None


def _wanders(run: SearchSample, at: int, order: np.ndarray) -> bool:
    """Decide whether the column at position `at` of the sample `run` drifts like a random walk when
    its rows are read in `order`.

    It must move both up and down in small steps, and differ far more across eight rows than across
    one. A column of a merely sorted table fails one of those tests.
    """
    values = run.values[at, order]
    near = _mean_square_step(values, 1)
    is_smooth = near < 0.4 * values.var() and _mean_square_step(values, 8) > 3 * near
    keeps_moving = np.count_nonzero(np.diff(values)) > len(values) / 2
    return bool(is_smooth and keeps_moving and _share_in_order(run, at) < _MOSTLY_SORTED)


def _mean_square_step(values: np.ndarray, lag: int) -> float:
    """Return the mean square of the difference between values that are `lag` rows apart."""
    return float(np.square(values[lag:] - values[:-lag]).mean())


def _may_be_a_series() -> Remark:
    """Return the warning that the rows may be a time series, with the options that settle it."""
    return Remark(
        "Neighbouring rows have similar targets and features, as in a time series. If it is one, "
        "the intervals are too narrow, and a random split gives too good a score.",
        'Then give --time rows or time="rows". If not, give --time none or time=None.',
        Cure("It is a series", {"time": "rows"}),
        Cure("It is not a series", {"time": "none"}),
        weight=MISLEADS,
    )


def _may_be_the_time(name: str) -> Remark:
    """Return the warning that column `name` may be the rows' time, with the options that settle
    it.
    """
    return Remark(
        f"Rows that are close in {quoted(name)} have similar targets. If that is when they were "
        "observed, the intervals are too narrow and noise may look important.",
        "Then name it with --time or time=. If not, give --time none or time=None.",
        Cure("It is the time", {"time": name}),
        Cure("It is not", {"time": "none"}),
        weight=MISLEADS,
    )


def _names_time(name: str) -> bool:
    """Decide whether a column's name means a time and nothing else, as "year" and "week_no" do."""
    words = set(words_of(name)) - _FILLERS
    return bool(words) and words <= _TIME_WORDS


def _is_time_of_observation(sample: SearchSample, at: int, in_order: bool) -> bool:
    """Decide whether the sample's column at position `at` tells when each row was observed, and is
    not some other time such as a duration or a car's model year. `in_order` says that the table is
    mostly sorted by it.

    A date qualifies if `in_order`, or if its name means only a time, such as "date". Otherwise the
    values must be evenly spaced, and either nearly all distinct or fully sorted. That rules out
    cycles such as the day of the month.
    """
    name = sample.names[at]
    is_date = sample.roles[at] == "time" or not _DATE_WORDS.isdisjoint(words_of(name))
    if is_date and (in_order or _names_time(name)):
        return True
    is_distinct = sample.levels[at] >= 0.9 * len(sample.rows)
    if not is_distinct and _share_in_order(sample, at) < 1:
        return False
    times = sample.consecutive.sorted[at] if in_order else sample.sorted[at]
    steps = np.diff(np.unique(times[times != MISSING]))
    if not len(steps):
        return False
    is_usual = np.abs(steps / np.median(steps) - 1) < 0.15
    return bool(is_usual.mean() > 0.8)


def _shared_with_next(sample: SearchSample, at: int, within: int | None) -> float:
    """Sort the sample's rows by the column at position `at`, and return how similar the targets of
    adjacent rows are, from 0 (no more than by chance) to 1 (equal).

    `within` is None, or the position of a column that tells several series apart, such as the city.
    Each series is then sorted separately, and only similarity beyond that of two random rows of one
    series counts.
    """
    luck = np.random.default_rng(0).random(len(sample.rows))
    series = np.zeros(len(sample.rows))
    base = 0.0  # what any two rows of one series share
    if within is not None:
        series = sample.values[within]
        at_random = np.lexsort((luck, series))
        base = sample.target.shared(at_random[1:], at_random[:-1]).mean()
    order = np.lexsort((luck, sample.values[at], series))
    shared = sample.target.shared(order[1:], order[:-1])
    return beyond_chance((shared - base) / max(1 - base, 0.01))


def _share_in_order(sample: SearchSample, at: int) -> float:
    """Return the share of column `at`'s changes from row to row that go in its commoner direction,
    up or down, or 1 if it never changes. Missing values are skipped.
    """
    values = sample.values[at, np.argsort(sample.rows)]
    steps = np.diff(values[values != MISSING])
    rises = np.count_nonzero(steps > 0)
    falls = np.count_nonzero(steps < 0)
    if not rises + falls:
        return 1.0
    return float(max(rises, falls) / (rises + falls))
