"""The page of options that make the model run again."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLayout

from permgl.frontends import settings
from permgl.frontends.qt.controls import Toggle, allow, tip_of
from permgl.frontends.qt.widgets import Choice, Page, Slider, button, label, row
from permgl.frontends.session import Session
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.presets import PRESETS
from permgl.sources import Demo
from permgl.support.errors import printable
from permgl.support.text.phrases import listed


class SetupPage(Page):
    """The demo's data, or the columns of a user's table; and how they are shuffled."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._replay: Replay | None = None
        self._columns: list[str] = []
        titles = [preset.title for preset in PRESETS.values()]
        self.preset = Choice(lambda index: session.set_demo(preset=list(PRESETS)[index]), titles)
        self.preset.setToolTip(tip_of(Demo, "preset"))
        self.new_dataset = button(
            "New Dataset", session.new_dataset, "Draw new rows from the same rule (N)"
        )
        self.leave_out = Choice(lambda index: session.leave_out(self._columns[index]))
        self.leave_out.setPlaceholderText("Leave out…")
        self.put_back = Choice(lambda index: session.put_back(session.left_out[index]))
        self.repeats = Slider(
            "Repeats K", settings.REPEATS, lambda k: session.set_options(repeats=k)
        )
        self.rows = Slider("Dataset size", settings.ROWS, lambda n: session.set_demo(rows=n))
        self.rows.setToolTip(tip_of(Demo, "rows", "D"))
        self.noise = Slider("Label noise", settings.NOISE, lambda p: session.set_demo(noise=p))
        self.noise.setToolTip(tip_of(Demo, "noise", "L"))
        self.conditional = Toggle(session, "Conditional", "conditional", "C")
        self.groups = Toggle(session, "Group related", "groups", "G")

        self._values = {slider: label() for slider in (self.rows, self.noise, self.repeats)}
        self._of_a_demo = self.add("Preset", row(self.preset, self.new_dataset, stretch=0))
        self._of_a_table = self.add("Columns", row(self.leave_out, self.put_back))
        self._generated = [self._add_slider(slider) for slider in self._values][:2]
        self.add("Shuffle", row(self.conditional, self.groups))

    def refresh(self) -> None:
        session, demo, repeats = self._session, self._session.demo, self._session.options.repeats
        self.show_row(self._of_a_demo, demo is not None)
        self.show_row(self._of_a_table, demo is None)
        for each in self._generated:
            self.show_row(each, session.generated)
        self._point(self.repeats, repeats, f"{repeats:,}")
        allow(self.repeats, session, ["repeats"], tip_of(Options, "repeats", "K"))
        self.conditional.refresh()
        self.groups.refresh()
        if demo is not None:
            self.preset.setCurrentIndex(list(PRESETS).index(demo.preset))
            self._point(self.rows, demo.rows, f"{demo.rows:,}")
            self._point(self.noise, demo.noise, f"{demo.noise:.0%}")
        else:
            self._refresh_columns()

    def _refresh_columns(self) -> None:
        session, left_out = self._session, self._session.left_out
        if session.run is not None and (replay := session.run.cloud.replay) is not self._replay:
            self._replay = replay
            self._columns = [replay.problem.table.names[column] for column in replay.columns]
            self.leave_out.offer([printable(name) for name in self._columns])
        allow(self.leave_out, session, ["ignore"], "Fit the default model again without a column")
        allow(self.put_back, session, ["ignore"], f"Left out: {listed(left_out)}")
        self.put_back.offer([printable(name) for name in left_out])
        self.put_back.setPlaceholderText(f"Put back ({len(left_out):,})…")
        self.put_back.setVisible(bool(left_out))
        self.leave_out.setCurrentIndex(-1)
        self.put_back.setCurrentIndex(-1)

    def _add_slider(self, slider: Slider) -> QLayout:
        value = self._values[slider]
        value.setFixedWidth(76)
        value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return self.add(slider.accessibleName(), row(slider, value, stretch=0))

    def _point(self, slider: Slider, value: float, text: str) -> None:
        slider.point_at(value)
        self._values[slider].setText(text)
