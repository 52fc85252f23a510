"""Time permgl on very large tables: the whole answer, the cost of a row, and the peak of memory.

    python scripts/bench_large.py                 every case, in about four minutes
    python scripts/bench_large.py trees linear    only these cases

The table has 20 columns of the kinds that real ones have: skewed amounts, counts, flags and
correlated measurements. Every run has K = 10 and the default metrics, ROC AUC and accuracy, and is
made once, in a new process that reads the table from a Parquet file.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

K = 10
COLUMNS = 20
FITTED_ROWS = 100_000
SMALL_ROWS = 200_000
PEER_ROWS = 1_000_000
GIB = 2**30


def make_table(rows: int, seed: int) -> pd.DataFrame:
    """Return a table of 20 float64 features and a target `y`, of which about 30% is positive."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal(rows)
    signal = rng.logistic(size=rows) - 1.5
    columns = {}
    for j in range(COLUMNS):
        latent = rng.standard_normal(rows) + 0.3 * shared
        signal += np.tanh(latent) * (-1) ** j * 2 / (1 + j / 2)
        if j % 5 == 1:
            latent = np.exp(latent).round(2)
        elif j % 5 == 2:
            latent = np.exp(1 + latent / 2).round()
        elif j % 10 == 4:
            latent = (latent > 0.5).astype(float)
        columns[f"x{j}"] = latent
    signal += columns["x0"] * columns["x3"] / 2
    return pd.DataFrame({**columns, "y": (signal > 0).astype(int)})


def write_table(path: Path, rows: int) -> None:
    make_table(rows, seed=0).to_parquet(path)


@cache
def table_file(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.parquet"
    in_new_process(write_table, path, rows)
    return path


@cache
def model_file(folder: Path, kind: str) -> Path:
    """Fit a model with its library's default settings, save it, and return the file's path."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    models = {
        "trees": LGBMClassifier(verbose=-1),
        "linear": LogisticRegression(max_iter=1000),
        "boosting": HistGradientBoostingClassifier(early_stopping=False),
    }
    X = make_table(FITTED_ROWS, seed=1)
    y = X.pop("y")
    path = folder / f"{kind}.joblib"
    joblib.dump(models[kind].fit(X, y), path)
    return path


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gibibytes(usage: Any) -> float:
    return usage.ru_maxrss / (GIB if sys.platform == "darwin" else GIB / 1024)


def time_explain(model_path: Path, table_path: Path, **options: Any) -> tuple[float, Any]:
    """Return the seconds of one warm call of `explain`, and its drops."""
    import permgl

    model = joblib.load(model_path)
    X = pd.read_parquet(table_path)
    y = X.pop("y")
    permgl.explain(model, X[:SMALL_ROWS], y[:SMALL_ROWS], **options)
    started = time.perf_counter()
    result = permgl.explain(model, X, y, repeats=K, **options)
    return time.perf_counter() - started, result.drops


def cost_per_row(kind: str, folder: Path, rows: int) -> None:
    """Print what a row, feature and repeat costs in a small and in a large table."""
    costs = []
    for count in (SMALL_ROWS, rows):
        files = (model_file(folder, kind), table_file(folder, count))
        seconds, _ = in_new_process(time_explain, *files)
        costs.append(1e9 * seconds / (count * COLUMNS * K))
        print(f"{kind}, {count:,} rows: {seconds:.2f} s, {costs[-1]:.1f} ns a row and trial")
    print(f"{kind}: {costs[1] / costs[0]:.2f} times the cost per row (target 1.3)")


def whole_command(folder: Path, rows: int) -> None:
    """Print the time and the peak of memory of `permgl run` with LightGBM on the large table."""
    command = [sys.executable, "-m", "permgl", "run", str(table_file(folder, rows))]
    command += ["--target", "y", "--model", str(model_file(folder, "trees")), "--repeats", str(K)]
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit("permgl run failed")
    beyond = peak_gibibytes(usage) - 8 * rows * (COLUMNS + 1) / GIB
    print(f"permgl run, {rows:,} rows: {seconds:.1f} s (target 60)")
    print(f"Its peak of memory: the table plus {beyond:.2f} GiB (target 2)")


def time_scikit_learn(model_path: Path, table_path: Path) -> tuple[float, Any]:
    """Return scikit-learn's seconds at K = 10, extended from K = 1, and its one trial's drops."""
    from sklearn.inspection import permutation_importance
    from sklearn.metrics import get_scorer

    model = joblib.load(model_path)
    X = pd.read_parquet(table_path)
    y = X.pop("y")
    started = time.perf_counter()
    get_scorer("roc_auc")(model, X, y)
    baseline = time.perf_counter() - started
    started = time.perf_counter()
    found = permutation_importance(model, X, y, scoring="roc_auc", n_repeats=1, random_state=0)
    trial = time.perf_counter() - started - baseline
    return baseline + K * trial, found.importances


def against_scikit_learn(folder: Path, rows: int) -> None:
    """Print the speed-up of `explain` for histogram boosting under ROC AUC, at 1,000,000 rows."""
    files = (model_file(folder, "boosting"), table_file(folder, PEER_ROWS))
    ours, drops = in_new_process(partial(time_explain, metric="roc_auc"), *files)
    theirs, expected = in_new_process(time_scikit_learn, *files)
    np.testing.assert_allclose(drops[:, :1], expected, rtol=0, atol=1e-12)
    print(
        f"Boosting, ROC AUC, {PEER_ROWS:,} rows: explain {ours:.1f} s, scikit-learn {theirs:.0f} s "
        f"(one job, whose model uses every core; extended from K = 1), {theirs / ours:.0f}× "
        "(target 40)"
    )


CASES: dict[str, Callable[[Path, int], None]] = {
    "trees": partial(cost_per_row, "trees"),
    "linear": partial(cost_per_row, "linear"),
    "command": whole_command,
    "scikit-learn": against_scikit_learn,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the large table")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names or CASES:
            CASES[name](Path(folder), arguments.rows)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
