import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import MiniBatchNMF
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.neighbors import KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from permgl.engine.evaluators import batched, choose
from permgl.support.errors import PermglError


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.function(X)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(
    rows=st.sampled_from([2, 7, 60, 1500]),
    levels=st.lists(st.sampled_from([1, 2, 5, 40, 10**9]), min_size=1, max_size=4),
    repeats=st.integers(1, 5),
    seed=st.integers(0, 999),
    form=st.sampled_from([np.asarray, pd.DataFrame]),
    whole=st.booleans(),
)
def test_numbers_equal_scikit_learns(equals_sklearn, rows, levels, repeats, seed, form, whole):
    rng = np.random.default_rng(seed)
    X = form(rng.integers(levels, size=(rows, len(levels))) / levels)
    model = Formula(lambda X: np.sin(np.asarray(X).cumsum(axis=1)).prod(axis=1))
    y = np.arange(rows) % 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choose, "treats_rows_alone", lambda *job: not whole)
        patch.setattr(batched, "BATCH_CELLS", 512)
        equals_sklearn(model, X, y, n_repeats=repeats, random_state=seed)


def test_each_distinct_changed_row_is_predicted_once(explain):
    X = np.column_stack([np.arange(1000) % 2, np.ones(1000)])
    seen = []

    def predict(X):
        seen.append(len(X))
        return X[:, 0]

    result = explain(predict, X, X[:, 0], repeats=30, n_jobs=1)
    assert sum(seen) < 5600  # the baseline, each row's other value, and the checks; not 60,000
    assert not result.drops[1].any()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
@pytest.mark.parametrize("metric", ["r2", lambda model, X, y: model.score(X, y)])
def test_a_model_may_alter_and_lock_what_it_is_handed(explain, monkeypatch, whole, form, metric):
    monkeypatch.setattr(choose, "treats_rows_alone", lambda *job: not whole)

    def spoil(X):
        answer = np.asarray(X).sum(axis=1)
        X *= 0
        if isinstance(X, np.ndarray):
            X.flags.writeable = False
        return answer

    values = np.random.default_rng(0).normal(size=(1000, 3))
    X, y = form(values.copy()), values.sum(axis=1)
    found = explain(Formula(spoil), X, y, metric=(metric,), repeats=2, n_jobs=1)
    expected = explain(lambda X: X.sum(axis=1), values, y, repeats=2, n_jobs=1)
    np.testing.assert_allclose(found.drops, expected.drops, atol=1e-12)
    np.testing.assert_array_equal(X, values)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: (X.a - X.a.mean()) / X.a.std() + X.b,
        lambda X: (X.a > X.a.median()).astype(int),
        lambda X: X.a.shift(fill_value=0) + X.b,
        lambda X: X.a + X.index / 100,
        lambda X: X.a * np.linspace(0, 1, 200),
    ],
    ids=["scales", "ranks", "lags", "reads the index", "needs every row"],
)
def test_a_model_that_looks_across_rows_sees_whole_tables(equals_sklearn, numeric, function):
    X = pd.DataFrame(numeric[0][:, :2], columns=["a", "b"], index=np.arange(200)[::-1])
    equals_sklearn(Formula(function), X, numeric[1]["number"])


def test_a_model_that_draws_lots_sees_whole_tables(equals_sklearn, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    equals_sklearn(DummyClassifier(strategy="stratified", random_state=0).fit(X, y), X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_step_that_iterates_on_all_rows_together_sees_whole_tables(equals_sklearn, numeric):
    X, y = abs(numeric[0]) * [1, 30, 5, 100], numeric[1]["number"]
    equals_sklearn(make_pipeline(MiniBatchNMF(2, random_state=0), Ridge()).fit(X, y), X, y)


@pytest.mark.parametrize(
    ("model", "target", "score"),
    [
        (NearestCentroid(), "binary", "roc_auc"),
        (SGDClassifier("modified_huber", random_state=0), "multiclass", "neg_log_loss"),
        (BaggingClassifier(SVC(), 3, max_features=2, random_state=0), "binary", "roc_auc"),
    ],
)
def test_a_label_need_not_have_the_highest_score(equals_sklearn, numeric, model, target, score):
    X, y = numeric[0] * [1, 30, 5, 10], numeric[1][target]
    equals_sklearn(model.fit(X, y), X, y, scoring=["accuracy", score])


def test_frames_keep_their_types_and_their_kinds_of_gap(explain):
    X = pd.DataFrame(
        {
            "odd": pd.Series([None, np.nan, 1, True, "1", 1.0] * 5, dtype=object),
            "count": pd.array([1, None, 3] * 10, "Int64"),
            "when": pd.date_range("2020", periods=30, tz="UTC"),
            "level": pd.Categorical(list("abc") * 10, list("cbaz"), ordered=True),
            "lists": [[1] * (row % 4) for row in range(30)],
            "zero": [0.0, -0.0] * 15,
        }
    )

    def predict(batch):
        assert (batch.dtypes == X.dtypes).all()
        return np.array([sum(map(ord, repr(row))) for row in batch.itertuples(index=False)], float)

    y = predict(X)
    found = explain(Formula(predict), X, y, n_jobs=1)
    whole = explain(Formula(predict), X, y, n_jobs=1, metric=(lambda m, X, y: m.score(X, y),))
    assert found.drops.all()
    np.testing.assert_allclose(found.drops, whole.drops)


def test_polars_nulls_differ_from_nan(explain):
    X = pl.DataFrame({"a": [None, np.nan, 1.0] * 10, "b": ["x", None] * 15})
    y = 2 * X["a"].is_null().to_numpy() + X["b"].is_null().to_numpy()
    found = explain(lambda X: np.array(X.select(pl.all().is_null())) @ [2, 1], X, y)
    plain = np.column_stack([X["a"].is_null(), X["b"].is_null()])
    np.testing.assert_allclose(found.drops, explain(lambda X: X @ [2, 1], plain, y).drops)


def test_a_stored_zero_moves_like_any_other_entry(explain):
    X = scipy.sparse.csr_array((np.zeros(10), (np.arange(10), np.zeros(10, int))), shape=(20, 2))
    y = np.diff(X.indptr)
    found = explain(lambda X: np.diff(X.indptr), X, y)
    expected = explain(lambda X: X[:, 0], np.column_stack([y, 0 * y]), y)
    np.testing.assert_array_equal(found.drops, expected.drops)


def test_results_do_not_depend_on_the_workers(explain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = X[:, 0] * X[:, 1]
    for model, target in ((SVC(), y > 0), (KNeighborsRegressor(), y)):
        model.fit(X[:300], target[:300])
        one, three = (explain(model, X, target, repeats=4, n_jobs=n) for n in (1, 3))
        np.testing.assert_array_equal(one.drops, three.drops)


def test_memory_follows_the_batch_and_not_the_table(explain, monkeypatch):
    monkeypatch.setattr(batched, "BATCH_CELLS", 1 << 16)
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 1 << 14)
    monkeypatch.setattr("permgl.engine.trials.keep_freed_memory", lambda: None)
    X = np.random.default_rng(0).normal(size=(50_000, 60))
    groups, model = {"rest": range(1, 60)}, NearestCentroid().fit(X[:50], X[:50, 0] > 0)
    tracemalloc.start()
    explain(model, X, X[:, 0] > 0, repeats=2, groups=groups, n_jobs=1, metric="accuracy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: 1 / 0, "predict failed with ZeroDivisionError"),
        (lambda X: np.where(X[:, 0] == X[:, 1], 1.0, np.nan), "NaN"),
        (lambda X: X[:3, 0], "one prediction per row"),
        (lambda X: X, "does not match the target"),
    ],
)
def test_a_failing_model_gets_a_clear_message(explain, function, message):
    X = np.arange(50.0).repeat(2).reshape(50, 2)
    with pytest.raises(PermglError, match=message):
        explain(function, X, X[:, 0])
