"""The loop over all trials (one shuffle of one feature each), which `explain` and the drop-in
`permutation_importance` share.

It cuts the trials into pieces, has an evaluator predict each piece, and passes the predictions to
collectors, which score or store them on several threads. The pieces depend only on the size of the
job, so the number of threads changes no result.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from permgl.analysis.collectors.base import Batch, Collector, methods_of
from permgl.engine.evaluators.base import Evaluator, Job, Swap, only, width_of
from permgl.models.predictor import Predictor
from permgl.models.responses import Responses
from permgl.support.kernels.loops import keep_freed_memory
from permgl.support.parallel.threads import BLOCK, spans
from permgl.support.progress import Progress

PIECE_VALUES = 1 << 22  # responses that an evaluator hands over at a time
_WORKING_BYTES = 3 << 28  # for the row-sized arrays of all the scoring threads together
_THREAD_BYTES = 1 << 21  # of arrays that a piece passes through, from which it is worth a thread
_EVALUATOR_BYTES = 64  # that a reentrant evaluator passes through for each response
_SLICE_VALUES = 4 * BLOCK  # responses that are scored at a time
_FEWEST_PIECES = 9  # so that a table of few columns still spreads over the cores

Wait = Callable[[int], object]  # returns once the donors of so many trials are drawn


class _TrialPiece(NamedTuple):
    """Some consecutive shuffles of one feature, which one thread scores: the feature's position,
    the slice of its repeats, and their columns and source rows.
    """

    feature: int
    trials: slice
    swap: Swap


class Trials:
    """The loop that gets every shuffle's predictions from an evaluator, passes them to the
    collectors that summarise them, and reports progress.
    """

    def __init__(
        self, evaluator: Evaluator, predictor: Predictor, job: Job, progress: Progress
    ) -> None:
        self.name = evaluator.name
        self.check = evaluator.check
        self.baseline = predictor.read(dict(evaluator.baseline))  # a copy, as metrics add to it
        self._evaluator = evaluator
        self._predictor = predictor
        self._job = job
        self._progress = progress
        # These are fractions of the progress bar.
        self._done = 0.0
        self._begun = 0.0  # where the present call of `run` began
        self._share = 0.0  # how much that call fills
        keep_freed_memory()

    def start(self, collectors: Sequence[Collector]) -> None:
        """Give the unshuffled predictions to `collectors`, the objects that will score or store
        each shuffle's. Then free the outputs of any model method that none of them reads.
        """
        for collector in collectors:
            collector.start(self.baseline)
        known = self._evaluator.baseline
        needed = only(known, self._predictor.calls(methods_of(collectors)))
        for key in known.keys() - needed:
            del known[key]
            self.baseline.pop(key, None)

    def run(
        self,
        collectors: Sequence[Collector],
        swaps: Sequence[Swap],
        wait: Wait,
        first: int = 0,
        share: float = 1.0,
    ) -> None:
        """Predict every shuffle in `swaps`, which has an entry for each feature from position
        `first` on, and pass the predictions to `collectors`, which score or store them.

        `wait(k)` returns once the first k row permutations are drawn. `share` is the fraction of
        the progress bar that this call fills.
        """
        self._begun += self._share
        self._share = share
        workers = self._job.workers
        workers.pulse = self._pulse
        methods = self._predictor.calls(methods_of(collectors))
        width = width_of(self._evaluator.baseline, methods)
        repeats = len(swaps[0].donors)
        pieces = self._pieces(swaps, max(width, self._evaluator.width), first)
        if self._evaluator.reentrant and len(swaps) * self._job.rows <= PIECE_VALUES:
            pieces.sort(key=lambda piece: piece.trials.start)  # to begin before all are drawn
        else:
            wait(repeats)

        collect = partial(self._collect, collectors, methods, width)
        tasks = self._tasks(pieces, methods, wait)
        collected = workers.map(collect, tasks, self._threads(collectors, pieces, width))
        totals: dict[int, list[Any]] = {}  # for each unfinished feature, each collector's part
        for done, (piece, parts) in enumerate(zip(pieces, collected, strict=True), 1):
            self._pulse(done / len(pieces))
            if piece.trials.start == 0:
                totals[piece.feature] = parts.copy()
            else:
                _merge(collectors, totals[piece.feature], parts)
            parts.clear()  # their arrays are as long as the table, and others still refer to this
            if piece.trials.stop == repeats:
                _finish(collectors, piece.feature, totals.pop(piece.feature))

    def _pieces(self, swaps: Sequence[Swap], width: int, first: int) -> list[_TrialPiece]:
        """Split each feature's shuffles in `swaps` into batches whose predictions, of `width`
        values a row, take a bounded amount of memory. The features are numbered from `first` on.
        """
        rows = self._job.rows
        repeats = len(swaps[0].donors)
        at_once = PIECE_VALUES // (rows * width)
        if self._evaluator.reentrant:
            balanced = math.ceil(len(swaps) * repeats / _FEWEST_PIECES)
            at_once = min(at_once, max(balanced, 2 * BLOCK // rows))
        cut = spans(repeats, at_once)
        # Evaluators save work where features share one array of donors, so its parts are shared.
        parts_of = {}
        for swap in swaps:
            parts_of[id(swap.donors)] = [swap.donors[trials] for trials in cut]
        pieces = []
        for feature, swap in enumerate(swaps, first):
            for trials, donors in zip(cut, parts_of[id(swap.donors)], strict=True):
                pieces.append(_TrialPiece(feature, trials, Swap(swap.columns, donors)))
        return pieces

    def _threads(
        self, collectors: Sequence[Collector], pieces: Sequence[_TrialPiece], width: int
    ) -> int:
        """Return how many threads may score the batches of shuffles, `pieces`, at once: as many as
        the `collectors`' working memory allows at `width` predicted values a row, or 1 for small
        batches.
        """
        held = max(collector.bytes_per_row for collector in collectors)
        handled = max(held, _EVALUATOR_BYTES) if self._evaluator.reentrant else held
        # Threads that run only short numpy calls spend their time passing the GIL around.
        if len(pieces) == 1 or pieces[0].swap.donors.size * width * handled < _THREAD_BYTES:
            return 1
        columns = 1 if width == 2 else width  # of two probabilities, collectors work on one
        return max(1, _WORKING_BYTES // max(1, held * columns * self._job.rows))

    def _tasks(
        self, pieces: Sequence[_TrialPiece], methods: Sequence[str], wait: Wait
    ) -> Iterator[tuple[_TrialPiece, Responses | None]]:
        """Yield (piece, predictions) for each batch of shuffles in `pieces`, once `wait` says that
        its row permutations are drawn.

        The predictions are {model method: output} for `methods`, or None if the thread that scores
        the piece is to compute them itself.
        """
        answers: Iterable[Responses | None] = [None] * len(pieces)
        if not self._evaluator.reentrant:
            answers = self._evaluator.respond([piece.swap for piece in pieces], methods)
        for piece, answer in zip(pieces, answers, strict=True):
            wait(piece.trials.stop)
            yield piece, answer

    def _collect(
        self,
        collectors: Sequence[Collector],
        methods: Sequence[str],
        width: int,
        task: tuple[_TrialPiece, Responses | None],
    ) -> list[Any]:
        """Pass the predictions for one batch of a feature's shuffles to `collectors`, a few
        shuffles at a time, and return each collector's partial result.

        `task` is the batch with its predictions, or with None to have the model's `methods`
        computed here. `width` is the number of values predicted for a row.
        """
        piece, answer = task
        swap = piece.swap
        cut = spans(len(swap.donors), _SLICE_VALUES // (self._job.rows * width))
        slices: Iterable[Responses]
        if answer is None:
            slices = self._evaluator.respond([swap.part(span) for span in cut], methods)
        else:
            slices = [_of_trials(answer, span) for span in cut]
            answer.clear()  # generators still refer to it while they compute the next ones
        parts = [collector.new_part() for collector in collectors]
        for span, responses in zip(cut, slices, strict=True):
            trials = slice(piece.trials.start + span.start, piece.trials.start + span.stop)
            read = self._predictor.read(responses)
            batch = Batch(piece.feature, trials, swap.donors[span], read)
            for collector, part in zip(collectors, parts, strict=True):
                collector.add(part, batch)
        return parts

    def _pulse(self, done: float = 0.0) -> None:
        """Tell the progress callback that the fraction `done` of the present call of `run` is
        finished. The bar never moves back.
        """
        self._done = max(self._done, self._begun + done * self._share)
        self._progress("Scoring shuffles", min(1.0, self._done))


def _of_trials(responses: Responses, trials: slice) -> Responses:
    return {key: values[trials] for key, values in responses.items()}


def _merge(collectors: Sequence[Collector], totals: Sequence[Any], later: Sequence[Any]) -> None:
    for collector, total, part in zip(collectors, totals, later, strict=True):
        collector.merge(total, part)


def _finish(collectors: Sequence[Collector], feature: int, totals: Sequence[Any]) -> None:
    for collector, total in zip(collectors, totals, strict=True):
        collector.finish(feature, total)
