"""A finished run, with all that is needed to show it and nothing that calls the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from permgl.analysis.trace import Trace
from permgl.data.problem import Problem
from permgl.engine.questions import trace_of
from permgl.engine.result import Result
from permgl.errors import printable
from permgl.options import Options
from permgl.progress import Progress, silent
from permgl.tables import Table


class Trial(NamedTuple):
    feature: int
    repeat: int


@dataclass(frozen=True, eq=False)
class Study:
    """The rows, their scores and their trace."""

    problem: Problem  # without its model, so that a study can go to another process
    result: Result
    trace: Trace

    @classmethod
    def of(cls, problem: Problem, options: Options, progress: Progress = silent) -> "Study":
        from permgl.engine.run import run

        return cls.of_result(run(problem, options, progress, trace=True))

    @classmethod
    def of_result(cls, result: Result) -> "Study":
        study = result.stored("Playback")
        return cls(study.problem, result, trace_of(result, study))

    @property
    def shown(self) -> int:
        return len(self.trace.rows)

    @cached_property
    def ranking(self) -> tuple[int, ...]:
        """The features, most important first."""
        return tuple(self.result.ranking.tolist())

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The features as they are played and charted. A demo's keep their places."""
        return tuple(sorted(self.ranking)) if self.problem.screen_names else self.ranking

    @cached_property
    def columns(self) -> tuple[int, ...]:
        """The table's columns, in the order in which they get an axis."""
        ranked = (column for feature in self.order for column in self.trace.columns[feature])
        return tuple(dict.fromkeys(ranked))

    @property
    def target_column(self) -> int:
        """The target can have an axis too. It counts as the column after the last."""
        return len(self.problem.table.names)

    def values(self, column: int) -> Any:
        if column < self.target_column:
            return self.problem.table.column(column)
        return Table.of(self.problem.y.reshape(len(self.problem.y), -1)).column(0)

    def column_name(self, column: int) -> str:
        names = self.problem.table.names
        target = "first of " * (self.problem.y.ndim > 1) + self.problem.target
        return self.on_screen(names[column] if column < len(names) else target)

    def feature_name(self, feature: int) -> str:
        return self.on_screen(self.result.features[feature])

    def on_screen(self, name: str) -> str:
        """A name or a rule as it is shown."""
        for plain, pretty in self.problem.screen_names.items():
            name = name.replace(plain, pretty)
        return printable(name)
