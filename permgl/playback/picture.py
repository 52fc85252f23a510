"""`Picture`: all that one drawing of the scene depends on, apart from the cameras and the size."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from permgl.analysis.surfaces import Surface
from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.mean_prediction import Shading
from permgl.playback.picking import Rectangle
from permgl.playback.points import ALL, HOME, Points, Selector, View
from permgl.playback.replay import Dummies, Output, Variable
from permgl.playback.row_predictions import UNCHANGED
from permgl.playback.timeline import Frame
from permgl.support import theme


@dataclass(frozen=True)
class Look:
    """What the scatter plots, and what its colours tell: by default two columns in teal and red."""

    prediction: bool = False  # plots the shuffled feature against the model's prediction
    change: bool = False  # colours each row by the signed change in its prediction
    output: int | None = None  # of many classes or outputs; None is the one that moves most
    detailed: bool = False  # tells the true classes apart, and the rows that a shuffle fixed

    @property
    def reads_predictions(self) -> bool:
        """Whether these settings position or colour the points by the model's
        stored predictions.
        """
        return self.prediction or self.change


@dataclass(frozen=True)
class Picture:
    """Everything that one frame shows: the rows, the chart, the animation's state and settings."""

    cloud: Cloud
    chart: GrowingChart
    axes: tuple[int, int, int]  # the columns across, up and, unless a trial needs it, on the rail
    frame: Frame = field(default_factory=Frame)
    previewing: bool = False
    camera_moving: bool = False
    limit: int | None = None  # the most rows in view that a moving frame counts
    hovered: tuple[int, bool] | None = None  # a shown row, and whether on the rail
    pinned: int | None = None
    selection: Rectangle | None = None
    look: Look = field(default_factory=Look)
    surface: Surface | None = None  # is drawn while the scatter has its two columns
    hint: bool = False  # whether to say that the plot can be dragged and zoomed

    @property
    def shown(self) -> Cloud:
        """The rows that are drawn. Predictions may have been kept for only the first of them."""
        return self.cloud if self.output is None else self.cloud.predicted

    @cached_property
    def output(self) -> int | None:
        """The index of the model output that positions or colours the points, or None if
        none does.
        """
        if not (self.look.reads_predictions and self.cloud.predictions.count):
            return None
        if self.look.output is None and self._selected_axes:
            return self._selected_axes[1].index
        trial = self.frame.trial
        return self._output_for(trial.feature if trial else None)

    @property
    def change(self) -> int | None:
        """The index of the model output whose change colours the points, or None if they are
        coloured by being right or wrong.
        """
        return self.output if self.look.change else None

    @property
    def by_class(self) -> bool:
        """Whether each true class has shades and a shape of its own."""
        return self.look.detailed and self.change is None

    @cached_property
    def columns(self) -> tuple[Variable, Variable]:
        """The scatter's x and y: two columns, or the shuffled feature and a model output."""
        if self.output is None or not self.look.prediction:
            return self.axes[:2]
        across: Variable = self.axes[0]
        if self.frame.trial:
            across = self.cloud.replay.across[self.frame.trial.feature]
        elif self._selected_axes:
            across = self._selected_axes[0]
        return across, Output(self.output)

    @cached_property
    def rail(self) -> int:
        """The column on the histogram below the scatter: the user's choice or, while a column that
        is on no axis is being shuffled, that one.
        """
        trial = self.frame.trial
        if trial is None or isinstance(self.columns[0], Dummies):
            return self.axes[2]
        shuffled = self.cloud.trace.columns[trial.feature]
        hidden = [column for column in shuffled if column not in self.columns]
        if hidden and self.axes[2] not in hidden:
            return hidden[0]
        return self.axes[2]

    @cached_property
    def shading(self) -> Shading | None:
        """The background image of mean predictions, or None if the plotted columns have none."""
        if self.surface is None or not self.cloud.predictions.count:
            return None
        return self.cloud.shading(self.surface, self.columns, self._output_for(None))

    @property
    def outcome_colours(self) -> tuple[str, ...]:
        """The colours of the right, the broken, the fixed and the still wrong rows, as of now."""
        return self._colours_with(theme.TEAL, theme.RED)

    @cached_property
    def palette(self) -> tuple[str, ...]:
        """The colours of this picture's points, indexed by each point's `state` code."""
        if self.change is not None:
            return theme.CHANGES if self.frame.scored else (theme.CHANGES[UNCHANGED],)
        if not (self.by_class and len(self.cloud.classes) > 1):
            return self.outcome_colours
        palette: tuple[str, ...] = ()
        for teal, red in theme.CLASS_SHADES:
            palette += self._colours_with(teal, red)
        return palette

    @property
    def points_key(self) -> tuple:
        """A cache key for the plotted points: their columns, the shuffle and the way
        of colouring.
        """
        return self.columns, self.rail, self.frame.trial, self.change, self.by_class

    def points(self, columns: tuple[Variable, Variable], rows: Selector = ALL) -> Points:
        """Return some rows' x and y before and after the present shuffle, and their
        colour codes.
        """
        return self.shown.points(columns, self.frame.trial, rows, self.change, self.by_class)

    def colour_of(self, row: int) -> str:
        """Return the colour that one of the cloud's rows has now."""
        rows = np.array([row])
        if self.change is None or row >= self.shown.size:
            return self.outcome_colours[self.cloud.outcomes(self.frame.trial, rows)[0]]
        return theme.CHANGES[
            self.cloud.predictions.steps(self.change, self.frame.scored_trial, rows)[0]
        ]

    def own_views(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """Return the visible ranges of the scatter and of the histogram below it.

        Each is taken from `views`, but is zoomed out while it shows a column the user did not
        choose.
        """
        scatter = views[0] if self.columns[0] == self.axes[0] else HOME
        rail = views[1] if self.rail == self.axes[2] else HOME
        return scatter, rail

    def _colours_with(self, teal: str, red: str) -> tuple[str, ...]:
        """Return the colours of right, broken, fixed and still wrong rows.

        Until a shuffle's result is on show, rows keep the colours that they had before it.
        """
        if not self.frame.scored:
            return teal, teal, theme.GREY, theme.GREY
        fixed = theme.VIOLET if self.look.detailed else teal
        return teal, red, fixed, theme.GREY

    def _output_for(self, feature: int | None) -> int:
        """Return the index of the model output to show: the user's choice, or else the one that
        shuffling `feature` changes most.

        With no feature, that is the one plotted across.
        """
        replay = self.cloud.replay
        if self.look.output is not None:
            return self.look.output % self.cloud.predictions.count
        if feature is None:
            feature = replay.feature_of(self.axes[0])
        return self.cloud.predictions.most_moved(replay.ranking[0] if feature is None else feature)

    @property
    def _selected_axes(self) -> tuple[Variable, Output] | None:
        """The (feature, model output) axes on which the user drew a selection, or None if it is on
        other axes or a shuffle is on show.
        """
        if self.selection is None or self.frame.trial is not None:
            return None
        up = self.selection.columns[-1]
        return (self.selection.columns[0], up) if isinstance(up, Output) else None


def default_axes(cloud: Cloud) -> tuple[int, int, int]:
    """Return the first columns for x, y and the histogram: the top three, or else the
    target too.
    """
    ranked = cloud.replay.columns
    across, up, rail = (*ranked, cloud.replay.target_column, *ranked)[:3]
    return across, up, rail
