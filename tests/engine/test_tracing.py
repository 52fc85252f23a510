import pickle
import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from permgl.engine import tracing
from permgl.engine.run import run, run_traced
from permgl.engine.trace import BROKEN, FIXED
from permgl.options import Options
from permgl.progress import silent
from permgl.sources import Demo


def missed(trace, feature, repeat):
    bits = trace.miss[feature, repeat]
    return np.unpackbits(bits, count=len(trace.rows), bitorder="little").astype(bool)


@pytest.mark.parametrize(
    "options", [{}, {"conditional": True}, {"max_rows": 300}, {"groups": "auto"}], ids=str
)
@pytest.mark.parametrize("budget", [tracing.BUDGET_BYTES, 8000])
def test_the_trace_shows_the_trials_that_were_scored(monkeypatch, options, budget):
    monkeypatch.setattr(tracing, "BUDGET_BYTES", budget)
    problem, options = Demo(preset="twin", rows=501).load(silent), Options(repeats=3, **options)
    result, trace = pickle.loads(pickle.dumps(run_traced(problem, options)))
    np.testing.assert_array_equal(result.drops, run(problem, options).drops)
    np.testing.assert_array_equal(result.baseline - trace.scores, result.drops)
    net = trace.counts[..., BROKEN] - trace.counts[..., FIXED]
    np.testing.assert_allclose(net / result.rows, result.drops)
    assert (trace.counts.sum(axis=2) == result.rows).all()
    assert (len(set(trace.rows)) == result.rows) == (budget > 8000)

    X, y = problem.table.X, problem.y[trace.rows]
    np.testing.assert_array_equal(trace.baseline_miss, problem.model.predict(X[trace.rows]) != y)
    for feature, columns in enumerate(trace.columns):
        for repeat in range(3):
            shuffled = X[trace.rows]
            shuffled[:, columns] = X[trace.donors[feature, repeat]][:, columns]
            wrong = problem.model.predict(shuffled) != y
            np.testing.assert_array_equal(missed(trace, feature, repeat), wrong)


def test_shared_donors_are_held_and_pickled_once():
    trace = run_traced(Demo(rows=1000).load(silent), Options())[1]
    assert trace.donors.strides[0] == pickle.loads(pickle.dumps(trace)).donors.strides[0] == 0


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "stand_in"),
    [
        *[(name, name) for name in ("accuracy", "balanced_accuracy", "neg_log_loss")],
        *[(name, name) for name in ("neg_brier_score", "r2", "neg_mean_absolute_error")],
        ("f1", "accuracy"),
        ("neg_root_mean_squared_error", "neg_mean_squared_error"),
        (lambda model, X, y, sample_weight=None: 0.0, "accuracy"),
    ],
)
def test_effects_average_to_the_drop(explain, numeric, metric, stand_in, weighted):
    regress = stand_in == "r2" or "error" in stand_in
    X, y = numeric[0], numeric[1]["number" if regress else "binary"]
    model = (Ridge() if regress else LogisticRegression()).fit(X, y)
    weight = np.linspace(1, 5, len(y)) if weighted else None
    _, trace = explain(
        model, X, y, metrics=(metric,), traced=True, ratio=False, sample_weight=weight
    )
    expected = explain(model, X, y, metrics=(stand_in,), sample_weight=weight)
    assert trace.effect_metric == expected.metric_label
    everything = np.ones(len(y), bool)
    np.testing.assert_allclose(trace.importance_within(everything), expected.mean, atol=1e-5)
    assert not trace.importance_within(~everything).any()


def test_colours_show_the_damage_where_no_label_changes(explain):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 2))
    y = (X[:, 0] + rng.standard_normal(4000) > 2.4).astype(int)
    model = LogisticRegression(C=0.001).fit(X, y)
    assert not model.predict(X).any()
    _, trace = explain(model, X, y, traced=True)
    assert "wrong side" in trace.miss_rule
    assert (trace.counts[0, :, BROKEN] > 1.5 * trace.counts[0, :, FIXED]).all()


def test_under_auc_effects_are_misses_at_the_traces_margin(explain, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    model = LogisticRegression().fit(X, y)
    _, trace = explain(model, X, y, metrics=("roc_auc",), traced=True)
    flagged = model.decision_function(X) > trace.miss_margin
    missed = flagged != (y == model.classes_[1])
    np.testing.assert_array_equal(trace.baseline_miss, missed[trace.rows])
    rise = (trace.counts[..., BROKEN] - trace.counts[..., FIXED]).mean(axis=1) / len(y)
    assert trace.effect_metric == "share not missed"
    np.testing.assert_allclose(trace.effects.mean(axis=1), rise, atol=1e-6)


def test_a_small_output_can_break_beside_a_large_one(explain):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = (X + rng.normal(size=X.shape) / 10) * (1e5, 1)
    _, trace = explain(Ridge().fit(X, y), X, y, traced=True)
    assert (trace.counts[..., BROKEN] > 600).all()


def test_the_callers_warning_filters_outlive_a_model_that_loses_them(explain, numeric):
    def careless(X):
        warnings.resetwarnings()
        return X[:, 0]

    before = list(warnings.filters)
    explain(careless, numeric[0], numeric[1]["number"], traced=True)
    assert warnings.filters == before != []


def test_a_regression_miss_is_an_error_above_the_stated_threshold(explain, numeric):
    X, y = numeric[0], 1000 * numeric[1]["number"]
    model = Ridge().fit(X, y)
    _, trace = explain(model, X, y, traced=True)
    threshold = float(trace.miss_rule.removeprefix("error above ").replace(",", ""))
    errors = np.abs(model.predict(X) - y)[trace.rows]
    np.testing.assert_array_equal(trace.baseline_miss, errors > threshold)
    assert trace.baseline_miss.mean() == pytest.approx(0.1, abs=0.02)
