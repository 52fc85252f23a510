"""The options of a permutation test, and the one way in which any option is declared.

A field made by `option` is a keyword of the Python functions, a flag of the command and a line of
their help. The first sentence of that help is also the window's tooltip. This module
imports nothing heavy, so that `--help` is instant.
"""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_REPEATS, MAX_ROWS

T = TypeVar("T")

# The options that need no new run. A saved study has the last two if it was saved with them.
FROM_A_STUDY = ("metric", "ratio", "by", "worst_rows", "pairs", "why")


@dataclass(frozen=True)
class Option:
    """The help, the flag and the limits with which a dataclass's field is offered to users."""

    help: str
    flag: str | None  # on the command line; None where only Python has the option
    python: bool  # whether it is a keyword of the Python functions
    only_results: bool  # whether it concerns only the calls and commands that give a result
    # For argparse: metavar, choices, type, action and so on. `gather` then finishes the value.
    argparse: Mapping[str, Any]
    gather: Callable[[Any], Any] | None
    limits: tuple[Any, Any] | None  # the least and the greatest value

    @property
    def summary(self) -> str:
        """The first sentence of the option's help, which mentions no flag or keyword, for a
        tooltip.
        """
        return self.help.split(". ")[0].removesuffix(".") + "."


def option(
    default: Any,
    help: str,
    *,
    flag: str | None = "",
    python: bool = True,
    only_results: bool = False,
    gather: Callable[[Any], Any] | None = None,
    limits: tuple[Any, Any] | None = None,
    **argparse: Any,
) -> Any:
    """Return a dataclass field with this `default` that users can set, as a keyword in Python and
    as a flag of the command, both described by `help`.

    `flag` is the flag's name: "" for the field's name, and None for no flag. `python=False` drops
    the keyword. `only_results` hides the option from calls that return no result, such as `show`.
    `argparse` goes to `add_argument`, and `gather` converts what that parsed. `limits` are the
    least and greatest value.
    """
    described = Option(help, flag, python, only_results, argparse, gather, limits)
    return field(default=default, metadata={"option": described})


def declared(kind: Any) -> list[tuple[Field[Any], Option]]:
    """Return (field, `Option`) for each field of the dataclass `kind` that users can set. The
    `Option` holds its help, flag and limits.
    """
    return [(each, each.metadata["option"]) for each in fields(kind) if "option" in each.metadata]


def declaration(kind: Any, name: str) -> Option:
    """Return the `Option` (help, flag and limits) of the field `name` of the dataclass `kind`."""
    return next(described for each, described in declared(kind) if each.name == name)


def limits_of(kind: Any, name: str) -> tuple[Any, Any]:
    """Return the least and the greatest value allowed for the field `name` of the dataclass
    `kind`.
    """
    limits = declaration(kind, name).limits
    assert limits is not None
    return limits


def pick(kind: Callable[..., T], values: Mapping[str, Any], **more: Any) -> T:
    """Return an instance of the dataclass `kind`, built from the keywords `more` and from those
    entries of `values` that it has a field for. Other entries are ignored.
    """
    names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in values.keys() & names}, **more)


def name_list(text: str) -> list[str]:
    """Split text into names at its commas. A name with a comma is in double quotes, as in CSV."""
    names = [name.strip() for row in csv.reader(text.splitlines()) for name in row if name.strip()]
    if not names:
        raise PermglError("expected at least one name")
    return names


def _groups(texts: Sequence[str]) -> Any:
    """Parse the values of all --group flags. Return "auto" for that word alone, and otherwise
    {group's name: its columns} from texts such as "size=height,weight".
    """
    if "auto" in texts:
        if len(texts) > 1:
            raise PermglError("auto cannot be combined with other groups")
        return "auto"
    groups = {}
    for text in texts:
        name, equals, columns = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise PermglError(f"expected auto or NAME=A,B, not {text!r}")
        if name in groups:
            raise PermglError("each group needs its own name")
        groups[name] = name_list(columns)
    return groups


@dataclass(frozen=True, eq=False)
class Options:
    """The user's settings for a permutation test, such as its metric, repeats and groups of
    columns. What model and table it runs on is not among them.
    """

    metric: Any = option(
        (),
        "The score whose drop is a feature's importance. Give a scikit-learn scorer's name; "
        "several give several results. Python also takes scorers f(model, X, y). By default R², "
        "accuracy, or for two classes ROC AUC and accuracy.",
        action="append",
        metavar="NAME",
    )
    repeats: int = option(
        10, "Shuffles of each feature.", limits=(1, MAX_REPEATS), type=int, metavar="K"
    )
    seed: int = option(
        0,
        "The random seed. It gives the same shuffles as scikit-learn's random_state.",
        type=int,
        metavar="S",
    )
    groups: Mapping[str, Sequence[str]] | Literal["auto"] | None = option(
        None,
        "Shuffle related columns together, as one feature. Name each group and its columns, or "
        "let auto find them.",
        flag="group",
        action="append",
        metavar="NAME=A,B",
        gather=_groups,
    )
    conditional: bool = option(
        False, "Shuffle only among rows that are similar in the other columns."
    )
    ratio: bool = option(
        False, "Report the shuffled loss divided by the baseline loss, not their difference."
    )
    by: Any = option(
        (),
        "Also give the importances within each level of this column or of the target, using every "
        "row.",
        only_results=True,
        action="append",
        metavar="COLUMN",
    )
    worst_rows: int = option(
        0,
        "For each feature, list this many rows whose loss its shuffle raises most.",
        only_results=True,
        type=int,
        metavar="N",
    )
    pairs: bool = option(False, "List the pairs of features that act together.", only_results=True)
    why: Any = option(
        (),
        "Explain the prediction for a row, feature by feature. Rows are counted from 0, without "
        "the header.",
        only_results=True,
        action="append",
        type=int,
        metavar="ROW",
    )
    max_rows: int | None = option(
        None, "Score a random sample of at most this many rows.", type=int, metavar="N"
    )
    evaluator: Literal["auto", "model"] = option(
        "auto",
        "auto takes an exact shortcut where it can. model takes none, and calls the model on the "
        "whole table for each shuffle.",
        choices=("auto", "model"),
    )
    n_jobs: int = option(
        -1,
        "The number of workers; -1 uses every core. No result depends on it.",
        flag="jobs",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        for name in ("metric", "by"):  # each becomes a tuple
            object.__setattr__(self, name, _several(getattr(self, name)))
        require_whole("repeats", self.repeats, *limits_of(self, "repeats"))
        require_whole("seed", self.seed, 0, 2**32 - 1)
        require_whole("worst_rows", self.worst_rows, 0, MAX_ROWS)
        rows = _several(self.why.tolist() if hasattr(self.why, "tolist") else self.why)
        for row in rows:
            require_row("why", row)
        object.__setattr__(self, "why", tuple(dict.fromkeys(map(int, rows))))
        if self.max_rows is not None:
            require_whole("max_rows", self.max_rows, 2, MAX_ROWS)
        if not _is_whole(self.n_jobs) or self.n_jobs == 0:
            raise bad_option("n_jobs", "a number of workers, or -1 for every core", self.n_jobs)
        require_choices(self)
        for metric in self.metric:
            if not (isinstance(metric, str) or callable(metric)):
                raise bad_option("metric", "a scorer's name or a callable(model, X, y)", metric)
        for name in self.by:
            if not isinstance(name, str):
                raise PermglError(
                    f"by takes a column's name or a list of names as str, not {type(name).__name__}"
                    ". To split by other values, add them to X as a column."
                )
        dimensions = getattr(self.groups, "ndim", 0)
        if isinstance(self.groups, list | tuple) or dimensions > 0:
            raise PermglError(
                'groups names columns to shuffle together: "auto", or a dict such as {"size": '
                '["x", "y"]}. To say which rows belong together, as groups does in scikit-learn, '
                "give those values as unit."
            )
        if not (self.groups is None or isinstance(self.groups, Mapping) or self.groups == "auto"):
            raise bad_option("groups", '"auto" or a dict such as {"size": ["x", "y"]}', self.groups)


def _same_as(name: str) -> Any:
    """Return a dataclass field with the default, help and flag of the field `name` of `Options`, so
    that another dataclass can offer the same option.
    """
    [original] = [each for each in fields(Options) if each.name == name]
    return field(default=original.default, metadata=original.metadata)


@dataclass(frozen=True, eq=False)
class SelectOptions:
    """The user's settings for a selection of columns, such as its metric and how much score may be
    given up. What model and table it runs on is not among them.
    """

    metric: Any = option(
        None,
        "The score to keep. Give a scikit-learn scorer's name; Python also takes a scorer "
        "f(model, X, y). By default R², accuracy, or for two classes ROC AUC.",
        metavar="NAME",
    )
    tolerance: float | None = option(
        None,
        "How much of the score may be given up, in the metric's units. By default 0.005, or for "
        "an error, 0.005 times that of a constant guess.",
        type=float,
        metavar="T",
    )
    losses: bool = option(
        False, "Refit without each kept column in turn, and give the score that is lost."
    )
    groups: Mapping[str, Sequence[str]] | Literal["auto"] | None = _same_as("groups")
    max_rows: int | None = option(
        None,
        "Choose and fit on a random sample of about this many rows. By default all, or 200,000 for "
        "the default model.",
        type=int,
        metavar="N",
    )
    seed: int = option(0, "The random seed of the folds, shuffles and fits.", type=int, metavar="S")
    n_jobs: int = _same_as("n_jobs")

    def __post_init__(self) -> None:
        if isinstance(self.metric, list | tuple):
            raise bad_option("metric", "a single scorer or its name", self.metric)
        pick(Options, vars(self))  # which checks the options that the two have in common
        require_choices(self)
        tolerance = self.tolerance
        if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance < inf):
            raise bad_option("tolerance", "a number from 0 up", tolerance)

    @classmethod
    def of(cls, options: Options) -> "SelectOptions":
        """Return the settings for a selection of columns that take over a permutation test's
        `options`: its first metric, groups, seed and number of workers.
        """
        metric = options.metric[0] if options.metric else None
        return cls(metric, groups=options.groups, seed=options.seed, n_jobs=options.n_jobs)


def require_choices(chosen: Any) -> None:
    """Raise if a field of `chosen`, a dataclass of options, is a switch that is not True or False,
    or has a value outside its declared choices.
    """
    for each, described in declared(chosen):
        value = getattr(chosen, each.name)
        choices = (True, False) if each.default is False else described.argparse.get("choices")
        if choices and value is not each.default and value not in tuple(choices):
            raise bad_option(each.name, " or ".join(map(repr, choices)), value)


def require_whole(name: str, value: Any, low: int, high: int) -> None:
    """Raise unless `value` is a whole number from `low` to `high`. `name` is the option's name in
    the error.
    """
    if not (_is_whole(value) and low <= value <= high):
        raise bad_option(name, f"a whole number from {low:,} to {high:,}", value)


def require_row(name: str, value: Any) -> None:
    """Raise unless `value` is a whole number from 0 up, as a row's position is. `name` is the
    option's name in the error.
    """
    if not _is_whole(value) or value < 0:
        raise bad_option(name, "a row's position in the table, counted from 0", value)


def bad_option(name: str, wanted: str, value: Any) -> PermglError:
    """Return the `PermglError` which says that option `name` must be `wanted`, not `value`."""
    return PermglError(f"{name} must be {wanted}, not {printable(repr(value))}.")


def _is_whole(value: Any) -> bool:
    """Return whether a value is an integer, and not True or False."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def _several(value: Any) -> tuple[Any, ...]:
    """Return an option's `value` as a tuple: empty for None, the items of a list or a tuple, and
    otherwise the value alone.
    """
    if value is None:
        return ()
    if isinstance(value, list | tuple):
        return tuple(value)
    return (value,)
