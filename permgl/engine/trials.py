"""The trial loop, shared by `explain` and the drop-in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from traceback import walk_tb
from typing import TypeVar

from permgl.engine.evaluators.base import Responses, Shuffle, baseline_of
from permgl.engine.evaluators.choose import agrees, choose, generic
from permgl.engine.evaluators.generic import Predict
from permgl.engine.judge import Judge, Tally
from permgl.engine.predictor import Predictor
from permgl.metrics import Metric, Opaque
from permgl.parallel.threads import BLOCK, evenly, kept_warning_filters, ordered_map, spans
from permgl.progress import Progress
from permgl.tables.table import Patch, Table

T = TypeVar("T")

PIECE_VALUES = 1 << 22  # responses that an evaluator hands over at a time
_WORKING_BYTES = 1 << 29  # for the row-sized arrays of all the scoring threads together
_SLICE_VALUES = 4 * BLOCK  # responses that are scored at a time
_FEWEST_PIECES = 9  # so that a table of few columns still spreads over the cores
_CHECKED_PIECES, _CHECKED_ROWS = 32, 8


class Inexact(Exception):
    """A shortcut gave another answer than the model."""


class Trials:
    """A model on a table, with the evaluator chosen for it."""

    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        metrics: Sequence[Metric],
        methods: set[str],
        count: int,
        workers: int,
        progress: Progress,
        shortcuts: bool,
    ) -> None:
        """`methods` are those needed besides the metrics' own; `count` trials will be run."""
        self._predictor, self._table, self._progress = predictor, table, progress
        self._done = self._begun = self._share = 0.0
        called = predictor.methods_to_call(methods | {m.method for m in metrics if m.method})
        scorers = {m.key: m.call for m in metrics if isinstance(m, Opaque)}
        self._predict = Predict(predictor.model, table, called)
        self._pulse()
        if shortcuts and not scorers:
            self._evaluator = choose(predictor.model, table, called, count, workers, self._pulse)
        else:
            self._evaluator = generic(
                predictor.model, table, called, scorers, count, workers, self._pulse
            )
        self.name = self._evaluator.name
        known = baseline_of(self._evaluator, table.rows)
        self._width = max([1, *(values[:1].size for key, values in known.items() if key in called)])
        self._workers = workers
        self.baseline = predictor.read({key: values[None] for key, values in known.items()})
        rows = evenly(table.rows, 2 * _CHECKED_ROWS)
        self._claims = []
        if self.name != "generic":
            self._claims.append((Patch((), rows, rows), {key: known[key][rows] for key in known}))

    def run(
        self,
        judge: Judge,
        shuffles: Sequence[Shuffle],
        wait: Callable[[int], object],
        share: float = 1.0,
    ) -> Iterator[Tally]:
        """One tally for each shuffle. They are `share` of all the work that progress is told of.

        `wait(k)` returns once the donors of the first k trials are drawn.
        """
        rows, repeats = self._table.rows, len(shuffles[0].donors)
        self._begun, self._share = self._begun + self._share, share
        reentrant = getattr(self._evaluator, "reentrant", False)
        at_once = PIECE_VALUES // (rows * self._width)
        if reentrant:
            balanced = -(-len(shuffles) * repeats // _FEWEST_PIECES)
            at_once = min(at_once, max(balanced, 2 * BLOCK // rows))
        cut = spans(repeats, at_once)
        places = list(product(range(len(shuffles)), range(len(cut))))
        if reentrant and len(shuffles) * rows <= PIECE_VALUES:
            places.sort(key=lambda place: place[1])  # so as to begin before all donors are drawn
        else:
            wait(repeats)
        # Evaluators save work where features share one array of donors, so they still do.
        parts = {id(s.donors): [s.donors[trials] for trials in cut] for s in shuffles}
        pieces = [Shuffle(shuffles[i].columns, parts[id(shuffles[i].donors)][j]) for i, j in places]
        checked = set(evenly(len(pieces), _CHECKED_PIECES).tolist()) if self._claims else set()

        def work() -> Iterator[tuple[Shuffle, Responses | None, bool]]:
            answers = [None] * len(pieces) if reentrant else self._evaluator.respond(pieces)
            for index, answer in enumerate(answers):
                wait(cut[places[index][1]].stop)
                yield pieces[index], answer, index in checked

        # Threads that run only short numpy calls spend their time passing the GIL around.
        threaded = pieces[0].donors.size * self._width >= BLOCK // 2 and len(pieces) > 1
        fitting = max(1, _WORKING_BYTES // (judge.bytes_per_row * self._width * rows))
        workers = min(self._workers, fitting) if threaded else 1
        totals: dict[int, Tally] = {}
        tallies = ordered_map(partial(self._tally, judge), work(), workers)
        for done, ((feature, part), tally) in enumerate(zip(places, tallies, strict=True), 1):
            self._pulse(done / len(pieces))
            self._claims += tally.claims
            if part:
                totals[feature].extend(tally)
            else:
                totals[feature] = tally
            if part == len(cut) - 1:
                yield totals.pop(feature)

    def check(self) -> None:
        """Raise `Inexact` unless the model agrees with a few rows of the shortcut's trials."""
        claims = self._claims[:: 1 + len(self._claims) // (2 * _CHECKED_PIECES)]
        if claims and not agrees(self._predict, claims):
            raise Inexact

    def _pulse(self, done: float = 0.0) -> None:
        self._done = max(self._done, self._begun + done * self._share)
        self._progress("Scoring shuffles", min(1.0, self._done))

    def _tally(self, judge: Judge, work: tuple[Shuffle, Responses | None, bool]) -> Tally:
        piece, answer, checked = work
        cut = spans(len(piece.donors), _SLICE_VALUES // (self._table.rows * self._width))
        slices: Iterable[Responses]
        if answer is None:
            slices = self._evaluator.respond([Shuffle(piece.columns, piece.donors[t]) for t in cut])
        else:
            slices = ({key: values[trials] for key, values in answer.items()} for trials in cut)
        tally = judge.new_tally()
        for trials, responses in zip(cut, slices, strict=True):
            donors = piece.donors[trials]
            if checked and not tally.claims:
                rows = donors[-1, evenly(self._table.rows, _CHECKED_ROWS)]  # any few will do
                claimed = {key: values[0, rows] for key, values in responses.items()}
                tally.claims.append((Patch(piece.columns, rows, donors[0, rows]), claimed))
            judge.add(tally, self._predictor.read(responses), donors)
        return tally


def exactly(attempt: Callable[[bool], T]) -> T:
    """Run `attempt(shortcuts=True)`, and again without shortcuts if the model disowns one."""
    try:
        with kept_warning_filters():
            with suppress(Inexact):
                return attempt(True)
            return attempt(False)
    except BaseException as error:
        # A notebook keeps the traceback, and its frames would keep arrays and workers alive.
        for frame, _ in walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("permgl.engine."):
                with suppress(RuntimeError):  # this frame, which is still running
                    frame.clear()
        raise
