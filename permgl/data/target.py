"""Checks a target and its weights, and spells its labels as the model does."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.support.errors import PermglError
from permgl.support.text.matching import fold_name, is_missing, match_values
from permgl.support.text.phrases import counted, listing, quoted

FIRST_ROWS = 1000  # which usually settle a question about the target, which saves sorting it


def require_same_order(X: Any, values: Any, name: str) -> None:
    """Raise if X and `values` (such as y) are pandas objects with the same index in different
    orders, since it is then unclear how to pair their rows. `name` is what the error calls
    `values`.
    """
    if not (hasattr(X, "iloc") and hasattr(values, "iloc")) or X.index.equals(values.index):
        return
    # Either could be right: the index may be a true key, or the leftover of a shuffle.
    if len(X) == len(values) and X.index.isin(values.index).all():
        raise PermglError(
            f"{name} has the index of X in another order. Pass {name}.loc[X.index] to pair the "
            f"rows by index, or {name}.to_numpy() to pair them by position."
        )


def as_target(y: Any, rows: int) -> np.ndarray:
    """Return y as an array of shape (rows,) or (rows, outputs, ...), checking its length. The
    masked entries of a numpy masked array become missing values.
    """
    if y is None or isinstance(y, str):
        raise PermglError(f"y must hold the true value of each row of X, but is {quoted(y)}.")
    if hasattr(y, "factorize") and y.dtype == "str":
        codes, values = y.factorize()  # rows then share each label, which is far quicker to compare
        y = np.append(np.asarray(values, object), np.array([None]))[codes]
    if np.ma.isMaskedArray(y) and not y.dtype.names and np.ma.is_masked(y):
        y = np.where(y.mask, np.nan if y.dtype.kind == "f" else np.array(None), y.data)
    target = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if not target.ndim or len(target) != rows:
        raise PermglError(
            f"X has {rows:,} rows but y has shape {target.shape}. Give one true value per row."
        )
    return target[:, 0] if target.shape[1:] == (1,) else target


def checked_numbers(given: Any, rows: int, name: str) -> np.ndarray:
    """Return `given` as a float64 array of shape (rows,), or raise unless it holds one finite
    number for each row. `name` is what the error calls it.
    """
    try:
        numbers = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise PermglError(f"{name} must hold numbers, one for each row.") from None
    if numbers.shape != (rows,):
        raise PermglError(
            f"{name} has shape {numbers.shape}. Give one number for each of {rows:,} rows."
        )
    unusable = int(np.count_nonzero(~np.isfinite(numbers)))
    if unusable:
        raise PermglError(
            f"{name} must be finite, but is missing or infinite in {counted(unusable, 'row')}. "
            "Fill those in, or leave those rows out."
        )
    return numbers


def checked_weight(given: Any, rows: int, name: str = "sample_weight") -> np.ndarray | None:
    """Return the sample weights `given` as float64 (rows,), or None for None. Raise unless they are
    finite and not all zero; `name` is what the error calls them.
    """
    if given is None:
        return None
    weight = checked_numbers(given, rows, name)
    if not weight.any():
        raise PermglError(f"{name} must be finite and not all zero.")
    return weight


def present(y: np.ndarray) -> np.ndarray | None:
    """Return the positions of the rows whose target is not missing, or None if that is all."""
    if y.dtype.kind == "f":
        absent = np.isnan(y)
    elif y.dtype.kind == "O" and any(map(is_missing, set(y.ravel().tolist()))):
        absent = np.vectorize(is_missing, otypes=[bool])(y)
    else:
        return None
    if not absent.any():
        return None
    return np.flatnonzero(~absent.reshape(len(y), -1).any(axis=1))


def plain(y: np.ndarray) -> np.ndarray:
    """Return y as an array of numbers if it holds numbers as Python objects, and else unchanged."""
    if y.dtype.kind != "O" or not y.size or isinstance(y.flat[0], str):
        return y
    if all(isinstance(value, Decimal) for value in y.flat):
        return y.astype(np.float64)
    return np.array(y.tolist())


def require_variety(y: np.ndarray, target: str) -> None:
    """Raise unless the true values `y` can be scored: at least two rows, not all equal, with no
    dates and no infinity. `target` is their name in the error.
    """
    if len(y) < 2:
        raise PermglError(
            f"The table has {'only one row' if len(y) else 'no rows'} with a value for "
            f"{quoted(target)}. Shuffling needs at least two rows, and a useful result needs "
            "dozens."
        )
    if y.dtype.kind in "mM":
        raise PermglError(
            f"The target {quoted(target)} holds dates or times. Give numbers or class labels."
        )
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise PermglError(
            f"The target {quoted(target)} holds infinity, which no metric can score. "
            "Leave those rows out."
        )
    if (y[:FIRST_ROWS] == y[:1]).all() and (y == y[:1]).all():
        raise PermglError(
            f"The target {quoted(target)} has only one class or value, {quoted(y[0])}. "
            "Give rows with different outcomes."
        )


def distinct(y: np.ndarray) -> list[Any]:
    """Return the distinct values of y, sorted."""
    if y.dtype.kind == "O":
        return sorted(set(y.tolist()), key=str)
    # Counting a few labels is quicker than sorting all the rows.
    first = np.unique(y[:FIRST_ROWS])
    complete = len(first) <= 3 and sum(np.count_nonzero(y == label) for label in first) == len(y)
    return (first if complete else np.unique(y)).tolist()


def as_amounts(y: np.ndarray, target: str) -> np.ndarray:
    """Return the true values `y` of a regression as numbers, or raise if they cannot be converted.
    `target` is their name in the error.
    """
    if y.dtype.kind in "iuf":
        return y
    try:
        return y.astype(np.float64)
    except (TypeError, ValueError):
        raise PermglError(
            f"Regression needs numbers, but the target {quoted(target)} holds "
            f"{listing(distinct(y.ravel()))}. Choose another target, or a classifier."
        ) from None


def as_classes(
    y: np.ndarray, classes: np.ndarray, positive: Any, target: str, remarks: Remarks
) -> tuple[np.ndarray, Any]:
    """Return (y, positive class) with each label replaced by the one of the model's `classes` that
    it matches, across case, spaces and type. `positive` is the user's choice or None, and `target`
    names y in messages. Raise if a label matches no class.
    """
    labels = distinct(y)
    known = classes.tolist()
    found = match_values(labels, known)
    numbered = len(labels) == 2 and known == [0, 1]
    if (found < 0).any() and numbered and positive is not None:
        # Naming the positive label says which of the two the model calls 1.
        chosen = positive_class(labels, positive)
        found = np.array([int(label == chosen) for label in labels])
        positive = known[1]
    if (found < 0).any():
        cure = "Spell the labels as the model does"
        if numbered:
            cure += ", or name the label that it calls 1 as the positive class (--positive)"
        raise PermglError(
            f"The labels of {quoted(target)} are {listing(labels, 12)}, but the model's classes "
            f"are {listing(known, 12)}; {listing(np.array(labels, object)[found < 0])} cannot be "
            f"matched. {cure}."
        )
    y = respell(y, dict(zip(labels, classes[found], strict=True)), classes.dtype, remarks)
    return y, positive_class(known, positive)


def as_outliers(y: np.ndarray, positive: Any, model: str, target: str) -> tuple[np.ndarray, Any]:
    """Convert the true labels `y` to an outlier detector's, -1 for outliers and 1 for other rows,
    and return (y, positive class).

    If y already holds -1 and 1, it is unchanged, and the positive class is `positive` or else -1.
    Otherwise y must have two labels and `positive` must name that of the outliers, or this raises.
    `model` and `target` are the names of the model and of y in the error.
    """
    labels = distinct(y)
    if labels == [-1, 1]:
        return y, -1 if positive is None else positive
    if len(labels) != 2 or positive is None:
        raise PermglError(
            f"{model} is an outlier detector, which calls outliers -1 and other rows 1, but "
            f"{quoted(target)} holds {listing(labels)}. Give two labels, and name that of the "
            "outliers as the positive class (--positive). Or leave the target out."
        )
    return np.where(y == positive_class(labels, positive), -1, 1), -1


def respell(y: np.ndarray, spellings: dict[Any, Any], dtype: Any, remarks: Remarks) -> np.ndarray:
    """Return y with each label replaced by its entry in `spellings`, as an array of `dtype`. If any
    label changes, add a note to `remarks`.
    """
    changed = [f"{quoted(old)} as {quoted(new)}" for old, new in spellings.items() if old != new]
    if not changed:
        return y.astype(dtype, copy=False) if np.dtype(dtype).kind in "biuf" else y
    more = " and so on" if len(changed) > 4 else ""
    remarks.notes.append(f"Labels were read as the model's: {', '.join(changed[:4])}{more}.")
    return np.array([spellings[label] for label in y.tolist()], dtype)


def positive_class(classes: Sequence[Any], chosen: Any) -> Any:
    """Return the class that counts as positive: the one of two `classes` that matches the user's
    label `chosen`. Raise if none matches, or if there are not exactly two classes.

    If `chosen` is None, return the class 1 if there is one, as scikit-learn does, and else the
    second class; or None if there are not two.
    """
    if chosen is None and len(classes) != 2:
        return None
    if chosen is None:
        return classes[0] if classes[0] == 1 else classes[1]
    if len(classes) != 2:
        raise PermglError("A positive class applies only to a task with two classes. Leave it out.")
    [found] = match_values([chosen], classes)
    if found < 0:
        raise PermglError(
            f"The positive class {quoted(chosen)} is not a class. Choose from {listing(classes)}."
        )
    return classes[found]


def one_hot_labels(
    y: np.ndarray,
    names: Sequence[Any],
    answers: np.ndarray | None,
    classes: np.ndarray | None,
    remarks: Remarks,
) -> np.ndarray | None:
    """Convert a one-hot `y`, (rows, classes), to labels (rows,). Return None if it is not one-hot,
    or if the model predicts several labels for a row.

    The columns are matched to the model's `classes` by their `names`, or else by order. `answers`
    are some of its predictions, or None if it is known to give one label a row.
    """
    width = y.shape[1]
    if y.dtype.kind not in "biuf" or not (np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()):
        return None
    if answers is not None and answers.ndim > 1:
        are_scores = answers.dtype.kind == "f" and not np.isin(answers, (0, 1)).all()
        if not are_scores or answers.shape[1] != width:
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
    """Return the one of `classes` that each of the column `names` ends in, such as "setosa" for
    "species_setosa". Return None unless each name ends in a different class.
    """
    longest_first = sorted(classes.tolist(), key=lambda label: -len(str(label)))
    found = []
    for name in names:
        folded = f"_{fold_name(name)}"
        endings = [label for label in longest_first if folded.endswith(f"_{fold_name(label)}")]
        if not endings or endings[0] in found:
            return None
        found.append(endings[0])
    return np.array(found, classes.dtype) if found else None
