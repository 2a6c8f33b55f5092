"""Random shapes, types and values for test cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from edgedl.core.graph import Layer, Shape, TensorType
from edgedl.core.numerics import DTYPES, QUANTIZED_DTYPES, Array, integer_range

T = TypeVar("T")
MOVABLE_DTYPES = DTYPES[:5]
LONG_ROW = 4096 + 53  # more than `in_pieces` in walk.hpp takes at once


def edge_values(rng: np.random.Generator, kind: TensorType, samples: int) -> Array:
    """Stored values, shaped (samples, *kind.shape), rich in extremes, zeros and small values."""
    shape = (samples, *kind.shape)
    if kind.dtype == "float32":
        ties = (rng.integers(-300, 300, shape) + 0.5) * np.exp2(rng.integers(-8, 2, shape))
        spread = rng.standard_normal(shape) * np.exp2(rng.integers(-12, 12, shape))
        return np.choose(rng.integers(5, size=shape), [0, ties, ties, spread, spread]).astype("f4")
    low, high = integer_range(kind.dtype)
    uniform = rng.integers(low, high, shape, endpoint=True)
    small = uniform >> rng.integers(8 * kind.itemsize, size=shape)
    sources = rng.choice(5, shape, p=[0.08, 0.08, 0.08, 0.36, 0.4])
    return np.choose(sources, [low, high, 0, small, uniform]).astype(kind.dtype)


def between(rng: np.random.Generator, low: int, high: int) -> int:
    """Both ends included."""
    return int(rng.integers(low, high, endpoint=True))


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[between(rng, 0, len(choices) - 1)]


def random_shape(rng: np.random.Generator, rank: int | None = None) -> Shape:
    """Of rank 1 to 5, with some dozens of elements."""
    rank = rank or between(rng, 1, 5)
    longest = (37, 11, 5, 4, 3)[rank - 1]
    return tuple(between(rng, 1, longest) for _ in range(rank))


def random_type(rng: np.random.Generator, shape: Shape, dtype: str | None = None) -> TensorType:
    """Quantized unless `dtype` says otherwise, for real values that reach 1 to 16 or so."""
    dtype = dtype or pick(rng, QUANTIZED_DTYPES)
    if dtype not in QUANTIZED_DTYPES:
        return TensorType(shape, dtype)
    return TensorType(shape, dtype, covering(between(rng, 0, 4), dtype))


def covering(power: int, dtype: str) -> int:
    """The exponent at which the type's range ends at 2^power."""
    return power - integer_range(dtype)[1].bit_length()


def reach(kind: TensorType) -> int:
    """The power of two at which the type's range ends."""
    return kind.exponent + integer_range(kind.dtype)[1].bit_length()


def random_output(rng: np.random.Generator, power: int) -> tuple[str, int]:
    """A type and exponent for results up to 2^power, the largest of which may saturate."""
    dtype = pick(rng, QUANTIZED_DTYPES)
    return dtype, covering(power + between(rng, -2, 1), dtype)


def random_clamps(rng: np.random.Generator, power: int) -> dict[str, Any]:
    """None, a ReLU, or two bounds within 2^power."""
    low, high = sorted((rng.uniform(-1, 1, 2) * 2.0**power).tolist())
    choices: list[dict[str, Any]] = [{}, {}, {"min": 0.0}, {"min": low, "max": high}]
    return pick(rng, choices)


def to_even(layer: Layer) -> Layer:
    return replace(layer, rounding="half_even")
