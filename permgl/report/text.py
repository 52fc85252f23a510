"""A result as a table for people, CSV, JSON and HTML. Users' text stays text in each."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from permgl.errors import printable

if TYPE_CHECKING:
    from permgl.engine.result import Result

GLANCE = 20  # features in a repr or a notebook cell
_MOST_LISTED = 6
_MARK = "~"
_FORMULA = re.compile(r"\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def number(value: float, like: float | None = None) -> str:
    """A value with the decimals that suit `like`, so that a column of them lines up."""
    if np.isnan(value):
        return "n/a"
    size = abs(value if like is None else like) or 1.0
    if not 1e-4 <= size < 1e9:
        return f"{value:.3e}"
    decimals = int(np.clip(4 - np.ceil(np.log10(size)), 0, 4 if size >= 0.01 else 7))
    return f"{value:z,.{decimals}f}"


def listed(names: Sequence[str]) -> str:
    """A few names for a sentence."""
    shown = [printable(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown[-1] = f"{len(names) - _MOST_LISTED + 1:,} more"
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def remarks(result: "Result") -> list[str]:
    notes = [f"Note: {printable(note)}" for note in result.notes]
    return notes + [f"Warning: {printable(warning)}" for warning in result.warnings]


def text(result: "Result", limit: int | None = None) -> str:
    lines = _heading(result)
    for each in (result, *result.others):
        cells, footnotes = _cells(each, limit)
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines += ["", _scores(each), ""]
        for name, *values in cells:
            right = [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
            lines.append("  ".join([name + " " * (widths[0] - _width(name)), *right]).rstrip())
        lines += ["", *footnotes] if footnotes else []
    return "\n".join(lines)


def html(result: "Result", svg: str) -> str:
    def paragraphs(lines: Sequence[str]) -> str:
        return "".join(f"<p>{escape(line)}</p>" for line in lines)

    parts = [paragraphs(_heading(result)), svg]
    for each in (result, *result.others):
        cells, footnotes = _cells(each, GLANCE)
        rows = (
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(["th"] + ["td"] * len(cells), cells, strict=False)
        )
        parts += [paragraphs([_scores(each)]), "<table>", *rows, "</table>", paragraphs(footnotes)]
    # The class keeps a notebook from reading the text between two dollar signs as mathematics.
    body = "".join(parts) + paragraphs(remarks(result))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def frame(result: "Result") -> Any:
    import pandas as pd

    parts = [
        pd.DataFrame(
            {
                "feature": each.features,
                "mean": each.mean,
                "std": each.std,
                "sem": each.sem,
                "low": each.interval[:, 0],
                "high": each.interval[:, 1],
                "indistinct": each.indistinct,
                "metric": each.metric,
                "ratio": each.ratio,
                "baseline": each.baseline,
                "constant": each.constant,
                "rows": each.rows,
                "repeats": each.repeats,
                "seed": each.seed,
            }
        )
        for each in (result, *result.others)
    ]
    return pd.concat(parts, ignore_index=True)


def level_grid(result: "Result", column: str) -> Any:
    """`Result.by` with a row for each feature, largest first, and a column for each level."""
    import pandas as pd

    levels, count = result.by(column), len(result.features)
    heads = levels.iloc[::count]
    grid = pd.DataFrame(
        levels["importance"].to_numpy(float).reshape(-1, count).T,
        pd.Index(result.features, name="feature"),
        [f"{printable(head.level)} ({head.rows:,} rows)" for head in heads.itertuples()],
    )
    return grid.iloc[result.ranking]


def csv_text(table: Any) -> str:
    """A pandas frame as CSV in which no text can run as a formula or steer a terminal."""
    safe = table.copy()
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(index, table.iloc[:, index].astype(object).map(_inert))
    return str(safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n"))


def json_text(result: "Result") -> str:
    document = {
        "format": 1,
        "rows": result.rows,
        "repeats": result.repeats,
        "seed": result.seed,
        "evaluator": result.evaluator,
        "conditional": result.conditional,
        "positive": result.positive,
        "notes": result.notes,
        "warnings": result.warnings,
        "metrics": [_json_metric(each) for each in (result, *result.others)],
    }
    if result.levels:
        document["by"] = {name: _records(columns) for name, columns in result.levels.items()}
    if result.worst is not None:
        document["worst_rows"] = _records(result.worst)
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _heading(result: "Result") -> list[str]:
    facts = [f"{result.rows:,} rows", f"K = {result.repeats}", f"seed {result.seed}"]
    facts += ["conditional shuffles"] if result.conditional else []
    facts += [] if result.positive is None else [f"positive class {printable(result.positive)}"]
    line = ", ".join([*facts, f"evaluator: {result.evaluator}"])
    return [printable(result.title), line] if result.title else [line]


def _scores(result: "Result") -> str:
    return (
        f"Metric: {printable(result.metric_label)}. Baseline {number(result.baseline)}, "
        f"constant guess {number(result.constant)}."
    )


def _cells(result: "Result", limit: int | None) -> tuple[list[list[str]], list[str]]:
    """The table's header and rows, and its footnotes."""
    mean, std, sem = result.mean, result.std, result.sem
    order = result.ranking[:limit]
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
                _MARK if result.indistinct[index] else "",
            ]
        )
    footnotes = []
    if len(order) < len(mean):
        footnotes.append(f"… and {len(mean) - len(order):,} more features; see to_frame()")
    if result.indistinct[order].any():
        footnotes.append(f"{_MARK} cannot be told from {'one' if result.ratio else 'zero'}")
    for index in order:
        name, members = result.features[index], result.members[index]
        if len(members) > 1 and name != " + ".join(members):
            footnotes.append(printable(f"{name}: {', '.join(members)}"))
    return cells, footnotes


def _width(cell: str) -> int:
    """The columns of a terminal that some text takes."""
    spacing = [char for char in cell if not unicodedata.combining(char)]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in "WF" for char in spacing)


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    runs = _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return "'" + printable(value) if runs else printable(value)


def _json_metric(result: "Result") -> dict[str, Any]:
    columns = {
        "name": result.features,
        "columns": result.members,
        "mean": result.mean,
        "std": result.std,
        "sem": result.sem,
        "interval": [None if np.isnan(ends[0]) else ends for ends in result.interval],
        "indistinct": result.indistinct,
        "drops": result.drops,
    }
    return {
        "name": result.metric,
        "baseline": result.baseline,
        "constant": result.constant,
        "ratio": result.ratio,
        "features": _records(columns),
    }


def _records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(value: Any) -> Any:
    """JSON's own types, with null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
