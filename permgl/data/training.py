"""Adapts the scoring to how a model was trained: to quantiles, with an offset, or on a transformed
target.

A quantile model gets the pinball loss, and an offset is added to the predictions. Warnings name the
signs that the model had an offset, or a transformed target, that it is now judged without.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from permgl.data.problem import Problem
from permgl.data.remarks import MISLEADS, Remark
from permgl.models import Adapter
from permgl.models.offsets import Offset
from permgl.models.responses import PREDICT
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.text.numbers import number
from permgl.support.text.phrases import listed, quoted

PINBALL = "neg_pinball_loss"  # the metric's name, which the quantiles follow: neg_pinball_loss_0.9

_ROWS_FOR_TRANSFORM = 256  # that are predicted to see whether the target was transformed
_ROWS_FOR_EXPOSURE = 1024  # the mean of rare counts needs more
_FAR_OFF = 1.25  # the ratio of two means, from which an exposure is suspected
_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.log,
    "log1p": np.log1p,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
}
_HOW_TO_OFFSET = "Give it as offset (--offset COLUMN); for an exposure, give its logarithm."


def as_trained(problem: Problem) -> Problem:
    """Return `problem` adapted to how its model was trained. A quantile model gets the pinball loss
    as its metric, an offset is checked and noted, and a warning is added if the predictions seem to
    lack an offset or to be on another scale than y.

    Under cross-validation this comes after the fits, since it reads a fitted model.
    """
    model = problem.model
    assert model is not None
    if problem.offset is None:
        model.require_no_offset()
    else:
        problem = _with_usable_offset(problem, model)
    if not problem.labelled or problem.structured is not None:
        return problem
    if problem.task == "regression" and model.quantiles:
        return _for_quantiles(problem, model.quantiles)
    warning = _mismatch(problem, model)
    if warning is None:
        return problem
    return replace(problem, warnings=(warning, *problem.warnings))


def offset_of(problem: Problem) -> Offset | None:
    """Return the fixed term, such as log exposure, to add to each row's raw score, or None."""
    if problem.offset is None:
        return None
    model = problem.model
    assert model is not None and model.link is not None
    shift = problem.offset - model.default_offset
    for fold in problem.folds:
        assert fold.model is not None
        shift[fold.rows] = problem.offset[fold.rows] - fold.model.default_offset
    return Offset(model.link, shift)


def _with_usable_offset(problem: Problem, model: Adapter) -> Problem:
    """Return the problem with a note on how its offset, a fixed per-row term such as log exposure,
    enters the predictions, or without the offset if the model already reads it from the table.

    Raise if the model reads a different one or cannot take one, or if there is no target.
    """
    assert problem.offset is not None
    own = model.own_offset(problem.table)
    if own is not None:
        if np.allclose(own, problem.offset):
            return replace(problem, offset=None)
        raise PermglError(
            f"{model.name} reads its offset from the table, and the one that was given differs "
            "from that. Leave the offset out."
        )
    if not problem.labelled:
        raise PermglError("An offset needs a target. Give the target, or leave the offset out.")
    link = model.link
    if link is None or not _can_take_offset(problem, model):
        raise PermglError(
            f"permgl does not know how {model.name} would take an offset. That works for boosters "
            "and generalised linear models with an identity, log or logit link. For another model, "
            "put the offset in a column of X, and give a function that applies it."
        )
    note = {
        "identity": "Each row's offset is added to its prediction",
        "log": "Each row's prediction is multiplied by the exponential of its offset",
        "logit": "Each row's offset is added to its log odds",
    }[link]
    return replace(problem, notes=(*problem.notes, f"{note}. The offset is never shuffled."))


def _can_take_offset(problem: Problem, model: Adapter) -> bool:
    """Decide whether a per-row term, such as log exposure, can be added to the predictions: true
    for regression and two-class logistic models.
    """
    if problem.structured is not None:
        return False
    if problem.task == "regression":
        return True
    if model.classes is None:
        # A classifier's bound `predict` has a task, but gives only labels.
        return model.link == "logit" and model.task is None
    return model.link == "logit" and len(model.classes) == 2


def _for_quantiles(problem: Problem, quantiles: tuple[float, ...]) -> Problem:
    """Return the problem set up for a model that predicts `quantiles`: with the pinball loss as its
    default metric, a note saying so and, if there are several, a column of y for each.
    """
    y = problem.y
    if len(quantiles) > 1 and y.ndim == 1:
        y = np.repeat(y[:, None], len(quantiles), axis=1)
    spelled = [f"{quantile:g}" for quantile in quantiles]
    which = "quantile" if len(quantiles) == 1 else "quantiles"
    note = f"The model predicts the {which} {listed(spelled)}, not the mean."
    metric = "_".join([PINBALL, *spelled])
    return replace(problem, y=y, metric=(metric,), notes=(*problem.notes, note))


def _mismatch(problem: Problem, model: Adapter) -> Remark | None:
    """Return a warning if the model seems to have been fitted on a transform of the target, or with
    a per-row term (such as log exposure) that its predictions now lack. Otherwise return None.
    """
    if problem.offset is None and model.had_offset:
        fact = (
            "The model was fitted with an offset (init_score) that it does not store, so its "
            "predictions are incomplete."
        )
        return Remark(fact, _HOW_TO_OFFSET, weight=MISLEADS)
    # Copies that were fitted here learnt this very target.
    if problem.task != "regression" or problem.y.ndim > 1 or problem.folds:
        return None
    count = _ROWS_FOR_EXPOSURE if model.link == "log" else _ROWS_FOR_TRANSFORM
    rows = evenly(problem.table.rows, count)
    try:
        predicted = model.call(PREDICT, problem.table.take(rows).X)
    except PermglError:
        return None  # the run meets the same error, and reports it
    if predicted.size != len(rows) or predicted.dtype.kind not in "iuf":
        return None
    predicted = predicted.reshape(1, -1).astype(np.float64)
    offset = offset_of(problem)
    if offset is not None:
        predicted = offset.take(rows).added_to({PREDICT: predicted})[PREDICT]
    y = problem.y[rows].astype(np.float64)
    warning = _transformed_target(y, predicted[0], problem.target)
    if warning is None and model.link == "log":
        weight = None if problem.weight is None else problem.weight[rows]
        return _missing_exposure(y, predicted[0], weight, offset is not None)
    return warning


def _transformed_target(y: np.ndarray, predicted: np.ndarray, target: str) -> Remark | None:
    """Return a warning if `predicted` fits the true values `y` badly but fits their logarithm or
    square root, and else None. `target` is the name of y in the warning.
    """
    if not _r2(y, predicted) < 0.05:
        return None
    with np.errstate(all="ignore"):
        scores = {name: _r2(function(y), predicted) for name, function in _TRANSFORMS.items()}
    best = max(scores, key=scores.__getitem__)
    # The transformed target must also lie much nearer, or chance would often pass for a fit.
    if scores[best] < 0.1 or np.var(y) < 2 * np.var(_TRANSFORMS[best](y)):
        return None
    what = "square root" if best == "sqrt" else "logarithm"
    fact = (
        f"The model seems to predict the {what} of {quoted(target)}, but is scored against "
        f"{quoted(target)} itself. Its R² would be about {scores[best]:.2f} against {best} of the "
        "target. Give that as the target, or a model that transforms its predictions back."
    )
    return Remark(fact, weight=MISLEADS)


def _r2(y: np.ndarray, predicted: np.ndarray) -> float:
    """Return R², or minus infinity where it is not defined."""
    if not np.isfinite(y).all() or not np.ptp(y):
        return -np.inf
    return float(1 - np.mean((y - predicted) ** 2) / np.var(y))


def _missing_exposure(
    y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None, has_offset: bool
) -> Remark | None:
    """Return a warning if the weighted means of `predicted` and `y` differ by a large factor and by
    four standard errors, or else None. For a model with a log link, that hints at an exposure.

    `has_offset` says that a log exposure was already added, so the advice is to check it.
    """
    if weight is None or not weight.any():
        weight = np.ones(len(y))
    weight = weight / weight.sum()
    mean_target = float(weight @ y)
    mean_prediction = float(weight @ predicted)
    gap = mean_prediction - mean_target
    standard_error = np.linalg.norm(weight * (predicted - y - gap))
    low, high = sorted([mean_prediction, mean_target])
    if high < _FAR_OFF * low or abs(gap) < 4 * standard_error:
        return None
    fact = (
        f"The model predicts {number(mean_prediction)} on average, where the target averages "
        f"{number(mean_target)}."
    )
    if has_offset:
        advice = "Check that the offset is the logarithm of the exposure, as it was in training."
        return Remark(f"{fact} {advice}", weight=MISLEADS)
    fact += " It may have been fitted with an exposure or another offset."
    return Remark(fact, _HOW_TO_OFFSET, weight=MISLEADS)
