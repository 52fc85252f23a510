"""The functions from raw scores, (channels, trials, rows), to responses, (trials, rows, ...).

Scores have their channels first because numpy is many times quicker along a long axis than along a
short last one. None of these alters its input.
"""

from collections.abc import Callable

import numpy as np

Exp = Callable[..., np.ndarray]  # called as exp(values, out=values)


def identity(scores: np.ndarray) -> np.ndarray:
    """The scores themselves. A single channel has no axis of its own."""
    return scores[0] if len(scores) == 1 else np.moveaxis(scores, 0, -1)


def exponential(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    values = scores.copy()
    return identity(exp(values, out=values))


def sigmoid(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    return identity(_sigmoid(scores, np.empty(scores.shape, scores.dtype), exp))


def probabilities(scores: np.ndarray, exp: Exp = np.exp) -> np.ndarray:
    """A column for each class: the logistic function of one channel, or the softmax of several."""
    if len(scores) == 1:
        shares = np.empty((2, *scores.shape[1:]), scores.dtype)
        np.subtract(1, _sigmoid(scores[0], shares[1], exp), out=shares[0])
    else:
        shares = np.subtract(scores, scores.max(axis=0), order="C")
        exp(shares, out=shares)
        shares /= shares.sum(axis=0, dtype=np.float64).astype(shares.dtype, copy=False)
    return np.moveaxis(shares, 0, -1)


def logistic(scores: np.ndarray) -> np.ndarray:
    """(trials, rows, classes): the probabilities that go with a `decision_function`'s scores."""
    return probabilities(scores[None] if scores.ndim == 2 else np.moveaxis(scores, -1, 0))


def both_classes(second: np.ndarray) -> np.ndarray:
    """(..., 2): the two columns of probabilities, given those of the second class."""
    shares = np.empty((2, *second.shape), np.result_type(second, 1))
    shares[1] = second
    np.subtract(1, second, out=shares[0])
    return np.moveaxis(shares, 0, -1)


def on_rows(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """A link from a library's own function of (rows, channels), which then gives its very bits."""

    def link(scores: np.ndarray) -> np.ndarray:
        answers = function(np.array(scores.reshape(len(scores), -1).T, order="C"))
        return answers.reshape(*scores.shape[1:], *answers.shape[1:])

    return link


def c_exp(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """C's `exp`, in place. numpy's differs in the last bit, which can make or break a tie."""
    from permgl.support.kernels import c_math

    c_math.exp(values.reshape(-1))
    return out


def _sigmoid(scores: np.ndarray, out: np.ndarray, exp: Exp) -> np.ndarray:
    with np.errstate(over="ignore"):
        exp(np.negative(scores, out=out), out=out)
    out += 1
    return np.reciprocal(out, out=out)
