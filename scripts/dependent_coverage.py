"""How often the 95% intervals cover the true importance when rows depend on each other.

    python scripts/dependent_coverage.py              every design, 400 samples each
    python scripts/dependent_coverage.py series 1000  those whose names hold "series", 1,000 samples

Each sample is run with no option, so a dependence that is missed counts against the coverage, and
again with the search turned off. The model is the true rule y = a + b, whose squared error rises by
2 when either feature is shuffled.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import permgl

TRUTH = 2.0

Draw = Callable[[np.random.Generator], pd.DataFrame]


def clustered(rng: np.random.Generator, units: int, each: int, equal: bool = True) -> pd.DataFrame:
    """`a` and half of the noise belong to the customer."""
    unit = np.repeat(np.arange(units), each if equal else rng.geometric(1 / each, units))
    a, own = rng.normal(size=(2, units))[:, unit]
    b, noise = rng.normal(size=(2, len(unit)))
    return pd.DataFrame({"a": a, "b": b, "customer": unit, "y": a + b + 0.7 * (own + noise)})


def series(rng: np.random.Generator, rows: int, memory: float) -> pd.DataFrame:
    """`a` and the noise are autoregressive, with that correlation between one day and the next."""
    shocks = rng.normal(size=(2, rows + 1000)) * np.sqrt(1 - memory**2)
    (a, noise), b = lfilter([1], [1, -memory], shocks)[:, -rows:], rng.normal(size=rows)
    date = pd.date_range("2000", periods=rows, freq="h")
    return pd.DataFrame({"a": a, "b": b, "date": date, "y": a + b + noise})


def copied(rng: np.random.Generator, rows: int, times: int) -> pd.DataFrame:
    a, b, noise = np.tile(rng.normal(size=(3, rows)), times)
    return pd.DataFrame({"a": a, "b": b, "y": a + b + noise})


DESIGNS: dict[str, Draw] = {
    "clustered, 15 units of 40 rows": partial(clustered, units=15, each=40),
    "clustered, 40 units of 25 rows": partial(clustered, units=40, each=25),
    "clustered, 300 units of 5 rows": partial(clustered, units=300, each=5),
    "clustered, 100 unequal units": partial(clustered, units=100, each=10, equal=False),
    "series, 300 rows, memory 0.7": partial(series, rows=300, memory=0.7),
    "series, 1,000 rows, memory 0.9": partial(series, rows=1000, memory=0.9),
    "series, 5,000 rows, memory 0.9": partial(series, rows=5000, memory=0.9),
    "series, 5,000 rows, memory 0.98": partial(series, rows=5000, memory=0.98),
    "copied, 300 rows 3 times": partial(copied, rows=300, times=3),
}


def simulate(draw: Draw, samples: int, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """For `a` and `b`: the share of intervals that are shown, and their coverage."""
    rng, intervals = np.random.default_rng(0), []
    for seed in range(samples):
        X = draw(rng)
        y, chosen = X.pop("y"), {"metric": "neg_mean_squared_error", "seed": seed, "n_jobs": 1}
        intervals.append(permgl.explain(lambda X: X.a + X.b, X, y, **chosen, **options).interval)
    low, high = np.array(intervals)[:, :2].T
    shown = (low == low).mean(axis=1)
    return shown, ((low <= TRUTH) & (high >= TRUTH)).mean(axis=1) / shown


def main() -> None:
    part, samples = [*sys.argv[1:2], ""][0], int([*sys.argv[2:3], 400][0])
    print(f"{'':<34}{'shown':>6}{'cover a':>9}{'cover b':>9}{'a, search off':>15}")
    for name, draw in DESIGNS.items():
        if part in name:
            shown, (a, b) = simulate(draw, samples)
            off = simulate(draw, samples, unit=None, time=None)[1][0]
            print(f"{name:<34}{shown.min():6.0%}{a:9.1%}{b:9.1%}{off:15.1%}", flush=True)


if __name__ == "__main__":
    main()
