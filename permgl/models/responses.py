"""What a model answers, in the form that evaluators give and metrics read."""

import numpy as np

PREDICT, PROBA, DECISION = METHODS = "predict", "predict_proba", "decision_function"

# From a method's name to what it returns, with a leading axis of trials: (trials, rows, ...).
# A native booster or a plain function has only "predict", which is whatever it returns itself.
Responses = dict[str, np.ndarray]

# In place of a classifier's "predict", an evaluator may give each label's position in `classes`
# under this key, as small unsigned integers. That spares it from spelling out every label.
CLASS_INDEX = "class_index"


def of_rows(responses: Responses, rows: np.ndarray | slice | None) -> Responses:
    """The responses for some of the rows; None is all of them."""
    if rows is None:
        return responses
    if isinstance(rows, slice):
        return {key: values[:, rows] for key, values in responses.items()}
    return {key: values.take(rows, axis=1, mode="clip") for key, values in responses.items()}


def joined(parts: list[Responses], axis: int = 0) -> Responses:
    """Several responses end to end: along the trials, or with `axis=1` along the rows."""
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts], axis) for key in parts[0]}


def with_labels(responses: Responses, classes: np.ndarray | None) -> Responses:
    """The responses with any labels spelled out under "predict"."""
    spelled = dict(responses)
    if CLASS_INDEX in spelled:
        spelled[PREDICT] = np.asarray(classes)[spelled.pop(CLASS_INDEX)]
    return spelled
