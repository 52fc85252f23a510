import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import permgl
from permgl.engine import keeper

ROOMS = {"single": 0.0, "double": 2.0, "suite": 5.0}


def stays(seed, rows=1200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"season": rng.uniform(0, 10, rows), "idle": rng.normal(size=rows)})
    X["nights"] = 5 + 0.2 * X.season + rng.normal(size=rows)
    X["room"] = rng.choice(list(ROOMS), rows, p=[0.5, 0.3, 0.2])
    return X, price(X) + rng.normal(size=rows)


def price(X):
    return X.season + 1.5 * X.nights.fillna(6) + X.room.map(ROOMS).astype(float).fillna(0)


def explain(X, y, model=price):
    return permgl.explain(model, X, y, repeats=4, unit=None, time=None)


@pytest.fixture(scope="module")
def first():
    return explain(*stays(0))


def findings(comparison):
    return " ".join(json.loads(comparison.to_json())["findings"])


FAULTS = {
    "unit": ("nights", lambda values: values * 60),
    "offset": ("nights", lambda values: values + 273),
    "sign": ("nights", lambda values: -values),
    "missing": ("nights", lambda values: values.mask(np.arange(len(values)) % 5 > 0)),
    "constant": ("nights", lambda values: 6.0),
    "join": ("nights", lambda values: values.to_numpy()[::-1]),
    "join of an unrelated column": ("room", lambda values: values.to_numpy()[::-1]),
    "new level": ("room", lambda values: values.replace("suite", "Suite 1")),
    "swapped levels": (
        "room",
        lambda values: values.replace({"single": "suite", "suite": "single"}),
    ),
}


@pytest.mark.parametrize("rows", ["same", "other", "another season"])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_broken_column_is_the_only_suspect(first, fault, rows):
    X, y = stays(0 if rows == "same" else 1)
    if rows == "another season":
        y = y[X.season > 5]
        X = X[X.season > 5]
    column, damage = FAULTS[fault]
    comparison = permgl.compare([first, explain(X.assign(**{column: damage(X[column])}), y)])
    assert comparison.suspects == [column]
    assert comparison.to_frame().feature[0] == column
    assert f"The first suspect is {column}:" in findings(comparison)


def test_two_broken_columns_are_both_named(first):
    X, y = stays(1)
    later = explain(X.assign(nights=X.nights * 60, season=np.nan_to_num(X.season * 0 + 5)), y)
    assert permgl.compare([first, later]).suspects == ["nights", "season"]


def test_a_narrower_season_is_listed_but_not_blamed(first):
    X, y = stays(1, 4000)
    summer = X.season.between(6, 8)
    comparison = permgl.compare([first, explain(X[summer].assign(idle=X.idle * 60), y[summer])])
    text = findings(comparison)
    assert comparison.scores.high[1] < 0 and not comparison.suspects
    assert "season shifted" in text and "idle shifted" in text
    assert "the outcome varies less" in text and "season has a lower importance" in text


@pytest.mark.parametrize("change", ["noise", "scale", "shuffle"])
def test_a_change_in_the_target_has_no_suspect(first, change):
    X, y = stays(1)
    changed = {
        "noise": y + np.random.default_rng(5).normal(0, 3, len(y)),
        "scale": y / 2,
        "shuffle": y.mask(np.arange(len(y)) % 2 == 0, y.to_numpy()[::-1]),
    }
    comparison = permgl.compare([first, explain(X, changed[change])])
    assert comparison.scores.high[1] < 0 and not comparison.suspects


def test_a_worse_model_on_the_same_rows_has_no_suspect(first):
    comparison = permgl.compare([first, explain(*stays(0), lambda X: price(X.assign(nights=6.0)))])
    assert not comparison.suspects and "the difference lies in the model" in findings(comparison)


def test_rows_that_were_always_harder_explain_a_fall():
    def result(seed, low):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"size": rng.uniform(low, 10, 2000), "age": rng.normal(size=2000)})
        return explain(X, X.age + rng.normal(0, X["size"] / 10), lambda X: X.age)

    comparison = permgl.compare([result(0, 0), result(1, 6)])
    assert not comparison.suspects and "The shift in size does" in findings(comparison)


def test_a_rare_class_in_a_sample_of_the_rows(monkeypatch):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 400_000)

    def risk(X):
        return expit(price(X) / 2 - 13)

    def result(seed, factor):
        X, _ = stays(seed, 20_000)
        y = np.random.default_rng(seed + 9).random(len(X)) < risk(X)
        return explain(X.assign(season=X.season * factor), y, risk)

    before = result(0, 1)
    broken = permgl.compare([before, result(1, -1)])
    assert broken.suspects == ["season"] and "random samples" in findings(broken)
    assert permgl.compare([before, result(1, 1)]).to_frame()["shift"].max() < 0.06


def test_shifts_are_the_usual_distances_and_quote_no_rare_level(first):
    before, _ = stays(0)
    X, y = stays(1)
    X["idle"] *= 3
    X.loc[:99, "room"] = "loft"
    X.loc[100:102, "room"] = "secret"
    comparison = permgl.compare([first, explain(X, y)])
    frame = comparison.to_frame().query("name == '2'").set_index("feature")
    assert frame["shift"].idle == pytest.approx(ks_2samp(before.idle, X.idle).statistic)
    assert frame.outside.idle == pytest.approx(
        1 - X.idle.between(*before.idle.agg(["min", "max"])).mean()
    )
    assert frame.outside.room == pytest.approx(103 / 1200)
    assert "'loft'" in findings(comparison) and "secret" not in findings(comparison)


def test_a_flipped_sign_that_leaves_a_classifiers_column_looking_the_same():
    def sample(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
        return X, np.digitize(2 * X.a + X.b + rng.normal(size=400), [-1, 1])

    model = LogisticRegression().fit(*sample(0))
    X, y = sample(1)
    before = explain(*sample(0), model)
    assert permgl.compare([before, explain(X.assign(a=-X.a), y, model)]).suspects == ["a"]
    assert not permgl.compare([before, explain(X, 2 - y, model)]).suspects


def test_errors_of_labels_are_not_compared_with_errors_of_probabilities():
    X, _ = stays(0)
    X = X.select_dtypes("number").dropna(axis=1)
    y = X.iloc[:, 0] > X.iloc[:, 0].median()
    soft = LogisticRegression(max_iter=500).fit(X, y)
    hard = RidgeClassifier().fit(X, y.sample(frac=1, random_state=0))
    comparison = permgl.compare([permgl.explain(m, X, y, metric="accuracy") for m in (soft, hard)])
    assert comparison.scores.high[1] < 0
    assert comparison._found.contrasts[0].diagnosis is None
