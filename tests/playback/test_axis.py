import datetime

import numpy as np
import pandas as pd
import pytest

from permgl.playback.axis import project

RNG = np.random.default_rng(0)


def labels(axis):
    return {label: place for place, label in axis.ticks(0, 1, 8)}


def test_a_tick_lies_where_its_value_does():
    values = np.append(RNG.normal(size=500), 1.0)
    axis = project(values)
    assert labels(axis)["1"] == pytest.approx(axis.places[-1])


def test_a_huge_offset_keeps_values_apart():
    assert len(np.unique(project(1.7e9 + np.arange(600.0)).places)) == 600


def test_outliers_and_infinities_go_to_a_labelled_gutter():
    axis = project(np.append(RNG.uniform(size=500), [1e6, -np.inf]))
    assert np.ptp(axis.places[:-2]) > 0.6
    assert labels(axis)["1,000,000"] == pytest.approx(axis.places[-2]) == 1
    assert axis.places[-1] == pytest.approx(0, abs=1e-6)


def test_missing_values_have_a_lane_of_their_own():
    axis = project(np.append(RNG.normal(size=100), [np.nan] * 20))
    assert axis.places[100:].max() < axis.start <= axis.places[:100].min()
    assert "missing" in labels(axis)


def test_categories_keep_their_order_and_never_share_a_lane():
    sizes = pd.Categorical(["large", "small", None, "mid"], ["small", "mid", "large"], ordered=True)
    axis = project(pd.Series(sizes))
    assert list(labels(axis)) == ["missing", "small", "mid", "large"]
    assert np.diff(np.sort(axis.places)).min() > axis.spread > 0.1


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2020-01-01", "2024-01-01", freq="D"),
        pd.date_range("2020-01-01", "2024-01-01", freq="D", tz="Asia/Tokyo"),
        [datetime.date(2020, 1, 1) + datetime.timedelta(days) for days in range(1462)],
    ],
)
def test_dates_get_calendar_ticks(dates):
    axis = project(pd.Series(dates))
    assert labels(axis)["2021"] == pytest.approx(axis.places[366])


@pytest.mark.parametrize(
    "column",
    [
        np.zeros(5),
        np.full(5, 1e300),
        np.full(5, np.nan),
        np.array([True, False]),
        np.array([2**63, 1], np.uint64),
        pd.Series([None, None], dtype=object),
        pd.Series([1, "a", (2, 3)]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series(pd.to_timedelta([1, None, 500], "s")),
    ],
)
def test_every_column_has_a_place_and_a_label(column):
    axis = project(column)
    assert np.all((axis.places >= 0) & (axis.places <= 1))
    assert labels(axis)
