"""Find out from a fitted model what table it expects."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.data.boosters import booster_task, is_booster
from permgl.data.expected import Expected, Levels, library_of
from permgl.data.problem import Task
from permgl.data.steps import follow
from permgl.errors import PermglError


def expected_by(model: Any) -> Expected:
    """Read a model's expectations, refusing what is no model or is not fitted."""
    if inspect.ismethod(model) and hasattr(model.__self__, "predict"):
        # A method such as `model.predict_proba` takes its owner's table, but is any function.
        return replace(expected_by(model.__self__), task=None, classes=None)
    _require_fitted(model)
    names, count = _names(model)
    expected = Expected(names, count)
    expected.task, expected.classes = _task(model)
    if count is not None:
        follow(model, list(range(count)), expected)
        expected.numbers -= expected.levels.keys()
    if names is not None:
        expected.unused = _unused(model, names)
        _guess_behind_custom_steps(model, names, expected)
    return expected


def _require_fitted(model: Any) -> None:
    name = type(model).__name__
    if isinstance(model, type):
        raise PermglError(f"The model is the class {model.__name__}. Give a fitted instance of it.")
    if not (hasattr(model, "predict") or hasattr(type(model), "predict") or callable(model)):
        raise PermglError(
            f"The model is a {name}, which cannot predict. "
            "Give a fitted estimator or a predict function."
        )
    # Anyone else's model may keep its fitted state where scikit-learn cannot see it.
    last = model.steps[-1][1] if name == "Pipeline" and hasattr(model, "steps") else model
    if library_of(last) in ("sklearn", "lightgbm", "xgboost") and hasattr(last, "fit"):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(last)
        except NotFittedError:
            raise PermglError(f"This {name} is not fitted. Call its fit method first.") from None


def _names(model: Any) -> tuple[tuple[str, ...] | None, int | None]:
    if not is_booster(model):
        names = getattr(model, "feature_names_in_", None)
        count = getattr(model, "n_features_in_", None)
    elif library_of(model) == "lightgbm":
        names, count = model.feature_name(), model.num_feature()
    else:
        names, count = model.feature_names, model.num_features()
    # LightGBM invents names for the columns of an array.
    if names is None or all(name == f"Column_{j}" for j, name in enumerate(names)):
        return None, count
    return tuple(map(str, names)), len(names)


def _task(model: Any) -> tuple[Task | None, np.ndarray | None]:
    if is_booster(model):
        return booster_task(model)
    classes = getattr(model, "classes_", None)
    if classes is not None:
        several_outputs = len(classes) > 0 and np.ndim(classes[0]) > 0
        return "classification", None if several_outputs else np.asarray(classes)
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "get_params"):
        from sklearn.base import is_regressor

        if is_regressor(model):
            return "regression", None
    return None, None


def _unused(model: Any, names: tuple[str, ...]) -> set[int]:
    """The columns that a leading ColumnTransformer drops, if it picks the others by name."""
    first: Any = model.steps[0][1] if hasattr(model, "steps") else None
    if type(first).__name__ != "ColumnTransformer" or library_of(first) != "sklearn":
        return set()
    if first.remainder != "drop":
        return set()
    used = {
        key
        for _, branch, selector in first.transformers_
        if not (isinstance(branch, str) and branch == "drop")
        for key in ([None] if isinstance(selector, slice) else np.atleast_1d(selector).tolist())
    }
    if not all(isinstance(key, str) for key in used):
        return set()
    return {j for j, name in enumerate(names) if name not in used}


def _guess_behind_custom_steps(model: Any, names: tuple[str, ...], expected: Expected) -> None:
    """A later step's column probably holds the input column of the same name."""
    positions = {name: j for j, name in enumerate(names)}
    for _, step in getattr(model, "steps", ())[1:]:
        seen = [positions.get(name) for name in getattr(step, "feature_names_in_", ())]
        if seen:
            later = Expected()
            follow(step, seen, later)
            for j, levels in later.levels.items():
                expected.levels.setdefault(j, Levels(levels.values, certain=False))
