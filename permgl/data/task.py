"""Infers whether a model classifies or regresses, and what its classes are, from the target and
from its predictions. This serves models that do not say, such as plain functions.
"""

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
    """Return the model's predictions for a small sample of the table's rows, (sample,) or (sample,
    outputs), or None if the model raises an error.
    """
    try:
        answers = probe(model, table)
    except PermglError:
        return None  # the run meets the same error, and reports it
    return answers[:, 0] if answers.shape[1] == 1 else answers


def guess_task(y: np.ndarray, answers: np.ndarray | None, target: str, remarks: Remarks) -> Task:
    """Return "classification" or "regression", guessed from the true values `y` and from `answers`,
    some of the model's predictions or None. A doubtful guess adds a note to `remarks`, which calls
    y `target`.
    """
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
            "many other values."
        )
        return "regression"
    if len(values) > 2:
        remarks.notes.append(
            Remark(
                f"The {len(values)} whole numbers of {quoted(target)} were taken for classes. "
                "If they are amounts, set the task to regression.",
                "The option is --task, or task= in Python.",
            )
        )
    return "classification"


def classes_of(y: np.ndarray, answers: np.ndarray | None) -> np.ndarray:
    """Return the class labels of a model that does not list them, from the true labels `y` and some
    of its predictions, `answers`.

    If `answers` is None or holds scores, the classes are the labels in y. Otherwise they are the
    predicted labels together with the other labels in y. But if y and `answers` each have labels
    that the other lacks, they must spell the classes differently, and only the predicted ones
    count.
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
    """Return the true labels `y`, (rows, outputs), with each column spelled as in the same column
    of `answers`, some of the model's predictions. `target` names y in messages.
    """
    if y.dtype.kind in "biuf" and answers.dtype.kind in "biuf":
        return y
    columns = [
        as_classes(own, classes_of(own, given), None, target, remarks)[0]
        for own, given in zip(map(plain, y.T), answers.T, strict=True)
    ]
    alike = len({column.dtype for column in columns}) == 1
    return np.array(columns, None if alike else object).T


def own_target(model: Adapter, table: Table, task: Task | None) -> tuple[np.ndarray, Task]:
    """Return (y, task) for a run without true values: the model's predictions for every row, which
    stand in for y, and "classification" if they are labels or else "regression". `task` is the
    known task or None; a classifier's scores are turned into labels.
    """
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
    """Add a note to `remarks` that says which classes a model's predicted scores, `answers`, are
    assumed to be for: the class `positive` if there is one score a row, and otherwise `classes` in
    order.

    No note is added in the obvious case, where the classes are 0, 1, 2… and a single score is that
    of class 1.
    """
    scored = [positive] if answers.ndim == 1 else classes
    if classes != list(range(len(classes))) or scored == [0]:
        remarks.notes.append(f"The model's scores were read as those of {listing(scored)}.")


def are_scores(y: np.ndarray, answers: np.ndarray) -> bool:
    """Decide whether a classifier's predictions, `answers`, are scores such as probabilities, and
    not labels like `y`. They are if they have fractions or several columns, or are floats while y
    is text.
    """
    return (answers.dtype.kind == "f" and y.dtype.kind not in "biuf") or not _are_labels(answers)


def _are_labels(answers: np.ndarray) -> bool:
    """Decide whether a model's predictions could be class labels: one for each row, and no
    fractions.
    """
    return answers.ndim == 1 and (answers.dtype.kind != "f" or (answers == answers.round()).all())


def _are_whole_amounts(answers: np.ndarray, values: np.ndarray) -> bool:
    """Decide whether a model's whole-number predictions, `answers`, are quantities and not class
    labels. `values` are the target's distinct values.

    They are quantities if the target has more than two values, some of those are never predicted,
    and there are more than `FEW_CLASSES` distinct predictions.
    """
    if answers.dtype.kind not in "iuf" or np.isin(values, answers).all():
        return False
    # Up to a few distinct answers may be classes that are only spelled differently.
    return len(values) > 2 and len(np.unique(answers)) > FEW_CLASSES
