"""Whether a job is large enough to repay reading the model and loading the kernel."""

import sys
from pathlib import Path
from typing import Any

from permgl.models.ensemble import class_name
from permgl.parallel.threads import Outlay

MIN_PREDICTIONS = 5_000  # reading a tree takes about as long as sending this many rows down it

LOADING = Outlay(seconds=0.5)
# Compiling takes a few seconds, but only once for an installation, so no one job need repay it all.
COMPILING = Outlay(seconds=1.5)


def is_worth_it(model: Any, predictions: int, workers: int) -> bool:
    if predictions < MIN_PREDICTIONS:
        return False
    if f"{__package__}.kernel" in sys.modules:
        return True
    seconds_per_tree = 1.2e-8 if class_name(model).startswith("xgboost") else 4e-8
    seconds = predictions * _tree_count(model) * seconds_per_tree / workers
    return (LOADING if _is_compiled() else COMPILING).pays(seconds)


def _tree_count(model: Any) -> int:
    if class_name(model).startswith("lightgbm"):
        return getattr(model, "booster_", model).num_trees()
    if class_name(model).startswith("xgboost"):
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        # A random forest is one round of many trees.
        forest = model.n_estimators or 100 if "XGBRF" in class_name(model) else 1
        return booster.num_boosted_rounds() * forest
    rounds = len(getattr(model, "estimators_", getattr(model, "_predictors", [model])))
    return rounds * getattr(model, "n_trees_per_iteration_", 1)


def _is_compiled() -> bool:
    """Looks in numba's usual cache, since asking numba would cost most of what is at stake."""
    kernel = Path(__file__).with_name("kernel.py")
    pattern = f"__pycache__/kernel.walk-*.py{sys.version_info.major}{sys.version_info.minor}*.nbi"
    written = kernel.stat().st_mtime
    return any(index.stat().st_mtime >= written for index in kernel.parent.glob(pattern))
