"""Saves and opens results, and decides how much of the user's data goes with one.

docs/sharing.md says what a file holds, and `schema` spells out its keys.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from permgl.analysis.evaluation import Evaluation, evaluate, outcomes_of
from permgl.analysis.importances import MOST_EFFECTS, MOST_REGIONS
from permgl.metrics.identity import LostScorer, storable
from permgl.sources import STUDY_SUFFIX
from permgl.store import archive, migrations, schema
from permgl.store.values import Decoder, Encoder
from permgl.study.query import Question, Topic
from permgl.study.study import Study, Summary
from permgl.support import writing
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_memory
from permgl.support.progress import Progress, silent
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import counted, find_column, listed, quoted

JSON_FORMAT = 1  # of `Result.to_json`, which only ever gains keys

_BYTES_PER_CHARACTER = 8  # about what parsed JSON takes


def save(
    result: Evaluation,
    path: str | os.PathLike[str],
    keep: Sequence[str] = (),
    progress: Progress = silent,
) -> None:
    """Write `result` to a .permgl file with only the rows and columns that it uses, and the further
    columns named in `keep`.

    If the model is at hand, it is asked for the interacting pairs and two-feature prediction grids
    that the report shows.
    """
    target = writing.checked(path, (STUDY_SUFFIX,))
    study = _with_answers(result, result.ranking[:MOST_EFFECTS], _features_with_regions(result))
    study = replace(study, answers={**study.answers, **result.pair_answers(progress)})
    if isinstance(study, Study):
        study = _with_used_rows(study, result.scorer, keep)
    encode = Encoder()
    document = encode(schema.write(study, result.query))
    with writing.replacing(target) as temporary:
        archive.write(temporary, document, encode.arrays)


def load(path: str | os.PathLike[str]) -> Evaluation:
    """Read the result in a .permgl file of any format, or in the JSON that `to_json` gives."""
    name = printable(path)
    source = Path(path).expanduser()
    is_json = source.suffix.lower() == ".json"
    try:
        with source.open("rb") as stream:
            document = _json_document(stream, name) if is_json else _file_document(stream, name)
        return from_document(document)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PermglError(f"Cannot read '{name}': {error.strerror}. Check its name.") from None
    except (PermglError, MemoryError):
        raise
    except Exception as error:  # damage can make any step of the reading fail, in any way
        reason = printable(str(error)[:200]) or type(error).__name__
        cure = "Copy or save it again"
        if is_json:
            cure += ", or if it is a table, name its target (--target)"
        raise PermglError(
            f"'{name}' is damaged, or is not a result that permgl saved ({reason}). {cure}."
        ) from error


def to_document(
    result: Evaluation, effects: int = MOST_EFFECTS, regions: int = MOST_REGIONS
) -> schema.Document:
    """Return `result` as the dict of plain values that its pickle holds, with none of the table's
    rows.

    For at most `effects` of the most important features, it holds the curve of the mean prediction
    against the feature. For at most `regions`, it holds the subsets of rows, such as `age > 60`, in
    which the feature matters much more or less.
    """
    study = _with_answers(result, result.ranking[:effects], result.leading[:regions])
    answers = {}
    for key, answer in study.answers.items():
        shows_a_row = key.topic is Topic.EXPLANATION and key.subject not in result.query.why
        if key.topic is not Topic.OUTCOMES and not shows_a_row:
            answers[key] = answer
    return schema.write(study.summary(answers=answers), result.query)


def from_document(document: schema.Document) -> Evaluation:
    """Return the result that `document` describes, the decoded dict of a saved file or a pickle in
    the present format.
    """
    return evaluate(*schema.read(document))


def contents(result: Evaluation) -> str:
    """Return a sentence that tells the user which of their data a saved file of `result` would
    hold, such as the model's columns and the target.
    """
    study = result.study
    if not isinstance(study, Study):
        return "The file holds the numbers, and none of the table's rows."
    parts = [f"the model's {counted(len(study.rows.table.names), 'column')}"]
    if study.rows.labelled:
        parts.append("the target")
    parts += map(quoted, columns_used(result))
    return (
        f"The file holds the table's rows, with {listed(parts)}. Share it only as you would the "
        "table."
    )


def columns_used(result: Evaluation) -> list[str]:
    """Return the names of the columns that a saved file of `result` holds although the model does
    not take them.

    They are those by which the importances are split, those that describe a subset of rows (such as
    `age > 60`) in which a feature matters more or less, and those kept in an earlier save.
    """
    study = _with_answers(result, (), _features_with_regions(result))
    return _columns_named(study.with_rows("A study"))


def _columns_named(study: Study) -> list[str]:
    """Return the names of the columns that the model does not take but that must be saved with the
    permutation run `study`.

    They are those in `study.kept_columns`, those by which its stored importances are split, and
    those in its stored descriptions of subsets of rows, such as `age > 60`.
    """
    names = study.rows.column_names
    used = set(study.kept_columns)
    for question, answer in study.answers.items():
        if question.topic is Topic.SEGMENTS:
            [position] = match_names([question.subject], names)
            if position is not None:
                used.add(names[position])
        elif question.topic is Topic.REGIONS:
            for region in answer.regions:
                used.update(test.column for test, _ in region.conditions)
    return [name for name in study.rows.aside if name in used]


def _features_with_regions(result: Evaluation) -> list[int]:
    """Return the indices of the features for which a saved file stores their regions: the subsets
    of rows, such as `age > 60`, in which a feature matters much more or less.

    Usually these are the few most important. But regions cannot be found again from a file that
    omits some of the table's columns. Such a file stores them for all features with a positive
    importance, up to `MOST_EFFECTS`.
    """
    study = result.study
    if isinstance(study, Study) and set(study.rows.aside) - set(study.kept_columns):
        return [j for j in result.ranking[:MOST_EFFECTS].tolist() if result.mean[j] > result.null]
    return result.leading[:MOST_REGIONS]


def _with_answers(result: Evaluation, effects: Iterable[int], regions: Iterable[int]) -> Summary:
    """Return a copy of `result.study`, the record of the permutation run, whose `answers` also hold
    `result`'s importances and tables, so that they are saved with it.

    `effects` are the indices of the features whose mean-prediction curves to add. `regions` are
    those for which to add the subsets of rows, such as `age > 60`, in which the feature matters
    much more or less.
    """
    study = result.study
    for scorer in result.query.metric:
        if study.position_of(scorer) is None:
            study = replace(study, metrics=(*study.metrics, scorer))
    first = study.position_of(result.scorer)

    answers = dict(study.answers)
    for each in (result, *result.others):
        question = Question(Topic.IMPORTANCES, study.position_of(each.scorer), result.query.ratio)
        answers[question] = each
    for column, table in result.levels.items():
        answers[Question(Topic.SEGMENTS, first, column)] = table
    for by in (None, *result.levels):
        answers[Question(Topic.PERFORMANCE, first, by)] = result.known_performance(by)
    if result.worst is not None:
        answers[Question(Topic.WORST_ROWS, first, result.query.worst_rows)] = result.worst
    for feature in np.asarray(effects, int).tolist():
        answers[Question(Topic.EFFECT, None, feature)] = result.effect_of(feature)
    for feature in regions:
        answers[Question(Topic.REGIONS, first, feature)] = result.regions_of(feature)
    return replace(study, answers={key: each for key, each in answers.items() if each is not None})


def _with_used_rows(study: Study, scorer: Any, keep: Sequence[str]) -> Study:
    """Return a copy of the permutation run `study` without the data that a saved file does not
    need. It keeps the rows that its stored shuffles use, the model's columns, the columns that its
    stored results refer to, and those named in `keep`.

    If the metric `scorer` is the user's own code, which cannot be saved, the copy also records
    which rows that metric counts as wrongly predicted.
    """
    names = study.rows.column_names
    wanted = set(_columns_named(study))
    wanted.update(names[find_column(name, names, "to keep")] for name in keep)
    aside = {name: values for name, values in study.rows.aside.items() if name in wanted}
    answers = dict(study.answers)
    if study.shown is None and isinstance(storable(scorer), LostScorer):
        # The scorer says what counts as a miss, and it cannot be saved.
        question = Question(Topic.OUTCOMES, study.position_of(scorer))
        answers[question] = outcomes_of(study, scorer)
    return replace(study, rows=replace(study.rows, aside=aside), answers=answers).trimmed()


def _file_document(stream: IO[bytes], name: str) -> schema.Document:
    """Read an open .permgl file of any format, and return its contents as the decoded dict of the
    present format. `name` is the file's name, for error messages.
    """
    parts = archive.Archive(stream)
    encoded = parts.document()
    _require_known_format(encoded, schema.FORMAT, name)
    if encoded["format"] == 1:
        decode = Decoder(parts.arrays(), migrations.FORMAT_1_TYPES)
        return migrations.from_format_1(decode(encoded["result"]))
    return Decoder(parts.arrays())(encoded)


def _json_document(stream: IO[bytes], name: str) -> schema.Document:
    """Read an open file that `Result.to_json` wrote, and return it as the dict of the present
    .permgl format. `name` is the file's name, for error messages.
    """
    require_memory(_BYTES_PER_CHARACTER * os.fstat(stream.fileno()).st_size, f"Reading '{name}'")
    report = json.load(stream)
    _require_known_format(report, JSON_FORMAT, name)
    return migrations.from_json(report)


def _require_known_format(document: Any, newest: int, name: str) -> None:
    """Raise `PermglError`, advising an upgrade, if `document`, read from the file `name`, has a
    format number above `newest`.
    """
    if document["format"] > newest:
        raise PermglError(
            f"'{name}' has format {document['format']}, and this version of permgl reads formats "
            f"up to {newest}. Upgrade permgl."
        )
