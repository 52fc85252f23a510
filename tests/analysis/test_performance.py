import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import permgl
from permgl.analysis.performance import gaps_of
from permgl.engine import keeper
from permgl.report import performance as report
from permgl.result import evaluation_of


def loans(rows=3000, seed=0, gap=1.0):
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], rows, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"debt": rng.normal(size=rows) + gap * (group == "c")})
    X["age"] = rng.normal(size=rows)
    y = pd.Series(np.where(X.debt + rng.logistic(size=rows) > 1, "yes", "no"), name="deny")
    return LogisticRegression().fit(X, y), X.assign(group=group), y


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("up_front", [False, True])
def test_a_classifiers_figures_equal_scikit_learns(weighted, up_front):
    model, X, y = loans()
    weight = np.random.default_rng(1).exponential(size=len(y)) if weighted else None
    by = "group" if up_front else ()
    result = permgl.explain(model, X, y, sample_weight=weight, by=by, repeats=2)
    table = result.performance("group").set_index("level")
    for level, found in table.iterrows():
        rows = (X.group == level).to_numpy()
        own = None if weight is None else weight[rows]
        features = X.loc[rows, ["debt", "age"]]
        chance = model.predict_proba(features)[:, 1]
        matrix = metrics.confusion_matrix(y[rows], model.predict(features), sample_weight=own)
        assert found.rows == rows.sum()
        auc = metrics.roc_auc_score(y[rows], chance, sample_weight=own)
        assert found.score == pytest.approx(auc)
        assert found.low < found.score < found.high
        assert found.mean_prediction == pytest.approx(np.average(chance, weights=own))
        assert found.mean_target == pytest.approx(matrix[1].sum() / matrix.sum())
        assert found.flagged == pytest.approx(matrix[:, 1].sum() / matrix.sum())
        assert found.false_positives == pytest.approx(matrix[0, 1] / matrix[0].sum())
        assert found.false_negatives == pytest.approx(matrix[1, 0] / matrix[1].sum())


def test_a_regression_by_date_gives_periods_and_scikit_learns_r2():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=365)})
    y = X.x + rng.normal(size=365)
    model = LinearRegression().fit(X, y)
    days = pd.date_range("2023-01-01", periods=365)
    result = evaluation_of(permgl.explain(model, X.assign(day=days), y, repeats=2))
    table = result.performance("day")
    assert table["rows"].tolist()[:2] == [31, 28]
    assert table["score"][0] == pytest.approx(model.score(X[:31], y[:31]))
    assert result.performance()["score"][0] == pytest.approx(result.baseline)


def test_segments_asked_up_front_use_every_row_and_outlast_the_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 20_000)
    model, X, y = loans()
    result = permgl.explain(model, X, y, by="group", repeats=2)
    result.save(tmp_path / "a.permgl")
    for each in (result, permgl.load(tmp_path / "a.permgl"), pickle.loads(pickle.dumps(result))):
        table = evaluation_of(each).performance("group")
        assert table["rows"].sum() == len(y)
        assert "sampled" not in table
        assert evaluation_of(each).performance()["rows"].tolist() == [len(y)]
    later = evaluation_of(result).performance("age")
    assert later["sampled"].all()
    assert later["rows"].sum() < len(y)


def test_a_real_gap_is_named_and_chance_is_not():
    model, X, y = loans()
    result = evaluation_of(permgl.explain(model, X, y, repeats=2))
    sentences = report.findings(result, "group")
    assert sentences[0].startswith("The mean predicted probability that deny = yes is 0.")
    assert any("false positive rate" in each and "group is c" in each for each in sentences)

    model, X, y = loans(600, gap=0)
    rng = np.random.default_rng(0)
    noise = {f"n{j}": rng.choice(list("abcd"), 600, p=[0.6, 0.3, 0.05, 0.05]) for j in range(60)}
    result = evaluation_of(permgl.explain(model, X.assign(**noise), y, repeats=2))
    assert sum(bool(gaps_of(result.performance(name))) for name in noise) <= 3


def test_shared_outputs_withhold_small_levels():
    model, X, y = loans(300)
    X.loc[:2, "group"] = "secret"
    result = evaluation_of(permgl.explain(model, X, y, by="group", repeats=2))
    assert "secret" in result.performance("group")["level"]
    assert "secret" not in repr([report.documents(result), report.listing(result, "group")])


def test_a_perfect_segment_still_has_an_interval():
    X = pd.DataFrame({"x": np.repeat([-1.0, 1.0], 10)})
    y = X.x > 0
    result = permgl.explain(LogisticRegression().fit(X, y), X, y, metric="accuracy")
    table = evaluation_of(result).performance()
    assert table["score"][0] == 1
    assert table["low"][0] == pytest.approx(0.839, abs=0.001)
