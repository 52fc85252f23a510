"""Measures how often the 95% intervals cover under cross-validation, and for paired differences.

    python scripts/refit_coverage.py             every design, 150 samples each
    python scripts/refit_coverage.py ridge 1000  those whose names hold "ridge", 1,000 samples

Every sample counts, and a missing interval is a miss. Under cross-validation the truth is the mean
importance, on new rows, of models that are fitted on as many rows as a fold's model. For a
difference it is the one on a very large sample.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import permgl

WEIGHTS = np.array([2.0, 1.0, 0.5, 0.0])
BURN_IN = 200  # steps after which an autoregression has forgotten its start

explain = partial(permgl.explain, n_jobs=1, unit=None, time=None)


class Simulation(NamedTuple):
    """The intervals of F features in each sample, and the values that they should hold."""

    intervals: np.ndarray  # (samples, F, 2)
    truth: np.ndarray  # (F,)


def draw(
    rng: np.random.Generator, rows: int, model: Any, noise: float, memory: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw X and y. The features and the noise have the autocorrelation `memory`."""
    shocks = rng.normal(size=(BURN_IN + rows, len(WEIGHTS) + 1)) * np.sqrt(1 - memory**2)
    values = lfilter([1], [1, -memory], shocks, axis=0)[BURN_IN:]
    X = values[:, 1:]
    y = X @ WEIGHTS + noise * values[:, 0]
    if is_classifier(model):
        return X, (y > 0).astype(int)
    return X, y


def refits(model: Any, rows: int, noise: float, samples: int, memory: float = 0.0) -> Simulation:
    """Cross-validate a model on each of some samples, as a series if they have a `memory`."""
    rng = np.random.default_rng(0)
    time = np.arange(rows) if memory else None
    fitted_rows = rows * 4 // 5
    intervals = []
    truths = []
    for seed in range(samples):
        X, y = draw(rng, rows, model, noise, memory)
        intervals.append(explain(model, X, y, cv=5, seed=seed, time=time).interval)
        fitted = clone(model).fit(X[:fitted_rows], y[:fitted_rows])
        truths.append(explain(fitted, *draw(rng, 3000, model, noise), repeats=1).mean)
    return Simulation(np.array(intervals), np.mean(truths, axis=0))


def paired(model: Any, rows: int, samples: int) -> Simulation:
    """Compare two models, which were fitted on different rows, on each of some samples."""
    rng = np.random.default_rng(0)
    models = [clone(model).fit(*draw(rng, 100, model, 1.5)) for _ in range(2)]

    def compared(rows: int, **options: Any) -> Any:
        X, y = draw(rng, rows, model, 1.5)
        frame = permgl.compare([explain(each, X, y, **options) for each in models]).to_frame()
        return frame[frame.name == "2"].sort_values("feature")

    intervals = [compared(rows, seed=seed)[["low", "high"]] for seed in range(samples)]
    return Simulation(np.array(intervals), compared(1_000_000, repeats=1).difference.to_numpy())


FOREST = {"n_estimators": 15, "min_samples_leaf": 3}
DESIGNS: dict[str, Callable[[int], Simulation]] = {
    "ridge, 200 rows": partial(refits, Ridge(), 200, 1.5),
    "ridge, 1,000 rows": partial(refits, Ridge(), 1000, 1.5),
    "ridge, 400 noisy rows": partial(refits, Ridge(), 400, 4),
    "ridge, series of 500 rows, memory 0.7": partial(refits, Ridge(), 500, 1.5, memory=0.7),
    "ridge, series of 2,000 rows, memory 0.9": partial(refits, Ridge(), 2000, 1.5, memory=0.9),
    "logistic, 400 rows": partial(refits, LogisticRegression(), 400, 1.5),
    "forest, 300 rows": partial(refits, RandomForestRegressor(**FOREST), 300, 1.5),
    "forest of classes, 300 rows": partial(refits, RandomForestClassifier(**FOREST), 300, 1.5),
    "paired R², 500 rows": partial(paired, Ridge(), 500),
    "paired AUC, 500 rows": partial(paired, LogisticRegression(), 500),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="")
    parser.add_argument("samples", nargs="?", type=int, default=150)
    arguments = parser.parse_args()
    print(f"{'':<40}{'all':>7}   for the weights {WEIGHTS}")
    for name, simulate in DESIGNS.items():
        if arguments.part in name:
            np.random.seed(0)  # for the forests
            intervals, truth = simulate(arguments.samples)
            covered = (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])
            each = " ".join(f"{share:.0%}" for share in covered.mean(axis=0))
            print(f"{name:<40}{covered.mean():7.1%}   {each}", flush=True)


if __name__ == "__main__":
    main()
