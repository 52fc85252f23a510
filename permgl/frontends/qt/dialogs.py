"""Shared parts of the Qt dialogs: a base form, error boxes, file choosers, and a timer that runs
work on a background thread.
"""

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
        """Add a row to the form, with the label `name` on the left and `content` on the right."""
        self.form.addRow(label(name, "muted"), row(content))

    def finish(self, verb: str) -> None:
        """Add the form's last row: a Cancel button, and the default button `self.ok`, which is
        labelled `verb` and accepts the dialog.
        """
        self.ok = button(verb, self.accept, role="main")
        self.ok.setDefault(True)
        self.form.addRow(row(QWidget(), button("Cancel", self.reject), self.ok, stretch=0))


class Background(QTimer):
    """Runs one job at a time on another thread, and polls it so that its callbacks are called on
    the GUI thread.

    `done` is called with each result, `failed` with an error message, and `going` with the `Jobs`
    object, which has the progress, at each poll while the job runs.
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
        """Cancel any earlier job, and start `work(progress)` on another thread. Its return value
        goes to the `done` callback.
        """
        self.jobs.submit(work)
        self.start(_POLL_MILLISECONDS)

    def submit_steps(self, steps: Steps) -> None:
        """Cancel any earlier job, and start the generator `steps(progress)` on another thread. Each
        value that it yields goes to the `done` callback.
        """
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
    """Show `message` in a warning box over `parent`, and return without waiting for it to be
    closed.
    """
    box = QMessageBox(QMessageBox.Icon.Warning, "permgl", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(message)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask_to_open(
    parent: QWidget, what: str, suffixes: Iterable[str], use: Callable[[str], Any]
) -> None:
    """Show a dialog for choosing an existing file with one of `suffixes`, and later call
    `use(path)` with the choice. `what` names the kind of file in the title, such as "table".
    """
    dialog = _file_dialog(parent, f"Choose a {what}")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    dialog.setNameFilters([f"{what.capitalize()}s ({patterns})", "All files (*)"])
    dialog.fileSelected.connect(use)
    dialog.open()


def ask_to_save(
    parent: QWidget, name: str, suffixes: Sequence[str], save: Callable[[Path], Any]
) -> None:
    """Show a dialog for naming a file with one of `suffixes`, suggesting `name`, and later call
    `save(path)` with the choice. A PermglError from that is shown in a message box.
    """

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
