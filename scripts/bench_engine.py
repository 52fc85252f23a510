"""Time permgl beside scikit-learn and YDF, after checking that the answers are equal.

    python scripts/bench_engine.py                  every case, in about seven minutes
    python scripts/bench_engine.py forest linear    the cases whose names start with these
    python scripts/bench_engine.py --list

Times are warm and include the whole call, at K = 10. scikit-learn gets the better of 1 and 2 jobs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bench_engine_cases import CASES, Case, boosting_data, linear_data, ydf_analysis
from sklearn.inspection import permutation_importance as theirs

import permgl
from permgl import permutation_importance as ours
from permgl.engine.run import run
from permgl.loading import load
from permgl.options import Options
from permgl.sources import Demo
from permgl.tables import Table

K = 10
REPEAT_BELOW = 0.7  # seconds; a slower peer is timed once


def timed(work: Callable[[], Any], seconds: float, most: int = 7) -> tuple[float, int, Any]:
    """Repeat some work for `seconds`, and return its best time, the count and the answer."""
    times: list[float] = []
    while not times or (sum(times) + min(times) < seconds and len(times) < most):
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
    return min(times), len(times), answer


def warm(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the best time of some work after one untimed run, and its answer."""
    work()
    seconds, _, answer = timed(work, 1.0, most=25)
    return seconds, answer


def span(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def peer_time(name: str, case: Case, cache: Path | None) -> tuple[float, str, np.ndarray]:
    """Return scikit-learn's time for a case, a remark on how it was taken, and its importances."""
    stored = json.loads(cache.read_text()) if cache and cache.exists() else {}
    if name not in stored:
        call = partial(theirs, case.model, case.X, case.y, scoring=case.scoring, random_state=0)
        # Start its worker processes, and have them import the model's library.
        few = Table.of(case.X).take(np.arange(min(200, len(case.y))))
        theirs(case.model, few.X, case.y[: few.rows], n_repeats=1, n_jobs=2, scoring=case.scoring)
        repeats = case.peer_repeats
        runs = {}
        for jobs in (1, 2):
            runs[jobs] = timed(partial(call, n_repeats=repeats, n_jobs=jobs), 2 * REPEAT_BELOW)
        best_jobs = min(runs, key=lambda jobs: runs[jobs][0])
        seconds, count, answer = runs[best_jobs]
        remark = "single run" if count == 1 else ""
        if repeats < K:
            # Its time is the baseline's plus the same for every trial.
            once = timed(partial(call, n_repeats=1, n_jobs=best_jobs), 0)[0]
            seconds += (seconds - once) * (K - repeats) / (repeats - 1)
            remark = f"single runs at K = 1 and {repeats}, extended to {K}"
        stored[name] = seconds, remark, answer.importances.tolist()
        if cache:
            cache.write_text(json.dumps(stored))
    seconds, remark, importances = stored[name]
    return seconds, remark, np.array(importances)


def compare(name: str, case: Case, cache: Path | None) -> list[float]:
    """Print a case's line, and return the speed-ups of the drop-in and of `explain`."""
    peer, remark, expected = peer_time(name, case, cache)
    given = case.model, case.X, case.y
    metric = case.scoring or ("accuracy" if hasattr(case.model, "classes_") else "r2")
    works = (
        partial(ours, *given, scoring=case.scoring, random_state=0, n_repeats=K),
        partial(permgl.explain, *given, metric=metric, repeats=K),
    )
    first, _, bunch = timed(works[0], 0)
    second, _, result = timed(works[1], 0)
    tolerance = 0 if metric == "accuracy" else case.rounding
    for drops in (bunch.importances, result.drops):
        np.testing.assert_allclose(drops[:, : expected.shape[1]], expected, rtol=0, atol=tolerance)
    times = []
    for work, seconds in zip(works, (first, second), strict=True):
        if seconds < 12 * REPEAT_BELOW:
            seconds = min(seconds, timed(work, 0.8, most=25)[0])
        times.append(seconds)
    cells = " ".join(f"{span(seconds):>9} {peer / seconds:6.1f}×" for seconds in times)
    print(
        f"{name:<26}{span(peer):>9} {cells} {case.target:>5g}×  {result.evaluator}  {remark}",
        flush=True,
    )
    return [peer / seconds for seconds in times]


def against_ydf() -> None:
    """Print the drop-in's time for boosting beside YDF's analysis of a model of the same size."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    X_fit, y_fit, X, y = boosting_data()
    model = HistGradientBoostingClassifier(random_state=0).fit(X_fit, y_fit)
    seconds, _ = warm(partial(ours, model, X, y, n_repeats=K, random_state=0))
    peer, count, _ = timed(ydf_analysis(X_fit, y_fit, X, y, K), 4.0)
    print(
        f"YDF on its own model of 100 trees with 31 leaves: {span(peer)} (best of {count}); "
        f"permgl {span(seconds)}, {peer / seconds:.1f}×, target 10×"
    )


def in_new_process(code: str) -> str:
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout


def tiny_job() -> None:
    """Print the time from the import to the answer, in a process that has just fitted the model."""
    for model in (
        "linear_model.LogisticRegression(max_iter=999)",
        "ensemble.RandomForestClassifier()",
    ):
        seconds = []
        for module in ("sklearn.inspection", "permgl"):
            code = (
                f"import time, sklearn.datasets, sklearn.{model.partition('.')[0]}\n"
                "X, y = sklearn.datasets.load_iris(return_X_y=True)\n"
                f"model = sklearn.{model}.fit(X, y)\n"
                "started = time.perf_counter()\n"
                f"from {module} import permutation_importance\n"
                "permutation_importance(model, X, y, n_repeats=10, random_state=0)\n"
                "print(time.perf_counter() - started)"
            )
            seconds.append(min(float(in_new_process(code)) for _ in range(2)))
        print(
            f"New process, iris, {model.split('.')[1].partition('(')[0]}: scikit-learn "
            f"{span(seconds[0])}, permgl {span(seconds[1])}, {seconds[0] / seconds[1]:.1f}×"
        )


def memory() -> None:
    """Print the peak of working memory for a tall and for a wide table."""
    from sklearn.linear_model import Ridge
    from sklearn.neighbors import NearestCentroid

    for rows, columns in ((1_000_000, 50), (1_400, 7_000)):
        X, y, _ = linear_data(rows, columns)
        jobs = [(Ridge().fit(X[:1000], y[:1000]), None, K)]
        # The generic path holds the same batches however many features are left to do.
        jobs += [(NearestCentroid().fit(X[:1000], y[:1000]), {"a": [0], "b": range(1, columns)}, 2)]
        for model, groups, repeats in jobs:
            tracemalloc.start()
            result = permgl.explain(model, X, y, repeats=repeats, groups=groups)
            peak = tracemalloc.get_traced_memory()[1] - 4 * rows * repeats
            tracemalloc.stop()
            print(
                f"Memory beyond the input and shuffles, {rows:,} × {columns:,}, "
                f"{result.evaluator}: {peak / 1e6:.0f} MB"
            )


def ten_million() -> None:
    """Print the time and the peak of memory of the demo at 10,000,000 rows, with its playback."""
    start = (
        "import resource, time\n"
        "from permgl.loading import load\n"
        "from permgl.sources import Demo\n"
        "problem = load(Demo(rows=10_000_000))\n"
        "started = time.perf_counter()\n"
    )
    report = (
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,"
        " *drops.ravel())"
    )
    mine = (
        "from permgl.engine.run import Options, run\n"
        "drops = run(problem, Options(repeats=5), playback=True).drops\n"
    )
    peer = (
        "from sklearn.inspection import permutation_importance\n"
        "drops = permutation_importance(problem.model.model, problem.table.X, problem.y,"
        " n_repeats=5, random_state=0, n_jobs=2).importances\n"
    )
    seconds, peak, *drops = map(float, in_new_process(start + mine + report).split())
    peer_seconds, _, *expected = map(float, in_new_process(start + peer + report).split())
    np.testing.assert_array_equal(drops, expected)
    gibibytes = peak / (2**30 if sys.platform == "darwin" else 2**20)
    print(
        f"10,000,000-row demo, K = 5, new process, single runs: {span(seconds)} with playback and "
        f"a peak of {gibibytes:.2f} GiB; scikit-learn's scores (2 jobs) {span(peer_seconds)}, "
        f"{peer_seconds / seconds:.1f}×"
    )


def options() -> None:
    """Print what each option of `explain` costs on the twin preset."""
    variants: dict[str, dict[str, Any]] = {
        "plain, with intervals": {},
        "a named group": {"groups": {"twins": ["x1", "x2"]}},
        "automatic groups": {"groups": "auto"},
        "conditional": {"conditional": True},
        "ratio": {"ratio": True},
        "by class": {"by": ("label",)},
        "by a column": {"by": ("x3",)},
        "worst rows": {"worst_rows": 10},
    }
    problems = [load(Demo(preset="twin", rows=rows)) for rows in (1_000, 1_000_000)]
    print(f"{'Twin preset':<24}{'1,000 rows':>12}{'1,000,000':>12}")
    for name, chosen in variants.items():
        times = [timed(partial(run, each, Options(**chosen)), 1.0)[0] for each in problems]
        print(f"{name:<24}" + "".join(f"{span(seconds):>12}" for seconds in times))


EXTRAS = {
    "ydf": against_ydf,
    "new-process": tiny_job,
    "memory": memory,
    "ten-million": ten_million,
    "options": options,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="beginnings of the names of the cases to run")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--cache", type=Path, help="a file that keeps scikit-learn's times")
    arguments = parser.parse_args()
    names = [n for n in (*CASES, *EXTRAS) if n.startswith(tuple(arguments.names) or "")]
    if arguments.list or not names:
        print("\n".join([*CASES, *EXTRAS]))
        return
    warnings.simplefilter("ignore")
    print(
        f"{os.cpu_count()} cores, K = {K}. `explain` also keeps predictions, and computes "
        "intervals and warnings."
    )
    if names[0] in CASES:
        print(f"{'':<23}scikit-learn {'drop-in':>17} {'explain':>17} target  evaluator")
    for name in names:
        if name in CASES:
            compare(name, CASES[name](), arguments.cache)
        else:
            EXTRAS[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
