"""The row above the chart: the metric, the ratio, the filter and the way out of a selection."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QEvent, Qt
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QLineEdit, QWidget

from permgl.frontends.qt.controls import Toggle, allow, tip_of
from permgl.frontends.qt.widgets import Choice, button, label, row
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.support.errors import printable

FEW = 8  # features, which need no filter


class Filter(QLineEdit):
    """Esc empties it. Esc and Return both hand the keys back to the window."""

    def __init__(self, changed: Callable[[str], object]) -> None:
        super().__init__()
        self.setAccessibleName("Filter the features")
        self.setToolTip("List only the features with this in their names (Ctrl+F)")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.textEdited.connect(changed)
        self.returnPressed.connect(self.clearFocus)

    def event(self, event: QEvent | None) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape):
            return super().event(event)
        event.accept()  # ahead of the window's own shortcut
        if event.type() == QEvent.Type.KeyPress:
            self.textEdited.emit("")
            self.clearFocus()
        return True


class ChartTools(QWidget):
    """What changes the chart without running the model."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.metrics = Choice(self._choose)
        self.metrics.setAccessibleName("Metric")
        self.ratio = Toggle(session, "Ratio", "ratio", "R")
        self.filter = Filter(lambda text: session.set_chart(filter=text))
        self.all_rows = button(
            "All rows", partial(session.select, None), "Clear the selection (Esc)", "selection"
        )
        layout = row(label("Metric", "muted"), self.metrics, self.ratio, self.filter, self.all_rows)
        layout.setStretch(1, 5)
        layout.setStretch(3, 4)
        self.setLayout(layout)

    def refresh(self) -> None:
        session, run, chart = self._session, self._session.run, self._session.chart
        self.ratio.refresh()
        allow(self.metrics, session, ["metric"], tip_of(Options, "metric"))
        self.setEnabled(run is not None)
        self.all_rows.setVisible(bool(chart and chart.answer and chart.answer.where))
        count = len(chart.replay.order) if chart else 0
        self.filter.setVisible(count > FEW or bool(chart and chart.filter))
        if run is None or chart is None:
            return
        self.metrics.offer([printable(label.removeprefix("negative ")) for label in run.metrics])
        wanted = (session.options.metric or run.cloud.replay.result.query.metric)[0]
        offered = list(run.metrics.values())
        self.metrics.setCurrentIndex(offered.index(wanted) if wanted in offered else -1)
        self.filter.setPlaceholderText(
            f"Filter {count:,} features" if self.all_rows.isHidden() else "Filter"
        )
        if self.filter.text() != chart.filter:
            self.filter.setText(chart.filter)

    def _choose(self, index: int) -> None:
        if run := self._session.run:
            self._session.set_options(metric=(list(run.metrics.values())[index],))
