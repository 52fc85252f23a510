"""A callable scorer is answered from the shortcut only where that cannot change its score."""

import copy
import itertools
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from joblib import parallel_config
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import permgl
from permgl.engine.evaluators.linear import LinearEvaluator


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


def clips_and_restores(model, X, y):
    column = X[:, 0].copy()
    X[:, 0] = column.clip(-1, 1)
    score = profit(model, X, y)
    X[:, 0] = column
    return score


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
        *[(each, "generic") for each in (penalised, on_some_rows, clips_first, clips_and_restores)],
        *[(each, "generic") for each in (hides_the_refusal, by_exact_type, refits_a_copy)],
    ],
)
def test_numbers_are_the_plain_loops(explain, equals_sklearn, fitted, scorer, evaluator):
    found, plain = (explain(*fitted, metric=scorer, evaluator=each) for each in ("auto", "model"))
    assert found.evaluator == evaluator and "disagreed" not in str(found.notes)
    np.testing.assert_allclose(found.drops, plain.drops, 0, 1e-12)
    if scorer is not clips_first:  # scikit-learn lets its change to X build up
        equals_sklearn(*fitted, scoring=scorer)


def caps_by_ufunc(X):
    np.minimum.at(X[:, 0], np.arange(len(X)), X[:, 1])


def caps_after_unlocking(X):
    X.setflags(write=True)
    X[:, 0] = X[:, :2].min(axis=1)


def caps_if_it_can(X):
    if X.flags.writeable:
        X[:, 0] = X[:, :2].min(axis=1)


@pytest.mark.parametrize("cap", [caps_by_ufunc, caps_after_unlocking, caps_if_it_can])
def test_a_scorer_may_repair_only_shuffled_rows_in_place(cap):
    X = np.sort(np.random.default_rng(0).random((200, 2)))
    y = X.sum(axis=1) > 1
    model = LogisticRegression().fit(X, y)

    def scorer(model, X, y):
        cap(X)
        return -log_loss(y, model.predict_proba(X))

    options = {"scoring": scorer, "n_repeats": 1, "random_state": 0}
    found = permgl.permutation_importance(model, X, y, **options)
    wanted = permutation_importance(model, X, y, **options)
    np.testing.assert_allclose(found.importances, wanted.importances, 0, 1e-12)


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
    found, wanted = (each.predictions.before()["predict_proba"] for each in (trace, named_trace))
    np.testing.assert_allclose(found, wanted, 0, 1e-6)
    for swap in range(len(result.features)):
        found = trace.predictions.after(swap)["predict_proba"]
        wanted = named_trace.predictions.after(swap)["predict_proba"]
        np.testing.assert_allclose(found, wanted, 0, 1e-6)
    np.testing.assert_allclose(result.drops, named.drops, 0, 1e-12)


def test_scorers_may_run_in_other_processes(fitted):
    def scorer(model, X, y):
        return model.predict_proba(X)[y == "yes", 1].mean()

    here = permgl.permutation_importance(*fitted, scoring=scorer, random_state=0)
    with parallel_config(backend="loky", n_jobs=2):
        there = permgl.permutation_importance(*fitted, scoring=scorer, random_state=0)
    np.testing.assert_array_equal(here.importances, there.importances)


def drawing(generator):
    def scorer(model, X, y):
        rows = generator.choice(len(y), len(y))
        return np.mean((model.predict(X) == y)[rows])

    return scorer


def drawing_globally():
    np.random.seed(0)
    return drawing(np.random)


def recording():
    log = {"scores": []}

    def note(score):
        log["scores"].append(score)
        return len(log["scores"]) // 3

    return lambda model, X, y: note(profit(model, X, y))


class Counting:
    calls = 0

    def __call__(self, model, X, y):
        self.calls += 1
        return profit(model, X, y) * (self.calls // 3)


def ticking():
    def scorer(ticks, model, X, y):
        return profit(model, X, y) * (next(ticks) // 3)

    return partial(scorer, itertools.count())


@pytest.mark.parametrize(
    "make",
    [lambda: drawing(np.random.default_rng(0)), drawing_globally, recording, Counting, ticking],
)
def test_a_scorer_with_a_state_gets_just_scikit_learns_calls(fitted, make):
    found, expected = (
        each(*fitted, scoring=make(), n_jobs=1, random_state=0).importances
        for each in (permgl.permutation_importance, permutation_importance)
    )
    np.testing.assert_array_equal(found, expected)


def test_a_scorer_that_only_reads_its_variables_keeps_the_shortcut(explain, fitted):
    class Cost:
        def __init__(self):
            self.prices, self.sizes = {"yes": 5.0, "no": 1.0}, pd.Series(np.arange(200.0))

        def of(self, model, X, y):
            return (pd.Series(model.predict(X)).map(self.prices) * self.sizes).mean()

    assert explain(*fitted, metric=Cost().of).evaluator == "linear"


def has_steps(model):
    try:
        return model[-1] is not None
    except TypeError:
        return False


@pytest.mark.parametrize(
    "is_special",
    [has_steps, lambda model: "Tree" in str(model), lambda model: type(model) is Pipeline],
)
def test_a_scorer_sees_the_kind_of_model_where_the_baseline_would_not_tell(
    equals_sklearn, fitted, is_special
):
    def scorer(model, X, y):
        right = np.mean(model.predict(X) == y)
        return right**2 if is_special(model) else right

    _, X, y = fitted
    model = Pipeline([("tree", DecisionTreeClassifier())]).fit(X, y)
    assert model.score(X, y) == 1
    equals_sklearn(model, X, y, scoring=scorer)


def test_a_scorer_gets_the_models_own_answer_and_not_its_adapters(explain, numeric):
    catboost = pytest.importorskip("catboost")
    X, y = numeric[0], numeric[1]["number"]
    model = catboost.CatBoostRegressor(
        5, loss_function="RMSEWithUncertainty", verbose=0, allow_writing_files=False
    ).fit(X, y)

    def scorer(model, X, y):
        return np.square(model.predict(X)).mean()

    found, plain = (explain(model, X, y, metric=scorer, evaluator=e) for e in ("auto", "model"))
    assert found.baseline == scorer(model, X, y)
    np.testing.assert_array_equal(found.drops, plain.drops)


def test_predictions_for_a_scorer_are_made_a_few_trials_at_a_time(
    equals_sklearn, fitted, monkeypatch
):
    own, sizes = LinearEvaluator.respond, []

    def respond(self, shuffles, methods):
        sizes.extend(len(shuffle.donors) for shuffle in shuffles)
        return own(self, shuffles, methods)

    monkeypatch.setattr(LinearEvaluator, "respond", respond)
    monkeypatch.setattr("permgl.engine.trials.PIECE_VALUES", 200 * 10 * 2)
    X, y = fitted[1], np.arange(200) % 10
    model = LogisticRegression().fit(X, y)
    equals_sklearn(model, X, y, scoring=lambda m, X, y: m.predict_proba(X).std(), n_repeats=8)
    assert max(sizes) == 2
