"""The parts of a report, as plain values for its templates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.grid import Grid
from permgl.analysis.importances import MOST_REGIONS, Columns
from permgl.data.remarks import in_plain_words, most_serious_first
from permgl.report import captions, text
from permgl.report.chart.effect import effect_svg, shared_span
from permgl.report.chart.shuffle import shuffle_svg
from permgl.report.charting import result_svg
from permgl.report.redaction import without_values
from permgl.support.text.numbers import apart, cell, number, short
from permgl.support.text.phrases import counted

FEWEST_BARS = 10
MOST_LEVELS, FEATURES_ACROSS, MOST_WORST_ROWS = 40, 5, 200


class Listing(NamedTuple):
    """A table with its words."""

    title: str
    lead: str
    cells: Sequence[Sequence[Any]]  # the header comes first
    footnotes: Sequence[str] = ()


class Shaded(NamedTuple):
    """A cell with an estimate, its interval, and its share of the table's largest."""

    value: str
    interval: str
    share: float


class CurveSection(NamedTuple):
    name: str
    words: str
    svg: str


def chart(result: Evaluation) -> str:
    """The window's chart, of the features that matter and a few more, and without the warnings."""
    most = min(max(len(result.leading) + 3, FEWEST_BARS), text.GLANCE)
    return result_svg(replace(result, warnings=()), most)


def shuffle(result: Evaluation, grid: Grid) -> str:
    """The picture of a feature's first shuffle, with the scores over all rows."""
    drop = result.drops[grid.feature, 0]
    if result.ratio or not result.labelled:
        what = "loss ratio" if result.ratio else "mean change"
        return shuffle_svg(grid, ("", f"{what} {short(drop)}"))
    before, after = apart(result.baseline, result.baseline - drop)
    return shuffle_svg(grid, (f"{result.metric_label} {before}", f"{result.metric_label} {after}"))


def remarks(result: Evaluation, lines: Sequence[str]) -> list[str]:
    """Notes or warnings in plain words, without the cells that they quote."""
    origin = result.origin
    names = [*result.features, *(name for own in result.members for name in own), *result.levels]
    names += [origin.target, origin.table, *origin.aside] if origin else []
    plain = map(in_plain_words, most_serious_first(lines))
    return [without_values(line, [*names, result.positive]) for line in plain]


def facts(result: Evaluation) -> dict[str, str]:
    """What was tested, and how."""
    origin, groups = result.origin, sum(len(own) > 1 for own in result.members)
    shape = " × ".join(map(counted, origin.shape, ("row", "column"))) if origin else ""
    kind = "among similar rows" if result.conditional else "over all rows"
    found = {
        "Model": origin.model if origin else result.title,
        "Test data": origin and " from ".join(filter(None, (shape, origin.table))),
        "Target": origin and origin.target,
        "Positive class": None if result.positive is None else cell(result.positive),
        "Rows scored": f"{result.rows:,}"
        + ("" if result.folds is None else f", in {result.folds.shape[1]} folds"),
        "Features": f"{len(result.features):,}"
        + f", with {counted(groups, 'group')} of columns" * bool(groups),
        "Importance": result.measure,
        "Shuffles": f"{result.repeats:,} of each feature, {kind}, with seed {result.seed}",
        "Run on": origin and f"{origin.date[:10]} at {origin.date[11:16]} UTC",
        "Software": origin and ", ".join(" ".join(pair) for pair in origin.versions.items()),
    }
    return {name: value for name, value in found.items() if value}


def curves(result: Evaluation, most: int) -> list[CurveSection]:
    """The effects of the leading features, on one scale."""
    found = ((result.features[j], result.effect_of(j)) for j in result.leading[:most])
    effects = {name: effect for name, effect in found if effect and len(effect.values) > 1}
    span = shared_span(list(effects.values())) if effects else None
    return [
        CurveSection(name, captions.effect_in_words(name, effect), effect_svg(effect, span))
        for name, effect in effects.items()
    ]


def regions(result: Evaluation) -> list[Listing]:
    """A table for each leading feature that matters much more in some rows than in others."""
    found = ((result.features[j], result.region_table(j)) for j in result.leading[:MOST_REGIONS])
    return [
        Listing(
            name,
            captions.regions_in_words(name, table),
            text.region_cells(table),
            [f"Importance here is the {text.measure_of(result, table['metric'][0])}."],
        )
        for name, table in found
        if table and len(table["rule"])
    ]


def segment(result: Evaluation, column: str, table: Columns) -> Listing:
    """The leading features across, and down the column's levels that are not a handful of rows."""
    count, features = len(result.features), result.ranking[:FEATURES_ACROSS].tolist()
    rows, metrics = np.array(table["rows"][::count]), table["metric"][::count]
    large = np.flatnonzero(rows >= FEWEST_ROWS)
    shown = np.sort(large[np.argsort(-rows[large], kind="stable")[:MOST_LEVELS]]).tolist()
    value, low, high = text.segment_arrays(table, count)[:, shown][:, :, features]
    used = [metrics[level] for level in shown]
    mixed = len(set(used)) > 1
    cells: list[list[Any]] = [[column, "rows", *(result.features[j] for j in features)]]
    for place, level in enumerate(shown):
        alike = value[[metric == used[place] for metric in used]]
        darkest, like = np.quantile(np.nan_to_num(np.abs(alike)), (0.95, 1)).tolist()
        cells.append([cell(table["level"][level * count]) + f" ({used[place]})" * mixed])
        cells[-1].append(f"{rows[level]:,}")
        cells[-1] += [
            Shaded(
                number(own, like, 3),
                "" if np.isnan(ends[0]) else " to ".join(number(end, like, 3) for end in ends),
                float(np.clip(np.nan_to_num(own / (darkest or 1)), 0, 1)),
            )
            for own, *ends in zip(value[place], low[place], high[place], strict=True)
        ]
    footnotes = []
    if small := len(rows) - len(large):
        footnotes.append(f"Left out: {counted(small, 'level')} with under {FEWEST_ROWS} rows.")
    if len(large) > len(shown):
        footnotes.append(f"These are the {len(shown)} largest of {len(large):,} levels.")
    if "sampled" in table:
        footnotes.append(text.FROM_A_SAMPLE)
    measure = text.measure_of(result, " or ".join(dict.fromkeys(used or metrics)))
    intervals = ", with its 95% interval" * bool(np.isfinite(low).any())
    return Listing(f"By {column}", f"The {measure} within each level{intervals}.", cells, footnotes)


def worst_rows(result: Evaluation) -> Listing | None:
    """Only where they were asked for, as they are single rows."""
    if not (table := result.worst) or not len(table["row"]):
        return None
    rank = {result.features[j]: place for place, j in enumerate(result.ranking.tolist())}
    ranks = np.array([rank[feature] for feature in table["feature"]])
    order = np.argsort(ranks, kind="stable").tolist()
    shown = order[: min(MOST_WORST_ROWS, np.count_nonzero(ranks < FEWEST_BARS) or len(order))]
    like = float(np.max(table["importance"]))
    outcomes = table.get("prediction", table["target"])
    outcome, verb = ("true value", "hurt") if result.labelled else ("prediction", "move")
    cells = [["feature", "row", outcome, "importance"]] + [
        [
            table["feature"][at],
            f"{table['row'][at]:,}",
            cell(outcomes[at]),
            number(table["importance"][at], like),
        ]
        for at in shown
    ]
    measure = text.measure_of(result, table["metric"][0])
    footnotes = [f"Rows are counted from 0. Importance here is the {measure}, for the one row."]
    if len(order) > len(shown):
        footnotes.append(f"These are {len(shown)} of {len(order):,}, for the leading features.")
    return Listing(
        "Worst rows", f"The rows that each feature's shuffles {verb} most.", cells, footnotes
    )


def numbers(result: Evaluation, most: int) -> list[Listing]:
    """The table of `to_text` for each metric."""
    return [
        Listing(f"As the {each.measure}", text.scores(each), *text.cells_of(each, most))
        for each in (result, *result.others)
    ]
