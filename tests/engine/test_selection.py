"""Selection keeps what is needed, and reports scores from rows that had no part in the choice."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import permgl
from permgl.engine.selection import selection_of
from permgl.options import SelectOptions
from permgl.sources import Given
from permgl.support.parallel.processes import connected
from permgl.support.progress import Cancelled

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(500, 12)), columns=list("abcdefghijkl"))
y = 3 * X.a + 2 * X.b + X.c + 0.5 * rng.normal(size=500)
FOLDS = list(KFold(5).split(X))


@pytest.fixture(scope="module")
def selection():
    return permgl.select(LinearRegression(), X, y, cv=FOLDS)


def held_out_score(columns):
    train, test = FOLDS[-1]
    model = LinearRegression().fit(X.loc[train, columns], y[train])
    return r2_score(y[test], model.predict(X.loc[test, columns]))


def test_the_scores_are_those_of_refits_on_the_last_fold(selection):
    assert selection.kept == ["a", "b", "c"]
    assert selection.dropped == list("defghijkl")
    assert selection.score == pytest.approx(held_out_score(selection.kept))
    assert selection.full_score == pytest.approx(held_out_score(X.columns))
    low, high = selection.interval
    assert low < selection.score - selection.full_score < high
    assert selection.tolerance == 0.005
    path = selection.path
    assert path.columns.tolist() == ["columns", "score", "low", "high"]
    assert path["columns"].is_monotonic_decreasing
    assert (path.low < path.score).all() and (path.score < path.high).all()


def test_the_held_out_rows_have_no_part_in_the_choice(selection):
    test = FOLDS[-1][1]
    other = y.copy()
    other[test] = 100 * X.l[test]
    again = permgl.select(LinearRegression(), X, other, cv=FOLDS)
    pd.testing.assert_frame_equal(again.to_frame(False), selection.to_frame(False))
    assert again.score < 0.1


def test_the_loss_is_that_of_a_refit_without_the_column(selection):
    frame = selection.to_frame().set_index("feature")
    assert frame.loss["a"] == pytest.approx(selection.score - held_out_score(["b", "c"]))
    assert frame.low["c"] > 0
    assert frame.loss[~frame.kept].isna().all()


def test_a_pickle_holds_no_rows():
    selection = permgl.select(LinearRegression(), X, y)
    stored = pickle.dumps(selection)
    assert X.a[0].tobytes() not in stored
    assert pickle.loads(stored).kept == selection.kept
    with pytest.raises(permgl.PermglError, match="losses=True"):
        pickle.loads(stored).to_frame()


def test_on_pure_noise_it_reports_chance():
    scores = []
    for seed in range(6):
        noise = np.random.default_rng(seed)
        found = permgl.select(
            LogisticRegression(), noise.normal(size=(200, 40)), noise.integers(2, size=200), cv=3
        )
        scores.append(found.score)
    assert abs(np.mean(scores) - 0.5) < 0.06
    assert "no better than a constant" in found.warnings[0]


def test_too_few_rows_to_vouch_for_the_choice_get_a_warning():
    found = permgl.select(Ridge(), X[:100], y[:100] + X.l[100:200].to_numpy(), tolerance=0.001)
    assert found.interval[0] < -0.01
    assert "cannot rule out that R² is worse by 0.02" in found.warnings[0]


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(10)])
def test_of_two_twins_one_stays(model):
    table = X[list("abcde")].assign(twin=X.a + 0.01 * X.l)
    kept = set(permgl.select(model, table, y, cv=3, unit=None).kept)
    assert len(kept & {"a", "twin"}) == 1
    assert {"b", "c"} <= kept


def test_a_pipeline_that_picks_columns_by_name():
    table = X.assign(kind=np.where(X.c > 0, "high", "low"), other=np.where(X.d > 0, "u", "v"))
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind", "other"]), (StandardScaler(), ["a", "b", "e"])
    )
    model = make_pipeline(encode, Ridge()).fit(table, y)
    assert permgl.select(model, table, y).kept == ["a", "b", "kind"]


def test_groups_stay_or_go_whole_and_ignored_columns_stay_out():
    found = permgl.select(Ridge(), X, y, groups={"both": ["c", "l"]}, ignore="b", tolerance=0.02)
    assert found.kept == ["a", "c", "l"]
    assert "b" not in found.dropped


def test_a_tolerance_is_in_the_terms_of_the_metric():
    assert permgl.select(Ridge(), X, y, tolerance=0.15).kept == ["a", "b"]
    found = permgl.select(Ridge(), X, 1000 * y, metric="neg_mean_squared_error")
    assert found.kept == ["a", "b", "c"]
    assert found.tolerance == pytest.approx(0.005 * np.var(1000 * y), rel=0.1)
    assert "give mean squared error 2" in found.to_text()


def test_any_scorer_works_but_has_no_interval():
    found = permgl.select(Ridge(), X, y, metric=lambda model, X, y: model.score(X, y), cv=3)
    assert found.kept == ["a", "b", "c"]
    assert json.loads(found.to_json())["interval"] is None


def test_weights_reach_the_fits_and_the_scores():
    counts = np.arange(500) % 2
    target = np.where(counts, X.a, 5 * X.b)
    found = permgl.select(LinearRegression(), X, target, sample_weight=counts, time=None)
    assert found.kept == ["a"]
    assert found.score == pytest.approx(1)
    assert "alone predicts the target almost perfectly" in found.warnings[0]


class Spy(RegressorMixin, BaseEstimator):
    """A linear model that records, by the frame's index, which rows it is fitted on."""

    fits = []  # noqa: RUF012

    def fit(self, X, y):
        self.fits.append(X.index.to_numpy())
        self.inner_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def test_no_fit_parts_a_unit_or_sees_the_latest_rows():
    Spy.fits.clear()
    permgl.select(Spy(), X[list("abd")], y, unit=np.arange(500) // 10, n_jobs=1)
    assert all(set(np.bincount(rows // 10)) <= {0, 10} for rows in Spy.fits)
    assert len(np.unique(np.concatenate(Spy.fits))) == 400

    Spy.fits.clear()
    permgl.select(Spy(), X[list("abd")], y, cv=TimeSeriesSplit(4), time="rows", n_jobs=1)
    assert {rows.max() + 1 for rows in Spy.fits} == {100, 200, 300, 400}


def test_max_rows_limits_the_fits():
    Spy.fits.clear()
    permgl.select(Spy(), X[list("abd")], y, max_rows=100, n_jobs=1)
    assert max(map(len, Spy.fits)) < 130


def test_progress_rises_and_can_stop_the_work():
    reports = []
    selection_of(Given(Ridge(), X, y), SelectOptions(), lambda stage, done: reports.append(done))
    assert reports == sorted(reports) and 0.5 < reports[-1] <= 1

    def stop(stage, done):
        if done > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        selection_of(Given(Ridge(), X, y), SelectOptions(), stop)


def test_the_workers_change_nothing(selection):
    alone = permgl.select(LinearRegression(), X, y, cv=FOLDS, n_jobs=1)
    pd.testing.assert_frame_equal(alone.path, selection.path)


def test_a_dask_cluster_changes_nothing(selection):
    from distributed import LocalCluster

    arguments = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **arguments) as local,
        connected(local.scheduler_address),
    ):
        found = permgl.select(LinearRegression(), X, y, cv=FOLDS)
    assert found.kept == selection.kept
    assert found.score == pytest.approx(selection.score, abs=1e-12)


def test_a_sparse_matrix_gives_the_same_choice(selection):
    found = permgl.select(LinearRegression(), csr_matrix(X), y, cv=FOLDS)
    assert found.kept == ["x0", "x1", "x2"]
    assert found.score == pytest.approx(selection.score, abs=1e-5)


def test_catboost_keeps_its_categorical_columns_apart():
    from catboost import CatBoostRegressor

    frame = X[list("def")].assign(sign=np.where(X.a > 0, "plus", "minus"), b=X.b)
    model = CatBoostRegressor(
        iterations=30, depth=3, cat_features=["sign"], verbose=0, allow_writing_files=False
    )
    found = permgl.select(model, frame, 4 * (X.a > 0) + X.b, cv=FOLDS)
    assert found.kept == ["sign", "b"]


def test_an_offset_reaches_the_fits_and_the_scores():
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=30, num_leaves=8, verbose=-1)
    found = permgl.select(model, X[list("abde")], 3 * X.a + X.b, offset=3 * X.a.to_numpy())
    assert found.kept == ["b"]
    assert found.score > 0.99


def test_a_warning_gives_an_error_as_a_positive_number():
    found = permgl.select(Ridge(), X[list("def")], y, metric="neg_mean_absolute_error")
    assert f"(mean absolute error {-found.score:.3f} against " in found.warnings[0]


def test_a_single_column_stays():
    found = permgl.select(Ridge(), X[["a"]], y, losses=True)
    assert found.to_text().startswith("The search found no column to drop")
    assert found.to_frame().loss[0] == pytest.approx(found.score)
    assert "<svg" in found.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 2}, "at least 3 folds"),
        ({"cv": "none"}, "cv must be"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"metric": ["r2", "explained_variance"]}, "a single scorer"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(permgl.PermglError, match=message):
        permgl.select(Ridge(), X, y, **options)


def test_one_held_out_positive_gives_no_interval_and_a_warning():
    rare = y.rank(ascending=False) <= 5
    found = permgl.select(LogisticRegression(), X, rare)
    assert found.dropped and np.isnan(found.interval).all()
    assert found.path.low.isna().all()
    assert "fewer than five" in found.warnings[0]


def test_two_held_out_units_get_a_warning(selection):
    found = permgl.select(LinearRegression(), X, y, unit=np.arange(500) // 50)
    assert "fewer than five" in found.warnings[0]
    assert selection.warnings == ()


def test_no_interval_passes_the_perfect_score():
    labels = X.a > 0
    apart = X.assign(a=labels * 10.0)
    found = permgl.select(LogisticRegression(), apart, labels, metric="accuracy")
    assert found.path.high.max() == 1 > found.path.low.max()


def test_a_class_that_holding_out_leaves_with_one_row_is_explained():
    with pytest.raises(permgl.PermglError, match=r"remaining rows are too few.*single row"):
        permgl.select(LogisticRegression(), X, y.rank() <= 2)


def test_keeping_every_column_does_not_claim_that_each_is_needed():
    last_is_useless = X.iloc[:, :-1].sum(axis=1)
    found = permgl.select(LinearRegression(), X, last_is_useless)
    assert found.dropped == []  # one column in twelve is not worth a round of fits
    assert found.to_text().startswith("The search found no column to drop")
