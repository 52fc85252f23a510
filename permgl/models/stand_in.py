"""Objects that pass for a model, but give other predictions, such as ones already known."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permgl.models.responses import METHODS


class Proxy:
    """An object with the methods and attributes of `model`. A subclass gives its predictions."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def _respond(self, method: str, X: Any, parameters: dict[str, Any]) -> np.ndarray:
        """Return the answer to a call of one of the model's prediction methods."""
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
    """A proxy for `model`, whose predictions are `answer(method)`.

    A scorer, or a wrapper that combines its members' answers, then runs its own code on responses
    that a shortcut has found.
    """

    def __init__(self, model: Any, answer: Callable[[str], np.ndarray]) -> None:
        super().__init__(model)
        self._answer = answer

    def _respond(self, method: str, X: Any, parameters: dict[str, Any]) -> np.ndarray:
        return self._answer(method)
