"""The answer to a permutation test."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.analysis.importances import Importances
from permgl.analysis.study import Study
from permgl.engine import questions
from permgl.errors import PermglError, printable
from permgl.options import Options, require_whole
from permgl.report import frames, html, json, text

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
        if study.sampled and tuple(wanted) == study.metric:
            found = questions.on_all_rows(found, self, study)
        notes = tuple(dict.fromkeys((*study.problem.notes, *found.notes)))
        warnings = tuple(dict.fromkeys((*self.warnings, *found.warnings)))
        return replace(found, notes=notes, warnings=warnings, study=self._study_for(wanted))

    def within(self, selected: Any) -> "Result":
        """The result among some rows: a mask over the input's rows, or their positions."""
        study, selected = self.stored("A selection"), np.asarray(selected)
        if selected.ndim != 1 or selected.dtype.kind not in "biu":
            raise PermglError("Select rows by one True or False for each, or by their positions.")
        ids = study.rows if study.problem.row_ids is None else study.problem.row_ids[study.rows]
        if selected.dtype == bool and len(selected) <= ids.max():
            raise PermglError(
                f"The mask has {len(selected):,} entries, and needs one for each row."
            )
        chosen = selected[ids] if selected.dtype == bool else np.isin(ids, selected)
        return questions.within(self, study, np.flatnonzero(chosen))

    def by(self, column: str) -> Any:
        """A pandas frame of each feature's importance within each level of a column."""
        if column in self.levels:
            return frames.of(self.levels[column])
        study = self.stored(f"Importance by '{printable(column)}'")
        return frames.of(questions.segments(self, study, column))

    def worst_rows(self, count: int | None = None) -> Any:
        """A pandas frame of the rows that each feature's shuffles hurt most."""
        if count is None and self.worst is not None:
            return frames.of(self.worst)
        count = WORST_ROWS if count is None else count
        require_whole("count", count, 1, 2**31)
        return frames.of(questions.worst_rows(self, self.stored("The worst rows"), count))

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

    def __repr__(self) -> str:
        return "\n".join([text.table(self, limit=text.GLANCE), *text.remarks(self)])

    def _repr_html_(self) -> str:
        return html.fragment(self)

    def __getstate__(self) -> dict[str, Any]:
        """The table's rows must not travel unnoticed."""
        return {**vars(self), "study": None}

    def stored(self, what: str) -> Study:
        """The study, or else a refusal that begins with `what` needs it."""
        if self.study is None:
            raise PermglError(
                f"{what} needs the trials' predictions, which a pickle and JSON leave out. "
                "Run again, or keep them with save()."
            )
        return self.study

    def _wanted(self) -> tuple[Any, ...]:
        return self.study.metric if self.study else ()

    def _study_for(self, wanted: Any) -> Study | None:
        return self.study and replace(self.study, metric=tuple(wanted))
