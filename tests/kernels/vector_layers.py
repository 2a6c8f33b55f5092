"""Random layers of the operators other than conv that have vector kernels."""

from dataclasses import replace

import numpy as np

from edgedl.core.numerics import QUANTIZED_DTYPES
from edgedl.ops import all_operators
from edgedl.ops.recurrent import CELLS
from edgedl.ops.sampling import pick, random_clamps, random_output, random_type, reach
from tests.kernels.layers import FAMILIES, draw_layer, draw_window

OPERATORS = all_operators()


def _shape(rng):
    """Of part of a vector, up to several tiles."""
    channels = rng.choice([rng.integers(1, 9), rng.integers(9, 70), 16, 32])
    return tuple(map(int, (rng.choice([1, 1, 2]), *rng.integers(1, 9, 2), channels)))


def _binary(rng):
    operator, shape = OPERATORS[pick(rng, ["add", "sub", "mul", "prelu"])], _shape(rng)
    ones = int(rng.choice([0, 0, 2, 3, 3, 4]))
    inputs = [random_type(rng, shape), random_type(rng, (1,) * ones + shape[ones:])]
    if operator.name != "prelu" and rng.random() < 0.5:
        inputs.reverse()
    power = operator.result_reach(*map(reach, inputs)) - int(rng.choice([0, 0, 3, 10]))
    return operator.case(rng, inputs, *random_output(rng, power), **random_clamps(rng, power))


def _convert(rng):
    x = random_type(rng, _shape(rng))
    dtype, exponent = random_output(rng, reach(x))
    exponent += int(rng.choice([0, 0, rng.integers(-16, 20)]))
    return OPERATORS["convert"].case(rng, [x], dtype, exponent, **random_clamps(rng, reach(x)))


def _table(rng):
    """Any entries, spaced in any way."""
    x, dtype = random_type(rng, _shape(rng)), pick(rng, QUANTIZED_DTYPES)
    layer = OPERATORS["table"].case(rng, [replace(x, dtype="int8")], dtype, 0, steps=[])
    params = {"table": rng.integers(1 << 16, size=256).astype(dtype)}
    if x.dtype == "int16":
        bits = int(rng.integers(9))
        widest = min(15, 16 - bits)
        shifts = rng.integers(max(widest - 8, 0), widest + 1, 1 << bits)
        entries = rng.integers(1 << 16, size=1 + (1 << 16 - bits >> shifts).sum())
        params = {"table": entries.astype(np.int16), "shifts": shifts.astype(np.uint8)}
    attrs = layer.node.attrs
    if params["table"].size < 8192 and rng.random() < 0.6:
        params["table"] = np.stack([rng.permutation(params["table"]) for _ in range(3)])
        params["rows"] = rng.integers(3, size=x.shape[-1], dtype=np.uint8)
        attrs = attrs | {"units": [[1, 0, 1, 0]] * 3}
    return replace(layer, inputs=[x], node=replace(layer.node, attrs=attrs, params=params))


def _reduction(rng):
    operator = OPERATORS[pick(rng, ["reduce_mean", "reduce_mean", "reduce_sum", "reduce_max"])]
    x, axes = random_type(rng, _shape(rng)), pick(rng, [[1, 2], [1, 2], [1], [2], [0, 1, 2]])
    output = random_output(rng, reach(x) + 3 * (operator.name == "reduce_sum"))
    return operator.case(
        rng, [x], *(x.dtype, x.exponent) if operator.keeps_type else output, axes=axes
    )


def _pool(rng):
    shape, (_, *taps, _), attrs = draw_window(rng, "depthwise")
    x = random_type(rng, shape)
    attrs = {"kernel": taps, "strides": attrs["strides"], "dilations": attrs["dilations"]}
    reaches = [(count - 1) * step for count, step in zip(taps, attrs["dilations"], strict=True)]
    x = replace(x, shape=(shape[0], shape[1] + reaches[0], shape[2] + reaches[1], shape[3]))
    pads = rng.integers(np.tile(taps, 2)).tolist()
    if rng.random() < 0.4:
        return OPERATORS["max_pool"].case(rng, [x], x.dtype, x.exponent, pads=pads, **attrs)
    if rng.random() < 0.3:
        attrs = {"kernel": [*x.shape[1:3]]}
    elif rng.random() < 0.5:
        attrs |= {"pads": pads, "count_pads": 1}
    return OPERATORS["average_pool"].case(rng, [x], *random_output(rng, reach(x)), **attrs)


def _recurrence(rng):
    operator, cell = OPERATORS["recurrent"], pick(rng, list(CELLS))
    units = int(rng.choice([rng.integers(4, 40), 16, 32]))
    rows = len(CELLS[cell]) * units
    inputs = [random_type(rng, shape) for shape in [(1, 3, rows), (1, units)]]
    shapes = {"weights": (rows, units), "bias": rows}
    params = {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    attrs = {"cell": cell, "activation": "tanh", "reverse": 0}
    layer = operator.case(rng, inputs, *random_output(rng, 1), params, **attrs)
    real = replace(layer, node=replace(layer.node, params=params))
    return replace(layer, node=operator.quantize(real, pick(rng, ["int8", "int16"])))


_DRAWERS = {
    "binary": _binary,
    "convert": _convert,
    "table": _table,
    "reduction": _reduction,
    "pool": _pool,
    "recurrence": _recurrence,
}
OTHER_FAMILIES = [*_DRAWERS]
VECTOR_FAMILIES = [*FAMILIES, *OTHER_FAMILIES]


def draw_vector_layer(rng, family):
    return draw_layer(rng, family) if family in FAMILIES else _DRAWERS[family](rng)
