"""Questions asked after the run are answered from its stored trials."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import RepeatedKFold

import permgl
from permgl.result import evaluation_of


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.normal(size=3000), "age": rng.normal(size=3000)})
    X["long"] = X.rate + rng.normal(size=3000) > 1
    y = (rng.logistic(size=3000) < X.rate + X.age / 2 - 2).to_numpy(int)
    return LogisticRegression().fit(X, y), X, y


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 200_000)


def shuffled(result, X, name):
    """The very tables that a feature's trials were scored on."""
    donors = evaluation_of(result).study.swaps.donors_of(result.features.index(name))
    return [X.assign(**{name: X[name].to_numpy()[each]}) for each in donors]


def row(table, level, feature):
    return table[(table.level.astype(str) == level) & (table.feature == feature)].iloc[0]


def test_no_question_calls_the_model(loans):
    model, X, y = loans
    calls = []

    def chance(rows):
        calls.append(1)
        return model.predict_proba(rows)[:, 1]

    result = permgl.explain(chance, X, y)
    calls.clear()
    answers = [result.by("long"), result.worst_rows(), result.effect("rate")]
    answers += [result["neg_log_loss"].drops, result.rescore(ratio=True).drops]
    answers += [result.within(X.age > 0).drops, result.interaction, result.to_json()]
    result.regions("rate")
    assert not calls and all(map(len, answers))


@pytest.mark.parametrize("metric", ["neg_log_loss", "f1", "average_precision"])
@pytest.mark.parametrize("ratio", [False, True])
def test_another_metric_equals_a_new_run(loans, metric, ratio):
    later = permgl.explain(*loans).rescore(metric, ratio=ratio)
    fresh = permgl.explain(*loans, metric=metric, ratio=ratio)
    for name in ("baseline", "drops", "interval"):
        np.testing.assert_allclose(getattr(later, name), getattr(fresh, name), atol=1e-12)


def test_later_segments_and_worst_rows_equal_those_named_up_front(loans):
    later, early = permgl.explain(*loans), permgl.explain(*loans, by="long", worst_rows=3)
    pd.testing.assert_frame_equal(later.by("long"), early.by("long"))
    pd.testing.assert_frame_equal(later.worst_rows(3), early.worst_rows())


def test_a_segment_and_a_selection_have_an_auc_of_their_own(loans):
    model, X, y = loans
    result, long = permgl.explain(*loans), X.long.to_numpy()

    def auc(rows):
        return roc_auc_score(y[long], model.decision_function(rows)[long])

    expected = auc(X) - np.mean([auc(each) for each in shuffled(result, X, "rate")])
    segment, selection = row(result.by("long"), "True", "rate"), result.within(long)
    assert segment.low < segment.importance == pytest.approx(expected) and segment.high > expected
    assert (selection.baseline, selection.mean[0]) == pytest.approx((auc(X), expected))
    assert selection.rows == long.sum()


def test_a_segments_r2_is_not_scaled_by_the_whole_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.choice(["small", "large"], 600), "a": rng.normal(size=600)})

    def model(rows):
        return rows.a * np.where(rows["size"] == "small", 1, 30)

    y, small = model(X), X["size"] == "small"
    result = permgl.explain(model, X, y)
    scores = [r2_score(y[small], model(each)[small]) for each in shuffled(result, X, "a")]
    assert row(result.by("size"), "small", "a").importance == pytest.approx(1 - np.mean(scores))


def test_a_row_loss_is_named_where_the_metric_has_no_value(loans):
    result = permgl.explain(*loans)
    assert set(result.by("y").metric) == {"negative Brier score"}
    selection = result.within(loans[2] == 1)
    assert selection.metric == "neg_brier_score" and "Brier score is used" in selection.notes[0]
    own = permgl.explain(*loans, metric=lambda model, X, y: model.score(X, y))
    assert set(own.by("long").metric) == {"negative Brier score"}


def test_past_the_budget_later_answers_say_that_they_are_from_a_sample(loans, request):
    whole = permgl.explain(*loans, by="long")
    request.getfixturevalue("small_budget")
    result = permgl.explain(*loans, by="long")
    assert (
        sum(each.nbytes for each in evaluation_of(result).study.predictions.trials.values())
        < 220_000
    )
    np.testing.assert_array_equal(result.drops, whole.drops)
    pd.testing.assert_frame_equal(result.by("long"), whole.by("long"))
    assert result.by("age").sampled.all()
    loss = result["neg_log_loss"]
    assert any("random sample" in note for note in loss.notes)
    assert loss.interval[0, 0] < whole["neg_log_loss"].mean[0] < loss.interval[0, 1]
    np.testing.assert_allclose(result.rescore(ratio=True).drops, whole.rescore(ratio=True).drops)


def test_changing_the_table_afterwards_changes_no_answer(numeric):
    X, y = numeric[0].copy(), numeric[1]["number"].copy()
    model = Ridge().fit(X, y)
    expected, result = permgl.explain(model, X, y).by("x0"), permgl.explain(model, X, y)
    X[:], y[:] = 0, 0
    pd.testing.assert_frame_equal(result.by("x0"), expected)


def test_a_pickle_holds_aggregates_and_no_rows(loans):
    result = permgl.explain(*loans)
    data = pickle.dumps(result)
    assert len(data) < 20_000 and loans[1].rate.to_numpy()[:1].tobytes() not in data
    pd.testing.assert_frame_equal(pickle.loads(data).effect("rate"), result.effect("rate"))
    with pytest.raises(permgl.PermglError, match="save"):
        pickle.loads(data).by("long")


@pytest.mark.parametrize(
    ("selected", "cause"),
    [(np.ones(3001, bool), "3,001 entries"), ([3000], "no row 3,000"), ([-1], "no row -1")],
)
def test_a_selection_of_other_rows_is_refused(loans, selected, cause):
    with pytest.raises(permgl.PermglError, match=cause):
        permgl.explain(*loans, repeats=2).within(selected)


def test_a_row_that_is_judged_twice_is_among_the_worst_once(loans):
    _, X, y = loans
    folds = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    worst = permgl.explain(Ridge(), X, X.rate + y, cv=folds, repeats=2).worst_rows(20)
    assert len(worst) == 60 and not worst.duplicated(["feature", "row"]).any()
    np.testing.assert_array_equal(worst.target, (X.rate + y)[worst.row])


def test_with_no_target_the_worst_rows_show_none(loans):
    model, X, _ = loans
    worst = permgl.explain(model, X, repeats=2).worst_rows()
    assert worst.target.isna().all() and worst.prediction.notna().all()


def test_a_sampled_study_turns_into_ratios_of_every_row(loans, small_budget):
    result = permgl.explain(*loans, metric=["roc_auc", "neg_log_loss"])
    ratios = result.rescore("neg_log_loss", ratio=True)
    assert evaluation_of(result).study.sampled and ratios.rows == 3000
    direct = permgl.explain(*loans, metric="neg_log_loss", ratio=True)
    np.testing.assert_allclose(ratios.drops, direct.drops)


@pytest.mark.parametrize("budget", [30_000, 1 << 26])
def test_a_study_gives_the_answers_of_its_file(monkeypatch, tmp_path, budget):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", budget)
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = X[:, 0] * (1 + (X[:, 1] > 0))
    result = permgl.explain(lambda X: X[:, 0] * (1 + (X[:, 1] > 0)), X, y)
    assert evaluation_of(result).study.sampled == (budget == 30_000)
    X[:] = 0
    result.save(tmp_path / "study.permgl")
    loaded = permgl.load(tmp_path / "study.permgl")
    assert evaluation_of(result).study.rows.table.X.all()
    np.testing.assert_array_equal(
        evaluation_of(result).study.rows.table.X, evaluation_of(loaded).study.rows.table.X
    )
    evaluation_of(loaded).study.answers.clear()
    pd.testing.assert_frame_equal(result.effect(0), loaded.effect(0))
    pd.testing.assert_frame_equal(result.regions(0), loaded.regions(0))


def test_a_result_cannot_be_changed_through_its_origin_and_a_copy_loses_nothing():
    X = np.random.default_rng(0).normal(size=(50, 2))
    result = permgl.explain(lambda X: X[:, 0], X, X[:, 0])
    result.origin.options["seed"] = 7
    assert result.origin.options["seed"] == 0
    assert len(copy.deepcopy(result).why(0)) == 2
    with pytest.raises(TypeError, match="not iterable"):
        list(result)


def test_a_later_metric_from_a_sample_says_so_in_its_frame_and_heading(monkeypatch):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 10_000)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    result = permgl.explain(lambda X: X[:, 0], X, X.sum(axis=1))
    later = result["neg_mean_absolute_error"]
    assert "sampled" not in result.to_frame()
    assert later.to_frame()["sampled"].all()
    assert f"a random sample of {later.rows} of 2,000 rows" in later.to_text()
    part = result.within(X[:, 0] > 0)
    assert f"\n{part.rows} rows," in part.to_text()
