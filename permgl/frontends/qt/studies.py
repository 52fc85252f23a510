"""Opening and saving studies in the window, and keeping a slow run from being lost."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QProgressDialog, QWidget

from permgl.analysis.evaluation import Evaluation
from permgl.frontends import export
from permgl.frontends.live import Live
from permgl.frontends.qt.files import ask_to_open, ask_to_save
from permgl.frontends.qt.form import Background, Form
from permgl.frontends.qt.recent import RecentFiles
from permgl.frontends.qt.widgets import button, complain, label, row
from permgl.result import options_of
from permgl.sources import STUDY_SUFFIX, Demo, Files, Saved
from permgl.store import study_file
from permgl.support import theme
from permgl.support.errors import printable

SLOW = 10.0  # seconds; a run that took longer is not discarded without asking

_ROW = 24  # pixels
_TICKS = f"""
QListWidget::item {{ height: {_ROW}px; padding-left: 4px; }}
QListWidget::indicator {{ width: 12px; height: 12px; border: 1px solid {theme.MUTED}; }}
QListWidget::indicator:checked {{ background: {theme.ACCENT}; border-color: {theme.ACCENT}; }}
"""


class Studies:
    """The File menu's entries for studies and reports. Files are read and written on a thread."""

    def __init__(
        self, window: QWidget, live: Live, open_paths: Callable[[Sequence[Path]], None]
    ) -> None:
        self._window, self._live, self._session = window, live, live.session
        self.recent = RecentFiles(window, open_paths)
        self.background = Background(window, lambda finish: finish(), self._failed)
        self._waiting: QProgressDialog | None = None
        self._source: Any = None  # the last that was put among the recent files
        self._settled: WeakSet[Evaluation] = WeakSet()  # saved, or given up by the user
        self._session.may_discard = self.may_discard

    def refresh(self) -> None:
        """Note the files of a run that has just arrived."""
        if (run := self._session.run) is None or run.source is self._source:
            return
        self._source = source = run.source
        if isinstance(source, Files):
            self.recent.remember(source.table, *filter(None, [source.model]))
        elif isinstance(source, Saved) and source.path:
            self.recent.remember(source.path)

    def ask_to_open(self) -> None:
        ask_to_open(self._window, "study file", [STUDY_SUFFIX], lambda name: self.open(Path(name)))

    def open(self, path: Path) -> None:
        def read() -> Evaluation:
            result = study_file.load(path)
            result.study.with_rows("Playback")
            return result

        def show(result: Evaluation) -> None:
            self._session.request(Saved(result, path), options_of(result))

        self._work(f"Opening {path.name}", read, show)

    def save(self, then: Callable[[], Any] = lambda: None) -> None:
        """Say what the file will hold, ask for its name, and write it. `then` follows success."""
        assert self._session.run is not None
        result = self._session.run.scored
        dialog = SaveDialog(self._window, result)

        def write(keep: list[str], path: Path) -> None:
            def saved(_: None) -> None:
                self._settled.add(result)
                self.recent.remember(path)
                then()

            self._work(f"Saving {path.name}", partial(study_file.save, result, path, keep), saved)

        dialog.accepted.connect(
            lambda: ask_to_save(self._window, "study", (STUDY_SUFFIX,), partial(write, dialog.keep))
        )
        dialog.open()

    def report(self, column: str | None) -> None:
        """Write the report of the result on show, with the segments of a column if one is given."""
        assert self._session.run is not None
        replay = self._session.run.cloud.replay
        by = replay.result.query.by
        if column is not None and column in replay.problem.column_names:
            by = (*by, column)

        def write(path: Path) -> None:
            export.save_report(replay.result.ask(by=by), path)

        def chosen(path: Path) -> None:
            self._work(f"Writing {path.name}", partial(write, path), lambda _: None)

        ask_to_save(self._window, "report", export.REPORT_SUFFIXES[:1], chosen)

    def may_discard(self, again: Callable[[], Any]) -> bool:
        """Whether the run may go now. If not, the user is asked, and `again` follows a yes."""
        run = self._session.run
        if not run or run.seconds < SLOW or isinstance(run.source, Demo):
            return True
        if run.scored in self._settled:
            return True

        def discard() -> None:
            self._settled.add(run.scored)
            self._live.window.wake()
            again()

        if not any(each.isVisible() for each in self._window.findChildren(DiscardDialog)):
            dialog = DiscardDialog(self._window, run.seconds, discard)
            dialog.accepted.connect(lambda: self.save(again))
            dialog.open()
        return False

    def _work(self, words: str, work: Callable[[], Any], done: Callable[[Any], Any]) -> None:
        """The window waits meanwhile, so that it cannot close on a half-written file."""

        def finish(answer: Any) -> None:
            self._stop_waiting()
            self._live.window.wake()
            done(answer)

        self._stop_waiting()
        self._waiting = waiting = QProgressDialog("", None, 0, 0, self._window)
        waiting.setWindowTitle("permgl")
        waiting.setLabel(label(f"{printable(words)}…"))
        waiting.open()
        self.background.submit(lambda progress: partial(finish, work()))

    def _stop_waiting(self) -> None:
        if self._waiting is not None:
            self._waiting.hide()
            self._waiting.deleteLater()
            self._waiting = None

    def _failed(self, message: str) -> None:
        self._stop_waiting()
        complain(self._window, message)


class SaveDialog(Form):
    """Says that a study holds the table's rows, and offers the columns that it would leave out."""

    def __init__(self, parent: QWidget, result: Evaluation) -> None:
        super().__init__(parent, "Save the study")
        self.setFixedWidth(460)
        study = result.study.with_rows("A study")
        used = study_file.columns_used(result)
        self._spare = [name for name in study.rows.aside if name not in used]
        self.form.addRow(label("A study opens again without the model or the table.", wrap=True))
        self.warning = label(study_file.contents(result), "warning", wrap=True)
        self.form.addRow(self.warning)
        self.columns = QListWidget()
        self.columns.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.columns.setStyleSheet(_TICKS)
        for name in self._spare:
            QListWidgetItem(printable(name), self.columns).setCheckState(Qt.CheckState.Unchecked)
        if self._spare:
            self.columns.setFixedHeight(_ROW * min(7, len(self._spare)) + 8)
            self.form.addRow(label("Also keep these, to split the rows by them later:", "muted"))
            self.form.addRow(self.columns)
        self.finish("Save…")

    @property
    def keep(self) -> list[str]:
        """The columns that are ticked."""
        items = map(self.columns.item, range(len(self._spare)))
        pairs = zip(self._spare, items, strict=True)
        return [name for name, item in pairs if item and item.checkState() == Qt.CheckState.Checked]


class DiscardDialog(Form):
    """Accepting it means to save first."""

    def __init__(self, parent: QWidget, seconds: float, discard: Callable[[], None]) -> None:
        super().__init__(parent, "Save this run?")
        took = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
        self.form.addRow(label(f"This run took {took}, and has not been saved."))
        self.discard = button("Discard", self.reject)
        self.discard.clicked.connect(lambda: discard())
        self.ok = button("Save…", self.accept, role="main")
        self.ok.setDefault(True)
        cancel = button("Cancel", self.reject)
        self.form.addRow(row(self.discard, QWidget(), cancel, self.ok, stretch=1))
