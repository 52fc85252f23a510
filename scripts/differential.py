"""Compare permgl with scikit-learn on random models, tables and metrics.

    python scripts/differential.py            5,000 cases
    python scripts/differential.py 300 900    the cases with the seeds 300 to 899

Every shortcut is taken however small the job. A case fails if its importances differ by more than
the model's own rounding explains, or if a shortcut failed the run's own check.

Three cases in ten make one more comparison: of a refit under `cv` with the model itself, of an ONNX
export with its source, or of a scorer that returns an array.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from differential_cases import Case, random_case, with_fit_arguments
from sklearn.inspection import permutation_importance
from sklearn.metrics import f1_score, get_scorer, make_scorer
from threadpoolctl import threadpool_limits

import permgl
from permgl.models import Adapter
from permgl.models.stand_in import StandIn


@contextmanager
def every_shortcut() -> Iterator[None]:
    """Within this block, take every shortcut however small the job."""
    with (
        mock.patch("permgl.engine.evaluators.base.Job.repays", lambda job, trees: trees > 0),
        mock.patch("permgl.engine.evaluators.choose.FEWEST_KERNEL_TERMS", 0),
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def reference(case: Case, scoring: Any) -> np.ndarray:
    """Return scikit-learn's importances for a case, (features, repeats)."""
    options = {"n_repeats": case.repeats, "random_state": 0, "sample_weight": case.weight}
    return permutation_importance(
        case.model, case.X, case.y, scoring=scoring, **options
    ).importances


def rounding(case: Case, expected: np.ndarray) -> float:
    """Return how far scikit-learn's own answer moves when the model's last bits do."""
    rng = np.random.default_rng(0)
    scorer = get_scorer(case.metric)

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
    """Run one case, and return the evaluator that it took and what was wrong, if anything."""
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
    gap = np.abs(bunch.importances - expected).max()
    if case.weight is None:  # `explain` draws donors by their weight, and scikit-learn does not
        gap = max(gap, np.abs(result.drops - expected).max())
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
    extra = EXTRAS.get(seed % 10)
    fault = extra(case, np.random.default_rng(seed)) if extra else None
    if extra is None or fault is None:
        return result.evaluator, ""
    kind = extra.__name__.removeprefix("compare_").replace("_", " ")
    if fault:
        fault = f"{case.name}, {case.metric}: {fault}"
    return f"{result.evaluator}, and {kind}", fault


def off_by(found: np.ndarray, expected: np.ndarray, allowed: float) -> str:
    """Describe how two arrays differ, or return "" if they agree to within `allowed`."""
    if found.shape != expected.shape:
        return f"shape {found.shape} for {expected.shape}"
    gap = np.abs(found - expected).max()
    return "" if gap <= allowed * max(1.0, np.abs(expected).max()) else f"off by {gap:.3g}"


def compare_refit(case: Case, rng: np.random.Generator) -> str:
    """Check that a copy, fitted by `cv` on the model's training rows, has its importances."""
    if rng.random() < 0.5:
        case = with_fit_arguments(case, rng)
    X, y = case.training
    join = pd.concat if hasattr(X, "iloc") else np.concatenate
    rows = np.arange(len(y) + len(case.y))
    options = {"metric": case.metric, "repeats": case.repeats, "unit": None, "time": None}
    itself = permgl.explain(case.model, case.X, case.y, n_jobs=1, **options)
    split = rows[: len(y)], rows[len(y) :]
    both = join([X, case.X]), np.concatenate([y, case.y])
    copy = permgl.explain(case.model, *both, cv=[split], n_jobs=1, **options)
    return off_by(copy.drops, itself.drops, case.summing)


def compare_onnx_export(case: Case, rng: np.random.Generator) -> str | None:
    """Check that an ONNX export scores as its source does. None means that there is no export.

    ONNX computes in single precision, so only the baselines are compared, and loosely. A score that
    goes to the wrong class is far off. The shortcut for its trees must equal its own plain loop.
    """
    if not find_spec("skl2onnx"):
        return None
    import onnxruntime
    from skl2onnx import to_onnx

    onnxruntime.set_default_logger_severity(4)
    classes = len(getattr(case.model, "classes_", ()))
    X = np.asarray(case.X, np.float32)
    options = None
    if hasattr(case.model, "predict_proba"):
        options = {"zipmap": [True, False, "columns"][rng.integers(3)]}
    try:
        exported = to_onnx(case.model, X[:1], options=options)
        session = onnxruntime.InferenceSession(exported.SerializeToString())
        predicted, *scores = session.run(None, {"X": X})
    except Exception:  # the converter knows only some models
        return None
    if not same_predictions(predicted, case.model.predict(case.X)):
        return None  # the export itself is another model
    metric = "r2"
    if classes:
        metric = "accuracy"
    if classes > 2 and hasattr(case.model, "predict_proba"):
        metric = "roc_auc_ovr"
    if classes == 2 and any(hasattr(case.model, m) for m in ("predict_proba", "decision_function")):
        metric = "roc_auc"
    if len(set(case.y)) < classes or (classes and not scores):
        return None
    source = permgl.explain(case.model, case.X, case.y, metric=metric, repeats=1, n_jobs=1)
    export = permgl.explain(session, X, case.y, metric=metric, repeats=1, n_jobs=1)
    fault = off_by(np.array(export.baseline), np.array(source.baseline), 0.05)
    if not Adapter.of(exported).tree_count:
        return fault
    options = {"metric": metric, "repeats": case.repeats, "n_jobs": 1}
    quick = permgl.explain(exported, X, case.y, **options)
    if any("disagreed" in note for note in quick.notes):
        return "the run's own check of the export failed"
    plain = permgl.explain(exported, X, case.y, evaluator="model", **options)
    return fault or off_by(quick.drops, plain.drops, 0)


def same_predictions(exported: np.ndarray, own: np.ndarray) -> bool:
    """Decide whether an export predicts what its source does, to single precision."""
    if exported.size != own.size:
        return False
    return np.allclose(exported.ravel(), own.ravel(), rtol=1e-6, atol=1e-3)


def compare_array_scorer(case: Case, rng: np.random.Generator) -> str:
    """Check the drop-in with a scorer that returns a value for each class, or two errors."""
    if len(getattr(case.model, "classes_", ())):
        scorer = make_scorer(f1_score, average=None, labels=case.model.classes_, zero_division=0)
    else:
        scorer = make_scorer(shares_off)
    scorer = scorer if rng.random() < 0.5 else partial(call, scorer)
    expected = reference(replace(case, weight=None), scorer)
    options = {"scoring": scorer, "n_repeats": case.repeats, "random_state": 0, "n_jobs": 1}
    found = permgl.permutation_importance(case.model, case.X, case.y, **options).importances
    return off_by(found, expected, 1e-12)


def shares_off(y: np.ndarray, predicted: np.ndarray, sample_weight: Any = None) -> np.ndarray:
    """Return the shares of rows whose prediction is far too high, and far too low."""
    errors = (predicted - y) / y.std()
    return np.array([np.mean(errors > 1 / np.e), np.mean(errors < -1 / np.e)])


EXTRAS = {1: compare_refit, 2: compare_onnx_export, 3: compare_array_scorer}


def main() -> int:
    bounds = [int(text) for text in sys.argv[1:]] or [5000]
    counts = Counter[str]()
    failures = 0
    with every_shortcut():
        for seed in range(*bounds):
            try:
                evaluator, fault = compare(seed)
            except permgl.PermglError as error:
                evaluator = "refused"
                fault = str(error)
            counts[evaluator] += 1
            if fault:
                failures += 1
                print(f"seed {seed}, {evaluator}: {fault}", flush=True)
    print(*(f"{count:5}  {name}" for name, count in counts.most_common()), sep="\n")
    print(f"{failures} of {counts.total() - counts['skipped']:,} cases differ.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
