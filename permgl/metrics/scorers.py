"""Scorers that have no batched form here, and so are called once per trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.metrics.base import Metric, Truth
from permgl.models.responses import Responses
from permgl.models.stand_in import StandIn
from permgl.support.errors import ModelError


@dataclass(frozen=True, eq=False)
class Scorer:
    """A `scorer(model, X, y)` with its target and weights, as the user gave them."""

    function: Callable[..., Any]
    y: Any
    weight: Any

    def __call__(self, model: Any, X: Any) -> Any:
        weights = {} if self.weight is None else {"sample_weight": self.weight}
        try:
            return self.function(model, X, self.y, **weights)
        except Exception as error:
            cure = (
                "Choose one that suits the target, such as r2 for numbers, or f1_macro or "
                "roc_auc_ovr for over two classes."
            )
            if not hasattr(self.function, "_score_func"):
                cure = "Check that it takes the model, X and this target."
            raise ModelError("The metric", error, cure) from error


class Replayed(Metric):
    """A scorer made by `make_scorer`. It needs only responses, so every shortcut still applies."""

    method: str
    needs_contrast = True

    def __init__(self, truth: Truth, scorer: Scorer, method: str, like: Any) -> None:
        """`like` is an estimator whose kind and classes the scorer is to see."""
        super().__init__(truth)
        self.method, self._scorer, self._like = method, scorer, like

    def scores(self, responses: Responses) -> np.ndarray:
        trials = responses.get(self.method)
        trials = self.truth.predicted(responses) if trials is None else trials
        models = (StandIn(self._like, lambda _, own=trial: own.copy()) for trial in trials)  # type: ignore[misc]
        return np.array([self._scorer(model, None) for model in models])


class Opaque(Metric):
    """A callable(model, X, y), which may do anything. It is called on whole tables."""

    method = None
    best, chance = None, np.nan

    def __init__(self, truth: Truth, scorer: Scorer, key: str) -> None:
        """Its scores arrive as the responses under `key`: (trials, 1), or (trials, folds)."""
        super().__init__(truth)
        self.scorer, self.key = scorer, key

    def scores(self, responses: Responses) -> np.ndarray:
        return responses[self.key]


def blank_estimator(truth: Truth, method: str) -> Any:
    """An estimator with that one method, and the classes of `truth` if it has any."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    kind = RegressorMixin if truth.classes is None else ClassifierMixin
    return type("Blank", (kind, BaseEstimator), {method: None, "classes_": truth.classes})()
