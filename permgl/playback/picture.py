"""Describes one frame of the shuffle animation: everything that drawing it depends on, apart from
the cameras and the canvas's size.
"""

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
    """The user's display settings for the scatter: what its axes plot and what its colours mean. By
    default it plots two columns, and colours rows by whether they are predicted rightly.
    """

    prediction: bool = False  # plots the shuffled feature against the model's prediction
    change: bool = False  # colours each row by the signed change in its prediction
    output: int | None = None  # of many classes or outputs; None is the one that moves most
    detailed: bool = False  # tells the true classes apart, and the rows that a shuffle fixed

    @property
    def reads_predictions(self) -> bool:
        """Whether these settings position or colour the points by the model's predictions."""
        return self.prediction or self.change


@dataclass(frozen=True)
class Picture:
    """Everything that one frame shows: the rows, the chart, the animation's state and settings."""

    cloud: Cloud
    chart: GrowingChart
    axes: tuple[int, int, int]  # the user's columns for x, y and the histogram (the rail)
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
        """The scatter data of the rows that are drawn: all rows or, if predictions position or
        colour the points, only those whose predictions were stored.
        """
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
        """Whether the points of each true class get their own shade and marker shape."""
        return self.look.detailed and self.change is None

    @cached_property
    def columns(self) -> tuple[Variable, Variable]:
        """What the scatter plots on x and y: two of the table's columns or, in the view of
        predictions, a feature's column (the shuffled feature, if any) and a model output.
        """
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
        """The index of the column that the histogram below the scatter shows. That is the user's
        choice, except while a column that no plot shows is being shuffled, which then takes its
        place.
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
        """The colours, in this frame, of the rows that the shuffle leaves right, makes wrong, makes
        right and leaves wrong.
        """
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
        """Return the coordinates of the drawn `rows` on the x and y `columns`, before and after the
        present shuffle, with their colour codes.
        """
        return self.shown.points(columns, self.frame.trial, rows, self.change, self.by_class)

    def colour_of(self, row: int) -> str:
        """Return the "#rrggbb" colour, in this frame, of the drawn row with index `row`."""
        rows = np.array([row])
        if self.change is None or row >= self.shown.size:
            return self.outcome_colours[self.cloud.outcomes(self.frame.trial, rows)[0]]
        return theme.CHANGES[
            self.cloud.predictions.steps(self.change, self.frame.scored_trial, rows)[0]
        ]

    def own_views(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """Return the visible rectangles of the scatter and of the histogram for this frame, given
        the two that the user has zoomed to, `views`.

        A plot that for now shows another column than the user chose, such as the one being
        shuffled, is fully zoomed out instead.
        """
        scatter = views[0] if self.columns[0] == self.axes[0] else HOME
        rail = views[1] if self.rail == self.axes[2] else HOME
        return scatter, rail

    def _colours_with(self, teal: str, red: str) -> tuple[str, ...]:
        """Return four colours: for the rows that the shuffle leaves right, makes wrong, makes right
        and leaves wrong. `teal` is the shade to use for right, and `red` that for made wrong.

        With no shuffle, wrong rows are magenta. During a shuffle, rows that were already wrong are
        grey, so that the red ones stand out. Red is used only once the shuffle's result is on show.
        """
        if self.frame.trial is None:
            return teal, teal, theme.MAGENTA, theme.MAGENTA
        if not self.frame.scored:
            return teal, teal, theme.GREY, theme.GREY
        fixed = theme.VIOLET if self.look.detailed else teal
        return teal, red, fixed, theme.GREY

    def _output_for(self, feature: int | None) -> int:
        """Return the index of the model output to show: the user's choice, or else the one that
        shuffling `feature` changes most.

        If `feature` is None, the feature on the x axis is used.
        """
        replay = self.cloud.replay
        if self.look.output is not None:
            return self.look.output % self.cloud.predictions.count
        if feature is None:
            feature = replay.feature_of(self.axes[0])
        return self.cloud.predictions.most_moved(replay.ranking[0] if feature is None else feature)

    @property
    def _selected_axes(self) -> tuple[Variable, Output] | None:
        """The x and y, (feature's column, model output), of the plot of predictions on which the
        user selected rows. None if there is no selection, if it was made on another kind of plot,
        or during a shuffle.
        """
        if self.selection is None or self.frame.trial is not None:
            return None
        up = self.selection.columns[-1]
        return (self.selection.columns[0], up) if isinstance(up, Output) else None


def default_axes(cloud: Cloud) -> tuple[int, int, int]:
    """Return the indices of the columns to plot at first on x, on y and on the histogram: the three
    most important. A table with fewer uses the target, and then repeats a column.
    """
    ranked = cloud.replay.columns
    across, up, rail = (*ranked, cloud.replay.target_column, *ranked)[:3]
    return across, up, rail
