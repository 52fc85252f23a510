"""The whole test as a function of time."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from permgl.playback.study import Trial

# Seconds at normal speed: sliding out, the bar growing, looking at the result, sliding back.
OUT, GROW, HOLD, BACK = 0.6, 0.15, 0.5, 0.3
TRIAL = OUT + GROW + HOLD + BACK
FILL, OPENING, ENDING = 0.5, 1.2, 2.5
FASTEST = 1.5  # a clip hurries no more than this; it plays fewer trials instead
RECOLOUR = 0.85  # the blend at which the points start to take the trial's colours


@dataclass(frozen=True)
class Frame:
    """One moment of the test."""

    trial: Trial | None = None  # the one that the points show
    blend: float = 0.0  # 0 at the original positions, 1 at the shuffled ones
    done: float = 0.0  # trials on the chart, in playing order; a fraction while a bar grows
    upcoming: Trial | None = field(default=None, compare=False)  # worth preparing now
    concluded: bool = False  # the closing picture, once every trial is on the chart

    @property
    def tint(self) -> float:
        """How far the colours have gone from the baseline's outcomes to the trial's."""
        return 1.0 if self.landed else max(0.0, (self.blend - RECOLOUR) / (1 - RECOLOUR))

    @property
    def landed(self) -> bool:
        return self.blend == 1

    @property
    def sliding(self) -> bool:
        return 0 < self.blend < 1


@dataclass(frozen=True)
class _Beat:
    """A stretch of time that ends at this blend and count, and starts where the last one ended."""

    seconds: float
    trial: Trial | None
    blend: float
    done: float
    concluded: bool = False


class Timeline:
    """Beats, one after another."""

    def __init__(self, beats: Sequence[_Beat], stretch: float = 1) -> None:
        self._beats = beats
        self._ends = list(accumulate(beat.seconds * stretch for beat in beats))
        self.duration = self._ends[-1]
        pairs = zip(beats, beats[1:], self._ends[1:], strict=False)
        # Where stepping stops: at both ends, and wherever a trial has just joined the chart.
        landings = [end for last, beat, end in pairs if beat.done > last.done]
        self.stops = [0.0, *landings, self.duration]

    def at(self, time: float) -> Frame:
        index = min(bisect_right(self._ends, max(time, 0.0)), len(self._beats) - 1)
        beat, last = self._beats[index], self._beats[max(index - 1, 0)]
        start = self._ends[index - 1] if index else 0.0
        length = self._ends[index] - start
        share = min(1.0, max(0.0, (time - start) / length)) if length else 1.0
        eased = share * share * (3 - 2 * share)
        blend = last.blend + (beat.blend - last.blend) * eased
        later = (other.trial for other in self._beats[index : index + 7])
        trial = beat.trial if blend else None
        return Frame(
            trial,
            blend,
            last.done + (beat.done - last.done) * eased,
            next((other for other in later if other not in (trial, None)), None),
            beat.concluded,
        )


def _played(trial: Trial, done: float) -> list[_Beat]:
    return [
        _Beat(OUT, trial, 1, done),
        _Beat(GROW, trial, 1, done + 1),
        _Beat(HOLD, trial, 1, done + 1),
        _Beat(BACK, trial, 0, done + 1),
    ]


def _conclusion(top: int, total: int, seconds: float) -> _Beat:
    return _Beat(seconds, Trial(top, 0), 1, total, concluded=True)


def whole_test(order: Sequence[int], repeats: int, top: int) -> Timeline:
    """Every trial in turn, ending on a landed trial of the feature `top`."""
    trials = [Trial(feature, repeat) for feature in order for repeat in range(repeats)]
    beats = [beat for done, trial in enumerate(trials) for beat in _played(trial, done)]
    return Timeline([_Beat(0, None, 0, 0), *beats, _conclusion(top, len(trials), OUT)])


def preview(trial: Trial, done: float) -> Timeline:
    """One shuffle that leaves the chart as it is."""
    return Timeline([_Beat(0, None, 0, done), _Beat(OUT * 1.5, trial, 1, done)])


def clip(order: Sequence[int], repeats: int, top: int, seconds: float | None) -> Timeline:
    """The test in `seconds`: the leading trials play and the rest fill in. It ends on `top`."""
    if seconds is None:
        seconds = min(20.0, OPENING + TRIAL * len(order) * repeats + OUT + ENDING)
    room = seconds * FASTEST - OPENING - OUT - ENDING - FILL
    features = max(1, min(len(order), int(room / (TRIAL + FILL * (repeats > 1)))))
    each = max(1, min(repeats, math.floor((room / features - FILL) / TRIAL)))
    total = len(order) * repeats
    beats = [_Beat(OPENING, None, 0, 0)]
    for rank, feature in enumerate(order[:features]):
        for repeat in range(each):
            beats += _played(Trial(feature, repeat), rank * repeats + repeat)
        if each < repeats:
            back, done = beats.pop(), (rank + 1) * repeats
            beats += [_Beat(FILL, back.trial, 1, done), _Beat(BACK, back.trial, 0, done)]
    if features < len(order):
        beats.append(_Beat(FILL, None, 0, total))
    beats += [_conclusion(top, total, OUT), _conclusion(top, total, ENDING)]
    return Timeline(beats, seconds / sum(beat.seconds for beat in beats))
