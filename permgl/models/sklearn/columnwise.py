"""Which transformers commute with a shuffle, and which input each of their outputs comes from."""

from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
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


def lineage(step: Any, table: Table) -> np.ndarray | None:
    """`Adapter.lineage` for one of scikit-learn's transformers."""
    inputs = np.arange(len(table.names))
    if type(step).__name__ == "ColumnTransformer" and table.is_frame:
        # It selects by name, so the table may have other columns, in any order.
        position = {name: index for index, name in enumerate(table.X.columns)}
        names = getattr(step, "feature_names_in_", table.X.columns)
        inputs = np.array([position.get(name, -1) for name in names])
    try:
        return _origins(step, inputs)
    except (AttributeError, IndexError, KeyError, ValueError):
        return None  # not fitted, fitted on another table, or laid out as in another release


def _origins(step: Any, inputs: np.ndarray) -> np.ndarray | None:
    """For each output column, the entry of `inputs` that it alone depends on; None if unknown."""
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
        return _origins(step.estimator, inputs)
    if name == "Pipeline":
        return _chained(step, inputs)
    if name == "FeatureUnion":
        return _beside([_origins(branch, inputs) for _, branch in step.transformer_list])
    if name == "ColumnTransformer":
        return _by_branch(step, inputs)
    if name in _ROW_WISE and len(set(inputs)) == 1:
        width = getattr(step, "n_features", None) or len(step.get_feature_names_out())
        return np.repeat(inputs[:1], width)
    return None


def _is_elementwise(step: Any) -> bool:
    function = step.func
    return function is None or (isinstance(function, np.ufunc) and function.signature is None)


def _imputed(step: Any, inputs: np.ndarray) -> np.ndarray:
    flags = inputs[step.indicator_.features_] if step.add_indicator else inputs[:0]
    # It drops the columns that were empty when it was fitted.
    numbered = np.array([f"x{index}" for index in range(len(inputs))], object)
    names = getattr(step, "feature_names_in_", numbered)
    outputs = step.get_feature_names_out(names)
    kept = np.isin(names, outputs[: len(outputs) - len(flags)])
    return np.concatenate([inputs[kept], flags])


def _chained(pipeline: Any, inputs: np.ndarray) -> np.ndarray | None:
    for _, step in pipeline.steps:
        if (outputs := _origins(step, inputs)) is None:
            return None
        inputs = outputs
    return inputs


def _by_branch(transformer: Any, inputs: np.ndarray) -> np.ndarray | None:
    if len(inputs) != transformer.n_features_in_:
        return None
    parts = []
    for name, branch, _ in transformer.transformers_:
        taken = inputs[transformer._transformer_to_input_indices[name]]
        parts.append(_origins(branch, taken) if len(taken) else taken)
    return _beside(parts)


def _beside(parts: list[Any]) -> np.ndarray | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)
