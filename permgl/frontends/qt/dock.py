"""The side panel of the Qt window: the playback controls, the bar chart of importances, and the
tabbed pages under it.
"""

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
    """The Qt window's side panel, with the playback controls, the bar chart of importances and the
    tabbed pages under it. It opens on the Setup page for a built-in example, and on the Feature
    page for a user's table.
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
        """Place the splitter between the bar chart and the tabbed pages to suit their contents,
        unless the user has dragged it.
        """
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
        """Disable the playback controls, the chart and the pages while another table is loading.
        When that table is on screen, reset the splitter and open the default page.
        """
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
        """Show the chart of two compared results in place of the usual bar chart if the newly
        opened `page` is "Compare", and the usual one otherwise.
        """
        self._charts.setCurrentIndex(int(page == "Compare"))

    def _note_drag(self) -> None:
        self._dragged = True

    def _show_title(self, afloat: bool) -> None:
        self.setTitleBarWidget(None if afloat else self._no_title)
