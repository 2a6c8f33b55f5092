"""The tensor's methods in plain NumPy, named as the device's operators are.

Each takes its tensors, the subject first, then its parameters. It raises ValueError or IndexError
where the tensor refuses the call. The rules are ESP-DL v1's, with its defects mended.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgedl.core.limits import MAX_EXPONENT
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    ROUNDINGS,
    Array,
    Rounding,
    dequantize_values,
    integer_range,
    quantize_values,
)
from edgedl.errors import require
from edgedl.verifier.cases import Outcome, Stored

Ints = Sequence[int]
METHODS: dict[str, Callable[..., Outcome]] = {}
CREATORS = ("empty", "arange", "copy_construct", "slice", "quantize", "requantize", "dequantize")


def outcome_of(method: str, inputs: Sequence[Stored], params: dict[str, Any]) -> Outcome:
    try:
        return METHODS[method](*inputs, **params)
    except (ValueError, IndexError):
        return Outcome(inputs[0] if inputs else None, refused=True)


def _method(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
    METHODS[function.__name__.lstrip("_")] = function
    return function


def _elements(t: Stored) -> Array:
    require(t.has_storage, "the tensor has no storage")
    return t.array


def _becomes(t: Stored, array: Array) -> Outcome:
    require(array.ndim > 0, "a tensor has at least one axis")
    return Outcome(replace(t, array=array))


def _holds(array: Array, exponent: int) -> Outcome:
    return Outcome(Stored(array, exponent))


def _answers(t: Stored, values: Any) -> Outcome:
    return Outcome(t, values=np.ravel(values).tolist())


# ---- Construction


@_method
def _empty(shape: Ints, dtype: str) -> Outcome:
    require(shape, "a tensor has at least one axis")
    return _holds(np.zeros(shape, dtype), 0)


@_method
def _calloc_element(t: Stored) -> Outcome:
    array = t.array if t.has_storage else np.zeros_like(t.array)
    return Outcome(Stored(array, t.exponent), values=[int(not t.has_storage)])


@_method
def _free_element(t: Stored) -> Outcome:
    return Outcome(replace(t, has_storage=False))


@_method
def _arange(size: int, dtype: str) -> Outcome:
    require(size >= 0, "the size is negative")
    return _holds(np.arange(size).astype(dtype), 0)


@_method
def _linspace_(t: Stored) -> Outcome:
    return _becomes(t, np.arange(_elements(t).size).astype(t.array.dtype).reshape(t.array.shape))


@_method
def _copy_construct(t: Stored, deep: int) -> Outcome:
    return Outcome(t)


@_method
def _copy_element(t: Stored, source: Stored, deep: int) -> Outcome:
    return _holds(_elements(source).reshape(t.array.shape), t.exponent)


@_method
def _assign(t: Stored, source: Stored) -> Outcome:
    return Outcome(source)


@_method
def _set_exponent(t: Stored, exponent: int) -> Outcome:
    return Outcome(replace(t, exponent=exponent))


# ---- Shape


@_method
def _set_shape(t: Stored, shape: Ints) -> Outcome:
    require(min(shape) >= 0, "a size is negative")
    room = t.array.ravel() if t.has_storage else np.zeros(math.prod(shape), t.array.dtype)
    return _becomes(t, room[: math.prod(shape)].reshape(shape))


@_method
def _flatten(t: Stored) -> Outcome:
    return _becomes(t, t.array.ravel())


@_method
def _reshape(t: Stored, shape: Ints) -> Outcome:
    require(all(size > 0 or size == -1 for size in shape), "sizes are positive, or -1")
    return _becomes(t, t.array.reshape(shape))


@_method
def _squeeze(t: Stored, axis: int | None = None) -> Outcome:
    return _becomes(t, t.array.squeeze(axis))


@_method
def _expand_dims(t: Stored, axis: int) -> Outcome:
    return _becomes(t, np.expand_dims(t.array, axis))


@_method
def _expand_dims_list(t: Stored, axis: Ints) -> Outcome:
    require(axis, "no axis is given")
    return _becomes(t, np.expand_dims(t.array, tuple(axis)))


@_method
def _transpose(t: Stored, perm: Ints) -> Outcome:
    return _becomes(t, _elements(t).transpose(perm or None))


@_method
def _transpose_from(t: Stored, source: Stored, perm: Ints) -> Outcome:
    require(t.array.size == source.array.size, "the sizes differ")
    return _holds(_elements(source).transpose(perm or None), t.exponent)


@_method
def _reverse(t: Stored, axis: Ints) -> Outcome:
    return _becomes(t, np.flip(_elements(t), tuple(axis) or None))


@_method
def _is_same_shape(t: Stored, other: Stored) -> Outcome:
    return _answers(t, int(t.array.shape == other.array.shape))


# ---- Elements


def _region(t: Stored, bounds: Ints) -> tuple[slice, ...]:
    region = []
    for size, start, end in zip(t.array.shape, bounds[::2], bounds[1::2], strict=True):
        start = max(start + size if start < 0 else start, 0)
        end = min(end + size if end < 0 else end, size)
        require(start <= end, "a range starts after its end")
        region.append(slice(start, end))
    return tuple(region)


def _filled(t: Stored, region: tuple[slice, ...], value: Any) -> Outcome:
    array = _elements(t).copy()
    array[region] = value
    return _becomes(t, array)


def _broadcast(t: Stored, region: tuple[slice, ...], value: Stored) -> Outcome:
    target = _elements(t)[region]
    require(_elements(value).ndim == target.ndim, "the ranks differ")
    return _filled(t, region, value.array) if target.size else Outcome(t)


@_method
def _get_size(t: Stored) -> Outcome:
    return _answers(t, t.array.size)


@_method
def _get_axis_offset(t: Stored) -> Outcome:
    return _answers(t, [math.prod(t.array.shape[axis + 1 :]) for axis in range(t.array.ndim)])


@_method
def _get_element_index(t: Stored, index: Ints) -> Outcome:
    return _answers(t, np.ravel_multi_index(tuple(index), t.array.shape))


@_method
def _get_axis_index(t: Stored, index: int) -> Outcome:
    return _answers(t, np.unravel_index(index, t.array.shape))


@_method
def _get_element_value(t: Stored, index: Ints) -> Outcome:
    return _answers(t, _elements(t).flat[np.ravel_multi_index(tuple(index), t.array.shape)])


@_method
def _get_element_value_flat(t: Stored, index: int) -> Outcome:
    return _answers(t, _elements(t)[np.unravel_index(index, t.array.shape)])


@_method
def _slice(t: Stored, range: Ints) -> Outcome:
    part = _elements(t)[_region(t, range)]
    require(part.size, "the range is empty")
    return _holds(part, t.exponent)


@_method
def _set_value(t: Stored, value: float) -> Outcome:
    return _filled(t, (), value)


@_method
def _set_value_tensor(t: Stored, value: Stored) -> Outcome:
    return _broadcast(t, (), value)


@_method
def _set_value_range(t: Stored, range: Ints, value: float) -> Outcome:
    return _filled(t, _region(t, range), value)


@_method
def _set_value_range_tensor(t: Stored, value: Stored, range: Ints) -> Outcome:
    return _broadcast(t, _region(t, range), value)


# ---- Text


def _number(value: np.generic) -> str:
    return f"{value:g}" if value.dtype.kind == "f" else str(value)


def _shape_line(t: Stored) -> str:
    return f"shape = ({', '.join(map(str, t.array.shape))})\n"


def _nested(array: Array, depth: int = 1) -> str:
    if array.ndim == 1:
        return f"[{' '.join(map(_number, array))}]"
    gap = "\n" * (array.ndim - 1) + " " * depth
    return f"[{gap.join(_nested(row, depth + 1) for row in array)}]"


@_method
def _print_shape(t: Stored) -> Outcome:
    return Outcome(t, text=_shape_line(t))


@_method
def _print_all(t: Stored, message: str) -> Outcome:
    elements = "".join(f"{_number(value)} " for value in _elements(t).flat)
    return Outcome(t, text=f"\n{message} | {_shape_line(t)}{elements}\n")


@_method
def _print(t: Stored, range: Ints, message: str) -> Outcome:
    region = _region(t, range) if range else tuple(slice(0, size) for size in t.array.shape)
    require(_elements(t)[region].size, "the range is empty")
    spans = ", ".join(f"{span.start}:{span.stop}" for span in region)
    heading = f"{message} [{spans}] | exponent:{t.exponent} | {_shape_line(t)}"
    return Outcome(t, text=f"{heading}{_nested(t.array[region])}\n")


@_method
def _check_element(
    t: Stored, gt: Sequence[float], bias: int = 2, info: int = True, failed_number: int = 0
) -> Outcome:
    own, truth = _elements(t), np.array(gt, t.array.dtype).reshape(t.array.shape)
    close = np.isclose(own.astype(float), truth.astype(float), 0, bias, equal_nan=True)
    lines = [
        f"element{at}: {_number(own[*at])} v.s. {_number(truth[*at])}\n"
        for at in np.argwhere(~close)[: failed_number + 1].tolist()
    ]
    text = "".join([_shape_line(t), *(lines or ["PASS\n"])] if info else lines)
    return Outcome(t, values=[int(close.all())], text=text)


# ---- Conversion


def _spanning_exponent(t: Stored, dtype: str) -> int:
    """The lowest at which nothing saturates. An unsigned type ignores what is negative."""
    require(np.isfinite(t.array).all(), "no exponent can be chosen for NaN or infinity")
    low, high = integer_range(dtype)
    real = np.clip(t.array.astype(float) * 2.0**t.exponent, -np.inf if low else 0, np.inf)
    exponents = range(-MAX_EXPONENT, MAX_EXPONENT) if real.any() else [0]
    fitting = (e for e in exponents if low * 2.0**e <= real.min() and real.max() <= high * 2.0**e)
    return next(fitting, MAX_EXPONENT)


@_method
def _requantize(t: Stored, dtype: str, exponent: int, rounding: Rounding = "half_up") -> Outcome:
    require(abs(exponent) <= MAX_EXPONENT and rounding in ROUNDINGS, "no such exponent or rule")
    require(dtype in QUANTIZED_DTYPES, "no such quantized type")
    return _holds(quantize_values(_elements(t), dtype, exponent - t.exponent, rounding), exponent)


@_method
def _quantize(
    t: Stored, dtype: str, exponent: int | None = None, rounding: Rounding = "half_up"
) -> Outcome:
    chosen = _spanning_exponent(t, dtype) if exponent is None else exponent
    return _requantize(t, dtype, chosen, rounding)


@_method
def _dequantize(t: Stored) -> Outcome:
    return _holds(dequantize_values(_elements(t), t.exponent), 0)
