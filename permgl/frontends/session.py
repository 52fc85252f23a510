"""What a window shows and all that a user can do to it, free of any toolkit or clock."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from permgl.analysis.importances import Early
from permgl.data.remarks import Cure
from permgl.frontends.changes import changed_request, refusal
from permgl.frontends.jobs import Jobs
from permgl.frontends.run_request import RESCORING, Run, changed, compute
from permgl.options import Options
from permgl.playback import timeline
from permgl.playback.answers import AT_ONCE, Answer, answer
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.picking import Selection, Subset
from permgl.playback.picture import Look, Picture, default_axes
from permgl.playback.replay import Trial
from permgl.playback.timeline import Player
from permgl.presets import PRESETS
from permgl.sources import Demo, Files, Source
from permgl.support.errors import PermglError
from permgl.support.progress import Progress


class Session:
    """Input moves a player or asks for a new run, which replaces the frozen values whole."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options  # as last asked for; `run` may lag behind
        self.jobs = Jobs()
        self.finished: dict[str, Early] = {}  # the features that the run under way has done
        self.run: Run | None = None
        self.chart: GrowingChart | None = None
        self.player: Player | None = None
        self.error = ""  # why the last request failed
        self.speed = 1.0
        self.axes = (0, 0, 0)
        self.look = Look()
        self.pinned: int | None = None
        self.selection: Selection | Subset | None = None
        self.selecting = False  # whether a plain drag selects rather than pans
        self.play_when_ready = False
        # Is asked before a run is replaced. If it says no, it may repeat the request later.
        self.may_discard: Callable[[Callable[[], Any]], bool] = lambda again: True
        self._preview: Player | None = None
        self._at_home = False  # shows the original places, whatever the playhead says
        self._refining = Jobs()  # completes the first answer to a selection
        self._subset: Cloud | None = None  # shown in place of the run's own

    @property
    def demo(self) -> Demo | None:
        return self.source if isinstance(self.source, Demo) else None

    @property
    def generated(self) -> bool:
        """Whether the rows and the noise can be chosen."""
        return self.demo is not None and PRESETS[self.demo.preset].generated

    @property
    def left_out(self) -> tuple[str, ...]:
        """The file's columns that the user keeps from the model."""
        return tuple(self.source.ignore) if isinstance(self.source, Files) else ()

    @property
    def playing(self) -> bool:
        player = self._preview or self.player
        return player is not None and player.playing

    @property
    def busy(self) -> bool:
        """Whether `advance` has an answer to wait for."""
        return self.jobs.busy or self._refining.busy

    @property
    def feature(self) -> int | None:
        """The one being looked into: the one previewed, or else the most important."""
        if self._previewed:
            return self._previewed.feature
        return self.run.cloud.replay.ranking[0] if self.run else None

    @property
    def _previewed(self) -> Trial | None:
        return self._preview.timeline.at(float("inf")).trial if self._preview else None

    def refusal(self, *names: str) -> str:
        """Why the options of these names cannot be changed; empty if they can."""
        return next(filter(None, (refusal(self.run, self.source, name) for name in names)), "")

    def picture(self) -> Picture | None:
        player = self._preview or self.player
        if self.run is None or self.chart is None or player is None:
            return None
        frame = timeline.Frame(done=player.frame.done) if self._at_home else player.frame
        return Picture(
            self._subset or self.run.cloud,
            self.chart,
            self.axes,
            frame,
            previewing=self._preview is not None,
            pinned=self.pinned,
            selection=self.selection if isinstance(self.selection, Selection) else None,
            look=self.look,
        )

    def advance(self, seconds: float) -> None:
        """Let time pass, and take a finished run."""
        if player := self._preview or self.player:
            player.advance(seconds * self.speed)
        try:
            if run := self.jobs.take():
                self._adopt(run)
            if refined := self._refining.take():
                self._show(*refined)
        except PermglError as error:
            self.error, self.play_when_ready = str(error), False
            if self.run is not None:
                self.source, self.options = self.run.source, self.run.options
                self.select(None)

    def request(self, source: Source | None = None, options: Options | None = None) -> None:
        """Start a run with a new source, new options or neither. The old view stays meanwhile."""
        source, options, run = source or self.source, options or self.options, self.run
        replaces = run and (source is not run.source or changed(options, run.options) - RESCORING)
        if replaces and not self.may_discard(partial(self.request, source, options)):
            return
        self.source, self.options, self.error = source, options, ""
        self.finished = finished = {}
        work = partial(compute, self.source, self.options, self.run)
        self.jobs.submit(partial(work, finished=lambda early: finished.update({early.name: early})))

    def stop(self) -> None:
        """Give up all work in the background."""
        self.jobs.cancel()
        self._refining.cancel()

    def open(self, source: Source) -> None:
        """Turn to another table, dropping the options that concern the last one."""
        options = self.options
        kept = Options(repeats=options.repeats, seed=options.seed, n_jobs=options.n_jobs)
        self.request(source, kept)

    def set_options(self, **changes: Any) -> None:
        """Change options of the test, or of the user's own table."""
        if why := self.refusal(*changes):
            self.error = why
            return
        source, options = changed_request(self.source, self.options, changes)
        if source is not self.source or changed(options, self.options):
            self._answer_first(source, options)
            self.request(source, options)

    def toggle(self, name: str) -> None:
        """Switch conditional shuffles, automatic groups or ratios on or off."""
        off, on = (None, "auto") if name == "groups" else (False, True)
        self.set_options(**{name: off if getattr(self.options, name) else on})

    def leave_out(self, *columns: str) -> None:
        """Fit the default model again, without some more columns."""
        self.set_options(ignore=(*self.left_out, *columns))

    def put_back(self, column: str) -> None:
        self.set_options(ignore=tuple(name for name in self.left_out if name != column))

    def apply(self, cure: Cure) -> None:
        """Do what a warning proposes. Columns that were left out stay out."""
        changes = dict(cure.changes)
        if "ignore" in changes:
            changes["ignore"] = (*self.left_out, *changes["ignore"])
        self.set_options(**changes)

    def set_chart(self, **changes: Any) -> None:
        """Change how the chart is drawn: its `filter`, or whether it has the `trials`."""
        self.chart = self.chart and replace(self.chart, **changes)

    def set_demo(self, **changes: Any) -> None:
        if self.demo is not None and (demo := replace(self.demo, **changes)) != self.demo:
            (self.request if demo.preset == self.demo.preset else self.open)(demo)

    def new_dataset(self) -> None:
        if self.demo is not None:
            self.set_demo(sample=self.demo.sample + 1)

    def run_or_pause(self) -> None:
        if self.player is not None and self.player.playing:
            self.player.seek(self.player.time)
        elif self.jobs.busy:
            self.play_when_ready = not self.play_when_ready
        elif player := self._test():
            self.select(None)
            player.play()

    def step(self, forward: bool) -> None:
        if player := self._test():
            player.step_forward() if forward else player.step_back()

    def seek(self, share: float) -> None:
        if player := self._test():
            player.seek(share * player.timeline.duration)

    def preview(self, rank: int) -> None:
        """Play one shuffle of the feature at a place in the chart; asked again, the next one."""
        if self.run is None or self.player is None or rank >= len(self.run.cloud.replay.order):
            return
        replay, last = self.run.cloud.replay, self._previewed
        repeat = last.repeat + 1 if last and last.feature == replay.order[rank] else 0
        self.player.seek(self.player.time)
        trial = Trial(replay.order[rank], repeat % replay.result.repeats)
        self._preview = Player(timeline.preview(trial, self.player.frame.done))
        self._at_home = False
        self._preview.play()

    def outline(self, selection: Selection) -> None:
        """Show a rectangle being dragged. It selects by original values, so those are shown."""
        self.seek(1)
        if isinstance(self.selection, Subset):
            self.select(None)
        self.selection, self._at_home = selection, True

    def select(self, selection: Selection | Subset | None) -> None:
        """Chart the importances in some rows: at once from a sample, and soon from all."""
        self.selection = selection
        self._refining.cancel()
        if self.run is None or selection is None:
            self._show(None, None)
            return
        cloud, result = self.run.cloud, self.run.cloud.replay.result
        ask = partial(answer, result, selection.positions(cloud), selection.name)
        first, subset = ask(AT_ONCE), isinstance(selection, Subset)

        def refined(progress: Progress) -> tuple[Answer, Cloud | None]:
            alone = selection.alone(cloud) if isinstance(selection, Subset) else None
            progress("Scoring the selection", 0.0)
            return ask() if first.rough else first, alone

        self._show(first, self._subset if subset else None)
        if first.rough or subset:
            self._refining.submit(refined)

    def pin(self, position: int | None) -> None:
        """Follow the row at a position in the study's table if it is shown, or else none."""
        if self.run is not None:
            self.select(None)
            found = np.flatnonzero(self.run.cloud.trace.rows == position)
            self.pinned = int(found[0]) if len(found) else None

    def set_axis(self, place: int, column: int) -> None:
        """Put a column across, up or on the rail; if it has another axis, the two swap."""
        axes = [self.axes[place] if other == column else other for other in self.axes]
        axes[place] = column
        self.axes = (axes[0], axes[1], axes[2])
        self._drop_rectangle()

    def set_look(self, **changes: Any) -> None:
        """Change what the scatter plots, or what its colours tell."""
        before, self.look = self.picture(), replace(self.look, **changes)
        if before is None or before.selection is None:
            return
        on_scatter = len(before.selection.columns) == 2
        if on_scatter and replace(before, look=self.look).columns != before.columns:
            self._drop_rectangle()

    def _drop_rectangle(self) -> None:
        """A rectangle means nothing on other axes. Its rows stay selected, and are shown alone."""
        if self.run is not None and isinstance(selection := self.selection, Selection):
            self.select(Subset(selection.name, selection.positions(self.run.cloud)))

    def _show(self, found: Answer | None, subset: Cloud | None) -> None:
        if subset is not self._subset:
            self._subset, self.pinned = subset, None
        if self.chart is not None and self.chart.answer is not found:
            self.set_chart(answer=found)

    def _answer_first(self, source: Source, options: Options) -> None:
        """Chart another metric from a sample, while all of a large study is scored."""
        run, selection = self.run, self.selection
        if not (run and self.player and self.player.finished and source is run.source):
            return
        result = run.cloud.replay.result
        large = result.study.with_rows("Another metric").swaps.size > AT_ONCE
        if large and not changed(options, run.options) - RESCORING:
            self._refining.cancel()
            rows, name = (
                (selection.positions(run.cloud), selection.name) if selection else (None, "")
            )
            with suppress(PermglError):  # the job tries with more rows, and then with the model
                metric = next(iter(options.metric), None)
                self.set_chart(answer=answer(result, rows, name, AT_ONCE, metric, options.ratio))

    def _test(self) -> Player | None:
        """Return from a preview or a selection to the whole test."""
        self._preview, self._at_home = None, False
        return self.player

    def _adopt(self, run: Run) -> None:
        old, before, replay = self.run, self.picture(), run.cloud.replay
        finished = self.player is not None and self.player.finished
        resume = self.play_when_ready or (self.player is not None and self.player.playing)
        at_home, selection = self._at_home, self.selection
        self.run, self.chart = run, GrowingChart(replay)
        self.player = Player(
            timeline.whole_test(replay.order, replay.result.repeats, replay.ranking[0])
        )
        self.axes, self.pinned, self.selection = default_axes(run.cloud), None, None
        self._preview, self._at_home, self.play_when_ready = None, False, False
        self.select(None)
        if not isinstance(run.source, Demo) and not resume:
            self.seek(1)  # a user's own table opens on the answer

        if old and before and same_table(old.source, run.source):
            self.chart = before.chart.followed_by(replay, before.frame)
            self.set_chart(trials=before.chart.trials, filter=before.chart.filter)
            same_columns = old.cloud.replay.problem.table.names == replay.problem.table.names
            if same_columns and before.axes != default_axes(before.cloud):
                self.axes = before.axes
            # A changed setting shows its effect at once; a new dataset is for running afresh.
            if finished and getattr(old.source, "sample", 0) == getattr(run.source, "sample", 0):
                self.seek(1)
            if old.source is run.source and not resume:
                self.select(selection)
                self._at_home = at_home
                self._preview_again(before)
        if resume:
            self.player.play()

    def _preview_again(self, before: Picture) -> None:
        """Preview whichever feature now shuffles the column that was on show."""
        if self.run and before.previewing and before.frame.trial:
            replay = self.run.cloud.replay
            column = before.cloud.trace.columns[before.frame.trial.feature][0]
            self.preview([column in replay.trace.columns[f] for f in replay.order].index(True))


def same_table(one: Source, other: Source) -> bool:
    """Whether two sources differ only in their options."""
    if one is other:
        return True
    if isinstance(one, Files) and isinstance(other, Files):
        return (one.table, one.target) == (other.table, other.target)
    return isinstance(one, Demo) and isinstance(other, Demo) and one.preset == other.preset
