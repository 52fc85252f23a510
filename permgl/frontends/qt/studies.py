"""Opens and saves studies in the window, lists recent files, and guards a slow run from loss."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from PyQt6.QtCore import QSettings
from PyQt6.QtWidgets import QMenu, QProgressDialog, QWidget

from permgl.analysis.evaluation import Evaluation
from permgl.frontends import export
from permgl.frontends.jobs import Work
from permgl.frontends.qt.dialogs import Background, Form, ask_to_open, ask_to_save, complain
from permgl.frontends.qt.widgets import Checklist, button, label, row
from permgl.frontends.runs import Run
from permgl.frontends.session import Session
from permgl.result import options_of
from permgl.sources import STUDY_SUFFIX, Demo, Files, Saved, Source
from permgl.store import study_file
from permgl.support.errors import printable
from permgl.support.progress import Progress, rough_duration

SLOW = 10.0  # seconds; a run that took longer is not discarded without asking
MOST_RECENT = 8

_RECENT_KEY = "recent"


def user_settings() -> QSettings:
    """Return the store of what the window remembers from one start to the next."""
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "permgl", "permgl")


class Studies:
    """The File menu's actions on saved runs (studies) and reports. File work runs on a thread."""

    def __init__(
        self, window: QWidget, session: Session, open_paths: Callable[[Sequence[Path]], None]
    ) -> None:
        self._window = window
        self._session = session
        self.recent = RecentFiles(window, open_paths)
        self.background = Background(window, lambda finish: finish(), self._fail)
        self._waiting: QProgressDialog | None = None
        self._source: Source | None = None  # the last that was put among the recent files
        self._settled: WeakSet[Evaluation] = WeakSet()  # saved, or given up by the user
        session.may_discard = self.may_discard
        session.observe(self._remember_files, "run")

    def ask_to_open(self) -> None:
        """Let the user choose a saved run's file to show."""
        ask_to_open(self._window, "study file", [STUDY_SUFFIX], lambda name: self.open(Path(name)))

    def ask_to_compare(self) -> None:
        """Let the user choose a saved run's file to compare with the run on show."""
        ask_to_open(self._window, "study file", [STUDY_SUFFIX], self.compare)

    def open(self, path: Path) -> None:
        """Read a saved run's file, and show it in place of the present run."""

        def read(progress: Progress) -> Evaluation:
            result = study_file.load(path)
            result.study.with_rows("Playback")
            return result

        def show(result: Evaluation) -> None:
            self._session.request(Saved(result, path), options_of(result))

        self._work(f"Opening {path.name}", read, show)

    def compare(self, name: str | Path) -> None:
        """Read a saved run's file, and compare it with the run on show."""
        path = Path(name)

        def show(result: Evaluation) -> None:
            self._session.other = Saved(result, path)

        self._work(f"Opening {path.name}", lambda progress: study_file.load(path), show)

    def save(self, then: Callable[[], Any] = lambda: None) -> None:
        """Say what the file will hold, ask for its name, write it, and on success call `then`."""
        run = self._session.run
        assert run is not None
        dialog = SaveDialog(self._window, run)
        surface = self._session.surface  # so that the study opens as it looks now
        surfaces = [] if surface is None else [surface.features]

        def write(keep: list[str], path: Path) -> None:
            def saved(_: None) -> None:
                self._settled.add(run.scored)
                self.recent.remember(path)
                then()

            def work(progress: Progress) -> None:
                study_file.save(run.scored.answered(progress, surfaces), path, keep, progress)

            self._write(run, path, work, saved)

        def ask_for_name() -> None:
            chosen = partial(write, dialog.columns.ticked)
            ask_to_save(self._window, run.file_name("study"), (STUDY_SUFFIX,), chosen)

        dialog.accepted.connect(ask_for_name)
        dialog.open()

    def report(self, column: str | None) -> None:
        """Write the report of the result on show, with the segments of a column if one is given."""
        run = self._session.run
        assert run is not None
        by = run.result.query.by
        if column is not None and column not in by:
            by = (*by, column)

        def save(result: Evaluation, path: Path) -> None:
            export.save_report(result.ask(by=by), path)

        self.export(save, "report", export.REPORT_SUFFIXES[0])

    def export(self, save: Callable[[Evaluation, Path], None], name: str, *suffixes: str) -> None:
        """Ask for a file with one of some suffixes, and have `save` write the result on show."""
        run = self._session.run
        assert run is not None

        def chosen(path: Path) -> None:
            self._write(run, path, lambda progress: save(run.result, path), lambda _: None)

        ask_to_save(self._window, run.file_name(name), suffixes, chosen)

    def may_discard(self, again: Callable[[], Any]) -> bool:
        """Decide whether the run may go now. If not, ask the user, and call `again` on a yes."""
        run = self._session.run
        if run is None or run.seconds < SLOW or run.provisional or isinstance(run.source, Demo):
            return True
        if run.scored in self._settled:
            return True

        def discard() -> None:
            self._settled.add(run.scored)
            again()

        if not any(each.isVisible() for each in self._window.findChildren(DiscardDialog)):
            dialog = DiscardDialog(self._window, run.seconds, discard)
            dialog.accepted.connect(lambda: self.save(again))
            dialog.open()
        return False

    def _remember_files(self) -> None:
        run = self._session.run
        if run is None or run.source is self._source:
            return
        source = run.source
        self._source = source
        if isinstance(source, Files) and source.model is not None:
            self.recent.remember(source.table, source.model)
        elif isinstance(source, Files):
            self.recent.remember(source.table)
        elif isinstance(source, Saved) and source.path is not None:
            self.recent.remember(source.path)

    def _write(self, run: Run, path: Path, write: Work, done: Callable[[Any], Any]) -> None:
        """Call `write(progress)` on a thread, holding any lock on `run`'s model, and then
        `done(None)`. `path` only names the file in the waiting notice.
        """

        def work(progress: Progress) -> None:
            with run.calling(progress) as calling:
                write(calling)

        self._work(f"Writing {path.name}", work, done)

    def _work(self, words: str, work: Work, done: Callable[[Any], Any]) -> None:
        """Run `work` on a thread while a modal notice shows `words`, then pass its result to
        `done`.
        """

        def finish(result: Any) -> None:
            self._stop_waiting()
            done(result)

        self._stop_waiting()
        self._waiting = QProgressDialog("", None, 0, 0, self._window)
        self._waiting.setWindowTitle("permgl")
        self._waiting.setLabel(label(f"{printable(words)}…"))
        self._waiting.open()
        self.background.submit(lambda progress: partial(finish, work(progress)))

    def _stop_waiting(self) -> None:
        if self._waiting is not None:
            self._waiting.hide()
            self._waiting.deleteLater()
            self._waiting = None

    def _fail(self, message: str) -> None:
        self._stop_waiting()
        complain(self._window, message)


class RecentFiles(QMenu):
    """The menu of recent files. Each entry is a study, or a table with its model if it had one."""

    def __init__(self, parent: QWidget, use: Callable[[Sequence[Path]], None]) -> None:
        super().__init__("Open R&ecent", parent)
        self._use = use
        self._settings = user_settings()
        self.aboutToShow.connect(self._fill)
        self._fill()

    def remember(self, *paths: Path) -> None:
        """Put the entry for some files at the top."""
        entry = json.dumps([str(Path(path).expanduser().absolute()) for path in paths])
        entries = list(dict.fromkeys([entry, *self._entries()]))
        self._settings.setValue(_RECENT_KEY, entries[:MOST_RECENT])

    def _entries(self) -> list[str]:
        return list(self._settings.value(_RECENT_KEY, [], list))

    def _fill(self) -> None:
        self.clear()
        for entry in self._entries():
            paths = list(map(Path, json.loads(entry)))
            if paths[0].is_file():
                names = " with ".join(path.name for path in paths)
                text = printable(f"{names} – {paths[0].parent}").replace("&", "&&")
                self.addAction(text, partial(self._use, paths))
        if self.isEmpty():
            self.addSection("No recent files")
        else:
            self.addSeparator()
            self.addAction("&Clear the List", lambda: self._settings.remove(_RECENT_KEY))


class SaveDialog(Form):
    """Warns that a saved run holds the table's rows, and offers to add columns it would omit."""

    def __init__(self, parent: QWidget, run: Run) -> None:
        super().__init__(parent, "Save the study")
        self.setMinimumWidth(460)
        result = run.scored
        used = study_file.columns_used(result)
        spare = [name for name in result.study.with_rows("A study").rows.aside if name not in used]
        self.form.addRow(label("A study opens again without the model or the table.", wrap=True))
        contents = study_file.contents(result)
        if run.provisional:
            contents = f"This study is of {run.sample_in_words}, and will say so. {contents}"
        self.warning = label(contents, "warning", wrap=True)
        self.form.addRow(self.warning)
        self.columns = Checklist(spare)
        if spare:
            self.columns.setFixedHeight(24 * min(7, len(spare)) + 8)
            self.form.addRow(label("Also keep these, to split the rows by them later:", "muted"))
            self.form.addRow(self.columns)
        self.finish("Save…")


class DiscardDialog(Form):
    """Asks what to do with a slow run that is not saved. Accepting it means to save first."""

    def __init__(self, parent: QWidget, seconds: float, discard: Callable[[], None]) -> None:
        super().__init__(parent, "Save this run?")
        self.form.addRow(label(f"This run took {rough_duration(seconds)}, and has not been saved."))
        self.discard = button("Discard", self.reject)
        self.discard.clicked.connect(lambda: discard())
        self.ok = button("Save…", self.accept, role="main")
        self.ok.setDefault(True)
        cancel = button("Cancel", self.reject)
        self.form.addRow(row(self.discard, QWidget(), cancel, self.ok, stretch=1))
