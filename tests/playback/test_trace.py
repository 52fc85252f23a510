import gc
import pickle
import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from permgl.analysis.collectors.outcomes import BROKEN, FIXED
from permgl.analysis.collectors.scores import Scores
from permgl.engine import keeper
from permgl.engine.run import run
from permgl.engine.trials import Trials
from permgl.loading import load
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.sources import Demo

ALL = slice(None)


@pytest.mark.parametrize(
    "options", [{}, {"conditional": True}, {"max_rows": 300}, {"groups": "auto"}], ids=str
)
@pytest.mark.parametrize(("memory", "budget"), [(1e9, 1 << 26), (1e9, 9000), (4000, 9000)])
def test_the_trace_shows_the_trials_that_were_scored(monkeypatch, options, memory, budget):
    monkeypatch.setattr(keeper, "total_memory", lambda: memory / keeper.MEMORY_SHARE)
    monkeypatch.setattr(keeper, "BUDGET_BYTES", budget)
    problem, options = load(Demo(preset="twin", rows=501)), Options(repeats=3, **options)
    result = run(problem, options, playback=True)
    trace = pickle.loads(pickle.dumps(Replay.of_result(result))).trace
    np.testing.assert_array_equal(result.drops, run(problem, options).drops)
    net = trace.outcomes.counts[..., BROKEN] - trace.outcomes.counts[..., FIXED]
    np.testing.assert_allclose(net / result.rows, result.drops)
    assert (trace.outcomes.counts.sum(axis=2) == result.rows).all()
    assert (len(set(trace.rows)) == result.rows) == (memory > 4000)

    model, problem = problem.model.model, result.study.rows
    X, y = problem.table.X, problem.y[trace.rows]
    np.testing.assert_array_equal(trace.missed(None, ALL), model.predict(X[trace.rows]) != y)
    for feature, columns in enumerate(trace.columns):
        for repeat in range(3):
            shuffled = X[trace.rows]
            shuffled[:, columns] = X[trace.sources((feature, repeat), ALL)][:, columns]
            wrong = model.predict(shuffled) != y
            np.testing.assert_array_equal(trace.missed((feature, repeat), ALL), wrong)


def test_playback_reads_the_studys_own_arrays():
    result = run(load(Demo(rows=1000)), Options(), playback=True)
    trace = Replay.of_result(result).trace
    assert trace.swaps is result.study.swaps and trace.predictions is result.study.predictions
    assert result.study.shown is None and trace.swaps.donors.shape == (1, 10, 1000)


@pytest.mark.parametrize(("plotted_bytes", "shared"), [(1000, True), (100_000, False)])
def test_the_studys_own_sample_is_plotted_unless_a_larger_one_fits(
    monkeypatch, plotted_bytes, shared
):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 50_000)
    monkeypatch.setattr(keeper, "_plotted_bytes", lambda *_: plotted_bytes)
    monkeypatch.setattr("permgl.study.sampling._RARE_CLASS_ROWS", 100)
    study = run(load(Demo(rows=20_000)), Options(repeats=2), playback=True).study
    assert (study.shown.predictions.trials is study.predictions.trials) == shared
    assert np.array_equal(study.shown.predicted, study.recipients) == shared


def test_a_rare_class_that_was_kept_in_full_is_played_at_its_true_share(monkeypatch):
    monkeypatch.setattr(keeper, "BUDGET_BYTES", 100_000)
    result = run(load(Demo("imbalanced", rows=20_000)), Options(repeats=2))
    y = result.study.rows.y
    assert y[result.study.recipients].mean() > 0.15
    assert y[Replay.of_result(result).trace.rows].mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("metric", ["roc_auc", "neg_log_loss"])
def test_colours_show_the_damage_where_no_label_changes(explain, metric):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 2))
    y = (X[:, 0] + rng.standard_normal(4000) > 2.4).astype(int)
    model = LogisticRegression(C=0.001).fit(X, y)
    assert not model.predict(X).any()
    _, trace = explain(model, X, y, metric=metric, traced=True)
    assert "or a false alarm" in trace.outcomes.rule
    assert (trace.outcomes.counts[0, :, BROKEN] > 1.5 * trace.outcomes.counts[0, :, FIXED]).all()


def test_colours_are_the_models_own_labels_where_those_can_show_it(explain, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    model = LogisticRegression().fit(X, y)
    _, trace = explain(model, X, y, metric="roc_auc", traced=True)
    np.testing.assert_array_equal(trace.missed(None, ALL), (model.predict(X) != y)[trace.rows])
    assert (trace.outcomes.rule, trace.outcomes.margin) == ("", 0)


def test_a_small_output_can_break_beside_a_large_one(explain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = (X + rng.normal(size=X.shape) / 10) * (1e5, 1)
    _, trace = explain(Ridge().fit(X, y), X, y, traced=True)
    assert (trace.outcomes.counts[..., BROKEN] > 600).all()


def test_the_callers_warning_filters_outlive_a_model_that_loses_them(explain, numeric):
    def careless(X):
        warnings.resetwarnings()
        return X[:, 0]

    before = list(warnings.filters)
    explain(careless, numeric[0], numeric[1]["number"], traced=True)
    assert warnings.filters == before != []


def test_a_regression_miss_is_as_likely_for_a_small_target_as_for_a_large_one(explain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = np.exp(X[:, 0] + rng.normal(size=4000) / 5)
    _, trace = explain(lambda X: np.exp(X[:, 0]), X, y, traced=True)
    for fifth in np.split(np.argsort(y[trace.rows]), 5):
        assert trace.missed(None, ALL)[fifth].mean() == pytest.approx(0.1, abs=0.01)


def test_a_shuffle_that_narrows_a_rare_classs_scores_does_not_seem_to_fix_rows(explain):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 1)) + rng.standard_normal((6000, 2)) / 5
    y = (X[:, 0] + 2 * rng.standard_normal(6000) > 3.6).astype(int)
    _, trace = explain(LogisticRegression(C=0.002).fit(X, y), X, y, traced=True)
    assert (
        trace.outcomes.counts[..., BROKEN].sum(axis=1)
        > trace.outcomes.counts[..., FIXED].sum(axis=1)
    ).all()


def test_a_runs_working_arrays_go_without_the_garbage_collector():
    problem = load(Demo(rows=500))
    gc.collect()
    gc.disable()
    try:
        run(problem, Options(), playback=True)
        assert not [each for each in gc.get_objects() if isinstance(each, Scores | Trials)]
    finally:
        gc.enable()


@pytest.mark.parametrize(("rows", "least", "most"), [(10**6, 800, 1024), (10**7, 40, 60)])
def test_predictions_do_not_outweigh_a_large_window(monkeypatch, rows, least, most):
    for name in ("total_memory", "free_memory"):
        monkeypatch.setattr(keeper, name, lambda: 64 << 30)
    assert least < keeper._plotted_bytes(rows, 3, 5, False) / 2**20 < most
