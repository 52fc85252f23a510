"""Every kind of column and label survives a file."""

import datetime as dt
import enum
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal
from pandas.testing import assert_series_equal
from scipy import sparse

from permgl.options import Options
from permgl.store.values import Decoder, Encoder
from permgl.tables import Table

DAYS = pd.Series(pd.to_datetime(["2024-03-30 12:00", None, "2024-03-31 12:00"]))
COLUMNS = {
    "ordered": pd.Categorical(["low", None, "high"], ["low", "high"], ordered=True),
    "numbered": pd.Categorical([3, 1, 3]),
    "cut": pd.cut(pd.Series([1.0, 5.0, np.nan]), [0, 2, 6]),
    "dated levels": DAYS.dt.tz_localize("Asia/Tokyo").astype("category"),
    "text": pd.Series(["é\0", None, ""]),
    "string": pd.Series(["a", None, "a"], dtype="string"),
    "no string": pd.Series([None, None], dtype="string"),
    "objects": pd.Series([1, True, 1.0, "1", None, np.nan, pd.NA, [1], (2, "b")], dtype=object),
    "days": pd.Series([dt.date(2024, 1, 2), None, dt.time(3), Decimal("1.10"), b"\xff"]),
    "naive": DAYS,
    "zoned": DAYS.dt.tz_localize("Europe/Paris"),
    "utc": DAYS.dt.tz_localize("UTC"),
    "offset": DAYS.dt.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
    "durations": DAYS - DAYS[0],
    "months": DAYS.dt.to_period("M"),
    "intervals": pd.arrays.IntervalArray.from_breaks([0, 1, 2]),
    "Int64": pd.array([2**62 + 1, None], "Int64"),
    "Float32": pd.array([0.1, None], "Float32"),
    "boolean": pd.array([True, None]),
}


def again(value):
    encode = Encoder()
    text = json.dumps(encode(value), allow_nan=False)
    assert not any(array.dtype.hasobject for array in encode.arrays)
    return Decoder(encode.arrays)(json.loads(text))


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_type_and_values(name):
    column = pd.Series(COLUMNS[name])
    found = again(Table.of(column.to_frame(name))).column(0)
    assert_series_equal(found, column, check_names=False, check_exact=True)
    assert list(map(type, found)) == list(map(type, column))


def in_a_dateutil_zone():
    try:
        return [DAYS.dt.tz_localize(tz.gettz("Europe/Paris"))]
    except AttributeError:  # pandas 2.2 cannot read the zones of dateutil 4
        return []


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None], pd.ArrowDtype(pa.int64())),
        pd.array(["a", None], pd.ArrowDtype(pa.string())),
        pd.array([Decimal("1.5"), None], pd.ArrowDtype(pa.decimal128(3, 1))),
        pd.array([[1], None], pd.ArrowDtype(pa.list_(pa.int8()))),
        DAYS.dt.tz_localize("Europe/Paris").astype(
            pd.ArrowDtype(pa.timestamp("us", "Europe/Paris"))
        ),
        *in_a_dateutil_zone(),
        pd.arrays.SparseArray([0, 1.5, 0]),
    ],
)
def test_another_librarys_column_keeps_its_values(column):
    found, column = again(pd.Series(column)), pd.Series(column)
    assert_array_equal(found.isna(), column.isna())
    assert list(map(str, found.dropna())) == list(map(str, column.dropna().to_numpy(object)))


@pytest.mark.parametrize(
    "X",
    [
        np.asfortranarray(np.arange(6, dtype="f4").reshape(3, 2)),
        np.array([[1, "a"], [None, 2.5]], object),
        np.array([["a", "bc"]]),
        sparse.random(9, 4, 0.3, "csc", random_state=0),
        lambda: pl.DataFrame({"a": [1, None], "b": ["x", None], "c": [dt.date(2024, 1, 2), None]}),
        lambda: pl.DataFrame({"a": ["x", "y"], "b": [True, None]}).cast({"a": pl.Enum(["y", "x"])}),
    ],
)
def test_any_table_gives_the_same_columns(X):
    table = Table.of(X() if callable(X) else X)
    found = again(table)
    assert (found.names, found.is_sparse) == (table.names, table.is_sparse)
    for index in range(len(table.names)):
        pair = (pd.Series(each.column(index)) for each in (found, table))
        assert_series_equal(*pair, check_names=False)


def test_plain_values_keep_their_types():
    value = {("a", 1): [np.float32(0.1), np.bool_(1), -np.inf, {"type": "array"}]}
    value[2] = DAYS.dt.tz_localize("Europe/Paris")[0], dt.datetime(2024, 1, 2, 3), pd.NaT
    assert repr(again(value)) == repr(value)


def test_a_level_that_no_row_has_is_left_out():
    column = pd.Series(pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True))
    assert again(column).cat.categories.tolist() == ["low", "high"]


def test_a_label_of_the_users_own_class_becomes_its_text():
    labels = np.array([enum.Enum("Grade", "A").A, enum.IntEnum("Code", "X").X], object)
    assert again(labels).tolist() == ["Grade.A", 1]


def test_only_known_types_are_written_or_made():
    with pytest.raises(ValueError, match="unknown type 'Popen'"):
        Decoder([])({"type": "Popen", "of": {}})
    with pytest.raises(TypeError, match="Options"):
        again(Options())


def test_an_array_cannot_stand_for_several():
    with pytest.raises(ValueError, match="twice"):
        Decoder([np.zeros(3)])([{"type": "array", "of": 0}] * 2)
