"""What the trial loop asks of an evaluator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from permgl.models.responses import CLASS_INDEX, PREDICT, Responses
from permgl.support.parallel.workers import Workers
from permgl.tables import Table

FEWEST_TREE_WALKS, FEWEST_PREDICTIONS = 1_000_000, 5_000
_COMPILED_VALUES, _STALLING_ROWS = 10_000_000, 1 << 21


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Some trials of one feature: in trial k, row i takes `columns` from row `donors[k, i]`.

    The rows are the job's recipients, and the donors are positions in the whole table.
    """

    columns: tuple[int, ...]
    donors: np.ndarray  # int32 (trials, rows); often the same object for every feature

    @classmethod
    def none(cls, rows: slice) -> "Shuffle":
        """Return one trial that changes nothing in a run of the table's rows."""
        return cls((), np.arange(rows.start, rows.stop, dtype=np.int32)[None])

    def part(self, trials: slice) -> "Shuffle":
        """Some of the trials."""
        return Shuffle(self.columns, self.donors[trials])


@dataclass(frozen=True, eq=False)
class Job:
    """All that the choice of an evaluator depends on, besides the model and the table."""

    methods: tuple[str, ...]  # all that may be asked for
    rows: int
    features: int
    repeats: int
    workers: Workers = field(default_factory=Workers)
    trees: int = 0  # of the model, about
    declined: list[str] = field(default_factory=list)  # why shortcuts were not taken
    fold: slice | None = None  # under cross-validation, the rows that this model answers for

    def recipients(self, table: Table) -> slice:
        """Return the run of rows that the model answers for. Any row may be a donor."""
        if self.fold is None:
            return slice(0, table.rows)
        return self.fold

    @property
    def predictions(self) -> int:
        return self.rows * self.features * self.repeats

    @property
    def compiled(self) -> bool:
        """Whether the compiled loops are worth loading numba. They give numpy's very bits."""
        # On very many rows, numpy would also hold the GIL so long that a window stutters.
        large = self.predictions >= _COMPILED_VALUES or self.rows > _STALLING_ROWS
        return large or self.repays(self.trees)

    def repays(self, trees: int) -> bool:
        """Whether so many trees are walked sooner by the kernel, once read, than by their model."""
        return (
            self.predictions >= FEWEST_PREDICTIONS and self.predictions * trees >= FEWEST_TREE_WALKS
        )


class Evaluator:
    """Gives a model's responses to shuffles of one table."""

    name: str
    baseline: Responses  # one trial: the unshuffled table, rounded as trials are
    reentrant = False  # whether `respond` starts no workers, and may run on several threads at once
    width = 1  # values for each row and trial that it needs room for, if more than it hands over
    keeps_ties = False  # whether it promises that scores tie exactly where the model's do

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        """Yield each shuffle's responses in order, for some of the job's methods."""
        raise NotImplementedError

    def check(self) -> None:
        """Once all trials are done, raise `Inexact` if the model disowns any response."""

    def unchanged(self, trials: int, methods: Sequence[str]) -> Responses:
        """The responses to some trials that change nothing which the model reads."""
        return {key: known.repeat(trials, 0) for key, known in only(self.baseline, methods).items()}


class Inexact(Exception):
    """A shortcut gave another answer than the model."""


def width_of(responses: Responses, methods: Sequence[str]) -> int:
    """The most values that one of the methods gives for a row in a trial."""
    return int(max(values[0, :1].size for values in only(responses, methods).values()))


def only(responses: Responses, methods: Sequence[str]) -> Responses:
    """The responses of some methods, whichever form a classifier's labels are in."""
    keys = {*methods, CLASS_INDEX} if PREDICT in methods else methods
    return {key: values for key, values in responses.items() if key in keys}
