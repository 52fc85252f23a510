"""How often the 95% intervals cover under cross-validation, and for paired differences.

    python scripts/refit_coverage.py             every design, 300 samples each
    python scripts/refit_coverage.py ridge 1000  those whose names hold "ridge", 1,000 samples

Under cross-validation the truth is the mean importance, on new rows, of models that are fitted on
as many rows as a fold's model. For a difference it is the one on a very large sample.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import permgl

WEIGHTS = np.array([2.0, 1.0, 0.5, 0.0])

explain = partial(permgl.explain, n_jobs=1, unit=None, time=None)


def draw(rng: np.random.Generator, rows: int, model: Any, noise: float) -> tuple[Any, Any]:
    X = rng.normal(size=(rows, len(WEIGHTS)))
    y = X @ WEIGHTS + noise * rng.normal(size=rows)
    return X, (y > 0) * 1 if is_classifier(model) else y


def refits(model: Any, rows: int, noise: float, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The intervals, (samples, F, 2), and the truth, (F,)."""
    rng, intervals, truths = np.random.default_rng(0), [], []
    for seed in range(samples):
        X, y = draw(rng, rows, model, noise)
        intervals.append(explain(model, X, y, cv=5, seed=seed).interval)
        fitted = clone(model).fit(X[: rows * 4 // 5], y[: rows * 4 // 5])
        truths.append(explain(fitted, *draw(rng, 3000, model, noise), repeats=1).mean)
    return np.array(intervals), np.mean(truths, axis=0)


def paired(model: Any, rows: int, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The same for the difference between two models that were fitted on different rows."""
    rng = np.random.default_rng(0)
    models = [clone(model).fit(*draw(rng, 100, model, 1.5)) for _ in range(2)]

    def compared(rows: int, **options: Any) -> Any:
        X, y = draw(rng, rows, model, 1.5)
        frame = permgl.compare([explain(each, X, y, **options) for each in models]).to_frame()
        return frame[frame.name == "2"].sort_values("feature")

    intervals = [compared(rows, seed=seed)[["low", "high"]] for seed in range(samples)]
    return np.array(intervals), compared(1_000_000, repeats=1).difference.to_numpy()


FOREST = {"n_estimators": 25, "min_samples_leaf": 3}
DESIGNS: dict[str, Callable[[int], tuple[np.ndarray, np.ndarray]]] = {
    "ridge, 200 rows": partial(refits, Ridge(), 200, 1.5),
    "ridge, 1,000 rows": partial(refits, Ridge(), 1000, 1.5),
    "ridge, 400 noisy rows": partial(refits, Ridge(), 400, 4),
    "logistic, 400 rows": partial(refits, LogisticRegression(), 400, 1.5),
    "forest, 300 rows": partial(refits, RandomForestRegressor(**FOREST), 300, 1.5),
    "forest of classes, 300 rows": partial(refits, RandomForestClassifier(**FOREST), 300, 1.5),
    "paired R², 500 rows": partial(paired, Ridge(), 500),
    "paired AUC, 500 rows": partial(paired, LogisticRegression(), 500),
}


def main() -> None:
    part, samples = [*sys.argv[1:2], ""][0], int([*sys.argv[2:3], 300][0])
    print(f"{'':<30}{'shown':>6}{'cover':>7}   for the weights {WEIGHTS}")
    for name, simulate in DESIGNS.items():
        if part in name:
            np.random.seed(0)  # for the forests
            intervals, truth = simulate(samples)
            low, high = np.moveaxis(intervals, -1, 0)
            shown, covered = low == low, (low <= truth) & (truth <= high)
            each = " ".join(f"{share:.0%}" for share in covered.sum(axis=0) / shown.sum(axis=0))
            print(f"{name:<30}{shown.mean():6.0%}{covered[shown].mean():7.1%}   {each}", flush=True)


if __name__ == "__main__":
    main()
