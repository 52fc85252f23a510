"""The numba loops that predict shuffled rows for CatBoost's symmetric trees, in which all the
splits of one level are the same. Importing this loads numba.

A cell is given as its *bin*: how many of its column's borders it exceeds. The inner loops run along
a block of rows, and the leaves lie on a grid where their sums and differences are exact.
"""

from typing import NamedTuple

import numpy as np

from permgl.support.kernels.compiling import at, entry, inline, step

BLOCK = 256  # rows
EMPTY = np.uint64(2**64 - 1)  # the key of an empty place in a hash table
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # spreads keys over a hash table


class Splits(NamedTuple):
    """The splits and leaves of all of a CatBoost model's symmetric trees, as flat arrays. A tree's
    n-th split sets bit n of the number of a row's leaf.
    """

    first: np.ndarray  # (trees + 1,)
    column: np.ndarray  # (splits,)
    border: np.ndarray  # uint16 (splits,): a greater bin sets the bit
    bit: np.ndarray  # uint16 (splits,); one made by a shift would be vectorised as 64 bits
    first_leaf: np.ndarray  # (trees,)
    leaves: np.ndarray  # float64 (channels, leaves)


class Steps(NamedTuple):
    """A list of the thresholds at which a row may move to another leaf of a CatBoost tree as one
    column's value rises, sorted by column and threshold. Each entry (step) names the split that
    flips there, which tests the column itself or a category statistic computed from it.
    """

    first: np.ndarray  # (columns + 1,)
    borders: np.ndarray  # (columns,): how many each has
    border: np.ndarray  # (steps,): the step lies between this bin and the next
    tree: np.ndarray
    split: np.ndarray
    lookup: np.ndarray  # that derives the split's column; -1 for none, or if the last step's does
    is_first: np.ndarray  # whether it is the column's first step for a split on a derived column
    kept: np.ndarray  # the bits of the leaf number that the tree's splits on other columns set
    before: np.ndarray  # the bits that its splits on this column set just below the step
    after: np.ndarray  # and just above it


class Scratch(NamedTuple):
    """The working arrays in which one thread computes, for a block of rows, CatBoost's sum of
    leaves at every value of one column.
    """

    leaf: np.ndarray  # uint16 (trees, BLOCK): each row's leaf number
    previous: np.ndarray  # uint16 (BLOCK,): the same in one tree, before a step
    own: np.ndarray  # uint16 (BLOCK,): each row's own bin in the column
    key: np.ndarray  # uint64 (BLOCK,)
    curve: np.ndarray  # float64 (bins, BLOCK)


class Lookups(NamedTuple):
    """The hash tables from which a row's category statistics and one-hot tests are looked up, one
    table for each such column that CatBoost derives. All values are bins: ranks among a column's
    thresholds.

    Each source column (part) has a uint64 term for each of its bins, and a row's hash key is the
    sum of its terms. A table's size is a power of two, and its empty places hold the result for an
    unknown key.
    """

    first_part: np.ndarray  # (lookups + 1,)
    column: np.ndarray  # (parts,)
    first_term: np.ndarray  # (parts + 1,)
    terms: np.ndarray  # uint64, for each bin of each part
    first_place: np.ndarray  # (lookups + 1,)
    keys: np.ndarray  # uint64: the tables, end to end
    bins: np.ndarray  # uint16: the same


@inline
def _place_of(keys: np.ndarray, key: int) -> int:
    """Return the position of `key` in the open-addressing hash table `keys`, or else the empty
    position where it belongs.
    """
    last = at(len(keys) - 1)
    place = (key * _MIXER >> at(32)) & last
    while (keys[place] != key) & (keys[place] != EMPTY):
        place = (place + at(1)) & last
    return place


@entry
def insert(keys: np.ndarray, bins: np.ndarray, new_keys: np.ndarray, new_bins: np.ndarray) -> None:
    """Put `new_keys` with their values `new_bins` into the open-addressing hash table whose keys
    and values are `keys` and `bins`. It must keep some places empty.
    """
    for index in range(len(new_keys)):
        place = _place_of(keys, new_keys[index])
        keys[place] = new_keys[index]
        bins[place] = new_bins[index]


@entry
def derive(lookups: Lookups, chosen: np.ndarray, bins: np.ndarray, key: np.ndarray) -> None:
    """Fill in the columns that CatBoost derives from categories by the hash tables numbered
    `chosen`. They are among the last of `bins`, the rows' binned values as (columns, rows).
    `key`, uint64 (BLOCK,), is working space.
    """
    for start in range(0, bins.shape[1], BLOCK):
        for lookup in chosen:
            _derive_block(lookups, lookup, bins, start, key)


@entry
def add_leaves(
    splits: Splits, trees: np.ndarray, bins: np.ndarray, leaf: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums`, (outputs, rows), the value of each row's leaf in the trees numbered `trees`.

    `bins` holds the rows' binned values, (columns, rows), and `leaf`, (BLOCK,), is working space.
    """
    for start in range(0, bins.shape[1], BLOCK):
        for tree in trees:
            _find_leaves(splits, tree, bins, start, leaf)
            for channel in range(len(sums)):
                values = splits.leaves[channel, splits.first_leaf[tree] :]
                out = sums[channel, start : start + BLOCK]
                for row in range(len(out)):
                    out[row] += values[at(leaf[row])]


@entry
def changes(
    splits: Splits,
    steps: Steps,
    lookups: Lookups,
    bins: np.ndarray,
    columns: np.ndarray,
    given: np.ndarray,
    scratch: Scratch,
    out: np.ndarray,
) -> None:
    """Fill `out`, (outputs, shuffles, rows), with the change in each row's sum of leaves when, in
    shuffle t, the rows get the binned values `given[t]` in the column `columns[t]`.

    `bins`, (columns, rows), holds their own binned values. It is changed and then restored.
    """
    curve = scratch.curve
    for start in range(0, bins.shape[1], BLOCK):
        rows = slice(start, start + BLOCK)
        for tree in range(len(scratch.leaf)):
            _find_leaves(splits, tree, bins, start, scratch.leaf[tree])
        for channel in range(len(out)):
            for trial, column in enumerate(columns):
                own = bins[column, rows]
                new = given[trial, rows]
                moved = out[channel, trial, rows]
                if trial == 0 or column != columns[trial - 1]:
                    _fill_curve(splits, steps, lookups, channel, column, bins, start, scratch)
                for row in range(len(own)):
                    moved[row] = curve[at(new[row]), row] - curve[at(own[row]), row]


@step
def _derive_block(
    lookups: Lookups, lookup: int, bins: np.ndarray, start: int, key: np.ndarray
) -> None:
    """Fill in the column of `bins`, (columns, rows), that hash table number `lookup` derives from
    other columns, for the block of rows from `start`. `key` is working space.
    """
    first_derived = len(bins) - (len(lookups.first_place) - 1)
    out = bins[first_derived + lookup, start : start + BLOCK]
    _fill(key, 0)
    for part in range(lookups.first_part[lookup], lookups.first_part[lookup + 1]):
        terms = lookups.terms[lookups.first_term[part] :]
        cells = bins[lookups.column[part], start:]
        for row in range(len(out)):
            key[row] += terms[at(cells[row])]
    table = slice(lookups.first_place[lookup], lookups.first_place[lookup + 1])
    known_keys = lookups.keys[table]
    known_bins = lookups.bins[table]
    for row in range(len(out)):
        out[row] = known_bins[_place_of(known_keys, key[row])]


@step
def _find_leaves(splits: Splits, tree: int, bins: np.ndarray, start: int, leaf: np.ndarray) -> None:
    """Fill `leaf` with the number of the leaf that each row reaches in `tree`, for the block of
    rows from `start` in `bins`, their binned values as (columns, rows).
    """
    _fill(leaf, 0)
    for split in range(splits.first[tree], splits.first[tree + 1]):
        _set_bit(splits, split, bins, start, leaf)


@inline
def _set_bit(splits: Splits, split: int, bins: np.ndarray, start: int, leaf: np.ndarray) -> None:
    """Set the bit of each row's leaf number, in `leaf`, that the split numbered `split` decides: to
    1 if the row goes right and else to 0. The rows are the block from `start` in `bins`, their
    binned values as (columns, rows).
    """
    bit = splits.bit[split]
    others = np.uint16(~bit)
    cells = bins[splits.column[split], start : start + BLOCK]
    border = splits.border[split]
    for row in range(len(cells)):
        leaf[row] = leaf[row] & others | (bit if cells[row] > border else np.uint16(0))


@inline
def _fill(target: np.ndarray, value: int) -> None:
    for index in range(len(target)):
        target[index] = value


@inline
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@step
def _fill_curve(
    splits: Splits,
    steps: Steps,
    lookups: Lookups,
    channel: int,
    column: int,
    bins: np.ndarray,
    start: int,
    scratch: Scratch,
) -> None:
    """Set `scratch.curve[b, row]` to the row's sum of leaves for the output `channel` if its value
    in `column` were in bin b, minus that sum for bin 0. This is for the block of rows from `start`.
    """
    curve = scratch.curve
    cells = bins[column, start : start + BLOCK]
    rows = len(cells)
    index = steps.first[column]
    end = steps.first[column + 1]
    _copy(cells, scratch.own, rows)
    _fill(cells, 0)
    _update_derived_splits(splits, steps, lookups, column, bins, start, scratch)
    _fill(curve[0], 0)
    for border in range(steps.borders[column]):
        sums = curve[border + 1]
        _copy(curve[border], sums, rows)
        _fill(cells, border + 1)
        while index < end and steps.border[index] == border:
            tree = steps.tree[index]
            was = now = scratch.leaf[tree]
            if splits.column[steps.split[index]] != column:
                was = scratch.previous
                _copy(now, was, rows)
                _update_derived_split(splits, steps, lookups, index, bins, start, scratch)
            kept = at(steps.kept[index])
            before = splits.leaves[channel, splits.first_leaf[tree] + steps.before[index] :]
            after = splits.leaves[channel, splits.first_leaf[tree] + steps.after[index] :]
            for row in range(rows):
                sums[row] += after[at(now[row]) & kept] - before[at(was[row]) & kept]
            index += 1
    _copy(scratch.own, cells, rows)
    _update_derived_splits(splits, steps, lookups, column, bins, start, scratch)


@step
def _update_derived_splits(
    splits: Splits,
    steps: Steps,
    lookups: Lookups,
    column: int,
    bins: np.ndarray,
    start: int,
    scratch: Scratch,
) -> None:
    """After `column` of `bins` has changed for the block of rows from `start`, recompute all the
    columns that CatBoost derives from it, and their splits' bits in `scratch.leaf`.
    """
    for index in range(steps.first[column], steps.first[column + 1]):
        if steps.is_first[index]:
            _update_derived_split(splits, steps, lookups, index, bins, start, scratch)


@step
def _update_derived_split(
    splits: Splits,
    steps: Steps,
    lookups: Lookups,
    index: int,
    bins: np.ndarray,
    start: int,
    scratch: Scratch,
) -> None:
    """Evaluate again one split on a category statistic, `steps.split[index]`, for the block of rows
    from `start`, and update its bit in their leaf numbers, `scratch.leaf`.

    The statistic's entries in `bins`, the binned values as (columns, rows), are first looked up
    again, unless `steps.lookup[index]` is -1 because they are up to date.
    """
    if steps.lookup[index] >= 0:
        _derive_block(lookups, steps.lookup[index], bins, start, scratch.key)
    _set_bit(splits, steps.split[index], bins, start, scratch.leaf[steps.tree[index]])
