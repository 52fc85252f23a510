import numpy as np
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, recall_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

from permgl.metrics.registry import is_for_regression
from permgl.support.errors import PermglError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LogisticRegression(), "binary"),
        (KNeighborsClassifier(), "binary"),  # its scores are full of ties
        (LogisticRegression(), "multiclass"),
        (PoissonRegressor(), "positive"),
        (Ridge(), "outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_every_named_scorer_equals_scikit_learns(equals_sklearn, numeric, model, target, weighted):
    X, y = numeric[0][:, :2], numeric[1][target]
    weight = np.linspace(0.1, 3, len(y)) if weighted else None
    model.fit(X, y)
    names = []
    for name in get_scorer_names():
        if is_for_regression(name) != hasattr(model, "classes_"):
            try:
                get_scorer(name)(model, X, y, **({"sample_weight": weight} if weighted else {}))
            except (ValueError, TypeError):
                continue
            names.append(name)
    assert len(names) >= 7
    equals_sklearn(model, X, y, scoring=names, n_repeats=2, sample_weight=weight)


def test_labels_that_the_model_or_the_rows_lack_are_scored(equals_sklearn, numeric):
    X, y = numeric[0], numeric[1]["multiclass"]
    model = LogisticRegression().fit(X, y)
    names = ["accuracy", "balanced_accuracy", "f1_macro", "recall_weighted", "matthews_corrcoef"]
    equals_sklearn(model, X, np.where(y == 1, 7, y), scoring=names)


def test_counts_with_zeros_have_a_deviance(equals_sklearn, numeric):
    X, y = numeric[0], numeric[1]["positive"].astype(int)
    for model in (PoissonRegressor(), TweedieRegressor(power=1.3)):
        equals_sklearn(model.fit(X, y), X, y, sample_weight=np.linspace(1, 2, len(y)))


def test_many_string_classes_are_scored(equals_sklearn, numeric):
    X = numeric[0]
    y = np.array(list("abcdefghijkl"), object)[np.digitize(X[:, 0], np.linspace(-1.5, 1.5, 11))]
    equals_sklearn(KNeighborsClassifier().fit(X, y), X, y, scoring=["accuracy", "f1_macro"])


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier()])
def test_binary_metrics_follow_the_positive_string_label(explain, numeric, model, positive):
    X, y = numeric[0], np.array(["no", "yes"])[numeric[1]["binary"]]
    names = ("recall", "average_precision", "roc_auc", "neg_brier_score")
    found = explain(model.fit(X, y), X, y, metric=names, problem={"positive": positive})
    assert found.positive == positive
    for name in names:
        scorer = get_scorer(name)
        coded = (y == positive).astype(int)
        expected = scorer(type(model)().fit(X, coded), X, coded)
        assert found[name].baseline == pytest.approx(expected, abs=1e-6)


def test_a_weight_of_zero_leaves_the_positive_class_as_chosen(explain, numeric):
    X, y, weight = numeric[0], numeric[1]["binary"], np.arange(200) % 3
    model = LogisticRegression().fit(X, y)
    found = explain(model, X, y, metric=("recall",), sample_weight=weight, problem={"positive": 0})
    expected = recall_score(y, model.predict(X), pos_label=0, sample_weight=weight)
    assert found.baseline == pytest.approx(expected)


@pytest.mark.parametrize("weight", [np.arange(200) % 3, np.linspace(-0.2, 1, 200)])
def test_zero_and_negative_weights_are_read_as_scikit_learn_does(equals_sklearn, numeric, weight):
    X, y = numeric[0][:, :2], numeric[1]["multiclass"]
    names = ["accuracy", "f1_macro", "f1_weighted", "matthews_corrcoef", "neg_log_loss"]
    weight = weight * (y != 1)
    equals_sklearn(LogisticRegression().fit(X, y), X, y, scoring=names, sample_weight=weight)
    equals_sklearn(Ridge().fit(X, y), X, y, sample_weight=weight)


def test_several_outputs_of_labels_must_all_be_right(explain, numeric):
    X, targets = numeric
    y = np.array(list("abc"))[np.column_stack([targets["multiclass"], targets["binary"]])]
    model = MultiOutputClassifier(LogisticRegression()).fit(X, y)
    found = explain(model, X, y, repeats=2)
    expected = permutation_importance(model, X, y, n_repeats=2, random_state=0)
    np.testing.assert_allclose(found.drops, expected.importances, atol=1e-12)
    assert found.constant == np.unique(y, axis=0, return_counts=True)[1].max() / len(y)


def test_callables_are_named_and_kept_apart(explain, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    metrics = (make_scorer(recall_score), lambda m, X, y: m.score(X, y), lambda m, X, y: 1.0)
    result = explain(LogisticRegression().fit(X, y), X, y, metric=(*metrics, "accuracy"))
    assert result.metrics == ("recall_score", "score", "score 3", "accuracy")
    np.testing.assert_array_equal(result["score"].drops, result["accuracy"].drops)
    assert np.isnan(result["score"].constant)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("acuracy", "Did you mean 'accuracy'"),
        ("RMSE", "Did you mean 'neg_root_mean_squared_error'"),
        (recall_score, "make_scorer"),
        (lambda y, predicted: 0.0, "make_scorer"),
        ("roc_auc", "roc_auc_ovr"),
        (lambda model, X, y: np.nan, "one finite number"),
    ],
)
def test_an_unusable_metric_is_refused_with_the_cure(explain, numeric, metric, message):
    X, y = numeric[0], numeric[1]["multiclass"]
    with pytest.raises(PermglError, match=message):
        explain(LogisticRegression().fit(X, y), X, y, metric=(metric,))
