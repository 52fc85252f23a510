"""Later questions. The run's own collectors answer them, fed from the study instead of a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.importances import Columns, Importances
from permgl.analysis.regions import Region, find_regions, halves
from permgl.analysis.segments import segments_of
from permgl.analysis.study import Study
from permgl.analysis.trace import Trace
from permgl.engine.collectors.base import Batch, Collector, methods_of
from permgl.engine.collectors.scores import Scores
from permgl.engine.collectors.segments import Segments
from permgl.engine.collectors.tracer import Tracer
from permgl.engine.collectors.worst_rows import WorstRows
from permgl.engine.scoring import Scoring
from permgl.engine.summary import summarise
from permgl.errors import PermglError, printable
from permgl.metrics import registry
from permgl.metrics.scorers import Opaque
from permgl.parallel.threads import BLOCK, ordered_map
from permgl.parallel.workers import worker_count
from permgl.text.phrases import find_column

T = TypeVar("T", bound=Importances)


class Regions(NamedTuple):
    """A feature's regions, the one where it matters most first, and `Result.regions`' table."""

    regions: list[Region]
    columns: Columns


def replay(study: Study, collectors: Sequence[Collector]) -> None:
    """Feed the stored trials to some collectors."""
    methods = methods_of(collectors)
    baseline = study.before(methods)
    for collector in collectors:
        collector.start(baseline)

    def collect(feature: int) -> list[Any]:
        batch = Batch(
            feature, slice(0, study.repeats), study.donors[feature], study.after(feature, methods)
        )
        parts = [collector.new_part() for collector in collectors]
        for collector, part in zip(collectors, parts, strict=True):
            collector.add(part, batch)
        return parts

    workers = worker_count(-1) if study.donors[0].size >= BLOCK // 2 else 1
    for feature, parts in enumerate(ordered_map(collect, range(len(study.columns)), workers)):
        for collector, part in zip(collectors, parts, strict=True):
            collector.finish(feature, part)


def rescored(result: T, study: Study, wanted: Sequence[Any], ratio: bool) -> T:
    """The result under other metrics, or as ratios."""
    scoring = _scoring(study, wanted, study.folds)
    for metric in scoring.metrics:
        if isinstance(metric, Opaque):
            raise PermglError(
                f"{printable(metric.label)} needs the model itself, or answers that it was not "
                "asked for. Run again with that metric."
            )
    scores = [Scores(metric, study.repeats, study.design, ratio) for metric in scoring.metrics]
    replay(study, scores)
    return _like(result, study, scoring, scores)


def on_all_rows(sample: T, result: T, study: Study) -> T:
    """A result's ratios as differences, or the reverse, with the intervals of its `sample`.

    The drops and the marks follow from those on every row. Only the intervals need the study.
    """

    def converted(found: T, whole: T) -> T:
        scores = whole.trial_scores
        drops = whole.baseline - scores
        if found.ratio and whole.best is not None:
            drops = 1 + drops / (whole.best - whole.baseline)
        reach = (found.interval - found.mean[:, None]) * np.sqrt(len(study.rows) / study.scored)
        interval = drops.mean(axis=1, keepdims=True) + reach
        changed: dict[str, Any] = {"interval": interval, "withheld": found.withheld, "folds": None}
        return (
            whole
            if found.ratio == whole.ratio
            else replace(whole, drops=drops, ratio=found.ratio, **changed)
        )

    first, *others = map(converted, (sample, *sample.others), (result, *result.others))
    return replace(first, others=tuple(others))


def within(result: T, study: Study, some: np.ndarray, most: int | None = None) -> T:
    """The result within `some` of the rows (ascending). Past `most` rows, a sample is used."""
    if not len(some):
        raise PermglError("No row is selected. Choose at least one.")
    scored = study.scored if study.sampled else len(some)
    study = replace(study.thinned(most, some), scored=scored)
    if study.truth.weight is not None and not study.truth.weight.any():
        raise PermglError("The selected rows have no weight. Choose others.")
    scoring = _scoring(study, study.metric[:1])
    metric = scoring.within(np.arange(len(study.rows)), study.before())
    if metric is None:
        raise PermglError("The selected rows cannot be scored. Choose others.")
    scores = Scores(metric, study.repeats, study.design, result.ratio)
    replay(study, [scores])
    found = _like(result, study, scoring, [scores])
    if metric.name == scoring.metrics[0].name:
        return found
    note = f"These rows have no {result.metric_label} of their own, so {metric.label} is used."
    return replace(found, notes=(printable(note), *found.notes))


def segments(result: Importances, study: Study, column: str) -> Columns:
    """The table of `Result.by`."""
    names = study.problem.column_names
    values = study.column(names[find_column(column, names, "to split the importance by")])
    collector = Segments(_scoring(study, study.metric[:1]), *segments_of(column, values))
    replay(study, [collector])
    return _marked(collector.columns(result.features, study.allowances), study)


def worst_rows(result: Importances, study: Study, count: int) -> Columns:
    """The table of `Result.worst_rows`."""
    collector, ids = WorstRows(_scoring(study, study.metric[:1]), count), study.problem.row_ids
    replay(study, [collector])
    rows = study.rows if ids is None else ids[study.rows]
    return _marked(collector.columns(result.features, rows), study)


def regions(study: Study, feature: int) -> Regions:
    """Rules are chosen on half of the rows, and their importances come from the other half."""
    scoring = _scoring(study, study.metric[:1])
    metric = scoring.row_metric()
    if metric.scale_rows is not None:  # R² would differ between regions by their variances alone
        scoring = _scoring(study, [registry.row_loss(study.truth)])
        metric = scoring.row_metric()
    choosing = halves(study)
    changes = RowChanges(study, metric).of(feature).values.mean(axis=0)
    found = find_regions(study, feature, changes, choosing)
    masks = [region.mask(study.problem) for region in found]
    values = np.empty((len(found), 3))
    if found:
        alone = study.only(feature)
        judged = [np.flatnonzero(mask[study.rows] & ~choosing) for mask in masks]
        collector = Segments(_scoring(alone, [metric.name]), judged, np.arange(len(found)))
        replay(alone, [collector])
        table = collector.columns([""], alone.allowances)
        values = np.column_stack([table[name] for name in ("importance", "low", "high")])
    order = np.argsort(-values[:, 0], kind="stable")
    share = study.scored / study.problem.table.rows
    columns = {
        "rule": np.array([region.rule for region in found], object)[order],
        "rows": np.array([round(mask.sum() * share) for mask in masks], int)[order],
        **dict(zip(("importance", "low", "high"), values[order].T, strict=True)),
        "relative": values[order, 0] / (changes.mean() or 1),
        "metric": np.full(len(found), metric.label, object),
    }
    return Regions([found[index] for index in order], columns)


def trace_of(result: Importances, study: Study) -> Trace:
    """What playback needs, with the result's own scores."""
    scores = result.trial_scores
    if study.trace is not None:
        return replace(study.trace, scores=scores)
    conditional = study.donors.strides[0] != 0 and len(study.columns) > 1
    scoring = _scoring(study, study.metric[:1])
    tracer = Tracer(scoring, study, study.columns, conditional, result.seed)
    replay(study, [tracer])
    return tracer.trace(study.donors[0].copy(), scores)


def _scoring(study: Study, wanted: Sequence[Any], folds: Sequence[slice] = ()) -> Scoring:
    return Scoring(study.problem, study.truth, study.design, study.repeats, wanted, folds)


def _like(result: T, study: Study, scoring: Scoring, scores: Sequence[Scores]) -> T:
    kept = "features", "members", "seed", "evaluator", "conditional", "title", "origin"
    facts = {name: getattr(result, name) for name in kept}
    found = summarise(type(result), scores, study.allowances, scoring, **facts)
    note = f"This is from a random sample of {len(study.rows):,} rows, whose predictions were kept."
    return replace(found, notes=(note, *found.notes)) if study.sampled else found


def _marked(columns: Columns, study: Study) -> Columns:
    return (
        {**columns, "sampled": np.ones(len(columns["feature"]), bool)} if study.sampled else columns
    )
