import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model as lm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.inspection import permutation_importance
from sklearn.svm import LinearSVC, LinearSVR

from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.evaluators.choose import shortcut
from permgl.engine.evaluators.whole_table import WholeTableEvaluator
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX
from permgl.tables import Table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CLASSIFIERS = [
    lm.LogisticRegression(),
    lm.RidgeClassifier(),
    lm.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
    lm.Perceptron(),
    LinearSVC(),
    LinearDiscriminantAnalysis(),
]
REGRESSORS = [
    lm.LinearRegression(),
    lm.Lasso(0.05),
    lm.BayesianRidge(),
    lm.HuberRegressor(),
    lm.PoissonRegressor(),
    lm.GammaRegressor(),
    lm.TweedieRegressor(power=0),
    LinearSVR(),
]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    model=st.sampled_from(CLASSIFIERS + REGRESSORS),
    seed=st.integers(0, 999),
    classes=st.integers(2, 4),
    discrete=st.booleans(),
    dtype=st.sampled_from([np.float64, np.float32]),
    form=st.sampled_from([np.asarray, np.asfortranarray, scipy.sparse.csr_matrix]),
)
def test_responses_equal_the_generic_ones(model, seed, classes, discrete, dtype, form):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 4))
    X = (X.round() if discrete else X).astype(dtype)
    classify = hasattr(model, "decision_function")
    model.fit(X, np.arange(40) % classes if classify else np.exp(X[:, 0]))
    methods = tuple(
        m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)
    )
    table = Table.of(form(X))
    donors = rng.integers(40, size=(3, 40), dtype=np.int32)
    shuffles = [Swap(columns, donors) for columns in [(0,), (3,), (1, 2)]]
    job = Adapter.of(model), table, Job(methods, 40, 3, 3)
    assert shortcut(*job).name == "linear"
    found = shortcut(*job).respond(shuffles, methods)
    expected = WholeTableEvaluator(*job).respond(shuffles, methods)
    for ours, theirs in zip(found, expected, strict=True):
        if classify:
            np.testing.assert_array_equal(model.classes_[ours[CLASS_INDEX]], theirs.pop("predict"))
        for method, values in theirs.items():
            rounding = 100 * np.finfo(dtype).eps * max(1, np.abs(values).max())
            np.testing.assert_allclose(ours[method], values, rtol=0, atol=rounding)


@pytest.mark.parametrize("classes", [2, 3])
def test_exact_ties_are_settled_as_the_model_settles_them(explain, classes):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-2, 3, (300, 3)).astype(float), rng.integers(classes, size=300)
    model = lm.LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.sign(model.coef_), 0 * model.intercept_
    result = explain(model, X, y, metric="accuracy")
    assert result.evaluator == "linear"
    expected = permutation_importance(model, X, y, n_repeats=10, random_state=0)
    np.testing.assert_array_equal(result.drops, expected.importances)


def test_equal_rows_stay_tied_under_auc(equals_sklearn):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(512, 4)) * [0.1, 0.7, 1.3, 2.9]
    y = (X.sum(axis=1) + rng.normal(size=512) > 2.5).astype(int)
    equals_sklearn(lm.LogisticRegression().fit(X, y), X, y, scoring="roc_auc")


def test_many_blocks_on_threads_give_the_same_bits(explain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(140_000, 2))
    y = X @ [1, 0.5] + rng.normal(size=len(X))
    for model, target, metric in ((lm.Ridge(), y, "r2"), (lm.RidgeClassifier(), y > 0, "accuracy")):
        model.fit(X[:500], target[:500])
        one, three = (explain(model, X, target, repeats=3, n_jobs=n, metric=metric) for n in (1, 3))
        np.testing.assert_array_equal(one.drops, three.drops)
        np.testing.assert_array_equal(one.interval, three.interval)
        expected = permutation_importance(model, X, target, n_repeats=3, random_state=0)
        np.testing.assert_allclose(one.drops, expected.importances, rtol=0, atol=1e-12)


def test_what_is_not_known_to_be_exact_goes_generic(explain, numeric):
    class Squared(lm.Ridge):
        def predict(self, X):
            return super().predict(X) ** 2

    X, y = numeric[0], numeric[1]["number"]
    assert explain(Squared().fit(X, y), X, y).evaluator == "generic"
    wild = X.copy()
    wild[0, 0] = 1e14
    assert explain(lm.Ridge().fit(X, y), wild, y).evaluator == "generic"


def test_a_shortcut_that_the_model_disowns_is_dropped(explain, numeric, monkeypatch):
    X, y = numeric[0], numeric[1]["number"]
    model = lm.Ridge().fit(X, y)
    monkeypatch.setattr(lm.Ridge, "predict", lambda self, X: np.tanh(X @ self.coef_))
    result = explain(model, X, y)
    assert result.evaluator == "generic" and "disagreed" in result.notes[-1]
    expected = permutation_importance(model, X, y, n_repeats=10, random_state=0)
    np.testing.assert_allclose(result.drops, expected.importances, atol=1e-12)
