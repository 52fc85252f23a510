"""Check that no job of over 50 ms is more than 1.15 times slower than in another git revision.

    python scripts/bench_revision.py HEAD                  every case of bench_engine.py
    python scripts/bench_revision.py HEAD forest linear    those whose names start with these
    python scripts/bench_revision.py HEAD --forms svc      the same among those of bench_forms.py

For each case both revisions start a process of their own and must give equal answers. They then
take turns, so that a machine whose speed drifts slows both alike. Times are medians of warm calls
at K = 10, of the drop-in and of `explain`. The exit status is 1 if any job is too slow.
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
FEWEST_ROUNDS = 5
SECONDS = 10.0  # for each case and interface; shorter runs vary by more than MOST_RATIO
SHORTEST = 0.05  # seconds; a quicker job is not judged
MOST_RATIO = 1.15


@cache
def stored(path: Path) -> tuple[Any, ...]:
    return pickle.loads(path.read_bytes())


def use(source: str) -> None:
    """Make this process import permgl from the folder `source`."""
    sys.path.insert(0, source)
    warnings.simplefilter("ignore")


def timed(path: Path, explains: bool) -> tuple[float, np.ndarray]:
    """Call this process's permgl on a stored case, and return the seconds and the drops."""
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
    """Stop joblib's idle workers, which would keep this process alive for five minutes."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()


def medians(sides: list[ProcessPoolExecutor], path: Path, explains: bool) -> np.ndarray:
    """Return each side's median seconds for a stored case, after checking that they agree."""
    theirs, ours = (side.submit(timed, path, explains).result()[1] for side in sides)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
    times: list[list[float]] = []
    end = time.perf_counter() + SECONDS
    while len(times) < FEWEST_ROUNDS or time.perf_counter() < end:
        times.append([side.submit(timed, path, explains).result()[0] for side in sides])
    return np.median(times, axis=0)


def compare(name: str, path: Path, other: str) -> list[str]:
    """Time a stored case here and in the folder `other`, and return the jobs that are too slow."""
    spawn = multiprocessing.get_context("spawn")
    too_slow = []
    with (
        ProcessPoolExecutor(1, spawn, use, (other,)) as old,
        ProcessPoolExecutor(1, spawn, use, (str(ROOT),)) as new,
    ):
        for interface in ("drop-in", "explain"):
            then, now = medians([old, new], path, explains=interface == "explain")
            job = f"{name}, {interface}"
            verdict = "ok"
            if now <= SHORTEST:
                verdict = "under 50 ms"
            elif now > MOST_RATIO * then:
                verdict = "TOO SLOW"
                too_slow.append(job)
            print(f"{job:<32}{1e3 * then:9.1f}{1e3 * now:9.1f}{now / then:7.2f}  {verdict}")
            sys.stdout.flush()
        old.submit(stop_joblib)
        new.submit(stop_joblib)
    return too_slow


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("revision")
    parser.add_argument("names", nargs="*", help="beginnings of the names of the cases to run")
    parser.add_argument("--forms", action="store_true", help="take the cases of bench_forms.py")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    # These are imported late, so that the processes above do not load this checkout's permgl.
    if arguments.forms:
        from bench_forms import FORMS as cases
    else:
        from bench_engine_cases import CASES as cases

    print(f"{'':<32}{'then, ms':>9}{'now, ms':>9}{'ratio':>7}")
    too_slow = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.revision], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        path = Path(folder, "case.pickle")
        for name, make in cases.items():
            if name.startswith(tuple(arguments.names) or ""):
                case = make()
                path.write_bytes(pickle.dumps((case.model, case.X, case.y, case.scoring)))
                too_slow += compare(name, path, folder)
    if too_slow:
        raise SystemExit(f"Over {MOST_RATIO} times slower: {'; '.join(too_slow)}")
    print(f"No job of over 50 ms is more than {MOST_RATIO} times slower.")


if __name__ == "__main__":
    main()
