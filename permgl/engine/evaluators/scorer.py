"""Lets a user's `scorer(model, X, y)` run on predictions that were computed in a faster way,
provided that all it does with the model is to predict X.

The scorer is handed a proxy for the model. As soon as it does anything else with that, such as
reading coefficients or asking about other rows, its score is dropped and the real model serves.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Inexact, Job, Swap, only, width_of
from permgl.engine.evaluators.whole_table import Recipients, Scorers, executor_for, tasks_of
from permgl.metrics.scorers import Scorer
from permgl.models import Adapter
from permgl.models.responses import METHODS, Responses, joined, with_labels
from permgl.support.errors import PermglError
from permgl.support.snapshot import StateSnapshot
from permgl.tables import Table

Types = dict[str, np.dtype]  # of the model's own answers, for each method that is asked for

# The attributes that a scorer may read from the proxy.
_FACTS = ("classes_", "feature_names_in_", "n_features_in_", "_estimator_type", "__sklearn_tags__")
_ITSELF = ""  # in place of an attribute's name, for any use of the model as a whole
_HELD_BYTES = 1 << 25  # of the predictions that wait for the scorers


def asked_of(
    model: Adapter,
    table: Table,
    scorers: Scorers,
    baseline: Responses,
    before: Sequence[StateSnapshot],
) -> Types | None:
    """Return {name of each method of the model that `scorers` call: the dtype that it returns}, or
    None if they need the model itself and not just its predictions for their X.

    The scorers have been called once with the real model, and gave the scores in `baseline`.
    `before` holds snapshots of their state from before that call. Here they are called with a
    proxy, and must score the same.
    """
    for snapshot in before:
        # A scorer that calls `type(model)` would notice the proxy. One that counts, records or
        # draws random numbers must not be called more often than scikit-learn would call it.
        if snapshot.holds(type) or not snapshot.is_current():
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
    """Scores each shuffle by calling scorers on the predictions that another evaluator computed,
    and returns the scores with the predictions.
    """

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
        self._score = _ScoreTrials(model.model, model.classes, recipients, scorers, types)
        self._executor = executor_for(model, job, [each.function for each in scorers.values()])
        self.width = width_of(inner.baseline, list(types))
        scores = self._score((Swap.none(job.recipients(table)), inner.baseline))
        self.baseline = inner.baseline | scores

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        asked = sorted({*methods, *self._score.types} - self._score.scorers.keys())
        held: list[tuple[Swap, Responses]] = []
        held_bytes = 0
        for swap, answer in zip(swaps, self._inner.respond(swaps, asked), strict=True):
            held.append((swap, answer))
            held_bytes += sum(values.nbytes for values in answer.values())
            if held_bytes >= _HELD_BYTES:
                yield from self._with_scores(held)
                held = []
                held_bytes = 0
        if held:
            yield from self._with_scores(held)

    def check(self) -> None:
        self._inner.check()

    def _with_scores(self, held: Sequence[tuple[Swap, Responses]]) -> Iterator[Responses]:
        """Call the user's scorers on ready predictions. `held` has a pair (shuffles, {method:
        predictions}) for each of some features. Yield each dict with {scorer's key: its scores,
        (shuffles, 1)} added.
        """
        cuts = tasks_of([swap for swap, _ in held], self._table, reuse=True)
        tasks = []
        for (swap, answer), cut in zip(held, cuts, strict=True):
            read = only(answer, list(self._score.types))
            for trials in cut:
                responses = {key: values[trials] for key, values in read.items()}
                tasks.append((swap.part(trials), responses))
        scores = iter(list(self._executor.map(self._score, tasks, len(tasks))))
        for (_, answer), cut in zip(held, cuts, strict=True):
            yield answer | joined([next(scores) for _ in cut])


@dataclass(frozen=True, eq=False)
class _ScoreTrials:
    """A picklable function that takes one feature's shuffles with their ready predictions, calls
    the user's scorers on each with a proxy for the model, and returns {scorer's key: scores
    (shuffles, 1)}.
    """

    model: Any
    classes: np.ndarray | None
    recipients: Recipients
    scorers: Scorers
    types: Types

    def __call__(self, task: tuple[Swap, Responses]) -> Responses:
        swap, responses = task
        responses = with_labels(responses, self.classes)
        # The scorers get one copy, and the other shows whether they have changed it. A read-only
        # array would not do: PyTorch and `ufunc.at` write to it all the same.
        handed = self.recipients.shuffled_copies(swap)
        kept = self.recipients.shuffled_copies(swap)
        scores: dict[str, list[Any]] = {key: [] for key in self.scorers}
        for trial, (X, intact) in enumerate(zip(handed, kept, strict=True)):
            table = replace(self.recipients.own, X=intact)
            answer = partial(self._answer, responses, trial)
            for key, scorer in self.scorers.items():
                scores[key].append([_score(scorer, self.model, table, X, answer)])
        return {key: np.array(values) for key, values in scores.items()}

    def _answer(self, responses: Responses, trial: int, method: str) -> np.ndarray:
        """Return a copy of the output of `method` in shuffle number `trial` of `responses`, in the
        dtype that the model itself returns. Raise `Inexact` if that method was not foreseen.
        """
        if method not in self.types:
            raise Inexact
        dtype = self.types[method]
        is_text = dtype.kind in "SU"  # whose width depends on the labels that occur
        return np.array(responses[method][trial], None if is_text else dtype, order="C")


def _score(
    scorer: Scorer, model: Any, table: Table, X: Any, answer: Callable[[str], np.ndarray]
) -> Any:
    """Return `scorer(proxy, X)`, where X is a copy of `table`, and the proxy stands in for `model`
    by answering a call such as `predict(X)` with `answer("predict")`.

    Raises `Inexact` if the scorer does anything else with the proxy, such as predicting other rows.
    """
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
        score = scorer(_Proxy(attribute), X)
    except PermglError:  # if the scorer is at fault, it will fail on the model too
        refuse()
    if needs_model:
        raise Inexact
    return score


class _Proxy:
    """The stand-in for a model that a user's scorer is handed. Looking up any attribute on it, even
    `__class__`, returns `attribute(name)`, so the function `attribute` sees every use.
    """

    __slots__ = ("_attribute",)

    def __init__(self, attribute: Callable[[str], Any]) -> None:
        object.__setattr__(self, "_attribute", attribute)

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, "_attribute")(name)

    def __sklearn_tags__(self) -> Any:
        """Return the model's tags. scikit-learn looks for this method on the class."""
        return self.__sklearn_tags__()

    def _use(self, *_: object) -> Any:
        """Report that a scorer needs the real model and not this stand-in, because it called `len`
        or `repr` on it, indexed it, iterated over it or set an attribute. This raises `Inexact`.
        """
        return getattr(self, _ITSELF)

    __getitem__ = __iter__ = __len__ = __repr__ = __setattr__ = _use
