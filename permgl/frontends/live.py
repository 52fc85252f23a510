"""Joins a session to a scene, the clock, the mouse and the keys. Both windows are built on this."""

from dataclasses import replace
from time import perf_counter
from typing import Any, Protocol

from vispy import gloo

from permgl.frontends import keys
from permgl.frontends.budget import FEWEST, Budget
from permgl.frontends.pointer import Pointer
from permgl.frontends.session import Session
from permgl.playback.timeline import Frame
from permgl.scene.canvas import Scene
from permgl.scene.picture import Picture

SETTLE = 0.1  # seconds after the camera's last move at which it counts as still
POLL = 0.04
PATIENCE = 0.3  # seconds for which a picture may be late before the scene says so
LONGEST_STEP = 0.25  # after a stall, playback carries on rather than jumping


class Window(Protocol):
    def wake(self) -> None:
        """Call `Live.tick` soon."""

    def toggle_full_screen(self) -> None: ...

    def quit(self) -> None: ...


class Live:
    def __init__(self, window: Window, scene: Scene, session: Session) -> None:
        self.window: Window = window
        self.scene: Scene = scene
        self.session: Session = session
        self.pointer = Pointer(scene, session)
        self.budget = Budget()
        self._ticked: float | None = None  # None while nothing plays
        self._waiting = False  # for the points of the picture that the session wants
        self._camera_moved = self._draw_began = self._wait_began = 0.0
        self._views = self.scene.views
        self._shown: tuple = ()
        self._names: tuple[str, ...] = ()
        events = scene.events
        for name in ("press", "move", "release"):
            getattr(events, f"mouse_{name}").connect(getattr(self.pointer, name), position="first")
        for event in (events.mouse_move, events.mouse_release, events.mouse_wheel):
            event.connect(self._wake, position="last")
        events.draw.connect(self._before_draw, position="first")
        events.draw.connect(self._after_draw, position="last")

    def press(self, key: str) -> None:
        if key in keys.ACTIONS:
            action, index = keys.ACTIONS[key]
            action(self, index)
            self.window.wake()

    def toggle_keys(self) -> None:
        self.scene.keys = () if self.scene.keys else keys.LIST

    def dismiss(self) -> None:
        session = self.session
        self.scene.keys, session.error, session.pinned, session.selecting = (), "", None, False
        session.select(None)

    def tick(self) -> float | None:
        """Move on, and ask for a drawing if need be. Returns the seconds to the next tick."""
        now, session = perf_counter(), self.session
        session.advance(min(now - self._ticked, LONGEST_STEP) if self._ticked else 0.0)
        if self._refresh() or self.scene.supply.uploading:
            self.scene.update()
        self._ticked = now if session.playing and not self._waiting else None
        if self._waiting:
            return 0.005
        if session.playing:
            return 0.0 if self.scene.picture and self.scene.picture.frame.sliding else 0.01
        unsettled = self.scene.picture is not None and self.scene.picture.camera_moving
        return POLL if session.busy or unsettled else None

    def _refresh(self) -> bool:
        """Hand the scene the present picture. Returns whether it differs from the last."""
        now, session, scene = perf_counter(), self.session, self.scene
        picture = self._drawable(session.picture())
        if picture is not None:
            names = tuple(map(picture.cloud.replay.column_name, picture.axes))
            if names != self._names:
                scene.reset_view()
                self._names, self._views = names, self.scene.views
            if self._views != (views := self.scene.views):
                self._views, self._camera_moved = views, now
            moving = now - self._camera_moved < SETTLE
            hovered = None if moving or session.playing else self.pointer.hovered(picture)
            limit = self.budget.rows if moving or session.playing else None
            picture = replace(picture, camera_moving=moving, hovered=hovered, limit=limit)
        scene.status = self._status()
        changed = self._shown != (shown := (picture, scene.status, scene.keys, self._views))
        self._shown = shown
        scene.present(picture)
        return changed

    def _drawable(self, wanted: Picture | None) -> Picture | None:
        """While a large table's points are being made, the last picture stays and still pans."""
        scene = self.scene
        if wanted and not (scene.picture and scene.picture.cloud is wanted.cloud):
            scene.present(wanted)  # a new replay does not wait: the last one's rows are gone
        if not self._waiting:
            self._wait_began = perf_counter()
        self._waiting = wanted is not None and not scene.supply.ready(wanted)
        return scene.picture if self._waiting else wanted

    def _status(self) -> str:
        session, jobs = self.session, self.session.jobs
        if jobs.busy:
            return jobs.status + ", then playing" * session.play_when_ready
        if self._waiting and perf_counter() - self._wait_began > PATIENCE:
            return "Placing the points…"
        if session.selecting and session.selection is None:
            return "Drag a rectangle on the scatter or the rail"
        if not self.scene.standalone:
            return "" if session.run else "Open a table with File ▸ Open, or drop one here"
        picture = session.picture()
        if session.error or picture is None or picture.frame != Frame() or session.playing:
            return session.error
        demo, repeats = session.demo, session.options.repeats
        data = f"{demo.rows:,} rows, {demo.noise:.0%} noise, " if demo and session.generated else ""
        return f"{data}K = {repeats}. Space runs the test; ? lists the keys."

    def _wake(self, event: Any) -> None:
        self.window.wake()

    def _before_draw(self, event: Any) -> None:
        if self._views != self.scene.views:  # a camera asked for this drawing, not a tick
            self._refresh()
            self.window.wake()
        self._draw_began = perf_counter()

    def _after_draw(self, event: Any) -> None:
        picture, drawn = self.scene.picture, self.scene.drawn
        if picture is not None and picture.shown.size > FEWEST and drawn.moving and drawn.peak:
            gloo.finish()
            self.budget.spent(perf_counter() - self._draw_began, picture.shown.size)
        if self.scene.supply.uploading:
            self.window.wake()
