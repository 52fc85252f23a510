"""Prepares a result's notes and warnings for display: sorts them by seriousness, merges those that
are alike, and removes the users' data values that they quote.
"""

import re
from collections.abc import Container, Iterable, Sequence

from permgl.analysis.evaluation import Evaluation
from permgl.data.remarks import Remark, in_plain_words
from permgl.study.study import Study
from permgl.support.text.phrases import listed, quoted

_QUOTED = re.compile(r"(?<!\w)'.*?'(?!\w)")
_ALL_QUOTED = re.compile(r"(?<!\w)'.*'(?!\w)")  # from the first opening quote to the last closing
_STRAY_QUOTE = re.compile(r"(?<!\w)'|'(?!\w)")
_NUMBER = r"-?\d[\d.e+\-]*"
_LISTED_NUMBERS = re.compile(rf"(?<=: ){_NUMBER}(, {_NUMBER})*(?=( and \S+ more)?\.( |$))")
_EMPTY_LIST = re.compile(r": (?:'…'|…)(?:, '…')*(?: and \S+ more)?(?=\.( |$))")
_COUNT = re.compile(r"\d[\d,.]*%?( rows?\b| cells?\b)?")
_KEPT_QUOTE = "\0"  # stands for the quotes around a name; remarks hold no control characters
_ONLY_NAMES = "Set aside", "Matched"  # remarks that start so quote nothing but columns' names


def without_values(remark: str, names: Container[str]) -> str:
    """Return the note or warning `remark` with the data values that it quotes or lists removed, so
    that a shared report does not reveal them.

    Quoted text stays if it is among `names`, such as "'age'", which include their quotation marks.
    """
    if remark.startswith(_ONLY_NAMES):
        return remark

    def keep_name(found: re.Match[str]) -> str:
        return found[0].replace("'", _KEPT_QUOTE) if found[0] in names else found[0]

    remark = _QUOTED.sub(keep_name, remark)
    # If a cell holds quotes itself, there is no telling where it ends.
    if _STRAY_QUOTE.search(_QUOTED.sub("", remark)):
        remark = _ALL_QUOTED.sub("'…'", remark)
    remark = _LISTED_NUMBERS.sub("…", _QUOTED.sub("'…'", remark))
    return _EMPTY_LIST.sub("", remark).replace(_KEPT_QUOTE, "'")


def for_programs(result: Evaluation, remarks: Iterable[str]) -> list[str]:
    """Return the notes or warnings `remarks` as they go into JSON: without the data values that
    they quote, but with their advice on which options to use.
    """
    if result.origin is None and not isinstance(result.study, Study):
        return list(remarks)  # they were read from JSON, which does not say which words are names
    names = _quoted_names(result)
    lines = []
    for remark in remarks:
        fact = in_plain_words(remark)
        lines.append(without_values(fact, names) + remark.removeprefix(fact))
    return lines


def for_sharing(result: Evaluation, remarks: Iterable[str]) -> list[str]:
    """Return the notes or warnings `remarks` as they go into an HTML report: alike ones merged, and
    without the data values that they quote or their advice on options.
    """
    names = _quoted_names(result)
    facts = []
    for remark in remarks:
        facts.append(Remark(without_values(in_plain_words(remark), names), weight=_weight(remark)))
    return merged(result, facts)


def merged(result: Evaluation, remarks: Iterable[str]) -> list[str]:
    """Return the notes or warnings `remarks`, with those that say the same of different columns
    merged into one that names the other columns.

    The most serious come first, and among equals those on the more important features.
    """
    names = _quoted_names(result)
    ranks: dict[str, int] = {}
    columns: dict[str, str] = {}
    for rank, feature in enumerate(result.ranking.tolist()):
        for column in result.members[feature]:
            ranks[quoted(column)] = rank
            columns[quoted(column)] = column

    def subject(remark: str) -> str:
        """Return the quoted name of the column that a note or warning is about, or "" unless it
        names exactly one of the model's columns.
        """
        named = {found for found in _QUOTED.findall(in_plain_words(remark)) if found in ranks}
        return named.pop() if len(named) == 1 else ""

    def priority(remark: str) -> tuple[int, int]:
        return -_weight(remark), ranks.get(subject(remark), -1)

    alike: dict[str, list[str]] = {}
    for remark in sorted(remarks, key=priority):
        pattern = remark
        if subject(remark):
            fact = without_values(in_plain_words(remark), names)
            pattern = _COUNT.sub("#", fact.replace(subject(remark), "#"))
        alike.setdefault(pattern, []).append(remark)

    lines = []
    for first, *rest in alike.values():
        others = [columns[subject(each)] for each in rest if subject(each) != subject(first)]
        lines.append(_with_others(first, list(dict.fromkeys(others))))
    return lines


def _with_others(remark: str, columns: Sequence[str]) -> str:
    """Return the note or warning `remark` with "Likewise for a and b." added, naming the other
    `columns` of which it is true. It goes before any advice on options.
    """
    if not columns:
        return str(remark)
    fact = in_plain_words(remark)
    return f"{fact} Likewise for {listed(columns)}.{remark.removeprefix(fact)}"


def _weight(remark: str) -> int:
    return remark.weight if isinstance(remark, Remark) else 0


def _quoted_names(result: Evaluation) -> set[str]:
    """Return the names of a result's columns, table and classes, each in the quotation marks that
    notes and warnings put around them.
    """
    names = [*result.features, *result.levels, result.positive]
    for members in result.members:
        names += members
    if result.origin is not None:
        names += [result.origin.target, result.origin.table, *result.origin.aside]
    if isinstance(result.study, Study) and result.study.classes is not None:
        names += result.study.classes.tolist()
    return {quoted(str(name)) for name in names}
