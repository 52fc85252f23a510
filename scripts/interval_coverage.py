"""How often the 95% intervals that are shown cover the true importance, in seeded simulations.

    python scripts/interval_coverage.py             every design, 400 samples each
    python scripts/interval_coverage.py tails 1000  those whose names hold "tails", 1,000 samples

A design's truth is the importance on one very large sample.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

import permgl

WEIGHTS = np.array([2.0, 1.0, 0.4])
LARGE = 2_000_000


@dataclass(frozen=True)
class Design:
    model: Any
    draw: Callable[[np.random.Generator, int], dict[str, Any]]  # the arguments of `explain`
    rows: int
    options: dict[str, Any] = field(default_factory=dict)
    truth: Any = None  # by feature, if it is known in closed form


def linear(X: Any) -> Any:
    return X @ WEIGHTS


def chance(X: Any) -> Any:
    return expit(X @ WEIGHTS - 1)


def rare(X: Any) -> Any:
    return expit(X @ WEIGHTS - 4.5)


def premium(X: Any) -> Any:
    return np.exp(X @ WEIGHTS / 4)


def amounts(sigma: float = 0, weighted: bool = False) -> Callable[..., dict[str, Any]]:
    """Normal features, or log-normal ones with that sigma."""

    def draw(rng: np.random.Generator, rows: int) -> dict[str, Any]:
        X = rng.normal(size=(rows, 3))
        X = np.exp(sigma * X) if sigma else X
        weight = rng.exponential(size=rows) if weighted else None
        return {"X": X, "y": linear(X) + rng.normal(size=rows), "sample_weight": weight}

    return draw


def labels(model: Callable[..., Any], weighted: bool = False) -> Callable[..., dict[str, Any]]:
    def draw(rng: np.random.Generator, rows: int) -> dict[str, Any]:
        X, weight = rng.normal(size=(rows, 3)), rng.exponential(size=rows) if weighted else None
        return {"X": X, "y": (rng.random(rows) < model(X)) * 1, "sample_weight": weight}

    return draw


def claims(rng: np.random.Generator, rows: int) -> dict[str, Any]:
    """Nine policies in ten cost nothing, and the rest are log-normal."""
    X = rng.normal(size=(rows, 3))
    cost = (rng.random(rows) < 0.1) * rng.lognormal(-0.5, 1, rows) * 10
    return {"X": X, "y": premium(X) * cost}


def strobl(rng: np.random.Generator, rows: int) -> dict[str, Any]:
    covariance = np.eye(12)
    covariance[:4, :4] = 0.9 + 0.1 * np.eye(4)
    X = rng.multivariate_normal(np.zeros(12), covariance, rows)
    return {"X": X, "y": strobl_model(X) + rng.normal(size=rows) / 2}


def strobl_model(X: Any) -> Any:
    return X[:, :3] @ [5, 5, 2]


def designs() -> dict[str, Design]:
    mse, found = "neg_mean_squared_error", {}
    of_amounts = ["r2", mse, "neg_mean_absolute_error", "neg_root_mean_squared_error"]
    of_labels = ["roc_auc", "accuracy", "f1", "neg_log_loss", "average_precision"]
    of_labels += ["balanced_accuracy", "matthews_corrcoef"]
    for rows, repeats, weighted in product((150, 1500), (1, 10), (False, True)):
        name = f"{rows} rows, K={repeats}{', weighted' * weighted}"
        options = {"repeats": repeats, "metric": of_amounts}
        found[f"amounts, {name}"] = Design(linear, amounts(0, weighted), rows, options)
        options = {"repeats": repeats, "metric": of_labels}
        found[f"labels, {name}"] = Design(chance, labels(chance, weighted), rows, options)
    found["amounts, ratios"] = Design(linear, amounts(), 500, {"metric": of_amounts, "ratio": True})
    for rows in (300, 3000):
        found[f"labels, rare, {rows} rows"] = Design(
            rare, labels(rare), rows, {"metric": of_labels}
        )
    for sigma, rows in product((0.5, 0.75, 1.0, 1.25), (200, 1000, 10_000)):
        truth = 2 * WEIGHTS**2 * np.expm1(sigma**2) * np.exp(sigma**2)
        name = f"tails, sigma {sigma}, {rows} rows"
        found[f"{name}, squares"] = Design(linear, amounts(sigma), rows, {"metric": mse}, truth)
        found[f"{name}, absolute"] = Design(linear, amounts(sigma), rows, {"metric": of_amounts[2]})
    for rows in (1000, 10_000):
        metrics = [mse, "neg_mean_poisson_deviance"]
        found[f"tails, claims, {rows} rows"] = Design(premium, claims, rows, {"metric": metrics})
    for rows in (150, 500, 2000):
        options = {"metric": mse, "conditional": True}
        found[f"conditional, {rows} rows"] = Design(
            strobl_model, strobl, rows, options, [6.607, 6.607, 1.057]
        )
    return found


def simulate(design: Design, samples: int) -> dict[str, tuple[float, float, float]]:
    """For each metric: the share of intervals shown, their coverage, and estimate ÷ truth."""
    rng = np.random.default_rng(0)
    options = {"n_jobs": 1, **design.options}
    if design.truth is None:
        large = permgl.explain(design.model, **design.draw(rng, LARGE), **options | {"repeats": 1})
    found: dict[str, list[Any]] = {}
    for seed in range(samples):
        result = permgl.explain(design.model, **design.draw(rng, design.rows), seed=seed, **options)
        for name in result.metrics:
            truth = large[name].mean if design.truth is None else np.array(design.truth)
            low, high = result[name].interval[: len(truth)].T
            estimate = result[name].mean[: len(truth)] / truth
            found.setdefault(name, []).append(
                (low == low, (low <= truth) & (truth <= high), estimate)
            )
    summary = {}
    for name, rows in found.items():
        shown, covered, estimate = np.mean(rows, axis=(0, 2))
        summary[name] = shown, covered / shown if shown else np.nan, estimate
    return summary


def main() -> None:
    warnings.simplefilter("ignore")
    part, samples = [*sys.argv[1:2], ""][0], int([*sys.argv[2:3], 400][0])
    print(f"{'':<44}{'':<30}{'shown':>6}{'cover':>7}{'mean/truth':>11}")
    for name, design in designs().items():
        for metric, (shown, covered, ratio) in (
            simulate(design, samples) if part in name else {}
        ).items():
            print(f"{name:<44}{metric:<30}{shown:6.0%}{covered:7.1%}{ratio:11.2f}", flush=True)


if __name__ == "__main__":
    main()
