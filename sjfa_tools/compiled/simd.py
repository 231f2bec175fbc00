"""A vector of 16 float32 lanes, for loops that numba does not vectorise by itself.

LLVM maps the vector onto the registers that the processor has. Inside a `@kernel`, vectors do arithmetic
with the usual operators. `load` and `store` check no bounds: take their arrays from `padded_zeros`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from sjfa_tools.compiled.kernels import inlined
from sjfa_tools.compiled.numba_internals import element_pointer

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)


def padded(count: int) -> int:
    """Round up to whole vectors."""
    return -(-count // LANES) * LANES


def padded_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros whose last axis is rounded up to whole vectors, each on a cache line of its own."""
    shape = (*shape[:-1], padded(shape[-1]))
    memory = np.zeros(math.prod(shape) + LANES, np.float32)
    start = -memory.ctypes.data % memory[:LANES].nbytes // memory.itemsize
    return memory[start : start + math.prod(shape)].reshape(shape)


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(element_pointer(context, builder, signature, arguments), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 values from array[index] on."""
    assert array.dtype == types.float32 and array.layout == "C"
    return _vector(array, index), lambda context, builder, *call: builder.load(
        _address(context, builder, *call), align=4
    )


@intrinsic
def load_apart(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """16 values of a flat array, from array[index] on, each `stride` after the last."""
    assert array.dtype == types.float32 and array.layout == "C"

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = element_pointer(context, builder, signature, arguments), _FLOATS(None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, builder.load(pointer), ir.IntType(32)(lane))
            pointer = builder.gep(pointer, [arguments[2]])
        return vector

    return _vector(array, index, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write 16 values from array[index] on."""
    assert array.dtype == types.float32 and array.layout == "C"

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, index, vector), generate


def _instruction(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of (LLVM builder, operands) callable from kernels, with one, two or three operands."""

    def define(build: Callable[..., Any]) -> Any:
        typed = result(*operands), lambda _, builder, __, arguments: build(builder, *arguments)
        return intrinsic([lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed][len(operands) - 1])

    return define


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, lanes))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduced(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for step in 8, 4, 2, 1:
        vector = combine(vector, _shuffled(builder, vector, [lane ^ step for lane in range(LANES)]))
    return builder.extract_element(vector, ir.IntType(32)(0))


@_instruction(_vector, types.float32)
def splat(builder: Any, value: Any) -> Any:
    """One value in every lane."""
    return _shuffled(builder, builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0)), [0] * LANES)


@_instruction(types.float32, _vector)
def largest(builder: Any, vector: Any) -> Any:
    return _reduced(builder, vector, lambda a, b: _larger(builder, a, b))


@_instruction(types.float32, _vector)
def total(builder: Any, vector: Any) -> Any:
    return _reduced(builder, vector, builder.fadd)


@_instruction(types.int64, _vector, _vector)
def at_least(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a >= b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES)), ir.IntType(64))


@_instruction(types.int64, types.int64)
def bit_count(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_instruction(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_instruction(_vector, _vector, _vector, _vector)
def count_below(builder: Any, counts: Any, a: Any, b: Any) -> Any:
    """To lanes that hold 32-bit integers, add 1 where a < b."""
    minus_ones = builder.sext(builder.fcmp_ordered("<", a, b), _INTEGERS)
    return builder.bitcast(builder.sub(builder.bitcast(counts, _INTEGERS), minus_ones), _FLOATS)


def _in_each_lane(name: str) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        function = builder.module.declare_intrinsic(f"llvm.{name}.v16f32", fnty=ir.FunctionType(_FLOATS, [_FLOATS]))
        return builder.call(function, [vector])

    return _instruction(_vector, _vector)(build)


_floor = _in_each_lane("floor")
square_root = _in_each_lane("sqrt")


@_instruction(_vector, _vector)
def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), _FLOATS)


@_instruction(_vector, _vector)
def _exponent(builder: Any, vector: Any) -> Any:
    """Of positive values: their logarithms to base 2, rounded down."""
    biased = builder.lshr(builder.bitcast(vector, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.sitofp(builder.sub(biased, _INTEGERS([127] * LANES)), _FLOATS)


@_instruction(_vector, _vector, _vector)
def pack_pairs(builder: Any, first: Any, second: Any) -> Any:
    """Round both to 16-bit integers, and put a pair of them in the bits of each lane."""
    rounder = _FLOATS([1.5 * 2**23] * LANES)  # adding it leaves the nearest integer in the low bits
    low, high = (builder.bitcast(builder.fadd(part, rounder), _INTEGERS) for part in (first, second))
    both = builder.or_(builder.and_(low, _INTEGERS([0xFFFF] * LANES)), builder.shl(high, _INTEGERS([16] * LANES)))
    return builder.bitcast(both, _FLOATS)


@_instruction(_vector, _vector, _vector, _vector)
def add_pair_products(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    """To lanes that hold 32-bit integers, add the dot products of lanes that hold pairs of 16-bit integers."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(pairs, narrow), wide) for pairs in (a, b)))
    dots = builder.add(*(_shuffled(builder, products, list(range(half, 2 * LANES, 2))) for half in (0, 1)))
    return builder.bitcast(builder.add(builder.bitcast(sums, _INTEGERS), dots), _FLOATS)


@_instruction(_vector, _vector)
def to_floats(builder: Any, integers: Any) -> Any:
    """Lanes that hold 32-bit integers, as floats."""
    return builder.sitofp(builder.bitcast(integers, _INTEGERS), _FLOATS)


maximum = _instruction(_vector, _vector, _vector)(_larger)


def _define_operator(operation: Any, name: str) -> None:
    instruction = _instruction(_vector, _vector, _vector)(
        lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSE)
    )
    overload(operation)(lambda a, b: (lambda a, b: instruction(a, b)) if a == b == _vector else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@inlined
def exp(vector: Any) -> Any:
    """e^x for x up to 80, to float32 precision. Arguments stop at -80, which keeps results clear of denormals."""
    vector = maximum(vector, splat(-80))
    twos = _floor(vector * splat(1 / math.log(2)) + splat(0.5))
    rest = vector - twos * splat(math.log(2))
    series = splat(1 / 720)
    for coefficient in 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0:
        series = series * rest + splat(coefficient)
    return series * _power_of_two(twos)


@inlined
def log(vector: Any) -> Any:
    """The natural logarithm of values from 1e-37 to 1e37, to float32 precision."""
    twos = _exponent(vector * splat(math.sqrt(2)))
    rest = vector * _power_of_two(splat(0) - twos)
    ratio = (rest - splat(1)) / (rest + splat(1))
    series = splat(2 / 7)
    for coefficient in 2 / 5, 2 / 3, 2.0:
        series = series * (ratio * ratio) + splat(coefficient)
    return series * ratio + twos * splat(math.log(2))
