"""Computes the content of the tabbed pages under the Qt window's bar chart, as cards: blocks of
text with perhaps a chart, a drawing or a table. It uses no GUI toolkit.

Each page has a generator here that runs on a background thread. It yields all of the page's cards
again whenever it knows more, so that a quick card never waits for a slow one.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.comparison import side_by_side
from permgl.analysis.evaluation import segment_table, worst_row_table
from permgl.analysis.importances import Columns
from permgl.analysis.pairs import LEAST_STRENGTH
from permgl.analysis.regions import Region
from permgl.analysis.segments import segments_of
from permgl.data.problem import Rows
from permgl.data.remarks import in_plain_words
from permgl.engine.selection import selection_of
from permgl.frontends import export
from permgl.frontends.runs import FOLDS, Run
from permgl.frontends.session import Rule
from permgl.options import SelectOptions
from permgl.playback.cloud import Cloud
from permgl.playback.growth import AT_ONCE
from permgl.playback.replay import Replay
from permgl.report import captions, charting, comparison, performance, selection
from permgl.report.chart.bars import Bar, Chart
from permgl.report.chart.comparison import comparison_svg
from permgl.report.chart.effect import effect_svg
from permgl.report.chart.selection import selection_svg
from permgl.report.chart.waterfall import waterfall_svg
from permgl.report.text import in_target_unit, largest_size, measure_of, named_scale, target_of
from permgl.sources import Files, Given, Saved
from permgl.study.query import Query
from permgl.support.errors import PermglError, printable
from permgl.support.progress import Progress
from permgl.support.text.numbers import cell, short
from permgl.support.text.phrases import counted
from permgl.tables import Column

LISTED_ROWS = 10
MOST_SEGMENTS = 40  # of more, the largest are listed

_PARTNERS = "What it acts together with"
_MISTAKES = "The model's worst mistakes"
_MOST_PARTNERS = 4
_MOST_STEPS = 7  # of a waterfall, which then fits the page of a small window
_IN_OWN_ORDER = 13  # segments, past which they are listed by size


class FeaturePair(NamedTuple):
    """Two features that interact, as indices into the result's list of features."""

    first: int
    second: int


# What a click on a bar chooses: rows to select, a pair to plot, or a row of the user's table.
Target = Rule | FeaturePair | int


@dataclass(frozen=True, eq=False)
class Card:
    """One block of a page in the window's side panel: a heading and a few sentences, perhaps over a
    bar chart, an SVG drawing or a table.
    """

    title: str
    text: str = ""
    chart: Chart | None = None
    targets: tuple[Target, ...] = ()  # one for each bar, or none
    drawing: Callable[[float], str] | None = None  # returns SVG of a given width
    table: Sequence[Sequence[str]] = ()  # rows of cells, of which the first holds the headings
    footnote: str = ""
    narrow: bool = False  # whether it may stand beside another narrow card


Cards = tuple[Card, ...]

ABOUT_COLUMNS = Card(
    "Which columns can go?",
    "A model may rely on a column and yet do as well without it, once it is fitted again. Tick "
    "some and press Leave Out to try, or let the search tick them for you.",
)


def about_feature(run: Run, feature: int, progress: Progress) -> Iterator[Cards]:
    """Yield the cards (blocks of text and charts) of the window's Feature page for the feature with
    index `feature`: its effect curve, the features it interacts with, and the subsets of rows in
    which it matters more or less. Each tuple is a more complete version of the last.
    """
    replay = run.replay
    effect = _effect(replay, feature)
    partners = Card(_PARTNERS, "Looking for pairs…", narrow=True)
    yield effect, partners
    progress("Looking for regions", 0.0)
    regions = _or_why_not("Where it matters", partial(_regions, replay, feature))
    yield effect, partners, regions
    with run.calling(progress) as calling:
        partners = _or_why_not(_PARTNERS, partial(_partners, replay, feature, calling), narrow=True)
    yield effect, partners, regions


def about_segments(run: Run, feature: int, column: str, progress: Progress) -> Iterator[Cards]:
    """Yield the two cards (blocks of text and charts) of the window's Segments page: the model's
    score, and the importance of the feature with index `feature`, in each group of rows that the
    values of `column` define. On a large table, an estimate from a sample comes first.
    """
    replay = run.replay
    progress("Scoring segments", 0.0)
    segments = _segments(replay, column)
    first = _or_why_not("How well the model does", partial(_performance, replay, column))
    study = replay.result.study.with_rows("Importance by segment").only(feature)
    query = Query((replay.result.scorer,))
    if study.swaps.size > AT_ONCE:
        rough = segment_table(study, replace(query, most=AT_ONCE), column)
        yield first, _importance_by_segment(replay, feature, segments, rough)
    table = segment_table(study, query, column)
    yield first, _importance_by_segment(replay, feature, segments, table)


def about_rows(run: Run, feature: int, row: int | None, progress: Progress) -> Iterator[Cards]:
    """Yield the cards (blocks of text and charts) of the window's Rows page for the result `run`,
    each time as a more complete tuple.

    They show why the table's row at position `row` got its prediction (unless `row` is None), the
    model's worst mistakes (if there is a target), and the rows whose loss rises most when the
    feature with index `feature` is shuffled.
    """
    replay = run.replay
    shown: Cards = ()
    if row is not None:
        title = f"Why row {row:,} got its prediction"
        yield (Card(title, "Asking the model…"),)
        with run.calling(progress) as calling:
            shown = (_or_why_not(title, partial(_why, replay, row, title, calling)),)
        yield shown
    if replay.result.labelled:
        with run.calling(progress) as calling:
            shown += (_or_why_not(_MISTAKES, partial(_mistakes, replay, calling)),)
        yield shown
    progress("Looking for the worst rows", 0.0)
    yield *shown, _or_why_not("Rows that shuffles hurt", partial(_hurt_rows, replay, feature))


def about_comparison(run: Run, other: Saved, swapped: bool, progress: Progress) -> Iterator[Cards]:
    """Yield, once, the two cards of the window's Compare page: a chart of the importances of `run`
    beside those of the saved result `other`, and sentences on how they differ. `run` is the
    reference, or `other` if `swapped`.
    """
    progress("Comparing", 0.0)
    own_name = "this sample" if run.provisional else "this study"
    if isinstance(run.source, Saved) and run.source.path is not None:
        own_name = run.source.path.stem
    other_name = "the other" if other.path is None else other.path.stem
    if other_name == own_name:
        other_name = f"the other {other_name}"
    results = [(own_name, run.result), (other_name, other.result)]
    if swapped:
        results.reverse()
    found = side_by_side(dict(results))
    first, second = map(printable, found.names)
    bars = Card("", drawing=partial(comparison_svg, found, export.MOST_BARS))
    yield bars, Card(f"From {first} to {second}", "\n\n".join(comparison.findings(found)))


def about_refit(run: Run) -> Cards:
    """Return a tuple of one card (a block of the side panel) that warns that the result `run` comes
    from copies of the user's model, refitted without some columns. The tuple is empty if the user's
    model was not refitted.
    """
    original = run.request.unrefitted
    if original is None:
        return ()
    columns = len(set(getattr(run.source, "ignore", ())).difference(original.ignore))
    text = (
        f"The figures now come from copies of your model, fitted on {FOLDS} folds of this table. "
        "That alone can change the score, so do not put the whole change down to the columns."
    )
    return (Card(f"Fitted again without {counted(columns, 'column')}", text),)


def search_columns(run: Run, progress: Progress) -> tuple[Cards, Sequence[str]]:
    """Run feature selection on `run`'s table, to find a small set of columns with which the
    refitted model scores as well. Return the cards (blocks of text and charts) that report it, and
    the names of the columns that can be dropped.
    """
    assert isinstance(run.source, Files | Given)
    with run.calling(progress) as calling:
        selected = selection_of(run.source, SelectOptions.of(run.request.options), calling)
    warnings = [f"Warning: {in_plain_words(warning)}" for warning in selected.warnings]
    text = "\n".join([selection.detail(selected), *warnings])
    path = Card(selection.sentence(selected), text, drawing=partial(selection_svg, selected))
    kept = Card("The columns to keep", selection.names_to_paste(selected))
    return (path, kept), selected.dropped


def _or_why_not(title: str, make: Callable[[], Card], narrow: bool = False) -> Card:
    """Return the card (a block of text and charts) that `make()` builds. If that raises
    PermglError, return one that shows the error's text under the heading `title`, and is half-width
    if `narrow`.
    """
    try:
        return make()
    except PermglError as error:
        return Card(title, str(error), narrow=narrow)


def _chart(bars: Sequence[Bar], facts: Iterable[str] = (), **more: Any) -> Chart:
    """Return an untitled bar chart of `bars`, whose axis fits all their values and intervals.
    `facts` are short phrases that are joined into its subtitle, and `more` holds further fields of
    `Chart`.
    """
    means = [bar.mean for bar in bars]
    ends = [end for bar in bars for end in bar.interval or ()]
    span = charting.span(means, ends)
    largest = largest_size(means)
    return Chart("", charting.fact_line(facts), tuple(bars), span, largest=largest, **more)


def _bar(name: str, value: float, low: float, high: float, note: str = "") -> Bar:
    """Return a chart's bar labelled `name`, of length `value`, with the confidence interval `low`
    to `high` (none if `low` is NaN) and the text `note` beside it. It is grey if the interval holds
    zero.
    """
    interval = None if np.isnan(low) else (float(low), float(high))
    return Bar(name, (float(value),), 1, interval, bool(low <= 0 <= high), note=note)


def _importance_bar(name: str, table: Columns, index: int, note: str) -> Bar:
    """Return a chart's bar labelled `name`, with its length and interval from row `index` of
    `table`'s columns "importance", "low" and "high", and the text `note` beside it.
    """
    return _bar(name, table["importance"][index], table["low"][index], table["high"][index], note)


# One feature


def _effect(replay: Replay, feature: int) -> Card:
    """Return the card (a block of the side panel) that plots the mean prediction against the values
    of the feature with index `feature`, or that says why there is no such curve.
    """
    result = replay.result
    name = replay.feature_name(feature)
    title = f"The effect of {name}"
    effect = result.effect_of(feature)
    if effect is not None:
        target = target_of(result)
        named = replace(effect, scale=named_scale(effect.scale, target))

        def drawing(width: float) -> str:
            height = min(max(0.6 * width, 190), 250)
            return effect_svg(named, None, width, height, name)

        words = captions.effect_in_words(name, effect, target)
        return Card(title, footnote=words, drawing=drawing, narrow=True)
    reason = "Each of its values is in too few rows to draw a curve."
    if result.conditional:
        reason = "Conditional shuffles give no curve, as each row meets only values near its own."
    elif len(result.members[feature]) > 1:
        reason = "A group of columns has no one value to draw a curve along."
    return Card(title, reason, narrow=True)


def _partners(replay: Replay, feature: int, progress: Progress) -> Card:
    """Return the card (a block of the side panel) with a bar for each of up to four features that
    interact with the one at index `feature`, strongest first. This may call the model.
    """
    pairs = replay.result.pairs(progress)
    bars: list[Bar] = []
    targets = []
    for pair in pairs.found:
        if feature in (pair.first, pair.second) and len(bars) < _MOST_PARTNERS:
            partner = pair.second if pair.first == feature else pair.first
            percents = (100 * pair.strength, 100 * pair.low, 100 * pair.high)
            bars.append(_bar(replay.feature_name(partner), *percents))
            targets.append(FeaturePair(feature, partner))
    if not bars:
        text = "No feature was found that changes its effect."
        if pairs.limit >= LEAST_STRENGTH:
            text += f" {pairs.note}"
        return Card(_PARTNERS, text, narrow=True)
    text = "Each pair's share of the prediction's variance, in %. Click one to plot it."
    return Card(_PARTNERS, text, _chart(bars, stacked=True), tuple(targets), narrow=True)


def _regions(replay: Replay, feature: int) -> Card:
    """Return the card (a block of the side panel) with a bar for each subset of rows, described by
    a short rule such as `age > 60`, in which the feature with index `feature` matters much more or
    less than overall.
    """
    title = f"Where {replay.feature_name(feature)} matters"
    regions, table = replay.result.regions_of(feature) or ([], {})
    if not regions:
        return Card(title, "No short rule was found under which it matters much more or less.")
    table = in_target_unit(table)
    bars = []
    rules = []
    for index, region in enumerate(regions):
        words = replay.on_screen(region.rule)
        rows = np.flatnonzero(region.mask(replay.problem))
        note = counted(int(table["rows"][index]), "row")
        if np.isfinite(table["relative"][index]):
            note += f" · {table['relative'][index]:z.1f}× overall"
        bars.append(_importance_bar(words, table, index, note))
        rules.append(Rule(f"Where {words}", rows, partial(_rows_of_region, region)))
    facts = (measure_of(replay.result, table["metric"][0]), "click a rule to select its rows")
    return Card(title, chart=_chart(bars, facts, stacked=True), targets=tuple(rules))


def _rows_of_region(region: Region, cloud: Cloud) -> np.ndarray:
    return np.flatnonzero(region.mask(cloud.replay.problem))


# Segments


class _Segments(NamedTuple):
    """The groups into which one column's values split the rows, as the Segments page lists them:
    each group's label, and in `rules` a selection of its rows.
    """

    column: str  # as it is shown
    labels: list[Any]
    rules: tuple[Rule, ...]
    footer: str  # on those that are left out


def _segments(replay: Replay, column: str) -> _Segments:
    """Group the table of the result `replay` by the values in `column` (by ranges, if it is
    continuous), and return each group's label and rows. If there are over 13 groups, they are
    sorted largest first and at most `MOST_SEGMENTS` are returned.
    """
    members, labels = segments_of(column, replay.problem.column(column))
    order = np.arange(len(members))
    if len(members) > _IN_OWN_ORDER:
        order = np.argsort([-len(rows) for rows in members], kind="stable")[:MOST_SEGMENTS]
    name = replay.on_screen(column)
    rules = []
    for index in order:
        find = partial(_rows_of_segment, replay.problem, column, labels[index], members[index])
        level = printable(cell(labels[index]))
        rules.append(Rule(f"Where {name} is {level}", members[index], find))
    rest = len(members) - len(order)
    footer = f"and {counted(rest, 'smaller segment')}, which the CSV holds" if rest else ""
    return _Segments(name, labels[order].tolist(), tuple(rules), footer)


def _rows_of_segment(
    old: Rows, column: str, label: Any, members: np.ndarray, cloud: Cloud
) -> np.ndarray:
    """Return the positions of a selected group of rows in a new table, such as when all rows
    replace a sample. `cloud` is the scatter plot's data, which holds the new table.

    The group is the rows whose `column` has the value or range `label`. In the previous table,
    `old`, they were at the positions `members`. If the new table has no such group, a categorical
    column gives no rows, and a numeric one those within the old rows' range of values.
    """
    values = cloud.replay.problem.column(column)
    segments, labels = segments_of(column, values)
    if label in labels.tolist():
        return segments[labels.tolist().index(label)]
    before = Column.of(old.column(column))
    if before.kind == "category":
        return np.arange(0)
    # The ranges have been cut elsewhere, so keep the old one's ends. The outermost stay open.
    low = before.values[members].min()
    high = before.values[members].max()
    numbers = Column.of(values).values
    above = (numbers >= low) | (low == np.nanmin(before.values))
    below = (numbers <= high) | (high == np.nanmax(before.values))
    return np.flatnonzero(above & below & ~np.isnan(numbers))


def _performance(replay: Replay, column: str) -> Card:
    """Return the card (a block of the side panel) with a table of the model's score in each group
    of rows that `column` defines, over a note on any differences that exceed chance.
    """
    title = f"How well the model does, by {replay.on_screen(column)}"
    listing = performance.listing(replay.result, column)
    if listing is None:
        return Card(title, "No segment has enough rows to tell.")
    _, _, cells, footnotes = listing
    gaps = " ".join(performance.findings(replay.result, column))
    footnote = "\n".join(filter(None, [gaps, " ".join(footnotes)]))
    table = replay.result.performance(column)
    text = ""
    if "sampled" in table:
        text = f"This is from a random sample of {int(table['rows'].sum()):,} rows."
    cells[0][0] = ""  # the title names the column
    return Card(title, text, table=cells, footnote=footnote)


def _importance_by_segment(
    replay: Replay, feature: int, segments: _Segments, table: Columns
) -> Card:
    """Return the card (a block of the side panel) with a bar for the importance of the feature at
    index `feature` in each of the groups of rows `segments`. The numbers come from `table`, which
    has a row for each group that could be scored.
    """
    result = replay.result
    table = in_target_unit(table)
    position = {label: index for index, label in enumerate(table["level"])}
    # One axis holds one metric: the chosen one, unless no segment has it.
    metrics: Counter[str] = Counter(table["metric"])
    metric = max(metrics, key=lambda name: (name == result.metric_label, metrics[name]))
    bars = []
    for label, rule in zip(segments.labels, segments.rules, strict=True):
        name = printable(cell(label))
        note = counted(len(rule.members), "row")
        index = position.get(label)
        if index is None or np.isnan(table["importance"][index]):
            bars.append(Bar(name, (), 0, note=note, instead=("no row to score",)))
        elif table["metric"][index] != metric:
            measure = measure_of(result, table["metric"][index])
            own = f"{short(table['importance'][index])} {measure}"
            bars.append(Bar(name, (), 0, note=note, instead=(f"no {metric} here", own)))
        else:
            bars.append(_importance_bar(name, table, index, note))
    facts = [measure_of(result, metric), "95% intervals"]
    if "sampled" in table:
        facts.append(f"from a sample of {int(np.sum(table['rows'])):,} rows")
    title = f"How much {replay.feature_name(feature)} matters, by {segments.column}"
    return Card(title, chart=_chart(bars, facts, footer=segments.footer), targets=segments.rules)


# Single rows


def _why(replay: Replay, row: int, title: str, progress: Progress) -> Card:
    """Return the card (a block of the side panel) headed `title`, with a waterfall chart of how
    each feature moves the mean prediction to the prediction for the table's row at position `row`.
    This calls the model.
    """
    explanation = replay.result.why(row, None, progress)
    words = captions.explanation_in_words(explanation, target_of(replay.result))
    return Card(title, words, drawing=partial(waterfall_svg, explanation, most=_MOST_STEPS))


def _mistakes(replay: Replay, progress: Progress) -> Card:
    """Return the card (a block of the side panel) with a clickable bar for each of the ten rows on
    which the model's loss is greatest.
    """
    table = replay.result.mistakes(LISTED_ROWS, progress)
    rows = [int(row) for row in table["row"]]
    if not rows:
        return Card(_MISTAKES, "It predicts every row exactly.")
    bars = []
    for index, row in enumerate(rows):
        target = printable(cell(table["target"][index]))
        prediction = printable(cell(table["prediction"][index]))
        note = f"was {target}, predicted {prediction}"
        bars.append(Bar(f"Row {row:,}", (float(table["loss"][index]),), 1, note=note))
    facts = [f"each row's {table['metric'][0]}", "click a row to see why"]
    if "sampled" in table:
        facts.insert(1, "among the sample whose predictions were kept")
    return Card(_MISTAKES, chart=_chart(bars, facts), targets=tuple(rows))


def _hurt_rows(replay: Replay, feature: int) -> Card:
    """Return the card (a block of the side panel) with a clickable bar for each of the ten rows
    whose loss rises most when the feature with index `feature` is shuffled.
    """
    result = replay.result
    title = f"The rows that shuffling {replay.feature_name(feature)} hurts most"
    study = result.study.with_rows("The worst rows").only(feature)
    table = worst_row_table(study, Query((result.scorer,), worst_rows=LISTED_ROWS))
    rows = [int(row) for row in table["row"]]
    if not rows:
        return Card(title, "It hurts no row.")
    bars = []
    for row, importance in zip(rows, table["importance"], strict=True):
        bars.append(Bar(f"Row {row:,}", (float(importance),), 1))
    facts = [measure_of(result, table["metric"][0])]
    if study.sampled:
        facts.append(f"among a sample of {len(study.recipients):,}")
    return Card(title, chart=_chart(bars, facts), targets=tuple(rows))
