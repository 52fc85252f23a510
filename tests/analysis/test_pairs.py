"""Pairs of features that act together, and the mean prediction over a grid of two."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import permgl
from permgl.result import evaluation_of


def table(rows=4000, columns=5, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x")


def two_pairs(X):
    return 2 * X.x0 + 3 * X.x1 * (X.x2 > 0.5) + X.x3 * X.x4


def names(pairs):
    return list(zip(pairs["first"], pairs["second"], strict=True))


SHARE = 0.3085  # of normal values above 0.5
STRENGTHS = np.array([9 * SHARE * (1 - SHARE), 1]) / (4 + 9 * SHARE + 1)


def test_strengths_equal_their_closed_forms():
    result = permgl.explain(two_pairs, table(20_000), repeats=2)
    pairs = result.pairs()
    assert names(pairs) == [("x1", "x2"), ("x3", "x4")]
    np.testing.assert_allclose(pairs.strength, STRENGTHS, rtol=0.1)
    assert evaluation_of(result).pairs().partner(2) == 1
    assert evaluation_of(result).pairs().partner(0) is None


def test_intervals_cover_the_closed_forms():
    covered = []
    for seed in range(40):
        pairs = permgl.explain(two_pairs, table(500, seed=seed), repeats=1, seed=seed).pairs()
        pairs = pairs.sort_values("first")
        covered += list((pairs.low <= STRENGTHS) & (pairs.high >= STRENGTHS))
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (Ridge(), None),
        (PoissonRegressor(), None),
        (LogisticRegression(C=100), 2),
        (LogisticRegression(), 3),
        (LGBMClassifier(max_depth=1, n_estimators=40, verbose=-1), 3),
        (XGBClassifier(max_depth=1, n_estimators=150, learning_rate=1, min_child_weight=0), 2),
    ],
)
def test_an_additive_model_has_no_pairs_however_correlated_its_columns(model, classes):
    X = table(1500)
    X["x1"] = X.x0 + X.x1 / 5
    y = np.exp((X.x0 + X.x1 + X.x2) / 3)
    if classes:
        y = np.digitize(y, [1, 2][: classes - 1])
    assert permgl.explain(model.fit(X, y), X, y, repeats=2).pairs().empty


def test_folds_and_offsets_add_no_pairs():
    X = table(600)
    rng = np.random.default_rng(1)
    y = X.x0 + X.x1 + rng.normal(size=600)
    assert permgl.explain(Ridge(), X, y, cv=4).pairs().empty
    exposure = rng.normal(size=600)
    counts = rng.poisson(np.exp(exposure + X.x0 / 2))
    model = PoissonRegressor().fit(X, counts)
    assert permgl.explain(model, X, counts, offset=exposure).pairs().empty


@pytest.mark.parametrize("form", ["frame", "sparse", "folds", "model"])
def test_the_pair_of_a_fitted_model_is_found(form):
    X = table(2000, 20).clip(lower=0)
    y = 3 * X.x3 * X.x7 + X.x0
    model = HistGradientBoostingRegressor(max_iter=30)
    options = {"folds": {"cv": 3}, "model": {"evaluator": "model"}}.get(form, {})
    if form == "sparse":
        X = sparse.csr_matrix(X.to_numpy())
        model = DecisionTreeRegressor(max_depth=8)
    pairs = permgl.explain(model.fit(X, y), X, y, repeats=2, **options).pairs()
    assert names(pairs)[0] == ("x3", "x7")


def test_a_wide_table_asks_the_model_no_more_than_a_narrow_one():
    asked = []

    def model(X):
        asked[-1] += len(X)
        return 5 * X[:, 17] * X[:, 41] + np.sin(X[:, :30].sum(axis=1) / 3)

    for columns in (60, 300):
        asked.append(0)
        result = permgl.explain(model, table(1000, columns).to_numpy(), repeats=1)
        asked[-1] = 0
        pairs = result.pairs()
        assert names(pairs)[0] == ("x17", "x41")
        assert pairs.attrs["tried"] + pairs.attrs["untried"] == columns * (columns - 1) // 2
        assert f"{pairs.attrs['untried']:,} of" in pairs.attrs["note"]
    assert asked[1] < 1.1 * asked[0]


def test_a_group_pairs_as_one_feature():
    result = permgl.explain(two_pairs, table(), groups={"both": ["x2", "x3"]}, repeats=1)
    assert {frozenset(pair) for pair in names(result.pairs())} == {
        frozenset({"x1", "both"}),
        frozenset({"x4", "both"}),
    }
    with pytest.raises(permgl.PermglError, match="group of columns"):
        result.effect("both", "x1")


def test_weights_choose_the_rows():
    X = table()
    result = permgl.explain(two_pairs, X, two_pairs(X), sample_weight=1.0 * (X.x2 < 0), repeats=1)
    assert names(result.pairs()) == [("x3", "x4")]


def test_a_surface_is_the_mean_prediction_with_both_values_set():
    X = table()
    result = permgl.explain(two_pairs, X, repeats=1)
    grid = result.effect("x2", "x1")
    assert list(grid) == ["x2", "x1", "prediction", "rows"]
    assert grid.rows.sum() == len(X) and grid.x1.nunique() == 20
    expected = 3 * grid.x1 * (grid.x2 > 0.5) + (2 * X.x0 + X.x3 * X.x4).mean()
    np.testing.assert_allclose(grid.prediction, expected, atol=0.03)
    assert grid.x1.min() < -2.5 and grid.x1.max() > 2.5


def test_a_surface_of_levels_missing_values_and_classes():
    X = table(900).assign(plan=np.resize(["free", "pro", "team"], 900))
    X.loc[::9, "x0"] = np.nan
    y = np.digitize(X.x0.fillna(2) * (X.plan == "pro") + X.x1, [-0.5, 0.5])
    encode = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    model = make_pipeline(encode, LGBMClassifier(n_estimators=10, verbose=-1)).fit(X, y)
    grid = permgl.explain(model, X, y, repeats=1).effect("plan", "x0")
    assert grid[grid.x0.isna() & (grid["class"] == 0)].rows.tolist() == [100, 0, 0]
    for _, cell in grid.iloc[::23].iterrows():
        expected = model.predict_proba(X.assign(plan=cell.plan, x0=cell.x0)).mean(axis=0)
        assert cell.prediction == pytest.approx(expected[cell["class"]], abs=1e-6)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_a_logistic_regression_is_additive_under_log_loss_too(cuts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=400), cuts)
    result = permgl.explain(LogisticRegression().fit(X, y), X, y, metric="neg_log_loss")
    assert result.pairs().empty
    assert result.interaction.max() < 0.01
