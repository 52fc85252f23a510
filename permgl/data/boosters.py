"""What LightGBM and XGBoost models remember of their task and their categories."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from permgl.data.expected import Expected, Levels, Origins, library_of
from permgl.data.problem import Task


def is_booster(model: Any) -> bool:
    """Whether a model is a native booster, and not its scikit-learn wrapper."""
    return type(model).__name__ == "Booster" and library_of(model) in ("lightgbm", "xgboost")


def booster_task(booster: Any) -> tuple[Task | None, np.ndarray | None]:
    """A native booster's task and classes."""
    if library_of(booster) == "lightgbm":
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        count = booster.num_model_per_iteration()
    else:
        learner = json.loads(booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        count = int(learner["learner_model_param"]["num_class"])
    if objective.startswith(("binary", "multi")):
        return "classification", np.arange(max(count, 2))
    # These fit either shares or labels, so the target has to decide.
    either = objective.startswith(("cross_entropy", "reg:logistic", "custom")) or not objective
    return None if either else "regression", None


def read_booster(model: Any, origins: Origins, expected: Expected) -> None:
    """Note which columns a booster or its wrapper takes as numbers, and which as categories."""
    untouched = origins == list(range(len(origins))) and len(origins) == expected.count
    found: dict[int, Levels] = {}
    if library_of(model) == "lightgbm":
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
