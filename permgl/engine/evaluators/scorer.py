"""A callable(model, X, y) that only asks for predictions of X gets them from an evaluator.

It is handed a stand-in for the model. As soon as it does anything else with that, such as reading
its coefficients or asking about other rows, its score is dropped and the real model has to serve.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Inexact, Job, Shuffle, only, width_of
from permgl.engine.evaluators.whole_table import Recipients, executor_for, tasks_of
from permgl.metrics.reach import Reach
from permgl.metrics.scorers import Scorer
from permgl.models import Adapter
from permgl.models.responses import METHODS, Responses, joined, with_labels
from permgl.support.errors import PermglError
from permgl.tables import Table

Scorers = Mapping[str, Scorer]  # by the key of their scores among the responses
Types = dict[str, np.dtype]  # of the model's own answers, for each method that is asked for

_FACTS = "classes_", "feature_names_in_", "n_features_in_", "_estimator_type", "__sklearn_tags__"
_ITSELF = ""  # in place of an attribute's name, for any use of the model as a whole
_WAVE_BYTES = 1 << 25  # of the predictions that wait for the scorers


def asked_of(
    model: Adapter, table: Table, scorers: Scorers, baseline: Responses, before: Sequence[Reach]
) -> Types | None:
    """What the scorers ask of the model; None unless a stand-in gives them the same scores.

    They have given the model itself the `baseline`, and could reach what `before` shows till then.
    """
    for reach in before:
        # One that counts, records or draws must not be called once more. `type` sees the stand-in.
        if reach.holds(type) or not reach.is_current():
            return None
    types: Types = {}

    def answer(method: str) -> np.ndarray:
        found = model.respond(method, table.copy())  # as evaluators will answer
        if type(found) is not np.ndarray or found.shape[:1] != (table.rows,):
            raise Inexact
        if found.shape[1:] == (1,):  # which an evaluator may give without its second axis
            raise Inexact
        types[method] = found.dtype
        return found

    with suppress(Inexact, PermglError, TypeError, ValueError):
        for key, scorer in scorers.items():
            X = table.copy()
            score = _score(scorer, model.model, table, X, answer)
            if not (table.equals(X) and np.array_equal(score, baseline[key][0, 0])):
                return None
        return types or None
    return None


class ScorerEvaluator(Evaluator):
    """Adds the scorers' scores, each (trials, 1), to the responses of another evaluator."""

    def __init__(
        self,
        inner: Evaluator,
        model: Adapter,
        table: Table,
        job: Job,
        scorers: Scorers,
        types: Types,
    ) -> None:
        recipients = Recipients(table, job)
        self.name = inner.name
        self._inner = inner
        self._table = recipients.own
        self._scoring = _Scoring(model.model, model.classes, recipients, scorers, types)
        self._executor = executor_for(model, self._table, job, only_the_model=False)
        self.width = width_of(inner.baseline, list(types))
        unshuffled = Shuffle.none(job.recipients(table)), inner.baseline
        self.baseline = {**inner.baseline, **self._scoring(unshuffled)}

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        asked = sorted({*methods, *self._scoring.types} - self._scoring.scorers.keys())
        wave: list[tuple[Shuffle, Responses]] = []
        size = 0
        for done, answer in enumerate(self._inner.respond(shuffles, asked), 1):
            wave.append((shuffles[done - 1], answer))
            size += sum(values.nbytes for values in answer.values())
            if size >= _WAVE_BYTES or done == len(shuffles):
                yield from self._scored(wave)
                wave, size = [], 0

    def check(self) -> None:
        self._inner.check()

    def _scored(self, wave: Sequence[tuple[Shuffle, Responses]]) -> Iterator[Responses]:
        cuts = tasks_of([shuffle for shuffle, _ in wave], self._table, reuse=True)
        read = list(self._scoring.types)
        tasks = [
            (shuffle.part(some), {key: values[some] for key, values in only(answer, read).items()})
            for (shuffle, answer), cut in zip(wave, cuts, strict=True)
            for some in cut
        ]
        scores = iter(list(self._executor.map(self._scoring, tasks, len(tasks))))
        for (_, answer), cut in zip(wave, cuts, strict=True):
            yield {**answer, **joined([next(scores) for _ in cut])}


@dataclass(frozen=True, eq=False)
class _Scoring:
    """What a worker needs to score some trials whose responses are known."""

    model: Any
    classes: np.ndarray | None
    recipients: Recipients
    scorers: Scorers
    types: Types

    def __call__(self, task: tuple[Shuffle, Responses]) -> Responses:
        shuffle, known = task[0], with_labels(task[1], self.classes)
        # The scorers get one copy, and the other shows whether they have changed it.
        copies = (self.recipients.shuffled_copies(shuffle) for _ in range(2))
        scores: dict[str, list[Any]] = {key: [] for key in self.scorers}
        for trial, (X, intact) in enumerate(zip(*copies, strict=True)):

            def answer(method: str, trial: int = trial) -> np.ndarray:
                if method not in self.types:
                    raise Inexact
                values, dtype = known[method][trial], self.types[method]
                return np.array(values, None if dtype.kind in "SU" else dtype, order="C")

            shown = replace(self.recipients.own, X=intact)
            for key, scorer in self.scorers.items():
                scores[key].append([_score(scorer, self.model, shown, X, answer)])
        return {key: np.array(values) for key, values in scores.items()}


def _score(
    scorer: Scorer, model: Any, table: Table, X: Any, answer: Callable[[str], np.ndarray]
) -> Any:
    """The score of X, a copy of the table. Raises `Inexact` if it needs the model itself."""
    needs_model = False

    def refuse(*_: object) -> NoReturn:
        nonlocal needs_model
        needs_model = True  # the scorer may catch the error
        raise Inexact

    def attribute(name: str) -> Any:
        value = None if name == _ITSELF else getattr(model, name)
        if name in _FACTS or name == "__class__":
            return value
        if name not in METHODS:
            refuse()

        def respond(*rows: Any, **parameters: Any) -> np.ndarray:
            plain = len(rows) == 1 and not parameters and type(rows[0]) is type(table.X)
            with suppress(Inexact):
                if plain and table.equals(rows[0]):
                    return answer(name)
            refuse()

        respond.__name__ = name
        return respond

    try:
        score = scorer(_Watched(attribute), X)
    except PermglError:  # if the scorer is at fault, it will fail on the model too
        refuse()
    return refuse() if needs_model else score


class _Watched:
    """An object whose every attribute, its class included, comes from a function."""

    __slots__ = ("_attribute",)

    def __init__(self, attribute: Callable[[str], Any]) -> None:
        object.__setattr__(self, "_attribute", attribute)

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, "_attribute")(name)

    def __sklearn_tags__(self) -> Any:
        """scikit-learn looks for this on the class."""
        return self.__sklearn_tags__()

    def _use(self, *_: object) -> Any:
        """Python looks for operators on the class too."""
        return getattr(self, _ITSELF)

    __getitem__ = __iter__ = __len__ = __repr__ = __setattr__ = _use
