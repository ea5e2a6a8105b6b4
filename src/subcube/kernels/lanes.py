"""Vectors of 16 numbers, for loops too short for the compiler to vectorise well.

They are LLVM's own vector types, so they become whatever instructions the processor has. They take
arithmetic and bit operators, with a vector on the left and a vector or a number on the right. With the JIT
off they are NumPy arrays, and the functions below run as they are written.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16


def load(array: Any, at: int) -> Any:
    """Read a vector from a contiguous `int32` or `float64` array, at a position in its flat form."""
    return array.reshape(-1)[at : at + LANES].copy()


def store(array: Any, at: int, vector: Any) -> None:
    """Write a vector, or a number to every lane."""
    array.reshape(-1)[at : at + LANES] = vector


def item(array: Any, at: int) -> Any:
    """Read one number at a position in an array's flat form, with no test for a negative position."""
    return array.reshape(-1)[at]


def filled(value: Any) -> Any:
    """Make a vector of one `int32` or `float64`."""
    return np.full(LANES, value)


def ones(vector: Any) -> Any:
    """Count the set bits in each lane."""
    return np.bitwise_count(vector.view(np.uint32)).astype(np.int32)


def larger(vector: Any, other: Any) -> Any:
    """Take the larger in each lane."""
    return np.maximum(vector, other)


def smaller(vector: Any, other: Any) -> Any:
    """Take the smaller in each lane."""
    return np.minimum(vector, other)


def barred(vector: Any, amounts: Any, least: Any) -> Any:
    """Make infinite the lanes whose amount is under `least`."""
    return np.where(amounts < least, np.inf, vector)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"subcube_vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


_INTS, _FLOATS = _Vector(types.int32), _Vector(types.float64)


def _widest(*kinds: Any) -> _Vector:
    return _FLOATS if any(isinstance(getattr(k, "dtype", k), types.Float) for k in kinds) else _INTS


class _Call:
    """The arguments of a call that is being compiled."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, signature.args, values
        self.result = signature.return_type

    def vector(self, position: int, kind: Any = None) -> Any:
        """Convert an argument to a vector, by default of the result's type."""
        kind, given, value = kind or self.result, self.kinds[position], self.values[position]
        shape = self.context.get_value_type(kind)
        if isinstance(given, _Vector):
            convert = self.builder.sitofp if kind == _FLOATS else self.builder.fptosi
            return value if given == kind else convert(value, shape)
        value = self.context.cast(self.builder, value, given, kind.dtype)
        first = self.builder.insert_element(shape(ir.Undefined), value, cgutils.int32_t(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    def address(self, kind: Any = None) -> Any:
        """Point into the first argument, at the second."""
        data = self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0]).data
        pointer = self.builder.gep(data, [self.values[1]])
        return (
            self.builder.bitcast(pointer, self.context.get_value_type(kind).as_pointer()) if kind else pointer
        )


def _define(function: Any, arguments: tuple[Any, ...], result: Any, emit: Callable[[_Call], Any]) -> None:
    def typed(*kinds: Any) -> Any:
        return result(*kinds) if all(map(isinstance, kinds, arguments)) else None

    # Numba reads the names of a typing function's parameters.
    typers: list[Any] = [lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)]
    type_callable(function)(lambda _context: typers[len(arguments) - 1])
    lower_builtin(function, *arguments)(lambda *call: emit(_Call(*call)))


def _arithmetic(function: Any, on_ints: str, on_floats: str = "") -> None:
    def emit(call: _Call) -> Any:
        instruction = getattr(call.builder, on_floats if call.result == _FLOATS else on_ints)
        return instruction(call.vector(0), call.vector(1))

    _define(function, (_Vector, types.Type), _widest, emit)


def _pick(function: Any, comparison: str) -> None:
    def emit(call: _Call) -> Any:
        compare = call.builder.fcmp_ordered if call.result == _FLOATS else call.builder.icmp_signed
        left, right = call.vector(0), call.vector(1)
        return call.builder.select(compare(comparison, left, right), left, right)

    _define(function, (_Vector, types.Type), _widest, emit)


def _store(call: _Call) -> Any:
    kind = _widest(call.kinds[0])
    call.builder.store(call.vector(2, kind), call.address(kind=kind), align=4)
    return call.context.get_dummy_value()


def _ones(call: _Call) -> Any:
    shape = ir.FunctionType(call.values[0].type, [call.values[0].type])
    count = cgutils.get_or_insert_function(call.builder.module, shape, f"llvm.ctpop.v{LANES}i32")
    return call.builder.call(count, call.values)


def _barred(call: _Call) -> Any:
    under = call.builder.fcmp_ordered("<", call.vector(1), call.vector(2))
    return call.builder.select(under, call.values[0].type([np.inf] * LANES), call.values[0])


_AT = (types.Array, types.Integer)
_define(load, _AT, _widest, lambda call: call.builder.load(call.address(kind=call.result), align=4))
_define(store, (*_AT, types.Type), lambda *_: types.none, _store)
_define(item, _AT, lambda array, _: array.dtype, lambda call: call.builder.load(call.address()))
_define(filled, (types.Number,), _widest, lambda call: call.vector(0))
_define(ones, (_Vector,), _widest, _ones)
_define(barred, (_Vector, _Vector, types.Number), _widest, _barred)
_pick(larger, ">")
_pick(smaller, "<")
_arithmetic(operator.add, "add", "fadd")
_arithmetic(operator.sub, "sub", "fsub")
_arithmetic(operator.mul, "mul", "fmul")
_arithmetic(operator.truediv, "sdiv", "fdiv")
_arithmetic(operator.and_, "and_")
_arithmetic(operator.xor, "xor")
_arithmetic(operator.rshift, "ashr")
_arithmetic(operator.lshift, "shl")
