"""An object that passes for a model, and answers with responses that are already known."""

from collections.abc import Callable
from typing import Any

import numpy as np

from permgl.models.responses import METHODS


class StandIn:
    """A proxy with the methods and attributes of `model`, whose predictions are `answer(method)`.

    A scorer, or a wrapper that combines its members' answers, then runs its own code on responses
    that a shortcut has found.
    """

    def __init__(self, model: Any, answer: Callable[[str], np.ndarray]) -> None:
        self._model = model
        self._answer = answer

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_model", "_answer"):
            raise AttributeError(name)
        value = getattr(self._model, name)
        if name not in METHODS:
            return value

        def respond(X: Any, **parameters: Any) -> np.ndarray:
            return self._answer(name)

        respond.__name__ = name
        return respond

    # scikit-learn looks for these two on the class.

    def __sklearn_tags__(self) -> Any:
        return self._model.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return True
