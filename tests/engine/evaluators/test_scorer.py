"""A callable scorer is answered from the shortcut only where that cannot change its score."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from joblib import parallel_config
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss

import permgl


def profit(model, X, y):
    chance = model.predict_proba(X)[:, list(model.classes_).index("yes")]
    return np.where(y == "yes", 5 * chance, -chance).mean() + np.mean(model.predict(X) == y)


def wrapped(model, X, y):
    assert isinstance(model, LogisticRegression) and not hasattr(model, "estimators_")
    return get_scorer("roc_auc")(model, X.copy(), y)


def sorts_in_place(model, X, y):
    chance = model.predict_proba(X)[:, 1]
    chance[y == "no"] *= -1
    return chance.mean()


def penalised(model, X, y):
    return profit(model, X, y) - np.abs(X @ model.coef_[0]).mean()


def on_some_rows(model, X, y):
    return profit(model, X[::2], y[::2])


def clips_first(model, X, y):
    X[:, 0] = X[:, 0].clip(-1, 1)
    return profit(model, X, y)


def hides_the_refusal(model, X, y):
    try:
        return model.score(X, y)
    except Exception:
        return profit(model, X, y)


def by_exact_type(model, X, y):
    return profit(model, X, y) * (2 if type(model) is LogisticRegression else 1)


def refits_a_copy(model, X, y):
    return profit(copy.deepcopy(model).fit(X, y), X, y)


@pytest.fixture(scope="module")
def fitted(numeric):
    X, y = numeric[0], np.where(numeric[1]["binary"], "yes", "no")
    return LogisticRegression().fit(X, y), X, y


@pytest.mark.parametrize(
    ("scorer", "evaluator"),
    [
        *[(each, "linear") for each in (profit, wrapped, sorts_in_place)],
        *[(each, "generic") for each in (penalised, on_some_rows, clips_first)],
        *[(each, "generic") for each in (hides_the_refusal, by_exact_type, refits_a_copy)],
    ],
)
def test_numbers_are_the_plain_loops(explain, equals_sklearn, fitted, scorer, evaluator):
    found, plain = (explain(*fitted, metric=scorer, evaluator=each) for each in ("auto", "model"))
    assert found.evaluator == evaluator and "disagreed" not in str(found.notes)
    np.testing.assert_allclose(found.drops, plain.drops, 0, 1e-12)
    if scorer is not clips_first:  # scikit-learn lets its change to X build up
        equals_sklearn(*fitted, scoring=scorer)


@pytest.mark.parametrize("needs", ["coef_", "other rows", "another method"])
def test_a_scorer_may_need_the_model_in_only_some_trials(explain, fitted, needs):
    first = fitted[1][0, 0]

    def scorer(model, X, y):
        if X[0, 0] == first:
            return np.mean(model.predict(X) == y)
        if needs == "other rows":
            X[:, 1] = 0
        return model.coef_.sum() if needs == "coef_" else model.decision_function(X).mean()

    found, plain = (explain(*fitted, metric=scorer, evaluator=each) for each in ("auto", "model"))
    np.testing.assert_array_equal(found.drops, plain.drops)
    assert found.drops[0].all()


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, scipy.sparse.csc_array])
def test_every_form_of_table_keeps_the_shortcut(explain, fitted, form):
    _, X, y = fitted
    model = LogisticRegression().fit(form(X), y)
    found = explain(model, form(X), y, metric=profit)
    assert found.evaluator == "linear"
    np.testing.assert_allclose(found.drops, explain(*fitted, metric=profit).drops, 0, 1e-6)


def test_the_model_is_hardly_called(fitted, monkeypatch):
    _, X, y = fitted
    model, rows = HistGradientBoostingClassifier(max_iter=50).fit(X, y), []
    own = type(model)._raw_predict
    monkeypatch.setattr(
        type(model), "_raw_predict", lambda self, X: rows.append(len(X)) or own(self, X)
    )
    permgl.permutation_importance(model, X, y, scoring=profit, n_repeats=50)
    assert 0 < sum(rows) < 7 * len(X)  # and not 400 times


def test_one_pass_serves_scorers_folds_segments_and_playback(explain, fitted):
    def loss(model, X, y):
        return -log_loss(y, model.predict_proba(X))

    _, X, y = fitted
    result = permgl.explain(LogisticRegression(), X, y, cv=3, metric=[loss, "neg_log_loss"])
    assert result.evaluator == "linear"
    np.testing.assert_allclose(result.drops, result["neg_log_loss"].drops, 0, 1e-12)
    np.testing.assert_allclose(result.drops, result.rescore("neg_log_loss").drops, 0, 1e-12)
    result, trace = explain(*fitted, metric=loss, by=["x1"], worst_rows=3, traced=True)
    named, named_trace = explain(*fitted, metric="neg_log_loss", traced=True)
    np.testing.assert_allclose(trace.predictions, named_trace.predictions, 0, 1e-6)
    np.testing.assert_allclose(result.drops, named.drops, 0, 1e-12)


def test_scorers_may_run_in_other_processes(fitted):
    def scorer(model, X, y):
        return model.predict_proba(X)[y == "yes", 1].mean()

    here = permgl.permutation_importance(*fitted, scoring=scorer, random_state=0)
    with parallel_config(backend="loky", n_jobs=2):
        there = permgl.permutation_importance(*fitted, scoring=scorer, random_state=0)
    np.testing.assert_array_equal(here.importances, there.importances)
