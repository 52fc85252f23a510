"""The explanation of one row, and the list of the worst-predicted rows."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

import permgl
from permgl.result import evaluation_of


def table(rows=600, columns=5, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x")


def enumerated(predict, X, row, groups=None):
    """Exact Shapley values, with every row as a donor."""
    groups = groups or {name: [name] for name in X}
    worth = {}
    for size in range(len(groups) + 1):
        for known in combinations(groups, size):
            own = {name: X[name].iloc[row] for group in known for name in groups[group]}
            worth[frozenset(known)] = np.mean(predict(X.assign(**own)))
    values = dict.fromkeys(groups, 0.0)
    for known, before in worth.items():
        for group in groups.keys() - known:
            share = 1 / len(groups) / comb(len(groups) - 1, len(known))
            values[group] += share * (worth[known | {group}] - before)
    return pd.Series(values)


def assert_explains(terms, expected, tolerance=0.05):
    found = terms.set_index("feature").contribution[expected.index]
    assert (found - expected).abs().max() <= tolerance * expected.abs().max()
    assert terms.attrs["start"] + found.sum() == pytest.approx(terms.attrs["prediction"])


def tangled(X):
    return X.x0 + 2 * X.x1 * X.x2 * (X.x3 > 0) + np.sin(X.x0 * X.x3)


@pytest.mark.parametrize("row", [0, 1, 2, 3])
def test_contributions_equal_enumerated_shapley_values(row):
    X = table()
    terms = permgl.explain(tangled, X, repeats=1).why(row)
    expected = enumerated(tangled, X, row)
    assert_explains(terms, expected)
    assert terms.attrs["start"] == pytest.approx(tangled(X).mean())
    assert terms.attrs["prediction"] == pytest.approx(tangled(X)[row])
    terms = terms.set_index("feature").sort_index()
    assert terms.value.to_dict() == X.iloc[row].to_dict()
    assert terms.contribution["x4"] == terms.error["x4"] == 0
    assert ((terms.contribution - expected).abs() <= 4 * terms.error + 1e-12).all()


def test_a_booster_is_explained_in_log_odds_and_shown_in_probabilities():
    X = table()
    y = pd.Series(np.where(tangled(X) > 0, "yes", "no"), name="deny")
    model = LGBMClassifier(n_estimators=30, verbose=-1).fit(X, y)
    result = permgl.explain(model, X, y, repeats=1)
    expected = enumerated(lambda X: logit(model.predict_proba(X)[:, 1]), X, 7)
    assert_explains(result.why(7), expected)
    assert_explains(result.why(7, "no"), -expected)
    assert result.why(7).attrs["scale"] == "log odds that deny = yes"
    explanation = evaluation_of(result).why(7)
    assert explanation.running[-1] == pytest.approx(model.predict_proba(X)[7, 1])
    assert explanation.target == y[7]


def test_groups_stay_whole():
    X = table()
    groups = {"x0": ["x0"], "both": ["x1", "x2"], "x3": ["x3"], "x4": ["x4"]}
    terms = permgl.explain(tangled, X, groups={"both": ["x1", "x2"]}, repeats=1).why(5)
    assert_explains(terms, enumerated(tangled, X, 5, groups))
    assert terms.set_index("feature").value["both"].startswith("x1 = ")


def linear_terms(weights, X, row):
    return weights * (X.iloc[row] - X.mean())


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, np.asarray, pl.DataFrame])
def test_every_kind_of_table(form):
    X = table().clip(lower=0)
    given = form(X.to_numpy()) if form is not pl.DataFrame else pl.DataFrame(X.to_dict("list"))
    model = Ridge().fit(given, tangled(X))
    terms = permgl.explain(model, given, tangled(X), repeats=1).why(3)
    assert_explains(terms, linear_terms(model.coef_, X, 3), 0.01)


def test_many_classes_give_the_predicted_one_unless_another_is_named():
    X = table()
    y = np.array(["a", "b", "c"])[np.digitize(X.x0 + X.x1 / 2, [-0.5, 0.5])]
    model = LogisticRegression().fit(X, y)
    result = permgl.explain(model, X, y, repeats=1)
    assert result.why(6).attrs["label"] == model.predict(X)[6]
    weights = model.coef_ - model.coef_.mean(axis=0)
    assert_explains(result.why(6, "a"), linear_terms(weights[0], X, 6), 0.01)
    running = evaluation_of(result).why(6, "a").running
    assert running[-1] == pytest.approx(model.predict_proba(X)[6, 0])
    with pytest.raises(permgl.PermglError, match="a, b and c"):
        result.why(6, "d")


def test_a_classifier_without_probabilities_is_explained_by_its_scores():
    X = table()
    model = LinearSVC().fit(X, X.x0 + X.x1 > 0)
    terms = permgl.explain(model, X, X.x0 + X.x1 > 0, repeats=1).why(0)
    assert_explains(terms, linear_terms(model.coef_[0], X, 0), 0.01)


def test_a_row_keeps_its_offset():
    X = table()
    offset = table(seed=1).x0.to_numpy()
    y = np.random.default_rng(2).poisson(np.exp(offset + X.x0 / 2))
    model = PoissonRegressor().fit(X, y)
    terms = permgl.explain(model, X, y, offset=offset, repeats=1).why(4)
    assert_explains(terms, linear_terms(model.coef_, X, 4), 0.01)
    assert terms.attrs["prediction"] == pytest.approx(np.log(model.predict(X)[4]) + offset[4])


def test_under_cv_the_rows_own_held_out_fit_answers():
    X = table(90)
    y = tangled(X)
    folds = KFold(3, shuffle=True, random_state=0)
    result = permgl.explain(Ridge(), X, y, cv=folds, repeats=1)
    for train, test in folds.split(X):
        model = Ridge().fit(X.iloc[train], y.iloc[train])
        assert_explains(result.why(test[0]), linear_terms(model.coef_, X, test[0]), 0.01)


def test_of_many_features_the_minor_ones_share_a_term():
    X = table(300, 100)
    weights = 0.9 ** np.arange(100)[::-1]
    terms = permgl.explain(lambda X: X @ weights, X, repeats=1).why(0)
    assert len(terms) == 64 and "37 other features" in set(terms.feature)
    expected = linear_terms(weights, X, 0)
    assert terms.feature[0] == expected.abs().idxmax()
    assert terms.contribution.sum() == pytest.approx(expected.sum())


@pytest.mark.parametrize("options", [{"max_rows": 100}, {}])
def test_any_row_of_a_table_that_was_sampled(options, monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 4000)
    X = table(3000)
    y = tangled(X) + table(3000, seed=1).x0
    result = permgl.explain(tangled, X, y, repeats=2, **options)
    study = evaluation_of(result).study
    row = int(np.setdiff1d(np.arange(3000), study.rows.ids(np.arange(study.rows.table.rows)))[-1])
    assert_explains(result.why(row), enumerated(tangled, X, row))
    if not options:
        assert result.mistakes(3).row.tolist() == (y - tangled(X)).abs().nlargest(3).index.tolist()


@pytest.mark.parametrize(
    ("row", "cause"),
    [(600, "no row 600"), (-1, "counted from 0"), ("a", "position"), (2, "target")],
)
def test_a_row_that_cannot_be_explained_is_refused(row, cause):
    X = table()
    y = tangled(X).mask(X.index == 2)
    result = permgl.explain(tangled, X, y, repeats=1)
    assert result.why(3).attrs["prediction"] == pytest.approx(y[3])
    with pytest.raises(permgl.PermglError, match=cause):
        result.why(row)


def test_mistakes_of_a_regression():
    X = table()
    y = tangled(X)
    y[[40, 7]] += [9, -5]
    worst = permgl.explain(tangled, X, y, repeats=1).mistakes()
    assert worst.row.tolist() == [40, 7]
    np.testing.assert_allclose(worst.loss, [81, 25])
    np.testing.assert_allclose(worst.target - worst.prediction, [9, -5])


def test_mistakes_of_a_classifier_are_its_most_confident_errors():
    X = table()
    y = np.where(X.x0 + table(seed=1).x0 > 0, "yes", "no")
    model = LogisticRegression().fit(X, y)
    worst = permgl.explain(model, X, y, metric="accuracy", repeats=1).mistakes(4)
    own = model.predict_proba(X)[np.arange(600), (y == "yes").astype(int)]
    assert worst.row.tolist() == np.argsort(own)[:4].tolist()
    assert (worst.target != worst.prediction).all()
    np.testing.assert_allclose(worst.probability, np.sort(own)[:4])


def test_there_are_no_mistakes_without_a_target():
    with pytest.raises(permgl.PermglError, match="Without a target"):
        permgl.explain(tangled, table(), repeats=1).mistakes()


@pytest.mark.parametrize("budget", [1 << 26, 1000])
def test_a_row_without_weight_is_no_mistake(budget, monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", budget)
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0].copy()
    y[:2] += [9, 5]
    result = permgl.explain(lambda X: X[:, 0], X, y, sample_weight=np.arange(200) > 0)
    assert result.mistakes().row.tolist() == [1]
