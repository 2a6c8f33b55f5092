"""Operators of models that are quantized already, which become real arithmetic again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import integers, ranges
from edgedl.importers.onnx.converters import elementwise, layers, movement, reductions
from edgedl.importers.onnx.grid import DYNAMIC, Grid
from edgedl.importers.onnx.site import INTEGER_TYPES, Converter, Operand, Result, Site, Value

_REAL = layers.CONVERTERS | elementwise.CONVERTERS | movement.CONVERTERS | reductions.CONVERTERS
_LEVELS = {
    **{f"INT{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (2, 4, 8, 16)},
    **{f"UINT{bits}": (0, (1 << bits) - 1) for bits in (2, 4, 8, 16)},
}
# They do to the real numbers what they do to the stored ones.
_KEEP_GRID = {*movement.CONVERTERS, "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Resize"}
_KEEP_GRID -= {"Concat", "ScatterND", "ScatterElements"}


def keeping_grid(op_type: str, convert: Converter, site: Site) -> list[Result]:
    """Converts a node. If it only picks among quantized numbers, it gets the real ones."""
    first = site.inputs[0] if site.inputs else None
    if isinstance(first, Value) and first.grid and first.grid is not DYNAMIC:
        if op_type == "Cast" and site.attrs["to"] in INTEGER_TYPES:
            return [first]
        if op_type == "Clip":  # which is how fewer than 8 bits are written
            lowest, highest = first.grid.levels
            (low,), (high,) = (
                site.setting("min", 1) or [lowest],
                site.setting("max", 2) or [highest],
            )
            return [_onto(site, first, replace(first.grid, levels=(low, high)))]
    grid = first.grid if isinstance(first, Value) and op_type in _KEEP_GRID else None
    if grid and isinstance(first, Value):
        inputs = [replace(first, grid=None), *site.inputs[1:]]
        if op_type == "Pad":
            (value,) = site.setting("value", 2) or [0]
            inputs[2:3] = [np.array((value - grid.zero) * grid.scale)]
        site = replace(site, inputs=inputs)
    made = convert(site)
    results = made if isinstance(made, list) else [made]
    return [replace(site.value(y), grid=grid) for y in results] if grid else results


def dequantized(site: Site, index: int, scale: Array, zero: Array, axis: int = 1) -> Operand:
    x, shape = site.operand(index), site.shape(index)
    scale, zero = (_spread(site, numbers, shape, axis) for numbers in (scale, zero))
    if not isinstance(x, Value):
        return np.asarray((x.astype(np.float64) - zero) * scale, np.float32)
    if scale.size == zero.size == 1 and x.grid == Grid(scale.item(), zero.item()):
        return replace(x, grid=None)
    centred = site.with_constant("sub", integers.to_real(site, site.moved(index)), zero)
    return Value(site.with_constant("mul", centred, scale), shape)


def quantized(site: Site, x: Operand, scale: Array, zero: Array, axis: int = 1) -> Operand:
    element = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(zero.dtype))
    require(element in _LEVELS, f"it quantizes to {element}, and only integers are supported")
    (low, high), dtype = _LEVELS[element], zero.dtype
    scale, zero = (_spread(site, numbers, x.shape, axis) for numbers in (scale, zero))
    require(np.all((scale > 0) & np.isfinite(scale)), "its scale is not a positive number")
    if not isinstance(x, Value):
        steps = np.rint(x.astype(np.float32) / scale.astype(np.float32))
        return np.asarray(np.clip(steps + zero, low, high)).astype(np.int32).astype(dtype)
    value = integers.to_real(site, replace(site, inputs=[x]).moved())
    if scale.size > 1 or zero.size > 1:
        whole = site.add("table", site.with_constant("div", value, scale), steps=[["round"]])
        stored = site.add("convert", site.with_constant("add", whole, zero), min=low, max=high)
        return Value(stored, x.shape)
    return _onto(site, Value(value, x.shape), Grid(scale.item(), zero.item(), (low, high)))


def _onto(site: Site, x: Value, grid: Grid) -> Value:
    low, high = grid.levels
    reals = (low - grid.zero) * grid.scale, (high - grid.zero) * grid.scale
    return Value(ranges.on_grid(site.builder, site.name, x.name, reals, grid.scale), x.shape, grid)


def _spread(site: Site, numbers: Array, shape: Sequence[int], axis: int) -> Array:
    """One number, one for each entry of an axis or one for each block, made to broadcast."""
    numbers = numbers.astype(np.float64)
    if np.all(numbers == numbers.flat[0]):
        return numbers.ravel()[:1].reshape(())
    axis = site.axis(axis, len(shape))
    if block := site.attrs.get("block_size"):
        return numbers.take(np.arange(shape[axis]) // block, axis)
    require(numbers.size == shape[axis], f"its {numbers.size} scales do not fit the shape {shape}")
    return numbers.reshape(-1, *[1] * (len(shape) - axis - 1))


def _scale_and_zero(site: Site, index: int, dtype: Any = np.uint8) -> tuple[Array, Array]:
    """The inputs from `index` on. `dtype` is that of a zero point that is left out."""
    zero = site.constant(index + 1, "zero point") if site.has(index + 1) else np.zeros((), dtype)
    return site.constant(index, "scale"), zero


def real_input(site: Site, index: int, axis: int = 1) -> Operand:
    """An input that its scale and zero point follow."""
    return dequantized(site, index, *_scale_and_zero(site, index + 1), axis)


def centred_input(site: Site, index: int, zero: int, axis: int) -> Operand:
    """An input less its zero point. A later node multiplies by the scale."""
    offset = site.constant(zero, "zero point") if site.has(zero) else np.zeros(())
    return dequantized(site, index, np.ones(()), offset, axis)


def computed(op_type: str, site: Site, *inputs: Operand | None, **attrs: Any) -> Value:
    """What a standard operator makes of real inputs, with this node's attributes."""
    made = _REAL[op_type](replace(site, inputs=inputs, attrs=site.attrs | attrs))
    return site.value(made[0] if isinstance(made, list) else made)


def requantized(site: Site, y: Value, index: int, like: int = 2) -> Operand:
    """Without a zero point of its own, the result has the type of the input `like`."""
    if not site.has(index):
        return y
    dtype = site.constant(like, "zero point").dtype if site.has(like) else np.uint8
    return quantized(site, y, *_scale_and_zero(site, index, dtype))


def real_bias(site: Site, index: int, factor: float = 1) -> Array | None:
    """It is stored in units of the two operands' scales, which are the inputs 1 and 4."""
    if not site.has(index):
        return None
    unit = site.weights(1, "scale").ravel() * site.weights(4, "scale").ravel() * factor
    return np.asarray(site.constant(index, "bias") * unit, np.float32)


def _quantize(site: Site) -> Operand:
    dtype = helper.tensor_dtype_to_np_dtype(site.attrs.get("output_dtype") or TensorProto.UINT8)
    scale, zero = _scale_and_zero(site, 1, dtype)
    return quantized(site, site.operand(), scale, zero, site.attrs.get("axis", 1))


def _quantize_dynamically(site: Site) -> list[Result]:
    x = Value(site.real(), site.shape(), DYNAMIC)
    return [x, np.array(DYNAMIC.scale, np.float32), np.array(DYNAMIC.zero, np.uint8)]


def _conv(site: Site) -> Operand:
    y = computed("Conv", site, real_input(site, 0), real_input(site, 3, 0), real_bias(site, 8))
    return requantized(site, y, 6)


def _matmul(site: Site) -> Operand:
    y = computed("MatMul", site, real_input(site, 0, -2), real_input(site, 3, -1))
    return requantized(site, y, 6)


def _of_integers(op_type: str, axes: tuple[int, int], site: Site) -> Value:
    a, b = (centred_input(site, index, index + 2, axes[index]) for index in (0, 1))
    return computed(op_type, site, a, b)


CONVERTERS: dict[str, Converter] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": lambda site: real_input(site, 0, site.attrs.get("axis", 1)),
    "DynamicQuantizeLinear": _quantize_dynamically,
    "QLinearConv": _conv,
    "QLinearMatMul": _matmul,
    "ConvInteger": partial(_of_integers, "Conv", (1, 0)),
    "MatMulInteger": partial(_of_integers, "MatMul", (-2, -1)),
}
