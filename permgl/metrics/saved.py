"""Scorers in a saved study, which can hold no code."""

from dataclasses import dataclass
from typing import Any

from permgl.support.errors import PermglError

_ENDINGS = "_score", "_error", "_loss", "_deviance", "_corrcoef"  # of scikit-learn's metrics


@dataclass(frozen=True)
class LostScorer:
    """Stands for a scorer of the user's own. Its scores were kept, but it cannot give new ones."""

    name: str

    def __post_init__(self) -> None:
        vars(self)["__name__"] = self.name  # which is what a metric is named after

    def __call__(self, model: Any, X: Any, y: Any, **weights: Any) -> float:
        raise PermglError("A saved study does not hold your own scorer. Run again with it.")


@dataclass(frozen=True)
class MadeScorer:
    """The arguments with which `make_scorer` wrapped one of scikit-learn's own metrics."""

    function: str
    method: Any
    greater_is_better: bool
    keywords: dict[str, Any]


def scorer_name(scorer: Any) -> str:
    """That of a scorer's function."""
    function = getattr(scorer, "_score_func", scorer)
    return str(getattr(function, "__name__", "score")).replace("<lambda>", "score")


def storable(scorer: Any) -> str | MadeScorer | LostScorer:
    """A scorer, or a scorer's name, as plain values."""
    if isinstance(scorer, str | LostScorer):
        return scorer
    function, name = getattr(scorer, "_score_func", scorer), scorer_name(scorer)
    if function is scorer or function is not _metric(name):
        return LostScorer(name)
    if any(callable(value) for value in scorer._kwargs.values()):
        return LostScorer(name)
    return MadeScorer(name, scorer._response_method, scorer._sign > 0, scorer._kwargs)


def restored(scorer: str | MadeScorer | LostScorer) -> Any:
    """The reverse of `storable`, as far as there is one."""
    if not isinstance(scorer, MadeScorer):
        return scorer
    from sklearn.metrics import make_scorer

    if (function := _metric(scorer.function)) is None:
        return LostScorer(scorer.function)
    return make_scorer(
        function,
        response_method=scorer.method,
        greater_is_better=scorer.greater_is_better,
        **scorer.keywords,
    )


def _metric(name: str) -> Any:
    from sklearn import metrics

    return getattr(metrics, name) if name in metrics.__all__ and name.endswith(_ENDINGS) else None
