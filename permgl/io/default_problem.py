"""Fits the default model (histogram boosting) to a file's table when the user gives no model, and
sets it up to be scored on held-out rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.align import with_weight_and_offset
from permgl.data.dependence import Dependence, dependence_of
from permgl.data.fitting import Fitter, Refittable
from permgl.data.folds import ORDINARY_STAGE, judged, judged_how, splits_by
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.data.splits import Split, hold_out
from permgl.data.task import guess_task
from permgl.io.default_columns import default_columns
from permgl.io.file_table import FileTable, aside_columns
from permgl.io.missing import warn_of_infinity, without_sentinels
from permgl.sources import Files
from permgl.support.limits import require_memory
from permgl.support.progress import Progress
from permgl.support.text.phrases import quoted
from permgl.tables import Table

SMALL = 2000  # independent rows or units, up to which a quarter of them is too few to judge on
_MOST_FOLDED_ROWS = 50_000  # past which five fits take too long to be the default
_FOLDS = 5
_FEWEST_IN_A_FOLD = 10  # rows, to give a fold a score of its own


def unfitted_problem(source: Files, file: FileTable, y: Any, remarks: Remarks) -> Problem:
    """Return a `Problem` of all the file's features, its true values `y` and its weights, with no
    model yet. Raise if the default model (histogram boosting) cannot learn that target.
    """
    from permgl.models import default

    problem = whole_problem(source, file, y, remarks)
    problem = with_weight_and_offset(problem, source.weight, None, remarks)
    default.require_learnable(problem.y, problem.task, problem.target)
    return replace(problem, notes=tuple(remarks.notes), warnings=tuple(remarks.warnings))


def default_refittable(problem: Problem, source: Files) -> Refittable:
    """Return the rows of `problem` with what it takes to fit the default model (histogram boosting)
    on any of them, and with the groups or time order that a split must respect. Nothing is fitted
    yet.
    """
    dependence = dependence_of(problem, source)
    remarks = Remarks(["No model was given, so a default one (histogram boosting) was fitted."])
    problem = _with_plain_numbers(_without_key(problem, dependence.key, remarks))
    return Refittable(problem, dependence, _fitter(problem, source.seed), remarks)


def default_problem(problem: Problem, source: Files, progress: Progress) -> Problem:
    """Split the rows of `problem`, which has no model yet, and fit the default model (histogram
    boosting) on each training part. Return a `Problem` of those models and their held-out rows.

    If the split kept to entities or a time order that permgl detected by itself, the result's
    `ordinary` field holds a second `Problem` made with a plain random split, for comparison.
    """
    remarks = Remarks(list(problem.notes), list(problem.warnings))
    problem = replace(problem, notes=(), warnings=())
    dependence = dependence_of(problem, source)
    fitting = partial(progress, "Fitting the default model")
    held_out = _fit_and_judge(problem, dependence, source, remarks, fitting)
    if not dependence.is_guess or (source.refits and not isinstance(source.cv, Integral)):
        return held_out
    fitting = partial(progress, ORDINARY_STAGE)
    ordinary = _fit_and_judge(problem, Dependence(), source, Remarks(), fitting)
    return replace(held_out, ordinary=ordinary)


def _fit_and_judge(
    problem: Problem,
    dependence: Dependence,
    source: Files,
    remarks: Remarks,
    progress: Callable[[float], None],
) -> Problem:
    """Split the rows, keeping to the groups or time order in `dependence`, and fit the default
    model on each training part. Return a `Problem` with those models and their held-out rows.
    """
    problem = _with_plain_numbers(_without_key(problem, dependence.key, remarks))
    splits = _splits(problem, dependence, source, remarks)
    remarks.notes.insert(
        0,
        "No model was given, so a default one (histogram boosting) was fitted "
        f"{judged_how(splits, len(problem.y))}.",
    )
    _require_room(problem, max(len(split.train) for split in splits))
    trains = [split.train for split in splits]
    models = _fitter(problem, source.seed).fit_each(trains, source.n_jobs, progress)
    return judged(problem, dependence, splits, models, remarks)


def _fitter(problem: Problem, seed: int) -> Fitter:
    """Return a callable that fits a new default model (histogram boosting) on the rows of `problem`
    at any given positions.
    """
    from permgl.models.default import DefaultRefit

    return Fitter(
        DefaultRefit(problem.task, seed), replace(problem, aside={}), None, {}, frozenset()
    )


def whole_problem(source: Files, file: FileTable, y: Any, remarks: Remarks) -> Problem:
    """Return a `Problem` of all the file's features and its true values `y`, in the types that the
    default model (histogram boosting) takes. Its task and positive class are decided, but it has no
    model yet.
    """
    X = default_columns(source, file, remarks)
    truth = labels.plain(np.asarray(y))
    X = without_sentinels(X, source, remarks)
    warn_of_infinity(X, remarks)
    task = source.task or guess_task(truth, None, file.target, remarks)
    if task == "regression":
        truth = labels.as_amounts(truth, file.target)
    elif truth.dtype.kind == "f":
        # scikit-learn takes no fractions for labels.
        whole = (truth == truth.round()).all()
        truth = truth.astype(np.int64 if whole else str)
    classes = labels.distinct(truth) if task == "classification" else []
    return Problem(
        model=None,
        table=Table.of(X.reset_index(drop=True)),
        y=truth,
        task=task,
        target=file.target,
        positive=labels.positive_class(classes, source.positive),
        title="Default model",
        aside=aside_columns(file, X.columns),
        row_ids=y.index.to_numpy(),
    )


def _require_room(problem: Problem, rows: int) -> None:
    """Raise if fitting the default model (histogram boosting) on `rows` rows of `problem` would
    take more than the free memory.
    """
    # Boosting keeps a score, a gradient and a curvature for each fitted row and class.
    classes = len(labels.distinct(problem.y)) if problem.task == "classification" else 1
    require_memory(
        rows * (24 * classes + 16 * len(problem.table.names)),
        f"Fitting the default model on {rows:,} rows",
        "Fit it once (--cv none), which takes a sample of the rows.",
    )


def _without_key(problem: Problem, key: str | None, remarks: Remarks) -> Problem:
    """Return `problem` with the ID column named `key`, such as a customer's number, moved from the
    features to the non-feature columns, with a note in `remarks`. None changes nothing.

    The model is scored on other customers, so it could only overfit to their IDs.
    """
    names = problem.table.names
    if key not in names or len(names) == 1:
        return problem
    remarks.notes.append(f"Set aside, as it is the units' ID: {quoted(key)}.")
    table = problem.table.select([j for j, name in enumerate(names) if name != key])
    return replace(problem, table=table, aside={key: problem.column(key), **problem.aside})


def _with_plain_numbers(problem: Problem) -> Problem:
    """Return `problem` with its features of a nullable integer type as floats, which the default
    model needs. They are long IDs, and had to stay exact until the rows were grouped by them.
    """
    X = problem.table.X
    nullable = [name for name, dtype in X.dtypes.items() if str(dtype) in ("Int64", "UInt64")]
    if not nullable:
        return problem
    return replace(problem, table=Table.of(X.astype(dict.fromkeys(nullable, float))))


def _splits(
    problem: Problem, dependence: Dependence, source: Files, remarks: Remarks
) -> list[Split]:
    """Return the train/test splits for the default model: the user's cross-validation if any, else
    folds for a small table and one hold-out for a large one. They keep to the groups or time order
    in `dependence`.
    """
    from permgl.models.default import MAX_FITTED_ROWS

    rows = len(problem.y)
    units = dependence.units()
    independent = rows if units is None else int(units.max()) + 1
    if source.refits:
        return splits_by(source.cv, problem, dependence, source.seed, remarks)
    if source.cv is None and independent <= SMALL and rows <= _MOST_FOLDED_ROWS:
        folds = max(2, min(_FOLDS, rows // _FEWEST_IN_A_FOLD, independent))
        return splits_by(folds, problem, dependence, source.seed, remarks)
    told = replace(dependence, held_out="the latest rows") if dependence.in_time else dependence
    remarks.notes.extend(told.notes(split=True))
    return [hold_out(problem, dependence, MAX_FITTED_ROWS, source.seed, remarks)]
