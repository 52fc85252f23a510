"""Lays out the animation of all shuffles in time, and plays it.

A timeline is a list of timed phases ("beats"). Each eases the points and the bar chart from where
the last one left them, so the frame at any time can be worked out without playing up to it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from permgl.playback.replay import Trial


class Pace(NamedTuple):
    """The seconds that each phase of one shuffle's animation takes at normal speed."""

    wait: float  # before anything moves, to find the followed rows
    out: float  # sliding to the shuffled places
    grow: float  # the bar growing
    hold: float  # looking at the result
    back: float  # sliding home


# The very first shuffle leaves time to read its two captions, at about four words a second. Those
# of later features repeat them with another name and other numbers.
FIRST = Pace(1.2, 2.6, 0.3, 3.0, 0.5)
SLOW = Pace(0.6, 2.0, 0.3, 1.8, 0.4)
QUICK = Pace(0.0, 0.6, 0.15, 0.5, 0.3)
SPEED_UP = 0.85  # each repeat takes this share of the last one's time
QUICKEST = 0.5  # but no less than this share of the first one's
READING = 3.0  # a feature's repeats share one caption, and together last at least this long
FILL = 0.6  # seconds in which a bar takes in the trials that a clip skips

# Of a clip, in seconds.
OPENING = 5.0
ENDING = 3.4
LONGEST_DEFAULT = 30.0
SECONDS_PER_FEATURE = 10 / 3  # so a clip of 10 seconds has time for three
LEADING = 3  # features that a clip hurries to show
FASTEST = 1.2  # for further trials it hurries no more than this


@dataclass(frozen=True)
class Frame:
    """The animation's state at one instant: which shuffle, and how far points and bars have got."""

    trial: Trial | None = None  # the one that the points show
    blend: float = 0.0  # 0 at the original positions, 1 at the shuffled ones
    done: float = 0.0  # trials on the chart, in playing order; a fraction while a bar grows
    upcoming: Trial | None = field(default=None, compare=False)  # worth preparing now
    concluded: bool = False  # the closing picture, once every trial is on the chart
    followed: bool = False  # a slow shuffle, in which a few rows have trails
    quick: bool = False  # a repeat that passes too quickly for captions of its own
    returning: bool = False  # on the way back to the original positions

    @property
    def landed(self) -> bool:
        """Whether the points rest at their shuffled positions."""
        return self.blend == 1

    @property
    def sliding(self) -> bool:
        """Whether the points are in motion between their original and their shuffled positions."""
        return 0 < self.blend < 1

    @property
    def scored(self) -> bool:
        """Whether a shuffle's result is on show, which lasts from when the points reach their
        shuffled positions until they are back.

        The colours, their counts and the score all change at these two moments, so they agree.
        """
        return self.landed or self.returning

    @property
    def scored_trial(self) -> Trial | None:
        """The shuffle whose result is on show, or None while the unshuffled result is."""
        return self.trial if self.scored else None


class _Beat(NamedTuple):
    """One phase of the animation: its duration, and how far the points have moved (`blend`) and how
    many shuffles are charted (`done`) at its end.
    """

    seconds: float
    frame: Frame  # all that stays the same meanwhile
    blend: float
    done: float


class Timeline:
    """An animation as a sequence of timed phases (`beats`), which gives its state at any time.
    `stretch` multiplies the duration of every phase, so 2 plays at half speed.
    """

    def __init__(self, beats: Sequence[_Beat], stretch: float = 1) -> None:
        self._beats = beats
        self._ends = list(accumulate(beat.seconds * stretch for beat in beats))
        self.duration = self._ends[-1]
        # Stepping stops at both ends, and wherever a landed trial is about to return.
        self.stops = [0.0]
        for end, (beat, later) in zip(self._ends, pairwise(beats), strict=False):
            if later.blend < beat.blend:
                self.stops.append(end)
        self.stops.append(self.duration)

    def at(self, time: float) -> Frame:
        """Return the animation's state `time` seconds after its start, with the motion eased in and
        out.
        """
        index = min(bisect_left(self._ends, time), len(self._beats) - 1)
        beat = self._beats[index]
        last = self._beats[max(index - 1, 0)]
        start = self._ends[index - 1] if index else 0.0
        length = self._ends[index] - start
        share = min(1.0, max(0.0, (time - start) / length)) if length else 1.0
        eased = share * share * (3 - 2 * share)
        later = (other.frame.trial for other in self._beats[index : index + 8])
        return replace(
            beat.frame,
            blend=last.blend + (beat.blend - last.blend) * eased,
            done=last.done + (beat.done - last.done) * eased,
            upcoming=next((trial for trial in later if trial != beat.frame.trial), None),
            returning=beat.blend < last.blend,
        )


def whole_test(order: Sequence[int], repeats: int, top: int) -> Timeline:
    """Return the timeline that animates a whole permutation test: each feature in `order` (a list
    of indices) is shuffled `repeats` times in turn. It ends on the first shuffle of `top`, the most
    important feature.
    """
    closing = _conclusion(QUICK.out, top, len(order) * repeats)
    return Timeline([_Beat(0, Frame(), 0, 0), *_trials(order, repeats, repeats), closing])


def preview(trial: Trial, done: float) -> Timeline:
    """Return the animation of the one shuffle `trial`, ending at the shuffled positions. Meanwhile
    the bar chart stays as it is after `done` shuffles.
    """
    frame = Frame(trial, followed=trial.repeat == 0)
    pace = SLOW if frame.followed else QUICK
    return Timeline([_Beat(pace.wait, frame, 0, done), _Beat(pace.out, frame, 1, done)])


def clip(order: Sequence[int], repeats: int, top: int, seconds: float | None) -> Timeline:
    """Return the timeline of a video of a permutation test that lasts `seconds`, or a suitable time
    if that is None.

    The test shuffles each feature in `order` (a list of indices) `repeats` times. Only the first
    features and repeats are animated, as many as fit, and the rest just appear on the bar chart.
    The video ends on a shuffle of `top`, the most important feature.
    """
    length = seconds or LONGEST_DEFAULT
    opening = _Beat(min(OPENING, length / 3), Frame(), 0, 0)
    closing = [_conclusion(time, top, len(order) * repeats) for time in (QUICK.out, ENDING)]

    def beats(features: int, played: int) -> list[_Beat]:
        return [opening, *_trials(order[:features], repeats, played), *closing]

    def duration(features: int, played: int) -> float:
        return sum(beat.seconds for beat in beats(features, played))

    def most_that_fit(most: int, duration_of: Callable[[int], float]) -> int:
        return max(1, bisect_right(range(1, most + 1), length * FASTEST, key=duration_of))

    bound = round(2 * length)  # more trials than could ever fit
    features = most_that_fit(min(len(order), bound), lambda count: duration(count, 1))
    features = max(features, min(len(order), LEADING, int(length / SECONDS_PER_FEATURE + 1e-9)))
    played = most_that_fit(min(repeats, bound // features), lambda count: duration(features, count))
    natural = duration(features, played)
    return Timeline(beats(features, played), (seconds or min(length, natural)) / natural)


def _trials(order: Sequence[int], repeats: int, played: int) -> list[_Beat]:
    """Return the animation's phases for the features in `order` (a list of indices), each of which
    was shuffled `repeats` times.

    Only a feature's first `played` shuffles are animated. During the last of those, its bar in the
    chart also takes in the remaining ones.
    """
    shares = [max(QUICKEST, SPEED_UP**index) for index in range(played - 1)]
    slower = max(1.0, READING / (sum(QUICK) * (sum(shares) or 1)))
    later = [Pace(*(seconds * share * slower for seconds in QUICK)) for share in shares]
    beats = []
    for rank, feature in enumerate(order):
        for repeat, pace in enumerate([SLOW if rank else FIRST, *later]):
            frame = Frame(Trial(feature, repeat), followed=repeat == 0, quick=repeat > 0)
            before = rank * repeats + repeat
            after = before + 1
            grow = pace.grow
            if repeat == played - 1 and played < repeats:
                after = (rank + 1) * repeats
                grow += FILL
            beats += [
                _Beat(pace.wait, frame, 0, before),
                _Beat(pace.out, frame, 1, before),
                _Beat(grow, frame, 1, after),
                _Beat(pace.hold, frame, 1, after),
                _Beat(pace.back, frame, 0, after),
            ]
    return beats


def _conclusion(seconds: float, top: int, total: int) -> _Beat:
    return _Beat(seconds, Frame(Trial(top, 0), concluded=True), 1, total)


class Player:
    """Plays, pauses and steps through an animation's timeline. It is told how much time has passed,
    and reads no clock.
    """

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.time = 0.0
        self._until = 0.0  # the time at which it pauses

    @property
    def playing(self) -> bool:
        """Whether the animation moves on as time passes, rather than being paused or finished."""
        return self.time < self._until

    @property
    def finished(self) -> bool:
        """Whether the animation is at the end of its timeline."""
        return self.time >= self.timeline.duration

    @property
    def frame(self) -> Frame:
        """The animation's state at the present time. While the player is paused or stepping, the
        frame is never marked as `quick` (too brief to read), so that every shuffle gets its own
        captions.
        """
        frame = self.timeline.at(self.time)
        if self.playing and self._until == self.timeline.duration:
            return frame
        return replace(frame, quick=False)

    def play(self) -> None:
        """Play to the end, starting again from the beginning if already there."""
        if self.finished:
            self.time = 0.0
        self._until = self.timeline.duration

    def seek(self, time: float) -> None:
        """Jump to `time` seconds, clipped to the animation's length, and pause."""
        self.time = min(max(time, 0.0), self.timeline.duration)
        self._until = self.time

    def advance(self, seconds: float) -> None:
        """Move the animation on by `seconds` if it is playing, but not past where it should
        pause.
        """
        self.time = min(self.time + seconds, self._until)

    def step_forward(self) -> None:
        """Play until the next shuffle's result is on show. If already stepping, skip to that result
        and play on to the one after.
        """
        if self.playing and self._until < self.timeline.duration:
            self.time = self._until
        stops = self.timeline.stops
        self._until = stops[min(bisect_right(stops, self.time), len(stops) - 1)]

    def step_back(self) -> None:
        """Jump back to the previous shuffle's result, and pause."""
        stops = self.timeline.stops
        self.seek(stops[max(bisect_left(stops, self.time) - 1, 0)])
