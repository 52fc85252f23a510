"""The page on where one feature matters. Clicking a region or a segment selects its rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QWidget

from permgl.frontends.qt.chart_view import ChartView
from permgl.frontends.qt.files import ask_to_save
from permgl.frontends.qt.form import Background
from permgl.frontends.qt.widgets import Choice, button, column, label, row
from permgl.frontends.session import Session
from permgl.playback import where
from permgl.playback.answers import AT_ONCE
from permgl.playback.replay import Replay
from permgl.playback.where import Places, Split
from permgl.report.chart.names import shortened
from permgl.report.frames import csv_text
from permgl.support import writing

HEIGHT = 214


class Where(QWidget):
    """It follows the feature that was last clicked, and works only while it is on show."""

    def __init__(self, session: Session, wake: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._wake = session, wake
        self._splits: list[Split | str] = []
        self._split: Split | str = Split.REGIONS
        self._asked: tuple[Replay, int, Split | str] | None = None
        self.places = where.nothing("")
        self.background = Background(self, self._answered, self._failed)
        self.feature = label(role="name")
        self.split = Choice(self._choose)
        self.split.setAccessibleName("Split the rows by")
        self.select = button("Select", self._select, "Drag a rectangle, or hold Shift (S)")
        self.select.setCheckable(True)
        self.save = button("CSV…", self._save, "Save these numbers")
        self.chart = ChartView("Where the feature matters", self._clicked)
        top = row(self.feature, label("by", "muted"), self.split, self.select, self.save, stretch=2)
        top.setContentsMargins(12, 8, 8, 0)
        self.setLayout(column(top, self.chart, stretch=1))
        self.setFixedHeight(HEIGHT)

    @property
    def column(self) -> str | None:
        """The one that the rows are split by, if any."""
        return self._split if isinstance(self._split, str) else None

    def refresh(self) -> None:
        session, feature = self._session, self._session.feature
        self.select.setChecked(session.selecting)
        if session.run is None or feature is None:
            return
        replay = session.run.cloud.replay
        if self._asked and self._asked[0] is not replay:
            self._asked, self.places = None, where.nothing("")
            self.background.jobs.cancel()
        if not self.isVisible():
            return
        if self._asked is None:
            self._offer(replay)
        if self._asked != (replay, feature, self._split):
            self._asked = replay, feature, self._split
            name = replay.feature_name(feature)
            self.feature.setText(shortened(name, replay.result.features, 120))
            self._show(where.nothing("Working…"))
            self.background.submit(partial(where.places, *self._asked, AT_ONCE))
        self.chart.present_whole(self.places.chart, self._active())

    def _offer(self, replay: Replay) -> None:
        """The target, then the columns by importance, and last those that the model lacks."""
        names, every = replay.problem.table.names, replay.problem.column_names
        target = [name for name in every[:1] if name not in names]
        columns = dict.fromkeys([*target, *(names[j] for j in replay.columns), *every])
        self._splits = [*Split, *columns]
        self.split.offer([*(each.value for each in Split), *map(replay.on_screen, columns)])
        self._split = self._split if self._split in self._splits else Split.REGIONS
        self.split.setCurrentIndex(self._splits.index(self._split))

    def _active(self) -> int | None:
        """The bar whose rows are selected, or whose row is pinned."""
        picture, selection = self._session.picture(), self._session.selection
        if self._split is not Split.WORST:
            found = [selection and each.name == selection.name for each in self.places.subsets]
        elif picture and picture.pinned is not None:
            pinned = picture.cloud.trace.rows[picture.pinned]
            found = [each.members[0] == pinned for each in self.places.subsets]
        else:
            return None
        return found.index(True) if any(found) else None

    def _show(self, places: Places) -> None:
        self.places = places
        self.save.setEnabled(bool(places.subsets))
        self._wake()

    def _answered(self, places: Places) -> None:
        self._show(places)
        if places.rough and self._asked:
            self.background.submit(partial(where.places, *self._asked, None))

    def _failed(self, message: str) -> None:
        self._show(where.nothing(message))

    def _choose(self, index: int) -> None:
        self._split = self._splits[index]

    def _select(self) -> None:
        self._session.selecting = not self._session.selecting

    def _clicked(self, index: int) -> None:
        subset, again = self.places.subsets[index], index == self._active()
        if self._split is not Split.WORST:
            self._session.select(None if again else subset)
        else:
            self._session.pin(None if again else int(subset.members[0]))
        self._wake()

    def _save(self) -> None:
        if self._asked:
            replay, feature, split = self._asked
            name = split.name.lower() if isinstance(split, Split) else "segments"

            def save(path: Path) -> None:
                writing.save_text(csv_text(where.table(replay.result, feature, split)), path)

            ask_to_save(self, name, (".csv",), save)
