"""Metrics with no vectorised form here, which call a scikit-learn scorer, or the user's own, once
for each shuffle.
"""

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
    """A function `scorer(model, X, y)`, bound to the target and weights that the user gave."""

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


class Proxied(Metric):
    """A metric that scores each shuffle by calling a `make_scorer` scorer on a stand-in model,
    which returns predictions that are already computed.

    Such a scorer needs only the model's outputs, so the quick ways of computing those still apply.
    """

    method: str
    needs_contrast = True

    def __init__(self, truth: Truth, scorer: Scorer, method: str, like: Any) -> None:
        """Wrap `scorer`, which calls the model method named `method`. The stand-in model that it is
        given imitates the type and classes of the estimator `like`.
        """
        super().__init__(truth)
        self.method = method
        self._scorer = scorer
        self._like = like

    def scores(self, responses: Responses) -> np.ndarray:
        trials = responses.get(self.method)
        if trials is None:
            trials = self.truth.predicted(responses)
        return np.array([self._score(trial) for trial in trials])

    def _score(self, trial: np.ndarray) -> Any:
        model = StandIn(self._like, lambda method: trial.copy())
        return self._scorer(model, None)


class Opaque(Metric):
    """A metric for an arbitrary `scorer(model, X, y)`, which has to be called with the real model
    on each shuffled table.

    The engine makes those calls and stores the scores among the model's outputs, where this class
    just looks them up.
    """

    method = None
    best = None
    chance = np.nan

    def __init__(self, truth: Truth, scorer: Scorer, key: str) -> None:
        """Wrap `scorer`, whose scores, (shuffles, 1) or (shuffles, folds), the engine will store
        under `key` in the dict of the model's outputs.
        """
        super().__init__(truth)
        self.scorer = scorer
        self.key = key

    def scores(self, responses: Responses) -> np.ndarray:
        return responses[self.key]


def blank_estimator(truth: Truth, method: str) -> Any:
    """Return a dummy scikit-learn estimator that passes a scorer's checks: it has an attribute
    named `method`, and is a classifier with the classes of `truth` if there are any, or else a
    regressor.
    """
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    kind = RegressorMixin if truth.classes is None else ClassifierMixin
    return type("Blank", (kind, BaseEstimator), {method: None, "classes_": truth.classes})()
