"""Opens and saves .permgl files (studies) in the Qt window, exports reports, lists recent files,
and asks before a result that took long to compute is discarded.
"""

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
    """Return the `QSettings` in which the window keeps the recent files and the side panel's width
    from one start to the next.
    """
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "permgl", "permgl")


class Studies:
    """Carries out the File menu's commands that open, save or compare .permgl files (studies) and
    that export the result. Files are read and written on a background thread.
    """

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
        """Show a file dialog, and open the saved result (.permgl) that the user picks."""
        ask_to_open(self._window, "study file", [STUDY_SUFFIX], lambda name: self.open(Path(name)))

    def ask_to_compare(self) -> None:
        """Show a file dialog, and compare the result on screen with the saved one (.permgl) that
        the user picks.
        """
        ask_to_open(self._window, "study file", [STUDY_SUFFIX], self.compare)

    def open(self, path: Path) -> None:
        """Read the saved result (.permgl) at `path` in the background, and show it in place of the
        present one.
        """

        def read(progress: Progress) -> Evaluation:
            result = study_file.load(path)
            result.study.with_rows("Playback")
            return result

        def show(result: Evaluation) -> None:
            self._session.request(Saved(result, path), options_of(result))

        self._work(f"Opening {path.name}", read, show)

    def compare(self, name: str | Path) -> None:
        """Read the saved result (.permgl) at the path `name` in the background, and open the page
        that compares it with the result on screen.
        """
        path = Path(name)

        def show(result: Evaluation) -> None:
            self._session.other = Saved(result, path)

        self._work(f"Opening {path.name}", lambda progress: study_file.load(path), show)

    def save(self, then: Callable[[], Any] = lambda: None) -> None:
        """Save the result on screen as a .permgl file: show a dialog on which of the table's data
        it will hold, ask for a file name, write it in the background, and on success call `then()`.
        """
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
        """Ask for a file name, and write the HTML report of the result on screen. Unless `column`
        is None, the report also breaks the result down by that column's values.
        """
        run = self._session.run
        assert run is not None
        by = run.result.query.by
        if column is not None and column not in by:
            by = (*by, column)

        def save(result: Evaluation, path: Path) -> None:
            export.save_report(result.ask(by=by), path)

        self.export(save, "report", export.REPORT_SUFFIXES[0])

    def export(self, save: Callable[[Evaluation, Path], None], name: str, *suffixes: str) -> None:
        """Ask for a file name, suggesting `name` and allowing `suffixes`, then call `save(result,
        path)` in the background with the result on screen.
        """
        run = self._session.run
        assert run is not None

        def chosen(path: Path) -> None:
            self._write(run, path, lambda progress: save(run.result, path), lambda _: None)

        ask_to_save(self._window, run.file_name(name), suffixes, chosen)

    def may_discard(self, again: Callable[[], Any]) -> bool:
        """Return whether the result on screen may be discarded without asking. If it took long to
        compute and is unsaved, return False and open a dialog, which calls `again()` once the user
        has saved or given it up.
        """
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
        """Call `write(progress)` on a background thread, behind a modal notice that names the file
        `path`, and then call `done(None)`. Since writing may call the model of the result `run`,
        other threads are locked out of that model meanwhile, unless it is thread-safe.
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
    """The Open Recent menu. An entry is a saved result, or a table with its model file if it had
    one. Choosing it calls `use` with those paths.
    """

    def __init__(self, parent: QWidget, use: Callable[[Sequence[Path]], None]) -> None:
        super().__init__("Open R&ecent", parent)
        self._use = use
        self._settings = user_settings()
        self.aboutToShow.connect(self._fill)
        self._fill()

    def remember(self, *paths: Path) -> None:
        """Put `paths` (a saved result, or a table and perhaps its model) at the top of the recent
        files as one entry, and store the list in the user's settings.
        """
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
    """The dialog shown before a result is saved. It warns that the file will hold the table's rows,
    and has a checklist, `columns`, of unused columns to store as well.
    """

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
    """Asks whether to save an unsaved result that took `seconds` to compute. Save accepts the
    dialog, Discard calls `discard()`, and Cancel does neither.
    """

    def __init__(self, parent: QWidget, seconds: float, discard: Callable[[], None]) -> None:
        super().__init__(parent, "Save this run?")
        self.form.addRow(label(f"This run took {rough_duration(seconds)}, and has not been saved."))
        self.discard = button("Discard", self.reject)
        self.discard.clicked.connect(lambda: discard())
        self.ok = button("Save…", self.accept, role="main")
        self.ok.setDefault(True)
        cancel = button("Cancel", self.reject)
        self.form.addRow(row(self.discard, QWidget(), cancel, self.ok, stretch=1))
