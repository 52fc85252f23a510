"""A result as HTML for a notebook."""

from collections.abc import Sequence
from html import escape

from permgl.analysis.importances import Importances
from permgl.report.charting import result_svg
from permgl.report.text import GLANCE, cells_of, heading, remarks, scores


def fragment(result: Importances) -> str:
    parts = [paragraphs(heading(result)), result_svg(result)]
    for each in (result, *result.others):
        cells, footnotes = cells_of(each, GLANCE)
        parts += [paragraphs([scores(each)]), table(cells), paragraphs(footnotes)]
    return wrapped([*parts, paragraphs(remarks(result))])


def paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def table(cells: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * len(cells), cells, strict=False)
    )
    return f"<table>{''.join(rows)}</table>"


def wrapped(parts: Sequence[str]) -> str:
    """The class keeps a notebook from reading the text between two dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
