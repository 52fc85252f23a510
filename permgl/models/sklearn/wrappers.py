"""Describes scikit-learn's meta-estimators in terms of their inner models, so that each inner model
can be evaluated by its own fast method.

These are pipelines, searches, and wrappers that pass their table on and combine the answers.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.sklearn import tree_models
from permgl.models.structures import Chain, Structure, Unsupported, Wrapper
from permgl.tables import Table

_MOST_BAGGED_CELLS = 1 << 26

SELECTORS = ("RFE", "RFECV")
SEARCHES = ("GridSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV", "RandomizedSearchCV")

# For each class, its kind in a word and the attribute that holds its member or its list of them.
_MEMBERS = {
    "CalibratedClassifierCV": ("calibration", "calibrated_classifiers_"),
    "_CalibratedClassifier": ("calibration", "estimator"),
    "FixedThresholdClassifier": ("threshold", "estimator_"),
    "TunedThresholdClassifierCV": ("threshold", "estimator_"),
    "TransformedTargetRegressor": ("target transform", "regressor_"),
    "OneVsRestClassifier": ("one-vs-rest", "estimators_"),
    "OneVsOneClassifier": ("one-vs-one", "estimators_"),
    "VotingClassifier": ("voting", "estimators_"),
    "VotingRegressor": ("voting", "estimators_"),
    "StackingClassifier": ("stacking", "estimators_"),
    "StackingRegressor": ("stacking", "estimators_"),
    "MultiOutputClassifier": ("multi-output", "estimators_"),
    "MultiOutputRegressor": ("multi-output", "estimators_"),
}


def delegate(model: Any) -> Any:
    """Return the best estimator of a fitted hyperparameter search, or the estimator inside a
    `FrozenEstimator`. Return None for any other model.
    """
    kind = type(model).__name__
    if kind == "FrozenEstimator":
        return model.estimator
    return getattr(model, "best_estimator_", None) if kind in SEARCHES else None


def members(model: Any) -> list[Any]:
    """Return the fitted inner estimators to which a meta-estimator, such as a voting or calibrated
    one, passes its input table unchanged. Return [] for any other model.
    """
    inner = delegate(model)
    if inner is not None:
        return [inner]
    if type(model).__name__ not in _MEMBERS:
        return []
    held = getattr(model, _attribute(model))
    if type(model).__name__ == "CalibratedClassifierCV":
        return [each.estimator for each in held]
    return list(held) if isinstance(held, list | tuple) else [held]


def chain_of(steps: Sequence[Adapter], table: Table) -> Structure:
    """Split a pipeline, given as the adapters of its `steps`, into a `Chain` of its first step and
    all the rest. A pipeline of one step gets that step's own description for `table`.
    """
    from sklearn.pipeline import Pipeline

    first, *rest = steps
    if not rest:
        return first.structure(table)
    if len(rest) == 1:
        return Chain(first, rest[0])
    named = [(str(index), step.model) for index, step in enumerate(rest)]
    return Chain(first, Adapter.of(Pipeline(named)))


def read_wrapper(model: Any, table: Table) -> Wrapper:
    """Describe a meta-estimator that combines its inner models' predictions, such as a voting or
    calibrated one, by those models and a way to rebuild it around substitutes for them.
    """
    kind = _MEMBERS[type(model).__name__][0]
    held = [Adapter.of(each) for each in members(model)]
    # A stack may show the table to its last model, and one-vs-one checks the table itself.
    reads_table = kind == "one-vs-one" or getattr(model, "passthrough", False)
    return Wrapper(kind, held, partial(_adapter_with, model), reads_table)


def read_selector(model: Any, table: Table) -> Chain:
    """Describe a fitted `RFE` or `RFECV` as a pipeline of two steps: its choice of columns, and the
    estimator that it fitted on them.
    """
    return Chain(Adapter.of(model), Adapter.of(model.estimator_))


def read_bagging(model: Any, table: Table) -> Structure:
    """Describe a `BaggingClassifier` or `BaggingRegressor` so that shuffled rows can be predicted
    quickly.

    Bagged decision trees become one `Ensemble`. Any other kind becomes a `Wrapper` of pipelines,
    each of which selects one member's columns and then calls that member.
    """
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    if tree_models.is_plain(model.estimators_[0]):
        return tree_models.read_bagging(model, table)
    if table.dtype is None and not table.is_numeric:
        raise Unsupported("the table holds more than numbers")
    if len(model.estimators_) * table.rows * table.row_cells > _MOST_BAGGED_CELLS:
        raise Unsupported("its members' copies of the table would take too much memory")
    first = table.take(np.zeros(1, np.intp)).X
    held = []
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        step = make_column_transformer(("passthrough", columns)).set_output(transform="default")
        held.append(Adapter.of(make_pipeline(step.fit(first), member)))
    return Wrapper("bagging", held, partial(_adapter_with, model), reads_table=True)


def _adapter_with(model: Any, stand_ins: Sequence[Any]) -> Adapter:
    return Adapter.of(_with_members(model, stand_ins))


def _attribute(model: Any) -> str:
    """Return the name of the attribute, such as "estimators_", in which the meta-estimator `model`
    keeps its fitted inner estimators.
    """
    name = _MEMBERS.get(type(model).__name__, ("", "estimators_"))[1]
    if name == "estimator_" and not hasattr(model, name):
        return "estimator"  # a fixed threshold around a fitted model makes no copy of it
    return name


def _with_members(model: Any, stand_ins: Sequence[Any]) -> Any:
    """Return a shallow copy of the meta-estimator `model` in which the objects `stand_ins` replace
    its fitted inner estimators, in order.
    """
    twin = copy(model)
    name = _attribute(model)
    held = getattr(model, name)
    if type(model).__name__ == "CalibratedClassifierCV":
        stand_ins = [_with_members(each, [s]) for each, s in zip(held, stand_ins, strict=True)]
    setattr(twin, name, list(stand_ins) if isinstance(held, list | tuple) else stand_ins[0])
    if hasattr(twin, "n_jobs"):
        twin.n_jobs = None  # the stand-ins answer at once, and need not travel to other processes
    return twin


READERS: dict[str, Callable[[Any, Table], Structure]] = {
    **dict.fromkeys(_MEMBERS, read_wrapper),
    **dict.fromkeys(SELECTORS, read_selector),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), read_bagging),
}
