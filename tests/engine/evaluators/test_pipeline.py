import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC

from permgl.engine.evaluators import choose

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NUMBERS = [
    pre.StandardScaler(copy=False),
    pre.KBinsDiscretizer(3, strategy="uniform"),
    pre.SplineTransformer(),
    pre.QuantileTransformer(n_quantiles=20),
    pre.FunctionTransformer(np.log1p),
    make_union(pre.MinMaxScaler(), pre.Binarizer(threshold=1)),
    SelectKBest(k=2),
    "passthrough",
]
LEVELS = [
    pre.OneHotEncoder(),
    pre.OneHotEncoder(drop="if_binary", max_categories=2, sparse_output=False),
    pre.OrdinalEncoder(),
    pre.TargetEncoder(),
    "drop",
]


def model_of(numbers, levels, last, sparse_threshold=0.3):
    columns = make_column_transformer(
        (levels, ["plan", "city"]),
        (make_pipeline(SimpleImputer(add_indicator=True), numbers), ["visits", "age"]),
        (TfidfVectorizer(), "note"),
        sparse_threshold=sparse_threshold,
    )
    return clone(make_pipeline(columns, last))


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(
    numbers=st.sampled_from(NUMBERS),
    levels=st.sampled_from(LEVELS),
    last=st.sampled_from([LogisticRegression(solver="liblinear"), SVC()]),
    sparse_threshold=st.sampled_from([0, 1]),
)
def test_transforming_once_changes_no_answer(
    explain, mixed, numbers, levels, last, sparse_threshold
):
    X, y = mixed
    model = model_of(numbers, levels, last, sparse_threshold).fit(X, y)
    result = explain(model, X, y, repeats=1, metric="accuracy")
    assert result.evaluator == "pipeline + " + ("generic" if isinstance(last, SVC) else "linear")
    expected = permutation_importance(model, X, y, n_repeats=1, random_state=0)
    np.testing.assert_array_equal(result.drops, expected.importances)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_one_hot_columns_reach_the_trees_as_blocks(explain, mixed, any_size, sparse_threshold):
    X, y = mixed
    forest = RandomForestClassifier(20, random_state=0)
    model = model_of("passthrough", LEVELS[0], forest, sparse_threshold).fit(X, y)
    result = explain(model, X, y, repeats=2, metric="accuracy")
    assert result.evaluator == "pipeline + trees"
    expected = permutation_importance(model, X, y, n_repeats=2, random_state=0)
    np.testing.assert_array_equal(result.drops, expected.importances)


@pytest.mark.parametrize(
    ("steps", "evaluator"),
    [
        ([pre.Normalizer()], "generic"),
        ([KNNImputer()], "generic"),
        ([pre.FunctionTransformer(lambda X: X - X[:, :1])], "pipeline + linear"),
        ([pre.StandardScaler(), PCA(2)], "pipeline + generic"),
        ([make_column_transformer((PCA(1), [0, 1]), remainder="passthrough")], "generic"),
        ([VarianceThreshold(1.0), "passthrough", pre.RobustScaler()], "pipeline + linear"),
        ([], "linear"),
    ],
)
def test_only_steps_that_commute_with_a_shuffle_run_once(explain, numeric, steps, evaluator):
    X, y = numeric[0], numeric[1]["number"]
    model = make_pipeline(*steps, Ridge()).fit(X, y)
    result = explain(model, X, y, repeats=2)
    assert result.evaluator == evaluator
    expected = permutation_importance(model, X, y, n_repeats=2, random_state=0)
    np.testing.assert_allclose(result.drops, expected.importances, atol=1e-12)


def test_a_column_that_the_imputer_drops_shifts_no_other(equals_sklearn, explain, numeric):
    X, y = numeric[0].copy(), numeric[1]["number"]
    X[:, 1] = np.nan
    model = make_pipeline(SimpleImputer(add_indicator=True), Ridge()).fit(X, y)
    assert explain(model, X, y).evaluator == "pipeline + linear"
    equals_sklearn(model, X, y)


def test_columns_are_found_by_name_in_pandas_and_polars(explain, mixed):
    X, y = mixed
    model = model_of("passthrough", LEVELS[0], LogisticRegression(solver="liblinear")).fit(X, y)
    expected = explain(model, X, y).drops
    for frame in (X.iloc[:, ::-1], pl.from_pandas(X.iloc[:, ::-1])):
        result = explain(model, frame, y)
        assert result.evaluator == "pipeline + linear"
        np.testing.assert_array_equal(result.drops[::-1], expected)


def test_a_table_too_large_to_transform_at_once_goes_generic(explain, numeric, monkeypatch):
    monkeypatch.setattr(choose, "MOST_BYTES", 1000)
    X, y = numeric[0], numeric[1]["number"]
    assert (
        explain(make_pipeline(pre.StandardScaler(), Ridge()).fit(X, y), X, y).evaluator == "generic"
    )
