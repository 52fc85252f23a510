"""From scikit-learn's scorer names and callables to metrics that score many trials at once."""

from difflib import get_close_matches
from functools import cache
from inspect import isfunction, signature
from typing import Any

import numpy as np
from sklearn.metrics import d2_tweedie_score, get_scorer, get_scorer_names, make_scorer

from permgl.engine.predictor import Predictor
from permgl.errors import PermglError, printable
from permgl.metrics import labels, probabilities, ranking, regression
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.scorers import Opaque, Replayed

__all__ = ["Metric", "Opaque", "RowMetric", "Truth", "build", "is_for_regression", "score_method"]

_WORDS = {"r2": "R²", "d2": "D²", "f1": "F1", "roc": "ROC", "auc": "AUC", "brier": "Brier"}
_WORDS |= {"ovr": "(one vs rest)", "ovo": "(one vs one)", "neg": "negative", "jaccard": "Jaccard"}
_WORDS |= {"matthews": "Matthews", "corrcoef": "correlation", "poisson": "Poisson"}
_SHORT_FOR = {"mse": "neg_mean_squared_error", "rmse": "neg_root_mean_squared_error"}
_SHORT_FOR |= {"mae": "neg_mean_absolute_error", "mcc": "matthews_corrcoef", "acc": "accuracy"}


def build(
    wanted: Any, predictor: Predictor, truth: Truth, given_y: Any, given_weight: Any
) -> Metric:
    """The quickest exact form of a scorer's name or a callable.

    Scorers that are really called get the target and the weights as the user gave them.
    """
    metric = _batched(_as_name(wanted), predictor, truth)
    if metric is None:
        metric = _called(wanted, predictor, truth, given_y, given_weight)
    if isinstance(wanted, str):
        metric.name = wanted
        metric.label = " ".join(_WORDS.get(word, word) for word in wanted.split("_"))
    else:
        named = getattr(wanted, "_score_func", wanted)
        metric.name = metric.label = getattr(named, "__name__", "score").replace(
            "<lambda>", "score"
        )
    return metric


def is_for_regression(name: str) -> bool:
    return name in ("r2", "explained_variance") or "error" in name or "deviance" in name


def score_method(predictor: Predictor) -> str | None:
    """The method that ranks a classifier's rows, in scikit-learn's order of preference."""
    return next(filter(predictor.has, ("decision_function", "predict_proba")), None)


def _as_name(scorer: Any) -> Any:
    """The name of a scorer object that is the same as a named one. Anything else is returned."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    for name, named in _named_scorers().items():
        same = type(scorer) is type(named) and scorer._score_func is named._score_func
        if same and repr(scorer) == repr(named):
            return name
    return scorer


@cache
def _named_scorers() -> dict[str, Any]:
    return {name: get_scorer(name) for name in get_scorer_names()}


def _batched(name: Any, predictor: Predictor, truth: Truth) -> Metric | None:
    y = truth.y
    if truth.weight is not None and truth.weight.min() < 0:
        return None  # what a negative weight means is up to each of scikit-learn's metrics
    if name == "accuracy" and y.ndim == 2 and hasattr(predictor.model, "classes_"):
        kinds = {np.asarray(each).dtype.kind in "biuf" for each in (y, *predictor.model.classes_)}
        return labels.AllRight(truth) if len(kinds) == 1 else None
    if truth.classes is not None and isinstance(name, str):
        # scikit-learn refuses labels that are missing, or of another type than the model's.
        numeric = y.dtype.kind in "biuf"
        if numeric != (truth.classes.dtype.kind in "biuf") or not _whole_labels(truth):
            return None
        metric = (
            labels.build(name, truth)
            or probabilities.build(name, truth)
            or ranking.build(name, truth, score_method(predictor))
        )
    else:
        plain = y.ndim > 0 and y.dtype.kind in "biuf" and np.isfinite(y).all()
        if not plain or truth.classes is not None:
            return None
        if isinstance(name, str):
            metric = regression.build(name, truth)
        else:
            metric = _tweedie_skill(name, truth)
    return metric if metric and metric.method and predictor.has(metric.method) else None


def _tweedie_skill(scorer: Any, truth: Truth) -> Metric | None:
    """What the `score` of a generalised linear model computes."""
    if getattr(scorer, "_score_func", None) is not d2_tweedie_score:
        return None
    power = scorer._kwargs.get("power", 0)
    if repr(scorer) != repr(make_scorer(d2_tweedie_score, power=power)):
        return None
    return regression.deviance(truth, power, as_skill=True)


def _whole_labels(truth: Truth) -> bool:
    try:
        found = truth.labels
    except TypeError:  # labels that cannot be compared or sorted
        return False
    return found.dtype.kind != "f" or bool((found == found.round()).all())


def _compares_labels(function: Any) -> bool:
    """Whether it is a metric of (y, predictions), as it cannot take a scorer's three arguments."""
    try:
        signature(function).bind_partial(None, None, None)
    except TypeError:
        return True
    return False


def _called(wanted: Any, predictor: Predictor, truth: Truth, y: Any, weight: Any) -> Metric:
    if isinstance(wanted, str) and wanted not in (names := get_scorer_names()):
        close = get_close_matches(_SHORT_FOR.get(wanted.lower(), wanted.lower()), names, n=1)
        raise PermglError(
            f"There is no metric '{printable(wanted)}'. "
            + (f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}.")
        )
    if isfunction(wanted) and _compares_labels(wanted):
        raise PermglError(
            f"{wanted.__name__} compares labels, but a metric is called as metric(model, X, y). "
            "Give a scorer's name, or wrap it in sklearn.metrics.make_scorer."
        )
    scorer = get_scorer(wanted)
    methods = getattr(scorer, "_response_method", ())
    if type(scorer) is not type(get_scorer("r2")):
        return Opaque(truth, scorer, y, weight)
    method = next(filter(predictor.has, [methods] if isinstance(methods, str) else methods), None)
    # Several outputs give a list of probability tables, which does not stack into trials.
    if method is None or (method != "predict" and truth.y.ndim != 1):
        return Opaque(truth, scorer, y, weight)
    metric = Replayed(truth, scorer, method, predictor, y)
    if not isinstance(wanted, str):
        metric.best = 0.0 if scorer._sign < 0 else None
    elif "mutual_info" in wanted or "likelihood" in wanted:
        metric.best = None
    else:
        metric.best = 0.0 if wanted.startswith("neg_") else 1.0
    metric.ranks = "auc" in str(wanted) or "average_precision" in str(wanted)
    return metric
