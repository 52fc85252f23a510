"""A playhead on a timeline. It is told how much time has passed; it reads no clock."""

from bisect import bisect_left, bisect_right
from dataclasses import replace

from permgl.playback.timeline import Frame, Timeline


class Player:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.time = 0.0
        self._until = 0.0

    @property
    def playing(self) -> bool:
        return self.time < self._until

    @property
    def finished(self) -> bool:
        return self.time >= self.timeline.duration

    @property
    def frame(self) -> Frame:
        """Someone who pauses or steps has time to read, so no frame is quick then."""
        frame = self.timeline.at(self.time)
        running = self.playing and self._until == self.timeline.duration
        return frame if running else replace(frame, quick=False)

    def play(self) -> None:
        """Play to the end; from the start if already there."""
        if self.finished:
            self.time = 0.0
        self._until = self.timeline.duration

    def seek(self, time: float) -> None:
        """Jump and pause."""
        self.time = self._until = min(max(time, 0.0), self.timeline.duration)

    def advance(self, seconds: float) -> None:
        self.time = min(self.time + seconds, self._until)

    def step_forward(self) -> None:
        """Play to the next landing. Asked again on the way, jump there and go on to the next."""
        if self.playing and self._until < self.timeline.duration:
            self.time = self._until
        stops = self.timeline.stops
        self._until = stops[min(bisect_right(stops, self.time), len(stops) - 1)]

    def step_back(self) -> None:
        stops = self.timeline.stops
        self.seek(stops[max(bisect_left(stops, self.time) - 1, 0)])
