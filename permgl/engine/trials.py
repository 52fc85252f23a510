"""The trial loop, shared by `explain` and the drop-in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from permgl.analysis.collectors.base import Batch, Collector, methods_of
from permgl.engine.evaluators.base import Evaluator, Job, Shuffle, only, width_of
from permgl.models.predictor import Predictor
from permgl.models.responses import Responses
from permgl.support.kernels.loops import keep_freed_memory
from permgl.support.parallel.threads import BLOCK, spans
from permgl.support.progress import Progress

PIECE_VALUES = 1 << 22  # responses that an evaluator hands over at a time
_WORKING_BYTES = 1 << 29  # for the row-sized arrays of all the scoring threads together
_THREAD_BYTES = 1 << 21  # of arrays that a piece passes through, from which it is worth a thread
_SLICE_VALUES = 4 * BLOCK  # responses that are scored at a time
_FEWEST_PIECES = 9  # so that a table of few columns still spreads over the cores


class _Piece(NamedTuple):
    """Some of a feature's repeats: one thread's share of the work."""

    feature: int
    trials: slice
    shuffle: Shuffle


class Trials:
    """Feeds an evaluator's responses to collectors."""

    def __init__(
        self, evaluator: Evaluator, predictor: Predictor, job: Job, progress: Progress
    ) -> None:
        self._evaluator, self._predictor, self._job = evaluator, predictor, job
        self._progress, self._done, self._begun, self._share = progress, 0.0, 0.0, 0.0
        self.baseline = predictor.read(dict(evaluator.baseline))  # metrics add to it
        self.name, self.check = evaluator.name, evaluator.check
        keep_freed_memory()

    def start(self, collectors: Sequence[Collector]) -> None:
        """Show the collectors the baseline, and free those of its responses that none needs."""
        for collector in collectors:
            collector.start(self.baseline)
        known = self._evaluator.baseline
        for key in known.keys() - only(known, self._predictor.calls(methods_of(collectors))):
            del known[key]
            self.baseline.pop(key, None)

    def run(
        self,
        collectors: Sequence[Collector],
        shuffles: Sequence[Shuffle],
        wait: Callable[[int], object],
        first: int = 0,
        share: float = 1.0,
    ) -> None:
        """Score the features from the `first` on. They are `share` of all that progress is told of.

        `wait(k)` returns once the donors of the first k trials are drawn.
        """
        evaluator, workers, rows = self._evaluator, self._job.workers, self._job.rows
        methods = self._predictor.calls(methods_of(collectors))
        width = width_of(evaluator.baseline, methods)
        self._begun, self._share = self._begun + self._share, share
        workers.pulse = self._pulse
        pieces = self._pieces(shuffles, max(width, evaluator.width), wait, first)

        def work() -> Iterator[tuple[_Piece, Responses | None]]:
            answers: Iterable[Responses | None] = [None] * len(pieces)
            if not evaluator.reentrant:
                answers = evaluator.respond([piece.shuffle for piece in pieces], methods)
            for piece, answer in zip(pieces, answers, strict=True):
                wait(piece.trials.stop)
                yield piece, answer

        # Threads that run only short numpy calls spend their time passing the GIL around.
        held = max(collector.bytes_per_row for collector in collectors) * width
        weight = max(held, 64 * width) if evaluator.reentrant else held
        threaded = pieces[0].shuffle.donors.size * weight >= _THREAD_BYTES and len(pieces) > 1
        threads = max(1, _WORKING_BYTES // max(1, held * rows)) if threaded else 1
        found = workers.map(partial(self._collect, collectors, methods, width), work(), threads)
        totals: dict[int, list[Any]] = {}
        for done, (piece, parts) in enumerate(zip(pieces, found, strict=True), 1):
            self._pulse(done / len(pieces))
            total = totals.setdefault(piece.feature, parts.copy())
            for collector, part, later in zip(collectors, total, parts, strict=True):
                if piece.trials.start:
                    collector.merge(part, later)
                if piece.trials.stop == len(shuffles[0].donors):
                    collector.finish(piece.feature, part)
                    totals.pop(piece.feature, None)
            parts.clear()  # their arrays are as long as the table, and others still refer to this

    def _pieces(
        self, shuffles: Sequence[Shuffle], width: int, wait: Callable[[int], object], first: int
    ) -> list[_Piece]:
        rows, repeats, reentrant = (
            self._job.rows,
            len(shuffles[0].donors),
            self._evaluator.reentrant,
        )
        at_once = PIECE_VALUES // (rows * width)
        if reentrant:
            balanced = -(-len(shuffles) * repeats // _FEWEST_PIECES)
            at_once = min(at_once, max(balanced, 2 * BLOCK // rows))
        cut = spans(repeats, at_once)
        # Evaluators save work where features share one array of donors, so they still do.
        parts = {id(s.donors): [s.donors[trials] for trials in cut] for s in shuffles}
        pieces = [
            _Piece(first + index, trials, Shuffle(shuffle.columns, parts[id(shuffle.donors)][j]))
            for (index, shuffle), (j, trials) in product(enumerate(shuffles), enumerate(cut))
        ]
        if reentrant and len(shuffles) * rows <= PIECE_VALUES:
            pieces.sort(key=lambda piece: piece.trials.start)  # to begin before all are drawn
        else:
            wait(repeats)
        return pieces

    def _pulse(self, done: float = 0.0) -> None:
        self._done = max(self._done, self._begun + done * self._share)
        self._progress("Scoring shuffles", min(1.0, self._done))

    def _collect(
        self,
        collectors: Sequence[Collector],
        methods: Sequence[str],
        width: int,
        work: tuple[_Piece, Responses | None],
    ) -> list[Any]:
        (feature, trials, shuffle), answer = work
        cut = spans(len(shuffle.donors), _SLICE_VALUES // (self._job.rows * width))
        slices: Iterable[Responses]
        if answer is None:
            slices = self._evaluator.respond([shuffle.part(span) for span in cut], methods)
        else:
            slices = ({key: values[span] for key, values in answer.items()} for span in cut)
        parts = [collector.new_part() for collector in collectors]
        for span, responses in zip(cut, slices, strict=True):
            among_all = slice(trials.start + span.start, trials.start + span.stop)
            batch = Batch(feature, among_all, shuffle.donors[span], self._predictor.read(responses))
            for collector, part in zip(collectors, parts, strict=True):
                collector.add(part, batch)
        return parts
