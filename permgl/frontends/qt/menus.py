"""Builds the Qt window's File and View menus, and connects their entries to actions."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMainWindow

from permgl.frontends import export
from permgl.frontends.live import Live
from permgl.frontends.qt.dialogs import ask_to_save
from permgl.frontends.qt.dock import Dock
from permgl.frontends.qt.open_dialog import OpenDialog
from permgl.frontends.qt.recorder import RecordDialog, Recorder
from permgl.frontends.qt.studies import Studies
from permgl.sources import STUDY_SUFFIX, Demo


class Menus:
    """The window's File and View menus, with the dialogs that they open."""

    def __init__(self, window: QMainWindow, live: Live, dock: Dock) -> None:
        self._window = window
        self._live = live
        self._session = live.session
        self._dock = dock
        self._opening: OpenDialog | None = None  # while its table is being read
        self._need_a_run: list[QAction] = []
        self.recorder = Recorder(window)
        self.studies = Studies(window, live.session, self.open_table)
        bar: Any = window.menuBar()
        self._fill_file_menu(bar.addMenu("&File"))
        self._fill_view_menu(bar.addMenu("&View"))
        self._session.observe(self._forget_dialog, "run")
        self._session.observe(self._show_state, "run", "asked", "chart", "look", "selecting")

    def open_table(self, paths: Sequence[Path] = ()) -> None:
        """Show the Open dialog, filled in with any `paths` of a table and a model. If the first
        path is a saved result (.permgl), open that directly instead.
        """
        if paths and paths[0].suffix.lower() == STUDY_SUFFIX:
            self.studies.open(paths[0])
            return
        for old in self._window.findChildren(OpenDialog):
            old.deleteLater()
        self._opening = None
        dialog = OpenDialog(self._window, paths)
        dialog.accepted.connect(partial(self._open, dialog))
        dialog.open()

    def reopen(self, refusal: str) -> bool:
        """If a table chosen in the Open dialog was being loaded, show that dialog again with the
        error message `refusal`. Return whether it was shown.
        """
        dialog = self._opening
        self._opening = None
        if dialog is not None:
            dialog.reopen(refusal)
        return dialog is not None

    def _fill_file_menu(self, menu: Any) -> None:
        studies = self.studies
        self._add(menu, "&Open Table…", self.open_table, "Ctrl+O")
        self._add(menu, "Open S&tudy…", studies.ask_to_open, "Ctrl+Shift+O")
        menu.addMenu(studies.recent)
        self._add(menu, "Open the &Demo", partial(self._session.open, Demo()))
        self._need_a_run.append(self._add(menu, "Co&mpare with a Study…", studies.ask_to_compare))
        menu.addSeparator()
        chart = partial(studies.export, export.save_chart, "importance", ".svg", ".png")
        for_paper = partial(export.save_chart, light=True)
        light = partial(studies.export, for_paper, "importance", ".svg", ".png")
        numbers = partial(studies.export, export.save_numbers, "importance", ".csv", ".json")
        self._need_a_run += [
            self._add(menu, "&Save Study…", studies.save, "Ctrl+S"),
            self._add(menu, "Export Re&port…", self._report),
            self._add(menu, "&Record Video…", self._record, "Ctrl+R"),
            self._add(menu, "Save Screens&hot…", self._screenshot, "Ctrl+Shift+S"),
            self._add(menu, "Export &Chart…", chart),
            self._add(menu, "Export &Light Chart…", light),
            self._add(menu, "Export &Numbers…", numbers),
        ]
        menu.addSeparator()
        self._add(menu, "&Quit\tQ", self._window.close)

    def _fill_view_menu(self, menu: Any) -> None:
        def for_key(text: str, key: str) -> QAction:
            return self._add(menu, f"{text}\t{key}", partial(self._live.press, key))

        self.replay = for_key("Play or Pause the Whole &Test", "Space")
        self.selecting = for_key("&Select Rows by Dragging", "S")
        menu.addSeparator()
        self.prediction = for_key("Plot the Pre&diction", "P")
        self.change = for_key("&Colour by the Change in Prediction", "O")
        self.next_output = for_key("&Next Class or Output", "Shift+P")
        self.detailed = for_key("Tell True Classes and Fi&xed Rows Apart", "T")
        menu.addSeparator()
        self.ratio = for_key("Give Loss R&atios", "R")
        self.trials = self._add(menu, "Show &Each Shuffle", self._show_trials, "Ctrl+T")
        self._add(menu, "F&ilter the Features", self._filter, "Ctrl+F")
        menu.addSeparator()
        for_key("&Reset View", "Home")
        for_key("&Full Screen", "F")
        self.afloat = self._add(menu, "Float the &Panel", self._float)
        for_key("List the &Keys", "?")
        switches = (self.selecting, self.prediction, self.change, self.detailed, self.ratio)
        for entry in (*switches, self.trials, self.afloat):
            entry.setCheckable(True)
        self._dock.topLevelChanged.connect(self.afloat.setChecked)
        self._need_a_run += [self.replay, self.trials]

    def _add(self, menu: Any, text: str, action: Callable[[], Any], shortcut: str = "") -> QAction:
        entry = menu.addAction(text)
        entry.setShortcut(QKeySequence(shortcut))
        entry.triggered.connect(lambda: action())
        return entry

    def _show_state(self) -> None:
        session = self._session
        look = session.look
        for entry in self._need_a_run:
            entry.setEnabled(session.run is not None and not session.loading)
        self.selecting.setChecked(session.selecting)
        self.prediction.setChecked(look.prediction)
        self.change.setChecked(look.change)
        self.detailed.setChecked(look.detailed)
        self.ratio.setChecked(session.options.ratio)
        self.ratio.setEnabled(not session.refusal("ratio"))
        self.trials.setChecked(session.chart is not None and session.chart.trials)
        several = session.run is not None and session.run.cloud.predictions.count > 1
        self.next_output.setEnabled(look.reads_predictions and several)

    def _forget_dialog(self) -> None:
        self._opening = None

    def _open(self, dialog: OpenDialog) -> None:
        self._session.open(dialog.source())
        self._opening = dialog

    def _show_trials(self) -> None:
        self._session.set_chart(trials=self.trials.isChecked())

    def _float(self) -> None:
        self._dock.setFloating(self.afloat.isChecked())

    def _filter(self) -> None:
        field = self._dock.tools.filter
        field.show()
        field.setFocus()
        field.selectAll()

    def _report(self) -> None:
        """Export the HTML report. If the Segments page is open, the report also breaks the result
        down by the column chosen there.
        """
        pages = self._dock.pages
        self.studies.report(pages.segments.column if pages.current == "Segments" else None)

    def _record(self) -> None:
        scene = self._live.scene
        if scene.picture is not None and not self.recorder.busy:
            RecordDialog(self._window, self.recorder, scene.picture, scene.views).open()

    def _screenshot(self) -> None:
        image = self._window.grab().toImage()
        ask_to_save(self._window, "permgl", (".png",), partial(export.save_image, image))
