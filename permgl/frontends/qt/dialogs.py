"""What the dialogs share: a form, messages, choosing files, and work in the background."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, Qt, QTimer
from PyQt6.QtWidgets import QDialog, QFileDialog, QFormLayout, QLayout, QMessageBox, QWidget

from permgl.frontends.jobs import Jobs, Steps, Work
from permgl.frontends.qt.widgets import button, label, row
from permgl.support import writing
from permgl.support.errors import PermglError

_POLL_MILLISECONDS = 15


class Form(QDialog):
    """A dialog of labelled fields over a main button and Cancel."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.form = QFormLayout(self)
        self.form.setContentsMargins(16, 16, 16, 14)
        self.form.setSpacing(9)

    def field(self, name: str, content: QWidget | QLayout) -> None:
        """Add a row with a name on its left."""
        self.form.addRow(label(name, "muted"), row(content))

    def finish(self, verb: str) -> None:
        """Add Cancel and the main button, which says `verb`."""
        self.ok = button(verb, self.accept, role="main")
        self.ok.setDefault(True)
        self.form.addRow(row(QWidget(), button("Cancel", self.reject), self.ok, stretch=0))


class Background(QTimer):
    """Runs a widget's jobs on another thread, and reports to it on the GUI thread.

    `done` is called with each result, `failed` with a message, and `going` while a job runs.
    """

    def __init__(
        self,
        parent: QObject,
        done: Callable[[Any], Any],
        failed: Callable[[str], Any],
        going: Callable[[Jobs], Any] = lambda jobs: None,
    ) -> None:
        super().__init__(parent)
        self.jobs = Jobs()
        self._done = done
        self._failed = failed
        self._going = going
        self.timeout.connect(self._poll)
        self.destroyed.connect(self.jobs.cancel)

    def submit(self, work: Work) -> None:
        """Start work that returns one result, in place of any earlier job."""
        self.jobs.submit(work)
        self.start(_POLL_MILLISECONDS)

    def submit_steps(self, steps: Steps) -> None:
        """Start work that yields several results, in place of any earlier job."""
        self.jobs.submit_steps(steps)
        self.start(_POLL_MILLISECONDS)

    def _poll(self) -> None:
        try:
            result = self.jobs.take()
            if result is not None:
                self._done(result)
        except PermglError as error:
            self._failed(str(error))
        if self.jobs.busy:
            self._going(self.jobs)
        else:
            self.stop()


def complain(parent: QWidget, message: str) -> None:
    """Show an error without stopping the window behind it."""
    box = QMessageBox(QMessageBox.Icon.Warning, "permgl", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(message)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask_to_open(
    parent: QWidget, what: str, suffixes: Iterable[str], use: Callable[[str], Any]
) -> None:
    """Let the user choose an existing file, and pass its path to `use`."""
    dialog = _file_dialog(parent, f"Choose a {what}")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    dialog.setNameFilters([f"{what.capitalize()}s ({patterns})", "All files (*)"])
    dialog.fileSelected.connect(use)
    dialog.open()


def ask_to_save(
    parent: QWidget, name: str, suffixes: Sequence[str], save: Callable[[Path], Any]
) -> None:
    """Let the user name a file to write, suggesting `name`, and pass its path to `save`."""

    def chosen(path: str) -> None:
        try:
            save(writing.checked(path, suffixes))
        except PermglError as error:
            complain(parent, str(error))

    dialog = _file_dialog(parent, "Save")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters([f"{suffix[1:].upper()} (*{suffix})" for suffix in suffixes])
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.split()[0].lower()))
    dialog.selectFile(name + suffixes[0])
    dialog.fileSelected.connect(chosen)
    dialog.open()


def _file_dialog(parent: QWidget, title: str) -> QFileDialog:
    dialog = QFileDialog(parent, title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog
