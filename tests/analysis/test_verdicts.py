"""What is said about the numbers: verdicts, warnings and the conclusion."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import false_discovery_control
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import KFold

import permgl
from permgl.analysis.comparison import side_by_side
from permgl.analysis.intervals import adjusted_p_values
from permgl.result import evaluation_of

MSE = "neg_mean_squared_error"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("offset", [0, 1.5, 2, 2.5, 3])
def test_the_default_metric_does_not_depend_on_the_classes_shares(rng, offset):
    X = rng.normal(size=(3000, 3))
    y = (rng.logistic(size=3000) < 0.6 * X[:, 0] - offset) * 1
    result = permgl.explain(LogisticRegression().fit(X, y), X, y)
    assert result.metrics == ("roc_auc", "accuracy") and evaluation_of(result).leading[0] == 0
    assert not result.warnings
    assert not permgl.explain(LogisticRegression().fit(X, y), X, y, metric="accuracy").warnings


def test_positive_names_the_class_of_a_functions_score(rng):
    X = rng.normal(size=(300, 2))
    y = np.where(X[:, 0] + rng.normal(size=300) > 0, "yes", "no")

    def chance_of_no(rows):
        return 1 / (1 + np.exp(3 * rows[:, 0]))

    result = permgl.explain(chance_of_no, X, y, positive="no")
    assert result.baseline == pytest.approx(roc_auc_score(y == "no", chance_of_no(X)))


def test_positive_is_never_ignored_by_a_scorer(numeric):
    X, y = numeric[0], numeric[1]["binary"]
    model = LogisticRegression().fit(X, y)
    result = permgl.explain(model, X, y, metric=make_scorer(f1_score, pos_label=0), positive=0)
    assert result.baseline == pytest.approx(f1_score(y, model.predict(X), pos_label=0))
    with pytest.raises(permgl.PermglError, match="positive"):
        permgl.explain(model, X, y, metric=make_scorer(f1_score), positive=0)


def test_one_large_row_hides_no_feature_and_r2_agrees_with_squared_error(rng):
    X = rng.normal(size=(2000, 3))
    X[-1, 0] = 100
    y = 3 * X[:, 0] + X[:, 1] + rng.normal(size=2000)
    result = permgl.explain(Ridge().fit(X[:500], y[:500]), X[500:], y[500:], metric=["r2", MSE])
    assert result.matters.tolist() == result[MSE].matters.tolist() == [True, True, False]


def test_under_heavy_tails_an_interval_is_given_and_covers(rng):
    truth, covered = 2 * np.expm1(1) * np.e, []
    for _ in range(150):
        X = rng.lognormal(size=(1000, 2))
        result = permgl.explain(lambda Z: Z.sum(1), X, X.sum(1), metric=MSE, repeats=3)
        low, high = result.interval[0]
        assert result.matters[0]
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.9


def test_a_model_that_answers_at_random_is_pointed_out(rng):
    X = rng.normal(size=(300, 2))
    result = permgl.explain(lambda Z: Z[:, 0] + rng.normal(size=len(Z)) / 3, X, X[:, 0])
    assert "different answers to the same rows" in result.warnings[0]


def test_a_column_that_gives_the_outcome_away_is_pointed_out(rng):
    X = pd.DataFrame({"age": rng.normal(size=500), "refund": rng.random(500) < 0.3})
    result = permgl.explain(LogisticRegression().fit(X, X.refund), X, X.refund)
    assert "'refund' alone gives an almost perfect score" in result.warnings[0]


@pytest.mark.parametrize(
    ("second", "options", "words"),
    [
        (0.3, {}, "The model relies most on x0"),
        (1.0, {"metric": "f1"}, "close behind"),
        (0.3, {"conditional": True}, "x0 adds most to what the other columns tell"),
    ],
)
def test_the_conclusion_claims_no_more_than_was_found(rng, second, options, words):
    X = rng.normal(size=(1000, 2))
    y = (X @ [1, second] + rng.normal(size=1000) / 2 > 0) * 1
    assert words in permgl.explain(LogisticRegression().fit(X, y), X, y, **options).to_text()


def test_a_miss_is_as_likely_for_small_amounts_as_for_large(explain, rng):
    X = rng.lognormal(size=(4000, 1))
    y = X[:, 0] * rng.lognormal(0, 0.2, 4000)
    _, trace = explain(lambda Z: Z[:, 0], X, y, traced=True)
    cheap = y[trace.rows] < np.median(y)
    shares = (
        trace.missed(None, slice(None))[cheap].mean(),
        trace.missed(None, slice(None))[~cheap].mean(),
    )
    assert shares[0] == pytest.approx(shares[1], rel=0.3) and min(shares) > 0.03


def test_a_constant_guess_is_the_same_in_every_fold(rng):
    X = np.sort(rng.normal(size=(500, 1)), axis=0)
    result = permgl.explain(Ridge(), X, X[:, 0] + rng.normal(size=500) / 2, cv=KFold(5))
    assert result.constant == pytest.approx(0, abs=1e-9)
    assert not any("constant guess" in warning for warning in result.warnings)


def test_a_row_or_two_under_accuracy_is_not_said_to_be_maybe_large(rng):
    X = rng.normal(size=(3000, 2))
    y = (rng.random(3000) < 0.2) | (X[:, 0] == X[:, 0].max())
    result = permgl.explain(lambda rows: rows[:, 0] == X[:, 0].max(), X, y, metric="accuracy")
    assert result.mean[0] > 0 and result.indistinct.all() and not result.uncertain.any()


def test_each_of_the_four_verdicts_is_given_and_stored(rng, tmp_path):
    X = rng.normal(size=(1000, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=1000)
    result = permgl.explain(lambda Z: Z @ [1, -0.5, 0, 0.1], X, y)
    assert result.verdicts.tolist() == ["helps", "harms", "unused", "unclear"]
    assert result.matters.tolist() == [True, False, False, False]
    assert result.indistinct.tolist() == [False, False, True, True]
    assert list(json.loads(result.to_json())["effects"]) == ["x0", "x3", "x1"]
    assert list(result.to_frame())[-3:] == ["verdict", "p_value", "sensitivity"]

    result.save(tmp_path / "study.permgl")
    (tmp_path / "report.json").write_text(result.to_json())
    copies = [permgl.load(tmp_path / name) for name in ("study.permgl", "report.json")]
    for copy in (*copies, pickle.loads(pickle.dumps(result))):
        for field in ("verdicts", "p_values", "sensitivity"):
            np.testing.assert_array_equal(getattr(copy, field), getattr(result, field))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_sensitivity_is_the_importance_without_a_target(rng, classes):
    X = rng.normal(size=(400, 3))
    y = X @ [1, 0.5, 0] + rng.normal(size=400)
    model = Ridge()
    if classes:
        y = np.digitize(y, [0, 1][: classes - 1])
        model = LogisticRegression()
    model.fit(X, y)
    result = permgl.explain(model, X, y)
    np.testing.assert_allclose(result.sensitivity, permgl.explain(model, X).mean)
    other = result["neg_log_loss" if classes else MSE]
    np.testing.assert_array_equal(other.sensitivity, result.sensitivity)


def test_a_column_that_changes_no_label_is_still_used(rng):
    X = rng.choice([-1.0, 1.0], (300, 2))
    result = permgl.explain(lambda Z: expit(Z @ [3, 0.2]), X, X[:, 0] > 0, metric="accuracy")
    assert result.mean[1] == 0 and result.verdicts[1] == "unclear" and result.sensitivity[1] > 0


def test_one_row_of_a_large_table_makes_a_column_used(rng, monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 1 << 16)
    X = rng.normal(size=(100_000, 3))
    X[777, 1] = 50
    result = permgl.explain(lambda Z: Z[:, 0] + (Z[:, 1] > 10), X, X[:, 0], repeats=3)
    assert result.verdicts[1] != "unused" and result.verdicts[2] == "unused"
    assert result.sensitivity == pytest.approx([2 / np.sqrt(np.pi), 2e-5, 0], rel=0.01)
    for later in (result[MSE], result.within(X[:, 0] > 0)):
        assert later.verdicts[1] != "unused" and later.verdicts[2] == "unused"


def test_a_column_may_be_unused_within_some_rows(rng):
    X = rng.normal(size=(500, 2))
    result = permgl.explain(lambda Z: Z[:, 1] * (Z[:, 0] > 0), X, X[:, 1] * (X[:, 0] > 0))
    assert result.verdicts[1] == "helps" and result.within(X[:, 0] < 0).verdicts[1] == "unused"


def test_p_values_are_adjusted_as_scipy_does(rng):
    p_values = rng.random(40) ** 4
    adjusted = adjusted_p_values(np.append(p_values, np.nan))
    np.testing.assert_allclose(adjusted, np.append(false_discovery_control(p_values), np.nan))


def test_many_noise_columns_neither_help_nor_differ_between_samples(rng):
    weights = np.append([1, 0.7], np.full(100, 0.03))
    results = []
    for _ in range(10):
        X = rng.normal(size=(500, 102))
        y = X[:, :2] @ weights[:2] + rng.normal(size=500)
        results.append(permgl.explain(lambda Z: Z @ weights, X, y, repeats=3))
    verdicts = np.array([result.verdicts for result in results])
    assert (verdicts[:, :2] == "helps").all() and (verdicts[:, 2:] != "unclear").sum() <= 3
    comparison = side_by_side({str(i): evaluation_of(each) for i, each in enumerate(results)})
    assert sum(each.real.sum() for each in comparison.differences) <= 1  # of 918 tests
