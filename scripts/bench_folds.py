"""Times `cv=5` beside a scikit-learn loop of fits and `permutation_importance`, at 10,000 x 30.

    python scripts/bench_folds.py [r2] [accuracy]     regression, two classes, or by default both

The model is histogram boosting. Both sides fit the same models, but the loop shuffles within each
fold and permgl among all rows, so the answers must agree to the shuffles' noise. scikit-learn gets
the best of three ways to use the cores. Each way is timed once after a small warm-up; permgl's time
is a median of 3.
"""

import sys
import time
from functools import partial
from statistics import median

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

import permgl

ROWS = 10_000
COLUMNS = 30
CASES = {
    "r2": (HistGradientBoostingRegressor, KFold, partial(make_friedman1, noise=1.0)),
    "accuracy": (
        HistGradientBoostingClassifier,
        StratifiedKFold,
        partial(make_classification, n_informative=10),
    ),
}
WAYS = {"one job": (1, 1), "jobs over columns": (1, -1), "jobs over folds": (-1, 1)}


def one_fold(model, X, y, train, test, n_jobs):
    fitted = clone(model).fit(X[train], y[train])
    options = {"n_repeats": 10, "random_state": 0, "n_jobs": n_jobs}
    return permutation_importance(fitted, X[test], y[test], **options).importances


def loop(model, X, y, splitter, fold_jobs, column_jobs):
    splits = splitter(5, shuffle=True, random_state=0).split(X, y)
    tasks = (delayed(one_fold)(model, X, y, *split, column_jobs) for split in splits)
    return np.mean(Parallel(fold_jobs)(tasks), axis=0)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    answer = function(*arguments, **options)
    return time.perf_counter() - start, answer


def measure(metric):
    kind, splitter, make = CASES[metric]
    model = kind(random_state=0)
    X, y = make(ROWS, COLUMNS, random_state=0)
    first, result = timed(permgl.explain, model, X, y, cv=5, metric=metric)
    loop(kind(max_iter=1), X[:100, :2], y[:100], splitter, -1, 1)  # starts joblib's processes
    theirs = {}
    for way, jobs in WAYS.items():
        theirs[way], expected = timed(loop, model, X, y, splitter, *jobs)
        np.testing.assert_allclose(result.mean, expected.mean(axis=1), rtol=0.03, atol=0.003)
    ours = median(timed(permgl.explain, model, X, y, cv=5, metric=metric)[0] for _ in range(3))
    print(f"{kind.__name__}: " + ", ".join(f"{way} {s:.1f} s" for way, s in theirs.items()))
    print(f"  permgl {ours:.2f} s (first call {first:.2f} s): {min(theirs.values()) / ours:.1f}×")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        measure(name)
