"""A finished run, with all that is needed to show it and nothing that calls the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.effects import feature_column
from permgl.analysis.evaluation import Evaluation
from permgl.data.problem import Problem, Rows
from permgl.options import Options
from permgl.playback.trace import Trace
from permgl.presets import PRESETS
from permgl.report.chart.names import shortened
from permgl.store import study_file
from permgl.support.errors import printable
from permgl.support.progress import Progress, silent
from permgl.tables import Column, Table

LONGEST_NAME = 235  # the width of a name in a caption, at the usual size of text


class Trial(NamedTuple):
    feature: int
    repeat: int


@dataclass(frozen=True)
class Output:
    """One of the model's outputs, as `playback.outputs` numbers them."""

    index: int


@dataclass(frozen=True)
class Dummies:
    """The one category that a group's dummy columns encode."""

    columns: tuple[int, ...]
    name: str


Variable = int | Output | Dummies  # what an axis can show; a number is a column of the table


@dataclass(frozen=True, eq=False)
class Replay:
    """A result with its rows and the order in which they are drawn: all that a window shows."""

    problem: Rows  # without the model, so that a replay can go to another process
    result: Evaluation
    trace: Trace

    @classmethod
    def of(cls, problem: Problem, options: Options, progress: Progress = silent) -> "Replay":
        """Run a problem and return its replay."""
        from permgl.engine.run import run

        return cls.of_result(run(problem, options, progress, playback=True))

    @classmethod
    def of_result(cls, result: Evaluation) -> "Replay":
        """Return the replay of a finished result, which must have its study's rows."""
        study = result.study.with_rows("Playback")
        return cls(study.rows.without_model(), result, Trace.of(study, result.scorer))

    def __getstate__(self) -> dict[str, Any]:
        """Return what the recorder's process needs, which includes every feature's effect."""
        document = study_file.to_document(self.result, len(self.result.features), regions=0)
        return {"problem": self.problem, "result": document, "trace": self.trace}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, result=study_file.from_document(state["result"]))

    @property
    def classes(self) -> np.ndarray | None:
        """Return the model's classes, or None unless it is a classifier with one output."""
        return self.trace.predictions.classes

    @cached_property
    def scores(self) -> np.ndarray:
        """Return the first metric's score in each trial, (F, K)."""
        return self.result.trial_scores

    @property
    def lesson(self) -> str:
        """Return a built-in example's sentence on what to notice, or "" for any other table."""
        example = self.result.study.example
        return "" if example is None else PRESETS[example.preset].lesson

    @property
    def screen_names(self) -> Mapping[str, str]:
        """Return how a built-in example's columns are written on screen, in the axes' order."""
        example = self.result.study.example
        return {} if example is None else PRESETS[example.preset].screen_names

    @property
    def boundary(self) -> tuple[np.ndarray, float] | None:
        """Return the weights and the intercept of a built-in example's linear model, if any."""
        example = self.result.study.example
        return None if example is None else example.boundary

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
        return tuple(sorted(self.ranking)) if self.screen_names else self.ranking

    @cached_property
    def columns(self) -> tuple[int, ...]:
        """The table's columns, in the order in which they get an axis. A demo names its own."""
        if self.screen_names:
            return tuple(map(self.problem.table.names.index, self.screen_names))
        ranked = (column for feature in self.order for column in self.trace.columns[feature])
        return tuple(dict.fromkeys(ranked))

    @property
    def target_column(self) -> int:
        """The target can have an axis too. It counts as the column after the last."""
        return len(self.problem.table.names)

    @cached_property
    def across(self) -> tuple[int | Dummies, ...]:
        """What each feature's predictions are plotted against. A group has its first column."""

        def column(feature: int, members: tuple[int, ...]) -> int | Dummies:
            encoded = len(members) > 1 and feature_column(self.problem.table, members)
            return Dummies(members, self.feature_name(feature)) if encoded else members[0]

        return tuple(column(*each) for each in enumerate(self.trace.columns))

    def is_category(self, column: int) -> bool:
        """Whether a column holds neither numbers nor dates, to judge by its first rows."""
        head = self.problem.table.take(np.arange(min(100, self.problem.table.rows)))
        return Column.of(head.column(column)).kind == "category"

    def feature_of(self, column: int | Dummies) -> int | None:
        """The feature that shuffles a column; None for the target."""
        return self._features.get(column.columns[0] if isinstance(column, Dummies) else column)

    def values(self, column: int | Dummies) -> Column:
        """A column's values, for all of the table's rows."""
        if isinstance(column, Dummies):
            encoded = feature_column(self.problem.table, column.columns)
            assert encoded is not None
            used = encoded.levels[: int(encoded.values.max()) + 1]
            return replace(encoded, levels=used)
        if column < self.target_column:
            return Column.of(self.problem.table.column(column))
        return Column.of(Table.of(self.problem.y.reshape(len(self.problem.y), -1)).column(0))

    def column_name(self, column: int | Dummies) -> str:
        if isinstance(column, Dummies):
            return column.name
        names = self.problem.table.names
        target = "first of " * (self.problem.y.ndim > 1) + self.problem.target
        return self.on_screen(names[column] if column < len(names) else target)

    def feature_name(self, feature: int) -> str:
        return self.on_screen(self.result.features[feature])

    def short(self, name: str) -> str:
        """A column's or a feature's name, cut for a caption but still unlike every other."""
        return shortened(name, self._names, LONGEST_NAME)

    @cached_property
    def _features(self) -> dict[int, int]:
        features = {c: feature for feature, own in enumerate(self.trace.columns) for c in own}
        return features | {own[0]: f for f, own in enumerate(self.trace.columns) if len(own) == 1}

    @cached_property
    def _names(self) -> tuple[str, ...]:
        columns = map(self.column_name, range(self.target_column + 1))
        return (*columns, *map(self.feature_name, self.ranking))

    def on_screen(self, name: str) -> str:
        """A name or a rule as it is shown."""
        for plain, pretty in self.screen_names.items():
            name = name.replace(plain, pretty)
        return printable(name)
