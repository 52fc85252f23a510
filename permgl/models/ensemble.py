"""A tree ensemble of any library, as the readers describe it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

# From scores, float64 (trials, rows, channels), to what one of the model's methods returns.
Link = Callable[[np.ndarray], np.ndarray]


class Unsupported(Exception):
    """The model or the table has something for which the shortcut is not known to be exact."""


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
class Cells:
    """How the model reads a table's cells."""

    single: bool  # whether it first rounds them to float32
    coded: Mapping[int, np.ndarray] = field(default_factory=dict)  # columns it reads as codes
    missing: tuple[float, float] = (np.nan, np.nan)  # a range of numbers that count as missing
    absent: float = 0.0  # what a sparse table's empty cells hold
    lowest_category: float = 0.0  # numbers from here up are truncated to a category


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A row's score in a channel is (intercept + the sum of its leaves) / divisor."""

    nodes: Nodes
    cells: Cells
    intercept: np.ndarray  # (channels,)
    links: Mapping[str, Link]
    channel: np.ndarray  # (trees,): the first that each adds its leaves to
    divisor: int = 1
    # A classifier picks its largest channel or, with only one, the second class above this score.
    cut: float | None = None
    epsilon: float = float(np.finfo(np.float64).eps)  # of the numbers that the model adds in
    slack: float = 1.0  # in epsilons, the scores that its link may be unable to tell apart
    # Whether it is a plain mean of trees. Only then may leaves be wider than 1, and a classifier's
    # single channel must then add up without rounding.
    averages: bool = False


def class_name(model: object) -> str:
    """Such as "xgboost.Booster". A subclass, which may predict otherwise, has another name."""
    return f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"


def set_bits(words: np.ndarray) -> np.ndarray:
    """The members of a bitset of 32-bit words."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").nonzero()[0]


def identity(scores: np.ndarray) -> np.ndarray:
    """The scores themselves. A single channel has no axis of its own."""
    return scores[..., 0] if scores.shape[-1] == 1 else scores


def sigmoid(scores: np.ndarray) -> np.ndarray:
    shares = np.negative(identity(scores))
    with np.errstate(over="ignore"):
        np.exp(shares, out=shares)
    shares += 1
    return np.reciprocal(shares, out=shares)


def softmax(scores: np.ndarray) -> np.ndarray:
    # numpy is many times quicker along a long axis than along the short last one.
    shares = np.moveaxis(scores, -1, 0).copy()
    shares -= shares.max(axis=0)
    np.exp(shares, out=shares)
    shares /= sum(shares)
    return np.moveaxis(shares, 0, -1)


def exponential(scores: np.ndarray) -> np.ndarray:
    return np.exp(identity(scores))


def both_classes(second: np.ndarray) -> np.ndarray:
    """The two columns of probabilities, given those of the second class."""
    shares = np.empty((2, *second.shape), second.dtype)
    np.subtract(1, second, out=shares[0])
    shares[1] = second
    return np.moveaxis(shares, 0, -1)
