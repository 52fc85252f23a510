"""Splits a table's rows into training and test sets, once or into folds. A split keeps the shares
of the classes, and keeps together the rows of one entity (such as a customer) or period.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from permgl.data.dependence import Dependence
from permgl.data.dependence.finding import stretches
from permgl.data.problem import Problem, take_values
from permgl.data.remarks import MISLEADS, Remark, Remarks
from permgl.support.errors import ModelError, PermglError
from permgl.support.limits import MAX_FOLDS
from permgl.support.text.phrases import counted, listing
from permgl.tables.codes import numbered

FITTED_SHARE = 0.75

_ENOUGH_UNITS = 1000  # to fit on; of fewer large ones, some rows of each are taken
_FEW_UNITS = 40  # of which a quarter would be too few for any interval
_PANEL_GROUPS = 3  # of units, each of which is held out with every stretch of time


class Split(NamedTuple):
    """The positions of the training rows and of the test rows."""

    train: np.ndarray
    test: np.ndarray

    @classmethod
    def where(cls, fitted: np.ndarray, judged: np.ndarray) -> "Split":
        """Return the `Split` whose training rows are those true in the mask `fitted`, and whose
        test rows are those true in the mask `judged`.
        """
        return cls(np.flatnonzero(fitted), np.flatnonzero(judged))


def hold_out(
    problem: Problem, dependence: Dependence, most: int, seed: int, remarks: Remarks
) -> Split:
    """Return one train/test split with at most about `most` training rows, stratified by class.

    Rows that `dependence` groups together stay on one side. For a time series, the test rows are
    from the last quarter of the rows in time. Warnings of a class that is never tested go to
    `remarks`.
    """
    classes = _class_codes(problem)
    rng = np.random.default_rng(seed)
    fitted = np.ones(len(classes), bool)
    judged = np.ones(len(classes), bool)
    if not dependence.in_time:
        fitted = _draw_units(_groups(dependence, len(classes)), classes, most, rng)
        judged = ~fitted
    if dependence.held_out_times is not None:
        quarters = stretches(dependence.held_out_times, 4)
        fitted &= quarters < quarters.max()
        judged &= quarters == quarters.max()
    [(train, test)] = _with_every_class([Split.where(fitted, judged)], problem, dependence, remarks)
    if len(train) > most:
        one_of_each_class = train[np.unique(classes[train], return_index=True)[1]]
        train = np.union1d(one_of_each_class, rng.choice(train, most, replace=False))
    return Split(train, test)


def k_folds(
    problem: Problem, dependence: Dependence, count: int, seed: int, remarks: Remarks
) -> list[Split]:
    """Return the train/test splits of `count` folds, stratified by class where rows are shuffled.

    Rows that `dependence` groups by entity (such as a customer) stay in one fold, and a time series
    is cut into consecutive periods. Panel data can give more than `count` folds, which is noted in
    `remarks`.
    """
    classes = _class_codes(problem)
    groups = dependence.groups
    _require_room_for_folds(count, len(classes), dependence)
    if groups is None:
        splits = _each_left_out(_shuffled_folds(classes, count, seed))
    elif dependence.in_time:
        splits = _each_left_out(stretches(groups, count))
    elif dependence.held_out_times is None:
        splits = _each_left_out(_deal_units(groups, classes, count, seed))
    else:
        parts = _deal_units(groups, classes, min(count, _PANEL_GROUPS), seed)
        splits = _panel_folds(parts, dependence.held_out_times, count)
        remarks.notes.append(
            f"That makes {len(splits)} folds in place of {count}: the units form {parts.max() + 1} "
            "groups, and each fold tests one group in one period, with a model fitted on the other "
            "groups in other periods."
        )
    return _with_every_class(splits, problem, dependence, remarks)


def given_splits(
    problem: Problem, dependence: Dependence, cv: Any, remarks: Remarks
) -> list[Split]:
    """Return the train/test splits of `cv`, a scikit-learn splitter or a list of (train, test).

    They are never changed. Raise if one has too few rows or trains without some class, and add a
    warning to `remarks` if they separate rows that `dependence` groups together.
    """
    classes = _class_codes(problem)
    splits: list[Split] = []
    for split in _run_splitter(problem, dependence, cv):
        if len(splits) == MAX_FOLDS:
            raise PermglError(f"cv gives over {MAX_FOLDS:,} folds. Give fewer, such as cv=5.")
        _require_rows(split)
        lacking = _lacking_classes(classes, split)
        if len(lacking):
            labels = problem.y[[int(np.argmax(classes == each)) for each in lacking]].tolist()
            raise PermglError(
                f"Fold {len(splits) + 1} of cv has no row of the class {listing(labels)} to fit "
                "on. Give a stratified splitter or a number of folds, or leave that class out."
            )
        splits.append(split)
    if not splits:
        raise PermglError("cv gives no folds. If it is a generator that was used up, give a list.")
    remarks.warnings.extend(_leak_warnings(splits, dependence))
    return splits


def nested_splits(
    problem: Problem, dependence: Dependence, splits: Sequence[Split], rows: np.ndarray
) -> list[Split]:
    """Restrict train/test `splits` of the whole table to the ascending positions `rows`, such as an
    outer training set, and return them as positions within `rows`.

    A split that is left with no training row or under two test rows is dropped.
    """
    nested = []
    for train, test in splits:
        split = Split.where(np.isin(rows, train), np.isin(rows, test))
        if len(split.train) and len(split.test) >= 2:
            nested.append(split)
    if not nested:
        return []
    within = replace(dependence, groups=take_values(dependence.groups, rows))
    return _with_every_class(nested, problem.take(rows), within, Remarks())


def trains_on_the_future(splits: Iterable[Split], dependence: Dependence) -> bool:
    """Decide whether any split of time-ordered data has training rows later than all its
    test rows.
    """
    times = dependence.held_out_times
    if times is None:
        return False
    return any(times[train].max() > times[test].max() for train, test in splits)


def _require_room_for_folds(count: int, rows: int, dependence: Dependence) -> None:
    """Raise unless `count` folds can each have two of the `rows` rows, and at least one of the
    groups of rows in `dependence`.
    """
    most = rows // 2
    fact = f"There are {rows:,} rows"
    if dependence.groups is not None and dependence.groups.max() + 1 < most:
        most = int(dependence.groups.max()) + 1
        fact = dependence.found
    if count > most:
        cure = f"Give at most {most}" if most > 1 else "Give more rows"
        raise PermglError(f"{fact}, which is too few for {count} folds. {cure}.")


def _each_left_out(folds: np.ndarray) -> list[Split]:
    """Return one train/test split per fold, which tests on that fold's rows and trains on the rest.
    `folds` holds each row's fold, numbered from 0.
    """
    return [Split.where(folds != k, folds == k) for k in range(folds.max() + 1)]


def _shuffled_folds(classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each row's fold, 0 to `count` - 1, from a shuffled `StratifiedKFold` on the codes in
    `classes`. `KFold` is used if they are all 0, or if no class has `count` rows.
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    can_stratify = classes.any() and np.bincount(classes).max() >= count
    kind = StratifiedKFold if can_stratify else KFold
    splitter = kind(count, shuffle=True, random_state=seed)
    folds = np.empty(len(classes), np.intp)
    with warnings.catch_warnings():  # of a rare class, which `_with_every_class` sees to
        warnings.filterwarnings("ignore", "The (least populated class|number of unique classes)")
        for k, (_, test) in enumerate(splitter.split(classes, classes)):
            folds[test] = k
    return folds


def _deal_units(groups: np.ndarray, classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each row's fold, 0 to `count` - 1, dealing out whole groups so that folds get similar
    classes and sizes. `groups` and `classes` hold an integer code for each row.
    """
    sizes = np.log2(np.bincount(groups)).astype(int)
    luck = np.random.default_rng(seed).random(len(sizes))
    order = np.lexsort((luck, sizes, _rarest_classes(groups, classes)))
    return (np.argsort(order) % count)[groups]


def _draw_units(
    groups: np.ndarray, classes: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of training rows, made by drawing whole groups of rows at random, about the
    same share of each class's groups. `groups` and `classes` hold an integer code for each row.

    The share is `FITTED_SHARE`, or less if that would give over `most` rows and there are groups
    enough to spare. If there are only a few groups, half of them are drawn.
    """
    strata = _rarest_classes(groups, classes)
    if len(strata) < min(_FEW_UNITS, len(groups)):
        share = 0.5
    else:
        share = min(FITTED_SHARE, max(most / len(groups), _ENOUGH_UNITS / len(strata)))
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    chosen = np.zeros(len(strata), bool)
    for stratum in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
        chosen[stratum[: max(1, int(share * len(stratum)))]] = True
    return chosen[groups]


def _panel_folds(parts: np.ndarray, times: np.ndarray, count: int) -> list[Split]:
    """Return train/test splits for panel data, in which entities are observed at many times. Each
    split tests one fold of entities in one of `count` periods, and trains on the other entities at
    other times.

    `parts` holds each row's fold of entities and `times` its time, both numbered from 0. Holding
    out both keeps a model from learning the noise of a time from other entities, or the noise of an
    entity from other times.
    """
    splits = []
    for part in range(parts.max() + 1):
        rows = np.flatnonzero(parts == part)
        stretch = stretches(times[rows], count)
        for k in range(stretch.max() + 1):
            test = rows[stretch == k]
            is_other_time = (times < times[test].min()) | (times > times[test].max())
            splits.append(Split(np.flatnonzero((parts != part) & is_other_time), test))
    return splits


def _run_splitter(problem: Problem, dependence: Dependence, cv: Any) -> Iterator[Split]:
    """Yield the train/test splits of `cv`, a scikit-learn splitter or a list of pairs, as positions
    among the problem's rows. A splitter that takes groups gets those of `dependence`.
    """
    rows = np.arange(problem.table.rows)
    is_splitter = hasattr(cv, "split")
    # Positions that were fixed beforehand also count the rows that have been left out.
    is_fixed = not is_splitter or hasattr(cv, "test_fold")
    ids = problem.row_ids if is_fixed else None
    try:
        pairs = cv
        if is_splitter:
            pairs = cv.split(problem.table.X, problem.y, *_groups_argument(cv, dependence))
        for train, test in pairs:
            if ids is None:
                yield Split(rows[train], rows[test])
            else:
                yield Split.where(_is_chosen(ids, train), _is_chosen(ids, test))
    except PermglError:
        raise
    except Exception as error:
        cure = "Give a number of folds, a splitter that suits these rows, or (train, test) pairs."
        raise ModelError("Splitting the rows by cv", error, cure) from error


def _is_chosen(ids: np.ndarray, chosen: Any) -> np.ndarray:
    """Return a mask that says which of the row positions `ids` are selected by `chosen`, a list of
    positions or a boolean mask over the user's original table.
    """
    chosen = np.asarray(chosen)
    if chosen.dtype == bool:
        return chosen[ids]
    return np.isin(ids, chosen)


def _groups_argument(cv: Any, dependence: Dependence) -> list[np.ndarray]:
    """Return the extra positional arguments for `cv.split(X, y, ...)`: a list of the rows' group
    codes, or an empty list if the splitter takes none. Raise if it needs groups and there are none.
    """
    routing = getattr(cv, "get_metadata_routing", None)
    groups = dependence.units()
    if routing is None:
        return [] if groups is None else [groups]
    if not routing().consumes("split", ["groups"]):
        return []
    if groups is None:
        raise PermglError(
            f"{type(cv).__name__} needs groups. Give them as unit=, a column's name or an array."
        )
    return [groups]


def _leak_warnings(splits: list[Split], dependence: Dependence) -> list[Remark]:
    """Return a list of one warning if the train/test `splits` put a row, or one entity's rows, on
    both sides, or mix the periods of a time series. Otherwise the list is empty.
    """
    if any(np.isin(test, train).any() for train, test in splits):
        fact = "A fold of cv tests on rows that it also trains on, so noise may look important."
        return [Remark(fact, "Give cv a number of folds.", weight=MISLEADS)]
    parts_units = not dependence.in_time and _overlap(splits, dependence.groups) > 0
    # Any split of a series cuts through a block or two.
    mixes_times = (
        dependence.held_out_times is not None and _overlap(splits, dependence.time_blocks()) > 0.5
    )
    if parts_units:
        held_out = dependence.held_out
        splitter = ", or a splitter such as GroupKFold"
    elif mixes_times:
        held_out = "long stretches of time"
        splitter = ", or a splitter such as TimeSeriesSplit" if dependence.in_time else ""
    else:
        return []
    fact = (
        f"{dependence.found}, but the folds do not hold out {held_out}, so noise may look "
        "important."
    )
    return [Remark(fact, f"Give cv a number of folds{splitter}.", weight=MISLEADS)]


def _overlap(splits: list[Split], codes: np.ndarray | None) -> float:
    """Return the largest share, over the train/test `splits`, of test rows whose group also occurs
    among the training rows. `codes` holds each row's group; None gives 0.
    """
    if codes is None:
        return 0.0
    return max(float(np.isin(codes[test], codes[train]).mean()) for train, test in splits)


def _with_every_class(
    splits: list[Split], problem: Problem, dependence: Dependence, remarks: Remarks
) -> list[Split]:
    """Return the train/test `splits`, changed so that every training set holds every class.

    Where one lacks a class, a test row of that class moves to training, with the rest of its group.
    A class that is then in no test set gets a warning in `remarks`. Raise if a split is left with
    too few rows.
    """
    classes = _class_codes(problem)
    groups = _groups(dependence, len(classes))
    mended = []
    for train, test in splits:
        for lacking in _lacking_classes(classes, Split(train, test)):
            holders = groups[test][classes[test] == lacking]
            if len(holders):
                moved = groups[test] == holders.min()
                train = np.union1d(train, test[moved])
                test = test[~moved]
            else:  # in a panel, the class may lie among the rows that the fold does not use
                train = np.union1d(train, [np.argmax(classes == lacking)])
        mended.append(Split(train, test))
    is_judged = np.isin(classes, np.concatenate([classes[test] for _, test in mended]))
    if classes.any() and not is_judged.all():
        _report_unjudged(problem.y[~is_judged], classes.max() + 1, dependence, remarks)
    for split in mended:
        _require_rows(split)
    return mended


def _report_unjudged(y: np.ndarray, classes: int, dependence: Dependence, remarks: Remarks) -> None:
    """Warn in `remarks` that some classes are too rare to be in any test set, or raise if that
    leaves fewer than two classes to score.

    `y` holds the label of every row of the rare classes, and `classes` is the number of classes in
    the whole table. `dependence` tells the message what is held out, such as whole entities.
    """
    labels = sorted(set(y.tolist()))
    if len(y) > len(labels):
        fact = f"The label {listing(labels)} is in too few {dependence.held_out} to hold any out"
        cure = "Give more rows, or --unit none and --time none."
    else:
        fact = f"The label {listing(labels)} has a single row"
        cure = "Give more rows."
    if classes - len(labels) < 2:
        raise PermglError(f"{fact}, so fewer than two classes can be scored. {cure}")
    remarks.warnings.append(f"{fact}, so it was used only for fitting. Check its spelling.")


def _require_rows(split: Split) -> None:
    """Raise unless a train/test split has a training row and at least two test rows."""
    if len(split.test) < 2 or not len(split.train):
        raise PermglError(
            f"A fold has {counted(len(split.train), 'row')} to fit on and {len(split.test):,} to "
            "test on. Each fold needs rows to fit on, and at least two to test on: give fewer "
            "folds, such as cv=5."
        )


def _groups(dependence: Dependence, rows: int) -> np.ndarray:
    """Return a group code for each row, equal for rows that a split must keep together:
    `dependence.groups`, or 0 to `rows` - 1 if there are none.
    """
    if dependence.groups is None:
        return np.arange(rows)
    return dependence.groups


def _class_codes(problem: Problem) -> np.ndarray:
    """Return each row's class as a code from 0 up, or all zeros unless y is a column of labels."""
    if problem.task == "classification" and problem.y.ndim == 1:
        return numbered(problem.y)
    return np.zeros(len(problem.y), np.intp)


def _lacking_classes(classes: np.ndarray, split: Split) -> np.ndarray:
    """Return the class codes that no training row of `split` has. `classes` holds every row's
    class, numbered from 0.
    """
    return np.flatnonzero(np.bincount(classes[split.train], minlength=classes.max() + 1) == 0)


def _rarest_classes(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a class code for each group of rows: of the classes in that group, the one that is
    rarest in the table. `groups` and `classes` hold a code from 0 up for each row.
    """
    by_rarity = np.argsort(np.bincount(classes), kind="stable")
    rarest = np.full(groups.max() + 1, len(by_rarity))
    np.minimum.at(rarest, groups, np.argsort(by_rarity)[classes])
    return by_rarity[rarest].astype(np.min_scalar_type(len(by_rarity)))
