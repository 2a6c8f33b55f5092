"""Compares what a device gave with what was expected: digests first, data only on a mismatch."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.numerics import Array
from edgedl.verifier.report import Failure


class Mismatch(Exception):
    """Ends a case at its first difference. Those who catch it add where it was."""

    def __init__(self, problem: str, **details: Any) -> None:
        super().__init__(problem)
        self.failure = Failure("", problem, **details)


def expect_same(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        problem = f"{what} is {actual!r}, expected {expected!r}"
        raise Mismatch(problem, expected=expected, actual=actual)


def expect_close(actual: Array, expected: Array, tolerance: ArrayLike = 0) -> None:
    """NaN matches only NaN, and an infinity only itself."""
    expect_same("the shape", actual.shape, expected.shape)
    wrong = ~np.isclose(actual.astype(float), expected.astype(float), 0, tolerance, equal_nan=True)
    if wrong.any():
        at = np.argwhere(wrong)[0].tolist()
        raise Mismatch(
            f"element {at} is {actual[*at]!s}, expected {expected[*at]!s} "
            f"({wrong.sum():,} of {wrong.size:,} differ)",
            element=at,
            expected=expected[*at].item(),
            actual=actual[*at].item(),
        )


def expect_digest(crc: int, fetch: Callable[[], Array], expected: Array) -> None:
    if crc == zlib.crc32(expected.tobytes()):
        return
    actual = fetch()
    expect_close(actual, expected)
    # Equal floats can still have different bits: a zero's sign, and a NaN's.
    if crc != zlib.crc32(actual.tobytes()):
        raise Mismatch("its digest was wrong, but its data was then right: the device is erratic")
