"""The numba code that finds the leaves of shuffled rows by intersecting bit masks, which is quicker
than walking the trees on very tall tables. Importing this loads numba.

The walk in `kernel` follows each row's own path once for all the features of a pass. On millions of
rows a pass has room for only one or two features, and the walk would repeat that path for each.

Here a tree's leaves are numbered from the left, and a set of them is one integer. For each key of
each slot, a table holds the leaves that such a value leaves possible: a split that sends it right
rules out all the leaves on that split's left. A row lands in the leftmost leaf that none of its
keys rules out (Lucchese et al., 2015, "QuickScorer").

            a > 2                  key      leaves P Q R S
           /     \\                a = 1           1 1 1 1
       b > 4     a > 6             a = 3           0 0 1 1
       /   \\     /   \\           b = 1           1 1 1 1
      P     Q   R     S            b = 5           0 1 1 1

The row (a = 1, b = 5) has the mask 0111 and lands in Q. The masks of a row's unshuffled columns are
intersected once. A trial then takes one more intersection, with its donor's mask, and many trees
share each vector instruction. Leaves are added in the model's own order and precision.
"""

from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.trees.forest import FIRST_LEVEL, Chunk, Forest, Plan, Slots
from permgl.engine.evaluators.trees.plans import aligned
from permgl.engine.evaluators.trees.vectors import (
    VECTOR_BYTES,
    intersect_vector,
    lowest_common_bits,
)
from permgl.support.kernels.compiling import at, entry, inline, prefetch, step, wide
from permgl.support.parallel.threads import spans

FEWEST_LEAVES = 9  # smaller trees are walked sooner
MOST_LEAVES = 64
_TILE_BYTES = 512  # of one key's masks for a tile of trees, whose table should stay in the cache
_MOST_KEYS = 1 << 14
_MOST_ROW_BYTES = 400  # of a row's masks for one tree, over all slots; wider rows are walked sooner
_MOST_BYTES = 1 << 27  # of all masks
_ROWS_AHEAD = 4  # by which a donor's keys are prefetched
_TOGETHER = 5  # trials whose leaves are added side by side, as each sum waits for its last addition


class Masks(NamedTuple):
    """A tree ensemble as tables of bit masks. For each tree and each value of each column, a mask
    marks the leaves that a row with that value can still reach. The trees are stored in blocks
    (tiles) of consecutive ones that add to the same output.
    """

    possible: np.ndarray  # uint32 or uint64 (tiles, keys, trees): the leaves that a key allows
    leaves: np.ndarray  # (tiles, trees, leaves): their values, in the type that the model adds in
    trees: np.ndarray  # (tiles,): how many each has; the arrays above are padded
    channel: np.ndarray  # (tiles,)
    first_key: np.ndarray  # (slots + 1,): where each slot's keys start in `possible`


class _Groups(NamedTuple):
    """The positions of the table's encoded columns, sorted by the shuffled feature that each
    belongs to. Those that are not shuffled form a last group.
    """

    slots: np.ndarray
    first: np.ndarray  # (groups + 2,): where each group starts in `slots`


class _Scratch(NamedTuple):
    """The working arrays in which one thread finds a row's leaves in a block of trees."""

    # These are rows of `Masks.possible`, in the order of `_Groups.slots`.
    own: np.ndarray  # int64 (slots,): for the row's own values
    offered: np.ndarray  # int64 (slots,): for the values that a shuffle gives one feature
    # These are (trees,), with a bit mask of leaves for each.
    every_leaf: np.ndarray
    unshuffled: np.ndarray  # what the columns that no feature of the pass shuffles leave possible
    outside: np.ndarray  # the same for all columns but one feature's
    reached: np.ndarray  # (_TOGETHER, trees): the leaves' numbers in a few shuffles


def highest_keys(forest: Forest, slots: Slots) -> np.ndarray:
    """Return, for each encoded column in `slots`, the largest integer that a cell can become, where
    a number is encoded as its rank among the column's thresholds and a category as its position.
    """
    highest = np.diff(slots.first_edge)
    highest[forest.first_categorical :] += FIRST_LEVEL - 1
    return highest.astype(np.int32)


def suits_masks(forest: Forest, slots: Slots) -> bool:
    """Tell whether the forest can be evaluated with bit masks of reachable leaves: each leaf holds
    one value, the largest tree's leaf count is within limits, and the masks are small enough.

    Its thresholds must have been replaced by their ranks.
    """
    if forest.first_entry is not None or not FEWEST_LEAVES <= forest.most_leaves <= MOST_LEAVES:
        return False
    mask_bytes = _mask_type(forest).itemsize
    keys = int((highest_keys(forest, slots) + 1).sum())
    if not 0 < keys <= _MOST_KEYS or len(slots.column) * mask_bytes > _MOST_ROW_BYTES:
        return False
    return keys * len(forest.roots) * mask_bytes <= _MOST_BYTES


def _mask_type(forest: Forest) -> np.dtype:
    return np.dtype(np.uint32 if forest.most_leaves <= 32 else np.uint64)


def masks_of(forest: Forest, slots: Slots) -> Masks:
    """Build the bit masks of the leaves that each value of a column can reach in each tree. The
    forest must pass `suits_masks`.
    """
    dtype = _mask_type(forest)
    tiles = []
    for channel in np.unique(forest.channel):
        roots = forest.roots[forest.channel == channel]
        for span in spans(len(roots), _TILE_BYTES // dtype.itemsize):
            tiles.append((channel, roots[span].tolist()))
    trees = np.array([len(roots) for _, roots in tiles])
    lanes = VECTOR_BYTES // dtype.itemsize
    width = -(-trees.max() // lanes) * lanes
    first_key = np.append(0, np.cumsum(highest_keys(forest, slots) + 1))

    possible = aligned((len(tiles), first_key[-1], width), dtype)
    possible[:] = np.iinfo(dtype).max
    leaves = np.zeros((len(tiles), width, 8 * dtype.itemsize), forest.entry_value.dtype)
    for tile, (_, roots) in enumerate(tiles):
        for tree, root in enumerate(roots):
            _fill_tree(forest, first_key, root, 0, possible[tile, :, tree], leaves[tile, tree])
    return Masks(possible, leaves, trees, np.array([each for each, _ in tiles]), first_key)


def _fill_tree(
    forest: Forest,
    first_key: np.ndarray,
    node: int,
    first_leaf: int,
    possible: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Copy the values of the leaves under `node` into `leaves`, from index `first_leaf` on, and
    return the next free index.

    `possible` has a bit mask of leaves for each value of each encoded column, whose masks start at
    `first_key`. A value that goes right at a split has the bits of the leaves on the left cleared.
    """
    if node & 1:
        leaves[first_leaf] = forest.entry_value[node >> 1]
        return first_leaf + 1
    left, right, slot, threshold = forest.splits[2 * node : 2 * node + 4].tolist()
    middle = _fill_tree(forest, first_key, left, first_leaf, possible, leaves)
    not_left = ~possible.dtype.type((1 << middle) - (1 << first_leaf))
    own = possible[first_key[slot] : first_key[slot + 1]]
    if forest.sides is not None and slot >= forest.first_categorical:
        goes_right = forest.sides[threshold : threshold + len(own)] == 1
        own[goes_right] &= not_left
    else:
        own[threshold + 1 :] &= not_left
    return _fill_tree(forest, first_key, right, middle, possible, leaves)


def add_leaves(masks: Masks, plan: Plan, chunk: Chunk, scores: np.ndarray) -> None:
    """Add to `scores`, (outputs, shuffles, rows), the value of the leaf that each row of `chunk`
    reaches in each tree of `masks`, for every shuffle in `plan`.
    """
    count = len(plan.first_trial) - 1
    group_of = np.where(plan.group_of < 0, count, plan.group_of)
    sizes = np.bincount(group_of, minlength=count + 1)
    groups = _Groups(np.argsort(group_of, kind="stable"), np.append(0, np.cumsum(sizes)))
    width = masks.possible.shape[2]
    every_leaf, unshuffled, outside = aligned((3, width), masks.possible.dtype)
    every_leaf[:] = np.iinfo(every_leaf.dtype).max
    reached = aligned((_TOGETHER, width), masks.possible.dtype)
    reached[:] = 0  # a spare trial must still name a leaf
    own, offered = np.empty((2, len(groups.slots)), np.int64)
    scratch = _Scratch(own, offered, every_leaf, unshuffled, outside, reached)
    for tile, channel in enumerate(masks.channel):
        leaves = masks.leaves[tile, : masks.trees[tile]]
        possible = masks.possible[tile]
        _add_tile(possible, leaves, masks.first_key, plan, groups, chunk, scratch, scores[channel])


@entry
def _add_tile(
    possible: np.ndarray,
    leaves: np.ndarray,
    first_key: np.ndarray,
    plan: Plan,
    groups: _Groups,
    chunk: Chunk,
    scratch: _Scratch,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, (shuffles, rows), the leaves that the rows of `chunk` reach in a block of
    trees, for every shuffle in `plan`. `possible[first_key[column] + value]` has, for each tree, a
    bit mask of the `leaves` that this value of that column can reach.
    """
    own, offered, every_leaf, unshuffled, outside, reached = scratch
    count = len(plan.first_trial) - 1
    shuffled = groups.first[count]
    for row in range(len(chunk.keys)):
        for index, slot in enumerate(groups.slots):
            own[index] = first_key[at(slot)] + chunk.keys[at(row), at(slot)]
        _intersect(unshuffled, every_leaf, possible, own[shuffled:])
        for group in range(count):
            start = groups.first[group]
            stop = groups.first[group + 1]
            _intersect(outside, unshuffled, possible, own[:start])
            _intersect(outside, outside, possible, own[stop:shuffled])
            slots = groups.slots[start:stop]
            end = plan.first_trial[group + 1]
            for first in range(plan.first_trial[group], end, _TOGETHER):
                trials = min(_TOGETHER, end - first)
                for lane in range(trials):
                    donors = chunk.donors[at(plan.donor_list[at(first + lane)])]
                    moved = chunk.moved[at(donors[at(row)])]
                    later = wide(donors[at(min(row + _ROWS_AHEAD, len(donors) - 1))])
                    prefetch(chunk.moved, later * len(moved))
                    for index, slot in enumerate(slots):
                        offered[index] = first_key[at(slot)] + moved[at(plan.place_of[at(slot)])]
                    if len(slots) == 1:
                        inside = possible[at(offered[0])]
                    else:
                        inside = reached[lane]
                        _intersect(inside, every_leaf, possible, offered[: len(slots)])
                    _find_leaves(reached[lane], outside, inside)
                _add_reached(leaves, reached, sums[first : first + trials, row])


@inline
def _intersect(out: np.ndarray, masks: np.ndarray, possible: np.ndarray, keys: np.ndarray) -> None:
    """Set `out` to `masks & possible[keys[0]] & possible[keys[1]] & ...`. Each of these has a bit
    mask of leaves for every tree, so this rules out the leaves that the encoded values `keys`
    cannot reach.
    """
    for tree in range(0, len(out), VECTOR_BYTES // out.itemsize):
        intersect_vector(out, masks, possible, keys, tree)


@inline
def _find_leaves(out: np.ndarray, one: np.ndarray, other: np.ndarray) -> None:
    """Set `out` to the number of the leaf that a row ends in for each tree: the leftmost that both
    of its bit masks of leaves, `one` and `other`, allow.
    """
    for tree in range(0, len(out), VECTOR_BYTES // out.itemsize):
        lowest_common_bits(out, one, other, tree)


@step
def _add_reached(leaves: np.ndarray, reached: np.ndarray, sums: np.ndarray) -> None:
    """For each of up to five shuffles k, add to `sums[k]` the value of the leaf that the row ends
    in for every tree, `leaves[tree, reached[k, tree]]`.
    """
    last = len(sums) - 1
    # Five variables stay in registers, where an array would not.
    first = sums[0]
    second = sums[min(1, last)]
    third = sums[min(2, last)]
    fourth = sums[min(3, last)]
    fifth = sums[min(4, last)]
    for tree in range(len(leaves)):
        values = leaves[at(tree)]
        first += values[reached[0, at(tree)]]
        second += values[reached[1, at(tree)]]
        third += values[reached[2, at(tree)]]
        fourth += values[reached[3, at(tree)]]
        fifth += values[reached[4, at(tree)]]
    totals = (first, second, third, fourth, fifth)
    for lane in range(len(sums)):
        sums[lane] = totals[lane]
