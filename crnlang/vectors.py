"""Machine vectors of floats as a numba type, for kernels whose loops are too short for the compiler to vectorise."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.width))


def address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """For an intrinsic that takes a contiguous array and an index: where that run of `width` entries starts."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if width > 1:
        data = builder.bitcast(data, ir.VectorType(context.get_data_type(array.dtype), width).as_pointer())
    return builder.gep(data, [index])
