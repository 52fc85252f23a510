"""The menu of recent files, which lasts from one start to the next."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from PyQt6.QtCore import QSettings
from PyQt6.QtWidgets import QMenu, QWidget

from permgl.support.errors import printable

MOST = 8
_KEY = "recent"


class RecentFiles(QMenu):
    """Each entry is a study, or a table with its model if it had one."""

    def __init__(self, parent: QWidget, use: Callable[[Sequence[Path]], None]) -> None:
        super().__init__("Open R&ecent", parent)
        self._use = use
        self._settings = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "permgl", "permgl"
        )
        self.aboutToShow.connect(self._fill)
        self._fill()

    def remember(self, *paths: Path) -> None:
        """Put an entry first."""
        entry = json.dumps([str(Path(path).expanduser().absolute()) for path in paths])
        self._settings.setValue(_KEY, list(dict.fromkeys([entry, *self._entries()]))[:MOST])

    def _entries(self) -> list[str]:
        return list(self._settings.value(_KEY, [], list))

    def _fill(self) -> None:
        self.clear()
        for entry in self._entries():
            paths = list(map(Path, json.loads(entry)))
            if paths[0].is_file():
                words = f"{' with '.join(path.name for path in paths)} – {paths[0].parent}"
                self.addAction(printable(words).replace("&", "&&"), lambda p=paths: self._use(p))
        if self.isEmpty():
            self.addSection("No recent files")
        else:
            self.addSeparator()
            self.addAction("&Clear the List", lambda: self._settings.remove(_KEY))
