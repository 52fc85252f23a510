"""Wraps a finished permutation-importance run with what a window needs to animate its shuffles."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.effects import feature_column
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.surfaces import Surface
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
    """One shuffle: which feature, and which of its repeats."""

    feature: int
    repeat: int


@dataclass(frozen=True)
class Output:
    """The index of a model output to plot: one class's probability, or one predicted amount."""

    index: int


@dataclass(frozen=True)
class Dummies:
    """A group of one-hot columns, to be plotted as the single categorical column they encode."""

    columns: tuple[int, ...]
    name: str


Variable = int | Output | Dummies  # what an axis can show; a number is a column of the table


@dataclass(frozen=True, eq=False)
class Replay:
    """A finished permutation-importance run, ready to be animated.

    It holds the tested rows (`problem`), the importances (`result`), and a record of what each
    shuffle did to each row that the scatter can draw (`trace`).
    """

    problem: Rows  # without the model, so that a replay can go to another process
    result: Evaluation
    trace: Trace

    @classmethod
    def of(cls, problem: Problem, options: Options, progress: Progress = silent) -> "Replay":
        """Compute a problem's permutation importances, and return them ready to be animated."""
        from permgl.engine.run import run

        return cls.of_result(run(problem, options, progress, playback=True))

    @classmethod
    def of_result(cls, result: Evaluation) -> "Replay":
        """Prepare a finished result for animation. It must still hold the rows that were tested."""
        study = result.study.with_rows("Playback")
        return cls(study.rows.without_model(), result, Trace.of(study, result.scorer))

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, so that another process can record a video. The result is
        replaced by a plain dict that includes every feature's mean-prediction curve, since that
        process has no model with which to compute them.
        """
        document = study_file.to_document(self.result, len(self.result.features), regions=0)
        return {"problem": self.problem, "result": document, "trace": self.trace}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, result=study_file.from_document(state["result"]))

    @property
    def classes(self) -> np.ndarray | None:
        """The model's classes, or None unless it is a classifier with one output."""
        return self.trace.predictions.classes

    @cached_property
    def scores(self) -> np.ndarray:
        """The first metric's score after each shuffle, as an array of (features, repeats)."""
        return self.result.trial_scores

    @property
    def lesson(self) -> str:
        """A built-in example's sentence on what to notice, or "" for any other table."""
        example = self.result.study.example
        return "" if example is None else PRESETS[example.preset].lesson

    @property
    def screen_names(self) -> Mapping[str, str]:
        """A built-in example's column names, each mapped to how it is displayed ("x1" to "x₁"), in
        the order in which they get an axis. Empty for any other table.
        """
        example = self.result.study.example
        return {} if example is None else PRESETS[example.preset].screen_names

    @property
    def boundary(self) -> tuple[np.ndarray, float] | None:
        """The weights and the intercept of a built-in example's linear model, if it has one."""
        example = self.result.study.example
        return None if example is None else example.boundary

    @property
    def shown(self) -> int:
        """The number of rows that the scatter can draw, which may be a sample of those scored."""
        return len(self.trace.rows)

    @cached_property
    def ranking(self) -> tuple[int, ...]:
        """The features' indices, most important first."""
        return tuple(self.result.ranking.tolist())

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The features' indices in the order in which they are animated and charted: most important
        first or, for a built-in example that names its axes, in the table's order.
        """
        return tuple(sorted(self.ranking)) if self.screen_names else self.ranking

    @cached_property
    def columns(self) -> tuple[int, ...]:
        """The indices of the table's columns, in the order in which they are given an axis: those
        of the most important feature first, unless a built-in example sets the order.
        """
        if self.screen_names:
            return tuple(map(self.problem.table.names.index, self.screen_names))
        ranked: list[int] = []
        for feature in self.order:
            ranked += self.trace.columns[feature]
        return tuple(dict.fromkeys(ranked))

    @property
    def target_column(self) -> int:
        """The column index that stands for the target on an axis: one past the table's last
        column.
        """
        return len(self.problem.table.names)

    @cached_property
    def across(self) -> tuple[int | Dummies, ...]:
        """For each feature, the column on the x axis when predictions are plotted against that
        feature.

        A feature that is a group of one-hot columns gets `Dummies`, the category that they encode.
        Any other gets the index of its first column.
        """
        found: list[int | Dummies] = []
        for feature, members in enumerate(self.trace.columns):
            if len(members) > 1 and feature_column(self.problem.table, members):
                found.append(Dummies(members, self.feature_name(feature)))
            else:
                found.append(members[0])
        return tuple(found)

    def is_category(self, column: int) -> bool:
        """Tell whether the table's column with this index is categorical, judging by its first 100
        rows.
        """
        head = self.problem.table.take(np.arange(min(100, self.problem.table.rows)))
        return Column.of(head.column(column)).kind == "category"

    def feature_of(self, column: int | Dummies) -> int | None:
        """Return the index of the feature (a column or a group of them) whose shuffle moves
        `column`, or None if none does, as for the target.
        """
        return self._features.get(column.columns[0] if isinstance(column, Dummies) else column)

    def surface(self, across: int, up: int, progress: Progress = silent) -> Surface | None:
        """Return the grid of the model's mean predictions over the values of the two columns with
        indices `across` and `up`. This may call the model.

        Returns None if it cannot be computed, and for a built-in example that draws its model's
        boundary instead.
        """
        first = self.feature_of(across)
        second = self.feature_of(up)
        if first is None or second is None or first == second or self.boundary is not None:
            return None
        return self.result.known_surface(first, second, progress)

    def values(self, column: int | Dummies) -> Column:
        """Return the values, for all of the table's rows, of a column, of the target (index
        `target_column`), or of the category that a group of one-hot columns encodes.
        """
        if isinstance(column, Dummies):
            encoded = feature_column(self.problem.table, column.columns)
            assert encoded is not None
            used = encoded.levels[: int(encoded.values.max()) + 1]
            return Column("category", encoded.values, tuple(used))
        if column < self.target_column:
            return Column.of(self.problem.table.column(column))
        targets = self.problem.y.reshape(len(self.problem.y), -1)
        return Column.of(Table.of(targets).column(0))

    def column_name(self, column: int | Dummies) -> str:
        """Return the display name of a column, of the target, or of a group of one-hot columns."""
        if isinstance(column, Dummies):
            return column.name
        if column < self.target_column:
            return self.on_screen(self.problem.table.names[column])
        if self.problem.y.ndim > 1:
            return self.on_screen(f"first of {self.problem.target}")
        return self.on_screen(self.problem.target)

    def feature_name(self, feature: int) -> str:
        """Return the display name of the feature with this index."""
        return self.on_screen(self.result.features[feature])

    def on_screen(self, name: str) -> str:
        """Return text that names columns, made fit to display: control characters are escaped, and
        a built-in example's "x1" becomes "x₁".
        """
        for plain, pretty in self.screen_names.items():
            name = name.replace(plain, pretty)
        return printable(name)

    def short(self, name: str) -> str:
        """Return a column's or a feature's `name`, shortened to fit a caption in such a way that it
        still differs from all the other names.
        """
        return shortened(name, self._names, LONGEST_NAME)

    @cached_property
    def _features(self) -> dict[int, int]:
        """A map from each column's index to that of the feature which shuffles it. A column that is
        shuffled both in a group and alone maps to the feature that is the column alone.
        """
        found: dict[int, int] = {}
        for feature, members in enumerate(self.trace.columns):
            for column in members:
                if len(members) == 1 or column not in found:
                    found[column] = feature
        return found

    @cached_property
    def _names(self) -> tuple[str, ...]:
        columns = map(self.column_name, range(self.target_column + 1))
        return (*columns, *map(self.feature_name, self.ranking))
