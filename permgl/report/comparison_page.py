"""Renders a comparison of results as HTML: the full report, and a short form for notebooks."""

from functools import partial
from typing import Any

from permgl.analysis.comparison import SideBySide
from permgl.report import captions, caveats, html, sections
from permgl.report import comparison as tables
from permgl.report.chart.comparison import comparison_svg, features_within
from permgl.report.comparison_findings import findings_by_result
from permgl.report.text import GLANCE, Listing

_CHART_HEIGHT = 420  # of the chart's rows, which must fit on the first printed page


def page(comparison: SideBySide) -> str:
    """Return the full HTML report on a comparison of two or more results."""
    facts = []
    for result in comparison.results:
        facts.append({"Finding": captions.conclusion(result), **sections.facts(result)})
    warnings = tables.attributed(comparison, lambda each: caveats.for_sharing(each, each.warnings))
    notes = tables.attributed(comparison, lambda each: caveats.for_sharing(each, each.notes))
    labels = dict.fromkeys(label for each in facts for label in each)
    chart = partial(comparison_svg, comparison, features_within(comparison, _CHART_HEIGHT))
    return html.filled(
        "comparison",
        **_findings(comparison),
        warnings=warnings,
        notes=notes,
        facts={label: [each.get(label, "") for each in facts] for label in labels},
        charts=sections.at_both_widths(chart),
        numbers=_numbers(comparison),
    )


def compact(comparison: SideBySide) -> str:
    """Return the HTML that a notebook shows for a comparison: the findings and the chart, with the
    table in a collapsed section.
    """
    return html.filled(
        "comparison_in_short",
        **_findings(comparison),
        warnings=tables.warnings(comparison),
        chart=comparison_svg(comparison, GLANCE),
        numbers=Listing("", "", *tables.cells_of(comparison, GLANCE)),
    )


def _findings(comparison: SideBySide) -> dict[str, Any]:
    """Return the template variables that the full and the notebook report share: the first result,
    all results' names, the heading, and the sentences on each later result.
    """
    return {
        "result": comparison.results[0],
        "names": comparison.names,
        "heading": tables.heading(comparison),
        "findings": findings_by_result(comparison),
    }


def _numbers(comparison: SideBySide) -> list[Listing]:
    """Return one table of importances and their differences for each later result against the
    first, since a single table of all results would be too wide for a page.
    """
    listings = []
    for position in range(1, len(comparison.results)):
        cells, footnotes = tables.cells_of(comparison.only(position), html.MOST_LISTED)
        listings.append(Listing("", "", cells, footnotes))
    return listings
