"""Scorers that have no batched form here, and so are called once per trial."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from permgl.engine.calls import ModelError
from permgl.engine.evaluators.base import Responses
from permgl.engine.predictor import Predictor
from permgl.metrics.base import Metric, Truth


class _Classifier(ClassifierMixin, BaseEstimator):
    pass


class _Regressor(RegressorMixin, BaseEstimator):
    pass


class _Recording:
    """Passes for the model before a scorer, and answers with responses that are already known."""

    def __init__(self, like: Any, classes: Any, method: str, response: np.ndarray) -> None:
        def respond(X: Any) -> np.ndarray:
            return response.copy()

        respond.__name__ = method
        setattr(self, method, respond)
        self._like, self.classes_ = like, classes

    def __sklearn_tags__(self) -> Any:
        """A method, since scikit-learn 1.6 looks for it on the class."""
        return self._like.__sklearn_tags__()


class Replayed(Metric):
    """A scorer made by `make_scorer`. It needs only responses, so every shortcut still applies."""

    method: str

    def __init__(
        self, truth: Truth, scorer: Any, method: str, predictor: Predictor, y: Any
    ) -> None:
        super().__init__(truth)
        self.method = method
        self._scorer, self._y = scorer, y
        self._like, self._classes = predictor.model, predictor.classes
        if not hasattr(predictor.model, "__sklearn_tags__") or (predictor.classes is not None):
            self._like = _Regressor() if predictor.classes is None else _Classifier()
        elif predictor.classes is None:
            self._classes = getattr(predictor.model, "classes_", None)

    def scores(self, responses: Responses) -> np.ndarray:
        trials = responses.get(self.method)
        if trials is None:
            trials = self.truth.predicted(responses)
        models = (_Recording(self._like, self._classes, self.method, trial) for trial in trials)
        return np.array([score(self._scorer, m, None, self._y, self.truth.weight) for m in models])


class Opaque(Metric):
    """A callable(model, X, y), which may do anything. The evaluator calls it on whole tables."""

    method = None
    best = None

    def __init__(self, truth: Truth, scorer: Callable[..., Any], y: Any, weight: Any) -> None:
        super().__init__(truth)
        self.key = f"score {id(self)}"
        self.call = _Bound(scorer, y, weight)

    def scores(self, responses: Responses) -> np.ndarray:
        return responses[self.key]


class _Bound:
    def __init__(self, scorer: Callable[..., Any], y: Any, weight: Any) -> None:
        self._scorer, self._y, self._weight = scorer, y, weight

    def __call__(self, model: Any, X: Any) -> Any:
        return score(self._scorer, model, X, self._y, self._weight)


def score(scorer: Callable[..., Any], model: Any, X: Any, y: Any, weight: Any) -> Any:
    try:
        if weight is None:
            return scorer(model, X, y)
        return scorer(model, X, y, sample_weight=weight)
    except Exception as error:
        cure = (
            "Choose one that suits the target, such as r2 for numbers, or f1_macro or roc_auc_ovr "
            "for over two classes."
        )
        raise ModelError("The metric", error, cure) from error
