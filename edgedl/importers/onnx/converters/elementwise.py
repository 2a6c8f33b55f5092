"""Arithmetic and activations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edgedl.core.numerics import integer_range
from edgedl.errors import require
from edgedl.importers import emit, integers, logic
from edgedl.importers.onnx.site import FLOAT_TYPES, INTEGER_TYPES, Converter, Site, Value

_WHOLE_MAX = integer_range("int32")[1]
_FLOAT_MAX = float(np.finfo(np.float32).max)


def _table(site: Site, *steps: list[Any]) -> str:
    numbers = [number for step in steps for number in step[1:]]
    require(all(map(math.isfinite, numbers)), "its settings hold NaN or infinity")
    return site.add("table", site.real(), steps=list(steps))


def _function(name: str, **defaults: float) -> Callable[[Site], str]:
    """A table function whose arguments are these attributes."""
    return lambda site: _table(site, [name, *(site.attrs.get(*item) for item in defaults.items())])


def _combine(op: str, site: Site) -> str:
    if integers.any_computed(site):
        return integers.arithmetic(op, site)
    result = site.real()
    for index in range(1, len(site.inputs)):
        result = emit.broadcast(site.builder, op, site.name, result, site.real(index))
    return result


def _mean(site: Site) -> str:
    return site.with_constant("mul", _combine("add", site), 1 / len(site.inputs))


def _add(site: Site) -> str:
    """Unlike other constants, a term may be a mask that holds minus infinity."""
    if integers.any_computed(site):
        return integers.arithmetic("add", site)
    a, b = (
        site.mask_value(site.constant(index, "term"))
        if site.is_constant(index)
        else site.real(index)
        for index in (0, 1)
    )
    return emit.broadcast(site.builder, "add", site.name, a, b)


def _clip(site: Site) -> str:
    (low,), (high,) = site.setting("min", 1) or [-math.inf], site.setting("max", 2) or [math.inf]
    require(low < math.inf and high > -math.inf, "its bounds hold NaN or infinity")
    if integers.any_computed(site, 0):
        least, most = (
            integers.constant(site, np.clip(b, -_WHOLE_MAX, _WHOLE_MAX)) for b in (low, high)
        )
        return integers.apply(site, "min", integers.apply(site, "max", site.moved(), least), most)
    bounds = {"min": float(min(low, high)), "max": float(high)}
    return site.add(
        "convert", site.real(), **{k: b for k, b in bounds.items() if abs(b) < _FLOAT_MAX}
    )


def _pow(site: Site) -> str:
    if site.is_constant(0) and not site.is_constant(1):
        base = _one_number(site, 0, "base")
        require(base > 0, "its base must be positive")
        return site.add("table", site.real(1), steps=[["affine", math.log(base), 0.0], ["exp"]])
    power = _one_number(site, 1, "exponent")
    named = {2.0: "square", 0.5: "sqrt", -0.5: "rsqrt", -1.0: "reciprocal"}
    return _table(site, [named[power]] if power in named else ["pow", power])


def _one_number(site: Site, index: int, what: str) -> float:
    numbers = np.unique(site.weights(index, what))
    require(len(numbers) == 1, f"its {what} must be one number")
    return float(numbers[0])


def _gelu(site: Site) -> str:
    return _table(
        site, [{"none": "gelu", "tanh": "gelu_tanh"}[site.attrs.get("approximate", "none")]]
    )


def _selu(site: Site) -> str:
    alpha, gamma = site.attrs.get("alpha", 1.67326319), site.attrs.get("gamma", 1.05070102)
    return _table(site, ["elu", alpha], ["affine", gamma, 0.0])


def _stretched(step: list[Any], site: Site, factor: float) -> str:
    """f(factor * x) / factor."""
    if factor == 1:
        return _table(site, step)
    return _table(site, ["affine", factor, 0.0], step, ["affine", 1 / factor, 0.0])


def _mish(site: Site) -> str:
    return site.add("mul", site.real(), _table(site, ["softplus"], ["tanh"]))


def _softsign(site: Site) -> str:
    return site.add("div", site.real(), _table(site, ["abs"], ["affine", 1.0, 1.0]))


def _thresholded(site: Site) -> str:
    return site.add("mul", site.real(), _table(site, ["greater", site.attrs.get("alpha", 1.0)]))


def _broadcasting(convert: Callable[[Site], str]) -> Converter:
    """Gives the result the shape that the inputs broadcast to, which may be a scalar's."""

    def converter(site: Site) -> Value:
        value = convert(site)
        shapes = [operand.shape for operand in site.inputs if operand is not None]
        return site.result(value, np.broadcast_shapes(*shapes))

    return converter


def _cast(site: Site) -> Value:
    """Every float type is real numbers here, and every integer type is int32."""
    if "to" in site.attrs:
        target = site.attrs["to"]
    else:
        target = helper.np_dtype_to_tensor_dtype(site.constant(1, "type").dtype)
    casts = {TensorProto.BOOL: logic.is_nonzero} | dict.fromkeys(FLOAT_TYPES, integers.to_real)
    casts |= dict.fromkeys(INTEGER_TYPES, integers.from_real)
    require(target in casts, "only floats of 16 bits or more, and integers of 8, can be cast to")
    return Value(casts[target](site, site.moved()), site.shape())


def _one_hot(site: Site) -> Value:
    """A negative index counts from the end."""
    shape, (depth,), (off, on) = site.shape(), site.setting("depth", 1) or [], site.weights(2)
    axis = site.axis(site.attrs.get("axis", -1), len(shape) + 1)
    emit.check_positions(depth := int(depth))
    forwards, backwards = (
        logic.one_hot(site, np.arange(depth) - first, axis, *levels)
        for first, levels in ((0, (off, on)), (depth, (0, on - off)))
    )
    return site.result(site.add("add", forwards, backwards), (*shape[:axis], depth, *shape[axis:]))


_ELEMENTWISE: dict[str, Callable[[Site], str]] = {
    "Add": _add,
    "Sub": partial(_combine, "sub"),
    "Mul": partial(_combine, "mul"),
    "Div": partial(_combine, "div"),
    "Min": partial(_combine, "min"),
    "Max": partial(_combine, "max"),
    "Sum": partial(_combine, "add"),
    "PRelu": partial(_combine, "prelu"),
    "Mean": _mean,
    "Pow": _pow,
    "Mod": lambda site: integers.remainder("div" if site.attrs.get("fmod") else "floor_div", site),
    "Where": logic.where,
    "Equal": partial(logic.compare, "equal"),
    "Less": partial(logic.compare, "less"),
    "Greater": partial(logic.compare, "greater"),
    "LessOrEqual": partial(logic.compare, "greater", negated=True),
    "GreaterOrEqual": partial(logic.compare, "less", negated=True),
    "Xor": partial(logic.compare, "equal", negated=True),
    "And": partial(logic.connect, "min"),
    "Or": partial(logic.connect, "max"),
    "Not": lambda site: logic.negation(site, site.moved()),
    "Relu": lambda site: site.add("convert", site.real(), min=0.0),
    "Clip": _clip,
    "Abs": _function("abs"),
    "Celu": lambda site: _stretched(["elu", 1.0], site, 1 / site.attrs.get("alpha", 1.0)),
    "Ceil": _function("ceil"),
    "Cos": _function("cos"),
    "Elu": _function("elu", alpha=1.0),
    "Erf": _function("erf"),
    "Exp": _function("exp"),
    "Floor": _function("floor"),
    "Gelu": _gelu,
    "HardSigmoid": _function("hard_sigmoid", alpha=0.2, beta=0.5),
    "HardSwish": _function("hard_swish"),
    "LeakyRelu": _function("leaky_relu", alpha=0.01),
    "Log": _function("log"),
    "Mish": _mish,
    "Neg": _function("neg"),
    "Reciprocal": _function("reciprocal"),
    "Round": _function("round"),
    "Selu": _selu,
    "Sigmoid": _function("sigmoid"),
    "Sign": _function("sign"),
    "Sin": _function("sin"),
    "Softplus": _function("softplus"),
    "Softsign": _softsign,
    "Sqrt": _function("sqrt"),
    "Swish": lambda site: _stretched(["silu"], site, site.attrs.get("alpha", 1.0)),
    "Tanh": _function("tanh"),
    "ThresholdedRelu": _thresholded,
}

CONVERTERS: dict[str, Converter] = {
    **{op_type: _broadcasting(convert) for op_type, convert in _ELEMENTWISE.items()},
    "Cast": _cast,
    "CastLike": _cast,
    "OneHot": _one_hot,
}
