"""The model that is fitted when none is given: column-wise encoding, then histogram boosting.

Every step is a stock scikit-learn one, so the engine's exact shortcuts apply.
"""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)

from permgl.models.schema import Task
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import single_openmp
from permgl.support.text.matching import fold_name
from permgl.support.text.phrases import quoted

MIN_ROWS = 8
MAX_CLASSES = 100
MAX_FITTED_ROWS = 200_000

_WIDE = 500  # columns, past which fewer bins keep the fit quick
_SMALL = 1_000_000  # cells, below which threads cost more than they gain
_ENOUGH_TO_VALIDATE = 1000  # rows
_DAY = 86_400
# Periodic splines, as (period in seconds, number), show the hour, weekday and season of a date.
_CYCLES = ((_DAY, 4), (7 * _DAY, 7), (365.2425 * _DAY, 4))


def require_learnable(y: np.ndarray, task: Task, target: str) -> None:
    """Raise `PermglError` if the target values `y` have too few rows, or too many classes, to fit
    permgl's default model. `target` is the column's name, for the message.
    """
    if len(y) < MIN_ROWS:
        raise PermglError(
            f"The table has {len(y)} rows with a target, and fitting a model takes at least "
            f"{MIN_ROWS}. Give more rows, or a saved model with --model."
        )
    classes = len(pd.unique(y)) if task == "classification" else 1
    if classes > min(MAX_CLASSES, len(y) / 2):
        raise PermglError(
            f"The target {quoted(target)} has {classes:,} different values in {len(y):,} rows, too "
            "many to be classes. Choose another target, or --task regression for numbers."
        )


@dataclass(frozen=True)
class DefaultRefit:
    """A callable that fits permgl's default model (column encoding, then histogram boosting) on
    given rows. Cross-validation uses it in place of a `Refit` when the user gives no model.
    """

    task: Task
    seed: int

    takes_any_columns = True
    is_thread_safe = True
    is_parallel = False
    is_library_code = False

    def is_unstoppable(self, rows: int) -> bool:
        """Tell whether a fit on so many rows could not be interrupted. It always can, since it
        returns to Python after each tree.
        """
        return False

    def __call__(self, X: Any, y: np.ndarray, weight: np.ndarray | None, **unused: Any) -> Pipeline:
        """Fit and return the default pipeline (column encoding, then histogram boosting) on X and
        y, with the sample weights `weight`.
        """
        return fit(X, y, self.task, self.seed, weight)


def fit(X: Any, y: np.ndarray, task: Task, seed: int, weight: np.ndarray | None = None) -> Pipeline:
    """Fit and return the pipeline that permgl uses when no model is given: an encoder for each kind
    of column, then histogram gradient boosting. X is a frame of numbers, categories and times, and
    `weight` holds the rows' sample weights.
    """
    kinds: dict[str, list[str]] = defaultdict(list)
    bins = 255 if X.shape[1] <= _WIDE else 31
    # Histogram boosting fails on a column that happens to have no value among these rows.
    filled = X.dtypes[X.notna().any()]
    if filled.empty:
        raise PermglError("The feature columns are all but empty. Give rows with values.")
    # In the order of their names, so that the order of the columns cannot break a tie.
    for name, dtype in sorted(filled.items(), key=lambda item: fold_name(item[0])):
        if dtype.kind == "M":
            kinds["times"].append(name)
        elif dtype.kind == "m":
            kinds["durations"].append(name)
        elif dtype.kind != "O":
            kinds["numbers"].append(name)
        elif X[name].nunique() <= bins:
            kinds["few"].append(name)
        else:
            kinds["many"].append(name)
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encode = ColumnTransformer(
        [
            ("few", ordinal, kinds["few"]),
            ("many", _target_encoder(task, seed), kinds["many"]),
            ("numbers", "passthrough", kinds["numbers"]),
            ("durations", _as_floats(), kinds["durations"]),
            ("times", _time_encoder(len(kinds["times"])), kinds["times"]),
        ],
        sparse_threshold=0,
    )
    classify = task == "classification"
    rarest = int(pd.Series(y).value_counts().min()) if classify else len(y)
    boosting = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    trees = boosting(
        categorical_features=list(range(len(kinds["few"]))) or None,
        min_samples_leaf=int(np.clip(len(y) // 20, 1, 20)),
        l2_regularization=1.0,  # keeps the scores of rare classes from running away
        max_bins=bins,
        early_stopping=len(y) >= _ENOUGH_TO_VALIDATE and rarest >= 10,
        random_state=seed,
    )
    pipeline = make_pipeline(encode, trees)
    arguments = {}
    if weight is not None:
        # Scaled to average 1, so that the regularisation means the same whatever their unit.
        arguments[f"{pipeline.steps[-1][0]}__sample_weight"] = weight / (weight.mean() or 1)
    with single_openmp() if X.size < _SMALL else nullcontext():
        return pipeline.fit(X, y, **arguments)


def _as_floats() -> StandardScaler:
    """Return a step that only turns times or durations into counts of their unit."""
    return StandardScaler(with_mean=False, with_std=False)


def _time_encoder(columns: int) -> Pipeline:
    """Return a transformer for `columns` datetime columns, which encodes each as a number and as
    periodic splines of its time of day, day of the week and season.
    """
    cycles = []
    for period, count in _CYCLES:
        knots = np.linspace(np.zeros(columns), period, count + 1)
        cycles.append(SplineTransformer(degree=1, knots=knots, extrapolation="periodic"))
    return make_pipeline(_as_floats(), make_union("passthrough", *cycles))


def _target_encoder(task: Task, seed: int) -> TargetEncoder:
    """Return a target encoder, seeded in the way that the installed scikit-learn asks for."""
    kind = "continuous" if task == "regression" else "auto"
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        return TargetEncoder(target_type=kind, random_state=seed)
    return TargetEncoder(target_type=kind, cv=KFold(shuffle=True, random_state=seed))
