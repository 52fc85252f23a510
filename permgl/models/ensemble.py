"""A tree ensemble of any library, as its adapter describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from permgl.models.structures import Head, Structure


@dataclass(frozen=True, eq=False)
class Nodes:
    """Every tree's nodes, end to end. A tree's root is its first node."""

    sizes: np.ndarray  # (trees,)
    left: np.ndarray  # position within the tree; negative in a leaf
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # a number goes right if it is greater
    missing_right: np.ndarray  # bool
    value: np.ndarray  # float64 (nodes, width); read in leaves only
    # For each split on categories, by its position among all nodes: the categories that go right.
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)

    def mirror(self, chosen: np.ndarray) -> "Nodes":
        """Swap the two sides of the chosen splits."""
        return replace(
            self,
            left=np.where(chosen, self.right, self.left),
            right=np.where(chosen, self.left, self.right),
            missing_right=self.missing_right ^ chosen,
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """How the model reads a table's cells."""

    single: bool  # whether it first rounds them to float32
    coded: Mapping[int, np.ndarray] = field(default_factory=dict)  # columns it reads as codes
    missing: tuple[float, float] = (np.nan, np.nan)  # a range of numbers that count as missing
    absent: float = 0.0  # what a sparse table's empty cells hold
    lowest_category: float = 0.0  # numbers from here up are truncated to a category


@dataclass(frozen=True, eq=False)
class Ensemble(Structure):
    """A row's score in a channel is (intercept + its leaves, added in order) / divisor."""

    nodes: Nodes
    reading: Reading
    intercept: np.ndarray  # (channels,), of the type that the model adds in
    head: Head
    channel: np.ndarray  # (trees,): the first that each adds its leaves to
    divisor: float = 1


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a bitset of 32-bit words."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").nonzero()[0]


def category_codes(column: Any, levels: Any) -> np.ndarray:
    """A pandas categorical's positions among a model's `levels`; NaN for any other value."""
    import pandas as pd

    found = pd.Index(levels).get_indexer(column.cat.categories)
    codes = np.append(np.where(found < 0, np.nan, found), np.nan).astype(np.float32)
    return codes[column.cat.codes]
