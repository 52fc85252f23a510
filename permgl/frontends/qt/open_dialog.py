"""Choosing a table, its target and perhaps a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtWidgets import QLineEdit, QWidget

from permgl.errors import printable
from permgl.frontends.qt.files import ask_to_open
from permgl.frontends.qt.form import Background, Form
from permgl.frontends.qt.widgets import Choice, button, label, row
from permgl.sources import Files

# Fields of `Files` that settle what a table leaves open: their labels, and the values on offer.
SETTINGS: dict[str, tuple[str, dict[str, str]]] = {
    "task": ("Task", {"Classification": "classification", "Regression": "regression"}),
    "decimal": ("Decimals", {"1,234.5": ".", "1.234,5": ","}),
    "dates": ("Dates", {"Day first": "dmy", "Month first": "mdy"}),
}
NO_TARGET = "None: see how far the model's predictions move"


class OpenDialog(Form):
    def __init__(self, parent: QWidget, dropped: Sequence[Path] = ()) -> None:
        from permgl.io.model_files import MODEL_SUFFIXES
        from permgl.io.tables import TABLE_SUFFIXES

        super().__init__(parent, "Open a table")
        self.setMinimumWidth(520)
        self._names: list[str] = []
        self._reader = Background(self, self._offer, self._refuse)
        self.table, self.model = QLineEdit(), QLineEdit()
        self.table.setPlaceholderText("CSV, TSV, Parquet or xlsx")
        self.model.setPlaceholderText("None: fit a default model on part of the rows")
        self.target = Choice(lambda _: None)
        self.positive = QLineEdit()
        self.positive.setPlaceholderText("Of two classes: 1, or the later in sorted order")
        self.settings = {
            name: Choice(lambda _: None, ["Decide from the table", *values])
            for name, (_, values) in SETTINGS.items()
        }
        self.problem = label(role="warning", wrap=True)
        self.problem.hide()
        browse_table = button(
            "Browse…", lambda: ask_to_open(self, "table", TABLE_SUFFIXES, self.table.setText)
        )
        browse_model = button(
            "Browse…", lambda: ask_to_open(self, "model", MODEL_SUFFIXES, self.model.setText)
        )
        self.field("Table", row(self.table, browse_table, stretch=0))
        self.field("Target", self.target)
        self.field("Model", row(self.model, browse_model, stretch=0))
        self.field(
            "",
            label(
                "A joblib, pickle or PyTorch file runs code. Open only those you trust.", "muted"
            ),
        )
        self.field("Positive", self.positive)
        for name, choice in self.settings.items():
            self.field(SETTINGS[name][0], choice)
        self.form.addRow(self.problem)
        self.finish("Open")
        self.ok.setEnabled(False)
        self.table.textChanged.connect(self._read_names)
        for path in dropped:
            (self.model if path.suffix.lower() in MODEL_SUFFIXES else self.table).setText(str(path))

    def source(self) -> Files:
        model = Path(self.model.text()).expanduser() if self.model.text() else None
        table = Path(self.table.text()).expanduser()
        target = [*self._names, ""][self.target.currentIndex()]
        chosen: dict[str, Any] = {
            name: SETTINGS[name][1].get(choice.currentText())
            for name, choice in self.settings.items()
        }
        return Files(table, target, model, positive=self.positive.text() or None, **chosen)

    def _read_names(self, text: str) -> None:
        from permgl.io.tables import column_names

        self._offer([])
        self._reader.jobs.cancel()
        if (path := Path(text).expanduser()).is_file():
            self._reader.submit(lambda _: column_names(path))

    def _offer(self, names: list[str]) -> None:
        self._names = names
        self.target.offer([*map(printable, names), NO_TARGET] if names else [])
        self.target.setCurrentIndex(len(names) - 1)  # a target is most often the last column
        self.ok.setEnabled(bool(names))
        self.problem.hide()

    def _refuse(self, message: str) -> None:
        self.problem.setText(message)
        self.problem.show()
