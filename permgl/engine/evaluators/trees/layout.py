"""The flat arrays that the kernel reads, and how an ensemble becomes them.

Cells are turned into int32 *keys* that compare as the cells would. A column has one *slot* of keys
for each way in which splits read it: missing values going left, going right, or as categories.
That leaves the walk one integer comparison per split, whatever the library.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permgl.engine.evaluators.trees.leaves import leaf_fields
from permgl.models.ensemble import Ensemble, Nodes, Unsupported

LANES = 16  # trials that are walked together
QUAD = 4  # trials that are summed together
MAX_BLOCK, MAX_GROUPS, MAX_NODES = 1 << 8, 1 << 12, 1 << 26  # what a walker's 64 bits can name
MAX_SIDES = 1 << 27
MAX_CLASSES = 255  # a label is a byte, with one value kept for doubt

MISSING_LEFT, MISSING_RIGHT, CATEGORIES = range(3)  # the kinds of slot
MISSING_LEVEL, OTHER_LEVEL, FIRST_LEVEL = range(3)  # the keys of a slot of categories
LEFT, RIGHT, SLOT, THRESHOLD = range(4)  # the fields of a split
ANY_SPLIT, LEADS_TO_SHUFFLE = 1, 2  # marks; the second is for shuffled splits and those above them


class Slots(NamedTuple):
    """How cells become keys. Slots of categories come last."""

    source: np.ndarray  # int64 (slots,): position among the columns that the model uses
    kind: np.ndarray  # int64 (slots,)
    # Each slot's sorted thresholds or categories. Without any, a key is a float32's own bits.
    edges: np.ndarray  # float64
    first_edge: np.ndarray  # int64 (slots + 1,)
    missing_low: float
    missing_high: float
    lowest_category: float


class Forest(NamedTuple):
    """A node is named by twice its position among the splits, or among the leaves plus one."""

    splits: np.ndarray  # int32 (splits * 4,); one on categories has its place in `sides`
    sides: np.ndarray  # uint8: 1 where a key goes right. It opens with 0, 1 for comparisons
    first_categorical: int  # slot
    order: np.ndarray  # int64 (trees,): by channel, so that one channel's sums stay in the cache
    roots: np.ndarray  # int64 (trees,)
    channel: np.ndarray  # int64 (trees,)
    width: int  # channels that one leaf can add to
    unit: np.ndarray  # float64 (channels,): the sum that stands for a score of 1
    # With a width of 1, in fixed point:
    amounts: np.ndarray = np.empty(0, np.int64)  # (leaves,)
    intercept: np.ndarray = np.empty(0, np.int64)  # (channels,)
    cut: int = 0
    doubt: int = -1  # a class that leads by no more than this might not in the model's own sums
    # With more, in floating point, each leaf's entries that are not zero:
    first_entry: np.ndarray = np.empty(0, np.int64)  # (leaves + 1,)
    entry_channel: np.ndarray = np.empty(0, np.int64)
    entry_value: np.ndarray = np.empty(0)


class Plan(NamedTuple):
    """One pass over the rows. A *group* is some columns that are shuffled together."""

    group_of: np.ndarray  # int32 (slots,): -1 where not shuffled
    place_of: np.ndarray  # int32 (slots,): position in `moved`
    moved: np.ndarray  # int64: the slots that are shuffled
    first_trial: np.ndarray  # int64 (groups + 1,): each group's share of the outputs
    donor_list: np.ndarray  # int64 (trials,): each trial's row in the array of donors
    marks: np.ndarray  # uint8, by a node's name; none on a leaf
    most_trials: int  # of any group
    lanes: int  # trials walked together, a multiple of QUAD
    block: int  # rows walked together


class Rows(NamedTuple):
    """The rows that a thread works on."""

    first: int
    keys: np.ndarray  # int32 (rows, slots)
    sums: np.ndarray  # int64 (rows, channels): of the intercept and each row's own leaves
    donors: np.ndarray  # int32 (lists, rows)
    moved: np.ndarray  # int32 (the whole table's rows, moved slots): the keys that donors give


class Scratch(NamedTuple):
    """One thread's working arrays, for a block of rows."""

    offered: np.ndarray  # int32 (block, moved, lanes), flat and padded: the donors' keys
    staying: np.ndarray  # uint16 (block, groups), flat: trials still on the row's own path
    own_leaf: np.ndarray  # int64 (block,)
    changes: np.ndarray  # int64 (channels, block, groups, lanes)
    totals: np.ndarray  # the same memory as float64, for a forest that is summed in floating point
    walking: np.ndarray  # int64 queues of walkers
    forking: np.ndarray
    landed: np.ndarray


@dataclass(frozen=True, eq=False)
class Layout:
    columns: np.ndarray  # the table's columns that some split reads, sorted
    slots: Slots
    forest: Forest
    parents: np.ndarray  # int32, by a node's name: its parent's name, or its own in a root
    most_leaves: int  # of any one tree

    @classmethod
    def of(cls, ensemble: Ensemble, has_gaps: np.ndarray) -> "Layout":
        """`has_gaps` tells, for each of the table's columns, whether any cell is missing."""
        nodes, cells = ensemble.nodes, ensemble.cells
        if not 0 < len(nodes.left) < MAX_NODES:
            raise Unsupported("no trees, or too many nodes")
        if ensemble.cut is not None and len(ensemble.intercept) > MAX_CLASSES:
            raise Unsupported("too many classes")
        is_leaf = nodes.left < 0
        inner, leaves = np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)
        names = np.empty(len(is_leaf), np.int32)
        names[inner] = np.arange(0, 2 * len(inner), 2)
        names[leaves] = np.arange(1, 2 * len(leaves), 2)
        starts = np.cumsum(nodes.sizes) - nodes.sizes
        first_leaves = np.searchsorted(leaves, starts)
        offset = np.repeat(starts, np.diff(np.searchsorted(inner, starts), append=len(inner)))

        column = nodes.column[inner]
        kind = (nodes.missing_right[inner] & has_gaps[column]).astype(np.intp)
        kind[names[list(nodes.categories)] // 2] = CATEGORIES
        wanted = kind * len(has_gaps) + column
        in_use = np.bincount(wanted) > 0
        slot_kind, slot_column = np.divmod(np.flatnonzero(in_use), len(has_gaps))
        columns, source = np.unique(slot_column, return_inverse=True)

        splits = np.empty((len(inner), 4), np.int32)
        splits[:, LEFT] = names[nodes.left[inner] + offset]
        splits[:, RIGHT] = names[nodes.right[inner] + offset]
        splits[:, SLOT] = (np.cumsum(in_use) - 1)[wanted]
        edges = [np.empty(0)] * len(source)
        if cells.single:
            splits[:, THRESHOLD] = _single_keys(nodes.threshold[inner])
        else:
            _rank_thresholds(splits, nodes.threshold[inner], edges)
        sides = _tabulate_categories(splits, nodes, names, edges)

        slots = Slots(
            source,
            slot_kind,
            np.concatenate([np.empty(0), *edges]),
            np.cumsum([0, *map(len, edges)]),
            *cells.missing,
            cells.lowest_category,
        )
        forest = Forest(
            splits.ravel(),
            sides,
            int(np.count_nonzero(slot_kind != CATEGORIES)),
            np.argsort(ensemble.channel, kind="stable"),
            names[starts].astype(np.int64),
            ensemble.channel.astype(np.int64),
            nodes.value.shape[1],
            **leaf_fields(ensemble, nodes.value[leaves], first_leaves),
        )
        parents = np.arange(2 * len(leaves), dtype=np.int32)
        parents[splits[:, LEFT]] = parents[splits[:, RIGHT]] = names[inner]
        most_leaves = int(np.diff(first_leaves, append=len(leaves)).max())
        return cls(columns, slots, forest, parents, most_leaves)


def _single_keys(thresholds: np.ndarray) -> np.ndarray:
    """The keys of the largest float32 numbers that do not exceed the thresholds."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
    bits = rounded.view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) - (rounded > thresholds)


def _members(slot_of: np.ndarray) -> list[np.ndarray]:
    """The positions that hold each distinct slot."""
    order = np.argsort(slot_of, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(slot_of[order])) + 1) if len(order) else []


def _rank_thresholds(splits: np.ndarray, thresholds: np.ndarray, edges: list[np.ndarray]) -> None:
    """A float64 has no 32-bit key of its own, so its key is how many thresholds it exceeds."""
    for members in _members(splits[:, SLOT]):
        distinct, splits[members, THRESHOLD] = np.unique(thresholds[members], return_inverse=True)
        edges[splits[members[0], SLOT]] = distinct


def _tabulate_categories(
    splits: np.ndarray, nodes: Nodes, names: np.ndarray, edges: list[np.ndarray]
) -> np.ndarray:
    """For each split on categories, a run of bytes that says where every key goes."""
    positions = np.fromiter(nodes.categories, np.intp)
    tables, size = [np.array([0, 1], np.uint8)], 2
    for members in _members(splits[names[positions] // 2, SLOT]):
        chosen = [nodes.categories[position] for position in positions[members].tolist()]
        levels, level_of = np.unique(np.concatenate(chosen), return_inverse=True)
        shape = len(chosen), FIRST_LEVEL + len(levels)
        if size + shape[0] * shape[1] > MAX_SIDES:
            raise Unsupported("too many categories")
        table = np.zeros(shape, np.uint8)
        table[np.repeat(np.arange(shape[0]), list(map(len, chosen))), FIRST_LEVEL + level_of] = 1
        table[:, MISSING_LEVEL] = nodes.missing_right[positions[members]]
        at = names[positions[members]] // 2
        splits[at, THRESHOLD] = size + shape[1] * np.arange(shape[0])
        edges[splits[at[0], SLOT]] = levels
        tables.append(table.ravel())
        size += table.size
    return np.concatenate(tables)
