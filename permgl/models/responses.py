"""Defines `Responses`, a model's predictions for many shuffles of a table, as {method name: array
(shuffles, rows, ...)}, with helpers to slice and join them.
"""

import numpy as np

PREDICT = "predict"
PROBA = "predict_proba"
DECISION = "decision_function"
METHODS = PREDICT, PROBA, DECISION

# From a method's name to what it returns, with a leading axis of trials: (trials, rows, ...).
# A native booster or a plain function has only "predict", which is whatever it returns itself.
Responses = dict[str, np.ndarray]

# In place of a classifier's "predict", an evaluator may give each label's position in `classes`
# under this key, as small unsigned integers. That spares it from spelling out every label.
CLASS_INDEX = "class_index"


def of_rows(responses: Responses, rows: np.ndarray | slice | None) -> Responses:
    """Return `responses`, {method name: predictions (shuffles, rows, ...)}, cut down to the given
    `rows`. None keeps all.
    """
    if rows is None:
        return responses
    if isinstance(rows, slice):
        return {key: values[:, rows] for key, values in responses.items()}
    return {key: _take_rows(values, rows) for key, values in responses.items()}


def _take_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `values[:, rows]` for predictions of shape (shuffles, rows, ...). This avoids the full
    copy that `np.take` first makes of an array that is not contiguous.
    """
    if values.ndim == 3 and not values.flags.c_contiguous:
        # Shortcuts store each class's scores by themselves, so those have no gaps.
        by_class = [values[..., j].take(rows, axis=1, mode="clip") for j in range(values.shape[2])]
        return np.stack(by_class, axis=-1)
    return values.take(rows, axis=1, mode="clip")


def joined(parts: list[Responses], axis: int = 0) -> Responses:
    """Concatenate several dicts of {method name: predictions (shuffles, rows, ...)} key by key:
    along the shuffles, or with `axis=1` along the rows.
    """
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts], axis) for key in parts[0]}


def with_labels(responses: Responses, classes: np.ndarray | None) -> Responses:
    """Return a copy of `responses`, {method name: predictions}, with class labels in place of class
    numbers: an entry `CLASS_INDEX: positions` becomes `"predict": classes[positions]`.
    """
    spelled = dict(responses)
    if CLASS_INDEX in spelled:
        spelled[PREDICT] = np.asarray(classes)[spelled.pop(CLASS_INDEX)]
    return spelled
