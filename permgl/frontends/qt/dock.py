"""The dock beside the scene: the controls, the chart of importances, and the pages under it."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QResizeEvent
from PyQt6.QtWidgets import QDockWidget, QSplitter, QStackedWidget, QWidget

from permgl.frontends.qt.banner import SampleNotice
from permgl.frontends.qt.charts import ImportanceChart
from permgl.frontends.qt.controls import ChartTools, Transport, shows_demo
from permgl.frontends.qt.pages import Pages
from permgl.frontends.qt.widgets import column
from permgl.frontends.runs import same_table
from permgl.frontends.session import Session
from permgl.sources import Source

NARROWEST = 380
CHART_SHARE = 0.46  # the most of the height that a user's bars take, until the divider is dragged


class Dock(QDockWidget):
    """The side panel with the bar chart, its controls and the tabbed pages.

    A demo leads with the teaching controls, and a user's table with its results.
    """

    def __init__(self, session: Session) -> None:
        super().__init__("Permutation test")
        self._session = session
        self._source: Source | None = None  # of the run on show
        self._dragged = False  # whether the user has placed the divider
        features = QDockWidget.DockWidgetFeature
        self.setFeatures(features.DockWidgetMovable | features.DockWidgetFloatable)
        areas = Qt.DockWidgetArea
        self.setAllowedAreas(areas.LeftDockWidgetArea | areas.RightDockWidgetArea)

        self.notice = SampleNotice(session)
        self.transport = Transport(session, self)
        self.tools = ChartTools(session)
        self.chart = ImportanceChart(session)
        self.chart.setMinimumHeight(120)
        self.pages = Pages(session)
        self.chart.chosen.connect(self.pages.turn_to_feature)
        self._charts = QStackedWidget()
        self._charts.addWidget(self.chart)
        self._charts.addWidget(self.pages.comparison.bars)
        self.pages.opened.connect(self._choose_chart)
        self._divided = QSplitter(Qt.Orientation.Vertical)
        self._divided.setChildrenCollapsible(False)
        self._divided.addWidget(self._charts)
        self._divided.addWidget(self.pages)
        self._divided.splitterMoved.connect(self._note_drag)

        layout = column(self.notice, self.transport, self.tools, self._divided, stretch=3)
        layout.setContentsMargins(4, 8, 10, 8)
        inner = QWidget()
        inner.setObjectName("inner")
        inner.setLayout(layout)
        inner.setMinimumWidth(NARROWEST)
        self.setWidget(inner)
        # Docked, it needs no title. Afloat, it has the desktop's own, to be dragged by.
        self._no_title = QWidget(self)
        self.setTitleBarWidget(self._no_title)
        self.topLevelChanged.connect(self._show_title)
        session.observe(self._follow_table, "run", "asked")

    def divide(self) -> None:
        """Share the height between the chart and the pages, unless the user has done so."""
        if self._dragged:
            return
        height = self._divided.height()
        if shows_demo(self._session):
            top = height - self.pages.height_for_setup()
        else:
            top = min(self.chart.natural_height(), round(CHART_SHARE * height))
        self._divided.setSizes([top, height - top])

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self.divide()

    def _follow_table(self) -> None:
        """Disable the old table's controls while another loads, and arrange for a new one."""
        session = self._session
        for part in (self.transport, self._divided):
            part.setEnabled(not session.loading)
        source = session.source if session.run is None else session.run.source
        if self._source is None or not same_table(self._source, source):
            self._dragged = False
            self.pages.open("Setup" if shows_demo(session) else "Feature")
        self._source = source
        self.divide()

    def _choose_chart(self, page: str) -> None:
        """Put the comparison's bars in the chart's place for as long as its page is open."""
        self._charts.setCurrentIndex(int(page == "Compare"))

    def _note_drag(self) -> None:
        self._dragged = True

    def _show_title(self, afloat: bool) -> None:
        self.setTitleBarWidget(None if afloat else self._no_title)
