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

from permgl.engine.evaluators.trees.blocks import deal, report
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
    ANY_SPLIT,
    LANES,
    LEADS_TO_SHUFFLE,
    LEFT,
    QUAD,
    RIGHT,
    SLOT,
    THRESHOLD,
    Forest,
    Plan,
    Rows,
    Scratch,
)

# A walker is one integer: its node, its row in the block, its group and the mask of its trials.
NODE, ROW, GROUP = 36, 28, 16
ROW_BITS, GROUP_BITS, TRIAL_BITS = 0xFF, 0xFFF, 0xFFFF
BELOW_NODE = (1 << NODE) - 1


@entry
def add_up(
    forest: Forest, keys: np.ndarray, sums: np.ndarray, nodes: np.ndarray, queue: np.ndarray
) -> None:
    """Add each row's own leaves to `sums`. `nodes` and `queue` are room for a block of rows."""
    splits = forest.splits
    for start in range(0, len(keys), len(nodes)):
        block = keys[start : start + len(nodes)]
        for root in forest.roots:
            for row in range(len(block)):
                nodes[at(row)], queue[at(row)] = root, row
            count = 0 if root & 1 else len(block)
            while count:
                for index in range(count):
                    row = queue[at(index)]
                    split = 2 * nodes[at(row)]
                    slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
                    side = _own_side(forest, block, row, slot, threshold)
                    node = nodes[at(row)] = splits[at(split + side)]
                    queue[at(index)] = row << 1 | node & 1
                kept = 0
                for index in range(count):
                    row = queue[at(index)]
                    queue[at(kept)] = row >> 1
                    kept += ~row & 1
                count = kept
            for row in range(len(block)):
                for index in _entries(forest, nodes[at(row)]):
                    channel = forest.entry_channel[at(index)]
                    sums[at(start + row), at(channel)] += forest.amounts[at(index)]


@entry
def walk(
    forest: Forest, plan: Plan, scratch: Scratch, rows: Rows, scores: np.ndarray, labels: np.ndarray
) -> None:
    """Fill in `scores` (trials, rows, channels) and `labels` (trials, rows), unless empty.

    A doubtful label is one past the last class.
    """
    for start in range(0, len(rows.keys), plan.block):
        keys = rows.keys[start : start + plan.block]
        for trial in range(0, plan.most_trials, plan.lanes):
            deal(plan, scratch, rows, start, len(keys), trial)
            for tree in forest.order:
                count = _follow_rows(forest, plan, scratch, keys, forest.roots[tree])
                if forest.width > 1:
                    _leave_own_leaves(forest, plan, scratch, count)
                count = _follow_walkers(forest, plan, scratch, keys, count)
                if forest.width > 1:
                    _enter_leaves(forest, plan, scratch, count)
                else:
                    _swap_leaves(forest, plan, scratch, count, forest.channel[tree])
            report(forest, plan, scratch, rows, start, len(keys), trial, scores, labels)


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
    """Take rows down their own paths. Returns how many walkers left on the way, into `forking`.

    A row's lowest bits are the marks that it heeds. It stops where no shuffled split lies below,
    unless a walker has left it, which will need its leaf.
    """
    splits, queue, departed = forest.splits, scratch.walking, scratch.forking
    groups = len(plan.first_trial) - 1
    for row in range(len(keys)):
        queue[at(row)] = root << NODE | row << ROW | LEADS_TO_SHUFFLE
    count, total = len(keys) if plan.marks[root] & LEADS_TO_SHUFFLE else 0, 0
    while count:
        kept = 0
        for index in range(count):
            walker = queue[at(index)]
            split, row = 2 * (walker >> NODE), walker >> ROW & ROW_BITS
            slot, threshold = splits[at(split + SLOT)], splits[at(split + THRESHOLD)]
            side = _own_side(forest, keys, row, slot, threshold)
            group = plan.group_of[at(slot)]
            if group >= 0:
                staying = wide(scratch.staying[at(row * groups + group)])
                right = _going_right(forest, plan, scratch, row, slot, threshold)
                leaving = staying & (right ^ -side)
                scratch.staying[at(row * groups + group)] = staying ^ leaving
                other = wide(splits[at(split + (side ^ 1))])
                departed[at(total)] = other << NODE | row << ROW | group << GROUP | leaving
                total += leaving != 0
                walker |= ANY_SPLIT * (leaving != 0)
            node = scratch.own_leaf[at(row)] = wide(splits[at(split + side)])
            queue[at(kept)] = node << NODE | walker & BELOW_NODE
            kept += plan.marks[at(node)] & walker != 0
        count = kept
    return total


@step
def _follow_walkers(
    forest: Forest, plan: Plan, scratch: Scratch, keys: np.ndarray, departed: int
) -> int:
    """Take the walkers in `forking` down to their leaves. Returns how many are in `landed`."""
    walking, forking, landed = scratch.walking, scratch.forking, scratch.landed
    splits, groups = forest.splits, len(plan.first_trial) - 1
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
def _swap_leaves(forest: Forest, plan: Plan, scratch: Scratch, landed: int, channel: int) -> None:
    amounts, own_leaf = forest.amounts, scratch.own_leaf
    for walker in scratch.landed[:landed]:
        own = own_leaf[at(walker >> ROW & ROW_BITS)] >> 1
        _change(plan, scratch, walker, channel, amounts[at(walker >> NODE + 1)] - amounts[at(own)])


@step
def _leave_own_leaves(forest: Forest, plan: Plan, scratch: Scratch, left: int) -> None:
    """Leaves with several channels are swapped in two steps, as each lists different ones."""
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
