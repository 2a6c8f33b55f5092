"""The tensor, and conversions between real and stored values: `real = stored * 2^exponent`."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgedl import _tensor
from edgedl._tensor import Tensor
from edgedl.core.elements import NATIVE_DTYPES, as_array, as_dense, as_dtype
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, Array, Rounding
from edgedl.errors import AccuracyWarning, InputError

__all__ = ["Tensor", "dequantize", "quantize", "requantize"]


def quantize(
    array: ArrayLike,
    dtype: DTypeLike = "int8",
    exponent: int | None = None,
    rounding: Rounding = "half_up",
) -> Tensor:
    """Real values as uint8, int8 or int16: rounded once, then saturated.

    Without an exponent, it takes the lowest at which nothing saturates, and every value must be
    finite. With one, NaN becomes 0, with a warning. A `Tensor` counts as its real values.
    """
    target = as_dtype(dtype, QUANTIZED_DTYPES)
    if rounding not in ROUNDINGS:
        raise InputError(f"rounding must be {' or '.join(ROUNDINGS)}, not {rounding!r}")
    values, scale = as_array(array), array.exponent if isinstance(array, Tensor) else 0
    if values.dtype not in NATIVE_DTYPES:
        values = values.astype(np.float64, order="C", copy=False)
    values = as_dense(values)
    if exponent is None:
        exponent = _spanning_exponent(values, scale, target)
    tensor, had_nan = _tensor.convert(values, scale, target, exponent, ROUNDINGS.index(rounding))
    if had_nan:
        warnings.warn("the values hold NaN, which became 0", AccuracyWarning, stacklevel=2)
    return tensor


def requantize(
    tensor: Tensor, dtype: DTypeLike, exponent: int | None = None, rounding: Rounding = "half_up"
) -> Tensor:
    """A new tensor with the same real values in another type or exponent, as `quantize` gives."""
    return quantize(_checked(tensor), dtype, exponent, rounding)


def dequantize(tensor: Tensor) -> Array:
    """The real values, as a new float32 array."""
    return _checked(tensor).dequantize()


def _checked(tensor: object) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise InputError(
            f"a Tensor is needed, not {type(tensor).__name__}: Tensor(array, exponent) makes one"
        )
    return tensor


def _spanning_exponent(values: Array, scale: int, dtype: np.dtype[Any]) -> int:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError("no exponent can be chosen, because the values hold NaN or infinity")
    return _tensor.spanning_exponent(dtype, math.ldexp(low, scale), math.ldexp(high, scale))
