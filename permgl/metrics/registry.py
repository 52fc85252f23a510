"""Builds the metric object for a scikit-learn scorer or its name: a vectorised one where that
exists, and otherwise one that calls the scorer.
"""

import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from inspect import isfunction, signature
from typing import Any

import numpy as np

from permgl.metrics import change, labels, probabilities, ranking, regression
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.fold_mean import FoldMean, RowFoldMean, SkillFoldMean
from permgl.metrics.identity import scorer_arguments, scorer_name
from permgl.metrics.scorers import Opaque, Proxied, Scorer, blank_estimator
from permgl.models.responses import PREDICT, PROBA, Responses
from permgl.support.errors import PermglError, printable

_WORDS = {"r2": "R²", "d2": "D²", "f1": "F1", "roc": "ROC", "auc": "AUC", "brier": "Brier"}
_WORDS |= {"ovr": "(one vs rest)", "ovo": "(one vs one)", "neg": "negative", "jaccard": "Jaccard"}
_WORDS |= {"matthews": "Matthews", "corrcoef": "correlation", "poisson": "Poisson"}
_SHORT_FOR = {"mse": "neg_mean_squared_error", "rmse": "neg_root_mean_squared_error"}
_SHORT_FOR |= {"mae": "neg_mean_absolute_error", "mcc": "matthews_corrcoef", "acc": "accuracy"}
_UNBOUNDED = ("mutual_info_score", "positive_likelihood_ratio")


def build(
    wanted: Any, truth: Truth, model: Any = None, given: tuple[Any, Any] | None = None
) -> Metric:
    """Return the metric object for `wanted`, a scikit-learn scorer or its name, against the target
    `truth`. It is vectorised over shuffles where possible, and otherwise calls the scorer for each.

    The other arguments matter only in that second case. `given` is the (target, weights) to pass to
    the scorer, in the user's own form, and `model` is the estimator whose type the scorer may
    check.
    """
    metric = _batched(_as_name(wanted), truth) or _called(wanted, truth, model, given)
    metric.name = wanted if isinstance(wanted, str) else scorer_name(wanted)
    metric.label = getattr(metric, "label", None) or _scorer_label(wanted, metric.name)
    return metric


def _scorer_label(scorer: Any, name: str) -> str:
    """Return a scorer's label for people: that of the built-in scorer that it equals, or else
    `name` with its arguments, such as "fbeta_score(beta=2)", after "negative" for a loss.
    """
    twin = _as_name(scorer)
    if isinstance(twin, str):
        return label_of(twin)
    name += scorer_arguments(scorer)
    return f"negative {name}" if getattr(scorer, "_sign", 1) < 0 else name


def label_of(name: str) -> str:
    """Turn a scorer's name into a label for people: "roc_auc" gives "ROC AUC"."""
    return " ".join(_WORDS.get(word, word) for word in name.split("_"))


def defined_on(wanted: Any, truth: Truth, baseline: Responses) -> Metric | None:
    """Return the metric for `wanted`, a scorer or its name, against the target `truth`. Return None
    if it gives the predictions `baseline` no finite score there, like ROC AUC on one class, or
    needs the model itself.
    """
    if truth.weight is not None and not truth.weight.any():
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            metric = build(wanted, truth)
            one_class = truth.classes is not None and not truth.has_contrast
            if isinstance(metric, Opaque) or (metric.needs_contrast and one_class):
                return None
            if isinstance(metric, Proxied) and (truth.y == truth.y[0]).all():
                return None  # scikit-learn has conventions for this, such as an R² of 0
            metric.anchor(baseline)
            return metric if np.isfinite(metric.scores(baseline)).all() else None
    except PermglError:
        return None


def row_loss(truth: Truth) -> str:
    """Return the scorer name of a standard per-row loss for the target `truth`: squared error for
    numbers, the Brier score for a classifier with probabilities, or else accuracy.
    """
    if truth.classes is None:
        numbers = truth.y.dtype.kind in "iuf"
        return "neg_mean_squared_error" if numbers else "accuracy"
    known = PROBA in truth.methods and truth.labels is truth.classes
    return "neg_brier_score" if known else "accuracy"


def over_folds(
    wanted: Any, truth: Truth, folds: Sequence[slice], model: Any = None
) -> Metric | None:
    """Return a metric for `wanted`, a scorer or its name, that gives a score for each of the
    `folds`, which are slices of the rows of `truth`. Return None if some fold cannot be scored
    alone.
    """
    truths = [truth.take(rows) for rows in folds]
    if any(
        len(each.y) < 2 or (each.weight is not None and not each.weight.any()) for each in truths
    ):
        return None
    whole = build(wanted, truth, model)
    if isinstance(whole, RowMetric) and whole.scale_rows is not None:
        return SkillFoldMean(whole, folds)
    parts = [build(wanted, each, model) for each in truths]
    # Where a metric is undefined on some rows, `build` gives another class.
    if any(type(part) is not type(whole) for part in parts):
        return None
    needs_contrast = truth.classes is not None and parts[0].needs_contrast
    if needs_contrast and not all(each.has_contrast for each in truths):
        return None
    rows = [part for part in parts if isinstance(part, RowMetric)]
    return RowFoldMean(truth, rows, folds) if rows else FoldMean(truth, parts, folds)


def is_for_regression(name: str) -> bool:
    """Return whether the scorer of that name compares amounts rather than labels."""
    function = getattr(_named_scorers().get(name), "_score_func", None)
    return getattr(function, "__module__", "").endswith("._regression")


def _as_name(scorer: Any) -> Any:
    """Return the name of the scikit-learn scorer that an object equals, or else the object."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    for name, named in _named_scorers().items():
        same = type(scorer) is type(named) and scorer._score_func is named._score_func
        if same and repr(scorer) == repr(named):
            return name
    return scorer


@cache
def _named_scorers() -> dict[str, Any]:
    """Return all of scikit-learn's scorers by name."""
    from sklearn.metrics import get_scorer, get_scorer_names

    return {name: get_scorer(name) for name in get_scorer_names()}


def _batched(name: Any, truth: Truth) -> Metric | None:
    """Return the vectorised metric, which scores many shuffles at once, for `name`, a scorer's name
    or a scorer. Return None if there is none for it on the target `truth`.
    """
    y = truth.y
    if truth.weight is not None and truth.weight.min() < 0:
        return None  # what a negative weight means is up to each of scikit-learn's metrics
    if name == change.NAME:
        return change.PredictionChange(truth)
    if name == "accuracy" and y.ndim == 2 and (y.dtype.kind != "f" or (y == y.round()).all()):
        return labels.AllRight(truth)
    metric = None
    if truth.classes is None and y.ndim and y.dtype.kind in "biuf" and np.isfinite(y).all():
        metric = regression.build(name, truth) if isinstance(name, str) else _tweedie(name, truth)
    elif truth.classes is not None and isinstance(name, str) and _comparable_labels(truth):
        found = (module.build(name, truth) for module in (labels, probabilities, ranking))
        metric = next(filter(None, found), None)
    return metric if metric and metric.method in truth.methods else None


def _tweedie(scorer: Any, truth: Truth) -> Metric | None:
    """Return the share of Tweedie deviance explained (D²) on the rows of `truth` as a metric, if
    `scorer` is `make_scorer(d2_tweedie_score, power=...)` and the target allows it, or else None.
    """
    from sklearn.metrics import d2_tweedie_score, make_scorer

    if getattr(scorer, "_score_func", None) is not d2_tweedie_score:
        return None
    power = scorer._kwargs.get("power", 0)
    if repr(scorer) != repr(make_scorer(d2_tweedie_score, power=power)):
        return None
    return regression.deviance(truth, power, as_skill=True)


def _comparable_labels(truth: Truth) -> bool:
    """Decide whether scikit-learn would accept the true labels in `truth`: none is missing or
    fractional, and they are numbers only if the model's classes are.
    """
    assert truth.classes is not None
    if (truth.y.dtype.kind in "biuf") != (truth.classes.dtype.kind in "biuf"):
        return False
    try:
        found = truth.labels
    except TypeError:  # labels that cannot be compared or sorted
        return False
    return found.dtype.kind != "f" or bool((found == found.round()).all())


def _compares_labels(function: Any) -> bool:
    """Return whether a function takes (y, predictions), and not a scorer's three arguments."""
    try:
        signature(function).bind_partial(None, None, None)
    except TypeError:
        return True
    return False


def _called(wanted: Any, truth: Truth, model: Any, given: tuple[Any, Any] | None) -> Metric:
    """Return a metric that calls `wanted`, a scorer or its name, once for each shuffle. Raise
    `PermglError` if the name is unknown, or if it is a function of (y, predictions) and not a
    scorer.

    The scorer gets the (target, weights) in `given`, or with None those of `truth`. A `make_scorer`
    scorer is usually handed a dummy for `model`, which returns predictions that are already
    computed.
    """
    names = _named_scorers()
    if isinstance(wanted, str) and wanted not in names:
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
    function = names[wanted] if isinstance(wanted, str) else wanted
    scorer = Scorer(function, *(given or (truth.y, truth.weight)))
    methods = function._response_method if type(function) is type(names["r2"]) else ()
    methods = [methods] if isinstance(methods, str) else methods
    method = next((method for method in methods if method in truth.methods), None)
    # Several outputs give a list of probability tables, which does not stack into trials.
    if method is None or (method != PREDICT and truth.y.ndim != 1):
        return Opaque(truth, scorer, f"score {id(wanted)}")
    own_kind = truth.classes is None and hasattr(model, "__sklearn_tags__")
    metric = Proxied(truth, scorer, method, model if own_kind else blank_estimator(truth, method))
    if function._sign < 0:
        metric.best = 0.0
    elif isinstance(wanted, str) and wanted not in _UNBOUNDED:
        metric.best = 1.0
    else:
        metric.best = None
    return metric
