"""The menus, and what their entries do."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMainWindow

from permgl.frontends import export
from permgl.frontends.live import Live
from permgl.frontends.qt.dock import Dock
from permgl.frontends.qt.files import ask_to_save
from permgl.frontends.qt.open_dialog import OpenDialog
from permgl.frontends.qt.recorder import RecordDialog, Recorder
from permgl.frontends.qt.studies import Studies
from permgl.sources import STUDY_SUFFIX, Demo


class Menus:
    def __init__(self, window: QMainWindow, live: Live, dock: Dock) -> None:
        self._window, self._live = window, live
        self._session = session = live.session
        self.recorder = Recorder(window)
        self.studies = studies = Studies(window, live, self.open_table)
        self._dock = dock
        self._opening: OpenDialog | None = None  # while its table is being read
        bar: Any = window.menuBar()

        file = bar.addMenu("&File")
        self._add(file, "&Open Table…", self.open_table, "Ctrl+O")
        self._add(file, "Open S&tudy…", studies.ask_to_open, "Ctrl+Shift+O")
        file.addMenu(studies.recent)
        self._add(file, "Open the &Demo", lambda: session.open(Demo()))
        file.addSeparator()
        for_paper = partial(export.save_chart, light=True)
        self._need_a_run = [
            self._add(file, "&Save Study…", studies.save, "Ctrl+S"),
            self._add(file, "Export Re&port…", lambda: studies.report(dock.tabs.where.column)),
            self._add(file, "&Record Video…", self._record, "Ctrl+R"),
            self._add(file, "Save Screens&hot…", self._screenshot, "Ctrl+Shift+S"),
            self._add(
                file,
                "Export &Chart…",
                partial(self._export, export.save_chart, "importance", ".svg", ".png"),
            ),
            self._add(
                file,
                "Export &Light Chart…",
                partial(self._export, for_paper, "importance", ".svg", ".png"),
            ),
            self._add(
                file,
                "Export &Numbers…",
                partial(self._export, export.save_numbers, "importance", ".csv", ".json"),
            ),
        ]
        file.addSeparator()
        self._add(file, "&Quit\tQ", window.close)

        view = bar.addMenu("&View")

        def for_key(text: str, key: str) -> QAction:
            return self._add(view, f"{text}\t{key}", partial(live.press, key))

        self.prediction = for_key("Plot the Pre&diction", "P")
        self.change = for_key("&Colour by the Change in Prediction", "O")
        self.next_output = for_key("&Next Class or Output", "Shift+P")
        view.addSeparator()
        for_key("&Reset View", "Home")
        for_key("&Full Screen", "F")
        for_key("List the &Keys", "?")
        view.addSeparator()
        self._add(view, "F&ilter the Features", self._filter, "Ctrl+F")
        self.trials = self._add(
            view,
            "Show Each &Trial, ±σ and the Standard Error",
            lambda: session.set_chart(trials=self.trials.isChecked()),
            "Ctrl+T",
        )
        self.afloat = self._add(
            view, "Float the &Panel", lambda: dock.setFloating(self.afloat.isChecked())
        )
        for entry in (self.prediction, self.change, self.trials, self.afloat):
            entry.setCheckable(True)
        dock.topLevelChanged.connect(self.afloat.setChecked)

    def refresh(self) -> None:
        if not self._session.jobs.busy:
            self._opening = None
        self.studies.refresh()
        chart, look, run = self._session.chart, self._session.look, self._session.run
        for entry in (*self._need_a_run, self.trials):
            entry.setEnabled(run is not None)
        self.trials.setChecked(chart is not None and chart.shows_trials)
        self.prediction.setChecked(look.prediction)
        self.change.setChecked(look.change)
        self.next_output.setEnabled(
            look.reads_predictions and bool(run and run.cloud.predictions.count > 1)
        )

    def open_table(self, paths: Sequence[Path] = ()) -> None:
        if paths and paths[0].suffix.lower() == STUDY_SUFFIX:
            return self.studies.open(paths[0])
        for old in self._window.findChildren(OpenDialog):
            old.deleteLater()
        dialog, self._opening = OpenDialog(self._window, paths), None
        dialog.accepted.connect(lambda: self._open(dialog))
        dialog.accepted.connect(self._live.window.wake)
        dialog.open()

    def reopen(self, refusal: str) -> bool:
        """Bring the Open dialog back with a refusal, if it was its table that was being read."""
        if self._opening is not None:
            self._opening.reopen(refusal)
        return self._opening is not None

    def _open(self, dialog: OpenDialog) -> None:
        self._session.open(dialog.source())
        self._opening = dialog

    def _filter(self) -> None:
        self._dock.tools.filter.setFocus()
        self._dock.tools.filter.selectAll()

    def _add(self, menu: Any, text: str, action: Callable[[], Any], shortcut: str = "") -> QAction:
        entry = menu.addAction(text)
        entry.setShortcut(QKeySequence(shortcut))
        entry.triggered.connect(lambda: action())
        entry.triggered.connect(self._live.window.wake)
        return entry

    def _record(self) -> None:
        if (picture := self._live.scene.picture) and not self.recorder.busy:
            views = self._live.scene.views
            RecordDialog(self._window, self.recorder, picture, views).open()

    def _screenshot(self) -> None:
        image = self._window.grab().toImage()
        ask_to_save(self._window, "permgl", (".png",), partial(export.save_image, image))

    def _export(self, save: Callable[..., None], name: str, *suffixes: str) -> None:
        if self._session.run is not None:
            ask_to_save(
                self._window, name, suffixes, partial(save, self._session.run.cloud.replay.result)
            )
