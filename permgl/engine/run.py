"""A whole permutation test: from a problem and options to a result, and a trace if wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from permgl.analysis.segments import Breakdown
from permgl.data.problem import Problem
from permgl.data.related import related_groups
from permgl.engine.diagnostics import warnings_for
from permgl.engine.evaluators.base import Shuffle
from permgl.engine.features import Feature, features_of
from permgl.engine.judge import Judge, Tally
from permgl.engine.misses import Missed, fix_misses, method_for_misses, splitting_metric
from permgl.engine.permutations.conditional import conditional_donors
from permgl.engine.permutations.plain import Shuffles, stream
from permgl.engine.result import Result
from permgl.engine.setting import Setting
from permgl.engine.summary import Summary
from permgl.engine.trace import Trace
from permgl.engine.tracing import Tracer, rows_shown, trace_bytes
from permgl.engine.trials import Trials, exactly
from permgl.kernels.loops import expect
from permgl.limits import require_memory
from permgl.options import Options
from permgl.parallel.threads import ordered_map, single_blas, spans, worker_count
from permgl.progress import Progress, silent
from permgl.tables.table import Table

_CONDITIONAL_DONORS = 1 << 25  # held at a time, as each feature has its own
_WORKING_BYTES_PER_ROW = 64
_MOST_PROBES = 3  # shuffles of a whole cluster of related columns


def run(problem: Problem, options: Options, progress: Progress = silent) -> Result:
    """Score every shuffle of every feature."""
    return exactly(lambda shortcuts: _run(problem, options, progress, shortcuts, False))[0]


def run_traced(
    problem: Problem, options: Options, progress: Progress = silent
) -> tuple[Result, Trace]:
    """The same, and what playback needs of those very trials."""
    result, trace = exactly(lambda shortcuts: _run(problem, options, progress, shortcuts, True))
    assert trace is not None
    return result, trace


def _run(
    problem: Problem, options: Options, progress: Progress, shortcuts: bool, traced: bool
) -> tuple[Result, Trace | None]:
    progress("Preparing", 0.0)
    _require_room(problem.table, options, traced)
    rng, workers, repeats = stream(options.seed), worker_count(options.n_jobs), options.repeats
    setting = Setting.of(problem, options, rng)
    table, metrics = setting.table, list(setting.metrics)
    expect(table.rows, repeats, len(table.names))
    shuffles = Shuffles(rng, table.rows, repeats, workers, progress)
    related = _related(table) if options.groups == "auto" or not options.conditional else []
    features = features_of(table.names, options.groups, related)
    breakdown = Breakdown(problem, setting.kept, options.by, options.worst_rows)
    split = bool(options.by or options.worst_rows)

    methods = {method_for_misses(metrics[0])} if traced or split else set()
    count = len(features) * repeats
    trials = Trials(setting.predictor, table, metrics, methods, count, workers, progress, shortcuts)
    misses = tracer = None
    if traced or split:
        misses = fix_misses(metrics[0], trials.baseline, problem.task == "classification")
        effect = splitting_metric(metrics[0], misses, problem.task == "classification")
        metrics += [effect] * (effect is not metrics[0])
        effect_key = metrics.index(effect)
        metrics += [Missed(replace(setting.truth, weight=None), misses)] * split
    if traced:
        tracer = Tracer(table.rows, features, repeats, options.conditional, options.seed, workers)
    judge = Judge(metrics, trials.baseline, repeats, misses, tracer.shown if tracer else None)
    summaries = [
        Summary(judge, key, setting.constant_score(metric), options.ratio)
        for key, metric in enumerate(setting.metrics)
    ]

    scored = _tallies(trials, judge, table, features, shuffles, options, workers, progress)
    for index, (donors, tally) in enumerate(scored):
        for summary in summaries:
            summary.add(tally)
        if tracer:
            tracer.add(index, tally, donors, effect_key, 1 / (repeats * effect.scale))
        if split:
            effects = tally.received[effect_key] / (repeats * effect.scale)
            missed = tally.received[len(metrics) - 1] / repeats
            breakdown.add(features[index].name, effect.label, effects, effect.weight, missed)
        tally.release()
    together = {}
    if apart := _left_apart(related, features):
        # A few more trials show whether these really hide each other.
        few = shuffles.wait()[: min(_MOST_PROBES, -(-repeats // 4))]
        plain = Judge(metrics[:1], trials.baseline)
        tallies = trials.run(plain, [Shuffle(each, few) for each in apart], shuffles.wait, 0.0)
        together = dict(zip(apart, map(summaries[0].drops_of, tallies), strict=True))
    trials.check()

    result = _result(problem, options, setting, features, summaries, trials.name, shortcuts)
    found = warnings_for(result, table, features, together)
    result = replace(
        result,
        warnings=(*result.warnings, *found),
        levels=breakdown.levels(),
        worst=breakdown.worst(),
    )
    if not (tracer and misses):
        return result, None
    return result, tracer.finish(
        shuffles.wait(), setting.kept, judge.baseline_miss, misses, effect.label, effect.weight
    )


def _related(table: Table) -> list[tuple[int, ...]]:
    if table.rows < 10_000 or not 8 < len(table.names) < 500:
        return related_groups(table)
    # After these small products BLAS's threads would spin on, in the way of the trials'.
    with single_blas():
        return related_groups(table)


def _left_apart(
    related: Sequence[tuple[int, ...]], features: Sequence[Feature]
) -> list[tuple[int, ...]]:
    grouped = [set(feature.columns) for feature in features if len(feature.columns) > 1]
    return [cluster for cluster in related if not any(set(cluster) <= each for each in grouped)]


def _require_room(table: Table, options: Options, traced: bool) -> None:
    rows, columns = min(table.rows, options.max_rows or table.rows), len(table.names)
    repeats, conditional = options.repeats, options.conditional
    needed: float = rows * (4 * repeats * (2 if conditional else 1) + _WORKING_BYTES_PER_ROW)
    needed += 32 * columns * repeats
    if traced:
        shown = rows_shown(rows, columns, repeats, conditional)
        needed += trace_bytes(shown, columns, repeats, conditional)
    require_memory(needed, f"Shuffling {rows:,} rows {repeats:,} times")


def _tallies(
    trials: Trials,
    judge: Judge,
    table: Table,
    features: Sequence[Feature],
    shuffles: Shuffles,
    options: Options,
    workers: int,
    progress: Progress,
) -> Iterator[tuple[np.ndarray, Tally]]:
    """Each feature's donors and tally."""

    def within_leaves(feature: Feature) -> np.ndarray:
        return conditional_donors(table, feature.columns, shuffles.donors, options.seed)

    at_once = _CONDITIONAL_DONORS // shuffles.donors.size if options.conditional else len(features)
    for span in spans(len(features), at_once):
        wave, donors = features[span], [shuffles.donors] * (span.stop - span.start)
        if options.conditional:
            shuffles.wait()
            for index, found in enumerate(ordered_map(within_leaves, wave, workers)):
                donors[index] = found
                progress("Finding similar rows", (span.start + index + 1) / len(features))
        work = [Shuffle(feature.columns, each) for feature, each in zip(wave, donors, strict=True)]
        yield from zip(
            donors, trials.run(judge, work, shuffles.wait, len(wave) / len(features)), strict=True
        )


def _result(
    problem: Problem,
    options: Options,
    setting: Setting,
    features: Sequence[Feature],
    summaries: Sequence[Summary],
    evaluator: str,
    shortcuts: bool,
) -> Result:
    table, names = setting.table, tuple(feature.name for feature in features)
    notes = [*problem.notes, *setting.notes]
    if options.ratio and (options.by or options.worst_rows):
        notes.append("Importances by level and by row are differences, not ratios.")
    if not shortcuts:
        notes.append("A shortcut disagreed with the model, so the model itself ran every trial.")
    first, *others = (
        Result(
            features=names,
            members=tuple(tuple(table.names[c] for c in feature.columns) for feature in features),
            rows=table.rows,
            seed=int(options.seed),
            evaluator=evaluator,
            positive=setting.truth.positive,
            conditional=bool(options.conditional),
            title=problem.title,
            notes=(*notes, *summary.notes()),
            warnings=(*problem.warnings, *summary.warnings),
            **summary.fields(),
        )
        for summary in summaries
    )
    return replace(
        first,
        others=tuple(others),
        notes=tuple(dict.fromkeys(note for each in (first, *others) for note in each.notes)),
        warnings=tuple(dict.fromkeys(text for each in (first, *others) for text in each.warnings)),
    )
