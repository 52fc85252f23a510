"""What a window shows and all that a user can do to it, free of any toolkit or clock."""

from dataclasses import replace
from functools import partial
from typing import Any

from permgl.errors import PermglError
from permgl.frontends.jobs import Jobs
from permgl.frontends.run_request import Run, compute
from permgl.options import Options
from permgl.playback import timeline
from permgl.playback.growth import GrowingChart
from permgl.playback.look import Look
from permgl.playback.picking import Selection
from permgl.playback.player import Player
from permgl.playback.study import Trial
from permgl.presets import PRESETS
from permgl.scene.picture import Picture, default_axes
from permgl.sources import Demo, Source


class Session:
    """Input moves a player or asks for a new run, which replaces the frozen values whole."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options  # as last asked for; `run` may lag behind
        self.jobs = Jobs()
        self.run: Run | None = None
        self.chart: GrowingChart | None = None
        self.player: Player | None = None
        self.error = ""  # why the last request failed
        self.speed = 1.0
        self.axes = (0, 0, 0)
        self.look = Look()
        self.pinned: int | None = None
        self.selection: Selection | None = None
        self.selecting = False  # whether a plain drag selects rather than pans
        self.play_when_ready = False
        self._preview: Player | None = None
        self._at_home = False  # shows the original places, whatever the playhead says

    @property
    def demo(self) -> Demo | None:
        return self.source if isinstance(self.source, Demo) else None

    @property
    def generated(self) -> bool:
        """Whether the rows and the noise can be chosen."""
        return self.demo is not None and PRESETS[self.demo.preset].generated

    @property
    def playing(self) -> bool:
        player = self._preview or self.player
        return player is not None and player.playing

    def picture(self) -> Picture | None:
        player = self._preview or self.player
        if self.run is None or self.chart is None or player is None:
            return None
        frame = timeline.Frame(done=player.frame.done) if self._at_home else player.frame
        return Picture(
            self.run.cloud,
            self.chart,
            self.axes,
            frame,
            previewing=self._preview is not None,
            pinned=self.pinned,
            selection=self.selection,
            look=self.look,
        )

    def advance(self, seconds: float) -> None:
        """Let time pass, and take a finished run."""
        if player := self._preview or self.player:
            player.advance(seconds * self.speed)
        try:
            if run := self.jobs.take():
                self._adopt(run)
        except PermglError as error:
            self.error, self.play_when_ready = str(error), False
            if self.run is not None:
                self.source, self.options = self.run.source, self.run.options

    def request(self, source: Source | None = None, options: Options | None = None) -> None:
        """Start a run with a new source, new options or neither. The old view stays meanwhile."""
        self.source, self.options, self.error = source or self.source, options or self.options, ""
        self.jobs.submit(partial(compute, self.source, self.options, self.run))

    def open(self, source: Source) -> None:
        """Turn to another table, dropping the options that concern the last one."""
        options = self.options
        kept = Options(repeats=options.repeats, seed=options.seed, n_jobs=options.n_jobs)
        self.request(source, kept)

    def set_options(self, **changes: Any) -> None:
        if any(getattr(self.options, name) != value for name, value in changes.items()):
            self.request(options=replace(self.options, **changes))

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
        if self.run is None or self.player is None or rank >= len(self.run.cloud.study.order):
            return
        study = self.run.cloud.study
        last = self._preview.timeline.at(float("inf")).trial if self._preview else None
        repeat = last.repeat + 1 if last and last.feature == study.order[rank] else 0
        self.player.seek(self.player.time)
        trial = Trial(study.order[rank], repeat % study.result.repeats)
        self._preview, self._at_home = (
            Player(timeline.preview(trial, self.player.frame.done)),
            False,
        )
        self._preview.play()

    def outline(self, selection: Selection) -> None:
        """Show a rectangle being dragged. It selects by original values, so those are shown."""
        self.seek(1)
        self.selection, self._at_home = selection, True

    def select(self, selection: Selection | None) -> None:
        self.selection = selection
        if self.chart is not None and self.run is not None:
            rows = selection.rows(self.run.cloud) if selection else None
            self.chart = replace(self.chart, selected=rows)

    def set_axis(self, place: int, column: int) -> None:
        """Put a column across, up or on the rail; if it has another axis, the two swap."""
        axes = [self.axes[place] if other == column else other for other in self.axes]
        axes[place] = column
        self.axes = (axes[0], axes[1], axes[2])
        self.select(None)

    def _test(self) -> Player | None:
        """Return from a preview or a selection to the whole test."""
        self._preview, self._at_home = None, False
        return self.player

    def _adopt(self, run: Run) -> None:
        old, before, study = self.run, self.picture(), run.cloud.study
        finished = self.player is not None and self.player.finished
        resume = self.play_when_ready or (self.player is not None and self.player.playing)
        at_home, selection = self._at_home, self.selection
        self.run, self.chart = run, GrowingChart(study)
        self.player = Player(
            timeline.whole_test(study.order, study.result.repeats, study.ranking[0])
        )
        self.axes, self.pinned, self.selection = default_axes(run.cloud), None, None
        self._preview, self._at_home, self.play_when_ready = None, False, False

        if old and before and (old.problem is run.problem or _same_demo(old.source, run.source)):
            self.chart = before.chart.followed_by(study, before.frame)
            if before.axes != default_axes(before.cloud):
                self.axes = before.axes
            # A changed setting shows its effect at once; a new dataset is for running afresh.
            if finished and getattr(old.source, "sample", 0) == getattr(run.source, "sample", 0):
                self.seek(1)
            if old.problem is run.problem and not resume:
                self.select(selection)
                self._at_home = at_home
                self._preview_again(before)
        if resume:
            self.player.play()

    def _preview_again(self, before: Picture) -> None:
        """Preview whichever feature now shuffles the column that was on show."""
        if self.run and before.previewing and before.frame.trial:
            study = self.run.cloud.study
            column = before.cloud.trace.columns[before.frame.trial.feature][0]
            self.preview([column in study.trace.columns[f] for f in study.order].index(True))


def _same_demo(one: Source, other: Source) -> bool:
    return isinstance(one, Demo) and isinstance(other, Demo) and one.preset == other.preset
