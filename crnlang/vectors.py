"""Machine vectors of floats as a numba type, so that one kernel can serve single numbers and several at once.

A vector's numbers are its *lanes*. Arithmetic, comparisons, `abs`, `min` and `max` work lane by lane, and a plain
number stands for the same value in every lane. A kernel that is meant for both uses `where` in place of a branch.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from crnlang.jit import inline

LANES = 8

_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector{width}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class Mask(types.Type):
    """A truth value for each lane."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Mask{width}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        """While numba infers a loop's types, a variable may be a number on the first round."""
        return Conversion.safe if isinstance(other, types.Boolean) else None


@register_model(Vector)
@register_model(Mask)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector | Mask) -> None:
        lane = ir.DoubleType() if isinstance(kind, Vector) else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(lane, kind.width))


@lower_cast(types.Number, Vector)
def _spread(context: Any, builder: Any, number: Any, vector: Vector, value: Any) -> Any:
    empty = ir.VectorType(ir.DoubleType(), vector.width)(None)
    first = builder.insert_element(empty, context.cast(builder, value, number, types.float64), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.width)(None))


def _define(function: Any, build: Callable[..., Any], takes: type = Vector, gives: type = Vector) -> None:
    """Extends a function of two numbers to vectors. `build` makes its instructions."""

    def common(a: Any, b: Any) -> Any:
        return a if isinstance(a, takes) else b

    @type_callable(function)
    def typing(context: Any) -> Any:
        return lambda a, b: gives(common(a, b).width) if isinstance(common(a, b), takes) else None

    @lower_builtin(function, takes, takes)
    @lower_builtin(function, takes, types.Number)
    @lower_builtin(function, types.Number, takes)
    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common(*signature.args)
        return build(builder, *(context.cast(builder, value, own, kind) for value, own in zip(values, signature.args)))


def _define_unary(function: Any, build: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda a: a if isinstance(a, Vector) else None)
    lower_builtin(function, Vector)(lambda context, builder, signature, values: build(builder, *values))


def _absolute(builder: Any, value: Any) -> Any:
    bits = ir.VectorType(ir.IntType(64), value.type.count)
    return builder.bitcast(builder.and_(builder.bitcast(value, bits), bits([2**63 - 1] * bits.count)), value.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, lambda builder, a, b, name=_instruction: getattr(builder, name)(a, b, flags=["contract"]))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), lambda builder, a, b, sign=_sign: builder.fcmp_ordered(sign, a, b), gives=Mask)
_define(operator.and_, lambda builder, a, b: builder.and_(a, b), Mask, Mask)
_define(operator.or_, lambda builder, a, b: builder.or_(a, b), Mask, Mask)
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define_unary(operator.neg, lambda builder, a: builder.fneg(a))
_define_unary(abs, _absolute)


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`"""
    result = Vector(condition.width) if isinstance(condition, Mask) else types.float64
    return result(condition, result, result), lambda context, builder, signature, values: builder.select(*values)


@intrinsic
def vector_of(_: Any, numbers: Any) -> Any:
    """The vector of the numbers in a tuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), len(numbers))(None)
        for place in range(len(numbers)):
            vector = builder.insert_element(vector, builder.extract_value(values[0], place), _INDEX(place))
        return vector

    return Vector(len(numbers))(types.UniTuple(types.float64, len(numbers))), generate


@intrinsic
def width(_: Any, value: Any) -> Any:
    """How many lanes it has. A number has one."""
    count = value.width if isinstance(value, Vector) else 1
    return types.intp(value), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def lane(_: Any, value: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values) if isinstance(value, Vector) else values[0]

    return types.float64(value, types.intp), generate


@intrinsic
def with_lane(_: Any, value: Any, place: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1]) if isinstance(value, Vector) else values[2]

    return value(value, types.intp, types.float64), generate


@intrinsic
def is_within(_: Any, length: Any, place: Any) -> Any:
    """The mask of the lanes of this vector that belong to an array of this length."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = ir.VectorType(ir.DoubleType(), LANES)(list(range(LANES)))
        left = builder.sub(values[0], builder.mul(values[1], values[1].type(LANES)))
        return builder.fcmp_ordered("<", places, context.cast(builder, left, types.intp, Vector(LANES)))

    return Mask(LANES)(types.intp, types.intp), generate


def _fold(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """An intrinsic that combines the lanes into one number, half by half."""

    def typing(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (rest,) = values
            while isinstance(value, Vector) and (half := rest.type.count // 2):
                halves = (ir.VectorType(_INDEX, half)(list(range(first, first + half))) for first in (0, half))
                rest = combine(builder, *[builder.shuffle_vector(rest, rest, places) for places in halves])
            return builder.extract_element(rest, _INDEX(0)) if isinstance(value, Vector) else rest

        return types.float64(value), generate

    return intrinsic(typing)


sum_of_lanes = _fold(lambda builder, a, b: builder.fadd(a, b))
largest_lane = _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


def array_at(context: Any, builder: Any, kind: Any, address: Any, length: Any) -> Any:
    """For an intrinsic: a flat array of this type over memory that something else keeps alive."""
    model = context.data_model_manager[kind]
    array, pointer = model.get_value_type()(None), context.get_data_type(kind.dtype).as_pointer()
    step = context.get_constant(types.intp, context.get_abi_sizeof(pointer.pointee))
    data = (builder.inttoptr if isinstance(address.type, ir.IntType) else builder.bitcast)(address, pointer)
    for name, value in {"nitems": length, "itemsize": step, "data": data, "shape": length, "strides": step}.items():
        place = model.get_field_position(name)
        array = builder.insert_value(array, value, (place, 0) if name in ("shape", "strides") else place)
    return array


def grouping(size: int, item: Callable[[Any], Any]) -> Any:
    """An intrinsic that views a flat array in items of `size` entries. A last item that is cut short counts as whole.

    `item` gives their type from that of the entries.
    """

    def typing(_: Any, array: Any) -> Any:
        kind = types.Array(item(array.dtype), 1, "C", aligned=False)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data, count = (context.data_model_manager[array].get(builder, *values, name) for name in ("data", "nitems"))
            length = builder.udiv(builder.add(count, count.type(size - 1)), count.type(size))
            return array_at(context, builder, kind, data, length)

        return kind(array), generate

    return intrinsic(typing)


in_lanes = grouping(LANES, lambda _: Vector(LANES))


def in_tuples(size: int) -> Any:
    return grouping(size, lambda entry: types.UniTuple(entry, size))


@inline
def part_of(values: Any, place: int) -> Any:
    """One vector of an array that has room to be read in whole ones. What lies past its end reads as 0."""
    return where(is_within(len(values), place), in_lanes(values)[place], 0.0)


def padded(count: int) -> int:
    """How many numbers the whole vectors hold that so many need."""
    return -(-count // LANES) * LANES
