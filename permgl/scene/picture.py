"""All that one drawing of the scene depends on, apart from the cameras and the size."""

from dataclasses import dataclass, field

from permgl.playback.cloud import Cloud
from permgl.playback.growth import GrowingChart
from permgl.playback.picking import Selection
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

    @property
    def columns(self) -> tuple[int, int]:
        return self.axes[:2]

    @property
    def rail(self) -> int:
        """A shuffled column that has no axis takes the rail for its turn."""
        trial = self.frame.trial
        shuffled = self.cloud.trace.columns[trial.feature] if trial else ()
        hidden = [column for column in shuffled if column not in self.columns]
        return hidden[0] if hidden and self.axes[2] not in hidden else self.axes[2]

    def own_views(self, views: tuple[View, ...]) -> tuple[View, ...]:
        """The rail's camera belongs to its own column, not to one that has it for a turn."""
        return views if self.rail == self.axes[2] else (views[0], HOME)


def default_axes(cloud: Cloud) -> tuple[int, int, int]:
    """The leading columns. The target fills in where there are fewer than three."""
    ranked = cloud.study.columns
    across, up, rail = (*ranked, cloud.study.target_column, *ranked)[:3]
    return across, up, rail
