"""Under cv, `ignore` leaves columns out of any model that can be refitted."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import permgl
from permgl.loading import load
from permgl.models.refit import Refit, why_not_refittable
from permgl.sources import Files

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
y = 3 * X.a + 2 * X.b + X.c + 0.1 * rng.normal(size=300)


def picking(columns):
    return make_pipeline(make_column_transformer((StandardScaler(), columns)), LinearRegression())


@pytest.mark.parametrize(
    ("table", "columns", "ignored"),
    [
        (X, list("abcd"), "a"),
        (pl.DataFrame(X.to_dict("list")), list("abcd"), "a"),
        (X.to_numpy(), [0, 1, 2, 3], "x0"),
    ],
)
def test_a_pipeline_that_picks_columns_scores_as_one_built_without_them(table, columns, ignored):
    result = permgl.explain(picking(columns), table, y.to_numpy(), cv=3, ignore=ignored)
    expected = permgl.explain(picking(list("bcd")), X[list("bcd")], y, cv=3)
    assert len(result.features) == 3
    assert result.evaluator == expected.evaluator
    np.testing.assert_allclose(result.mean, expected.mean, atol=1e-9)


def test_sparse_columns_keep_their_positions():
    picker = make_column_transformer(("passthrough", [0, 1]), sparse_threshold=0)
    model = make_pipeline(picker, LinearRegression())
    result = permgl.explain(model, sparse.csr_array(X.to_numpy()), y, cv=3, ignore="x0")
    assert list(result.features) == ["x1", "x2", "x3"]
    assert result.mean[0] > 0.3
    assert result.mean[1] == 0


def test_text_and_missing_values_can_be_left_out():
    table = X.assign(kind=rng.choice(["u", "v", None], 300), d=X.d.where(X.d > 1))
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encode, HistGradientBoostingRegressor(max_iter=20)).fit(table, y)
    result = permgl.explain(model, table, y, cv=3, ignore=["kind", "d"], by="kind")
    assert list(result.features) == ["a", "b", "c"]
    assert "The model was refitted without 'd', 'kind'." in result.notes


def test_a_plain_estimator_gets_the_narrower_table():
    forest = RandomForestRegressor(5, max_features="sqrt", random_state=0)
    result = permgl.explain(forest, X, y, cv=3, ignore=["a", "d"])
    expected = permgl.explain(forest, X[["b", "c"]], y, cv=3)
    np.testing.assert_array_equal(result.mean, expected.mean)
    assert not Refit(RandomForestRegressor(monotonic_cst=[1, 0, 0, 0]), 0).takes_any_columns
    assert not Refit(RandomForestRegressor(max_features=3), 0).takes_any_columns


@pytest.mark.parametrize("named", [True, False])
def test_a_saved_model_is_refitted_without_ignored_columns(tmp_path, named):
    X.assign(note=7, y=y).to_csv(tmp_path / "table.csv", index=False)
    joblib.dump(LinearRegression().fit(X if named else X.to_numpy(), y), tmp_path / "model.joblib")
    files = (tmp_path / "table.csv", "y", tmp_path / "model.joblib")
    problem = load(Files(*files, cv=3, ignore=("note", "b")))
    assert problem.table.names == ("a", "c", "d")
    assert "b" in problem.aside


def test_refusals_name_their_cause():
    with pytest.raises(permgl.PermglError, match="give cv too"):
        permgl.explain(LinearRegression().fit(X, y), X, y, ignore="a")
    with pytest.raises(permgl.PermglError, match="no column 'e' to ignore"):
        permgl.explain(LinearRegression(), X, y, cv=3, ignore="e")
    with pytest.raises(permgl.PermglError, match="Every column is ignored"):
        permgl.explain(LinearRegression(), X, y, cv=3, ignore=X.columns)
    assert why_not_refittable(LinearRegression()) == ""
    assert "cannot be" in why_not_refittable(lambda X: X.a)
