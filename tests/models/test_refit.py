"""`cv` fits the user's model as the user did, or refuses."""

import _thread
import os
import threading
import time
from contextlib import suppress
from multiprocessing import active_children

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVR

import permgl
from permgl import PermglError
from permgl.engine.run import run
from permgl.loading import load
from permgl.models.refit import Refit
from permgl.options import Options
from permgl.sources import Given
from permgl.support.parallel.fits import fit_each
from permgl.support.parallel.processes import connected

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=300), "b": RNG.normal(size=300)})
X["code"] = RNG.integers(0, 12, 300)
Y = (X.a + RNG.normal(size=12)[X.code] + RNG.normal(size=300)).to_numpy()
THREE = np.digitize(Y, [-1, 1])
WEIGHT = RNG.exponential(size=300)
UNITS = np.arange(300) // 6
SPLITS = list(KFold(3).split(X))
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "random_state": 0}
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "depth": 3}

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set'")


def assert_refitted_as(model, by_hand, y=Y, table=X, method="predict", **options):
    """Each fold's copy predicts what `by_hand(rows)`, a model fitted on those rows, does."""
    problem = load(Given(model, table, y, cv=SPLITS, **{"unit": None} | options))
    for fold, (train, test) in zip(problem.folds, SPLITS, strict=True):
        found = getattr(fold.model.model, method)(table.iloc[test])
        assert_allclose(found, getattr(by_hand(train), method)(table.iloc[test]), rtol=1e-6)
    return problem


def scaled(model):
    return make_pipeline(StandardScaler().set_output(transform="pandas"), model)


@pytest.mark.parametrize(
    ("wrap", "keyword"),
    [
        (lambda model: model, "categorical_feature"),
        (make_pipeline, "lgbmregressor__categorical_feature"),
        (TransformedTargetRegressor, "categorical_feature"),
        (lambda model: GridSearchCV(model, {"num_leaves": [2, 4]}, cv=2), "categorical_feature"),
    ],
)
def test_lightgbm_keeps_the_categories_that_were_named_in_fit(wrap, keyword):
    def fit(rows):
        model = wrap(lightgbm.LGBMRegressor(n_estimators=5, **LIGHTGBM))
        return model.fit(X.iloc[rows], Y[rows], **{keyword: [2]})

    assert_refitted_as(fit(slice(None)), fit)


@pytest.mark.parametrize("settings", [{"n_estimators": 300}, {"num_iterations": 300}])
def test_lightgbm_keeps_the_rounds_of_early_stopping(settings):
    model = lightgbm.LGBMRegressor(early_stopping_round=3, **settings, **LIGHTGBM)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])])
    short = lightgbm.LGBMRegressor(n_estimators=model.best_iteration_, **LIGHTGBM)
    problem = assert_refitted_as(model, lambda rows: clone(short).fit(X.iloc[rows], Y[rows]))
    assert f"for {model.best_iteration_} rounds" in " ".join(problem.notes)


@pytest.mark.parametrize("by_callback", [False, True])
def test_xgboost_keeps_the_rounds_of_early_stopping(by_callback):
    stopping = {"early_stopping_rounds": 3}
    if by_callback:
        stopping = {"callbacks": [xgboost.callback.EarlyStopping(rounds=3)]}
    model = xgboost.XGBRegressor(n_estimators=300, max_depth=2, n_jobs=1, **stopping)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    short = xgboost.XGBRegressor(n_estimators=model.best_iteration + 1, max_depth=2, n_jobs=1)
    assert_refitted_as(model, lambda rows: clone(short).fit(X.iloc[rows], Y[rows]))


def test_an_xgboost_file_is_refused_for_its_lost_settings(tmp_path):
    xgboost.XGBRegressor(n_estimators=3, max_depth=1).fit(X, Y).save_model(tmp_path / "m.json")
    loaded = xgboost.XGBRegressor()
    loaded.load_model(tmp_path / "m.json")
    with pytest.raises(PermglError, match=r"do not keep the settings.*joblib.dump"):
        permgl.explain(loaded, X, Y, cv=3)


@pytest.mark.parametrize("from_file", [False, True])
def test_catboost_keeps_its_categories_rounds_and_learning_rate(from_file, tmp_path):
    regressor = pytest.importorskip("catboost").CatBoostRegressor
    model = regressor(iterations=150, **CATBOOST)
    noisy = X[200:], Y[200:] / 3
    model.fit(X[:200], Y[:200], cat_features=["code"], eval_set=noisy, early_stopping_rounds=2)
    assert model.tree_count_ < 150
    if from_file:
        model.save_model(tmp_path / "m.cbm")
        model = regressor().load_model(tmp_path / "m.cbm")

    def fit(rows):
        short = regressor(iterations=model.tree_count_, learning_rate=model.learning_rate_)
        return short.set_params(**CATBOOST).fit(X.iloc[rows], Y[rows], cat_features=["code"])

    assert_refitted_as(model, fit)


def test_catboost_with_a_list_among_its_settings_in_a_pipeline():
    regressor = pytest.importorskip("catboost").CatBoostRegressor

    def fit(rows):
        model = make_pipeline(regressor(iterations=5, cat_features=["code"], **CATBOOST))
        return model.fit(X.iloc[rows], Y[rows])

    assert_refitted_as(fit(slice(None)), fit)


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        ("category_encoders", "TargetEncoder", {"cols": ["code"]}),
        ("feature_engine.encoding", "MeanEncoder", {"variables": "code", "ignore_format": True}),
        ("imblearn.over_sampling", "RandomOverSampler", {"random_state": 0}),
        ("skrub", "TableVectorizer", {}),
    ],
)
def test_pipelines_with_the_steps_of_other_libraries(module, name, settings):
    step = getattr(pytest.importorskip(module), name)
    chain = pytest.importorskip("imblearn.pipeline").make_pipeline
    y = (Y > 1) * 1

    def fit(rows):
        return chain(step(**settings), LogisticRegression()).fit(X.iloc[rows], y[rows])

    assert_refitted_as(fit(slice(None)), fit, y, method="predict_proba")


def test_scikit_survival():
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis
    y = np.empty(300, [("event", bool), ("time", float)])
    y["event"] = WEIGHT > 0.3
    y["time"] = np.exp(Y)
    assert_refitted_as(cox().fit(X, y), lambda rows: cox().fit(X.iloc[rows], y[rows]), y)


def test_a_pipeline_that_starts_with_a_vectoriser():
    texts = pd.Series([f"w{code} {'fine' if y > 0 else 'poor'}" for code, y in zip(X.code, Y)])  # noqa: B905
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    assert permgl.explain(model, texts, Y > 0, cv=3, unit=None).baseline == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda cv: GridSearchCV(Ridge(), {"alpha": np.geomspace(1, 50, 9)}, cv=cv),
        lambda cv: scaled(LassoCV(alphas=np.geomspace(0.01, 0.2, 9), cv=cv)),
        lambda cv: TransformedTargetRegressor(LassoCV(alphas=np.geomspace(0.01, 0.2, 9), cv=cv)),
    ],
)
def test_units_reach_a_splitter_inside_the_model(make):
    def fit(rows):
        splits = list(GroupKFold(3).split(rows, groups=UNITS[rows]))
        return make(splits).fit(X.iloc[rows], Y[rows])

    assert_refitted_as(make(GroupKFold(3)), fit, unit=UNITS)
    with pytest.raises(PermglError, match=r"needs groups.*unit"):
        permgl.explain(make(GroupKFold(3)), X, Y, cv=3, unit=None)


def test_weights_pass_a_wrapper_that_needs_metadata_routing():
    def fit(rows):
        with sklearn.config_context(enable_metadata_routing=True):
            inner = make_pipeline(
                StandardScaler().set_fit_request(sample_weight=False),
                LogisticRegression().set_fit_request(sample_weight=True),
            )
            model = OneVsRestClassifier(inner)
            return model.fit(X.iloc[rows], THREE[rows], sample_weight=WEIGHT[rows])

    model = OneVsRestClassifier(make_pipeline(StandardScaler(), LogisticRegression()))
    assert_refitted_as(model, fit, THREE, method="predict_proba", sample_weight=WEIGHT)
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_weights_reach_pipelines_inside_a_voter():
    def fit(rows):
        table = X.iloc[rows]
        return scaled(Ridge()).fit(table, Y[rows], ridge__sample_weight=WEIGHT[rows])

    assert_refitted_as(VotingRegressor([("only", scaled(Ridge()))]), fit, sample_weight=WEIGHT)


def test_frozen_parts_are_refused_if_they_have_seen_a_target():
    classifier = FrozenEstimator(LogisticRegression().fit(X, THREE))
    encoder = FrozenEstimator(TargetEncoder().fit(X, Y))
    for model in CalibratedClassifierCV(classifier), make_pipeline(encoder, LogisticRegression()):
        with pytest.raises(PermglError, match="is frozen"):
            permgl.explain(model, X, THREE, cv=3)
    scaler = FrozenEstimator(StandardScaler().fit(X))
    assert permgl.explain(make_pipeline(scaler, Ridge()), X, Y, cv=3, unit=None).baseline > 0.2


class Forgetful(RegressorMixin, BaseEstimator):
    """Keeps its terms where `get_params` does not see them."""

    terms = ()

    def fit(self, X, y, row_noise=None):
        self.slopes_ = {name: np.polyfit(X[name], y, 1)[0] for name in self.terms}
        self.row_noise_ = row_noise
        return self

    def predict(self, X):
        return sum((slope * X[name] for name, slope in self.slopes_.items()), 0 * X.a)


def test_copies_that_predict_a_constant_are_refused_unless_the_model_does():
    model = Forgetful()
    model.terms = ("a",)
    for given in model, model.fit(X, Y):
        with pytest.raises(PermglError, match="predicts a constant"):
            permgl.explain(given, X, Y, cv=3)
    for constant in DummyRegressor().fit(X, Y), Lasso(100):
        assert not permgl.explain(constant, X, Y, cv=3, unit=None).mean.any()


def test_a_copy_that_differs_in_what_can_be_read_is_refused():
    model = lightgbm.LGBMRegressor(n_estimators=3, **LIGHTGBM).fit(X, Y)
    model.set_params(objective="huber")
    with pytest.raises(PermglError, match=r"objective is regression in the fitted .* huber"):
        permgl.explain(model, X, Y, cv=3)


class EitherTask(BaseEstimator):
    """Is told its task in `fit`, as FLAML's `AutoML` is."""

    def fit(self, X, y, task="classification"):
        self.inner_ = (Ridge() if task == "regression" else LogisticRegression()).fit(X, y)
        self.classes_ = getattr(self.inner_, "classes_", None)
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


def test_a_task_that_was_named_in_fit_must_be_given_again():
    model = EitherTask().fit(X, THREE, task="regression")
    options = {"cv": SPLITS, "task": "regression", "unit": None}
    with pytest.raises(PermglError, match=r"task is regression.*fit_params"):
        permgl.explain(model, X, THREE, **options)
    result = permgl.explain(model, X, THREE, fit_params={"task": "regression"}, **options)
    assert result.baseline == pytest.approx(permgl.explain(Ridge(), X, THREE, **options).baseline)


def interrupted(fit, **kind):
    """Press Ctrl-C during some fits, and return the threads that are left afterwards."""
    started = threading.Event()

    def announced(task):
        started.set()
        return fit()

    def press():
        started.wait()
        time.sleep(0.2)
        _thread.interrupt_main()

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        fit_each(announced, [0, 1], 1, lambda done: None, parallel=False, **kind)
    return fit_threads()


def fit_threads():
    return [thread for thread in threading.enumerate() if thread.name == "permgl-fit"]


@pytest.mark.parametrize("thread_safe", [True, False])
def test_ctrl_c_does_not_wait_for_a_fit_in_compiled_code(thread_safe):
    stuck = threading.Lock()
    with stuck:
        [left] = interrupted(stuck.acquire, thread_safe=thread_safe, library_code=True)
    left.join(10)
    assert not left.is_alive()


def test_a_long_fit_of_libsvm_runs_in_a_process_that_is_killed_on_a_cancel():
    rows = np.random.default_rng(0).normal(size=(100_000, 4))
    workers = set()

    def cancel_once_started(stage, done):
        workers.update(each for each in active_children() if each.name.startswith("Loky"))
        if stage.startswith("Fitting") and done == 0 and workers and fit_threads():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(Given(SVR(), rows[:, 1:], rows[:, 0], cv=2, unit=None, time=None), cancel_once_started)
    for each in (*fit_threads(), *workers):
        each.join(20)
        assert not each.is_alive()


def test_ctrl_c_ends_the_fit_of_catboost():
    model = pytest.importorskip("catboost").CatBoostRegressor(iterations=1_000_000, **CATBOOST)
    refit = Refit(model, 0)
    assert not interrupted(lambda: refit(X, Y), thread_safe=True)


def test_folds_survive_the_loss_of_a_dask_worker(tmp_path):
    from distributed import LocalCluster

    flag = tmp_path / "lose one"

    class Fragile(Ridge):
        def fit(self, X, y):
            with suppress(FileNotFoundError):
                flag.unlink()
                os._exit(1)
            return super().fit(X, y)

    expected = permgl.explain(Ridge(), X, Y, cv=6, unit=None).drops
    flag.touch()
    arguments = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **arguments) as local,
        connected(local.scheduler_address),
    ):
        problem = load(Given(Fragile(), X, Y, cv=6, unit=None))
    assert not flag.exists()
    assert_allclose(run(problem, Options(n_jobs=1)).drops, expected, atol=1e-9)
