import os
import socket
import sys
import threading
import types

import joblib
import numpy as np
import pytest

from permgl.support.errors import PermglError
from permgl.support.parallel import executor, processes


@pytest.fixture
def data():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    return X, X[:, 0] * X[:, 1]


def signing(folder):
    """A model that leaves a file named for each process that calls it."""

    def predict(X):
        (folder / str(os.getpid())).touch()
        return X[:, 0] * X[:, 1]

    return predict


def test_a_dask_cluster_gives_equal_numbers_and_may_lose_a_worker(explain, data, tmp_path):
    from distributed import LocalCluster

    sign, here, flag = signing(tmp_path), os.getpid(), tmp_path / "lose one"

    def fragile(X):
        if os.getpid() != here:
            try:
                flag.unlink()
                os._exit(1)
            except FileNotFoundError:
                pass
        return sign(X)

    expected = explain(sign, *data, n_jobs=1).drops
    arguments = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **arguments) as local,
        processes.connected(local.scheduler_address),
    ):
        np.testing.assert_array_equal(explain(fragile, *data).drops, expected)
        assert len({path.name for path in tmp_path.iterdir()} - {str(here)}) == 2
        flag.touch()
        np.testing.assert_array_equal(explain(fragile, *data).drops, expected)
        assert not flag.exists()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(processes, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(PermglError, match=address), processes.connected(address):
            pass


@pytest.mark.parametrize("backend", ["threading", "sequential"])
def test_a_chosen_backend_gives_equal_numbers(explain, data, tmp_path, backend):
    expected = explain(signing(tmp_path), *data).drops
    with joblib.parallel_config(backend=backend):
        np.testing.assert_array_equal(explain(signing(tmp_path), *data, n_jobs=2).drops, expected)


@pytest.fixture
def eager(monkeypatch):
    """Every call counts as slow enough for worker processes."""
    monkeypatch.setattr(executor, "_TASK_SECONDS", -np.inf)
    monkeypatch.setattr(executor, "_LEAST_SECONDS", -np.inf)


def test_a_users_model_is_spread_over_processes(explain, data, tmp_path, eager):
    found = explain(signing(tmp_path), *data, n_jobs=2).drops
    assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}
    np.testing.assert_array_equal(found, explain(signing(tmp_path), *data, n_jobs=1).drops)


def test_a_quick_model_stays_here_however_often_it_runs(explain, data, tmp_path):
    for _ in range(3):
        explain(signing(tmp_path), *data, n_jobs=2)
    assert {path.name for path in tmp_path.iterdir()} == {str(os.getpid())}


def test_code_that_keeps_a_state_gives_the_same_numbers_however_slow(explain, data, eager):
    def drops(n_jobs):
        rng = np.random.default_rng(0)
        calls = []

        def noisy(X):
            return X[:, 0] + rng.normal(size=len(X))

        def counting(model, X, y):
            calls.append(None)
            return len(calls)

        of_model = explain(noisy, *data, n_jobs=n_jobs).drops
        of_scorer = explain(lambda X: X[:, 0], *data, metric=(counting,), n_jobs=n_jobs).drops
        return of_model, of_scorer

    np.testing.assert_array_equal(drops(2), drops(1))


def test_inside_a_joblib_worker_a_users_model_stays_on_one_thread(explain, data):
    def in_a_worker():
        threads = set()

        def predict(X):
            threads.add(threading.get_ident())
            return X[:, 0]

        explain(predict, *data, n_jobs=2)
        return threads == {threading.get_ident()}

    assert all(joblib.Parallel(2, "threading")(joblib.delayed(in_a_worker)() for _ in range(2)))


def test_a_model_that_cannot_travel_stays_on_one_thread(explain, data, eager):
    lock, threads = threading.Lock(), set()

    def predict(X):
        with lock:
            threads.add(threading.get_ident())
        return X[:, 0]

    assert explain(predict, *data, n_jobs=2).mean[0] != 0
    assert threads == {threading.get_ident()}


def test_a_model_that_workers_cannot_import_runs_here(explain, data, eager, monkeypatch):
    module = types.ModuleType("only_in_this_process")
    exec("def predict(X): return X[:, 0]", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    found, expected = (explain(module.predict, *data, n_jobs=n).drops for n in (2, 1))
    np.testing.assert_array_equal(found, expected)
