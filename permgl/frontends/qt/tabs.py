"""The bottom of the dock: pages that fold away to leave their room to the chart."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QPlainTextEdit, QWidget

from permgl.data.remarks import in_plain_words, most_serious_first
from permgl.frontends.qt.setup_page import SetupPage
from permgl.frontends.qt.where import HEIGHT, Where
from permgl.frontends.qt.widgets import Choice, Page, button, column, row
from permgl.frontends.session import Session
from permgl.playback.replay import Replay
from permgl.support.errors import printable


class Tabs(QWidget):
    """At most one page is open. A click on its tab folds it."""

    def __init__(self, session: Session, wake: Callable[[], None]) -> None:
        super().__init__()
        self._session = session
        self._replay: Replay | None = None
        self._columns: list[int] = []  # as the axes' lists have them
        self.where, self.setup, axes = Where(session, wake), SetupPage(session), Page()
        self.axes = [Choice(partial(self._set_axis, place)) for place in range(3)]
        for name, choice in zip(("Across", "Up", "Rail"), self.axes, strict=True):
            axes.add(name, row(choice))
        self.notes = QPlainTextEdit()
        self.notes.setReadOnly(True)
        self.notes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.notes.setFixedHeight(HEIGHT)

        self._pages = {"Where": self.where, "Setup": self.setup, "Axes": axes, "Notes": self.notes}
        self.tab = {
            name: button(name, partial(self._clicked, name), role="tab") for name in self._pages
        }
        for tab in self.tab.values():
            tab.setCheckable(True)
        self._card = QFrame()
        self._card.setObjectName("card")
        self._card.setLayout(column(*self._pages.values()))
        bar = row(*self.tab.values(), QWidget(), stretch=len(self.tab), spacing=0)
        self.setLayout(column(bar, self._card, spacing=3))
        self.open("Setup" if session.demo else None)

    def open(self, wanted: str | None) -> None:
        """Show the page of that name, or none."""
        for name, page in self._pages.items():
            page.setVisible(name == wanted)
            self.tab[name].setChecked(name == wanted)
            self.tab[name].setToolTip("Click again to fold it away" if name == wanted else "")
        self._card.setVisible(wanted is not None)

    def refresh(self) -> None:
        session = self._session
        self.setup.refresh()
        self.where.refresh()
        if session.run is None:
            return
        if (replay := session.run.cloud.replay) is not self._replay:
            self._replay, self._columns = replay, [*replay.columns, replay.target_column]
            names = [replay.column_name(column) for column in self._columns]
            for choice in self.axes:
                choice.offer(names)
            self._write_notes(replay)
        for choice, shown in zip(self.axes, session.axes, strict=True):
            choice.setCurrentIndex(self._columns.index(shown))

    def _write_notes(self, replay: Replay) -> None:
        result, warnings = replay.result, most_serious_first(replay.result.warnings)
        lines = [f"Warning: {in_plain_words(warning)}" for warning in warnings]
        lines += [*map(in_plain_words, result.notes), f"Evaluator: {result.evaluator}."]
        self.notes.setPlainText("\n".join(f"• {printable(line)}" for line in lines))

    def _clicked(self, name: str) -> None:
        self.open(name if self.tab[name].isChecked() else None)

    def _set_axis(self, place: int, index: int) -> None:
        self._session.set_axis(place, self._columns[index])
