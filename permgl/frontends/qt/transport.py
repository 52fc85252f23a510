"""The top of the dock: the scores, the feature buttons and the playback controls."""

import math
from functools import partial
from html import escape

from PyQt6.QtWidgets import QBoxLayout, QFrame, QSizePolicy, QWidget

from permgl.frontends import settings
from permgl.frontends.qt import style
from permgl.frontends.qt.widgets import Choice, Slider, button, column, label, row
from permgl.frontends.session import Session
from permgl.playback import words
from permgl.playback.picture import Picture
from permgl.playback.replay import Replay, Trial
from permgl.report.chart.svg import elide
from permgl.support import theme
from permgl.support.text.numbers import short

FEATURE_BUTTONS = 3
SCRUB_STEPS = 2000


class Scores(QFrame):
    """A demo's baseline, latest score and their difference, over the method in words."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.names = [label(name, "muted") for name in ("Baseline", "This trial", "Drop")]
        self.figures = [label("–", "figure") for _ in self.names]
        for text in (*self.names, *self.figures):  # a long number must not widen the dock
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        cells = row(
            *(column(*pair, spacing=0) for pair in zip(self.names, self.figures, strict=True))
        )
        for index, share in enumerate((4, 3, 2)):
            cells.setStretch(index, share)
        layout = column(cells, label(words.METHOD, "muted", wrap=True), spacing=2)
        layout.setContentsMargins(12, 7, 12, 8)
        self.setLayout(layout)

    def present(self, picture: Picture) -> None:
        replay, frame = picture.cloud.replay, picture.frame
        result, trial = replay.result, frame.trial if frame.landed else None
        if trial is None and frame.done and frame.trial and not picture.previewing:
            rank, repeat = divmod(math.ceil(frame.done) - 1, result.repeats)
            trial = Trial(replay.order[rank], repeat)
        score = math.nan if trial is None else replay.scores[trial]
        self.names[0].setText(f"Baseline {elide(result.metric_label, self.names[0].width() - 60)}")
        self.names[1].setText("This trial" if frame.landed or trial is None else "Last trial")
        values = (result.baseline, score, result.baseline - score)
        for figure, value in zip(self.figures, values, strict=True):
            figure.setText(short(value, max(abs(value), abs(result.baseline))))


class Transport(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._replay: Replay | None = None
        self.features = [
            button("", partial(session.preview, rank)) for rank in range(FEATURE_BUTTONS)
        ]
        for feature in self.features:
            feature.setCheckable(True)
            feature.setProperty("role", "feature")
            feature.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            feature.setEnabled(False)
        self.more = Choice(session.preview)
        self.more.setPlaceholderText("More")
        self.more.setFixedWidth(80)
        self.more.hide()
        self.run = button(
            "Run Permutation Test", session.run_or_pause, "Play or pause (Space)", "main"
        )
        self.back = button("", partial(session.step, False), "Step back a trial (←)")
        self.forward = button("", partial(session.step, True), "Step forward a trial (→)")
        self.end = button("", partial(session.seek, 1), "Skip to the end (End)")
        for name in ("back", "forward", "end"):
            getattr(self, name).setIcon(style.icon(name))
        self._icons = [style.icon(name, theme.BACKGROUND) for name in ("play", "pause")]
        self.run.setIcon(self._icons[0])
        self.scrub = Slider(
            "Position", [i / SCRUB_STEPS for i in range(SCRUB_STEPS + 1)], session.seek
        )
        self.speed = Choice(self._set_speed, [f"{speed:g}×" for speed in settings.SPEEDS])
        self.speed.setToolTip("Speed (− and +)")
        self.speed.setFixedWidth(80)

        previews = row(label("Preview", "muted"), *self.features, self.more)
        for index in range(FEATURE_BUTTONS):
            previews.setStretch(index + 1, 1)
        self._previews = QWidget()
        self._previews.setLayout(previews)
        controls = row(self.run, self.back, self.forward, self.end, stretch=0)
        self._playing = column(controls, row(self.scrub, self.speed, stretch=0), stretch=1)
        self.setLayout(column(self._previews, self._playing))

    def refresh(self, picture: Picture | None, teaching: bool) -> None:
        """Unless it is for `teaching`, all of it shrinks to one row."""
        session, player = self._session, self._session.player
        if self._previews.isHidden() == teaching:
            self._previews.setVisible(teaching)
            ways = QBoxLayout.Direction
            self._playing.setDirection(ways.TopToBottom if teaching else ways.LeftToRight)
            self.run.setProperty("role", "main" if teaching else "replay")
            self.run.setStyleSheet(" " * teaching)  # any change makes Qt read the role again
            colour = theme.BACKGROUND if teaching else theme.TEXT
            self._icons = [style.icon(name, colour) for name in ("play", "pause")]
        running = session.play_when_ready or bool(player and player.playing)
        midway = bool(player and player.time and not player.finished)
        start = "Run Permutation Test" if teaching else "Replay"
        text = "Pause" if running else "Resume" if midway else start
        if self.run.text() != text:
            self.run.setText(text)
            self.run.setIcon(self._icons[running])
        self.speed.setCurrentIndex(settings.SPEEDS.index(session.speed))
        if picture is None or player is None:
            return
        self.scrub.point_at(player.time / player.timeline.duration)
        if not teaching:
            return
        replay, trial = picture.chart.replay, picture.frame.trial
        if replay is not self._replay:
            self._replay = replay
            self._name_features(replay)
        rank = replay.order.index(trial.feature) if trial and picture.previewing else -1
        for index, feature in enumerate(self.features):
            feature.setChecked(index == rank)
        self.more.setCurrentIndex(-1)

    def _name_features(self, replay: Replay) -> None:
        names = [replay.feature_name(feature) for feature in replay.order]
        self.more.offer(names)
        self.more.setVisible(len(names) > FEATURE_BUTTONS)
        room = (self.width() - 56 - 86 * (len(names) > FEATURE_BUTTONS)) // FEATURE_BUTTONS - 16
        for rank, feature in enumerate(self.features):
            feature.setVisible(rank < len(names))
            feature.setEnabled(True)
            if rank < len(names):
                feature.setText(elide(names[rank], room).replace("&", "&&"))
                feature.setAccessibleName(names[rank])
                feature.setToolTip(f"<p>Preview {escape(names[rank])} ({rank + 1})</p>")

    def _set_speed(self, index: int) -> None:
        self._session.speed = settings.SPEEDS[index]
