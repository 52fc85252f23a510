"""The decorators and helpers with which the numba functions (kernels) are written. Importing this
loads numba.

`entry` marks a function that Python calls, `step` one that only other kernels call, and `inline` a
small one that is to be merged into its caller.
"""

import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba import types

at: Any = np.uint64  # an unsigned index spares numba's check for a negative one
wide: Any = np.int64

# numba's own annotations lack the options below, and an intrinsic's hidden first argument.
_njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic

# The loops never allocate, and counting references to arrays that threads share would be slow.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
step = _njit(no_cpython_wrapper=True, **_OPTIONS)
inline = _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def entry(function: Any, **options: Any) -> Any:
    """Decorate `function` to be compiled by numba at its first call from Python, to release the
    GIL, and to be cached on disk. `options` go to `numba.njit`.

    numba would renew its cache only when the function's own file changes. The cache is named after
    the function, so that name gets a checksum of the whole folder, which holds all that it calls.
    """
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += f"_{_checksum(folder):08x}"
    compiled = _njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # there is no folder that the user may write to
        compiled.enable_caching()
    return compiled


@cache
def _checksum(folder: Path) -> int:
    sources = sorted({*folder.glob("*.py"), Path(__file__)})
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, kind: Any) -> Any:
    """Emit the LLVM code for a pointer to `array.flat[start]`, and return it as a pointer to the
    LLVM type `kind`. `array_type` is the array's numba type, and `context` and `builder` are those
    that numba gives an intrinsic.
    """
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), kind.as_pointer())


@intrinsic
def prefetch(typing: Any, values: Any, index: Any) -> Any:
    """Ask the processor to start loading `values[index]` of a contiguous array into its cache.

    A loop that jumps about in an array larger than the cache then need not wait at each jump.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        array, start = arguments
        pointer = address(context, builder, values, array, start, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, [pointer, int32(0), int32(3), int32(1)])  # to read, keep, as data
        return context.get_dummy_value()

    return types.void(values, types.int64), generate
