"""Infers the task and classes of a model that states neither, such as a function."""

import numpy as np

from permgl.data.remarks import Remark, Remarks
from permgl.data.target import FIRST_ROWS, as_classes, distinct, plain
from permgl.models import Adapter
from permgl.models.predictor import Predictor, probe
from permgl.models.responses import CLASS_INDEX, PREDICT
from permgl.models.schema import Task
from permgl.support.errors import PermglError
from permgl.support.text.matching import match_values
from permgl.support.text.phrases import listing, quoted
from permgl.tables import Table

FEW_CLASSES = 10  # whole numbers with more values than this are taken for amounts


def answers_of(model: Adapter, table: Table) -> np.ndarray | None:
    """Return some rows' predictions, (rows,) or (rows, values), or None if the model fails."""
    try:
        answers = probe(model, table)
    except PermglError:
        return None  # the run meets the same error, and reports it
    return answers[:, 0] if answers.shape[1] == 1 else answers


def guess_task(y: np.ndarray, answers: np.ndarray | None, target: str, remarks: Remarks) -> Task:
    """Guess the task from the target, and from some of the model's answers if there are any."""
    if y.dtype.kind not in "iuf" or (answers is not None and answers.ndim > y.ndim):
        return "classification"  # by its labels, or by a score for each class
    if len(np.unique(y[:FIRST_ROWS])) > FEW_CLASSES:
        return "regression"
    values = np.unique(y)
    if len(values) > FEW_CLASSES or (values != values.round()).any():
        return "regression"
    if answers is not None and y.ndim == 1 and not _are_labels(answers):
        # One score a row is a classifier's only if there are two classes, and if it can be a
        # probability or a margin. Margins part the classes at zero.
        scores = answers.max() <= 1 or answers.min() <= 0
        return "classification" if len(values) == 2 and scores else "regression"
    if answers is not None and y.ndim == 1 and _are_whole_amounts(answers, values):
        remarks.notes.append(
            f"The whole numbers of {quoted(target)} were taken for amounts, as the model predicts "
            "many others."
        )
        return "regression"
    if len(values) > 2:
        remarks.notes.append(
            Remark(
                f"The {len(values)} whole numbers of {quoted(target)} were taken for classes. "
                "If they are amounts, set the task to regression.",
                "The command takes --task.",
            )
        )
    return "classification"


def classes_of(y: np.ndarray, answers: np.ndarray | None) -> np.ndarray:
    """Return the classes of a model that does not list them, from its answers and the target.

    They are the labels that it predicted, and the target's others. Those others are left out if the
    model also predicted labels that the target lacks, since the two then spell classes differently.
    """
    own = distinct(y)
    if answers is None or are_scores(y, answers):
        return np.array(own, y.dtype)
    predicted = distinct(answers)
    found = match_values(own, predicted)
    rest = [label for label, at in zip(own, found, strict=True) if at < 0]
    if rest and len(set(found.tolist()) - {-1}) < len(predicted):
        return np.array(predicted)
    return np.unique(np.array(predicted + rest))


def labels_of_outputs(
    y: np.ndarray, answers: np.ndarray, target: str, remarks: Remarks
) -> np.ndarray:
    """Return y, (rows, outputs), with each column spelled as the model's labels for it."""
    if y.dtype.kind in "biuf" and answers.dtype.kind in "biuf":
        return y
    columns = [
        as_classes(own, classes_of(own, given), None, target, remarks)[0]
        for own, given in zip(map(plain, y.T), answers.T, strict=True)
    ]
    alike = len({column.dtype for column in columns}) == 1
    return np.array(columns, None if alike else object).T


def own_target(model: Adapter, table: Table, task: Task | None) -> tuple[np.ndarray, Task]:
    """Return the model's own predictions for every row, to stand for a target, and the task."""
    answers = model.call(PREDICT, table.copy()).reshape(table.rows, -1)
    y = answers[:, 0] if answers.shape[1] == 1 else answers
    count = max(2, answers.shape[1])
    labels = task == "classification" or model.purpose == "clustering model"
    if y.dtype.kind not in "iuf":
        return y, "classification"
    if not (labels and model.is_bare and y.dtype.kind == "f"):
        return y, "classification" if labels else "regression"
    classes = np.arange(count) if model.classes is None else model.classes
    if y.ndim > 1 and len(classes) != count:  # a score for each of several labels
        return y, "regression"
    read = Predictor.of(model, table, classes, True).read({PREDICT: y[None]})
    if CLASS_INDEX in read:
        y = classes[read[CLASS_INDEX][0]]
    return y, "classification"


def note_scored_classes(
    answers: np.ndarray, classes: list[object], positive: object, remarks: Remarks
) -> None:
    """Note which classes a function's scores were taken for, unless they are simply 0, 1, 2…"""
    scored = [positive] if answers.ndim == 1 else classes
    if classes != list(range(len(classes))) or scored == [0]:
        remarks.notes.append(f"The model's scores were read as those of {listing(scored)}.")


def are_scores(y: np.ndarray, answers: np.ndarray) -> bool:
    """Decide whether a classifier's answers are scores. Beside text labels, any floats are."""
    return (answers.dtype.kind == "f" and y.dtype.kind not in "biuf") or not _are_labels(answers)


def _are_labels(answers: np.ndarray) -> bool:
    """Tell whether answers could be labels: one for each row, and none of them a fraction."""
    return answers.ndim == 1 and (answers.dtype.kind != "f" or (answers == answers.round()).all())


def _are_whole_amounts(answers: np.ndarray, values: np.ndarray) -> bool:
    """Decide whether a model's whole-number predictions, `answers`, are quantities and not labels.

    They are if they take more than `FEW_CLASSES` values and miss some of the target's distinct
    `values`, of which there must be more than two.
    """
    if answers.dtype.kind not in "iuf" or np.isin(values, answers).all():
        return False
    # Up to a few distinct answers may be classes that are only spelled differently.
    return len(values) > 2 and len(np.unique(answers)) > FEW_CLASSES
