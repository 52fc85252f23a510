"""Time this checkout against another git revision, after checking that the answers are equal.

    python scripts/bench_revision.py a74f2ca                  every case of bench_engine.py
    python scripts/bench_revision.py HEAD forest linear       those whose names start with these

For each case both start a process of their own, and take turns, so that a machine whose speed
drifts slows both alike. Times are medians of warm calls at K = 10. `explain` is set against the
other revision's `explain`, and the drop-in against its drop-in.
"""

import argparse
import multiprocessing
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
K = 10
FEWEST_ROUNDS, SECONDS = 7, 4.0  # for each case and interface


@cache
def stored(path: Path) -> tuple[Any, ...]:
    return pickle.loads(path.read_bytes())


def use(source: str) -> None:
    sys.path.insert(0, source)
    warnings.simplefilter("ignore")


def timed(path: Path, explains: bool) -> tuple[float, np.ndarray]:
    """One call of the permgl that this process uses: its seconds and its drops."""
    import permgl

    model, X, y, scoring = stored(path)
    metric = scoring or ("accuracy" if hasattr(model, "classes_") else "r2")
    time.sleep(0.02)  # the other process's idle threads spin for a while
    started = time.perf_counter()
    if explains:
        drops = permgl.explain(model, X, y, metric=metric, repeats=K).drops
    else:
        drops = permgl.permutation_importance(
            model, X, y, scoring=scoring, n_repeats=K, random_state=0
        ).importances
    return time.perf_counter() - started, drops


def stop_joblib() -> None:
    """Its idle workers would keep this process from ending for five minutes."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()


def medians(sides: list[ProcessPoolExecutor], path: Path, explains: bool) -> np.ndarray:
    theirs, ours = (side.submit(timed, path, explains).result()[1] for side in sides)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
    times: list[list[float]] = []
    end = time.perf_counter() + SECONDS
    while len(times) < FEWEST_ROUNDS or time.perf_counter() < end:
        times.append([side.submit(timed, path, explains).result()[0] for side in sides])
    return np.median(times, axis=0)


def main() -> None:
    from bench_engine_cases import CASES

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("revision")
    parser.add_argument("names", nargs="*", help="beginnings of the names of the cases to run")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    spawn = multiprocessing.get_context("spawn")
    print(f"{'ms: then, now, and their ratio':<32}{'drop-in':<26}explain")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.revision], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        path = Path(folder, "case.pickle")
        for name in (name for name in CASES if name.startswith(tuple(arguments.names) or "")):
            case = CASES[name]()
            path.write_bytes(pickle.dumps((case.model, case.X, case.y, case.scoring)))
            with (
                ProcessPoolExecutor(1, spawn, use, (folder,)) as then,
                ProcessPoolExecutor(1, spawn, use, (str(ROOT),)) as now,
            ):
                pairs = [medians([then, now], path, explains) for explains in (False, True)]
                then.submit(stop_joblib)
                now.submit(stop_joblib)
            cells = (f"{1e3 * a:10.1f}{1e3 * b:10.1f}{b / a:6.2f}" for a, b in pairs)
            print(f"{name:<22}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
