"""Predicts shuffled rows for a model that combines other models, such as a calibrated or voting
one, so that each member can use a fast method of its own.

The members' predictions go to the combining model's own code through stand-in objects, so they are
combined exactly as it would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Swap
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX, Responses
from permgl.models.stand_in import StandIn
from permgl.models.structures import Unsupported, Wrapper
from permgl.tables import Patch, Table
from permgl.tables.codes import combined

Choose = Callable[[Adapter, Table, Job], Evaluator]


class WrapperEvaluator(Evaluator):
    """Computes the predictions of a model that combines others, such as a voting one, by having
    it combine its members' predictions for the shuffled rows.
    """

    def __init__(
        self, wrapper: Wrapper, model: Adapter, table: Table, job: Job, choose: Choose
    ) -> None:
        self._wrapper = wrapper
        self._table = table
        self._workers = job.workers
        self._threads = None if model.is_trusted else 1
        self._asked = {method: self._methods_asked(method) for method in job.methods}
        self._members = []
        for member, methods in zip(wrapper.members, self._needed(job.methods), strict=True):
            self._members.append(choose(member, table, replace(job, methods=methods)))
        names = dict.fromkeys(member.name for member in self._members)
        if all(name == "generic" for name in names):
            raise Unsupported("none of its members has one")
        self.name = f"{wrapper.kind} + {', '.join(names)}"
        self.keeps_ties = all(member.keeps_ties for member in self._members)

        unshuffled = Swap.none(job.recipients(table))
        self._rows = unshuffled.donors[0]  # the recipients' positions in the table
        baselines = [member.baseline for member in self._members]
        found = self._combine(baselines, unshuffled, np.arange(len(self._rows)), job.methods)
        self.baseline = {method: values[None] for method, values in found.items()}

    def respond(self, swaps: Sequence[Swap], methods: Sequence[str]) -> Iterator[Responses]:
        streams = []
        for member, own_methods in zip(self._members, self._needed(methods), strict=True):
            streams.append(member.respond(swaps, own_methods))
        tasks = zip(swaps, zip(*streams, strict=True), strict=True)
        return self._workers.map(partial(self._answer, methods), tasks, self._threads)

    def _answer(self, methods: Sequence[str], task: tuple[Swap, Sequence[Responses]]) -> Responses:
        """Return the ensemble's output of `methods` for one feature's shuffles. `task` holds those
        shuffles and each member's predictions for them, which are combined again only where one
        differs from its unshuffled prediction.
        """
        swap, answers = task
        responses = self.unchanged(len(swap.donors), methods)
        places = np.flatnonzero(self._changed(swap, answers))
        if len(places):
            distinct, copies = self._distinct(answers, places)
            for method, found in self._combine(answers, swap, distinct, methods).items():
                flat = responses[method].reshape(-1, *found.shape[1:])
                flat[places] = found[copies]
        return responses

    def _changed(self, swap: Swap, answers: Sequence[Responses]) -> np.ndarray:
        """Return a mask, (shuffles, rows), of where the shuffles in `swap` may change the
        ensemble's prediction: where a member's prediction in `answers` differs from its unshuffled
        one, or everywhere if the ensemble also reads the table itself.
        """
        changed = np.full(swap.donors.shape, self._wrapper.reads_table)
        for member, answer in zip(self._members, answers, strict=True):
            for key, values in answer.items():
                if key not in member.baseline:
                    return np.ones_like(changed)
                differs = values != member.baseline[key]
                changed |= differs.any(axis=tuple(range(2, differs.ndim)))
        return changed

    def _distinct(self, answers: Sequence[Responses], places: np.ndarray) -> tuple[np.ndarray, Any]:
        """Pick one shuffled row for each distinct combination of labels that an ensemble's members
        predict, so that each combination is voted on once. `answers` holds each member's
        predictions, and `places` the candidates' positions in the flattened (shuffles, rows).

        Returns the picked positions, and an index into them that gives each candidate's. All are
        picked if any member gives more than labels, or if the ensemble also reads the table.
        """
        only_votes = all(answer.keys() == {CLASS_INDEX} for answer in answers)
        if self._wrapper.reads_table or not only_votes:
            return places, slice(None)
        ballots = combined(answer[CLASS_INDEX].take(places).astype(np.intp) for answer in answers)
        _, first, copies = np.unique(np.asarray(ballots), return_index=True, return_inverse=True)
        return places[first], copies

    def _combine(
        self,
        answers: Sequence[Responses],
        swap: Swap,
        places: np.ndarray,
        methods: Sequence[str],
    ) -> Responses:
        """Run the ensemble's own `methods` on its members' ready predictions, `answers`, for the
        shuffles in `swap`. Return {method: (len(places), ...)}, where `places` are positions in the
        flattened (shuffles, rows).
        """

        def at_places(values: np.ndarray) -> np.ndarray:
            return values.reshape(-1, *values.shape[2:]).take(places, axis=0)

        def recall(member: Adapter, answer: Responses, method: str) -> np.ndarray:
            if method in answer:
                return at_places(answer[method])
            return np.asarray(member.classes)[at_places(answer[CLASS_INDEX])]

        stand_ins = []
        for member, answer in zip(self._wrapper.members, answers, strict=True):
            stand_ins.append(StandIn(member.model, partial(recall, member, answer)))
        if self._wrapper.reads_table:
            rows = self._rows[places % len(self._rows)]
            donors = swap.donors.ravel()[places]
            X = self._table.assemble([Patch(swap.columns, rows, donors)])
        else:
            X = np.broadcast_to(np.float32(0), (len(places), len(self._table.names)))
        return self._wrapper.with_members(stand_ins).answers(methods, lambda: X)

    def _methods_asked(self, method: str) -> list[set[str]]:
        """Return, for each member of the ensemble, the names of its methods that the ensemble calls
        in order to compute its own `method`. This is found by calling that on one row.
        """
        row = self._table.take(np.zeros(1, np.intp))

        def answer(member: Adapter, log: set[str], asked: str) -> np.ndarray:
            log.add(asked)
            return member.call(asked, row.copy())

        logs: list[set[str]] = []
        stand_ins = []
        for member in self._wrapper.members:
            logs.append(set())
            stand_ins.append(StandIn(member.model, partial(answer, member, logs[-1])))
        self._wrapper.with_members(stand_ins).call(method, row.copy())
        return logs

    def _needed(self, methods: Sequence[str]) -> list[tuple[str, ...]]:
        """Return, for each member of the ensemble, the sorted names of its methods that the
        ensemble calls to compute its own `methods`.
        """
        needed: list[set[str]] = [set() for _ in self._wrapper.members]
        for method in methods:
            for own, asked in zip(needed, self._asked[method], strict=True):
                own |= asked
        return [tuple(sorted(own)) for own in needed]
