"""The compiled walk. Importing this loads numba.

Each row follows its own path down a tree once. Where a split on a shuffled column sends some of
the row's trials the other way, those trials leave together as one *walker*, which forks again only
at splits on the same group of columns. Where it lands, its trials take that leaf instead of the
row's own. Columns off the path need no walking, and more trials cost little.

Which way a row goes is unpredictable, so the loops avoid branching on it. They advance all the
walkers of a block by one level at a time, and append to a queue by writing always and then
advancing its end by 0 or 1.
"""

import numpy as np

from permgl.engine.evaluators.trees.blocks import deal, report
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
from permgl.kernels.compiling import (
    add_masked,
    at,
    entry,
    greater_mask,
    inline,
    step,
    wide,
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
        for tree, root in enumerate(forest.roots):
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
                sums[at(start + row), at(forest.channel[tree])] += forest.amounts[
                    at(nodes[at(row)] >> 1)
                ]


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
                    _add_own_leaves(forest, plan, scratch, len(keys))
                count = _follow_walkers(forest, plan, scratch, keys, count)
                if forest.width > 1:
                    _add_reached_leaves(forest, plan, scratch, count)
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
        scratch.own_leaf[at(row)] = root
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


@step
def _swap_leaves(forest: Forest, plan: Plan, scratch: Scratch, landed: int, channel: int) -> None:
    """In fixed point, add to each walker's trials what its leaf differs by from the row's own."""
    for walker in scratch.landed[:landed]:
        row, group = walker >> ROW & ROW_BITS, walker >> GROUP & GROUP_BITS
        amount = forest.amounts[at(walker >> NODE + 1)]
        amount -= forest.amounts[at(scratch.own_leaf[at(row)] >> 1)]
        _add(plan, scratch.changes, channel, row, group, walker, amount)


@step
def _add_own_leaves(forest: Forest, plan: Plan, scratch: Scratch, rows: int) -> None:
    """In floating point, add each row's own leaf to the trials that stayed with it."""
    groups = len(plan.first_trial) - 1
    for row in range(rows):
        for index in _entries(forest, scratch.own_leaf[at(row)]):
            channel, value = forest.entry_channel[at(index)], forest.entry_value[at(index)]
            for group in range(groups):
                staying = wide(scratch.staying[at(row * groups + group)])
                _add(plan, scratch.totals, channel, row, group, staying, value)


@step
def _add_reached_leaves(forest: Forest, plan: Plan, scratch: Scratch, landed: int) -> None:
    for walker in scratch.landed[:landed]:
        row, group = walker >> ROW & ROW_BITS, walker >> GROUP & GROUP_BITS
        for index in _entries(forest, walker >> NODE):
            channel, value = forest.entry_channel[at(index)], forest.entry_value[at(index)]
            _add(plan, scratch.totals, channel, row, group, walker, value)


@inline
def _entries(forest: Forest, leaf: int) -> range:
    return range(forest.first_entry[at(leaf >> 1)], forest.first_entry[at((leaf >> 1) + 1)])


@inline
def _add(
    plan: Plan, sums: np.ndarray, channel: int, row: int, group: int, trials: int, amount: float
) -> None:
    start = ((channel * plan.block + row) * (len(plan.first_trial) - 1) + group) * plan.lanes
    for quad in range(0, LANES, QUAD):
        if quad < plan.lanes:
            add_masked(sums, start + quad, trials >> quad, amount)
