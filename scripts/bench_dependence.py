"""Times what the search for dependent rows adds to a run on a table that has none.

    python scripts/bench_dependence.py [ROWS ...]      by default 1,000 and 1,000,000
    python scripts/bench_dependence.py wide            7,000 columns, and a sparse table

The search is timed by itself, as the difference between two runs would drown in their noise. It is
set against a whole run with the search off, whose answers must be the same.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import permgl
from permgl.data.align import align
from permgl.data.dependence import dependence_of
from permgl.sources import Given

# Runs the command, and reports how long the search took within it.
COMMAND = """
import sys, time, permgl.cli, permgl.io.default_problem as module
def timed(*arguments, search=module.dependence_of):
    start = time.perf_counter()
    found = search(*arguments)
    print(time.perf_counter() - start, file=open("seconds", "w"), flush=True)
    return found
module.dependence_of = timed
permgl.cli.main(sys.argv[1:])
"""


def tables(rows):
    """Return a target and three tables of 20 columns: floats, half counts, and mixed types."""
    rng = np.random.default_rng(0)
    floats = rng.normal(size=(rows, 20))
    counts = np.c_[floats[:, :10], rng.integers(0, 2 ** np.arange(1, 11), (rows, 10))]
    y = floats[:, :3].sum(axis=1) + counts[:, 15] / 20 + rng.normal(size=rows)
    mixed = pd.DataFrame(counts[:, 4:]).add_prefix("x")
    for levels in (3, 12, 40):
        mixed[f"text{levels}"] = pd.Series(rng.integers(0, levels, rows)).astype(str) + "a"
    mixed["date"] = pd.date_range("2020", periods=rows, freq="min")
    return {"floats": floats, "counts": counts, "mixed": mixed}, y


def seconds(function, times):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return median(once() for _ in range(times))


def report(name, search, run):
    print(
        f"{name:<52}{1000 * search:8.2f} ms of{1000 * run:9.1f} ms{search / run:7.1%}", flush=True
    )


def through_explain(name, model, X, y):
    if isinstance(X, pd.DataFrame) and "date" in X:
        levels = OneHotEncoder(sparse_output=False), ["text3", "text12", "text40"]
        encode = make_column_transformer(levels, ("drop", ["date"]), remainder="passthrough")
        model = make_pipeline(encode, model)
    model.fit(X[:20_000], y[:20_000])
    times = 21 if np.prod(X.shape) < 100_000 else 1
    found = [permgl.explain(model, X, y)]
    run = seconds(lambda: found.append(permgl.explain(model, X, y, unit=None, time=None)), times)
    np.testing.assert_array_equal(found[0].interval, found[-1].interval)
    source = Given(model, X, y)
    problem = align(source)
    report(name, seconds(lambda: dependence_of(problem, source), max(3, times)), run)


def through_the_command(name, X, y):
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_parquet(Path(folder, "t.parquet"))
        command = [sys.executable, "-c", COMMAND, "run", "t.parquet", "--target=y", "--format=json"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
        whole = time.perf_counter() - start
        search = float(Path(folder, "seconds").read_text())
    assert not any("intervals are built" in note for note in json.loads(done.stdout)["notes"])
    report(name, search, whole - search)


def tall(rows):
    found, y = tables(rows)
    for kind, X in found.items():
        for model in (Ridge(), HistGradientBoostingRegressor(random_state=0)):
            through_explain(f"{rows:,} rows, {kind}, {type(model).__name__}", model, X, y)
    through_the_command(f"{rows:,} rows, mixed, permgl run", found["mixed"], y)


def wide():
    rng = np.random.default_rng(0)
    counts = rng.poisson(20, (1000, 7000)).astype(float)
    for name, X in {
        "1,000 × 7,000, array": counts,
        "1,000 × 7,000, frame": pd.DataFrame(counts).add_prefix("x"),
        "20,000 × 2,000, sparse": sparse.random(20_000, 2000, 0.01, "csr", random_state=rng),
    }.items():
        y = np.asarray(X @ rng.normal(size=X.shape[1])) + rng.normal(size=X.shape[0])
        through_explain(f"{name}, Ridge", Ridge(), X, y)


if __name__ == "__main__":
    for size in sys.argv[1:] or ("1000", "1000000"):
        if size == "wide":
            wide()
        else:
            tall(int(size))
