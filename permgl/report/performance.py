"""Presents how well the model predicts in each group of rows, such as each sex: as sentences, as a
table and for JSON.

All of these are meant to be shared, so they leave out groups that have only a few rows.
"""

from typing import Any

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import Columns
from permgl.analysis.performance import PUBLIC_COLUMNS, RATES, Gap, gaps_of, largest_levels
from permgl.report import text
from permgl.report.text import Listing, named_scale, target_of
from permgl.support.errors import printable
from permgl.support.text.numbers import apart, cell, number
from permgl.support.text.phrases import counted, name_and_sign

_RATE_NAMES = {
    "flagged": "flagged",
    "false_positives": "false positive rate",
    "false_negatives": "false negative rate",
}
_RATE_MEANINGS = {
    "false_positives": "how often the model predicts {event} for a row where that is not so",
    "false_negatives": "how often the model fails to predict {event} for a row where that is so",
}


def columns(table: Columns) -> Columns:
    """Return only those columns of `table`, the model's performance in each group of rows, that
    `Result.performance` documents.
    """
    return {name: table[name] for name in PUBLIC_COLUMNS if name in table}


def documents(result: Evaluation) -> list[dict[str, Any]]:
    """Return dicts for JSON on how well the model predicts: one for all rows, and one for each
    column that the user grouped the rows by, with each group's figures and the gaps beyond chance.
    """
    described = []
    for column in (None, *result.levels):
        table = result.known_performance(column)
        if table is None:
            continue
        levels = []
        for level in np.flatnonzero(np.asarray(table["rows"]) >= FEWEST_ROWS):
            levels.append({name: values[level] for name, values in table.items()})
        gaps = []
        for measure, higher, lower in gaps_of(table):
            names = table["level"]
            gaps.append({"measure": measure, "higher": names[higher], "lower": names[lower]})
        described.append({"column": column, "levels": levels, "gaps": gaps})
    return described


def findings(result: Evaluation, column: str | None) -> list[str]:
    """Return a sentence for each measure of the model's performance, such as its score or false
    positive rate, that differs beyond chance between rows with different values of `column`. Return
    [] if `column` is None or the target.
    """
    table = None if column is None else result.known_performance(column)
    if column is None or table is None or not len(table["rows"]):
        return []
    if column == target_of(result):
        return []  # predictions and errors differ between true values by their nature
    sentences = []
    for gap in gaps_of(table):
        repeats_flags = np.array_equal(table["mean_prediction"], table.get("flagged", ()))
        if gap.measure != "mean_prediction" or not repeats_flags:
            sentences.append(printable(_gap_in_words(result, column, table, gap)))
    return sentences


def _gap_in_words(result: Evaluation, column: str, table: Columns, gap: Gap) -> str:
    """Return text that sets one measure, such as the false positive rate, for two values of
    `column` side by side, without judgement. `gap` names the measure and the two rows of `table`.
    """
    metric, scores = _scores(table)

    def both(measure: str) -> tuple[str, str]:
        figures = scores[:, 0] if measure == "score" else table[measure]
        values = figures[gap.higher], figures[gap.lower]
        if measure in RATES:
            return _percent(values[0]), _percent(values[1])
        return apart(*values)

    here = f"where {column} is {cell(table['level'][gap.higher])}"
    there = f"where it is {cell(table['level'][gap.lower])}"
    if gap.measure == "bias":
        first, second = (_bias_in_words(table["bias"][level]) for level in (gap.higher, gap.lower))
        return f"On average the model {first} {here}, and {second} {there}."
    subjects = {
        "mean_prediction": f"The mean {prediction_name(result)}",
        "flagged": f"The share of rows predicted as {_event(result)}",
        "false_positives": "The false positive rate",
        "false_negatives": "The false negative rate",
        "absolute_error": "The mean absolute error",
        "score": f"The model's {metric}",
    }
    first, second = both(gap.measure)
    sentence = f"{subjects[gap.measure]} is {first} {here}, against {second} {there}."
    if gap.measure == "mean_prediction" and result.labelled:
        first, second = both("mean_target")
        what = "rates" if "flagged" in table else "means"
        sentence += f" The actual {what} are {first} and {second}."
    meaning = _RATE_MEANINGS.get(gap.measure)
    if meaning:
        sentence += f" That is {meaning.format(event=_event(result))}."
    return sentence


def _bias_in_words(bias: float) -> str:
    """Return words for a mean prediction minus a mean outcome, such as "over-predicts by 2.50"."""
    return f"{'over' if bias > 0 else 'under'}-predicts by {number(abs(bias), digits=3)}"


def prediction_name(result: Evaluation) -> str:
    """Return the name of the model's output, such as "predicted price" or "predicted probability
    that deny = yes".
    """
    if result.positive is None:
        return named_scale("prediction", target_of(result))
    return f"predicted probability that {_event(result)}"


def _event(result: Evaluation) -> str:
    """Return words for a row of the positive class, such as "deny = yes"."""
    target = target_of(result) or "the target"
    return f"{target} = {cell(result.positive)}"


def _percent(share: float) -> str:
    """Write a share as a percentage with one decimal, or with two if it is small."""
    if np.isnan(share):
        return "none"
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def listing(result: Evaluation, column: str) -> Listing | None:
    """Return a titled table of the model's performance for each value of `column`, or None if that
    is not known.
    """
    table = result.known_performance(column)
    if table is None:
        return None
    shown = largest_levels(table, FEWEST_ROWS)
    if not len(shown):
        return None
    levels = [cell(table["level"][level]) for level in shown]
    figures = {"rows": [f"{table['rows'][level]:,}" for level in shown]}
    metric, scores = _scores(table)
    scores = scores[shown]
    if np.isfinite(scores[:, 0]).any():
        like = float(np.nanmedian(np.abs(scores[:, 0])))
        figures[metric] = [_figure(score, like) for score in scores[:, 0]]
        figures["95% interval"] = [text.span(low, high, like, 3) for _, low, high in scores]
    amounts = {
        "mean_prediction": "mean prediction",
        "mean_target": "mean outcome",
        "absolute_error": "mean absolute error",
    }
    for measure, name in amounts.items():
        if measure in table and np.isfinite(table[measure][shown]).any():
            like = float(np.nanmax(np.abs(table[measure][shown])))
            figures[name] = [_figure(value, like) for value in table[measure][shown]]
    for measure, name in _RATE_NAMES.items():
        if measure in table:
            figures[name] = [_percent(share) for share in table[measure][shown]]

    cells = [[column, *figures], *zip(levels, *figures.values(), strict=True)]
    target = target_of(result) or "the target"
    lead = f"How well the model predicts {target} in each group, with nothing shuffled."
    if not result.labelled:
        lead = "What the model predicts in each group, with nothing shuffled."
    footnotes = _footnotes(result, table, len(shown))
    return Listing(
        printable(f"Performance by {column}"),
        lead,
        [list(map(printable, row)) for row in cells],
        list(map(printable, footnotes)),
    )


def _scores(table: Columns) -> tuple[str, np.ndarray]:
    """Return a metric's name, and its value and 95% interval in each group of rows, (groups, 3),
    from a performance `table`. A loss is positive, and a mean squared error becomes its root.
    """
    label = table["metric"][0]
    name, sign = name_and_sign(label)
    scores = sign * np.column_stack([table["score"], table["low"], table["high"]]).astype(float)
    scores[:, 1:].sort(axis=1)
    if label == text.SQUARED_ERROR:
        return f"root {name}", np.sqrt(np.maximum(scores, 0))
    return name, scores


def _figure(value: float, like: float) -> str:
    """Write `value` with the decimals that give the number `like` about three significant digits,
    or "none" if it is NaN.
    """
    return "none" if np.isnan(value) else number(value, like, 3)


def _footnotes(result: Evaluation, table: Columns, shown: int) -> list[str]:
    """Return the footnotes of a table of performance by group of rows, of which `shown` groups are
    listed: what its columns mean, and which groups are left out.
    """
    footnotes = []
    if "flagged" in table:
        footnotes.append(f"A row is flagged if the model predicts {_event(result)}.")
    if "false_positives" in table:
        footnotes.append(
            "The false positive rate is the share of negative rows that are flagged, and the false "
            "negative rate is the share of positive rows that are not."
        )
    if table["metric"][0] == "R²":
        footnotes.append("R² is also lower in a segment whose outcomes merely vary less.")
    large = int(np.count_nonzero(np.asarray(table["rows"]) >= FEWEST_ROWS))
    small = len(table["rows"]) - large
    if small:
        footnotes.append(f"Left out: {counted(small, 'level')} with under {FEWEST_ROWS} rows.")
    if large > shown:
        footnotes.append(f"These are the {shown} largest of {large:,} levels.")
    if "sampled" in table:
        footnotes.append(text.FROM_A_SAMPLE)
    return footnotes
