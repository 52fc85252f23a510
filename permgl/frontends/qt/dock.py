"""The dock that holds the controls and the chart."""

from functools import partial

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QAbstractButton, QComboBox, QDockWidget, QScrollArea, QSlider, QWidget

from permgl.frontends.live import Live
from permgl.frontends.qt.chart_tools import ChartTools
from permgl.frontends.qt.chart_view import ChartView
from permgl.frontends.qt.tabs import Tabs
from permgl.frontends.qt.transport import Scores, Transport
from permgl.frontends.qt.widgets import column
from permgl.frontends.session import same_table
from permgl.playback.picture import Picture
from permgl.report import charting
from permgl.sources import Demo, Source

WIDTH = 440
ROOMY = 14  # features, whose bars leave room for an open page


class _Scroller(QScrollArea):
    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 680)


class Dock(QDockWidget):
    """A demo leads with the means to teach the method, and a user's table with the answer."""

    def __init__(self, live: Live) -> None:
        super().__init__("Permutation test")
        self._live, self._session = live, live.session
        self._source: Source | None = None  # of the run on show
        self._listed: tuple = ()  # what the chart's list was made from
        self.setFeatures(
            QDockWidget.DockWidgetFeature.DockWidgetMovable
            | QDockWidget.DockWidgetFeature.DockWidgetFloatable
        )
        self.setAllowedAreas(
            Qt.DockWidgetArea.LeftDockWidgetArea | Qt.DockWidgetArea.RightDockWidgetArea
        )
        self.scores = Scores()
        self.transport = Transport(live.session)
        self.tools = ChartTools(live.session)
        self.chart = ChartView("Importance chart", self._preview)
        self.chart.setMinimumHeight(180)
        self.tabs = Tabs(live.session, live.window.wake)

        inner = QWidget()
        inner.setObjectName("inner")
        parts = self.scores, self.transport, self.tools, self.chart, self.tabs
        layout = column(*parts, stretch=3)
        layout.setContentsMargins(6, 8, 10, 6)
        inner.setLayout(layout)
        scroller = _Scroller()
        scroller.setWidgetResizable(True)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setMinimumWidth(380)
        scroller.setWidget(inner)
        self.setWidget(scroller)
        # Docked, it needs no title. Afloat, it has the desktop's own, to be dragged by.
        self._no_title = QWidget(self)
        self.setTitleBarWidget(self._no_title)
        self.topLevelChanged.connect(self._floated)

        # Every control acts on the session, and the next tick shows what came of it.
        for control in inner.findChildren(QAbstractButton):
            control.clicked.connect(live.window.wake)
        for slider in inner.findChildren(QSlider):
            slider.valueChanged.connect(live.window.wake)
        for choice in inner.findChildren(QComboBox):
            choice.activated.connect(live.window.wake)
        self.tools.filter.textEdited.connect(live.window.wake)

    def refresh(self) -> None:
        session, picture = self._session, self._live.scene.picture
        if session.run is not None and session.run.source is not self._source:
            self._arrange(session.run.source, len(session.run.cloud.replay.order))
        teaching = isinstance(self._source or session.source, Demo)
        self.scores.setVisible(teaching)
        self.transport.refresh(picture, teaching)
        self.tools.refresh()
        self.tabs.refresh()
        if picture is not None and teaching:
            self.scores.present(picture)
        if session.demo is None and session.finished and session.jobs.seconds_left is not None:
            self._listed = ()
            done = list(session.finished.values())
            self.chart.present_whole(charting.so_far(done, session.jobs.status))
        elif picture is not None:
            self._present(picture)

    def _arrange(self, source: Source, features: int) -> None:
        """Open the page that suits a new table."""
        if self._source is None or not same_table(self._source, source):
            own = "Where" if features <= ROOMY else None
            self.tabs.open("Setup" if isinstance(source, Demo) else own)
        self._source = source

    def _present(self, picture: Picture) -> None:
        # The scene's picture may wait for a large table's points, which the chart need not.
        frame, chart = picture.frame, self._session.chart
        chart = chart if chart and chart.replay is picture.chart.replay else picture.chart
        if self._listed != (listed := (chart.replay, chart.filter)):
            self._listed = listed
            self.chart.rewind()
        feature = frame.trial and frame.trial.feature
        rank = None if feature is None else chart.replay.order.index(feature)
        active = chart.ranks.index(rank) if rank in chart.ranks else None
        self.chart.present((chart, frame.done, feature), partial(chart.at, frame), active)

    def _preview(self, index: int) -> None:
        if self._listed and self._session.chart:
            self._session.preview(self._session.chart.ranks[index])
            self._live.window.wake()

    def _floated(self, afloat: bool) -> None:
        self.setTitleBarWidget(None if afloat else self._no_title)
