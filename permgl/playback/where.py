"""Where one feature matters: in its regions, in a column's segments, or in single rows."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np

from permgl.analysis.evaluation import Evaluation, segment_table, worst_row_table
from permgl.analysis.importances import Columns
from permgl.analysis.segments import segments_of
from permgl.playback.picking import Subset
from permgl.playback.replay import Replay
from permgl.report import charting
from permgl.report.chart.bars import Bar, Chart
from permgl.report.text import measure_of
from permgl.result import Result
from permgl.study.query import Query
from permgl.study.study import Study
from permgl.support.errors import printable
from permgl.support.progress import Progress
from permgl.support.text.numbers import cell, short
from permgl.support.text.phrases import counted

WORST_ROWS = 20
_MANY = 13  # segments, past which they are listed by size and not in their own order


class Split(Enum):
    """The ways to split the rows, besides a column's name."""

    REGIONS = "its regions"
    WORST = "its worst rows"


@dataclass(frozen=True, eq=False)
class Places:
    """A chart, and the rows behind each of its bars. `charting.stretch` gives it its axis."""

    chart: Chart
    subsets: tuple[Subset, ...] = ()
    rough: bool = False  # whether more of the kept rows could be used


def places(
    replay: Replay, feature: int, split: Split | str, most: int | None, progress: Progress
) -> Places:
    """Segments are scored on at `most` so many predictions."""
    if split is Split.REGIONS:
        return _regions(replay, feature)
    if split is Split.WORST:
        return _worst_rows(replay, feature)
    return _segments(replay, feature, split, most, progress)


def table(evaluation: Evaluation, feature: int, split: Split | str) -> Any:
    """The pandas frame to export. Those of segments and of rows hold every feature."""
    result = Result(evaluation)
    if split is Split.REGIONS:
        return result.regions(feature)
    return result.worst_rows(WORST_ROWS) if split is Split.WORST else result.by(split)


def _regions(replay: Replay, feature: int) -> Places:
    regions, found = replay.result.regions_of(feature) or ([], {})
    if not regions:
        name = replay.feature_name(feature)
        return nothing(f"No short rule was found under which {name} matters much more or less.")
    bars, subsets = [], []
    for index, region in enumerate(regions):
        rule, rows = replay.on_screen(region.rule), np.flatnonzero(region.mask(replay.problem))
        note = f"{counted(len(rows), 'row')} · {found['relative'][index]:z.1f}× overall"
        bars.append(replace(_bar(found, index), name=rule, note=note))
        subsets.append(Subset(f"Where {rule}", rows))
    facts = (
        measure_of(replay.result, found["metric"][0]),
        "95% intervals",
        "judged on half the rows",
    )
    return Places(replace(_chart(facts, bars), stacked=True), tuple(subsets))


def _segments(
    replay: Replay, feature: int, column: str, most: int | None, progress: Progress
) -> Places:
    """Chart a feature's importance within each level of a column."""
    progress("Scoring segments", 0.0)
    result = replay.result
    kept = _alone(result, feature)
    found = segment_table(kept, Query((result.scorer,), most=most), column)
    position = {label: index for index, label in enumerate(found["level"])}
    segments, labels = segments_of(column, replay.problem.column(column))
    if len(segments) > _MANY:
        order = np.argsort([-len(rows) for rows in segments], kind="stable")
        segments = [segments[index] for index in order]
        labels = labels[order]
    # One axis holds one metric: the chosen one, unless no segment has it.
    metrics: Counter[str] = Counter(found["metric"])
    metric = max(metrics, key=lambda label: (label == result.metric_label, metrics[label]))

    bars = []
    subsets = []
    for label, rows in zip(labels, segments, strict=True):
        index = position.get(label)
        if index is None or np.isnan(found["importance"][index]):
            bar = Bar("", (), 0, instead=("no row to score",))
        elif found["metric"][index] != metric:
            own = (
                f"{short(found['importance'][index])} {measure_of(result, found['metric'][index])}"
            )
            bar = Bar("", (), 0, instead=(f"no {metric} here", own))
        else:
            bar = _bar(found, index)
        level = printable(cell(label))
        bars.append(replace(bar, name=level, note=counted(len(rows), "row")))
        subsets.append(Subset(f"Where {replay.on_screen(column)} is {level}", rows))
    used = int(np.sum(found["rows"]))
    sample = f"from a sample of {used:,} rows" if "sampled" in found else ""
    facts = measure_of(result, metric), "95% intervals", sample
    return Places(_chart(facts, bars), tuple(subsets), used < len(kept.recipients))


def _bar(table: Columns, index: int) -> Bar:
    """Return the unnamed bar for one row of a table of segments or regions."""
    value, low, high = (float(table[name][index]) for name in ("importance", "low", "high"))
    interval = None if np.isnan(low) else (low, high)
    return Bar("", (value,), 1, interval, low <= 0 <= high)


def _worst_rows(replay: Replay, feature: int) -> Places:
    result = replay.result
    kept = _alone(result, feature)
    problem = replay.problem
    found = worst_row_table(kept, Query((result.scorer,), worst_rows=WORST_ROWS))
    if not len(found["row"]):
        return nothing(f"No row is hurt by shuffling {replay.feature_name(feature)}.")
    ids, targets = problem.ids(kept.recipients), found.get("prediction", found["target"])
    bars = [
        Bar(f"Row {row:,}", (float(value),), 1, note=printable(cell(target)))
        for row, value, target in zip(found["row"], found["importance"], targets, strict=True)
    ]
    subsets = tuple(
        Subset(bar.name, kept.recipients[ids == row])
        for bar, row in zip(bars, found["row"], strict=True)
    )
    sample = f"among a sample of {len(kept.recipients):,}" * kept.sampled
    measure = f"each row's {measure_of(result, found['metric'][0])}, and its {problem.target}"
    return Places(_chart((measure, sample), bars), subsets)


def _alone(result: Evaluation, feature: int) -> Study:
    """Return a result's study for one of its features."""
    return result.study.with_rows("Where a feature matters").only(feature)


def _chart(facts: tuple[str, ...], bars: list[Bar]) -> Chart:
    """Return a chart of some bars under a line of facts."""
    return Chart("", charting.fact_line(facts), tuple(bars))


def nothing(why: str) -> Places:
    """No bars, but some words."""
    return Places(Chart("", why, ()))
