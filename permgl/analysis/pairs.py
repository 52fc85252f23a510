"""Ranks the pairs of features that interact, by shuffling them apart and together.

A row takes a donor's values in feature i, in feature j, and in both. With f on the link scale,

    strength = E[(f - f_i - f_j + f_ij)²] / 4 / Var(f)

is the pair's total interaction index. The contrast is exactly 0 if the model adds the two features'
effects, however correlated they are. No pair can be stronger than either feature's interaction with
all the others together, so that is measured first, and only the features that lead are paired.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from permgl.analysis import scale
from permgl.analysis.importances import Columns
from permgl.study.live_model import LiveModel, draw_positions, part_of
from permgl.study.study import Study
from permgl.study.swaps import Predictions, Swaps
from permgl.support.parallel.threads import evenly, spans
from permgl.support.progress import Progress
from permgl.tables import Borrowed

LEAST_STRENGTH = 1e-4  # a weaker pair counts as additive, since rounding can give as much

_MOST_SCREENED = 48  # features whose interaction with all the others is measured
_MOST_PAIRED = 16
_ALWAYS_PAIRED = 8  # if they interact at all
_MINOR = 0.02  # of the largest interaction; a further feature with less is not paired
_MOST_REMEASURED = 8  # pairs that are measured again, on more rows
_SCREENING_ROWS = 512
_ROUGH_ROWS = 128
_FINAL_ROWS = 1024
_FEWEST_REPEATS = 8
_MOST_REPEATS = 32
_STORED_ROWS = 1024  # whose stored trials are read to choose the features to screen
_STORED_VALUES = 1 << 15  # that are read at a time
_VARIANCE_ROWS = 1 << 16
_MOST_LEADING = 3
_LEAST_LEADING = 0.01
_STAGE = "Finding pairs"


class Pair(NamedTuple):
    """Two interacting features, by index. `strength` is the share of the predictions' variance that
    is due to their interaction, and `low` and `high` end its 95% interval.
    """

    first: int
    second: int
    strength: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of features that were found to interact, strongest first, and how many pairs the
    search measured and skipped.
    """

    found: tuple[Pair, ...]
    scale: str  # on which the variance is measured, in words that follow "the"
    tried: int
    untried: int
    limit: float  # an estimate of the greatest strength that an untried pair can have

    @property
    def leading(self) -> tuple[Pair, ...]:
        """The pairs to show in a report: at most the three strongest, each with at least 1% of the
        predictions' variance.
        """
        return tuple(pair for pair in self.found[:_MOST_LEADING] if pair.strength >= _LEAST_LEADING)

    @property
    def note(self) -> str:
        """A sentence for the user on how many pairs of features were not tested for interaction and
        how strong they could be, or "" if all were tested.
        """
        if not self.untried:
            return ""
        if not self.tried and self.limit < LEAST_STRENGTH:
            return "No feature interacts with the others, so no pair needed a test."
        count = f"{self.untried:,} of the {self.tried + self.untried:,} pairs"
        if self.limit < LEAST_STRENGTH:
            return f"{count} needed no test, as each has a feature that interacts with no other."
        return (
            f"{count} were not tried. Going by their features, none has a strength of over about "
            f"{100 * min(self.limit, 0.99):.2g}%."
        )

    def partner(self, feature: int) -> int | None:
        """Return the index of the feature that interacts most with the one at index `feature`, or
        None if that is in no pair.
        """
        for pair in self.found:
            if feature in (pair.first, pair.second):
                return pair.second if pair.first == feature else pair.first
        return None

    def partner_share(self, feature: int) -> float:
        """Return the share of a feature's summed interaction strength that is in its strongest
        pair, or 0 if it has none.
        """
        strengths = [pair.strength for pair in self.found if feature in (pair.first, pair.second)]
        return strengths[0] / sum(strengths) if strengths else 0.0

    def columns(self, features: Sequence[str]) -> Columns:
        """Return {column name: array} with a row for each interacting pair: its two names, looked
        up in `features`, its strength, and the ends of the 95% interval.
        """
        return {
            "first": np.array([features[pair.first] for pair in self.found], object),
            "second": np.array([features[pair.second] for pair in self.found], object),
            "strength": np.array([pair.strength for pair in self.found]),
            "low": np.array([pair.low for pair in self.found]),
            "high": np.array([pair.high for pair in self.found]),
        }


def pairs_of(study: Study, model: LiveModel, progress: Progress) -> Pairs:
    """Find the pairs of the run's features that interact most, by calling `model` on samples of the
    rows with features shuffled apart and together.
    """
    count = len(study.features)
    possible = count * (count - 1) // 2
    name = scale.link_scale_name(study)
    search = _Interactions(study, model)
    if count < 2 or not search.variance > 0:
        return Pairs((), name, 0, possible, 0.0)

    bounds = search.total_effects()
    screened = np.argsort(-bounds, kind="stable")[:_MOST_SCREENED]
    bounds[screened] = search.interactions(screened, part_of(progress, _STAGE, 0.0, 0.2))
    ranked = screened[np.argsort(-bounds[screened], kind="stable")][:_MOST_PAIRED]
    needed = np.full(len(ranked), LEAST_STRENGTH)
    needed[_ALWAYS_PAIRED:] = max(LEAST_STRENGTH, _MINOR * bounds[ranked[0]])
    paired = ranked[bounds[ranked] >= needed].tolist()
    limit = float(np.delete(bounds, paired).max(initial=0))

    candidates = list(combinations(sorted(paired), 2))
    tried = len(candidates)
    weaker: list[Pair] = []
    if tried > _MOST_REMEASURED:
        rough = search.measure(candidates, _ROUGH_ROWS, part_of(progress, _STAGE, 0.2, 0.6))
        rough.sort(key=lambda pair: -pair.strength)
        candidates = [(pair.first, pair.second) for pair in rough[:_MOST_REMEASURED]]
        weaker = rough[_MOST_REMEASURED:]
    found = search.measure(candidates, _FINAL_ROWS, part_of(progress, _STAGE, 0.6, 1.0)) + weaker
    found = [pair for pair in found if pair.strength >= LEAST_STRENGTH]
    found.sort(key=lambda pair: -pair.strength)
    return Pairs(tuple(found), name, tried, possible - tried, limit)


def _in_rounds(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Reorder pairs of feature indices into a few consecutive rounds, within each of which no
    feature occurs twice: (0, 1), (2, 3), then (0, 2), (1, 3).

    The shortcut for tree models predicts all of a round's shuffles in one pass over the rows.
    """
    ordered = []
    waiting = pairs
    while waiting:
        counts = Counter(feature for pair in waiting for feature in pair)
        busy: set[int] = set()
        later = []
        # The features with the most pairs left decide the number of rounds, so they go first.
        for pair in sorted(waiting, key=lambda pair: -counts[pair[0]] - counts[pair[1]]):
            if busy.isdisjoint(pair):
                busy.update(pair)
                ordered.append(pair)
            else:
                later.append(pair)
        waiting = later
    return ordered


class _Interactions:
    """Measures how strongly features interact, as shares of the predictions' variance, by comparing
    the effect of shuffling them together with that of shuffling each alone.
    """

    def __init__(self, study: Study, model: LiveModel) -> None:
        self._study = study
        self._model = model
        self._methods = scale.link_methods(study)
        self._rng = np.random.default_rng([study.seed, 4])

        most = _VARIANCE_ROWS // max(1, len(scale.outputs_of(study)) // 8)
        some = evenly(len(study.recipients), most)
        values = scale.on_link(study, study.predictions.in_trial(None, some, self._methods))[:, 0]
        weight = None if study.truth.weight is None else study.truth.weight[some]
        centred = values - np.average(values, axis=1, weights=weight, keepdims=True)
        squares = np.square(centred).sum(axis=0)
        self.variance = float(np.average(squares, weights=weight))
        # The square of the variance's relative error, which every strength inherits.
        self._variance_noise = float(squares.var() / len(squares) / (self.variance**2 or 1))

    def total_effects(self) -> np.ndarray:
        """Return for each feature the share of the predictions' variance that involves it, alone or
        in interactions, estimated from the run's stored shuffles.
        """
        study = self._study
        if len(study.features) <= _MOST_SCREENED:
            return np.full(len(study.features), np.inf)  # all are screened
        some = evenly(len(study.recipients), _STORED_ROWS)
        before = scale.on_link(study, study.predictions.in_trial(None, some, self._methods))
        shares = np.empty(len(study.features))
        for features in spans(len(shares), _STORED_VALUES // before.size):
            # The first trials of these features, arranged as the trials of a single swap.
            trials = {}
            for key, values in study.predictions.trials.items():
                trials[key] = values[None, features, 0].take(some, axis=2)
            responses = replace(study.predictions, trials=trials).after(0, self._methods)
            changes = scale.on_link(study, responses) - before
            shares[features] = np.square(changes).sum(axis=0).mean(axis=1) / 2 / self.variance
        return shares

    def interactions(self, features: np.ndarray, progress: Progress) -> np.ndarray:
        """Return for each of the feature indices `features` the strength of its interaction with
        all other features together, as a share of the predictions' variance.

        Two rows exchange their values of the feature. If it is additive, one row's prediction gains
        just what the other's loses. Both are put to the first row's model, with its offset.
        """
        recipients, donors = self._draw(_SCREENING_ROWS, 1)
        couples = np.column_stack([recipients, donors[0]])
        every_column = tuple(range(len(self._model.rows.table.names)))
        columns = tuple(self._study.swaps.columns[feature] for feature in features)
        swaps = Swaps(columns, recipients.repeat(2), couples[:, ::-1].reshape(1, 1, -1))
        borrowed = [Borrowed(every_column, couples.ravel())]
        predictions = self._model.predict(swaps, self._methods, progress, borrowed)
        before = self._values(predictions, None)
        strengths = np.empty(len(features))
        for swap in range(len(features)):
            changes = self._values(predictions, swap) - before
            strengths[swap] = self._shares(changes[..., ::2] + changes[..., 1::2]).mean()
        return strengths

    def measure(self, pairs: list[tuple[int, int]], rows: int, progress: Progress) -> list[Pair]:
        """Return the interaction strength and 95% interval of each of the `pairs` of feature
        indices, in no fixed order, from shuffling its features apart and together on about `rows`
        rows.
        """
        if not pairs:
            return []
        pairs = _in_rounds(pairs)
        repeats = rows * _FEWEST_REPEATS // min(rows, self._model.rows.table.rows)
        recipients, donors = self._draw(rows, min(repeats, _MOST_REPEATS))
        own = self._study.swaps.columns
        singles = np.unique(pairs).tolist()
        columns = [own[feature] for feature in singles]
        columns += [tuple(sorted({*own[first], *own[second]})) for first, second in pairs]
        swaps = Swaps(tuple(columns), recipients, donors[None])
        predictions = self._model.predict(swaps, self._methods, progress)

        before = self._values(predictions, None)
        clusters = self._clusters(recipients, donors)
        alone = {feature: self._values(predictions, swap) for swap, feature in enumerate(singles)}
        measured = []
        for swap, (first, second) in enumerate(pairs, len(singles)):
            contrasts = before - alone[first] - alone[second] + self._values(predictions, swap)
            measured.append(Pair(first, second, *self._estimate(self._shares(contrasts), clusters)))
        return measured

    def _draw(self, most: int, repeats: int) -> tuple[np.ndarray, np.ndarray]:
        """Return random positions of m ≤ `most` rows whose values will be replaced, (m,), and of
        the rows that supply the new values in each shuffle, (repeats, m).
        """
        rows = self._model.rows
        count = min(most, rows.table.rows)
        recipients = draw_positions(rows, count, self._rng)
        donors = self._rng.permutation(draw_positions(rows, repeats * count, self._rng))
        return recipients, donors.reshape(repeats, count)

    def _values(self, predictions: Predictions, swap: int | None) -> np.ndarray:
        """Pick from `predictions` those made after shuffling the feature or pair with index `swap`,
        or with None the unshuffled ones. Return them as (outputs, shuffles, rows), on the model's
        additive scale, such as log odds.

        They are NaN where a probability is too near 0 or 1 to give its log odds.
        """
        responses = predictions.before() if swap is None else predictions.after(swap)
        values = scale.on_link(self._study, responses)
        return np.where(scale.is_saturated(self._study, values), np.nan, values)

    def _shares(self, contrasts: np.ndarray) -> np.ndarray:
        """Return each row's interaction strength in each shuffle, (shuffles, rows): the squares of
        `contrasts`, summed over the outputs and divided by four times the predictions' variance.

        `contrasts`, (outputs, shuffles, rows), is the change in prediction from shuffling two
        features together, minus the changes from shuffling each alone.
        """
        return np.nansum(np.square(contrasts), axis=0) / 4 / self.variance

    def _clusters(self, recipients: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Return cluster numbers for a cluster-robust variance, (2, shuffles * rows): for each
        shuffled prediction, that of the changed row and that of the row that gave the value.

        `recipients`, (rows,), and `donors`, (shuffles, rows), are those rows' positions. Dependent
        rows, such as one customer's, share a number.
        """
        rows = np.array([np.broadcast_to(recipients, donors.shape), donors])
        units = self._model.rows.units
        codes = np.unique(rows if units is None else units[rows], return_inverse=True)[1]
        return codes.reshape(2, -1)

    def _estimate(self, shares: np.ndarray, clusters: np.ndarray) -> tuple[float, float, float]:
        """Return (strength, low, high): the mean of `shares`, each row's interaction strength in
        each shuffle, (shuffles, rows), and its 95% interval.

        Each entry involves two rows, one that got a shuffled value and one that gave it.
        `clusters`, (2, shares.size), holds their cluster numbers, so that entries with a cluster in
        common count as dependent.
        """
        strength = float(shares.mean())
        if not strength > 0:
            return 0.0, 0.0, 0.0
        influence = (shares.ravel() / strength - 1) / shares.size
        sums = np.bincount(clusters.ravel(), np.tile(influence, 2))
        own = np.square(influence).sum()  # each trial is in two of the sums, but counts once
        noise = max(np.square(sums).sum() - own, own) + self._variance_noise
        factor = float(np.exp(1.96 * np.sqrt(noise)))
        return strength, strength / factor, strength * factor
