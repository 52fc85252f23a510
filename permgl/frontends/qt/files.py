"""Asking for files."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog, QWidget

from permgl.frontends.qt.widgets import complain
from permgl.support import writing
from permgl.support.errors import PermglError


def ask_to_open(
    parent: QWidget, what: str, suffixes: Iterable[str], use: Callable[[str], Any]
) -> None:
    dialog = _dialog(parent, f"Choose a {what}")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    dialog.setNameFilters([f"{what.capitalize()}s ({patterns})", "All files (*)"])
    dialog.fileSelected.connect(use)
    dialog.open()


def ask_to_save(
    parent: QWidget, name: str, suffixes: Sequence[str], save: Callable[[Path], Any]
) -> None:
    def chosen(path: str) -> None:
        try:
            save(writing.checked(path, suffixes))
        except PermglError as error:
            complain(parent, str(error))

    dialog = _dialog(parent, "Save")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters([f"{suffix[1:].upper()} (*{suffix})" for suffix in suffixes])
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.split()[0].lower()))
    dialog.selectFile(name + suffixes[0])
    dialog.fileSelected.connect(chosen)
    dialog.open()


def _dialog(parent: QWidget, title: str) -> QFileDialog:
    dialog = QFileDialog(parent, title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog
