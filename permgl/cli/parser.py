"""Defines and checks the command line's arguments. It imports nothing heavy, so that `--help` is
instant.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from permgl.clip import ClipOptions
from permgl.options import FROM_A_STUDY, Options, SelectOptions, declared
from permgl.sources import STUDY_SUFFIX, Demo, Files
from permgl.support.errors import PermglError, printable
from permgl.version import __version__

_SUMMARIES = {
    "view": "watch the test in a window (the default)",
    "run": "print the importances",
    "select": "find the columns that can go, by refitting without them",
    "record": "write the animation to a file, with no display",
    "compare": "set saved studies side by side",
    "doctor": "check the display, the GL driver and the system libraries",
}
_TABLE_FILES = (
    "a CSV, JSON, Parquet, Feather, ORC, Excel, Stata or SAS file, or a folder of Parquet files"
)
_EXAMPLES = """examples:
  permgl
  permgl run table.csv --target price
  permgl view test.csv --target label --model model.joblib
  permgl run test.csv --target label --model model.joblib --save new.permgl --report audit.html
  permgl select table.csv --target price
  permgl compare old.permgl new.permgl
  permgl record demo.mp4 --preset twin

`permgl COMMAND --help` lists a command's options."""


class _Parser(ArgumentParser):
    """An argument parser whose errors are one line that points to the help."""

    def error(self, message: str) -> NoReturn:
        if message.endswith("expected one argument"):
            message += " (join one that starts with a dash to it, as in --missing=-1e9)"
        self.exit(2, f"permgl: error: {printable(message)}. See `{self.prog} --help`.\n")


def parse(argv: Sequence[str]) -> Namespace:
    """Parse a command line, or exit with an error. The result also has `command`, the subcommand's
    name, and `implied`, which is True if none was typed and "view" was assumed.
    """
    top = _Parser(
        prog="permgl",
        description="See which features a model relies on, by watching it break.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"permgl {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _SUMMARIES.items()
    }
    _add_view(parsers["view"])
    _add_run(parsers["run"])
    _add_select(parsers["select"])
    _add_record(parsers["record"])
    _add_compare(parsers["compare"])

    first = argv[0] if argv else "--"
    implied = first not in parsers
    mistyped = implied and first.isalpha() and not Path(first).exists()
    if first in ("-h", "--help", "--version") or mistyped:
        top.parse_args(argv[:1])  # prints the help or the version, or refuses the word
    command = "view" if implied else first
    parser = parsers[command]
    arguments, strays = parser.parse_known_intermixed_args(argv[0 if implied else 1 :])
    if strays:
        parser.error(_explain_stray(strays, command, parsers))
    if getattr(arguments, "light", False) and arguments.chart is None:
        parser.error("--light applies to a chart, so give --chart FILE too")
    if command == "compare" and len(arguments.studies) < 2:
        parser.error("compare takes two or more studies")
    if command == "select":
        _gather(arguments, parser)
        _check_select(arguments, parser)
    elif command not in ("compare", "doctor"):
        _gather(arguments, parser)
        _check(arguments, parser)
    arguments.command, arguments.implied = command, implied
    return arguments


def _add_view(parser: ArgumentParser) -> None:
    """Add the arguments of `permgl view`."""
    parser.add_argument("--window", choices=("qt", "glfw"), help="glfw is bare, driven by keys")
    _add_input(parser)


def _add_run(parser: ArgumentParser) -> None:
    """Add the arguments of `permgl run`."""
    _add_output(parser)
    add = parser.add_argument
    add(
        "--details",
        action="store_true",
        help="print every feature and metric, with standard errors, p-values and regions",
    )
    add(
        "--proxies",
        metavar="COLUMN",
        help="also find the model's columns that predict this one, such as a protected attribute",
    )
    add(
        "--save",
        type=Path,
        metavar="FILE",
        help=f"also save the study, as {STUDY_SUFFIX}; it holds the table's rows",
    )
    _add_scheduler(parser)
    _add_input(parser, results=True)


def _add_select(parser: ArgumentParser) -> None:
    """Add the arguments of `permgl select`."""
    parser.add_argument("table", type=Path, metavar="TABLE", help=_TABLE_FILES)
    _add_output(parser)
    _add_scheduler(parser)
    _add_options(parser, "the selection", SelectOptions, False)
    _add_options(parser, "the table and the model", Files, False)


def _add_scheduler(parser: ArgumentParser) -> None:
    """Add the option that names a Dask cluster."""
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="spread a slow model over this Dask cluster"
    )


def _add_record(parser: ArgumentParser) -> None:
    """Add the arguments of `permgl record`."""
    parser.add_argument("out", type=Path, metavar="OUT", help="a .mp4, .gif or .png file")
    _add_options(parser, "the clip", ClipOptions, False)
    _add_input(parser)


def _add_compare(parser: ArgumentParser) -> None:
    """Add the arguments of `permgl compare`."""
    parser.add_argument(
        "studies",
        nargs="+",
        type=Path,
        metavar="STUDY",
        help=f"a {STUDY_SUFFIX} file, or a result as .json; each is compared with the first",
    )
    parser.add_argument("--details", action="store_true", help="print every feature that is used")
    _add_output(parser)


def _add_output(parser: ArgumentParser) -> None:
    """Add the options for the printed format, the chart and the report."""
    add = parser.add_argument
    add("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    add("--chart", type=Path, metavar="FILE", help="also save the chart, as .svg or .png")
    add("--light", action="store_true", help="give that chart colours for paper")
    add("--report", type=Path, metavar="FILE", help="also save a report, as .html")


def _add_input(parser: ArgumentParser, results: bool = False) -> None:
    """Add the TABLE argument and the flags for reading it, for the demo and for the shuffles.
    `results` includes the flags that only `permgl run` takes, such as --by.
    """
    parser.add_argument(
        "table",
        nargs="?",
        type=Path,
        metavar="TABLE",
        help=f"{_TABLE_FILES}; or a saved study ({STUDY_SUFFIX}); without one, the demo",
    )
    _add_options(parser, "with a TABLE", Files, results)
    _add_options(parser, "without a TABLE (the demo)", Demo, results)
    _add_options(parser, "the test", Options, results)


def _add_options(parser: ArgumentParser, title: str, kind: Any, results: bool) -> None:
    """Add to `parser` a group of flags headed `title`, from the fields of the options dataclass
    `kind`. Each defaults to None. Flags that only `permgl run` takes are added only if `results` is
    True.
    """
    group = parser.add_argument_group(title)
    flags = _flags(kind)
    for field, option in declared(kind):
        if (flag := flags.get(field.name)) is None or (option.only_results and not results):
            continue
        settings = dict(option.argparse)
        if field.default is False:
            settings["action"] = "store_true"
        if settings.get("type") not in (None, int, float):
            settings["type"] = _explaining(settings["type"])
        usual = "x".join(map(str, field.default)) if type(field.default) is tuple else field.default
        text = option.help + (f" Default: {usual}." if usual else "")
        group.add_argument(
            flag, dest=field.name, default=None, help=text.replace("%", "%%"), **settings
        )


def _flags(*kinds: Any) -> dict[str, str]:
    """Map each field of the options dataclasses `kinds` to its flag, such as "max_rows" to
    "--max-rows".
    """
    return {
        field.name: "--" + (option.flag or field.name.replace("_", "-"))
        for kind in kinds
        for field, option in declared(kind)
        if option.flag is not None
    }


def _explaining(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap a value's parser so that argparse shows the message of its `PermglError`."""

    def parsed(text: str) -> Any:
        try:
            return parse(text)
        except PermglError as error:
            raise ArgumentTypeError(str(error)) from None

    return parsed


def _gather(arguments: Namespace, parser: ArgumentParser) -> None:
    """Replace each list that argparse made from a repeated flag, in `arguments`, by the value that
    the option takes, such as a tuple or a mapping. Exit if the values conflict.
    """
    for field, option in (*declared(Files), *declared(Options)):
        if isinstance(values := getattr(arguments, field.name, None), list):
            try:
                setattr(arguments, field.name, (option.gather or tuple)(values))
            except PermglError as error:
                parser.error(f"{_flags(Files, Options)[field.name]}: {error}")


def _explain_stray(strays: list[str], command: str, parsers: dict[str, _Parser]) -> str:
    """Return the error message for the unknown arguments `strays`. It names the subcommands that do
    take the first of them, or else a similar flag of `command`.
    """
    from difflib import get_close_matches

    option = strays[0].partition("=")[0]
    known = {name: re.findall(r"--[a-z-]+", p.format_usage()) for name, p in parsers.items()}
    if owners := [f"`permgl {name}`" for name, options in known.items() if option in options]:
        return f"{option} applies to {' and '.join(owners)}, not to `permgl {command}`"
    nearest = get_close_matches(option, known[command], n=1)
    hint = f" (did you mean {nearest[0]}?)" if nearest and option.startswith("-") else ""
    return f"unrecognized arguments: {' '.join(strays)}{hint}"


def _check(arguments: Namespace, parser: ArgumentParser) -> None:
    """Exit with an error if the options do not fit the input or each other. Also set
    `arguments.saved`, which says whether the input is a saved run.
    """
    given = {name for name, value in vars(arguments).items() if value is not None}
    suffix = arguments.table.suffix.lower() if arguments.table else ""
    arguments.saved = suffix == STUDY_SUFFIX or (
        suffix == ".json" and not given & {"target", "model"}
    )
    (_check_study if arguments.saved else _check_table)(arguments, given, parser)
    if getattr(arguments, "format", None) == "csv":
        tables = len(arguments.by or ()) + len(arguments.why or ())
        if tables + bool(arguments.worst_rows) + bool(arguments.pairs) + ("proxies" in given) > 1:
            parser.error(
                "CSV holds one table, so give one --by, --worst-rows, --pairs, --why or --proxies, "
                "or use JSON"
            )
    elif "out" in given and arguments.out.suffix.lower() == ".png":
        for name in given.intersection(("seconds", "fps")):
            parser.error(f"--{name} applies to an animation, not to a .png")


def _check_select(arguments: Namespace, parser: ArgumentParser) -> None:
    """Exit with an error if `permgl select` was given a saved run in place of a table, no --target,
    or --cv none.
    """
    given = {name for name, value in vars(arguments).items() if value is not None}
    if arguments.table.suffix.lower() == STUDY_SUFFIX:
        parser.error("select refits a model, so it takes a table and not a saved study")
    if "target" not in given:
        parser.error("select needs --target COLUMN, the column of true values")
    if arguments.cv == "none":
        parser.error("select needs folds, so give --cv a number from 3 up, or leave it out")
    _check_table(arguments, given, parser)


def _check_table(arguments: Namespace, given: set[str], parser: ArgumentParser) -> None:
    """Exit with an error if the options named in `given` do not fit the input: options of the
    built-in demo with a table file, options for a table file without one, or a table file with
    neither --target nor --model.
    """
    for name, flag in _flags(Demo if arguments.table else Files).items():
        if name in given and arguments.table:
            hint = " (--max-rows samples a table)" if name == "rows" else ""
            parser.error(f"{flag} applies only to the demo, not to a table{hint}")
        elif name in given:
            parser.error(f"{flag} applies to a table, so name a TABLE file too")
    if arguments.table is not None:
        if not given & {"target", "model"}:
            parser.error("a table needs --target COLUMN, the column of true values, or a --model")
        if "trust" in given and "model" not in given:
            parser.error("--trust applies only to a skops file given with --model")


def _check_study(arguments: Namespace, given: set[str], parser: ArgumentParser) -> None:
    """Exit with an error if any option named in `given` needs a new run of the model. This is for
    an input that is a saved .permgl file, which holds no model.
    """
    for name, flag in {**_flags(Files, Demo, Options), "scheduler": "--scheduler"}.items():
        if name in given and name not in FROM_A_STUDY:
            parser.error(f"{flag} needs a new run, and a saved study holds no model")
