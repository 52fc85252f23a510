"""Missing and infinite values in a file, which a model may refuse without saying where."""

import warnings
from typing import Any

import numpy as np

from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.models.responses import PREDICT
from permgl.support.errors import PermglError
from permgl.support.text.phrases import listing


def warn_of_infinity(X: Any, remarks: Remarks) -> list[str]:
    """Warn of the columns that hold infinity, and return their names."""
    infinite = np.isinf(X.select_dtypes("floating")).any()
    names: list[str] = infinite.index[infinite.to_numpy(bool)].tolist()
    if names:
        row = X.index[np.isinf(X[names[0]]).argmax()] + 1
        remarks.warnings.append(
            f"There is infinity in {listing(names)}, first in data row {row:,}. "
            "If it stands for a missing value, empty those cells."
        )
    return names


def require_missing_accepted(problem: Problem, X: Any, infinite: list[str]) -> None:
    """Name the column whose missing or infinite values the model refuses, as it does not."""
    absent = X.isna()
    for name in infinite:
        absent[name] |= np.isinf(X[name])
    incomplete = absent.any()
    firsts = {name: int(absent[name].to_numpy().argmax()) for name in incomplete.index[incomplete]}
    if not firsts or not fails(problem, list(firsts.values())):
        return
    whole = np.flatnonzero(~absent.any(axis=1).to_numpy())[:1]
    if len(whole) and not fails(problem, whole):
        names = [name for name, row in firsts.items() if fails(problem, [row])] or list(firsts)
        what = "infinite" if set(names) <= set(infinite) else "missing or infinite"
        raise PermglError(
            f"The model cannot take the {what} values in {listing(names)}, first in data row "
            f"{X.index[firsts[names[0]]] + 1:,}. Fill them in or leave those rows out."
        )


def fails(problem: Problem, rows: Any) -> bool:
    """Whether the model raises on these rows."""
    assert problem.model is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.model.respond(PREDICT, problem.table.take(np.asarray(rows)).X)
    except Exception:
        return True
    return False
