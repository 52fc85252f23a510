"""Runs permutation importance from start to end, and returns the scores and stored predictions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.analysis.allowances import with_drift, with_refits
from permgl.analysis.collectors.base import Collector
from permgl.analysis.collectors.by_segment import BySegment
from permgl.analysis.collectors.scores import Scores
from permgl.analysis.collectors.worst_rows import WorstRows
from permgl.analysis.evaluation import Evaluation, evaluate
from permgl.analysis.explanations import position_of_row
from permgl.analysis.importances import with_distinct_names
from permgl.analysis.origin import origin_of
from permgl.analysis.performance import Performance
from permgl.analysis.scoring import Scoring
from permgl.analysis.segments import segments_of
from permgl.data import structured
from permgl.data.dummies import dummy_sets
from permgl.data.problem import Problem
from permgl.data.related import related_groups
from permgl.data.remarks import Cure, Remark
from permgl.engine.diagnostics import warnings_for
from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.features import dummies_apart, features_of
from permgl.engine.keeper import BUDGET_BYTES, Keeper, played_bytes, rows_played
from permgl.engine.later_swaps import RunModel
from permgl.engine.passes import exactly, start_passes
from permgl.engine.permutations import conditional
from permgl.engine.permutations.donors import Donors
from permgl.engine.permutations.plain import draw_rows, stream
from permgl.engine.quick_sample import advising
from permgl.engine.trials import Trials
from permgl.loading import load
from permgl.metrics.base import Truth
from permgl.models.predictor import Predictor
from permgl.models.responses import PREDICT
from permgl.options import Options
from permgl.sources import Saved, Source
from permgl.study.query import Query, Question, Topic
from permgl.study.sampling import Allowance, Design
from permgl.study.study import Study, Summary
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_memory
from permgl.support.parallel.workers import Workers
from permgl.support.progress import Progress, silent
from permgl.support.text.numbers import number
from permgl.support.text.phrases import find_column, name_and_sign

_WORKING_BYTES_PER_ROW = 64
_BYTES_PER_SCORE = 24  # the baseline's, a trial's, and the model's working copy
_MOST_PROBES = 3  # shuffles of a whole cluster of related columns
_MANY_PREDICTIONS = 1_000_000  # from which a missed shortcut is worth a note


def result_of(
    source: Source, options: Options, progress: Progress, playback: bool = False
) -> Evaluation:
    """Load the table and model that `source` describes, compute their permutation importance, and
    return the results that `options` ask for. A saved result is returned without a new run.

    With `playback`, the result also holds what a window needs to animate the shuffles.
    """
    if isinstance(source, Saved):
        return source.result
    problem = load(source, progress)
    playback = playback and problem.structured is None
    return run(problem, options, advising(progress, problem, options), playback=playback)


def run(
    problem: Problem,
    options: Options,
    progress: Progress = silent,
    *,
    playback: bool = False,
) -> Evaluation:
    """Compute the permutation importance of a loaded model and table (`problem`), and return the
    results that `options` ask for.

    `progress(stage, fraction)` is called as the work goes on, and may cancel it by raising. With
    `playback`, the result also holds what a window needs to animate the shuffles.
    """
    for row in options.why:
        position_of_row(problem, row)  # a row that cannot be explained is refused before the run
    study = study_of(problem, options, progress, playback=playback)
    return evaluate(study, Query.of(options)).answered(progress)


def study_of(
    problem: Problem,
    options: Options,
    progress: Progress = silent,
    *,
    playback: bool = False,
) -> Summary:
    """Score every shuffle of every feature, and return a `Study`: the importances from all rows,
    with the rows, shuffles and predictions from which other results can be computed later.

    With `playback` it also holds what a window needs to animate as many rows as fit in memory, and
    refers to the problem's own table instead of a copy. If only the user's scorer can read the
    target, a plain `Summary` without rows is returned.
    """
    _require_room(problem, options, playback)
    ordinary = problem.ordinary
    problem = replace(problem, ordinary=None)  # the study is not to keep its models alive

    def attempt(shortcuts: bool) -> Summary:
        with Workers(options.n_jobs) as workers:
            return _Run(problem, options, workers, progress).study(shortcuts, playback)

    study = exactly(attempt, options.evaluator == "auto")
    if ordinary is None:
        return study
    return _with_ordinary_score(study, ordinary, progress)


class _Run:
    """One attempt at computing permutation importance. Creating it chooses the rows and features,
    and `study` scores their shuffles. It is made again if a fast way of predicting proves inexact.
    """

    def __init__(
        self, problem: Problem, options: Options, workers: Workers, progress: Progress
    ) -> None:
        progress("Preparing", 0.0)
        workers.pulse = partial(_preparing, progress)
        self.options = options
        self.progress = progress
        self.origin = origin_of(problem, options)
        model = problem.model
        assert model is not None
        classify = problem.task == "classification"
        self.predictor = Predictor.of(model, problem.table, problem.y, classify, problem.positive)

        rng = stream(options.seed)
        self.whole = _with_positive(problem, self.predictor)
        problem, self.drawn = _sampled(self.whole, options, rng)
        self.problem = problem
        table = problem.table
        self.related: Sequence[tuple[int, ...]] = []
        if options.groups == "auto" or not options.conditional:
            self.related = related_groups(table)
        self.dummies = dummy_sets(table)
        self.features = features_of(table.names, options.groups, self.related, self.dummies)
        self.job = Job(
            (), table.rows, len(self.features), options.repeats, workers, model.tree_count
        )
        self.donors = Donors(problem, self.job, rng, options.seed, progress)

        truth = Truth(
            problem.y,
            problem.weight,
            self.predictor.classes,
            problem.positive,
            self.predictor.methods,
            self.job.compiled,
        )
        self.scoring = Scoring(
            problem,
            truth,
            Design(table.rows, None, problem.units, self.job.compiled, problem.weight),
            options.repeats,
            options.metric,
            [fold.rows for fold in problem.folds],
            fixed_cut=problem.example is not None and problem.example.boundary is not None,
        )
        _require_room_for_scores(self.scoring, options)

    def study(self, shortcuts: bool, playback: bool) -> Summary:
        """Predict and score every shuffle, and return the results with their warnings and the
        stored predictions.

        `shortcuts` allows fast ways of predicting, such as the compiled tree kernel, in place of
        calls to the model. `playback` also stores what a window needs to animate the shuffles.
        """
        options = self.options
        scoring = self.scoring
        names = tuple(feature.name for feature in self.features)
        columns = [feature.columns for feature in self.features]
        if self.problem.structured is not None and (playback or options.by or options.worst_rows):
            raise structured.no_rows(playback)

        scores = [
            Scores(metric, options.repeats, scoring.design, options.ratio)
            for metric in scoring.metrics
        ]
        keeper = None
        if self.problem.structured is None:
            keeper = Keeper(scoring, columns, options.conditional, options.seed, playback)
        splits = {name: self._segments(name) for name in options.by}
        segments = {name: BySegment(scoring, *split) for name, split in splits.items()}
        performance: dict[str | None, Performance] = {}
        if keeper is not None:
            performance[None] = Performance(scoring)
        for name, split in splits.items():
            performance[name] = Performance(scoring, *split)
        worst = WorstRows(scoring, options.worst_rows) if options.worst_rows else None
        wanted = keeper, *segments.values(), *performance.values(), worst
        others = [each for each in wanted if each is not None]
        evaluator, together = self._collect(scores, others, shortcuts)

        study = self._summary(evaluator, shortcuts)
        allowances = tuple(Allowance(bias=self.donors.bias.get(j, 0.0)) for j in range(len(names)))
        if keeper is not None:
            study = self._with_rows(study, keeper, allowances, playback)
            study = self._with_model(study, keeper.sample.rows, shortcuts)
            study = replace(study, allowances=with_drift(study, self.problem))
            allowances = with_refits(study, scoring.wanted[0], scores[0].estimates)
            study = replace(study, allowances=allowances)

        answers: dict[Question, Any] = {}
        movement = None if keeper is None else keeper.moved.movement()
        per_metric = []
        for scorer, collector, notes in zip(scoring.wanted, scores, scoring.notes, strict=True):
            own = allowances
            if isinstance(study, Study) and collector is not scores[0]:
                own = with_refits(study, scorer, collector.estimates)
            per_metric.append(collector.importances(own, notes, movement))
        for position, importances in enumerate(with_distinct_names(per_metric)):
            answers[Question(Topic.IMPORTANCES, position, options.ratio)] = importances
        for name, by_segment in segments.items():
            answers[Question(Topic.SEGMENTS, 0, name)] = by_segment.columns(names, allowances)
        for column, measured in performance.items():
            answers[Question(Topic.PERFORMANCE, 0, column)] = measured.table
        if worst is not None:
            answers[Question(Topic.WORST_ROWS, 0, options.worst_rows)] = worst.columns(names)
        if keeper is not None and keeper.missed is not None:
            answers[Question(Topic.OUTCOMES, 0)] = keeper.missed.outcomes()
        study = replace(study, answers=answers)

        warnings = (
            *self.problem.warnings,
            *warnings_for(per_metric[0], study, self.problem, columns, together),
            *dummies_apart(self.problem.table.names, self.features, self.dummies),
        )
        return replace(study, warnings=warnings)

    def _collect(
        self, scores: list[Scores], others: Sequence[Collector], shortcuts: bool
    ) -> tuple[str, dict[tuple[int, ...], np.ndarray]]:
        """Predict every shuffle, and pass the predictions to `scores` (one accumulator for each
        metric) and to the `others`. `shortcuts` allows fast ways of predicting.

        Returns the name of the way that was used, such as "trees", and {column positions: drop in
        score in each repeat} for each cluster of correlated columns, shuffled together.
        """
        passes = start_passes(
            self.problem, self.predictor, self.job, [*scores, *others], shortcuts, self.progress
        )
        for first, wave in self.donors.waves(self.features, self.options.conditional):
            for trials, own in passes:
                trials.run(own, wave, self.donors.wait, first, len(wave) / len(self.features))
        leading = next(trials for trials, own in passes if scores[0] in own)
        together = self._shuffle_clusters(leading, scores[0])
        for trials, _ in passes:
            trials.check()
        return leading.name, together

    def _shuffle_clusters(self, trials: Trials, first: Scores) -> dict[tuple[int, ...], np.ndarray]:
        """Shuffle each cluster of correlated columns together a few times, to see whether its
        columns hide each other's importance. Return {column positions: drop in score in each
        repeat}.

        `trials` makes the predictions, and `first` supplies the metric. Clusters that are already
        shuffled as a group are left out, as are all under conditional shuffles.
        """
        grouped = [set(feature.columns) for feature in self.features if len(feature.columns) > 1]
        grouped += map(set, self.dummies)  # these get a warning of their own
        apart = [each for each in self.related if not any(set(each) <= group for group in grouped)]
        if not apart or self.options.conditional:
            return {}
        repeats = min(_MOST_PROBES, -(-self.options.repeats // 4))
        donors = self.donors.wait(None)[:repeats]
        probe = Scores(first.metric, repeats, None)
        probe.start(trials.baseline)
        probe.estimator.loss = first.estimator.loss
        trials.run([probe], [Swap(each, donors) for each in apart], self.donors.wait, share=0.0)
        drops = [estimate.drops.mean(axis=1) for estimate in probe.estimates]
        return dict(zip(apart, drops, strict=True))

    def _segments(self, name: str) -> tuple[list[np.ndarray], np.ndarray]:
        """Split the scored rows by their value, or range of values, in the column `name`. Return
        each part's row positions and the parts' labels.
        """
        names = self.problem.column_names
        column = self.problem.column(names[find_column(name, names, "to split the rows by")])
        return segments_of(name, column)

    def _summary(self, evaluator: str, shortcuts: bool) -> Summary:
        """Return a `Summary` of the run's features, metrics, settings and notes, with no results
        yet. `evaluator` names how the predictions were made, and `shortcuts` says whether faster
        ways than calling the model were allowed.
        """
        problem = self.problem
        options = self.options
        notes = list(problem.notes)
        if not shortcuts and options.evaluator == "auto":
            notes.append(
                "A shortcut disagreed with the model, so the model itself ran every trial."
            )
        if options.conditional and problem.table.rows < conditional.MIN_ROWS:
            notes.append(
                f"Finding similar rows takes at least {conditional.MIN_ROWS} rows, so these are "
                "plain shuffles, not conditional ones."
            )
        if self.job.predictions >= _MANY_PREDICTIONS:
            notes += dict.fromkeys(self.job.declined)
        names = problem.table.names
        return Summary(
            features=tuple(feature.name for feature in self.features),
            members=tuple(tuple(names[j] for j in feature.columns) for feature in self.features),
            metrics=self.scoring.wanted,
            scored=problem.table.rows,
            seed=int(options.seed),
            conditional=bool(options.conditional),
            positive=problem.positive,
            evaluator="model" if options.evaluator == "model" else evaluator,
            title=problem.title,
            notes=tuple(notes),
            origin=self.origin,
            example=problem.example,
        )

    def _with_rows(
        self, summary: Summary, keeper: Keeper, allowances: tuple[Allowance, ...], borrow: bool
    ) -> Study:
        """Return a `Study` that adds to `summary` the table's rows, the shuffles and predictions
        that `keeper` stored, and each feature's corrections to its interval (`allowances`).

        The rows that it uses are copied, unless `borrow` lets it refer to the user's own table.
        """
        donors = self.donors.wait(None)
        study = Study(
            **summary.description(),
            rows=self.problem,
            swaps=keeper.swaps(donors),
            predictions=keeper.predictions(),
            allowances=allowances,
            sample_weight=keeper.sample.weight,
            shown=keeper.shown(donors),
        )
        if study.sampled:
            note = (
                f"Effects and regions come from a random sample of {len(study.recipients):,} rows, "
                "whose predictions were kept."
            )
            study = replace(study, notes=(*study.notes, note))
        if borrow:
            return study
        # It is trimmed as its file is, since effects and regions read the whole table.
        trimmed = study.trimmed()
        if trimmed is study:
            return replace(study, rows=self.problem.copy())
        return trimmed

    def _with_model(self, study: Study, kept: np.ndarray, shortcuts: bool) -> Study:
        """Return a copy of `study` that refers to the model, so that it can predict further
        shuffles, by fast ways if `shortcuts` allows them.

        `kept` are the positions, among the scored rows, of those whose predictions the study
        stores. If the study holds only some of the rows, the others are read from the user's own
        table.
        """
        problem = study.problem
        if problem is None or problem.table.rows < self.whole.table.rows:
            problem = self.whole
        if self.drawn is not None:
            kept = self.drawn[kept]
        live = RunModel.of(study, problem, kept, self.predictor, self.options.n_jobs, shortcuts)
        return replace(study, live=live)


def _preparing(progress: Progress, done: float = 0.0) -> None:
    """Tell the `progress` callback that the run is still being prepared, which gives the user a
    chance to stop it. `done` is ignored.
    """
    progress("Preparing", 0.0)


def _with_positive(problem: Problem, predictor: Predictor) -> Problem:
    """Return `problem` with the second of a binary classifier's classes as the positive class,
    unless the user has named one. Any other problem is returned unchanged.
    """
    if problem.positive is None and predictor.classes is not None and len(predictor.classes) == 2:
        return replace(problem, positive=predictor.classes.tolist()[1])
    return problem


def _sampled(
    problem: Problem, options: Options, rng: np.random.RandomState
) -> tuple[Problem, np.ndarray | None]:
    """Return `problem` cut down to `options.max_rows` random rows, and those rows' positions. If
    all rows are to be scored, return it unchanged, and None.

    The rows are those that scikit-learn's `max_samples` draws from the same `rng`.
    """
    rows = problem.table.rows
    wanted = options.max_rows
    if wanted is None or wanted >= rows:
        return problem, None
    kept = draw_rows(rng, rows, wanted)
    if problem.folds:
        kept = np.sort(kept)
    problem = problem.take(kept)
    if any(fold.rows.stop - fold.rows.start < 2 for fold in problem.folds):
        raise PermglError(f"{wanted:,} rows leave a fold too few to score. Raise max_rows.")
    note = f"{wanted:,} of {rows:,} rows were drawn to be scored."
    return replace(problem, notes=(*problem.notes, note)), kept


def _with_ordinary_score(study: Summary, ordinary: Problem, progress: Progress) -> Summary:
    """Return `study` with a note of the model's score on `ordinary`, the same data split at random
    rather than by group or time, and of the options that choose that split.
    """
    assert ordinary.model is not None
    table = ordinary.table
    classify = ordinary.task == "classification"
    predictor = Predictor.of(ordinary.model, table, ordinary.y, classify, ordinary.positive)
    truth = Truth(ordinary.y, ordinary.weight, predictor.classes, study.positive, predictor.methods)
    folds = [fold.rows for fold in ordinary.folds]
    scoring = Scoring(ordinary, truth, Design(table.rows), 1, study.metrics[:1], folds)
    scores = Scores(scoring.metrics[0], 1, None)
    start_passes(ordinary, predictor, Job((), table.rows, 1, 1), [scores], False, progress)
    metric, sign = name_and_sign(scores.metric.label)
    note = Remark(
        "Which rows belong together is a guess, so the model was also fitted on an ordinary random "
        f"split. There, {printable(metric)} is {number(sign * scores.estimator.baseline)}.",
        "To get that split, give --unit none --time none, or unit=None and time=None.",
        Cure("Split at random", {"unit": "none", "time": "none"}),
    )
    return replace(study, notes=(*study.notes, note))


def _require_room(problem: Problem, options: Options, playback: bool) -> None:
    """Raise `PermglError` if the run's row permutations, working arrays and stored predictions
    cannot fit in memory. With `playback`, count what a window stores to animate the shuffles too.
    """
    rows = min(problem.table.rows, options.max_rows or problem.table.rows)
    columns = len(problem.table.names)
    repeats = options.repeats
    donor_bytes = 4 * repeats * (2 if options.conditional else 1)
    needed: float = rows * (donor_bytes + _WORKING_BYTES_PER_ROW)
    needed += 32 * columns * repeats
    needed += min(BUDGET_BYTES, 8 * rows * columns * repeats)
    if playback:
        played = rows_played(rows, columns, repeats, options.conditional)
        needed += played_bytes(played, columns, repeats, options.conditional)
        if played == rows:  # they then share the donors of the plain shuffles
            needed -= 4 * repeats * rows
    require_memory(needed, f"Shuffling {rows:,} rows {repeats:,} times")


def _require_room_for_scores(scoring: Scoring, options: Options) -> None:
    """Raise `PermglError` if a multiclass run needs a probability or decision value for every row
    and class, and those cannot fit in memory.
    """
    classes = scoring.truth.classes
    if classes is None or len(classes) <= 2:
        return
    if options.evaluator == "model" or any(each.method != PREDICT for each in scoring.metrics):
        rows = len(scoring.truth.y)
        require_memory(
            _BYTES_PER_SCORE * rows * len(classes),
            f"Scoring {rows:,} rows of {len(classes):,} classes",
            "Score a sample of the rows (--max-rows).",
        )
