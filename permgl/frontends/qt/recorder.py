"""Records a video from the window, in the background."""

from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QMainWindow, QProgressBar, QSpinBox, QStatusBar, QWidget

from permgl.clip import SECONDS
from permgl.frontends.jobs import Jobs
from permgl.frontends.qt.dialogs import Background, Form, ask_to_save, complain
from permgl.frontends.qt.widgets import Choice, button, label, row
from permgl.frontends.recording.record import Clip, film
from permgl.playback import timeline
from permgl.playback.picture import Picture
from permgl.playback.points import View
from permgl.playback.replay import Replay
from permgl.support.errors import printable

SIZES = ((854, 480), (1280, 720), (1920, 1080), (3840, 2160))


class Recorder(QWidget):
    """Runs a recording, and shows its progress and a Cancel button in the status bar."""

    def __init__(self, window: QMainWindow) -> None:
        super().__init__()
        self._status = QStatusBar()
        window.setStatusBar(self._status)
        self._background = Background(self, self._saved, self._failed, self._going)
        self.text = label()
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.cancel = button("Cancel", self._dismiss)
        layout = row(self.text, self.bar, QWidget(), self.cancel, stretch=2, spacing=12)
        layout.setContentsMargins(14, 2, 8, 2)
        self.setLayout(layout)
        self._status.setSizeGripEnabled(False)
        self._status.addWidget(self, 1)
        self._status.hide()

    @property
    def busy(self) -> bool:
        """Whether a recording is under way."""
        return self._background.jobs.busy

    def start(self, replay: Replay, clip: Clip, path: Path) -> None:
        """Start recording the animation of the result `replay` to `path` in the background, with
        the settings `clip`, and show its progress in the status bar.
        """
        self._background.submit(partial(film, path, lambda _: replay, clip))
        self._say(f"Recording {printable(path.name)}", "Cancel")
        self.bar.setValue(0)

    def stop(self) -> None:
        """Cancel any recording, and wait up to 10 seconds for its unfinished file to be deleted."""
        self._dismiss()
        self._background.jobs.wait(10)

    def _dismiss(self) -> None:
        self._background.jobs.cancel()
        self._status.hide()

    def _say(self, text: str, verb: str) -> None:
        self.text.setText(text)
        self.cancel.setText(verb)
        self.bar.setVisible(self.busy)
        self._status.show()

    def _going(self, jobs: Jobs) -> None:
        self.bar.setValue(round(100 * jobs.progress.done))

    def _saved(self, path: Path) -> None:
        self._say(f"Saved {printable(path.name)}", "OK")

    def _failed(self, message: str) -> None:
        self._status.hide()
        complain(self, message)


class RecordDialog(Form):
    """Asks for a video's length, frame size and file, then has `recorder` record it with the
    plotted columns and colours of `picture` and the zoom in `views`.
    """

    def __init__(
        self, parent: QWidget, recorder: Recorder, picture: Picture, views: tuple[View, ...]
    ) -> None:
        super().__init__(parent, "Record a video")
        self.seconds = QSpinBox()
        self.seconds.setRange(*SECONDS)
        replay = picture.chart.replay
        usual = timeline.clip(replay.order, replay.result.repeats, replay.ranking[0], None).duration
        self.seconds.setValue(round(usual))
        self.seconds.setSuffix(" seconds")
        self.frame_size = Choice(lambda _: None, [f"{w} × {h}" for w, h in SIZES])
        self.frame_size.setCurrentIndex(1)
        self.form.addRow(label("Films the whole test with the present axes and camera.", "muted"))
        self.field("Length", self.seconds)
        self.field("Size", self.frame_size)
        self.finish("Record…")

        def ask() -> None:
            size = SIZES[self.frame_size.currentIndex()]
            seconds = None if self.seconds.value() == round(usual) else self.seconds.value()
            own = picture.own_views(views)
            clip = Clip(seconds, size=size, axes=picture.axes, views=own, look=picture.look)
            ask_to_save(parent, "permgl", (".mp4", ".gif"), partial(recorder.start, replay, clip))

        self.accepted.connect(ask)
