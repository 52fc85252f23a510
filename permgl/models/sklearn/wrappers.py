"""scikit-learn's models that hand their table to other models, and combine the answers."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.sklearn import trees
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
    **{
        f"{family}{task}": (kind, "estimators_")
        for family, kind in {
            "Voting": "voting",
            "Stacking": "stacking",
            "MultiOutput": "multi-output",
        }.items()
        for task in ("Classifier", "Regressor")
    },
}


def delegate(model: Any) -> Any:
    """The model that a search or a frozen estimator hands all its predictions to, or None."""
    kind = type(model).__name__
    if kind == "FrozenEstimator":
        return model.estimator
    return getattr(model, "best_estimator_", None) if kind in SEARCHES else None


def members(model: Any) -> list[Any]:
    """The fitted models to which a wrapper hands its table as it is; empty for any other model."""
    if (inner := delegate(model)) is not None:
        return [inner]
    if type(model).__name__ not in _MEMBERS:
        return []
    held = getattr(model, _attribute(model))
    if type(model).__name__ == "CalibratedClassifierCV":
        return [each.estimator for each in held]
    return list(held) if isinstance(held, list | tuple) else [held]


def read_wrapper(model: Any, table: Table) -> Wrapper:
    kind, held = _MEMBERS[type(model).__name__][0], [Adapter.of(each) for each in members(model)]
    # A stack may show the table to its last model, and one-vs-one checks the table itself.
    reads_table = kind == "one-vs-one" or getattr(model, "passthrough", False)
    return Wrapper(kind, held, partial(_adapter_with, model), reads_table)


def read_selector(model: Any, table: Table) -> Chain:
    """Recursive feature elimination picks columns, and then asks the model that it last fitted."""
    return Chain(Adapter.of(model), Adapter.of(model.estimator_))


def read_bagging(model: Any, table: Table) -> Structure:
    """Members other than plain trees each get a step that picks their columns."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    if trees.is_plain(model.estimators_[0]):
        return trees.read_bagging(model, table)
    if table.dtype is None and not table.is_numeric:
        raise Unsupported("the table holds more than numbers")
    if len(model.estimators_) * table.rows * table.row_cells > _MOST_BAGGED_CELLS:
        raise Unsupported("its members' copies of the table would take too much memory")
    first, held = table.take(np.zeros(1, np.intp)).X, []
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        step = make_column_transformer(("passthrough", columns)).set_output(transform="default")
        held.append(Adapter.of(make_pipeline(step.fit(first), member)))
    return Wrapper("bagging", held, partial(_adapter_with, model), reads_table=True)


def _adapter_with(model: Any, stand_ins: Sequence[Any]) -> Adapter:
    return Adapter.of(_with_members(model, stand_ins))


def _attribute(model: Any) -> str:
    """A fixed threshold around a model that was already fitted has no copy of it."""
    name = _MEMBERS.get(type(model).__name__, ("", "estimators_"))[1]
    return name if name != "estimator_" or hasattr(model, name) else "estimator"


def _with_members(model: Any, stand_ins: Sequence[Any]) -> Any:
    twin, name = copy(model), _attribute(model)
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
