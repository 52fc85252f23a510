"""Chooses the size of a random sample of rows whose importances take only seconds, where all rows
would take long.

A window shows that sample first, and a long `explain` suggests it. Timings decide only whether
there is a sample and which round size it has: its numbers are those that `max_rows` gives.
"""

from time import perf_counter

from permgl.data.problem import Problem
from permgl.models.responses import PREDICT
from permgl.options import Options
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.progress import Progress, Stopwatch, rough_duration

SIZES = (100, 200, 500, 1000, 2000, 5000, 10_000, 20_000)
QUICK = 1.5  # seconds that the sample may take; a run of up to twice this needs none
LONG = 20.0  # seconds of scoring, from which a run says what a sample would save

_LEAST_SAVING = 4  # a sample must have this many times fewer rows than the table
_CHEAPEST_PREDICTION = 40e-9  # seconds for each row, feature and repeat, with its scoring
_TREE_SHORTCUT = 30  # about how many times quicker than their own library the kernel runs trees
_PROBED_ROWS = (16, 128, 1024, 8192)
_MEASURABLE = 0.04  # seconds of a call, beside which its fixed cost is small
_SCORING = "Scoring shuffles"


def quick_rows(problem: Problem, options: Options) -> int | None:
    """Return how many rows to sample so that a first result comes in about 1.5 s, judged by timing
    the model, or None if all rows are quick enough.
    """
    rows = _scored_rows(problem, options)
    if rows < _LEAST_SAVING * SIZES[0]:
        return None
    trials = len(problem.table.names) * options.repeats
    seconds_per_row = trials * _seconds_per_prediction(problem, options)
    if rows * seconds_per_row < 2 * QUICK:
        return None
    return _size_within(rows, seconds_per_row)


def advising(progress: Progress, problem: Problem, options: Options) -> Progress:
    """Return the `progress` callback wrapped so that, once scoring looks like taking over 20 s, the
    stage's text suggests a value of `max_rows` and says how long that would take.
    """
    rows = _scored_rows(problem, options)
    if rows < _LEAST_SAVING * SIZES[0]:
        return progress
    stopwatch = Stopwatch()
    scoring = _SCORING

    def report(stage: str, done: float) -> None:
        nonlocal scoring
        stopwatch.update(stage, done)
        if stage != _SCORING:
            progress(stage, done)
            return
        seconds = stopwatch.seconds_in_all
        if scoring == _SCORING and seconds is not None and seconds > LONG:
            size = _size_within(rows, seconds / rows)
            sooner = rough_duration(seconds * size / rows)
            scoring = f"{_SCORING} (max_rows={size} or --max-rows {size} would take {sooner})"
        progress(scoring, done)

    return report


def _scored_rows(problem: Problem, options: Options) -> int:
    """Return how many rows a run scores: all of the table's, or `options.max_rows` if that is
    fewer.
    """
    return min(problem.table.rows, options.max_rows or problem.table.rows)


def _size_within(rows: int, seconds_per_row: float) -> int:
    """Return the largest round sample size, from 100 to 20,000, that takes at most 1.5 s at
    `seconds_per_row` and is at most a quarter of the table's `rows`. Return 100 if none is.
    """
    most = min(QUICK / seconds_per_row, rows / _LEAST_SAVING)
    return max((size for size in SIZES if size <= most), default=SIZES[0])


def _seconds_per_prediction(problem: Problem, options: Options) -> float:
    """Estimate the seconds needed to predict and score one row in one shuffle, by timing the model
    on more and more rows. Return 0 if the model fails on a part of the table.
    """
    model = problem.model
    assert model is not None
    seconds = 0.0
    for wanted in _PROBED_ROWS:
        rows = problem.table.take(evenly(problem.table.rows, wanted))
        try:
            # The quicker of two calls counts, as the first may load libraries or wake threads.
            calls = []
            for _ in range(2):
                started = perf_counter()
                model.call(PREDICT, rows.X)
                calls.append(perf_counter() - started)
        except PermglError:  # it takes only the whole table, or the run will say what is wrong
            return 0.0
        seconds = min(calls) / rows.rows
        if min(calls) > _MEASURABLE or wanted >= problem.table.rows:
            break
    if model.tree_count and options.evaluator == "auto":
        seconds /= _TREE_SHORTCUT
    return max(seconds, _CHEAPEST_PREDICTION)
