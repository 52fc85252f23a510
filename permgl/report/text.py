"""Builds a result's tables as cells of text, which the terminal and the report both show."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from permgl.analysis.curves import FLAT, PREDICTION, UNCLEAR, Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.explanations import Explanation
from permgl.analysis.importances import HARMS, MOST_EFFECTS, UNUSED, Columns
from permgl.analysis.pairs import Pairs
from permgl.support.errors import printable
from permgl.support.text.numbers import cell, number
from permgl.support.text.phrases import counted, listed, name_and_sign

SQUARED_ERROR = "negative mean squared error"  # the labels of two metrics
TYPICAL_ERROR = "negative root mean squared error"
GLANCE = 20  # features in a chart, a terminal or a notebook cell
FROM_A_SAMPLE = "These figures come from a random sample of the rows."
WORD_COLUMNS = "verdict", "direction", "interaction", "value"  # these are set to the left

Cells = list[list[str]]  # a table's header, and then its rows

_TERMINAL_WIDTH = 100
_LONGEST_DIRECTION = 40
_NO_WIDTH = "Mn", "Me", "Cf"  # marks on a letter, and joiners
_NEGLIGIBLE_IMPORTANCE = 0.01  # of the largest
_NEGLIGIBLE_MOVE = 0.05  # of the largest
_HARM = 0.1  # a feature that harms is listed like one with this share of the largest importance
_ALWAYS_LISTED = 5  # used features, however little they matter


class Listing(NamedTuple):
    """A table with its title, the sentence that leads into it, and its footnotes."""

    title: str
    lead: str
    cells: list[list[Any]]  # the header comes first
    footnotes: Sequence[str] = ()


class Shortlist(NamedTuple):
    """The positions of the features that a report lists one by one (`shown`), and of those that it
    only names (`minor` and `unused`).
    """

    shown: list[int]
    minor: list[int]
    unused: list[int]


def shortlist(result: Evaluation, most: int, whole: bool = False) -> Shortlist:
    """Split a result's features into at most `most` to show, the other used ones, and the other
    unused ones, each as positions in order of importance.

    Features are shown for their importance, or for how far shuffling them changes the predictions.
    Unused and negligible ones are shown only if `whole` is set.
    """
    importance = _shares_of_largest(np.abs(result.mean - result.null))
    move = _shares_of_largest(result.sensitivity)
    importance = np.maximum(importance, np.where(result.verdicts == HARMS, _HARM, 0))
    is_unused = result.verdicts == UNUSED
    prominence = np.where(is_unused, -1, np.maximum(importance, move))
    chosen = np.argsort(-prominence, kind="stable")[:most]
    if not whole:
        is_notable = (importance >= _NEGLIGIBLE_IMPORTANCE) | (move >= _NEGLIGIBLE_MOVE)
        is_notable[chosen[:_ALWAYS_LISTED]] = True
        chosen = chosen[is_notable[chosen] & ~is_unused[chosen]]
    ranking = result.ranking
    is_shown = np.isin(ranking, chosen)
    rest = ranking[~is_shown]
    return Shortlist(
        ranking[is_shown].tolist(), rest[~is_unused[rest]].tolist(), rest[is_unused[rest]].tolist()
    )


def left_out(result: Evaluation, features: Shortlist) -> list[str]:
    """Return the lines under a table or chart that name the features it omits: "Also used: …" for
    `features.minor`, and "Unused: …" for `features.unused`, each only if there are any.
    """
    lines = []
    if features.minor:
        line = f"Also used: {names_of(result, features.minor)}."
        move = result.sensitivity[features.minor].max()
        if np.isfinite(move):
            line = f"{line[:-1]} (moves of up to {number(move, digits=3)})."
        lines.append(line)
    if features.unused:
        lines.append(f"Unused: {names_of(result, features.unused)}.")
    return lines


def _shares_of_largest(sizes: np.ndarray) -> np.ndarray:
    """Divide each of `sizes` by the largest, counting NaN and infinity as 0."""
    sizes = np.nan_to_num(sizes, posinf=0)
    return sizes / (sizes.max() or 1)


# Words for what was measured


def names_of(result: Evaluation, features: Sequence[int]) -> str:
    """Return the names of the features at the positions `features` as "a, b and c". A long list
    ends in "and 5 more".
    """
    return listed([result.features[feature] for feature in features])


def kind_of(result: Evaluation) -> str:
    """Return "Conditional importance" if features were shuffled only among similar rows, and
    otherwise "Importance".
    """
    return "Conditional importance" if result.conditional else "Importance"


def target_of(result: Evaluation) -> str:
    """Return the target's name, or "" if there was none or it was not recorded."""
    return result.study.target if result.origin is None else result.origin.target


def named_scale(scale: str, target: str) -> str:
    """Return `scale`, the name of a model's output such as "log odds", with a plain "prediction"
    made specific: "predicted price", if `target` is "price".
    """
    return f"predicted {target}" if scale == PREDICTION and target else scale


def output_name(scale: str, output: Any) -> str:
    """Return words for one class or `output` of a model that has several, given the name `scale` of
    them all: "predicted probability of each class" becomes "predicted probability of setosa".
    """
    if scale == PREDICTION:
        return f"prediction of output {cell(output)}"
    return scale.replace("each class", cell(output))


def rising_class(effect: Effect) -> int | None:
    """Return the position of the class whose probability gains most from a feature's lowest value
    to its highest. Return None unless `effect` has curves of many classes, and that gain is clear.
    """
    curves = effect.prediction[: effect.ordered]
    if not effect.outputs or effect.scale == PREDICTION or len(curves) < 2:
        return None
    gains = curves[-1] - curves[0]
    if effect.direction in (FLAT, UNCLEAR) or gains.max() < 0.5 * np.ptp(curves, axis=0).max():
        return None
    return int(gains.argmax())


def direction_of(effect: Effect) -> str:
    """Return a few words on the shape of a partial dependence curve, such as "falls", or with many
    classes "rises most for setosa".
    """
    rising = rising_class(effect)
    if rising is None:
        return effect.direction
    return f"rises most for {cell(effect.outputs[rising])}"


def measure_of(result: Evaluation, label: str) -> str:
    """Return words for what an importance measures under the metric named `label`: "R²" gives "drop
    in R²", and "negative log loss" gives "rise in log loss".
    """
    name, sign = name_and_sign(label)
    if sign < 0 and " or " not in label:
        return f"rise in {name}"
    return f"drop in {label}" if result.labelled else label


def measure(result: Evaluation) -> str:
    """Return words for what a result's importances measure, such as "drop in R²", "rise in log
    loss" or "loss ratio (log loss)".
    """
    if result.ratio:
        return f"loss ratio ({name_and_sign(result.metric_label)[0]})"
    return measure_of(result, result.metric_label)


def has_constant(result: Evaluation) -> bool:
    """Return whether the result has a score for a constant guess that is worth showing: one that is
    known, and not perfect, as it is when all rows have one class.
    """
    return bool(np.isfinite(result.constant) and result.constant != result.best)


def rows_in_words(used: int, asked: int) -> str:
    """Write "500 rows", or "a random sample of 500 of 9,000 rows" if only `used` of the `asked`
    rows were scored.
    """
    if used < asked:
        return f"a random sample of {used:,} of {asked:,} rows"
    return counted(asked, "row")


def rows_asked(result: Evaluation) -> int:
    """Return the number of rows that the user gave to be scored, before any sampling such as by
    `max_rows`.
    """
    origin = result.origin
    if origin is not None and origin.options.get("max_rows") == result.study.scored:
        return max(origin.shape[0], result.rows)
    return max(result.study.scored, result.rows)


def scores(result: Evaluation) -> str:
    """Return a line such as "Metric: accuracy. Baseline 0.91, constant guess 0.62.", where the
    baseline is the model's score with nothing shuffled.
    """
    line = f"Metric: {printable(result.metric_label)}."
    if not result.labelled:
        return line
    line += f" Baseline {number(result.baseline)}"
    if has_constant(result):
        line += f", constant guess {number(result.constant)}"
    return f"{line}."


def span(low: float, high: float, like: float, digits: int = 4) -> str:
    """Write an interval as "low to high" with the decimals that suit the number `like`, or return
    "none" if `low` is NaN.
    """
    if np.isnan(low):
        return "none"
    return f"{number(low, like, digits)} to {number(high, like, digits)}"


def largest_size(values: ArrayLike) -> float:
    """Return the greatest absolute value among the finite ones, or 0."""
    sizes = np.abs(np.asarray(values, float))
    return float(sizes[np.isfinite(sizes)].max(initial=0))


# Tables


def importance_cells(
    result: Evaluation, features: Sequence[int], spread: bool = False, effects: bool = True
) -> Cells:
    """Return a header and a row of text for each feature at the positions `features`, with its
    importance, 95% interval and verdict.

    `spread` adds columns for σ, the standard error, the p-value and the interaction. `effects` adds
    how far and which way each feature moves the prediction, where that is known.
    """
    mean = result.mean
    like = largest_size(mean)
    digits = 4 if spread or result.ratio else 3

    def written(values: np.ndarray, like: float) -> list[str]:
        return [number(value, like, digits) for value in values[features]]

    columns = {
        "feature": [printable(result.features[feature]) for feature in features],
        "loss ratio" if result.ratio else "importance": written(mean, like),
        "95% interval": [span(low, high, like, digits) for low, high in result.interval[features]],
        "verdict": result.verdicts[features].tolist(),
    }
    if spread and result.repeats > 1:
        columns["σ"] = written(result.std, like)
        columns["standard error"] = written(result.sem, like)
    if spread and np.isfinite(result.p_values).any():
        columns["p-value"] = [_p_value(value) for value in result.p_values[features]]
    if effects and np.isfinite(result.sensitivity).all():
        columns["moves"] = written(result.sensitivity, largest_size(result.sensitivity))
    if effects:
        described = set(result.used[:MOST_EFFECTS]).union(shortlist(result, GLANCE).shown)
        directions = [_direction(result, each) if each in described else "" for each in features]
        if any(directions):
            columns["direction"] = directions
        if spread and any(directions):
            shares = [_interaction(result, each) if each in described else "" for each in features]
            columns["interaction"] = shares
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def group_lines(result: Evaluation, features: Sequence[int]) -> list[str]:
    """Return a line "name: column, column" for each of the features at the positions `features`
    that is a group of columns whose name does not already list them.
    """
    lines = []
    for feature in features:
        name = result.features[feature]
        members = result.members[feature]
        if len(members) > 1 and name != " + ".join(members):
            lines.append(printable(f"{name}: {', '.join(members)}"))
    return lines


def region_cells(regions: Columns) -> Cells:
    """Return rows of text, under a header, that give a feature's importance in subsets of the rows,
    each with the rule that defines it.
    """
    like = largest_size(regions["importance"])
    has_ratios = bool(np.isfinite(regions["relative"]).any())
    cells = [["rule", "rows", "importance", "95% interval"]]
    if has_ratios:
        cells[0].append("against all rows")
    for index, rule in enumerate(regions["rule"]):
        row = [printable(rule), f"{regions['rows'][index]:,}"]
        row.append(number(regions["importance"][index], like, 3))
        row.append(span(regions["low"][index], regions["high"][index], like, 3))
        if has_ratios:
            row.append(f"{regions['relative'][index]:z.1f}×")
        cells.append(row)
    return cells


def pair_cells(result: Evaluation, pairs: Pairs, most: int) -> Cells:
    """Return a header and rows of text for the `most` pairs of features that interact most
    strongly, each with its share of the predictions' variance and that share's 95% interval.
    """
    cells = [["pair", "strength", "95% interval"]]
    for pair in pairs.found[:most]:
        names = names_of(result, (pair.first, pair.second))
        cells.append([names, f"{pair.strength:.2%}", f"{pair.low:z.2%} to {pair.high:.2%}"])
    return cells


def explanation_cells(explanation: Explanation, most: int) -> Cells:
    """Return a header and rows of text for the `most` features that contribute most to one row's
    prediction. A last row sums the contributions of any others.
    """
    contributions = explanation.contributions
    like = largest_size(contributions)
    cells = [["feature", "value", "contribution", "standard error"]]
    for index, value in enumerate(explanation.values[:most]):
        row = [printable(explanation.features[index]), printable(value)]
        row.append(number(contributions[index], like, 3))
        row.append(number(explanation.errors[index], like, 4))
        cells.append(row)
    if len(contributions) > most:
        cells.append(["all other features", "", number(contributions[most:].sum(), like, 3), ""])
    return cells


def worst_row_cells(result: Evaluation, worst: Columns, order: Sequence[int]) -> Cells:
    """Return a header and rows of text for the entries at the positions `order` of `worst`, a table
    of the data rows that each feature's shuffles hurt most.
    """
    like = largest_size(worst["importance"])
    outcomes = worst.get("prediction", worst["target"])
    cells = [["feature", "row", "true value" if result.labelled else "prediction", "importance"]]
    for index in order:
        row = [printable(worst["feature"][index]), f"{worst['row'][index]:,}"]
        row += [printable(cell(outcomes[index])), number(worst["importance"][index], like)]
        cells.append(row)
    return cells


def in_target_unit(table: Columns) -> Columns:
    """Convert a `table` of importances in subsets of the rows from the rise in mean squared error
    to the rise in its root, which is in the target's own unit.

    A table under another metric, or without the subsets' unshuffled scores, is returned as it is.
    """
    if "unshuffled_score" not in table or set(table["metric"]) != {SQUARED_ERROR}:
        return table
    squared_error = -np.asarray(table["unshuffled_score"], float)
    converted = {**table, "metric": np.full(len(squared_error), TYPICAL_ERROR, object)}
    for key in ("importance", "low", "high"):
        shuffled = np.maximum(squared_error + np.asarray(table[key], float), 0)
        converted[key] = np.sqrt(shuffled) - np.sqrt(squared_error)
    if "relative" in table:  # these ratios are of squares, and would not match the figures
        converted["relative"] = np.full(len(squared_error), np.nan)
    return converted


def segment_arrays(segments: Columns, features: int) -> np.ndarray:
    """Convert `segments`, a table with a line for each group of rows and each of the `features` (a
    count), to an array (3, groups, features). It holds the importances, their intervals' low ends,
    and their high ends.
    """
    absent = np.full(len(segments["rows"]), np.nan)  # the first release's results have no intervals
    columns = [segments.get(key, absent) for key in ("importance", "low", "high")]
    return np.reshape(columns, (3, -1, features))


def wrapped(words: str, bullet: str = "") -> list[str]:
    """Break `words` at spaces into lines that fit a terminal. The first starts with `bullet`, such
    as "- ", and the others are indented to match.
    """
    return textwrap.wrap(
        words,
        _TERMINAL_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def aligned(cells: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Pad rows of text so that their columns line up in a terminal, and return one line for each
    row. Columns are right-aligned, except those at the positions `left`.
    """
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lefts = {place % len(widths) for place in left}
    lines = []
    for row in cells:
        padded = []
        for place, words in enumerate(row):
            room = " " * (widths[place] - _width(words))
            padded.append(words + room if place in lefts else room + words)
        lines.append("  ".join(padded).rstrip())
    return lines


def _p_value(value: float) -> str:
    if np.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _direction(result: Evaluation, feature: int) -> str:
    """Return a few words, such as "rises", on how the prediction changes with the feature at
    position `feature`, or "" if that is not known.
    """
    effect = result.effect_of(feature)
    if effect is None:
        return ""
    words = direction_of(effect)
    if len(words) > _LONGEST_DIRECTION:
        words = f"{words[: _LONGEST_DIRECTION - 1]}…"
    return printable(words)


def _interaction(result: Evaluation, feature: int) -> str:
    """Write the share of a feature's effect on the prediction that depends on other features, as
    "30%" or "30% (most with age)", or return "" if it is not known.
    """
    effect = result.effect_of(feature)
    if effect is None or np.isnan(effect.interaction):
        return ""
    pairs = result.stored_pairs
    partner = None if pairs is None else pairs.partner(feature)
    if partner is None:
        return f"{effect.interaction:.0%}"
    return f"{effect.interaction:.0%} (most with {printable(result.features[partner])})"


def _width(text: str) -> int:
    """Return how many columns of a terminal some text takes."""
    spacing = [char for char in text if unicodedata.category(char) not in _NO_WIDTH]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in "WF" for char in spacing)
