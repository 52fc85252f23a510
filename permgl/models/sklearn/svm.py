"""Extracts the weights of scikit-learn's support vector machines with the RBF or linear kernel, and
of RBF kernel ridge, so that predictions for shuffled rows can be computed without calling the
model.
"""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.structures import Head, Linear, Link, RbfMachine, Unsupported
from permgl.tables import Table

_MOST_CLASSES = 12  # each pair of classes is a channel
_MOST_CANCELLATION = 1e7  # the ratio of the support vectors' terms to their sum


def read_svm(model: Any, table: Table) -> Linear | RbfMachine:
    """Extract the weights of an `SVC`, `SVR`, `NuSVC` or `NuSVR` with the linear kernel, or the
    support vectors and their weights with the RBF kernel.
    """
    if model.kernel not in ("linear", "rbf"):
        raise Unsupported("its kernel is neither linear nor RBF")
    classes = len(getattr(model, "classes_", ()))
    head = Head({PREDICT: links.identity})
    if classes == 2:
        head = Head({DECISION: links.identity, **_probabilities(model, -1)}, cut=0.0)
    if model.kernel == "linear":
        # On whole numbers a pair's score is often 0 but for rounding, which then decides its vote.
        if classes > 2:
            raise Unsupported("it has a linear kernel and over two classes")
        return _linear(model, head)
    if table.is_sparse or model._sparse:
        raise Unsupported("its rows are sparse")
    if classes > _MOST_CLASSES:
        raise Unsupported(f"it has over {_MOST_CLASSES} classes")
    weights = model.dual_coef_
    if classes > 2:
        weights = _pairwise_weights(model)
        head = _pairwise_head(model)
    return RbfMachine(model.support_vectors_, weights, model.intercept_, model._gamma, head)


def _linear(model: Any, head: Head) -> Linear:
    """Return a binary or regression SVM with the linear kernel as a `Linear`, with one weight for
    each column. `head` holds the functions that turn its score into predictions.

    libsvm instead sums a term for each support vector. Those terms largely cancel, so the result
    allows for more rounding, and `Unsupported` is raised if the weights are nothing but rounding
    error.
    """
    weights = model.coef_.toarray() if model._sparse else model.coef_
    terms = (abs(model.dual_coef_) @ abs(model.support_vectors_)).sum()
    remainder = np.abs(weights).sum()
    if terms >= _MOST_CANCELLATION * remainder:
        raise Unsupported("its weights are 0 but for rounding")
    epsilon = np.finfo(float).eps
    # ROC AUC depends on the order of tied rows, which only libsvm's own rounding decides.
    if head.cut is not None and _has_ties(model.support_vectors_, weights[0], epsilon * terms):
        raise Unsupported("different rows get scores that are equal but for rounding")
    return Linear(weights, model.intercept_, head, epsilon * terms / remainder)


def _has_ties(vectors: Any, weights: np.ndarray, rounding: float) -> bool:
    """Tell whether two different rows of the dense or sparse matrix `vectors` have scores,
    `row · weights`, within `rounding` of each other. That is common with whole numbers.
    """
    scores = vectors @ weights
    order = np.argsort(scores)
    tied = np.flatnonzero(np.diff(scores[order]) <= rounding)
    return bool((vectors[order[tied]] != vectors[order[tied + 1]]).sum())


def read_kernel_ridge(model: Any, table: Table) -> RbfMachine:
    """Extract the training vectors and weights of a `KernelRidge` with the RBF kernel."""
    vectors = model.X_fit_
    weights = np.atleast_2d(model.dual_coef_.T)
    if model.kernel != "rbf" or table.is_sparse or not isinstance(vectors, np.ndarray):
        raise Unsupported("its kernel is not RBF, or its rows are sparse")
    if vectors.dtype != np.float64 or model.dual_coef_.ndim > 1:
        raise Unsupported("it has several outputs, or computes in single precision")
    gamma = 1 / vectors.shape[1] if model.gamma is None else model.gamma
    return RbfMachine(vectors, weights, np.zeros(1), gamma, Head({PREDICT: links.identity}))


def _pairwise_weights(model: Any) -> np.ndarray:
    """Return the weights of the support vectors for each pair of classes, (pairs, vectors).

    libsvm packs them into one row fewer than there are classes.
    """
    ends = np.cumsum(model.n_support_)
    of_class = [slice(end - count, end) for end, count in zip(ends, model.n_support_, strict=True)]
    pairs = list(combinations(range(len(of_class)), 2))
    weights = np.zeros((len(pairs), ends[-1]))
    for row, (i, j) in zip(weights, pairs, strict=True):
        row[of_class[i]] = model.dual_coef_[j - 1, of_class[i]]
        row[of_class[j]] = model.dual_coef_[i, of_class[j]]
    return weights


def _pairwise_head(model: Any) -> Head:
    """Return the functions that turn an `SVC`'s one-vs-one scores into its labels, decision values
    and probabilities.
    """
    from sklearn.utils.multiclass import _ovr_decision_function

    count = len(model.classes_)
    against_the_rest = links.on_rows(lambda rows: _ovr_decision_function(rows < 0, -rows, count))

    def predict(scores: np.ndarray) -> np.ndarray:
        # The votes are the whole part of these scores, and the rest only breaks ties.
        votes = against_the_rest(scores)
        if not model.break_ties:
            votes = votes.round()
        return model.classes_[votes.argmax(axis=-1)]

    decision = against_the_rest if model.decision_function_shape == "ovr" else links.identity
    return Head({PREDICT: predict, DECISION: decision, **_probabilities(model, 1)})


def _probabilities(model: Any, sign: int) -> dict[str, Link]:
    """Return {"predict_proba": function from one-vs-one scores to probabilities}, or {} if the
    model has no such method.

    `sign` is -1 for two classes, where scikit-learn negates libsvm's scores.
    """
    if not hasattr(model, PROBA):
        return {}
    return {PROBA: partial(_coupled, sign * model._probA, model._probB, len(model.classes_))}


def _coupled(slopes: np.ndarray, offsets: np.ndarray, count: int, scores: np.ndarray) -> np.ndarray:
    """Turn an SVC's one-vs-one `scores`, (pairs of classes, shuffles, rows), into libsvm's
    probabilities for `count` classes, (shuffles, rows, classes). `slopes` and `offsets` are each
    pair's Platt scaling.

    The pairs are coupled by the second method of Wu, Lin and Weng (2004). It stops well short of
    convergence, so each row must stop after the very step at which libsvm stops.
    """
    from scipy.special import expit

    flat = scores.reshape(len(scores), -1)
    wins = expit(-(flat * slopes[:, None] + offsets[:, None])).clip(1e-7, 1 - 1e-7)
    Q = np.zeros((count, count, flat.shape[1]))
    for win, (i, j) in zip(wins, combinations(range(count), 2), strict=True):
        Q[i, i] += (1 - win) ** 2
        Q[j, j] += win**2
        Q[i, j] = Q[j, i] = -win * (1 - win)
    shares = np.full(Q.shape[1:], 1 / count)
    rows = np.arange(flat.shape[1])
    for _ in range(max(100, count)):
        p = shares[:, rows]
        Qp = np.einsum("ijr,jr->ir", Q, p)
        pQp = (p * Qp).sum(axis=0)
        going = np.abs(Qp - pQp).max(axis=0) >= 0.005 / count
        if not going.any():
            break
        rows = rows[going]
        Q = Q[..., going]
        p = p[:, going]
        Qp = Qp[:, going]
        pQp = pQp[going]
        for i in range(count):
            step = (pQp - Qp[i]) / Q[i, i]
            p[i] += step
            pQp = (pQp + step * (step * Q[i, i] + 2 * Qp[i])) / (1 + step) ** 2
            Qp = (Qp + step * Q[i]) / (1 + step)
            p /= 1 + step
        shares[:, rows] = p
    return links.identity(shares.reshape(count, *scores.shape[1:]))


READERS = {
    "KernelRidge": read_kernel_ridge,
    **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR"), read_svm),
}
