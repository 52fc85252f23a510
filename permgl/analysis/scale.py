"""Converts a model's outputs to the two scales on which its predictions are analysed.

Partial dependence is on the target's scale: amounts, or a class's probability. Interactions and
Shapley values are on the link scale, where the model adds up its terms. A logistic regression is
additive in its log odds, for example, but not in its probabilities.
"""

from typing import Any

import numpy as np

from permgl.analysis.curves import PREDICTION
from permgl.models import Adapter
from permgl.models.links import logistic
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses
from permgl.study.study import Study
from permgl.study.swaps import Link, Predictions
from permgl.support.text.numbers import cell

_COMPARED_ROWS = 512


def has_scale(study: Study) -> bool:
    """Decide whether a run's predictions can be averaged, as numbers and a single class label can.
    Several text labels for each row cannot.
    """
    return study.classes is not None or study.predictions.baseline[PREDICT].dtype.kind in "biuf"


def outputs_of(study: Study) -> tuple[Any, ...]:
    """Return a label for each of the model's outputs if it has several: the classes of a multiclass
    model, or 0, 1, ... for a regressor of several targets. A binary classifier or a regressor of
    one target gives ().
    """
    if study.classes is None:
        outputs = list(range(study.predictions.baseline[PREDICT][0].size))
    else:
        outputs = study.classes[curve_classes(study.classes, study.rows.positive)].tolist()
    return tuple(outputs) if len(outputs) > 1 else ()


def curve_classes(classes: np.ndarray, positive: Any) -> np.ndarray:
    """Return the indices in `classes` of those that get a partial dependence curve: all of them, or
    of two only the class `positive`.
    """
    if len(classes) != 2:
        return np.arange(len(classes))
    return np.array([int(classes[1] == positive)])


# The target's scale


def scale_methods(study: Study) -> set[str]:
    """Return which model method gives the values to plot, as a set: `predict_proba` for a
    classifier whose probabilities are stored, otherwise `predict`.
    """
    if study.classes is not None and PROBA in study.predictions.methods:
        return {PROBA}
    return {PREDICT}


def on_scale(study: Study, responses: Responses) -> np.ndarray:
    """Convert `responses`, {model method: output}, to numbers that can be averaged, (outputs,
    shuffles, rows): a regressor's predictions, class probabilities, or else 1 for the predicted
    class and 0 for the others. Two classes give only the positive one.
    """
    if study.classes is None:
        return _outputs_first(responses[PREDICT])
    classes = curve_classes(study.classes, study.rows.positive)
    if PROBA in responses:
        return np.moveaxis(responses[PROBA], -1, 0)[classes].astype(np.float64, copy=False)
    return (responses[CLASS_INDEX] == classes[:, None, None]).astype(np.float64)


def scale_name(study: Study, label: Any = None) -> str:
    """Return a phrase for what is predicted, to follow "the", such as "predicted probability that
    deny = yes". `label` picks one class among many.
    """
    if study.classes is None:
        return PREDICTION
    has_probabilities = PROBA in study.predictions.methods
    if len(study.classes) > 2 and label is None:
        if has_probabilities:
            return "predicted probability of each class"
        return "share of rows predicted as each class"
    if has_probabilities:
        return f"predicted probability that {_event(study, label)}"
    return f"share of rows with the prediction {_event(study, label)}"


def _event(study: Study, label: Any) -> str:
    """Return text such as "deny = yes": the target's name and the class `label`, or with None the
    positive class.
    """
    return f"{study.rows.target} = {cell(study.rows.positive if label is None else label)}"


def _outputs_first(values: np.ndarray) -> np.ndarray:
    """Rearrange a model method's output, (shuffles, rows, ...), as float64 (outputs, shuffles,
    rows).
    """
    values = values.astype(np.float64, copy=False)
    return np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)


# The link scale


def link_of(model: Adapter, predictions: Predictions) -> Link:
    """Return the scale on which `model` adds up its terms, judged from its type and its
    `predictions`: "log", "logit", "margin" (the decision scores of two classes, without
    probabilities), or else "identity".
    """
    methods = predictions.methods
    if predictions.classes is None:
        amounts = predictions.baseline[PREDICT]
        if model.link in ("log", "logit") and amounts.dtype.kind == "f" and amounts.min() > 0:
            return model.link
        return "identity"
    if PROBA in methods:
        is_logistic = model.link == "logit" or model.uses_softmax
        if DECISION in methods:
            is_logistic = _scores_are_log_odds(predictions)
        return "logit" if is_logistic else "identity"
    if DECISION in methods and len(predictions.classes) == 2:
        return "margin"
    return "identity"


def _scores_are_log_odds(predictions: Predictions) -> bool:
    """Decide, from the first rows, whether the stored `predict_proba` is the logistic function or
    the softmax of the stored `decision_function`.
    """
    some = predictions.in_trial(None, slice(_COMPARED_ROWS), {DECISION, PROBA})
    derived = logistic(some[DECISION])
    return derived.shape == some[PROBA].shape and np.allclose(derived, some[PROBA], atol=1e-6)


def link_methods(study: Study) -> set[str]:
    """Return a set of one name: the model method from whose stored output the additive scale, such
    as log odds, is read. That is `decision_function` if it is stored and the model has a known link
    function, or else `predict_proba` if stored, or else `predict`.
    """
    if study.predictions.link != "identity" and DECISION in study.predictions.methods:
        return {DECISION}
    return scale_methods(study)


def on_link(study: Study, responses: Responses) -> np.ndarray:
    """Convert `responses`, {model method: output}, to the scale where the model adds up its terms,
    such as log odds, as (outputs, shuffles, rows).

    Each of many classes gets the logarithm of its probability, less the mean of that over the
    classes. A softmax is additive in these.
    """
    if study.predictions.link == "identity":
        return on_scale(study, responses)
    if DECISION in responses:
        values = _outputs_first(responses[DECISION])
        if study.classes is not None and len(values) == 1:
            is_second = curve_classes(study.classes, study.rows.positive)[0]
            return values if is_second else -values
    elif study.predictions.link == "log" or is_softmax(study):
        values = np.log(on_scale(study, responses).clip(np.finfo(np.float32).tiny))
    else:
        probabilities = on_scale(study, responses).clip(0, 1)
        limit = _largest_log_odds(study)
        with np.errstate(divide="ignore"):
            return np.log(probabilities / (1 - probabilities)).clip(-limit, limit)
    return values - values.mean(axis=0) if is_softmax(study) else values


def from_link(study: Study, values: np.ndarray) -> np.ndarray:
    """Convert `values`, (outputs, ...), from the model's additive scale to the target's: log odds
    to probabilities, or logarithms to amounts. Other values, such as the decision scores of a model
    without probabilities, stay as they are.
    """
    from scipy.special import expit, softmax

    if study.predictions.link == "log":
        return np.exp(values)
    if study.predictions.link == "logit":
        return softmax(values, axis=0) if is_softmax(study) else expit(values)
    return values


def is_saturated(study: Study, values: np.ndarray) -> np.ndarray:
    """Return a mask of the log odds in `values` that were clipped, because they were computed from
    a probability too near 0 or 1. It is all False on any other scale.
    """
    if study.predictions.link != "logit" or DECISION in link_methods(study) or is_softmax(study):
        return np.zeros(values.shape, bool)
    return np.abs(values) >= _largest_log_odds(study)


def link_scale_name(study: Study, label: Any = None) -> str:
    """Return a phrase for the scale on which the model adds up its terms, to follow "the", such as
    "log odds that deny = yes". `label` picks one class among many.
    """
    if study.predictions.link == "identity":
        return scale_name(study, label)
    if study.predictions.link == "log":
        return "logarithm of the prediction"
    if study.predictions.link == "margin":
        return f"decision score for {_event(study, label)}"
    if study.classes is None:
        return "log odds of the prediction"
    if not is_softmax(study):
        return f"log odds that {_event(study, label)}"
    which = "each class" if label is None else _event(study, label)
    return f"log odds of {which} against the average class"


def is_softmax(study: Study) -> bool:
    """Decide whether the model's scores go through a softmax over more than two classes."""
    return (
        study.predictions.link == "logit" and study.classes is not None and len(study.classes) > 2
    )


def _largest_log_odds(study: Study) -> float:
    """Return the largest log odds that the stored probabilities' float precision can resolve."""
    [method] = scale_methods(study)
    return float(-np.log(8 * np.finfo(study.predictions.baseline[method].dtype).eps))
