"""Sorts the shuffles of a tree ensemble's features into batches that are each computed in one pass
over the rows, and builds the arrays that describe a batch to the numba code.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from permgl.engine.evaluators.base import Swap
from permgl.engine.evaluators.trees.forest import (
    LANES,
    MAX_BLOCK,
    MAX_GROUPS,
    Forest,
    Plan,
    Scratch,
    Slots,
)

PASS_BYTES = 1 << 28  # for one pass's outputs and its donors' keys; one feature gets twice this
CACHE_BYTES = 1 << 18  # what a block's working arrays should stay within
MIN_BLOCK = 16
MAX_SUMS = 1 << 14  # groups × channels, which with MIN_BLOCK bounds a thread's working arrays


@dataclass(eq=False)
class Pass:
    """The shuffles of consecutive features, whose tree predictions are computed together in one
    pass over the rows.
    """

    swaps: list[Swap] = field(default_factory=list)
    walked: list[Swap] = field(default_factory=list)  # those that move a column with a split
    columns: set[int] = field(default_factory=set)  # the columns with a split that they move
    groups: int = 0
    nbytes: int = 0


def passes(swaps: Iterable[Swap], slots: Slots, channels: int, trial_bytes: int) -> Iterator[Pass]:
    """Yield `swaps`, in order, in batches that are each computed in one pass over the rows and are
    as large as memory allows.

    Shuffles of different but overlapping sets of columns go in separate passes. `slots` tells which
    columns the trees read, `channels` is the number of model outputs, and `trial_bytes` is the size
    of one shuffle's predictions.
    """
    slot_counts = Counter(slots.column.tolist())
    most_groups = max(1, min(MAX_GROUPS, MAX_SUMS // channels))
    current = Pass()
    for group in _groups(swaps, 2 * PASS_BYTES // max(1, trial_bytes)):
        used = slot_counts.keys() & group[0].columns
        if not used:
            current.swaps += group
            continue
        trials = sum(len(swap.donors) for swap in group)
        key_bytes = 4 * group[0].donors.shape[1] * sum(slot_counts[column] for column in used)
        nbytes = trials * trial_bytes + key_bytes
        is_full = current.nbytes + nbytes > PASS_BYTES or current.groups >= most_groups
        if current.walked and (is_full or not current.columns.isdisjoint(used)):
            yield current
            current = Pass()
        current.swaps += group
        current.walked += group
        current.columns |= used
        current.groups += 1
        current.nbytes += nbytes
    if current.swaps:
        yield current


def _groups(swaps: Iterable[Swap], most_trials: int) -> Iterator[list[Swap]]:
    """Yield lists of consecutive `swaps` that shuffle the same columns, starting a new list where
    one would exceed `most_trials` shuffles in all.
    """
    group: list[Swap] = []
    trials = 0
    for swap in swaps:
        trials += len(swap.donors)
        if group and (swap.columns != group[0].columns or trials > most_trials):
            yield group
            group = []
            trials = len(swap.donors)
        group.append(swap)
    if group:
        yield group


def plan_for(swaps: list[Swap], forest: Forest, slots: Slots) -> tuple[Plan, list[np.ndarray]]:
    """Return the `Plan` that tells the numba tree code how to compute `swaps` (each the shuffles of
    one feature) in one pass over the rows. Also return their distinct arrays of source rows, each
    (shuffles, rows), which the plan indexes as if they were stacked.
    """
    group_of_column: dict[int, int] = {}
    first_trial: list[int] = []
    donor_list: list[int] = []
    donors: list[np.ndarray] = []
    first_list: dict[int, int] = {}  # by the identity of an array of donors
    lists = 0
    for index, swap in enumerate(swaps):
        if index == 0 or swap.columns != swaps[index - 1].columns:
            group_of_column |= dict.fromkeys(swap.columns, len(first_trial))
            first_trial.append(len(donor_list))
        if id(swap.donors) not in first_list:
            first_list[id(swap.donors)] = lists
            donors.append(swap.donors)
            lists += len(swap.donors)
        first = first_list[id(swap.donors)]
        donor_list.extend(range(first, first + len(swap.donors)))
    groups = len(first_trial)
    first_trial.append(len(donor_list))

    group_of = np.array([group_of_column.get(j, -1) for j in slots.column.tolist()], np.int32)
    moved = np.flatnonzero(group_of >= 0)
    most_trials = int(np.diff(first_trial).max())
    rounds = math.ceil(most_trials / LANES)
    lanes = min(count for count in (8, 10, LANES) if count * rounds >= most_trials)
    sum_bytes = forest.intercept.itemsize * groups * min(2, len(forest.intercept))
    row_bytes = lanes * (sum_bytes + 4 * len(moved))
    plan = Plan(
        group_of=group_of,
        place_of=np.cumsum(group_of >= 0, dtype=np.int32) - 1,
        moved=moved,
        first_trial=np.array(first_trial),
        donor_list=np.array(donor_list),
        most_trials=most_trials,
        lanes=lanes,
        block=min(MAX_BLOCK, max(MIN_BLOCK, CACHE_BYTES // row_bytes)),
    )
    return plan, donors


def scratch_for(plan: Plan, forest: Forest) -> Scratch:
    """Allocate the working arrays that one thread needs to send blocks of rows down the trees of
    `forest`, for the shuffles in `plan`.
    """
    groups = len(plan.first_trial) - 1
    sums = (len(forest.intercept), plan.block, groups)
    # A row's walkers hold distinct trials, and distinct leaves lie below them. A queue is also
    # written one place past its end.
    walkers = plan.block * min(groups * plan.lanes, forest.most_leaves) + 1
    return Scratch(
        offered=np.zeros(plan.block * len(plan.moved) * plan.lanes + LANES, np.int32),
        staying=np.empty(plan.block * groups, np.uint16),
        own_leaf=np.empty(plan.block, np.int64),
        low=aligned((*sums, 8), forest.intercept.dtype),
        high=aligned((*sums, plan.lanes - 8), forest.intercept.dtype),
        walking=np.empty(walkers, np.int64),
        forking=np.empty(walkers, np.int64),
        landed=np.empty(walkers, np.int64),
    )


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an uninitialised array that starts at the start of a cache line."""
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)
