"""The record of a finished run, from which every result, picture and file is made.

A `Summary` says what was run, and stores the results that were computed from every row during the
run. A `Study` adds the rows, the shuffles and the predictions, from which other results are
computed later. JSON and pickles hold only a summary.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from permgl.data.problem import Example, Problem, Rows, take_values
from permgl.metrics.base import Truth
from permgl.metrics.identity import identity_of
from permgl.models.responses import Responses
from permgl.study.live_model import LiveModel
from permgl.study.query import Question
from permgl.study.sampling import Allowance, Design
from permgl.study.swaps import Predictions, Swaps
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly

_COMPILED_PREDICTIONS = 1 << 22  # from which later questions are worth loading numba
_FEWEST_THINNED_ROWS = 200


@dataclass(frozen=True)
class Origin:
    """A record of where a run came from: its model, table, options, versions and date."""

    model: str  # its kind, such as "LGBMClassifier"
    table: str  # the file's name; empty for a table in memory
    shape: tuple[int, int]  # the rows to be judged, before any sampling, and the model's columns
    target: str
    aside: tuple[str, ...]  # the names of the columns that the model does not take
    options: Mapping[str, Any]  # by their names in Python, with a scorer as its name
    versions: Mapping[str, str]  # of Python, permgl and the libraries that did the work
    date: str  # ISO 8601, in UTC
    model_file: str = ""  # its name; empty for a model in memory


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """A finished run without any of its rows: its F features, metrics, settings and notes, and the
    results computed so far (`answers`).
    """

    features: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]  # (F,): the names of the columns that each one shuffles
    metrics: tuple[Any, ...]  # the run's scorers, or their names
    scored: int  # how many rows were scored
    seed: int
    conditional: bool
    positive: Any = None
    evaluator: str = ""
    title: str = ""
    notes: tuple[str, ...] = ()  # those that hold under any metric
    warnings: tuple[str, ...] = ()
    origin: Origin | None = None
    target: str = ""  # its name, for a summary from JSON, which has no origin
    example: Example | None = None
    answers: Mapping[Question, Any] = field(default_factory=dict)
    # Answers that were worked out later. It saves time, and never changes what is given or saved.
    _cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def position_of(self, scorer: Any) -> int | None:
        """Return the index of `scorer`, a scorer or its name, among the run's metrics, or None if
        it is not one of them.
        """
        identities = [identity_of(each) for each in self.metrics]
        identity = identity_of(scorer)
        return identities.index(identity) if identity in identities else None

    def cached(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return `compute()`, calling it only the first time that `key` is asked for on this
        object.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def cached_under(self, scorer: Any, key: Any, compute: Callable[[], Any]) -> Any:
        """Return `compute()`, calling it only the first time that `key` is asked for with the
        metric `scorer`.
        """
        # The cache holds the scorer too, so that no other object can take over its identity.
        answer, _ = self.cached((key, identity_of(scorer)), lambda: (compute(), scorer))
        return answer

    def description(self) -> dict[str, Any]:
        """Return {field name: value} for the fields of `Summary`, leaving out the rows and
        predictions that the subclass `Study` adds.
        """
        return {each.name: getattr(self, each.name) for each in fields(Summary) if each.init}

    def summary(self, **changes: Any) -> "Summary":
        """Return a plain `Summary` with this run's settings and stored results but none of its rows
        or predictions, and with the fields in `changes` replaced.
        """
        return Summary(**(self.description() | changes))

    def with_rows(self, what: str) -> "Study":
        """Return this object if it holds the rows and their predictions. Otherwise raise a
        `PermglError` that says that `what`, such as "Finding proxies", needs them.
        """
        if isinstance(self, Study):
            return self
        raise PermglError(
            f"{what} needs the trials' predictions, which a pickle, JSON and the result of "
            "within() leave out. Run again, or keep them with save(). With a target that only "
            "a scorer can read, there are none."
        )


class Shown(NamedTuple):
    """The shuffles and predictions that a run stores for the window's animation. They exist when
    the window can animate more rows than the sample that is stored for analysis.
    """

    swaps: Swaps
    predicted: np.ndarray  # ascending positions among its recipients: a simple random sample
    predictions: Predictions  # of those rows: the study's own, or only what is plotted


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(Summary):
    """A finished run with its rows, its shuffles (`swaps`, one entry for each feature) and the
    model's predictions before and after them.

    Shuffles and predictions are stored for m rows: every scored row if their predictions fit in the
    memory budget, and otherwise a random sample.
    """

    rows: Rows  # its table holds the recipients and their donors, or more
    swaps: Swaps
    predictions: Predictions
    allowances: tuple[Allowance, ...]  # (F,)
    sample_weight: np.ndarray | None = None  # (m,): as `Sample.weight`
    shown: Shown | None = None
    kept_columns: tuple[str, ...] = ()  # columns set aside that the user chose to save
    live: LiveModel | None = None  # for the questions that need the model; None from a file

    @property
    def problem(self) -> Problem | None:
        """Return the run's rows together with their model, or None if the run was read from a file,
        which holds no model.
        """
        return self.rows if isinstance(self.rows, Problem) else None

    @property
    def recipients(self) -> np.ndarray:
        """Return the ascending positions in the table of the rows whose predictions are stored."""
        return self.swaps.recipients

    @property
    def sampled(self) -> bool:
        """Return whether predictions are stored for only a random sample of the rows that were
        scored.
        """
        return len(self.recipients) < self.scored

    @property
    def classes(self) -> np.ndarray | None:
        """Return the model's classes, or None unless it is a classifier with one output."""
        return self.predictions.classes

    @cached_property
    def truth(self) -> Truth:
        """Return the target, classes and weights of the rows whose predictions are stored. The
        weights include those that undo any oversampling of rare classes.
        """
        rows = self.rows
        compiled = self.swaps.size >= _COMPILED_PREDICTIONS
        methods = self.predictions.methods
        truth = Truth(rows.y, rows.weight, self.classes, rows.positive, methods, compiled)
        if len(self.recipients) < len(rows.y):
            truth = truth.take(self.recipients)
        if self.sample_weight is None:
            return truth
        if truth.weight is None:
            return replace(truth, weight=self.sample_weight)
        return replace(truth, weight=truth.weight * self.sample_weight)

    @cached_property
    def design(self) -> Design:
        """Return what confidence intervals need to know about the rows: which have stored
        predictions, their weights, and which depend on each other.
        """
        size = self.rows.table.rows
        recipients = self.recipients if len(self.recipients) < size else None
        return Design(size, recipients, self.rows.units, self.truth.compiled, self.rows.weight)

    @cached_property
    def representative(self) -> np.ndarray | None:
        """Return which of the rows with stored predictions form a simple random sample of the
        table, as positions among them. None means all of them, because no rare class was
        oversampled.

        Pictures and counts read these rows, since they cannot weigh a rare class down.
        """
        if self.sample_weight is None:
            return None
        chance = np.random.default_rng([self.seed, 3]).random(len(self.sample_weight))
        return np.flatnonzero(chance < self.sample_weight)

    @property
    def folds(self) -> list[slice]:
        """Return for each cross-validation fold the slice that it takes up among the rows with
        stored predictions. The list is empty without cross-validation.
        """
        spans = []
        for fold in self.rows.folds:
            start, stop = self.recipients.searchsorted([fold.rows.start, fold.rows.stop]).tolist()
            spans.append(slice(start, stop))
        return spans

    def column(self, name: str) -> Any:
        """Return the values of the column `name` in the rows whose predictions are stored, as an
        array or a pandas Series.
        """
        values = self.rows.column(name)
        if len(self.recipients) == len(values):
            return values
        return take_values(values, self.recipients)

    def before(self, methods: Collection[str] | None = None) -> Responses:
        """Return {model method: its stored output for the unshuffled rows}, each (1, rows, ...),
        for `methods` such as `predict`, or for all if None.
        """
        return self.predictions.before(methods)

    def after(self, swap: int, methods: Collection[str] | None = None) -> Responses:
        """Return {model method: its stored output in every shuffle of the feature at position
        `swap`}, each (repeats, rows, ...), for `methods` such as `predict`, or for all if None.
        """
        return self.predictions.after(swap, methods)

    def take(self, some: np.ndarray) -> "Study":
        """Return a copy with the predictions of fewer rows, and no stored results. `some` are
        ascending positions among the rows with predictions. The table stays whole, so each row
        takes its shuffled values from the same rows as before.
        """
        return replace(
            self,
            swaps=self.swaps.take(some),
            predictions=self.predictions.take(some),
            sample_weight=take_values(self.sample_weight, some),
            shown=None,
            answers={},
        )

    def only(self, feature: int) -> "Study":
        """Return a copy that holds the shuffles and predictions of just the feature at position
        `feature`, and no stored results.
        """
        return replace(
            self,
            features=(self.features[feature],),
            members=(self.members[feature],),
            swaps=self.swaps.only(feature),
            predictions=self.predictions.only(feature),
            allowances=(self.allowances[feature],),
            shown=None,
            answers={},
        )

    def unweighted(self) -> "Study":
        """Return the run with its stored predictions cut down to a simple random sample of the
        rows, undoing any oversampling of rare classes. Without any, it is returned as it is.
        """
        if self.representative is None:
            return self
        return replace(self.take(self.representative), sample_weight=None)

    def thinned(self, most: int | None, some: np.ndarray | None = None) -> "Study":
        """Return the run cut down to some of its stored rows. `some` gives their positions, or None
        for all. If they hold more than about `most` predictions, over all features and repeats, an
        evenly spaced subset is taken. `most=None` sets no limit.
        """
        if some is None:
            some = np.arange(len(self.recipients))
        if most is not None:
            trials = len(self.swaps.columns) * self.swaps.repeats
            some = some[evenly(len(some), max(_FEWEST_THINNED_ROWS, most // trials))]
        if len(some) == len(self.recipients):
            return self
        return self.take(some)

    def trimmed(self) -> "Study":
        """Return the run with its table cut down to the rows that a stored shuffle changes or takes
        values from, and its positions renumbered. If all rows are used, it is returned as it is.
        """
        size = self.rows.table.rows
        all_swaps = [self.swaps] if self.shown is None else [self.swaps, self.shown.swaps]
        if any(len(swaps.recipients) == size for swaps in all_swaps):
            return self
        used = np.zeros(size, bool)
        for swaps in all_swaps:
            used[swaps.recipients] = True
            used[swaps.donors] = True
        if used.all():
            return self
        positions = np.cumsum(used, dtype=np.int32) - np.int32(1)
        shown = self.shown
        if shown is not None:
            shown = shown._replace(swaps=shown.swaps.renumbered(positions))
        rows = self.rows.take(np.flatnonzero(used))
        return replace(self, rows=rows, swaps=self.swaps.renumbered(positions), shown=shown)
