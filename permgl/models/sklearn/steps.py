"""Follows columns through scikit-learn's preprocessing steps.

`lineage` finds the one input that each output depends on. A shuffle of that input can then be
applied to the outputs, without running the step again. `follow` finds what the steps expect of each
input, such as the levels of a category.
"""

from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.sklearn.wrappers import members
from permgl.support.text.matching import is_missing
from permgl.tables import Table

_ONE_FOR_ONE = frozenset(
    {
        "Binarizer",
        "MaxAbsScaler",
        "MinMaxScaler",
        "OrdinalEncoder",
        "PowerTransformer",
        "QuantileTransformer",
        "RobustScaler",
        "StandardScaler",
    }
)
_SELECTORS = frozenset(
    {
        "GenericUnivariateSelect",
        "RFE",
        "RFECV",
        "SelectFdr",
        "SelectFpr",
        "SelectFromModel",
        "SelectFwe",
        "SelectKBest",
        "SelectPercentile",
        "SequentialFeatureSelector",
        "VarianceThreshold",
    }
)
# These mix their inputs but treat each row by itself, which is harmless with one input.
_ROW_WISE = frozenset(
    {
        "CountVectorizer",
        "HashingVectorizer",
        "Normalizer",
        "PCA",
        "PolynomialFeatures",
        "TfidfTransformer",
        "TfidfVectorizer",
        "TruncatedSVD",
    }
)
_TEXT_READERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
_FORESTS = ("RandomForest", "ExtraTrees")


# Which input each output depends on


def lineage(step: Any, table: Table) -> np.ndarray | None:
    """Return, for each output column of the fitted scikit-learn transformer `step`, the position of
    the one column of `table` that it is computed from. None means that an output depends on
    several, or that the step is not known.
    """
    inputs = np.arange(len(table.names))
    if type(step).__name__ == "ColumnTransformer" and table.is_frame:
        # It selects by name, so the table may have other columns, in any order.
        position = {name: index for index, name in enumerate(table.X.columns)}
        names = getattr(step, "feature_names_in_", table.X.columns)
        inputs = np.array([position.get(name, -1) for name in names])
    try:
        return _sources(step, inputs)
    except (AttributeError, IndexError, KeyError, ValueError):
        return None  # not fitted, fitted on another table, or laid out as in another release


def _sources(step: Any, inputs: np.ndarray) -> np.ndarray | None:
    """Trace the output columns of the fitted transformer `step` back to the user's columns.

    `inputs` holds the position of the user's column behind each of the step's inputs, and the
    result holds the same for each output. It is None if some output depends on several columns, or
    if the step is not known.
    """
    if step is None or isinstance(step, str):
        return inputs[:0] if step == "drop" else inputs
    name = type(step).__name__ if "sklearn" in Adapter.of(step).libraries else None
    if name in _ONE_FOR_ONE or (name == "FunctionTransformer" and _is_elementwise(step)):
        return inputs
    if name in _SELECTORS:
        return inputs[step.get_support()]
    if name == "OneHotEncoder":
        return np.repeat(inputs, step._n_features_outs)
    if name == "KBinsDiscretizer":
        return inputs if step.encode == "ordinal" else np.repeat(inputs, step.n_bins_)
    if name == "SplineTransformer":
        return np.repeat(inputs, step.n_features_out_ // len(inputs))
    if name == "TargetEncoder":
        return np.repeat(inputs, len(step.encodings_) // len(inputs))
    if name == "MissingIndicator":
        return inputs[step.features_]
    if name == "SimpleImputer":
        return _imputed(step, inputs)
    if name == "FrozenEstimator":
        return _sources(step.estimator, inputs)
    if name == "Pipeline":
        return _chained(step, inputs)
    if name == "FeatureUnion":
        return _beside([_sources(branch, inputs) for _, branch in step.transformer_list])
    if name == "ColumnTransformer":
        return _by_branch(step, inputs)
    if name in _ROW_WISE and len(set(inputs)) == 1:
        width = getattr(step, "n_features", None) or len(step.get_feature_names_out())
        return np.repeat(inputs[:1], width)
    return None


def _is_elementwise(step: Any) -> bool:
    """Tell whether a `FunctionTransformer` is known to act on each cell alone."""
    function = step.func
    return function is None or (isinstance(function, np.ufunc) and function.signature is None)


def _imputed(step: Any, inputs: np.ndarray) -> np.ndarray:
    """Trace the output columns of the fitted `SimpleImputer` `step` back to the user's table.
    `inputs[i]` is the position of the user's column that its i-th input is computed from. The
    result gives that position for each output: the columns that it keeps, then its missing-value
    indicators.
    """
    flags = inputs[step.indicator_.features_] if step.add_indicator else inputs[:0]
    # It drops the columns that were empty when it was fitted.
    numbered = np.array([f"x{index}" for index in range(len(inputs))], object)
    names = getattr(step, "feature_names_in_", numbered)
    outputs = step.get_feature_names_out(names)
    kept = np.isin(names, outputs[: len(outputs) - len(flags)])
    return np.concatenate([inputs[kept], flags])


def _chained(pipeline: Any, inputs: np.ndarray) -> np.ndarray | None:
    """Trace the output columns of a fitted `pipeline` of transformers back to the user's table.
    `inputs[i]` is the position of the user's column that its i-th input is computed from. The
    result gives that position for each output, or is None if a step mixes columns or is not known.
    """
    for _, step in pipeline.steps:
        outputs = _sources(step, inputs)
        if outputs is None:
            return None
        inputs = outputs
    return inputs


def _by_branch(transformer: Any, inputs: np.ndarray) -> np.ndarray | None:
    """Trace the output columns of a fitted `ColumnTransformer` back to the user's table.
    `inputs[i]` is the position of the user's column that its i-th input is computed from. The
    result gives that position for each output, or is None if a branch mixes columns or is not
    known.
    """
    if len(inputs) != transformer.n_features_in_:
        return None
    parts = []
    for name, branch, _ in transformer.transformers_:
        taken = inputs[transformer._transformer_to_input_indices[name]]
        parts.append(_sources(branch, taken) if len(taken) else taken)
    return _beside(parts)


def _beside(parts: list[Any]) -> np.ndarray | None:
    """Concatenate a list of arrays, one for each branch of a `FeatureUnion` or `ColumnTransformer`,
    or return None if any of them is None.
    """
    if any(part is None for part in parts):
        return None
    return np.concatenate(parts)


# What the steps expect of their inputs


def follow(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
    """Record in `schema` which columns of the user's table the fitted scikit-learn estimator `step`
    takes as categories (with their levels), numbers or text.

    `origins[i]` is the position in the user's table of the step's i-th input, or None if an earlier
    step computed that input. The result is the same kind of list for the step's outputs, or None if
    none can be traced. `imputed` says that an earlier step may have filled in missing values.
    """
    kind = type(step).__name__
    own = [origin for origin in origins if origin is not None]
    if kind == "ColumnTransformer":
        return _follow_branches(step, origins, schema, imputed)
    if kind == "FunctionTransformer":
        return origins if step.func is None else None
    if kind == "SimpleImputer":
        return _follow_imputer(step, origins, schema)
    branches = [branch for _, branch in getattr(step, "transformer_list", ())]
    inners = members(step) or branches
    if kind in _TEXT_READERS:
        schema.texts |= dict.fromkeys(own, "")
    elif hasattr(step, "categories_"):
        schema.note(origins, {j: Levels.of(v, imputed) for j, v in enumerate(step.categories_)})
    elif inners:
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
    """Return the positions, among the input column `names`, of the columns that a fitted
    `ColumnTransformer` drops, and that the user's table may therefore lack.

    The set is empty unless the transformer picks its columns by name, since a missing column would
    shift the positions of the others.
    """
    used = set()
    for _, branch, selector in transformer.transformers_:
        if isinstance(branch, str) and branch == "drop":
            continue
        if isinstance(selector, slice):
            return set()
        used.update(np.atleast_1d(selector).tolist())
    if transformer.remainder != "drop" or not all(isinstance(key, str) for key in used):
        return set()
    return {j for j, name in enumerate(names) if name not in used}


def _follow_any(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
    """Record in `schema` what `step` expects of the columns of the user's table, such as numbers or
    certain levels. `step` is an estimator of any library, "passthrough", "drop" or None.

    `origins[i]` is the position in the user's table of the step's i-th input, or None if an earlier
    step computed that input. The result is the same kind of list for the step's outputs, or None if
    none can be traced. `imputed` says that missing values may have been filled in.
    """
    if step is None or isinstance(step, str):
        return None if step == "drop" else origins
    return Adapter.of(step).follow(origins, schema, imputed)


def _follow_branches(step: Any, origins: Origins, schema: Schema, imputed: bool) -> Origins:
    """Record in `schema` what each branch of the `ColumnTransformer` `step` expects of the columns
    of the user's table, such as numbers or certain levels.

    `origins[i]` is the position in the user's table of the step's i-th input, or None if an earlier
    step computed that input. The result is the same kind of list for the step's outputs. `imputed`
    says that missing values may have been filled in.
    """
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
    """Record in `schema` which columns of the user's table the `SimpleImputer` `step` needs as
    numbers.

    `origins[i]` is the position in the user's table of the step's i-th input, or None if an earlier
    step computed that input. The result is the same kind of list for the step's outputs, or None if
    the imputer replaces some other value than a missing one.
    """
    if step.strategy in ("mean", "median"):
        schema.numbers.update(origin for origin in origins if origin is not None)
    if not is_missing(step.missing_values):
        return None
    # An imputer drops the columns that were empty in training.
    kept = [o for o, fill in zip(origins, step.statistics_, strict=False) if not is_missing(fill)]
    added = len(step.indicator_.features_) if step.add_indicator else 0
    return kept + [None] * added
