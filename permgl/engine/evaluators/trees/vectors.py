"""Two operations on all of a row's trials at once, where bit k of a mask stands for trial k.

numba would not derive them from plain loops, so they are written in LLVM's portable vector types.
"""

from typing import Any

import numba.extending
from llvmlite import ir
from numba import types

from permgl.engine.evaluators.trees.forest import LANES

_intrinsic: Any = numba.extending.intrinsic  # its annotations lack the hidden first argument
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@_intrinsic
def greater_mask(typing: Any, keys: Any, start: Any, threshold: Any) -> Any:
    """The mask of `keys[start : start + LANES] > threshold`, for int32 keys."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, threshold = arguments
        kind = ir.VectorType(_INT32, LANES)
        values = builder.load(_address(context, builder, keys, array, start, kind), align=4)
        greater = builder.icmp_signed(">", values, _repeat(builder, threshold, kind))
        return builder.zext(builder.bitcast(greater, ir.IntType(LANES)), _INT64)

    return types.int64(keys, types.int64, types.int32), generate


def _masked_adder(count: int) -> Any:
    """Makes `add(sums, start, mask, amount)`, for `count` floats from `sums.flat[start]`."""

    @_intrinsic
    def add(typing: Any, sums: Any, start: Any, mask: Any, amount: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, start, mask, amount = arguments
            kind, bits = ir.VectorType(amount.type, count), builder.trunc(mask, ir.IntType(count))
            named = builder.bitcast(bits, ir.VectorType(ir.IntType(1), count))
            address = _address(context, builder, sums, array, start, kind)
            before = builder.load(address, align=4)
            after = builder.fadd(before, _repeat(builder, amount, kind))
            builder.store(builder.select(named, after, before), address, align=4)
            return context.get_dummy_value()

        return types.void(sums, types.int64, types.int64, sums.dtype), generate

    return add


add_to_2, add_to_8 = _masked_adder(2), _masked_adder(8)


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, kind: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), kind.as_pointer())


def _repeat(builder: Any, scalar: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))
