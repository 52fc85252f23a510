"""Prepares a user's rows for scoring: finds rows that belong together (by entity or time) and,
under cross-validation, splits the rows and fits a copy of the model for each fold.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from permgl.data.dependence import Dependence, dependence_of
from permgl.data.fitting import Fitter, Refittable, fit_copies
from permgl.data.problem import Fold, Problem
from permgl.data.remarks import Remark, Remarks
from permgl.data.splits import Split, given_splits, k_folds, trains_on_the_future
from permgl.data.training import as_trained
from permgl.models import Adapter
from permgl.sources import Given, Own
from permgl.support.progress import Progress
from permgl.support.text.phrases import find_column, listing

ORDINARY_STAGE = "Fitting on a random split, for comparison"


def validated(problem: Problem, source: Own, progress: Progress) -> Problem:
    """Return `problem` ready to be scored, with its rows' groups by entity or time attached.

    If `source.cv` is set, a copy of the model is fitted for each fold, and the result holds the
    folds' test rows and models. If the groups were only detected, its `ordinary` holds the same
    under random folds, for comparison.
    """
    if not source.refits:
        dependence = dependence_of(problem, source)
        remarks = Remarks(list(dependence.notes(split=False)))
        return as_trained(_with_findings(problem, dependence, slice(None), remarks))
    whole = refittable(problem, source)
    dependence = whole.dependence
    remarks = whole.remarks
    splits = splits_by(source.cv, problem, dependence, source.seed, remarks)
    remarks.notes.insert(0, f"A copy of the model was fitted {judged_how(splits, len(problem.y))}.")
    ignored = ignored_columns(problem, source, remarks)
    if ignored:
        whole.check_a_copy(splits[0].train, source.n_jobs, progress)
    narrow = whole.without(ignored)
    problem = narrow.problem

    def fit(splits: Sequence[Split], stage: str) -> list[Any]:
        trains = [split.train for split in splits]
        fitting = partial(progress, stage)
        if ignored:
            return narrow.fitter.fit_each(trains, source.n_jobs, fitting)
        return fit_copies(problem, whole.fitter, trains, source.n_jobs, fitting)

    held_out = judged(problem, dependence, splits, fit(splits, "Fitting the folds"), remarks)
    held_out = as_trained(held_out)
    if not (dependence.is_guess and isinstance(source.cv, Integral)):
        return held_out
    splits = splits_by(source.cv, problem, Dependence(), source.seed, Remarks())
    ordinary = judged(problem, Dependence(), splits, fit(splits, ORDINARY_STAGE), Remarks())
    return replace(held_out, ordinary=as_trained(ordinary))


def refittable(problem: Problem, source: Own) -> Refittable:
    """Return all the rows of `problem` with what it takes to refit its model on any of them: how
    they are grouped by entity or time, and a `Fitter`. Nothing is fitted yet.
    """
    dependence = dependence_of(problem, source)
    remarks = Remarks()
    fit_params = source.fit_params if isinstance(source, Given) else None
    fitter = Fitter.of(problem, source.seed, dependence.groups, fit_params, remarks)
    return Refittable(problem, dependence, fitter, remarks)


def ignored_columns(problem: Problem, source: Own, remarks: Remarks) -> list[int]:
    """Return the sorted positions of the model's features that the user's `source.ignore` names. If
    there are any, add a note to `remarks` that the model is refitted without them.
    """
    taken = problem.table.names
    names = [*taken, *problem.aside]
    found = {find_column(name, names, "to ignore") for name in source.ignore}
    ignored = sorted(position for position in found if position < len(taken))
    if ignored:
        left_out = listing([taken[position] for position in ignored])
        remarks.notes.append(f"The model was refitted without {left_out}.")
    return ignored


def splits_by(
    cv: Any, problem: Problem, dependence: Dependence, seed: int, remarks: Remarks
) -> list[Split]:
    """Return the train/test splits for `cv`: a number of folds, a scikit-learn splitter or a list
    of (train, test). Notes on what is held out, given how `dependence` groups the rows, go to
    `remarks`.
    """
    remarks.notes.extend(dependence.notes(split=isinstance(cv, Integral)))
    if isinstance(cv, Integral):
        splits = k_folds(problem, dependence, int(cv), seed, remarks)
    else:
        splits = given_splits(problem, dependence, cv, remarks)
    if trains_on_the_future(splits, dependence):
        remarks.notes.append(
            Remark(
                "Some folds train on the future: their models were fitted on later rows than they "
                "are scored on, so a real forecast may score worse.",
                "To train on the past only, give cv=TimeSeriesSplit() with the rows in time order, "
                "or --cv none for the default model.",
            )
        )
    return splits


def judged_how(splits: Sequence[Split], rows: int) -> str:
    """Return the end of a sentence that starts "The model was fitted", for train/test `splits` of
    `rows` rows. An example is "on 750 rows and is scored on the other 250".
    """
    if len(splits) == 1:
        [(train, test)] = splits
        tested = f"{len(test):,}"
        if not np.isin(test, train).any():
            others = "the other" if len(train) + len(test) == rows else "another"
            tested = f"{others} {tested}"
        return f"on {len(train):,} rows and is scored on {tested}"
    counts = np.bincount(np.concatenate([test for _, test in splits]), minlength=rows)
    start = f"for each of {len(splits)} folds, and"
    if (counts == 1).all():
        return f"{start} each row is predicted by the fit that left it out"
    some = "all" if counts.all() else f"{np.count_nonzero(counts):,} of the"
    again = f", which makes {counts.sum():,} predictions" if counts.max() > 1 else ""
    return f"{start} {some} {rows:,} rows are predicted by fits that left them out{again}"


def judged(
    problem: Problem,
    dependence: Dependence,
    splits: Sequence[Split],
    models: Sequence[Any],
    remarks: Remarks,
) -> Problem:
    """Return a `Problem` of the test rows of all `splits`, one fold after another, in which each
    fold is predicted by its entry in `models`, the model fitted on its training rows. The rows'
    groups from `dependence`, and the `remarks`, are attached.
    """
    folds = []
    start = 0
    for (train, test), model in zip(splits, models, strict=True):
        folds.append(Fold(slice(start, start + len(test)), Adapter.of(model), len(train)))
        start += len(test)
    rows = np.concatenate([test for _, test in splits])
    problem = replace(problem.take(rows), model=Adapter.of(models[0]))
    problem = _with_findings(problem, dependence, rows, remarks)
    if len(folds) > 1:
        problem = replace(problem, folds=tuple(folds))
    if problem.units is None and np.bincount(rows).max() > 1:
        # A row that is judged twice counts once.
        problem = replace(problem, units=np.unique(rows, return_inverse=True)[1])
    return problem


def _with_findings(
    problem: Problem, dependence: Dependence, rows: np.ndarray | slice, remarks: Remarks
) -> Problem:
    """Return `problem` with each row's group and block of time from `dependence`, and with the
    notes and warnings of `remarks` added. `rows` are its rows' positions in the table that
    `dependence` describes.
    """
    warnings = [*problem.warnings, *remarks.warnings]
    if dependence.doubt:
        warnings.append(dependence.doubt)
    return replace(
        problem,
        units=dependence.units(rows),
        time_blocks=dependence.time_blocks(rows),
        seems_independent=dependence.searched and dependence.groups is None,
        notes=(*problem.notes, *remarks.notes),
        warnings=tuple(warnings),
    )
