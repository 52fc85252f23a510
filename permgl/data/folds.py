"""From a problem with all of a table's rows to the one that is scored, with its units and folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from permgl.data.dependence import Dependence, dependence_of
from permgl.data.fitting import Fitter, fit_copies
from permgl.data.problem import Fold, Problem
from permgl.data.remarks import Remark, Remarks
from permgl.data.splits import Split, given_splits, k_folds, trains_on_the_future
from permgl.models import Adapter
from permgl.sources import Own
from permgl.support.progress import Progress

_MOST_STAYING = 0.15  # of the values, that a shuffle may leave as they are without a warning


def validated(problem: Problem, source: Own, progress: Progress) -> Problem:
    """A user's model and rows, with the units found and, if asked for, refitted on folds."""
    dependence, remarks = dependence_of(problem, source), Remarks()
    if not source.refits:
        remarks.notes.extend(dependence.notes(split=False))
        return _remarked(replace(problem, units=dependence.units()), dependence, remarks)
    fitter = Fitter.of(problem, source.seed, dependence.groups, None, remarks)
    splits = splits_by(source.cv, problem, dependence, source.seed, remarks)
    remarks.notes.insert(0, f"A copy of the model was fitted {judged_how(splits, len(problem.y))}.")
    trains = [split.train for split in splits]
    fitting = partial(progress, "Fitting the folds")
    models = fit_copies(problem, fitter, trains, source.n_jobs, fitting)
    return judged(problem, dependence, splits, models, remarks)


def splits_by(
    cv: Any, problem: Problem, dependence: Dependence, seed: int, remarks: Remarks
) -> list[Split]:
    """Return the splits for a number of folds, or those of a splitter, and note what they do."""
    remarks.notes.extend(dependence.notes(split=isinstance(cv, Integral)))
    if isinstance(cv, Integral):
        splits = k_folds(problem, dependence, int(cv), seed, remarks)
    else:
        splits = given_splits(problem, dependence, cv, remarks)
    if trains_on_the_future(splits, dependence):
        remarks.notes.append(
            Remark(
                "Some folds train on the future: their models saw later rows than those they are "
                "judged on, so a forecast may score worse.",
                "To train on the past only, give cv=TimeSeriesSplit() with the rows in time order, "
                "or --cv none for the default model.",
            )
        )
    return splits


def judged_how(splits: Sequence[Split], rows: int) -> str:
    """Describe some splits, as the end of a sentence that starts "The model was fitted"."""
    if len(splits) == 1:
        [(train, test)] = splits
        others = "the other" if len(train) + len(test) == rows else "another"
        return f"on {len(train):,} rows and is judged on {others} {len(test):,}"
    counts = np.bincount(np.concatenate([test for _, test in splits]), minlength=rows)
    start = f"for each of {len(splits)} folds, and"
    if (counts == 1).all():
        return f"{start} each row is judged by the fit that left it out"
    some = "all" if counts.all() else f"{np.count_nonzero(counts):,} of the"
    again = f", which makes {counts.sum():,} with repeats" if counts.max() > 1 else ""
    return f"{start} {some} {rows:,} rows are judged by fits that left them out{again}"


def judged(
    problem: Problem,
    dependence: Dependence,
    splits: Sequence[Split],
    models: Sequence[Any],
    remarks: Remarks,
) -> Problem:
    """The problem of the test rows, fold after fold, each with the model that never saw it."""
    rows = np.concatenate([test for _, test in splits])
    units = dependence.units(rows)
    if units is None and np.bincount(rows).max() > 1:
        units = np.unique(rows, return_inverse=True)[1]  # a row that is judged twice counts once
    ends = np.cumsum([len(test) for _, test in splits]).tolist()
    folds = tuple(
        Fold(slice(end - len(test), end), Adapter.of(model), len(train))
        for end, (train, test), model in zip(ends, splits, models, strict=True)
    )
    remarks.warnings.extend(_unshuffled(dependence, splits))
    problem = replace(
        problem.take(rows), model=folds[0].model, units=units, folds=folds if len(folds) > 1 else ()
    )
    return _remarked(problem, dependence, remarks)


def fit_rows(fit: Callable[..., Any], problem: Problem, rows: np.ndarray) -> Any:
    """The model that `fit` makes of the X and y of some rows, with their weights if any."""
    weights = [] if problem.weight is None else [problem.weight[rows]]
    return fit(problem.table.take(rows).X, problem.y[rows], *weights)


def _unshuffled(dependence: Dependence, splits: Sequence[Split]) -> list[str]:
    """A shuffle within a fold leaves a value in place as often as the donor is of the same unit."""
    groups = None if dependence.in_time else dependence.groups
    sizes = (np.ones(len(t)) if groups is None else np.bincount(groups[t]) for _, t in splits)
    staying = np.mean([np.square(each / each.sum()).sum() for each in sizes])
    if staying <= _MOST_STAYING:
        return []
    what = "rows that importances"
    if groups is not None:
        what = "units that columns which are constant within one"
    return [
        f"Values are shuffled within a fold, and the folds hold so few {what} come out about "
        f"{staying:.0%} too low."
    ]


def _remarked(problem: Problem, dependence: Dependence, remarks: Remarks) -> Problem:
    warnings = (*problem.warnings, *remarks.warnings, *filter(None, [dependence.doubt]))
    return replace(problem, notes=(*problem.notes, *remarks.notes), warnings=warnings)
