"""Writing files so that a failure leaves no partial file and harms no existing one."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from permgl.engine.result import Result
from permgl.errors import PermglError, printable
from permgl.frontends.platform import system
from permgl.report.charting import result_svg

if TYPE_CHECKING:
    from PyQt6.QtGui import QImage

MOST_BARS = 100
PNG_SCALE = 2


def checked(path: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    """The path, if it has one of the suffixes and can be written."""
    name, target = printable(path), Path(path).expanduser()
    if target.suffix.lower() not in suffixes:
        raise PermglError(f"Cannot write '{name}': its name must end in {' or '.join(suffixes)}.")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise PermglError(
            f"Cannot write '{name}': it is a folder or read-only. Choose another name."
        )
    try:
        # On Windows, tempfile would try names for hours in a folder that refuses them.
        trial = _beside(target)
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise PermglError(
            f"Cannot write '{name}': {error.strerror}. Choose another folder."
        ) from None
    return target


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name beside `path`, and puts that file in its place if all goes well."""
    temporary = _beside(path)
    try:
        yield temporary
        temporary.replace(path.resolve())
    except OSError as error:
        raise PermglError(f"Cannot write '{printable(path)}': {error.strerror or error}.") from None
    finally:
        with suppress(OSError):  # it was moved or, on Windows, is still open elsewhere
            temporary.unlink()


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".permgl-{uuid.uuid4().hex}{path.suffix.lower()}")


def save_text(text: str, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def save_image(image: "QImage", path: Path) -> None:
    with replacing(path) as temporary:
        if not image.save(str(temporary)):
            raise OSError("the picture could not be saved")


def check_chart_path(path: str | os.PathLike[str]) -> Path:
    target = checked(path, (".svg", ".png"))
    if target.suffix.lower() == ".png":
        system.require("svg")
    return target


def save_chart(result: Result, path: str | os.PathLike[str]) -> None:
    demo = bool(result.study and result.study.problem.lesson)
    target, svg = checked(path, (".svg", ".png")), result_svg(result, MOST_BARS, trials=demo)
    if target.suffix.lower() == ".svg":
        save_text(svg, target)
    else:
        from permgl.scene.raster import rasterise

        save_image(rasterise(svg, PNG_SCALE), target)


def save_numbers(result: Result, path: str | os.PathLike[str]) -> None:
    target = checked(path, (".csv", ".json"))
    save_text(result.to_csv() if target.suffix.lower() == ".csv" else result.to_json(), target)
