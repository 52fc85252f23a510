"""All that one drawing of the scene depends on, apart from the cameras and the size."""

from dataclasses import dataclass, field

from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.look import Look
from permgl.playback.picking import Selection
from permgl.playback.replay import Dummies, Output, Variable
from permgl.playback.timeline import Frame
from permgl.playback.view import HOME, View


@dataclass(frozen=True)
class Picture:
    cloud: Cloud
    chart: GrowingChart
    axes: tuple[int, int, int]  # the columns across, up and, unless a trial needs it, on the rail
    frame: Frame = field(default_factory=Frame)
    previewing: bool = False
    camera_moving: bool = False
    limit: int | None = None  # the most rows in view that a moving density counts
    hovered: tuple[int, bool] | None = None  # a shown row, and whether on the rail
    pinned: int | None = None
    selection: Selection | None = None
    look: Look = field(default_factory=Look)

    @property
    def shown(self) -> Cloud:
        """The rows that are drawn. Predictions may have been kept for only the first of them."""
        return self.cloud if self.output is None else self.cloud.predicted

    @property
    def output(self) -> int | None:
        """The output that places or colours the rows, if the look needs one and there is one."""
        outputs, replay, trial = self.cloud.outputs, self.cloud.replay, self.frame.trial
        if not (self.look.reads_predictions and outputs.count):
            return None
        if self.look.output is not None:
            return self.look.output % outputs.count
        if self._drawn_on:
            return self._drawn_on[1].index
        feature = trial.feature if trial else replay.feature_of(self.axes[0])
        return outputs.most_moved(replay.ranking[0] if feature is None else feature)

    @property
    def change(self) -> int | None:
        """The output whose change colours the rows; None for teal and red."""
        return self.output if self.look.change else None

    @property
    def columns(self) -> tuple[Variable, Variable]:
        """What the scatter has across and up. In the prediction view, the shuffle decides."""
        output, trial = self.output, self.frame.trial
        if output is None or not self.look.prediction:
            return self.axes[:2]
        if trial:
            return self.cloud.replay.across[trial.feature], Output(output)
        return self._drawn_on[0] if self._drawn_on else self.axes[0], Output(output)

    @property
    def rail(self) -> int:
        """A shuffled column that has no axis takes the rail for its turn."""
        trial, columns = self.frame.trial, self.columns
        whole = isinstance(columns[0], Dummies)
        shuffled = self.cloud.trace.columns[trial.feature] if trial and not whole else ()
        hidden = [column for column in shuffled if column not in columns]
        return hidden[0] if hidden and self.axes[2] not in hidden else self.axes[2]

    @property
    def _drawn_on(self) -> tuple[Variable, Output] | None:
        """Between trials, the prediction view keeps the axes on which a rectangle was drawn."""
        if self.selection is None or self.frame.trial is not None:
            return None
        across, up = self.selection.columns[0], self.selection.columns[-1]
        return (across, up) if isinstance(up, Output) else None

    def own_views(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """A camera belongs to its own column, not to one that has it for a turn."""
        scatter = views[0] if self.columns[0] == self.axes[0] else HOME
        return scatter, views[1] if self.rail == self.axes[2] else HOME


def default_axes(cloud: Cloud) -> tuple[int, int, int]:
    """The leading columns. The target fills in where there are fewer than three."""
    ranked = cloud.replay.columns
    across, up, rail = (*ranked, cloud.replay.target_column, *ranked)[:3]
    return across, up, rail
