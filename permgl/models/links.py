"""Inverse link functions, which turn a model's raw scores into its predictions or probabilities.

Raw scores have the shape (channels, trials, rows), where a channel is one output or class, and a
trial is one shuffle of the table. Results have the shape (trials, rows, ...). Channels come first
because numpy is many times quicker along a long axis than along a short last one. Only `c_exp`
alters its input.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

Exp = Callable[..., np.ndarray]  # called as exp(values, out=values)
LinkName = Literal["identity", "log", "logit"]

_LINK_NAMES: dict[str, LinkName] = {"identity": "identity", "log": "log", "logit": "logit"}


def link_name(link: Any) -> LinkName | None:
    """Return "identity", "log" or "logit" for a scikit-learn or statsmodels link function object,
    such as a `LogLink`, judging by its class name. Return None for any other link.
    """
    return _LINK_NAMES.get(type(link).__name__.lower().removesuffix("link"))


def identity(scores: np.ndarray) -> np.ndarray:
    """Return the scores with their first axis (outputs or classes) moved last, or dropped if its
    length is 1.
    """
    if len(scores) == 1:
        return scores[0]
    return np.moveaxis(scores, 0, -1)


def exponential(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    """Return the exponential of raw `scores`, (outputs, shuffles, rows), with the outputs' axis
    moved last, or dropped if there is one output. `exp` is the routine to use.
    """
    values = scores.copy()
    return identity(exp(values, out=values))


def sigmoid(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    """Return the logistic function of raw `scores`, (outputs, shuffles, rows), with the outputs'
    axis moved last, or dropped if there is one output. `exp` is the routine to use.
    """
    return identity(_sigmoid(scores, np.empty(scores.shape, scores.dtype), exp))


def probabilities(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    """Turn raw `scores`, (classes, shuffles, rows), into probabilities, (shuffles, rows, classes),
    by softmax. If the first axis has length 1, it holds the log odds of the second of two classes.
    `exp` is the routine to use.
    """
    if len(scores) == 1:
        shares = np.empty((2, *scores.shape[1:]), scores.dtype)
        _sigmoid(scores[0], shares[1], exp)
        np.subtract(1, shares[1], out=shares[0])
    else:
        shares = np.subtract(scores, scores.max(axis=0), order="C")
        exp(shares, out=shares)
        shares /= shares.sum(axis=0, dtype=np.float64).astype(shares.dtype, copy=False)
    return np.moveaxis(shares, 0, -1)


def logistic(scores: np.ndarray) -> np.ndarray:
    """Turn `decision_function` values into class probabilities, (shuffles, rows, classes): by
    sigmoid for binary `scores`, (shuffles, rows), and by softmax for (shuffles, rows, classes).
    """
    if scores.ndim == 2:
        return probabilities(scores[None])
    return probabilities(np.moveaxis(scores, -1, 0))


def both_classes(second: np.ndarray) -> np.ndarray:
    """Return the probabilities of two classes, (..., 2), given those of the second."""
    shares = np.empty((2, *second.shape), np.result_type(second, 1))
    shares[1] = second
    np.subtract(1, second, out=shares[0])
    return np.moveaxis(shares, 0, -1)


def on_rows(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """Wrap a library's `function` of scores, (rows, outputs), so that it takes (outputs, shuffles,
    rows) and returns (shuffles, rows, ...).

    Using the library's own function keeps the results equal to the library's to the last bit.
    """

    def link(scores: np.ndarray) -> np.ndarray:
        answers = function(np.array(scores.reshape(len(scores), -1).T, order="C"))
        return answers.reshape(*scores.shape[1:], *answers.shape[1:])

    return link


def c_exp(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Overwrite `values` with their exponentials, computed by the C library's `exp`. `out` must be
    the same array, and is returned: it only lets this stand in for `np.exp(values, out=values)`.

    numpy's `exp` differs in the last bit, which can make or break a tie between predictions.
    """
    from permgl.support.kernels import c_math

    c_math.exp(values.reshape(-1))
    return out


# The same functions, rounded as the compiled code of LightGBM and XGBoost rounds them.
C_EXPONENTIAL = partial(exponential, exp=c_exp)
C_SIGMOID = partial(sigmoid, exp=c_exp)
C_PROBABILITIES = partial(probabilities, exp=c_exp)

# For each inverse link of one channel, the name of the link that it undoes.
NAMES: dict[Any, LinkName] = {
    identity: "identity",
    exponential: "log",
    C_EXPONENTIAL: "log",
    C_SIGMOID: "logit",
}


def _sigmoid(scores: np.ndarray, out: np.ndarray, exp: Exp) -> np.ndarray:
    np.negative(scores, out=out)
    with np.errstate(over="ignore"):
        exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)
