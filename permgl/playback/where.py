"""Where one feature matters: in its regions, in a column's segments, or in single rows."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np

from permgl.analysis.importances import Importances
from permgl.analysis.segments import segments_of
from permgl.analysis.study import Study
from permgl.engine import questions
from permgl.engine.result import Result
from permgl.playback.picking import Subset
from permgl.playback.replay import Replay
from permgl.report import charting
from permgl.report.chart.bars import UNCERTAIN, Bar, Chart
from permgl.report.text import measure_of
from permgl.support.errors import PermglError, printable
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


def table(result: Result, feature: int, split: Split | str) -> Any:
    """The pandas frame to export. Those of segments and of rows hold every feature."""
    if split is Split.REGIONS:
        return result.regions(feature)
    return result.worst_rows(WORST_ROWS) if split is Split.WORST else result.by(split)


def _regions(replay: Replay, feature: int) -> Places:
    regions, found = replay.result.found_regions(feature)
    if not regions:
        name = replay.feature_name(feature)
        return nothing(f"No short rule was found under which {name} matters much more or less.")
    bars, subsets = [], []
    for index, region in enumerate(regions):
        rule, rows = replay.on_screen(region.rule), np.flatnonzero(region.mask(replay.problem))
        value, low, high = (float(found[name][index]) for name in ("importance", "low", "high"))
        note = f"{counted(len(rows), 'row')} · {found['relative'][index]:z.1f}× overall"
        interval = None if np.isnan(low) else (low, high)
        bars.append(Bar(rule, (value,), 1, interval, low <= 0 <= high, note=note))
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
    result, kept = _alone(replay.result, feature)
    segments, labels = segments_of(column, replay.problem.column(column))
    if len(segments) > _MANY:
        order = np.argsort([-len(rows) for rows in segments], kind="stable")
        segments, labels = [segments[index] for index in order], labels[order]
    place = np.full(replay.problem.table.rows, -1, np.int32)
    place[kept.rows] = np.arange(len(kept.rows))
    found: list[Importances | None] = []
    rough = False
    for rows in segments:
        progress("Scoring segments", len(found) / len(segments))
        some = place[rows]
        some = some[some >= 0]
        try:
            found.append(questions.within(result, kept, some, most and most // len(segments)))
            rough |= found[-1] is not None and found[-1].rows < len(some)
        except PermglError:  # none of its rows was kept, or none has any weight
            found.append(None)
    # One axis holds one metric: the chosen one, unless no segment has it.
    metrics = Counter(each.metric_label for each in found if each)
    metric = max(metrics, key=lambda label: (label == result.metric_label, metrics[label]))
    bars, subsets = [], []
    for label, rows, each in zip(labels, segments, found, strict=True):
        bar = charting.bar(each, 0) if each else Bar("", (), 0, instead=("no row to score",))
        if each and each.metric_label != metric:
            own = f"{short(bar.mean)} {measure_of(each, each.metric_label)}"
            bar = Bar("", (), 0, instead=(f"no {metric} here", own))
        level = printable(cell(label))
        bars.append(replace(bar, name=level, members=(), note=counted(len(rows), "row")))
        subsets.append(Subset(f"Where {replay.on_screen(column)} is {level}", rows))
    used = sum(each.rows for each in found if each)
    sample = f"from a sample of {used:,} rows" if rough or kept.sampled else ""
    facts = measure_of(result, metric), "95% intervals", sample
    return Places(_chart(facts, bars), tuple(subsets), rough)


def _worst_rows(replay: Replay, feature: int) -> Places:
    result, kept = _alone(replay.result, feature)
    problem = replay.problem
    found = questions.worst_rows(result, kept, WORST_ROWS)
    if not len(found["row"]):
        return nothing(f"No row is hurt by shuffling {replay.feature_name(feature)}.")
    ids, targets = problem.ids(kept.rows), found.get("prediction", found["target"])
    bars = [
        Bar(f"Row {row:,}", (float(value),), 1, note=printable(cell(target)))
        for row, value, target in zip(found["row"], found["importance"], targets, strict=True)
    ]
    subsets = tuple(
        Subset(bar.name, kept.rows[ids == row]) for bar, row in zip(bars, found["row"], strict=True)
    )
    sample = f"among a sample of {len(kept.rows):,}" * kept.sampled
    measure = f"each row's {measure_of(result, found['metric'][0])}, and its {problem.target}"
    return Places(_chart((measure, sample), bars), subsets)


def _alone(result: Result, feature: int) -> tuple[Result, Study]:
    """A result and its study for one feature, in differences as the exported tables are."""
    own = slice(feature, feature + 1)
    one = replace(result, features=result.features[own], members=result.members[own], ratio=False)
    return one, result.stored("Where a feature matters").only(feature)


def _chart(facts: tuple[str, ...], bars: list[Bar]) -> Chart:
    # The signs beside the values are explained here, as there is no room for a key.
    sized = [bar for bar in bars if not (bar.uncertain or bar.indistinct)]
    signs = (
        "* no interval" * any(bar.withheld for bar in sized),
        f"? {UNCERTAIN}" * any(bar.uncertain for bar in bars),
    )
    facts += signs
    return Chart("", charting.fact_line(facts), tuple(bars))


def nothing(why: str) -> Places:
    """No bars, but some words."""
    return Places(Chart("", why, ()))
