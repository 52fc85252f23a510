"""Amounts, durations, ticks and calendar periods as people read them."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from permgl.support.text import calendar, numbers


def test_large_amounts_are_written_in_words():
    assert numbers.number(4.992e9) == "4.992 billion"
    assert numbers.short(-1.2e13) == "−12.0 trillion"
    assert numbers.short(3e8, like=5e9) == "0.30 billion"
    assert numbers.number(0.0, like=5e9) == "0"
    assert numbers.apart(4.9921e9, 4.9925e9) == ("4.9921 billion", "4.9925 billion")
    for value in np.geomspace(1, 9e20, 200):
        assert "e+" not in numbers.number(value) + numbers.short(value) + numbers.cell(value)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (dt.timedelta(days=3, hours=12), "3.5 days"),
        (pd.Timedelta(minutes=-90), "-1.5 hours"),
        (np.timedelta64(60, "s"), "1 minute"),
        (dt.timedelta(0), "0 seconds"),
    ],
)
def test_a_duration_has_its_unit(value, text):
    assert numbers.cell(value) == text


@pytest.mark.parametrize("ticks", [numbers.ticks, numbers.duration_ticks, calendar.ticks])
def test_every_axis_has_two_distinct_ticks_and_not_too_many(ticks):
    rng = np.random.default_rng(0)
    for _ in range(1000):
        span = 10 ** rng.uniform(0.5, 10.5)
        low = span * rng.uniform(-3, 3)
        count = rng.uniform(0.2, 9)
        values, labels = zip(*ticks(low, low + span, count), strict=True)
        assert 2 <= len(set(labels)) == len(values) <= max(2, 2 * count + 2)
        assert low <= min(values) < max(values) <= low + span
        assert "e+" not in "".join(labels)


def test_ticks_of_durations_fall_on_round_times():
    assert [label for _, label in numbers.duration_ticks(0, 86_400, 4)][:2] == ["0 h", "6 h"]
    assert numbers.duration_ticks(0, 86_400 * 45, 3)[-1] == (86_400 * 40, "40 d")


@pytest.mark.parametrize(
    ("start", "end", "step", "first", "count"),
    [
        ("1903", "2024", "90D", "1900 to 1904", 25),
        ("2005", "2024-12", "7D", "2005", 20),
        ("2020", "2023-12-31", "D", "2020 Q1", 16),
        ("2023", "2024-12-31", "D", "2023-01", 24),
        ("2023", "2024-12-31", "QS", "2023 Q1", 8),
        ("2024-01-03", "2024-03-31", "D", "week of 2024-01-01", 13),
        ("2024-02-01", "2024-02-20", "h", "2024-02-01", 20),
        ("2024-02-01", "2024-02-01 23:59", "min", "2024-02-01 00:00", 24),
    ],
)
def test_periods_are_as_short_as_the_limit_allows(start, end, step, first, count):
    seconds = pd.date_range(start, end, freq=step, unit="s").asi8.astype(float)
    positions, names = calendar.periods(seconds, 30)
    assert (names[0], len(names)) == (first, count)
    assert np.unique(positions).tolist() == list(range(count))
    assert (np.diff(positions) >= 0).all()
