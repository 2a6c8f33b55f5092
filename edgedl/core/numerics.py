"""The arithmetic of `real = q * 2^exponent`. Rounding is defined here and in rounding.hpp."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Rounding = Literal["half_up", "half_even"]
ROUNDINGS: tuple[Rounding, ...] = get_args(Rounding)
# Both tuples are in the order of the C++ enums.
DTYPES = ("uint8", "int8", "int16", "int32", "float32", "int64")
QUANTIZED_DTYPES = DTYPES[:3]


def integer_range(dtype: str) -> tuple[int, int]:
    info = np.iinfo(dtype)
    return int(info.min), int(info.max)


def saturate(values: ArrayLike, dtype: str) -> Array:
    return np.clip(values, *integer_range(dtype)).astype(dtype)


def divide_round(numerator: ArrayLike, denominator: ArrayLike, rounding: Rounding) -> Array:
    """The integer nearest to `numerator / denominator`, for a positive denominator."""
    floor, remainder = np.divmod(np.asarray(numerator, np.int64), denominator)
    tie_goes_up = 1 if rounding == "half_up" else floor & 1
    return floor + (2 * remainder + tie_goes_up > denominator)


def shift_round(values: ArrayLike, shift: ArrayLike, rounding: Rounding) -> Array:
    """The integer nearest to `values / 2^shift`, for values within 2^61.

    A negative shift multiplies. Products beyond int32 stay beyond it, but are not exact.
    """
    values, shift = np.asarray(values, np.int64), np.asarray(shift, np.int64)
    lowered = divide_round(values, 1 << np.clip(shift, 0, 62), rounding)
    raised = np.clip(values, -(1 << 31), 1 << 31) << np.clip(-shift, 0, 31)
    return np.where(shift >= 0, lowered, raised)


def round_real(values: ArrayLike, rounding: Rounding) -> Array:
    """The nearest whole numbers, still as floats."""
    values = np.asarray(values, np.float64)
    if rounding == "half_even":
        return np.rint(values) + 0.0  # never a negative zero
    floor = np.floor(values)
    return floor + (values - floor >= 0.5)


def quantize_values(
    real: ArrayLike, dtype: str, exponent: ArrayLike, rounding: Rounding = "half_up"
) -> Array:
    """Real values as stored ones: rounded, then saturated. NaN becomes 0."""
    scaled = np.asarray(real, np.float64) * np.exp2(-np.asarray(exponent, np.float64))
    if dtype == "float32":
        return scaled.astype(np.float32)
    bounded = np.clip(np.nan_to_num(scaled), *integer_range(dtype))
    return round_real(bounded, rounding).astype(dtype)


def dequantize_values(stored: ArrayLike, exponent: ArrayLike) -> Array:
    return (np.asarray(stored) * np.exp2(np.asarray(exponent, np.float64))).astype(np.float32)


def covering_exponent(magnitude: ArrayLike, dtype: str) -> Array:
    """The lowest exponent at which `magnitude` does not saturate."""
    steps = np.maximum(np.asarray(magnitude, np.float64) / integer_range(dtype)[1], 2.0**-60)
    return np.ceil(np.log2(steps)).astype(np.int32)


def decibels(signal_power: float, noise_power: float) -> float:
    if noise_power == 0:
        return float("inf")
    return float(10 * np.log10(signal_power / noise_power)) if signal_power else float("-inf")


def sqnr(expected: ArrayLike, actual: ArrayLike) -> float:
    """Signal to quantization noise ratio, in dB."""
    signal = np.asarray(expected, np.float64)
    return decibels(np.sum(signal**2), np.sum((signal - np.asarray(actual)) ** 2))
