"""Which shuffles share a pass over the rows, and the arrays that describe a pass to the kernel."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from permgl.engine.evaluators.base import Shuffle
from permgl.engine.evaluators.trees.forest import (
    LANES,
    MAX_BLOCK,
    MAX_GROUPS,
    Forest,
    Plan,
    Scratch,
    Slots,
)

PASS_BYTES = 1 << 28  # for one pass's outputs and its donors' keys
CACHE_BYTES = 1 << 18  # what a block's working arrays should stay within
MIN_BLOCK = 16
MAX_SUMS = 1 << 14  # groups × channels, which with MIN_BLOCK bounds a thread's working arrays


@dataclass(eq=False)
class Batch:
    """Consecutive shuffles. Those that move no column that a split reads are not walked."""

    shuffles: list[Shuffle] = field(default_factory=list)
    walked: list[Shuffle] = field(default_factory=list)


def batches(
    shuffles: Iterable[Shuffle], slots: Slots, channels: int, trial_bytes: int
) -> Iterator[Batch]:
    """A column can be in only one group of a pass, so shuffles that overlap go in separate ones."""
    slot_counts = Counter(slots.column.tolist())
    most = max(1, min(MAX_GROUPS, MAX_SUMS // channels))
    batch, taken, size, groups = Batch(), set[int](), 0, 0
    for run in _runs(shuffles, PASS_BYTES // max(1, trial_bytes)):
        used = slot_counts.keys() & run[0].columns
        cost = sum(len(shuffle.donors) for shuffle in run) * trial_bytes * bool(used)
        cost += 4 * run[0].donors.shape[1] * sum(slot_counts[j] for j in used)
        full = size + cost > PASS_BYTES or groups >= most
        if batch.shuffles and (full or not taken.isdisjoint(used)):
            yield batch
            batch, taken, size, groups = Batch(), set(), 0, 0
        batch.shuffles += run
        batch.walked += run if used else []
        taken |= used
        size, groups = size + cost, groups + bool(used)
    if batch.shuffles:
        yield batch


def _runs(shuffles: Iterable[Shuffle], most_trials: int) -> Iterator[list[Shuffle]]:
    """Consecutive shuffles of the same columns, which are walked as one group."""
    run: list[Shuffle] = []
    for shuffle in shuffles:
        trials = sum(len(each.donors) for each in (*run, shuffle))
        if run and (shuffle.columns != run[0].columns or trials > most_trials):
            yield run
            run = []
        run.append(shuffle)
    if run:
        yield run


def plan_for(
    shuffles: list[Shuffle], forest: Forest, slots: Slots
) -> tuple[Plan, list[np.ndarray]]:
    """A pass's plan, and the distinct arrays of donors whose stacked rows it refers to."""
    group_of_column: dict[int, int] = {}
    first_trial: list[int] = []
    donor_list: list[int] = []
    donors: list[np.ndarray] = []
    first_list: dict[int, int] = {}
    lists = 0
    for index, shuffle in enumerate(shuffles):
        if index == 0 or shuffle.columns != shuffles[index - 1].columns:
            group_of_column |= dict.fromkeys(shuffle.columns, len(first_trial))
            first_trial.append(len(donor_list))
        if id(shuffle.donors) not in first_list:
            first_list[id(shuffle.donors)] = lists
            donors.append(shuffle.donors)
            lists += len(shuffle.donors)
        first = first_list[id(shuffle.donors)]
        donor_list.extend(range(first, first + len(shuffle.donors)))
    first_trial.append(len(donor_list))

    group_of = np.array([group_of_column.get(j, -1) for j in slots.column.tolist()], np.int32)
    moved = np.flatnonzero(group_of >= 0)
    most = int(np.diff(first_trial).max())
    rounds = -(-most // LANES)
    lanes = next(lanes for lanes in (8, 10, LANES) if lanes * rounds >= most)
    sum_bytes = forest.intercept.itemsize * (len(first_trial) - 1) * min(2, len(forest.intercept))
    row_bytes = lanes * (sum_bytes + 4 * len(moved))
    plan = Plan(
        group_of,
        np.cumsum(group_of >= 0, dtype=np.int32) - 1,
        moved,
        np.array(first_trial),
        np.array(donor_list),
        most,
        lanes,
        min(MAX_BLOCK, max(MIN_BLOCK, CACHE_BYTES // row_bytes)),
    )
    return plan, donors


def scratch_for(plan: Plan, forest: Forest) -> Scratch:
    """One thread's working arrays for a pass."""
    groups, channels = len(plan.first_trial) - 1, len(forest.intercept)
    # A row's walkers hold distinct trials, and distinct leaves lie below them. A queue is also
    # written one place past its end.
    walkers = plan.block * min(groups * plan.lanes, forest.most_leaves) + 1
    return Scratch(
        np.zeros(plan.block * len(plan.moved) * plan.lanes + LANES, np.int32),
        np.empty(plan.block * groups, np.uint16),
        np.empty(plan.block, np.int64),
        _aligned((channels, plan.block, groups, 8), forest.intercept.dtype),
        _aligned((channels, plan.block, groups, plan.lanes - 8), forest.intercept.dtype),
        *np.empty((3, walkers), np.int64),
    )


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array that starts at a cache line."""
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
