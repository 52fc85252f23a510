"""`Column` goes by what the values are, however they are stored."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from permgl.io import text_columns
from permgl.tables import Column

DAYS = [dt.date(2020, 1, 31), None, dt.date(1999, 12, 13)]
TIMES = pd.Series(pd.to_datetime(DAYS))
LASTED = [dt.timedelta(hours=1), None, dt.timedelta(days=2)]


def arrow(values, kind):
    return pd.Series(values, dtype=pd.ArrowDtype(kind))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8", "u8", "?"])
def test_a_plain_column_is_not_copied(dtype):
    values = np.ones((5, 2), dtype)[:, 0]
    assert np.shares_memory(Column.of(values).values, values)


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([Decimal("2.0"), None, Decimal(-1)]),
        pd.Series([Decimal("2.0"), None, -1]),
        pd.Series([2, None, -1.0], dtype=object),
        pd.Series([2, None, -1], dtype="Int8"),
        arrow([Decimal(2), None, Decimal(-1)], pa.decimal128(5, 2)),
        np.array([2, np.nan, -1], np.float16),
        np.array([2, np.nan, -1], np.longdouble),
    ],
)
def test_numbers(data):
    column = Column.of(data)
    assert column.kind == "number"
    assert_array_equal(column.floats(), [2, np.nan, -1])


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(DAYS),
        TIMES,
        TIMES.dt.tz_localize("Asia/Tokyo"),
        TIMES.dt.to_period("D"),
        TIMES.astype("category"),
        arrow(DAYS, pa.date32()),
        pd.Series(["2020-01-31", None, "1999-12-13"]),
        pd.Series(["31/01/2020", None, "13/12/1999"], dtype="category"),
    ],
)
def test_dates(data):
    column = Column.of(data)
    assert column.kind == "date"
    assert column.is_time
    assert np.isnan(column.values[1])
    assert column.value(column.values[0]) == dt.datetime(2020, 1, 31)


def test_text_is_a_date_only_if_it_is_unambiguous():
    either = pd.Series(["01/02/2020", "03/04/2020"])
    assert Column.of(either).kind == "category"
    assert Column.of(either, "dmy").kind == "date"
    assert Column.of(pd.Series(["2020-01-31", "never"])).levels == ("2020-01-31", "never")


@pytest.mark.parametrize(
    "data", [pd.Series(LASTED), pd.Series(LASTED, dtype=object), arrow(LASTED, pa.duration("s"))]
)
def test_durations(data):
    column = Column.of(data)
    assert column.kind == "duration"
    assert column.value(column.values[2]) == dt.timedelta(days=2)


@pytest.mark.parametrize(
    "order",
    [
        "Mon|Tues|Thur|Fri|Sun",
        "January|February|April|December",
        "jan.|sept.|oct.",
        "<18|18-24|25-64|65+",
        "9|10|100",
        "A2|A10|B1",
        "Low|Medium|High",
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_come_in_their_natural_order(order, dtype):
    cells = sorted(order.split("|"))
    column = Column.of(pd.Series(cells, dtype=dtype))
    assert column.ordered
    assert list(column.levels) == order.split("|")
    assert list(map(column.value, column.values)) == cells


def test_other_levels_are_sorted_unless_the_user_ordered_them():
    names = Column.of(pd.Series(["TX", "CA", None, "NY"]))
    assert (names.levels, names.ordered) == (("CA", "NY", "TX"), False)
    assert_array_equal(names.values, [2, 0, np.nan, 1])
    week = pd.Series(pd.Categorical(["Mon", "Sun"], ["Sun", "Sat", "Mon"], ordered=True))
    assert Column.of(week).levels == ("Sun", "Mon")
    assert Column.of(pd.Series([30, 4], dtype="category")).levels == (4, 30)


@pytest.mark.parametrize("cells", [[[1], [2], [1]], [1, "a", 1], [10**400, 1, 10**400]])
def test_any_other_objects_are_levels(cells):
    if cells[0] == 10**400 and pd.__version__.startswith("2."):
        pytest.skip("pandas 2 cannot factorize a column that starts with such an integer")
    column = Column.of(pd.Series(cells, dtype=object))
    assert column.kind == "category"
    assert column.values[0] == column.values[2] != column.values[1]


def test_booleans_text_and_periods_are_told_from_other_levels():
    for flags in (np.array([True, True]), pd.Series([True, None], dtype="boolean")):
        assert Column.of(flags).is_boolean
        assert Column.of(flags).values[0] == 1
    assert Column.of(pd.Series([f"note {n}" for n in range(50)])).is_free_text
    assert Column.of(pd.Series(["2024Q1", "2023Q4"])).is_time
    plain = Column.of(pd.Series(["a", "b"] * 25))
    assert not (plain.is_boolean or plain.is_free_text or plain.is_time)
    assert Column.of(pd.Series([None, None])).levels == ()


@pytest.mark.parametrize(
    ("distinct", "filled", "is_free"), [(46, 50, True), (45, 50, False), (10, 10, False)]
)
def test_a_file_and_a_frame_agree_on_free_text(distinct, filled, is_free):
    texts = pd.Series([f"note {n % distinct}" for n in range(filled)] + [None] * 30)
    assert Column.of(texts).is_free_text is is_free
    assert text_columns.is_free_text(text_columns.TextColumn.of(texts)) is is_free
