"""Columns that pandas can hold, but cannot shuffle, convert or print."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import permgl
from permgl.tables import Column, Table

K = np.arange(90) % 3
TIMES = np.array(["2020-01-01", "2021-01-01", "9999-12-31T23:59:59"], "M8[s]")
# pandas 2 keeps text as objects, which can hold a lone surrogate.
SURROGATE_LEVEL = "caf\udce9" if pd.Series(["a"]).dtype == object else r"caf\udce9"


def arrow(values, kind):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array([values[k] for k in K], kind)))


def objects(*values):
    return pd.Series([values[k] for k in K], dtype=object)


COLUMNS = {
    "text views": (arrow("abc", pa.string_view()), "c"),
    "byte views": (arrow([b"a", b"b", b"c"], pa.binary_view()), b"c"),
    "lone surrogates": (objects("a", "b", "caf\udce9"), SURROGATE_LEVEL),
    "integers past any float": (objects(1, 2, 10**400), 10**400),
    "a local year of 10000": (
        pd.Series(TIMES[K]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Timestamp(TIMES[2], tz="UTC"),
    ),
}


@pytest.mark.parametrize(("column", "last_level"), COLUMNS.values(), ids=COLUMNS)
def test_the_whole_audit_takes_them(column, last_level, tmp_path):
    X, y = pd.DataFrame({"a": np.arange(90.0) % 7, "odd": column}), K == 0
    first = column.iloc[0]

    def model(X):
        cells = X["odd"].array
        return np.array(cells == first if cells.dtype.kind == "M" else X["odd"].to_numpy() == first)

    result = permgl.explain(model, X, y, repeats=2, metric="accuracy")
    assert (result.mean > 0).tolist() == [False, True]
    bunch = permgl.permutation_importance(model, X, y, n_repeats=2, random_state=0)
    np.testing.assert_array_equal(bunch.importances, result.drops)

    result.save(tmp_path / "s.permgl")
    for each in (result, permgl.load(tmp_path / "s.permgl")):
        segments = each.by("odd")
        assert set(segments["rows"]) == {30}
        assert segments["level"].iloc[-1] == last_level
        assert len(each.effect("odd")) == 3
        assert set(each.worst_rows(2)["feature"]) >= {"odd"}
        assert b"odd" in each.to_html().encode()
    assert len(set(Column.of(Table.of(X).shufflable().column(1)).values)) == 3
