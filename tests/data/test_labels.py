"""Labels are matched to the model's classes where that is unambiguous."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from permgl import PermglError, explain
from permgl.data.align import align
from permgl.sources import Given

X = np.arange(-3.0, 3.0)[:, None]


def fit_to_model(*arguments, **options):
    return align(Given(*arguments, **options))


def halves(low, high):
    return [low] * 3 + [high] * 3


def classifier(low, high):
    return LogisticRegression().fit(X, halves(low, high))


@pytest.mark.parametrize(
    ("classes", "given"),
    [
        (("no", "yes"), ("No", " YES ")),
        (("<=50K", ">50K"), ("<=50K.", ">50K.")),
        ((0, 1), ("0", "1")),
        ((0, 1), (0.0, 1.0)),
        ((0, 1), (False, True)),
        (("0", "1"), (0, 1)),
        (("01", "02"), (1, 2)),
        ((False, True), ("false", "TRUE")),
    ],
)
def test_other_spellings_become_the_models_classes(classes, given, load):
    model, y = classifier(*classes), halves(*given)
    for problem in (
        fit_to_model(model, X, y),
        load(pd.DataFrame({"x": X[:, 0], "status": y}), model),
    ):
        assert problem.y.tolist() == halves(*classes)
        assert model.score(problem.table.X, problem.y) == 1


@pytest.mark.parametrize("model", [classifier(0, 1), lambda X: (X[:, 0] >= 0).astype(float)])
def test_other_labels_are_refused_with_both_sets(model):
    with pytest.raises(PermglError, match=r"are 1, 2, but the model's classes are 0(\.0)?, 1"):
        fit_to_model(model, X, halves(1, 2))


def test_classes_that_differ_only_in_case_are_not_guessed():
    with pytest.raises(PermglError, match="'ab' cannot be matched"):
        fit_to_model(classifier("AB", "Ab"), X, halves("AB", "ab"))


def test_naming_the_positive_label_pairs_it_with_class_1():
    problem = fit_to_model(classifier(0, 1), X, halves("good", "bad"), positive="bad")
    assert (problem.y.tolist(), problem.positive) == (halves(0, 1), 1)


def test_the_positive_class_is_scikit_learns_unless_chosen():
    assert fit_to_model(classifier(1, 2), X, halves(1, 2)).positive == 1
    assert fit_to_model(classifier(1, 2), X, halves(1, 2), positive="2").positive == 2
    model, y = classifier("no", "yes"), halves("no", "yes")
    assert fit_to_model(model, X, y).positive == "yes"
    assert fit_to_model(model, X, y, positive="NO").positive == "no"
    with pytest.raises(PermglError, match="'maybe' is not a class"):
        fit_to_model(model, X, y, positive="maybe")


def test_a_reordered_index_is_never_paired_by_position():
    frame, y = pd.DataFrame(X), pd.Series(halves(0, 1))
    with pytest.raises(PermglError, match=r"y\.loc\[X\.index\]"):
        fit_to_model(classifier(0, 1), frame, y[::-1])
    elsewhere = fit_to_model(classifier(0, 1), frame, y.set_axis(y.index + 100))
    assert elsewhere.y.tolist() == halves(0, 1)


@pytest.mark.parametrize("dtype", ["Int64", "float64", "category", "object"])
def test_rows_without_a_label_are_left_out(dtype):
    problem = fit_to_model(classifier(0, 1), X, pd.Series([0, None, 0, 1, 1, 1], dtype=dtype))
    assert problem.y.dtype.kind == "i"
    assert problem.row_ids.tolist() == [0, 2, 3, 4, 5]
    assert problem.table.X[:, 0].tolist() == [-3, -1, 0, 1, 2]


@pytest.mark.parametrize(
    ("function", "y", "task"),
    [
        (lambda X: X[:, 0] * 0.5, [1, 2, 3, 3, 2, 1], "regression"),
        (lambda X: X[:, 0].astype(int), X[:, 0] * 0.5, "regression"),
        (lambda X: 1 / (1 + np.exp(-X[:, 0])), halves(0, 1), "classification"),
        (lambda X: np.where(X[:, 0] < 0, "NO", "YES"), halves("no", "yes"), "classification"),
    ],
)
def test_the_task_of_a_function_follows_from_what_it_returns(function, y, task):
    assert fit_to_model(function, X, y).task == task


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2], {}, "6 rows but y has shape"),
        ("price", {}, "must hold the true value"),
        (halves("a", "b"), {}, "Regression needs numbers"),
        (halves(1, 1), {}, "only one class or value"),
        (halves(0, 1), {"task": "classification"}, "this is a regression model"),
        (halves(0, 1), {"task": "ranking"}, "task must be"),
        (halves(0, 1), {"positive": 1}, "two classes"),
    ],
)
def test_a_target_that_does_not_suit_the_model_is_refused(y, options, message):
    with pytest.raises(PermglError, match=message):
        fit_to_model(LinearRegression().fit(X, X[:, 0]), X, y, **options)


def test_a_function_that_predicts_many_whole_numbers_for_a_few_is_a_regression():
    table = np.random.default_rng(0).normal(size=(200, 2))
    stars = 10 * np.clip(table[:, 0], -3, 3).round()
    result = explain(lambda table: 2 * (2 * table[:, 0]).round() + 1, table, stars)
    assert result.metric == "r2"
    assert any("taken for amounts" in note for note in result.notes)


def test_a_target_of_decimals_holds_amounts():
    X = np.arange(40.0).reshape(20, 2)
    y = [Decimal(row) / 4 for row in range(20)]
    result = explain(lambda X: X[:, 0] / 8, X, y, repeats=2)
    assert (result.metric, result.baseline) == ("r2", 1)


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), (False, True), ("no", "yes")])
def test_masked_targets_are_left_out_as_missing_ones_are(classes):
    y = np.ma.array(halves(*classes), mask=[0, 1, 0, 0, 0, 1])
    problem = fit_to_model(classifier(*classes), X, y)
    assert problem.y.tolist() == y.compressed().tolist()
    assert problem.table.X.ravel().tolist() == [-3, -1, 0, 1]
    assert "Left out 2 rows with no value for 'y'." in problem.notes
