"""Presents the outcome of a feature selection as sentences, tables, JSON and an HTML report."""

import json
import math
from functools import partial
from typing import Any

from permgl.analysis.selected import NO_INTERVAL, Loss, Selected
from permgl.report import html
from permgl.report.chart.selection import selection_svg
from permgl.report.json import records, strict
from permgl.report.sections import at_both_widths
from permgl.report.text import Listing, aligned, span
from permgl.store.study_file import JSON_FORMAT
from permgl.support.errors import printable
from permgl.support.text import numbers
from permgl.support.text.phrases import counted, name_and_sign

_BAR = 24  # characters, of the terminal's longest bar
_NO_LOSS = Loss(math.nan, NO_INTERVAL)


def sentence(selected: Selected) -> str:
    """Return the finding, such as "12 of 57 columns give ROC AUC 0.893, against 0.895 with all"."""
    label, sign = name_and_sign(selected.metric_label)
    score, full = numbers.apart(sign * selected.chosen.score, sign * selected.full.score)
    if not selected.dropped:
        return f"The search found no column to drop: {printable(label)} is {full} with all."
    total = selected.full.columns
    verb = "gives" if len(selected.kept) == 1 else "give"
    return (
        f"{len(selected.kept):,} of {total:,} columns {verb} {printable(label)} {score}, "
        f"against {full} with all."
    )


def detail(selected: Selected) -> str:
    """Return sentences on how a feature selection was made and how sure it is: how many rows chose
    the columns and how many scored them, and the 95% interval of the change in score.
    """
    said = [
        f"The scores come from {counted(selected.held_out_rows, 'held-out row')}. Another "
        f"{selected.choosing_rows:,} chose the columns, with a tolerance of "
        f"{numbers.cell(selected.tolerance)}."
    ]
    if not selected.dropped:
        return said[0]
    label, sign = name_and_sign(selected.metric_label)
    low, high = sorted(sign * end for end in selected.chosen.difference_interval)
    if math.isnan(low):
        said.append("This metric has no confidence interval on these rows.")
    else:
        like = max(abs(low), abs(high))
        said.append(
            f"With 95% confidence, dropping the rest changes {printable(label)} by "
            f"{numbers.short(low, like)} to {numbers.short(high, like)}."
        )
    return " ".join(said)


def names_to_paste(selected: Selected) -> str:
    """Return the names of the selected columns as text such as `["age", "income"]`, which is valid
    in both Python and JSON.
    """
    quoted = [json.dumps(name, ensure_ascii=not name.isprintable()) for name in selected.kept]
    return f"[{', '.join(quoted)}]"


def path_columns(selected: Selected) -> dict[str, list[Any]]:
    """Return a table, as lists by column name, with a row for each set of columns that a feature
    selection tried: its size, its score and that score's 95% interval.
    """
    return {
        "columns": [step.columns for step in selected.path],
        "score": [step.score for step in selected.path],
        "low": [step.interval[0] for step in selected.path],
        "high": [step.interval[1] for step in selected.path],
    }


def feature_columns(selected: Selected) -> dict[str, list[Any]]:
    """Return a table, as lists by column name, with a row for each feature: whether the selection
    kept it, its importance and, if measured, the score lost without it. Kept features come first.
    """
    order = sorted(
        range(len(selected.features)),
        key=lambda j: (not selected.is_kept[j], -selected.importance[j]),
    )
    names = [selected.features[j] for j in order]
    table: dict[str, list[Any]] = {
        "feature": names,
        "kept": [selected.is_kept[j] for j in order],
        "importance": [selected.importance[j] for j in order],
    }
    if selected.losses is not None:
        losses = [selected.losses.get(name, _NO_LOSS) for name in names]
        table["loss"] = [loss.value for loss in losses]
        table["low"] = [loss.interval[0] for loss in losses]
        table["high"] = [loss.interval[1] for loss in losses]
    return table


def text(selected: Selected) -> str:
    """Return a feature selection as terminal text: the finding, the kept columns' names, the score
    of each set of columns that was tried, and the kept features' importances.
    """
    lines = [sentence(selected), detail(selected), "", names_to_paste(selected), ""]
    lines += aligned(_path_cells(selected, with_bars=True), left=(-1,))
    lines.append("")
    lines += aligned(_kept_cells(selected))
    return "\n".join(lines)


def remarks(selected: Selected) -> list[str]:
    """Return a feature selection's notes and warnings as lines that start with "Note:" or
    "Warning:".
    """
    lines = [f"Note: {printable(note)}" for note in selected.notes]
    return lines + [f"Warning: {printable(warning)}" for warning in selected.warnings]


def dumps(selected: Selected) -> str:
    """Return a feature selection as JSON text, with null for numbers that are not finite."""
    interval = selected.chosen.difference_interval
    features = records(feature_columns(selected))
    members = dict(zip(selected.features, selected.members, strict=True))
    for record in features:
        record["columns"] = members[record["feature"]]
    document = {
        "format": JSON_FORMAT,
        "title": selected.title,
        "finding": sentence(selected),
        "kept": selected.kept,
        "dropped": selected.dropped,
        "metric": selected.metric,
        "score": selected.chosen.score,
        "full_score": selected.full.score,
        "constant": selected.constant,
        "interval": None if math.isnan(interval[0]) else interval,
        "tolerance": selected.tolerance,
        "choosing_rows": selected.choosing_rows,
        "held_out_rows": selected.held_out_rows,
        "seed": selected.seed,
        "notes": selected.notes,
        "warnings": selected.warnings,
        "path": records(path_columns(selected)),
        "features": features,
    }
    return strict(document)


def page(selected: Selected) -> str:
    """Return the HTML report on a feature selection, as one page that needs no network or
    script.
    """
    return html.filled("selection", **_values(selected))


def compact(selected: Selected) -> str:
    """Return the short HTML that a notebook shows for a feature selection."""
    return html.filled("selection_in_short", **_values(selected))


def _values(selected: Selected) -> dict[str, Any]:
    """Return the template variables of a feature selection report: its sentences, the kept names,
    the charts, and the tables of the sets tried and the features kept.
    """
    from markupsafe import escape

    return {
        "selected": selected,
        "sentence": sentence(selected),
        "detail": detail(selected),
        "names": escape(names_to_paste(selected)),  # as markup, so that it is never shortened
        "charts": at_both_widths(partial(selection_svg, selected)),
        "path": Listing("", "", _path_cells(selected)),
        "kept": Listing("", "", _kept_cells(selected)),
    }


def _path_cells(selected: Selected, with_bars: bool = False) -> list[list[str]]:
    """Return a header and a row of text for each set of columns that a feature selection tried: its
    size, its score, and the difference from using all columns. `with_bars` adds a bar of # signs.
    """
    full = selected.full.score
    scores = [step.score for step in selected.path]
    like = max(map(abs, scores))
    reach = max(max(scores) - min(scores), selected.tolerance) or 1.0
    cells = [["columns", printable(selected.metric_label), "against all (95%)", ""]]
    for step in selected.path:
        difference = ""
        if step is not selected.full:
            interval = span(*step.difference_interval, like)
            difference = f"{numbers.number(step.score - full, like)} ({interval})"
        marks = []
        if with_bars:
            marks.append("#" * (_BAR - round((_BAR - 1) * (max(scores) - step.score) / reach)))
        if step is selected.chosen:
            marks.append("kept")
        score = numbers.number(step.score, like)
        cells.append([f"{step.columns:,}", score, difference, " ".join(marks)])
    return cells


def _kept_cells(selected: Selected) -> list[list[str]]:
    """Return rows of text, under a header, with each kept feature's importance and, if measured,
    the score lost without it and that loss's 95% interval.
    """
    like = max(map(abs, selected.importance))
    cells = [["kept", "importance"]]
    if selected.losses is not None:
        cells[0] += ["loss without it", "95% interval"]
    for record in records(feature_columns(selected)):
        if not record["kept"]:
            break
        row = [printable(record["feature"]), numbers.number(record["importance"], like)]
        if selected.losses is not None:
            row += [numbers.number(record["loss"], like), span(record["low"], record["high"], like)]
        cells.append(row)
    return cells
