"""Metrics that call a scikit-learn scorer once for each trial, as it has no batched form here."""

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

    Such a scorer needs nothing but the responses, so every shortcut still applies.
    """

    method: str
    needs_contrast = True

    def __init__(self, truth: Truth, scorer: Scorer, method: str, like: Any) -> None:
        """Wrap a scorer that calls `method`. It will see the kind and classes of `like`."""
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
    """A metric for any other `scorer(model, X, y)`, which has to be called on whole tables.

    An evaluator makes those calls, and hands the scores over among its responses.
    """

    method = None
    best = None
    chance = np.nan

    def __init__(self, truth: Truth, scorer: Scorer, key: str) -> None:
        """Wrap a scorer whose scores, (trials, 1) or (trials, folds), will arrive under `key`."""
        super().__init__(truth)
        self.scorer = scorer
        self.key = key

    def scores(self, responses: Responses) -> np.ndarray:
        return responses[self.key]


def blank_estimator(truth: Truth, method: str) -> Any:
    """Return an empty estimator that declares one method, and the classes of `truth` if any."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    kind = RegressorMixin if truth.classes is None else ClassifierMixin
    return type("Blank", (kind, BaseEstimator), {method: None, "classes_": truth.classes})()
