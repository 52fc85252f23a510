"""Renders a result as HTML from Jinja templates: the full report, and a short form for
notebooks.
"""

import re
from functools import cache, partial
from typing import Any

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.grid import shuffle_grid
from permgl.analysis.pairs import Pairs
from permgl.report import captions, caveats, performance, sections, terminal, text
from permgl.report.chart import svg
from permgl.report.text import GLANCE
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated
from permgl.version import __version__

MOST_CURVES = 8
CURVES_IN_SHORT = 4
MOST_LISTED = 2000

_LONGEST_TEXT = 2000  # characters of any one value
_REVERSING = re.compile("[\u202a-\u202e\u2066-\u2069]")  # would turn the rest of a sentence round
_NO_PARTNERS = (
    " To name the columns that an effect depends on, permgl needs the model, which was not at hand."
)


def page(result: Evaluation, proxies: Evaluation | None = None) -> str:
    """Return the full HTML report on a result. If the model is still at hand, it may be called to
    find which pairs of features interact.

    `proxies`, a second result on which columns predict a protected one, gets a section of its own.
    """
    grid = shuffle_grid(result)
    pairs = result.known_pairs()
    findings = _findings(result, pairs, MOST_CURVES)
    uneven = [column for column, lines in findings["gaps"].items() if lines]
    notes = [note for note in result.notes if proxies is None or note != proxies.notes[0]]
    segments = []
    for column, table in sections.segment_tables(result).items():
        scores = performance.listing(result, column)
        if scores is not None:
            segments.append(scores)
        segments.append(sections.segment(result, column, table))
    return filled(
        "result",
        **findings,
        warnings=caveats.for_sharing(result, result.warnings),
        notes=caveats.for_sharing(result, notes),
        steps=captions.next_steps(result, uneven),
        measure=text.measure(result),
        moved=captions.moved_quantity(result),
        charts=sections.at_both_widths(partial(sections.chart, result)),
        no_partners=_NO_PARTNERS if pairs is None and not result.has_model else "",
        facts=sections.facts(result),
        regions=sections.regions(result),
        segments=segments,
        proxies=None if proxies is None else sections.proxies(proxies),
        grid=grid,
        shuffle=None if grid is None else sections.shuffle(result, grid),
        worst=sections.worst_rows(result),
        numbers=sections.numbers(result, MOST_LISTED),
    )


def compact(result: Evaluation) -> str:
    """Return the HTML that a notebook shows for a result: the findings and the bar chart, with the
    curves and tables in collapsed sections.
    """
    return filled(
        "result_in_short",
        **_findings(result, result.stored_pairs, CURVES_IN_SHORT),
        heading=terminal.heading(result),
        warnings=caveats.merged(result, result.warnings),
        notes=caveats.merged(result, result.notes),
        chart=sections.chart(result),
        numbers=sections.numbers(result, GLANCE),
    )


def _findings(result: Evaluation, pairs: Pairs | None, curves: int) -> dict[str, Any]:
    """Return the template variables that the full and the notebook report share: sentences, plots
    of the prediction for at most `curves` features, and any interactions in `pairs`.
    """
    return {
        "result": result,
        "conclusion": captions.conclusion(result),
        "introduction": f"{captions.task_in_words(result)} {captions.score_in_words(result)}",
        "reliance": sections.reliance(result, pairs),
        "gaps": sections.gaps(result),
        "curves": sections.curves(result, curves, pairs),
        "pairs": None if pairs is None else sections.pair_table(result, pairs),
        "surfaces": [] if pairs is None else sections.surfaces(result, pairs),
        "explanations": sections.explanations(result),
    }


def filled(template: str, **values: Any) -> str:
    """Render the Jinja template `templates/<template>.html` with `values` as its variables."""
    return str(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> Any:
    """Return the Jinja environment of the reports, which escapes every value except SVG passed
    through its `drawing` and `picture` filters.
    """
    import jinja2
    from markupsafe import Markup

    def shown(value: Any) -> Any:
        """Prepare a value for a template's output: cut very long text, spell out control
        characters, and keep right-to-left names from reordering their neighbours. Jinja escapes the
        HTML afterwards.
        """
        if isinstance(value, Markup):
            return value
        words = _REVERSING.sub(lambda found: ascii(found[0])[1:-1], printable(value))
        if len(words) > _LONGEST_TEXT:
            words = f"{words[:_LONGEST_TEXT]}…"
        return isolated(words)

    def breakable(name: str) -> Markup:
        """Return `name` as HTML that may wrap after each underscore, for a narrow table column."""
        return Markup("_<wbr />").join(shown(name).split("_"))

    def drawing(source: str) -> Markup:
        return Markup(svg.in_light_colours(source))

    def picture(source: str, description: str) -> Markup:
        return Markup(svg.as_image(svg.in_light_colours(source), shown(description)))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("permgl.report"),
        autoescape=True,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(breakable=breakable, drawing=drawing, picture=picture)
    environment.globals.update(
        version=__version__, fewest=FEWEST_ROWS, word_columns=text.WORD_COLUMNS
    )
    return environment
