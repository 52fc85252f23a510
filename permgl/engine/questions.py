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
from permgl.metrics import registry
from permgl.metrics.scorers import Opaque
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import BLOCK, ordered_map
from permgl.support.parallel.workers import worker_count
from permgl.support.text.phrases import find_column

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
    """The rescored `sample` of a study, with the numbers from every row if `result` has them.

    Ratios and differences follow from each other. Only their intervals need the study.
    """
    wholes = {each.metric: each for each in (result, *result.others) if each.rows == study.scored}
    if not wholes.keys() >= set(sample.metrics):
        return sample
    share = len(study.rows) / study.scored
    first, *others = (
        _converted(wholes[each.metric], each, share) for each in (sample, *sample.others)
    )
    notes = tuple(note for note in sample.notes if note != _sample_note(study))
    if first.ratio == result.ratio:
        notes = result.notes
    return replace(first, others=tuple(others), notes=notes, warnings=sample.warnings)


def _converted(whole: T, sample: T, share: float) -> T:
    """`whole` in the units of `sample`, which holds that share of its rows."""
    if sample.ratio == whole.ratio or whole.best is None:
        return whole
    loss = whole.best - whole.baseline

    def convert(values: np.ndarray) -> np.ndarray:
        return 1 + values / loss if sample.ratio else (values - 1) * loss

    drops = convert(whole.drops)
    reach = (sample.interval - sample.mean[:, None]) * np.sqrt(share)
    return replace(
        whole,
        ratio=sample.ratio,
        drops=drops,
        folds=None if whole.folds is None else convert(whole.folds),
        interval=drops.mean(axis=1, keepdims=True) + reach,
        withheld=sample.withheld,
    )


def selected_rows(study: Study, selected: Any) -> np.ndarray:
    """Positions among the study's rows, from a mask over the user's rows or positions in them."""
    selected = np.asarray(selected)
    if selected.ndim != 1 or (selected.dtype.kind not in "biu" and len(selected)):
        raise PermglError("Select rows by one True or False for each, or by their positions.")
    ids, count = study.problem.ids(study.rows), study.problem.input_rows
    if selected.dtype == bool:
        if len(selected) != count if count else len(selected) <= ids.max():
            rows = f"of the table's {count:,} rows" if count else "row"
            raise PermglError(
                f"The mask has {len(selected):,} entries, and needs one for each {rows}."
            )
        some, any_asked = np.flatnonzero(selected[ids]), selected.any()
    else:
        outside = selected[(selected < 0) | (selected >= (count or np.inf))]
        if len(outside):
            raise PermglError(
                f"The table has no row {outside[0]:,}. Give positions, which count its rows from "
                "0, and not the labels of an index."
            )
        some, any_asked = np.flatnonzero(np.isin(ids, selected)), len(selected)
    if any_asked and not len(some):
        what = "in the sample whose predictions were kept" if study.sampled else "scored"
        raise PermglError(f"None of the selected rows was {what}. Select more rows.")
    return some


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
    notes = []
    if metric.name != scoring.metrics[0].name:
        label = result.metric_label
        notes.append(f"These rows have no {label} of their own, so {metric.label} is used.")
    if study.folds:
        notes.append("These rows are scored together, whichever fold each was in.")
    return replace(found, notes=(*map(printable, notes), *found.notes))


def segments(result: Importances, study: Study, column: str) -> Columns:
    """The table of `Result.by`."""
    names = study.problem.column_names
    values = study.column(names[find_column(column, names, "to split the importance by")])
    collector = Segments(_scoring(study, study.metric[:1]), *segments_of(column, values))
    replay(study, [collector])
    return _marked(collector.columns(result.features, study.allowances), study)


def worst_rows(result: Importances, study: Study, count: int) -> Columns:
    """The table of `Result.worst_rows`."""
    collector = WorstRows(_scoring(study, study.metric[:1]), count, study.rows)
    replay(study, [collector])
    return _marked(collector.columns(result.features), study)


def regions(study: Study, feature: int) -> Regions:
    """Rules are chosen on half of the rows, and their importances come from the other half."""
    scorer, metric = _scoring(study, study.metric[:1]).row_scorer()
    if metric.scale_rows is not None:  # R² would differ between regions by their variances alone
        scorer, metric = _scoring(study, [registry.row_loss(study.truth)]).row_scorer()
    choosing = halves(study)
    changes = RowChanges(study, metric).of(feature).values.mean(axis=0)
    found = find_regions(study, feature, changes, choosing)
    masks = [region.mask(study.problem) for region in found]
    values = np.empty((len(found), 3))
    if found:
        alone = study.only(feature)
        judged = [np.flatnonzero(mask[study.rows] & ~choosing) for mask in masks]
        collector = Segments(_scoring(alone, [scorer]), judged, np.arange(len(found)))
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
    return replace(found, notes=(_sample_note(study), *found.notes)) if study.sampled else found


def _sample_note(study: Study) -> str:
    return f"This is from a random sample of {len(study.rows):,} rows, whose predictions were kept."


def _marked(columns: Columns, study: Study) -> Columns:
    """A table that is from a sample of the rows gets a column that says so."""
    if not study.sampled:
        return columns
    return {**columns, "sampled": np.ones(len(columns["feature"]), bool)}
