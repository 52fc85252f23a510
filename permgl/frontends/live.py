"""Runs the update loop that the Qt window, the glfw window and the notebook widget share: it
advances the animation by the clock, passes on mouse and key events, and redraws the canvas when
something has changed.
"""

from collections import deque
from dataclasses import replace
from statistics import median
from time import perf_counter
from typing import Any, Protocol

from vispy import gloo

from permgl.frontends import keys
from permgl.frontends.pointer import Pointer
from permgl.frontends.session import Session
from permgl.playback.picture import Picture
from permgl.playback.points import HOME
from permgl.scene.canvas import Scene
from permgl.scene.counting import SOFTWARE

# In seconds.
SETTLE = 0.1  # after the camera's last move, until it counts as still
POLL = 0.04  # between looks at work in the background
SPARING = 0.04  # from frame to frame, where drawing takes the processor from a run
PATIENCE = 0.3  # for which a picture may be late before the scene says so
LONGEST_STEP = 0.25  # of playback, so that after a stall it carries on rather than jumping


class Window(Protocol):
    """The methods that a Qt, glfw or notebook window must offer to the shared update loop,
    `Live`.
    """

    def wake(self) -> None:
        """Arrange for the update loop's `Live.tick` to be called soon, even if the window is
        idle.
        """

    def toggle_full_screen(self) -> None:
        """Enter or leave full screen."""

    def quit(self) -> None:
        """Close the window."""


class Budget:
    """Limits how many rows are drawn per frame while points or the camera move, to hold about 25
    frames a second. `rows` is the limit, or None while drawing all of them is quick enough.
    """

    SECONDS = 0.04  # for drawing: 25 frames a second
    FEWEST = 10_000_000  # counting these is a small part of a frame, so fewer would gain little

    def __init__(self) -> None:
        self.rows: int | None = None
        self._times: deque[float] = deque(maxlen=5)

    def spent(self, seconds: float, size: int) -> None:
        """Record that one frame of animation took `seconds` to draw, on a plot with `size` rows in
        all. Once five times are recorded, lower or raise `self.rows`, the most rows to draw per
        frame, if their median is more than about 15% off the target frame time.
        """
        self._times.append(seconds)
        if len(self._times) < 5:  # the median of a few ignores a slow one
            return
        spare = self.SECONDS / median(self._times)
        rows = min(size, self.rows or size)
        if spare < 0.85 or (spare > 1.15 and rows < size):
            self.rows = max(self.FEWEST, round(rows * spare))
            self._times.clear()


class Live:
    """The update loop of one window. It keeps the canvas (`scene`) showing the window's state
    (`session`) as time passes, and turns mouse and key events into changes of that state.
    """

    def __init__(self, window: Window, scene: Scene, session: Session) -> None:
        self.window: Window = window
        self.scene: Scene = scene
        self.session: Session = session
        self.pointer = Pointer(scene, session)
        self.budget = Budget()
        self.how_to_press = "Press"  # starts a hint that names a key
        self._knows_keys = False  # whether the user has pressed any
        self._ticked: float | None = None  # None while nothing plays
        self._waiting = False  # for the points of the picture that the session wants
        self._wait_began = 0.0
        self._draw_began = 0.0
        self._in_software: bool | None = None  # whether OpenGL uses the CPU; None at first
        self._camera_moved = 0.0
        self._views = self.scene.views
        self._shown: tuple = ()
        self._names: tuple[str, ...] = ()  # of the columns on the axes
        events = scene.events
        events.mouse_press.connect(self.pointer.press, position="first")
        events.mouse_move.connect(self.pointer.move, position="first")
        events.mouse_release.connect(self.pointer.release, position="first")
        for event in (events.mouse_move, events.mouse_release, events.mouse_wheel):
            event.connect(self._wake, position="last")
        events.draw.connect(self._before_draw, position="first")
        events.draw.connect(self._after_draw, position="last")

    def press(self, key: str) -> None:
        """Carry out the action bound to `key`, if any. Keys are named as Qt's shortcuts are, such
        as "Space" or "Shift+K".
        """
        if key in keys.ACTIONS:
            action, index = keys.ACTIONS[key]
            action(self, index)
            self._knows_keys = True
            self.window.wake()

    def toggle_keys(self) -> None:
        """Show or hide the overlay that lists the keyboard shortcuts."""
        self.scene.keys = () if self.scene.keys else keys.LIST

    def dismiss(self) -> None:
        """Do what Esc does: hide the list of shortcuts, and clear the error message, the marked row
        and the selection.
        """
        self.scene.keys = ()
        self.session.dismiss()

    def tick(self) -> float | None:
        """Advance the animation by the time since the last call, take in finished background work,
        and ask for a redraw if anything visible has changed.

        Returns the seconds until the next call is due, or None if none is needed before the user
        acts.
        """
        now = perf_counter()
        session = self.session
        session.advance(min(now - self._ticked, LONGEST_STEP) if self._ticked else 0.0)
        if self._refresh() or self.scene.supply.uploading:
            self.scene.update()
        self._ticked = now if session.playing and not self._waiting else None

        picture = self.scene.picture
        if self._waiting:
            return 0.005
        if session.playing and session.jobs.busy and self._in_software:
            return max(0.0, now + SPARING - perf_counter())
        if session.playing:
            return 0.0 if picture and picture.frame.sliding else 0.01
        if session.busy or (picture and picture.camera_moving):
            return POLL
        return None

    def _refresh(self) -> bool:
        """Give the canvas what it should draw now, with its status line, and return whether
        anything visible has changed since the last call.
        """
        scene = self.scene
        picture = self._drawable(self.session.picture())
        if picture is not None:
            picture = self._with_mouse(picture)
        scene.status = self._status()
        shown = (picture, scene.status, scene.keys, self._views)
        changed = shown != self._shown
        self._shown = shown
        scene.present(picture)
        return changed

    def _with_mouse(self, picture: Picture) -> Picture:
        """Return a copy of `picture`, the description of what to draw, updated from the mouse:
        whether the user is panning or zooming, and which point is under the cursor.

        While the view or the points move, no point counts as hovered, and the number of rows to
        draw is capped for speed. The zoom is reset if the plotted columns have changed.
        """
        names = tuple(map(picture.cloud.replay.column_name, picture.axes))
        if names != self._names:
            self.scene.reset_view()
            self._names = names
            self._views = self.scene.views
        if self.scene.views != self._views:
            self._views = self.scene.views
            self._camera_moved = perf_counter()
        moving = perf_counter() - self._camera_moved < SETTLE
        picture = replace(picture, camera_moving=moving, hint=True)
        if moving or self.session.playing:
            return replace(picture, hovered=None, limit=self.budget.rows)
        return replace(picture, hovered=self.pointer.hovered(picture), limit=None)

    def _drawable(self, wanted: Picture | None) -> Picture | None:
        """Return the picture `wanted` if its points' coordinates are ready. While a background
        thread is still computing them, return the picture that the canvas shows already.
        """
        scene = self.scene
        shown = scene.picture
        if not self._waiting:
            self._wait_began = perf_counter()
        self._waiting = wanted is not None and not scene.supply.ready(wanted)
        if wanted and not (shown and shown.cloud is wanted.cloud):
            # Only more rows wait, as a click on the old picture must name one of the new rows.
            grows = shown is not None and shown.cloud.size < wanted.cloud.size
            if not (grows and self._waiting):
                self._change_cloud(wanted)
        return scene.picture if self._waiting else wanted

    def _change_cloud(self, wanted: Picture) -> None:
        """Give the canvas the picture `wanted`, which has other rows than the last one, such as all
        rows after a sample. A plot that the user has panned or zoomed keeps its range of data
        values if it still shows the same columns.
        """
        before = self.scene.picture
        views = self.scene.views
        self.scene.present(wanted)
        if before is None:
            return
        old_columns = (before.columns, (before.rail,))
        new_columns = (wanted.columns, (wanted.rail,))
        for index, panel in enumerate(self.scene.panels):
            columns = new_columns[index]
            if views[index] == HOME or columns != old_columns[index]:
                continue
            if list(map(wanted.cloud.name, columns)) == list(map(before.cloud.name, columns)):
                panel.view = wanted.cloud.view_like(before.cloud, views[index], columns) or HOME

    def _status(self) -> str:
        """Return the line of text to draw over the canvas: the progress of a computation, an error,
        or a hint at what to do next. It is "" if there is nothing to say.
        """
        session = self.session
        if session.jobs.busy and session.play_when_ready:
            return f"{session.jobs.status}, then playing"
        if session.refining and self.scene.standalone:
            return f"All rows: {session.jobs.status} ({self.how_to_press.lower()} X to stop)"
        if session.jobs.busy and not session.refining:
            return session.jobs.status
        if self._waiting and perf_counter() - self._wait_began > PATIENCE:
            return "Placing the points…"
        if session.selecting and session.selection is None:
            return "Drag a rectangle on the scatter or the histogram"
        if not self.scene.standalone:
            return "" if session.run else "Open a table with File ▸ Open, or drop one here"
        if session.error or session.run is None or session.frame.trial or session.playing:
            return session.error
        if session.run.provisional:
            return f"Stopped at a sample. {self.how_to_press} X to run on all rows."
        if not self._knows_keys:
            return f"{self.how_to_press} Space to run the test; ? lists the keys."
        if session.demo is None:
            return ""
        settings = f"K = {session.options.repeats}"
        if session.generated:
            settings = f"{session.demo.rows:,} rows, {session.demo.noise:.0%} noise, {settings}"
        return f"{settings}. Space runs the test."

    def _wake(self, event: Any) -> None:
        self.window.wake()

    def _before_draw(self, event: Any) -> None:
        if self._views != self.scene.views:  # a camera asked for this drawing, not a tick
            self._refresh()
            self.window.wake()
        if self._in_software is None:
            self._in_software = bool(SOFTWARE.search(gloo.gl.glGetParameter(gloo.gl.GL_RENDERER)))
        self._draw_began = perf_counter()

    def _after_draw(self, event: Any) -> None:
        picture = self.scene.picture
        if picture is not None and picture.shown.size > Budget.FEWEST and self.scene.drawn.moving:
            gloo.finish()
            self.budget.spent(perf_counter() - self._draw_began, picture.shown.size)
        if self.scene.supply.uploading:
            self.window.wake()
