"""XGBoost's boosters and their scikit-learn wrappers, read from the JSON form of the model."""

import json
from itertools import chain, pairwise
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
    sigmoid,
    softmax,
)
from permgl.tables.table import Table

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"), identity),
    **dict.fromkeys(("reg:pseudohubererror", "reg:quantileerror", "binary:logitraw"), identity),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), identity),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), exponential),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), sigmoid),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), softmax),
}


def read_xgboost(model: Any, table: Table) -> Ensemble:
    wrapped = hasattr(model, "get_booster")
    learner = json.loads((model.get_booster() if wrapped else model).save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if booster["name"] not in ("gbtree", "dart") or objective not in _LINKS:
        raise Unsupported("this booster or objective")
    forest = booster.get("gbtree", booster)["model"]
    trees = forest["trees"]
    # A wrapper predicts up to the best iteration, and a native booster with all its trees.
    if wrapped and (best := learner["attributes"].get("best_iteration")) is not None:
        trees = trees[: forest["iteration_indptr"][int(best) + 1]]
    if not trees or any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise Unsupported("no trees, or leaves with several outputs")

    settings, link = learner["learner_model_param"], _LINKS[objective]
    channels = max(int(settings["num_class"]), int(settings["num_target"]))
    if objective == "reg:quantileerror" and channels > 1:
        raise Unsupported("several quantiles, which XGBoost is free to put in order")
    base = np.broadcast_to(np.float32(json.loads(settings["base_score"])), channels)
    if link is sigmoid:
        base = -np.log(1 / base - 1)
    elif link is exponential:
        base = np.log(base)

    missing = np.nan if not wrapped or model.missing is None else float(np.float32(model.missing))
    coded = _coded(forest, table)
    if coded and not np.isnan(missing):
        raise Unsupported("a number for missing values that could also be a level's code")
    decides = link is softmax or (channels == 1 and (link is sigmoid or "logitraw" in objective))
    # Older versions keep dropout's weights in a booster of its own, and newer ones with the trees.
    weights = booster.get("weight_drop") or forest.get("weight_drop") or np.ones(len(trees))
    return Ensemble(
        _nodes(trees, weights[: len(trees)]),
        Cells(True, coded, missing=(missing, missing), absent=np.nan),
        base.astype(np.float64),
        _links(objective, channels, classifies=hasattr(model, "predict_proba")),
        channel=np.array(forest["tree_info"][: len(trees)]),
        cut=0.0 if decides else None,
        epsilon=float(np.finfo(np.float32).eps),
    )


def _links(objective: str, channels: int, classifies: bool) -> dict[str, Link]:
    """They work in float32 as XGBoost does, so that scores saturate and tie where its own do."""
    link = _LINKS[objective]

    def respond(scores: np.ndarray) -> np.ndarray:
        return link(scores.astype(np.float32))

    if not classifies and objective == "multi:softmax":
        return {"predict": lambda scores: scores.argmax(axis=-1).astype(np.float32)}
    if not classifies:
        return {"predict": respond}
    if link is sigmoid and channels == 1:
        return {"predict_proba": lambda scores: both_classes(respond(scores))}
    # With two classes, `predict` under multi:softprob returns a column for each.
    if link is softmax and (channels > 2 or objective == "multi:softmax"):
        return {"predict_proba": respond}
    raise Unsupported("a classifier with several labels, or no probabilities")


def _nodes(trees: list[dict[str, Any]], weights: Any) -> Nodes:
    def numbers(name: str, dtype: type = np.intp) -> np.ndarray:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    left = numbers("left_children")
    categories = {
        start + node: np.array(tree["categories"][first : first + count])
        for tree, start in zip(trees, (np.cumsum(sizes) - sizes).tolist(), strict=True)
        for node, first, count in zip(
            tree["categories_nodes"],
            tree["categories_segments"],
            tree["categories_sizes"],
            strict=True,
        )
        if left[start + node] >= 0
    }
    # This holds a split's threshold, which itself goes right, or a leaf's value.
    conditions = numbers("split_conditions", np.float32).astype(np.float64)
    return Nodes(
        sizes,
        left,
        numbers("right_children"),
        numbers("split_indices"),
        np.nextafter(conditions, -np.inf),
        ~numbers("default_left", bool),
        (conditions * np.repeat(np.float32(weights), sizes))[:, None],
        categories,
    )


def _coded(forest: dict[str, Any], table: Table) -> dict[int, np.ndarray]:
    """From version 3.1 a model keeps its levels, and renumbers a frame's to match."""
    stored = forest.get("cats", {}).get("enc")
    coded = {}
    for j in categorical_columns(table):
        column = table.column(j)
        levels = _levels(stored[j]) if stored else column.cat.categories
        if not column.cat.categories.isin(levels).all():
            raise Unsupported("levels that the model does not know")
        coded[j] = category_codes(column, levels)
    return coded


def _levels(stored: dict[str, Any]) -> list[Any]:
    if "offsets" not in stored:
        return stored["values"]
    if not all(0 <= byte < 128 for byte in stored["values"]):
        raise Unsupported("levels beyond ASCII, which XGBoost stores cut at the wrong places")
    text = bytes(stored["values"]).decode()
    return [text[start:end] for start, end in pairwise(stored["offsets"])]
