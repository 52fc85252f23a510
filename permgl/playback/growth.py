"""Builds the bar chart of importances as it stands at one moment of the animation, when only some
shuffles have been played.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import Evaluation, evaluate
from permgl.analysis.importances import UNUSED
from permgl.metrics import registry
from permgl.playback.replay import Replay
from permgl.playback.timeline import Frame
from permgl.report import charting
from permgl.report.chart import draw
from permgl.report.chart.bars import Bar, Chart
from permgl.report.text import rows_in_words
from permgl.study.query import Query
from permgl.support.errors import PermglError

AT_ONCE = 1 << 19  # predictions that rough importances come from, so that no frame waits long

_NO_ROWS = "The selection holds no row that can be scored, so these are the overall importances."


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Importances that the bar chart shows in place of the run's own: those of a selection of rows,
    or quick approximate ones from a sample.
    """

    result: Evaluation | None  # None where there was no row to score
    rows: int  # that were asked about; the result may come from a sample of them
    where: str = ""  # which rows, as the start of a heading; empty for all
    rough: bool = False  # whether more of the kept rows could be used
    remark: str = ""  # why the result is not what was asked for


def score_rows(
    result: Evaluation,
    rows: np.ndarray | None,
    where: str = "",
    most: int | None = None,
    metric: Any = None,
    ratio: bool | None = None,
) -> ScoredRows:
    """Compute importances from `result`'s stored predictions, within the positions `rows` or (None)
    all rows.

    `where` names those rows in the chart's title, and `most` limits the predictions used. `metric`
    and `ratio` default to the result's. If the given rows cannot be scored, the returned object
    holds a remark and no result.
    """
    study = result.study.with_rows("A selection")
    if metric is None:
        metric = result.scorer
    if ratio is None:
        ratio = result.ratio
    query = Query((metric,), ratio, rows=rows, most=most)
    if rows is None:
        found = evaluate(study, query)
        return ScoredRows(found, table_rows(result), rough=found.rows < len(study.recipients))
    try:
        found = evaluate(study, query)
    except PermglError:  # none of them was kept, or none has any weight
        return ScoredRows(None, len(rows), where, remark=_NO_ROWS)
    label = result.metric_label if metric is result.scorer else registry.label_of(str(metric))
    remark = "" if found.metric_label == label else f"These rows have no {label} of their own."
    kept = int(np.count_nonzero(np.isin(study.recipients, rows, kind="table")))
    return ScoredRows(found, len(rows), where, found.rows < kept, remark)


def table_rows(result: Evaluation) -> int:
    """Return how many rows the table behind `result` had for scoring, before `max_rows` drew any
    sample.
    """
    if result.origin is None:
        return result.study.scored
    return result.origin.shape[0]


@dataclass(frozen=True, eq=False)
class GrowingChart:
    """The importance bar chart, whose bars grow as the animation plays each shuffle.

    It may mark an earlier result's values (`previous`), or show the importances of a selection of
    rows (`scored`).
    """

    replay: Replay
    previous: Mapping[str, float] = field(default_factory=dict)  # means, by feature
    previous_baseline: float | None = None
    scored: ScoredRows | None = None
    trials: bool = False  # whether each shuffle's result is drawn, with ±σ and the standard error
    filter: str = ""  # text that a feature's name must hold for it to be listed

    @cached_property
    def ranks(self) -> list[int]:
        """The features whose names contain the filter text, each given as its position in the order
        in which the animation plays the features.
        """
        wanted = self.filter.strip().casefold()
        names = self.replay.result.features
        return [
            rank
            for rank, feature in enumerate(self.replay.order)
            if wanted in names[feature].casefold()
        ]

    def at(self, frame: Frame, first: int, count: int) -> Chart:
        """Return the chart as it stands at the animation's moment `frame`, with `count` bars
        starting at position `first` among the features that pass the name filter.
        """
        bars = tuple(self._bar(rank, frame) for rank in self.ranks[first : first + count])
        return replace(self._without_bars, bars=bars, first=first)

    def followed_by(self, replay: Replay, frame: Frame) -> "GrowingChart":
        """Return the chart for `replay`, a new result, with marks at the importances that this
        chart had finished showing by the moment `frame`. There are none if the two measure
        different things.
        """
        result = self.replay.result
        marks = dict(self.previous)
        if result.measure != replay.result.measure:
            return GrowingChart(replay)
        for feature in self.replay.order[: int(frame.done) // result.repeats]:
            marks[result.features[feature]] = float(result.mean[feature])
        kept = {name: marks[name] for name in replay.result.features if name in marks}
        return GrowingChart(replay, kept, result.baseline if kept else None)

    def fitted(self, frame: Frame, width: float, height: float) -> Chart:
        """Return the chart at the animation's moment `frame`, with as many bars as fit in `width`
        by `height` pixels. If not all do, it shows the page with the feature being played.
        """
        order = self.replay.order
        most = self.at(frame, 0, int(height / draw.ROW))
        if draw.geometry(most, width, height).room >= len(order):
            return most
        room = draw.geometry(replace(most, footer="…"), width, height).room
        first = order.index(frame.trial.feature) // room * room if frame.trial else 0
        footer = f"features {first + 1}–{min(first + room, len(order))} of {len(order):,}"
        return replace(self.at(frame, first, room), footer=footer)

    @cached_property
    def _shown(self) -> Evaluation:
        """The result whose bars are drawn: that of a selection or a quick sample of rows if there
        is one, or else the whole run's.
        """
        if self.scored and self.scored.result:
            return self.scored.result
        return self.replay.result

    @cached_property
    def selected(self) -> bool:
        """Whether the bars show the importances within rows that the user has selected, and not
        those of all rows.
        """
        return bool(self.scored and self.scored.result and self.scored.where)

    @cached_property
    def _effects(self) -> Mapping[int, Effect]:
        """{feature position: curve of the mean prediction against its value} for the top features,
        drawn beside their bars. It is empty while rows are selected, since the curves describe all
        rows.
        """
        return {} if self.selected else charting.effects(self.replay.result)

    @cached_property
    def _tallest(self) -> float:
        """The range of predictions that fills the height of the small curves beside the bars."""
        return charting.tallest_of(self._effects.values())

    @cached_property
    def _marks(self) -> Mapping[str, float]:
        """{feature name: importance} for the comparison marks on the bars: the previous result's
        values, or those of all rows while some are selected. Empty if the units differ.
        """
        result = self.replay.result
        if self._shown is result:
            return self.previous
        same = self.selected and self._shown.measure == result.measure
        return dict(zip(result.features, result.mean.tolist(), strict=True)) if same else {}

    @cached_property
    def _without_bars(self) -> Chart:
        """The chart with its heading, axis and key but no bars: all that stays fixed during
        playback.
        """
        result = self.replay.result
        shown = self._shown
        scored = self.scored
        listed = [self.replay.order[rank] for rank in self.ranks]
        asked = scored.rows if scored and scored.result else table_rows(result)
        rows = rows_in_words(shown.rows, asked)
        if self.selected and result.study.scored < table_rows(result):
            rows += f" within {rows_in_words(result.study.scored, table_rows(result))}"
        chart = charting.chart(
            shown,
            self.trials,
            self._effects.values(),
            rows,
            self.previous_baseline if shown is result else None,
            listed,
            sigma=bool(self.replay.lesson),
        )
        names = tuple(map(self.replay.feature_name, listed))
        unlisted = tuple(map(self.replay.feature_name, set(self.replay.order).difference(listed)))
        marks = [self._marks.get(result.features[feature], shown.null) for feature in listed]
        span = charting.span(chart.span, marks)
        chart = replace(chart, names=names, unlisted=unlisted, span=span, selection=self.selected)
        if self._marks:
            meaning = "overall" if self.selected else "previous result"
            chart = replace(chart, key=(*chart.key, ("mark", meaning)))
        if scored and self.selected:
            kind = "conditional " if shown.conditional else ""
            chart = replace(chart, title=f"{scored.where}: {kind}{shown.measure}")
        return replace(chart, key=chart.key if names else (), footer=self._footer())

    def _footer(self) -> str:
        if not self.ranks:
            return "No feature has that in its name."
        return self.scored.remark if self.scored else ""

    def _bar(self, rank: int, frame: Frame) -> Bar:
        """Return the bar of the feature at position `rank` in playback order, counting only the
        shuffles played by `frame`. A bar for selected or sampled rows is always complete.
        """
        result = self._shown
        feature = self.replay.order[rank]
        # The effects of a long list's minor features are computed only once they come into view.
        effect = None
        if self._effects and result.verdicts[feature] != UNUSED:
            effect = self.replay.result.effect_of(feature)
        bar = charting.bar(result, feature, effect, self._tallest)
        landed = min(max(frame.done - rank * result.repeats, 0), result.repeats)
        return replace(
            bar,
            name=self.replay.feature_name(feature),
            landed=landed if result is self.replay.result else bar.landed,
            mark=self._marks.get(bar.name),
            active=frame.trial is not None and frame.trial.feature == feature,
        )
