"""Measures how often the 95% intervals cover the true importance when rows depend on each other.

    python scripts/dependent_coverage.py              every design, 300 samples each
    python scripts/dependent_coverage.py series 1000  those whose names hold "series", 1,000 samples

Every sample counts, and a missing interval is a miss. Each is run with no option, so a dependence
that is not found counts against the coverage too. The model is the true rule y = a + b, whose
squared error rises by 2 when either feature is shuffled.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import permgl

TRUTH = 2.0
BURN_IN = 1000  # steps after which an autoregression has forgotten its start

Draw = Callable[[np.random.Generator], pd.DataFrame]


def drifting(rng: np.random.Generator, steps: int, memory: float) -> np.ndarray:
    """Draw a series of variance 1, with the correlation `memory` between one step and the next."""
    shocks = rng.normal(size=steps + BURN_IN) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks)[BURN_IN:]


def clustered(rng: np.random.Generator, units: int, each: int, equal: bool = True) -> pd.DataFrame:
    """Draw customers, to whom `a` and half of the noise belong."""
    sizes = each if equal else rng.geometric(1 / each, units)
    unit = np.repeat(np.arange(units), sizes)
    a, own = rng.normal(size=(2, units))[:, unit]
    b, noise = rng.normal(size=(2, len(unit)))
    return pd.DataFrame({"a": a, "b": b, "customer": unit, "y": a + b + 0.7 * (own + noise)})


def series(rng: np.random.Generator, rows: int, memory: float) -> pd.DataFrame:
    """Draw a series in which `a` and the noise drift."""
    a = drifting(rng, rows, memory)
    b = rng.normal(size=rows)
    date = pd.date_range("2000", periods=rows, freq="h")
    return pd.DataFrame({"a": a, "b": b, "date": date, "y": a + b + drifting(rng, rows, memory)})


def panel(rng: np.random.Generator, stores: int, days: int) -> pd.DataFrame:
    """Draw stores by day. All share `a` and a third of the noise, which drift."""
    store, day = np.divmod(np.arange(stores * days), days)
    a = drifting(rng, days, 0.5)[day]
    b, noise = rng.normal(size=(2, len(day)))
    noise += drifting(rng, days, 0.5)[day] + rng.normal(size=stores)[store]
    date = pd.date_range("2000", periods=days)[day]
    return pd.DataFrame({"a": a, "b": b, "store": store, "date": date, "y": a + b + noise})


def copied(rng: np.random.Generator, rows: int, times: int) -> pd.DataFrame:
    """Draw independent rows, and repeat each of them."""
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
    "panel, 20 units on 150 days": partial(panel, stores=20, days=150),
    "copied, 300 rows 3 times": partial(copied, rows=300, times=3),
}


def coverage(draw: Draw, samples: int, **options: Any) -> np.ndarray:
    """Return, for `a` and for `b`, the share of samples whose interval holds the truth."""
    rng = np.random.default_rng(0)
    options |= {"metric": "neg_mean_squared_error", "n_jobs": 1}
    covered = []
    for seed in range(samples):
        X = draw(rng)
        y = X.pop("y")
        result = permgl.explain(lambda X: X.a + X.b, X, y, seed=seed, **options)
        low, high = result.interval[:2].T
        covered.append((low <= TRUTH) & (high >= TRUTH))
    return np.mean(covered, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="")
    parser.add_argument("samples", nargs="?", type=int, default=300)
    arguments = parser.parse_args()
    print(f"{'':<34}{'a':>7}{'b':>7}{'a, search off':>15}")
    for name, draw in DESIGNS.items():
        if arguments.part in name:
            a, b = coverage(draw, arguments.samples)
            # The gap is so wide that a quarter of the samples shows it.
            off, _ = coverage(draw, arguments.samples // 4, unit=None, time=None)
            print(f"{name:<34}{a:7.1%}{b:7.1%}{off:15.0%}", flush=True)


if __name__ == "__main__":
    main()
