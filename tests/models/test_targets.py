"""Several targets, one-hot and structured ones, none at all, and models with their own score."""

import json

import cloudpickle
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from scipy.stats import kendalltau
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import adjusted_rand_score, make_scorer, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import permgl
from permgl import PermglError
from permgl.cli import main
from permgl.loading import load
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.sources import Files, Given


@pytest.fixture
def labels(X):
    return pd.Series(np.array(["low", "mid", "high"])[np.digitize(X.a, [-0.5, 0.5])])


@pytest.fixture
def survival(X, rng):
    y = np.empty(300, [("event", bool), ("time", float)])
    y["event"], y["time"] = rng.random(300) < 0.7, rng.exponential(np.exp(-X.a))
    return y


class Risk(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["a"]

    def score(self, X, y):
        return kendalltau(-X["a"], y["time"]).statistic


def test_several_targets_in_a_file(X, from_files, tmp_path):
    Y = pd.DataFrame({"p": X.a + X.c / 3, "q, r": X.b})
    model = Ridge(30).fit(X, Y)
    frame = pd.concat([Y.mask(Y.index.to_series() == 5, axis=0), X], axis=1)
    result = from_files(model, frame, 'P,"q, r"')
    assert result.baseline == pytest.approx(model.score(X.drop(5), Y.drop(5)))
    assert from_files(Ridge().fit(X, X.b), frame, "q, r").baseline > 0.99
    with pytest.raises(PermglError, match="no column 'z'"):
        from_files(model, frame, "p,z")
    with pytest.raises(PermglError, match="another number of outputs"):
        from_files(Ridge().fit(X, X.a), frame, 'p,"q, r"')
    with pytest.raises(PermglError, match="exactly one target"):
        load(Files(tmp_path / "t.csv", "p,a"))


def test_several_labels_are_spelled_as_the_models(X, labels, from_files):
    Y = pd.DataFrame({"p": labels, "q": np.where(X.b > 0, "1", "2")})
    model = RandomForestClassifier(5, random_state=0).fit(X, Y)
    wanted = (model.predict(X) == Y).all(axis=1).mean()
    assert from_files(model, pd.concat([X, Y], axis=1), "p,q").baseline == wanted > 0.9


def test_one_hot_columns_are_matched_to_the_classes_by_name(X, labels, from_files):
    model, Y = LogisticRegression().fit(X, labels), pd.get_dummies(labels, prefix="size")
    wanted = permgl.explain(model, X, labels, repeats=2).drops
    result = from_files(model, pd.concat([X, Y], axis=1), "size_mid,size_low,size_high")
    np.testing.assert_array_equal(result.drops, wanted)
    np.testing.assert_array_equal(permgl.explain(model, X, Y.to_numpy(), repeats=2).drops, wanted)


def test_one_hot_columns_are_labels_for_a_classifier_that_cv_has_yet_to_fit(X, labels):
    found, wanted = (
        permgl.explain(make_pipeline(StandardScaler(), LogisticRegression()), X, y, cv=2, repeats=2)
        for y in (pd.get_dummies(labels), labels)
    )
    np.testing.assert_array_equal(found.drops, wanted.drops)


def test_a_functions_scores_for_one_hot_and_for_several_labels(X):
    one_hot = np.eye(3)[X.to_numpy().argmax(axis=1)]
    assert permgl.explain(lambda Z: softmax(Z.to_numpy(), axis=1), X, one_hot).baseline == 1
    assert permgl.explain(lambda Z: expit(Z.to_numpy()), X, X > 0).baseline == 1
    assert permgl.explain(lambda Z: Z.to_numpy(), X, (X > 0) * 1).baseline == 1
    assert permgl.explain(Ridge().fit(X, one_hot), X, one_hot).metric == "r2"


def test_a_structured_target_goes_to_the_models_own_score(X, survival):
    result = permgl.explain(Risk(), X, survival, repeats=2)
    wanted = permutation_importance(Risk(), X, survival, n_repeats=2, random_state=0)
    np.testing.assert_allclose(result.drops, wanted.importances)
    assert result.to_json() and result.to_text()
    for asked in {"by": "a"}, {"worst_rows": 3}, {"metric": "r2"}:
        with pytest.raises(PermglError, match=r"Leave (out by|the metric)"):
            permgl.explain(Risk(), X, survival, **asked)
    with pytest.raises(PermglError, match=r"animation needs .*permgl\.explain"):
        Replay.of(load(Given(Risk(), X, survival)), Options())
    with pytest.raises(PermglError, match="a record or a list"):
        permgl.explain(Ridge().fit(X, X.a), X, survival)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_structured_target_reaches_a_scorer_untouched(form, X, survival):
    def agreement(y, risks):
        assert type(y) is type(form(survival)) and len(y) == 100
        return kendalltau(-risks, y["time"]).statistic

    scorers = make_scorer(agreement), lambda model, Z, y: agreement(y, model(Z))
    result = permgl.explain(lambda Z: Z["a"], X, form(survival), metric=scorers, max_rows=100)
    np.testing.assert_array_equal(result.drops, result[result.metrics[1]].drops)
    assert result.mean[0] > 0.3


def test_lists_of_unequal_length_reach_a_scorer(X):
    def hits(model, Z, y):
        return np.mean([(value > 0) == (len(own) > 1) for value, own in zip(Z.a, y, strict=True)])

    X["customer"] = np.arange(300) // 5
    X["age"] = X.customer % 7
    y = [[1, 2] if value > 0 else [1] for value in X.a]
    assert permgl.explain(lambda Z: Z.a, X, y, metric=hits, repeats=1).baseline == 1


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "cox"])
def test_rankers_and_survival_models_are_never_scored_by_r2(kind, native, X):
    y = np.clip((X.a + 2.5).round(), 1, 4).astype(int)
    if kind == "cox":
        model = xgboost.XGBRegressor(n_estimators=3, objective="survival:cox").fit(X, 5 - y)
    elif kind == "xgboost":
        model = xgboost.XGBRanker(n_estimators=3).fit(X, y, group=[10] * 30)
    else:
        model = lightgbm.LGBMRanker(n_estimators=3, verbose=-1).fit(X, y, group=[10] * 30)
    if native:
        model = model.booster_ if kind == "lightgbm" else model.get_booster()
    else:
        model = make_pipeline("passthrough", model)
    calls = [(permgl.explain, model), (permgl.explain, model.predict)]
    calls.append((permgl.permutation_importance, model if native else model.predict))
    for call, given in calls:
        with pytest.raises(PermglError, match="survival model" if kind == "cox" else "is a ranker"):
            call(given, X, y)
    agreement = make_scorer(lambda y, scores: kendalltau(y, scores).statistic)
    assert permgl.explain(model, X, y, metric=agreement, repeats=1).ranking[0] == 0
    assert permgl.explain(model, X, repeats=1).ranking[0] == 0


def test_an_outlier_detector_is_scored_by_how_it_ranks_outliers(X):
    odd = (X.a.abs() > 1.8) * 1
    model = make_pipeline(StandardScaler(), IsolationForest(n_estimators=10, random_state=0)).fit(X)
    wanted = roc_auc_score(odd, -model.decision_function(X))
    for y, positive in (odd, 1), (1 - 2 * odd, None), (odd.map({0: "ok", 1: "fraud"}), "fraud"):
        for given in model, model.decision_function:
            result = permgl.explain(given, X, y, positive=positive, repeats=1)
            assert (result.metric, result.baseline) == ("roc_auc", pytest.approx(wanted))
    with pytest.raises(PermglError, match=r"outlier detector.*--positive"):
        permgl.explain(model, X, odd)
    assert permgl.explain(model, X, repeats=1).metric_label == "mean change in label"


def test_clusters_are_not_taken_for_amounts_or_classes(X, labels):
    model = KMeans(3, random_state=0).fit(X * [5, 1, 1])
    for given in model, model.predict:
        result = permgl.explain(given, X, labels, repeats=1)
        assert result.baseline == pytest.approx(adjusted_rand_score(labels, model.predict(X)))
        assert permgl.explain(given, X, repeats=1).metric_label == "mean change in label"


def test_a_classifiers_predict_method_gives_labels_however_many(X):
    y = pd.qcut(X.a, 15, labels=False)
    model = LogisticRegression().fit(X, y)
    assert permgl.explain(model.predict, X, y, repeats=1).baseline == model.score(X, y)


def test_what_holds_a_model_is_told_how_to_give_it(X):
    saved = {"scaler": StandardScaler().fit(X), "model": Ridge(), "version": 3}
    with pytest.raises(PermglError, match=r"make_pipeline\(saved\['scaler'\], saved\['model'\]\)"):
        permgl.explain(saved, X, X.a)
    with pytest.raises(PermglError, match=r"Give saved\[1\];"):
        permgl.explain((["a"], Ridge()), X, X.a)
    with pytest.raises(PermglError, match=r"3-D array.*reshape\(-1, 3, 2\)"):
        permgl.explain(lambda Z: Z.sum(axis=(1, 2)), np.ones((300, 3, 2)), X.a)


def test_what_is_no_table_or_no_model_is_told_what_to_give(X):
    for given, message in ("t.csv", "is a str, not a table"), ([[1, 2], [1]], "equal length"):
        with pytest.raises(PermglError, match=message):
            permgl.explain(Ridge().fit(X, X.a), given, X.a)
    with pytest.raises(PermglError, match="ends in StandardScaler, which cannot predict"):
        permgl.explain(make_pipeline(StandardScaler()).fit(X), X, X.a)
    texts, y = ["good one", "bad one"] * 9, [1, 0] * 9
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, y)
    with pytest.raises(PermglError, match=r"DataFrame\(X\).*model.predict\(X.iloc\[:, 0\]\)"):
        permgl.explain(lambda X: model.predict(X), texts, y)
    assert permgl.explain(model, texts, y).mean > 0.3
    assert permgl.explain(lambda X: model.predict(X.iloc[:, 0]), pd.DataFrame(texts), y).mean > 0.3


def test_a_functions_answers_are_numbers_or_are_refused(X):
    assert (
        permgl.explain(lambda Z: Z.assign(d=True).to_numpy() @ [1, 0, 0, 0], X, X.a).baseline == 1
    )
    with pytest.raises(PermglError, match="holds numbers, but the model predicts"):
        permgl.explain(lambda Z: Z.a.astype(str), X, X.a)
    with pytest.raises(PermglError, match="a list that is no array"):
        permgl.explain(lambda Z: [[1] * (1 + (a > 0)) for a in Z.a], X, X.a)


def test_no_target_on_the_command_line(X, tmp_path, capsys):
    model = Ridge().fit(X, 3 * X.a + X.b)
    joblib.dump(model, tmp_path / "m.pkl")
    (tmp_path / "t.csv").write_text(X.assign(note="x").to_csv(index=False) + ",,,\n")
    assert not main(
        ["run", f"{tmp_path}/t.csv", "--model", f"{tmp_path}/m.pkl", "--format", "json"]
    )
    out, said = capsys.readouterr()
    moved = [feature["mean"] for feature in json.loads(out)["metrics"][0]["features"]]
    wanted = np.abs(model.coef_) * 2 * X.std() / np.sqrt(np.pi)
    np.testing.assert_allclose(sorted(moved), sorted(wanted), rtol=0.06)
    assert "how far the model's own predictions move" in said
    with pytest.raises(PermglError, match="needs the true values"):
        load(Files(tmp_path / "t.csv", "", tmp_path / "m.pkl", cv=3))


def test_no_target_with_dates_that_a_function_takes_as_times(from_files, tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=70)})
    (path := tmp_path / "f.pkl").write_bytes(cloudpickle.dumps(lambda X: X.day.dt.day_of_week))
    assert from_files(path, frame, "").mean[0] > 1
    with pytest.raises(PermglError, match="fewer than two rows"):
        from_files(path, frame[:0], "")


@pytest.mark.parametrize("classes", [2, 3])
def test_no_target_moves_the_probabilities_of_a_native_booster_too(classes, X):
    y = np.digitize(X.a, [-0.5, 0.5][: classes - 1])
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y)
    wrapped, native = (permgl.explain(each, X, repeats=2) for each in (model, model.booster_))
    assert wrapped.metric_label == native.metric_label == "mean change in probability"
    np.testing.assert_allclose(native.drops, wrapped.drops, atol=1e-12)
