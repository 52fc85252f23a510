"""The dock's chart. It scrolls by rows, so the axis and the key stay in sight."""

from collections.abc import Callable
from dataclasses import replace

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PyQt6.QtWidgets import QAbstractScrollArea, QFrame, QScrollBar, QWidget

from permgl.report.chart import draw
from permgl.report.chart.bars import Chart
from permgl.scene.picture import Picture
from permgl.scene.raster import rasterise


class ChartView(QAbstractScrollArea):
    def __init__(self, clicked: Callable[[int], None]) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self._clicked = clicked
        self._picture: Picture | None = None
        self._key: tuple = ()
        self._image: QImage | None = None
        self._bar, self._area = QScrollBar(), QWidget()
        self.setVerticalScrollBar(self._bar)
        self.setViewport(self._area)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumHeight(200)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Importance chart")
        self._area.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click a bar to preview its feature")

    def present(self, picture: Picture) -> None:
        before, self._picture = self._picture, picture
        if before is not None and before.cloud is not picture.cloud:
            before = None
            self._bar.setValue(0)
        self._redraw()
        feature = picture.frame.trial and picture.frame.trial.feature
        if (
            feature is not None
            and (before and before.frame.trial and before.frame.trial.feature) != feature
        ):
            rank = picture.cloud.study.order.index(feature)
            self._bar.setValue(min(rank, max(self._bar.value(), rank - self._bar.pageStep() + 1)))

    def _redraw(self) -> None:
        if self._picture is None:
            return
        picture, size = self._picture, (self._area.width(), self._area.height())
        frame, first = picture.frame, self._bar.value()
        key = (picture.chart, frame.done, frame.trial and frame.trial.feature, size, first)
        if key == self._key:
            return
        self._key, self._image = key, None
        # The window shows the warnings in a banner.
        chart = replace(picture.chart.at(frame, first, size[1] // draw.ROW + 1), warnings=())
        room = draw.geometry(chart, *size).room
        self.chart = chart
        self._bar.setPageStep(room)
        self._bar.setRange(0, max(0, len(picture.cloud.study.order) - room))
        self._area.update()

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
        if event and self.chart is not None:
            size = (self._area.width(), self._area.height())
            index = draw.bar_at(self.chart, *size, event.position().y())
            if index is not None:
                self._clicked(self.chart.first + index)
