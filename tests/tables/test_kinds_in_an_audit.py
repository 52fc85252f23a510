"""Every part of an audit reads a column's kind alike."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import permgl

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 1000))
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in RNG.integers(1400, size=1000)]


def levels_by(column):
    X = pd.DataFrame({"a": A, "key": column})
    return permgl.explain(lambda X: X.a, X, A + B, repeats=2).by("key")["level"].unique().tolist()


def test_decimals_give_the_answers_of_floats():
    X = pd.DataFrame({"a": A.round(3), "twin": A + 0.05 * B})
    decimals = X.assign(a=[Decimal(f"{value:.3f}") for value in X.a])
    floats, exact = (
        permgl.explain(lambda X: X.a.astype(float) + X.twin, table, 2 * A + B, conditional=True)
        for table in (X, decimals)
    )
    assert_allclose(exact.mean, floats.mean)
    assert exact.by("a")["level"].tolist() == floats.by("a")["level"].tolist()


@pytest.mark.parametrize("form", [list, pd.to_datetime, lambda days: list(map(str, days))])
def test_dates_are_split_into_calendar_periods(form):
    assert levels_by(form(DAYS)) == [f"{y} Q{q}" for y in range(2020, 2024) for q in range(1, 5)]


def test_weekdays_are_listed_in_their_order():
    week = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    names = [week[day.weekday()] for day in DAYS]
    assert levels_by(names) == week
    result = permgl.explain(lambda X: 1.0 * (X.day == "Sun"), pd.DataFrame({"day": names}), A)
    assert result.effect("day")["value"].tolist() == week


def test_durations_are_shown_with_their_unit():
    waits = pd.to_timedelta(RNG.uniform(2, 60, 1000), "D")
    assert all(level.endswith(" days") for level in levels_by(waits))
    X = pd.DataFrame({"wait": waits, "a": A})
    result = permgl.explain(lambda X: X.wait.dt.days + X.a, X, waits.days + A + 5 * B)
    page = result.to_html()
    assert " days to " in page
    assert ">40 d<" in page


def test_a_target_that_is_a_sum_of_columns_is_warned_of():
    X = pd.DataFrame({"guests": A, "members": B, "rain": RNG.normal(size=1000)})

    def leaks(y):
        result = permgl.explain(lambda X: 0.8 * X.guests + X.members + 0.1 * X.rain, X, y)
        return [warning for warning in result.warnings if "leaks" in warning]

    [warning] = leaks(A + B)
    assert "'members' and 'guests'" in warning
    assert not leaks(A + B + 0.1 * RNG.normal(size=1000))
