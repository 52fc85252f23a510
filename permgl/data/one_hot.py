"""A target that has a column of 0 and 1 for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.support.text.matching import fold_name
from permgl.support.text.phrases import listing


def one_hot_labels(
    y: np.ndarray,
    names: Sequence[Any],
    answers: np.ndarray | None,
    classes: np.ndarray | None,
    remarks: Remarks,
) -> np.ndarray | None:
    """The labels that a 2-D y spells, if it is one-hot and the model picks a single class.

    `names` are those of y's columns, if it has any, and `answers` are some of the model's, or None
    if it is known to give one label a row.
    """
    width = y.shape[1]
    if y.dtype.kind not in "biuf" or not (np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()):
        return None
    if answers is not None and answers.ndim > 1:
        scores = answers.dtype.kind == "f" and not np.isin(answers, (0, 1)).all()
        if not scores or answers.shape[1] != width:
            return None
    labels = np.arange(width) if classes is None else _classes_named(names, classes)
    if labels is None and classes is not None and len(classes) == width:
        labels = classes
    if labels is None:
        return None
    remarks.notes.append(
        f"The target's one-hot columns were read as the classes {listing(labels)}."
    )
    return labels[y.argmax(axis=1)]


def _classes_named(names: Sequence[Any], classes: np.ndarray) -> np.ndarray | None:
    """The class that each name ends in, such as "setosa" for "species_setosa"."""
    longest = sorted(classes.tolist(), key=lambda label: -len(str(label)))
    found = [
        next((c for c in longest if f"_{fold_name(name)}".endswith(f"_{fold_name(c)}")), None)
        for name in names
    ]
    distinct = found and None not in found and len(set(found)) == len(found)
    return np.array(found, classes.dtype) if distinct else None
