"""Decides whether two scikit-learn scorers are the same metric, and describes a scorer so that it
can be saved without its code.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from permgl.support.errors import PermglError

_ENDINGS = "_score", "_error", "_loss", "_deviance", "_corrcoef"  # of scikit-learn's metrics


@dataclass(frozen=True, eq=False)
class LostScorer:
    """A placeholder, by name, for a user's custom scorer in a loaded file, which holds no code.
    Calling it raises `PermglError`.
    """

    name: str

    def __post_init__(self) -> None:
        vars(self)["__name__"] = self.name  # which is what a metric is named after

    def __call__(self, model: Any, X: Any, y: Any, **weights: Any) -> float:
        raise PermglError("A saved study does not hold your own scorer. Run again with it.")


@dataclass(frozen=True)
class MadeScorer:
    """The arguments with which `make_scorer` wrapped one of scikit-learn's own metrics, so that the
    scorer can be saved as plain values and rebuilt.
    """

    function: str
    method: Any
    greater_is_better: bool
    keywords: dict[str, Any]

    def build(self) -> Any:
        """Rebuild the scikit-learn scorer from its saved arguments. If the installed version lacks
        the metric, return a placeholder that raises when called.
        """
        from sklearn.metrics import make_scorer

        function = _sklearn_metric(self.function)
        if function is None:
            return LostScorer(self.function)
        return make_scorer(
            function,
            response_method=self.method,
            greater_is_better=self.greater_is_better,
            **self.keywords,
        )


def scorer_name(scorer: Any) -> str:
    """Return the name of the function that a scorer calls, or "score" if it has none."""
    function = getattr(scorer, "_score_func", scorer)
    return str(getattr(function, "__name__", "score")).replace("<lambda>", "score")


def scorer_arguments(scorer: Any) -> str:
    """Return a scorer's keyword arguments for its label, such as "(beta=2)", or "" without any.

    Only numbers, words and None are spelled out, as anything else might hold the user's data.
    """
    keywords = scorer.keywords if isinstance(scorer, partial) else getattr(scorer, "_kwargs", {})
    parts = []
    for name, value in sorted(keywords.items()):
        is_plain = value is None or isinstance(value, Real | str)
        parts.append(f"{name}={value if is_plain else '…'}")
    return f"({', '.join(parts)})" if parts else ""


def identity_of(scorer: Any) -> Hashable:
    """Return a value that is equal for two scorers only if they are the same metric."""
    if isinstance(scorer, str):
        return scorer
    if not hasattr(scorer, "_score_func"):
        return id(scorer)
    arguments = []
    for name, value in sorted(scorer._kwargs.items()):
        is_plain = value is None or isinstance(value, Real | str)
        arguments.append((name, value) if is_plain else (name, "object", id(value)))
    return id(scorer._score_func), str(scorer._response_method), scorer._sign, tuple(arguments)


def storable(scorer: Any) -> str | MadeScorer | LostScorer:
    """Return a form of a scorer that can be saved without code: a name as it is, the arguments of a
    `make_scorer` around one of scikit-learn's metrics, or else a named placeholder.
    """
    if isinstance(scorer, str | LostScorer):
        return scorer
    name = scorer_name(scorer)
    function = getattr(scorer, "_score_func", None)
    if function is None or function is not _sklearn_metric(name):
        return LostScorer(name)
    if any(callable(value) for value in scorer._kwargs.values()):
        return LostScorer(name)
    return MadeScorer(name, scorer._response_method, scorer._sign > 0, scorer._kwargs)


def _sklearn_metric(name: str) -> Any:
    """Return scikit-learn's metric function of that name, or None if it has none."""
    from sklearn import metrics

    if name in metrics.__all__ and name.endswith(_ENDINGS):
        return getattr(metrics, name)
    return None
