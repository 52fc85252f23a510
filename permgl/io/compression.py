"""Opening a text file that may be compressed, with a check that it fits once unpacked."""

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

# Takes the estimated bytes and lines of the whole unpacked file, and raises if they are too many.
RequireRoom = Callable[[int, int], None]


def is_compressed(path: Path) -> bool:
    """Decide whether the suffix is that of a compressed file or an archive."""
    return path.suffix.lower() in COMPRESSED


def inner_name(path: Path) -> str:
    """Return the name of the file within: t.csv for t.csv.gz, or an archive's only member."""
    with path.open("rb") as file, ExitStack() as stack:
        return _unpack(path, file, stack)[1]


@contextmanager
def open_bytes(
    path: Path, require_room: RequireRoom | None = None, short_lines: bool = True
) -> Iterator[IO[bytes]]:
    """A context manager that opens a file, which may be compressed or alone in an archive, as a
    stream of its unpacked bytes.

    `require_room(bytes, lines)`, if given, is called during the read with estimates for the whole
    file, and should raise if that is too much to load. If it is given and `short_lines` is true, a
    line of over `MAX_LINE_BYTES` raises too.
    """
    with path.open("rb") as file, ExitStack() as stack:
        stream = _unpack(path, file, stack)[0]
        if require_room:
            checked = _CheckedStream(path, file, stream, require_room, short_lines)
            stream = io.BufferedReader(checked, _BLOCK)
        yield stream


def line_too_long(path: Path) -> PermglError:
    """Return the error for a file that has a line longer than the limit."""
    return PermglError(
        f"{printable(path.name)} has a line of over {MAX_LINE_BYTES // 10**6} MB, which is the "
        "limit. Export it again, with one row on each line."
    )


def _unpack(path: Path, file: IO[bytes], stack: ExitStack) -> tuple[Any, str]:
    """Return (stream of unpacked bytes, name of the file within) for the open `file`, whose
    compression is told by the suffix of its `path`. What is opened here is closed with `stack`.
    """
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
    if module is None:
        return file, path.name
    return stack.enter_context(module.open(file)), path.stem


def _only_member(path: Path, names: list[str]) -> str:
    """Return the only one of an archive's file `names` that is not hidden. Raise if the archive at
    `path` has more or none.
    """
    # macOS adds hidden files such as .DS_Store and __MACOSX/._table.csv.
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        contents = counted(len(names), "file")
        if names:
            contents += f": {listing(names)}"
        raise PermglError(
            f"{printable(path.name)} holds {contents}. Unpack it, and give the table's own file."
        )
    return names[0]


class _CheckedStream(io.RawIOBase):
    """A stream of a compressed file's unpacked bytes, which raises as soon as the file looks too
    large to load.

    The full size is extrapolated from the bytes unpacked so far, and from how much of the
    compressed file they took.
    """

    def __init__(
        self, path: Path, file: IO[bytes], unpacked: Any, require: RequireRoom, short_lines: bool
    ) -> None:
        self._path = path
        self._file = file
        self._unpacked = unpacked
        self._require = require
        self._short_lines = short_lines
        self._size = path.stat().st_size
        self._bytes = 0
        self._lines = 0
        self._since_line_end = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._unpacked.read(min(len(buffer), _BLOCK))
        buffer[: len(block)] = block
        ends = block.count(b"\n") or block.count(b"\r")
        self._bytes += len(block)
        self._lines += ends
        self._since_line_end = 0 if ends else self._since_line_end + len(block)
        if self._short_lines and self._since_line_end > MAX_LINE_BYTES:
            raise line_too_long(self._path)
        if self._bytes > _ENOUGH_TO_JUDGE:
            scale = self._size / self._file.tell()
            self._require(int(scale * self._bytes), int(scale * self._lines))
        return len(block)
