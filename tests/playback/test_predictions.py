import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

import permgl
from permgl.engine import keeper
from permgl.loading import load
from permgl.options import Options
from permgl.playback import words
from permgl.playback.cloud import Cloud
from permgl.playback.picking import Rectangle
from permgl.playback.points import View
from permgl.playback.replay import Dummies, Output, Replay, Trial
from permgl.playback.row_predictions import UNCHANGED
from permgl.playback.timeline import Frame
from permgl.result import evaluation_of
from permgl.sources import Given

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
AMOUNT = X @ [2, 1, 0] + RNG.normal(size=600)
TWO, THREE = np.where(AMOUNT > 0, "yes", "no"), np.array([*"abc"])[np.digitize(AMOUNT, [-1, 1])]
TRIAL, ALL = Trial(0, 1), slice(None)


def cloud_of(model, X, y=None, positive=None, **options):
    problem = load(Given(model, X, y, positive=positive))
    return Cloud(Replay.of(problem, Options(repeats=3, **options)))


def shuffled(cloud, trial):
    rows, table = cloud.trace.rows[: cloud.predictions.size], cloud.replay.problem.table.X
    given, columns = table[rows], cloud.trace.columns[trial.feature]
    given[:, columns] = table[cloud.trace.sources(trial, slice(len(rows)))][:, columns]
    return table[rows], given


MODELS = {
    "amount": (Ridge(), AMOUNT, lambda m, X: m.predict(X)[:, None]),
    "amounts": (Ridge(), np.c_[AMOUNT, X[:, 2]], lambda m, X: m.predict(X)),
    "logistic": (LogisticRegression(), TWO, lambda m, X: m.predict_proba(X)[:, 1:]),
    "softmax": (LogisticRegression(), THREE, lambda m, X: m.predict_proba(X)),
    "forest": (RandomForestClassifier(5, random_state=0), THREE, lambda m, X: m.predict_proba(X)),
    "labels": (LinearSVC(), THREE, lambda m, X: m.predict(X)[:, None] == m.classes_),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [{}, {"conditional": True}, {"max_rows": 300}], ids=str)
@pytest.mark.parametrize("budget", [1, 10**9])
def test_each_row_has_the_models_own_predictions(monkeypatch, name, options, budget):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", budget)
    monkeypatch.setattr(keeper, "_plotted_bytes", lambda *_: budget)
    model, y, answers = MODELS[name]
    cloud = cloud_of(model.fit(X, y), X, y, **options)
    outputs = cloud.predictions
    assert outputs.size == cloud.predicted.size
    assert 30 < outputs.size < 70 if budget == 1 else outputs.size == cloud.size
    for trial, rows in zip((None, TRIAL), shuffled(cloud, TRIAL), strict=True):
        found = [outputs.values(output, trial, ALL) for output in range(outputs.count)]
        np.testing.assert_allclose(np.transpose(found), answers(model, rows), atol=1e-5)
        if y is THREE:
            assert [outputs.label(trial, row) for row in range(30)] == [*model.predict(rows[:30])]


def test_the_positive_class_is_the_one_plotted_also_from_a_stored_result():
    model = LogisticRegression().fit(X, TWO)
    result = permgl.explain(model, X, TWO, positive="no", repeats=3)
    cloud = Cloud(Replay.of_result(evaluation_of(result)))
    assert cloud.name(Output(0)) == "predicted probability that y = no"
    expected = model.predict_proba(shuffled(cloud, TRIAL)[1])[:, 0]
    np.testing.assert_allclose(cloud.predictions.values(0, TRIAL, ALL), expected, atol=1e-5)


def test_keeping_predictions_asks_the_model_for_nothing_more():
    calls = []

    class Counting(HistGradientBoostingClassifier):
        def predict_proba(self, X):
            calls.append(len(X))
            return super().predict_proba(X)

    model = Counting(max_iter=3).fit(X, TWO)
    permgl.explain(model, X, TWO, repeats=3, n_jobs=1)
    plain, calls[:] = sum(calls), []
    cloud_of(model, X, TWO, n_jobs=1)
    assert sum(calls) == plain


def test_a_rows_colour_is_the_step_that_its_change_lies_in():
    model = Ridge().fit(X, AMOUNT)
    cloud = cloud_of(model, X, AMOUNT)
    before, after = map(model.predict, shuffled(cloud, TRIAL))
    edges = np.array(cloud.predictions.edges(0))
    steps = cloud.points((0, 1), TRIAL, change=0).state
    np.testing.assert_array_equal(steps, np.digitize(after - before, [*-edges[::-1], *edges]))
    assert len(set(steps)) == 7 and set(cloud.points((0, 1), None, change=0).state) == {UNCHANGED}


@pytest.fixture(scope="module")
def mixed():
    """Each column adds to the prediction in a known way, and there is no target."""
    table = pd.DataFrame(
        {
            "skewed": np.where(X[:, 1] > 1, np.nan, np.exp(1.5 * X[:, 0])),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 999, 600), "D"),
            "town": RNG.choice(["Ayr", "Bath", "Cork"], 600),
            "red": (X[:, 2] > 0.5) * 1,
            "blue": (X[:, 2] < -0.5) * 1,
        }
    )

    def model(t):
        days = (t.day - pd.Timestamp("2020-01-01")).dt.days / 300
        town = t.town.map({"Ayr": 2, "Bath": -1, "Cork": 0}).astype(float)
        return (np.log(t.skewed).fillna(4) + days + town + 3 * t.red - t.blue).to_numpy()

    return cloud_of(model, table, groups={"colour": ["red", "blue"]})


@pytest.mark.parametrize("name", ["skewed", "day", "town", "colour"])
def test_the_curve_runs_through_the_shuffled_points(mixed, name):
    feature = mixed.replay.result.features.index(name)
    columns = mixed.replay.across[feature], Output(0)
    assert isinstance(columns[0], Dummies) == (name == "colour")
    trials = [mixed.points(columns, Trial(feature, repeat)) for repeat in range(3)]
    x, y = (np.concatenate([points.arrays[i] for points in trials]) for i in (2, 3))
    pieces = mixed.effect_line(columns).pieces
    assert len(pieces) == {"skewed": 2, "day": 1}.get(name, 3)
    for across, middle, low, high in pieces:
        near = (x >= across[0]) & (x <= across[-1])
        residuals = y[near] - np.interp(x[near], across, middle)
        assert near.sum() > 200 and abs(residuals.mean()) < 0.02
        assert abs(np.corrcoef(x[near], residuals)[0, 1]) < 0.15
        assert np.all((low < middle) & (middle < high))


def test_names_are_ordered_by_effect_in_the_recorder_too(mixed):
    for cloud in (mixed, Cloud(pickle.loads(pickle.dumps(mixed.replay)))):
        assert cloud.axis(2).levels == ("Bath", "Cork", "Ayr")
        assert cloud.axis(2).note == "ordered by effect"


def test_without_a_target_nothing_is_called_right_or_wrong(mixed, picture_of):
    replay, frame = mixed.replay, Frame(TRIAL, 1)
    said = [words.rule(replay)]
    for picture in (picture_of(replay, frame=each) for each in (frame, Frame(TRIAL, 0.5))):
        said += [words.explanation(picture), *words.row_card(picture, 0)]
        said += words.outcome_names(picture)
    assert not any(
        word in " ".join(said) for word in ("right", "wrong", "broken", "target", "true")
    )
    moved = abs(
        mixed.predictions.values(0, TRIAL, ALL) - mixed.predictions.values(0, None, ALL)
    ).mean()
    assert words.score(replay, frame) == f"mean change in prediction {moved:.2f}"


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"conditional": True}, "conditional"), ({"groups": {"g": [0, 1]}}, "one of 2 columns")],
)
def test_a_missing_curve_is_explained(options, reason):
    cloud = cloud_of(Ridge().fit(X, AMOUNT), X, AMOUNT, **options)
    assert cloud.effect_line((0, Output(0))) is None and reason in words.effect_line(
        cloud, (0, Output(0))
    )


def test_the_card_tells_what_a_row_turned_into(picture_of):
    model = LogisticRegression().fit(X, THREE)
    cloud = cloud_of(model, X, THREE)
    before, after = shuffled(cloud, TRIAL)
    row = int(np.argmax(model.predict(before) != model.predict(after)))
    pair = np.array([before[row], after[row]])
    first, then = model.predict(pair)
    shares = model.predict_proba(pair)[:, "abc".index(first)]
    lines = words.row_card(picture_of(cloud.replay, frame=Frame(TRIAL, 1)), row)
    assert f"predicted label: {first} → {then}" in lines
    assert f"predicted probability that y = {first}: {shares[0]:.3g} → {shares[1]:.3g}" in lines


def test_a_selection_by_prediction_leaves_out_rows_that_have_none(monkeypatch, picture_of):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 1)
    monkeypatch.setattr(keeper, "_plotted_bytes", lambda *_: 1)
    cloud = cloud_of(Ridge().fit(X, AMOUNT), X, AMOUNT)
    chosen = Rectangle((0, Output(0)), View(-1, 2, -1, 2)).rows(cloud)
    kept = cloud.predictions.size
    assert kept < 100 and chosen.tolist() == [True] * kept + [False] * (600 - kept)
    assert "its predictions were not kept" in words.row_card(picture_of(cloud.replay), 100)


def test_each_presets_lesson_can_be_seen(demo_study):
    leak, rare = demo_study(preset="leak"), demo_study(20_000, preset="imbalanced")
    assert leak.column_name(leak.columns[0]) == "id"
    assert words.score(rare, Frame(TRIAL, 1)).startswith("ROC AUC")
    assert words.boundary(rare, (0, 1)) == "rows are flagged beyond this line (at x₃ = 0)"
    own = replace(
        rare, trace=replace(rare.trace, outcomes=rare.trace.outcomes._replace(margin=0.0))
    )
    assert words.boundary(own, (0, 1)).startswith("the model's decision boundary")
