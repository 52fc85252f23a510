"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import csv
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from permgl import __version__
from permgl.datasets.presets import MAX_DEMO_ROWS, MAX_NOISE, MIN_DEMO_ROWS, PRESETS
from permgl.errors import printable

# Options are None unless given, so that defaults have one home and a stray option can be refused.
TABLE_OPTIONS = ("target", "model", "trust", "task", "positive", "ignore", "decimal", "dates")
DEMO_OPTIONS = ("preset", "rows", "noise")

_SUMMARIES = {
    "view": "watch the test in a window (the default)",
    "run": "print the importances",
    "record": "write the animation to a file, with no display",
    "doctor": "check the display, the GL driver and the system libraries",
}
_EXAMPLES = """examples:
  permgl
  permgl run table.csv --target price
  permgl view test.csv --target label --model model.joblib
  permgl record demo.mp4 --preset twin

`permgl COMMAND --help` lists a command's options."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"permgl: error: {printable(message)}. See `{self.prog} --help`.\n")


def parse(argv: Sequence[str]) -> Namespace:
    """The arguments, with `command` and whether it was `implied`. Exits on a mistake."""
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
    _add_record(parsers["record"])

    first = argv[0] if argv else "--"
    implied = first not in parsers
    if first in ("-h", "--help", "--version") or (implied and first.isalpha()):
        top.parse_args(argv[:1])  # prints the help or the version, or refuses the word
    command = "view" if implied else first
    parser = parsers[command]
    arguments, strays = parser.parse_known_intermixed_args(argv[0 if implied else 1 :])
    if strays:
        parser.error(_explain_stray(strays, command, parsers))
    if command != "doctor":
        _check(arguments, parser)
    arguments.command, arguments.implied = command, implied
    return arguments


def _add_view(parser: ArgumentParser) -> None:
    parser.add_argument("--window", choices=("qt", "glfw"), help="glfw is bare, driven by keys")
    _add_input(parser)


def _add_run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    add("--chart", type=Path, metavar="FILE", help="also save the chart, as .svg or .png")
    add("--by", action="append", metavar="COLUMN", help="importance within each of its levels")
    add("--worst-rows", type=int, metavar="N", help="the N rows that each feature breaks most")
    add("--scheduler", metavar="ADDRESS", help="spread a slow model over this Dask cluster")
    _add_input(parser)


def _add_record(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help="a .mp4, .gif or .png file")
    add("--seconds", type=float, metavar="S", help="length (default: to suit the trials)")
    add("--fps", type=int, metavar="N", help="frames a second (default: 30)")
    add("--size", type=_size, metavar="WxH", help="in pixels (default: 1280x720)")
    _add_input(parser)


def _add_input(parser: ArgumentParser) -> None:
    parser.add_argument(
        "table",
        nargs="?",
        type=Path,
        metavar="TABLE",
        help="a CSV or TSV (also compressed), Parquet or xlsx file; without one, the demo",
    )
    add = parser.add_argument_group("with a TABLE").add_argument
    add("--target", metavar="COLUMN", help="the column of true values (required)")
    add(
        "--model",
        type=Path,
        metavar="FILE",
        help="a joblib, pickle, skops, LightGBM or XGBoost file. Loading joblib or pickle runs "
        "code, so name only a file that you trust. Without it, a default model is fitted on "
        "part of the rows and judged on the rest",
    )
    add(
        "--trust",
        nargs="?",
        const=["*"],
        type=_names,
        action="extend",
        metavar="TYPES",
        help="let a skops file load these unknown types; with none named, all of them",
    )
    add("--task", choices=("classification", "regression"), help="settles an ambiguous target")
    add("--positive", metavar="LABEL", help="the positive one of two classes")
    add("--ignore", type=_names, action="extend", metavar="A,B", help="columns to leave out")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where 1.234 is ambiguous")
    add("--dates", choices=("dmy", "mdy"), help="the order, where 01/02/2024 is ambiguous")

    add = parser.add_argument_group("without a TABLE (the demo)").add_argument
    add("--preset", choices=PRESETS, metavar="NAME", help=f"{', '.join(PRESETS)} (default: basic)")
    add(
        "--rows", type=int, metavar="N", help=f"{MIN_DEMO_ROWS} to {MAX_DEMO_ROWS} (default: 20000)"
    )
    add("--noise", type=float, metavar="P", help=f"flipped labels, 0 to {MAX_NOISE} (default: 0.1)")

    add = parser.add_argument_group("the test").add_argument
    add("--repeats", type=int, metavar="K", help="shuffles of each feature (default: 10)")
    add("--seed", type=int, metavar="S", help="as scikit-learn's random_state (default: 0)")
    add("--metric", action="append", metavar="NAME", help="a scikit-learn scorer; repeatable")
    add(
        "--group",
        type=_group,
        action="append",
        metavar="NAME=A,B",
        help="shuffle these columns together; repeatable. `--group auto` groups related columns",
    )
    add("--conditional", action="store_true", help="swap values only among similar rows")
    add("--ratio", action="store_true", help="loss over baseline loss, instead of the difference")
    add("--max-rows", type=int, metavar="N", help="score a random sample of at most N rows")
    add("--jobs", type=int, metavar="N", help="workers (default: -1, every core)")


def _names(text: str) -> list[str]:
    """Names between commas. One that holds a comma is put in double quotes, as in CSV."""
    names = [name.strip() for row in csv.reader(text.splitlines()) for name in row if name.strip()]
    if not names:
        raise ArgumentTypeError("expected at least one name")
    return names


def _group(text: str) -> tuple[str, list[str]] | None:
    """A group's name and columns, or None for automatic groups."""
    if text == "auto":
        return None
    name, equals, columns = text.partition("=")
    if not (name.strip() and equals):
        raise ArgumentTypeError(f"expected auto or NAME=A,B, not {text!r}")
    return name.strip(), _names(columns)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text)):
        raise ArgumentTypeError(f"expected a size such as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


def _explain_stray(strays: list[str], command: str, parsers: dict[str, _Parser]) -> str:
    from difflib import get_close_matches

    option = strays[0].partition("=")[0]
    known = {name: re.findall(r"--[a-z-]+", p.format_usage()) for name, p in parsers.items()}
    if owners := [f"`permgl {name}`" for name, options in known.items() if option in options]:
        return f"{option} applies to {' and '.join(owners)}, not to `permgl {command}`"
    nearest = get_close_matches(option, known[command], n=1)
    hint = f" (did you mean {nearest[0]}?)" if nearest and option.startswith("-") else ""
    return f"unrecognized arguments: {' '.join(strays)}{hint}"


def _check(arguments: Namespace, parser: ArgumentParser) -> None:
    """Refuse options that would have no effect together."""
    given = {name for name, value in vars(arguments).items() if value is not None}
    if arguments.table is None:
        for name in given.intersection(TABLE_OPTIONS):
            parser.error(f"--{name} applies to a table, so name a TABLE file too")
    else:
        for name in given.intersection(DEMO_OPTIONS):
            hint = " (--max-rows samples a table)" if name == "rows" else ""
            parser.error(f"--{name} applies only to the demo, not to a table{hint}")
        if "target" not in given:
            parser.error("a table needs --target COLUMN, the column of true values")
        if "trust" in given and "model" not in given:
            parser.error("--trust applies only to a skops file given with --model")
    groups = arguments.group or []
    if None in groups and len(groups) > 1:
        parser.error("--group auto cannot be combined with other groups")
    if None not in groups and len(dict(groups)) < len(groups):
        parser.error("each --group needs its own name")
    if getattr(arguments, "format", None) == "csv":
        if len(arguments.by or ()) + bool(arguments.worst_rows) > 1:
            parser.error("CSV holds one table, so give one --by or --worst-rows, or use JSON")
    elif "out" in given and arguments.out.suffix.lower() == ".png":
        for name in given.intersection(("seconds", "fps")):
            parser.error(f"--{name} applies to an animation, not to a .png")
