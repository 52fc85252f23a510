"""What intervals allow for in a series or a panel."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression

import permgl
from permgl import loading
from permgl.engine.run import run
from permgl.options import Options
from permgl.sources import Given


def allowances(X, y, **options):
    problem = loading.load(Given(lambda X: X.sum(axis=1, numeric_only=True), X, y, **options))
    return dict(zip(X.columns, run(problem, Options()).study.allowances, strict=True))


def series(rng):
    day = np.arange(1000)
    X = pd.DataFrame({"trend": day / 300, "quick": rng.normal(size=1000)})
    return X.assign(weekly=np.sin(day), era=np.where(day < 500, "early", "late"))


def test_a_slow_column_beside_drifting_errors_is_marked():
    rng = np.random.default_rng(0)
    X = series(rng)
    y = X.quick + X.weekly + rng.normal(size=1000).cumsum() / 5
    found = allowances(X, y, time="rows")
    assert [name for name in found if found[name].slow] == ["trend", "era"]
    assert found["trend"].variance > 3 and found["quick"].variance < 1.1
    assert not any(each.slow for each in allowances(X, y, time=None).values())


def test_a_slow_column_that_leaves_no_drift_can_be_judged():
    rng = np.random.default_rng(0)
    X = series(rng)
    found = allowances(X, X.trend + X.quick + X.weekly + rng.normal(size=1000), time="rows")
    assert not any(each.slow for each in found.values())


def test_a_column_that_a_panel_shares_gets_the_variance_of_its_times():
    rng = np.random.default_rng(0)
    store, week = np.divmod(np.arange(3000), 100)
    fuel, shock = lfilter([1], [1, -0.3], rng.normal(size=(2, 100)))[:, week]
    X = pd.DataFrame({"fuel": fuel, "promo": rng.normal(size=3000)})
    found = allowances(X, X.fuel + X.promo + shock, unit=store, time=week)
    assert found["fuel"].variance > 5 > found["promo"].variance


@pytest.mark.parametrize("ratio", [False, True])
def test_under_cv_a_later_metric_has_the_intervals_that_it_has_up_front(ratio, reopened):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    y = X.a + rng.normal(size=300) > 1
    options = {"cv": 3, "repeats": 3}
    metric = "neg_log_loss"
    first = permgl.explain(LogisticRegression(), X, y, metric=metric, ratio=ratio, **options)
    second = permgl.explain(LogisticRegression(), X, y, metric=["roc_auc", metric], **options)
    later = reopened(permgl.explain(LogisticRegression(), X, y, **options))
    for result in (second, later):
        result = result.rescore(metric, ratio=ratio)
        assert_allclose(result.interval, first.interval)
        if not ratio:
            assert_allclose(result.by("c").low, first.by("c").low)
            assert_allclose(result.within(X.c > 0).interval, first.within(X.c > 0).interval)


def test_saving_changes_no_interval_where_a_sample_lacks_some_units(monkeypatch, reopened):
    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 6000)
    X = np.random.default_rng(0).standard_t(3, size=(1200, 2))
    y = X.sum(axis=1)
    result = permgl.explain(lambda X: X.sum(axis=1), X, y, unit=np.arange(1200) // 2, repeats=3)
    metric = "neg_mean_squared_error"
    assert_allclose(reopened(result)[metric].interval, result[metric].interval)
