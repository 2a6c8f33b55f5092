"""Tensor operations on 4 M elements beside NumPy, in turns within one run, by CPU time.

NumPy gets several spellings of each, with the same contiguous result, and its best one counts.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgedl import Tensor, quantize
from edgedl.cli.output import print_table
from edgedl.core.numerics import Array

DTYPES = ("int8", "int16", "float32")
Call = Callable[[], Any]
Case = tuple[Call, Sequence[Call]]


def best_seconds(calls: Sequence[Call]) -> list[float]:
    best = [float("inf")] * len(calls)
    for _ in range(5):
        for index, call in enumerate(calls):
            call()  # so that each starts with its own data in the cache
            start = time.process_time()
            for _ in range(3):
                call()
            best[index] = min(best[index], (time.process_time() - start) / 3)
    return best


def numpy_quantize(real: Array, dtype: str, exponent: int) -> Array:
    scaled = real * np.float32(2.0**-exponent)
    np.rint(scaled, out=scaled)
    np.clip(scaled, np.iinfo(dtype).min, np.iinfo(dtype).max, out=scaled)
    return scaled.astype(dtype)


def numpy_assign(target: Array, value: Array) -> Array:
    target[...] = value
    return target


def conversions(real: Array, dtype: str) -> dict[str, Case]:
    tensor = quantize(real, dtype, -5)
    stored, step = tensor.numpy(), np.float32(2.0**-5)

    def scale_in_place() -> Array:
        result = stored.astype(np.float32)
        result *= step
        return result

    return {
        # Ties to even, for NumPy has that in one pass.
        "quantize": (
            lambda: quantize(real, dtype, -5, "half_even"),
            [lambda: numpy_quantize(real, dtype, -5)],
        ),
        "dequantize": (tensor.dequantize, [lambda: stored * step, scale_in_place]),
    }


def movements(real: Array, dtype: str) -> dict[str, Case]:
    maps = (real * 20).astype(dtype)
    matrix, pictures = (
        maps.reshape(-1, 2000),
        maps.ravel()[: len(maps) * 399_000].reshape(-1, 380, 350, 3),
    )
    target, channels, twin = maps.copy(), maps[:1, :1, :1].copy(), maps + np.ones(1, dtype)
    wide = {"int8": np.int16, "int16": np.int32}.get(dtype, np.float32)

    def shared(array: Array) -> Tensor:
        return Tensor(array, share=True)

    def transposing(array: Array, *order: int) -> Case:
        return lambda: shared(array).transpose(order), [lambda: array.transpose(order).copy()]

    def within_widened() -> bool:
        distance = np.subtract(maps, twin, dtype=wide)
        return bool(np.abs(distance, out=distance).max() <= 2)

    def within_narrow() -> bool:
        distance = np.maximum(maps, twin)
        distance -= np.minimum(maps, twin)
        unsigned = distance if dtype == "float32" else distance.view(f"u{dtype}")
        return bool(unsigned.max() <= 2)

    return {
        "transpose, a matrix": transposing(matrix, 1, 0),
        "transpose, NHWC to NCHW": transposing(maps, 0, 3, 1, 2),
        "the same, 3 channels": transposing(pictures, 0, 3, 1, 2),
        "reverse": (lambda: shared(matrix).reverse([1]), [lambda: matrix[:, ::-1].copy()]),
        "slice": (
            lambda: shared(maps).slice([0, len(maps), 1, -1, 1, -1, 0, 32]),
            [lambda: maps[:, 1:-1, 1:-1].copy()],
        ),
        "set_value, broadcast": (
            lambda: shared(target).set_value(channels),
            [lambda: numpy_assign(target, channels)],
        ),
        "check_element": (
            lambda: shared(maps).check_element(twin, info=False),
            [within_widened, within_narrow],
        ),
    }


def cases(dtype: str, samples: int) -> dict[str, Case]:
    real = np.random.default_rng(0).standard_normal((samples, 125, 100, 32), np.float32)
    return (conversions(real, dtype) if dtype != "float32" else {}) | movements(real, dtype)


def measure(case: Case) -> tuple[float, float]:
    ours, rivals = case
    result = np.array(ours())
    if not all(np.array_equal(result, rival()) for rival in rivals):
        raise AssertionError("edgedl and NumPy give different results")
    own, *theirs = best_seconds([ours, *rivals])
    return own, min(theirs)


def main() -> None:
    rows, gains = [], []
    for dtype in DTYPES:
        tenths = cases(dtype, 1)
        for name, case in cases(dtype, 10).items():
            (ours, theirs), (our_tenth, their_tenth) = measure(case), measure(tenths[name])
            gains.append(theirs / ours)
            growth = f"{ours / our_tenth:.0f} ({theirs / their_tenth:.0f})"
            times = (f"{figure:.2f}" for figure in (ours * 1e3, theirs * 1e3, gains[-1]))
            rows.append((name, dtype, *times, growth))
    rows.append(("geometric mean", "", "", "", f"{statistics.geometric_mean(gains):.2f}", ""))
    figures = ("edgedl, ms", "NumPy, ms", "times as fast")
    print_table(("operation", "type", *figures, "cost over a tenth's (NumPy)"), rows)


if __name__ == "__main__":
    main()
