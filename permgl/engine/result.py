"""The answer to a permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.effects import effect_of
from permgl.analysis.importances import MOST_EFFECTS, MOST_REGIONS, Columns, Importances
from permgl.analysis.study import Study
from permgl.engine import audit, questions, study_file
from permgl.engine.summary import no_ratio_warning
from permgl.options import Options, bad_option, require_whole
from permgl.report import frames, html, json, text
from permgl.support.errors import PermglError, printable
from permgl.support.text.phrases import find_column, quoted

WORST_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Result(Importances):
    """The importances of F features over K repeats, in the input's column order.

    With several metrics the fields describe the first, and `result[name]` gives the others. Later
    questions are answered from the `study`, with no call to the model. A pickle leaves it out.
    """

    study: Study | None = None

    def __getitem__(self, metric: str) -> "Result":
        """The result for one metric. One that was not computed is taken from the study."""
        results = self, *self.others
        if metric not in self.metrics and self.study is None:
            raise PermglError(
                f"This result has no metric '{printable(metric)}'. "
                f"It has {printable(', '.join(self.metrics))}."
            )
        if metric not in self.metrics:
            return self.rescore(metric)
        if (index := self.metrics.index(metric)) == 0:
            return replace(self, others=(), study=self._study_for(self._wanted()[:1]))
        study = self._study_for(self._wanted()[index : index + 1])
        return replace(results[index], notes=self.notes, warnings=self.warnings, study=study)

    def rescore(self, metric: Any = None, *, ratio: bool | None = None) -> "Result":
        """The same trials under other metrics, or as ratios or differences."""
        study, ratio = self.stored("Another metric"), self.ratio if ratio is None else ratio
        wanted = Options(metric=metric, ratio=ratio).metric or study.metric
        found = questions.rescored(self, study, wanted, ratio)
        if study.sampled:
            found = questions.on_all_rows(found, self, study)
        notes = tuple(dict.fromkeys((*study.problem.notes, *found.notes)))
        outdated = set(map(no_ratio_warning, (self, *self.others)))
        standing = (warning for warning in self.warnings if warning not in outdated)
        warnings = tuple(dict.fromkeys((*standing, *found.warnings)))
        return replace(found, notes=notes, warnings=warnings, study=self._study_for(wanted))

    def within(self, selected: Any) -> "Result":
        """The result among some rows: a mask over the input's rows, or their positions."""
        study = self.stored("A selection")
        found = questions.within(self, study, questions.selected_rows(study, selected))
        notes = *found.notes, "This is of selected rows only.", *study.problem.notes
        return replace(found, notes=notes)

    def by(self, column: str) -> Any:
        """A pandas frame of each feature's importance within each level of a column."""
        return frames.of(self.segments(column))

    def segments(self, column: str) -> Columns:
        """The table of `by`, as plain columns."""
        if not isinstance(column, str):
            raise bad_option("by", "one column's name", type(column))
        if column in self.levels:
            return self.levels[column]
        study = self.stored(f"Importance by '{printable(column)}'")
        aside = self.origin.aside if self.origin else ()
        if column in aside and column not in study.problem.column_names:
            raise PermglError(
                f"The saved study leaves out {quoted(column)}, which the model does not take. "
                "Run again, and save with that column in keep or in --by."
            )
        found = questions.segments(self, study, column)
        study.answers["by", column] = None  # a saved study and the report keep this column
        return found

    def worst_rows(self, count: int | None = None) -> Any:
        """A pandas frame of the rows that each feature's shuffles hurt most."""
        if count is None and self.worst is not None:
            return frames.of(self.worst)
        count = WORST_ROWS if count is None else count
        require_whole("count", count, 1, 2**31)
        return frames.of(questions.worst_rows(self, self.stored("The worst rows"), count))

    def effect(self, feature: str | int) -> Any:
        """A pandas frame of a feature's partial dependence: the mean prediction at each value."""
        index = self._position(feature)
        if (effect := self.effect_of(index)) is not None:
            return frames.of(effect.columns())
        if self.conditional:
            raise PermglError(
                "Conditional shuffles give no partial dependence, as each row only meets values "
                "near its own. Run again without them."
            )
        self.stored("This effect")
        why = "Each of its values is in only a few rows, or the model gives several labels at once."
        if len(self.members[index]) > 1:
            why = "It is a group of columns, with no one value. Run again without the group."
        raise PermglError(f"{quoted(self.features[index])} has no curve. {why}")

    @property
    def interaction(self) -> np.ndarray:
        """(F,): the share of each feature's effect that depends on other columns, or NaN."""
        effects = map(self.effect_of, range(len(self.features)))
        return np.array([np.nan if effect is None else effect.interaction for effect in effects])

    def regions(self, feature: str | int) -> Any:
        """A pandas frame of rules under which a feature matters much more or less, if any."""
        index = self._position(feature)
        return frames.of(self.regions_of(index) or self.found_regions(index).columns)

    def effect_of(self, feature: int) -> Effect | None:
        if self.study is None or self.conditional:
            return super().effect_of(feature)
        if ("effect", feature) not in self.study.answers:
            self.study.answers["effect", feature] = effect_of(self.study, feature)
        return self.study.answers["effect", feature]

    def regions_of(self, feature: int) -> Columns | None:
        return self.found_regions(feature).columns if self.study else super().regions_of(feature)

    def found_regions(self, feature: int) -> questions.Regions:
        """The regions of the feature at a position, with the means to select their rows."""
        study, key = self.stored("This feature's regions"), ("regions", self.metric, feature)
        if key not in study.answers:
            study.answers[key] = questions.regions(study, feature)
        return study.answers[key]

    def to_frame(self) -> Any:
        """A pandas frame with one row per metric and feature."""
        return frames.importances(self)

    def to_text(self) -> str:
        """A table for people, largest importance first, without the notes and warnings."""
        return text.table(self)

    def to_csv(self) -> str:
        return frames.csv_text(self.to_frame())

    def to_json(self) -> str:
        return json.dumps(self)

    def to_html(self) -> str:
        """The report: one page that needs no network and no script, and holds no row's values."""
        return html.page(
            self, audit.shuffle_picture(self, self.study), audit.segments(self, self.study)
        )

    def save(self, path: str | PathLike[str], *, keep: str | Sequence[str] = ()) -> None:
        """Write a .permgl file, which `permgl.load` opens with neither the model nor its library.

        The file holds the table's rows: the target, the model's columns, and any other column
        that the result was split by, that a region names, or that is named in `keep`.
        """
        study_file.write(self, self.study, path, [keep] if isinstance(keep, str) else keep)

    def __repr__(self) -> str:
        return "\n".join([text.table(self, limit=text.GLANCE), *text.remarks(self)])

    def _repr_html_(self) -> str:
        return html.compact(self)

    def __getstate__(self) -> dict[str, Any]:
        """The table's rows must not travel unnoticed, so only what sums them up does."""
        if self.study is None:
            return vars(self)
        effects = {j: self.effect_of(j) for j in self.ranking[:MOST_EFFECTS].tolist()}
        regions = {j: self.regions_of(j) for j in self.leading[:MOST_REGIONS]}
        return {**vars(self), "study": None, "kept_effects": effects, "kept_regions": regions}

    def __copy__(self) -> "Result":
        return replace(self)

    def _position(self, feature: str | int) -> int:
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self.features):
            return int(feature)
        return find_column(str(feature), self.features, "among its features")

    def stored(self, what: str) -> Study:
        """The study, or else a refusal that begins with `what` needs it."""
        if self.study is None:
            raise PermglError(
                f"{what} needs the trials' predictions, which a pickle, JSON and the result of "
                "within() leave out. Run again, or keep them with save(). With a target that only "
                "a scorer can read, there are none."
            )
        return self.study

    def _wanted(self) -> tuple[Any, ...]:
        return self.study.metric if self.study else ()

    def _study_for(self, wanted: Any) -> Study | None:
        return self.study and replace(self.study, metric=tuple(wanted))
