"""The four kinds of input that a user can ask about: the demo, files on disk, a model and table in
memory, or a finished result. These only describe the input; `permgl.loading` loads it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from permgl.options import bad_option, name_list, option, require_choices, require_whole
from permgl.presets import MAX_DEMO_ROWS, MAX_NOISE, MIN_DEMO_ROWS, PRESETS
from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_FOLDS

STUDY_SUFFIX = ".permgl"


@dataclass(frozen=True)
class Demo:
    """The choice of a built-in example, and of its size and noise."""

    preset: str = option("basic", "The built-in example to show.", choices=tuple(PRESETS))
    rows: int = option(
        20_000,
        f"How many rows are drawn, from {MIN_DEMO_ROWS} to {MAX_DEMO_ROWS:,}.",
        limits=(MIN_DEMO_ROWS, MAX_DEMO_ROWS),
        type=int,
        metavar="N",
    )
    noise: float = option(
        0.1,
        f"The share of flipped labels, up to {MAX_NOISE}.",
        limits=(0, MAX_NOISE),
        type=float,
        metavar="P",
    )
    sample: int = 0  # seeds the data

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise PermglError(
                f"There is no preset {self.preset!r}. Choose from: {', '.join(PRESETS)}."
            )
        if not isinstance(self.rows, Integral) or not MIN_DEMO_ROWS <= self.rows <= MAX_DEMO_ROWS:
            raise PermglError(
                f"The demo's rows must be a whole number from {MIN_DEMO_ROWS} to "
                f"{MAX_DEMO_ROWS:,}, not {self.rows!r}."
            )
        if not isinstance(self.noise, Real) or not 0 <= self.noise <= MAX_NOISE:
            raise PermglError(
                f"The demo's noise is a share of the labels, from 0 to {MAX_NOISE}, "
                f"not {self.noise!r}."
            )

    @classmethod
    def chosen(cls, **choices: Any) -> "Demo":
        """Return a `Demo` with the fields that the user set, `choices`. Raise if they set `rows` or
        `noise` for a preset of real data, where those would have no effect.
        """
        demo = cls(**choices)
        if not PRESETS[demo.preset].generated and choices.keys() & {"rows", "noise"}:
            raise PermglError(
                f"The {demo.preset} preset is real data, so rows and noise cannot be chosen. "
                "Leave them out."
            )
        return demo


def _folds(text: str) -> int | str:
    """Parse the value of --cv into a number of folds, or "none"."""
    if text != "none" and not (text.isdecimal() and len(text) < 10):
        raise PermglError(f"expected a number of folds or none, not {text!r}")
    return text if text == "none" else int(text)


def _column_names(ignore: Any) -> tuple[str, ...]:
    """Return the value of `ignore`, which may be one name or several, as a tuple."""
    if ignore is None:
        return ()
    if isinstance(ignore, str):
        return (ignore,)
    if not isinstance(ignore, Iterable):
        raise bad_option("ignore", "a column's name or a list of names", ignore)
    return tuple(map(str, ignore))


@dataclass(frozen=True, eq=False)
class Own:
    """The options that any input of the user's own takes, whether it is in files (`Files`) or in
    memory (`Given`): the task, cross-validation, which rows belong together, and columns to leave
    out.
    """

    _: KW_ONLY
    task: Literal["classification", "regression"] | None = option(
        None,
        "The kind of model. Needed only where neither the model nor the target shows it.",
        choices=("classification", "regression"),
    )
    positive: Any = option(
        None,
        "The positive one of two classes, and the class of a function's single score. By default "
        "1, or else the later in sorted order.",
        metavar="LABEL",
    )
    cv: Any = option(
        None,
        "Refit the model on this many folds, and predict each row with the fit that left it out. "
        "Python also takes a scikit-learn splitter. The default model does so on a small table, "
        "unless this is none.",
        type=_folds,
        metavar="N",
    )
    unit: Any = option(
        "auto",
        "The column that says which rows belong together, such as a customer ID. auto looks for "
        "one, and for duplicated rows; none does not. Python also takes an array, or None.",
        metavar="COLUMN",
    )
    time: Any = option(
        "auto",
        "The column that puts the rows of a series in order, or rows for the table's own order. "
        "auto looks for one; none does not. Python also takes an array, or None.",
        metavar="COLUMN",
    )
    offset: Any = option(
        None,
        "The column that is added to the model's raw score, as in training: for an exposure, its "
        "logarithm. It is never shuffled. Python also takes an array.",
        metavar="COLUMN",
    )
    ignore: tuple[str, ...] = option(
        (),
        "Columns to leave out. If your own model takes them, give cv too: its copies are then "
        "fitted without them.",
        type=name_list,
        action="extend",
        metavar="A,B",
    )
    seed: int = 0  # of any model that is fitted here, and of its split
    n_jobs: int = -1

    def __post_init__(self) -> None:
        require_choices(self)
        object.__setattr__(self, "ignore", _column_names(self.ignore))
        if isinstance(self.cv, Real):
            require_whole("cv", self.cv, 2, MAX_FOLDS)
        elif self.refits and (
            isinstance(self.cv, str | bytes)
            or not (hasattr(self.cv, "split") or isinstance(self.cv, Iterable))
        ):
            raise bad_option("cv", "a number of folds or a scikit-learn splitter", self.cv)

    @property
    def refits(self) -> bool:
        """Whether the user asked for cross-validation, so that the model is fitted again for each
        fold: `cv` is neither None nor "none".
        """
        return not (self.cv is None or (isinstance(self.cv, str) and self.cv == "none"))


@dataclass(frozen=True)
class Files(Own):
    """The paths of a table file and of a saved model, with the options for reading them. Without a
    model, a default one is fitted on part of the rows.
    """

    table: Path
    target: str = option(
        "",
        "The column of true values, or several as A,B. Without it, an importance is how far the "
        "predictions of --model move.",
        metavar="COLUMN",
    )
    model: Path | None = option(
        None,
        "A saved model. Loading joblib, PyTorch or pickle runs code, so name only one that you "
        "trust. Without it, a default model is fitted, and scored on held-out rows.",
        type=Path,
        metavar="FILE",
    )
    _: KW_ONLY
    trust: tuple[str, ...] = option(
        (),
        "Let a skops file load these unknown types; with none named, all of them.",
        nargs="?",
        const=["*"],
        type=name_list,
        action="extend",
        metavar="TYPES",
    )
    weight: str | None = option(None, "The column of each row's weight.", metavar="COLUMN")
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark, where 1.234 is ambiguous.", choices=(".", ","), metavar="MARK"
    )
    dates: Literal["dmy", "mdy"] | None = option(
        None, "The order of day and month, where 01/02/2024 is ambiguous.", choices=("dmy", "mdy")
    )
    missing: tuple[str, ...] = option(
        (),
        "A value that stands for a missing one, such as -999. COLUMN=VALUE confines it to a "
        "column, and none turns off the search for such numbers. Repeat it for several.",
        action="append",
        metavar="VALUE",
    )
    encoding: str = option("utf-8", "The encoding of a text file, such as cp1252.", metavar="NAME")
    sheet: str | None = option(
        None,
        "The sheet of a workbook. By default, the first visible one that has the target.",
        metavar="NAME",
    )
    no_header: bool = option(
        False, "The first row is data. The columns are then called column_1, column_2 and so on."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "table", Path(self.table).expanduser())
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise PermglError(
                f"There is no encoding {printable(repr(self.encoding))}. Name one (--encoding) "
                "such as utf-8, cp1252, latin-1, utf-16 or shift-jis."
            ) from None


@dataclass(frozen=True, eq=False)
class Given(Own):
    """A model, its features X and true values y as they were passed in Python, with their
    options.
    """

    model: Any
    X: Any
    y: Any = None
    _: KW_ONLY
    sample_weight: Any = option(
        None, "One weight for each row, or the name of the column that holds them.", flag=None
    )
    fit_params: Mapping[str, Any] | None = option(
        None,
        "More arguments for the model's fit under cv. Those with a value for each row are split by "
        "fold.",
        flag=None,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.fit_params is None or isinstance(self.fit_params, Mapping)):
            raise bad_option("fit_params", "a dict of the arguments of fit", self.fit_params)
        if self.fit_params and not self.refits:
            raise PermglError("fit_params is used only with cv. Give cv, or leave fit_params out.")
        if self.ignore and not self.refits:
            raise PermglError("ignore refits the model without those columns, so give cv too.")


@dataclass(frozen=True, eq=False)
class Saved:
    """A finished `Result` to display, with the path of its file if it came from one. It has no
    model, so nothing new can be predicted.
    """

    result: Any
    path: Path | None = None


Source = Demo | Files | Given | Saved
