"""Proxies that have a model's attributes but return other predictions, such as ones computed
beforehand, for scorers and meta-estimators that expect a model.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from permgl.models.responses import METHODS


class Proxy:
    """An object that forwards attribute lookups to `model`, except that calls of `predict`,
    `predict_proba` and `decision_function` go to a subclass's `_respond`.
    """

    def __init__(self, model: Any) -> None:
        self._model = model

    def _respond(self, method: str, X: Any, parameters: dict[str, Any]) -> np.ndarray:
        """Return what the prediction method named `method` is to give for the table X and the
        keyword arguments `parameters`.
        """
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_model":
            raise AttributeError(name)
        value = getattr(self._model, name)
        if name not in METHODS:
            return value

        def respond(X: Any, **parameters: Any) -> np.ndarray:
            return self._respond(name, X, parameters)

        respond.__name__ = name
        return respond

    # scikit-learn looks for these two on the class.

    def __sklearn_tags__(self) -> Any:
        return self._model.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True


class StandIn(Proxy):
    """A proxy for `model` whose prediction methods ignore their input, and return `answer(method
    name)`.

    A scorer, or a meta-estimator that combines its members' predictions, can then run its own code
    on predictions that were computed without the model.
    """

    def __init__(self, model: Any, answer: Callable[[str], np.ndarray]) -> None:
        super().__init__(model)
        self._answer = answer

    def _respond(self, method: str, X: Any, parameters: dict[str, Any]) -> np.ndarray:
        return self._answer(method)
