"""The numba code that sends rows down an ensemble's trees for all shuffles (trials) of many
features at once. Importing this loads numba.

Each row follows its own path down a tree once. Where a split on a shuffled column sends some of
the row's trials the other way, those trials leave together as one *walker*, which forks again only
at splits on the same group of columns. Where it lands, its trials take that leaf, and all other
trials take the row's own. Columns off the path need no walking, and more trials cost little.

A worked example, with the row (a = 1, b = 5) and three trials of each column:

            a > 2                The donors offer a = 0, 3, 9 and b = 7, 1, 8.
           /     \\
       b > 4     a > 6           The row goes left, then right, to leaf Q.
       /   \\     /   \\
      P     Q   R     S

At "a > 2", trials 1 and 2 of a would go right. They leave as one walker with the mask 110, which
forks at "a > 6" and lands in R (010) and S (100). At "b > 4", trial 1 of b leaves for P. So a's
trials get Q, R, S and b's get Q, P, Q, from three comparisons of vectors and no walk of six rows.

Leaves are added to every trial in the model's own order and precision. That gives the model's very
bits, so scores tie exactly where its own do.

Which way a row goes is unpredictable, so the loops avoid branching on it. They advance all the
walkers of a block by one level at a time, and append to a queue by writing always and then
advancing its end by 0 or 1.
"""

import numpy as np

from permgl.engine.evaluators.trees.forest import (
    LEFT,
    RIGHT,
    SLOT,
    THRESHOLD,
    Chunk,
    Forest,
    Plan,
    Scratch,
)
from permgl.engine.evaluators.trees.vectors import add_to_2, add_to_8, greater_mask
from permgl.support.kernels.compiling import at, entry, inline, step, wide

# A walker is one integer: its node, its row in the block, its group and the mask of its trials.
NODE = 36
ROW = 28
GROUP = 16
ROW_BITS = 0xFF
GROUP_BITS = 0xFFF
TRIAL_BITS = 0xFFFF
BELOW_NODE = (1 << NODE) - 1

# An array that most forests lack. Where it is an argument, numba leaves out the code that reads it.
MaybeArray = np.ndarray | None


@entry
def walk(forest: Forest, plan: Plan, scratch: Scratch, chunk: Chunk, scores: np.ndarray) -> None:
    """Fill `scores`, (outputs, shuffles, rows), with the intercept plus the values of the leaves
    that the rows of `chunk` reach in each shuffle of `plan`. `scratch` is working space.
    """
    blocks = -(-len(chunk.keys) // plan.block)
    for block in range(blocks):
        start = len(chunk.keys) * block // blocks
        keys = chunk.keys[start : len(chunk.keys) * (block + 1) // blocks]
        for trial in range(0, plan.most_trials, plan.lanes):
            _deal(forest, plan, scratch, chunk, start, len(keys), trial)
            for tree, root in enumerate(forest.roots):
                channel = forest.channel[tree]
                departed = _follow_rows(forest, plan, scratch, keys, root)
                _add_own_leaves(forest, plan, scratch, len(keys), channel)
                landed = _follow_walkers(forest, plan, scratch, keys, departed)
                _add_reached_leaves(forest, plan, scratch, landed, channel)
            _report(plan, scratch, start, len(keys), trial, scores)


@inline
def _trials(plan: Plan, group: int, trial: int) -> tuple[int, int]:
    """Return (first, count) for the batch of shuffles of feature number `group` that starts at its
    repeat `trial`. `first` is that repeat's position among all the shuffles in `plan`, and `count`
    is the batch's size, or 0 if the feature has no more repeats.
    """
    first = plan.first_trial[group] + trial
    return first, max(0, min(plan.lanes, plan.first_trial[group + 1] - first))


@step
def _deal(
    forest: Forest, plan: Plan, scratch: Scratch, chunk: Chunk, start: int, count: int, trial: int
) -> None:
    """Prepare `scratch` for the `count` rows of `chunk` from `start`, and for each feature's batch
    of shuffles from number `trial`: copy in the encoded values that those shuffles give the rows,
    and set every sum of leaves to the intercept.
    """
    places = len(plan.moved)
    for place, slot in enumerate(plan.moved):
        first, lanes = _trials(plan, wide(plan.group_of[slot]), trial)
        for lane in range(plan.lanes):
            offered = scratch.offered[place * plan.lanes + lane :: places * plan.lanes]
            if lane < lanes:
                donors = chunk.donors[plan.donor_list[first + lane], start:]
                for row in range(count):
                    offered[at(row)] = chunk.moved[at(donors[at(row)]), at(place)]
            else:  # a spare lane has the row's own key, and so never leaves its path
                for row in range(count):
                    offered[at(row)] = chunk.keys[at(start + row), at(slot)]
    for channel in range(len(forest.intercept)):
        for sums in (scratch.low[channel], scratch.high[channel]):
            for index in range(sums.size):
                sums.flat[at(index)] = forest.intercept[channel]


@step
def _report(
    plan: Plan, scratch: Scratch, start: int, count: int, trial: int, scores: np.ndarray
) -> None:
    """Copy the finished sums of leaves from `scratch` into `scores`, (outputs, shuffles, rows), for
    the `count` rows from `start` and each feature's batch of shuffles from number `trial`.
    """
    for channel in range(len(scores)):
        for group in range(len(plan.first_trial) - 1):
            first, lanes = _trials(plan, group, trial)
            for lane in range(lanes):
                sums = (scratch.low if lane < 8 else scratch.high)[channel, :, group, lane & 7]
                out = scores[channel, first + lane]
                for row in range(count):
                    out[at(start + row)] = sums[at(row)]


@inline
def _own_side(forest: Forest, sides: MaybeArray, key: int, slot: int, threshold: int) -> int:
    """Return 1 if a split sends a cell, encoded as the integer `key`, right and 0 if left.

    A numeric split tests `key > threshold`. One whose encoded column, `slot`, is categorical reads
    `sides[threshold + key]`. The code does not branch on which it is.
    """
    side = wide(key > threshold)
    if sides is not None:
        categorical = -wide(slot >= forest.first_categorical)
        side = wide(sides[at(side ^ ((side ^ (threshold + key)) & categorical))])
    return side


@inline
def _going_right(
    forest: Forest,
    sides: MaybeArray,
    plan: Plan,
    scratch: Scratch,
    row: int,
    slot: int,
    threshold: int,
) -> int:
    """Return a bit mask of the current shuffles in which row `row` of the block goes right at a
    split on the shuffled, encoded column `slot`: where its value exceeds `threshold`, or for a
    categorical column where `sides[threshold + value]` is 1.
    """
    start = (row * len(plan.moved) + plan.place_of[at(slot)]) * plan.lanes
    if sides is not None and slot >= forest.first_categorical:
        mask = 0
        for lane in range(plan.lanes):
            mask |= wide(sides[at(threshold + scratch.offered[at(start + lane)])]) << lane
        return mask
    return greater_mask(scratch.offered, start, threshold)


@step
def _follow_rows(forest: Forest, plan: Plan, scratch: Scratch, keys: np.ndarray, root: int) -> int:
    """Send each unshuffled row of `keys` down the tree at `root`, and store its leaf in
    `scratch.own_leaf`. Wherever some shuffles of a feature take the other branch, queue them as one
    entry in `scratch.forking`. Return the number of entries.
    """
    splits = forest.splits
    queue = scratch.walking
    departed = scratch.forking
    groups = len(plan.first_trial) - 1
    for cell in range(len(keys) * groups):
        scratch.staying[at(cell)] = (1 << plan.lanes) - 1
    for row in range(len(keys)):
        queue[at(row)] = root << NODE | row
        scratch.own_leaf[at(row)] = root
    count = 0 if root & 1 else len(keys)
    total = 0
    while count:
        kept = 0
        for index in range(count):
            split = 2 * (queue[at(index)] >> NODE)
            row = queue[at(index)] & ROW_BITS
            slot = splits[at(split + SLOT)]
            threshold = splits[at(split + THRESHOLD)]
            side = _own_side(forest, forest.sides, keys[at(row), at(slot)], slot, threshold)
            group = plan.group_of[at(slot)]
            if group >= 0:
                staying = wide(scratch.staying[at(row * groups + group)])
                right = _going_right(forest, forest.sides, plan, scratch, row, slot, threshold)
                leaving = staying & (right ^ -side)
                scratch.staying[at(row * groups + group)] = staying ^ leaving
                other = wide(splits[at(split + (side ^ 1))])
                departed[at(total)] = other << NODE | row << ROW | group << GROUP | leaving
                total += leaving != 0
            node = scratch.own_leaf[at(row)] = wide(splits[at(split + side)])
            queue[at(kept)] = node << NODE | row
            kept += ~node & 1
        count = kept
    return total


@step
def _follow_walkers(
    forest: Forest, plan: Plan, scratch: Scratch, keys: np.ndarray, departed: int
) -> int:
    """Follow to their leaves the shuffles that left their row's unshuffled path through a tree,
    which are the first `departed` entries of `scratch.forking`. Put each leaf reached, with its
    row, feature and shuffles, into `scratch.landed`, and return how many there are.
    """
    splits = forest.splits
    walking = scratch.walking
    forking = scratch.forking
    landed = scratch.landed
    count = 0
    done = 0
    for index in range(departed):
        walker = walking[at(count)] = landed[at(done)] = forking[at(index)]
        count += ~walker >> NODE & 1
        done += walker >> NODE & 1
    while count:
        kept = forks = 0
        for index in range(count):
            walker = forking[at(forks)] = walking[at(index)]
            split = 2 * (walker >> NODE)
            slot = splits[at(split + SLOT)]
            threshold = splits[at(split + THRESHOLD)]
            key = keys[at(walker >> ROW & ROW_BITS), at(slot)]
            side = _own_side(forest, forest.sides, key, slot, threshold)
            node = wide(splits[at(split + side)])
            walking[at(kept)] = landed[at(done)] = node << NODE | walker & BELOW_NODE
            onward = wide(plan.group_of[at(slot)] != walker >> GROUP & GROUP_BITS)
            forks += onward ^ 1
            kept += onward & ~node
            done += onward & node
        for index in range(forks):
            walker = forking[at(index)]
            split = 2 * (walker >> NODE)
            row = walker >> ROW & ROW_BITS
            slot = splits[at(split + SLOT)]
            threshold = splits[at(split + THRESHOLD)]
            right = walker & _going_right(forest, forest.sides, plan, scratch, row, slot, threshold)
            for side, trials in ((LEFT, walker & TRIAL_BITS ^ right), (RIGHT, right)):
                node = wide(splits[at(split + side)])
                who = walker & (BELOW_NODE ^ TRIAL_BITS)
                walking[at(kept)] = landed[at(done)] = node << NODE | who | trials
                kept += wide(trials != 0) & ~node
                done += wide(trials != 0) & node
        count = kept
    return done


@step
def _add_own_leaves(forest: Forest, plan: Plan, scratch: Scratch, rows: int, channel: int) -> None:
    """For each of the block's `rows` rows, add the value of the leaf that it reaches unshuffled to
    the sums in `scratch` of all shuffles that reach the same leaf. `channel` is the tree's first
    output.
    """
    groups = len(plan.first_trial) - 1
    low = scratch.low
    high = scratch.high
    rest = high.shape[3]
    for row in range(rows):
        for index in _entries(forest.first_entry, scratch.own_leaf[at(row)]):
            first = (_channel(forest.entry_channel, index, channel) * plan.block + row) * groups
            value = forest.entry_value[at(index)]
            masks = scratch.staying[row * groups :]
            if rest == 2:  # without `wide`, numba would compile `_add` anew for each literal
                for group in range(groups):
                    _add(low, high, wide(2), first + group, wide(masks[at(group)]), value)
            elif rest == 0:
                for group in range(groups):
                    _add(low, high, wide(0), first + group, wide(masks[at(group)]), value)
            else:
                for group in range(groups):
                    _add(low, high, wide(8), first + group, wide(masks[at(group)]), value)


@step
def _add_reached_leaves(
    forest: Forest, plan: Plan, scratch: Scratch, landed: int, channel: int
) -> None:
    """Add leaf values to the sums in `scratch` of the shuffles that end in another leaf than their
    unshuffled row, as listed in the first `landed` entries of `scratch.landed`. `channel` is the
    tree's first output.
    """
    groups = len(plan.first_trial) - 1
    low = scratch.low
    high = scratch.high
    for place in range(landed):
        walker = scratch.landed[at(place)]
        row = walker >> ROW & ROW_BITS
        group = walker >> GROUP & GROUP_BITS
        for index in _entries(forest.first_entry, walker >> NODE):
            own_channel = _channel(forest.entry_channel, index, channel)
            cell = (own_channel * plan.block + row) * groups + group
            _add(low, high, high.shape[3], cell, walker, forest.entry_value[at(index)])


@inline
def _entries(first_entry: MaybeArray, leaf: int) -> range:
    """Return the range of positions in `Forest.entry_value` that hold the values of the leaf whose
    node number is `leaf`. `first_entry` says where each leaf's values start, or is None if each has
    one.
    """
    first = leaf >> 1
    if first_entry is None:
        return range(first, first + 1)
    return range(wide(first_entry[at(first)]), wide(first_entry[at(first + 1)]))


@inline
def _channel(entry_channel: MaybeArray, index: int, of_tree: int) -> int:
    return of_tree if entry_channel is None else of_tree + entry_channel[at(index)]


@inline
def _add(
    low: np.ndarray, high: np.ndarray, rest: int, cell: int, trials: int, value: float
) -> None:
    """Add a leaf's `value` to the running sums of one pair of row and feature, numbered `cell`, in
    each shuffle whose bit is set in `trials`. For every pair, `low` holds the sums of the first
    eight shuffles, and `high` those of the next `rest` (0, 2 or 8).
    """
    add_to_8(low, 8 * cell, trials, value)
    if rest == 2:
        add_to_2(high, 2 * cell, trials >> 8, value)
    elif rest:
        add_to_8(high, 8 * cell, trials >> 8, value)
