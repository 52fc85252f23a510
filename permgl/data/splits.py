"""Which rows a model is fitted on, and which it is then judged on."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from permgl.data.dependence import Dependence
from permgl.data.dependence.finding import stretches
from permgl.data.problem import Problem
from permgl.data.remarks import MISLEADS, Remark, Remarks
from permgl.support.errors import ModelError, PermglError
from permgl.support.limits import MAX_FOLDS
from permgl.support.text.phrases import counted, listing
from permgl.tables.codes import numbered

FITTED_SHARE = 0.75

_ENOUGH_UNITS = 1000  # to fit on; of fewer large ones, some rows of each are taken
_FEW_UNITS = 40  # of which a quarter would be too few for any interval


class Split(NamedTuple):
    """Positions among a problem's rows."""

    train: np.ndarray
    test: np.ndarray


def hold_out(
    problem: Problem, dependence: Dependence, most: int, seed: int, remarks: Remarks
) -> Split:
    """One split that fits on at most about `most` rows. It divides each class alike.

    A series is judged on its last quarter.
    """
    classes, rng = _classes(problem), np.random.default_rng(seed)
    groups = np.arange(len(classes)) if dependence.groups is None else dependence.groups
    if dependence.in_time:
        quarters = stretches(groups, 4)
        fitted = quarters < quarters.max()
    else:
        strata = _strata(groups, classes)
        share = min(FITTED_SHARE, max(most / len(groups), _ENOUGH_UNITS / len(strata)))
        share = 0.5 if len(strata) < min(_FEW_UNITS, len(groups)) else share
        order = rng.permutation(len(strata))
        order = order[np.argsort(strata[order], kind="stable")]
        chosen = np.zeros(len(strata), bool)
        for some in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
            chosen[some[: max(1, int(share * len(some)))]] = True
        fitted = chosen[groups]
    split = Split(np.flatnonzero(fitted), np.flatnonzero(~fitted))
    [(train, test)] = _with_every_class([split], problem, dependence, remarks)
    if len(train) > most:
        firsts = train[np.unique(classes[train], return_index=True)[1]]
        train = np.union1d(firsts, rng.choice(train, most, replace=False))
    return Split(train, test)


def k_folds(
    problem: Problem, dependence: Dependence, count: int, seed: int, remarks: Remarks
) -> list[Split]:
    """Folds that keep units and stretches of time whole, and otherwise divide each class alike."""
    classes, groups = _classes(problem), dependence.groups
    most = len(classes) // 2 if groups is None else min(len(classes) // 2, int(groups.max()) + 1)
    if count > most:
        fact = f"There are {len(classes):,} rows" if most == len(classes) // 2 else dependence.found
        cure = f"Give at most {most}" if most > 1 else "Give more rows"
        raise PermglError(f"{fact}, which is too few for {count} folds. {cure}.")
    if groups is None:
        folds = _shuffled_folds(classes, count, seed)
    elif dependence.in_time:
        folds = stretches(groups, count)
    else:
        # Units are dealt out in turn, like cards, so that folds get like classes and sizes.
        sizes = np.log2(np.bincount(groups)).astype(int)
        luck = np.random.default_rng(seed).random(len(sizes))
        folds = (np.argsort(np.lexsort((luck, sizes, _strata(groups, classes)))) % count)[groups]
    splits = [Split(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]
    return _with_every_class(splits, problem, dependence, remarks)


def given_splits(
    problem: Problem, dependence: Dependence, cv: Any, remarks: Remarks
) -> list[Split]:
    """The splits of a scikit-learn splitter or of a list of (train, test), as they are."""
    classes, splits = _classes(problem), list[Split]()
    for split in _drawn(problem, dependence, cv):
        if len(splits) == MAX_FOLDS:
            raise PermglError(f"cv gives over {MAX_FOLDS:,} folds. Give fewer, such as cv=5.")
        _require_enough(split)
        if len(lacking := _lacking(classes, split)):
            labels = problem.y[[int(np.argmax(classes == each)) for each in lacking]].tolist()
            raise PermglError(
                f"Fold {len(splits) + 1} of cv has no row of the class {listing(labels)} to fit "
                "on. Give a stratified splitter or a number of folds, or leave that class out."
            )
        splits.append(split)
    if not splits:
        raise PermglError("cv gives no folds. If it is a generator that was used up, give a list.")
    units = dependence.units()
    # Any split of a series cuts through a block or two.
    if units is not None and any(
        np.isin(units[test], units[train]).mean() > 0.5 * dependence.in_time
        for train, test in splits
    ):
        kind = "TimeSeriesSplit" if dependence.in_time else "GroupKFold"
        remarks.warnings.append(
            Remark(
                f"{dependence.found}, but the folds do not hold out {dependence.held_out}, so "
                "noise may look important.",
                f"Give cv a number of folds, or a splitter such as {kind}.",
                weight=MISLEADS,
            )
        )
    return splits


def _drawn(problem: Problem, dependence: Dependence, cv: Any) -> Iterator[Split]:
    rows = ids = np.arange(problem.table.rows)
    pairs: Iterable[Any] = cv
    try:
        if hasattr(cv, "split"):
            pairs = cv.split(problem.table.X, problem.y, *_groups_for(cv, dependence))
        # Positions that were fixed beforehand also count the rows that have been left out.
        if problem.row_ids is not None and (pairs is cv or hasattr(cv, "test_fold")):
            ids = problem.row_ids
        for train, test in pairs:
            yield Split(*(rows[p] if ids is rows else _among(ids, p) for p in (train, test)))
    except PermglError:
        raise
    except Exception as error:
        cure = "Give a number of folds, a splitter that suits these rows, or (train, test) pairs."
        raise ModelError("Splitting the rows by cv", error, cure) from error


def _among(ids: np.ndarray, chosen: Any) -> np.ndarray:
    chosen = np.asarray(chosen)
    return np.flatnonzero(chosen[ids] if chosen.dtype == bool else np.isin(ids, chosen))


def _groups_for(cv: Any, dependence: Dependence) -> list[np.ndarray]:
    """The `groups` argument of a splitter's `split`, or none."""
    routing = getattr(cv, "get_metadata_routing", None)
    wanted = routing is not None and routing().consumes("split", ["groups"])
    groups = dependence.units() if dependence.in_time else dependence.groups
    if wanted and groups is None:
        raise PermglError(
            f"{type(cv).__name__} needs groups. Give them as unit=, a column's name or an array."
        )
    return [groups] if groups is not None and (wanted or routing is None) else []


def _shuffled_folds(classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, as scikit-learn draws it."""
    from sklearn.model_selection import KFold, StratifiedKFold

    kind = StratifiedKFold if classes.any() and np.bincount(classes).max() >= count else KFold
    folds = np.empty(len(classes), np.intp)
    with warnings.catch_warnings():  # of a rare class, which `_with_every_class` sees to
        warnings.filterwarnings("ignore", "The (least populated class|number of unique classes)")
        for k, (_, test) in enumerate(
            kind(count, shuffle=True, random_state=seed).split(classes, classes)
        ):
            folds[test] = k
    return folds


def _with_every_class(
    splits: list[Split], problem: Problem, dependence: Dependence, remarks: Remarks
) -> list[Split]:
    """Every fit must meet every class. Where one would not, a unit is fitted on and not judged."""
    classes, mended = _classes(problem), []
    groups = np.arange(len(classes)) if dependence.groups is None else dependence.groups
    for train, test in splits:
        for lacking in _lacking(classes, Split(train, test)):
            moved = groups[test] == groups[test][classes[test] == lacking].min(initial=len(groups))
            train, test = np.union1d(train, test[moved]), test[~moved]
        mended.append(Split(train, test))
    judged = np.isin(classes, np.concatenate([classes[test] for _, test in mended]))
    if classes.any() and not judged.all():
        lone = sorted(set(problem.y[~judged].tolist()))
        fact, cure = f"The label {listing(lone)} has a single row", "Give more rows."
        if np.count_nonzero(~judged) > len(lone):
            fact = f"The label {listing(lone)} is in too few {dependence.held_out} to hold any out"
            cure = "Give more rows, or --unit none and --time none."
        if classes.max() + 1 - len(lone) < 2:
            raise PermglError(f"{fact}, so under two classes are left to judge on. {cure}")
        remarks.warnings.append(f"{fact}, so it was fitted but not judged. Check its spelling.")
    for split in mended:
        _require_enough(split)
    return mended


def _require_enough(split: Split) -> None:
    if len(split.test) < 2 or not len(split.train):
        raise PermglError(
            f"A fold has {counted(len(split.train), 'row')} to fit on and {len(split.test):,} to "
            "judge on. Values are shuffled within a fold, so it takes several rows: give fewer "
            "folds, such as cv=5."
        )


def _classes(problem: Problem) -> np.ndarray:
    """(rows,): codes from 0 up; all zero unless the target is one column of labels."""
    if problem.task == "classification" and problem.y.ndim == 1:
        return numbered(problem.y)
    return np.zeros(len(problem.y), np.intp)


def _lacking(classes: np.ndarray, split: Split) -> np.ndarray:
    return np.flatnonzero(np.bincount(classes[split.train], minlength=classes.max() + 1) == 0)


def _strata(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(groups,): the rarest class in each."""
    by_rarity = np.argsort(np.bincount(classes), kind="stable")
    rarest = np.full(groups.max() + 1, len(by_rarity))
    np.minimum.at(rarest, groups, np.argsort(by_rarity)[classes])
    return by_rarity[rarest].astype(np.min_scalar_type(len(by_rarity)))
