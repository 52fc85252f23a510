"""Turns a tree ensemble into the flat arrays that the numba code reads.

Cells are turned into int32 *keys* that compare as the cells would. A column has one *slot* of keys
for each way in which splits read it: missing values going left, going right, or as categories.
That leaves the walk one integer comparison per split, whatever the library.
"""

from typing import NamedTuple

import numpy as np

from permgl.models.ensemble import Ensemble, Nodes
from permgl.models.structures import Unsupported

LANES = 16  # trials that are walked together
# A walker's 64 bits can name so many rows, groups and nodes.
MAX_BLOCK = 1 << 8
MAX_GROUPS = 1 << 12
MAX_NODES = 1 << 26
MAX_SIDES = 1 << 27

MISSING_LEFT, MISSING_RIGHT, CATEGORIES = range(3)  # the kinds of slot
MISSING_LEVEL, OTHER_LEVEL, FIRST_LEVEL = range(3)  # the keys of a slot of categories
LEFT, RIGHT, SLOT, THRESHOLD = range(4)  # the fields of a split


class Slots(NamedTuple):
    """The rules that turn columns into the integers which tree splits compare. Each slot is one
    encoding of one column, and categorical slots come last.
    """

    column: np.ndarray  # int64 (slots,): of the table
    kind: np.ndarray  # int64 (slots,)
    # Each slot's sorted thresholds or categories. Without any, a key is a float32's own bits.
    edges: np.ndarray  # float64
    first_edge: np.ndarray  # int64 (slots + 1,)
    missing_low: float
    missing_high: float
    lowest_category: float


class Forest(NamedTuple):
    """The splits and leaves of all of an ensemble's trees, as flat arrays for numba.

    A node is referred to by one integer: a split by twice its position among the splits, and a leaf
    by twice its position among the leaves, plus one.
    """

    splits: np.ndarray  # int32 (splits * 4,); one on categories has its place in `sides`
    sides: np.ndarray | None  # uint8: 1 where a category goes right, after 0, 1 for comparisons
    first_categorical: int  # slot
    roots: np.ndarray  # int64 (trees,): by channel, so that one channel's sums stay in the cache
    channel: np.ndarray  # int64 (trees,): the first that each adds to
    # What the leaves add, in the type that the model adds in. Those that add to several channels
    # have an entry for each value other than zero. All others have one, and no need of the rest.
    entry_value: np.ndarray  # (entries,)
    first_entry: np.ndarray | None  # int32 (leaves + 1,)
    entry_channel: np.ndarray | None  # int32 (entries,): counted from the tree's first
    intercept: np.ndarray  # (channels,)
    most_leaves: int  # of any one tree


class Plan(NamedTuple):
    """Tells the numba tree code which shuffles to compute in one pass over the rows: which encoded
    columns (slots) are shuffled together as one feature (a group), and where each shuffle's source
    rows and outputs are.
    """

    group_of: np.ndarray  # int32 (slots,): -1 where not shuffled
    place_of: np.ndarray  # int32 (slots,): position in `moved`
    moved: np.ndarray  # int64: the slots that are shuffled
    first_trial: np.ndarray  # int64 (groups + 1,): each group's share of the outputs
    donor_list: np.ndarray  # int64 (trials,): each trial's row in the array of donors
    most_trials: int  # of any group
    lanes: int  # trials walked together: 8, 10 or 16
    block: int  # rows walked together


class Chunk(NamedTuple):
    """The rows that a thread works on at a time: their cells as integers, and which rows they
    take their shuffled values from.
    """

    keys: np.ndarray  # (rows, slots)
    donors: np.ndarray  # int32 (lists, rows)
    moved: np.ndarray  # (the whole table's rows, moved slots): the keys that donors give


class Scratch(NamedTuple):
    """The working arrays in which one thread sends a block of rows down the trees, for a batch of
    up to 16 shuffles (lanes) of every feature (group).
    """

    offered: np.ndarray  # int32 (block, moved, lanes), flat and padded: the donors' keys
    staying: np.ndarray  # uint16 (block, groups), flat: trials still on the row's own path
    own_leaf: np.ndarray  # int64 (block,)
    # The sums, (channels, block, groups, lanes), in two parts so that no vector of them straddles
    # two cache lines: the first eight lanes, and the rest.
    low: np.ndarray
    high: np.ndarray
    walking: np.ndarray  # int64 queues of walkers
    forking: np.ndarray
    landed: np.ndarray


def flatten(ensemble: Ensemble, has_gaps: np.ndarray, ranked: bool = False) -> tuple[Forest, Slots]:
    """Return an ensemble's trees as flat arrays with integer thresholds, and the rules that encode
    the table's cells as integers (keys) to compare with those.

    `has_gaps` tells, for each of the table's columns, whether any cell is missing. With `ranked`,
    a key is always the cell's rank among the thresholds, also for a model that reads float32.
    """
    nodes = ensemble.nodes
    reading = ensemble.reading
    if not 0 < len(nodes.left) < MAX_NODES:
        raise Unsupported(f"it has no trees, or over {MAX_NODES:,} nodes")
    is_leaf = nodes.left < 0
    inner = np.flatnonzero(~is_leaf)
    leaves = np.flatnonzero(is_leaf)
    names = np.empty(len(is_leaf), np.int32)
    names[inner] = np.arange(0, 2 * len(inner), 2)
    names[leaves] = np.arange(1, 2 * len(leaves), 2)
    starts = np.cumsum(nodes.sizes) - nodes.sizes
    leaf_counts = np.diff(np.searchsorted(leaves, starts), append=len(leaves))
    offset = np.repeat(starts, nodes.sizes - leaf_counts)

    column = nodes.column[inner]
    kind = (nodes.missing_right[inner] & has_gaps[column]).astype(np.intp)
    kind[names[list(nodes.categories)] // 2] = CATEGORIES
    wanted = kind * len(has_gaps) + column
    in_use = np.bincount(wanted) > 0
    slot_kind, slot_column = np.divmod(np.flatnonzero(in_use), len(has_gaps))

    splits = np.empty((len(inner), 4), np.int32)
    splits[:, LEFT] = names[nodes.left[inner] + offset]
    splits[:, RIGHT] = names[nodes.right[inner] + offset]
    splits[:, SLOT] = (np.cumsum(in_use) - 1)[wanted]
    edges = [np.empty(0)] * len(slot_column)
    if reading.single and not ranked:
        splits[:, THRESHOLD] = _single_keys(nodes.threshold[inner])
    else:
        _rank_thresholds(splits, nodes.threshold[inner], edges)
    sides = _tabulate_categories(splits, nodes, names, edges)

    order = np.argsort(ensemble.channel, kind="stable")
    entry_value, first_entry, entry_channel = _entries(nodes.value[leaves])
    forest = Forest(
        splits=splits.ravel(),
        sides=sides if nodes.categories else None,
        first_categorical=int(np.count_nonzero(slot_kind != CATEGORIES)),
        roots=names[starts].astype(np.int64)[order],
        channel=np.asarray(ensemble.channel, np.int64)[order],
        entry_value=entry_value,
        first_entry=first_entry,
        entry_channel=entry_channel,
        intercept=np.array(ensemble.intercept, nodes.value.dtype),
        most_leaves=int(leaf_counts.max()),
    )
    slots = Slots(
        column=slot_column,
        kind=slot_kind,
        edges=np.concatenate([np.empty(0), *edges]),
        first_edge=np.cumsum([0, *map(len, edges)]),
        missing_low=reading.missing[0],
        missing_high=reading.missing[1],
        lowest_category=reading.lowest_category,
    )
    return forest, slots


def _entries(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Return the leaves' `values`, (leaves, outputs), as the three arrays of a CSR matrix: the
    nonzero values, the offset of each leaf's first value, and the output of each value. With a
    single output, return all values and two Nones.
    """
    if not np.isfinite(values).all():
        raise Unsupported("it has leaves that are not finite")
    if values.shape[1] == 1:
        return values.ravel(), None, None
    leaf, channel = np.nonzero(values)
    first = np.append(0, np.cumsum(np.bincount(leaf, minlength=len(values))))
    return values[leaf, channel], first.astype(np.int32), channel.astype(np.int32)


def _single_keys(thresholds: np.ndarray) -> np.ndarray:
    """Round `thresholds` down to float32, and return their bits as int32s that sort as the floats
    do.
    """
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    bits = rounded.view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) - (rounded > thresholds)


def _members(slot_of: np.ndarray) -> list[np.ndarray]:
    """Group the positions of the integer array `slot_of` by value, and return one array of
    positions for each distinct value, in ascending order of value.
    """
    if not len(slot_of):
        return []
    order = np.argsort(slot_of, kind="stable")
    starts = np.flatnonzero(np.diff(slot_of[order])) + 1
    return np.split(order, starts)


def _rank_thresholds(splits: np.ndarray, thresholds: np.ndarray, edges: list[np.ndarray]) -> None:
    """Write into `splits`, which has a row for each split, the rank of each split's float threshold
    (`thresholds`) among the distinct ones on its column. Store each column's sorted distinct
    thresholds in `edges`.

    The tree code compares int32s, so a float64 cell is given as the number of thresholds that it
    exceeds.
    """
    for members in _members(splits[:, SLOT]):
        distinct, ranks = np.unique(thresholds[members], return_inverse=True)
        splits[members, THRESHOLD] = ranks
        edges[splits[members[0], SLOT]] = distinct


def _tabulate_categories(
    splits: np.ndarray, nodes: Nodes, names: np.ndarray, edges: list[np.ndarray]
) -> np.ndarray:
    """Return one uint8 array in which `array[split's threshold + encoded category]` is 1 if a
    categorical split sends that category right. Its first two entries, 0 and 1, serve numeric
    splits.

    Two arguments are changed to match: a categorical split's threshold in `splits` becomes its
    offset in the array, and `edges` receives each categorical column's sorted categories.
    `names[node] // 2` is the row of `splits` for a node of `nodes`.
    """
    positions = np.fromiter(nodes.categories, np.intp)
    tables = [np.array([0, 1], np.uint8)]
    size = 2
    for members in _members(splits[names[positions] // 2, SLOT]):
        chosen = [nodes.categories[position] for position in positions[members].tolist()]
        levels, level_of = np.unique(np.concatenate(chosen), return_inverse=True)
        shape = (len(chosen), FIRST_LEVEL + len(levels))
        if size + shape[0] * shape[1] > MAX_SIDES:
            raise Unsupported("it has too many categories")
        table = np.zeros(shape, np.uint8)
        split_of = np.repeat(np.arange(len(chosen)), [len(each) for each in chosen])
        table[split_of, FIRST_LEVEL + level_of] = 1
        table[:, MISSING_LEVEL] = nodes.missing_right[positions[members]]
        at = names[positions[members]] // 2
        splits[at, THRESHOLD] = size + shape[1] * np.arange(shape[0])
        edges[splits[at[0], SLOT]] = levels
        tables.append(table.ravel())
        size += table.size
    return np.concatenate(tables)
