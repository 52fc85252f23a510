"""Cases where a shortcut is easily a little off, and the check that would notice."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import permgl
from permgl.engine.evaluators import choose
from permgl.engine.evaluators.trees.evaluator import TreeEvaluator

pytestmark = pytest.mark.usefixtures("any_size")
X = np.random.default_rng(0).normal(size=(1200, 3))


@pytest.fixture(scope="module")
def far_from_zero():
    y = 5.4e6 + 10 * (5 * X[:, 0] + X[:, 1])
    model = xgboost.XGBRegressor(n_estimators=60, learning_rate=0.03, max_depth=3, n_jobs=1)
    return model.fit(X, y), X, y, "r2"


@pytest.fixture(scope="module")
def near_ties():
    y = (X[:, 0] > 1.3) * 1
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(X[:400], y[:400])
    return model, X[400:], y[400:], "roc_auc"


@pytest.fixture(scope="module", params=["median", "group mean"])
def looks_at_other_rows(request):
    frame = pd.DataFrame(X, columns=list("abg")).round({"g": 0})
    y = frame.sum(axis=1)
    if request.param == "median":
        frame.loc[::20, "a"] = np.nan
        step = FunctionTransformer(lambda Z: Z.fillna(Z.groupby("g").transform("median")).fillna(0))
    else:
        step = FunctionTransformer(lambda Z: Z.assign(g=Z.a.groupby(Z.g).transform("mean")))
    return make_pipeline(step, Ridge()).fit(frame, y), frame, y, "r2"


def r2_in_float64(model, X, y):
    """From 1.10, scikit-learn rounds the target to float32 if the predictions are float32."""
    return r2_score(y, model.predict(X).astype(np.float64))


def exact(case, **options):
    model, X, y, metric = case
    result = permgl.explain(model, X, y, metric=metric, repeats=3, **options)
    scoring = r2_in_float64 if metric == "r2" else metric
    expected = permutation_importance(model, X, y, scoring=scoring, n_repeats=3, random_state=0)
    np.testing.assert_allclose(result.drops, expected.importances, 1e-6, 1e-9)
    return result


@pytest.mark.parametrize("name", ["far_from_zero", "near_ties"])
def test_trees_are_summed_as_the_model_sums_them(request, name):
    assert exact(request.getfixturevalue(name)).evaluator == "trees"


def test_a_step_that_looks_at_other_rows_sees_the_whole_table(looks_at_other_rows):
    exact(looks_at_other_rows)


@pytest.mark.parametrize(("name", "error"), [("far_from_zero", 1e-6), ("near_ties", 1e-15)])
def test_the_check_notices_a_sum_that_is_slightly_off(request, monkeypatch, name, error):
    respond, rng = TreeEvaluator.respond, np.random.default_rng(0)

    def off(values):
        moved = values * (1 + error * rng.normal(size=values.shape))
        return moved.astype(values.dtype) if values.dtype.kind == "f" else values

    def wrongly(*arguments):
        return ({key: off(each[key]) for key in each} for each in respond(*arguments))

    monkeypatch.setattr(TreeEvaluator, "respond", wrongly)
    assert "disagreed" in exact(request.getfixturevalue(name)).notes[-1]


def test_the_check_notices_batches_that_should_not_be(looks_at_other_rows, monkeypatch):
    monkeypatch.setattr(choose, "treats_rows_alone", lambda *_: True)
    model, *rest = looks_at_other_rows
    model, frame, y = model.predict, *rest[:2]
    result = permgl.explain(model, frame, y, repeats=3)
    assert "disagreed" in result.notes[-1]
    plain = permgl.explain(model, frame, y, repeats=3, evaluator="model")
    np.testing.assert_array_equal(result.drops, plain.drops)


def test_the_plain_loop_calls_the_model_once_a_trial():
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return rows[:, 0]

    result = permgl.explain(model, X, X[:, 0], repeats=4, evaluator="model")
    assert result.evaluator == "model" and sizes.count(len(X)) == 1 + 3 * 4
    assert max(sizes) == len(X)


def test_a_large_run_says_why_it_took_no_shortcut(monkeypatch):
    model = KNeighborsRegressor().fit(X[:50], X[:50, 0])
    assert not permgl.explain(model, X, X[:, 0], repeats=1).notes
    monkeypatch.setattr("permgl.engine.run._MANY_PREDICTIONS", 1000)
    (note,) = permgl.explain(model, X, X[:, 0], repeats=1).notes
    assert note.startswith("KNeighborsRegressor took no shortcut, as ")
