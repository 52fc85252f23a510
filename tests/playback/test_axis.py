import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from permgl.playback import axis as axes
from permgl.playback.cells import CellBins
from permgl.tables import Column
from permgl.tables.level_order import natural_order

RNG = np.random.default_rng(0)


def arrow(values, kind):
    return pd.Series(pa.array(values, kind), dtype=pd.ArrowDtype(kind))


def project(column):
    return axes.project(Column.of(column))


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
        np.array([1, np.inf, -6e4, 6e4], np.float16),
        np.array([-1.7e308, 0, 1.7e308]),
        np.array([1, 2, 5], np.longdouble),
        pd.Series([2**100, -(2**100), 3]),
        pd.Series([Decimal("1.5"), None, Decimal(10) ** 30]),
        pd.Series([1j, 2]),
        pd.Series([b"\xff\x00", b"a", None]),
        pd.Series([[1, 2], [], None]),
        pd.Series([np.arange(2), np.arange(3)]),
        pd.Series([{"a": 1}, {"a": [2]}]),
        pd.Series([datetime.time(1), datetime.time(2)]),
        pd.Series([datetime.timedelta(1), None, datetime.timedelta(900_000)], dtype=object),
        pd.Series(pd.period_range("2020-01", periods=3, freq="M")),
        pd.Series(pd.cut([1, 5, 30], [0, 2, 10, 100])),
        arrow([b"\xff", None], pa.binary()),
        arrow([[1], [2, 3], None], pa.list_(pa.int8())),
        arrow([{"a": 1}, None], pa.struct([("a", pa.int8())])),
        arrow([Decimal("1.25"), None], pa.decimal128(38, 2)),
        arrow([1, None, 9], pa.duration("s")),
        arrow([None, None], pa.timestamp("s")),
    ],
)
def test_every_column_has_a_place_and_a_label(column):
    axis = project(column)
    assert np.all((axis.places >= 0) & (axis.places <= 1))
    assert labels(axis)


@pytest.mark.parametrize(
    "saved",
    [
        lambda days: pd.Series(days, dtype=object),
        lambda days: pd.Series([day.date() for day in days]),
        lambda days: pd.Series([day.replace(tzinfo=datetime.UTC) for day in days], dtype=object),
        lambda days: pd.Series(np.array(days, "M8[s]")),
        lambda days: arrow(days, pa.timestamp("us")),
        lambda days: arrow(days, pa.timestamp("ms", "UTC")),
        lambda days: arrow([day.date() for day in days], pa.date32()),
    ],
)
def test_a_common_open_ended_date_leaves_room_for_the_real_ones(saved):
    days = [datetime.datetime(2020, 1, 1) + datetime.timedelta(day) for day in range(1462)]
    axis = project(saved(days + [datetime.datetime(9999, 12, 31)] * 400))
    assert labels(axis)["2021"] == pytest.approx(axis.places[366])
    assert labels(axis)["9999-12-31"] == pytest.approx(axis.places[-1]) == 1
    assert np.ptp(axis.places[:1462]) > 0.7


@pytest.mark.parametrize("zeros", [0, 2, 600])
def test_a_skewed_column_gets_a_log_axis_that_keeps_its_zeros(zeros):
    axis = project(np.concatenate([[1000], np.exp(RNG.normal(7, 1.5, 2000)), np.zeros(zeros)]))
    assert axis.note == "log scale" and 0.3 < np.median(axis.places[:2000]) < 0.7
    assert labels(axis)["1,000"] == pytest.approx(axis.places[0])
    assert axis.value(axis.places[0]) == pytest.approx(1000, rel=1e-4)
    assert labels(axis).get("0") == (pytest.approx(axis.places[-1], abs=1e-6) if zeros else None)


def test_other_columns_stay_linear():
    for column in (RNG.normal(size=999), RNG.uniform(size=999), RNG.exponential(size=999) - 1):
        assert not project(column).note


def test_years_have_no_comma_and_amounts_do():
    assert "1960" in labels(project(RNG.integers(1872, 2011, 500)))
    assert "2,000" in labels(project(RNG.integers(400, 4000, 500)))


@pytest.mark.parametrize(
    "values",
    [[0, 10, 25, 50], [1, 2, 3.5], [3, 5, 8], pd.date_range("2020-01-01", periods=24, freq="MS")],
)
def test_unevenly_spaced_values_each_lie_in_the_middle_of_a_lane(values):
    axis = project(pd.Series(values).repeat(20))
    distances = abs(np.unique(axis.places)[:, None] - axis.lanes.mean(axis=1))
    assert distances.min(axis=1).max() < 0.15 * axis.spread
    assert len(set(distances.argmin(axis=1))) == len(values)


def test_outliers_of_a_count_keep_out_of_its_lanes():
    axis = project(np.append(RNG.integers(0, 4, 999), [300, 900]))
    assert len(axis.lanes) == 5 and labels(axis)["to 900"] == pytest.approx(axis.lanes[-1].mean())
    assert axis.places[-2:].min() - axis.spread / 2 > axis.end


@pytest.mark.parametrize(
    "order",
    [
        "-3|2|10|1,200",
        "Jan|Feb|Dec",
        "monday|Friday|SUNDAY",
        "6 months|12 months",
        "<18|18-24|25-34|100+",
        "A2|A10|B1",
        "Low|Medium|High",
    ],
)
def test_text_with_an_order_of_its_own_keeps_it(order):
    levels = sorted(order.split("|"))
    assert [levels[index] for index in natural_order(levels)] == order.split("|")


def test_mere_names_have_no_order():
    assert natural_order(["CA", "NY", "TX"]) is natural_order(["I1", "IF", "SI1", "VVS2"]) is None


def test_a_lane_is_one_bar_that_counts_all_its_rows():
    axis = project(pd.Series([*"abc", None]))
    bars = CellBins.of(axis, (-0.03, 1.03), 500, 6)
    cells = ((axis.lanes + 0.03) / 1.06 * 500).astype(int)
    owners = bars.starts.searchsorted(cells, "right") - 1
    assert owners.T.tolist() == [np.flatnonzero(bars.is_lane).tolist()] * 2
    assert np.ptp(bars.widths[bars.is_lane]) < 1e-6 and (bars.covering < 0).sum() > 100
