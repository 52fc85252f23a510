"""A model that combines the answers of its members, such as a calibrated or a voting one.

Each member has an evaluator of its own. Their responses go to the wrapper's own code through
stand-ins, so they are combined exactly as the wrapper would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.models import Adapter
from permgl.models.responses import CLASS_INDEX, Responses
from permgl.models.stand_in import StandIn
from permgl.models.structures import Unsupported, Wrapper
from permgl.tables import Patch, Table
from permgl.tables.codes import combined

Choose = Callable[[Adapter, Table, Job], Evaluator]


class WrapperEvaluator(Evaluator):
    def __init__(
        self, wrapper: Wrapper, model: Adapter, table: Table, job: Job, choose: Choose
    ) -> None:
        self._wrapper, self._table, self._workers = wrapper, table, job.workers
        self._threads = None if model.is_trusted else 1
        self._asked = {method: self._members_asked(method) for method in job.methods}
        self._members = [
            choose(member, table, replace(job, methods=methods))
            for member, methods in zip(wrapper.members, self._needed(job.methods), strict=True)
        ]
        names = dict.fromkeys(member.name for member in self._members)
        if all(name == "generic" for name in names):
            raise Unsupported("none of its members has one")
        self.name = f"{wrapper.kind} + {', '.join(names)}"
        self.keeps_ties = all(member.keeps_ties for member in self._members)
        known = [member.baseline for member in self._members]
        unshuffled = Shuffle.none(job.recipients(table))
        self._rows = unshuffled.donors[0]  # the recipients' positions in the table
        found = self._combine(known, unshuffled, np.arange(len(self._rows)), job.methods)
        self.baseline = {method: values[None] for method, values in found.items()}

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        needed = zip(self._members, self._needed(methods), strict=True)
        answers = zip(*(member.respond(shuffles, own) for member, own in needed), strict=True)
        work = partial(self._answer, methods)
        return self._workers.map(work, zip(shuffles, answers, strict=True), self._threads)

    def _answer(
        self, methods: Sequence[str], work: tuple[Shuffle, Sequence[Responses]]
    ) -> Responses:
        """Only the rows for which some member's answer has changed are combined again."""
        shuffle, answers = work
        changed = np.full(shuffle.donors.shape, self._wrapper.reads_table)
        for member, answer in zip(self._members, answers, strict=True):
            for key, values in answer.items():
                differs = values != member.baseline[key] if key in member.baseline else True
                changed |= np.any(differs, axis=tuple(range(2, np.ndim(differs))))
        responses, places = self.unchanged(len(shuffle.donors), methods), np.flatnonzero(changed)
        if len(places):
            distinct, copies = self._distinct(answers, places)
            for method, found in self._combine(answers, shuffle, distinct, methods).items():
                responses[method].reshape(-1, *found.shape[1:])[places] = found[copies]
        return responses

    def _distinct(self, answers: Sequence[Responses], places: np.ndarray) -> tuple[np.ndarray, Any]:
        """Members that only vote give few different ballots. Returns one place for each ballot."""
        if self._wrapper.reads_table or any(answer.keys() != {CLASS_INDEX} for answer in answers):
            return places, slice(None)
        ballots = combined(answer[CLASS_INDEX].take(places).astype(np.intp) for answer in answers)
        _, first, copies = np.unique(np.asarray(ballots), return_index=True, return_inverse=True)
        return places[first], copies

    def _combine(
        self,
        answers: Sequence[Responses],
        shuffle: Shuffle,
        places: np.ndarray,
        methods: Sequence[str],
    ) -> Responses:
        """The wrapper's answers at some places among the flattened (trials, rows)."""

        def recall(member: Adapter, answer: Responses, method: str) -> np.ndarray:
            values = answer[method if method in answer else CLASS_INDEX]
            values = values.reshape(-1, *values.shape[2:]).take(places, axis=0)
            return values if method in answer else np.asarray(member.classes)[values]

        members = zip(self._wrapper.members, answers, strict=True)
        model = self._wrapper.with_members(
            [StandIn(member.model, partial(recall, member, answer)) for member, answer in members]
        )
        if self._wrapper.reads_table:
            rows = self._rows[places % len(self._rows)]
            donors = shuffle.donors.ravel()[places]
            X = self._table.assemble([Patch(shuffle.columns, rows, donors)])
        else:
            X = np.broadcast_to(np.float32(0), (len(places), len(self._table.names)))
        return model.answers(methods, lambda: X)

    def _members_asked(self, method: str) -> list[set[str]]:
        """Which of each member's methods the wrapper calls to answer one of its own."""
        first = self._table.take(np.zeros(1, np.intp))
        asked: list[set[str]] = [set() for _ in self._wrapper.members]

        def answer(member: Adapter, log: set[str], inner: str) -> np.ndarray:
            log.add(inner)
            return member.call(inner, first.copy())

        logs = zip(self._wrapper.members, asked, strict=True)
        stand_ins = [StandIn(member.model, partial(answer, member, log)) for member, log in logs]
        self._wrapper.with_members(stand_ins).call(method, first.copy())
        return asked

    def _needed(self, methods: Sequence[str]) -> list[tuple[str, ...]]:
        each_member = zip(*(self._asked[method] for method in methods), strict=True)
        return [tuple(sorted(set().union(*asked))) for asked in each_member]
