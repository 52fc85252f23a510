"""scikit-learn's trees, forests, gradient boosting and histogram boosting."""

from dataclasses import replace
from typing import Any

import numpy as np

from permgl.models.ensemble import (
    Cells,
    Ensemble,
    Link,
    Nodes,
    Unsupported,
    both_classes,
    class_name,
    exponential,
    identity,
    set_bits,
    sigmoid,
    softmax,
)
from permgl.parallel.threads import spans
from permgl.tables.table import Table

TREES = {
    f"sklearn.{kind}Tree{task}"
    for kind in ("Decision", "Extra")
    for task in ("Classifier", "Regressor")
}

# By the class of a boosted model's link: what its scores become.
_REGRESSION_LINKS: dict[str, Link] = {"IdentityLink": identity, "LogLink": exponential}
_PROBABILITY_LINKS: dict[str, Link] = {
    "LogitLink": lambda scores: both_classes(sigmoid(scores)),
    "HalfLogitLink": lambda scores: both_classes(sigmoid(2 * scores)),
    "MultinomialLogit": softmax,
}

_SPLIT_BY_BITSET = 1  # the higher kinds of split send a category by its hash


def read_forest(model: Any, table: Table) -> Ensemble:
    """A single tree, or the mean of several."""
    trees = getattr(model, "estimators_", [model])
    classifies = hasattr(model, "classes_")
    if classifies and (model.n_outputs_ > 1 or model.n_classes_ < 2):
        raise Unsupported("a classifier with several outputs or one class")
    values = np.concatenate([tree.tree_.value for tree in trees])
    nodes = _nodes(trees, values.reshape(len(values), -1))
    links: dict[str, Link] = {"predict_proba" if classifies else "predict": identity}
    cut = 0.0 if classifies else None
    if classifies and model.n_classes_ == 2:
        # Votes such as 0, ½ and 1 add up without rounding, so one class's tell both.
        votes = nodes.value[nodes.left < 0] * 2**20
        if np.array_equal(votes, np.rint(votes)):
            nodes, cut = replace(nodes, value=nodes.value[:, 1:]), 0.5
            links = {"predict_proba": lambda scores: both_classes(identity(scores))}
    coded = {}
    if getattr(model, "is_categorical_", None) is not None:  # from scikit-learn 1.10
        nodes = _with_categories(nodes, trees)
        coded = _coded(model, table, model.is_categorical_)
    return Ensemble(
        nodes,
        Cells(single=True, coded=coded),
        np.zeros(nodes.value.shape[1]),
        links,
        channel=np.zeros(len(trees), np.intp),
        divisor=len(trees),
        cut=cut,
        averages=True,
    )


def read_gradient_boosting(model: Any, table: Table) -> Ensemble:
    if not (model.init is None or isinstance(model.init, str)):
        raise Unsupported("an initial estimator of the user's")
    trees = model.estimators_.ravel()
    values = model.learning_rate * np.concatenate([tree.tree_.value[:, 0] for tree in trees])
    intercept = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    return _boosted(model, _nodes(trees, values), Cells(single=True), intercept)


def read_histogram_boosting(model: Any, table: Table) -> Ensemble:
    trees = [tree for iteration in model._predictors for tree in iteration]
    # Joining records as bytes spares numpy from comparing their fields for every tree.
    records = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype)
    sizes = np.array([len(tree.nodes) for tree in trees])
    is_leaf = records["is_leaf"].astype(bool)

    order, coded = np.arange(len(table.names)), {}
    if model.is_categorical_ is not None:
        # The model moves the categorical columns to the front.
        order = np.argsort(~model.is_categorical_, kind="stable")
        coded = _coded(model, table, model.is_categorical_[order])

    # The model lists the categories that go left, so those splits are mirrored.
    mirrored = records["is_categorical"].astype(bool) & ~is_leaf
    tree_of = np.repeat(np.arange(len(trees)), sizes)
    categories = {
        node: set_bits(trees[tree_of[node]].raw_left_cat_bitsets[records["bitset_idx"][node]])
        for node in np.flatnonzero(mirrored).tolist()
    }
    nodes = Nodes(
        sizes,
        np.where(is_leaf, -1, records["left"].astype(np.intp)),
        records["right"].astype(np.intp),
        order[records["feature_idx"]],
        records["num_threshold"],
        records["missing_go_to_left"] == 0,
        records["value"][:, None],
        categories,
    )
    cells = Cells(single=False, coded=coded)
    return _boosted(model, nodes.mirror(mirrored), cells, model._baseline_prediction.ravel())


def _nodes(trees: Any, values: np.ndarray) -> Nodes:
    if any(class_name(tree) not in TREES for tree in trees):
        raise Unsupported("members that are not plain trees")
    cores = [tree.tree_ for tree in trees]
    fields = "children_left", "children_right", "feature", "threshold", "missing_go_to_left"
    left, right, column, threshold, missing_left = (
        np.concatenate([getattr(core, name) for core in cores]) for name in fields
    )
    sizes = np.array([core.node_count for core in cores])
    return Nodes(sizes, left, right, column, threshold, missing_left == 0, values)


def _with_categories(nodes: Nodes, trees: Any) -> Nodes:
    """The trees list the categories that go left, so those splits are mirrored."""
    kinds = np.concatenate([tree.tree_.split_kind for tree in trees])
    if (kinds > _SPLIT_BY_BITSET).any():
        raise Unsupported("categories that are split by a hash")
    mirrored = kinds == _SPLIT_BY_BITSET
    bitsets = np.concatenate([tree.tree_._left_cat_bitset for tree in trees])
    categories = {node: set_bits(bitsets[node]) for node in np.flatnonzero(mirrored).tolist()}
    return replace(nodes, categories=categories).mirror(mirrored)


def _coded(model: Any, table: Table, encoded: np.ndarray) -> dict[int, np.ndarray]:
    """The model's numbers for each categorical column's levels, which it puts at `encoded`."""
    parts = (table.take(np.arange(rows.start, rows.stop)).X for rows in spans(table.rows))
    codes = [model._preprocess_X(X, reset=False)[:, encoded].astype(np.float32) for X in parts]
    columns = np.flatnonzero(model.is_categorical_).tolist()
    return dict(zip(columns, np.concatenate(codes).T, strict=True))


def _boosted(model: Any, nodes: Nodes, cells: Cells, intercept: np.ndarray) -> Ensemble:
    classifies = hasattr(model, "classes_")
    link = (_PROBABILITY_LINKS if classifies else _REGRESSION_LINKS).get(
        type(model._loss.link).__name__
    )
    if link is None or not isinstance(model.loss, str):
        raise Unsupported("a loss of the user's")
    links = {"decision_function": identity, "predict_proba": link}
    return Ensemble(
        nodes,
        cells,
        intercept,
        links if classifies else {"predict": link},
        channel=np.arange(len(nodes.sizes)) % len(intercept),
        cut=0.0 if classifies else None,
    )
