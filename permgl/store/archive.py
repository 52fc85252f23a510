"""Writes and reads the container of a .permgl file: an uncompressed zip of one JSON document and
the .npy arrays that it refers to.
"""

import io
import json
import mmap
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from permgl.support.errors import PermglError
from permgl.support.limits import require_memory
from permgl.support.parallel.threads import ordered_map

DOCUMENT = "study.json"
MOST_DOCUMENT_BYTES = 1 << 30
MAPPED_BYTES = 1 << 25  # a larger array is left in the file, and read as it is used

_LOCAL_HEADER = struct.Struct("<26xHH")  # before each part; it ends with two lengths
_ZIP64_BYTES = 20
_PADDING_FIELD = 0xD935
_ALIGNMENT = 64
_NPY_HEADER_BYTES = 1 << 14
_CHECKERS = 2  # threads


def write(path: Path, document: Any, arrays: Sequence[np.ndarray]) -> None:
    """Write a zip file at `path` with `document` as JSON and `arrays` as arrays/0.npy and so on,
    each aligned so that it can be memory-mapped.
    """
    text = json.dumps(document, allow_nan=False)
    if len(text) > MOST_DOCUMENT_BYTES:
        raise PermglError("The table holds over 1 GB of distinct text. Use fewer rows (max_rows).")
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for number, array in enumerate(arrays):
            part = zipfile.ZipInfo(_name(number))
            start = file.tell() + _LOCAL_HEADER.size + len(part.filename) + _ZIP64_BYTES + 4
            padding = -start % _ALIGNMENT
            part.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
            with archive.open(part, "w", force_zip64=True) as stream:
                npy.write_array(stream, array, allow_pickle=False)


class Archive:
    """Reads the JSON document and the arrays in an open .permgl zip file, and verifies each one's
    checksum first.
    """

    def __init__(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            self._parts = {part.filename: part for part in archive.infolist()}
        # A private mapping: the arrays are writable, as compiled code expects, but the file is not.
        self._bytes = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        parts = self._parts.values()
        if any(part.compress_type != zipfile.ZIP_STORED for part in parts):
            raise ValueError("its parts are compressed")
        if sum(part.file_size for part in parts) > len(self._bytes):
            raise ValueError("its parts claim more bytes than the file has")

    def document(self) -> Any:
        """Return the parsed JSON document, study.json, which describes the saved result and refers
        to the arrays by number.
        """
        size = self._parts[DOCUMENT].file_size
        if size > MOST_DOCUMENT_BYTES:
            raise ValueError(f"its {DOCUMENT} is over 1 GB")
        require_memory(8 * size, "Opening this study")
        return json.loads(bytes(self._part(DOCUMENT)))

    def arrays(self) -> list[np.ndarray]:
        """Return every array in the zip file, in order: arrays/0.npy, arrays/1.npy and so on."""
        sizes = [part.file_size for name, part in self._parts.items() if name.endswith(".npy")]
        require_memory(sum(size for size in sizes if size < MAPPED_BYTES), "Opening this study")
        return list(ordered_map(self._array, range(len(sizes)), _CHECKERS))

    def _array(self, number: int) -> np.ndarray:
        """Return the array in arrays/`number`.npy: a memory-mapped view of the file from 32 MiB on,
        and otherwise a copy.
        """
        content = self._part(_name(number))
        header = io.BytesIO(content[:_NPY_HEADER_BYTES])
        first = npy.read_magic(header) == (1, 0)
        read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(header)
        # `frombuffer` refuses objects, and `reshape` a header that does not fit the size.
        array = np.frombuffer(content[header.tell() :], dtype)
        array = array.reshape(shape, order="F" if by_column else "C")
        return array if len(content) >= MAPPED_BYTES and array.flags.aligned else array.copy("K")

    def _part(self, name: str) -> memoryview:
        """Return the bytes of the zip member `name`, or raise ValueError if they fail their
        checksum.
        """
        part = self._parts[name]
        lengths = _LOCAL_HEADER.unpack_from(self._bytes, part.header_offset)
        start = part.header_offset + _LOCAL_HEADER.size + sum(lengths)
        content = self._bytes[start : start + part.file_size]
        if zlib.crc32(content) != part.CRC:
            raise ValueError(f"{name} fails its CRC check")
        return content


def _name(number: int) -> str:
    """Return the name in the zip file of the array with that number: 3 gives "arrays/3.npy"."""
    return f"arrays/{number}.npy"
