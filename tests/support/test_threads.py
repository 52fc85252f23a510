"""Settings that runs on several threads must share."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from permgl.support.parallel.threads import evenly, models_on_threads, native_pools, single_blas


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_threads_have_the_callers_settings_of_scikit_learn(equals_sklearn, numeric):
    X, y = numeric[0], numeric[1]["number"]
    by_name = make_column_transformer(("passthrough", ["x0"]))
    model = StackingRegressor([("a", Ridge())], make_pipeline(StandardScaler(), by_name, Ridge()))
    with config_context(transform_output="pandas"):
        equals_sklearn(model.fit(X, y), X, y, n_jobs=2)


def test_runs_that_overlap_leave_the_warning_filters_as_they_were(explain, numeric):
    """The first run to start ends first, so neither may simply put back what it found."""
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def run(arrived, awaited):
        def careless(X):
            warnings.resetwarnings()
            arrived.set()
            assert awaited.wait(60)
            return X[:, 0]

        return explain(careless, numeric[0], numeric[1]["number"], repeats=1, n_jobs=1)

    run(first_in, first_in)  # libraries add filters as they are imported
    first_in.clear()
    before = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, first_in, second_in)
        assert first_in.wait(60)
        second = pool.submit(run, second_in, first_out)
        first.result()
        first_out.set()
        second.result()
    assert before[0] and (warnings.filters, warnings.showwarning) == before


@pytest.mark.parametrize("workers", [1, 2])
def test_folds_that_take_turns_leave_the_callers_openmp_threads(workers):
    openmp = native_pools().select(user_api="openmp")

    def limits(_=None):
        return {pool["num_threads"] for pool in openmp.info()}

    with single_blas, openmp.limit(limits=3):  # as if another run were under way
        folds = [models_on_threads(limits, range(2), workers) for _ in range(2)]
        assert list(zip(*folds, strict=True)) == [({1}, {1})] * 2
        assert limits() == {3}


def test_an_even_sample_does_not_fall_into_step_with_a_periodic_table():
    rows = evenly(120_000, 5000)
    assert np.array_equal(rows // 24, np.arange(5000))
    assert np.bincount(rows % 24).min() > 190
    assert np.array_equal(evenly(7, 10), np.arange(7))
