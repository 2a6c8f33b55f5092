"""Converters for the functions of one value, and for softmax."""

import math

import numpy as np

from edgedl.core.numerics import Array, covering_exponent, saturate
from edgedl.errors import require
from edgedl.importers.espdl.site import Site

# Each is a table step, with the attributes that are its arguments and their defaults.
FUNCTIONS: dict[str, tuple[str, dict[str, float]]] = {
    "Abs": ("abs", {}),
    "Elu": ("elu", {"alpha": 1.0}),
    "Erf": ("erf", {}),
    "Exp": ("exp", {}),
    "HardSigmoid": ("hard_sigmoid", {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": ("hard_swish", {}),
    "LeakyRelu": ("leaky_relu", {"alpha": 0.01}),
    "Log": ("log", {}),
    "Neg": ("neg", {}),
    "Sigmoid": ("sigmoid", {}),
    "Softplus": ("softplus", {}),
    "Sqrt": ("sqrt", {}),
    "Swish": ("silu", {}),
    "Tanh": ("tanh", {}),
}
_INT16_VALUES = 1 << 16
_PROBABILITY = ("int16", -15)


def function(site: Site) -> str:
    name, defaults = FUNCTIONS[site.operation.kind]
    step = [name, *(float(site.attrs.get(key, value)) for key, value in defaults.items())]
    return _int8_lookup(site) or site.add("table", site.integer(), steps=[step])


def gelu(site: Site) -> str:
    name = "gelu_tanh" if site.attrs.get("approximate") == "tanh" else "gelu"
    return (
        lookup(site) if "lut" in site.attrs else site.add("table", site.integer(), steps=[[name]])
    )


def power(site: Site) -> str:
    exponent = site.reals(1, "exponent")
    require(exponent.size == 1, "its exponent must be one number")
    return site.add("table", site.integer(), steps=[["pow", exponent.item()]])


def relu(site: Site) -> str:
    return _int8_lookup(site) or site.add("convert", site.integer(), min=0.0)


def clip(site: Site) -> str:
    given = {key: index for index, key in enumerate(("min", "max"), 1) if site.has(index)}
    bounds = {key: site.reals(index, key).item() for key, index in given.items()}
    return _int8_lookup(site) or site.add("convert", site.integer(), **bounds)


def prelu(site: Site) -> str:
    if looked_up := _int8_lookup(site):
        return looked_up
    # The slopes keep ONNX's shape [C, 1, 1], though the channels have moved to the end.
    slopes, ones = site.constant(1, "slope"), [1] * (len(site.shape()) - 1)
    stored = site.store(slopes.values.reshape(*ones, -1), slopes.exponent)
    return site.add("prelu", site.integer(), stored)


def lookup(site: Site) -> str:
    return _int8_lookup(site) or _int16_lookup(site)


def _table(site: Site) -> Array:
    table = site.file.constants.get(site.attrs.get("lut", ""))
    require(table and table.values.dtype == site.declared.dtype, "its table is missing")
    return site.file.constants[site.attrs["lut"]].values.ravel()


def _int8_lookup(site: Site) -> str | None:
    """Most operations carry a table in int16 too, but ESP-DL computes them without it."""
    x = site.integer()
    if site.type(x).dtype != "int8" or "lut" not in site.attrs:
        return None
    return site.add("table", x, params={"table": _table(site)}, steps=[])


def _int16_lookup(site: Site) -> str:
    """ESP-DL takes the nearest entry. Ours interpolates, so the input is first moved onto one."""
    x, table = site.integer(), _table(site).copy()
    step = _INT16_VALUES // max(len(table) - 1, 1)
    require(step * (len(table) - 1) == _INT16_VALUES, f"its table has {len(table)} entries")
    if step > 1:
        exponent = site.type(x).exponent
        x = site.typed(site.add("convert", x), "int16", exponent + step.bit_length() - 1)
        x = site.typed(site.add("convert", x), "int16", exponent)
        # The last entry lies one past the highest input, so the line must overshoot it.
        before, last = table[-2:].tolist()
        table[-1] = saturate(round(before + (last - before) * step / (step - 1)), "int16")
    return site.add("table", x, params={"table": table}, steps=[])


def softmax(site: Site) -> str:
    """ESP-DL's result is float32. Ours is int16, or the type that the next operation wants."""
    x, axis = site.integer(), site.axis(site.attrs.get("axis", -1))
    is_log = site.operation.kind == "LogSoftmax"
    y = site.add("log_softmax" if is_log else "softmax", x, axis=axis)
    if site.declared.dtype != "float32":
        return y
    result = site.operation.outputs[0]
    readers = [reader for reader in site.file.operations if result in reader.inputs]
    if [reader.kind for reader in readers] == [
        "QuantizeLinear"
    ] and result not in site.file.outputs:
        wanted = site.file.declared[readers[0].outputs[0]]
        return site.typed(y, wanted.dtype, wanted.exponent)
    if not is_log:
        return site.typed(y, *_PROBABILITY)
    spread = np.ldexp(256.0 ** site.type(x).itemsize, site.type(x).exponent)
    lowest = spread + math.log(site.shape()[axis])
    return site.typed(y, "int16", int(covering_exponent(lowest, "int16")))
