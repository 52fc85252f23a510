"""A pipeline's first step, in front of an evaluator for all that follows it.

Where each of the step's outputs follows one input, the step runs once, and a shuffle moves that
input's block of outputs. Any other step is called on the whole table in every trial, so it may do
anything. Where it turns out to have only moved some outputs, the rest keeps its shortcut.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job, Shuffle
from permgl.engine.evaluators.lineage import Outputs
from permgl.engine.evaluators.whole_table import Recipients, executor_for
from permgl.models import Adapter
from permgl.models.responses import Responses, joined
from permgl.models.structures import Chain
from permgl.support.parallel.threads import spans
from permgl.tables import Table

_HELD_VALUES = 1 << 24  # of responses that wait for those of earlier shuffles
_MOVED = "moved"  # in place of responses: which of the step's outputs moved with the donors


class _Piped(Evaluator):
    def __init__(self, inner: Evaluator) -> None:
        self._inner, self.baseline, self.keeps_ties = inner, inner.baseline, inner.keeps_ties
        self.name = f"pipeline + {inner.name.removeprefix('pipeline + ')}"

    def _passed_on(
        self, shuffles: Sequence[Shuffle], methods: Sequence[str]
    ) -> Iterator[Responses]:
        """The responses to shuffles of the step's outputs, of which some may move none."""
        moved = [shuffle for shuffle in shuffles if shuffle.columns]
        answers = self._inner.respond(moved, methods) if moved else iter(())
        for shuffle in shuffles:
            yield next(answers) if shuffle.columns else self.unchanged(len(shuffle.donors), methods)
        yield from answers  # none are left, but reaching the end releases the workers


class ColumnwiseEvaluator(_Piped):
    def __init__(self, inner: Evaluator, lineage: np.ndarray) -> None:
        """`lineage` gives, for each output, the input that it follows."""
        super().__init__(inner)
        self.reentrant = inner.reentrant
        self._outputs: dict[int, list[int]] = defaultdict(list)
        for output, source in enumerate(lineage.tolist()):
            self._outputs[source].append(output)

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        blocks = (tuple(j for i in s.columns for j in self._outputs.get(i, ())) for s in shuffles)
        moved = [Shuffle(block, s.donors) for block, s in zip(blocks, shuffles, strict=True)]
        return self._passed_on(moved, methods)


@dataclass(frozen=True, eq=False)
class _Recompute:
    """What a worker needs to send some trials through the step."""

    chain: Chain
    recipients: Recipients
    outputs: Outputs  # for the unshuffled table
    own: Outputs  # the recipients' part of those
    methods: Sequence[str]

    def __call__(self, shuffle: Shuffle) -> Responses:
        """The outputs that moved with the donors in every trial, or else the responses."""
        moved = self._moved(shuffle)
        if moved is not None:
            return {_MOVED: moved}
        rest: Adapter = self.chain.rest
        answers = []
        for donors in shuffle.donors:
            X = self.recipients.shuffled_copy(shuffle.columns, donors)
            output = self.chain.first.transform(X)
            answers.append(
                {m: own[None] for m, own in rest.answers(self.methods, output.copy).items()}
            )
        return joined(answers)

    def _moved(self, shuffle: Shuffle) -> np.ndarray | None:
        moved = np.zeros(len(self.outputs.table.names), bool)
        for trial, donors in enumerate(shuffle.donors):
            X = self.recipients.shuffled_copy(shuffle.columns, donors)
            outputs = Outputs(self.chain.first.transform(X))
            if not outputs.is_like(self.own):
                return None
            changed = np.flatnonzero(outputs.differing(self.own) | moved)
            if outputs.differing(self.outputs, donors, changed).any():
                return None
            # An output that first changes now must have been the same for donors and rows before.
            late = changed[~moved[changed]]
            for earlier in shuffle.donors[: trial if len(late) else 0]:
                if self.own.differing(self.outputs, earlier, late).any():
                    return None
            moved[changed] = True
        return np.flatnonzero(moved)


class RecomputingEvaluator(_Piped):
    def __init__(
        self, inner: Evaluator, chain: Chain, table: Table, output: Table, job: Job
    ) -> None:
        super().__init__(inner)
        self._chain = chain
        self._recipients = Recipients(table, job)
        self._outputs = Outputs(output)
        self._own = Outputs(Recipients(output, job).own)
        self._executor = executor_for(chain.first, table, job, only_the_model=False)

    def respond(self, shuffles: Sequence[Shuffle], methods: Sequence[str]) -> Iterator[Responses]:
        recompute = _Recompute(self._chain, self._recipients, self._outputs, self._own, methods)
        for some in spans(len(shuffles), _HELD_VALUES // shuffles[0].donors.size):
            wave = shuffles[some]
            found = list(self._executor.map(recompute, wave, len(wave)))
            moved = [
                Shuffle(tuple(each[_MOVED].tolist()), shuffle.donors)
                for shuffle, each in zip(wave, found, strict=True)
                if _MOVED in each
            ]
            answers = self._passed_on(moved, methods)
            yield from (next(answers) if _MOVED in each else each for each in found)
            yield from answers
