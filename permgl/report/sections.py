"""Builds the sentences, tables and SVG figures of a result's HTML report, for its Jinja
templates.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.grid import Grid
from permgl.analysis.importances import MOST_REGIONS, Columns
from permgl.analysis.pairs import Pairs
from permgl.analysis.performance import largest_levels
from permgl.report import captions, caveats, charting, performance, text
from permgl.report.chart import draw
from permgl.report.chart.effect import effect_svg, shared_span
from permgl.report.chart.shuffle import shuffle_svg
from permgl.report.chart.surface import surface_svg
from permgl.report.chart.waterfall import waterfall_svg
from permgl.report.text import Listing
from permgl.study.study import Study
from permgl.support.errors import PermglError
from permgl.support.text.numbers import apart, cell, number, short
from permgl.support.text.phrases import counted, listed, name_and_sign

FEWEST_BARS = 10
FEATURES_ACROSS = 5
MOST_WORST_ROWS = 200
MOST_PAIRS = 5
MOST_LEFT_OUT = 40  # columns that are named

# A drawing for a page or a wide screen, and the same for a phone.
Drawings = tuple[str, str]


class Shaded(NamedTuple):
    """A table cell whose background is darker for larger values. It holds an estimate and its
    interval as text, and `share`, the darkness from 0 to 1.
    """

    value: str
    interval: str
    share: float


class Figure(NamedTuple):
    """A drawing as SVG text, with its title and its caption."""

    name: str
    words: str
    svg: str
    narrow_svg: str = ""  # the same for a phone, if it is too wide for one


def at_both_widths(drawing: Callable[..., str]) -> Drawings:
    """Return two SVG versions of a chart, for a page and for a phone, by calling `drawing` with
    each `width`.
    """
    return drawing(width=draw.WIDTH), drawing(width=draw.NARROW)


def chart(result: Evaluation, width: float = draw.WIDTH) -> str:
    """Return the report's bar chart of importances as SVG. It omits negligible features, and the
    warnings, which the page gives elsewhere.
    """
    most = max(len(text.shortlist(result, text.GLANCE).shown), FEWEST_BARS)
    return charting.result_svg(replace(result, warnings=()), most, width=width)


def reliance(result: Evaluation, pairs: Pairs | None) -> list[str]:
    """Return sentences on how much the top feature matters, which way it moves the prediction and
    with which other feature in `pairs`, and then on which features help, harm or are unused.
    """
    lines = []
    if result.leading:
        top = result.leading[0]
        lines.append(captions.size_in_words(result, top))
        effect = result.effect_of(top)
        if effect is not None and len(effect.values) > 1:
            partner = captions.partner_in_words(result, pairs, top)
            name = result.features[top]
            lines.append(captions.effect_in_words(name, effect, text.target_of(result), partner))
        order = captions.order_in_words(result)
        if order:
            lines.append(order)
    return lines + captions.verdicts_in_words(result)


def gaps(result: Evaluation) -> dict[str, list[str]]:
    """Map each column by which the rows were grouped to sentences on where the model's performance
    differs between the groups.
    """
    found = {}
    for column in result.levels:
        is_measured = result.known_performance(column) is not None
        if is_measured and column != text.target_of(result):
            found[column] = performance.findings(result, column)
    return found


def facts(result: Evaluation) -> dict[str, str]:
    """Return the report's table "What was tested", as a mapping from labels such as "Model",
    "Target" and "Rows scored" to text.
    """
    origin = result.origin
    found = {"Model": result.title}
    if origin is not None:
        rows, columns = origin.shape
        found["Model"] = origin.model
        if origin.model_file:
            found["Model"] += f" from {origin.model_file}"
        found["Test data"] = f"{counted(rows, 'row')} × {counted(columns, 'column')}"
        if origin.table:
            found["Test data"] += f" from {origin.table}"
        found["Target"] = origin.target
        found["Not given to the model"] = ", ".join(origin.aside[:MOST_LEFT_OUT])
        if len(origin.aside) > MOST_LEFT_OUT:
            found["Not given to the model"] += f" and {len(origin.aside) - MOST_LEFT_OUT:,} more"
    if result.positive is not None:
        found["Positive class"] = cell(result.positive)

    found["Rows scored"] = text.rows_in_words(result.rows, text.rows_asked(result))
    if result.folds is not None:
        found["Rows scored"] += (
            f", each by a fit that did not see it ({result.folds.shape[1]} folds)"
        )
    found["Features"] = f"{len(result.features):,}"
    groups = sum(len(members) > 1 for members in result.members)
    if groups:
        found["Features"] += f", with {counted(groups, 'group')} of columns"
    found["Importance"] = text.measure(result)
    among = "among similar rows" if result.conditional else "over all rows"
    found["Shuffles"] = f"{result.repeats:,} of each feature, {among}, with seed {result.seed}"
    if origin is not None:
        found["Run on"] = f"{origin.date[:10]} at {origin.date[11:16]} UTC"
        found["Software"] = ", ".join(" ".join(pair) for pair in origin.versions.items())
    return {label: value for label, value in found.items() if value}


def curves(result: Evaluation, most: int, pairs: Pairs | None) -> list[Figure]:
    """Return a captioned partial dependence plot for each of at most `most` top features, all on
    one scale. With `pairs`, the features found to interact, a caption may name a feature's partner.
    """
    found = charting.effects(result, text.shortlist(result, most).shown)
    effects = {feature: effect for feature, effect in found.items() if len(effect.values) > 1}
    if not effects:
        return []
    span = shared_span(list(effects.values()))
    target = text.target_of(result)
    figures = []
    for feature, effect in effects.items():
        name = result.features[feature]
        partner = captions.partner_in_words(result, pairs, feature)
        words = captions.effect_in_words(name, effect, target, partner)
        named = replace(effect, scale=text.named_scale(effect.scale, target))
        axis = name if effect.ordered > 1 else ""  # levels stand right under the figure's title
        figures.append(Figure(name, words, effect_svg(named, span, name=axis)))
    return figures


def pair_table(result: Evaluation, pairs: Pairs) -> Listing:
    """Return the report's table of the pairs of features that interact most. It has no cells if no
    pair accounts for 1% of the predictions' variance.
    """
    footnotes = [pairs.note] if pairs.note else []
    title = "Which features act together"
    if not pairs.leading:
        lead = (
            "No single pair was found that accounts for 1% of all the variation in the "
            "predictions. Weaker pairs can still make up much of one feature's own effect."
        )
        return Listing(title, lead, [], footnotes)
    lead = (
        "Two features act together if the effect of one depends on the value of the other. Their "
        "strength is the share of the variation in the "
        f"{text.named_scale(pairs.scale, text.target_of(result))} that comes from this."
    )
    return Listing(title, lead, text.pair_cells(result, pairs, MOST_PAIRS), footnotes)


def surfaces(result: Evaluation, pairs: Pairs) -> list[Figure]:
    """Return a heat map of the prediction over both features of each pair that interacts most,
    where one is stored or can be computed.
    """
    figures = []
    for pair in pairs.leading:
        surface = result.known_surface(pair.first, pair.second)
        if surface is None:
            continue
        if not surface.outputs:
            surface = replace(
                surface, scale=text.named_scale(surface.scale, text.target_of(result))
            )
        names = result.features[pair.first], result.features[pair.second]
        words = "Averaged over the other columns."
        if (surface.rows < FEWEST_ROWS).any():
            words += f" A small cell has under {FEWEST_ROWS} real rows, or none."
        figures.append(Figure(listed(names), words, surface_svg(surface, names)))
    return figures


def explanations(result: Evaluation) -> list[Figure]:
    """Return a waterfall chart of the features' contributions to the prediction, for each row that
    the user asked to have explained.
    """
    target = text.target_of(result)
    figures = []
    for row in result.query.why:
        explanation = result.why(row)
        words = captions.explanation_in_words(explanation, target)
        named = replace(
            explanation, running_scale=text.named_scale(explanation.running_scale, target)
        )
        figures.append(
            Figure(f"Row {row:,}", words, *at_both_widths(partial(waterfall_svg, named)))
        )
    return figures


def regions(result: Evaluation) -> list[Listing]:
    """Return a table for each top feature that matters much more in some rows than in others,
    giving its importance under rules such as "age > 40".
    """
    tables = []
    for feature in result.leading[:MOST_REGIONS]:
        table = result.region_table(feature)
        if table and len(table["rule"]):
            table = text.in_target_unit(table)
            name = result.features[feature]
            lead = captions.regions_in_words(name, table)
            footnote = f"Importance here is the {text.measure_of(result, table['metric'][0])}."
            tables.append(Listing(name, lead, text.region_cells(table), [footnote]))
    return tables


def segment_tables(result: Evaluation) -> Mapping[str, Columns]:
    """Map each column that the user grouped the rows by to a table of the importances in each
    group. If there is none, a classifier's rows are grouped by class.
    """
    study = result.study
    has_classes = isinstance(study, Study) and study.classes is not None and study.rows.labelled
    if result.levels or not isinstance(study, Study) or not has_classes:
        return result.levels
    try:
        return result.ask(by=(study.rows.target,), worst_rows=0).levels
    except PermglError:  # there are too many classes
        return {}


def segment(result: Evaluation, column: str, table: Columns) -> Listing:
    """Return the report's table of the top features' importances among the rows with each value of
    `column`. `table` holds the figures, with a line per value and feature. Values that few rows
    have are left out.
    """
    table = text.in_target_unit(table)
    count = len(result.features)
    features = result.ranking[:FEATURES_ACROSS].tolist()
    rows = np.array(table["rows"][::count])
    large = np.flatnonzero(rows >= FEWEST_ROWS)
    shown = largest_levels({"rows": rows}, FEWEST_ROWS).tolist()
    values, lows, highs = text.segment_arrays(table, count)[:, shown][:, :, features]
    metrics = np.array(table["metric"][::count], object)[shown]

    cells: list[list[Any]] = [[column, "rows", *(result.features[each] for each in features)]]
    for place, level in enumerate(shown):
        label = cell(table["level"][level * count])
        if len(set(metrics)) > 1:
            label += f" ({metrics[place]})"
        comparable = np.nan_to_num(np.abs(values[metrics == metrics[place]]))
        shade = partial(_shaded, *np.quantile(comparable, (0.95, 1)).tolist())
        cells.append(
            [label, f"{rows[level]:,}", *map(shade, values[place], lows[place], highs[place])]
        )

    footnotes = []
    if len(large) < len(rows):
        small = counted(len(rows) - len(large), "level")
        footnotes.append(f"Left out: {small} with under {FEWEST_ROWS} rows.")
    if len(shown) < len(large):
        footnotes.append(f"These are the {len(shown)} largest of {len(large):,} levels.")
    if "sampled" in table:
        footnotes.append(text.FROM_A_SAMPLE)
    labels = dict.fromkeys(metrics if shown else table["metric"])
    lead = f"The {text.measure_of(result, ' or '.join(labels))} when a feature is shuffled"
    lead += ", with its 95% interval." if np.isfinite(lows).any() else "."
    return Listing(f"What it relies on, by {column}", lead, cells, footnotes)


def _shaded(darkest: float, like: float, value: float, low: float, high: float) -> Shaded:
    """Return a table cell that shows `value` and its interval from `low` to `high`, with the
    decimals that suit the number `like`. Its shade deepens with `value`, and is full from `darkest`
    up.
    """
    if np.isnan(value):
        return Shaded("", "", 0)
    interval = "" if np.isnan(low) else text.span(low, high, like, 3)
    return Shaded(number(value, like, 3), interval, float(np.clip(value / (darkest or 1), 0, 1)))


def proxies(found: Evaluation) -> dict[str, Any]:
    """Return the template variables of the report's section on proxies, from `found`, the result of
    predicting one column from the model's others: its name, the finding, charts and caveats.
    """
    finding, *notes = found.notes
    return {
        "column": text.target_of(found),
        "finding": finding,
        "measure": text.measure(found),
        "charts": at_both_widths(partial(chart, found)),
        "remarks": caveats.for_sharing(found, [*found.warnings, *notes]),
    }


def shuffle(result: Evaluation, grid: Grid) -> Drawings:
    """Return SVG pictures, at page and at phone width, of the table's rows before and after the
    first shuffle of one feature.

    `grid` names the feature and counts the rows in each cell of the picture. The headings give the
    scores, or their change, over all rows.
    """
    drop = result.drops[grid.feature, 0]
    if result.ratio:
        scores = "", f"loss ratio {short(drop)}"
    elif result.labelled:
        metric, sign = name_and_sign(result.metric_label)
        before, after = apart(sign * result.baseline, sign * (result.baseline - drop))
        scores = f"{metric} {before}", f"{metric} {after}"
    else:
        scores = "", f"mean change {short(drop)}"
    return at_both_widths(partial(shuffle_svg, grid, scores))


def worst_rows(result: Evaluation) -> Listing | None:
    """Return a table of the rows that each top feature's shuffles hurt most, or without a target
    move most. Return None if such rows were not asked for, or if none was found.
    """
    table = result.worst
    if not table or not len(table["row"]):
        return None
    rank = {result.features[each]: place for place, each in enumerate(result.ranking.tolist())}
    ranks = np.array([rank[feature] for feature in table["feature"]])
    order = np.argsort(ranks, kind="stable").tolist()
    of_leading_features = int(np.count_nonzero(ranks < FEWEST_BARS))
    shown = order[: min(MOST_WORST_ROWS, of_leading_features or len(order))]

    measure = text.measure_of(result, table["metric"][0])
    footnotes = [f"Rows are counted from 0. Importance here is the {measure}, for the one row."]
    if len(shown) < len(order):
        footnotes.append(f"These are {len(shown)} of {len(order):,}, for the leading features.")
    lead = f"The rows that each feature's shuffles {'hurt' if result.labelled else 'move'} most."
    return Listing("Worst rows", lead, text.worst_row_cells(result, table, shown), footnotes)


def numbers(result: Evaluation, most: int) -> list[Listing]:
    """Return one table for each metric, with the importances, intervals and verdicts of at most
    `most` features. Footnotes name the rest.
    """
    tables = []
    for each in (result, *result.others):
        features = text.shortlist(each, most, whole=True)
        cells = text.importance_cells(each, features.shown, effects=each is result)
        footnotes = captions.reason_lines(each, features.shown)
        footnotes += text.left_out(each, features) + text.group_lines(each, features.shown)
        title = f"Importance as the {text.measure(each)}"
        lead = text.scores(each)
        if each is not result:
            lead += (
                " This is a second way to score the same shuffles. A metric that notices smaller "
                "changes finds more features that help, so verdicts may differ. The findings at "
                "the top follow the first table."
            )
        tables.append(Listing(title, lead, cells, footnotes))
    return tables
