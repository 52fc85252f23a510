"""The bytes of a text file that may be compressed, and that may unpack to far more than fits."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from permgl.support.errors import PermglError, printable
from permgl.support.limits import MAX_LINE_BYTES
from permgl.support.text.phrases import counted, listing

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz")

_BLOCK = 1 << 20
_ENOUGH_TO_JUDGE = 1 << 24  # unpacked bytes, from which the whole file's size is estimated

# Is told the estimated bytes and lines of the whole unpacked file, and raises if they are too many.
RequireRoom = Callable[[int, int], None]


def is_compressed(path: Path) -> bool:
    """Whether the suffix is that of a compressed file or an archive."""
    return path.suffix.lower() in COMPRESSED


def inner_name(path: Path) -> str:
    """The name of the file within: t.csv for t.csv.gz, or an archive's only member."""
    with path.open("rb") as file, ExitStack() as stack:
        return _unpack(path, file, stack)[1]


@contextmanager
def open_bytes(
    path: Path, require_room: RequireRoom | None = None, short_lines: bool = True
) -> Iterator[IO[bytes]]:
    """The unpacked bytes. With `require_room`, their amount is checked as they are read."""
    with path.open("rb") as file, ExitStack() as stack:
        stream = _unpack(path, file, stack)[0]
        if require_room:
            checked = _CheckedStream(path, file, stream, require_room, short_lines)
            stream = io.BufferedReader(checked, _BLOCK)
        yield stream


def line_too_long(path: Path) -> PermglError:
    """The refusal of a file with no end of line in sight."""
    return PermglError(
        f"{printable(path.name)} has a line of over {MAX_LINE_BYTES // 10**6} MB, which is the "
        "limit. Export it again, with one row on each line."
    )


def _unpack(path: Path, file: IO[bytes], stack: ExitStack) -> tuple[Any, str]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(file))
        name = _only_member(path, [each for each in zipped.namelist() if not each.endswith("/")])
        return stack.enter_context(zipped.open(name)), name
    if suffix in (".tar", ".tgz") or path.stem.lower().endswith(".tar"):
        tar = stack.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        name = _only_member(path, [each.name for each in tar if each.isfile()])
        return tar.extractfile(name), name
    if suffix == ".zst":
        import zstandard

        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True), path.stem
    module: Any = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(suffix)
    return (stack.enter_context(module.open(file)), path.stem) if module else (file, path.name)


def _only_member(path: Path, names: list[str]) -> str:
    # macOS adds hidden files such as .DS_Store and __MACOSX/._table.csv.
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        raise PermglError(
            f"{printable(path.name)} holds {counted(len(names), 'file')}"
            f"{': ' if names else ''}{listing(names)}. Unpack it, and give the table's own file."
        )
    return names[0]


class _CheckedStream(io.RawIOBase):
    """Passes unpacked bytes on, and scales their count by the share of the file that gave them."""

    def __init__(
        self, path: Path, file: IO[bytes], unpacked: Any, require: RequireRoom, short_lines: bool
    ) -> None:
        self._path, self._file, self._unpacked, self._require = path, file, unpacked, require
        self._size, self._short_lines = path.stat().st_size, short_lines
        self._bytes = self._lines = self._since_line_end = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._unpacked.read(min(len(buffer), _BLOCK))
        buffer[: len(block)] = block
        ends = block.count(b"\n") or block.count(b"\r")
        self._bytes, self._lines = self._bytes + len(block), self._lines + ends
        self._since_line_end = 0 if ends else self._since_line_end + len(block)
        if self._short_lines and self._since_line_end > MAX_LINE_BYTES:
            raise line_too_long(self._path)
        if self._bytes > _ENOUGH_TO_JUDGE:
            scale = self._size / self._file.tell()
            self._require(int(scale * self._bytes), int(scale * self._lines))
        return len(block)
