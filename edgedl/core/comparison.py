"""Compares two tensors, for `edgedl check` and `edgedl.testing`."""

import math
from dataclasses import dataclass

import numpy as np

from edgedl.core.numerics import Array
from edgedl.core.tensor import Tensor
from edgedl.errors import InputError

LISTED = 10  # mismatches


@dataclass(frozen=True)
class Operand:
    """A tensor, with what its source knows about it."""

    values: Array
    exponent: int | None = None
    # Without an exponent, values are stored ones at the other operand's, or else real ones.
    is_stored: bool = True
    is_table: bool = False  # text in rows and columns, which cannot say more of its shape
    digits: int | None = None  # significant ones, if its floats were printed short

    @staticmethod
    def of_array(array: Array, is_table: bool = False) -> "Operand":
        return Operand(array, is_stored=array.dtype.kind != "f", is_table=is_table)

    @staticmethod
    def of_tensor(tensor: Tensor) -> "Operand":
        return Operand(tensor.numpy(), tensor.exponent)


@dataclass(frozen=True)
class Difference:
    index: tuple[int, ...]
    actual: float
    expected: float


@dataclass(frozen=True)
class Comparison:
    passed: bool
    problem: str | None  # why the elements were not compared
    shape: tuple[int, ...] = ()
    values: str = "stored"  # or "real": the unit of the figures
    mismatches: int = 0
    max_difference: float = 0
    first_mismatches: tuple[Difference, ...] = ()

    def __str__(self) -> str:
        if self.problem:
            return f"FAIL: {self.problem}"
        subject = f"{math.prod(self.shape):,} {self.values} values, shape {self.shape}"
        largest = f"the largest difference is {self.max_difference:.9g}"
        if self.passed:
            return f"PASS: {subject}; {largest if self.max_difference else 'all are equal'}"
        lines = [f"FAIL: {self.mismatches:,} of {subject}, differ; {largest}"]
        lines += [
            f"  {list(found.index)}: {found.actual:.10g}, expected {found.expected:.10g}"
            for found in self.first_mismatches
        ]
        unlisted = self.mismatches - len(self.first_mismatches)
        return "\n".join([*lines, f"  and {unlisted:,} more"] if unlisted else lines)


def compare(
    actual: Operand, expected: Operand, bias: float = 0, atol: float = 0, rtol: float = 0
) -> Comparison:
    """Real values may be `bias` stored steps + `atol` + `rtol` * |expected| apart.

    Exponents must be equal, unless `atol` or `rtol` is given. NaN equals only NaN.
    """
    for name, tolerance in (("bias", bias), ("atol", atol), ("rtol", rtol)):
        if not 0 <= tolerance < math.inf:
            raise InputError(f"{name} must be a number from 0 up, not {tolerance}")
    shape = _common_shape(actual, expected)
    if shape is None:
        shapes = f"{actual.values.shape}, expected {expected.values.shape}"
        return Comparison(False, f"the shapes differ: {shapes}")
    exponents = [side.exponent for side in (actual, expected) if side.exponent is not None]
    if len(set(exponents)) > 1 and not (atol or rtol):
        return Comparison(
            False,
            f"the exponents differ: {actual.exponent}, expected {expected.exponent} "
            "(atol or rtol compares the real values)",
        )

    exponent = max(exponents, default=0)
    stored = actual.is_stored and expected.is_stored and len(set(exponents)) < 2
    unit = 2.0**exponent if stored else 1.0
    with np.errstate(all="ignore"):
        a, b = (
            (side.values if stored else _real(side, exponent)).ravel()
            for side in (actual, expected)
        )
        a = _undo_printing(a, actual, b, expected)
        b = _undo_printing(b, expected, a, actual)
        unequal = np.flatnonzero((a != b) & ~(np.isnan(a) & np.isnan(b)))
        wanted = b[unequal].astype(np.float64)
        distance = np.abs(a[unequal] - wanted)
        allowed = (bias * 2.0**exponent + atol) / unit + rtol * np.abs(wanted)
        wrong = unequal[~(np.isfinite(distance) & (distance <= allowed) & (allowed > 0))]
    first = tuple(
        Difference(tuple(map(int, np.unravel_index(at, shape))), a[at].item(), b[at].item())
        for at in wrong[:LISTED]
    )
    largest = float(distance.max(initial=0))
    values = "stored" if stored else "real"
    return Comparison(wrong.size == 0, None, shape, values, wrong.size, largest, first)


def _common_shape(a: Operand, b: Operand) -> tuple[int, ...] | None:
    if a.values.shape == b.values.shape:
        return a.values.shape
    for table, other in ((a, b), (b, a)):
        shape = other.values.shape
        widths = {math.prod(shape[axis:]) for axis in range(len(shape) + 1)}
        same_size = table.values.size == other.values.size
        if table.is_table and same_size and table.values.shape[-1] in widths:
            return shape
    return None


def _real(side: Operand, exponent: int) -> Array:
    exponent = exponent if side.exponent is None else side.exponent
    return side.values * np.float64(2.0**exponent) if side.is_stored and exponent else side.values


def _undo_printing(text: Array, source: Operand, other: Array, other_source: Operand) -> Array:
    """Replaces each float that was read from text by its counterpart, if that prints the same."""
    # A log of whole numbers is one of floats only if its counterpart is of stored floats.
    is_float = source.values.dtype.kind == "f" or other_source.is_stored
    if source.digits and is_float and other_source.values.dtype.kind == "f":
        scale = np.abs(text / source.values.ravel())
        last_digit = 10 ** (np.floor(np.log10(np.abs(other) / scale)) + 1 - source.digits)
        reach = np.nan_to_num(0.5000001 * last_digit * scale, posinf=0)  # over half, for ties
        return np.where(np.abs(text - other) <= reach, other, text)
    if source.is_table and other_source.values.dtype == np.float32:
        return np.where(text.astype(np.float32) == other, other, text)
    return text
