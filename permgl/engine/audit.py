"""What a report needs from a study, besides what the result itself answers."""

from permgl.analysis.grid import Grid, grid_of
from permgl.analysis.importances import Columns, Importances
from permgl.analysis.study import Study
from permgl.engine import questions
from permgl.engine.scoring import Scoring
from permgl.support.errors import PermglError

_TRIED = 4  # leading features that may get an axis; some have too many levels for one


def shuffle_picture(result: Importances, study: Study | None) -> Grid | None:
    """The leading feature's first shuffle, against the next feature or else the target."""
    if study is None:
        return None
    problem, ranking = study.problem, result.ranking[:_TRIED].tolist()
    feature = ranking[0]
    names = [problem.table.names[study.columns[j][0]] for j in ranking[1:]]
    names = [name for name in names if name not in result.members[feature]]
    scoring = Scoring(problem, study.truth, study.design, study.repeats, study.metric[:1])
    before = study.before(scoring.miss_methods)
    misses = scoring.misses(before)
    missed = misses.of(before)[0], misses.of(study.after(feature, scoring.miss_methods))[0]
    target = [problem.target] if problem.target in problem.column_names else []
    grids = (grid_of(study, feature, up, missed, misses.rule) for up in (*names, *target))
    return next(filter(None, grids), None)


def segments(result: Importances, study: Study | None) -> dict[str, Columns]:
    """Those that were asked for, up front or later. If none were, a classifier's classes."""
    found = dict(result.levels)
    if study is None:
        return found
    asked = [key[1] for key in study.answers if key[0] == "by" and key[1] not in found]
    if not (found or asked) and study.classes is not None and study.problem.labelled:
        asked = [study.problem.target]
    for column in asked:
        try:
            found[column] = questions.segments(result, study, column)
        except PermglError:  # too many classes
            continue
    return found
