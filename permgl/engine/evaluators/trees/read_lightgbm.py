"""LightGBM's boosters and their scikit-learn wrappers, read from the text form of the model."""

import re
from typing import Any

import numpy as np

from permgl.engine.evaluators.trees.cells import categorical_columns, category_codes
from permgl.models.ensemble import (
    Cells,
    Ensemble,
    Link,
    Nodes,
    Unsupported,
    both_classes,
    exponential,
    identity,
    set_bits,
    sigmoid,
    softmax,
)
from permgl.tables.table import Table

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), identity),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), identity),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), exponential),
    **dict.fromkeys(("binary", "cross_entropy"), sigmoid),
    "multiclass": softmax,
}

# The bits of a split's `decision_type`, and the values of the two above them.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)
_ZERO = float(np.float32(1e-35))  # anything no larger is zero to LightGBM


def read_lightgbm(model: Any, table: Table) -> Ensemble:
    booster = getattr(model, "booster_", model)
    if booster is not model and any(key.startswith("pred_early") for key in model.get_params()):
        raise Unsupported("predictions that stop early")
    # Like `predict`, this ends at the best iteration.
    header, _, body = booster.model_to_string().partition("\nTree=")
    body = body.rpartition("\nend of trees")[0]
    settings = dict(line.partition("=")[::2] for line in header.split("\n"))
    objective, *options = settings.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options or "\nis_linear=1" in body or not body:
        raise Unsupported("this objective, or linear leaves")

    nodes, zero_missing = _nodes(body)
    channels = int(settings["num_tree_per_iteration"])
    divisor = len(nodes.sizes) // channels if "average_output" in settings else 1
    steepness = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    link = _LINKS[objective]

    def respond(scores: np.ndarray) -> np.ndarray:
        return link(scores if steepness == 1 else steepness * scores)

    links: dict[str, Link] = {"predict": respond}
    if hasattr(model, "classes_"):
        if link not in (sigmoid, softmax):
            raise Unsupported("a classifier whose objective gives no probabilities")
        links = {
            "predict_proba": respond if channels > 1 else lambda s: both_classes(respond(s)),
            "decision_function": lambda scores: identity(scores) * divisor,
        }
    cells = Cells(
        single=_reads_single(table, wrapped=booster is not model),
        coded=_coded(booster, table),
        missing=(-_ZERO, _ZERO) if zero_missing else (np.nan, np.nan),
        lowest_category=float(np.nextafter(-1, 0)),
    )
    return Ensemble(
        nodes,
        cells,
        np.zeros(channels),
        links,
        channel=np.arange(len(nodes.sizes)) % channels,
        divisor=divisor,
        cut=0.0 if link in (sigmoid, softmax) else None,
        slack=1 / steepness,
    )


def _nodes(body: str) -> tuple[Nodes, bool]:
    """The trees, each with its splits before its leaves, and whether zeros count as missing."""

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", body)

    def numbers(name: str, dtype: type = np.intp) -> np.ndarray:
        return np.array(" ".join(lines(name)).split(), dtype)

    splits = numbers("num_leaves") - 1
    sizes = 2 * splits + 1
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    inner = np.arange(sizes.sum()) < (np.cumsum(sizes) - sizes + splits)[tree_of]

    def spread(values: np.ndarray, fill: int = 0) -> np.ndarray:
        full = np.full(len(inner), fill, values.dtype)
        full[inner] = values
        return full

    def children(name: str) -> np.ndarray:
        child = numbers(name)
        return spread(np.where(child < 0, splits[tree_of[inner]] + ~child, child), -1)

    decision, threshold = spread(numbers("decision_type")), spread(numbers("threshold", float))
    missing, mirrored = decision >> 2 & 3, decision & _CATEGORICAL > 0
    zero_missing = bool((missing == _ZERO_MISSING).any())
    if zero_missing and (mirrored | (missing == _NAN_MISSING)).any():
        raise Unsupported("zeros that are missing in some columns only")
    # A split that knows of no missing values reads them as 0; one on categories sends them right.
    goes_right = np.where(missing == _NONE_MISSING, threshold < 0, decision & _DEFAULT_LEFT == 0)

    # The model lists the categories that go left, so those splits are mirrored.
    bitsets = {
        tree: np.split(np.array(words.split(), np.uint32), np.array(bounds.split()[1:], np.intp))
        for tree, words, bounds in zip(
            np.flatnonzero(numbers("num_cat")).tolist(),
            lines("cat_threshold"),
            lines("cat_boundaries"),
            strict=True,
        )
    }
    categories = {
        node: set_bits(bitsets[tree_of[node]][int(threshold[node])])
        for node in np.flatnonzero(mirrored).tolist()
    }
    value = np.zeros((len(inner), 1))
    value[~inner, 0] = numbers("leaf_value", float)
    nodes = Nodes(
        sizes,
        children("left_child"),
        children("right_child"),
        spread(numbers("split_feature")),
        threshold,
        goes_right | mirrored,
        value,
        categories,
    )
    return nodes.mirror(mirrored), zero_missing


def _reads_single(table: Table, wrapped: bool) -> bool:
    """An array is read as float32 unless it is float64, which a wrapper makes of objects."""
    if table.kind != "array":
        return False
    return table.X.dtype != np.float64 and not (wrapped and table.X.dtype == object)


def _coded(booster: Any, table: Table) -> dict[int, np.ndarray]:
    columns = {j: table.column(j) for j in categorical_columns(table)}
    levels = booster.pandas_categorical
    if levels is None or table.kind != "pandas":
        levels = [column.cat.categories for column in columns.values()]
    if len(levels) != len(columns):
        raise Unsupported("other categorical columns than the model was fitted on")
    return {j: category_codes(columns[j], known) for j, known in zip(columns, levels, strict=True)}
