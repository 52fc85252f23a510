"""What the compiled loops are made with: numba's settings. Importing this loads numba."""

import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

at: Any = np.uint64  # an unsigned index spares numba's check for a negative one
wide: Any = np.int64

_njit: Any = numba.njit  # numba's own annotations lack these options

# The loops never allocate, and counting references to arrays that threads share would be slow.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
step = _njit(no_cpython_wrapper=True, **_OPTIONS)
inline = _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def entry(function: Any, **options: Any) -> Any:
    """Compile a function that Python calls, and keep it on disk.

    numba would renew its copy only when the function's own file changes. The copy is named after
    the function, so the name is given a checksum of the whole folder, where all that it calls is.
    """
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    compiled = _njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # there is no folder that the user may write to
        compiled.enable_caching()
    return compiled


@cache
def _checksum(folder: Path) -> int:
    sources = sorted({*folder.glob("*.py"), Path(__file__)})
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))
