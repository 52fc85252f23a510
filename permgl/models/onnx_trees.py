"""Extracts the trees of an ONNX model that is one `TreeEnsembleRegressor` or
`TreeEnsembleClassifier`, as skl2onnx writes scikit-learn's forests and boosting.

On one thread, ONNX Runtime adds the leaves in float32 and in the trees' order, and then the base
values. The ensemble is described in just that way, so its scores match to the last bit.
"""

import importlib
from importlib.util import find_spec
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.ensemble import Ensemble, Nodes, Reading
from permgl.models.responses import PREDICT, PROBA
from permgl.models.structures import FIRST_WINS, Head, Unsupported

_ENSEMBLES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor")
_PACKAGING = ("Cast", "Identity", "ZipMap")  # operators that only hand the trees' outputs over


def tree_attributes(content: bytes) -> dict[str, Any] | None:
    """Return the attributes of a serialised ONNX model's tree ensemble, as {name: protobuf}.

    None means that the model is not just one ensemble, or that `onnx` is not installed.
    """
    if b"TreeEnsemble" not in content or not find_spec("onnx"):
        return None
    try:
        first, *others = importlib.import_module("onnx").load_from_string(content).graph.node
    except importlib.import_module("google.protobuf.message").DecodeError:
        return None  # the runtime has a format of its own too, and reports a damaged file
    if first.op_type not in _ENSEMBLES or any(node.op_type not in _PACKAGING for node in others):
        return None
    return {each.name: each for each in first.attribute}


def read_trees(attributes: dict[str, Any], classes: np.ndarray | None) -> Ensemble:
    """Turn the `attributes` of an ONNX tree ensemble, {name: protobuf}, into an `Ensemble`.
    `classes` are a classifier's labels, and None for a regressor.
    """

    def integers(name: str) -> np.ndarray:
        return np.array(attributes[name].ints[:], np.intp)

    def floats(name: str) -> np.ndarray:
        return np.array(attributes[name].floats[:] if name in attributes else (), np.float32)

    modes = np.array(attributes["nodes_modes"].strings[:])
    is_leaf = modes == b"LEAF"
    is_sum = "aggregate_function" not in attributes or attributes["aggregate_function"].s == b"SUM"
    if not (is_sum and (is_leaf | (modes == b"BRANCH_LEQ")).all()):
        raise Unsupported("its trees are not summed, or have other splits than x <= threshold")
    tree_of = integers("nodes_treeids")
    sizes = np.bincount(tree_of)
    roots = np.cumsum(sizes) - sizes
    if not np.array_equal(roots[tree_of] + integers("nodes_nodeids"), np.arange(len(tree_of))):
        raise Unsupported("its nodes are not listed in order")

    kind = "class" if "class_ids" in attributes else "target"
    leaves = roots[integers(f"{kind}_treeids")] + integers(f"{kind}_nodeids")
    outputs = integers(f"{kind}_ids")
    # The base values are added last, so they become one more tree, of a single leaf.
    value = np.zeros((len(tree_of) + 1, outputs.max() + 1), np.float32)
    value[leaves, outputs] = floats(f"{kind}_weights")
    base = floats("base_values")
    value[-1, : len(base)] = base
    nodes = Nodes(
        np.append(sizes, 1),
        np.append(np.where(is_leaf, -1, integers("nodes_truenodeids")), -1),
        np.append(integers("nodes_falsenodeids"), -1),
        np.append(integers("nodes_featureids"), 0),
        np.append(floats("nodes_values"), 0.0),
        np.append(integers("nodes_missing_value_tracks_true") == 0, False),
        value,
    )
    head = _head(attributes["post_transform"].s, classes, value[:-1])
    intercept = np.zeros(value.shape[1], np.float32)
    return Ensemble(nodes, Reading(single=True), intercept, head, np.zeros(len(sizes) + 1, np.intp))


def _head(transform: bytes, classes: np.ndarray | None, leaves: np.ndarray) -> Head:
    """Return the functions and class threshold that turn an ONNX tree ensemble's summed leaf values
    into predictions or probabilities, or raise `Unsupported`. `transform` is its `post_transform`
    attribute, `classes` its labels (None for a regressor), and `leaves` its leaf values, (nodes,
    outputs).

    With two classes, ONNX Runtime takes the sum for a probability unless some leaf is negative.
    """
    if classes is None:
        if transform == b"NONE" and leaves.shape[1] == 1:
            return Head({PREDICT: lambda scores: scores[0, ..., None]})
    elif len(classes) == 2 and leaves.shape[1] == 1:
        if transform == b"NONE" and leaves.min() >= 0:
            return Head({PROBA: lambda scores: links.both_classes(scores[0])}, 0.5, FIRST_WINS)
        if transform == b"LOGISTIC" and leaves.min() < 0:
            return Head({PROBA: _logistic}, 0.0, FIRST_WINS)
    elif len(classes) == leaves.shape[1] > 2 and transform in (b"NONE", b"SOFTMAX"):
        return Head({PROBA: links.identity if transform == b"NONE" else _softmax}, 0.0, FIRST_WINS)
    raise Unsupported("its trees' sums are turned into outputs in an unknown way")


def _logistic(scores: np.ndarray) -> np.ndarray:
    """Turn log odds, (1, shuffles, rows), into two classes' probabilities, (shuffles, rows, 2),
    rounded as ONNX Runtime rounds them: the smaller is 1 less the larger.
    """
    larger = links.C_SIGMOID(np.abs(scores))
    margins = np.concatenate([-scores, scores])
    return links.identity(np.where(margins < 0, 1 - larger, larger))


def _softmax(scores: np.ndarray) -> np.ndarray:
    """Turn raw scores, (classes, shuffles, rows), into probabilities, (shuffles, rows, classes),
    summing in float32 as ONNX Runtime does.
    """
    shares = np.subtract(scores, scores.max(axis=0), order="C")
    links.c_exp(shares, out=shares)
    return links.identity(shares / shares.sum(axis=0))
