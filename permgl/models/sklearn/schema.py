"""Follow a model's input columns through its steps, to where they are encoded or computed on."""

from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.sklearn.wrappers import members
from permgl.support.text.matching import is_missing

_TEXT_READERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
_FORESTS = ("RandomForest", "ExtraTrees")


def follow(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
    """`Adapter.follow` for one of scikit-learn's estimators."""
    kind = type(step).__name__
    own = [origin for origin in origins if origin is not None]
    if kind == "ColumnTransformer":
        return _follow_branches(step, origins, schema, imputed)
    if kind == "FunctionTransformer":
        return origins if step.func is None else None
    if kind == "SimpleImputer":
        return _follow_imputer(step, origins, schema)
    if kind in _TEXT_READERS:
        schema.texts |= dict.fromkeys(own, "")
    elif hasattr(step, "categories_"):
        schema.note(origins, {j: Levels.of(v, imputed) for j, v in enumerate(step.categories_)})
    elif inners := members(step) or [each for _, each in getattr(step, "transformer_list", ())]:
        for inner in inners:
            _follow_any(inner, origins, schema, imputed)
    elif kind.startswith(_FORESTS) or not (kind.startswith("Dummy") or hasattr(step, "estimator")):
        schema.numbers.update(own)
        # Trees, forests and histogram boosting encode their categories with a private transformer.
        _follow_any(getattr(step, "_preprocessor", None), origins, schema, imputed)
        if str(getattr(step, "categorical_features", "")) == "from_dtype":
            schema.by_type.update(own)
    return None


def dropped(transformer: Any, names: tuple[str, ...]) -> set[int]:
    """The columns that a ColumnTransformer drops, if it picks the others by name."""
    used = {
        key
        for _, branch, selector in transformer.transformers_
        if not (isinstance(branch, str) and branch == "drop")
        for key in ([None] if isinstance(selector, slice) else np.atleast_1d(selector).tolist())
    }
    if transformer.remainder != "drop" or not all(isinstance(key, str) for key in used):
        return set()
    return {j for j, name in enumerate(names) if name not in used}


def _follow_any(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
    if step is None or isinstance(step, str):
        return None if step == "drop" else origins
    return Adapter.of(step).follow(origins, schema, imputed)


def _follow_branches(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins:
    outputs: Origins = [None] * max(place.stop for place in step.output_indices_.values())
    selectors = {label: selector for label, _, selector in step.transformers}
    for label, branch, _ in step.transformers_:
        chosen = [origins[j] for j in step._transformer_to_input_indices[label]]
        if "categor" in str(getattr(selectors.get(label), "dtype_include", "")).lower():
            schema.by_type.update(origin for origin in chosen if origin is not None)
        carried = _follow_any(branch, chosen, schema, imputed) if chosen else None
        place = step.output_indices_[label]
        if carried is not None and len(carried) == place.stop - place.start:
            outputs[place] = carried
    return outputs


def _follow_imputer(step: Any, origins: Origins, schema: Schema) -> Origins | None:
    if step.strategy in ("mean", "median"):
        schema.numbers.update(origin for origin in origins if origin is not None)
    # An imputer drops the columns that were empty in training.
    kept = [o for o, fill in zip(origins, step.statistics_, strict=False) if not is_missing(fill)]
    added = len(step.indicator_.features_) if step.add_indicator else 0
    return kept + [None] * added if is_missing(step.missing_values) else None
