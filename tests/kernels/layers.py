"""Random quantized convolutions, with integer weights drawn directly so as to reach extremes."""

from dataclasses import replace

import numpy as np

from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Layer, Node, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, integer_range
from edgedl.core.targets import CHIPS
from edgedl.ops import all_operators, operator_of

CONV = all_operators()["conv"]
FAMILIES = ("full", "pointwise", "grouped", "depthwise", "depthwise_3x3", "dense")


def draw_values(rng, dtype, shape):
    """Noise, the ends of the range, or small values and zeros as after a ReLU."""
    low, high = integer_range(dtype)
    styles = [
        rng.integers(low, high, shape, endpoint=True),
        np.where(rng.random(shape) < rng.choice([0, 0.5, 1]), low, high),
        rng.normal(0, high / 5, shape).clip(0, high * 0.99),
    ]
    return styles[rng.choice(3, p=[0.35, 0.25, 0.4])].astype(dtype)


def draw_inputs(rng, layer):
    return [draw_values(rng, kind.dtype, (1, *kind.shape)) for kind in layer.inputs]


def draw_window(rng, family):
    """The input's shape, the weights' shape and the attributes."""
    taps, strides = rng.integers(1, 6, 2), rng.choice([1, 1, 2, 3], 2)
    dilations, pads = rng.choice([1, 1, 1, 2, 3], 2), rng.choice([0, 0, 1, 1, 2, 6], 4)
    groups, depth, width = 1, rng.integers(1, 20), rng.choice([rng.integers(1, 70), 16, 32])
    if family == "pointwise":
        taps, strides, pads, depth = [1, 1], [1, 1], [0] * 4, rng.integers(1, 300)
    elif family == "grouped":
        groups, depth, width = rng.integers([2, 1, 1], [5, 5, 10])
    elif family == "dense":
        dilations, pads = [1, 1], [0] * 4
    elif family != "full":
        groups, depth, width = rng.integers(1, 21), 1, 1
    if family == "depthwise_3x3":
        width = rng.choice([1, 1, 1, 2, 3])
        taps, strides, dilations, pads = (
            [3, 3],
            rng.integers(1, 3, 2),
            [1, 1],
            rng.integers(0, 2, 4),
        )
    least = np.maximum(np.subtract(taps, 1) * dilations + 1 - pads[:2] - np.array(pads[2:]), 1)
    size = least + rng.integers(0, [[7, 7], [3, 60], [40, 9]][rng.choice(3, p=[0.8, 0.15, 0.05])])
    attrs = {"strides": strides, "dilations": dilations, "pads": pads, "groups": groups}
    x, weights = [rng.choice([1, 1, 2]), *size, groups * depth], [groups * width, *taps, depth]
    if family == "dense":
        x[:3] = 1, *taps
    return (
        tuple(map(int, x)),
        tuple(map(int, weights)),
        {key: np.asarray(value).tolist() for key, value in attrs.items()},
    )


def draw_layer(rng, family):
    # Most layers are like those of a default model, which the quickest paths serve.
    usual = rng.random() < (0.6 if family == "depthwise_3x3" else 0.5)
    dtypes = ("uint8", "uint8", "int8") if usual else QUANTIZED_DTYPES
    x_type, y_type, residual_type = (str(dtype) for dtype in rng.choice(dtypes, 3))
    x_shape, weight_shape, attrs = draw_window(rng, family)
    weights = draw_values(rng, "int8" if usual or rng.random() < 0.5 else "int16", weight_shape)
    if usual and rng.random() < 0.3:  # or like those of one with 16 bits
        x_type, y_type, weights = "int16", "int16", draw_values(rng, "int16", weight_shape)

    if (
        weights.itemsize == 2 and rng.random() < 0.8
    ):  # two of -32768 may leave only the plain kernel
        weights = weights.clip(min=-32767)

    # Shifts that leave most outputs within their range, and now and then some that are far off.
    magnitudes = np.abs(weights.reshape(len(weights), -1).astype(float))
    spread = (magnitudes.sum(1) * magnitudes.max(1)) ** 0.5 * integer_range(x_type)[1] + 1
    shifts = np.log2(spread / integer_range(y_type)[1]).astype(int) + rng.integers(
        -1, 3, len(spread)
    )
    shifts = shifts.clip(min=0) if usual else shifts + rng.choice([0, 0, 0, -9, 9])
    params = {
        "weights": weights,
        "exponents": -shifts.astype(np.int32),
        "bias": (spread * rng.normal(0, 0.5, len(spread))).astype(np.int64),
    }
    if rng.random() < (0.4 if family == "depthwise_3x3" else 0.15):
        params["fill"] = draw_values(rng, x_type, x_shape[-1:])
    if rng.random() < 0.3:
        attrs |= {"min": float(rng.integers(-50, 20)), "max": float(rng.integers(20, 200))}

    node = Node("conv", "conv", ["x"], ["y"], attrs, params)
    (y_shape,) = CONV.shapes(node, [x_shape])
    inputs = [TensorType(x_shape, x_type)]
    if rng.random() < (0.1 if family in ("depthwise_3x3", "dense") else 0.4):
        node.inputs.append("residual")
        inputs.append(TensorType(y_shape, residual_type, int(rng.integers(0 if usual else -12, 2))))
    rounding = "half_up" if usual or rng.random() < 0.5 else "half_even"
    return Layer(node, inputs, [TensorType(y_shape, y_type)], rounding)


def every_call(layer):
    """Each way to compute the layer on any chip."""
    plain = operator_of(layer.node).lower(layer)
    calls = [offer.call() for chip in CHIPS.values() for offer in offers(layer, Hints(chip))]
    return [*{(call.kernel, *call.params): call for call in calls}.values(), plain]


def forge(rng, call):
    """The call with wrong parameters, constants or scratch."""
    params, constants, scratch = list(call.params), list(call.constants), call.scratch_bytes
    one, other = rng.integers(len(params), size=2)
    match rng.integers(6):
        case 0:
            params[one], params[other] = params[other], params[one]
        case 1:
            params[one] = int(rng.choice([0, -1, 1 << 16, (1 << 26) - 1, 2**31 - 1, -(2**31)]))
        case 2 if constants:
            which = rng.integers(len(constants))
            array = constants[which]
            constants[which] = draw_values(rng, str(array.dtype), array.shape)
        case 3:
            scratch = int(rng.integers(scratch + 1))
        case _:
            params[one] += int(rng.integers(-2, 4))
    return replace(call, params=params, constants=constants, scratch_bytes=scratch)
