"""Simulates how often the interval of `permgl.select` covers the true difference in score.

Each trial selects on a new table. The two models whose scores it reports, with the kept columns and
with all, are then fitted again and scored on 20,000 fresh rows, which gives the truth. Flattery
is the mean of the reported score less the true one.

    python scripts/selection_coverage.py [TRIALS]
"""

import sys
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import permgl

ROWS = 600
COLUMNS = 20
FRESH_ROWS = 20_000
UNIT_ROWS = 5
SLOPES = 0.7 ** np.arange(COLUMNS)  # so that no set of columns is plainly the right one


def amounts(rng, rows):
    X = rng.normal(size=(rows, COLUMNS))
    return X, X @ SLOPES + rng.normal(size=rows)


def heavy_tails(rng, rows):
    X = rng.normal(size=(rows, COLUMNS))
    return X, X @ SLOPES + rng.standard_t(3, size=rows)


def labels(rng, rows):
    X = rng.normal(size=(rows, COLUMNS))
    return X, (X @ SLOPES + rng.logistic(size=rows) > 0).astype(int)


def noise(rng, rows):
    return rng.normal(size=(rows, COLUMNS)), rng.integers(2, size=rows)


def customers(rng, rows):
    """Return rows that come in runs, each of which shares most of its values and of its noise."""
    X, y = amounts(rng, rows // UNIT_ROWS)
    own_X, own_y = amounts(rng, rows)
    return X.repeat(UNIT_ROWS, axis=0) + 0.3 * own_X, y.repeat(UNIT_ROWS) + 0.3 * own_y


CASES = {
    "ridge, R²": (amounts, Ridge(), "r2"),
    "tree, R²": (amounts, DecisionTreeRegressor(max_depth=5, random_state=0), "r2"),
    "heavy tails, R²": (heavy_tails, Ridge(), "r2"),
    "units of 5 rows, R²": (customers, Ridge(), "r2"),
    "logistic, AUC": (labels, LogisticRegression(), "roc_auc"),
    "logistic, accuracy": (labels, LogisticRegression(), "accuracy"),
    "pure noise, AUC": (noise, LogisticRegression(), "roc_auc"),
}


def trial(draw, model, metric, seed):
    """Return whether the interval covers the truth, and the reported score less the true one."""
    rng = np.random.default_rng(seed)
    X, y = draw(rng, ROWS)
    unit = np.arange(ROWS) // UNIT_ROWS if draw is customers else None
    folds = list(KFold(5).split(X))
    found = permgl.select(model, X, y, cv=folds, metric=metric, unit=unit, time=None, n_jobs=1)
    train = folds[-1][0]
    fresh_X, fresh_y = draw(rng, FRESH_ROWS)

    def true_score(columns):
        fitted = clone(model).fit(X[train][:, columns], y[train])
        return get_scorer(metric)(fitted, fresh_X[:, columns], fresh_y)

    kept = true_score([int(name[1:]) for name in found.kept])
    low, high = found.interval
    covers = low <= kept - true_score(list(range(COLUMNS))) <= high
    # With every column kept, the difference is zero by definition and tests nothing.
    return covers if found.dropped else np.nan, found.score - kept


def main():
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    print(f"{'':22}{'trials':>7}{'covered':>9}{'flattery':>10}{'its error':>11}")
    for name, case in CASES.items():
        covers, flattery = np.array([trial(*case, seed) for seed in range(trials)], float).T
        counted = np.count_nonzero(~np.isnan(covers))
        error = flattery.std(ddof=1) / np.sqrt(trials)
        figures = f"{counted:7}{np.nanmean(covers):9.0%}{flattery.mean():+10.3f}{error:11.3f}"
        print(f"{name:22}{figures}", flush=True)


if __name__ == "__main__":
    main()
