"""Where the model breaks: importance by class or column, and the rows that break most."""

from functools import partial
from typing import Any

from PyQt6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QTableView, QTabWidget, QWidget

from permgl import theme
from permgl.errors import printable
from permgl.frontends import export
from permgl.frontends.jobs import Jobs
from permgl.frontends.qt.files import ask_to_save
from permgl.frontends.qt.form import Background, Form
from permgl.frontends.qt.widgets import Choice, button, label, row
from permgl.frontends.run_request import Run
from permgl.report.frames import csv_text, level_grid
from permgl.text.numbers import short

WORST_ROWS = 20
Role = Qt.ItemDataRole


class Cells(QAbstractTableModel):
    """A pandas frame as text. In a `shaded` one, larger importances are brighter."""

    def __init__(self, parent: QWidget, frame: Any, shaded: bool) -> None:
        super().__init__(parent)
        self._frame = frame
        self._largest = float(frame.select_dtypes(float).abs().max(axis=None)) if shaded else None

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._frame)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._frame.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        names = (
            self._frame.columns if orientation == Qt.Orientation.Horizontal else self._frame.index
        )
        return printable(names[section]) if role == Role.DisplayRole else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        value = self._frame.iat[index.row(), index.column()]
        if role == Role.DisplayRole:
            return short(value, self._largest) if isinstance(value, float) else printable(value)
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role == Role.BackgroundRole and self._largest and value > 0:
            shade = QColor(theme.ACCENT)
            shade.setAlphaF(0.7 * value / self._largest)
            return shade
        return None


class BreakdownDialog(Form):
    def __init__(self, parent: QWidget, run: Run) -> None:
        super().__init__(parent, "Where the model breaks")
        self.resize(720, 480)
        self._run = run
        self._frames: list[Any] = []
        self._columns = run.problem.column_names
        self._background = Background(self, self._show, self._fail, self._going)
        self.column = Choice(self.split_by, [printable(name) for name in self._columns])
        self.status = label(role="muted", wrap=True)
        self.tables = (QTableView(), QTableView())
        self.pages = QTabWidget()
        for table, title in zip(self.tables, ("By level", "Rows that break most"), strict=True):
            self.pages.addTab(table, title)
        self.tables[1].verticalHeader().hide()  # type: ignore[union-attr]
        self.save = button("Save CSV…", self._save)
        self.field("Split by", self.column)
        self.form.addRow(self.pages)
        self.form.addRow(row(self.status, self.save, button("Close", self.reject), stretch=0))
        self.split_by(self._columns.index(run.options.by[0]) if run.options.by else 0)

    def split_by(self, index: int) -> None:
        self.column.setCurrentIndex(index)
        self.save.setEnabled(False)
        result, column = self._run.cloud.study.result, self._columns[index]
        self._background.submit(lambda _: [result.by(column), result.worst_rows(WORST_ROWS)])

    def _show(self, frames: list[Any]) -> None:
        self._frames = levels, worst = frames
        grid = level_grid(self._run.cloud.study.result, levels)
        for table, frame in zip(self.tables, (grid, worst), strict=True):
            table.setModel(Cells(table, frame, shaded=frame is grid))
            table.resizeColumnsToContents()
        measure = "drop in " * self._run.problem.labelled + " or ".join(levels.metric.unique())
        self.status.setText(f"Each feature's {measure} within those rows.")
        self.save.setEnabled(True)

    def _going(self, jobs: Jobs) -> None:
        self.status.setText(f"{jobs.stage}… {jobs.done:.0%}")

    def _fail(self, message: str) -> None:
        for table in self.tables:
            table.setModel(None)
        self.status.setText(message)

    def _save(self) -> None:
        page = self.pages.currentIndex()
        save = partial(export.save_text, csv_text(self._frames[page]))
        ask_to_save(self, ("by-level", "worst-rows")[page], (".csv",), save)
