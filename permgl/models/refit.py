"""Fitting copies of a user's estimator, which itself stays as it is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.schema import Schema
from permgl.support.errors import ModelError, PermglError


class Refit:
    """Called with X, y and any weights, it returns a fitted copy."""

    def __init__(self, model: Any, seed: int) -> None:
        self._model = _clone(model)
        _seed(self._model, seed)
        self.weight_keyword = _weight_keyword(self._model)
        adapter = Adapter.of(self._model)
        self.is_parallel = adapter.has_own_workers
        parts = [self._model, *self._model.get_params().values()]
        self.is_thread_safe = adapter.is_trusted and not any(map(_shares_a_generator, parts))

    def __call__(self, X: Any, y: np.ndarray, weight: np.ndarray | None = None) -> Any:
        model = _clone(self._model)
        weights = {} if weight is None or not self.weight_keyword else {self.weight_keyword: weight}
        y = Adapter.of(model).final.scorable(y)
        try:
            model.fit(X, y, **weights)
        except Exception as error:
            cure = "Check that its fit method takes this X and y, and any part of their rows."
            raise ModelError("The model's fit", error, cure) from error
        return model


def refit_schema(model: Any, typed: bool) -> Schema:
    """The table for a model that is to be fitted again: its columns, if it has had any.

    Its levels help only to read a file, which is not `typed`.
    """
    adapter, fresh = Adapter.of(model), Adapter.of(_clone(model))
    if not (adapter.is_fitted and adapter.columns()[1]):
        return Schema(task=fresh.task)
    schema = adapter.schema()
    if typed:
        return replace(schema, levels={}, unplaced=[], classes=None)
    # The fitted model takes these as plain values, but a new fit would overlook them.
    for j in schema.by_type & schema.levels.keys():
        schema.levels[j] = replace(schema.levels[j], categorical=True)
    return schema


def _clone(model: Any) -> Any:
    Adapter.of(model).require_model()
    cure = "Give an estimator that follows scikit-learn's conventions, or leave cv out."
    if not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise PermglError(f"cv refits the model, and {Adapter.of(model).name} cannot be. {cure}")
    try:
        copy = Adapter.of(model).unfitted()
    except Exception as error:
        raise ModelError("Copying the model", error, cure) from error
    if copy is model or str(getattr(copy, "cv", "")) == "prefit":
        raise PermglError(f"cv refits the model, and this one is frozen. {cure}")
    return copy


def _seed(model: Any, seed: int) -> None:
    """Give the `seed` to every part that has none, so that a run can be repeated."""
    from sklearn.base import is_classifier
    from sklearn.model_selection import KFold, StratifiedKFold
    from sklearn.preprocessing import TargetEncoder

    settings = model.get_params()
    unseeded = (k for k, v in settings.items() if k.endswith("random_state") and v is None)
    if seeds := dict.fromkeys(unseeded, seed):
        model.set_params(**seeds)
    for part in settings.values():
        if hasattr(part, "get_n_splits") and getattr(part, "random_state", seed) is None:
            part.random_state = seed  # a splitter has no `set_params`
        # From scikit-learn 1.9, this encoder takes a seed only through a splitter.
        elif type(part) is TargetEncoder and isinstance(part.cv, int):
            own = [getattr(part, name, "deprecated") for name in ("shuffle", "random_state")]
            if own == ["deprecated"] * 2:
                stratified = is_classifier(model) and part.target_type != "continuous"
                kind = StratifiedKFold if stratified else KFold
                part.cv = kind(part.cv, shuffle=True, random_state=seed)


def _weight_keyword(model: Any) -> str | None:
    """The keyword by which weights reach the fit of the last estimator."""
    from sklearn import get_config
    from sklearn.utils.validation import has_fit_parameter

    if get_config()["enable_metadata_routing"] or has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "named_steps"):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    # A search, a voter or a transformed target hands its keywords on.
    if any(has_fit_parameter(model, name) for name in ("params", "fit_params")):
        keywords = set(map(_weight_keyword, _members(model)))
        return keywords.pop() if len(keywords) == 1 else None
    return None


def _members(model: Any) -> Iterator[Any]:
    settings = model.get_params(False)
    inner = [settings.get("estimator"), settings.get("regressor")]
    inner += [member for _, member in settings.get("estimators", ())]
    return (member for member in inner if hasattr(member, "fit"))


def _shares_a_generator(part: Any) -> bool:
    """libsvm and liblinear draw from one random generator for the whole process."""
    in_svm = type(part).__module__.startswith("sklearn.svm")
    return in_svm or (isinstance(part, str) and part == "liblinear")
