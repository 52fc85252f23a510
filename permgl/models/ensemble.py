"""The library-neutral form of a tree ensemble, and helpers for the adapters that build one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from permgl.models.structures import Head, Structure


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of all of an ensemble's decision trees as flat arrays, one tree after another. A
    tree's first node is its root.
    """

    sizes: np.ndarray  # (trees,): how many nodes each has
    left: np.ndarray  # position within the tree; negative in a leaf
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # a number goes right if it is greater
    missing_right: np.ndarray  # bool
    value: np.ndarray  # (nodes, outputs), in the type that the model sums in; read in leaves only
    # For each split on categories, by its position among all nodes: the categories that go right.
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)

    def mirror(self, chosen: np.ndarray) -> "Nodes":
        """Return a copy of the trees in which each node marked in the boolean array `chosen`,
        (nodes,), has its two children swapped. Missing values still reach the same child.
        """
        return replace(
            self,
            left=np.where(chosen, self.right, self.left),
            right=np.where(chosen, self.left, self.right),
            missing_right=self.missing_right ^ chosen,
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """The rules by which a tree model turns a table's cells into the numbers that it splits on."""

    single: bool  # whether it first rounds them to float32
    # For each categorical column, by position: the model's number for each row's level.
    coded: Mapping[int, np.ndarray] = field(default_factory=dict)
    missing: tuple[float, float] = (np.nan, np.nan)  # a range of numbers that count as missing
    absent: float = 0.0  # what a sparse table's empty cells hold
    lowest_category: float = 0.0  # numbers from here up are truncated to a category


@dataclass(frozen=True, eq=False)
class Ensemble(Structure):
    """A tree model, such as a random forest or gradient boosting, in a library-neutral form.

    A row's raw score for each output or class (a *channel*) is (intercept + the values of the
    leaves that it reaches, added in the trees' order) / divisor.
    """

    nodes: Nodes
    reading: Reading
    intercept: np.ndarray  # (channels,), in the type that the model sums in
    head: Head
    channel: np.ndarray  # (trees,): the first channel that each tree adds its leaves to
    divisor: float = 1


def set_bits(words: np.ndarray) -> np.ndarray:
    """Return the positions of the bits that are set in an array of 32-bit words."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").nonzero()[0]


def category_codes(column: Any, levels: Any) -> np.ndarray:
    """Return the position of each value of `column` in the list `levels`, as float32, with NaN for
    a value that is missing or not listed.

    `column` is a pandas Series of category type.
    """
    import pandas as pd

    found = pd.Index(levels).get_indexer(column.cat.categories)
    codes = np.append(np.where(found < 0, np.nan, found), np.nan).astype(np.float32)
    return codes[column.cat.codes]
