"""Follow a model's input columns through its steps, to where they are encoded or computed on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.boosters import read_booster
from permgl.data.expected import Expected, Levels, Origins, library_of
from permgl.text.matching import is_missing

_TEXT_READERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
_FORESTS = ("RandomForest", "ExtraTrees")


def follow(
    step: Any, origins: Origins, expected: Expected, imputed: bool = False
) -> Origins | None:
    """Note what `step` expects of its columns. Return its output's origins, if any get through."""
    kind, library = type(step).__name__, library_of(step)
    own = [origin for origin in origins if origin is not None]
    if step is None or isinstance(step, str):
        return None if step == "drop" else origins
    if hasattr(step, "steps"):
        carried: Origins | None = origins
        for _, inner in step.steps:
            if carried is not None:
                carried = follow(inner, carried, expected, imputed)
                imputed = imputed or not hasattr(inner, "categories_")
        return carried
    if library in ("lightgbm", "xgboost"):
        read_booster(step, origins, expected)
    elif library != "sklearn":
        pass
    elif kind == "ColumnTransformer":
        return _follow_branches(step, origins, expected, imputed)
    elif kind == "FunctionTransformer":
        return origins if step.func is None else None
    elif kind == "SimpleImputer":
        return _follow_imputer(step, origins, expected)
    elif kind in _TEXT_READERS:
        expected.texts.update(own)
    elif hasattr(step, "categories_"):
        for origin, values in zip(origins, step.categories_, strict=False):
            if origin is not None:
                expected.levels.setdefault(origin, _levels(values, imputed))
    elif inners := _inner_models(step):
        for inner in inners:
            follow(inner, origins, expected, imputed)
    elif kind.startswith(_FORESTS) or not (kind.startswith("Dummy") or hasattr(step, "estimator")):
        expected.numbers.update(own)
        # Trees, forests and histogram boosting encode their categories with a private transformer.
        follow(getattr(step, "_preprocessor", None), origins, expected, imputed)
    return None


def _follow_branches(step: Any, origins: Origins, expected: Expected, imputed: bool) -> Origins:
    outputs: Origins = [None] * max(place.stop for place in step.output_indices_.values())
    for label, branch, _ in step.transformers_:
        chosen = [origins[j] for j in step._transformer_to_input_indices[label]]
        carried = follow(branch, chosen, expected, imputed) if chosen else None
        place = step.output_indices_[label]
        if carried is not None and len(carried) == place.stop - place.start:
            outputs[place] = carried
    return outputs


def _follow_imputer(step: Any, origins: Origins, expected: Expected) -> Origins | None:
    if step.strategy in ("mean", "median"):
        expected.numbers.update(origin for origin in origins if origin is not None)
    # An imputer drops the columns that were empty in training.
    kept = [o for o, fill in zip(origins, step.statistics_, strict=False) if not is_missing(fill)]
    added = len(step.indicator_.features_) if step.add_indicator else 0
    return kept + [None] * added if is_missing(step.missing_values) else None


def _inner_models(step: Any) -> list[Any]:
    """The fitted models or transformers to which a wrapper hands its input as it is."""
    kind = type(step).__name__
    if kind == "FeatureUnion":
        return [inner for _, inner in step.transformer_list]
    if kind == "CalibratedClassifierCV":
        return [step.calibrated_classifiers_[0].estimator]
    if kind == "FrozenEstimator":
        return [step.estimator]
    if kind.startswith(("Voting", "Stacking", "OneVs", "MultiOutput")):
        return list(step.estimators_)
    if "ThresholdClassifier" in kind:
        return [getattr(step, "estimator_", step.estimator)]
    return [
        getattr(step, name) for name in ("best_estimator_", "regressor_") if hasattr(step, name)
    ]


def _levels(values: Sequence[Any], imputed: bool, certain: bool = True) -> Levels:
    blanks = [value for value in values if is_missing(value)]
    return Levels(
        tuple(value for value in values if not is_missing(value)),
        blank=None if blanks and all(blank is None for blank in blanks) else np.nan,
        complete=not blanks and not imputed,
        certain=certain,
    )
