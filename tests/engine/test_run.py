import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from threadpoolctl import threadpool_info

from permgl.data.problem import Problem
from permgl.engine.run import run
from permgl.loading import load
from permgl.models import Adapter
from permgl.options import Options
from permgl.sources import Demo
from permgl.support.errors import PermglError
from permgl.support.progress import Cancelled
from permgl.tables import Table

MSE = ("neg_mean_squared_error",)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_demo_meets_its_closed_form(noise):
    result = run(load(Demo(rows=200_000, noise=noise)), Options(repeats=2))
    expected = (1 - 2 * noise) * np.array([0.362602, 0.301657, 0.019810])
    np.testing.assert_allclose(result.mean, expected, atol=0.005)
    assert result.baseline == pytest.approx(1 - noise, abs=0.01)
    assert not result.warnings


def test_a_row_that_cannot_be_explained_is_refused_before_any_shuffle():
    stages = []
    with pytest.raises(PermglError, match="no row 500"):
        run(load(Demo(rows=200)), Options(why=(500,)), lambda stage, done: stages.append(stage))
    assert not stages


def test_a_linear_model_meets_its_closed_form(explain, numeric):
    X, y = numeric[0], numeric[1]["number"]
    model = Ridge(50).fit(X, y)
    covariance = (X - X.mean(axis=0)).T @ (y - model.predict(X)) / len(y)
    expected = 2 * model.coef_**2 * X.var(axis=0) + 2 * model.coef_ * covariance
    result = explain(model, X, y, metric=MSE, repeats=1000)
    assert (np.abs(result.mean - expected) < 4 * result.sem).all()


def test_friedmans_function_meets_its_closed_form(explain):
    def truth(X):
        wave = 10 * np.sin(np.pi * X[:, 0] * X[:, 1])
        return wave + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]

    X, y = make_friedman1(50_000, 6, random_state=0)
    single = explain(truth, X, y, metric=MSE, repeats=2, n_jobs=1)
    np.testing.assert_allclose(single.mean, [12.9727, 12.9727, 4.4444, 16.6667, 4.1667, 0], 0.03)
    both = explain(truth, X, y, metric=MSE, repeats=2, n_jobs=1, groups={"wave": ["x1", "x0"]})
    assert both.features[:2] == ("wave", "x2") and both.members[0] == ("x0", "x1")
    assert both.mean[0] == pytest.approx(22.3751, rel=0.03)
    np.testing.assert_allclose(both.drops[1:], single.drops[2:])


def test_strobls_design_meets_its_closed_forms(explain):
    covariance = np.eye(8)
    covariance[:4, :4] += 0.9 * (1 - np.eye(4))
    X = np.random.default_rng(0).multivariate_normal(np.zeros(8), covariance, 6000)
    y = X @ [5, 5, 2, 0, -5, -5, -2, 0]
    model = LinearRegression().fit(X, y)
    plain, within = (explain(model, X, y, metric=MSE, conditional=c) for c in (False, True))
    np.testing.assert_allclose(plain.mean, [50, 50, 8, 0, 50, 50, 8, 0], 0.06, 1e-9)
    np.testing.assert_allclose(within.mean, [6.607, 6.607, 1.057, 0, 50, 50, 8, 0], 0.12, 1e-9)
    assert within.conditional and within.indistinct.tolist() == [0, 0, 0, 1] * 2


def test_automatic_groups_reveal_what_single_columns_hide():
    problem = load(Demo(preset="breast-cancer"))
    single, grouped = (run(problem, Options(groups=groups)) for groups in (None, "auto"))
    assert single.mean.max() < 0.02 < 0.2 < grouped.mean.max()
    assert "hide each other" in single.warnings[0] and "mean radius" in single.warnings[0]
    assert not grouped.warnings
    assert sorted(sum(grouped.members, ())) == sorted(problem.table.names)


@pytest.mark.parametrize(
    ("weights", "options", "hiding"),
    [
        ([1, 1, 1], {}, True),
        ([1, 1, 1], {"ratio": True, "repeats": 1}, True),
        ([1, 1, 1], {"conditional": True}, False),
        ([1, 1, 1], {"groups": {"twins": ["x0", "x1"]}}, False),
        ([2, 0, 1], {}, False),
        ([0.05, 0.05, 1], {}, False),
    ],
)
def test_related_columns_are_named_only_if_they_hide(explain, numeric, weights, options, hiding):
    X = numeric[0][:, [0, 0, 2]] + numeric[0][:, [1]] * [0, 0.1, 0]
    y = X @ weights + numeric[0][:, 3] / 4
    warnings = explain(lambda X: X @ weights, X, y, **options).warnings
    assert ["x0 and x1" in text and "--group auto" in text for text in warnings] == [True] * hiding


@pytest.mark.parametrize(
    ("groups", "message"),
    [({"g": ["x0", "x11"]}, "Did you mean 'x1'"), ({"g": []}, "empty"), ({"x1": ["x0"]}, "name")],
)
def test_a_bad_group_is_refused(explain, numeric, groups, message):
    with pytest.raises(PermglError, match=message):
        explain(lambda X: X[:, 0], numeric[0], numeric[1]["number"], groups=groups)


@pytest.mark.parametrize("cut", [0, 2.5, 4])
def test_two_classes_get_auc_and_accuracy_however_rare_one_is(explain, numeric, cut):
    X, y = numeric[0], (numeric[1]["number"] > cut).astype(int)
    model = LogisticRegression(C=0.003).fit(X, y)
    result = explain(model, X, y)
    assert (result.metrics, result.constant) == (("roc_auc", "accuracy"), 0.5)
    assert not result.warnings and not explain(model, X, y, metric="accuracy").warnings
    labels_only = explain(model.predict, X, y, task="classification")
    assert labels_only.metric == "accuracy"
    assert labels_only.constant == pytest.approx(max(y.mean(), 1 - y.mean()))


def test_a_dominant_one_of_many_classes_puts_auc_first(explain, numeric):
    X, y = numeric[0], (numeric[1]["number"] > 4).astype(int)
    y[:3] = 2
    assert explain(LogisticRegression().fit(X, y), X, y).metrics == ("roc_auc_ovr", "accuracy")


def test_the_constant_guess_is_the_best_one(explain, numeric):
    X, y = numeric[0], numeric[1]["positive"]
    result = explain(Ridge().fit(X, y), X, y, metric=("r2", *MSE, "neg_mean_absolute_error"))
    expected = [0, -y.var(), -np.abs(y - np.median(y)).mean()]
    assert [result[name].constant for name in result.metrics] == pytest.approx(expected)
    y = numeric[1]["binary"]
    result = explain(QuadraticDiscriminantAnalysis().fit(X, y), X, y, metric=("f1", "neg_log_loss"))
    p = y.mean()
    expected = [2 * p / (1 + p), p * np.log(p) + (1 - p) * np.log(1 - p)]
    assert [result[name].constant for name in result.metrics] == pytest.approx(expected)


def test_a_model_no_better_than_a_constant_is_flagged(explain, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    assert "no better than a constant" in explain(DummyClassifier().fit(X, y), X, y).warnings[0]


def test_a_useless_models_loss_is_given_without_scikit_learns_negation(explain):
    X = np.arange(100.0).reshape(50, 2)
    result = explain(lambda X: np.full(len(X), 2.0), X, np.tile([-1.0, 1.0], 25), metric=MSE)
    assert "(mean squared error 5" in result.warnings[0] and "against 1" in result.warnings[0]


@pytest.mark.parametrize(
    ("name", "values", "flagged"),
    [
        ("n", lambda rng: rng.permutation(2000)[:500], True),
        ("customerId", lambda rng: rng.integers(10**9, size=500), True),
        ("income", lambda rng: rng.integers(10**9, size=500), False),
        ("price", lambda rng: rng.integers(2000, size=500), False),
        ("index", lambda rng: rng.random(500), False),
    ],
)
def test_an_id_is_flagged_only_if_it_carries_importance(explain, name, values, flagged):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: values(rng), "other": rng.random(500)})
    for column in X:
        y = X[column] + X[column].std() * rng.normal(size=500) / 3
        warnings = explain(lambda X, column=column: X[column], X, y).warnings
        assert ["row number or ID" in text for text in warnings] == [True] * (
            flagged and column == name
        )


@pytest.mark.parametrize("output", ["predict", "predict_proba", "decision_function", "second"])
def test_a_function_may_give_labels_probabilities_or_margins(explain, numeric, output):
    X, y = numeric[0], np.array(["no", "yes"])[numeric[1]["binary"]]
    model = LogisticRegression().fit(X, y)
    function = getattr(model, output, lambda X: model.predict_proba(X)[:, 1])
    metrics = ("accuracy",) if output == "predict" else ("accuracy", "roc_auc")
    found = explain(function, X, y, task="classification", metric=metrics)
    for name in metrics:
        np.testing.assert_allclose(found[name].drops, explain(model, X, y, metric=(name,)).drops)


def test_a_ratio_compares_losses(explain, numeric):
    X, y = numeric[0], numeric[1]["number"]
    model = Ridge().fit(X, y)
    plain = explain(model, X, y, metric=MSE)
    ratio = explain(model, X, y, metric=(*MSE, "r2"), ratio=True)
    np.testing.assert_allclose(ratio.drops, 1 - plain.drops / plain.baseline)
    np.testing.assert_allclose(ratio["r2"].interval, ratio.interval)
    assert ratio.null == 1 and ratio.indistinct[3] and not ratio.indistinct[0]


def test_a_perfect_model_gets_differences_in_place_of_ratios(explain, numeric):
    X, y = numeric[0], numeric[0] @ [1, 2, 3, 4]
    result = explain(LinearRegression().fit(X, y), X, y, metric=MSE, ratio=True)
    assert not result.ratio and "no loss to divide by" in result.warnings[0]
    assert result.mean.max() < 40


def test_max_rows_draws_scikit_learns_rows(explain, numeric):
    X, y = numeric[0], numeric[1]["number"]
    model = Ridge().fit(X, y)
    result = explain(model, X, y, max_rows=50, seed=3)
    theirs = permutation_importance(model, X, y, n_repeats=10, random_state=3, max_samples=50)
    assert result.rows == 50
    np.testing.assert_allclose(
        result.baseline - result.drops, model.score(X, y) - theirs.importances
    )


@pytest.mark.parametrize("model", [LogisticRegression(), QuadraticDiscriminantAnalysis()])
def test_progress_rises_and_cancels_wherever_it_raises(numeric, model):
    X, y = numeric[0], numeric[1]["binary"]
    problem, calls = (
        Problem(model=Adapter.of(model.fit(X, y)), table=Table.of(X), y=y, task="classification"),
        [],
    )
    run(problem, Options(), lambda *call: calls.append(call), playback=True)
    shares = [done for stage, done in calls if stage == calls[-1][0]]
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
    for stop in range(len(calls)):
        left = iter(range(stop))

        def progress(stage, done, left=left):
            if next(left, None) is None:
                raise Cancelled

        with pytest.raises(Cancelled):
            run(problem, Options(), progress, playback=True)


def test_a_request_that_cannot_fit_is_refused_before_any_prediction(explain):
    X = np.broadcast_to(0.0, (100_000_000, 2))
    with pytest.raises(PermglError, match="GB of memory"):
        explain(lambda X: 1 / 0, X, X[:, 0], repeats=10_000)


@pytest.mark.parametrize(
    "bad",
    [
        {"repeats": 0},
        {"repeats": 10**6},
        {"repeats": 2.5},
        {"seed": -1},
        {"seed": None},
        {"max_rows": 1},
        {"n_jobs": 0},
        {"worst_rows": -1},
        {"groups": "all"},
        {"ratio": "yes"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(bad):
    with pytest.raises(PermglError, match=next(iter(bad))):
        Options(**bad)


def test_an_interrupted_run_leaves_no_thread_and_no_limit_behind():
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    problem = Problem(
        model=Adapter.of(QuadraticDiscriminantAnalysis().fit(X, X[:, 0] > 0)),
        table=Table.of(X),
        y=X[:, 0] > 0,
        task="classification",
    )

    def interrupt(stage, done):
        if done > 0.2:
            raise KeyboardInterrupt

    def state():
        ours = [t for t in threading.enumerate() if t.name.startswith("permgl")]
        return ours, {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}

    before = state()[1]
    with pytest.raises(KeyboardInterrupt) as kept:
        run(problem, Options(n_jobs=2), interrupt)
    assert kept.traceback and state() == ([], before)


def test_a_network_whose_predict_gives_probabilities_is_read_so(explain, numeric):
    X, y = numeric[0], numeric[1]["multiclass"]
    model = LogisticRegression().fit(X, y)

    class Network:
        fit, predict = None, staticmethod(model.predict_proba)

    found = explain(Network(), X, y, task="classification", metric=("accuracy", "roc_auc_ovo"))
    np.testing.assert_array_equal(found.drops, explain(model, X, y).drops)
    assert found["roc_auc_ovo"].baseline > 0.8
