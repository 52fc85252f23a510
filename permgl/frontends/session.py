"""Holds the state of a window (the result on screen, the animation's position, the selected rows)
and every action that a user can take on it. It uses no GUI toolkit and reads no clock.

An action either moves the animation or starts a computation in the background, whose finished
result replaces the last one whole. A widget names the attributes that it shows to `observe`, and is
called when one of them has changed.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from permgl.analysis.surfaces import Surface
from permgl.data.remarks import Cure
from permgl.frontends.jobs import Jobs
from permgl.frontends.playhead import Playhead
from permgl.frontends.runs import Request, Run, differing, is_loading, refusal, runs_for, same_table
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.growth import AT_ONCE, GrowingChart, ScoredRows, score_rows
from permgl.playback.picking import Rectangle, Subset
from permgl.playback.picture import Look, Picture, default_axes
from permgl.playback.timeline import Frame
from permgl.presets import PRESETS
from permgl.sources import Demo, Saved, Source
from permgl.support.errors import PermglError
from permgl.support.progress import Progress


@dataclass(frozen=True, eq=False)
class Rule(Subset):
    """A selection of rows that carries a function to find them again, such as the rows where age >
    60. So it survives when the result from a sample is replaced by the one from all rows.
    """

    find: Callable[[Cloud], np.ndarray]  # gives their positions in the table of a cloud's study


class Observed:
    """A base class that notes which public attributes are assigned new values, and on `notify`
    calls the callbacks that were registered for those attributes.
    """

    def __init__(self) -> None:
        self._changed: set[str] = set()
        self._observers: list[tuple[set[str], Callable[[], Any]]] = []
        self._wake: Callable[[], Any] | None = None

    def observe(self, callback: Callable[[], Any], *names: str) -> None:
        """Call `callback` now, and again at each later `notify` if any of the attributes `names`
        has changed.
        """
        assert all(hasattr(self, name) for name in names)
        self._observers.append((set(names), callback))
        callback()

    def wake_with(self, wake: Callable[[], Any]) -> None:
        """Have `wake` called the moment any public attribute changes, so that an idle window knows
        to call `notify` soon.
        """
        self._wake = wake

    def forget_observers(self) -> None:
        """Drop every callback that was registered with `observe` or `wake_with`."""
        self._observers = []
        self._wake = None

    def notify(self) -> None:
        """Call, once each, the callbacks registered for any attribute that has changed since the
        last call.
        """
        changed = self._changed
        self._changed = set()
        for names, callback in self._observers:
            if not names.isdisjoint(changed):
                callback()

    def __setattr__(self, name: str, value: Any) -> None:
        is_change = not name.startswith("_") and getattr(self, name, value) != value
        super().__setattr__(name, value)
        if is_change:
            self._changed.add(name)
            if self._wake is not None:
                self._wake()


class Session(Observed):
    """The state of one window, with a method for each thing that its user can do. It holds the
    computed importances on screen (`run`), the position in the shuffle animation, the plotted
    columns and the selected rows. The window calls `advance` regularly, and draws `picture()`.
    """

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__()
        self.asked = Request(source, options)  # the latest request; `run` may lag behind it
        self.jobs = Jobs()  # computes runs
        self.status = ""  # the progress of the run under way, or "" if there is none
        self.error = ""  # why the last request failed
        self.run: Run | None = None
        self.chart: GrowingChart | None = None
        self.other: Saved | None = None  # a second study, to compare the run with
        self.axes = (0, 0, 0)
        self.look = Look()
        self.surface: Surface | None = None  # the mean prediction behind the scatter

        self.speed = 1.0
        self.frame = Frame()
        self.playing = False
        self.position = 0.0  # in the whole test, from 0 to 1
        self.play_when_ready = False

        self.feature: int | None = None  # the one being looked into
        self.row: int | None = None  # the one being looked into, as a position in the user's table
        self.pinned: int | None = None  # that row among the shown ones, if it is shown
        self.selection: Rectangle | Subset | None = None
        self.selecting = False  # whether a plain drag selects rather than pans

        # Is asked before a run is replaced. If it says no, it may repeat the request later.
        self.may_discard: Callable[[Callable[[], Any]], bool] = lambda again: True
        self._playhead: Playhead | None = None
        self._scoring = Jobs()  # completes the first scores of a selection
        self._subset: Cloud | None = None  # shown in place of the run's own
        self._surfaces = Jobs()
        self._surface_of: tuple = ()  # the result and the two columns that it was last asked for

    # What is on show

    @property
    def source(self) -> Source:
        """The table and model that the user last asked for importances of. While those are being
        computed, the result on screen may be of an earlier table.
        """
        return self.asked.source

    @property
    def options(self) -> Options:
        """The importance options (metric, repeats and so on) that the user last chose. The result
        on screen may not reflect them yet.
        """
        return self.asked.options

    @property
    def demo(self) -> Demo | None:
        """The requested data source if it is a built-in example, or None if it is the user's own
        table.
        """
        return self.source if isinstance(self.source, Demo) else None

    @property
    def generated(self) -> bool:
        """Whether the data source is a built-in example with synthetic rows, so that their number
        and their label noise can be chosen.
        """
        return self.demo is not None and PRESETS[self.demo.preset].generated

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names of the table's columns that the user has asked to withhold from the model."""
        return tuple(getattr(self.source, "ignore", ()))

    @property
    def loading(self) -> bool:
        """Whether a different table is being opened, so that the result on screen is about to be
        replaced.
        """
        return self.run is not None and is_loading(self.run, self.source)

    @property
    def refining(self) -> bool:
        """Whether the importances on screen are from a random sample of rows, while those from all
        rows are being computed in the background.
        """
        run = self.run
        if run is None or not (run.provisional and self.jobs.busy):
            return False
        return run.has_trials_for(self.asked)

    @property
    def running(self) -> bool:
        """Whether the animation of all shuffles is playing, or is set to start as soon as the
        importances are computed.
        """
        return self.play_when_ready or (self._playhead is not None and self._playhead.running)

    @property
    def previewing(self) -> bool:
        """Whether the scatter plot shows a single shuffle of one feature that the user picked, in
        place of the animation that goes through all features.
        """
        return self._playhead is not None and self._playhead.previewed is not None

    @property
    def busy(self) -> bool:
        """Whether a background thread is still computing importances, scoring a selection of rows
        or shading the scatter plot, so that the window must keep calling `advance`.
        """
        return self.jobs.busy or self._scoring.busy or self._surfaces.busy

    def refusal(self, *names: str) -> str:
        """Return a sentence on why one of the options `names`, such as "metric", cannot be changed
        at present, or "" if all of them can.
        """
        for name in names:
            reason = refusal(self.run, self.source, name)
            if reason:
                return reason
        return ""

    def picture(self) -> Picture | None:
        """Return all that the canvas needs to draw the present moment (rows, bars, axes, animation
        frame), or None until the first result has been computed.
        """
        if self.run is None or self.chart is None:
            return None
        return Picture(
            self._subset or self.run.cloud,
            self.chart,
            self.axes,
            self.frame,
            previewing=self.previewing,
            pinned=self.pinned,
            selection=self.selection if isinstance(self.selection, Rectangle) else None,
            look=self.look,
            surface=self.surface,
        )

    def advance(self, seconds: float) -> None:
        """Move the animation on by `seconds` of real time, put on screen whatever the background
        threads have finished, and call the observers of the attributes that changed.
        """
        playhead = self._playhead
        if playhead is not None and playhead.playing:
            was_running = playhead.running
            playhead.advance(seconds * self.speed)
            if was_running and playhead.finished and self.demo is None:
                playhead.show_real_rows()
        try:
            run = self.jobs.take()
            if run is not None and run is not self.run:
                self._adopt(run)
            scored = self._scoring.take()
            if scored is not None:
                self._show_rows(*scored)
        except PermglError as error:
            self.error = str(error)
            self.selection = None  # scoring it may be what failed
            self.stop()
        if self.play_when_ready and not self.jobs.busy:  # it was asked for as the job was ending
            self.play_when_ready = False
            self.run_or_pause()
        self._follow_axes()
        self.status = self.jobs.status if self.jobs.busy else ""
        self._read_playhead()
        self.notify()

    # Asking for runs

    def request(self, source: Source | None = None, options: Options | None = None) -> None:
        """Start computing importances in the background for a data `source` and `options`, where
        None keeps the present one. The old result stays on screen meanwhile.
        """
        self._ask(Request(source or self.source, options or self.options, lock=self.asked.lock))

    def open(self, source: Source) -> None:
        """Start computing importances for another table and model. Of the options, only `repeats`,
        `seed` and `n_jobs` carry over.
        """
        options = self.options
        kept = Options(repeats=options.repeats, seed=options.seed, n_jobs=options.n_jobs)
        self.request(source, kept)

    def stop(self) -> None:
        """Cancel the computation of importances that is under way. The result on screen stays, even
        if it is from a sample of rows, and the options go back to that result's.
        """
        self.jobs.cancel()
        self.status = ""
        self.play_when_ready = False
        if self.run is not None:
            self.asked = replace(self.run.request, whole=not self.run.provisional)
        self.select(self.selection)  # the chart may hold an estimate for the cancelled options

    def close(self) -> None:
        """Cancel all background work and drop all observers, because the window is closing."""
        self.forget_observers()
        for jobs in (self.jobs, self._scoring, self._surfaces):
            jobs.cancel()

    def stop_or_resume(self) -> None:
        """Cancel the computation of importances under way or, if there is none and the result on
        screen is from a sample of rows, start computing on all rows. Do nothing before the first
        result is on screen.
        """
        if self.jobs.busy and self.run is not None:
            self.stop()
        elif self.run is not None and self.run.provisional:
            self._ask(replace(self.asked, whole=True))

    def set_options(self, **changes: Any) -> None:
        """Apply `changes`, such as `repeats=20` or `ignore=("age",)`, to the importance options or
        the data source, and recompute in the background. If one of them cannot be changed, put the
        reason in `error` instead.
        """
        reason = self.refusal(*changes)
        if reason:
            self.error = reason
            return
        request = self.asked.changed(changes, self.run)
        if self.run is not None and not self.run.has_trials_for(request):
            request = replace(request, whole=True)
        if request.source is not self.source or differing(request.options, self.options):
            self._rescore_roughly(request)
            self._ask(request)

    def toggle(self, name: str) -> None:
        """Switch the importance option `name` ("conditional", "groups" or "ratio") on or off, and
        recompute.
        """
        is_on = bool(getattr(self.options, name))
        if name == "groups":
            self.set_options(groups=None if is_on else "auto")
        else:
            self.set_options(**{name: not is_on})

    def leave_out(self, *columns: str) -> None:
        """Refit the model without `columns`, and compute the new fit's importances. Columns that
        were left out before and are not named now are put back.
        """
        if set(columns) != set(self.left_out):
            self.set_options(ignore=columns)

    def put_back(self) -> None:
        """Give the model back the columns that the user withheld with `leave_out`, and recompute.
        If the user supplied a fitted model, that one is used again in place of the refitted copies.
        """
        original = self.asked.unrefitted
        self.leave_out(*(() if original is None else original.ignore))

    def apply(self, cure: Cure) -> None:
        """Apply `cure`, the changes of options that a warning's button offers as a fix, and
        recompute. Columns that the fix withholds from the model are added to those withheld
        already.
        """
        changes = dict(cure.changes)
        if "ignore" in changes:
            changes["ignore"] = (*self.left_out, *changes["ignore"])
        self.set_options(**changes)

    def set_demo(self, **changes: Any) -> None:
        """Change the built-in example's `preset`, `rows`, `noise` or `sample` (the number of its
        random draw), and recompute. Do nothing on a user's own table.
        """
        if self.demo is None:
            return
        demo = replace(self.demo, **changes)
        if demo.preset != self.demo.preset:
            self.open(demo)
        elif demo != self.demo:
            self.request(demo)

    def new_dataset(self) -> None:
        """Draw a fresh random set of rows for the built-in example, and recompute. Do nothing on a
        user's own table.
        """
        if self.demo is not None:
            self.set_demo(sample=self.demo.sample + 1)

    # Playing

    def run_or_pause(self) -> None:
        """Play or pause the animation of all shuffles. While the importances are still being
        computed, switch whether it will start by itself once they are ready.
        """
        playhead = self._playhead
        if playhead is not None and playhead.running:
            playhead.pause()
        elif self.jobs.busy and not self.refining:
            self.play_when_ready = not self.play_when_ready
        elif playhead is not None:
            self.select(None)
            playhead.play()
        self._read_playhead()

    def step(self, forward: bool) -> None:
        """Play the animation on to the next shuffle if `forward`, or else jump back to the previous
        one.
        """
        if self._playhead is not None:
            self._playhead.step(forward)
            self._read_playhead()

    def seek(self, position: float) -> None:
        """Jump to `position` in the animation of all shuffles, from 0 (start) to 1 (end). On a
        user's own table, 1 shows the unshuffled rows.
        """
        if position == 1 and self.demo is None:
            self.show_real_rows()
        elif self._playhead is not None:
            self._playhead.seek(position)
            self._read_playhead()

    def show_real_rows(self) -> None:
        """End the animation, so that the scatter plot shows the unshuffled rows and the bar chart
        is complete.
        """
        if self._playhead is not None:
            self._playhead.show_real_rows()
            self._read_playhead()

    def preview(self, rank: int) -> None:
        """Animate one shuffle of the feature whose bar is at position `rank` (0 is the top one),
        and make that the feature being inspected.
        """
        if self.run is None or self._playhead is None or rank >= len(self.run.replay.order):
            return
        self.feature = self.run.replay.order[rank]
        self._playhead.preview(self.feature)
        self._read_playhead()

    # Choosing what is drawn

    def set_chart(self, **changes: Any) -> None:
        """Replace fields of the importance bar chart (a `GrowingChart`), such as `filter`, the text
        that listed names must contain, or `trials`, whether each shuffle's result is drawn.
        """
        if self.chart is not None:
            self.chart = replace(self.chart, **changes)

    def set_look(self, **changes: Any) -> None:
        """Replace fields of the scatter plot's `Look`, such as `prediction=True` to plot the
        model's output on y. Rows selected by a rectangle stay selected if the axes change.
        """
        before = self.picture()
        self.look = replace(self.look, **changes)
        if before is None or before.selection is None:
            return
        on_scatter = len(before.selection.columns) == 2
        if on_scatter and replace(before, look=self.look).columns != before.columns:
            self._keep_rows_of_rectangle()

    def set_axis(self, place: int, column: int) -> None:
        """Plot the table's column with index `column` on the axis `place`: 0 for x, 1 for y, 2 for
        the histogram. If that column is on another axis already, the two axes exchange columns.
        """
        axes = [self.axes[place] if other == column else other for other in self.axes]
        axes[place] = column
        self.axes = (axes[0], axes[1], axes[2])
        self._keep_rows_of_rectangle()

    def show_pair(self, first: int, second: int) -> None:
        """Plot the features with the indices `first` and `second` on the scatter's x and y, and
        show the unshuffled rows.
        """
        if self.run is None:
            return
        for place, feature in enumerate((first, second)):
            self.set_axis(place, self.run.cloud.trace.columns[feature][0])
        self.set_look(prediction=False)
        self.show_real_rows()

    # Choosing rows

    def outline(self, selection: Rectangle) -> None:
        """Show the selection rectangle that the user is still dragging, without scoring its rows
        yet. The plot turns to the unshuffled rows, since those are what it selects.
        """
        self.show_real_rows()
        if isinstance(self.selection, Subset):
            self.select(None)
        self.selection = selection

    def select(self, selection: Rectangle | Subset | None) -> None:
        """Chart the importances within the rows of `selection`, or within all rows if it is None. A
        large selection is scored on a sample at once, and in full in the background.
        """
        self.selection = selection
        self._scoring.cancel()
        if self.run is None or selection is None:
            self._show_rows(None, None)
            return
        cloud = self.run.cloud
        score = partial(score_rows, self.run.result, selection.positions(cloud), selection.name)
        first = score(AT_ONCE)

        def steps(progress: Progress) -> Iterator[tuple[ScoredRows, Cloud | None]]:
            alone = None
            if isinstance(selection, Subset):
                alone = selection.alone(cloud)
                yield first, alone
            if first.rough:
                yield score(), alone

        self._show_rows(first, self._subset if isinstance(selection, Subset) else None)
        if first.rough or isinstance(selection, Subset):
            self._scoring.submit_steps(steps)

    def pin(self, shown: int | None) -> None:
        """Mark the point with index `shown` among the drawn rows, so that it can be followed
        through the shuffles, and set `row` to its position in the user's table. None removes the
        mark.
        """
        self.pinned = shown
        if self.run is None or shown is None:
            self.row = None
            return
        cloud = self._subset or self.run.cloud
        self.row = int(cloud.replay.problem.ids(cloud.trace.rows[[shown]])[0])

    def look_into_row(self, row: int | None) -> None:
        """Make the row at position `row` of the user's table the one being inspected, and mark its
        point if it is among those drawn. None clears both.
        """
        self.row = row
        self.pinned = None
        if self.run is None or row is None:
            return
        cloud = self._subset or self.run.cloud
        found = np.flatnonzero(cloud.replay.problem.ids(cloud.trace.rows) == row)
        if len(found):
            self.pinned = int(found[0])

    def dismiss(self) -> None:
        """Do what Esc does: clear the error message, the marked row and the selection. On a user's
        own table, also go back to the unshuffled rows.
        """
        self.error = ""
        self.selecting = False
        self.pin(None)
        self.select(None)
        if self.demo is None:
            self.show_real_rows()

    def _ask(self, request: Request) -> None:
        """Start computing, in the background, the importances for `request` (a data source and
        options). If the result on screen cannot be reused for it, first call `may_discard`, which
        may postpone the request so that the user can save that result.
        """
        run = self.run
        replaces = run is not None and not run.has_trials_for(request)
        if replaces and not self.may_discard(partial(self._ask, request)):
            return
        self.asked = request
        self.error = ""
        self.jobs.submit_steps(partial(runs_for, request, run))
        self.status = self.jobs.status

    def _read_playhead(self) -> None:
        """Copy the animation's present frame, its position and whether it is playing into the
        attributes `frame`, `position` and `playing`, which widgets observe.
        """
        if self._playhead is not None:
            self.frame = self._playhead.frame
            self.playing = self._playhead.playing
            self.position = self._playhead.position

    def _follow_axes(self) -> None:
        """Keep `surface`, the grid of mean predictions that shades the scatter plot, up to date:
        start computing it in the background if the result or the plotted columns have changed, and
        store it once it is done.
        """
        run = self.run
        if run is None:
            return
        across, up, _ = self.axes

        def work(progress: Progress) -> Surface | None:
            with run.calling(progress) as calling:
                return run.replay.surface(across, up, calling)

        if self._surface_of != (run.scored, across, up):
            self._surface_of = (run.scored, across, up)
            self.surface = None
            self._surfaces.submit(work)
        with suppress(PermglError):  # the scatter is whole without it
            self.surface = self._surfaces.take() or self.surface

    def _keep_rows_of_rectangle(self) -> None:
        """If the selection is a dragged rectangle, turn it into a selection of the rows inside it,
        so that the same rows stay selected when other columns are plotted.
        """
        rectangle = self.selection
        if self.run is None or not isinstance(rectangle, Rectangle):
            return
        cloud = self.run.cloud

        def find(later: Cloud) -> np.ndarray:
            moved = _selection_in(later, rectangle, cloud)
            return np.arange(0) if moved is None else moved.positions(later)

        self.select(Rule(rectangle.name, rectangle.positions(cloud), find))

    def _show_rows(self, scored: ScoredRows | None, subset: Cloud | None) -> None:
        """Show a selection of rows: chart `scored`, the importances within those rows, and draw
        `subset`, the scatter plot's data for those rows alone. None for either puts that chart or
        plot back to all rows.
        """
        if subset is not self._subset:
            self._subset = subset
            self.look_into_row(self.row)
        if self.chart is not None and self.chart.scored is not scored:
            self.set_chart(scored=scored)

    def _rescore_roughly(self, request: Request) -> None:
        """Put on the bar chart a quick estimate of the importances under `request`'s metric, from a
        sample of the stored predictions, until the exact ones arrive. Do nothing if the table is
        small, the animation has not ended, or `request` needs new shuffles.
        """
        run = self.run
        if run is None or self._playhead is None or not self._playhead.finished:
            return
        size = run.result.study.with_rows("Another metric").swaps.size
        if size <= AT_ONCE or not run.has_trials_for(request):
            return
        self._scoring.cancel()
        rows = None
        name = ""
        if self.selection is not None:
            rows = self.selection.positions(run.cloud)
            name = self.selection.name
        options = request.options
        metric = next(iter(options.metric), None)
        with suppress(PermglError):  # the job tries with more rows, and then with the model
            scored = score_rows(run.result, rows, name, AT_ONCE, metric, options.ratio)
            self.set_chart(scored=scored)

    def _adopt(self, run: Run) -> None:
        """Put a newly computed result, `run`, on screen. If it is of the same table as the last
        one, keep the user's axes, chosen feature, place in the animation and selected rows where
        they still apply.
        """
        old = self.run
        before = self.picture()
        old_playhead = self._playhead
        selection = self.selection
        feature = self.feature
        resume = self.running

        self.run = run
        self.chart = GrowingChart(run.replay)
        self.axes = default_axes(run.cloud)
        self.feature = run.replay.ranking[0]
        self.play_when_ready = False
        self._playhead = Playhead(run.replay)
        same_rows = old is not None and old.source is run.source
        self._subset = None
        self.look_into_row(self.row if same_rows else None)
        self.select(None)
        if not isinstance(run.source, Demo):
            self._playhead.show_real_rows()

        if old and before and old_playhead and same_table(old.source, run.source):
            self._keep_view(old, before, feature)
            self._keep_moment(old, old_playhead)
            if same_rows:
                self.select(_selection_in(run.cloud, selection, old.cloud))
        if resume and not self._playhead.running:
            self.select(None)
            self._playhead.play()

    def _keep_view(self, old: Run, before: Picture, feature: int | None) -> None:
        """Carry the user's choices over from the previous result `old` to the one just put on
        screen: the bar chart's settings, the plotted columns and the inspected feature.

        `before` is the last picture drawn of `old`, and `feature` is the index in `old` of the
        inspected feature, or None. The new bars also mark the old importances, unless either result
        is a quick one from a sample or only one is of a refitted model.
        """
        run = self.run
        assert run is not None
        refined = old.provisional and old.has_trials_for(run.request)
        # A sample's bars, or those of a model that was fitted otherwise, are no fair comparison.
        same_fitting = (old.request.unrefitted is None) == (run.request.unrefitted is None)
        if same_fitting and not (run.provisional or old.provisional):
            self.chart = before.chart.followed_by(run.replay, before.frame)
        self.set_chart(trials=before.chart.trials, filter=before.chart.filter)
        same_columns = old.replay.problem.table.names == run.replay.problem.table.names
        if same_columns and (refined or before.axes != default_axes(old.cloud)):
            self.axes = before.axes
        if feature is not None and old.result.features[feature] in run.result.features:
            self.feature = run.result.features.index(old.result.features[feature])

    def _keep_moment(self, old: Run, playhead: Playhead) -> None:
        """Move the new result's animation to where that of `old`, the previous result of the same
        table, had got to. `playhead` holds that old position.

        If the new result needed new shuffles, carry over only whether the animation had ended and
        which feature was being previewed.
        """
        run = self.run
        assert run is not None and self._playhead is not None
        if old.has_trials_for(run.request) and old.result.members == run.result.members:
            self._playhead.follow(playhead)
            return
        # A changed setting shows its effect at once, whereas a new dataset is for running afresh.
        same_rows = getattr(old.source, "sample", 0) == getattr(run.source, "sample", 0)
        if playhead.finished and same_rows:
            self.seek(1)
        previewed = playhead.previewed
        if previewed is not None and old.source is run.source:
            self.feature = run.replay.feature_of(old.cloud.trace.columns[previewed.feature][0])
            if self.feature is not None:
                self._playhead.preview(self.feature)


def _selection_in(
    cloud: Cloud, selection: Rectangle | Subset | None, old: Cloud
) -> Rectangle | Subset | None:
    """Return the selection of rows that covers the same values in the plot data `cloud` as
    `selection` did in the plot data `old`, such as when all rows replace a sample. Return None if
    there is no selection, or it cannot be carried over.
    """
    if selection is None:
        return None
    if isinstance(selection, Rectangle):
        area = cloud.view_like(old, selection.area, selection.columns)
        return None if area is None else replace(selection, area=area)
    if isinstance(selection, Rule):
        return replace(selection, members=selection.find(cloud))
    return None
