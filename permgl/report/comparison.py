"""Presents a comparison of several results as tables, as text for a terminal, and as JSON."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from permgl.analysis.comparison import SideBySide
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.score_change import overall_of
from permgl.analysis.shifts import Shift
from permgl.report import caveats, json, text
from permgl.report.comparison_findings import findings_by_result
from permgl.support.errors import printable
from permgl.support.text.numbers import number
from permgl.support.text.phrases import listed


def findings(comparison: SideBySide) -> list[str]:
    """Return sentences on how each later result in a comparison differs from the first. If there
    are several later ones, each sentence starts with its result's name.
    """
    by_result = findings_by_result(comparison)
    if len(by_result) == 1:
        return by_result[comparison.names[1]]
    sentences = []
    for name, own in by_result.items():
        sentences += [f"{printable(name)}: {sentence}" for sentence in own]
    return sentences


def suspects(comparison: SideBySide) -> list[str]:
    """Return the names of the features that may explain a later result's fall in score, each
    result's likeliest first.
    """
    names = [name for contrast in comparison.contrasts for name in contrast.suspects]
    return list(dict.fromkeys(names))


def score_columns(comparison: SideBySide) -> dict[str, Any]:
    """Return the columns of a table with each result's score, its difference from the first with an
    interval, and its mean prediction and target.
    """
    overall = [overall_of(result) for result in comparison.results]
    changes = [contrast.score for contrast in comparison.contrasts]
    return {
        "name": list(comparison.names),
        "score": [each.score for each in overall],
        "difference": [np.nan, *(change.difference for change in changes)],
        "low": [np.nan, *(change.low for change in changes)],
        "high": [np.nan, *(change.high for change in changes)],
        "mean_prediction": [each.mean_prediction for each in overall],
        "mean_target": [each.mean_target for each in overall],
    }


def columns(comparison: SideBySide) -> dict[str, Any]:
    """Return a comparison as a table (lists by column name) with a row for each feature in each
    result. It gives the feature's importance, and how that differs from the first result's.
    """
    means = [result.mean for result in comparison.results]
    table = defaultdict(list)
    for feature in comparison.features:
        for position, name in enumerate(comparison.names):
            index = comparison.places[position].get(feature)
            if index is None:
                continue
            row = {"name": name, "feature": feature, "importance": means[position][index]}
            row |= _against_first(comparison, position, index)
            for key, value in row.items():
                table[key].append(value)
    return dict(table)


def _against_first(comparison: SideBySide, position: int, index: int) -> dict[str, Any]:
    """Return a dict on how feature `index` of the result at `position` differs from the first
    result: the change in importance, its interval and p-value, and how far the feature's values
    shifted. For the first result itself, the numbers are NaN.
    """
    if position == 0:
        unknown = dict.fromkeys(("difference", "low", "high"), np.nan)
        return unknown | {"paired": False, "p_value": np.nan, "shift": np.nan, "outside": np.nan}
    found = comparison.differences[position - 1]
    shift = _shift_of(comparison, position, index)
    return {
        "difference": found.mean[index],
        "low": found.interval[index, 0],
        "high": found.interval[index, 1],
        "paired": bool(found.paired[index]),
        "p_value": found.p_values[index],
        "shift": shift.size,
        "outside": shift.outside,
    }


def _shift_of(comparison: SideBySide, position: int, index: int) -> Shift:
    """Return how the values of feature `index` in the result at `position` differ from its values
    in the first result, or an empty `Shift` if that is not known.
    """
    shifts = comparison.contrasts[position - 1].shifts
    return Shift() if shifts is None else shifts[index]


def table(comparison: SideBySide, limit: int | None = None) -> str:
    """Return a comparison as terminal text: its findings, a table of at most `limit` features'
    importances in each result, and the warnings.
    """
    lines = [heading(comparison)]
    by_result = findings_by_result(comparison)
    for name, sentences in by_result.items():
        lines.append("")
        if len(by_result) > 1:
            lines.append(printable(f"{name} against {comparison.names[0]}"))
        for sentence in sentences:
            lines += text.wrapped(sentence, "- ")
    cells, footnotes = cells_of(comparison, limit)
    footnotes += [f"Warning: {printable(line)}" for line in warnings(comparison)]
    return "\n".join([*lines, "", *text.aligned(cells), "", *footnotes])


def warnings(comparison: SideBySide) -> list[str]:
    """Return the compared results' warnings, each after the names of the results that have it."""
    return attributed(comparison, lambda result: caveats.merged(result, result.warnings))


def attributed(comparison: SideBySide, lines_of: Callable[[Evaluation], list[str]]) -> list[str]:
    """Return each distinct line that `lines_of` gives for a comparison's results, after the names
    of those that gave it, as in "old and new: Rows are weighted."
    """
    owners: dict[str, list[str]] = {}
    for name, result in zip(comparison.names, comparison.results, strict=True):
        for line in lines_of(result):
            owners.setdefault(line, []).append(name)
    return [f"{listed(names)}: {line}" for line, names in owners.items()]


def dumps(comparison: SideBySide) -> str:
    """Return a comparison of results as JSON text: their scores and importances, sentences on how
    they differ, and the features that may explain a fall in score.
    """
    results = []
    for name, result in zip(comparison.names, comparison.results, strict=True):
        results.append({"name": name, "rows": result.rows, "baseline": result.baseline})
    first = comparison.results[0]
    return json.strict(
        {
            "format": 1,
            "metric": first.metric,
            "ratio": first.ratio,
            "results": results,
            "scores": json.records(score_columns(comparison)),
            "suspects": suspects(comparison),
            "findings": findings(comparison),
            "features": json.records(columns(comparison)),
        }
    )


def heading(comparison: SideBySide) -> str:
    """Return the line above a comparison's table, such as "Importance as the drop in R². old: 500
    rows; new: 800 rows."
    """
    first = comparison.results[0]
    sizes = []
    for name, result in zip(comparison.names, comparison.results, strict=True):
        sizes.append(f"{name}: {text.rows_in_words(result.rows, text.rows_asked(result))}")
    return printable(f"{text.kind_of(first)} as the {text.measure(first)}. {'; '.join(sizes)}.")


def cells_of(comparison: SideBySide, limit: int | None) -> tuple[list[list[str]], list[str]]:
    """Return a comparison's table as (rows of text under a header, footnotes). It gives at most
    `limit` features' importances in each result, and their differences from the first.
    """
    used = {result.features[index] for result in comparison.results for index in result.used}
    ranked = [feature for feature in comparison.features if feature in used]
    unused = [feature for feature in comparison.features if feature not in used]
    features = ranked[:limit]
    # One broken column can dwarf all else, and must not round the first result's figures away.
    like = text.largest_size(comparison.results[0].mean)
    if not like:
        like = max(text.largest_size(result.mean) for result in comparison.results)
    table = [["feature", *map(printable, features)]]
    for position in range(len(comparison.results)):
        table += _columns_of(comparison, position, features, like)

    footnotes = []
    if len(features) < len(ranked):
        footnotes.append(f"Also used: {listed(ranked[len(features) :])}.")
    if unused:
        footnotes.append(f"Unused: {listed(unused)}.")
    first = printable(comparison.names[0])
    footnotes.append(f"clear: it differs from {first} beyond chance (false discovery rate 5%)")
    footnotes.append(_pairing_in_words(comparison))
    if any(column[0] == "shift" for column in table[2:]):
        footnotes.append(f"shift: how far its values are from those in {first}, from 0 to 1")
    return [list(row) for row in zip(*table, strict=True)], footnotes


def _columns_of(
    comparison: SideBySide, position: int, features: list[str], like: float
) -> list[list[str]]:
    """Return titled columns of text on `features` in the result at `position`: their importances
    and, for a later result, how they differ from the first. Decimals suit the number `like`.
    """
    means = comparison.results[position].mean
    indices = [comparison.places[position].get(feature) for feature in features]
    importances = [printable(comparison.names[position])]
    importances += ["absent" if index is None else number(means[index], like) for index in indices]
    if position == 0:
        return [importances]

    found = comparison.differences[position - 1]
    real = found.real
    rows = [["difference", "95% interval", "clear", "shift"]]
    has_shifts = False
    for index in indices:
        if index is None or np.isnan(found.mean[index]):
            rows.append([""] * 4)
            continue
        size = _shift_of(comparison, position, index).size
        has_shifts |= size > 0
        low, high = found.interval[index]
        rows.append(
            [
                number(found.mean[index], like),
                text.span(low, high, like),
                "yes" if real[index] else "",
                "" if np.isnan(size) else f"{size:.2f}",
            ]
        )
    others = [list(column) for column in zip(*rows, strict=True)]
    if not has_shifts:
        others.pop()
    return [importances, *others]


def _pairing_in_words(comparison: SideBySide) -> str:
    """Return a footnote on whether the differences in importance between results were paired row by
    row, which needs the same rows and shuffles in both.
    """
    shared = [found.paired[~np.isnan(found.mean)] for found in comparison.differences]
    paired = np.concatenate(shared)
    if paired.all():
        return "The differences are paired row by row, as the rows and the shuffles are the same."
    if paired.any():
        return "The differences are paired row by row where rows and shuffles are the same."
    return "The differences are unpaired, as the results do not hold the same rows and shuffles."
