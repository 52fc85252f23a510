"""A whole permutation test: from a problem and options to a result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from permgl.analysis.importances import Early
from permgl.analysis.intervals import Design
from permgl.analysis.origin import origin_of
from permgl.analysis.refits import refit_variance
from permgl.analysis.segments import segments_of
from permgl.analysis.study import Study
from permgl.analysis.verdicts import Allowance
from permgl.data import structured
from permgl.data.dummies import dummy_sets
from permgl.data.problem import Problem
from permgl.data.related import related_groups
from permgl.engine.collectors.base import Collector
from permgl.engine.collectors.predictions import BUDGET_BYTES, Predictions
from permgl.engine.collectors.scores import Scores
from permgl.engine.collectors.segments import Segments
from permgl.engine.collectors.tracer import Tracer, rows_shown, trace_bytes
from permgl.engine.collectors.worst_rows import WorstRows
from permgl.engine.diagnostics import warnings_for
from permgl.engine.evaluators.base import Job, Shuffle
from permgl.engine.features import dummies_apart, features_of
from permgl.engine.passes import exactly, start_passes
from permgl.engine.permutations.donors import Donors
from permgl.engine.permutations.plain import draw_rows, stream
from permgl.engine.result import Result
from permgl.engine.scoring import Scoring
from permgl.engine.summary import summarise
from permgl.engine.trials import Trials
from permgl.metrics.base import Truth
from permgl.models.predictor import Predictor
from permgl.models.responses import PREDICT
from permgl.options import Options
from permgl.support.errors import PermglError
from permgl.support.limits import require_memory
from permgl.support.parallel.workers import Workers
from permgl.support.progress import Progress, silent
from permgl.support.text.phrases import find_column

# Is told of each feature under the first metric, as soon as its drops are known.
Finished = Callable[[Early], None]

_WORKING_BYTES_PER_ROW = 64
_BYTES_PER_SCORE = 24  # the baseline's, a trial's, and the model's working copy
_MOST_PROBES = 3  # shuffles of a whole cluster of related columns
_SLOW_SECONDS, _MANY_PREDICTIONS = 2.0, 1_000_000  # from which a missed shortcut is worth a note


def run(
    problem: Problem,
    options: Options,
    progress: Progress = silent,
    *,
    trace: bool = False,
    finished: Finished | None = None,
) -> Result:
    """Score every shuffle of every feature.

    With `trace`, the result's study is for a window: it can play every row that fits in memory,
    and refers to the problem's own table instead of a copy.
    """
    _require_room(problem, options, trace)

    def attempt(shortcuts: bool) -> Result:
        with Workers(options.n_jobs) as workers:
            return _Run(problem, options, workers, progress).result(shortcuts, trace, finished)

    return exactly(attempt, options.evaluator == "auto")


class _Run:
    """One attempt. It chooses the rows and features, and then has collectors gather the trials."""

    def __init__(
        self, problem: Problem, options: Options, workers: Workers, progress: Progress
    ) -> None:
        progress("Preparing", 0.0)
        workers.pulse = partial(_preparing, progress)
        self.options, self.progress, rng = options, progress, stream(options.seed)
        model = problem.model
        assert model is not None
        self.origin = origin_of(problem, options)
        classify = problem.task == "classification"
        self.predictor = Predictor.of(model, problem.table, problem.y, classify, problem.positive)
        self.problem = problem = _sampled(_with_positive(problem, self.predictor), options, rng)
        table = problem.table
        self.related = (
            related_groups(table) if options.groups == "auto" or not options.conditional else []
        )
        self.dummies = dummy_sets(table)
        self.features = features_of(table.names, options.groups, self.related, self.dummies)
        self.job = Job(
            (), table.rows, len(self.features), options.repeats, workers, model.tree_count
        )
        self.donors = Donors(problem, self.job, rng, options.seed, progress)
        classes, methods = self.predictor.classes, self.predictor.methods
        truth = Truth(
            problem.y, problem.weight, classes, problem.positive, methods, self.job.compiled
        )
        design = Design(table.rows, None, problem.units, self.job.compiled)
        folds = [fold.rows for fold in problem.folds]
        self.scoring = Scoring(problem, truth, design, options.repeats, options.metric, folds)
        _require_room_for_scores(self.scoring, options)

    def result(self, shortcuts: bool, trace: bool, finished: Finished | None) -> Result:
        problem, options, scoring, features = (
            self.problem,
            self.options,
            self.scoring,
            self.features,
        )
        started, names = time.perf_counter(), tuple(feature.name for feature in features)
        scores = [
            Scores(m, options.repeats, scoring.design, options.ratio) for m in scoring.metrics
        ]
        if finished:
            scores[0].finished = partial(_tell, finished, names)
        predictions = None
        if problem.structured is None:
            predictions = Predictions(scoring, features, options.conditional, options.seed, trace)
        elif trace or options.by or options.worst_rows:
            raise structured.no_rows(trace)
        segments = {name: self._segments(name) for name in options.by}
        worst = WorstRows(scoring, options.worst_rows) if options.worst_rows else None
        columns = [feature.columns for feature in features]
        tracer = None
        if trace and predictions:
            tracer = Tracer(scoring, predictions, columns, options.conditional, options.seed)
        extras = [each for each in (predictions, *segments.values(), worst, tracer) if each]
        evaluator, together = self._collect(scores, extras, shortcuts)

        bias = [Allowance(bias=self.donors.bias.get(index, 0.0)) for index in range(len(features))]
        study = _allowing_for_refits(predictions.study(bias), scores[0]) if predictions else None
        allowances = study.allowances if study else bias
        result = summarise(Result, scores, allowances, scoring, features=names, **self._facts())
        if tracer and study:
            found = tracer.trace(
                self.donors.wait(None), result.trial_scores, self.job.workers.count
            )
            study = replace(study, trace=found)
        notes = [
            *problem.notes,
            *result.notes,
            *self._notes(shortcuts, time.perf_counter() - started),
        ]
        if study and study.sampled:
            notes.append(
                f"Effects and regions come from a random sample of {len(study.rows):,} rows, whose "
                "predictions were kept."
            )
        return replace(
            result,
            evaluator="model" if options.evaluator == "model" else evaluator,
            notes=tuple(notes),
            warnings=(
                *problem.warnings,
                *result.warnings,
                *warnings_for(result, problem, study, columns, together),
                *dummies_apart(problem.table.names, features, self.dummies),
            ),
            levels={name: each.columns(names, allowances) for name, each in segments.items()},
            worst=worst.columns(names) if worst else None,
            study=study,
        )

    def _collect(
        self, scores: list[Scores], extras: Sequence[Collector], shortcuts: bool
    ) -> tuple[str, dict[tuple[int, ...], np.ndarray]]:
        """Run the trials. Returns the evaluator's name, and the drops of related clusters."""
        collectors = [*scores, *extras]
        passes = start_passes(
            self.problem, self.predictor, self.job, collectors, shortcuts, self.progress
        )
        for first, wave in self.donors.waves(self.features, self.options.conditional):
            for trials, own in passes:
                trials.run(own, wave, self.donors.wait, first, len(wave) / len(self.features))
        leading = next(trials for trials, own in passes if scores[0] in own)
        together = self._together(leading, scores[0])
        for trials, _ in passes:
            trials.check()
        return leading.name, together

    def _together(self, trials: Trials, first: Scores) -> dict[tuple[int, ...], np.ndarray]:
        """A few more trials show whether related columns really hide each other."""
        grouped = [set(feature.columns) for feature in self.features if len(feature.columns) > 1]
        grouped += map(set, self.dummies)  # these get a warning of their own
        apart = [each for each in self.related if not any(set(each) <= group for group in grouped)]
        if not apart or self.options.conditional:
            return {}
        few = self.donors.wait(None)[: min(_MOST_PROBES, -(-self.options.repeats // 4))]
        probe = Scores(first.metric, len(few), None)
        probe.start(trials.baseline)
        probe.estimator.loss = first.estimator.loss
        trials.run([probe], [Shuffle(each, few) for each in apart], self.donors.wait, share=0.0)
        return {
            c: found.drops.mean(axis=1) for c, found in zip(apart, probe.estimates, strict=True)
        }

    def _segments(self, name: str) -> Segments:
        names = self.problem.column_names
        column = self.problem.column(names[find_column(name, names, "to split the importance by")])
        return Segments(self.scoring, *segments_of(name, column))

    def _facts(self) -> dict[str, object]:
        names = self.problem.table.names
        return {
            "members": tuple(tuple(names[j] for j in feature.columns) for feature in self.features),
            "seed": int(self.options.seed),
            "evaluator": "",
            "origin": self.origin,
            "conditional": bool(self.options.conditional),
        }

    def _notes(self, shortcuts: bool, seconds: float) -> list[str]:
        options, notes = self.options, []
        if options.ratio and (options.by or options.worst_rows):
            notes.append("Importances by level and by row are differences, not ratios.")
        if not shortcuts and options.evaluator == "auto":
            notes.append(
                "A shortcut disagreed with the model, so the model itself ran every trial."
            )
        if seconds > _SLOW_SECONDS or self.job.predictions >= _MANY_PREDICTIONS:
            notes += dict.fromkeys(self.job.declined)
        return notes


def _preparing(progress: Progress, done: float = 0.0) -> None:
    progress("Preparing", 0.0)


def _tell(finished: Finished, names: Sequence[str], feature: int, scores: Scores) -> None:
    drops, ratio = scores.estimates[-1].drops.mean(axis=1), scores.estimator.loss is not None
    finished(Early(names[feature], drops, scores.metric.label, ratio))


def _with_positive(problem: Problem, predictor: Predictor) -> Problem:
    if problem.positive is None and predictor.classes is not None and len(predictor.classes) == 2:
        return replace(problem, positive=predictor.classes.tolist()[1])
    return problem


def _sampled(problem: Problem, options: Options, rng: np.random.RandomState) -> Problem:
    """The rows that scikit-learn draws for `max_samples`."""
    rows, wanted = problem.table.rows, options.max_rows
    if wanted is None or wanted >= rows:
        return problem
    kept = draw_rows(rng, rows, wanted)
    note = f"{wanted:,} of {rows:,} rows were drawn to be scored."
    problem = problem.take(np.sort(kept) if problem.folds else kept)
    if any(fold.rows.stop - fold.rows.start < 2 for fold in problem.folds):
        raise PermglError(f"{wanted:,} rows leave a fold nothing to shuffle. Raise max_rows.")
    return replace(problem, notes=(*problem.notes, note))


def _allowing_for_refits(study: Study, first: Scores) -> Study:
    if not study.problem.folds:
        return study
    factors = refit_variance(study, first.estimates)
    pairs = zip(study.allowances, factors, strict=True)
    return replace(study, allowances=tuple(each._replace(variance=f) for each, f in pairs))


def _require_room(problem: Problem, options: Options, trace: bool) -> None:
    table = problem.table
    rows, columns = min(table.rows, options.max_rows or table.rows), len(table.names)
    repeats, conditional = options.repeats, options.conditional
    needed: float = rows * (4 * repeats * (2 if conditional else 1) + _WORKING_BYTES_PER_ROW)
    needed += 32 * columns * repeats + min(BUDGET_BYTES, 8 * rows * columns * repeats)
    if trace:
        shown = rows_shown(rows, columns, repeats, conditional)
        # A trace of all rows takes over the memory of the plain shuffles.
        needed += trace_bytes(shown, columns, repeats, conditional) - 4 * repeats * rows * (
            shown == rows
        )
    require_memory(needed, f"Shuffling {rows:,} rows {repeats:,} times")


def _require_room_for_scores(scoring: Scoring, options: Options) -> None:
    """Labels alone are predicted in batches. Scores take a number for every row and class."""
    rows, classes = len(scoring.truth.y), scoring.truth.classes
    whole = options.evaluator == "model" or any(m.method != PREDICT for m in scoring.metrics)
    if whole and classes is not None and len(classes) > 2:
        require_memory(
            _BYTES_PER_SCORE * rows * len(classes),
            f"Scoring {rows:,} rows of {len(classes):,} classes",
            "Score a sample of the rows (--max-rows).",
        )
