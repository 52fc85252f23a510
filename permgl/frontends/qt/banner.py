"""The warnings above the scene: one at a time, the most serious first, with its cures."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtWidgets import QFrame, QPushButton

from permgl.data.remarks import Cure, Remark, in_plain_words, most_serious_first
from permgl.frontends.qt import style
from permgl.frontends.qt.controls import allow
from permgl.frontends.qt.widgets import button, label, row
from permgl.frontends.session import Session
from permgl.report.chart.svg import elide
from permgl.support.errors import printable

MOST_CURES = 2


class Banner(QFrame):
    """A warning that is dismissed stays under Notes."""

    def __init__(self, session: Session, wake: Callable[[], None]) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self._all: tuple[str, ...] = ()
        self._waiting: list[str] = []  # the one on show is the first
        self._dismissed: set[str] = set()
        self.text = label(role="warning", wrap=True)
        self.cures = [
            button("", partial(self._cure, index), role="cure") for index in range(MOST_CURES)
        ]
        self.next = button("", self._next, "Show the next warning", "flat")
        self.dismiss = button("", self._dismiss, "Dismiss; it stays under Notes", "flat")
        self.dismiss.setIcon(style.icon("close"))
        layout = row(self.text, *self.cures, self.next, self.dismiss, stretch=0, spacing=8)
        layout.setContentsMargins(0, 2, 8, 2)
        self.setLayout(layout)
        for control in self.findChildren(QPushButton):
            control.clicked.connect(wake)
        self.hide()

    def refresh(self) -> None:
        run = self._session.run
        warnings = run.cloud.replay.result.warnings if run else ()
        if warnings != self._all:
            self._all, self._dismissed = warnings, self._dismissed.intersection(warnings)
            self._waiting = [w for w in most_serious_first(warnings) if w not in self._dismissed]
        self.setVisible(bool(self._waiting))
        if not self._waiting:
            return
        self.text.setText(printable(in_plain_words(self._waiting[0])))
        self.next.setText(f"{len(self._waiting) - 1:,} more")
        self.next.setVisible(len(self._waiting) > 1)
        cures = self._cures()
        for index, control in enumerate(self.cures):
            control.setVisible(index < len(cures))
        for control, cure in zip(self.cures, cures, strict=False):
            control.setText(elide(printable(cure.label), 190).replace("&", "&&"))
            allow(control, self._session, list(cure.changes), "")

    def _cures(self) -> tuple[Cure, ...]:
        warning = self._waiting[0]
        return warning.cures if isinstance(warning, Remark) else ()

    def _cure(self, index: int) -> None:
        self._session.apply(self._cures()[index])

    def _next(self) -> None:
        self._waiting.append(self._waiting.pop(0))

    def _dismiss(self) -> None:
        self._dismissed.add(self._waiting.pop(0))
