"""The task and classes of a model that states neither, such as a function, from its answers."""

from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.problem import Task
from permgl.data.remarks import Remarks
from permgl.tables.table import Table
from permgl.text.matching import listing, match_values

_PROBED_ROWS = 256


def answers_of(model: Any, table: Table) -> np.ndarray | None:
    """What the model predicts for a few rows."""
    rows = np.linspace(0, table.rows - 1, min(table.rows, _PROBED_ROWS)).astype(np.intp)
    try:
        answers = np.asarray(getattr(model, "predict", model)(table.take(rows).X))
    except Exception:
        return None  # the run meets the same error, and reports it
    return answers[:, 0] if answers.shape[1:] == (1,) else answers


def _are_labels(answers: np.ndarray) -> bool:
    return answers.ndim == 1 and (answers.dtype.kind != "f" or (answers == answers.round()).all())


def task_of(y: np.ndarray, answers: np.ndarray | None, target: str, remarks: Remarks) -> Task:
    """The task that the target and the model's answers suggest."""
    if answers is not None and y.ndim == 1:
        if answers.ndim == 2:
            return "classification"  # a score for each class
        if y.dtype.kind in "iuf" and not _are_labels(answers):
            # One score a row is a classifier's only if there are two classes.
            two = len(np.unique(y[:_PROBED_ROWS])) <= 2 and len(np.unique(y)) == 2
            return "classification" if two else "regression"
    return labels.guess_task(y, target, remarks)


def classes_of(y: np.ndarray, answers: np.ndarray | None, remarks: Remarks) -> np.ndarray:
    """The labels that the model was seen to predict, and the rest of y's unless they clash."""
    own = labels.distinct(y)
    # Beside labels that are no numbers, the floats 0 and 1 are probabilities.
    certain = answers is not None and answers.dtype.kind == "f" and y.dtype.kind not in "biuf"
    if answers is None or certain or not _are_labels(answers):
        if answers is not None and own != list(range(len(own))):
            scored = own[-1:] if answers.ndim == 1 else own
            remarks.notes.append(f"The model's scores were read as those of {listing(scored)}.")
        return np.array(own, y.dtype)
    predicted = labels.distinct(answers)
    found = match_values(own, predicted)
    rest = [label for label, at in zip(own, found, strict=True) if at < 0]
    if rest and len(set(found.tolist()) - {-1}) < len(predicted):
        return np.array(predicted)
    return np.unique(np.array(predicted + rest))
