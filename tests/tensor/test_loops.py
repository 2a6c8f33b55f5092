"""The fast loops against NumPy and the reference, with and without AVX2."""

import os
import subprocess
import sys

import numpy as np
import pytest

from edgedl import AccuracyWarning, InputError, Tensor, dequantize, quantize, requantize
from edgedl._tensor import set_large_bytes
from edgedl.core.elements import TENSOR_DTYPES
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, dequantize_values, quantize_values

SIZES = (1, 2, 3, 4, 5, 8, 16, 17, 31, 33, 64, 70, 130, 600)
# Odd, and with runs that are long enough to be written past the cache.
LARGE_SHAPES = [(901, 783), (3, 201, 301, 3), (2, 3, 263, 667), (2, 101, 67, 71), (320_003,)]


@pytest.fixture(params=[0, 1 << 40], ids=["past the cache", "cached"])
def either_way(request):
    usual = set_large_bytes(request.param)
    yield
    set_large_bytes(usual)


def noise(rng, shape, dtype):
    if dtype == "float32":
        return rng.standard_normal(shape, np.float32) * 100
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check_movements(rng, array):
    shape, rank = array.shape, array.ndim
    for order in (rng.permutation(rank), [0, rank - 1, *range(1, rank - 1)][-rank:]):
        assert np.array_equal(Tensor(array).transpose(order), array.transpose(order))
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)]
    assert np.array_equal(Tensor(array).reverse(axes), np.flip(array, tuple(axes)))

    trims = [rng.integers(0, 2, 2) * (size > 4) for size in shape]
    box = tuple(slice(a, size - b) for (a, b), size in zip(trims, shape, strict=True))
    bounds = [bound for part in box for bound in (part.start, part.stop)]
    assert np.array_equal(Tensor(array).slice(bounds), array[box])
    value = noise(rng, [rng.choice([1, size]) for size in array[box].shape], array.dtype)
    expected = array.copy()
    expected[box] = value
    assert np.array_equal(Tensor(array).set_value(bounds, value), expected)
    row = array[(slice(1),) * (rank - 1)]
    assert np.array_equal(Tensor(array).set_value(row), np.broadcast_to(row, shape))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_movements_equal_numpy(dtype, either_way):
    rng = np.random.default_rng(0)
    shapes = [rng.choice(SIZES, rng.integers(1, 6)) for _ in range(300)]
    for shape in [shape for shape in shapes if shape.prod() < 100_000] + LARGE_SHAPES:
        check_movements(rng, noise(rng, shape, dtype))


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dtype", QUANTIZED_DTYPES)
def test_conversions_equal_the_reference(dtype, rounding):
    rng = np.random.default_rng(1)
    for kind in (np.float32, np.float64):
        ties = np.concatenate([np.arange(-300, 300), rng.integers(-33000, 33000, 301)]) + 0.5
        near = [np.nextafter(ties.astype(kind), kind(to)) for to in (-np.inf, np.inf)]
        real = np.concatenate([[np.inf, -np.inf, 3e38, -1e-45], ties, *near], dtype=kind)
        for exponent in (0, -3, 5, -120, 120):
            expected = quantize_values(real, dtype, exponent, rounding)
            assert quantize(real, dtype, exponent, rounding) == Tensor(expected, exponent)
    for source in TENSOR_DTYPES:
        for old, new in [(0, 1), (-7, -3), (2, -1), (-20, 0), (-120, 120), (90, -120)]:
            tensor = Tensor(noise(rng, 203, source), old)
            expected = quantize_values(tensor.numpy(), dtype, new - old, rounding)
            assert requantize(tensor, dtype, new, rounding) == Tensor(expected, new)


@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
@pytest.mark.parametrize("size", [0, 37, 800_011])
def test_dequantize_equals_the_reference(dtype, size, either_way):
    stored = noise(np.random.default_rng(2), size, dtype)
    real = dequantize(Tensor(stored, -5))
    assert real.dtype == np.float32
    assert np.array_equal(real, dequantize_values(stored, -5))


@pytest.mark.parametrize(
    ("real", "dtype", "exponent"),
    [([-1, 0.5], "int8", -7), ([1.0], "int8", -6), ([127], "int8", 0), ([127.1], "int8", 1),
     ([-9, 255], "uint8", 0), ([0.0], "int16", 0), ([3.0], "int16", -13)],
)  # fmt: skip
def test_the_chosen_exponent_is_the_lowest_that_spans_the_values(real, dtype, exponent):
    assert quantize(real, dtype).exponent == exponent


@pytest.mark.parametrize("place", [0, 39])
def test_nan_is_never_silent(place):
    real = np.ones(40, np.float32)
    real[place] = np.nan
    with pytest.raises(InputError, match="NaN"):
        quantize(real)
    with pytest.warns(AccuracyWarning, match="NaN"):
        assert quantize(real, "int8", 0)[place] == 0


@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
def test_check_element_finds_one_mismatch_anywhere(dtype, capsys):
    low, high = (1, np.nan) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    tensor = Tensor(np.full(140_003, low, dtype))
    for place in (0, *range(8447, 140_000, 8448), 135_168, 139_999, 140_000, 140_002):
        for value, passes in ((low + 2, True), (low + 3, False), (high, False)):
            expected = tensor.numpy().copy()
            expected[place] = value
            assert tensor.check_element(expected, info=False) is passes
            assert (f"element[{place}]" in capsys.readouterr().out) is not passes


@pytest.mark.slow
def test_the_portable_loops_pass_too():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-m", "not slow"]
    result = subprocess.run(command, env=os.environ | {"EDGEDL_PORTABLE": "1"}, capture_output=True)
    assert result.returncode == 0, result.stdout.decode()
