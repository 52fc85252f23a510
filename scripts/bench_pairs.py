"""Time `Result.pairs` and `Result.why` beside the SHAP tools, for XGBoost at 10,000 × 30.

    python scripts/bench_pairs.py [pairs] [why] [wide]

pairs: against XGBoost's `pred_interactions` and Woodelf, whose pairs are ranked by mean square.
why: against shap's model-agnostic explainers, each given more work until its error is as small.
wide: pairs for a model of 500 columns against one of 30.

permgl's times are for a result that `explain` has just returned, with nothing cached.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from bench_engine import span, timed
from bench_engine_cases import xgboost
from sklearn.datasets import make_classification
from xgboost import DMatrix, XGBClassifier

import permgl

LEADING = 5
ROWS = range(5)
XGBOOST_ROWS = 1000  # it treats each row alone, so its time is scaled up from these
MOST_SECONDS = 1.0  # for a row, after which a peer is given no more work


def time_pairs(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float, Any]:
    """Return the best of five times of `explain` and of the `pairs` after it, and the pairs."""
    explaining = []
    pairing = []
    for _ in range(5):
        seconds, _, result = timed(partial(permgl.explain, model, X, y), 0)
        explaining.append(seconds)
        seconds, _, found = timed(result.pairs, 0)
        pairing.append(seconds)
    return min(explaining), min(pairing), found


def leading_pairs(interactions: np.ndarray) -> list[tuple[str, str]]:
    """Return the pairs with the largest mean square among SHAP interactions, (rows, F, F)."""
    squares = np.triu(np.square(interactions).mean(axis=0), 1)
    ranked = np.argsort(-squares, axis=None)[:LEADING]
    return [
        (f"x{i}", f"x{j}") for i, j in zip(*np.unravel_index(ranked, squares.shape), strict=True)
    ]


def by_xgboost(model: Any, X: np.ndarray) -> np.ndarray:
    """Return XGBoost's own interaction values, without those of the intercept."""
    return model.get_booster().predict(DMatrix(X), pred_interactions=True)[:, :-1, :-1]


def by_woodelf(model: Any, X: np.ndarray) -> np.ndarray:
    """Return Woodelf's path-dependent interaction values, which are its quickest."""
    from woodelf import WoodelfExplainer

    found = WoodelfExplainer(model).shap_interaction_values(
        pd.DataFrame(X), include_interaction_with_itself=False, as_df=True, verbose=False
    )
    values = np.zeros((len(X), X.shape[1], X.shape[1]), np.float32)
    for first, second in found.columns:
        values[:, first, second] = found[first, second]
    return values


def pairs() -> None:
    """Print the times for pairs, and how far the leading ones agree."""
    case = xgboost()
    explaining, seconds, found = time_pairs(case.model, case.X, case.y)
    ours = list(zip(found["first"], found["second"], strict=True))
    print(f"permgl: {span(seconds)}, after {span(explaining)} for explain. {ours[:LEADING]}")
    peers = {"Woodelf": (by_woodelf, len(case.X)), "XGBoost": (by_xgboost, XGBOOST_ROWS)}
    for name, (peer, rows) in peers.items():
        peer(case.model, case.X[:50])
        peer_seconds, _, values = timed(partial(peer, case.model, case.X[:rows]), 3)
        peer_seconds *= len(case.X) / rows
        theirs = leading_pairs(values)
        ranks = [ours.index(pair) + 1 if pair in ours else None for pair in theirs]
        print(
            f"{name}: {span(peer_seconds)}, {peer_seconds / seconds:.1f}×. "
            f"Its leading pairs have permgl's ranks {ranks}."
        )


def wide() -> None:
    """Print the time for pairs at two widths, with ten informative columns in each."""
    for columns in (30, 500):
        X, y = make_classification(20_000, columns, n_informative=10, random_state=0)
        model = XGBClassifier().fit(X[:10_000], y[:10_000])
        _, seconds, found = time_pairs(model, X[10_000:], y[10_000:])
        print(f"{columns} columns: {span(seconds)}. {found.attrs['note']}")


def shap_ladders(model: Any, X: np.ndarray) -> dict[str, Iterator[tuple[str, Callable[..., Any]]]]:
    """Return, for each of shap's explainers, its settings in the order of their cost."""
    import shap

    margin = partial(model.predict, output_margin=True)
    walk = 2 * X.shape[1] + 1

    def permutation() -> Iterator[tuple[str, Callable[..., Any]]]:
        for donors, orders in ((100, 8), (1000, 2), (2500, 2), (2500, 4), (5000, 4), (5000, 8)):
            masker = shap.maskers.Independent(X, max_samples=donors)
            explainer = shap.PermutationExplainer(margin, masker, seed=0)
            explain = partial(explainer, max_evals=orders * walk, silent=True)
            yield f"{donors} donors, {orders} orders", lambda row, f=explain: f(row).values

    def sampling() -> Iterator[tuple[str, Callable[..., Any]]]:
        explainer = shap.SamplingExplainer(margin, X)
        for samples in (30_000, 100_000, 300_000, 1_000_000):
            yield (
                f"{samples} samples",
                partial(explainer.shap_values, nsamples=samples, silent=True),
            )

    def kernel() -> Iterator[tuple[str, Callable[..., Any]]]:
        for donors in (100, 400, 1600):
            explainer = shap.KernelExplainer(margin, shap.sample(X, donors))
            settings = {"nsamples": 1000, "l1_reg": False, "silent": True}
            yield f"{donors} donors", partial(explainer.shap_values, **settings)

    return {"Permutation": permutation(), "Sampling": sampling(), "Kernel": kernel()}


def measure_rows(explain: Callable[[int], Any], exact: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the median time, and each row's worst gap as a share of its largest value."""
    times = []
    gaps = []
    for row, expected in zip(ROWS, exact, strict=True):
        started = time.perf_counter()
        found = np.ravel(explain(row))
        times.append(time.perf_counter() - started)
        gaps.append(np.abs(found - expected).max() / np.abs(expected).max())
    return float(np.median(times)), np.array(gaps)


def why() -> None:
    """Print the times and errors for single rows. Woodelf gives the exact values over all rows."""
    from woodelf import WoodelfExplainer

    case = xgboost()
    frame = pd.DataFrame(case.X)
    exact = WoodelfExplainer(case.model, frame).shap_values(frame.iloc[list(ROWS)], verbose=False)
    result = permgl.explain(case.model, case.X, case.y)

    def ours(row: int) -> Any:
        return result.why(row).set_index("feature").contribution[list(result.features)]

    seconds, gaps = measure_rows(ours, exact)
    print(f"permgl: {span(seconds)} a row. Gap {gaps.mean():.1%}, at most {gaps.max():.1%}.")
    np.random.seed(0)
    for name, ladder in shap_ladders(case.model, case.X).items():
        for settings, explain in ladder:
            peer, peer_gaps = measure_rows(lambda row, f=explain: f(case.X[[row]]), exact)
            print(
                f"{name}, {settings}: {span(peer)}, {peer / seconds:.1f}×. "
                f"Gap {peer_gaps.mean():.1%}.",
                flush=True,
            )
            if peer_gaps.mean() <= gaps.mean() or peer > MOST_SECONDS:
                break


if __name__ == "__main__":
    parts = {"pairs": pairs, "why": why, "wide": wide}
    for part in sys.argv[1:] or parts:
        parts[part]()
