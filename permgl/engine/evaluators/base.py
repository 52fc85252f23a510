"""The base class of evaluators, which compute predictions for shuffled columns, and its inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from permgl.models.ensemble import Ensemble
from permgl.models.responses import CLASS_INDEX, PREDICT, Responses
from permgl.support.parallel.workers import Workers
from permgl.tables import Table

# The least work that repays reading a model's trees and loading the kernel.
FEWEST_TREE_WALKS = 1_000_000
FEWEST_PREDICTIONS = 5_000

_COMPILED_VALUES = 10_000_000  # predictions from which the compiled loops repay loading numba
_STALLING_ROWS = 1 << 21  # on more rows, numpy would hold the GIL so long that a window stutters


@dataclass(frozen=True, eq=False)
class Swap:
    """Several shuffles (trials) of some columns: in shuffle k, row i takes its values in `columns`
    from row `donors[k, i]`.

    i counts the rows being predicted, which under cross-validation are one fold's. The entries of
    `donors` are positions in the whole table.
    """

    columns: tuple[int, ...]
    donors: np.ndarray  # int32 (trials, rows); often the same object for every feature

    @classmethod
    def none(cls, rows: slice) -> "Swap":
        """Return a `Swap` of a single shuffle that leaves the given rows unchanged."""
        return cls((), np.arange(rows.start, rows.stop, dtype=np.int32)[None])

    def part(self, trials: slice) -> "Swap":
        """Return a `Swap` of the same columns that holds only the shuffles in the slice
        `trials`.
        """
        return Swap(self.columns, self.donors[trials])


@dataclass(frozen=True, eq=False)
class Job:
    """The settings of one permutation-importance run, such as its numbers of rows, features and
    repeats, the model's methods to call and the threads to use. They decide how the predictions are
    computed.
    """

    methods: tuple[str, ...]  # all the model's methods whose responses may be asked for
    rows: int
    features: int
    repeats: int
    workers: Workers = field(default_factory=Workers)
    trees: int = 0  # about how many the model has
    declined: list[str] = field(default_factory=list)  # why shortcuts were not taken
    fold: slice | None = None  # under cross-validation, the rows that this model answers for
    # If given, models whose trees were read, by their `id`, for the next job on the same columns.
    read_trees: dict[int, tuple[object, Ensemble]] | None = None

    def recipients(self, table: Table) -> slice:
        """Return the slice of rows to predict: the fold's, or else all. Shuffled values may come
        from any row.
        """
        if self.fold is None:
            return slice(0, table.rows)
        return self.fold

    @property
    def predictions(self) -> int:
        """Return how many rows the run predicts in all: rows times features times repeats."""
        return self.rows * self.features * self.repeats

    @property
    def compiled(self) -> bool:
        """Whether the run is large enough to use the numba versions of the inner loops, which give
        the same scores as the numpy ones but take time to load.
        """
        is_large = self.predictions >= _COMPILED_VALUES or self.rows > _STALLING_ROWS
        return is_large or self.repays(self.trees)

    def repays(self, trees: int) -> bool:
        """Tell whether the run makes enough predictions for it to be worth copying a model of
        `trees` decision trees into arrays for the numba code, rather than just calling the model.
        """
        walks = self.predictions * trees
        return self.predictions >= FEWEST_PREDICTIONS and walks >= FEWEST_TREE_WALKS


class Evaluator:
    """The base class of objects that compute a model's predictions for one table with some of
    its columns shuffled.
    """

    name: str
    baseline: Responses  # one trial: the unshuffled table, rounded as trials are
    reentrant = False  # whether `respond` starts no workers, and may run on several threads at once
    width = 1  # values for each row and trial that it needs room for, if more than it hands over
    keeps_ties = False  # whether it promises that scores tie exactly where the model's do

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        """Yield, for each of `swaps` (the shuffles of one feature) in order, {method: the model's
        output for the shuffled rows, (shuffles, rows, ...)} for `methods` such as "predict_proba".
        """
        raise NotImplementedError

    def check(self) -> None:
        """Raise `Inexact` if the model itself disagrees with a prediction that was computed
        here. Call it after the last shuffle.
        """

    def unchanged(self, trials: int, methods: Sequence[str]) -> Responses:
        """Return {method: its predictions for the unshuffled rows, repeated to (trials, rows, ...)}
        for each of `methods`. This is the answer for shuffles that change nothing.
        """
        known = only(self.baseline, methods)
        return {key: values.repeat(trials, 0) for key, values in known.items()}


class Inexact(Exception):
    """Raised when predictions computed without calling the model, such as from its trees, turn out
    to differ from the model's own. The run then starts again and calls the model.
    """


def width_of(responses: Responses, methods: Sequence[str]) -> int:
    """Return the most values that any of `methods` gives for one row, such as the number of classes
    for "predict_proba". `responses` is {method: array (shuffles, rows, ...)}.
    """
    return int(max(values[0, :1].size for values in only(responses, methods).values()))


def only(responses: Responses, methods: Sequence[str]) -> Responses:
    """Return the entries of `responses`, {method name: predictions}, for `methods` only. With
    "predict" comes the entry that gives its labels as positions among the classes, if there is one.
    """
    keys = set(methods)
    if PREDICT in keys:
        keys.add(CLASS_INDEX)
    return {key: values for key, values in responses.items() if key in keys}
