"""What intervals allow for in a series or a panel."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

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
