"""The chart as it stands at one moment of the test."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from permgl.playback import words
from permgl.playback.study import Study
from permgl.playback.timeline import Frame
from permgl.report import charting
from permgl.report.chart import draw
from permgl.report.chart.bars import Bar, Chart


@dataclass(frozen=True, eq=False)
class GrowingChart:
    """A study's chart, perhaps beside an earlier result or the importance in some rows."""

    study: Study
    previous: Mapping[str, float] = field(default_factory=dict)  # means, by feature
    selected: np.ndarray | None = None  # bool, for each shown row

    def at(self, frame: Frame, first: int, count: int) -> Chart:
        """`count` bars, from the `first` in playing order."""
        ranks = range(first, min(first + count, len(self.study.order)))
        bars = tuple(self._bar(rank, frame) for rank in ranks)
        return replace(self._frame, bars=bars, first=first)

    def followed_by(self, study: Study, frame: Frame) -> "GrowingChart":
        """The next study's chart, marked with the bars that were finished by `frame`."""
        result, marks = self.study.result, dict(self.previous)
        if (result.metric, result.ratio) != (study.result.metric, study.result.ratio):
            return GrowingChart(study)
        for feature in self.study.order[: int(frame.done) // result.repeats]:
            marks[result.features[feature]] = float(result.mean[feature])
        return GrowingChart(study, {n: marks[n] for n in study.result.features if n in marks})

    def fitted(self, frame: Frame, width: float, height: float) -> Chart:
        """As many bars as fit, where nobody can scroll. They follow the feature being played."""
        order = self.study.order
        most = self.at(frame, 0, int(height / draw.ROW))
        for footer in (f"{words.METHOD} {self.study.problem.lesson}", ""):
            if draw.geometry(replace(most, footer=footer), width, height).room >= len(order):
                return replace(most, footer=footer)
        room = draw.geometry(replace(most, footer="…"), width, height).room
        first = order.index(frame.trial.feature) // room * room if frame.trial else 0
        footer = f"features {first + 1}–{min(first + room, len(order))} of {len(order):,}"
        return replace(self.at(frame, first, room), footer=footer)

    @cached_property
    def _within(self) -> np.ndarray | None:
        if self.selected is None or not self.selected.any():
            return None
        return self.study.trace.importance_within(self.selected)

    @cached_property
    def _overall(self) -> np.ndarray | None:
        """Stands in for the result where a selection is measured in other units than its bars."""
        result, trace = self.study.result, self.study.trace
        if self._within is None or (
            trace.effect_metric == result.metric_label and not result.ratio
        ):
            return None
        return trace.importance_within(np.ones(self.study.shown, bool))

    @cached_property
    def _frame(self) -> Chart:
        chart = charting.chart(self.study.result, ())
        marks = np.array(list(self.previous.values()))
        chart = replace(chart, span=charting.span(np.array(chart.span), marks))
        if self._overall is not None:
            title = f"Importance: drop in {self.study.trace.effect_metric}"
            chart = replace(chart, title=title, null=0.0, span=charting.span(self._overall))
        if self.selected is not None:
            count = np.count_nonzero(self.selected)
            chart = replace(chart, selection=f"in the {count:,} selected rows")
        if self._within is not None:
            chart = replace(chart, span=charting.span(np.array(chart.span), self._within))
        return chart

    def _bar(self, rank: int, frame: Frame) -> Bar:
        result, feature = self.study.result, self.study.order[rank]
        if self._overall is None:
            landed = min(max(frame.done - rank * result.repeats, 0), result.repeats)
            earlier = self.previous.get(result.features[feature])
            bar = replace(charting.bar(result, feature), landed=landed, previous=earlier)
        else:
            bar = Bar("", (float(self._overall[feature]),), 1)
        return replace(
            bar,
            name=self.study.feature_name(feature),
            selection=None if self._within is None else float(self._within[feature]),
            active=frame.trial is not None and frame.trial.feature == feature,
        )
