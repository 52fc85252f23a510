import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.inspection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.metrics import accuracy_score, fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from permgl.engine.dropin import permutation_importance
from permgl.support.errors import PermglError


def test_scikit_learns_own_tests_pass(tmp_path):
    code = (
        "import sys, pytest, sklearn.inspection, permgl.engine.dropin as ours\n"
        "sklearn.inspection.permutation_importance = ours.permutation_importance\n"
        "tests = 'sklearn.inspection.tests.test_permutation_importance'\n"
        "sys.exit(pytest.main(['-q', '-p', 'no:pytest-qt', '--pyargs', tests]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_a_tiny_job_loads_no_compiler_and_no_window():
    code = (
        "import sys\n"
        "from sklearn import datasets, ensemble, linear_model\n"
        "from permgl.engine.dropin import permutation_importance\n"
        "X, y = datasets.load_iris(return_X_y=True)\n"
        "for model in (linear_model.RidgeClassifier(), ensemble.RandomForestClassifier(10)):\n"
        "    permutation_importance(model.fit(X, y), X, y)\n"
        "print(*{'numba', 'PyQt6', 'vispy', 'glfw'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_signature_is_scikit_learns():
    def shape(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert shape(permutation_importance) == shape(sklearn.inspection.permutation_importance)


def test_the_user_guides_table_is_reproduced():
    data = load_diabetes()
    X_fit, X, y_fit, y = train_test_split(data.data, data.target, random_state=0)
    model = Ridge(alpha=0.01).fit(X_fit, y_fit)
    found = permutation_importance(model, X, y, n_repeats=30, random_state=0)
    top = np.argsort(-found.importances_mean)[:4]
    assert [data.feature_names[j] for j in top] == ["s5", "bmi", "bp", "sex"]
    assert found.importances_mean[top].round(3).tolist() == [0.204, 0.176, 0.088, 0.056]
    assert found.importances_std[top].round(3).tolist() == [0.050, 0.048, 0.033, 0.023]


class OwnScore(Ridge):
    def score(self, X, y, sample_weight=None):
        return -np.average(np.abs(self.predict(X) - y) ** 3, weights=sample_weight)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (PoissonRegressor(), "positive"),
        (TweedieRegressor(power=1.5), "positive"),
        (OwnScore(), "number"),
        (Ridge(), "outputs"),
        (KNeighborsClassifier(), "labels"),
        (make_pipeline(StandardScaler(), OwnScore()), "number"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2), "binary"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2, scoring="neg_log_loss"), "binary"),
        (KMeans(2, random_state=0), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_default_score_is_the_models_own(equals_sklearn, numeric, model, target):
    X, y = numeric[0], numeric[1].get(target)
    equals_sklearn(model.fit(X, y), X, y)
    equals_sklearn(FrozenEstimator(model), X, y)


def test_scorers_of_every_form_agree(equals_sklearn, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    model = LogisticRegression().fit(X, y)

    def uses_the_table(model, X, y):
        return accuracy_score(y[X[:, 0] > 0], model.predict(X[X[:, 0] > 0]))

    f2 = make_scorer(fbeta_score, beta=2, pos_label=0)
    for scoring in (
        f2,
        make_scorer(accuracy_score),
        make_scorer(accuracy_score, greater_is_better=False),
        uses_the_table,
        ("f1", "roc_auc"),
        {"a": f2, "b": uses_the_table, "c": "f1"},
    ):
        equals_sklearn(model, X, y, scoring=scoring)


def test_several_metrics_share_their_predictions(numeric):
    class Counting(GaussianNB):
        rows = 0

        def predict(self, X):
            Counting.rows += len(X)
            return super().predict(X)

    X, y = numeric[0], numeric[1]["binary"]
    model, counts = Counting().fit(X, y), []
    for scoring in ("accuracy", ["accuracy", "f1", "rand_score"]):
        Counting.rows = 0
        permutation_importance(model, X, y, scoring=scoring, random_state=0, n_jobs=1)
        counts.append(Counting.rows)
    assert counts[0] == counts[1] > 0


def test_generators_are_left_as_scikit_learn_leaves_them(numeric):
    X, y = numeric[0], numeric[1]["number"]
    model, seen = Ridge().fit(X, y), []
    for function in (permutation_importance, sklearn.inspection.permutation_importance):
        np.random.seed(3)
        own = np.random.RandomState(4)
        drops = [function(model, X, y, random_state=state).importances for state in (None, own)]
        seen.append([*np.ravel(drops), np.random.random(), own.random()])
    np.testing.assert_allclose(*seen, rtol=0, atol=1e-12)


@pytest.mark.parametrize("max_samples", [0.3, 120])
def test_a_subsample_has_the_same_rows_and_its_own_baseline(numeric, max_samples):
    X, y = numeric[0].copy(), pd.Series(numeric[1]["number"])
    X[:, 3] = 1
    model = Ridge().fit(X, y)
    arguments = {"random_state": 0, "max_samples": max_samples, "sample_weight": X[:, 0] ** 2}
    found = permutation_importance(model, X, y, **arguments).importances
    theirs = sklearn.inspection.permutation_importance(model, X, y, **arguments).importances
    assert not found[3].any() and theirs[3].all()
    np.testing.assert_allclose(found, theirs - theirs[3], atol=1e-12)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), KNeighborsClassifier(1, algorithm="brute")]
)
def test_every_container_gives_the_same_numbers(equals_sklearn, numeric, model, tmp_path):
    X, y = numeric[0] * (numeric[0] > -0.5), np.array(["no", "yes"])[numeric[1]["binary"]]
    model.fit(X, y)
    np.save(tmp_path / "X.npy", X)
    forms = [np.load(tmp_path / "X.npy", mmap_mode="r"), np.asfortranarray(X), X.tolist()]
    forms += [scipy.sparse.csr_matrix(X), scipy.sparse.csc_array(X), scipy.sparse.coo_array(X)]
    for form in forms:
        equals_sklearn(model, form, y, like=X)


def test_functions_and_boosters_need_no_wrapper(numeric):
    import lightgbm
    import xgboost

    X, targets = numeric
    for target in ("binary", "multiclass", "number"):
        y, kind = targets[target], "Regressor" if target == "number" else "Classifier"
        light = getattr(lightgbm, f"LGBM{kind}")(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y)
        extreme = getattr(xgboost, f"XGB{kind}")(n_estimators=3, n_jobs=1).fit(X, y)
        pairs = [(light, light.booster_), (extreme, extreme.get_booster()), (light, light.predict)]
        for wrapper, bare in pairs:
            ranked = target == "binary" and bare != light.predict
            arguments = {
                "random_state": 0,
                "n_repeats": 2,
                "scoring": "roc_auc" if ranked else None,
            }
            np.testing.assert_allclose(
                permutation_importance(bare, X, y, **arguments).importances,
                sklearn.inspection.permutation_importance(wrapper, X, y, **arguments).importances,
                atol=1e-6,
            )


def test_a_bare_regressor_of_a_target_with_two_values_is_no_classifier(numeric):
    import lightgbm

    X, y = numeric[0], numeric[1]["binary"]
    light = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y)
    ridge = Ridge().fit(X, y + 10)
    for wrapper, bare, target in ((light, light.booster_, y), (ridge, ridge.predict, y + 10)):
        found = permutation_importance(bare, X, target, random_state=0)
        expected = sklearn.inspection.permutation_importance(wrapper, X, target, random_state=0)
        np.testing.assert_allclose(found.importances, expected.importances, atol=1e-9)


def test_a_models_own_error_reaches_the_caller(numeric):
    class Broken(RegressorMixin, BaseEstimator):
        def fit(self, X, y): ...

        def predict(self, X):
            raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        permutation_importance(Broken(), numeric[0], numeric[1]["number"])


def test_it_is_up_to_the_scorer_whether_a_model_may_abstain(equals_sklearn, numeric):
    class Abstaining(Ridge):
        def predict(self, X):
            return np.where(X[:, 0] > 1, np.nan, super().predict(X))

    X, y = numeric[0], numeric[1]["number"]
    model = Abstaining().fit(X, y)
    equals_sklearn(model, X, y, scoring=make_scorer(lambda y, guess: np.nanmean(y * guess)))
    with pytest.raises(ValueError, match="NaN"):
        permutation_importance(model, X, y)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_repeats": 0},
        {"n_jobs": 0},
        {"max_samples": 1.5},
        {"max_samples": 0},
        {"scoring": "r3"},
        {"sample_weight": [1, 2]},
    ],
    ids=str,
)
def test_bad_arguments_are_refused(numeric, bad):
    X, y = numeric[0], numeric[1]["number"]
    with pytest.raises(PermglError):
        permutation_importance(Ridge().fit(X, y), X, y, **bad)


def test_a_model_that_expects_an_array_gets_one_for_polars(equals_sklearn, numeric):
    class Product(Ridge):
        def predict(self, X):
            return X.dot(self.coef_)

    X, y = numeric[0], numeric[1]["number"]
    equals_sklearn(Product().fit(X, y), pl.DataFrame(X), y)
