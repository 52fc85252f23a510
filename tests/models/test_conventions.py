"""Models whose conventions differ from scikit-learn's, and shortcuts for less common models."""

import enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score, log_loss, make_scorer, roc_auc_score
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

import permgl


class OneColumn:
    """Gives one column of probabilities, and has its names under another attribute."""

    feature_names_ = ("a", "b", "c")

    def __init__(self, sign=1, cut=0.5):
        self.sign = sign
        self.cut = cut

    def chance(self, X):
        return expit(np.asarray(X) @ [2, 1.5, 0])

    def predict_proba(self, X):
        return self.chance(X) if self.sign > 0 else 1 - self.chance(X)

    def predict(self, X):
        return self.chance(X) > self.cut


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("cut", [0.5, 0.02, 0.98])
def test_one_column_of_probabilities_goes_to_the_class_that_the_labels_show(sign, cut, X, rng):
    model = OneColumn(sign, cut)
    y = (rng.random(300) < model.chance(X)) * 1
    result = permgl.explain(model, X[["b", "c", "a"]], y, metric=["neg_log_loss", "roc_auc"])
    assert result.baseline == pytest.approx(-log_loss(y, model.chance(X)))
    assert result["roc_auc"].baseline == pytest.approx(roc_auc_score(y, model.chance(X)))


class Unsorted:
    """Gives its scores in another order than that of its sorted labels, and does not say so."""

    def predict_proba(self, X):
        return softmax(2 * np.asarray(X), axis=1)

    def predict(self, X):
        return np.array(["low", "mid", "high"])[np.asarray(X).argmax(axis=1)]


def test_the_scores_of_several_classes_follow_the_labels(X):
    model = Unsorted()
    y = model.predict(X)
    expected = np.log(model.predict_proba(X).max(axis=1)).mean()
    assert permgl.explain(model, X, y, metric="neg_log_loss").baseline == pytest.approx(expected)


class Design:
    """Lists the columns of its design matrix, in which a category appears once for each level."""

    feature_names_ = ("a", "shop[x]", "shop[y]")
    term_names_ = ("a", "shop", "shop")
    n_features_in_ = 3

    def predict(self, X):
        return X.iloc[:, 0] + (X.iloc[:, 1] == "x")


def test_the_names_of_a_design_matrix_give_the_tables(X, rng):
    table = pd.DataFrame({"shop": rng.choice(["x", "y"], 300), "a": X.a})
    result = permgl.explain(Design(), table, table.a + (table.shop == "x"))
    assert (result.features, result.baseline) == (("a", "shop"), 1)


def test_such_names_are_ignored_if_the_table_lacks_them(X):
    model = OneColumn()
    model.feature_names_ = ("a", "a_squared")
    assert permgl.explain(model, X, model.predict(X), metric="accuracy").baseline == 1


@pytest.mark.parametrize(
    ("model", "classes", "metric"),
    [
        (PLSRegression(2), 0, "r2"),
        (MultinomialNB(), 2, "roc_auc"),
        (ComplementNB(), 3, "accuracy"),
        (BernoulliNB(), 3, "neg_log_loss"),
        (GaussianNB(), 2, "roc_auc"),
        (GaussianNB(), 3, "accuracy"),
        (GaussianNB(priors=[0.2, 0.3, 0.5]), 3, "neg_log_loss"),
        (SVR(kernel="linear"), 0, "r2"),
    ],
)
def test_models_that_are_linear_under_another_name(model, classes, metric, rng):
    X = pd.DataFrame(rng.poisson(1.0, (300, 4)), columns=list("abcd"))
    y = X.a - X.b + rng.normal(size=300)
    if classes:
        y = np.digitize(y, [0, 1][: classes - 1])
    result = permgl.explain(model.fit(X, y), X, y, metric=metric, repeats=2)
    expected = permutation_importance(model, X, y, scoring=metric, n_repeats=2, random_state=0)
    assert result.evaluator.endswith("linear")
    assert_allclose(result.drops, expected.importances, atol=1e-10)


@pytest.mark.parametrize("model", [MultinomialNB(), GaussianNB()])
@pytest.mark.parametrize("metric", ["roc_auc", "neg_log_loss"])
def test_naive_bayes_is_certain_where_scikit_learn_is(model, metric, rng):
    y = rng.integers(2, size=600)
    means = np.where(y[:, None], [60, 30, 40, 20], [30, 60, 30, 30])
    X = rng.poisson(means)
    model.fit(X, y)
    y ^= rng.random(600) < 0.15
    assert (model.predict_proba(X) == 1).any()
    assert_as_scikit_learn(model, X, y, scoring=metric)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
def test_a_linear_svm_on_measurements_is_linear(form, metric, rng):
    X = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.5)
    y = X[:, 0] + rng.normal(size=300) > 0
    model = SVC(kernel="linear").fit(form(X), y)
    result = permgl.explain(model, form(X), y, metric=metric, repeats=2)
    expected = permutation_importance(model, X, y, scoring=metric, n_repeats=2, random_state=0)
    assert result.evaluator == "linear"
    assert_allclose(result.drops, expected.importances, atol=1e-10)


@pytest.mark.parametrize("columns", [1.0, 2])
@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
def test_an_isolation_forest_is_trees(columns, metric, rng, any_size):
    X = rng.normal(size=(300, 3))
    y = np.where(np.abs(X[:, 0]) > 1.5, -1, 1)
    model = IsolationForest(n_estimators=10, max_features=columns, random_state=0).fit(X)
    quick = permgl.explain(model, X, y, metric=metric, repeats=2)
    slow = permgl.explain(model, X, y, metric=metric, repeats=2, evaluator="model")
    assert quick.evaluator == "trees"
    assert quick.mean[0] > 0.02
    np.testing.assert_array_equal(quick.drops, slow.drops)


def assert_as_scikit_learn(model, X, y, **options):
    expected = permutation_importance(model, X, y, random_state=0, **options)
    found = permgl.permutation_importance(model, X, y, random_state=0, **options)
    for key, values in expected.items():
        assert found[key].shape == values.shape
        assert_allclose(found[key], values, atol=1e-9)
    assert expected.importances.any()


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(f1_score, average=None),
        make_scorer(confusion_matrix),
        lambda model, X, y: f1_score(y, model.predict(X), average=None),
    ],
)
def test_the_drop_in_keeps_every_value_of_a_scorer_that_returns_an_array(scoring, X):
    y = np.digitize(X.a + X.b, [-1, 1])
    assert_as_scikit_learn(LogisticRegression().fit(X, y), X, y, scoring=scoring)


class Risk(str, enum.Enum):  # noqa: UP042
    LOW = "low"
    MID = "mid"
    HIGH = "high"


def test_labels_may_be_an_enum(X):
    y = pd.Series([list(Risk)[level] for level in np.digitize(X.a, [-0.5, 0.5])], dtype=object)
    model = LogisticRegression().fit(X, y)
    assert_as_scikit_learn(model, X, y)
    assert permgl.explain(model, X, y).baseline == model.score(X, y)
    assert permgl.explain(model, X, y, cv=2).baseline > 0.9


def test_a_pipeline_that_starts_with_a_vectoriser_from_a_file(rng, from_files):
    y = rng.integers(0, 2, 200)
    texts = pd.Series([f"w{rng.integers(9)} {'fine' if liked else 'poor'}" for liked in y])
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y)
    frame = pd.DataFrame({"review": texts.mask(texts.index == 0), "y": y})
    assert from_files(model, frame).baseline > 0.99
    own = permgl.explain(model, texts, y, metric=lambda model, X, y: model.score(X, y))
    assert own.baseline == 1
    assert own.mean > 0.3


def test_a_linear_svm_on_flags_ranks_tied_rows_as_its_own_rounding_does(rng):
    X = rng.integers(0, 2, (1500, 6)).astype(float)
    y = X[:, 0] + X[:, 1] + 0.3 * X[:, 2] + rng.normal(0, 0.6, 1500) > 1.1
    model = SVC(kernel="linear").fit(X, y)
    quick = permgl.explain(model, X, y, metric="roc_auc", repeats=2)
    slow = permgl.explain(model, X, y, metric="roc_auc", repeats=2, evaluator="model")
    np.testing.assert_allclose(quick.drops, slow.drops, atol=1e-12)
