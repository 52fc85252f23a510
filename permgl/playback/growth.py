"""The chart as it stands at one moment of the test."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import Evaluation
from permgl.playback import words
from permgl.playback.answers import Answer, row_count
from permgl.playback.replay import Replay
from permgl.playback.timeline import Frame
from permgl.report import charting
from permgl.report.chart import draw
from permgl.report.chart.bars import Bar, Chart


@dataclass(frozen=True, eq=False)
class GrowingChart:
    """A replay's chart, perhaps beside an earlier result, or with an `answer` in its place."""

    replay: Replay
    previous: Mapping[str, float] = field(default_factory=dict)  # means, by feature
    previous_baseline: float | None = None
    answer: Answer | None = None
    trials: bool | None = None  # whether they are drawn; by default only for a demo
    filter: str = ""  # text that a feature's name must hold for it to be listed

    @cached_property
    def ranks(self) -> list[int]:
        """The places in playing order of the features that are listed."""
        wanted, names = self.filter.strip().casefold(), self.replay.result.features
        return [
            rank
            for rank, feature in enumerate(self.replay.order)
            if wanted in names[feature].casefold()
        ]

    @property
    def shows_trials(self) -> bool:
        return bool(self.replay.lesson) if self.trials is None else self.trials

    def at(self, frame: Frame, first: int, count: int) -> Chart:
        """`count` bars, from the `first` of those listed."""
        bars = tuple(self._bar(rank, frame) for rank in self.ranks[first : first + count])
        return replace(self._frame, bars=bars, first=first)

    def followed_by(self, replay: Replay, frame: Frame) -> "GrowingChart":
        """The next replay's chart, marked with the bars that were finished by `frame`."""
        result, marks = self.replay.result, dict(self.previous)
        if result.measure != replay.result.measure:
            return GrowingChart(replay)
        for feature in self.replay.order[: int(frame.done) // result.repeats]:
            marks[result.features[feature]] = float(result.mean[feature])
        kept = {name: marks[name] for name in replay.result.features if name in marks}
        return GrowingChart(replay, kept, result.baseline if kept else None)

    def fitted(self, frame: Frame, width: float, height: float) -> Chart:
        """As many bars as fit, where nobody can scroll. They follow the feature being played."""
        order = self.replay.order
        most = self.at(frame, 0, int(height / draw.ROW))
        lesson = most.footer or f"{words.method(self.replay)} {self.replay.lesson}"
        for footer in (lesson, most.footer):
            if draw.geometry(replace(most, footer=footer), width, height).room >= len(order):
                return replace(most, footer=footer)
        room = draw.geometry(replace(most, footer="…"), width, height).room
        first = order.index(frame.trial.feature) // room * room if frame.trial else 0
        footer = f"features {first + 1}–{min(first + room, len(order))} of {len(order):,}"
        return replace(self.at(frame, first, room), footer=footer)

    @cached_property
    def _shown(self) -> Evaluation:
        return (self.answer and self.answer.result) or self.replay.result

    @cached_property
    def _selected(self) -> bool:
        return bool(self.answer and self.answer.result and self.answer.where)

    @cached_property
    def _effects(self) -> Mapping[int, Effect]:
        """They are those of all rows, so a selection has none."""
        return {} if self._selected else charting.effects(self.replay.result)

    @cached_property
    def _matters(self) -> list[bool]:
        return self._shown.matters.tolist()

    @cached_property
    def _marks(self) -> Mapping[str, float]:
        """What the bars are compared with. It must be in the same units as they are."""
        result = self.replay.result
        if self._shown is result:
            return self.previous
        same = self._selected and self._shown.measure == result.measure
        return dict(zip(result.features, result.mean.tolist(), strict=True)) if same else {}

    @cached_property
    def _frame(self) -> Chart:
        result, shown, answer = self.replay.result, self._shown, self.answer
        scored = result.study.scored
        listed = [self.replay.order[rank] for rank in self.ranks]
        asked = answer.rows if answer and answer.result else scored
        chart = charting.chart(
            shown,
            self.shows_trials,
            self._effects.values(),
            row_count(shown.rows, asked),
            self.previous_baseline if shown is result else None,
            listed,
        )
        names = tuple(map(self.replay.feature_name, listed))
        unlisted = tuple(map(self.replay.feature_name, set(self.replay.order).difference(listed)))
        marks = [self._marks.get(result.features[feature], shown.null) for feature in listed]
        span = charting.span(chart.span, marks)
        chart = replace(chart, names=names, unlisted=unlisted, span=span, selection=self._selected)
        if self._marks:
            meaning = "all rows" if self._selected else "previous result"
            chart = replace(chart, key=(*chart.key, ("mark", meaning)))
        if answer and self._selected:
            kind = "conditional " * shown.conditional
            chart = replace(chart, title=f"{answer.where}: {kind}{shown.measure}")
        return replace(chart, key=chart.key if names else (), footer=self._footer())

    def _footer(self) -> str:
        if not self.ranks:
            return "No feature has that in its name."
        return self.answer.remark if self.answer else ""

    def _bar(self, rank: int, frame: Frame) -> Bar:
        result, feature = self._shown, self.replay.order[rank]
        # Those of a long list's minor features are found only once they come into view.
        directed = self._effects and self._matters[feature]
        bar = charting.bar(
            result, feature, self.replay.result.effect_of(feature) if directed else None
        )
        landed = min(max(frame.done - rank * result.repeats, 0), result.repeats)
        return replace(
            bar,
            name=self.replay.feature_name(feature),
            landed=landed if result is self.replay.result else bar.landed,
            mark=self._marks.get(bar.name),
            active=frame.trial is not None and frame.trial.feature == feature,
        )
