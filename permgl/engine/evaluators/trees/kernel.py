"""The compiled walk. Importing this loads numba.

Each row follows its own path down a tree once. Where a split on a shuffled column sends some of
the row's trials the other way, those trials leave together as one *walker*, which forks again only
at splits on the same group of columns. Where it lands, it adds the difference from the row's own
leaf to its trials. Columns off the path cost nothing, and more trials cost little.

Which way a row goes is unpredictable, so the loops avoid branching on it. They advance all the
walkers of a block by one level at a time, and append to a queue by writing always and then
advancing its end by 0 or 1.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit
from numpy import uint64 as at  # an unsigned index spares numba's check for a negative one

from permgl.engine.evaluators.trees.lanes import add_masked, greater_mask
from permgl.engine.evaluators.trees.layout import (
    CATEGORIES,
    FIRST_LEVEL,
    LEFT,
    MISSING_LEFT,
    MISSING_LEVEL,
    OTHER_LEVEL,
    QUAD,
    RIGHT,
    SLOT,
    THRESHOLD,
    Forest,
    Plan,
    Scratch,
    Slots,
)

# A walker is one integer: its node, its row in the block, its group and the mask of its trials.
NODE, ROW, GROUP = 36, 28, 16
ROW_BITS, GROUP_BITS, TRIAL_BITS = 0xFF, 0xFFF, 0xFFFF
BELOW_NODE = (1 << NODE) - 1
LOWEST_KEY, HIGHEST_KEY = -(2**31), 2**31 - 1

# Nothing here allocates, and counting references to arrays that threads share would be slow.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_step = njit(no_cpython_wrapper=True, **_OPTIONS)
_inline = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def _entry(function: Any) -> Any:
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # there is no folder that the user may write to
        compiled.enable_caching()
    return compiled


@_entry
def encode(slots: Slots, chosen: np.ndarray, source: np.ndarray, cells: Any, keys: Any) -> None:
    """Fill `keys` (rows, chosen slots) from `cells`, where slot `chosen[i]` reads `source[i]`."""
    for start in range(0, len(keys), 256):
        for place in range(len(chosen)):
            slot = chosen[place]
            kind, first = slots.kind[slot], slots.first_edge[slot]
            count = slots.first_edge[slot + 1] - first
            for row in range(start, min(start + 256, len(keys))):
                cell = cells[at(row), at(source[place])]
                if slots.single:
                    cell = np.float64(np.float32(cell))
                missing = (cell != cell) | (slots.missing_low <= cell <= slots.missing_high)
                if kind == CATEGORIES:
                    key = MISSING_LEVEL if missing else OTHER_LEVEL
                    if not missing and cell >= slots.lowest_category:
                        rank = _edges_below(slots.edges, first, count, np.trunc(cell))
                        if rank < count and slots.edges[first + rank] == np.trunc(cell):
                            key = FIRST_LEVEL + rank
                elif missing:
                    key = LOWEST_KEY if kind == MISSING_LEFT else HIGHEST_KEY
                elif slots.single:
                    bits = np.float32(cell).view(np.int32)
                    key = ((bits & HIGHEST_KEY) ^ (bits >> 31)) - (bits >> 31)
                else:
                    key = _edges_below(slots.edges, first, count, cell)
                keys[at(row), at(place)] = key


@_inline
def _edges_below(edges: np.ndarray, first: int, count: int, value: float) -> int:
    low = first
    while count > 1:
        half = count >> 1
        low += half * (edges[at(low + half - 1)] < value)
        count -= half
    return low - first + (count > 0 and edges[at(low)] < value)


@_entry
def walk(
    forest: Forest,
    plan: Plan,
    scratch: Scratch,
    own: np.ndarray,
    moved: np.ndarray,
    donors: np.ndarray,
    first_row: int,
    scores: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Fill in `scores` (trials, rows, channels) and `labels` (trials, rows), unless empty.

    `own` holds the keys of the rows from `first_row` on, and `donors` their donors. `moved` holds
    every row's keys in the shuffled slots. A doubtful label is one past the last class.
    """
    most = 0
    for group in range(len(plan.first_trial) - 1):
        most = max(most, plan.first_trial[group + 1] - plan.first_trial[group])
    for start in range(0, len(own), plan.block):
        keys = own[start : start + plan.block]
        for trial in range(0, most, plan.lanes):
            _deal(forest, plan, scratch, moved, donors, start, len(keys), trial)
            for tree in range(len(forest.roots)):
                count = _follow_rows(forest, plan, scratch, keys, forest.roots[tree])
                count = _follow_walkers(forest, plan, scratch, keys, count)
                _add_leaves(forest, plan, scratch, len(keys), count, forest.channel[tree])
            _report(forest, plan, scratch, first_row + start, len(keys), trial, scores, labels)


@_inline
def _trials(plan: Plan, group: int, trial: int) -> tuple[int, int]:
    """The first of a group's trials that are being walked, and how many they are."""
    first = plan.first_trial[group] + trial
    return first, max(0, min(plan.lanes, plan.first_trial[group + 1] - first))


@_step
def _deal(
    forest: Forest,
    plan: Plan,
    scratch: Scratch,
    moved: np.ndarray,
    donors: np.ndarray,
    start: int,
    rows: int,
    trial: int,
) -> None:
    """Gather the keys that the block's rows are offered, and start their sums."""
    groups, places = len(plan.first_trial) - 1, len(plan.moved)
    for place in range(places):
        first, count = _trials(plan, plan.group_of[plan.moved[place]], trial)
        for lane in range(count):
            givers = donors[plan.donor_list[first + lane]]
            for row in range(rows):
                key = moved[at(givers[at(start + row)]), at(place)]
                scratch.offered[at((row * places + place) * plan.lanes + lane)] = key
    for group in range(groups):
        everyone = (1 << _trials(plan, group, trial)[1]) - 1
        for row in range(rows):
            scratch.staying[at(row * groups + group)] = everyone
    for index in range(len(scratch.changes)):
        scratch.changes[at(index)] = 0
    for index in range(len(scratch.own_sum)):
        scratch.own_sum[index] = forest.intercept[index // plan.block]


@_inline
def _own_side(forest: Forest, keys: np.ndarray, row: int, slot: int, threshold: int) -> int:
    key = keys[at(row), at(slot)]
    side = np.int64(key > threshold)
    if len(forest.sides) > 2:
        categorical = -np.int64(slot >= forest.first_categorical)
        side = np.int64(forest.sides[at(side ^ ((side ^ (threshold + key)) & categorical))])
    return side


@_inline
def _going_right(
    forest: Forest, plan: Plan, scratch: Scratch, row: int, slot: int, threshold: int
) -> int:
    """The mask of the row's trials that a split on a shuffled slot sends right."""
    start = (row * len(plan.moved) + plan.place_of[at(slot)]) * plan.lanes
    if slot < forest.first_categorical:
        return greater_mask(scratch.offered, start, threshold)
    mask = 0
    for lane in range(plan.lanes):
        mask |= np.int64(forest.sides[at(threshold + scratch.offered[at(start + lane)])]) << lane
    return mask


@_step
def _follow_rows(forest: Forest, plan: Plan, scratch: Scratch, keys: np.ndarray, root: int) -> int:
    """Find each row's own leaf. Returns how many walkers left on the way, into `forking`."""
    splits, queue, departed = forest.splits, scratch.walking, scratch.forking
    groups = len(plan.first_trial) - 1
    for row in range(len(keys)):
        queue[at(row)] = root << NODE | row
        scratch.own_leaf[at(row)] = root
    count, total = len(keys) * (1 - (root & 1)), 0
    while count:
        kept = 0
        for index in range(count):
            split, row = 2 * (queue[at(index)] >> NODE), queue[at(index)] & ROW_BITS
            slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
            side = _own_side(forest, keys, row, slot, threshold)
            node = np.int64(splits[at(split + side)])
            scratch.own_leaf[at(row)] = node
            queue[at(kept)] = node << NODE | row
            kept += ~node & 1
            group = plan.group_of[at(slot)]
            if group >= 0:
                staying = np.int64(scratch.staying[at(row * groups + group)])
                leaving = staying & (
                    _going_right(forest, plan, scratch, row, slot, threshold) ^ -side
                )
                scratch.staying[at(row * groups + group)] = staying ^ leaving
                other = np.int64(splits[at(split + (side ^ 1))])
                departed[at(total)] = other << NODE | row << ROW | group << GROUP | leaving
                total += leaving != 0
        count = kept
    return total


@_step
def _follow_walkers(
    forest: Forest, plan: Plan, scratch: Scratch, keys: np.ndarray, departed: int
) -> int:
    """Take the walkers in `forking` down to their leaves. Returns how many are in `landed`."""
    splits, walking, forking, landed = (
        forest.splits,
        scratch.walking,
        scratch.forking,
        scratch.landed,
    )
    groups = len(plan.first_trial) - 1
    count = done = 0
    for index in range(departed):
        walker = forking[at(index)]
        # The next tree starts with every trial on the row's own path again.
        cell = (walker >> ROW & ROW_BITS) * groups + (walker >> GROUP & GROUP_BITS)
        scratch.staying[at(cell)] |= walker & TRIAL_BITS
        walking[at(count)] = landed[at(done)] = walker
        count += ~walker >> NODE & 1
        done += walker >> NODE & 1
    while count:
        kept = forks = 0
        for index in range(count):
            walker = forking[at(forks)] = walking[at(index)]
            split = 2 * (walker >> NODE)
            slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
            side = _own_side(forest, keys, walker >> ROW & ROW_BITS, slot, threshold)
            node = np.int64(splits[at(split + side)])
            walking[at(kept)] = landed[at(done)] = node << NODE | walker & BELOW_NODE
            onward = np.int64(plan.group_of[at(slot)] != walker >> GROUP & GROUP_BITS)
            forks += onward ^ 1
            kept += onward & ~node
            done += onward & node
        for index in range(forks):
            walker = forking[at(index)]
            split, row = 2 * (walker >> NODE), walker >> ROW & ROW_BITS
            slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
            right = walker & _going_right(forest, plan, scratch, row, slot, threshold)
            for side, trials in ((LEFT, walker & TRIAL_BITS ^ right), (RIGHT, right)):
                node = np.int64(splits[at(split + side)])
                who = walker & (BELOW_NODE ^ TRIAL_BITS)
                walking[at(kept)] = landed[at(done)] = node << NODE | who | trials
                kept += np.int64(trials != 0) & ~node
                done += np.int64(trials != 0) & node
        count = kept
    return done


@_step
def _add_leaves(
    forest: Forest, plan: Plan, scratch: Scratch, rows: int, landed: int, channel: int
) -> None:
    groups, lanes, width = len(plan.first_trial) - 1, plan.lanes, forest.width
    leaves, changes = forest.leaves, scratch.changes
    for part in range(width):
        first = (channel + part) * plan.block
        for row in range(rows):
            scratch.own_sum[at(first + row)] += leaves[
                at((scratch.own_leaf[at(row)] >> 1) * width + part)
            ]
        for index in range(landed):
            walker = scratch.landed[at(index)]
            row = walker >> ROW & ROW_BITS
            change = leaves[at((walker >> NODE + 1) * width + part)]
            change -= leaves[at((scratch.own_leaf[at(row)] >> 1) * width + part)]
            start = ((first + row) * groups + (walker >> GROUP & GROUP_BITS)) * lanes
            add_masked(changes, start, walker, change)
            if lanes > QUAD:
                add_masked(changes, start + QUAD, walker >> QUAD, change)
            if lanes > 2 * QUAD:
                add_masked(changes, start + 2 * QUAD, walker >> 2 * QUAD, change)
            if lanes > 3 * QUAD:
                add_masked(changes, start + 3 * QUAD, walker >> 3 * QUAD, change)


@_step
def _report(
    forest: Forest,
    plan: Plan,
    scratch: Scratch,
    first_row: int,
    rows: int,
    trial: int,
    scores: np.ndarray,
    labels: np.ndarray,
) -> None:
    groups, channels = len(plan.first_trial) - 1, len(forest.intercept)
    stride = groups * plan.lanes
    for group in range(groups):
        first, count = _trials(plan, group, trial)
        for lane in range(count):
            for row in range(rows):
                # With one channel, the cut stands in for the first class.
                best, second, label = forest.cut if channels == 1 else -(2**62), -(2**62), 0
                for channel in range(channels):
                    cell = channel * plan.block + row
                    total = scratch.own_sum[at(cell)]
                    total += scratch.changes[at(cell * stride + group * plan.lanes + lane)]
                    if len(scores):
                        place = at(first + lane), at(first_row + row), at(channel)
                        scores[place] = total / forest.unit[at(channel)]
                    label += (total > best) * (channel + (channels == 1) - label)
                    best, second = max(best, total), max(second, min(best, total))
                if len(labels):
                    doubtful = best - second <= forest.doubt
                    labels[at(first + lane), at(first_row + row)] = (
                        max(2, channels) if doubtful else label
                    )
