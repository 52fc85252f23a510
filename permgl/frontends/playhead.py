"""Tracks what a window's animation is showing: a moment in the animation of all shuffles, a preview
of one shuffle, or the unshuffled rows.
"""

from math import inf

from permgl.playback import timeline
from permgl.playback.replay import Replay, Trial
from permgl.playback.timeline import Frame, Player


class Playhead:
    """A window's position in the animation that plays every shuffle of every feature in turn.

    A preview of one shuffle, or the unshuffled rows, may be shown instead for a while.
    """

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._test = Player(
            timeline.whole_test(replay.order, replay.result.repeats, replay.ranking[0])
        )
        self._preview: Player | None = None
        self._on_real_rows = False

    @property
    def frame(self) -> Frame:
        """The state of the animation to draw now: which shuffle is on screen, and how far its
        points and the bars have got.
        """
        if self._on_real_rows:
            return Frame(done=self._test.frame.done)
        return self._player.frame

    @property
    def playing(self) -> bool:
        """Whether the shuffle animation, or a preview of one shuffle, is playing rather than
        paused.
        """
        return self._player.playing

    @property
    def running(self) -> bool:
        """Whether the animation of all shuffles is playing. A preview does not count."""
        return self._test.playing

    @property
    def finished(self) -> bool:
        """Whether the animation of all shuffles is at its end."""
        return self._test.finished

    @property
    def position(self) -> float:
        """How much of the animation of all shuffles has been played, from 0 to 1."""
        return self._test.time / self._test.timeline.duration

    @property
    def previewed(self) -> Trial | None:
        """The (feature, repeat) of the single shuffle that the user is previewing, or None if there
        is no preview.
        """
        return None if self._preview is None else self._preview.timeline.at(inf).trial

    def advance(self, seconds: float) -> None:
        """Move the animation on by `seconds`, if it is playing."""
        self._player.advance(seconds)

    def play(self) -> None:
        """Play the animation of all shuffles, from the beginning if it has ended."""
        self._uncover()
        self._test.play()

    def pause(self) -> None:
        """Pause the animation of all shuffles where it is."""
        self._test.seek(self._test.time)

    def step(self, forward: bool) -> None:
        """End any preview, and play on to the next shuffle if `forward`, or else jump back to the
        previous one.
        """
        self._uncover()
        if forward:
            self._test.step_forward()
        else:
            self._test.step_back()

    def seek(self, position: float) -> None:
        """Jump to a position in the animation of all shuffles, from 0 to 1, and pause."""
        self._uncover()
        self._test.seek(position * self._test.timeline.duration)

    def preview(self, feature: int) -> None:
        """Pause the main animation, and play a single shuffle of the feature with index `feature`:
        its first repeat, or the next one if that feature is being previewed already.
        """
        last = self.previewed
        repeat = 0
        if last is not None and last.feature == feature:
            repeat = (last.repeat + 1) % self._replay.result.repeats
        self._start_preview(Trial(feature, repeat)).play()

    def show_real_rows(self) -> None:
        """Jump to the end of the animation, where the bar chart is complete, and show the rows
        unshuffled.
        """
        self.seek(1)
        self._on_real_rows = True

    def follow(self, other: "Playhead") -> None:
        """Take over the state of `other`, the playhead of an earlier result: the same moment of the
        same shuffle, playing or paused, and any preview.

        Both results must have the same features and repeats, though they may play the features in
        different orders.
        """
        old = other._test
        time = old.time
        trial = old.frame.trial
        if trial is not None and not old.frame.concluded:
            time = self._landing(trial) - (other._landing(trial) - old.time)
        self._test.seek(self._test.timeline.duration if old.finished else time)
        if old.playing:
            self._test.play()
        self._on_real_rows = other._on_real_rows
        if other._preview is not None and other.previewed is not None:
            preview = self._start_preview(other.previewed)
            preview.seek(other._preview.time)
            if other._preview.playing:
                preview.play()

    @property
    def _player(self) -> Player:
        return self._preview or self._test

    def _uncover(self) -> None:
        self._preview = None
        self._on_real_rows = False

    def _start_preview(self, trial: Trial) -> Player:
        self.pause()
        self._on_real_rows = False
        self._preview = Player(timeline.preview(trial, self._test.frame.done))
        return self._preview

    def _landing(self, trial: Trial) -> float:
        """Return the time, in seconds into the animation of all shuffles, at which the points of
        `trial` (one shuffle of one feature) start to slide back to their real positions.
        """
        rank = self._replay.order.index(trial.feature)
        return self._test.timeline.stops[1 + rank * self._replay.result.repeats + trial.repeat]
