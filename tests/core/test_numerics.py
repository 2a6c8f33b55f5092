import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedl.core import numerics

roundings = st.sampled_from(numerics.ROUNDINGS)


def nearest(value, rounding):
    return round(value) if rounding == "half_even" else math.floor(value + Fraction(1, 2))


@pytest.mark.parametrize("rounding", numerics.ROUNDINGS)
def test_shifts_round_like_fractions_around_every_power_of_two(rounding):
    values = [s * (2**p + d) for p in range(61) for d in (-1, 0, 1, 2**p // 2) for s in (1, -1)]
    for shift in range(-40, 70):
        exact = [nearest(value / Fraction(2) ** shift, rounding) for value in values]
        expected = [min(max(value, -(2**31)), 2**31 - 1) for value in exact]
        actual = numerics.saturate(numerics.shift_round(values, shift, rounding), "int32")
        assert actual.tolist() == expected, shift


@given(st.integers(-(2**60), 2**60) | st.integers(-40, 40), st.integers(1, 12), roundings)
def test_division_rounds_like_fractions(numerator, denominator, rounding):
    expected = nearest(Fraction(numerator, denominator), rounding)
    assert numerics.divide_round(numerator, denominator, rounding) == expected


def test_quantizing_ties_limits_and_nan():
    real = np.float32([-2.5, 2.5, 3.5, np.nextafter(np.float32(0.5), 0), 999, -np.inf, np.nan])
    assert numerics.quantize_values(real, "int8", 0).tolist() == [-2, 3, 4, 0, 127, -128, 0]
    even = numerics.quantize_values(real, "int8", 0, "half_even")
    assert even.tolist() == [-2, 2, 4, 0, 127, -128, 0]


@given(st.floats(1e-9, 1e9), st.sampled_from(numerics.QUANTIZED_DTYPES))
def test_the_covering_exponent_is_the_lowest_that_fits(magnitude, dtype):
    top = numerics.integer_range(dtype)[1] * 2.0 ** int(
        numerics.covering_exponent(magnitude, dtype)
    )
    assert top / 2 < magnitude <= top
