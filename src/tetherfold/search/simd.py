"""Vectors of 64 signed bytes for kernels.

Numba widens small integers before it does arithmetic, which loses saturation and most of the
speed. These operations are portable LLVM, which splits them to fit the processor's registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 64
_BYTE, _INDEX = ir.IntType(8), ir.IntType(32)
_VECTOR = ir.VectorType(_BYTE, LANES)


class ByteVector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="ByteVector")


_BYTES = ByteVector()
register_model(ByteVector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}i8")
    return builder.call(function, arguments)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _lanewise(name: str) -> Callable[..., Any]:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return _BYTES(a, b), lambda _, builder, __, both: _call(builder, name, _VECTOR, both)

    return operation


add = _lanewise("sadd.sat")
maximum = _lanewise("smax")


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte = context.cast(builder, arguments[0], signature.args[0], types.int8)
        first = builder.insert_element(_VECTOR(None), byte, _INDEX(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _BYTES(value), generate


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The `index`-th vector of a contiguous int8 array."""
    return _BYTES(array, index), lambda *site: site[1].load(_address(*site), align=1, typ=_VECTOR)


@intrinsic
def load_at(typing: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` bytes into a contiguous int8 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        return builder.load(address, align=1, typ=_VECTOR)

    return _BYTES(array, offset), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, index, vector), generate


@intrinsic(prefer_literal=True)
def shifted(typing: Any, vector: Any, by: Any, fill: Any) -> Any:
    """Each lane takes the value `by` lanes below it; `by` is a constant."""
    lanes = [
        lane - by.literal_value if lane >= by.literal_value else LANES for lane in range(LANES)
    ]
    return _BYTES(vector, by, fill), lambda _, builder, __, a: _shuffle(builder, a[0], a[2], lanes)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    return types.int8(vector), lambda _, builder, __, a: _call(
        builder, "vector.reduce.smax", _BYTE, a
    )
