"""What the dialogs have in common."""

from collections.abc import Callable
from typing import Any

from PyQt6.QtCore import QObject, Qt, QTimer
from PyQt6.QtWidgets import QDialog, QFormLayout, QLayout, QWidget

from permgl.frontends.jobs import Jobs
from permgl.frontends.qt.widgets import button, label, row
from permgl.support.errors import PermglError
from permgl.support.progress import Progress


class Form(QDialog):
    """Labelled fields over a main button and Cancel."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form = QFormLayout(self)
        self.form.setContentsMargins(16, 16, 16, 14)
        self.form.setSpacing(9)

    def field(self, name: str, content: QWidget | QLayout) -> None:
        self.form.addRow(label(name, "muted"), row(content))

    def finish(self, verb: str) -> None:
        self.ok = button(verb, self.accept, role="main")
        self.ok.setDefault(True)
        self.form.addRow(row(QWidget(), button("Cancel", self.reject), self.ok, stretch=0))


class Background(QTimer):
    """Runs jobs for a widget, and tells it on the GUI thread how they go."""

    def __init__(
        self,
        parent: QObject,
        done: Callable[[Any], Any],
        failed: Callable[[str], Any],
        going: Callable[[Jobs], Any] = lambda jobs: None,
    ) -> None:
        super().__init__(parent)
        self.jobs = Jobs()
        self._done, self._failed, self._going = done, failed, going
        self.timeout.connect(self._poll)
        self.destroyed.connect(self.jobs.cancel)

    def submit(self, work: Callable[[Progress], Any]) -> None:
        self.jobs.submit(work)
        self.start(10)

    def _poll(self) -> None:
        try:
            if (answer := self.jobs.take()) is not None:
                self._done(answer)
        except PermglError as error:
            self._failed(str(error))
        self._going(self.jobs) if self.jobs.busy else self.stop()
