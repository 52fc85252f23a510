"""What a fitted model remembers of its training table: names, levels, and what were numbers."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from permgl.data.problem import Task
from permgl.data.spelling import is_missing
from permgl.errors import PermglError

# For each column that a step sees, the model's input column that it holds, or None if derived.
Origins = list[int | None]

_TEXT_READERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")


@dataclass(frozen=True, eq=False)
class Levels:
    """The values that one categorical column had in training."""

    values: tuple[Any, ...] | None  # None where the model did not keep them
    categorical: bool = False  # the model needs pandas' category type
    blank: Any = np.nan  # how the model spells a missing value
    complete: bool = False  # no value was missing in training
    certain: bool = True  # false behind a custom step, which may have changed the values


@dataclass(eq=False)
class Expected:
    """The table that a model expects. Columns are given by position; any may be unknown."""

    names: tuple[str, ...] | None = None
    count: int | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    numbers: set[int] = field(default_factory=set)
    texts: set[int] = field(default_factory=set)  # free text
    unused: set[int] = field(default_factory=set)  # may be absent from the table
    unplaced: list[Levels] = field(default_factory=list)  # in column order, of unknown columns
    underscored: bool = False  # the model wrote the spaces in its names as underscores
    classes: np.ndarray | None = None
    task: Task | None = None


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
        _follow(model, list(range(count)), expected)
        expected.numbers -= expected.levels.keys()
    if names is not None:
        expected.unused = _unused(model, names)
        _guess_behind_custom_steps(model, names, expected)
    return expected


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _is_booster(model: Any) -> bool:
    return type(model).__name__ == "Booster" and _library(model) in ("lightgbm", "xgboost")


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
    if _library(last) in ("sklearn", "lightgbm", "xgboost") and hasattr(last, "fit"):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(last)
        except NotFittedError:
            raise PermglError(f"This {name} is not fitted. Call its fit method first.") from None


def _names(model: Any) -> tuple[tuple[str, ...] | None, int | None]:
    if not _is_booster(model):
        names = getattr(model, "feature_names_in_", None)
        count = getattr(model, "n_features_in_", None)
    elif _library(model) == "lightgbm":
        names, count = model.feature_name(), model.num_feature()
    else:
        names, count = model.feature_names, model.num_features()
    # LightGBM invents names for the columns of an array.
    if names is None or all(name == f"Column_{j}" for j, name in enumerate(names)):
        return None, count
    return tuple(map(str, names)), len(names)


def _task(model: Any) -> tuple[Task | None, np.ndarray | None]:
    if _is_booster(model):
        return _booster_task(model)
    classes = getattr(model, "classes_", None)
    if classes is not None:
        several_outputs = len(classes) > 0 and np.ndim(classes[0]) > 0
        return "classification", None if several_outputs else np.asarray(classes)
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "get_params"):
        from sklearn.base import is_regressor

        if is_regressor(model):
            return "regression", None
    return None, None


def _booster_task(booster: Any) -> tuple[Task | None, np.ndarray | None]:
    if _library(booster) == "lightgbm":
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        count = booster.num_model_per_iteration()
    else:
        learner = json.loads(booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        count = int(learner["learner_model_param"]["num_class"])
    if objective.startswith(("binary", "multi")):
        return "classification", np.arange(max(count, 2))
    return "regression", None


def _follow(
    step: Any, origins: Origins, expected: Expected, imputed: bool = False
) -> Origins | None:
    """Note what `step` expects of its columns. Return its output's origins, if any get through."""
    kind, library = type(step).__name__, _library(step)
    own = [origin for origin in origins if origin is not None]
    if step is None or isinstance(step, str):
        return None if step == "drop" else origins
    if hasattr(step, "steps"):
        carried: Origins | None = origins
        for _, inner in step.steps:
            if carried is not None:
                carried = _follow(inner, carried, expected, imputed)
                imputed = imputed or not hasattr(inner, "categories_")
        return carried
    if library in ("lightgbm", "xgboost"):
        _read_booster(step, origins, expected)
    elif library != "sklearn":
        pass
    elif kind == "ColumnTransformer":
        return _follow_branches(step, origins, expected, imputed)
    elif kind == "FunctionTransformer":
        return origins if step.func is None else None
    elif kind == "SimpleImputer":
        return _follow_imputer(step, origins, expected)
    elif kind in _TEXT_READERS:
        expected.texts.update(own)
    elif hasattr(step, "categories_"):
        for origin, values in zip(origins, step.categories_, strict=False):
            if origin is not None:
                expected.levels.setdefault(origin, _levels(values, imputed))
    elif inners := _inner_models(step):
        for inner in inners:
            _follow(inner, origins, expected, imputed)
    elif not kind.startswith("Dummy") and not hasattr(step, "estimator"):
        expected.numbers.update(own)
        # Histogram boosting encodes its categorical columns with a private transformer.
        _follow(getattr(step, "_preprocessor", None), origins, expected, imputed)
    elif kind.startswith(("RandomForest", "ExtraTrees")):
        expected.numbers.update(own)
    return None


def _follow_branches(step: Any, origins: Origins, expected: Expected, imputed: bool) -> Origins:
    names = list(getattr(step, "feature_names_in_", ()))
    outputs: Origins = [None] * max(place.stop for place in step.output_indices_.values())
    for label, branch, selector in step.transformers_:
        chosen = [origins[j] for j in _selected(selector, names, len(origins))]
        carried = _follow(branch, chosen, expected, imputed) if chosen else None
        place = step.output_indices_[label]
        if carried is not None and len(carried) == place.stop - place.start:
            outputs[place] = carried
    return outputs


def _follow_imputer(step: Any, origins: Origins, expected: Expected) -> Origins | None:
    if step.strategy in ("mean", "median"):
        expected.numbers.update(origin for origin in origins if origin is not None)
    # An imputer drops the columns that were empty in training.
    kept = [o for o, fill in zip(origins, step.statistics_, strict=False) if not is_missing(fill)]
    added = len(step.indicator_.features_) if step.add_indicator else 0
    return kept + [None] * added if is_missing(step.missing_values) else None


def _selected(selector: Any, names: list[str], count: int) -> list[int]:
    """The positions that a ColumnTransformer's selector picks."""
    if isinstance(selector, slice):
        start, stop = selector.start, selector.stop
        start = names.index(start) if isinstance(start, str) else start
        stop = names.index(stop) + 1 if isinstance(stop, str) else stop
        return list(range(count))[start : stop : selector.step]
    keys = np.atleast_1d(selector).tolist()
    if keys and isinstance(keys[0], str):
        positions = {name: j for j, name in enumerate(names)}
        return [positions[key] for key in keys]
    return np.arange(count)[keys].tolist()


def _inner_models(step: Any) -> list[Any]:
    """The fitted models or transformers to which a wrapper hands its input as it is."""
    kind = type(step).__name__
    if kind == "FeatureUnion":
        return [inner for _, inner in step.transformer_list]
    if kind == "CalibratedClassifierCV":
        return [step.calibrated_classifiers_[0].estimator]
    if kind == "FrozenEstimator":
        return [step.estimator]
    if kind.startswith(("Voting", "Stacking", "OneVs", "MultiOutput")):
        return list(step.estimators_)
    if "ThresholdClassifier" in kind:
        return [getattr(step, "estimator_", step.estimator)]
    return [
        getattr(step, name) for name in ("best_estimator_", "regressor_") if hasattr(step, name)
    ]


def _levels(values: Sequence[Any], imputed: bool, certain: bool = True) -> Levels:
    blanks = [value for value in values if is_missing(value)]
    return Levels(
        tuple(value for value in values if not is_missing(value)),
        blank=None if blanks and all(blank is None for blank in blanks) else np.nan,
        complete=not blanks and not imputed,
        certain=certain,
    )


def _read_booster(model: Any, origins: Origins, expected: Expected) -> None:
    untouched = origins == list(range(len(origins))) and len(origins) == expected.count
    found: dict[int, Levels] = {}
    if _library(model) == "lightgbm":
        booster = getattr(model, "booster_", model)
        expected.underscored = untouched and expected.names == tuple(booster.feature_name())
        lists = [Levels(tuple(v), categorical=True) for v in booster.pandas_categorical or ()]
        params = booster.params
        places = params.get("categorical_column") or params.get("categorical_feature") or ()
        # LightGBM lists the levels of an ordered category, but not which column it was.
        if lists and len(places) != len(lists):
            expected.unplaced = lists if untouched else []
            return
        found = dict(zip(places, lists, strict=False))
    else:
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        found = _xgboost_levels(booster)
    for place, origin in enumerate(origins):
        if origin is not None and place in found:
            expected.levels.setdefault(origin, found[place])
        elif origin is not None:
            expected.numbers.add(origin)


def _xgboost_levels(booster: Any) -> dict[int, Levels]:
    places = [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not places:
        return {}
    # The documented `get_categories` needs pyarrow, and is absent before XGBoost 3.1.
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    return {j: Levels(_decoded(stored[j]) if stored else None, categorical=True) for j in places}


def _decoded(stored: dict[str, Any]) -> tuple[Any, ...] | None:
    if "offsets" not in stored:
        return tuple(stored["values"])
    data, ends = bytes(byte % 256 for byte in stored["values"]), stored["offsets"]
    # XGBoost counts characters where it should count bytes, which cuts other scripts short.
    if not data.isascii():
        return None
    return tuple(data[a:b].decode() for a, b in pairwise(ends)) or None


def _unused(model: Any, names: tuple[str, ...]) -> set[int]:
    """The columns that a leading ColumnTransformer drops, if it picks the others by name."""
    first = model.steps[0][1] if hasattr(model, "steps") else None
    if type(first).__name__ != "ColumnTransformer" or _library(first) != "sklearn":
        return set()
    used = [
        key
        for _, branch, selector in first.transformers_
        if not (isinstance(branch, str) and branch == "drop")
        for key in np.atleast_1d(selector).tolist()
    ]
    if not all(isinstance(key, str) for key in used):
        return set()
    return {j for j, name in enumerate(names) if name not in set(used)}


def _guess_behind_custom_steps(model: Any, names: tuple[str, ...], expected: Expected) -> None:
    """A later step's column probably holds the input column of the same name."""
    positions = {name: j for j, name in enumerate(names)}
    for _, step in getattr(model, "steps", ())[1:]:
        seen = [positions.get(name) for name in getattr(step, "feature_names_in_", ())]
        if seen:
            later = Expected()
            _follow(step, seen, later)
            for j, levels in later.levels.items():
                expected.levels.setdefault(j, Levels(levels.values, certain=False))
