"""A chart as a widget. It scrolls by rows, so the axis and the key stay in sight."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from html import escape

from PyQt6.QtCore import QEvent, Qt
from PyQt6.QtGui import (
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PyQt6.QtWidgets import QAbstractScrollArea, QFrame, QScrollBar, QToolTip, QWidget

from permgl.report import charting
from permgl.report.chart import draw
from permgl.report.chart.bars import Chart
from permgl.scene.raster import rasterise
from permgl.support.errors import printable

Stretch = Callable[[int, int], Chart]  # gives so many bars from a first one


class ChartView(QAbstractScrollArea):
    """`chosen` is told the place in the whole list of a bar that is clicked or stepped to."""

    def __init__(self, name: str, chosen: Callable[[int], object]) -> None:
        super().__init__()
        self.chart: Chart | None = None  # the stretch in view
        self._chosen = chosen
        self._stretch: Stretch | None = None
        self._key: Hashable = None
        self._active: int | None = None
        self._image: QImage | None = None
        self._bar, self._area = QScrollBar(), QWidget()
        self.setVerticalScrollBar(self._bar)
        self.setViewport(self._area)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName(name)
        self._area.setCursor(Qt.CursorShape.PointingHandCursor)

    def present(self, key: Hashable, stretch: Stretch, active: int | None = None) -> None:
        """Draw anew if `key` has changed, and bring the bar at `active` into view if that has."""
        if key != self._key:
            self._key, self._stretch = key, stretch
            self._redraw()
        if active is not None and active != self._active:
            lowest = active - self._bar.pageStep() + 1
            self._bar.setValue(min(active, max(self._bar.value(), lowest)))
        self._active = active

    def present_whole(self, chart: Chart, active: int | None = None) -> None:
        """`present` for a chart that holds all its bars."""
        self.present((chart, active), partial(charting.stretch, chart, active), active)

    def rewind(self) -> None:
        """Scroll to the top."""
        self._bar.setValue(0)
        self._active = None

    def _redraw(self) -> None:
        if self._stretch is None:
            return
        width, height = self._area.width(), self._area.height()
        # The window shows the warnings in a banner.
        chart = replace(self._stretch(self._bar.value(), height // draw.ROW + 1), warnings=())
        room = draw.geometry(chart, width, height).room
        self.chart, self._image = chart, None
        self._bar.setPageStep(room)
        self._bar.setRange(0, max(0, len(chart.all_names) - room))
        self._area.update()

    def _index_at(self, y: float) -> int | None:
        size = self._area.width(), self._area.height()
        return draw.bar_at(self.chart, *size, y) if self.chart else None

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._redraw()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._redraw()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.chart is None:
            return
        ratio = self.devicePixelRatioF()
        if self._image is None or self._image.devicePixelRatio() != ratio:
            self._image = rasterise(
                draw.render(self.chart, self._area.width(), self._area.height()), ratio
            )
            self._image.setDevicePixelRatio(ratio)
        QPainter(self._area).drawImage(0, 0, self._image)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.chart and (index := self._index_at(event.position().y())) is not None:
            self._chosen(self.chart.first + index)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        step = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}.get(event.key() if event else 0)
        if step is None or self.chart is None:
            super().keyPressEvent(event)
            return
        index = self.chart.first if self._active is None else self._active + step
        if 0 <= index < len(self.chart.all_names):
            self._chosen(index)

    def viewportEvent(self, event: QEvent | None) -> bool:
        if not (isinstance(event, QHelpEvent) and self.chart):
            return super().viewportEvent(event)
        index = self._index_at(event.y())
        lines = [] if index is None else draw.details(self.chart.bars[index], self.chart)
        safe = [escape(printable(line)) for line in lines]
        text = (
            f"<p style='white-space:pre'><b>{safe[0]}</b><br>{'<br>'.join(safe[1:])}"
            if safe
            else ""
        )
        QToolTip.showText(event.globalPos(), text.removesuffix("<br>"), self)
        return True
