"""Numbers that stand for missing values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor

from permgl import PermglError
from permgl.data.sentinels import find_sentinels
from permgl.engine.run import run
from permgl.options import Options


@pytest.fixture
def air():
    """A sensor that was off, and wrote -200, in the first 40 rows."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(10, 3, (200, 2)).round(2), columns=[*"ac"])
    frame["status"] = 3 * frame.a
    frame.loc[:39, ["c", "status"]] = -200
    return frame


@pytest.mark.parametrize(
    ("values", "sentinel"),
    [
        ([*range(1500), -200, -200, -200], -200),
        ([1, 2, np.nan, -999], -999),
        (np.float32([1, 2, -99.9]), pytest.approx(-99.9)),
        ([0, 3, 27, 999, 999], 999),
        ([*range(-199, 200), -200, -200, -200], None),
        ([*range(100), 99], None),
        ([199, 299, 499, 999, 999], None),
        ([0, 0, 999, 999], None),
        ([-200, -200, -200, 0, 100], None),
        ([1, 2, 3, 99], None),
        ([1, 2, -1234], None),
    ],
)
def test_a_sentinel_is_a_telling_number_far_from_the_rest(values, sentinel):
    assert find_sentinels(np.asarray(values)[:, None]).get(0) == sentinel


def test_the_default_model_is_never_fitted_to_a_doubtful_target(air, load):
    with pytest.raises(PermglError, match=r"-200 in 40 rows.*--missing -200.*--missing none"):
        load(air)
    assert (load(air, missing=("none",), cv=2).y == -200).sum() == 40
    named, clean = (
        run(load(table, missing=missing, cv=2), Options(repeats=2))
        for table, missing in ((air, ("-200",)), (air[40:], ()))
    )
    assert_array_equal(named.mean, clean.mean)


@pytest.mark.parametrize("copies", [1, 60])
def test_a_nullable_target_is_searched_for_sentinels_too(air, columns, tmp_path, copies):
    table = pd.concat([air] * copies).astype("Float64")
    table.to_parquet(path := tmp_path / "t.parquet", index=False)
    with pytest.raises(PermglError, match=f"-200 in {40 * copies:,} rows"):
        columns(path)


def test_naming_a_word_that_is_missing_anyway_gets_no_warning(columns, remarks):
    X, _ = columns("a,status\n1,0\nNA,1\n3,0\n", missing=("NA",))
    assert X.a.isna().tolist() == [False, True, False] and not remarks.warnings


def test_the_default_model_takes_a_features_sentinel_as_missing(air, load):
    problem = load(air.assign(status=air.a), cv=2)
    assert problem.table.X.c.isna().sum() == 40
    assert "-200 in 'c'" in problem.warnings[0]


def test_a_saved_model_still_gets_the_sentinel(air, load):
    model = HistGradientBoostingRegressor(max_iter=2).fit(air[["a", "c"]], air.status)
    problem = load(air, model)
    assert_array_equal(problem.table.X.assign(status=problem.y), air)
    assert "--missing 'status=-200'" in problem.warnings[0] and "-200 in 'c'" in problem.notes[0]
    air.loc[50, "c"] = -200
    problem = load(air, model, missing=("status=-200",))
    assert len(problem.y) == 160 and problem.table.X.c.min() == -200 and not problem.warnings


def test_a_named_value_is_missing_however_it_is_written(columns, remarks):
    rows = "a;b;when;status\n-9,0;-9;2024-01-01;0\n1,5;x;9999-12-31;1\n2,5;Unknown;2024-01-02;0\n"
    X, _ = columns(rows, missing=("-9", "unknown", "9999-12-31", "-7"))
    assert X.isna().to_numpy().tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert remarks.warnings == ["'-7' was given as missing, but no cell holds it."]


@pytest.mark.parametrize("value", ["9999-12-31", "9999-12-31 23:59:59"])
def test_a_named_time_is_missing(value, columns, tmp_path):
    ends = np.array(["2024-01-31", "9999-12-31T23:59:59"], "datetime64[us]")
    pd.DataFrame({"ends": ends, "status": [0, 1]}).to_parquet(path := tmp_path / "t.parquet")
    assert columns(path, missing=(value, "-1"))[0].ends.isna().tolist() == [False, True]
