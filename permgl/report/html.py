"""A result or a comparison as a report's page, and in short for a notebook."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.comparison import SideBySide
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.grid import shuffle_grid
from permgl.analysis.importances import Columns
from permgl.report import captions, sections, text
from permgl.report import comparison as compared
from permgl.report.chart.comparison import comparison_svg
from permgl.report.chart.light import in_light_colours
from permgl.report.text import GLANCE
from permgl.study.study import Study
from permgl.support.errors import PermglError, printable
from permgl.version import __version__

MOST_CURVES, CURVES_IN_SHORT, MOST_LISTED = 8, 4, 2000

_LONGEST_TEXT = 1000
_LONG_WORD = re.compile(r"(\S{40})\S{21,}(\S{20})")  # names often differ only at the end
_REVERSING = re.compile("[\u202a-\u202e\u2066-\u2069]")  # would turn the rest of a sentence round


def page(result: Evaluation) -> str:
    """Return the whole report on a result."""
    grid = shuffle_grid(result)
    segments = result.levels or _by_class(result)
    return _filled(
        "result",
        **_summary(result, MOST_CURVES),
        warnings=sections.remarks(result, result.warnings),
        notes=sections.remarks(result, result.notes),
        facts=sections.facts(result),
        regions=sections.regions(result),
        segments=[sections.segment(result, *each) for each in segments.items()],
        grid=grid,
        shuffle=grid and sections.shuffle(result, grid),
        worst=sections.worst_rows(result),
        numbers=sections.numbers(result, MOST_LISTED),
    )


def _by_class(result: Evaluation) -> Mapping[str, Columns]:
    """Return a classifier's importances within each class, or nothing if they cannot be had."""
    study = result.study
    if not isinstance(study, Study) or study.classes is None or not study.rows.labelled:
        return {}
    try:
        return result.ask(by=(study.rows.target,), worst_rows=0).levels
    except PermglError:  # too many classes
        return {}


def compact(result: Evaluation) -> str:
    """The findings, the chart and the first effects, with the numbers folded away."""
    return _filled(
        "result_in_short",
        **_summary(result, CURVES_IN_SHORT),
        heading=text.heading(result),
        numbers=sections.numbers(result, GLANCE),
    )


def comparison_page(comparison: SideBySide) -> str:
    """The whole report of a comparison."""
    results = dict(zip(comparison.names, comparison.results, strict=True))
    facts = [sections.facts(result) for result in results.values()]
    names = dict.fromkeys(name for each in facts for name in each)
    return _filled(
        "comparison",
        **_differences(comparison, MOST_LISTED),
        conclusions={name: captions.conclusion(result) for name, result in results.items()},
        warnings=[
            f"{name}: {line}"
            for name, result in results.items()
            for line in sections.remarks(result, result.warnings)
        ],
        notes=[
            f"{name}: {line}"
            for name, result in results.items()
            for line in sections.remarks(result, result.notes)
        ],
        facts={name: [each.get(name, "") for each in facts] for name in names},
    )


def compact_comparison(comparison: SideBySide) -> str:
    """A comparison's findings and chart, with the numbers folded away."""
    warnings = compared.warnings(comparison)
    return _filled("comparison_in_short", **_differences(comparison, GLANCE), warnings=warnings)


def _summary(result: Evaluation, curves: int) -> dict[str, Any]:
    return {
        "result": result,
        "conclusion": captions.conclusion(result),
        "findings": captions.findings(result),
        "chart": sections.chart(result),
        "curves": sections.curves(result, curves),
    }


def _differences(comparison: SideBySide, most: int) -> dict[str, Any]:
    [heading] = compared.heading(comparison)
    return {
        "result": comparison.results[0],
        "names": comparison.names,
        "heading": heading,
        "findings": [*compared.findings(comparison), *compared.changes(comparison)],
        "chart": comparison_svg(comparison, GLANCE),
        "numbers": sections.Listing("", "", *compared.cells_of(comparison, most)),
    }


def _filled(template: str, **values: Any) -> str:
    return str(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> Any:
    import jinja2
    from markupsafe import Markup

    def shown(value: Any) -> Any:
        """Every value on its way into the page, before it is escaped."""
        if isinstance(value, Markup):
            return value
        words = _REVERSING.sub(lambda found: ascii(found[0])[1:-1], printable(value))
        words = _LONG_WORD.sub(r"\1…\2", words)
        return words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}…"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("permgl.report"),
        autoescape=True,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["drawing"] = lambda svg: Markup(in_light_colours(svg))  # escaped already
    environment.globals.update(version=__version__, fewest=FEWEST_ROWS)
    return environment
