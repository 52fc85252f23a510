"""Writing files so that a failure leaves no partial file and harms no existing one."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from permgl.support.errors import PermglError, printable


def checked(path: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    """Return `path` as a `Path` to write to. Raise `PermglError` if it ends in none of `suffixes`,
    or cannot be written.
    """
    name = printable(path)
    target = Path(path).expanduser()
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
    """Yield an empty file beside `path` to write to, and move it into place if all goes well.

    It has the permissions of the file that it replaces from the start, so a private one stays so.
    """
    temporary = _beside(path)
    try:
        if path.exists():
            temporary.touch(stat.S_IMODE(path.stat().st_mode), exist_ok=False)
            shutil.copymode(path, temporary)  # the umask may have taken some rights away
        else:
            temporary.touch(exist_ok=False)
        yield temporary
        temporary.replace(path.resolve())
    except OSError as error:
        raise PermglError(f"Cannot write '{printable(path)}': {error.strerror or error}.") from None
    finally:
        with suppress(OSError):  # it was moved or, on Windows, is still open elsewhere
            temporary.unlink()


def _beside(path: Path) -> Path:
    """Return a new hidden name in the same folder as a path, with the same suffix."""
    return path.resolve().with_name(f".permgl-{uuid.uuid4().hex}{path.suffix.lower()}")


def save_text(text: str, path: Path) -> None:
    """Write `text` to `path` in UTF-8, with its line ends unchanged. If that fails, any existing
    file stays as it was.
    """
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
