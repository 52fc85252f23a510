"""Handles the mouse on the canvas: hovering over a point, clicking a point or a bar, and dragging
to select rows. Panning and zooming are left to the cameras.
"""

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
    """Turns mouse events on the canvas (`scene`) into changes of the window's state (`session`): a
    click marks a row or previews a feature's shuffle, and a Shift-drag selects rows.
    """

    def __init__(self, scene: Scene, session: Session) -> None:
        self._scene = scene
        self._session = session
        self._cursor: tuple[float, float] | None = None
        self._pressed = (0.0, 0.0)
        self._selecting: tuple[Panel, tuple[Variable, ...]] | None = None
        self._found = LruCache(1)

    def hovered(self, picture: Picture) -> tuple[int, bool] | None:
        """Return the index, among the rows drawn in `picture`, of the point under the cursor, and
        whether it is on the histogram below the scatter plot. Return None if no point is near, or
        while points are moving.
        """
        cursor = self._cursor
        if cursor is None or picture.frame.sliding:
            return None
        shown = (id(picture.shown), picture.points_key, picture.frame.landed)
        key = (cursor, shown, self._scene.views)
        return self._found.get(key, lambda: self._find(picture, cursor))

    def leave(self) -> None:
        """Forget the cursor's position because it has left the canvas, so that no point counts as
        hovered.
        """
        self._cursor = None

    def press(self, event: Any) -> None:
        """Note where a mouse button went down. If it is the left one on a plot, with Shift held or
        in selection mode, start a selection and keep the drag from panning.
        """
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
        """Note the cursor's position for hovering and, during a drag that selects rows, update the
        selection rectangle.
        """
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
        """Handle the release of a mouse button: select the rows in the rectangle that was dragged
        or, if the mouse hardly moved, act on the click.
        """
        clicked = math.dist(event.pos[:2], self._pressed) <= SLIP
        if self._selecting:
            self._selecting = None
            self._session.select(None if clicked else self._session.selection)
        elif clicked and event.button == 1 and self._scene.picture:
            self._click(self._scene.picture, self._pressed)

    def _click(self, picture: Picture, at: tuple[float, float]) -> None:
        """Act on a click at the mouse position `at`: on a bar, animate one shuffle of its feature;
        on a point, mark or unmark its row; on an empty part of a plot, remove the mark.
        """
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
        """Return the index, among the rows drawn in `picture`, of the point nearest to the mouse
        position `at`, and whether it is on the histogram below the scatter plot. Return None if
        none is within a few pixels.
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
        """Return the small square around the mouse position `at` within which a point counts as
        hit. It is in the coordinates of `panel` (the scatter plot or the histogram) when zoomed to
        `view`, in which each axis's data run from 0 to 1.
        """
        x, y = self._pixel(at)
        reach = REACH * self._scene.arrange().scale
        left, top = panel.place_at(x - reach, y - reach, view)
        right, bottom = panel.place_at(x + reach, y + reach, view)
        return View(left, right, bottom, top)

    def _pixel(self, at: Any) -> tuple[float, float]:
        """Convert the mouse position `at` from logical to physical pixels."""
        return at[0] * self._scene.pixel_scale, at[1] * self._scene.pixel_scale
