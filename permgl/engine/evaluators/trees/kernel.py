"""The compiled walk. Importing this loads numba.

Each row follows its own path down a tree once. Where a split on a shuffled column sends some of
the row's trials the other way, those trials leave together as one *walker*, which forks again only
at splits on the same group of columns. Where it lands, it adds the difference from the row's own
leaf to its trials. Columns off the path cost nothing, and more trials cost little.

Which way a row goes is unpredictable, so the loops avoid branching on it. They advance all the
walkers of a block by one level at a time, and append to a queue by writing always and then
advancing its end by 0 or 1.
"""

import numpy as np

from permgl.engine.evaluators.trees.compiling import (
    add_masked,
    at,
    entry,
    greater_mask,
    inline,
    step,
    wide,
)
from permgl.engine.evaluators.trees.layout import (
    LANES,
    LEFT,
    QUAD,
    RIGHT,
    SLOT,
    THRESHOLD,
    Forest,
    Plan,
    Scratch,
)

# A walker is one integer: its node, its row in the block, its group and the mask of its trials.
NODE, ROW, GROUP = 36, 28, 16
ROW_BITS, GROUP_BITS, TRIAL_BITS = 0xFF, 0xFFF, 0xFFFF
BELOW_NODE = (1 << NODE) - 1


@entry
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
            for tree in forest.order:
                count = _follow_rows(forest, plan, scratch, keys, forest.roots[tree])
                if forest.width > 1:
                    _leave_own_leaves(forest, plan, scratch, len(keys), count)
                count = _follow_walkers(forest, plan, scratch, keys, count)
                if forest.width > 1:
                    _enter_leaves(forest, plan, scratch, count)
                else:
                    _add_single_leaves(
                        forest, plan, scratch, len(keys), count, forest.channel[tree]
                    )
            _report(forest, plan, scratch, first_row + start, len(keys), trial, scores, labels)


@inline
def _trials(plan: Plan, group: int, trial: int) -> tuple[int, int]:
    """The first of a group's trials that are being walked, and how many they are."""
    first = plan.first_trial[group] + trial
    return first, max(0, min(plan.lanes, plan.first_trial[group + 1] - first))


@step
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


@inline
def _own_side(forest: Forest, keys: np.ndarray, row: int, slot: int, threshold: int) -> int:
    key = keys[at(row), at(slot)]
    side = wide(key > threshold)
    if len(forest.sides) > 2:
        categorical = -wide(slot >= forest.first_categorical)
        side = wide(forest.sides[at(side ^ ((side ^ (threshold + key)) & categorical))])
    return side


@inline
def _going_right(
    forest: Forest, plan: Plan, scratch: Scratch, row: int, slot: int, threshold: int
) -> int:
    """The mask of the row's trials that a split on a shuffled slot sends right."""
    start = (row * len(plan.moved) + plan.place_of[at(slot)]) * plan.lanes
    if slot < forest.first_categorical:
        return greater_mask(scratch.offered, start, threshold)
    mask = 0
    for lane in range(plan.lanes):
        mask |= wide(forest.sides[at(threshold + scratch.offered[at(start + lane)])]) << lane
    return mask


@step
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
            node = wide(splits[at(split + side)])
            scratch.own_leaf[at(row)] = node
            queue[at(kept)] = node << NODE | row
            kept += ~node & 1
            group = plan.group_of[at(slot)]
            if group >= 0:
                staying = wide(scratch.staying[at(row * groups + group)])
                leaving = staying & (
                    _going_right(forest, plan, scratch, row, slot, threshold) ^ -side
                )
                scratch.staying[at(row * groups + group)] = staying ^ leaving
                other = wide(splits[at(split + (side ^ 1))])
                departed[at(total)] = other << NODE | row << ROW | group << GROUP | leaving
                total += leaving != 0
        count = kept
    return total


@step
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
            node = wide(splits[at(split + side)])
            walking[at(kept)] = landed[at(done)] = node << NODE | walker & BELOW_NODE
            onward = wide(plan.group_of[at(slot)] != walker >> GROUP & GROUP_BITS)
            forks += onward ^ 1
            kept += onward & ~node
            done += onward & node
        for index in range(forks):
            walker = forking[at(index)]
            split, row = 2 * (walker >> NODE), walker >> ROW & ROW_BITS
            slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
            right = walker & _going_right(forest, plan, scratch, row, slot, threshold)
            for side, trials in ((LEFT, walker & TRIAL_BITS ^ right), (RIGHT, right)):
                node = wide(splits[at(split + side)])
                who = walker & (BELOW_NODE ^ TRIAL_BITS)
                walking[at(kept)] = landed[at(done)] = node << NODE | who | trials
                kept += wide(trials != 0) & ~node
                done += wide(trials != 0) & node
        count = kept
    return done


@inline
def _change(plan: Plan, scratch: Scratch, walker: int, channel: int, amount: int) -> None:
    cell = channel * plan.block + (walker >> ROW & ROW_BITS)
    start = (cell * (len(plan.first_trial) - 1) + (walker >> GROUP & GROUP_BITS)) * plan.lanes
    for quad in range(0, LANES, QUAD):
        if quad < plan.lanes:
            add_masked(scratch.changes, start + quad, walker >> quad, amount)


@step
def _add_single_leaves(
    forest: Forest, plan: Plan, scratch: Scratch, rows: int, landed: int, channel: int
) -> None:
    amounts, own_leaf = forest.amounts, scratch.own_leaf
    for row in range(rows):
        scratch.own_sum[at(channel * plan.block + row)] += amounts[at(own_leaf[at(row)] >> 1)]
    for walker in scratch.landed[:landed]:
        own = own_leaf[at(walker >> ROW & ROW_BITS)] >> 1
        _change(plan, scratch, walker, channel, amounts[at(walker >> NODE + 1)] - amounts[at(own)])


@step
def _leave_own_leaves(forest: Forest, plan: Plan, scratch: Scratch, rows: int, left: int) -> None:
    """For leaves with several channels: count each row's own, except in the trials that left."""
    for row in range(rows):
        for index in _entries(forest, scratch.own_leaf[at(row)]):
            cell = forest.entry_channel[at(index)] * plan.block + row
            scratch.own_sum[at(cell)] += forest.amounts[at(index)]
    for walker in scratch.forking[:left]:
        for index in _entries(forest, scratch.own_leaf[at(walker >> ROW & ROW_BITS)]):
            _change(
                plan, scratch, walker, forest.entry_channel[at(index)], -forest.amounts[at(index)]
            )


@step
def _enter_leaves(forest: Forest, plan: Plan, scratch: Scratch, landed: int) -> None:
    for walker in scratch.landed[:landed]:
        for index in _entries(forest, walker >> NODE):
            _change(
                plan, scratch, walker, forest.entry_channel[at(index)], forest.amounts[at(index)]
            )


@inline
def _entries(forest: Forest, leaf: int) -> range:
    return range(forest.first_entry[at(leaf >> 1)], forest.first_entry[at((leaf >> 1) + 1)])


@step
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
