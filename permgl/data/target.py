"""The target: its rows, their weights, and its labels as the model spells them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.support.errors import PermglError
from permgl.support.text.matching import is_missing, match_values
from permgl.support.text.phrases import listing, quoted

FIRST_ROWS = 1000  # which usually settle a question about the target, which saves sorting it


def require_same_order(X: Any, values: Any, name: str) -> None:
    """Refuse a pandas `values` whose index is that of X in another order."""
    if not (hasattr(X, "iloc") and hasattr(values, "iloc")) or X.index.equals(values.index):
        return
    # Either could be right: the index may be a true key, or the leftover of a shuffle.
    if len(X) == len(values) and X.index.isin(values.index).all():
        raise PermglError(
            f"{name} has the index of X in another order. Pass {name}.loc[X.index] to pair the "
            f"rows by index, or {name}.to_numpy() to pair them by position."
        )


def as_target(y: Any, rows: int) -> np.ndarray:
    """y as an array of shape (rows,) or (rows, outputs, ...)."""
    if y is None or isinstance(y, str):
        raise PermglError(f"y must hold the true value of each row of X, but is {quoted(y)}.")
    if hasattr(y, "factorize") and y.dtype == "str":
        codes, values = y.factorize()  # rows then share each label, which is far quicker to compare
        y = np.append(np.asarray(values, object), np.array([None]))[codes]
    target = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if not target.ndim or len(target) != rows:
        raise PermglError(
            f"X has {rows:,} rows but y has shape {target.shape}. Give one true value per row."
        )
    return target[:, 0] if target.shape[1:] == (1,) else target


def checked_weight(given: Any, rows: int) -> np.ndarray | None:
    """A user's `sample_weight` as float64 (rows,)."""
    if given is None:
        return None
    try:
        weight = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise PermglError("sample_weight must hold numbers, one for each row.") from None
    if weight.shape != (rows,):
        raise PermglError(
            f"sample_weight has shape {weight.shape}. Give one number for each of {rows:,} rows."
        )
    if not (np.isfinite(weight).all() and weight.any()):
        raise PermglError("sample_weight must be finite and not all zero.")
    return weight


def present(y: np.ndarray) -> np.ndarray | None:
    """The rows that have a target, or None if all do."""
    if y.dtype.kind == "f":
        absent = np.isnan(y)
    elif y.dtype.kind == "O" and any(map(is_missing, set(y.ravel().tolist()))):
        absent = np.vectorize(is_missing, otypes=[bool])(y)
    else:
        return None
    return np.flatnonzero(~absent.reshape(len(y), -1).any(axis=1)) if absent.any() else None


def plain(y: np.ndarray) -> np.ndarray:
    """Numbers that are held as Python objects, as an array of numbers."""
    if y.dtype.kind == "O" and y.size and not isinstance(y.flat[0], str):
        return np.array(y.tolist())
    return y


def require_variety(y: np.ndarray, target: str) -> None:
    """Refuse a target on which no prediction can be better than another."""
    if len(y) < 2:
        raise PermglError(
            f"The table has {'only one row' if len(y) else 'no rows'} with a value for "
            f"{quoted(target)}. Shuffling needs at least two, and is only telling with dozens."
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
    if (y[:FIRST_ROWS] == y[0]).all() and (y == y[0]).all():
        raise PermglError(
            f"The target {quoted(target)} has only one class or value, {quoted(y[0])}. "
            "Give rows with different outcomes."
        )


def distinct(y: np.ndarray) -> list[Any]:
    """The values of y, in order."""
    if y.dtype.kind == "O":
        return sorted(set(y.tolist()), key=str)
    first = np.unique(y[:FIRST_ROWS])
    complete = len(first) <= 3 and sum(np.count_nonzero(y == label) for label in first) == len(y)
    return (first if complete else np.unique(y)).tolist()


def as_amounts(y: np.ndarray, target: str) -> np.ndarray:
    """The target of a regression."""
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
    """y and the positive class, spelled as the model's `classes`."""
    labels, known = distinct(y), classes.tolist()
    found = match_values(labels, known)
    numbered = len(labels) == 2 and known == [0, 1]
    if (found < 0).any() and numbered and positive is not None:
        # Naming the positive label says which of the two the model calls 1.
        chosen = positive_class(labels, positive)
        found, positive = np.array([int(label == chosen) for label in labels]), known[1]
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
    """y and the positive class as an outlier detector's -1 and 1. Its outliers are the positive."""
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
    """Replace each label by its spelling."""
    changed = [f"{quoted(old)} as {quoted(new)}" for old, new in spellings.items() if old != new]
    if not changed:
        return y.astype(dtype, copy=False) if np.dtype(dtype).kind in "biuf" else y
    more = " and so on" if len(changed) > 4 else ""
    remarks.notes.append(f"Labels were read as the model's: {', '.join(changed[:4])}{more}.")
    return np.array([spellings[label] for label in y.tolist()], dtype)


def positive_class(classes: Sequence[Any], chosen: Any) -> Any:
    """The chosen one of two classes; by default 1, as in scikit-learn, or else the later one."""
    if chosen is None:
        return None if len(classes) != 2 else classes[0] if classes[0] == 1 else classes[1]
    if len(classes) != 2:
        raise PermglError("A positive class applies only to a task with two classes. Leave it out.")
    [found] = match_values([chosen], classes)
    if found < 0:
        raise PermglError(
            f"The positive class {quoted(chosen)} is not a class. Choose from {listing(classes)}."
        )
    return classes[found]
