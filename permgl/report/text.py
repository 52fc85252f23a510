"""A result as a table for people. Users' text stays text."""

import unicodedata

import numpy as np

from permgl.analysis.importances import Importances
from permgl.errors import printable
from permgl.text.numbers import number

GLANCE = 20  # features in a repr or a notebook cell
_MARK, _DOUBT = "~", "?"


def remarks(result: Importances) -> list[str]:
    notes = [f"Note: {printable(note)}" for note in result.notes]
    return notes + [f"Warning: {printable(warning)}" for warning in result.warnings]


def table(result: Importances, limit: int | None = None) -> str:
    lines = heading(result)
    for each in (result, *result.others):
        cells, footnotes = cells_of(each, limit)
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines += ["", scores(each), ""]
        for name, *values in cells:
            right = [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
            lines.append("  ".join([name + " " * (widths[0] - _width(name)), *right]).rstrip())
        lines += ["", *footnotes] if footnotes else []
    return "\n".join(lines)


def heading(result: Importances) -> list[str]:
    facts = [f"{result.rows:,} rows", f"K = {result.repeats}", f"seed {result.seed}"]
    facts += [] if result.folds is None else [f"{result.folds.shape[1]} folds"]
    facts += ["conditional shuffles"] if result.conditional else []
    facts += [] if result.positive is None else [f"positive class {printable(result.positive)}"]
    line = ", ".join([*facts, f"evaluator: {result.evaluator}"])
    return [printable(result.title), line] if result.title else [line]


def scores(result: Importances) -> str:
    metric = f"Metric: {printable(result.metric_label)}."
    if not result.labelled:
        return metric
    return f"{metric} Baseline {number(result.baseline)}, constant guess {number(result.constant)}."


def cells_of(result: Importances, limit: int | None) -> tuple[list[list[str]], list[str]]:
    """The table's header and rows, and its footnotes."""
    mean, std, sem = result.mean, result.std, result.sem
    order, uncertain = result.ranking[:limit], result.uncertain
    like = float(np.abs(mean).max())
    cells = [["feature", "loss ratio" if result.ratio else "importance", "std", "sem"]]
    cells[0] += ["95% interval", ""]
    for index in order:
        low, high = result.interval[index]
        cells.append(
            [
                printable(result.features[index]),
                *(number(values[index], like) for values in (mean, std, sem)),
                "n/a" if np.isnan(low) else f"{number(low, like)} to {number(high, like)}",
                _MARK if result.indistinct[index] else _DOUBT if uncertain[index] else "",
            ]
        )
    footnotes = []
    if len(order) < len(mean):
        footnotes.append(f"… and {len(mean) - len(order):,} more features; see to_frame()")
    if result.indistinct[order].any():
        footnotes.append(f"{_MARK} cannot be told from {'one' if result.ratio else 'zero'}")
    if uncertain[order].any():
        footnotes.append(f"{_DOUBT} too uncertain to size: it may be large, or may be chance")
    for index in order:
        name, members = result.features[index], result.members[index]
        if len(members) > 1 and name != " + ".join(members):
            footnotes.append(printable(f"{name}: {', '.join(members)}"))
    return cells, footnotes


def _width(cell: str) -> int:
    """The columns of a terminal that some text takes."""
    spacing = [char for char in cell if not unicodedata.combining(char)]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in "WF" for char in spacing)
