"""The loops of the shortcut for symmetric trees. Importing this loads numba.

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
    """The splits and leaves of all trees. A tree's n-th split sets bit n of a row's leaf number."""

    first: np.ndarray  # (trees + 1,)
    column: np.ndarray  # (splits,)
    border: np.ndarray  # uint16 (splits,): a greater bin sets the bit
    first_leaf: np.ndarray  # (trees,)
    leaves: np.ndarray  # float64 (channels, leaves)


class Steps(NamedTuple):
    """The splits sorted by column and border, with how a leaf number changes at each border."""

    first: np.ndarray  # (columns + 1,)
    border: np.ndarray  # (splits,)
    tree: np.ndarray
    kept: np.ndarray  # the bits of the tree's splits on other columns
    before: np.ndarray  # the bits of this column that are set just below the split
    after: np.ndarray  # and just above it


class Lookups(NamedTuple):
    """The hash tables that give the bin of each column that CatBoost derives from categories,
    given the bins of its source columns (its parts).

    Each part's bin gives a term, and the sum of a row's terms is its key. A table's size is a power
    of two. Its empty places hold the bin of unknown keys.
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
    """Return the place of a key in a hash table, or else the empty place where it belongs."""
    last = at(len(keys) - 1)
    place = (key * _MIXER >> at(32)) & last
    while (keys[place] != key) & (keys[place] != EMPTY):
        place = (place + at(1)) & last
    return place


@entry
def insert(keys: np.ndarray, bins: np.ndarray, new_keys: np.ndarray, new_bins: np.ndarray) -> None:
    """Put keys with their bins into one hash table, which must keep some places empty."""
    for index, key in enumerate(new_keys):
        if key != EMPTY:
            place = _place_of(keys, key)
            keys[place] = key
            bins[place] = new_bins[index]


@entry
def derive(lookups: Lookups, chosen: np.ndarray, bins: np.ndarray, key: np.ndarray) -> None:
    """Fill in the chosen derived columns, which are the last of `bins`, (columns, rows).

    `key`, uint64 (rows,), is scratch.
    """
    first_derived = len(bins) - (len(lookups.first_place) - 1)
    for lookup in chosen:
        key[:] = 0
        for part in range(lookups.first_part[lookup], lookups.first_part[lookup + 1]):
            terms = lookups.terms[lookups.first_term[part] :]
            cells = bins[lookups.column[part]]
            for row in range(len(key)):
                key[row] += terms[at(cells[row])]
        table = slice(lookups.first_place[lookup], lookups.first_place[lookup + 1])
        known_keys = lookups.keys[table]
        known_bins = lookups.bins[table]
        out = bins[first_derived + lookup]
        for row in range(len(key)):
            out[row] = known_bins[_place_of(known_keys, key[row])]


@entry
def add_leaves(
    splits: Splits, trees: np.ndarray, bins: np.ndarray, leaf: np.ndarray, sums: np.ndarray
) -> None:
    """Add the rows' leaves in some trees to `sums`, (channels, rows).

    `bins` is (columns, rows), and `leaf`, (BLOCK,), is scratch.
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
    bins: np.ndarray,
    columns: np.ndarray,
    given: np.ndarray,
    leaf: np.ndarray,
    curve: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, (channels, trials, rows), with the change in each row's sum of leaves in each
    shuffle.

    In trial t, the rows get the bins `given[t]` in `columns[t]`. `leaf`, (trees, BLOCK), and
    `curve`, (bins, BLOCK), are scratch.
    """
    for start in range(0, bins.shape[1], BLOCK):
        rows = slice(start, start + BLOCK)
        for tree in range(len(leaf)):
            _find_leaves(splits, tree, bins, start, leaf[tree])
        for channel in range(len(out)):
            for trial, column in enumerate(columns):
                own = bins[column, rows]
                new = given[trial, rows]
                moved = out[channel, trial, rows]
                if trial == 0 or column != columns[trial - 1]:
                    _fill_curve(splits, steps, channel, column, leaf, len(own), curve)
                for row in range(len(own)):
                    moved[row] = curve[at(new[row]), row] - curve[at(own[row]), row]


@step
def _find_leaves(splits: Splits, tree: int, bins: np.ndarray, start: int, leaf: np.ndarray) -> None:
    """Fill `leaf` with the number of the leaf in one tree, for the block of rows from `start`."""
    leaf[:] = 0
    for level in range(splits.first[tree + 1] - splits.first[tree]):
        split = splits.first[tree] + level
        bit = np.uint16(1 << level)
        cells = bins[splits.column[split], start : start + BLOCK]
        border = splits.border[split]
        for row in range(len(cells)):
            leaf[row] |= bit if cells[row] > border else np.uint16(0)


@step
def _fill_curve(
    splits: Splits,
    steps: Steps,
    channel: int,
    column: int,
    leaf: np.ndarray,
    rows: int,
    curve: np.ndarray,
) -> None:
    """Set `curve[b, row]` to the row's sum of leaves if its value in `column` were in bin b,
    minus that sum for bin 0.
    """
    curve[0] = 0
    reached = 0
    for index in range(steps.first[column], steps.first[column + 1]):
        # Every border has a split, so the bins follow without gaps.
        below = curve[reached]
        reached = steps.border[index] + 1
        sums = curve[reached]
        tree = steps.tree[index]
        own = leaf[tree]
        kept = at(steps.kept[index])
        first = splits.first_leaf[tree]
        before = splits.leaves[channel, first + steps.before[index] :]
        after = splits.leaves[channel, first + steps.after[index] :]
        for row in range(rows):
            others = at(own[row]) & kept
            sums[row] = below[row] + (after[others] - before[others])
