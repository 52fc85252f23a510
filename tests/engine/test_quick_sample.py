import numpy as np
import pytest

from permgl.engine import quick_sample
from permgl.loading import load
from permgl.options import Options
from permgl.sources import Given


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(quick_sample, "perf_counter", lambda: now[0])
    monkeypatch.setattr("permgl.support.progress.monotonic", lambda: now[0])
    return now


def problem(rows, clock, seconds_per_row):
    def model(X):
        clock[0] += seconds_per_row * len(X)
        return X[:, 0]

    X = np.random.default_rng(0).normal(size=(rows, 10))
    return load(Given(model, X, X[:, 0], unit=None, time=None))


@pytest.mark.parametrize(
    ("rows", "seconds_per_row", "options", "wanted"),
    [
        (5000, 1e-6, {}, None),
        (5000, 2e-5, {}, 500),
        (5000, 1.0, {}, 100),
        (300, 1.0, {}, None),
        (100_000, 0, {"repeats": 100}, 20_000),
        (100_000, 0, {"repeats": 100, "max_rows": 1000}, None),
    ],
)
def test_only_a_long_run_starts_from_a_sample(clock, rows, seconds_per_row, options, wanted):
    found = quick_sample.quick_rows(problem(rows, clock, seconds_per_row), Options(**options))
    assert found == wanted


@pytest.mark.parametrize(("pace", "advised"), [(1.5, False), (5.0, True)])
def test_a_long_run_says_early_what_max_rows_would_save(clock, pace, advised):
    stages = []
    report = quick_sample.advising(
        lambda stage, done: stages.append(stage), problem(50_000, clock, 0), Options()
    )
    for done in (0.1, 0.2, 0.3):
        clock[0] += pace
        report("Scoring shuffles", done)
    assert ("max_rows=1000 or --max-rows 1000 would take 1 s" in stages[1]) == advised
    assert stages[2] == stages[1]
