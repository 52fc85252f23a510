"""A result and its study in a .permgl file. docs/sharing.md describes the format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.importances import MOST_REGIONS, Importances
from permgl.analysis.origin import Origin
from permgl.analysis.regions import Condition, Region
from permgl.analysis.study import Study
from permgl.analysis.trace import Trace
from permgl.analysis.verdicts import Allowance
from permgl.data.problem import Fold, Problem
from permgl.data.remarks import Cure
from permgl.engine.questions import Regions, trace_of
from permgl.metrics import saved
from permgl.report import charting, json_reader
from permgl.sources import STUDY_SUFFIX
from permgl.store import archive
from permgl.store.values import Decoder, Encoder
from permgl.support import writing
from permgl.support.errors import PermglError, printable
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import counted, find_column, listed, quoted
from permgl.version import __version__

T = TypeVar("T", bound=Importances)

# A new field with a default needs no new format. Renaming a field or one of these classes does.
FORMAT = 1
RECORDS = (
    *(Study, Trace, Problem, Fold, Allowance, Origin, Cure),
    *(Effect, Regions, Region, Condition),
    *(saved.MadeScorer, saved.LostScorer),
)


def write(
    result: Importances, study: Study | None, path: str | os.PathLike[str], keep: Sequence[str]
) -> None:
    """Write a result with no more of its table than its study needs, and the columns to `keep`."""
    target = writing.checked(path, (STUDY_SUFFIX,))
    encode = Encoder((*RECORDS, type(result)))
    fields: dict[str, Any] = {"study": study and _to_store(result, study, keep)}
    document = {
        "format": FORMAT,
        "written_by": f"permgl {__version__}",
        "result": encode(replace(result, **fields)),
    }
    with writing.replacing(target) as temporary:
        archive.write(temporary, document, encode.arrays)


def read(path: str | os.PathLike[str], kind: type[T]) -> T:
    """The result in a .permgl file, or in the JSON that `to_json` gives."""
    name, source = printable(path), Path(path).expanduser()
    is_json = source.suffix.lower() == ".json"
    try:
        with source.open("rb") as stream:
            if is_json:
                return json_reader.load(stream, kind, name)
            return _unpacked(archive.Archive(stream), kind, name)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PermglError(f"Cannot read '{name}': {error.strerror}. Check its name.") from None
    except (PermglError, MemoryError):
        raise
    except Exception as error:  # damage can make any step of the reading fail, in any way
        raise PermglError(
            f"'{name}' is damaged, or is not a result that permgl saved "
            f"({printable(str(error)[:200]) or type(error).__name__}). Copy or save it again"
            f"{', or if it is a table, name its target (--target)' * is_json}."
        ) from error


def contents(result: Importances, study: Study | None) -> str:
    """A sentence on which of the user's data a saved study holds."""
    if study is None:
        return "The file holds the numbers, and none of the table's rows."
    parts = [f"the model's {counted(len(study.problem.table.names), 'column')}"]
    parts += ["the target"] * study.problem.labelled + list(
        map(quoted, columns_used(result, study))
    )
    return (
        f"The file holds the table's rows, with {listed(parts)}. Share it only as you would the "
        "table."
    )


def columns_used(result: Importances, study: Study) -> list[str]:
    """The columns set aside that the result was split by, or that one of its regions names."""
    aside = list(study.problem.aside)
    if not aside:
        return []
    for feature in result.leading[:MOST_REGIONS]:  # every output shows these
        result.regions_of(feature)
    asked = [*result.levels, *(key[1] for key in study.answers if key[0] == "by")]
    names = study.problem.column_names
    used = {names[at] for name in asked for at in match_names([name], names) if at is not None}
    for found in list(study.answers.values()):
        if isinstance(found, Regions):
            used |= {test.column for region in found.regions for test, _ in region.conditions}
    return [name for name in aside if name in used]


def _to_store(result: Importances, study: Study, keep: Sequence[str]) -> Study:
    names = study.problem.column_names
    kept = {*columns_used(result, study), *(names[find_column(n, names, "to keep")] for n in keep)}
    aside = {name: values for name, values in study.problem.aside.items() if name in kept}
    charting.effects(result)  # a window waits for these before its first picture
    # A search for regions would take another turn without the columns that are left out.
    answers = {k: v for k, v in study.answers.items() if isinstance(v, Effect | Regions)}
    answers |= {key: None for key in study.answers if key[0] == "by"}
    if study.trace is None and isinstance(saved.storable(study.metric[0]), saved.LostScorer):
        study = replace(study, trace=trace_of(result, study))  # the scorer says what a miss is
    study = replace(study, problem=replace(study.problem, aside=aside), answers=answers)
    return _with_scorers(study.trimmed(), saved.storable)


def _with_scorers(study: Study, convert: Callable[[Any], Any]) -> Study:
    problem = replace(study.problem, metric=tuple(map(convert, study.problem.metric)))
    return replace(study, problem=problem, metric=tuple(map(convert, study.metric)))


def _unpacked(parts: archive.Archive, kind: type[T], name: str) -> T:
    document = parts.document()
    json_reader.require_format(document, FORMAT, name)
    result = Decoder((*RECORDS, kind), parts.arrays())(document["result"])
    _check(result, kind)
    study = result.study and _with_scorers(result.study, saved.restored)
    return replace(result, study=study)


def _check(result: Any, kind: type) -> None:
    """Compiled loops trust shapes and positions, so a file must not be able to give wrong ones."""

    def require(holds: bool) -> None:
        if not holds:
            raise ValueError("its arrays do not fit each other")

    def positions(array: np.ndarray, shape: tuple[int, ...], size: int) -> None:
        require(array.shape == shape and array.dtype.kind == "i")
        own = array[0] if array.ndim == 3 and not array.strides[0] else array
        require(own.min() >= 0 and own.max() < size)

    require(isinstance(result, kind))
    features, repeats = shape = len(result.features), result.repeats
    for each in (result, *result.others):
        require(each.drops.shape == shape and each.interval.shape == (features, 2))
    if (study := result.study) is None:
        return
    problem, kept, size = study.problem, len(study.rows), study.problem.table.rows
    columns = problem.y, problem.weight, problem.units, problem.row_ids, *problem.aside.values()
    require(all(column is None or len(column) == size for column in columns))
    if problem.units is not None:
        require(problem.units.min() >= 0)
    positions(study.rows, (kept,), size)
    positions(study.donors, (*shape, kept), size)
    for method, values in study.trials.items():
        require(values.shape == (*shape, *study.baseline[method].shape))
        require(values.shape[2] == kept)
    if (trace := study.trace) is not None:
        shown = len(trace.rows)
        positions(trace.rows, (shown,), size)
        positions(trace.donors, (*shape, shown), size)
        require(trace.miss.shape == (features, repeats, -(-shown // 8)))
        predicted = trace.predictions.shape[-1]
        positions(trace.predicted_at, (min(shown, predicted),), predicted)
        require(trace.baseline_miss.shape == (shown,))
