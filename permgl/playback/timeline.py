"""The whole test as a function of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from permgl.playback.replay import Trial


class Pace(NamedTuple):
    """The seconds that each part of a trial takes at normal speed."""

    wait: float  # before anything moves, to find the followed rows
    out: float  # sliding to the shuffled places
    grow: float  # the bar growing
    hold: float  # looking at the result
    back: float


# The very first shuffle leaves time to read its two captions, at about four words a second. Those
# of later features repeat them with another name and other numbers.
FIRST = Pace(1.2, 2.6, 0.3, 3.0, 0.5)
SLOW = Pace(0.6, 2.0, 0.3, 1.8, 0.4)
QUICK = Pace(0.0, 0.6, 0.15, 0.5, 0.3)
SPEED_UP, QUICKEST = 0.85, 0.5  # each repeat takes this share of the last one's time, down to half
READING = 3.0  # a feature's repeats share one caption, and together last at least this long
FILL, OPENING, ENDING = 0.6, 5.0, 3.4
LONGEST_DEFAULT = 30.0  # seconds of a clip
FASTEST = 1.2  # a clip hurries no more than this; it plays fewer trials instead
RECOLOUR = 0.85  # the blend at which the points start to take the trial's colours


@dataclass(frozen=True)
class Frame:
    """One moment of the test."""

    trial: Trial | None = None  # the one that the points show
    blend: float = 0.0  # 0 at the original positions, 1 at the shuffled ones
    done: float = 0.0  # trials on the chart, in playing order; a fraction while a bar grows
    upcoming: Trial | None = field(default=None, compare=False)  # worth preparing now
    concluded: bool = False  # the closing picture, once every trial is on the chart
    followed: bool = False  # a slow shuffle, in which a few rows have trails
    quick: bool = False  # a repeat that passes too quickly for captions of its own
    returning: bool = False  # on the way back to the original positions

    @property
    def tint(self) -> float:
        """How far the colours have gone from the baseline's outcomes to the trial's."""
        return 1.0 if self.landed else max(0.0, (self.blend - RECOLOUR) / (1 - RECOLOUR))

    @property
    def landed(self) -> bool:
        """Whether the points rest at their shuffled positions."""
        return self.blend == 1

    @property
    def sliding(self) -> bool:
        """Whether the points are between their two positions."""
        return 0 < self.blend < 1

    @property
    def scored(self) -> bool:
        """Whether the caption tells the trial's result, which stays up while the points return."""
        return self.landed or self.returning or self.concluded


class _Beat(NamedTuple):
    """A stretch of time that ends at this blend and count, and starts where the last one ended."""

    seconds: float
    frame: Frame  # all that stays the same meanwhile
    blend: float
    done: float


class Timeline:
    """Beats, one after another."""

    def __init__(self, beats: Sequence[_Beat], stretch: float = 1) -> None:
        self._beats = beats
        self._ends = list(accumulate(beat.seconds * stretch for beat in beats))
        self.duration = self._ends[-1]
        # Where stepping stops: at both ends, and wherever a landed trial is about to return.
        pairs = zip(self._ends, pairwise(beats), strict=False)
        landings = [end for end, (beat, later) in pairs if later.blend < beat.blend]
        self.stops = [0.0, *landings, self.duration]

    def at(self, time: float) -> Frame:
        """The frame after `time` seconds."""
        index = min(bisect_left(self._ends, time), len(self._beats) - 1)
        beat, last = self._beats[index], self._beats[max(index - 1, 0)]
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
    """Every trial in turn, ending on a landed trial of the feature `top`."""
    closing = _conclusion(QUICK.out, top, len(order) * repeats)
    return Timeline([_Beat(0, Frame(), 0, 0), *_trials(order, repeats, repeats), closing])


def preview(trial: Trial, done: float) -> Timeline:
    """One shuffle that leaves the chart as it is."""
    frame = Frame(trial, followed=trial.repeat == 0)
    pace = SLOW if frame.followed else QUICK
    return Timeline([_Beat(pace.wait, frame, 0, done), _Beat(pace.out, frame, 1, done)])


def clip(order: Sequence[int], repeats: int, top: int, seconds: float | None) -> Timeline:
    """The test in `seconds`: the leading trials play and the rest fill in. It ends on `top`."""
    length = seconds or LONGEST_DEFAULT
    opening = _Beat(min(OPENING, length / 6), Frame(), 0, 0)
    closing = [_conclusion(time, top, len(order) * repeats) for time in (QUICK.out, ENDING)]

    def beats(features: int, played: int) -> list[_Beat]:
        return [opening, *_trials(order[:features], repeats, played), *closing]

    def duration(features: int, played: int) -> float:
        return sum(beat.seconds for beat in beats(features, played))

    def fitting(most: int, taking: Callable[[int], float]) -> int:
        return max(1, bisect_right(range(1, most + 1), length * FASTEST, key=taking))

    bound = round(2 * length)  # more trials than could ever fit
    features = fitting(min(len(order), bound), lambda count: duration(count, 1))
    played = fitting(min(repeats, bound // features), lambda count: duration(features, count))
    natural = duration(features, played)
    return Timeline(beats(features, played), (seconds or min(length, natural)) / natural)


def _trials(order: Sequence[int], repeats: int, played: int) -> list[_Beat]:
    """The first `played` trials of each feature. Its others fill in during the last of those."""
    shares = [max(QUICKEST, SPEED_UP**index) for index in range(played - 1)]
    slower = max(1.0, READING / (sum(QUICK) * (sum(shares) or 1)))
    later = [Pace(*(seconds * share * slower for seconds in QUICK)) for share in shares]
    beats = []
    for rank, feature in enumerate(order):
        for repeat, pace in enumerate([SLOW if rank else FIRST, *later]):
            frame = Frame(Trial(feature, repeat), followed=repeat == 0, quick=repeat > 0)
            skipped = repeats - played if repeat == played - 1 else 0
            before = rank * repeats + repeat
            after = before + 1 + skipped
            beats += [
                _Beat(pace.wait, frame, 0, before),
                _Beat(pace.out, frame, 1, before),
                _Beat(pace.grow + FILL * bool(skipped), frame, 1, after),
                _Beat(pace.hold, frame, 1, after),
                _Beat(pace.back, frame, 0, after),
            ]
    return beats


def _conclusion(seconds: float, top: int, total: int) -> _Beat:
    return _Beat(seconds, Frame(Trial(top, 0), concluded=True), 1, total)
