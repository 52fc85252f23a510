"""Extracts the trees of scikit-learn's forests, bagging, AdaBoost and gradient boosting as an
`Ensemble`, from which predictions for shuffled rows are computed without calling the model.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.adapter import library_of
from permgl.models.ensemble import Ensemble, Nodes, Reading, set_bits
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.structures import FIRST_WINS, Head, Unsupported
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_TREES = (
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
)
_SPLIT_BY_BITSET = 1  # the higher kinds of split send a category by its hash


def tree_count(model: Any) -> int:
    """Return how many decision trees a fitted scikit-learn tree model has, or 0 if it bags or
    boosts some other kind of estimator.
    """
    if hasattr(model, "estimator_") and not is_plain(model.estimator_):
        return 0
    rounds = len(getattr(model, "estimators_", getattr(model, "_predictors", [model])))
    return rounds * getattr(model, "n_trees_per_iteration_", 1)


def is_plain(tree: Any) -> bool:
    """Tell whether `tree` is one of scikit-learn's single decision trees or extra trees, and not a
    subclass or another model.
    """
    return library_of(tree) == "sklearn" and type(tree).__name__ in _TREES


def read_forest(model: Any, table: Table) -> Ensemble:
    """Extract a single tree, or a forest that averages several, as an `Ensemble`."""
    trees = _plain_trees(getattr(model, "estimators_", [model]))
    if hasattr(model, "classes_") and (model.n_outputs_ > 1 or model.n_classes_ < 2):
        raise Unsupported("it is a classifier with several outputs or one class")
    values = np.concatenate([tree.tree_.value for tree in trees])
    nodes = _nodes(trees, values.reshape(len(values), -1))
    coded = {}
    if getattr(model, "is_categorical_", None) is not None:  # from scikit-learn 1.10
        nodes = _with_categories(nodes, trees)
        coded = _coded(model, table, model.is_categorical_)
    return _mean(model, nodes, Reading(single=True, coded=coded))


def read_bagging(model: Any, table: Table) -> Ensemble:
    """Extract the decision trees of a `BaggingClassifier` or `BaggingRegressor` as an `Ensemble`
    that averages them. Each tree may have been fitted on only some of the columns and classes.
    """
    trees = _plain_trees(model.estimators_, categories=False)
    values = [tree.tree_.value[:, 0] for tree in trees]
    if hasattr(model, "classes_"):
        every_class = np.eye(model.n_classes_)
        values = [own @ every_class[t.classes_] for own, t in zip(values, trees, strict=True)]
    elif trees[0].n_outputs_ > 1:
        raise Unsupported("it has several outputs")
    return _mean(model, _bagged_nodes(model, np.concatenate(values)), Reading(single=True))


def read_isolation_forest(model: Any, table: Table) -> Ensemble:
    """Extract an `IsolationForest` as an `Ensemble` that adds up each row's path lengths."""
    from sklearn.ensemble._iforest import _average_path_length

    depths = np.concatenate(model._decision_path_lengths)
    lengths = depths + np.concatenate(model._average_path_length_per_tree) - 1.0
    nodes = _bagged_nodes(model, lengths[:, None])
    if model._max_features == model.n_features_in_:  # it then ignores the columns that it drew
        nodes = _nodes(model.estimators_, lengths[:, None])
    usual = len(model.estimators_) * _average_path_length([model._max_samples])[0]
    if not usual:
        raise Unsupported("its trees were fitted on one row")

    def decision(scores: np.ndarray) -> np.ndarray:
        return -(2 ** -(scores[0] / usual)) - model.offset_

    head = Head({DECISION: decision, PREDICT: lambda scores: np.where(decision(scores) < 0, -1, 1)})
    channel = np.zeros(len(nodes.sizes), np.intp)
    return Ensemble(nodes, Reading(single=True), np.zeros(1), head, channel)


def read_adaboost_classifier(model: Any, table: Table) -> Ensemble:
    """Extract the trees of an `AdaBoostClassifier` as an `Ensemble`.

    Each tree adds its weight to the class that it picks, and takes it from the other classes.
    """
    trees = _plain_trees(model.estimators_, categories=False)
    count = model.n_classes_
    if count < 2:
        raise Unsupported("it has one class")
    votes = []
    for tree, weight in zip(trees, model.estimator_weights_, strict=False):
        picked = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)][:, None] == model.classes_
        votes.append(np.where(picked, weight, -1 / (count - 1) * weight))
    # With two classes the sums mirror each other, and the model's score is their difference.
    values = np.concatenate(votes)
    if count == 2:
        values = 2 * values[:, 1:]

    @links.on_rows
    def proba(rows: np.ndarray) -> np.ndarray:
        return model._compute_proba_from_decision(rows[:, 0] if count == 2 else rows, count)

    return Ensemble(
        _nodes(trees, values),
        Reading(single=True),
        np.zeros(values.shape[1]),
        Head({DECISION: links.identity, PROBA: proba}, 0.0, FIRST_WINS),
        channel=np.zeros(len(trees), np.intp),
        divisor=model.estimator_weights_.sum(),
    )


def read_adaboost_regressor(model: Any, table: Table) -> Ensemble:
    """Extract an `AdaBoostRegressor` as an `Ensemble` that predicts its trees' weighted median."""
    trees = _plain_trees(model.estimators_, categories=False)
    weights = model.estimator_weights_[: len(trees)]

    def median(scores: np.ndarray) -> np.ndarray:
        from permgl.support.kernels.median import weighted_median

        return weighted_median(scores, weights)

    nodes = _nodes(trees, np.concatenate([tree.tree_.value[:, 0] for tree in trees]))
    zeros = np.zeros(len(trees))
    channel = np.arange(len(trees))
    return Ensemble(nodes, Reading(single=True), zeros, Head({PREDICT: median}), channel)


def read_gradient_boosting(model: Any, table: Table) -> Ensemble:
    """Extract the trees of a `GradientBoostingClassifier` or regressor as an `Ensemble`."""
    if not (model.init is None or isinstance(model.init, str)):
        raise Unsupported("it starts from an estimator of your own")
    trees = _plain_trees(model.estimators_.ravel(), categories=False)
    values = model.learning_rate * np.concatenate([tree.tree_.value[:, 0] for tree in trees])
    intercept = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    return _boosted(model, _nodes(trees, values), Reading(single=True), intercept)


def read_histogram_boosting(model: Any, table: Table) -> Ensemble:
    """Extract the trees of a `HistGradientBoostingClassifier` or regressor as an `Ensemble`."""
    trees = [tree for iteration in model._predictors for tree in iteration]
    # Joining records as bytes spares numpy from comparing their fields for every tree.
    records = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype)
    sizes = np.array([len(tree.nodes) for tree in trees])
    is_leaf = records["is_leaf"].astype(bool)

    order = np.arange(len(table.names))
    coded = {}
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
    reading = Reading(single=False, coded=coded)
    return _boosted(model, nodes.mirror(mirrored), reading, model._baseline_prediction.ravel())


def _plain_trees(trees: Any, categories: bool = True) -> Any:
    """Return the list `trees` unchanged if all are scikit-learn's own single decision trees, and
    else raise `Unsupported`. With `categories=False`, also raise if any has categorical columns.
    """
    for tree in trees:
        if not is_plain(tree):
            raise Unsupported("its members are not plain trees")
        if not categories and getattr(tree, "is_categorical_", None) is not None:
            raise Unsupported("its members encode categories of their own")
    return trees


def _nodes(trees: Any, values: np.ndarray) -> Nodes:
    """Return the node arrays of fitted scikit-learn `trees`, concatenated into one `Nodes`.
    `values` has a row for each node, with what it predicts.
    """

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree.tree_, name) for tree in trees])

    return Nodes(
        np.array([tree.tree_.node_count for tree in trees]),
        joined("children_left"),
        joined("children_right"),
        joined("feature"),
        joined("threshold"),
        joined("missing_go_to_left") == 0,
        values,
    )


def _bagged_nodes(model: Any, values: np.ndarray) -> Nodes:
    """Return the trees of a bagging model or isolation forest as flat node arrays. Each tree
    numbers only the columns that it was fitted on, so its splits are renumbered to the table's
    columns. `values`, (nodes, outputs), holds what each node predicts.
    """
    seen = zip(model.estimators_, model.estimators_features_, strict=True)
    column = np.concatenate([own.take(tree.tree_.feature, mode="clip") for tree, own in seen])
    return replace(_nodes(model.estimators_, values), column=column)


def _with_categories(nodes: Nodes, trees: Any) -> Nodes:
    """Return `nodes`, the flat arrays made from the fitted scikit-learn `trees`, with the trees'
    splits on categorical columns added.

    The trees list the categories that go left, so those splits are mirrored.
    """
    kinds = np.concatenate([tree.tree_.split_kind for tree in trees])
    if (kinds > _SPLIT_BY_BITSET).any():
        raise Unsupported("its categories are split by a hash")
    mirrored = kinds == _SPLIT_BY_BITSET
    bitsets = np.concatenate([tree.tree_._left_cat_bitset for tree in trees])
    categories = {node: set_bits(bitsets[node]) for node in np.flatnonzero(mirrored).tolist()}
    return replace(nodes, categories=categories).mirror(mirrored)


def _coded(model: Any, table: Table, encoded: np.ndarray) -> dict[int, np.ndarray]:
    """Return {position of a categorical column in `table`: float32 array (rows,) of the codes that
    the scikit-learn tree `model` gives to its values}.

    The model's preprocessing may reorder the columns. `encoded` is a boolean mask of the
    categorical ones after that.
    """
    parts = (table.take(np.arange(rows.start, rows.stop)).X for rows in spans(table.rows))
    codes = [model._preprocess_X(X, reset=False)[:, encoded].astype(np.float32) for X in parts]
    columns = np.flatnonzero(model.is_categorical_).tolist()
    return dict(zip(columns, np.concatenate(codes).T, strict=True))


def _mean(model: Any, nodes: Nodes, reading: Reading) -> Ensemble:
    """Return an `Ensemble` that reproduces `model`'s predictions or probabilities by averaging the
    trees in `nodes`. `reading` says how the table's values are converted for the trees.
    """
    trees = len(nodes.sizes)
    divisor = trees
    head = Head({PREDICT: links.identity})
    if hasattr(model, "classes_"):
        head = Head({PROBA: links.identity}, 0.0, FIRST_WINS)
        # Votes such as 0, ½ and 1 add up without rounding, so one class's tell both.
        votes = nodes.value[nodes.left < 0] * 2**20
        if model.n_classes_ == 2 and np.array_equal(votes, np.rint(votes)):
            nodes = replace(nodes, value=nodes.value[:, 1:])
            divisor = 1
            head = Head({PROBA: partial(_shares_of_votes, trees)}, trees / 2, FIRST_WINS)
    intercept = np.zeros(nodes.value.shape[1])
    return Ensemble(nodes, reading, intercept, head, np.zeros(trees, np.intp), divisor)


def _shares_of_votes(trees: int, second: np.ndarray) -> np.ndarray:
    """Return a binary forest's probabilities, (shuffles, rows, 2). `second`, (1, shuffles, rows),
    is the sum over its `trees` trees of their probabilities for the second class.
    """
    shares = np.concatenate([second, second])
    np.subtract(trees, shares[0], out=shares[0])
    return links.identity(np.divide(shares, trees, out=shares))


def _boosted(model: Any, nodes: Nodes, reading: Reading, intercept: np.ndarray) -> Ensemble:
    """Return an `Ensemble` that reproduces a gradient boosting `model`: `intercept` plus the sum of
    the trees in `nodes`, through the inverse link. A custom loss raises `Unsupported`.

    `reading` says how the table's values are converted for the trees.
    """
    if not isinstance(model.loss, str):
        raise Unsupported("it has a loss of your own")
    inverse = model._loss.link.inverse

    def of_two(scores: np.ndarray) -> np.ndarray:
        return links.both_classes(inverse(scores[0]))

    if hasattr(model, "classes_"):
        proba = links.on_rows(model._loss.predict_proba) if len(intercept) > 1 else of_two
        head = Head({DECISION: links.identity, PROBA: proba}, cut=0.0)
    else:
        head = Head({PREDICT: lambda scores: inverse(scores[0])})
    return Ensemble(nodes, reading, intercept, head, np.arange(len(nodes.sizes)) % len(intercept))


READERS: dict[str, Callable[[Any, Table], Any]] = {
    **dict.fromkeys(_TREES, read_forest),
    "AdaBoostClassifier": read_adaboost_classifier,
    "AdaBoostRegressor": read_adaboost_regressor,
    "BaggingClassifier": read_bagging,
    "BaggingRegressor": read_bagging,
    "ExtraTreesClassifier": read_forest,
    "ExtraTreesRegressor": read_forest,
    "GradientBoostingClassifier": read_gradient_boosting,
    "GradientBoostingRegressor": read_gradient_boosting,
    "HistGradientBoostingClassifier": read_histogram_boosting,
    "HistGradientBoostingRegressor": read_histogram_boosting,
    "IsolationForest": read_isolation_forest,
    "RandomForestClassifier": read_forest,
    "RandomForestRegressor": read_forest,
}
