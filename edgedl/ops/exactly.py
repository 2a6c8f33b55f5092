"""Exact arithmetic on single numbers. It is for the references alone, so no packer shares it."""

import math
from fractions import Fraction

import numpy as np

from edgedl.core.graph import TensorType
from edgedl.core.numerics import Array, Rounding, integer_range


def nearest(value: Fraction, rounding: Rounding) -> int:
    return math.floor(value + Fraction(1, 2)) if rounding == "half_up" else round(value)


def stored(real: float | Fraction, kind: TensorType, rounding: Rounding) -> Array:
    """One real number as an element of this type: rounded, then saturated."""
    if kind.dtype == "float32":
        return np.array(math.ldexp(real, -kind.exponent), np.float32)
    step = Fraction(2) ** kind.exponent
    low, high = (end * step for end in integer_range(kind.dtype))
    return np.array(nearest(Fraction(min(max(real, low), high)) / step, rounding), kind.dtype)
