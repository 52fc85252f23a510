"""The dock that holds the controls and the chart."""

from collections.abc import Callable

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QAbstractButton, QComboBox, QDockWidget, QScrollArea, QSlider, QWidget

from permgl.frontends.live import Live
from permgl.frontends.qt.chart_view import ChartView
from permgl.frontends.qt.tabs import Tabs
from permgl.frontends.qt.transport import Scores, Transport
from permgl.frontends.qt.widgets import button, column, label, row

WIDTH = 400


class _Scroller(QScrollArea):
    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 680)


class Dock(QDockWidget):
    def __init__(self, live: Live, breakdown: Callable[[], None]) -> None:
        super().__init__("Permutation test")
        self._live = live
        self.setFeatures(
            QDockWidget.DockWidgetFeature.DockWidgetMovable
            | QDockWidget.DockWidgetFeature.DockWidgetFloatable
        )
        self.setAllowedAreas(
            Qt.DockWidgetArea.LeftDockWidgetArea | Qt.DockWidgetArea.RightDockWidgetArea
        )
        self.scores = Scores()
        self.transport = Transport(live.session)
        self.chart = ChartView(self._preview)
        self.tabs = Tabs(live.session, live.press, breakdown)

        inner = QWidget()
        inner.setObjectName("inner")
        layout = column(self.scores, self.transport, self.chart, self.tabs, stretch=2, spacing=7)
        layout.setContentsMargins(6, 0, 10, 8)
        inner.setLayout(layout)
        scroller = _Scroller()
        scroller.setWidgetResizable(True)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setMinimumWidth(360)
        scroller.setWidget(inner)
        self.setWidget(scroller)
        self.setTitleBarWidget(self._title_bar())

        # Every control acts on the session, and the next tick shows what came of it.
        for control in inner.findChildren(QAbstractButton):
            control.clicked.connect(live.window.wake)
        for slider in inner.findChildren(QSlider):
            slider.valueChanged.connect(live.window.wake)
        for choice in inner.findChildren(QComboBox):
            choice.activated.connect(live.window.wake)

    def refresh(self) -> None:
        picture = self._live.scene.picture
        self.transport.refresh(picture)
        self.tabs.refresh()
        if picture is not None:
            self.scores.present(picture)
            self.chart.present(picture)

    def _preview(self, rank: int) -> None:
        self._live.session.preview(rank)
        self._live.window.wake()

    def _title_bar(self) -> QWidget:
        self.floater = button("Float", lambda: self.setFloating(not self.isFloating()), role="flat")
        self.topLevelChanged.connect(
            lambda afloat: self.floater.setText("Dock" if afloat else "Float")
        )
        bar = QWidget()
        bar.setObjectName("inner")
        layout = row(label(self.windowTitle(), "muted"), self.floater, stretch=0)
        layout.setContentsMargins(10, 3, 10, 3)
        bar.setLayout(layout)
        return bar
