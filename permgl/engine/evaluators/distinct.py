"""Finds the rows of some trials that a model has not seen yet."""

from dataclasses import dataclass

import numpy as np

from permgl.support.parallel.threads import evenly
from permgl.tables import Table

_SAMPLED_ROWS = 512
_WORTH_A_SORT = 0.3  # the repeats that a row is expected to meet over its trials


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of a row and a donor to predict, and where each trial's rows find their answer."""

    rows: np.ndarray
    donors: np.ndarray
    shape: tuple[int, int]
    places: np.ndarray | None = None  # in the baseline followed by the pairs; None: pairs in order

    def fill(self, baseline: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """(trials, rows, ...), from the unshuffled rows' answers and those to the pairs."""
        answers = answers[: len(self.rows)]
        if self.places is None:
            return answers.reshape(*self.shape, *answers.shape[1:])
        return np.concatenate([baseline, answers]).take(self.places, axis=0, mode="clip")


def new_pairs(codes: np.ndarray | None, donors: np.ndarray, first: int = 0) -> Pairs:
    """Return the distinct pairs of a row and a changed value among some trials.

    `codes` are the table's `value_codes` in the shuffled columns. `donors` is (trials, recipients),
    and `first` is the first recipient's position in the table.
    """
    trials, count = donors.shape
    own = np.arange(count, dtype=np.int32)
    levels = 0 if codes is None else int(codes.max()) + 1
    few = levels <= 4 * trials
    # Among many values, finding repeats takes a sort.
    if codes is None or not (few or _chance_of_equal(codes) * trials > _WORTH_A_SORT):
        return Pairs(np.tile(first + own, trials), donors.ravel(), (trials, count))
    # A pair's number is its value's code times the number of rows, plus its row.
    starts = codes * count
    unchanged = starts[first : first + count] + own
    pairs = starts.take(donors, mode="clip")
    pairs += own
    if few:
        seen = np.zeros(levels * count, bool)
        seen[pairs], seen[unchanged] = True, False
        distinct, place = np.flatnonzero(seen), np.empty(len(seen), np.int32)
        place[distinct], place[unchanged] = np.arange(count, count + len(distinct)), own
        places = place.take(pairs, mode="clip")
    else:
        changed, places = pairs != unchanged, np.tile(own, (trials, 1))
        distinct, inverse = np.unique(pairs[changed], return_inverse=True)
        places[changed] = count + inverse
    holder = np.empty(levels, np.int32)
    holder[codes] = np.arange(len(codes), dtype=np.int32)
    level = distinct // count
    rows = (first + distinct - level * count).astype(np.int32)
    return Pairs(rows, holder[level], (trials, count), places)


def new_share(table: Table, repeats: int) -> float:
    """About which share of the rows of all trials are new to the model."""
    sample = table.take(evenly(table.rows, _SAMPLED_ROWS))
    shape = min(repeats, 30), sample.rows
    donors = np.random.default_rng(0).integers(sample.rows, size=shape, dtype=np.int32)
    columns = evenly(len(table.names), 9).tolist()
    found = [new_pairs(sample.value_codes([column]), donors) for column in columns]
    return float(np.mean([len(each.rows) for each in found])) / donors.size


def _chance_of_equal(codes: np.ndarray) -> float:
    return float(np.square(np.bincount(codes) / len(codes)).sum())
