"""Formats a result as text for a terminal, with control characters in users' names escaped."""

from dataclasses import replace

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import MOST_REGIONS, Columns
from permgl.analysis.performance import largest_levels
from permgl.report import captions, caveats, performance, text
from permgl.support.errors import printable
from permgl.support.text.numbers import cell, number
from permgl.support.text.phrases import counted

_MOST_FEATURES = 15
_MOST_PAIRS = 10
_MOST_CONTRIBUTIONS = 12
_FEATURES_ACROSS = 3
_INTERACTION = "interaction: the share of the effect that depends on others, which --pairs names"


def summary(result: Evaluation, details: bool = False) -> str:
    """Return the terminal text on a result: the headline, the model's score and one table of
    importances, which together fit a screen.

    `details` lists every feature under every metric, with σ, standard errors and p-values.
    """
    finding = f"{captions.conclusion(result)}."
    lines = [*heading(result), "", finding]
    score = captions.score_in_words(result, brief=True)
    lines += text.wrapped(f"{captions.task_in_words(result)} {score}")
    if details:
        everything = result.ranking.tolist()
        for each in (result, *result.others):
            cells = text.importance_cells(each, everything, spread=True, effects=each is result)
            lines += ["", text.scores(each), "", *_table(cells)]
        return "\n".join([*lines, "", *_legend(result, everything), _INTERACTION])

    features = text.shortlist(result, _MOST_FEATURES)
    if features.shown:
        lines += ["", *_table(text.importance_cells(result, features.shown))]
    lines.append("")
    for line in text.left_out(result, features):
        lines += text.wrapped(line)
    return "\n".join([*lines, *_legend(result, features.shown)])


def everything_asked(result: Evaluation, details: bool = False) -> str:
    """Return all that `permgl run` prints: the table of importances, then each extra that the user
    asked for (scores by group of rows, worst rows, interacting pairs, explained rows). `details`
    leaves no table shortened.
    """
    parts = [[summary(result, details)]]
    if details:
        parts += _regions(result)
    for column, table in result.levels.items():
        parts += _performance(result, column)
        parts.append(_segments(result, column, table, details))
    if result.worst is not None:
        parts.append(_worst_rows(result, result.worst))
    if result.query.pairs:
        parts.append(_pairs(result, details))
    for row in result.query.why:
        parts.append(_explanation(result, row, details))
    return "\n\n".join("\n".join(lines) for lines in parts)


def proxies(found: Evaluation) -> str:
    """Return terminal text on which of the model's columns can stand in for a protected one, such
    as sex. `found` is the result of predicting that column from them.
    """
    finding, *notes = found.notes
    lines = [*heading(found), "", *text.wrapped(finding)]
    carriers = found.leading[:_MOST_FEATURES]
    if carriers:
        lines += ["", *_table(text.importance_cells(found, carriers)), ""]
        lines += _legend(found, carriers)
    for remark in remarks(replace(found, notes=tuple(notes))):
        lines += text.wrapped(remark)
    return "\n".join(lines)


def heading(result: Evaluation) -> list[str]:
    """Return the first lines of a result's text: its title, if it has one, and a line with the
    numbers of rows, folds and shuffles, the seed and how the predictions were computed.
    """
    facts = [text.rows_in_words(result.rows, text.rows_asked(result))]
    if result.folds is not None:
        facts.append(f"{result.folds.shape[1]} folds")
    shuffle = "conditional shuffle" if result.conditional else "shuffle"
    facts += [f"{counted(result.repeats, shuffle)} of each feature", f"seed {result.seed}"]
    line = ", ".join([*facts, f"evaluator: {result.evaluator}"])
    return [printable(result.title), line] if result.title else [line]


def remarks(result: Evaluation) -> list[str]:
    """Return a result's notes and warnings as lines that start with "Note:" or "Warning:". Those
    that say the same of different columns are merged.
    """
    lines = [f"Note: {note}" for note in caveats.merged(result, result.notes)]
    lines += [f"Warning: {warning}" for warning in caveats.merged(result, result.warnings)]
    return list(map(printable, lines))


def _table(cells: text.Cells) -> list[str]:
    """Format a header and rows of text as aligned lines, with words to the left of their columns
    and numbers to the right.
    """
    words = [place for place, title in enumerate(cells[0]) if title in text.WORD_COLUMNS]
    return text.aligned(cells, left=(0, *words))


def _legend(result: Evaluation, features: list[int]) -> list[str]:
    """Return the lines that explain the columns of the table of importances, which lists the
    features at the positions `features`.
    """
    if not features:
        return []
    lines = [f"importance: the {text.measure(result)} when the feature is shuffled"]
    if np.isfinite(result.sensitivity).all():
        lines.append(f"moves: how far that moves the {captions.moved_quantity(result)} on average")
    if (result.indistinct | result.uncertain)[features].any():
        lines.append(f"unclear: {captions.NO_EVIDENCE}")
    for reason in captions.reason_lines(result, features):
        lines += text.wrapped(reason)
    return [*map(printable, lines), *text.group_lines(result, features)]


def _regions(result: Evaluation) -> list[list[str]]:
    """Return, for each top feature that matters more in some rows than in others, the lines of a
    table of its importance under rules such as "age > 40".
    """
    tables = []
    for feature in result.leading[:MOST_REGIONS]:
        found = result.region_table(feature)
        if found and len(found["rule"]):
            found = text.in_target_unit(found)
            measure = text.measure_of(result, found["metric"][0])
            title = printable(f"Where {result.features[feature]} matters ({measure})")
            tables.append([title, "", *_table(text.region_cells(found))])
    return tables


def _performance(result: Evaluation, column: str) -> list[list[str]]:
    """Return `[lines]`, the terminal lines on how well the model predicts among the rows with each
    value of `column`, or [] if that is not known.
    """
    listing = performance.listing(result, column)
    if listing is None:
        return []
    lines = [listing.title, "", *text.aligned(listing.cells)]
    sentences = [*performance.findings(result, column), *listing.footnotes]
    if sentences:
        lines.append("")
    for sentence in sentences:
        lines += text.wrapped(sentence)
    return [lines]


def _segments(result: Evaluation, column: str, table: Columns, details: bool) -> list[str]:
    """Return terminal lines that tabulate the top features' importances, from `table`, among the
    rows with each common value of `column`. `details` lists all features and values.
    """
    table = text.in_target_unit(table)
    count = len(result.features)
    rows = np.array(table["rows"][::count])
    levels = (
        list(range(len(rows))) if details else largest_levels({"rows": rows}, FEWEST_ROWS).tolist()
    )
    values, lows, highs = text.segment_arrays(table, count)[:, levels]
    like = text.largest_size(values)
    metrics = [table["metric"][level * count] for level in levels]
    first_columns = [
        [printable(column), *(printable(cell(table["level"][level * count])) for level in levels)],
        ["rows", *(f"{rows[level]:,}" for level in levels)],
    ]
    if len(set(metrics)) > 1:
        first_columns.append(["metric", *map(printable, metrics)])

    def column_of(feature: int) -> list[str]:
        cells = [printable(result.features[feature])]
        for level, value in enumerate(values[:, feature]):
            words = "" if np.isnan(value) else number(value, like, 3)
            if np.isfinite(lows[level, feature]):
                words += f" ({text.span(lows[level, feature], highs[level, feature], like, 3)})"
            cells.append(words)
        return cells

    measure = text.measure_of(result, " or ".join(dict.fromkeys(metrics or table["metric"])))
    lines = [printable(f"Importance by {column} ({measure}, with its 95% interval)")]
    features = result.ranking.tolist()
    if not details:
        features = features[:_FEATURES_ACROSS]
    for start in range(0, len(features), _FEATURES_ACROSS):
        columns = [*first_columns, *map(column_of, features[start : start + _FEATURES_ACROSS])]
        lines += ["", *text.aligned(list(zip(*columns, strict=True)))]
    if len(features) < count or len(levels) < len(rows):
        everything = f"{counted(count, 'feature')} in {counted(len(rows), 'level')}"
        lines += ["", f"--details gives {everything}."]
    if "sampled" in table:
        lines += ["", text.FROM_A_SAMPLE]
    return lines


def _worst_rows(result: Evaluation, worst: Columns) -> list[str]:
    """Return a title and the terminal lines of the table `worst`, which lists the rows that each
    feature's shuffles hurt most, or "None." if it is empty.
    """
    if not len(worst["row"]):
        return ["Worst rows", "", "None."]
    title = printable(f"Worst rows ({text.measure_of(result, worst['metric'][0])})")
    lines = [title, "", *_table(text.worst_row_cells(result, worst, range(len(worst["row"]))))]
    if "sampled" in worst:
        lines += ["", text.FROM_A_SAMPLE]
    return lines


def _pairs(result: Evaluation, details: bool) -> list[str]:
    """Return a title and the terminal lines of a table of the pairs of features that interact most,
    or with `details` of all that interact.
    """
    pairs = result.pairs()
    scale = text.named_scale(pairs.scale, text.target_of(result))
    lines = [printable(f"Strongest pairs (share of the variance of the {scale})"), ""]
    if pairs.found:
        most = len(pairs.found) if details else _MOST_PAIRS
        lines += _table(text.pair_cells(result, pairs, most))
    else:
        lines.append("None was found: the model adds up its features' separate effects.")
    if pairs.note:
        lines += ["", *text.wrapped(pairs.note)]
    return lines


def _explanation(result: Evaluation, row: int, details: bool) -> list[str]:
    """Return terminal lines that explain the prediction for row number `row`: a sentence, and a
    table of the features' largest contributions, or with `details` of all of them.
    """
    explanation = result.why(row)
    target = text.target_of(result)
    most = len(explanation.features) if details else _MOST_CONTRIBUTIONS
    total = (
        f"The contributions take the {text.named_scale(explanation.scale, target)} from "
        f"{number(explanation.start)} to {number(explanation.prediction)}."
    )
    finding = text.wrapped(captions.explanation_in_words(explanation, target))
    table = _table(text.explanation_cells(explanation, most))
    return [f"Row {row:,}", "", *finding, "", *table, "", printable(total)]
