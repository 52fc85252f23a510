"""Holds a plan of shuffles, and the model's predictions under it.

A swap gives each of some rows (the recipients) the values of some columns from another row (its
donor). Shuffling one feature is the commonest swap, but any set of columns with any donors is one.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from permgl.models import links
from permgl.models.responses import CLASS_INDEX, DECISION, PREDICT, PROBA, Responses

# The scale on which a model adds up its terms. For many classes, "logit" stands for a softmax.
# A "margin" is the decision score of a classifier that gives no probabilities.
Link = Literal["identity", "log", "logit", "margin"]


@dataclass(frozen=True, eq=False)
class Swaps:
    """A plan of shuffles: S sets of columns, each shuffled K times in m rows of a table. In repeat
    k of set s, row `recipients[i]` takes its values in `columns[s]` from row `donors[s, k, i]`.
    """

    columns: tuple[tuple[int, ...], ...]  # (S,): the columns that each swap takes from the donors
    recipients: np.ndarray  # (m,), ascending
    donors: np.ndarray  # int32 (S, K, m), or (1, K, m) if all swaps have the same donors

    @property
    def repeats(self) -> int:
        """Return the number of times that each set of columns is shuffled."""
        return int(self.donors.shape[1])

    @property
    def size(self) -> int:
        """Return the number of predictions that the plan needs: sets of columns times repeats times
        rows.
        """
        return len(self.columns) * self.repeats * len(self.recipients)

    def donors_of(self, swap: int) -> np.ndarray:
        """Return the table row from which each row takes its values in each repeat of the shuffle
        at position `swap`, as int32 (repeats, rows).
        """
        return self.donors[swap if len(self.donors) > 1 else 0]

    def take(self, some: np.ndarray) -> "Swaps":
        """Return the same shuffles for fewer rows. `some` are ascending positions among the rows
        that the plan changes.
        """
        return Swaps(self.columns, self.recipients[some], self.donors.take(some, axis=2))

    def only(self, swap: int) -> "Swaps":
        """Return a plan that holds only the shuffle at position `swap`."""
        return Swaps((self.columns[swap],), self.recipients, self.donors_of(swap)[None])

    def renumbered(self, positions: np.ndarray) -> "Swaps":
        """Return the same shuffles for a table whose rows have moved, so that row i is now at
        `positions[i]`.
        """
        return Swaps(self.columns, positions[self.recipients], positions[self.donors])


@dataclass(frozen=True, eq=False)
class Predictions:
    """The model's outputs for m rows, unshuffled and in K repeats of each of S shuffles.

    They are stored compactly: labels as their positions among the classes, and of two classes'
    probabilities only the second. The methods give them in the form that metrics read.
    """

    baseline: Responses  # each (m, ...)
    trials: Responses  # each (S, K, m, ...)
    classes: np.ndarray | None  # of a classifier with one output
    logistic: bool  # whether probabilities are left out, being the logistic function of the scores
    link: Link = "identity"

    @property
    def methods(self) -> frozenset[str]:
        """Return the names of the model's methods, such as `predict`, whose outputs are held."""
        methods = {PREDICT if key == CLASS_INDEX else key for key in self.trials}
        if self.logistic:
            methods.add(PROBA)
        return frozenset(methods)

    def before(self, methods: Collection[str] | None = None) -> Responses:
        """Return {model method: its output for the unshuffled rows}, each (1, rows, ...), for
        `methods` such as `predict`, or for all if None.
        """
        stored = {key: values[None] for key, values in self.baseline.items()}
        return self._expanded(stored, methods)

    def after(self, swap: int, methods: Collection[str] | None = None) -> Responses:
        """Return {model method: its output in every repeat of the shuffle at position `swap`}, each
        (repeats, rows, ...), for `methods` such as `predict`, or for all if None.
        """
        stored = {key: values[swap] for key, values in self.trials.items()}
        return self._expanded(stored, methods)

    def in_trial(
        self, trial: tuple[int, int] | None, some: np.ndarray | slice, methods: Collection[str]
    ) -> Responses:
        """Return {model method: its output}, each (1, rows, ...), for the stored rows at positions
        `some` in one shuffle. `trial` is (the shuffled feature's position, the repeat), or None for
        the unshuffled rows.
        """
        stored = {}
        for key in self._keys_for(methods):
            values = self.baseline[key] if trial is None else self.trials[key][trial]
            stored[key] = values[some][None]
        return self._expanded(stored, methods)

    def take(self, some: np.ndarray) -> "Predictions":
        """Return a copy with only the rows at positions `some` among those stored."""
        baseline = {key: values[some] for key, values in self.baseline.items()}
        trials = {key: values.take(some, axis=2) for key, values in self.trials.items()}
        return replace(self, baseline=baseline, trials=trials)

    def only(self, swap: int) -> "Predictions":
        """Return a copy with the unshuffled predictions and those of just the shuffle at position
        `swap`.
        """
        trials = {key: values[swap : swap + 1] for key, values in self.trials.items()}
        return replace(self, trials=trials)

    def _keys_for(self, methods: Collection[str]) -> list[str]:
        """Return the keys of the stored arrays from which the outputs of the model's `methods` can
        be rebuilt, such as the class positions for `predict`.
        """
        keys = set(methods)
        if PREDICT in keys:
            keys.add(CLASS_INDEX)
        if PROBA in keys and self.logistic:
            keys.add(DECISION)
        return [key for key in self.trials if key in keys]

    def _expanded(self, stored: Responses, methods: Collection[str] | None) -> Responses:
        """Rebuild {model method: its output} from the compact stored arrays, such as both classes'
        probabilities from one. `methods` of None means all.
        """
        if methods is None:
            methods = self.methods
        full = {key: stored[key] for key in self._keys_for(methods)}
        if PROBA in full and full[PROBA].ndim == 2:
            full[PROBA] = links.both_classes(full[PROBA])
        elif PROBA in methods and PROBA not in full and self.logistic:
            full[PROBA] = links.logistic(full[DECISION])
        if DECISION not in methods:
            full.pop(DECISION, None)
        return full
