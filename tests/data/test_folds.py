"""Cross-validation of a user's model."""

import os
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib.externals.loky import get_reusable_executor
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler, TargetEncoder
from xgboost import XGBRegressor

import permgl
from permgl import PermglError, loading
from permgl.data.dependence import dependence_of
from permgl.data.remarks import Remarks
from permgl.data.splits import hold_out, k_folds
from permgl.engine.permutations.donors import draw_by_weight
from permgl.engine.permutations.plain import Permutations, stream
from permgl.engine.run import run
from permgl.options import Options
from permgl.sources import Given
from permgl.support.parallel import executor, processes
from permgl.support.text.numbers import number

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
AMOUNTS = (2 * X.a + X.b + RNG.normal(size=200)).to_numpy()
TWO, THREE = (AMOUNTS > 1) * 1, np.array(["low", "mid", "top"])[np.digitize(AMOUNTS, [-1, 1])]
UNITS = np.arange(200) % 50


def by_hand(model, y, splits, scoring="r2", weight=None, keyword="sample_weight"):
    """(folds, features, repeats): a plain loop of fits and scores, with donors from all folds."""
    splits = list(splits)
    judged = np.concatenate([test for _, test in splits])
    donors = judged[Permutations(stream(3), len(judged), 2).wait()]
    scorer = get_scorer(scoring)
    if scoring == "r2":  # whose denominator is that of all folds
        weights = None if weight is None else weight[judged]
        squares = np.square(y[judged] - np.average(y[judged], axis=0, weights=weights))
        variance = np.average(squares, axis=0, weights=weights)

        def scorer(model, X, y, sample_weight=None):
            errors = np.square(model.predict(X) - y) / variance
            return 1 - np.average(errors, axis=0, weights=sample_weight).mean()

    if weight is not None:  # rows then donate by their weight
        permutations = np.argsort(judged)[donors]
        draw_by_weight(permutations, weight[judged], 3)
        donors = judged[permutations]
    found = np.empty((len(splits), 3, 2))
    for fold, (train, test) in enumerate(splits):
        weights = {} if weight is None else {keyword: weight[train]}
        fitted = clone(model).fit(X.iloc[train], y[train], **weights)
        weights = {} if weight is None else {"sample_weight": weight[test]}
        baseline = scorer(fitted, X.iloc[test], y[test], **weights)
        own, donors = np.hsplit(donors, [len(test)])
        for column, repeat in np.ndindex(3, 2):
            shuffled = X.iloc[test].copy()
            shuffled.iloc[:, column] = X.iloc[own[repeat], column].to_numpy()
            found[fold, column, repeat] = baseline - scorer(fitted, shuffled, y[test], **weights)
    return found


def explain(model, y=AMOUNTS, X=X, **options):
    return permgl.explain(model, X, y, **{"cv": 3, "repeats": 2, "seed": 3} | options)


def problem_of(model, y=AMOUNTS, **options):
    return loading.load(Given(model, X, y, **options))


@pytest.mark.parametrize(
    ("model", "y", "metric"),
    [
        (Ridge(), AMOUNTS, "r2"),
        (Ridge(), np.c_[AMOUNTS, X.c], "r2"),
        (make_pipeline(StandardScaler(), KNeighborsRegressor()), AMOUNTS, "neg_max_error"),
        (RandomForestRegressor(5, random_state=0), AMOUNTS, "neg_root_mean_squared_error"),
        (XGBRegressor(n_estimators=5), AMOUNTS, "neg_mean_absolute_error"),
        (GaussianNB(), TWO, "roc_auc"),
        (LogisticRegression(), TWO, make_scorer(fbeta_score, beta=2)),
        (LogisticRegression(), THREE, lambda model, X, y: model.score(X, y)),
        (Ridge(), AMOUNTS, lambda model, X, y: -np.abs(X @ model.coef_ - y).mean()),
        (HistGradientBoostingClassifier(max_iter=5), THREE, "neg_log_loss"),
        (LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), THREE, "f1_macro"),
    ],
)
def test_it_equals_a_plain_loop(model, y, metric, any_size):
    kind = selection.KFold if y.dtype.kind == "f" else selection.StratifiedKFold
    expected = by_hand(model, y, kind(3, shuffle=True, random_state=3).split(X, y), metric)
    result = explain(model, y, metric=metric)
    assert_allclose(result.drops, expected.mean(axis=0), atol=1e-6)
    assert_allclose(result.folds, expected.mean(axis=2).T, atol=1e-6)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_matrix, pl.from_pandas])
def test_every_kind_of_table_gives_the_same(form):
    assert_allclose(explain(Ridge(tol=1e-9), X=form(X)).drops, explain(Ridge()).drops, atol=1e-6)


def test_a_fitted_model_keeps_its_columns_and_is_left_as_it_was():
    model = Ridge().fit(X[["b", "a"]][:20], AMOUNTS[:20])
    before = pickle.dumps(model)
    result = explain(model)
    assert pickle.dumps(model) == before
    assert_array_equal(result.drops, explain(Ridge(), X=X[["b", "a"]]).drops)
    assert explain(LogisticRegression().fit(X, TWO), THREE).baseline > 0.6


@pytest.mark.parametrize("fitted", [True, False])
def test_a_saved_model_is_refitted(loans, load, pipeline, fitted):
    loans["branch"] = "b" + loans.branch
    model = clone(pipeline).fit(loans.iloc[:, :4], loans.status) if fitted else clone(pipeline)
    problem = load(loans, model, cv=4)
    assert [fold.fitted for fold in problem.folds] == [120] * 4
    assert run(problem, Options(repeats=1)).baseline > 0.85


@pytest.mark.parametrize(
    ("model", "keyword"),
    [
        (Ridge(), "sample_weight"),
        (make_pipeline(StandardScaler(), Ridge()), "ridge__sample_weight"),
        (selection.GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2), "sample_weight"),
    ],
)
def test_weights_reach_the_fit(model, keyword):
    weight, cv = np.random.default_rng(1).exponential(size=200), selection.KFold(3)
    expected = by_hand(model, AMOUNTS, cv.split(X), "r2", weight, keyword).mean(axis=0)
    assert_allclose(explain(model, cv=cv, sample_weight=weight).drops, expected, atol=1e-9)


def test_weights_that_cannot_reach_the_fit_are_noted():
    result = explain(KNeighborsRegressor(), sample_weight=1.0 + UNITS)
    assert any("only the scores are weighted" in note for note in result.notes)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(3),
        StackingRegressor([("ridge", Ridge())], cv=selection.KFold(2, shuffle=True)),
        make_pipeline(Binarizer(), TargetEncoder(), Ridge()),
    ],
)
def test_a_model_without_a_seed_gets_the_runs(model):
    found = [explain(model, n_jobs=jobs).drops for jobs in (1, 2)]
    assert_array_equal(*found)


@pytest.mark.parametrize(
    "cv", [selection.ShuffleSplit(4, test_size=0.4, random_state=0), selection.TimeSeriesSplit(3)]
)
def test_test_folds_may_overlap_or_leave_rows_out(cv):
    expected = by_hand(Ridge(), AMOUNTS, cv.split(X)).mean(axis=0)
    assert_allclose(explain(Ridge(), cv=cv).drops, expected, atol=1e-9)
    assert_allclose(explain(Ridge(), cv=list(cv.split(X))).drops, expected, atol=1e-9)


def test_a_row_that_is_judged_twice_counts_once():
    once = list(selection.KFold(2).split(X))
    problem = problem_of(Ridge(), cv=once * 4)
    assert_array_equal(problem.units, problem.row_ids)
    widths = [np.ptp(explain(Ridge(), cv=cv, repeats=10).interval[0]) for cv in (once, once * 4)]
    assert widths[1] > 0.7 * widths[0]


def test_folds_keep_units_whole_and_share_out_the_classes():
    y = (UNITS < 10) * 1
    problem = problem_of(LogisticRegression(), y, cv=5, unit=UNITS)
    assert_array_equal(problem.units, UNITS[problem.row_ids])
    for fold in problem.folds:
        assert (len(set(problem.units[fold.rows])), problem.y[fold.rows].sum()) == (10, 8)
    other = problem_of(LogisticRegression(), y, cv=5, unit=UNITS, seed=1)
    assert (other.row_ids != problem.row_ids).any()


def test_folds_of_a_series_are_stretches_of_time():
    time = np.random.default_rng(1).permutation(200) // 2
    problem = problem_of(Ridge(), cv=5, time=time)
    spans = [set(time[problem.row_ids[fold.rows]]) for fold in problem.folds]
    assert spans == [set(range(start, start + 20)) for start in range(0, 100, 20)]
    assert_array_equal(problem.units, time[problem.row_ids] // 10)


def test_a_splitter_gets_the_units_as_groups_or_is_warned_of():
    cv = selection.GroupKFold(3)
    result = explain(Ridge(), cv=cv, unit=UNITS)
    expected = by_hand(Ridge(), AMOUNTS, cv.split(X, groups=UNITS)).mean(axis=0)
    assert_allclose(result.drops, expected, atol=1e-9)
    assert not result.warnings
    assert "GroupKFold" in explain(Ridge(), cv=selection.KFold(3), unit=UNITS).warnings[0]
    assert not explain(Ridge(), cv=selection.TimeSeriesSplit(3), time=range(200)).warnings
    shuffled = selection.KFold(3, shuffle=True, random_state=0)
    assert "TimeSeriesSplit" in explain(Ridge(), cv=shuffled, time=range(200)).warnings[0]


def test_a_column_that_differs_only_between_folds_keeps_its_importance():
    table = X.assign(a=X.a.to_numpy()[UNITS % 5])
    y = 3 * table.a + X.b + np.sin(np.arange(200) ** 2)
    result = explain(Ridge(1e-6), y, table, cv=5, unit=UNITS % 5, repeats=20)
    assert result.mean[0] == pytest.approx(18 * table.a.var() / y.var(), rel=0.1)
    assert not result.warnings


def test_a_guess_that_changes_the_split_gives_the_ordinary_score_too(load):
    customer = np.arange(200) // 5
    table = X.assign(customer=customer)
    y = AMOUNTS + 3 * np.sin(9 * customer)
    model = RandomForestRegressor(5)
    ordinary = explain(model, y, table, unit=None, time=None)
    [note] = [note for note in explain(model, y, table).notes if "ordinary" in note]
    assert f"R² is {number(ordinary.baseline)}." in note and "--unit none" in note
    assert not any("ordinary" in note for note in explain(model, y, table, unit="customer").notes)
    default = load(table.assign(y=y), target="y")
    assert "customer" in set(default.ordinary.table.names) - set(default.table.names)


def test_a_class_that_a_fit_would_lack_is_fitted_and_not_judged():
    y = np.where(UNITS == 7, "odd", THREE)
    result = explain(LogisticRegression(), y, unit=UNITS, metric="neg_log_loss")
    assert result.rows == 196
    assert "'odd'" in result.warnings[0]
    with pytest.raises(PermglError, match="no row of the class 'odd'"):
        explain(LogisticRegression(), y, unit=UNITS, cv=selection.GroupKFold(3))


def test_rows_keep_the_users_numbers():
    y = np.where(np.arange(200) < 9, np.nan, AMOUNTS)
    outlier = X.assign(a=X.a.mask(X.index == 150, 30.0))
    y[150] = 60
    result = explain(Ridge(), y, outlier, worst_rows=1, repeats=10)
    assert 150 in result.worst_rows().row.tolist()
    assert_array_equal(result.worst_rows().target, y[result.worst_rows().row])
    assert result.within(np.arange(200) < 100).rows == 91
    halves = selection.PredefinedSplit(np.arange(200) >= 100)
    for cv in (halves, list(halves.split())):
        problem = problem_of(Ridge(), y, cv=cv)
        assert_array_equal(problem.row_ids[problem.folds[0].rows], np.arange(9, 100))


def test_the_other_options_work_on_folds():
    table = X.assign(twin=X.a + X.c / 9, side=(X.c > 0) * 1)
    result = explain(LogisticRegression(), TWO, table, by="side", groups="auto", ratio=True)
    assert result.members[result.ranking[0]] == ("a", "twin")
    assert result.by("side").rows.sum() == 200 * len(result.features)
    rescored = result.rescore("neg_log_loss", ratio=False)
    again = explain(LogisticRegression(), TWO, table, groups="auto", metric="neg_log_loss")
    assert_allclose(rescored.drops, again.drops, atol=1e-9)
    plain, given = (explain(Ridge(), X=table, conditional=each) for each in (False, True))
    assert given.mean[0] < plain.mean[0] / 2
    assert explain(Ridge(), max_rows=60).rows == 60
    assert pickle.loads(pickle.dumps(plain)).folds.shape == (5, 3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {"cv": 1}, "from 2"),
        (Ridge(), {"cv": 2.5}, "whole number"),
        (Ridge(), {"cv": "five"}, "splitter"),
        (Ridge(), {"cv": 101}, "at most 100"),
        (Ridge(), {"cv": 5, "unit": UNITS % 3}, r"\(3 units\).*at most 3"),
        (Ridge(), {"cv": selection.LeaveOneOut()}, "at least two to test on"),
        (Ridge(), {"cv": selection.LeavePOut(2)}, "over 1,000 folds"),
        (Ridge(), {"cv": selection.GroupKFold()}, "unit="),
        (Ridge(), {"cv": selection.StratifiedKFold()}, "Splitting the rows"),
        (Ridge(), {"cv": [([0, 1], [999, 2])]}, "Splitting the rows"),
        (Ridge(), {"cv": iter([])}, "no folds"),
        (Ridge(), {"y": None}, "Give y"),
        (Ridge(), {"max_rows": 3}, "Raise max_rows"),
        (Ridge(alpha=-1), {}, "The model's fit failed"),
        (Ridge, {}, "instance"),
        (lambda X: X.a, {}, "leave cv out"),
        (FrozenEstimator(Ridge().fit(X, AMOUNTS)), {}, "frozen"),
    ],
)
def test_what_cannot_be_cross_validated_is_refused(model, options, message):
    with pytest.raises(PermglError, match=message):
        explain(model, **options)


def signing():
    class Signed(Ridge):
        """A user's own estimator, which records the process that fitted it."""

        def fit(self, X, y):
            self.process_ = os.getpid()
            return super().fit(X, y)

    return Signed()


def fitters(**options):
    return {fold.model.model.process_ for fold in problem_of(signing(), cv=5, **options).folds}


def test_a_users_own_estimator_is_fitted_in_processes_where_that_pays(monkeypatch):
    get_reusable_executor(reuse=True).shutdown()
    assert fitters(n_jobs=2) == {os.getpid()}
    monkeypatch.setattr(executor, "_TASK_SECONDS", -np.inf)
    monkeypatch.setattr(executor, "_LEAST_SECONDS", -np.inf)
    assert fitters(n_jobs=2) - {os.getpid()}
    with joblib.parallel_config(backend="sequential"):
        assert fitters(n_jobs=2) == {os.getpid()}


def test_folds_are_fitted_on_a_dask_cluster():
    from distributed import LocalCluster

    arguments = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    expected = explain(Ridge()).drops
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **arguments) as local,
        processes.connected(local.scheduler_address),
    ):
        assert os.getpid() not in fitters()
        assert_allclose(explain(Ridge()).drops, expected, atol=1e-12)


def test_folds_that_train_on_the_future_are_noted():
    def says_so(**options):
        return any("the future" in note for note in problem_of(Ridge(), **options).notes)

    assert says_so(cv=5, time=range(200))
    assert says_so(cv=selection.KFold(3), time=range(200))
    assert not says_so(cv=selection.TimeSeriesSplit(3), time=range(200))
    assert not says_so(cv=5)


def test_a_panel_with_a_shared_column_holds_out_both_units_and_times():
    store, week = np.divmod(np.arange(200), 20)
    table = X.assign(fuel=np.sin(week))
    dependence = dependence_of(*panel(table, store, week))
    assert dependence.shared_columns == ("fuel",)
    problem = panel(table, store, week)[0]
    splits = k_folds(problem, dependence, 5, 0, Remarks())
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
    for train, test in [*splits, hold_out(problem, dependence, 200, 0, Remarks())]:
        assert set(store[train]).isdisjoint(store[test])
        assert set(week[train]).isdisjoint(week[test])
    assert "stretches of time" in given_warning(table, store, week)
    assert len(k_folds(problem, dependence_of(*panel(X, store, week)), 5, 0, Remarks())) == 5


def test_a_panel_says_why_it_has_more_folds_also_if_only_its_unit_is_named():
    store, week = np.divmod(np.arange(200), 20)
    table = X.assign(fuel=np.sin(week), week=week)

    def load(table, **options):
        return loading.load(Given(Ridge(), table, AMOUNTS, unit=store, cv=5, **options))

    assert any("15 folds in place of 5" in note for note in load(table, time="week").notes)
    guessed = load(table)
    assert len(guessed.folds) == 15 and any("--time none" in note for note in guessed.notes)
    assert len(load(table, time=None).folds) == len(load(table.drop(columns="fuel")).folds) == 5


def panel(table, store, week):
    source = Given(lambda X: X.a, table, AMOUNTS, unit=store, time=week)
    return loading.load(source), source


def given_warning(table, store, week):
    source = Given(Ridge(), table, AMOUNTS, unit=store, time=week, cv=selection.GroupKFold(3))
    return loading.load(source).warnings[0]


def test_a_split_that_tests_on_its_training_rows_gets_a_warning():
    X = np.random.default_rng(0).normal(size=(40, 2))
    cv = [(np.arange(40), np.arange(20, 40))]
    result = permgl.explain(Ridge(), X, X[:, 0], cv=cv, repeats=2)
    assert result.notes[0].endswith("fitted on 40 rows and is scored on 20.")
    assert any("rows that it also trains on" in warning for warning in result.warnings)
