"""Compare permgl with scikit-learn on random models, tables and metrics.

    python scripts/differential.py            5,000 cases
    python scripts/differential.py 300 900    the cases with the seeds 300 to 899

Every shortcut is taken however small the job. A case fails if its importances differ by more than
the model's own rounding explains, or if a shortcut failed the run's own check.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from differential_cases import Case, random_case
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

import permgl
from permgl.models.stand_in import StandIn


@contextmanager
def every_shortcut() -> Iterator[None]:
    with (
        mock.patch("permgl.engine.evaluators.base.Job.repays", lambda job, trees: trees > 0),
        mock.patch("permgl.engine.evaluators.choose.FEWEST_KERNEL_TERMS", 0),
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def reference(case: Case, scoring: Any) -> np.ndarray:
    options = {"n_repeats": case.repeats, "random_state": 0, "sample_weight": case.weight}
    return permutation_importance(
        case.model, case.X, case.y, scoring=scoring, **options
    ).importances


def rounding(case: Case, expected: np.ndarray) -> float:
    """How far scikit-learn's own answer moves when the model's last bits do."""
    rng, scorer = np.random.default_rng(0), get_scorer(case.metric)

    def jittered(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        def answer(method: str) -> np.ndarray:
            values = getattr(model, method)(X)
            if values.dtype.kind != "f" or (method == "predict" and hasattr(model, "classes_")):
                return values
            last_bits = 8 * max(np.finfo(values.dtype).eps, case.epsilon) * np.abs(values).max()
            moved = values + last_bits * rng.uniform(-1, 1, values.shape)
            return (moved.clip(0, 1) if method == "predict_proba" else moved).astype(values.dtype)

        return scorer(StandIn(model, answer), X, y, sample_weight=sample_weight)

    return 2 * max(np.abs(reference(case, jittered) - expected).max() for _ in range(4))


def call(scorer: Any, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return scorer(model, X, y, sample_weight=sample_weight)


def compare(seed: int) -> tuple[str, str]:
    """The evaluator that a case took, and what was wrong, if anything."""
    try:
        case = random_case(seed)
        expected = reference(case, case.metric)
    except ValueError:  # scikit-learn cannot fit or score this mix either
        return "skipped", ""
    if not np.isfinite(expected).all():
        return "skipped", ""
    options = {"sample_weight": case.weight, "n_jobs": 1}
    result = permgl.explain(
        case.model, case.X, case.y, metric=case.metric, repeats=case.repeats, **options
    )
    bunch = permgl.permutation_importance(
        case.model,
        case.X,
        case.y,
        # A function hides which metric it is, and so takes a path of its own.
        scoring=case.metric if seed % 4 else partial(call, get_scorer(case.metric)),
        n_repeats=case.repeats,
        random_state=0,
        **options,
    )
    gap = max(np.abs(found - expected).max() for found in (result.drops, bunch.importances))
    # The metrics themselves are summed in another order, and by scikit-learn perhaps in float32.
    # RBF distances are put on a grid of about 1e-12, so that equal rows tie.
    allowed = max(case.summing, 1e-9 * ("rbf" in result.evaluator)) * max(
        1.0, abs(result.baseline), np.abs(expected).max()
    )
    to_the_bit = result.evaluator == "trees" and "CatBoost" not in case.name
    if gap > allowed and (to_the_bit or gap > allowed + rounding(case, expected)):
        return result.evaluator, f"{case.name}, {case.metric}: off by {gap:.3g}"
    if any("disagreed" in note for note in result.notes) and not case.may_disagree:
        return result.evaluator, f"{case.name}, {case.metric}: the run's own check failed"
    return result.evaluator, ""


def main() -> int:
    bounds = [int(text) for text in sys.argv[1:]] or [5000]
    counts, failures = Counter[str](), 0
    with every_shortcut():
        for seed in range(*bounds):
            evaluator, fault = compare(seed)
            counts[evaluator] += 1
            if fault:
                failures += 1
                print(f"seed {seed}, {evaluator}: {fault}", flush=True)
    print(*(f"{count:5}  {name}" for name, count in counts.most_common()), sep="\n")
    print(f"{failures} of {counts.total() - counts['skipped']:,} cases differ.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
