"""Handles structured targets, which only a scorer can compare with the model's predictions.

Such a target may be an event with its time, the grades of a ranking, or any record or list a row.
"""

from typing import Any

import numpy as np

from permgl.data.problem import Problem
from permgl.models import Adapter
from permgl.support.errors import PermglError
from permgl.support.text.phrases import counted

_SCORER = "In Python, give metric=f, a scorer f(model, X, y) that"
_OR_NO_TARGET = "Or leave the target out, to see how far the model's own predictions move."


def nested(y: Any) -> np.ndarray | None:
    """Return y as an array if each row's target is a record, a list or the like, and else None."""
    try:
        values = np.asarray(y.head(1) if hasattr(y, "head") else y)  # all of a frame would be slow
    except ValueError:  # lists of unequal length
        return np.fromiter(y, object)
    first = values.flat[0] if values.ndim and values.size else None
    holds_more = isinstance(first, list | tuple | set | dict | np.ndarray)
    return np.asarray(y) if values.dtype.names or values.ndim > 2 or holds_more else None


def proper_metric(problem: Problem) -> Any:
    """Return the default scorer for a target that ordinary metrics cannot score, as in survival,
    ranking or clustering: the adjusted Rand index or the model's own `score`. If neither suits,
    raise an error that says what scorer to give.
    """
    model = problem.model
    y = problem.y
    assert model is not None
    if model.purpose == "clustering model" and _is_plain(y):
        return "adjusted_rand_score"
    # Whatever the target, a library's `score` may be an R² of it, unless it reads records.
    records = nested(model.final.scorable(y)) is not None
    unknown = model.scoring is None and hasattr(model.model, "score")
    if unknown and (records or not model.final.is_library_code):
        return score
    if model.purpose == "ranker":
        cure = (
            f"{model.name} is a ranker: its scores only order the rows of each query, so R² would "
            f"mislead. {_SCORER} averages a ranking metric, such as NDCG, over your queries."
        )
    elif model.purpose == "survival model":
        cure = (
            f"{model.name} is a survival model, and R² would ignore censoring. {_SCORER} computes "
            "a concordance index."
        )
    elif nested(y) is None:
        cure = (
            f"The target has {counted(y.shape[1], 'column')}, but the model has another number of "
            f"outputs. Give one column for each. {_SCORER} reads any target."
        )
    else:
        cure = f"The target holds a record or a list for each row. {_SCORER} reads it."
    raise PermglError(f"{cure} {_OR_NO_TARGET}")


def require_readable(problem: Problem, metric: Any) -> None:
    """Raise `PermglError` if `metric` is a metric's name and the target has several values or a
    record for each row, which only a scorer function can read.
    """
    if isinstance(metric, str) and not _is_plain(problem.y):
        proper_metric(problem)
        raise PermglError(
            "No named metric can read this target. Leave the metric out, for the model's own score."
        )


def no_rows(window: bool) -> PermglError:
    """Return the error to raise when the user asks for something that needs each row's own error,
    but the target can only be scored as a whole, as in survival or ranking.

    `window` is true if they asked for the animation, and false for importances by level or by row.
    """
    what = "Importance by level or by row"
    cure = "Leave out by and worst_rows."
    if window:
        what = "The animation"
        cure = "Get the importances from permgl.explain or `permgl run`."
    return PermglError(
        f"{what} needs to know which rows the model gets wrong, but this target has only one "
        f"score for all its rows. {cure} {_OR_NO_TARGET}"
    )


def score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    """Return `model.score(X, y)`, with y in the form that the model's library wants and any
    `sample_weight` passed on. This is the scorer for models that can only score themselves.
    """
    return model.score(X, Adapter.of(model).final.scorable(y), **weights)


def _is_plain(y: np.ndarray) -> bool:
    return y.ndim == 1 and nested(y) is None
