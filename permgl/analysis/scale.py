"""The scale on which predictions are shown: the target's, or that of a class's probability."""

from typing import Any

import numpy as np

from permgl.analysis.curves import PREDICTION
from permgl.models.responses import CLASS_INDEX, PREDICT, PROBA, Responses
from permgl.study.study import Study


def on_scale(study: Study, responses: Responses) -> np.ndarray:
    """(outputs, trials, m): amounts, probabilities, or else whether each class is chosen."""
    if study.classes is None:
        values = responses[PREDICT].astype(np.float64, copy=False)
        return np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)
    classes = curve_classes(study.classes, study.rows.positive)
    if PROBA in responses:
        return np.moveaxis(responses[PROBA], -1, 0)[classes].astype(np.float64, copy=False)
    return (responses[CLASS_INDEX] == classes[:, None, None]).astype(np.float64)


def scale_methods(study: Study) -> set[str]:
    """The methods whose responses `on_scale` reads."""
    return {PROBA if study.classes is not None and PROBA in study.predictions.methods else PREDICT}


def scale_name(study: Study) -> str:
    """What the values of `on_scale` are."""
    if study.classes is None:
        return PREDICTION
    what = "probability of" if PROBA in study.predictions.methods else "share predicted as"
    return f"{what} {study.rows.positive if len(study.classes) == 2 else 'each class'}"


def curve_classes(classes: np.ndarray, positive: Any) -> np.ndarray:
    """The positions of the classes that get a curve: of two, only the positive one."""
    if len(classes) != 2:
        return np.arange(len(classes))
    return np.array([int(classes[1] == positive)])
