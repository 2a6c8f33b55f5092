"""Turns what callers give a tensor into elements and integers, or says why it cannot."""

import operator
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from edgedl.core.numerics import DTYPES, Array, integer_range
from edgedl.errors import InputError

TENSOR_DTYPES = DTYPES[:5]
MAX_AXES = 64  # NumPy's limit
NATIVE_DTYPES = {np.dtype(name) for name in TENSOR_DTYPES}
_C_INT = range(-(1 << 31), 1 << 31)


class TensorIndexError(InputError, IndexError):
    """An index in `[]` that the tensor does not have."""


def as_dtype(dtype: Any, allowed: Sequence[str] = TENSOR_DTYPES) -> np.dtype[Any]:
    for name in allowed:
        if dtype is not None and dtype in (name, np.dtype(name).type):
            return np.dtype(name)
    raise InputError(f"the element type must be one of {', '.join(allowed)}, not {dtype!r}")


def as_array(values: Any) -> Array:
    """Real numbers as an array, without a copy if they are one."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"the values do not form an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"real numbers are needed, not {reprlib.repr(values)} ({array.dtype})")
    return array


def as_dense(array: Array) -> Array:
    """C-contiguous and aligned, without a copy if it is."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def as_elements(array: Array, dtype: np.dtype[Any] | None) -> Array:
    """The same values in a tensor's type. Only float32 may round them."""
    if dtype is None and array.dtype in NATIVE_DTYPES:
        return array
    if dtype is None:
        dtype = array.dtype.newbyteorder("=")
        if dtype not in NATIVE_DTYPES:
            dtype = np.dtype({"f": "float32", "b": "uint8"}.get(dtype.kind, "int32"))
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        elements = array.astype(dtype)
    lost = np.isinf(elements) & np.isfinite(array) if dtype.kind == "f" else elements != array
    if lost.any():
        problem = f"{array[lost][0]} does not fit {dtype}"
        if dtype.kind != "f":
            low, high = integer_range(dtype.name)
            problem += f", which stores whole numbers from {low} to {high}"
        raise InputError(problem)
    return elements


def integer(value: Any, what: str) -> int:
    try:
        if isinstance(value, bool):  # as in Tensor(other, True), which in C++ means a deep copy
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{what}: {reprlib.repr(value)} is not an integer") from None
    if number not in _C_INT:
        raise InputError(f"{what}: {number} does not fit 32 bits")
    return number


@contextmanager
def indexing() -> Iterator[None]:
    """Raises NumPy's complaints about `[]` as our own."""
    try:
        yield
    except (IndexError, OverflowError, TypeError) as error:
        raise TensorIndexError(str(error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None
