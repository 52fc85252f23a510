"""A comparison as sentences, as a table and as JSON."""

from typing import Any

import numpy as np

from permgl.analysis.comparison import SideBySide
from permgl.report import json
from permgl.report.text import aligned, kind_of, span
from permgl.support.errors import printable
from permgl.support.text.numbers import apart, number
from permgl.support.text.phrases import listed

_REAL = "*"
_MOST_CHANGES = 3


def columns(comparison: SideBySide) -> dict[str, Any]:
    """`Comparison.to_frame`'s table."""
    rows = []
    places = [{name: j for j, name in enumerate(each.features)} for each in comparison.results]
    for feature in comparison.features:
        sides = zip(
            comparison.names,
            comparison.results,
            places,
            (None, *comparison.differences),
            strict=True,
        )
        for name, result, place, found in sides:
            if (j := place.get(feature)) is not None:
                gap = (found.mean[j], *found.interval[j]) if found else (np.nan,) * 3
                rows.append(
                    (name, feature, result.drops[j].mean(), *gap, bool(found and found.paired[j]))
                )
    names = "name", "feature", "importance", "difference", "low", "high", "paired"
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def findings(comparison: SideBySide) -> list[str]:
    """For each later result, what differs from the first and how that was judged."""
    first, lines = comparison.names[0], []
    sides = zip(comparison.names[1:], comparison.results[1:], comparison.differences, strict=True)
    for name, result, found in sides:
        real = {result.features[j] for j in np.flatnonzero(found.real)}
        differing = [feature for feature in comparison.features if feature in real]
        shared = ~np.isnan(found.mean)
        unjudged = shared & np.isnan(found.interval).any(axis=1)
        if unjudged[shared].all():
            why = "as no difference between them has an interval"
            lines.append(printable(f"{name} cannot be judged against {first}, {why}."))
            continue
        verdict = (
            f"differs from {first} in {listed(differing)}"
            if differing
            else f"shows no clear difference from {first}"
        )
        if unjudged.any():
            largest = [j for j in np.argsort(-np.abs(found.mean), kind="stable") if unjudged[j]]
            names = listed([result.features[j] for j in largest])
            verdict += f", but {names} cannot be judged, for want of an interval"
        if found.paired[shared].all():
            how = "paired row by row, as the rows and the shuffles are the same"
        elif found.paired.any():
            how = "paired row by row where a feature's shuffles are the same, and else unpaired"
        else:
            how = "unpaired, as the two do not both hold the same rows and shuffles"
        lines.append(printable(f"{name} {verdict}. The differences are {how}."))
    return lines


def changes(comparison: SideBySide) -> list[str]:
    """For each later result, its largest differences beyond chance, and its features of its own."""
    (name, *names), (first, *later), lines = comparison.names, comparison.results, []
    for own, result, found in zip(names, later, comparison.differences, strict=True):
        real = np.flatnonzero(found.real)
        for j in real[np.argsort(-np.abs(found.mean[real]))][:_MOST_CHANGES].tolist():
            now, before = apart(result.mean[j], result.mean[j] - found.mean[j])
            lines.append(
                f"{result.features[j]} matters {'more' if found.mean[j] > 0 else 'less'} in {own}: "
                f"{now}, against {before} in {name}."
            )
        for title, one, other in ((own, result, first), (name, first, result)):
            shared = set(other.features)
            if alone := [one.features[j] for j in one.ranking if one.features[j] not in shared]:
                absent = name if one is result else own
                lines.append(f"{title} has {listed(alone)}, which {absent} lacks.")
    return list(map(printable, lines))


def table(comparison: SideBySide, limit: int | None = None) -> str:
    cells, footnotes = cells_of(comparison, limit)
    footnotes += [f"Warning: {printable(line)}" for line in warnings(comparison)]
    return "\n".join(
        [*heading(comparison), *findings(comparison), "", *aligned(cells), "", *footnotes]
    )


def warnings(comparison: SideBySide) -> list[str]:
    results = zip(comparison.names, comparison.results, strict=True)
    return [f"{name}: {line}" for name, result in results for line in result.warnings]


def dumps(comparison: SideBySide) -> str:
    results = zip(comparison.names, comparison.results, strict=True)
    first = comparison.results[0]
    return json.strict(
        {
            "format": 1,
            "metric": first.metric,
            "ratio": first.ratio,
            "results": [{"name": n, "rows": r.rows, "baseline": r.baseline} for n, r in results],
            "findings": findings(comparison),
            "features": json.records(columns(comparison)),
        }
    )


def heading(comparison: SideBySide) -> list[str]:
    results, first = zip(comparison.names, comparison.results, strict=True), comparison.results[0]
    facts = (
        f"{n}: {f'baseline {number(r.baseline)} on ' * r.labelled}{r.rows:,} rows"
        for n, r in results
    )
    return [printable(f"{kind_of(first)} as the {first.measure}. {'; '.join(facts)}.")]


def cells_of(comparison: SideBySide, limit: int | None) -> tuple[list[list[str]], list[str]]:
    """The table's header and rows, and its footnotes."""
    found, (first, *later) = columns(comparison), comparison.names
    rows = {(row["name"], row["feature"]): row for row in json.records(found)}
    like, features = float(np.abs(found["importance"]).max()), comparison.features
    cells = [
        [
            "feature",
            printable(first),
            *(h for name in later for h in (printable(name), "difference", "95% interval", "")),
        ]
    ]
    for feature in features[:limit]:
        line = [printable(feature)]
        for name in comparison.names:
            row = rows.get((name, feature))
            line.append(number(row["importance"], like) if row else "absent")
            if name != first and row and not np.isnan(row["difference"]):
                mark = _REAL if row["low"] > 0 or row["high"] < 0 else ""
                line += [number(row["difference"], like), span(row["low"], row["high"], like), mark]
            elif name != first:
                line += [""] * 3
        cells.append(line)
    footnotes = [
        f"{_REAL} differs from {printable(first)} by more than chance, each feature judged alone"
    ]
    if len(features) > len(cells) - 1:
        footnotes.insert(
            0, f"… and {len(features) - len(cells) + 1:,} more features; see to_frame()"
        )
    return cells, footnotes
