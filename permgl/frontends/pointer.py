"""Handles the mouse's hovering, pinning and selecting. The cameras see to panning and zooming."""

import math
from typing import Any

from permgl.frontends.session import Session
from permgl.playback.cache import LruCache
from permgl.playback.picking import Rectangle, nearest
from permgl.playback.picture import Picture
from permgl.playback.points import View
from permgl.playback.replay import Variable
from permgl.report.chart import draw
from permgl.scene.canvas import Scene
from permgl.scene.layout import Panel
from permgl.scene.marks import points_of
from permgl.scene.rail import strip_view

REACH = 8  # units around the cursor in which a point is found
SLIP = 4  # logical pixels that a click may move


class Pointer:
    """Turns a scene's mouse events into changes of a session."""

    def __init__(self, scene: Scene, session: Session) -> None:
        self._scene = scene
        self._session = session
        self._cursor: tuple[float, float] | None = None
        self._pressed = (0.0, 0.0)
        self._selecting: tuple[Panel, tuple[Variable, ...]] | None = None
        self._found = LruCache(1)

    def hovered(self, picture: Picture) -> tuple[int, bool] | None:
        """Return the row under the cursor and whether it is on the histogram panel, or None."""
        cursor = self._cursor
        if cursor is None or picture.frame.sliding:
            return None
        shown = (id(picture.shown), picture.points_key, picture.frame.landed)
        key = (cursor, shown, self._scene.views)
        return self._found.get(key, lambda: self._find(picture, cursor))

    def leave(self) -> None:
        """Note that the cursor has left the canvas."""
        self._cursor = None

    def press(self, event: Any) -> None:
        """Begin a click, or a drag that selects."""
        self._cursor = None
        self._pressed = (event.pos[0], event.pos[1])
        panel = self._scene.panel_at(event.pos)
        picture = self._scene.picture
        selects = event.button == 1 and (self._session.selecting or "Shift" in event.modifiers)
        if selects and panel and picture:
            on_rail = panel is self._scene.panels[1]
            self._selecting = (panel, (picture.rail,) if on_rail else picture.columns)
            event.blocked = True  # keeps the drag from the camera

    def move(self, event: Any) -> None:
        """Follow the cursor, and outline the rectangle that is being dragged."""
        self._cursor = None if event.buttons else (event.pos[0], event.pos[1])
        if not self._selecting or math.dist(event.pos[:2], self._pressed) <= SLIP:
            return
        panel, columns = self._selecting
        # A column that had the rail only for its turn keeps it.
        if len(columns) == 1 and isinstance(columns[0], int):
            self._session.axes = (*self._session.axes[:2], columns[0])
        x1, y1 = panel.place_at(*self._pixel(self._pressed))
        x2, y2 = panel.place_at(*self._pixel(event.pos))
        area = View(min(x1, x2), max(x1, x2), min(y1, y2), max(y1, y2))
        self._session.outline(Rectangle(columns, area))

    def release(self, event: Any) -> None:
        """Finish a selection or a click."""
        clicked = math.dist(event.pos[:2], self._pressed) <= SLIP
        if self._selecting:
            self._selecting = None
            self._session.select(None if clicked else self._session.selection)
        elif clicked and event.button == 1 and self._scene.picture:
            self._click(self._scene.picture, self._pressed)

    def _click(self, picture: Picture, at: tuple[float, float]) -> None:
        """Preview the feature whose bar was clicked, or pin or unpin the row that was."""
        layout = self._scene.arrange()
        x, y = self._pixel(at)
        if layout.chart is not None and layout.chart.holds(x, y):
            size = layout.units(layout.chart)
            chart = picture.chart.fitted(picture.frame, *size)
            index = draw.bar_at(chart, *size, (y - layout.chart.y) / layout.scale)
            if index is not None:
                self._session.preview(chart.first + index)
        elif self._scene.panel_at(at):
            found = self._find(picture, at)
            self._session.pin(found[0] if found and found[0] != picture.pinned else None)

    def _find(self, picture: Picture, at: tuple[float, float]) -> tuple[int, bool] | None:
        """Return the row nearest to a mouse position and whether on the histogram panel,
        or None.
        """
        panel = self._scene.panel_at(at)
        if panel is None:
            return None
        landed = picture.frame.blend >= 0.5
        if panel is self._scene.panels[0]:
            trial = picture.frame.trial if landed else None
            x, y = (picture.shown.places(column, trial) for column in picture.columns)
            row = nearest(x, y, self._around(at, panel, panel.view))
            return None if row is None else (row, False)
        rows = self._scene.rail.rows
        rows = rows[rows < picture.shown.size]  # they are those of the last drawing
        x, y = points_of(picture, rows, on_rail=True).places(landed)
        index = nearest(x, y, self._around(at, panel, strip_view(panel.view)))
        return None if index is None else (int(rows[index]), True)

    def _around(self, at: tuple[float, float], panel: Panel, view: View) -> View:
        """Return the square that extends `REACH` layout units each way from the mouse position
        `at`, in the plot coordinates of `panel` when it shows `view`.
        """
        x, y = self._pixel(at)
        reach = REACH * self._scene.arrange().scale
        left, top = panel.place_at(x - reach, y - reach, view)
        right, bottom = panel.place_at(x + reach, y + reach, view)
        return View(left, right, bottom, top)

    def _pixel(self, at: Any) -> tuple[float, float]:
        """Convert a mouse position to physical pixels."""
        return at[0] * self._scene.pixel_scale, at[1] * self._scene.pixel_scale
