"""The Qt window's two notices: the strip of warnings above the plot, and the box that says the
figures come from a sample of rows.
"""

from functools import partial

from PyQt6.QtWidgets import QFrame, QProgressBar

from permgl.data.remarks import Cure, Remark, in_plain_words, most_serious_first
from permgl.frontends.qt import style
from permgl.frontends.qt.controls import allow
from permgl.frontends.qt.widgets import button, column, label, row
from permgl.frontends.session import Session
from permgl.report.chart.svg import elide
from permgl.support.errors import printable
from permgl.support.text.phrases import isolated

MOST_CURES = 2

_CURE_WIDTH = 190


class Banner(QFrame):
    """The strip above the plot that shows the result's warnings one at a time, the most serious
    first, with a button for each proposed fix.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self._warnings: tuple[str, ...] = ()
        self._waiting: list[str] = []  # the first is on show
        self._dismissed: set[str] = set()
        self.text = label(role="warning", wrap=True)
        self.cures = []
        for index in range(MOST_CURES):
            self.cures.append(button("", partial(self._cure, index), role="cure"))
        self.next = button("", self._next, "Show the next warning", "flat")
        self.dismiss = button("", self._dismiss, "Dismiss; it stays under Notes", "flat")
        self.dismiss.setIcon(style.icon("close"))
        layout = row(self.text, *self.cures, self.next, self.dismiss, stretch=0, spacing=8)
        layout.setContentsMargins(0, 2, 8, 2)
        self.setLayout(layout)
        session.observe(self._read_warnings, "run", "asked")

    def _read_warnings(self) -> None:
        run = self._session.run
        warnings = () if run is None else run.result.warnings
        if warnings != self._warnings:
            self._warnings = warnings
            self._dismissed.intersection_update(warnings)
            ordered = most_serious_first(warnings)
            self._waiting = [each for each in ordered if each not in self._dismissed]
        self._show_first()

    def _show_first(self) -> None:
        self.setHidden(not self._waiting)
        if not self._waiting:
            return
        self.text.setText(isolated(printable(in_plain_words(self._waiting[0]))))
        self.next.setText(f"{len(self._waiting) - 1:,} more")
        self.next.setVisible(len(self._waiting) > 1)
        cures = self._cures()
        for index, control in enumerate(self.cures):
            control.setVisible(index < len(cures))
        for control, cure in zip(self.cures, cures, strict=False):
            control.setText(elide(printable(cure.label), _CURE_WIDTH).replace("&", "&&"))
            allow(control, self._session, list(cure.changes), "")

    def _cures(self) -> tuple[Cure, ...]:
        warning = self._waiting[0]
        return warning.cures if isinstance(warning, Remark) else ()

    def _cure(self, index: int) -> None:
        self._session.apply(self._cures()[index])

    def _next(self) -> None:
        self._waiting.append(self._waiting.pop(0))
        self._show_first()

    def _dismiss(self) -> None:
        self._dismissed.add(self._waiting.pop(0))
        self._show_first()


class SampleNotice(QFrame):
    """The box that is shown while the importances come from a sample of rows. It says so, shows the
    progress of the computation on all rows, and has a button to stop or restart that.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("notice")
        self._session = session
        self.text = label(role="name", wrap=True)
        self.status = label(role="muted")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.action = button("", session.stop_or_resume, "X does the same")
        words = column(self.text, row(self.status, self.bar, stretch=1), spacing=1)
        layout = row(words, self.action, stretch=0, spacing=12)
        layout.setContentsMargins(12, 6, 8, 6)
        self.setLayout(layout)
        session.observe(self._show_progress, "run", "status")

    def _show_progress(self) -> None:
        session = self._session
        run = session.run
        self.setHidden(run is None or not run.provisional)
        if run is None or not run.provisional:
            return
        self.text.setText(f"These figures are from {run.sample_in_words}.")
        busy = session.jobs.busy
        self.status.setText(session.status if busy else "The run on all rows was stopped.")
        if session.refining:
            self.status.setText(f"All rows: {session.status}")
        self.bar.setVisible(busy)
        self.bar.setValue(round(100 * session.jobs.progress.done))
        self.action.setText("Stop" if busy else "Run on All Rows")
