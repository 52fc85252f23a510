"""The chart as it stands at one moment of the test."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from permgl.analysis.importances import Importances
from permgl.engine import questions
from permgl.errors import PermglError
from permgl.playback import words
from permgl.playback.study import Study
from permgl.playback.timeline import Frame
from permgl.report import charting
from permgl.report.chart import draw
from permgl.report.chart.bars import Bar, Chart

AT_ONCE = 1 << 22  # predictions that a selection is answered from, so that no frame waits long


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
        for footer in (f"{words.method(self.study)} {self.study.problem.lesson}", ""):
            if draw.geometry(replace(most, footer=footer), width, height).room >= len(order):
                return replace(most, footer=footer)
        room = draw.geometry(replace(most, footer="…"), width, height).room
        first = order.index(frame.trial.feature) // room * room if frame.trial else 0
        footer = f"features {first + 1}–{min(first + room, len(order))} of {len(order):,}"
        return replace(self.at(frame, first, room), footer=footer)

    @cached_property
    def _within(self) -> Importances | None:
        """The result in the selected rows, of those whose predictions were kept."""
        result, study = self.study.result, self.study.result.study
        if self.selected is None or study is None:
            return None
        chosen = np.zeros(study.problem.table.rows, bool)
        chosen[self.study.trace.rows.compress(self.selected)] = True
        some = np.flatnonzero(chosen[study.rows])
        try:
            return questions.within(result, study, some, AT_ONCE)
        except PermglError:  # none of them, or none with any weight
            return None

    @cached_property
    def _overall(self) -> Importances:
        """The result over all rows, in the units of the selection's if those are other ones."""
        result, within = self.study.result, self._within
        if not (within and result.study) or within.measure == result.measure:
            return result
        study = result.study.thinned(AT_ONCE)
        return questions.rescored(result, study, [within.metric], within.ratio)

    @cached_property
    def _frame(self) -> Chart:
        chart, within = charting.chart(self._overall, ()), self._within
        marks = np.array(list(self.previous.values()) if self._overall is self.study.result else [])
        reach = charting.span(np.array(chart.span), marks, within.mean if within else marks)
        if self.selected is None:
            return replace(chart, span=reach)
        count = np.count_nonzero(self.selected)
        sample = f"{within.rows:,} of " if within and within.rows < count else ""
        return replace(chart, span=reach, selection=f"in {sample}the {count:,} selected rows")

    def _bar(self, rank: int, frame: Frame) -> Bar:
        result, feature = self.study.result, self.study.order[rank]
        bar = charting.bar(self._overall, feature)
        if self._overall is result:
            landed = min(max(frame.done - rank * result.repeats, 0), result.repeats)
            bar = replace(bar, landed=landed, previous=self.previous.get(result.features[feature]))
        return replace(
            bar,
            name=self.study.feature_name(feature),
            selection=None if self._within is None else float(self._within.mean[feature]),
            active=frame.trial is not None and frame.trial.feature == feature,
        )
