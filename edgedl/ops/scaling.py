"""Integer arithmetic that several operators share. scaling.hpp is the other side."""

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Layer, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, Rounding, divide_round, integer_range
from edgedl.errors import require


def magnitude(kind: TensorType) -> int:
    """Of the type's largest stored value."""
    low, high = integer_range(kind.dtype)
    return max(-low, high)


def output_shift(layer: Layer) -> int:
    """From the first input's exponent to the output's."""
    return layer.output.exponent - layer.input.exponent


def require_quantized(layer: Layer, carries: tuple[int, int] | None = None) -> None:
    """The operands that `carries` names may also be int32."""
    sides = zip((layer.inputs, layer.outputs), carries or (None, None), strict=True)
    dtypes = {
        kind.dtype
        for kinds, carried in sides
        for index, kind in enumerate(kinds)
        if (index, kind.dtype) != (carried, "int32")
    }
    require(dtypes <= {*QUANTIZED_DTYPES}, f"{layer.node.op} takes only uint8, int8 and int16")


def divide_shift_round(
    numerator: ArrayLike, denominator: ArrayLike, shift: int, rounding: Rounding
) -> Array:
    """The integer nearest to `numerator / denominator / 2^shift`.

    The denominator is from 1 to 2^26, and their quotient within 2^15. Results beyond int16 stay
    beyond it, but are not exact.
    """
    numerator, denominator = np.asarray(numerator, np.int64), np.asarray(denominator, np.int64)
    if shift >= 0:
        return divide_round(numerator, denominator << min(shift, 17), rounding)
    lift = min(-shift, 43)
    limit = 1 << (61 - lift)
    return divide_round(np.clip(numerator, -limit, limit) << lift, denominator, rounding)
